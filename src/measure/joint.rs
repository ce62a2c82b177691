//! How variables depend on each other, in a form that any two sets of draws of one posterior can be compared in.

use serde::{Deserialize, Serialize};

use super::Spacing;
use super::estimate::{Estimate, batch_count};
use crate::diagnostics::Summary;
use crate::draws::Columns;
use crate::math::simd::*;
use crate::math::vector::{dot, sum_of_powers};
use crate::support::number::Short;

/// All pairs of 64 variables get a correlation, and all pairs of 16 the other measures too.
const MOST_CORRELATIONS: usize = 2016;
const MOST_CURVATURES: usize = 120;
/// A variable with fewer values has correlations that are far from normal.
const FEWEST_VALUES: usize = 50;

/// What draws show of their variables together. NaN means that a variable takes no part.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Joint {
    pub draws: usize,
    pub batches: usize,
    /// For each of the [`pairs`], the correlation of u, the distance from the median with its tails pulled in.
    pub correlations: Vec<Short>,
    /// For the first of those, the correlations of u with |u|, |u| with u, and |u| with |u|. A banana has the
    /// first two and a funnel the last.
    pub curvatures: Vec<[Short; 3]>,
    /// The standard errors of the standardised first and second moments, averaged over the variables.
    pub shared_errors: [Short; 2],
}

/// The pairs among `variables` that are measured: neighbours first, then ever more distant ones.
pub fn pairs(variables: usize) -> impl Iterator<Item = [usize; 2]> {
    let at_lag = move |lag: usize| (0..variables - lag).map(move |first| [first, first + lag]);
    (1..variables).flat_map(at_lag).take(MOST_CORRELATIONS)
}

impl Joint {
    /// From the `spacing` of `chains` with this `ess`. Each of `variables` is a column and its summary, or is missing.
    pub fn new(chains: &[Columns], variables: &[Option<(usize, &Summary)>], spacing: &Spacing, ess: f64) -> Self {
        let (draws, batches) = (spacing.draws(), batch_count(ess));
        let curved = pairs(variables.len()).take(MOST_CURVATURES).map(|[_, second]| second + 1).max().unwrap_or(0);
        let (mut signed, mut sizes) = (Vec::new(), Vec::new());
        let (mut shared, mut counted) = ([vec![0.0; batches], vec![0.0; batches]], 0.0);
        for (index, variable) in variables.iter().enumerate() {
            let mut values = Vec::new();
            let variable = variable.filter(|(_, summary)| {
                summary.distinct >= FEWEST_VALUES && summary.mad > 0.0 && summary.sd.is_finite()
            });
            if let Some((column, summary)) = variable {
                spacing.gather(chains, column, &mut values);
                for (batch, values) in values.chunks_exact(draws / batches).take(batches).enumerate() {
                    let sums = sum_of_powers(values, summary.mean, summary.sd.recip());
                    (0..2).for_each(|power| shared[power][batch] += sums[power] / values.len() as f64);
                }
                counted += 1.0;
            }
            if index > MOST_CORRELATIONS {
                continue;
            }
            let has_modes = variable.is_some_and(|(_, summary)| has_valley(&values, summary));
            // Between modes the median and the mad jump from sample to sample, and distances from them say nothing.
            variable.inspect(|(_, Summary { mean, sd, median, mad, .. })| match has_modes {
                true => pull_in(&mut values, *mean, *sd),
                false => pull_in(&mut values, *median, *mad),
            });
            if index < curved {
                sizes.push(to_unit_length(values.iter().filter(|_| !has_modes).map(|value| value.abs()).collect()));
            }
            signed.push(to_unit_length(values));
        }
        let correlation = |a: &[f64], b: &[f64]| Short(if a.is_empty() || b.is_empty() { f64::NAN } else { dot(a, b) });
        let curvature = |[i, j]: [usize; 2]| {
            [correlation(&signed[i], &sizes[j]), correlation(&sizes[i], &signed[j]), correlation(&sizes[i], &sizes[j])]
        };
        Self {
            draws,
            batches,
            correlations: pairs(variables.len()).map(|[i, j]| correlation(&signed[i], &signed[j])).collect(),
            curvatures: pairs(variables.len()).take(MOST_CURVATURES).map(curvature).collect(),
            shared_errors: shared.map(|means| Short(Estimate::from_batches(&means).error / counted)),
        }
    }
}

/// Whether `values` have separate modes: a stretch of their 90% interval is far emptier than one on each side of it.
fn has_valley(values: &[f64], summary: &Summary) -> bool {
    const BINS: usize = 12;
    let (mut counts, per_unit) = ([0; BINS + 2], BINS as f64 / (summary.q95 - summary.q5));
    values.iter().for_each(|value| counts[(((value - summary.q5) * per_unit + 1.0) as usize).min(BINS + 1)] += 1);
    let fullest = |counts: &[usize]| counts.iter().copied().max().unwrap_or(0);
    let inner = &counts[1..=BINS];
    (0..BINS).any(|bin| 4 * (inner[bin] + 2) < fullest(&inner[..bin]).min(fullest(&inner[bin + 1..])))
}

/// Replaces draws by u, which is their distance from the `centre` near it, and is bounded many a `scale` away.
fn pull_in(values: &mut [f64], centre: f64, scale: f64) {
    let reach = 3.0 * scale;
    vectorized!(_ => values.iter_mut().for_each(|value| *value = (*value - centre) / (reach + (*value - centre).abs())));
}

/// `values` less their mean, and scaled so that the dot product of two is their correlation.
fn to_unit_length(mut values: Vec<f64>) -> Vec<f64> {
    let [total, squares] = sum_of_powers(&values, 0.0, 1.0);
    let mean = total / values.len() as f64;
    let factor = (squares - total * mean).sqrt().recip();
    vectorized!(_ => values.iter_mut().for_each(|value| *value = (*value - mean) * factor));
    values
}
