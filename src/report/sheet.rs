//! A CSV table that is safe to open in a spreadsheet. Each cell names its column, so the header cannot drift.

use std::io::{self, Write};

use crate::support::text::printable;

pub struct Sheet<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    /// The names of the columns, until they are written with the first row.
    header: Option<Vec<&'static str>>,
    row: csv::ByteRecord,
}

impl<'a> Sheet<'a> {
    pub fn new(out: &'a mut dyn Write) -> Self {
        Self { writer: csv::Writer::from_writer(out), header: Some(Vec::new()), row: csv::ByteRecord::new() }
    }

    /// A cell of the harness's own making.
    pub fn plain(&mut self, column: &'static str, cell: &str) -> &mut Self {
        self.header.iter_mut().for_each(|header| header.push(column));
        self.row.push_field(cell.as_bytes());
        self
    }

    /// A cell of users' text. A leading apostrophe keeps a spreadsheet from reading it as a formula.
    pub fn text(&mut self, column: &'static str, text: &str) -> &mut Self {
        let text = printable(text);
        if text.trim_start().starts_with(['=', '+', '-', '@']) {
            self.plain(column, &format!("'{text}"))
        } else {
            self.plain(column, &text)
        }
    }

    pub fn count(&mut self, column: &'static str, count: Option<u64>) -> &mut Self {
        self.plain(column, &count.map(|count| count.to_string()).unwrap_or_default())
    }

    /// Cells that read back as the same floats; empty for NaN.
    pub fn numbers<const N: usize>(&mut self, cells: [(&'static str, f64); N]) -> &mut Self {
        let mut buffer = zmij::Buffer::new();
        for (column, number) in cells {
            match number {
                f64::INFINITY => self.plain(column, "Inf"),
                f64::NEG_INFINITY => self.plain(column, "-Inf"),
                _ if number.is_nan() => self.plain(column, ""),
                _ => self.plain(column, buffer.format_finite(number)),
            };
        }
        self
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        self.header.take().map_or(Ok(()), |header| self.writer.write_record(header))?;
        self.writer.write_byte_record(&self.row)?;
        self.row.clear();
        Ok(())
    }

    /// A table with no row gets the columns that say which run a row is of.
    pub fn finish(mut self) -> io::Result<()> {
        self.header.take().map_or(Ok(()), |_| self.writer.write_record(["id", "model", "setting", "replicate"]))?;
        self.writer.flush()
    }
}
