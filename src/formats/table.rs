//! A data file as named columns of numbers or of text.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::delimited::cells::{self, Dialect};
use super::delimited::{Entry, Reader, Row, on_line};
use crate::support::error::{Error, Result};

/// A CSV file in memory. A column's faults are raised only when it is asked for.
#[derive(Debug)]
pub struct Table {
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

/// One column of a [`Table`].
#[derive(Debug, Clone, PartialEq)]
pub enum Column<'a> {
    /// Numbers, with NaN where one is missing.
    Numbers(&'a [f64]),
    /// Anything else, `TRUE` and `FALSE` included.
    Text(Text),
}

/// A column as categories.
#[derive(Debug, Clone, PartialEq)]
pub struct Text {
    /// The distinct values in R's order: numbers by size, words alphabetically.
    pub levels: Vec<String>,
    /// Each row's place in `levels`; none where the value is missing.
    pub codes: Vec<Option<u32>>,
}

impl Table {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::io("read", path, cause))?;
        Self::parse(path, file).map_err(|error| error.in_file(path))
    }

    pub(super) fn parse(path: &Path, source: impl Read) -> Result<Self> {
        let mut reader = Reader::new(source)?;
        let (dialect, names) = (reader.layout.dialect, reader.layout.names.clone());
        let columns = vec![Parsed::default(); names.len()];
        let mut table = Self { path: path.into(), dialect, names, columns, written: Vec::new(), rows: Vec::new() };
        let mut row = Row::default();
        while let Some(entry) = reader.next(&mut row)? {
            match entry {
                Entry::Row(line) => {
                    for &column in &row.strays {
                        table.columns[column].first_stray.get_or_insert(table.rows.len());
                    }
                    table.columns.iter_mut().zip(&row.values).for_each(|(column, &value)| column.numbers.push(value));
                    table.written.extend_from_slice(line.text);
                    table.rows.push((line.number, table.written.len()));
                }
                Entry::Ragged(_, error) => return Err(error),
                Entry::Comment(_) | Entry::Blank => {}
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
    pub fn column(&self, name: &str) -> Result<Column<'_>> {
        let index = self.index(name)?;
        if self.columns[index].first_stray.is_none() {
            return self.numbers(name).map(Column::Numbers);
        }
        let text = self.text(name)?;
        let is_number: Vec<_> = text.levels.iter().map(|level| cells::resembles_number(level.as_bytes())).collect();
        let numbers = text.codes.iter().flatten().filter(|&&code| is_number[code as usize]).count();
        if 2 * numbers >= text.codes.iter().flatten().count() {
            return self.numbers(name).map(Column::Numbers);
        }
        Ok(Column::Text(text))
    }

    /// The column `name`, which must hold only numbers and missing values, the latter as NaN.
    pub fn numbers(&self, name: &str) -> Result<&[f64]> {
        let index = self.index(name)?;
        match self.columns[index].first_stray {
            None => Ok(&self.columns[index].numbers),
            Some(row) => Err(self.dialect.stray(self.line(row), name, self.cell(row, index)).in_file(&self.path)),
        }
    }

    /// The column `name` as categories, whatever it holds.
    pub fn text(&self, name: &str) -> Result<Text> {
        let index = self.index(name)?;
        let Parsed { numbers, first_stray } = &self.columns[index];
        // Among numbers `1` and `1.0` are one level. Identifiers too long for a float stay apart, as text.
        if first_stray.is_none() && !numbers.iter().any(|number| number.abs() >= 1e15) {
            let keys = numbers.iter().map(|number| (!number.is_nan()).then(|| (number + 0.0).to_bits()));
            let order = |a: &u64, b: &u64| f64::from_bits(*a).total_cmp(&f64::from_bits(*b));
            let (levels, codes) = categorize(keys, order);
            return Ok(Text { levels: levels.iter().map(|&bits| f64::from_bits(bits).to_string()).collect(), codes });
        }
        let keys = (0..self.rows()).map(|row| Some(self.cell(row, index)).filter(|cell| !cells::is_missing(cell)));
        let order = |a: &&[u8], b: &&[u8]| {
            a.iter().map(u8::to_ascii_lowercase).cmp(b.iter().map(u8::to_ascii_lowercase)).then(b.cmp(a))
        };
        let (levels, codes) = categorize(keys, order);
        let decode = |(code, level): (usize, &&[u8])| {
            cells::text(level).map_err(|error| {
                let row = codes.iter().position(|&other| other == Some(code as u32)).unwrap_or(0);
                error.at(format!("line {}", self.line(row))).in_file(&self.path)
            })
        };
        Ok(Text { levels: levels.iter().enumerate().map(decode).collect::<Result<_>>()?, codes })
    }

    fn index(&self, name: &str) -> Result<usize> {
        let mut found = (0..self.names.len()).filter(|&index| self.names[index] == name);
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

/// The distinct `keys` in `order`, and each key's place among them.
fn categorize<K: Copy + Eq + std::hash::Hash>(
    keys: impl Iterator<Item = Option<K>>,
    order: impl Fn(&K, &K) -> std::cmp::Ordering,
) -> (Vec<K>, Vec<Option<u32>>) {
    let mut seen = IndexSet::new();
    let mut codes: Vec<_> = keys.map(|key| key.map(|key| seen.insert_full(key).0 as u32)).collect();
    let mut sorted: Vec<_> = seen.into_iter().enumerate().collect();
    sorted.sort_unstable_by(|a, b| order(&a.1, &b.1));
    let mut places = vec![0; sorted.len()];
    sorted.iter().zip(0..).for_each(|(&(code, _), place)| places[code] = place);
    codes.iter_mut().flatten().for_each(|code| *code = places[*code as usize]);
    (sorted.into_iter().map(|(_, key)| key).collect(), codes)
}
