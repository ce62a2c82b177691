//! What is saved of one run. Changing any of this changes the results format.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::diagnostics::{Mixing, Summary};
use crate::plan::RunId;
use crate::sampler::Clock;
use crate::support::machine::Host;
use crate::verdict::{Errors, Finding, Verdict};

/// How a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every chain finished.
    Done,
    /// A chain ended in an error or a panic.
    Failed,
    /// A chain ran out of time.
    Timeout,
    /// The setting cannot work on the model, so nothing was run.
    NotApplicable,
}

impl Status {
    /// The word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
            Self::NotApplicable => "not_applicable",
        }
    }
}

/// The small part of a saved run, which is enough to rank it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The run.
    pub id: RunId,
    /// When it was saved, in seconds since 1970. Of several records of a run, the newest counts.
    pub saved_at: f64,
    /// Where it ran.
    pub host: Host,
    /// How it ended.
    pub status: Status,
    /// Why it is not done, if it is not.
    pub error: Option<String>,
    /// The wall time of its longest chain; for a timeout, the time that was allowed.
    pub longest_chain_seconds: f64,
    /// What was measured, if it is done.
    pub measures: Option<Measures>,
    /// The files of draws that were written for it, by name and size.
    pub draws_files: Vec<(String, u64)>,
    /// Whether those hold the warm-up.
    pub draws_have_warmup: bool,
}

impl Record {
    /// What the checks found.
    pub fn findings(&self) -> &[Finding] {
        self.measures.as_ref().map_or(&[], |measures| &measures.findings)
    }

    /// The verdict; a run that is not done fails.
    pub fn verdict(&self) -> Verdict {
        if self.status == Status::Done { Verdict::of(self.findings()) } else { Verdict::Fail }
    }

    /// The reasons for the verdict.
    pub fn reasons(&self) -> Vec<&str> {
        self.error.as_deref().into_iter().chain(self.findings().iter().map(|finding| &*finding.reason)).collect()
    }
}

/// Seconds by phase, summed over chains.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Phases {
    /// Before warm-up; not ranked on.
    pub setup: Option<f64>,
    /// In warm-up; `None` when `sampling` includes it.
    pub warmup: Option<f64>,
    /// After warm-up.
    pub sampling: f64,
}

impl Phases {
    /// Warm-up and sampling.
    pub fn timed(self) -> f64 {
        self.warmup.unwrap_or(0.0) + self.sampling
    }
}

/// Evaluations summed over chains, warm-up included.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Evaluations {
    /// Of the log density, those with a gradient included.
    pub density: Option<u64>,
    /// Of the gradient.
    pub gradient: Option<u64>,
}

/// A finished run in a few numbers. NaN means undefined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// What the checks found.
    pub findings: Vec<Finding>,
    /// Things that the user should know about how the draws were obtained.
    pub notes: Vec<String>,
    /// Where the times come from.
    pub clock: Clock,
    /// CPU time.
    pub cpu_seconds: Phases,
    /// Wall time of each chain, summed.
    pub chain_wall_seconds: Phases,
    /// Wall time from the start of the first chain to the end of the last.
    pub wall_seconds: f64,
    /// Evaluation counts.
    pub evaluations: Evaluations,
    /// The share of iterations after warm-up that moved.
    pub acceptance_rate: Option<f64>,
    /// Their mean probability of acceptance.
    pub accept_prob: Option<f64>,
    /// What Hamiltonian trajectories showed.
    pub trajectories: Option<Trajectories>,
    /// The largest R-hat, and the least bulk and tail ESS, of any variable.
    pub worst: Mixing,
    /// The least bulk, tail or sd ESS of any variable.
    #[serde(with = "crate::support::number")]
    pub min_ess: f64,
    /// The variable that has it.
    pub worst_variable: Option<String>,
    /// The largest error of a mean (or median) against the truth, in posterior sds.
    #[serde(with = "crate::support::number")]
    pub max_error: f64,
    /// What it takes to reach R-hat 1.01 and ESS 400.
    pub needed: Option<Needed>,
    /// When the chains had forgotten their starts, if there are enough chains to tell.
    pub burn_in: Option<BurnIn>,
}

/// The trajectories after warm-up of all chains.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Trajectories {
    /// How many diverged.
    pub divergences: usize,
    /// How many were cut off at the greatest depth.
    pub saturated: usize,
    /// The mean tree depth.
    #[serde(with = "crate::support::number")]
    pub tree_depth: f64,
    /// The chains' mean step size.
    #[serde(with = "crate::support::number")]
    pub step_size: f64,
    /// The least E-BFMI of any chain.
    #[serde(with = "crate::support::number")]
    pub e_bfmi: f64,
}

/// The length at which a run reaches R-hat 1.01 and ESS 400.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Needed {
    /// Draws per chain.
    pub draws: usize,
    /// CPU seconds, summed over chains, warm-up included.
    pub seconds: f64,
    /// Whether the run got there; if not, the figures are extrapolated.
    pub reached: bool,
}

/// When the spread across chains became the posterior's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BurnIn {
    /// The first iteration from which it stayed so; `None` if warm-up ended first. The start is 0.
    pub iteration: Option<usize>,
    /// The last iteration at which it was not.
    pub last_miss: Option<Spread>,
}

/// How one variable was spread across chains at one iteration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    /// The iteration.
    pub iteration: usize,
    /// The variable that was furthest from its posterior.
    pub variable: String,
    /// Its mean and sd across chains.
    pub across_chains: [crate::support::number::Number; 2],
    /// Its mean and sd in the posterior.
    pub posterior: [crate::support::number::Number; 2],
}

/// The large part of a saved run, which is read only when it is needed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Each judged variable.
    pub variables: IndexMap<String, Variable>,
    /// The worst figures of any variable at growing lengths, up to the whole run.
    pub curve: Vec<CurvePoint>,
}

/// One variable of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Its statistics.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its errors, where the truth is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errors: Option<Errors>,
}

/// A run as it stood after some of its draws.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// Draws per chain.
    pub draws: usize,
    /// CPU seconds: all of warm-up, and that share of sampling.
    pub seconds: f64,
    /// The largest R-hat and the least ESS.
    #[serde(flatten)]
    pub mixing: Mixing,
    /// The largest error of a mean (or median), in posterior sds.
    #[serde(with = "crate::support::number")]
    pub error: f64,
}
