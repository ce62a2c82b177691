//! What a run cost, and how its chains moved.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::diagnostics::Hamiltonian;
use crate::sampler::{ChainStats, Clock, Seconds};
use crate::support::number;

const MOST_NOTES: usize = 10;
/// E-BFMI from fewer trajectories than this is mostly noise.
const E_BFMI_TRANSITIONS: usize = 100;

/// The small part of a run's measurements. What is unknown is `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    /// What an outside program, or the reading of its output, had to say.
    pub notes: Vec<String>,
    /// Where the times come from.
    pub clock: Clock,
    /// CPU time.
    pub cpu_seconds: Phases,
    /// Wall time of each chain, summed.
    pub chain_wall_seconds: Phases,
    /// Wall time from the start of the first chain to the end of the last.
    pub wall_seconds: f64,
    /// The CPU time that an outside program's processes were measured to take.
    pub process_seconds: Option<f64>,
    /// Evaluation counts.
    pub evaluations: Evaluations,
    /// Whether those are an outside program's own word.
    #[serde(default)]
    pub has_reported_counts: bool,
    /// The share of iterations after warm-up that moved.
    pub acceptance_rate: Option<f64>,
    /// Their mean probability of acceptance.
    pub accept_prob: Option<f64>,
    /// What Hamiltonian trajectories showed.
    pub trajectories: Option<Trajectories>,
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

/// Evaluations summed over chains, warm-up included.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Evaluations {
    /// Of the log density, those with a gradient included.
    pub density: Option<u64>,
    /// Of the gradient.
    pub gradient: Option<u64>,
    /// Those of the gradient that were made after warm-up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampling_gradient: Option<u64>,
}

/// The trajectories after warm-up of all chains.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Trajectories {
    /// How many there were.
    #[serde(default)]
    pub transitions: usize,
    /// How many diverged.
    pub divergences: usize,
    /// The sum of the squares of the chains' divergences, which shows how they cluster.
    #[serde(default)]
    pub squared_divergences: f64,
    /// How many were cut off at the greatest depth.
    pub saturated: usize,
    /// The mean tree depth.
    #[serde(with = "number")]
    pub tree_depth: f64,
    /// The chains' mean step size.
    #[serde(with = "number")]
    pub step_size: f64,
    /// The least E-BFMI of any chain.
    #[serde(with = "number")]
    pub e_bfmi: f64,
    /// That chain, from 1, if it is long enough for its E-BFMI to mean something.
    pub e_bfmi_chain: Option<usize>,
}

impl Measures {
    /// All the CPU seconds that its chains took, whether or not they are ranked on.
    pub(crate) fn seconds_taken(&self) -> f64 {
        self.process_seconds.unwrap_or(self.cpu_seconds.timed() + self.cpu_seconds.setup.unwrap_or(0.0))
    }

    /// Adds up `chains` that took `wall_seconds` together.
    pub(crate) fn new(chains: &[ChainStats], wall_seconds: f64) -> Self {
        let mean = |value: fn(&ChainStats) -> Option<f64>| total(chains, value).map(|sum| sum / chains.len() as f64);
        let count = |value: fn(&ChainStats) -> Option<u64>| {
            chains.iter().try_fold(0u64, |sum, chain| Some(sum.saturating_add(value(chain)?)))
        };
        let notes: IndexSet<_> = chains.iter().flat_map(|chain| &chain.notes).collect();
        Self {
            notes: notes.into_iter().take(MOST_NOTES).cloned().collect(),
            clock: chains.iter().map(|chain| chain.clock).max().unwrap_or_default(),
            cpu_seconds: Phases::new(chains, |seconds| seconds.cpu),
            chain_wall_seconds: Phases::new(chains, |seconds| seconds.wall),
            wall_seconds,
            process_seconds: total(chains, |chain| chain.process_seconds),
            evaluations: Evaluations {
                density: count(|chain| chain.density_evaluations),
                gradient: count(|chain| chain.gradient_evaluations),
                sampling_gradient: count(|chain| chain.sampling_gradient_evaluations),
            },
            has_reported_counts: chains.iter().any(|chain| chain.has_reported_counts),
            acceptance_rate: mean(|chain| chain.acceptance_rate),
            accept_prob: mean(|chain| chain.accept_prob),
            trajectories: Trajectories::new(&Vec::from_iter(chains.iter().flat_map(|chain| &chain.hamiltonian))),
        }
    }
}

/// The sum over `chains`, if every one has the value. It stays finite, so that it can be saved.
fn total(chains: &[ChainStats], value: impl Fn(&ChainStats) -> Option<f64>) -> Option<f64> {
    chains.iter().map(value).sum::<Option<f64>>().map(|sum| sum.min(f64::MAX))
}

impl Phases {
    fn new(chains: &[ChainStats], clock: fn(Seconds) -> f64) -> Self {
        let warmup = total(chains, |chain| chain.warmup.map(clock));
        // If only some chains tell their warm-up apart, none of it may drop out of the time.
        let unsplit = |chain: &ChainStats| chain.warmup.filter(|_| warmup.is_none()).map_or(0.0, clock);
        let sampling = total(chains, |chain| Some(clock(chain.sampling) + unsplit(chain))).unwrap_or_default();
        Self { setup: total(chains, |chain| chain.setup.map(clock)), warmup, sampling }
    }

    /// Warm-up and sampling.
    pub fn timed(self) -> f64 {
        self.warmup.unwrap_or(0.0) + self.sampling
    }
}

impl Trajectories {
    /// Adds up `chains`, if there are any.
    pub(crate) fn new(chains: &[&Hamiltonian]) -> Option<Self> {
        let mean =
            |value: fn(&Hamiltonian) -> f64| chains.iter().copied().map(value).sum::<f64>() / chains.len() as f64;
        let numbered = chains.iter().zip(1..).filter(|(chain, _)| !chain.e_bfmi().is_nan());
        let lowest = numbered.min_by(|a, b| a.0.e_bfmi().total_cmp(&b.0.e_bfmi()));
        (!chains.is_empty()).then(|| Self {
            transitions: chains.iter().map(|chain| chain.transitions).sum(),
            divergences: chains.iter().map(|chain| chain.divergences).sum(),
            squared_divergences: chains.iter().map(|chain| (chain.divergences as f64).powi(2)).sum(),
            saturated: chains.iter().map(|chain| chain.saturated).sum(),
            tree_depth: mean(Hamiltonian::mean_depth),
            step_size: mean(|chain| chain.step_size),
            e_bfmi: lowest.map_or(f64::NAN, |(chain, _)| chain.e_bfmi()),
            e_bfmi_chain: lowest.filter(|(chain, _)| chain.transitions >= E_BFMI_TRANSITIONS).map(|(_, number)| number),
        })
    }
}
