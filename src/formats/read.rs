//! Reads files of any known format as one set of chains.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rayon::prelude::*;

use super::arrange::Part;
use super::names::{listed, match_names};
use super::note::{Note, Remark};
use super::request::{ReadOptions, ReadRequest};
use super::roles::{Separated, separate};
use super::sampler::SamplerRecord;
use super::{coda, netcdf, parquet, wide};
use crate::draws::{Columns, Draws};
use crate::support::error::{Error, Result};

/// The draws in some files, and what else the files say.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// The draws after warm-up. Of the sampler's own columns, only Stan's `lp__` is among them.
    pub draws: Draws,
    /// What was dropped, trimmed or inferred on the way. Users should be told.
    pub notes: Vec<Note>,
    /// One record for each chain.
    pub records: Vec<SamplerRecord>,
    /// If the rows had weights, the ends that were trimmed off the chains. Weights always make their lengths differ.
    pub weighted_ends: Vec<Columns>,
}

/// Reads Stan CSV, other tables, Parquet, NetCDF or CODA files as one set of chains. The path `-` is standard input.
///
/// Several files are read in parallel. One file is read on the calling thread, without a call to rayon.
pub fn read_draws(paths: &[impl AsRef<Path>]) -> Result<Loaded> {
    read_draws_with(paths, &ReadOptions::default())
}

/// As [`read_draws`], with `options` for what the files do not say.
pub fn read_draws_with(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Loaded> {
    let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
    let (index, paths, left_out) = match coda::find_files(&paths) {
        Some(coda::CodaFiles { index, chains, left_out }) => {
            (Some(coda::Index::read(open(&index)?).map_err(|error| error.in_file(&index))?), chains, left_out)
        }
        None => (None, paths.iter().map(PathBuf::from).collect(), Vec::new()),
    };
    let read = |path: &PathBuf| {
        let request = ReadRequest::whole(options);
        let part = match &index {
            _ if path == Path::new("-") => read_any(io::stdin(), None, request),
            Some(index) => index.read_chain(open(path)?),
            None => read_any(open(path)?, Some(path), request),
        };
        part.and_then(|part| with_records(part, request)).map_err(|error| error.in_file(label(path)))
    };
    let files: Vec<_> =
        if paths.len() > 1 { paths.par_iter().map(read).collect() } else { paths.iter().map(read).collect() };
    let labels: Vec<_> = paths.iter().map(|path| label(path)).collect();
    let mut loaded = join(&labels, files.into_iter().collect::<Result<_>>()?)?;
    loaded.notes.extend((!left_out.is_empty()).then(|| Remark::NotChains(left_out).into()));
    Ok(loaded)
}

/// Takes `draws` as it would a file whose only own columns have Stan's names.
pub fn read_memory(draws: Draws, options: &ReadOptions) -> Result<Loaded> {
    let part = Part::labelled(draws.names().to_vec(), draws.into_chains());
    if part.chains.first().is_none_or(|chain| chain.rows() == 0) {
        return Err(Error::new("there are no draws"));
    }
    join(&[String::new()], vec![with_records(part, ReadRequest::whole(options))?])
}

/// A file's variables, and each chain's record. The sampler's columns are freed at once, for the next file to use.
fn with_records(part: Part, request: ReadRequest) -> Result<(Part, Vec<SamplerRecord>)> {
    let Separated { part, traces } = separate(part, request)?;
    let records = traces.iter().zip(&part.warmup).map(|(trace, &rows)| SamplerRecord::new(trace, rows, &part.stan));
    let records = records.collect();
    Ok((part, records))
}

pub(super) fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| Error::io("read", path, cause))
}

