//! Cuts a stream of text into lines, holding little more than one of them in memory.

use std::io::Read;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::support::error::{Error, Result};

/// One line, without its ending. A quoted cell may hold line breaks.
#[derive(Debug, Clone, Copy)]
pub struct TextLine<'a> {
    pub text: &'a [u8],
    /// Counted from 1, as an editor does.
    pub number: usize,
    /// Whether a line break follows.
    pub ended: bool,
}

/// A stream of lines ended by LF, CRLF or CR.
pub struct LineReader<R> {
    source: DecodeReaderBytes<R, Vec<u8>>,
    buffer: Vec<u8>,
    start: usize,
    passed: usize,
    exhausted: bool,
    rewound: bool,
}

/// An error on line `number`.
pub fn on_line(number: usize, problem: impl std::fmt::Display) -> Error {
    Error::new(problem).at(format!("line {number}"))
}

impl<R: Read> LineReader<R> {
    const BLOCK: usize = 1 << 16;
    const LONGEST: usize = 1 << 28;

    pub fn new(source: R) -> Self {
        let source = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self { source, buffer: Vec::new(), start: 0, passed: 0, exhausted: false, rewound: false }
    }

    /// Goes back to the first line, which is possible once.
    pub fn rewind(&mut self) {
        (self.start, self.passed, self.rewound) = (0, 0, true);
    }

    #[inline]
    pub fn next(&mut self) -> Result<Option<TextLine<'_>>> {
        let number = self.passed + 1;
        let (length, ending) = loop {
            let rest = &self.buffer[self.start..];
            match line_end(rest) {
                // A CR at the end of the buffer may be half of a CRLF.
                Some((length, breaks)) if length + 1 < rest.len() || self.exhausted => {
                    self.passed += breaks;
                    let ending = if rest[length..].starts_with(b"\r\n") { 2 } else { usize::from(length < rest.len()) };
                    break (length, ending);
                }
                None if self.exhausted => {
                    return Err(on_line(number, "a quote is never closed").fix("close or remove it"));
                }
                _ => self.fill()?,
            }
        };
        let text = &self.buffer[self.start..][..length];
        self.start += length + ending;
        self.passed += 1;
        Ok((length + ending > 0).then_some(TextLine { text, number, ended: ending > 0 }))
    }

    fn fill(&mut self) -> Result<()> {
        if self.rewound {
            self.buffer.drain(..std::mem::take(&mut self.start));
        }
        let pending = self.buffer.len() - self.start;
        if pending > Self::LONGEST {
            return Err(on_line(self.passed + 1, "the line is longer than 256 MB").fix("is this a CSV file?"));
        }
        // Doubling keeps the repeated search through a long line linear.
        let wanted = pending.max(Self::BLOCK);
        self.buffer.reserve(wanted);
        let read = (&mut self.source).take(wanted as u64).read_to_end(&mut self.buffer);
        self.exhausted = read.map_err(|cause| Error::new(format!("cannot be read: {cause}")))? < wanted;
        Ok(())
    }
}

/// The length of the first line and the number of line breaks inside its quotes; none if a quote stays open.
#[inline]
fn line_end(text: &[u8]) -> Option<(usize, usize)> {
    let (mut at, mut breaks) = (0, 0);
    while let Some(offset) = memchr::memchr3(b'\n', b'\r', b'"', &text[at..]) {
        at += offset;
        if text[at] != b'"' {
            return Some((at, breaks));
        }
        // A quote inside a cell, as in 5", opens nothing.
        let before = text[..at].iter().rfind(|&&byte| byte != b' ');
        let opens = text[0] != b'#' && before.is_none_or(|byte| b",;\t|".contains(byte));
        at += 1;
        if opens {
            let length = closing_quote(&text[at..])?;
            breaks += text[at..at + length].iter().filter(|&&byte| byte == b'\n').count();
            at += length + 1;
        }
    }
    Some((text.len(), breaks))
}

/// Where the quote that closes `text` is. A doubled quote stands for itself.
pub fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}
