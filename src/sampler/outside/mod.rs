//! Chains in another program: the files that it is given, its process, and the draws that it leaves.

pub mod command;
mod output;
mod sources;
mod template;

use std::path::PathBuf;
use std::process::Command;

pub use output::MOST_WATCHED;

use super::{ChainStats, Clock, Job, Sampled};
use crate::draws::Columns;
use crate::formats::SamplerRecord;
use crate::model::{Point, Space};
use crate::support::clock::Seconds;
use crate::support::error::{Blame, Error, Result};
use crate::support::files::Scratch;
use crate::support::process;

/// These hold the common math libraries to one thread.
pub const ONE_THREAD: [&str; 12] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "STAN_NUM_THREADS",
    "RCPP_PARALLEL_NUM_THREADS",
    // XLA sizes its thread pool by this.
    "NPROC",
];

/// What one process left.
pub struct Output {
    /// Without their costs.
    chains: Vec<Sampled>,
    pub records: Vec<SamplerRecord>,
    /// Of all the chains.
    pub costs: ChainStats,
    /// Whether the file calls its chains walkers.
    has_walkers: bool,
}

impl Output {
    /// The chains, each with its share of the costs.
    pub fn into_chains(mut self) -> Vec<Sampled> {
        self.costs.share_costs(&mut self.chains);
        self.chains
    }
}

/// A process's scratch folder, which goes when this does.
pub struct Exchange<'a> {
    /// The first of its chains, and their number.
    job: &'a Job<'a>,
    chains: usize,
    folder: Scratch,
}

impl<'a> Exchange<'a> {
    pub fn new(jobs: &'a [Job]) -> Result<Self> {
        let job = &jobs[0];
        let unwritable = |cause| Error::io("write to", job.scratch, cause).blaming(Blame::TemporaryDisk);
        Ok(Self { job, chains: jobs.len(), folder: Scratch::new(job.scratch).map_err(unwritable)? })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Where the program is to write its draws.
    pub fn output(&self) -> PathBuf {
        self.path("output.csv")
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.path(name);
        std::fs::write(&path, text).map_err(|cause| Error::io("write", &path, cause).blaming(Blame::TemporaryDisk))?;
        Ok(path)
    }

    /// Runs `command` and reads its draws, which are on the process's clock. `select` may find the
    /// model's variables among the file's, which are otherwise matched by name.
    pub fn sample(
        &self,
        command: &mut Command,
        select: impl FnOnce(&[String]) -> Result<Option<Vec<usize>>>,
    ) -> Result<Output> {
        self.job.control.report(1);
        let ended = process::run(command.envs(ONE_THREAD.map(|name| (name, "1"))), || self.job.control.is_stopped())?;
        let outcome = match ended.failure {
            Some(failure) => Err(Error::new(format!("the program {failure}"))),
            None => self.read(select, ended.seconds),
        };
        // Even a program that seems to succeed may have been cut short.
        if self.is_disk_full(if outcome.is_err() { &ended.output } else { "" }) {
            let error = Error::io("write to", self.job.scratch, "the disk is full").quoting(&ended.output);
            return Err(error.blaming(Blame::TemporaryDisk));
        }
        outcome.map_err(|error| error.quoting(&ended.output))
    }

    /// Whether the scratch folder's disk has no room for a little more, or a program that `said` this found none.
    fn is_disk_full(&self, said: &str) -> bool {
        let probe = self.path(".room");
        let has_room = std::fs::write(&probe, [1; 1 << 16]).and_then(|()| std::fs::remove_file(&probe)).is_ok();
        !has_room || ["No space left on device", "Disk quota exceeded"].iter().any(|words| said.contains(words))
    }
}

/// The variables at the start that a built-in sampler would get.
pub fn start(job: &Job, space: Space) -> Result<Point> {
    let Job { model, variables: names, start, .. } = job;
    let parameters = start.find(*model, &mut *model.density(), space)?;
    let mut variables = Columns::zeros(names.len(), 1);
    model.derive(&Columns::from_values(parameters.len(), 1, parameters), &mut variables, None);
    let values = variables.iter().map(|column| column[0]);
    Ok(names.iter().cloned().zip(values).filter(|(_, value)| value.is_finite()).collect())
}

/// Puts `stats` on the program's own clock. The rest of the process's time becomes set-up.
pub fn use_reported(stats: &mut ChainStats, warmup: Option<Seconds>, sampling: Seconds) {
    let (whole, mut timed) = (stats.sampling, sampling);
    timed += warmup.unwrap_or_default();
    // A time too short for the program's clock would give an infinite speed.
    if timed.cpu > 0.0 {
        stats.setup = Some(Seconds { cpu: (whole.cpu - timed.cpu).max(0.0), wall: (whole.wall - timed.wall).max(0.0) });
        (stats.warmup, stats.sampling, stats.clock) = (warmup, sampling, Clock::Reported);
    }
}
