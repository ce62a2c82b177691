//! Reads draws from CSV with a row per draw: CmdStan's, R's, pandas' or plain.

use std::collections::BTreeMap;
use std::io::Read;

use super::arrange::{Arrangement, Part, Roles};
use super::delimited::{Entry, Layout, Line, Reader, Row, cells, on_line};
use super::names::{canonical, listed};
use super::stan::Comments;
use crate::math::buffer::Buffer;
use crate::support::error::{Error, Result};

/// Rows as they were read, in blocks that can be freed one by one while they are turned into columns.
struct Blocks {
    blocks: Vec<Buffer<f64>>,
    width: usize,
    /// A block has 2 to this power rows.
    shift: u32,
    lines: Vec<usize>,
}

impl Blocks {
    fn new(width: usize) -> Self {
        Self { blocks: Vec::new(), width, shift: ((1 << 18) / width).max(32).ilog2(), lines: Vec::new() }
    }

    fn push(&mut self, values: &[f64], line: usize) {
        let (block, row) = (self.lines.len() >> self.shift, self.lines.len() & ((1 << self.shift) - 1));
        if row == 0 {
            self.blocks.push(Buffer::default());
        }
        let (start, whole) = (row * self.width, self.width << self.shift);
        if start == self.blocks[block].len() {
            // The first block starts small, since most files are.
            let mut grown = Buffer::default();
            let length = if block == 0 && row == 0 { whole / 16 } else { whole };
            grown.resize(length)[..start].copy_from_slice(&self.blocks[block]);
            self.blocks[block] = grown;
        }
        self.blocks[block][start..][..self.width].copy_from_slice(values);
        self.lines.push(line);
    }

    fn get(&self, row: usize, column: usize) -> f64 {
        self.blocks[row >> self.shift][(row & ((1 << self.shift) - 1)) * self.width + column]
    }

    fn into_part(self, roles: &Roles, names: Vec<String>) -> Result<Part> {
        let label = |row: usize| {
            let number = |column: Option<usize>| column.map(|column| self.get(row, column));
            (number(roles.chain).unwrap_or(0.0), number(roles.iteration).unwrap_or(row as f64))
        };
        let arrangement = match roles.chain.or(roles.iteration) {
            None => Arrangement::one_chain(self.lines.len()),
            Some(_) => Arrangement::new(self.lines.len(), label, |row| format!("line {}", self.lines[row]))?,
        };
        let mut part = arrangement.part(names);
        for (index, block) in self.blocks.into_iter().enumerate() {
            let (first, end) = (index << self.shift, self.lines.len().min((index + 1) << self.shift));
            // A tile of rows stays in the cache for all its columns.
            let tile = (4096 / self.width).max(64);
            let tiles = (first..end).step_by(tile).map(|start| start..end.min(start + tile));
            for (row, chain, positions) in tiles.flat_map(|rows| arrangement.pieces(rows)) {
                let rows = &block[(row - first) * self.width..];
                for (target, &column) in part.chains[chain].iter_mut().zip(&roles.variables) {
                    let sources = rows.chunks_exact(self.width);
                    target[positions.clone()].iter_mut().zip(sources).for_each(|(value, row)| *value = row[column]);
                }
            }
        }
        Ok(part)
    }
}

/// The cells of one column that are no numbers.
struct Words {
    count: usize,
    first: Error,
    resemble_numbers: bool,
}

pub fn read(source: impl Read) -> Result<Part> {
    let mut reader = Reader::new(source)?;
    let layout = reader.layout.clone();
    let mut roles = Roles::of(&layout.names)?;
    let mut stan = Comments::from_preamble(&layout.preamble);
    let (mut blocks, mut row) = (Blocks::new(layout.names.len()), Row::default());
    let (mut words, mut notes) = (BTreeMap::new(), Vec::new());
    let is_stan = stan.is_stan || layout.names.iter().any(|name| name == "lp__");
    while let Some(entry) = reader.next(&mut row)? {
        match entry {
            // Stan ends every line, so one without an end may have lost digits even if it has all its cells.
            Entry::Row(line) if line.ended || !stan.is_stan => {
                if !row.strays.is_empty() {
                    note_words(&layout, line, &mut row, &mut words)?;
                }
                blocks.push(&row.values, line.number);
            }
            Entry::Ragged(line, error) if line.ended => return Err(error),
            Entry::Row(line) | Entry::Ragged(line, _) => {
                notes.push(format!("dropped line {}, which was cut off", line.number));
            }
            Entry::Comment(comment) => stan.read(&String::from_utf8_lossy(comment), blocks.lines.len()),
            Entry::Blank => {}
        }
    }
    let rows = blocks.lines.len();
    if rows == 0 {
        return Err(Error::new("the file has a header but no draws"));
    }
    let mut ignored = Vec::new();
    for (column, found) in words.iter().filter(|(column, _)| !layout.names[**column].is_empty()) {
        if found.count < rows || found.resemble_numbers || [roles.chain, roles.iteration].contains(&Some(*column)) {
            return Err(found.first.clone());
        }
        ignored.push(&layout.names[*column]);
    }
    if !ignored.is_empty() {
        notes.push(format!("ignored the text in {}", listed(&ignored)));
    }
    roles.variables.retain(|column| !words.contains_key(column));
    // Elsewhere than in Stan, `x.1` need not be an element of an array.
    let spell = |name: &String| if is_stan || name.ends_with(']') { canonical(name) } else { name.clone() };
    let mut part =
        blocks.into_part(&roles, roles.variables.iter().map(|&column| spell(&layout.names[column])).collect())?;
    if stan.is_stan && roles.chain.is_none() {
        part.warmup = vec![stan.warmup_rows().min(rows)];
        notes.extend(stan.note());
    }
    Ok(Part { stan, notes, ..part })
}

/// Reads truth values as 0 and 1, and counts the other words of a row.
fn note_words(layout: &Layout, line: Line, row: &mut Row, words: &mut BTreeMap<usize, Words>) -> Result<()> {
    let written: Vec<_> = layout.dialect.cells(line.text).collect();
    if written.iter().copied().eq(layout.names.iter().map(String::as_bytes)) {
        return Err(on_line(line.number, "the header comes again").fix("give each chain's file by itself, unjoined"));
    }
    for &column in &row.strays {
        match written[column] {
            b"TRUE" | b"True" | b"true" => row.values[column] = 1.0,
            b"FALSE" | b"False" | b"false" => row.values[column] = 0.0,
            cell => {
                let first = || Words {
                    count: 0,
                    first: layout.dialect.stray(line.number, &layout.names[column], cell),
                    resemble_numbers: cells::resembles_number(cell),
                };
                words.entry(column).or_insert_with(first).count += 1;
            }
        }
    }
    Ok(())
}
