//! The one reader of CSV and its relatives, for data and for draws.
//!
//! The `csv` crate finds no dialect or header and takes no runs of spaces. It also copies each cell before its number
//! can be read, where here a number is read in place and ends itself.

pub mod cells;
mod heading;
mod lines;

use std::io::Read;

pub use heading::Heading;
pub use lines::{LineReader, TextLine, on_line};

use crate::support::error::{Error, Result};

/// Reads the rows below the header, one at a time.
pub struct Reader<R> {
    lines: LineReader<R>,
    pub heading: Heading,
}

/// The numbers of one row.
#[derive(Default)]
pub struct Numbers {
    /// NaN where a cell is missing or is no number.
    pub values: Vec<f64>,
    /// The columns whose cells are no numbers.
    pub strays: Vec<usize>,
}

/// What a line below the header holds.
pub enum Content<'a> {
    Row(TextLine<'a>),
    /// A row with the wrong number of cells.
    Ragged(TextLine<'a>, Error),
    Comment(&'a [u8]),
    Blank,
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Result<Self> {
        Self::with_names(source, &[])
    }

    /// A reader that takes `names` for the header of a file that has none.
    pub fn with_names(source: R, names: &[String]) -> Result<Self> {
        let mut lines = LineReader::new(source);
        let heading = Heading::find(&mut lines, names)?;
        while heading.header_line > 0 && lines.next()?.is_some_and(|line| line.number < heading.header_line) {}
        Ok(Self { lines, heading })
    }

    /// The next line. If it is a row, `row` gets its numbers.
    #[inline]
    pub fn next(&mut self, row: &mut Numbers) -> Result<Option<Content<'_>>> {
        let Some(line) = self.lines.next()? else { return Ok(None) };
        let (dialect, width) = (self.heading.dialect, self.heading.names.len());
        match line.text {
            text if heading::is_blank(text) => return Ok(Some(Content::Blank)),
            // A row may start with `#N/A` or `#3`.
            [b'#', rest @ ..] if matches!(rest, [] | [b' ', ..]) || dialect.cells(rest).count() != width => {
                return Ok(Some(Content::Comment(rest.trim_ascii())));
            }
            _ => {}
        }
        row.values.resize(width, 0.0);
        row.strays.clear();
        let plain = !dialect.decimal_comma && dialect.separator != b' ';
        let (mut rest, mut found) = (Some(line.text), 0);
        for value in &mut row.values {
            let Some(text) = rest else { break };
            found += 1;
            // Nearly every cell is a bare number, which ends itself.
            if plain
                && let Some((number, length)) = cells::leading_number(text)
                && text.get(length).is_none_or(|&byte| byte == dialect.separator)
            {
                (*value, rest) = (number, text.get(length + 1..));
                continue;
            }
            let cell;
            (cell, rest) = dialect.split(text);
            *value = dialect.number(cell).unwrap_or_else(|| {
                row.strays.push(found - 1);
                f64::NAN
            });
        }
        if found == width && rest.is_none_or(heading::is_blank) {
            return Ok(Some(Content::Row(line)));
        }
        let (found, header) = (dialect.cells(line.text).count(), self.heading.header_line);
        let fix =
            if found > width { "put quotes around cells that hold the separator" } else { "complete or remove it" };
        let problem = format!("the header on line {header} has {width} cells, but this row has {found}");
        Ok(Some(Content::Ragged(line, on_line(line.number, problem).fix(fix))))
    }
}
