//! Cuts a line into cells, and reads a cell as a number.

use super::lines::{closing_quote, on_line};
use crate::support::error::Error;

/// How a file separates its cells and writes its numbers.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    /// A space stands for any run of spaces.
    pub separator: u8,
    pub decimal_comma: bool,
}

impl Dialect {
    /// The first cell of `text`, without quotes and spaces, and what follows its separator.
    #[inline]
    pub fn split(self, text: &[u8]) -> (&[u8], Option<&[u8]>) {
        let text = &text[text.iter().take_while(|&&byte| byte == b' ').count()..];
        let quoted = text.strip_prefix(b"\"").and_then(|inner| Some(&inner[..closing_quote(inner)?]));
        let from = quoted.map_or(0, |inner| inner.len() + 2);
        let end = text[from..].iter().position(|&byte| byte == self.separator).map_or(text.len(), |at| from + at);
        let cell = quoted.filter(|_| text[from..end].trim_ascii().is_empty()).unwrap_or(&text[..end]);
        let rest = text.get(end + 1..).filter(|rest| self.separator != b' ' || !rest.trim_ascii_start().is_empty());
        (cell.trim_ascii(), rest)
    }

    /// Every cell of `text`.
    pub fn cells(self, text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let mut rest = Some(text);
        std::iter::from_fn(move || {
            let cell;
            (cell, rest) = self.split(rest?);
            Some(cell)
        })
    }

    /// The number in `cell`, which is NaN if it is missing; none for other text.
    pub fn number(self, cell: &[u8]) -> Option<f64> {
        if is_missing(cell) {
            return Some(f64::NAN);
        }
        let (sign, digits) = cell.strip_prefix("−".as_bytes()).map_or((1.0, cell), |digits| (-1.0, digits));
        let mut plain = [0; 64];
        let digits = match plain.get_mut(..digits.len()) {
            Some(_) if self.decimal_comma && digits.contains(&b'.') => return None,
            Some(plain) if self.decimal_comma => {
                plain.iter_mut().zip(digits).for_each(|(plain, &byte)| *plain = if byte == b',' { b'.' } else { byte });
                plain
            }
            _ => digits,
        };
        fast_float2::parse::<f64, _>(digits).ok().map(|size| sign * size)
    }

    /// The error for a `cell` of a number column that is no number.
    pub fn stray(self, line: usize, column: &str, cell: &[u8]) -> Error {
        let shown: String = String::from_utf8_lossy(cell).chars().take(40).collect();
        let mark = if self.decimal_comma { "comma" } else { "point" };
        let fix = match resembles_number(cell) {
            true => format!("write plain numbers with a decimal {mark}, without units or thousands separators"),
            false => "correct it, or write NA for a missing value".into(),
        };
        on_line(line, format!("`{shown}` in column `{column}` is not a number")).fix(fix)
    }
}

/// The number at the start of `text`, and its length.
#[inline(always)]
pub fn leading_number(text: &[u8]) -> Option<(f64, usize)> {
    // Samplers write many single digits: flags, depths and chain numbers.
    if let [digit @ b'0'..=b'9', b',', ..] = text {
        return Some((f64::from(digit - b'0'), 1));
    }
    fast_float2::parse_partial(text).ok()
}

/// Whether `cell` is one of the usual ways to write a missing value.
pub fn is_missing(cell: &[u8]) -> bool {
    matches!(cell, b"" | b"NA" | b"N/A" | b"n/a" | b"#N/A" | b"NaN" | b"nan" | b"NULL" | b"null")
}

/// Whether `cell` was probably meant as a number, like `1,234.5`, `$3`, `(4)` or `12 kg`.
pub fn resembles_number(cell: &[u8]) -> bool {
    let cell = String::from_utf8_lossy(cell);
    let body = cell.trim_matches(|c: char| c.is_whitespace() || "+-−–()%$€£¥'".contains(c));
    let end = body.find(|c: char| !(c.is_numeric() || c.is_whitespace() || ".,'’".contains(c)));
    let (number, unit) = body.split_at(end.unwrap_or(body.len()));
    let is_unit = unit.len() <= 6 && !unit.contains(char::is_numeric) && number.contains([' ', '.', ',']);
    number.contains(char::is_numeric) && (unit.is_empty() || is_unit || body.parse::<f64>().is_ok())
}

/// The text in `cell`.
pub fn text(cell: &[u8]) -> Result<String, Error> {
    let text = str::from_utf8(cell).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Error::new("this is not UTF-8 text").fix("save the file as CSV in UTF-8"))?;
    Ok(text.trim().replace("\"\"", "\""))
}
