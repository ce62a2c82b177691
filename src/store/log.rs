//! Saved runs, a line each, in files that only grow and that each have one writer.
//!
//! A line is a checksum and then JSON documents, separated by tabs: the record, the details and, for some runs, the
//! digest. Or it lists the checksums of lines that are retired. A line that was cut short or damaged counts as never
//! written.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Record;
use super::format1::{OldDetails, OldRecord};
use crate::digest::Digest;
use crate::measure::Details;
use crate::support::error::{Error, Result};
use crate::support::files::sync_folder;
use crate::verdict::{Judgement, Measured};

const CHECKSUM: usize = 16;
/// A killed process loses nothing that it wrote. This bounds what a power cut can lose.
const SYNC_EVERY: Duration = Duration::from_secs(2);

/// The first document of a line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Head<R> {
    Run(R),
    Retired(Vec<u64>),
}

/// What a line says.
pub enum Logged {
    Run(Box<Saved>),
    /// The runs with these checksums no longer count.
    Retired(Vec<u64>),
}

/// A line, ready to be appended.
pub struct LogLine(Vec<u8>);

impl LogLine {
    pub fn run(record: &Record, details: &Details, digest: Option<&Digest>) -> Self {
        Self::new(|line| {
            serde_json::to_writer(&mut *line, &Head::Run(record))?;
            line.push(b'\t');
            serde_json::to_writer(&mut *line, details)?;
            digest.map_or(Ok(()), |digest| {
                line.push(b'\t');
                serde_json::to_writer(line, digest)
            })
        })
    }

    fn new(documents: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>) -> Self {
        let mut line = vec![b'\t'; CHECKSUM + 1];
        documents(&mut line).expect("records have only string keys");
        let checksum = blake3::hash(&line[CHECKSUM..]).to_hex();
        line[..CHECKSUM].copy_from_slice(&checksum.as_bytes()[..CHECKSUM]);
        line.push(b'\n');
        Self(line)
    }
}

/// A saved run: its record, and where the rest is.
#[derive(Debug, Clone)]
pub struct Saved {
    /// The record.
    pub record: Record,
    pub(super) checksum: u64,
    /// For a finished run of format 1, the judgement that was made of it.
    recorded: Option<Box<Judgement>>,
    file: Arc<Path>,
    details: Range<u64>,
    digest: Range<u64>,
}

impl Saved {
    /// Locates the parts of a whole `line` that starts at `offset`.
    fn new(record: Record, file: &Arc<Path>, offset: u64, line: &[u8]) -> Self {
        let mut ends = memchr::memchr2_iter(b'\t', b'\n', line).skip(1).map(|end| offset + end as u64);
        let (start, end) = (ends.next().unwrap_or(0) + 1, ends.next().unwrap_or(0));
        let checksum = u64::from_str_radix(&String::from_utf8_lossy(&line[..CHECKSUM]), 16).unwrap_or_default();
        Self {
            record,
            checksum,
            recorded: None,
            file: file.clone(),
            details: start..end,
            digest: end + 1..ends.next().unwrap_or(0),
        }
    }

    /// Reads the run's variables and curve.
    pub fn details(&self) -> Result<Details> {
        Ok(self.measured()?.map(|measured| measured.details).unwrap_or_default())
    }

    /// Reads all that was measured, if the run is done.
    pub(crate) fn measured(&self) -> Result<Option<Measured>> {
        let Ok(measures) = self.record.outcome.clone() else { return Ok(None) };
        Ok(Some(match &self.recorded {
            None => Measured::new(measures, self.read(&self.details)?, None),
            Some(judgement) => {
                let (details, recorded) = self.read::<OldDetails>(&self.details)?.migrate(Judgement::clone(judgement));
                Measured::new(measures, details, Some(recorded))
            }
        }))
    }

    /// The size of the run's digest; 0 if it has none.
    pub(crate) fn digest_bytes(&self) -> usize {
        self.digest.end.saturating_sub(self.digest.start) as usize
    }

    /// Reads the run's digest, which it must have.
    pub(crate) fn digest(&self) -> Result<Digest> {
        self.read(&self.digest)
    }

