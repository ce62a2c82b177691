//! All records of a folder that still count. A run can have several: with other lengths, or under another timeout.

use std::collections::{HashMap, HashSet};

use super::log::Logged;
use super::{DrawsFile, Folder, RunId, Saved};
use crate::sampler::Lengths;
use crate::support::error::Result;

/// Saved runs by identity, each run's oldest first.
#[derive(Debug, Default)]
pub struct Archive(HashMap<RunId, Vec<Saved>>);

impl Archive {
    /// The records in `folders` of the pilots, and of the runs that are `wanted`.
    pub fn read(folders: &[Folder], wanted: impl Fn(RunId) -> bool) -> Result<Self> {
        let (mut runs, mut retired) = (Vec::new(), HashSet::new());
        for folder in folders {
            folder.scan(|logged| match logged {
                Logged::Run(saved) if saved.record.is_pilot || wanted(saved.record.id) => runs.push(*saved),
                Logged::Run(_) => {}
                Logged::Retired(checksums) => retired.extend(checksums),
            })?;
        }
        runs.retain(|saved| !retired.contains(&saved.checksum));
        runs.sort_by(|a, b| a.record.saved_at.total_cmp(&b.record.saved_at));
        let mut archive = Self::default();
        runs.into_iter().for_each(|saved| archive.add(saved));
        Ok(archive)
    }

    pub fn add(&mut self, saved: Saved) {
        self.0.entry(saved.record.id).or_insert_with(|| Vec::with_capacity(1)).push(saved);
    }

    /// Takes all records of a run out.
    pub fn remove(&mut self, id: RunId) -> Vec<Saved> {
        self.0.remove(&id).unwrap_or_default()
    }

    pub fn records(&self, id: RunId) -> &[Saved] {
        self.0.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The newest record that the run would have again with these `lengths`, if they are known, and this `timeout`.
    pub fn find(&self, id: RunId, lengths: Option<Lengths>, timeout: Option<f64>) -> Option<&Saved> {
        self.records(id).iter().rfind(|saved| saved.record.fits(lengths, timeout))
    }

    /// The files of draws that were ever written for the run with these `lengths`.
    pub fn draws_files(&self, id: RunId, lengths: Lengths) -> impl Iterator<Item = &DrawsFile> {
        let records = self.records(id).iter().map(|saved| &saved.record);
        records.filter(move |record| record.lengths == Some(lengths)).flat_map(|record| &record.draws_files)
    }
}