fn label(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// Tells the format from the first bytes.
pub(super) fn read_any(mut source: impl Read, path: Option<&Path>, request: ReadRequest) -> Result<Part> {
    let unreadable = |cause: io::Error| Error::new(format!("cannot be read: {cause}"));
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic).map_err(unreadable)?;
    let mut whole = magic.as_slice().chain(source);
    let refuse = |kind: &str, fix: &str| Err(Error::new(format!("this is {kind}, which cannot be read")).fix(fix));
    let read_binary = |path: &Path| match &magic[..] {
        b"PAR1" => parquet::read(open(path)?, request),
        _ => netcdf::read(path, request.options),
    };
    match (&magic[..], path.filter(|path| path.is_file())) {
        (b"\x89HDF", _) if request.narrowing.is_some() => refuse("NetCDF", "write the draws as CSV or Parquet"),
        (b"PAR1" | b"\x89HDF", Some(path)) => read_binary(path),
        // These are not read from start to end, so a pipe is stored first.
        (b"PAR1" | b"\x89HDF", None) => {
            let mut file = tempfile::NamedTempFile::new().map_err(unreadable)?;
            io::copy(&mut whole, &mut file).map_err(unreadable)?;
            read_binary(file.path())
        }
        ([0x1f, 0x8b, ..], _) => refuse("gzip or R data", "unpack it, or save the draws as CSV"),
        (b"PK\x03\x04", _) => refuse("a zip archive or a workbook", "save the draws as CSV"),
        ([b'C', b'D', b'F', 1..=5], _) => refuse("NetCDF 3", "save it with the engine `h5netcdf` or `netcdf4`"),
        (_, path) => wide::read(whole, &path.and_then(getdist_names).unwrap_or_default(), request),
    }
}

/// The columns of GetDist's `ROOT.txt`, `ROOT_1.txt` or `ROOT.1.txt`, from the `ROOT.paramnames` beside it.
fn getdist_names(path: &Path) -> Option<Vec<String>> {
    let stem = path.file_name()?.to_str()?.strip_suffix(".txt")?;
    let root = stem.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(['_', '.']);
    let read = |root: &str| std::fs::read_to_string(path.with_file_name(format!("{root}.paramnames"))).ok();
    let list = read(stem).or_else(|| read(root?))?;
    // A star marks a derived parameter, and a LaTeX label may follow.
    let names = list.lines().filter_map(|line| Some(line.split_whitespace().next()?.trim_end_matches('*')));
    Some(["weight", "minuslogpost"].into_iter().chain(names).map(String::from).collect())
}

fn join(labels: &[String], files: Vec<(Part, Vec<SamplerRecord>)>) -> Result<Loaded> {
    let (first, _) =
        files.first().ok_or_else(|| Error::new("there is no chain file").fix("name one for each chain"))?;
    let names = first.names.clone();
    let (mut chains, mut records, mut remarks) = (Vec::new(), Vec::new(), IndexMap::<Remark, Vec<String>>::new());
    for (label, (mut part, own_records)) in labels.iter().zip(files) {
        if part.names != names {
            reorder(&mut part, &names, &labels[0]).map_err(|error| error.in_file(label))?;
        }
        records.extend(own_records);
        part.remarks.into_iter().for_each(|remark| remarks.entry(remark).or_default().push(label.clone()));
        chains.extend(part.chains);
    }
    let is_weighted = remarks.keys().any(|remark| matches!(remark, Remark::Weighted(_)));
    let note = |(remark, files): (Remark, Vec<_>)| Note {
        remark,
        files: if files.len() == labels.len() { Vec::new() } else { files },
    };
    let mut notes: Vec<_> = remarks.into_iter().map(note).collect();

    let lengths = chains.iter().map(Columns::rows).zip(1..);
    let ((shortest, chain), (longest, _)) = lengths.clone().min().zip(lengths.max()).unwrap_or(((0, 0), (0, 0)));
    let end = |chain: &Columns| {
        let values = chain.iter().flat_map(|column| &column[shortest..]).copied().collect();
        Columns::from_values(names.len(), chain.rows() - shortest, values)
    };
    let weighted_ends = chains.iter().filter(|chain| is_weighted && chain.rows() > shortest).map(end).collect();
    if shortest < longest {
        notes.push(Remark::Trimmed { shortest, chain, longest }.into());
        chains.iter_mut().for_each(|chain| chain.set_rows(shortest));
        for account in records.iter_mut().filter_map(|record| record.hamiltonian.as_mut()) {
            account.divergent_draws.retain(|&draw| draw < shortest);
        }
    }
    Ok(Loaded { draws: Draws::new(names, chains), notes, records, weighted_ends })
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
    part.remarks.extend(matching.note());
    Ok(())
}
