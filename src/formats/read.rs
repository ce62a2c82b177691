//! Reads files of any known format as one set of chains.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rayon::prelude::*;

use super::arrange::Part;
use super::names::{listed, match_names};
use super::sampler::{SamplerRecord, is_sampler_column};
use super::{coda, parquet, wide};
use crate::diagnostics::Hamiltonian;
use crate::draws::{Columns, Draws};
use crate::support::error::{Error, Result};

/// The draws in some files, and what else the files say.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// The draws after warm-up. Of the sampler's own columns, only `lp__` is among them.
    pub draws: Draws,
    /// What was dropped, trimmed or shifted on the way. Users should be told.
    pub notes: Vec<String>,
    /// One record for each chain.
    pub records: Vec<SamplerRecord>,
}

impl Loaded {
    /// The accounts of those chains that were Hamiltonian.
    pub fn hamiltonian(&self) -> Vec<Hamiltonian> {
        self.records.iter().filter_map(|record| record.hamiltonian.clone()).collect()
    }
}

/// Reads Stan CSV, wide CSV, CODA or Parquet files as one set of chains. The path `-` is standard input.
///
/// Several files are read in parallel. One file is read on the calling thread, without a call to rayon.
pub fn read_draws(paths: &[impl AsRef<Path>]) -> Result<Loaded> {
    read_draws_after(paths, 0)
}

/// As [`read_draws`], dropping `warmup` rows of each chain beyond those that its file marks as warm-up.
pub fn read_draws_after(paths: &[impl AsRef<Path>], warmup: usize) -> Result<Loaded> {
    let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
    let (index, paths) = match coda::find_files(&paths) {
        Some((path, chains)) => (Some(coda::Index::read(open(&path)?).map_err(|error| error.in_file(&path))?), chains),
        None => (None, paths.iter().map(PathBuf::from).collect()),
    };
    let read = |path: &PathBuf| {
        let part = match &index {
            _ if path == Path::new("-") => read_any(io::stdin(), None),
            Some(index) => index.read_chain(open(path)?),
            None => read_any(open(path)?, Some(path)),
        };
        part.and_then(|part| keep_draws(part, warmup)).map_err(|error| error.in_file(label(path)))
    };
    let files: Vec<_> =
        if paths.len() > 1 { paths.par_iter().map(read).collect() } else { paths.iter().map(read).collect() };
    join(&paths, files.into_iter().collect::<Result<_>>()?)
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| Error::io("read", path, cause))
}

fn label(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Tells the format from the first bytes.
pub(super) fn read_any(mut source: impl Read, path: Option<&Path>) -> Result<Part> {
    let unreadable = |cause: io::Error| Error::new(format!("cannot be read: {cause}"));
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic).map_err(unreadable)?;
    let mut whole = magic.as_slice().chain(source);
    let refuse = |kind: &str, fix: &str| Err(Error::new(format!("this is {kind}, which cannot be read")).fix(fix));
    match (&magic[..], path.filter(|path| path.is_file())) {
        (b"PAR1", Some(path)) => parquet::read(open(path)?),
        // Parquet's index is at its end, so a pipe is stored first.
        (b"PAR1", None) => {
            let mut file = tempfile::tempfile().map_err(unreadable)?;
            io::copy(&mut whole, &mut file).and_then(|_| file.rewind()).map_err(unreadable)?;
            parquet::read(file)
        }
        ([0x1f, 0x8b, ..], _) => refuse("gzip or R data", "unpack it, or save the draws as CSV"),
        (b"PK\x03\x04", _) => refuse("a zip archive or a workbook", "save the draws as CSV"),
        (b"\x89HDF", _) => refuse("NetCDF or HDF5", "save `to_dataframe(groups=\"posterior\")` as CSV or Parquet"),
        _ => wide::read(whole),
    }
}

/// One file's chains, not yet of equal length.
pub(super) struct Kept {
    part: Part,
    records: Vec<SamplerRecord>,
}

