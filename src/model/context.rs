//! What a model or sampler is given while it is built from its entry in a study.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::Description;
use crate::support::error::{Error, Result};
use crate::support::files::Snapshot;

/// Finds an entry's files and remembers their contents, so that editing one makes its runs stale.
#[derive(Debug)]
pub struct Context {
    folder: PathBuf,
    /// The files of the study that a copy elsewhere would replace as well, by the paths that the study gives.
    pub(crate) movable: HashMap<PathBuf, Snapshot>,
    /// For a frozen study, the copy of each of those.
    pub(crate) copies: HashMap<PathBuf, PathBuf>,
    pub(crate) announce: Option<fn(&str)>,
    /// Each file is read once, however many entries name it.
    snapshots: HashMap<PathBuf, Snapshot>,
    shared: HashMap<(TypeId, String), Arc<dyn Any + Send + Sync>>,
    declared: Declared,
}

/// What one entry has said about itself while it was built.
#[derive(Debug, Default)]
pub(crate) struct Declared {
    /// What stands for its options in its key, if they do not stand for themselves.
    pub resolved: Option<Value>,
    /// The contents of its files, which are part of its key and so of its seeds.
    pub contents: Vec<blake3::Hash>,
    /// What else its results rest on, such as a compiler. This makes runs stale, and leaves seeds alone.
    pub environment: blake3::Hasher,
    /// The files that are read again while it runs.
    pub watched: Vec<Snapshot>,
    pub description: Description,
}

impl Context {
    /// A context for a study in `folder`, in which programs may be run.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            movable: HashMap::new(),
            copies: HashMap::new(),
            announce: Some(|_| {}),
            snapshots: HashMap::new(),
            shared: HashMap::new(),
            declared: Declared::default(),
        }
    }

    pub(crate) fn beside(study: &Path) -> Self {
        Self::new(study.parent().unwrap_or(Path::new("")))
    }

    /// One that knows the same files and shares the same values, for more entries of the same study.
    pub(crate) fn fork(&self) -> Self {
        Self {
            announce: self.announce,
            snapshots: self.snapshots.clone(),
            shared: self.shared.clone(),
            ..Self::new(&self.folder)
        }
    }

    /// The study file's folder; empty for the current one.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Resolves `path` against the study's folder, and makes the file's content part of the entry's
    /// identity. Keep the path itself out of that with `#[serde(skip_serializing)]`.
    ///
    /// Read the path that is returned: in a submitted study it leads to a frozen copy.
    pub fn input(&mut self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let file = self.locate(path.as_ref())?;
        self.declared.contents.push(file.content);
        Ok(file.path)
    }

    /// As [`Self::input`], for a file such as a script that must be used where it is. If it changes
    /// while the study runs, or after `submit`, no run that uses it is saved.
    pub fn input_in_place(&mut self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let file = self.compiled_input(path.as_ref())?;
        self.declared.watched.push(file.clone());
        Ok(file.path)
    }

    /// As [`Self::input_in_place`], for a file that is read only before the runs start.
    pub(crate) fn compiled_input(&mut self, path: &Path) -> Result<Snapshot> {
        let file = self.snapshot(path)?;
        self.declared.contents.push(file.content);
        Ok(file)
    }

    /// As [`Self::input`], for a file that is no part of the entry's identity, or whose parsed values go
    /// to [`Self::resolve`].
    pub(crate) fn locate(&mut self, named: &Path) -> Result<Snapshot> {
        let copy = self.copies.get(named).cloned();
        let file = self.snapshot(copy.as_deref().unwrap_or(named))?;
        self.movable.insert(named.into(), file.clone());
        Ok(file)
    }

    /// The file at `path`, from the study's folder, as it was when the study first named it.
    pub(crate) fn snapshot(&mut self, path: &Path) -> Result<Snapshot> {
        let path = self.folder.join(path);
        if let Some(known) = self.snapshots.get(&path) {
            return Ok(known.clone());
        }
        let file = Snapshot::take(&path)
            .map_err(|cause| Error::io("read", &path, cause).fix("paths are relative to the study file's folder"))?;
        self.snapshots.insert(path, file.clone());
        Ok(file)
    }

    /// Identifies the entry by these `values`, with every default worked out, in place of its options.
    /// Then spelling a default out changes nothing.
    pub(crate) fn resolve(&mut self, values: &impl Serialize) {
        self.declared.resolved = Some(serde_json::to_value(values).expect("the values have only string keys"));
    }

    /// Makes the entry's runs stale when this `fact` changes, without changing their seeds.
    pub(crate) fn depend_on(&mut self, fact: impl AsRef<[u8]>) {
        self.declared.environment.update(blake3::hash(fact.as_ref()).as_bytes());
    }

    /// As [`Self::depend_on`], for the content of a file that is read while the entry runs.
    pub(crate) fn depend_on_file(&mut self, file: Snapshot) {
        self.depend_on(file.content.as_bytes());
        self.declared.watched.push(file);
    }

    /// What `make` gives, made once for all entries of the study that ask with the same `key`.
    pub(crate) fn shared<T: Any + Send + Sync>(
        &mut self,
        key: impl Into<String>,
        make: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Arc<T>> {
        let key = (TypeId::of::<T>(), key.into());
        if let Some(known) = self.shared.get(&key) {
            return Ok(known.clone().downcast().expect("the type is part of the key"));
        }
        let made = Arc::new(make(self)?);
        self.shared.insert(key, made.clone());
        Ok(made)
    }

    /// Gives what reports show about the model that is being built.
    pub fn describe(&mut self, description: Description) {
        self.declared.description = description;
    }

    /// Adds a `note` to what reports show about the model that is being built.
    pub(crate) fn add_note(&mut self, note: String) {
        self.declared.description.notes.push(note);
    }

    /// Ends the building of one entry.
    pub(crate) fn take_declared(&mut self) -> Declared {
        std::mem::take(&mut self.declared)
    }

    /// Whether programs, such as a compiler, may be run. They may not while a study is only planned.
    pub fn may_execute(&self) -> bool {
        self.announce.is_some()
    }

    /// Tells the user about slow work that is about to start.
    pub fn announce(&self, message: &str) {
        self.announce.inspect(|announce| announce(message));
    }
}
