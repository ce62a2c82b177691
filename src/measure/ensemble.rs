//! How much the dependence between an ensemble's walkers adds to the error of an average over them.
//!
//! The usual ESS takes chains to be independent. The true variance of an average is that of the ensemble's own
//! average over time (Goodman and Weare 2010), but that is a single series, and gives a rough estimate. So the usual
//! ESS is kept, and divided by the ratio of the two variances, which is pooled over the variables.

use crate::diagnostics::{Mixing, Summary};
use crate::math::tails::variance_ratio_beyond;

/// The length of a batch, in autocorrelation times of one walker.
const BATCH: f64 = 5.0;
/// How often some variable may keep its own ratio, though it is like the others.
const CHANCE: f64 = 0.05;

/// The variance of the ensemble's average, over what independent walkers would give.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Dependence {
    /// For the distance from the median, and for its size.
    location: f64,
    scale: f64,
    batches: usize,
}

impl Dependence {
    /// For one variable's `walkers`, unless they are too short or stand still.
    pub fn new(walkers: &[&[f64]], summary: &Summary) -> Option<Self> {
        let times = summary.least_ess() / walkers.len() as f64;
        let batches = ((times / BATCH) as usize).clamp(4, 32);
        let length = Some(walkers[0].len() / batches).filter(|&length| length > 0)?;
        let reach = if summary.mad > 0.0 { 3.0 * summary.mad } else { summary.sd };
        let (mut together, mut apart) = ([vec![0.0; batches], vec![0.0; batches]], [0.0; 2]);
        for walker in walkers {
            let sums = |batch: &[f64]| {
                // Bounded, so that heavy tails do not drown the rest.
                let distances =
                    batch.iter().map(|draw| (draw - summary.median) / (reach + (draw - summary.median).abs()));
                distances.fold([0.0; 2], |[signed, size], distance| [signed + distance, size + distance.abs()])
            };
            let sums = Vec::from_iter(walker.chunks_exact(length).take(batches).map(sums));
            for part in 0..2 {
                let mean = sums.iter().map(|sums| sums[part]).sum::<f64>() / batches as f64;
                for (total, sums) in together[part].iter_mut().zip(&sums) {
                    *total += sums[part] - mean;
                    apart[part] += (sums[part] - mean).powi(2);
                }
            }
        }
        let [location, scale] = [0, 1].map(|part| together[part].iter().map(|x| x * x).sum::<f64>() / apart[part]);
        // The size of a variable with two values may be constant.
        location.is_finite().then_some(Self {
            location,
            scale: if scale.is_finite() { scale } else { location },
            batches,
        })
    }

    /// Replaces each variable's ratios by their mean over all, but for one that is clearly above it. None stays below 1.
    pub fn pool(variables: &mut [&mut Self]) {
        let count = variables.len() as f64;
        for part in [(|own| &mut own.location) as fn(&mut Self) -> &mut f64, |own| &mut own.scale] {
            let mean = (variables.iter_mut().map(|own| *part(own)).sum::<f64>() / count).max(1.0);
            for own in variables.iter_mut() {
                let chance = variance_ratio_beyond(*part(own) / mean, own.batches as f64 - 1.0, 1e4);
                if 2.0 * count * chance > CHANCE {
                    *part(own) = mean;
                }
            }
        }
    }

    /// A tail moves with both the location and the scale.
    fn tail(self) -> f64 {
        (self.location + self.scale) / 2.0
    }

    /// Lowers every ESS of `summary`, and raises its standard errors.
    pub fn correct(self, summary: &mut Summary) {
        [&mut summary.ess_bulk, &mut summary.ess_basic].into_iter().for_each(|ess| *ess /= self.location);
        [&mut summary.ess_q5, &mut summary.ess_q95, &mut summary.ess_tail]
            .into_iter()
            .for_each(|ess| *ess /= self.tail());
        summary.ess_sd /= self.scale;
        summary.mcse_mean *= self.location.sqrt();
        summary.mcse_sd *= self.scale.sqrt();
    }

    pub fn correct_mixing(self, mixing: &mut Mixing) {
        mixing.ess_bulk /= self.location;
        mixing.ess_tail /= self.tail();
    }
}