/// Drops the warm-up, and turns the sampler's own columns into records.
pub(super) fn keep_draws(mut part: Part, warmup: usize) -> Result<Kept> {
    let (own, variables): (Vec<_>, Vec<_>) = (0..part.names.len()).partition(|&at| is_sampler_column(&part.names[at]));
    if variables.is_empty() {
        return Err(Error::new("there is no column of draws").fix("give each variable a named column of numbers"));
    }
    let own: Vec<_> = own.into_iter().map(|column| (part.names[column].as_str(), column)).collect();
    let mut records = Vec::new();
    for (chain, marked) in part.chains.iter_mut().zip(&part.warmup) {
        let dropped = marked.saturating_add(warmup);
        if dropped >= chain.rows() {
            let problem = format!("a chain has {} rows, and none is left after the warm-up", chain.rows());
            return Err(Error::new(problem).fix(if warmup > 0 { "drop fewer" } else { "leave this file out" }));
        }
        records.push(SamplerRecord::new(&own, chain, dropped, &part.stan));
        if dropped > 0 || !own.is_empty() {
            chain.retain(&variables, dropped);
        }
    }
    if let Some(marked) = part.warmup.iter().max().filter(|&&marked| marked > 0) {
        part.notes.push(format!("dropped {marked} rows a chain that are marked as warm-up"));
    }
    if warmup > 0 {
        part.notes.push(format!("dropped the first {warmup} draws of each chain, as asked"));
    }
    part.names.retain(|name| !is_sampler_column(name));
    Ok(Kept { part, records })
}

fn join(paths: &[PathBuf], files: Vec<Kept>) -> Result<Loaded> {
    let first = files.first().ok_or_else(|| Error::new("there is no chain file").fix("name one for each chain"))?;
    let names = first.part.names.clone();
    let (mut chains, mut records, mut noted) = (Vec::new(), Vec::new(), IndexMap::<String, Vec<String>>::new());
    for (path, Kept { mut part, records: own }) in paths.iter().zip(files) {
        if part.names != names {
            reorder(&mut part, &names, &label(&paths[0])).map_err(|error| error.in_file(label(path)))?;
        }
        part.notes.into_iter().for_each(|note| noted.entry(note).or_default().push(label(path)));
        chains.extend(part.chains);
        records.extend(own);
    }
    let say = |(note, files): (String, Vec<String>)| match files.len() == paths.len() {
        true => note,
        false => format!("{}: {note}", listed(&files)),
    };
    let mut notes: Vec<_> = noted.into_iter().map(say).collect();

    let lengths = chains.iter().map(Columns::rows).zip(1..);
    let ((shortest, number), (longest, _)) = lengths.clone().min().zip(lengths.max()).unwrap_or(((0, 0), (0, 0)));
    if shortest < longest {
        notes.push(format!(
            "trimmed every chain to its first {shortest} draws, the length of chain {number}; the longest had {longest}"
        ));
        chains.iter_mut().for_each(|chain| chain.set_rows(shortest));
        for account in records.iter_mut().filter_map(|record| record.hamiltonian.as_mut()) {
            account.divergent_draws.retain(|&draw| draw < shortest);
        }
    }
    Ok(Loaded { draws: Draws::new(names, chains), notes, records })
}

/// Puts the columns of `part` in the order of `names`, which are those of the file `first`.
fn reorder(part: &mut Part, names: &[String], first: &str) -> Result<()> {
    let matching = match_names(names, &part.names);
    let mut is_used = vec![false; part.names.len()];
    matching.columns.iter().flatten().for_each(|&column| is_used[column] = true);
    let missing: Vec<_> =
        names.iter().zip(&matching.columns).filter(|pair| pair.1.is_none()).map(|pair| pair.0).collect();
    let extra: Vec<_> = part.names.iter().zip(is_used).filter(|pair| !pair.1).map(|pair| pair.0).collect();
    let differences = [("lacks", missing), ("also has", extra)].into_iter().filter(|(_, names)| !names.is_empty());
    let differences: Vec<_> = differences.map(|(verb, names)| format!("{verb} {}", listed(&names))).collect();
    if !differences.is_empty() {
        let problem = format!("its columns differ from those of {first}: it {}", differences.join(", and "));
        return Err(Error::new(problem).fix("give chains of one model"));
    }
    for chain in &mut part.chains {
        let columns: Vec<_> = matching.columns.iter().flatten().map(|&column| chain.column(column)).collect();
        *chain = Columns::from_values(names.len(), chain.rows(), columns.concat());
    }
    part.notes.extend(matching.note());
    Ok(())
}
