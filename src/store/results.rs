//! A study's saved runs: for each, the one record that counts.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Archive, Folder, Manifest, Pair, RunId, Saved};
use crate::sampler::Lengths;
use crate::support::error::{Error, Result};
use crate::verdict::Conditions;

/// A study's saved runs.
#[derive(Debug)]
pub struct Results {
    /// The study.
    pub manifest: Manifest,
    pub(crate) runs: HashMap<RunId, Saved>,
}

impl Results {
    /// Reads the results of one study from `folders`: one, or one for each of several shards.
    pub fn open(folders: &[impl AsRef<Path>]) -> Result<Self> {
        let (folders, manifests): (Vec<_>, Vec<_>) =
            folders.iter().map(|path| Folder::open(path.as_ref())).collect::<Result<_>>()?;
        let ids = |manifest: &Manifest| HashSet::<RunId>::from_iter(manifest.run_ids());
        if let Some(other) = (1..folders.len()).find(|&other| ids(&manifests[other]) != ids(&manifests[0])) {
            let first = folders[0].path().display();
            let problem = format!("these are results of another study, or of other programs, than those in {first}");
            return Err(Error::new(problem)
                .fix("give the folders of one study's shards, or use `compare`")
                .in_file(folders[other].path()));
        }
        let manifest = manifests.into_iter().next().ok_or_else(|| Error::new("no results folder was given"))?;
        let wanted = ids(&manifest);
        Ok(Self::new(manifest, Archive::read(&folders, |id| wanted.contains(&id))?))
    }

    /// Takes from `archive` the record of each run of `manifest` that counts.
    pub(crate) fn new(manifest: Manifest, mut archive: Archive) -> Self {
        let mut runs = HashMap::new();
        for pair in manifest.pairs.iter().filter(|pair| pair.not_applicable.is_none()) {
            let timeout = manifest.settings[pair.setting].timeout_seconds;
            // A shard does not know the lengths that other shards chose. The newest record does.
            let records = pair.runs.iter().flat_map(|&id| archive.records(id)).map(|saved| &saved.record);
            let lengths = pair.lengths.or_else(|| records.max_by(|a, b| a.saved_at.total_cmp(&b.saved_at))?.lengths);
            for &id in &pair.runs {
                // Format 1 does not say what the timeout was.
                let counts = |saved: &Saved| manifest.format == 1 || saved.record.fits(lengths, timeout);
                runs.extend(archive.remove(id).into_iter().rfind(counts).map(|saved| (id, saved)));
            }
        }
        Self { manifest, runs }
    }

    /// The saved run with this identity.
    pub fn get(&self, id: RunId) -> Option<&Saved> {
        self.runs.get(&id)
    }

    /// The saved replicates of `pair`.
    pub fn replicates<'a>(&'a self, pair: &'a Pair) -> impl Iterator<Item = &'a Saved> + Clone {
        pair.runs.iter().filter_map(|id| self.runs.get(id))
    }

    /// The pair and the replicate, from 1, of each run that applies and is not saved.
    pub fn missing(&self) -> impl Iterator<Item = (&Pair, usize)> {
        let applicable = self.manifest.pairs.iter().filter(|pair| pair.not_applicable.is_none());
        applicable.flat_map(|pair| {
            (1..)
                .zip(&pair.runs)
                .filter(|(_, id)| !self.runs.contains_key(id))
                .map(move |(replicate, _)| (pair, replicate))
        })
    }

    /// The lengths of the runs of `pair`.
    pub fn lengths(&self, pair: &Pair) -> Lengths {
        let saved = self.replicates(pair).find_map(|saved| saved.record.lengths);
        saved.or(pair.lengths).unwrap_or(self.manifest.settings[pair.setting].lengths())
    }

    pub(crate) fn conditions(&self, pair: &Pair) -> Conditions<'_> {
        self.manifest.conditions(pair, self.lengths(pair))
    }
}
