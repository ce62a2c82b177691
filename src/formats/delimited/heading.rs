//! Finds a file's separator, decimal mark and header from its first lines.

use std::io::Read;

use super::cells::{self, Dialect, is_missing, resembles_number};
use super::lines::{LineReader, on_line};
use crate::support::error::{Error, Result};

/// What the first lines of a file show.
#[derive(Clone)]
pub struct Heading {
    pub dialect: Dialect,
    /// One name for each cell of a row. R's row names get an empty one.
    pub names: Vec<String>,
    pub header_line: usize,
    /// The comments above the header, without their `#`.
    pub preamble: Vec<String>,
}

/// A line that is neither blank nor a comment.
struct EarlyLine {
    text: Vec<u8>,
    number: usize,
    after_blank: bool,
}

/// A comment's line number and text.
type Comment = (usize, String);

impl Heading {
    /// `given` are the names of the columns, in case the file has none.
    pub fn find(lines: &mut LineReader<impl Read>, given: &[String]) -> Result<Self> {
        let (sample, comments) = sample(lines)?;
        if sample.is_empty() {
            return Err(Error::new("the file has no header and no rows"));
        }
        let (separator, width) = separator(&sample);
        let mut dialect = Dialect { separator, decimal_comma: false };
        let rows: Vec<Vec<&[u8]>> = sample.iter().map(|line| dialect.cells(&line.text).collect()).collect();
        dialect.decimal_comma = has_decimal_commas(&rows, separator);

        let (header_line, header) = match header(&sample, &rows, width) {
            Some(index) => (sample[index].number, rows[index].clone()),
            // NumPy writes the header as a comment.
            None => (comments.iter().rfind(|(number, _)| *number < sample[0].number))
                .map(|(number, text)| (*number, dialect.cells(text.as_bytes()).collect::<Vec<_>>()))
                .filter(|(_, header)| header.len() == width && width > 1)
                .or_else(|| (given.len() == width).then(|| (0, given.iter().map(String::as_bytes).collect())))
                .ok_or_else(|| {
                    on_line(sample[0].number, "there is no header above these numbers")
                        .fix("start the file with a line of column names")
                })?,
        };
        let names: Result<Vec<_>> = header.iter().map(|cell| cells::text(cell)).collect();
        let mut names = names.map_err(|error| error.at(format!("line {header_line}")))?;
        let mut below = sample.iter().zip(&rows).filter(|(line, _)| line.number > header_line).enumerate();
        let is_row_name = |(index, (line, row)): (usize, (&EarlyLine, &Vec<&[u8]>))| {
            line.text[0] == b'"' || row[0] == (index + 1).to_string().as_bytes()
        };
        if names.len() + 1 == width && rows[rows.len() - 1].last() != Some(&&b""[..]) && below.all(is_row_name) {
            names.insert(0, String::new());
        }
        while names.len() > width && names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        let preamble = comments.into_iter().filter(|(number, _)| *number < header_line).map(|(_, text)| text).collect();
        Ok(Self { dialect, names, header_line, preamble })
    }
}

/// Whether a line holds nothing but separators and spaces.
#[inline]
pub fn is_blank(text: &[u8]) -> bool {
    text.iter().all(|byte| b" \t,;|\x1a".contains(byte))
}

/// The first lines with content, and the comments among them.
fn sample(lines: &mut LineReader<impl Read>) -> Result<(Vec<EarlyLine>, Vec<Comment>)> {
    const LINES: usize = 100;
    const BYTES: usize = 1 << 15;
    let (mut sample, mut comments, mut bytes, mut after_blank) = (Vec::new(), Vec::new(), 0, false);
    while sample.len() < LINES && (bytes < BYTES || sample.len() < 4) {
        let Some(line) = lines.next()? else { break };
        match line.text {
            text if is_blank(text) || text.starts_with(b"sep=") => after_blank = true,
            [b'#', comment @ ..] if !comment.first().is_some_and(|byte| b",;\t".contains(byte)) => {
                comments.push((line.number, String::from_utf8_lossy(comment).trim().to_string()));
            }
            text => {
                bytes += text.len();
                let after_blank = std::mem::take(&mut after_blank);
                sample.push(EarlyLine { text: text.to_vec(), number: line.number, after_blank });
            }
        }
    }
    lines.rewind();
    Ok((sample, comments))
}

/// The most common of `counts`, or the last such.
fn mode(counts: &[usize]) -> usize {
    *counts.iter().max_by_key(|&count| counts.iter().filter(|&other| other == count).count()).unwrap_or(&0)
}

