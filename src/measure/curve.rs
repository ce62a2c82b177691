//! Convergence at growing lengths.

use serde::{Deserialize, Serialize};

use super::{Phases, Truth};
use crate::diagnostics::{Mixing, Summary, mixing};
use crate::support::number::Short;

/// Shorter chains say nothing about mixing.
pub const SHORTEST: usize = 25;
/// The squared bias of a mean of 100 independent draws.
pub const LOW_BIAS: f64 = 0.01;
/// Long, slow chains are thinned for a curve, down to so many draws for each effective one, and so many a chain.
/// Neighbouring draws are then still so alike that R-hat and ESS hardly change.
const KEPT_PER_EFFECTIVE: f64 = 16.0;
const FEWEST_KEPT: usize = 2500;
/// From this length on, a curve's next point is at a quarter. The longest points cost most, and say least.
const QUARTERED: usize = 20_000;
/// The most points of a curve.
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
    /// The squared bias of the moments, where the truth is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bias: Option<Bias>,
}

/// The squared errors of the standardised first and second moments, each over its variance in one draw.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Bias {
    /// Of the first moment: the largest over the variables, and their mean.
    pub first: [Short; 2],
    /// The same for the second.
    pub second: [Short; 2],
}

impl Bias {
    /// Of one variable with these standardised `moments`, whose whole run has this `summary`.
    fn of(moments: [f64; 2], truth: &Truth, summary: &Summary) -> Option<Self> {
        // A square has the variance 2 under a normal. Heavier tails make that larger, by what the draws show.
        let variance = if truth.has_testable_sd() { 2.0 } else { (summary.kurtosis() - 1.0).max(2.0) };
        let [first, second] = [moments[0].powi(2), (moments[1] - 1.0).powi(2) / variance].map(|b2| [Short(b2); 2]);
        (truth.finite_moments > 4.0 && second[0].0.is_finite()).then_some(Self { first, second })
    }

    /// With one `more` variable, which makes `count` in all.
    fn and(self, more: Self, count: f64) -> Self {
        let both = |[Short(largest), Short(mean)]: [Short; 2], [Short(own), _]: [Short; 2]| {
            [Short(largest.max(own)), Short(mean + (own - mean) / count)]
        };
        Self { first: both(self.first, more.first), second: both(self.second, more.second) }
    }
}

/// One variable's mixing and error at ever shorter lengths, from the whole run down. Halving keeps
/// the cost of all the shorter lengths below that of the whole.
pub fn halvings(chains: &[&[f64]], summary: &Summary, truth: Option<&Truth>) -> Vec<CurvePoint> {
    let whole = chains[0].len();
    let shorter = |&length: &usize| Some(length / if length < QUARTERED { 2 } else { 4 });
    let lengths = std::iter::successors(Some(whole), |length| shorter(length).filter(|&length| length >= SHORTEST));
    let fastest =
        [summary.ess_bulk, summary.ess_q5, summary.ess_q95, summary.ess_sd].into_iter().fold(f64::NAN, f64::max);
    let alike = ((chains.len() * whole) as f64 / fastest / KEPT_PER_EFFECTIVE) as usize;
    let point = |draws: usize| {
        let chains: Vec<_> = chains.iter().map(|chain| &chain[..draws]).collect();
        let mixing = if draws == whole { summary.mixing() } else { thinned_mixing(&chains, alike) };
        let known = truth.map(|truth| (truth, truth.moments(&chains)));
        let error = known.map_or(f64::NAN, |(truth, moments)| truth.largest_error(moments, &chains));
        let bias = known.and_then(|(truth, moments)| Bias::of(moments, truth, summary));
        CurvePoint { draws, seconds: 0.0, mixing, error, bias }
    };
    lengths.take(MOST_POINTS).map(point).collect()
}

/// The mixing of `chains`, from one of every so many draws that are `alike`.
fn thinned_mixing(chains: &[&[f64]], alike: usize) -> Mixing {
    let thin = alike.min(chains[0].len() / FEWEST_KEPT);
    if thin < 2 {
        return mixing(chains);
    }
    let thinned = Vec::from_iter(chains.iter().map(|chain| Vec::from_iter(chain.iter().copied().step_by(thin))));
    mixing(&Vec::from_iter(thinned.iter().map(Vec::as_slice)))
}

/// The worst of several variables' [`halvings`], shortest first, for a run that took `cpu`.
pub fn worst<'a>(mut curves: impl Iterator<Item = &'a [CurvePoint]>, cpu: Phases) -> Vec<CurvePoint> {
    let mut worst = curves.next().unwrap_or_default().to_vec();
    let mut biased = f64::from(worst.first().is_some_and(|point| point.bias.is_some()));
    for curve in curves {
        biased += f64::from(curve.first().is_some_and(|point| point.bias.is_some()));
        for (worst, point) in worst.iter_mut().zip(curve) {
            let (a, b) = (worst.mixing, point.mixing);
            worst.mixing = Mixing {
                rhat: a.rhat.max(b.rhat),
                ess_bulk: a.ess_bulk.min(b.ess_bulk),
                ess_tail: a.ess_tail.min(b.ess_tail),
            };
            worst.error = worst.error.max(point.error);
            worst.bias =
                worst.bias.zip(point.bias).map(|(all, own)| all.and(own, biased)).or(worst.bias).or(point.bias);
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

/// The draws from which the largest squared bias of second moments along `curve` stays under [`LOW_BIAS`].
pub fn draws_to_low_bias(curve: &[CurvePoint]) -> Option<f64> {
    let point = |point: &CurvePoint| Some((point.draws as f64, point.bias?.second[0].0));
    let points: Vec<(f64, f64)> = curve.iter().map(point).collect::<Option<_>>()?;
    let Some(last_high) = points.iter().rposition(|&(_, bias)| bias >= LOW_BIAS) else {
        return Some(points.first()?.0);
    };
    let ((short, high), &(long, low)) = (points[last_high], points.get(last_high + 1)?);
    // Between two points the bias is taken to fall as a power of the length.
    Some(short * (long / short).powf((high / LOW_BIAS).ln() / (high / low).ln()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::summarize;
    use crate::random::{Random, Seed};

    #[test]
    fn thinning_a_slow_chain_leaves_its_curve_within_a_tenth_of_its_own_error() {
        let chain = |index| {
            let mut random = Random::new(Seed::new(1), index);
            Vec::from_iter((0..200_000).scan(0.0, |x, _| Some(std::mem::replace(x, 0.995 * *x + random.normal()))))
        };
        let chains = [0, 1, 2, 3].map(chain);
        let first = |draws: usize| chains.each_ref().map(|chain| &chain[..draws]);
        let curve = halvings(&first(200_000), &summarize(&first(200_000)), None);
        let (thinned, whole) = (curve[1].mixing, mixing(&first(50_000)));
        assert_ne!(thinned, whole);
        let error = (2.0 / crate::math::tails::ess_df(whole.ess_bulk)).sqrt();
        assert!((thinned.ess_bulk / whole.ess_bulk - 1.0).abs() < error / 10.0, "{thinned:?} {whole:?}");
        assert!((thinned.rhat - whole.rhat).abs() < (whole.rhat - 1.0) / 10.0, "{thinned:?} {whole:?}");
    }
}
