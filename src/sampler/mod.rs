//! What a sampler is to the harness: something that runs one whole chain.

pub(crate) mod algorithm;
pub(crate) mod driver;
mod lengths;
pub(crate) mod outside;
pub(crate) mod recorder;
mod start;
mod tracer;

use serde::{Deserialize, Serialize};

pub use driver::{drive, drive_ensemble};
pub use lengths::Lengths;
pub use start::Start;

use crate::diagnostics::Hamiltonian;
use crate::draws::Columns;
use crate::formats::Trace;
use crate::model::{Context, Control, Model, Need, Space};
use crate::random::Seed;
pub use crate::support::clock::Seconds;
use crate::support::error::Result;

/// A sampler with all its values chosen. Most hand a [`Kernel`](crate::model::Kernel) to [`drive`].
pub trait Sampler: Send + Sync {
    /// Runs one chain. Once `job.control` is stopped it should return soon, with anything.
    fn sample(&self, job: &Job) -> Result<Sampled>;

    /// How the chains of a run belong together.
    fn coupling(&self) -> Coupling {
        Coupling::Separate
    }

    /// Runs the chains of `jobs` and returns them in order. Unless the [coupling](Self::coupling) is
    /// [`Coupling::Separate`], these are all of a run's chains. What they cost together is summed over them, so it
    /// may be [shared out](ChainStats::share_costs) in any way.
    fn sample_together(&self, jobs: &[Job]) -> Result<Vec<Sampled>> {
        jobs.iter().map(|job| self.sample(job)).collect()
    }

    /// The number of chains in a run on a model of this `dimension`, where the study has `asked` for so many.
    fn chains(&self, asked: usize, dimension: usize) -> usize {
        let _ = dimension;
        asked
    }

    /// What it needs of a model beyond the density.
    fn needs(&self) -> Option<Need> {
        None
    }

    /// Says what else keeps this sampler from working on `model`, if anything does.
    fn check(&self, model: &dyn Model) -> Result<()> {
        let _ = model;
        Ok(())
    }

    /// Does slow work for `model`, such as compiling, before any chain is timed.
    fn prepare(&self, model: &dyn Model) -> Result<()> {
        let _ = model;
        Ok(())
    }

    /// Tells `context` what its draws depend on beyond its entry, given the model's label and the number of chains.
    fn declare(&self, model_name: &str, chains: usize, context: &mut Context) -> Result<()> {
        let _ = (model_name, chains, context);
        Ok(())
    }

    /// Whether it heeds the lengths that it is given, and so can be run longer.
    fn takes_lengths(&self) -> bool {
        true
    }

    /// Whether it runs another program.
    fn is_outside(&self) -> bool {
        false
    }

    /// The coordinates that it moves in.
    fn space(&self) -> Space {
        Space::Unconstrained
    }

    /// The option that holds one value per parameter, and how many it holds, if there is one.
    fn per_parameter_option(&self) -> Option<(&'static str, usize)> {
        None
    }

    /// Whether it is a control, which is judged but never ranked.
    fn is_control(&self) -> bool {
        false
    }

    /// The floats of working memory that one chain needs in this many dimensions.
    fn working_floats(&self, dimension: usize) -> f64 {
        16.0 * dimension as f64
    }
}

/// How the chains of a run belong together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coupling {
    /// Each is run by itself, on any thread.
    Separate,
    /// They are run in one call, and are independent.
    Together,
    /// They are run in one call, and are walkers that depend on each other.
    Ensemble,
}

/// One chain to run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// The posterior.
    pub model: &'a dyn Model,
    /// The model's label in the study.
    pub model_name: &'a str,
    /// How long to run and what to keep.
    pub lengths: Lengths,
    /// The run's seed.
    pub seed: Seed,
    /// The chain's number, from 0.
    pub chain: usize,
    /// Where it starts.
    pub start: Start<'a>,
    /// The names of all the model's variables.
    pub variables: &'a [String],
    /// The indices of those to keep, in order.
    pub kept: &'a [usize],
    /// Whether to keep the start and every warm-up row too.
    pub keep_warmup: bool,
    /// Whether to keep each row's log density and trajectory.
    pub keep_trace: bool,
    /// The folder in which an outside program's files go.
    pub scratch: &'a std::path::Path,
    /// Variables that are not kept, and are wanted at the draws of [`Self::sparse_rows`] if the sampler has them.
    pub sparse: &'a [usize],
    /// The kept draws at which those are wanted, rising.
    pub sparse_rows: &'a [usize],
    /// Takes progress and gives the order to stop.
    pub control: &'a Control,
}