    fn read<T: DeserializeOwned>(&self, part: &Range<u64>) -> Result<T> {
        let read = || -> io::Result<T> {
            let mut bytes = vec![0; part.end.saturating_sub(part.start) as usize];
            File::open(&self.file)?.read_exact_at(&mut bytes, part.start)?;
            Ok(serde_json::from_slice(&bytes)?)
        };
        read().map_err(|cause| Error::io("read", &self.file, cause))
    }
}

/// Shows `visit` every line of the file at `path` that is whole and can be understood.
pub fn scan(path: &Path, mut visit: impl FnMut(Logged)) -> io::Result<()> {
    let (mut reader, file) = (BufReader::with_capacity(1 << 18, File::open(path)?), Arc::from(path));
    let (mut line, mut offset) = (Vec::new(), 0);
    while reader.read_until(b'\n', &mut line)? > 0 {
        parse(&line, &file, offset).into_iter().for_each(&mut visit);
        offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}

fn parse(line: &[u8], file: &Arc<Path>, offset: u64) -> Option<Logged> {
    let (checksum, body) = line.strip_suffix(b"\n")?.split_at_checked(CHECKSUM)?;
    if !blake3::hash(body).to_hex().as_bytes().starts_with(checksum) {
        return None;
    }
    let (record, judgement) = match Head::deserialize(&mut serde_json::Deserializer::from_slice(body)) {
        Ok(Head::Retired(checksums)) => return Some(Logged::Retired(checksums)),
        Ok(Head::Run(record)) => (record, None),
        Err(_) => OldRecord::deserialize(&mut serde_json::Deserializer::from_slice(body)).ok()?.migrate(),
    };
    Some(Logged::Run(Saved { recorded: judgement.map(Box::new), ..Saved::new(record, file, offset, line) }.into()))
}

/// Appends to a file of this process's own, which it makes when the first line arrives.
#[derive(Debug)]
pub struct Writer {
    folder: PathBuf,
    open: Option<(File, Arc<Path>)>,
    length: u64,
    /// When the oldest line that is not yet synced was written.
    unsynced_since: Option<Instant>,
}

impl Writer {
    pub const EXTENSION: &str = "log";

    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: None, length: 0, unsynced_since: None }
    }

    pub fn append(&mut self, record: Record, LogLine(line): &LogLine) -> Result<Saved> {
        let offset = self.length;
        let path = self.write(line).map_err(|cause| self.error(cause))?;
        Ok(Saved::new(record, &path, offset, line))
    }

    /// Makes `runs` count no longer, whatever happens next.
    pub fn retire(&mut self, runs: &[Saved]) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        let head = Head::<Record>::Retired(runs.iter().map(|saved| saved.checksum).collect());
        self.write(&LogLine::new(|line| serde_json::to_writer(line, &head)).0).map_err(|cause| self.error(cause))?;
        self.sync()
    }

    /// Syncs what has waited long enough.
    pub fn sync_if_due(&mut self) -> Result<()> {
        if self.unsynced_since.is_some_and(|since| since.elapsed() > SYNC_EVERY) { self.sync() } else { Ok(()) }
    }

    pub fn sync(&mut self) -> Result<()> {
        match (self.unsynced_since.take(), &self.open) {
            (Some(_), Some((file, _))) => file.sync_data().map_err(|cause| self.error(cause)),
            _ => Ok(()),
        }
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::unsaved("save a run in", &self.folder, cause)
            .fix("the runs saved so far are safe; make room and run the same command again")
    }

    fn write(&mut self, line: &[u8]) -> io::Result<Arc<Path>> {
        let (file, path) = match &mut self.open {
            Some(open) => open,
            None => {
                let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
                let (prefix, suffix) = (format!("{now}-"), format!(".{}", Self::EXTENSION));
                let made = tempfile::Builder::new()
                    .prefix(&prefix)
                    .suffix(&suffix)
                    .make_in(&self.folder, |path| File::create_new(path))?;
                let (file, path) = made.keep()?;
                sync_folder(&self.folder);
                self.open.insert((file, path.into()))
            }
        };
        file.write_all(line)?;
        self.length += line.len() as u64;
        self.unsynced_since.get_or_insert_with(Instant::now);
        Ok(path.clone())
    }
}
