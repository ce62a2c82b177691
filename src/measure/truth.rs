//! What is known of a posterior, and where draws lie against it.

use serde::{Deserialize, Serialize};

use super::joint::Joint;
use super::points::LogDensity;
use crate::diagnostics::Summary;
use crate::math::simd::vectorized;
use crate::math::tails::normal_quantile;
use crate::math::vector::sum_of_powers;
use crate::model::Marginal;
use crate::support::number::{Number, Short};

/// The probabilities of the quantiles that are compared.
pub const PROBABILITIES: [f64; 7] = [0.002, 0.01, 0.05, 0.5, 0.95, 0.99, 0.998];
/// The places among those of the 5% quantile, the median and the 95% quantile.
pub const BODY: [usize; 3] = [2, 3, 4];

/// The share of draws below each true quantile.
pub type Shares = [Short; PROBABILITIES.len()];

/// What is known of one model's posterior.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Known {
    /// The names of its parameters.
    pub parameters: Vec<String>,
    /// For each kept variable; none if nothing is known of any.
    pub truths: Vec<Option<Truth>>,
    /// A hash of those.
    pub fingerprint: String,
    /// What exact or reference draws show of the variables together.
    pub joint: Option<Joint>,
    pub log_density: Option<LogDensity>,
    /// Whether those draws are a reference's.
    pub has_reference_draws: bool,
}

impl Known {
    pub fn new(parameters: Vec<String>, mut truths: Vec<Option<Truth>>) -> Self {
        if truths.iter().all(Option::is_none) {
            truths.clear();
        }
        let text = serde_json::to_vec(&truths).expect("truths are numbers");
        Self { parameters, truths, fingerprint: blake3::hash(&text).to_hex()[..16].into(), ..Self::default() }
    }

    pub fn truth(&self, variable: usize) -> Option<&Truth> {
        self.truths.get(variable)?.as_ref()
    }
}

/// What is known of one variable's posterior. NaN means unknown.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "Packed", into = "Packed")]
pub struct Truth {
    pub mean: f64,
    pub sd: f64,
    /// The quantiles at [`PROBABILITIES`].
    pub quantiles: [f64; PROBABILITIES.len()],
    /// The effective draws behind the mean; infinite when there is no Monte Carlo error.
    pub mean_ess: f64,
    /// The same for the rest.
    pub ess: f64,
    /// The order below which moments are known to be finite.
    pub finite_moments: f64,
    /// Whether it comes from the model itself, and not from a reference.
    pub is_exact: bool,
}

type Packed = ([Number; 5], [Number; PROBABILITIES.len()], bool);

impl From<Packed> for Truth {
    fn from((numbers, quantiles, is_exact): Packed) -> Self {
        let [mean, sd, mean_ess, ess, finite_moments] = numbers.map(|number| number.0);
        Self { mean, sd, quantiles: quantiles.map(|number| number.0), mean_ess, ess, finite_moments, is_exact }
    }
}

impl From<Truth> for Packed {
    fn from(Truth { mean, sd, quantiles, mean_ess, ess, finite_moments, is_exact }: Truth) -> Self {
        ([mean, sd, mean_ess, ess, finite_moments].map(Number), quantiles.map(Number), is_exact)
    }
}

impl Truth {
    pub fn exact(marginal: &Marginal) -> Self {
        let ((mean, sd), finite_moments) = (marginal.moments(), marginal.finite_moments());
        let quantiles = PROBABILITIES.map(|p| marginal.quantile(p));
        Self { mean, sd, quantiles, mean_ess: f64::INFINITY, ess: f64::INFINITY, finite_moments, is_exact: true }
    }

    /// From a mean, an sd and the quantiles of the [`BODY`], each with its ESS.
    pub fn estimated(mean: f64, sd: f64, body: [f64; 3], [mean_ess, ess]: [f64; 2]) -> Self {
        let mut quantiles = [f64::NAN; PROBABILITIES.len()];
        BODY.into_iter().zip(body).for_each(|(place, quantile)| quantiles[place] = quantile);
        Self { mean, sd, quantiles, mean_ess, ess, finite_moments: f64::INFINITY, is_exact: false }
    }

    /// What draws with this `summary` say.
    pub fn summarized(summary: &Summary) -> Self {
        let Summary { mean, sd, q5, median, q95, ess_basic, .. } = *summary;
        Self::estimated(mean, sd, [q5, median, q95], [ess_basic, summary.least_ess()])
    }

