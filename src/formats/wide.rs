//! Reads draws from text with a row per draw.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;

use indexmap::IndexSet;

use super::arrange::Part;
use super::blocks::Blocks;
use super::cut::looks_cut;
use super::delimited::{Content, Heading, Numbers, Reader, TextLine, cells, on_line};
use super::note::Remark;
use super::request::ReadRequest;
use super::roles::{Cells, Survey, sort_rows, text_ranks};
use super::stan::Comments;
use crate::support::error::{Error, Result};

/// The cells of one column that are no numbers. In the rows, each stands as its place in `labels`.
struct TextCells {
    count: usize,
    first: Error,
    resemble_numbers: bool,
    labels: IndexSet<Box<[u8]>>,
}

/// The surveyed columns of the rows so far.
struct TextTable<'a> {
    heading: &'a Heading,
    survey: &'a Survey,
    blocks: Blocks,
    texts: BTreeMap<usize, TextCells>,
    /// Whether every row name is a chain and a draw, as in ArviZ's `(0, 12)`.
    has_paired_names: bool,
}

/// Reads a table. `names` serve as its header if it has none.
pub fn read(source: impl Read, names: &[String], request: ReadRequest) -> Result<Part> {
    let mut reader = Reader::with_names(source, names)?;
    let heading = reader.heading.clone();
    let mut stan = Comments::from_preamble(&heading.preamble);
    let survey = Survey::new(&heading.names, stan.is_stan, request)?;
    let sparse_rows: HashSet<_> = (request.narrowing.iter().filter(|_| !survey.sparse.is_empty()))
        .flat_map(|part| part.rows.iter().map(|row| row + if part.follow_warmup { stan.warmup_rows() } else { 0 }))
        .collect();
    let blocks = Blocks::new(survey.places.len());
    let mut table =
        TextTable { heading: &heading, survey: &survey, blocks, texts: BTreeMap::new(), has_paired_names: false };
    let (mut row, mut narrowed, mut sparse) = (Numbers::default(), Vec::new(), HashMap::new());
    let (mut shortest_end, mut cut_line) = (usize::MAX, None);
    while let Some(content) = reader.next(&mut row)? {
        match content {
            Content::Row(line) => {
                let end = memchr::memrchr(heading.dialect.separator, line.text).map_or(0, |at| at + 1);
                let end = &line.text[end..];
                // Stan ends every line. A program that has finished by itself has not been cut off.
                if !line.ended
                    && (stan.is_stan || (request.narrowing.is_none() && table.is_cut(&row, end, shortest_end)))
                {
                    cut_line = Some(line.number);
                    continue;
                }
                shortest_end = shortest_end.min(end.len());
                if !row.strays.is_empty() {
                    table.read_text(line, &mut row)?;
                }
                if !sparse_rows.is_empty() && sparse_rows.contains(&table.rows()) {
                    sparse.insert(table.rows(), survey.sparse.iter().map(|&place| row.values[place]).collect());
                }
                if survey.places.len() < row.values.len() {
                    narrowed.clear();
                    narrowed.extend(survey.places.iter().map(|&place| row.values[place]));
                }
                table.blocks.push(if narrowed.is_empty() { &row.values } else { &narrowed }, line.number);
            }
            Content::Ragged(line, error) if line.ended => return Err(error),
            Content::Ragged(line, _) => cut_line = Some(line.number),
            Content::Comment(comment) => stan.read(&String::from_utf8_lossy(comment), table.rows()),
            Content::Blank => {}
        }
    }
    let is_mixed = |&(&column, text): &(&usize, &TextCells)| {
        !survey.names[column].is_empty() && (text.count < table.rows() || text.resemble_numbers)
    };
    if let Some((_, text)) = table.texts.iter().find(is_mixed) {
        return Err(text.first.clone());
    }
    let relabelled = table.has_paired_names.then(|| {
        let names = [".chain".into()].into_iter().chain(survey.names[1..].iter().cloned()).collect();
        Survey { names, ..survey.clone() }
    });
    let (mut part, columns, arrangement) = sort_rows(relabelled.as_ref().unwrap_or(&survey), &table, request)?;
    if stan.is_stan && !part.is_labelled {
        part.warmup = vec![stan.warmup_rows().min(table.rows())];
        part.remarks.extend(stan.is_unfinished().then_some(Remark::Unfinished));
    }
    part.remarks.extend((stan.is_ours && survey.names[0] == "lp__").then_some(Remark::SavedByRun));
    part.remarks.extend(cut_line.map(Remark::CutOff));
    table.blocks.fill(&mut part.chains, &columns, &arrangement);
    Ok(Part { stan, sparse, ..part })
}