/// What a chain keeps for the files of draws, beyond what is measured.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Recording {
    /// The start and the warm-up.
    pub warmup: bool,
    /// Each row's log density and trajectory.
    pub trace: bool,
}

/// One finished chain. Its matrices have a column per kept variable, unless they say otherwise.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sampled {
    /// The kept draws.
    pub draws: Columns,
    /// The start and the warm-up rows, if they were asked for and the sampler has them.
    pub warmup: Columns,
    /// The rows at [`Lengths::checkpoints`], or none if the sampler does not show its warm-up.
    pub checkpoints: Columns,
    /// A column for each of [`Job::sparse`] and a row for each of [`Job::sparse_rows`], or nothing.
    pub sparse: Columns,
    /// What the sampler has of each row of `warmup` and `draws`, if that was asked for.
    pub trace: Option<Trace>,
    /// What the chain cost and how it moved.
    pub stats: ChainStats,
}

/// What one chain cost and how it moved. What is unknown is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChainStats {
    /// Time before warm-up, which is not ranked on.
    pub setup: Option<Seconds>,
    /// Time in warm-up; `None` when `sampling` includes it.
    pub warmup: Option<Seconds>,
    /// Time after warm-up.
    pub sampling: Seconds,
    /// Where these times come from.
    pub clock: Clock,
    /// Whether the evaluations are an outside program's own word.
    pub has_reported_counts: bool,
    /// The CPU seconds that an outside program's processes were measured to take.
    pub process_seconds: Option<f64>,
    /// Evaluations of the log density, those with a gradient included.
    pub density_evaluations: Option<u64>,
    /// Evaluations of the gradient.
    pub gradient_evaluations: Option<u64>,
    /// Those of the gradient that were made after warm-up.
    #[serde(default)]
    pub sampling_gradient_evaluations: Option<u64>,
    /// The share of iterations after warm-up that moved.
    pub acceptance_rate: Option<f64>,
    /// Their mean probability of acceptance.
    pub accept_prob: Option<f64>,
    /// The account of a Hamiltonian sampler's trajectories.
    pub hamiltonian: Option<Hamiltonian>,
    /// Things that the user should know about how the draws were obtained.
    pub notes: Vec<String>,
}

impl ChainStats {
    /// Gives each of `chains` an equal part of these costs, which are those of all. How each moved stays as it is.
    pub fn share_costs(&self, chains: &mut [Sampled]) {
        let count = chains.len();
        let time = |all: Seconds| Seconds { cpu: all.cpu / count as f64, wall: all.wall / count as f64 };
        for (index, Sampled { stats, .. }) in chains.iter_mut().enumerate() {
            let part = |all: u64| all / count as u64 + u64::from((index as u64) < all % count as u64);
            (stats.setup, stats.warmup) = (self.setup.map(time), self.warmup.map(time));
            (stats.sampling, stats.clock) = (time(self.sampling), self.clock);
            stats.process_seconds = self.process_seconds.map(|all| all / count as f64);
            stats.has_reported_counts = self.has_reported_counts;
            stats.density_evaluations = self.density_evaluations.map(part);
            stats.gradient_evaluations = self.gradient_evaluations.map(part);
            stats.sampling_gradient_evaluations = self.sampling_gradient_evaluations.map(part);
            stats.notes.extend_from_slice(&self.notes);
        }
    }
}

/// Where a chain's times come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clock {
    /// The CPU time of the thread that ran the chain.
    #[default]
    Thread,
    /// The times that an outside program gave for itself.
    Reported,
    /// The CPU time of an outside program's process tree, start-up included.
    Process,
    /// The CPU time of the Python worker that ran the chain, without imports and compilation.
    Worker,
}
