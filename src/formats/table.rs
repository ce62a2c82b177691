//! A data file as named columns of numbers or of text.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use feruca::{Collator, Tailoring};
use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

use super::delimited::cells::{self, Dialect};
use super::delimited::{Content, Numbers, Reader, on_line};
use crate::support::error::{Error, Result};

/// A CSV file in memory. A column's faults are raised only when it is asked for.
#[derive(Debug)]
pub struct DataTable {
    path: PathBuf,
    dialect: Dialect,
    names: Vec<String>,
    columns: Vec<Parsed>,
    /// The rows as written, end to end.
    written: Vec<u8>,
    /// Each row's line number and its end in `written`.
    rows: Vec<(usize, usize)>,
}

#[derive(Debug, Clone, Default)]
struct Parsed {
    numbers: Vec<f64>,
    first_stray: Option<usize>,
}

/// One column of a [`DataTable`].
#[derive(Debug, Clone, PartialEq)]
pub enum DataColumn<'a> {
    /// Numbers, with NaN where one is missing.
    Numbers(&'a [f64]),
    /// Anything else, `TRUE` and `FALSE` included.
    Text(Text),
}

/// A column as categories.
#[derive(Debug, Clone, PartialEq)]
pub struct Text {
    /// The distinct values in R's order: numbers by size, words as in an English locale.
    pub levels: Vec<String>,
    /// Each row's place in `levels`; none where the value is missing.
    pub codes: Vec<Option<u32>>,
}

impl DataTable {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::parse(path, file).map_err(|error| error.in_file(path))
    }

    pub(super) fn parse(path: &Path, source: impl Read) -> Result<Self> {
        let mut reader = Reader::new(source)?;
        let (dialect, names) = (reader.heading.dialect, reader.heading.names.iter().map(|name| composed(name)));
        let names: Vec<String> = names.collect();
        let columns = vec![Parsed::default(); names.len()];
        let mut table = Self { path: path.into(), dialect, names, columns, written: Vec::new(), rows: Vec::new() };
        let mut row = Numbers::default();
        while let Some(entry) = reader.next(&mut row)? {
            match entry {
                Content::Row(line) => {
                    for &column in &row.strays {
                        table.columns[column].first_stray.get_or_insert(table.rows.len());
                    }
                    table.columns.iter_mut().zip(&row.values).for_each(|(column, &value)| column.numbers.push(value));
                    table.written.extend_from_slice(line.text);
                    table.rows.push((line.number, table.written.len()));
                }
                Content::Ragged(_, error) => return Err(error),
                Content::Comment(_) | Content::Blank => {}
            }
        }
        let last = table.rows().checked_sub(1).ok_or_else(|| Error::new("the file has a header but no rows"))?;
        let is_total = |row: usize| matches!(&table.cell(row, 0).to_ascii_lowercase()[..], b"total" | b"grand total");
        if is_total(last) && !(0..last).any(is_total) {
            return Err(on_line(table.line(last), "the last row is a total").fix("remove it"));
        }
        Ok(table)
    }

    /// The columns' names. A column without one, such as R's row names, has the empty name.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    /// The line of the file, counted from 1, that holds `row`, counted from 0.
    pub fn line(&self, row: usize) -> usize {
        self.rows[row].0
    }

    /// The column `name`. If at least half of its cells are numbers, any other text in it is an error.
    pub fn column(&self, name: &str) -> Result<DataColumn<'_>> {
        let index = self.index(name)?;
        if self.columns[index].first_stray.is_none() {
            return self.numbers(name).map(DataColumn::Numbers);
        }
        let text = self.text(name)?;
        let is_number: Vec<_> = text.levels.iter().map(|level| cells::resembles_number(level.as_bytes())).collect();
        let numbers = text.codes.iter().flatten().filter(|&&code| is_number[code as usize]).count();
        if 2 * numbers >= text.codes.iter().flatten().count() {
            return self.numbers(name).map(DataColumn::Numbers);
        }
        Ok(DataColumn::Text(text))
    }

    /// The column `name`, which must hold only numbers and missing values, the latter as NaN.
    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        let index = self.index(name)?;
        match self.columns[index].first_stray {
            None => Ok(&self.columns[index].numbers),
            Some(row) => Err(self.dialect.stray(self.line(row), name, self.cell(row, index)).in_file(&self.path)),
        }
    }

    /// Whether each cell of the column `name` is missing.
    pub fn missing(&self, name: &str) -> Result<Vec<bool>> {
        let index = self.index(name)?;
        let Parsed { numbers, first_stray } = &self.columns[index];
        let is_missing = |row: usize| first_stray.is_none() || cells::is_missing(self.cell(row, index));
        Ok(numbers.iter().enumerate().map(|(row, number)| number.is_nan() && is_missing(row)).collect())
    }

    /// The column `name` as categories, whatever it holds.
    pub fn text(&self, name: &str) -> Result<Text> {
        let index = self.index(name)?;
        let Parsed { numbers, first_stray } = &self.columns[index];
        // Identifiers too long for a float are text.
        let is_numeric = first_stray.is_none() && !numbers.iter().any(|number| number.abs() >= 1e15);
        let (mut spellings, mut labels, mut codes) = (IndexSet::new(), Vec::new(), Vec::new());
        for (row, is_missing) in self.missing(name)?.into_iter().enumerate() {
            if is_missing {
                codes.push(None);
                continue;
            }
            let cell = self.cell(row, index);
            let (code, is_new) = spellings.insert_full(cell);
            codes.push(Some(code as u32));
            if is_new {
                let place = |error: Error| error.at(format!("line {}", self.line(row))).in_file(&self.path);
                let text = cells::text(cell).map_err(place)?;
                labels.push(if is_numeric { Label::number(numbers[row], &text) } else { Label::word(&text) });
            }
        }
        let (levels, places) = sort_labels(&labels);
        codes.iter_mut().flatten().for_each(|code| *code = places[*code as usize]);
        Ok(Text { levels, codes })
    }

    fn index(&self, name: &str) -> Result<usize> {
        let wanted = composed(name);
        let mut found = (0..self.names.len()).filter(|&index| self.names[index] == wanted);
        match (found.next(), found.next()) {
            (Some(index), None) => Ok(index),
            (Some(_), Some(_)) => Err(Error::new(format!("two columns are named `{name}`")).fix("rename one")),
            (None, _) => Err(Error::unknown("column", name, self.names.iter().filter(|name| !name.is_empty()))),
        }
        .map_err(|error| error.in_file(&self.path))
    }

    fn cell(&self, row: usize, column: usize) -> &[u8] {
        let start = row.checked_sub(1).map_or(0, |previous| self.rows[previous].1);
        self.dialect.cells(&self.written[start..self.rows[row].1]).nth(column).unwrap_or_default()
    }
}

