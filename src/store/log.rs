//! Saved runs, a line each, in files that only grow and that each have one writer.
//!
//! A line is a checksum and then JSON documents, separated by tabs: the record, the details and, for
//! some runs, the digest. A line that was cut short or damaged fails its checksum and counts as never written.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{CurvePoint, Details, Record};
use crate::digest::Digest;
use crate::support::error::{Error, Result};

const CHECKSUM: usize = 16;

/// A run, ready to be appended.
pub struct Line(Vec<u8>);

impl Line {
    pub fn new(record: &Record, details: &Details, digest: Option<&Digest>) -> Self {
        let mut line = vec![b' '; CHECKSUM];
        let mut add = |part: &dyn Fn(&mut Vec<u8>) -> serde_json::Result<()>| {
            line.push(b'\t');
            part(&mut line).expect("records have only string keys");
        };
        add(&|line| serde_json::to_writer(line, record));
        add(&|line| serde_json::to_writer(line, details));
        if let Some(digest) = digest {
            add(&|line| serde_json::to_writer(line, digest));
        }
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
    file: Arc<Path>,
    details: Range<u64>,
    digest: Range<u64>,
}

impl Saved {
    /// Locates the parts of a whole `line` that starts at `offset`.
    fn new(record: Record, file: &Arc<Path>, offset: u64, line: &[u8]) -> Self {
        let mut ends = memchr::memchr2_iter(b'\t', b'\n', line).skip(1).map(|end| offset + end as u64);
        let (start, end) = (ends.next().unwrap_or(0) + 1, ends.next().unwrap_or(0));
        Self { record, file: file.clone(), details: start..end, digest: end + 1..ends.next().unwrap_or(0) }
    }

    /// Reads the run's variables and curve.
    pub fn details(&self) -> Result<Details> {
        self.read(&self.details)
    }

    /// Reads the curve alone.
    pub(crate) fn curve(&self) -> Result<Vec<CurvePoint>> {
        #[derive(Deserialize)]
        struct Curve {
            curve: Vec<CurvePoint>,
        }
        self.read(&self.details).map(|Curve { curve }| curve)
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
            let (mut file, mut bytes) =
                (File::open(&self.file)?, vec![0; part.end.saturating_sub(part.start) as usize]);
            file.seek(SeekFrom::Start(part.start))?;
            file.read_exact(&mut bytes)?;
            Ok(serde_json::from_slice(&bytes)?)
        };
        read().map_err(|cause| Error::io("read", &self.file, cause))
    }
}

/// Shows `visit` every whole run in the file at `path`.
pub fn scan(path: &Path, mut visit: impl FnMut(Saved)) -> Result<()> {
    let mut scan = || -> io::Result<()> {
        let (mut reader, file) = (BufReader::with_capacity(1 << 18, File::open(path)?), Arc::from(path));
        let (mut line, mut offset) = (Vec::new(), 0);
        while reader.read_until(b'\n', &mut line)? > 0 {
            let parts = line.strip_suffix(b"\n").and_then(|line| line.split_at_checked(CHECKSUM));
            if let Some((_, body)) =
                parts.filter(|(checksum, body)| blake3::hash(body).to_hex().as_bytes().starts_with(checksum))
            {
                let record = Record::deserialize(&mut serde_json::Deserializer::from_slice(body))?;
                visit(Saved::new(record, &file, offset, &line));
            }
            offset += line.len() as u64;
            line.clear();
        }
        Ok(())
    };
    scan().map_err(|cause| Error::io("read", path, cause))
}

/// Appends runs to a file of this process's own, which it makes when the first arrives.
#[derive(Debug)]
pub struct Writer {
    folder: PathBuf,
    open: Option<(File, Arc<Path>)>,
    length: u64,
    synced: Instant,
}

impl Writer {
    pub const EXTENSION: &str = "log";

    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: None, length: 0, synced: Instant::now() }
    }

    pub fn append(&mut self, record: Record, line: &Line) -> Result<Saved> {
        self.try_append(record, line).map_err(|cause| {
            Error::io("save a run in", &self.folder, cause)
                .fix("the runs saved so far are safe; make room and run the same command again")
        })
    }

    fn try_append(&mut self, record: Record, Line(line): &Line) -> io::Result<Saved> {
        let (file, path) = match &mut self.open {
            Some(open) => open,
            None => {
                let (prefix, suffix) = (format!("{:.0}-", record.saved_at), format!(".{}", Self::EXTENSION));
                let made = tempfile::Builder::new()
                    .prefix(&prefix)
                    .suffix(&suffix)
                    .make_in(&self.folder, |path| File::create_new(path))?;
                let (file, path) = made.keep()?;
                self.open.insert((file, path.into()))
            }
        };
        file.write_all(line)?;
        // A killed process loses nothing that it wrote. This bounds what a power cut can lose.
        if self.synced.elapsed() > Duration::from_secs(2) {
            file.sync_data()?;
            self.synced = Instant::now();
        }
        let offset = self.length;
        self.length += line.len() as u64;
        Ok(Saved::new(record, path, offset, line))
    }
}
