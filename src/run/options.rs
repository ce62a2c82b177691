//! How to execute a plan, and what is heard of it meanwhile.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::formats::DrawsFormat;
use crate::plan::Shard;
use crate::sampler::Recording;
use crate::support::machine;

/// How to execute a plan. None of this changes a run's draws.
#[derive(Debug, Clone)]
pub struct Options {
    /// The size of the thread pool; by default, the cores that the process may use.
    pub threads: usize,
    /// The bytes that runs may take together.
    pub memory: f64,
    /// The format in which to save draws, if they are wanted.
    pub save_draws: Option<DrawsFormat>,
    /// Whether saved draws include the start and the warm-up.
    pub save_warmup: bool,
    /// Whether to return every run's draws in memory, on top of `memory`. No run is then reused.
    pub keep_draws: bool,
    /// Whether to retire what is already saved, and run it again.
    pub fresh: bool,
    /// Whether to run again what failed or timed out.
    pub retry: bool,
    /// The share of the runs to do, if not all.
    pub shard: Option<Shard>,
    /// A chain that took at least this long is saved without waiting for the rest of its run.
    pub save_chains_after: Duration,
    /// Set this to end the study early. What is finished stays saved.
    pub interrupt: Arc<AtomicBool>,
}

impl Options {
    pub(crate) const SAVE_CHAINS_AFTER: Duration = Duration::from_secs(30);

    /// What chains must keep for the draws that are to be saved.
    pub fn recording(&self) -> Recording {
        Recording { warmup: self.save_warmup, trace: self.save_draws.is_some() }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: machine::allotted_cores(),
            memory: machine::default_memory(),
            save_draws: None,
            save_warmup: false,
            keep_draws: false,
            fresh: false,
            retry: false,
            shard: None,
            save_chains_after: Self::SAVE_CHAINS_AFTER,
            interrupt: Arc::default(),
        }
    }
}

/// What happens while a plan is executed.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Another process is using the folder.
    Waiting,
    /// Pilot runs start, to choose lengths.
    Piloting,
    /// The runs themselves start.
    Started {
        /// The runs to do.
        total: usize,
    },
    /// Time has passed.
    Progress {
        /// The runs finished.
        done: usize,
        /// The runs to do in all.
        total: usize,
        /// The name of each run that is under way, with the share of it that is done.
        running: &'a [(String, f64)],
    },
    /// A search for the best setting goes on.
    Tuning {
        /// The CPU seconds so far.
        spent: f64,
        /// Those that are allowed.
        budget: f64,
        /// The trials that have ended.
        trials: usize,
    },
}
