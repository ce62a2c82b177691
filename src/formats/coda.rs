//! Reads the CODA files of JAGS and BUGS: an index, and a file of `iteration value` lines for each chain.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::arrange::Part;
use super::cut::looks_cut;
use super::delimited::cells::{self, Dialect};
use super::delimited::{LineReader, TextLine, on_line};
use super::names::canonical;
use crate::draws::Columns;
use crate::support::error::{Error, Result};

/// The variables, which each take `length` lines of a chain's file in turn.
#[derive(Debug)]
pub struct Index {
    names: Vec<String>,
    length: usize,
}

/// The files of one CODA output.
pub struct CodaFiles {
    pub index: PathBuf,
    pub chains: Vec<PathBuf>,
    /// The names of those that were given but hold no chain.
    pub left_out: Vec<String>,
}

/// Sorts out `paths`, if they are CODA. The index or the chains may be left out when they have JAGS's names.
pub fn find_files(paths: &[&Path]) -> Option<CodaFiles> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_index = |path: &Path| [".ind", "index.txt"].iter().any(|end| name(path).to_lowercase().ends_with(end));
    let beside_chain = || {
        let first = name(paths.first()?);
        let stem = first.strip_suffix(".txt")?.rsplit_once("chain")?.0;
        Some(paths[0].with_file_name(format!("{stem}index.txt"))).filter(|index| index.exists())
    };
    let index = paths.iter().find(|path| is_index(path)).map(PathBuf::from).or_else(beside_chain)?;
    let index_name = name(&index);
    let stem = index_name.strip_suffix("index.txt");
    // JAGS gives the number 0 to what it pools over chains, such as pD, and puts means over iterations in tables.
    let is_summary = |path: &PathBuf| {
        let name = name(path);
        let kind = stem.and_then(|stem| name.strip_prefix(stem)?.strip_suffix(".txt"));
        kind.is_some_and(|kind| matches!(kind, "chain0" | "index0") || kind.starts_with("table"))
    };
    let others = paths.iter().filter(|path| **path != index).map(PathBuf::from);
    let (summaries, mut chains): (Vec<_>, Vec<_>) = others.partition(is_summary);
    if let Some(stem) = stem.filter(|_| chains.is_empty() && summaries.is_empty()) {
        let numbered = (1..).map(|number| index.with_file_name(format!("{stem}chain{number}.txt")));
        chains = numbered.take_while(|path| path.exists()).collect();
    }
    Some(CodaFiles { index, chains, left_out: summaries.iter().map(|path| name(path)).collect() })
}

/// Calls `each` with every line that is not blank, trimmed.
fn for_each_line(source: impl Read, mut each: impl FnMut(TextLine) -> Result<()>) -> Result<()> {
    let mut lines = LineReader::new(source);
    lines.rewind();
    while let Some(line) = lines.next()? {
        if !line.text.trim_ascii().is_empty() {
            each(TextLine { text: line.text.trim_ascii(), ..line })?;
        }
    }
    Ok(())
}

/// The text before the last space, and the word after it.
fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let (head, word) = text.split_at(text.iter().rposition(u8::is_ascii_whitespace).map_or(0, |at| at + 1));
    (head.trim_ascii_end(), word)
}

impl Index {
    pub fn read(source: impl Read) -> Result<Self> {
        let (mut names, mut length) = (indexmap::IndexSet::new(), 0);
        for_each_line(source, |TextLine { number: line, text, .. }| {
            let (rest, last) = last_word(text);
            let (name, first) = last_word(rest);
            let count = |word| str::from_utf8(word).ok()?.parse::<u32>().ok().map(|count| count as usize);
            let range = count(first).zip(count(last)).filter(|(first, last)| first <= last && !name.is_empty());
            let (first, last) = range.ok_or_else(|| on_line(line, "expected a name, a first line and a last line"))?;
            let name = canonical(&cells::text(name).map_err(|error| error.at(format!("line {line}")))?);
            if names.is_empty() {
                length = last + 1 - first;
            }
            if (first, last) != (names.len() * length + 1, (names.len() + 1) * length) {
                let problem = format!("`{name}` does not take the next {length} lines of the chain files");
                return Err(on_line(line, problem).fix("monitor all variables over the same iterations"));
            }
            match names.replace(name) {
                Some(name) => Err(on_line(line, format!("`{name}` is listed twice"))),
                None => Ok(()),
            }
        })?;
        if names.is_empty() {
            return Err(Error::new("the CODA index lists no variables"));
        }
        Ok(Self { names: names.into_iter().collect(), length })
    }

    pub fn read_chain(&self, source: impl Read) -> Result<Part> {
        let dialect = Dialect { separator: b' ', decimal_comma: false };
        let (mut values, mut iterations) = (Vec::new(), Vec::new());
        let mut draws = (0..self.length).cycle();
        for_each_line(source, |TextLine { number: line, text, ended }| {
            let (iteration, value) = last_word(text);
            let numbers = fast_float2::parse::<f64, _>(iteration).ok().zip(dialect.number(value));
            let (iteration, value) = numbers.ok_or_else(|| on_line(line, "expected an iteration and a value"))?;
            if values.len() < self.length {
                iterations.push(iteration);
            }
            let expected = iterations[draws.next().unwrap_or(0)];
            if iteration != expected {
                let problem = format!("iteration {iteration} stands where the index implies {expected}");
                return Err(on_line(line, problem).fix("use the index that was written with this file"));
            }
            if !ended && looks_cut(value, false, values.iter().rev().take(self.length - 1).copied()) {
                return Err(on_line(line, "the last number is cut off").fix("use a complete file"));
            }
            values.push(value);
            Ok(())
        })?;
        let expected = self.names.len() * self.length;
        if values.len() != expected {
            let problem = format!("the file has {} values, but the index lists {expected}", values.len());
            return Err(Error::new(problem).fix("use a complete file and the index that was written with it"));
        }
        let chains = vec![Columns::from_values(self.names.len(), self.length, values)];
        Ok(Part::labelled(self.names.clone(), chains))
    }
}
