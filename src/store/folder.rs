//! A results folder: whose it is, who may write to it, and where things are in it.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::chains::SavedChains;
use super::log::{self, Logged, Writer};
use super::{FORMAT, Manifest, RunId};
use crate::support::error::{Error, Result};
use crate::support::files::{remove_leftovers, write_atomically};

/// Holds all that is saved. It is made first and in one step, so it also marks the folder as ours.
const SAVED: &str = "saved-runs";

/// A folder of results.
#[derive(Debug, Clone)]
pub struct Folder(PathBuf);

/// The right to write to a folder, until it is dropped or the process ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

impl Folder {
    /// Makes `path` a results folder, unless it is one or holds someone's other files.
    pub fn create(path: &Path) -> Result<Self> {
        let folder = Self::vacant_or_ours(path)?;
        fs::create_dir_all(folder.saved())
            .map_err(|cause| Error::unsaved("create", path, cause).fix("choose another folder with --out"))?;
        Ok(folder)
    }

    /// The folder that [`Self::create`] would give, with nothing written.
    pub fn vacant_or_ours(path: &Path) -> Result<Self> {
        let folder = Self(path.into());
        let names = fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned());
        // Listing first and looking for the mark second is safe against another process making both.
        let stranger = names.filter(|name| !name.starts_with('.') && name != "lost+found").min();
        if let Some(name) = stranger.filter(|_| !folder.saved().is_dir()) {
            let problem = format!("the folder holds other files, such as `{name}`");
            return Err(Error::new(problem).fix("give a new or empty folder with --out").in_file(path));
        }
        folder.manifest_text()?;
        Ok(folder)
    }

    /// Opens the results at `path` to read them.
    pub fn open(path: &Path) -> Result<(Self, Manifest)> {
        let folder = Self(path.into());
        let unreadable = |problem: &str| {
            Error::new(problem).fix("give a folder that `mcmcbench run` wrote, or run the study again").in_file(path)
        };
        let text = folder.manifest_text()?.ok_or_else(|| unreadable("there are no results here"))?;
        let damaged = |cause: &dyn std::fmt::Display| {
            let fix = "run the study again, which rewrites it and reuses the saved runs";
            Error::new(format!("the list of runs is damaged ({cause})")).fix(fix).in_file(path)
        };
        let manifest: Manifest = serde_json::from_slice(&text).map_err(|cause| damaged(&cause))?;
        manifest.flaw().map_or(Ok((folder, manifest)), |flaw| Err(damaged(&flaw)))
    }

    /// The saved manifest, unless it is of a newer format.
    fn manifest_text(&self) -> Result<Option<Vec<u8>>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.manifest();
        let text = match fs::read(&path) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            text => text.map_err(|cause| Error::io("read", &path, cause))?,
        };
        match serde_json::from_slice(&text) {
            Ok(Versioned { format }) if format > FORMAT => {
                let problem =
                    format!("the results are in format {format}, which is newer than this version's format {FORMAT}");
                Err(Error::new(problem).fix("upgrade mcmcbench").in_file(&self.0))
            }
            _ => Ok(Some(text)),
        }
    }

    /// Says which runs make up the study now.
    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        write_atomically(&self.manifest(), |file| Ok(serde_json::to_writer(file, manifest)?))
    }

    /// Takes the lock if it is free. Shards share it, as their runs do not overlap.
    pub fn try_lock(&self, shared: bool) -> Result<Option<Lock>> {
        let path = self.saved().join("lock");
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .map_err(|cause| Error::unsaved("write", &path, cause))?;
        // The lock only saves work: on a file system without locks, writers still never share a file.
        let taken = if shared { file.try_lock_shared() } else { file.try_lock() };
        Ok((!matches!(taken, Err(TryLockError::WouldBlock))).then_some(Lock { _file: file }))
    }

    /// Shows `visit` every line of the logs, whichever study it was for. A log that cannot be read costs only itself.
    pub fn scan(&self, mut visit: impl FnMut(Logged)) -> Result<()> {
        self.logs()?.iter().for_each(|path| drop(log::scan(path, &mut visit)));
        Ok(())
    }

    /// Removes the temporary files of processes that were killed.
    pub fn remove_leftovers(&self) {
        let chains = fs::read_dir(self.saved())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_dir());
        chains.chain([self.0.clone(), self.saved(), self.draws()]).for_each(|folder| remove_leftovers(&folder));
    }

    fn logs(&self) -> Result<Vec<PathBuf>> {
        let entries = match fs::read_dir(self.saved()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|cause| Error::io("read", &self.saved(), cause))?,
        };
        let paths = entries.flatten().map(|entry| entry.path());
        Ok(paths.filter(|path| path.extension().is_some_and(|extension| extension == Writer::EXTENSION)).collect())
    }

    /// Copies the saved runs of `other` here, where they are not here already.
    pub fn absorb(&self, other: &Self) -> Result<()> {
        let size = |path: &Path| fs::metadata(path).map_or(0, |file| file.len());
        other.logs()?.iter().try_for_each(|log| {
            let copy = self.saved().join(log.file_name().unwrap_or_default());
            // A log only grows, so a copy that is as long is the same.
            if size(&copy) >= size(log) {
                Ok(())
            } else {
                write_atomically(&copy, |file| std::io::copy(&mut File::open(log)?, file).map(drop))
            }
        })
    }

    pub fn writer(&self) -> Writer {
        Writer::new(self.saved())
    }

    pub fn chains(&self, run: RunId) -> SavedChains {
        SavedChains::new(self.saved(), run)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn draws(&self) -> PathBuf {
        self.0.join("draws")
    }

    /// Where all that is saved is.
    pub fn saved(&self) -> PathBuf {
        self.0.join(SAVED)
    }

    fn manifest(&self) -> PathBuf {
        self.saved().join("manifest.json")
    }
}