/// `text` in the one Unicode spelling (NFC) in which names and levels are compared.
pub fn composed(text: &str) -> String {
    text.nfc().collect()
}

/// A level as a file spells it.
#[derive(PartialEq)]
struct Label {
    number: Option<f64>,
    text: String,
}

impl Label {
    fn word(text: &str) -> Self {
        Self { number: None, text: composed(text) }
    }

    /// `2` and `2.0` are one label, as programs write a whole number either way. `1.1` and `1.10` are two.
    fn number(value: f64, text: &str) -> Self {
        let text = text.replace(',', ".").replace('−', "-");
        let whole = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        let text = whole.map_or(&*text, |(whole, _)| whole);
        Self { number: Some(value + 0.0), text: if text == "-0" { "0" } else { text }.into() }
    }
}

/// The names of the distinct `labels` in order, and each label's place among them.
fn sort_labels(labels: &[Label]) -> (Vec<String>, Vec<u32>) {
    // As in R with ICU, signs and spaces count, and come before digits and letters.
    let mut collator = Collator::new(Tailoring::default(), false, true);
    let mut order: Vec<usize> = (0..labels.len()).collect();
    order.sort_by(|&a, &b| {
        let (a, b) = (&labels[a], &labels[b]);
        let by_size = a.number.unwrap_or(0.0).total_cmp(&b.number.unwrap_or(0.0));
        by_size.then_with(|| collator.collate(&a.text, &b.text))
    });
    let (mut distinct, mut places) = (Vec::<&Label>::new(), vec![0; labels.len()]);
    for index in order {
        if distinct.last() != Some(&&labels[index]) {
            distinct.push(&labels[index]);
        }
        places[index] = distinct.len() as u32 - 1;
    }
    // Numbers are named by their values, as in R, unless that would give two labels one name.
    let by_value = distinct.windows(2).all(|pair| pair[0].number != pair[1].number);
    let name = |label: &Label| label.number.filter(|_| by_value).map_or_else(|| label.text.clone(), |x| x.to_string());
    (distinct.into_iter().map(name).collect(), places)
}
