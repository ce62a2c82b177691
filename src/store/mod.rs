//! Versioned records on disk, written so that no way of stopping loses a finished run.

mod chains;
mod folder;
mod log;
mod record;

use std::collections::{HashMap, HashSet};
use std::path::Path;

pub(crate) use chains::SavedChains;
pub(crate) use folder::{Folder, Lock};
pub(crate) use log::Line;
pub use log::Saved;
pub use record::{
    BurnIn, CurvePoint, Details, Evaluations, Measures, Needed, Phases, Record, Spread, Status, Trajectories, Variable,
};

use crate::plan::{Manifest, Pair, RunId};
use crate::support::error::{Error, Result};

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
        let ids =
            |manifest: &Manifest| manifest.pairs.iter().flat_map(|pair| pair.runs.clone()).collect::<HashSet<_>>();
        if let Some(other) = (1..folders.len()).find(|&other| ids(&manifests[other]) != ids(&manifests[0])) {
            let problem = format!("these are results of another study than those in {}", folders[0].path().display());
            return Err(Error::new(problem)
                .fix("give the folders of one study's shards, or use `compare`")
                .in_file(folders[other].path()));
        }
        Self::read(manifests.into_iter().next().ok_or_else(|| Error::new("no results folder was given"))?, &folders)
    }

    /// The newest saved record in `folders` of each run of `manifest`.
    pub(crate) fn read(manifest: Manifest, folders: &[Folder]) -> Result<Self> {
        let wanted: HashSet<_> =
            manifest.pairs.iter().filter(|pair| pair.not_applicable.is_none()).flat_map(|pair| &pair.runs).collect();
        let mut runs: HashMap<RunId, Saved> = HashMap::new();
        for folder in folders {
            folder.scan(|saved| {
                let Record { id, saved_at, .. } = saved.record;
                if wanted.contains(&id) && runs.get(&id).is_none_or(|known| known.record.saved_at <= saved_at) {
                    runs.insert(id, saved);
                }
            })?;
        }
        Ok(Self { manifest, runs })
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
}
