//! When many chains have forgotten their starts: their spread at one iteration is the posterior's.

use crate::diagnostics::Summary;
use crate::draws::Columns;
use crate::math::tails::beyond;
use crate::store::{BurnIn, Spread};
use crate::support::number::Number;
use crate::verdict::truth::{PROBABILITIES, Truth, quantile_miss};

/// Fewer chains show too little of a distribution.
pub const FEWEST_CHAINS: usize = 32;
/// How often chains in equilibrium may be taken for chains that are not.
const FALSE_ALARMS: f64 = 0.01;
/// The least shift of a quantile that counts, in posterior sds.
const LEAST_SHIFT: f64 = 0.1;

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
    let estimate = Truth { ess: [chains.max(summary.least_ess()); 2], ..Truth::estimated(summary) };
    let truth = truth.filter(|truth| truth.quantiles.iter().all(|quantile| quantile.is_finite())).unwrap_or(&estimate);
    let ess = 1.0 / (1.0 / chains + 1.0 / truth.ess[1]);
    let tests = (checkpoints[0].rows() * checkpoints[0].columns() * PROBABILITIES.len()) as f64;
    (0..checkpoints[0].rows()).rev().find_map(|checkpoint| {
        let values: Vec<f64> = checkpoints.iter().map(|chain| chain.column(variable)[checkpoint]).collect();
        let misses = PROBABILITIES
            .into_iter()
            .zip(truth.quantiles)
            .filter_map(|(p, quantile)| quantile_miss(&[&values], p, quantile, ess));
        // Independent chains have a known ESS, so the plain z-score holds.
        let z = misses.filter(|miss| miss.sds.abs() >= LEAST_SHIFT).map(|miss| miss.z.abs()).reduce(f64::max)?;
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
        last_miss: last.map(|(name, miss)| Spread {
            iteration: iterations[miss.checkpoint],
            variable: name.clone(),
            across_chains: miss.across_chains.map(Number),
            posterior: miss.posterior.map(Number),
        }),
    }
}
