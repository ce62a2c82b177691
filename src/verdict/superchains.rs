//! Judges one variable of many short chains by nested R-hat.

use super::Verdict;
use super::thresholds::{FAIL_CHANCE, RHAT_FAILING, RHAT_WANTED, WARN_CHANCE};
use crate::diagnostics::Nested;
use crate::math::tails::variance_ratio_beyond;

/// Whether `superchains` groups of `size` chains disagree, the nested R-hat to expect if they did not, and the
/// chance of then seeing this one.
///
/// Once chains have forgotten their start, a superchain's mean varies only as the mean of `size` chains does. That
/// gives the nested R-hat to expect at any length and autocorrelation, and an F test of the excess.
pub fn disagreement(nested: &Nested, superchains: usize, size: usize, variables: usize) -> (Verdict, f64, f64) {
    let total = nested.between_chains + nested.within_chains;
    let expected = nested.between_chains / size as f64 / total;
    let observed = nested.between_superchains / total;
    let exceeds = |rhat: f64| observed - expected > rhat * rhat - 1.0;
    if total > 0.0 && !exceeds(RHAT_WANTED) {
        return (Verdict::Pass, (1.0 + expected).sqrt(), 1.0);
    }
    let (above, below) = ((superchains - 1) as f64, (superchains * (size - 1)) as f64);
    let chance =
        if expected > 0.0 { variance_ratio_beyond(observed / expected, above, below) * variables as f64 } else { 0.0 };
    let verdict = match chance {
        _ if total == 0.0 => Verdict::Fail,
        ..FAIL_CHANCE if exceeds(RHAT_FAILING) => Verdict::Fail,
        ..WARN_CHANCE => Verdict::Warn,
        _ => Verdict::Pass,
    };
    (verdict, (1.0 + expected.max(0.0)).sqrt(), chance)
}

/// The number of independent draws that would give a mean as precise as that of `chains` chains.
pub fn effective_draws(nested: &Nested, chains: usize) -> f64 {
    chains as f64 * (1.0 + nested.within_chains / nested.between_chains)
}
