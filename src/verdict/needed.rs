//! The length at which a run is good enough.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::Conditions;
use super::thresholds::{ESS_FAILING, ESS_WANTED, RHAT_WANTED};
use crate::diagnostics::Mixing;
use crate::measure::Phases;
use crate::measure::curve::{SHORTEST, seconds};

/// How often a run of the length that is advised may still have an R-hat over the threshold.
const MISSES: f64 = 0.05;
/// A run's least ESS varies by about a fifth, so the advice aims this much higher.
const ESS_MARGIN: f64 = 1.6;

/// The length at which nine runs in ten reach R-hat 1.01 and ESS 400.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Needed {
    /// Draws per chain.
    pub draws: usize,
    /// CPU seconds, summed over chains, warm-up included.
    pub seconds: f64,
    /// Whether this run reaches them.
    pub reached: bool,
}

/// For a run of so many judged `variables` that has this `worst` mixing and least `ess`, and took `cpu`.
pub fn needed(conditions: &Conditions, variables: usize, worst: Mixing, ess: f64, cpu: Phases) -> Option<Needed> {
    let rhat = worst.rhat;
    if conditions.superchains.is_some() || conditions.draws < SHORTEST || !(rhat + ess).is_finite() {
        return None;
    }
    let (chains, length) = (conditions.chains as f64, conditions.draws as f64);
    // A small ESS is too hopeful, as the chains have not yet shown their slowest motion.
    let autocorrelation_time = |ess: f64| chains * length / ess * (1.1 + 0.5 * ESS_FAILING / ess).min(3.0);
    // R-hat works on ranks, as the bulk and tail ESS do.
    let time = autocorrelation_time(worst.ess_bulk.min(worst.ess_tail).max(ess));
    // R-hat² − 1 is (time × ratio − 1)/n for halves of n draws, where each ratio is a χ² over its degrees of freedom.
    let df = 2.0 * chains - 1.0;
    let ratio = ChiSquared::new(df).ok()?.inverse_cdf(1.0 - MISSES / variables as f64) / df;
    let for_rhat = 2.0 * (time * ratio - 1.0) / (RHAT_WANTED.powi(2) - 1.0);
    // Chains that disagree by more than their autocorrelation explains need at least this.
    let for_disagreement = if rhat > RHAT_WANTED { length * (rhat - 1.0) / (RHAT_WANTED - 1.0) } else { 0.0 };
    let for_ess = ESS_MARGIN * ESS_WANTED * autocorrelation_time(ess) / 1.1 / chains;
    let draws = (for_rhat.max(for_disagreement).max(for_ess).ceil() as usize).max(SHORTEST);
    Some(Needed {
        draws,
        seconds: seconds(cpu, draws, conditions.draws),
        reached: rhat <= RHAT_WANTED && ess >= ESS_WANTED,
    })
}