    /// The 5% quantile, the median and the 95% quantile.
    pub fn body(&self) -> [f64; 3] {
        BODY.map(|place| self.quantiles[place])
    }

    /// The sd in units of the normal's sd that has the same 90% interval: large for heavy tails.
    fn tail_weight(&self) -> f64 {
        let [low, _, high] = self.body();
        self.sd / (high - low) * 3.29
    }

    /// Whether a sample mean is near enough normal to be tested.
    pub fn has_testable_mean(&self) -> bool {
        self.finite_moments > 3.0 && self.sd > 0.0 && (self.tail_weight() < 1.5 || self.tail_weight().is_nan())
    }

    /// The same for a sample's sd.
    pub fn has_testable_sd(&self) -> bool {
        self.has_testable_mean()
            && self.finite_moments > 8.0
            && (self.tail_weight() < 1.12 || self.tail_weight().is_nan())
    }

    pub fn shares(&self, chains: &[&[f64]]) -> Shares {
        std::array::from_fn(|place| Short(share_below(chains, PROBABILITIES[place], self.quantiles[place])))
    }

    /// The first two moments of `chains`, standardised by this truth.
    pub fn moments(&self, chains: &[&[f64]]) -> [f64; 2] {
        let count = (chains.len() * chains[0].len()) as f64;
        let add = |[first, second]: [f64; 2], chain: &&[f64]| {
            let [own_first, own_second] = sum_of_powers(chain, self.mean, self.sd.recip());
            [first + own_first / count, second + own_second / count]
        };
        chains.iter().fold([0.0; 2], add)
    }

    /// The largest error of those `moments` of `chains`, each in units of what it varies by under a normal.
    /// Where a moment cannot be tested, the quantiles of the [`BODY`] stand in for it.
    pub fn largest_error(&self, moments: [f64; 2], chains: &[&[f64]]) -> f64 {
        let share = |place: usize| share_below(chains, PROBABILITIES[place], self.quantiles[place]);
        self.error(moments, share, (chains.len() * chains[0].len()) as f64)
    }

    /// As [`Self::largest_error`], from the standardised `moments` of `count` draws and their `share` at a place.
    pub fn error(&self, moments: [f64; 2], share: impl Fn(usize) -> f64, count: f64) -> f64 {
        let shift = |place: usize| quantile_shift(PROBABILITIES[place], share(place), count).abs();
        let [low, middle, high] = BODY;
        let centre = if self.has_testable_mean() { moments[0].abs() } else { shift(middle) };
        centre.max(if self.has_testable_sd() {
            (moments[1] - 1.0).abs() / 2f64.sqrt()
        } else {
            shift(low).max(shift(high))
        })
    }
}

/// The share of `chains` below the true `quantile` of probability `p`. Draws that tie with it may count on either side.
pub fn share_below(chains: &[&[f64]], p: f64, quantile: f64) -> f64 {
    let share_up_to = |bound: f64| {
        let mut count = 0;
        vectorized!(_ => for chain in chains {
            count += chain.iter().filter(|&&draw| draw <= bound).count();
        });
        count as f64 / (chains.len() * chains[0].len()) as f64
    };
    match quantile.is_finite().then(|| share_up_to(quantile)) {
        None => f64::NAN,
        Some(share) if share <= p => share,
        Some(_) => share_up_to(quantile.next_down()).max(p),
    }
}

/// The shift, in sds, that would put this `share` of `count` normal draws below the quantile of probability `p`.
pub fn quantile_shift(p: f64, share: f64, count: f64) -> f64 {
    let least = (0.25 / count).min(p.min(1.0 - p));
    if share.is_nan() { share } else { normal_quantile(p) - normal_quantile(share.clamp(least, 1.0 - least)) }
}

/// The z-score of this `share` of `ess` independent draws, each of probability `p`: the root of the binomial deviance.
pub fn share_z(p: f64, share: f64, ess: f64) -> f64 {
    let term = |found: f64, expected: f64| if found == 0.0 { 0.0 } else { found * (found / expected).ln() };
    (2.0 * ess * (term(share, p) + term(1.0 - share, 1.0 - p))).abs().sqrt().copysign(p - share)
}