impl TextTable<'_> {
    /// Whether a last `row` with no line break has lost part of its last cell, `end`.
    fn is_cut(&self, row: &Numbers, end: &[u8], shortest_end: usize) -> bool {
        let (place, column) = (row.values.len() - 1, self.survey.places.len() - 1);
        let is_whole_word = end.ends_with(b"\"") || truth(end.trim_ascii()).is_some();
        let is_draw = self.survey.places[column] == place && self.is_numbers(column) && !is_whole_word;
        is_draw && looks_cut(row.values[place], end.len() < shortest_end, self.blocks.column(column))
    }

    /// Reads truth values as 0 and 1, and the other words of a row as labels.
    fn read_text(&mut self, line: TextLine, row: &mut Numbers) -> Result<()> {
        // Beyond these, text is not labels of chains, and is not worth its memory.
        const MOST_LABELS: usize = 1 << 20;
        const LONGEST_LABEL: usize = 256;
        let Heading { dialect, names, .. } = self.heading;
        let written: Vec<_> = dialect.cells(line.text).collect();
        if written.iter().copied().eq(names.iter().map(String::as_bytes)) {
            return Err(
                on_line(line.number, "the header comes again").fix("give each chain's file by itself, unjoined")
            );
        }
        for &place in &row.strays {
            let cell = written[place];
            if let Some(value) = truth(cell) {
                row.values[place] = value;
                continue;
            }
            let Ok(column) = self.survey.places.binary_search(&place) else { continue };
            let is_row_name = self.survey.names[column].is_empty();
            if let Some(chain) = paired_chain(cell).filter(|_| is_row_name && column == 0) {
                (row.values[place], self.has_paired_names) = (chain, true);
                continue;
            }
            let text = self.texts.entry(column).or_insert_with(|| TextCells {
                count: 0,
                first: dialect.stray(line.number, &names[place], cell),
                resemble_numbers: cells::resembles_number(cell),
                labels: IndexSet::new(),
            });
            text.count += 1;
            if !is_row_name && cell.len() <= LONGEST_LABEL && text.labels.len() < MOST_LABELS {
                let known = text.labels.get_index_of(cell);
                row.values[place] = known.unwrap_or_else(|| text.labels.insert_full(cell.into()).0) as f64;
            }
        }
        Ok(())
    }
}

impl Cells for TextTable<'_> {
    fn rows(&self) -> usize {
        self.blocks.lines.len()
    }

    fn is_numbers(&self, column: usize) -> bool {
        !self.texts.contains_key(&column)
    }

    fn labels(&self, column: usize) -> Result<Vec<f64>> {
        let mut values = Vec::with_capacity(self.rows());
        self.blocks.column(column).for_each(|value| values.push(value));
        if let Some(text) = self.texts.get(&column) {
            let ranks = text_ranks(&text.labels);
            for value in values.iter_mut().filter(|value| !value.is_nan()) {
                *value = ranks.get(*value as usize).copied().unwrap_or(f64::NAN);
            }
        }
        Ok(values)
    }

    fn place(&self, row: usize) -> String {
        format!("line {}", self.blocks.lines[row])
    }
}

fn truth(cell: &[u8]) -> Option<f64> {
    match cell {
        b"TRUE" | b"True" | b"true" => Some(1.0),
        b"FALSE" | b"False" | b"false" => Some(0.0),
        _ => None,
    }
}

/// The chain in `(chain, draw)`.
fn paired_chain(cell: &[u8]) -> Option<f64> {
    let (chain, draw) = str::from_utf8(cell).ok()?.strip_prefix('(')?.strip_suffix(')')?.split_once(", ")?;
    draw.parse::<u64>().ok().and(chain.parse::<u32>().ok()).map(f64::from)
}
