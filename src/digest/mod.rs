//! What is kept of a run's draws for plots. Its size is bounded, whatever the size of the run.
//!
//! A digest is saved with its run, so changing the form of anything here changes the results format.

mod exact;
mod lines;
mod pair;
mod sample;
mod series;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use exact::ExactDensity;
use lines::Levels;
use pair::Scatter;
use sample::{Histogram, Sample};

use crate::diagnostics::{Hamiltonian, Mixing, Summary};
use crate::draws::{Columns, Draws};
use crate::verdict::Verdict;

/// The rows from the start that are shown: the start and fifty iterations.
const EARLY_ROWS: usize = 51;

/// The plots of one set of chains.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// The worst variables, the worst first.
    pub variables: Vec<Sketch>,
    /// Where Hamiltonian trajectories diverged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<Scatter>,
}

/// The plots of one variable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    name: String,
    #[serde(with = "crate::support::number")]
    median: f64,
    #[serde(flatten)]
    mixing: Mixing,
    /// The chains, from 1, that have a line in `traces`, `start`, `ranks` and `autocorrelation`.
    chains: Vec<usize>,
    /// Every draw, or else both extremes of each of some equal stretches.
    traces: Levels,
    /// The rows from the start on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    start: Option<Levels>,
    /// The share of a chain's draws in each of some equal bins of all chains' ranks.
    ranks: Levels,
    /// At the lags 0, `lag_step`, 2 × `lag_step` and so on.
    autocorrelation: Levels,
    lag_step: usize,
    /// The number of evenly spaced finite draws behind `histogram` and `quantiles`.
    sampled: usize,
    histogram: Histogram,
    /// At the [`sample::probabilities`].
    quantiles: Levels,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exact: Option<ExactDensity>,
}

/// What a digest is made from.
pub struct Source<'a> {
    pub draws: &'a Draws,
    /// One for each variable.
    pub summaries: &'a [Summary],
    /// Each chain's account, if it is Hamiltonian.
    pub accounts: Vec<Option<&'a Hamiltonian>>,
    /// Each chain's rows from its start on, before its draws; empty if they are unknown.
    pub early: &'a [Columns],
    /// Whether the draws follow the early rows without a gap.
    pub draws_follow: bool,
}

/// The variables with these `summaries` by their `verdicts`, and then by their ESS.
pub fn worst_first(summaries: &[Summary], verdicts: &[Verdict]) -> Vec<usize> {
    let ess = |variable: usize| summaries[variable].least_ess().min(f64::INFINITY);
    let mut order: Vec<_> = (0..verdicts.len()).collect();
    order.sort_by(|&a, &b| verdicts[b].cmp(&verdicts[a]).then(ess(a).total_cmp(&ess(b))));
    order
}

impl Source<'_> {
    /// Sketches the first `most` variables of `order`, each with its `exact` posterior if that is known.
    pub fn digest(&self, order: &[usize], most: usize, exact: impl Fn(usize) -> Option<ExactDensity>) -> Digest {
        let variables = order.iter().take(most).map(|&variable| self.sketch(variable, exact(variable))).collect();
        Digest { variables, pair: Scatter::new(self, order) }
    }

    fn sketch(&self, variable: usize, exact: Option<ExactDensity>) -> Sketch {
        let (all, summary) = (self.draws.variable(variable), &self.summaries[variable]);
        let (chosen, sample) = (series::telling_chains(&all), Sample::new(&all));
        let lines = |line: &dyn Fn(usize) -> Vec<f64>| Levels::new(&Vec::from_iter(chosen.iter().map(|&at| line(at))));
        let start = |chain: usize| {
            let early = self.early.get(chain).filter(|rows| rows.rows() > 0).map(|rows| rows.column(variable));
            let later = if self.draws_follow { all[chain] } else { &[] };
            early.unwrap_or_default().iter().chain(later).take(EARLY_ROWS).copied().collect::<Vec<_>>()
        };
        let lag_step = series::lag_step(&all, summary.ess_basic);
        Sketch {
            name: self.draws.names()[variable].clone(),
            median: summary.median,
            mixing: summary.mixing(),
            traces: lines(&|chain| series::trace(all[chain], chosen.len())),
            start: (start(0).len() > 1).then(|| lines(&start)),
            ranks: lines(&|chain| sample.rank_shares(all[chain])),
            autocorrelation: lines(&|chain| series::autocorrelation(all[chain], lag_step)),
            lag_step,
            sampled: sample.len(),
            histogram: sample.histogram(),
            quantiles: Levels::new(&[sample::probabilities().map(|p| sample.quantile(p)).collect()]),
            chains: chosen.iter().map(|chain| chain + 1).collect(),
            exact,
        }
    }
}
