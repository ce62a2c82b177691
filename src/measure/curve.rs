//! Convergence at growing lengths.

use serde::{Deserialize, Serialize};

use super::{Phases, Truth};
use crate::diagnostics::{Mixing, Summary, mixing};

/// Shorter chains say nothing about mixing.
pub const SHORTEST: usize = 25;
/// The most points of a curve, which then spans a factor of 2048 in length.
const MOST_POINTS: usize = 12;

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
    /// The largest error of a first or second moment, in sds.
    #[serde(with = "crate::support::number")]
    pub error: f64,
}

/// One variable's mixing and error at ever shorter lengths, from the whole run down. Halving keeps
/// the cost of all the shorter lengths below that of the whole.
pub fn halvings(chains: &[&[f64]], summary: &Summary, truth: Option<&Truth>) -> Vec<CurvePoint> {
    let whole = chains[0].len();
    let lengths = std::iter::successors(Some(whole), |length| Some(length / 2).filter(|&half| half >= SHORTEST));
    let point = |draws: usize| {
        let chains: Vec<_> = chains.iter().map(|chain| &chain[..draws]).collect();
        let mixing = if draws == whole { summary.mixing() } else { mixing(&chains) };
        CurvePoint { draws, seconds: 0.0, mixing, error: truth.map_or(f64::NAN, |truth| truth.largest_error(&chains)) }
    };
    lengths.take(MOST_POINTS).map(point).collect()
}

/// The worst of several variables' [`halvings`], shortest first, for a run that took `cpu`.
pub fn worst<'a>(mut curves: impl Iterator<Item = &'a [CurvePoint]>, cpu: Phases) -> Vec<CurvePoint> {
    let mut worst = curves.next().unwrap_or_default().to_vec();
    for curve in curves {
        for (worst, point) in worst.iter_mut().zip(curve) {
            let (a, b) = (worst.mixing, point.mixing);
            worst.mixing = Mixing {
                rhat: a.rhat.max(b.rhat),
                ess_bulk: a.ess_bulk.min(b.ess_bulk),
                ess_tail: a.ess_tail.min(b.ess_tail),
            };
            worst.error = worst.error.max(point.error);
        }
    }
    let whole = worst.first().map_or(1, |point| point.draws);
    worst.iter_mut().for_each(|point| point.seconds = seconds(cpu, point.draws, whole));
    worst.reverse();
    worst
}

/// The time that a run of `whole` draws, which took `cpu`, would take for these `draws`.
pub fn seconds(cpu: Phases, draws: usize, whole: usize) -> f64 {
    cpu.warmup.unwrap_or(0.0) + cpu.sampling * draws as f64 / whole as f64
}
