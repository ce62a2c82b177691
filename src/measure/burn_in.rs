//! When many chains have forgotten their starts: their spread at one iteration is the posterior's.

use serde::{Deserialize, Serialize};

use super::truth::{BODY, PROBABILITIES, Truth, quantile_shift, share_below, share_z};
use crate::diagnostics::Summary;
use crate::draws::Columns;
use crate::math::tails::beyond;
use crate::support::number::Number;

/// Fewer chains show too little of a distribution.
pub const FEWEST_CHAINS: usize = 32;
/// How often chains in equilibrium may be taken for chains that are not.
const FALSE_ALARMS: f64 = 0.01;
/// The least shift of a quantile that counts, in posterior sds.
const LEAST_SHIFT: f64 = 0.1;

/// When the spread across chains became the posterior's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BurnIn {
    /// The first iteration from which it stayed so; `None` if warm-up ended first. The start is 0.
    pub iteration: Option<usize>,
    /// The last iteration at which it was not.
    pub last_miss: Option<CrossSection>,
}

/// How one variable was spread across chains at one iteration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CrossSection {
    /// The iteration.
    pub iteration: usize,
    /// The variable that was furthest from its posterior.
    pub variable: String,
    /// Its mean and sd across chains.
    pub across_chains: [Number; 2],
    /// Its mean and sd in the posterior.
    pub posterior: [Number; 2],
}

/// The last checkpoint at which one variable was not spread as in the posterior.
#[derive(Debug, Clone)]
pub struct LastMiss {
    checkpoint: usize,
    z: f64,
    across_chains: [f64; 2],
    posterior: [f64; 2],
}

/// Tests each checkpoint of `variable` against the `truth` or, failing that, the kept draws' `summary`.
pub fn last_miss(
    checkpoints: &[Columns],
    variable: usize,
    truth: Option<&Truth>,
    summary: &Summary,
) -> Option<LastMiss> {
    let chains = checkpoints.len() as f64;
    let estimate = Truth { ess: chains.max(summary.least_ess()), ..Truth::summarized(summary) };
    let truth = truth.filter(|truth| truth.body().iter().all(|quantile| quantile.is_finite())).unwrap_or(&estimate);
    let ess = 1.0 / (1.0 / chains + 1.0 / truth.ess);
    let tests = (checkpoints[0].rows() * checkpoints[0].columns() * BODY.len()) as f64;
    (0..checkpoints[0].rows()).rev().find_map(|checkpoint| {
        let values: Vec<f64> = checkpoints.iter().map(|chain| chain.column(variable)[checkpoint]).collect();
        let z_at = |place: usize| {
            let p = PROBABILITIES[place];
            let share = share_below(&[&values], p, truth.quantiles[place]);
            // Independent chains have a known ESS, so the plain z-score holds.
            (quantile_shift(p, share, chains).abs() >= LEAST_SHIFT).then(|| share_z(p, share, ess).abs())
        };
        let z = BODY.into_iter().filter_map(z_at).reduce(f64::max)?;
        (beyond(z) * tests < FALSE_ALARMS).then(|| {
            let mean = values.iter().sum::<f64>() / chains;
            let sd = (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (chains - 1.0)).sqrt();
            LastMiss { checkpoint, z, across_chains: [mean, sd], posterior: [truth.mean, truth.sd] }
        })
    })
}

/// The burn-in of a run, from its named variables' last misses and the iterations of its checkpoints.
pub fn estimate<'a>(misses: impl Iterator<Item = (&'a String, &'a LastMiss)>, iterations: &[usize]) -> BurnIn {
    let last = misses.max_by(|(_, a), (_, b)| a.checkpoint.cmp(&b.checkpoint).then(a.z.total_cmp(&b.z)));
    BurnIn {
        iteration: iterations.get(last.map_or(0, |(_, miss)| miss.checkpoint + 1)).copied(),
        last_miss: last.map(|(name, miss)| CrossSection {
            iteration: iterations[miss.checkpoint],
            variable: name.clone(),
            across_chains: miss.across_chains.map(Number),
            posterior: miss.posterior.map(Number),
        }),
    }
}