/// The separator, and the usual number of cells in a line.
fn separator(sample: &[EarlyLine]) -> (u8, usize) {
    // Commas come late because they are also decimal marks, and spaces last because they are also text.
    for separator in *b"\t;|, " {
        let dialect = Dialect { separator, decimal_comma: false };
        let count =
            |line: &EarlyLine| if line.text.contains(&separator) { dialect.cells(&line.text).count() } else { 1 };
        let counts: Vec<_> = sample.iter().map(count).collect();
        let width = mode(&counts);
        let numbers = |line: &EarlyLine| dialect.cells(&line.text).filter(|cell| resembles_number(cell)).count();
        let is_separator = match separator {
            _ if width == 1 => false,
            // One column of `1,5` under a header without a comma.
            b',' if width == 2 && counts[0] == 1 => {
                !sample.iter().zip(&counts).all(|(line, &count)| count == 1 || resembles_number(&line.text))
            }
            b',' => true,
            b' ' => counts.iter().all(|&count| count + 1 >= width) && numbers(&sample[sample.len() - 1]) > 1,
            // Text in a comma-separated file may hold the others in every row, but hardly in the header too.
            _ if counts[0] == 1 && has_regular_commas(sample) => false,
            _ => counts[0] > 1 || sample.iter().zip(&counts).any(|(line, &count)| count > 1 && numbers(line) == 0),
        };
        if is_separator {
            return (separator, width);
        }
    }
    (b'\t', 1)
}

fn has_regular_commas(sample: &[EarlyLine]) -> bool {
    let count = |line: &EarlyLine| Dialect { separator: b',', decimal_comma: false }.cells(&line.text).count();
    let width = count(&sample[0]);
    width > 1 && sample.iter().all(|line| count(line) == width)
}

/// Cells such as `1,234` prove nothing, since the mark may separate thousands. Without proof, semicolons imply commas.
fn has_decimal_commas(rows: &[Vec<&[u8]>], separator: u8) -> bool {
    let proofs = |mark: u8| {
        let dialect = Dialect { separator, decimal_comma: mark == b',' };
        let proves = |cell: &[u8]| {
            let digits = cell.strip_prefix(b"-").unwrap_or(cell);
            digits.iter().position(|&byte| byte == mark).is_some_and(|at| {
                let may_group = (1..=3).contains(&at) && digits[0] != b'0' && digits.len() == at + 4;
                !may_group && dialect.number(cell).is_some()
            })
        };
        rows.iter().flatten().filter(|cell| proves(cell)).count()
    };
    let commas = proofs(b',') + usize::from(separator == b';');
    commas > 0 && commas > proofs(b'.')
}

/// Which line is the header: the fullest one above the first row of numbers, so that titles are passed over.
fn header(sample: &[EarlyLine], rows: &[Vec<&[u8]>], width: usize) -> Option<usize> {
    let numbers = |row: &Vec<&[u8]>| {
        row.iter().take(64).filter(|cell| fast_float2::parse::<f64, _>(cell).is_ok() || resembles_number(cell)).count()
    };
    let numbers: Vec<_> = rows.iter().map(numbers).collect();
    let usual = mode(&numbers);
    let is_data = |index: usize| rows[index].len() >= width && 2 * numbers[index] > usual;
    let Some(first_data) = (0..rows.len()).find(|&index| is_data(index)) else {
        return rows.iter().position(|row| row.len() + 1 >= width);
    };
    if first_data == 0 {
        // Names may be numbers, as long as some are not.
        return (numbers[0] < usual || (rows.len() == 1 && numbers[0] < width.min(64))).then_some(0);
    }
    if width == 1 {
        return (0..first_data).rfind(|&index| !is_missing(rows[index][0]));
    }
    let fullness = |index: usize| match &rows[index] {
        // R leaves out the cell above its row names.
        row if row.len() + 1 == width && sample[index].text[0] == b'"' && index + 1 == first_data => width - 1,
        row if row.len() > width + 1 && index + 1 < first_data => 0,
        row => row[1..].iter().filter(|cell| !is_missing(cell)).count().min(width - 1),
    };
    let fullest = (0..first_data).map(fullness).max()?;
    let mut candidates = (0..first_data).filter(|&index| fullness(index) == fullest);
    candidates.clone().rfind(|&index| sample[index].after_blank && numbers[index] == 0).or(candidates.next())
}
