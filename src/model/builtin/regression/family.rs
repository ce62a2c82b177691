//! The distributions of the response, and each one's log likelihood on a tile of rows.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use statrs::function::gamma::{digamma, ln_gamma};

use crate::math::elementary::{exp_of_each, ln_unchecked};
use crate::math::padded::Chunk;
use crate::math::simd::*;
use crate::support::error::Error;
use crate::support::spelling::{RICHER_MODELS, translate};

/// The distribution of the response.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// Normal, with standard deviation `sigma`.
    #[default]
    Gaussian,
    /// Student's t, with scale `sigma` and `df` degrees of freedom.
    StudentT,
    /// 0 or 1, with a logit link.
    Bernoulli,
    /// `cbind(successes, failures)`, with a logit link.
    Binomial,
    /// Counts, with a log link.
    Poisson,
    /// Counts with a log link and variance μ + μ²/`dispersion`.
    NegativeBinomial,
}

impl Family {
    /// Whether the response is a measurement, with an identity link and a `sigma`.
    pub(super) fn is_continuous(self) -> bool {
        matches!(self, Self::Gaussian | Self::StudentT)
    }

    /// Whether the response is a count without an upper limit, with a log link.
    pub(super) fn is_count(self) -> bool {
        matches!(self, Self::Poisson | Self::NegativeBinomial)
    }
}

impl<'de> Deserialize<'de> for Family {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = ["gaussian", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial"];
        let families =
            [Self::Gaussian, Self::StudentT, Self::Bernoulli, Self::Binomial, Self::Poisson, Self::NegativeBinomial];
        let name = String::deserialize(deserializer)?;
        if let Some(index) = names.iter().position(|known| *known == name) {
            return Ok(families[index]);
        }
        // A name such as `beta_binomial` is close to one of ours, and another family.
        let is_slip = names.iter().any(|known| strsim::damerau_levenshtein(known, &name.to_lowercase()) <= 2);
        Err(de::Error::custom(match is_slip || translate(&name, &names).is_some() {
            true => Error::unknown("value", &name, names),
            false => Error::new(format!("the family `{name}` is not supported"))
                .fix(format!("use one of `{}`, or {RICHER_MODELS}", names.join("`, `"))),
        }))
    }
}

/// The chunks in a tile: enough independent work to fill the processor, and few enough for AVX2's registers.
pub const CHUNKS: usize = 4;
/// One column's values in consecutive rows.
pub type Tile = [Chunk; CHUNKS];

/// A family at given values of its own parameters.
#[derive(Debug, Clone, Copy)]
pub enum RowLikelihood {
    /// Sums −½ weight × residual².
    WeightedSquares,
    /// Sums ln(1 + z) and z/(1 + z), where z = `precision` × residual².
    StudentT {
        df: f64,
        precision: f64,
    },
    /// Sums the log likelihood, all but the logarithm of [`Sums::product`].
    Bernoulli,
    Binomial,
    Poisson,
    /// Sums the log likelihood less its gamma functions, and the derivative of that in the dispersion.
    NegativeBinomial {
        dispersion: f64,
        log_dispersion: f64,
    },
}

/// Running totals, lane by lane.
pub struct Sums<S: Simd> {
    pub first: Lanes<S>,
    pub second: Lanes<S>,
    /// Of factors from 1 to 2, so that hundreds of rows share one logarithm.
    pub product: Lanes<S>,
}

impl RowLikelihood {
    #[inline(always)]
    fn is_continuous(self) -> bool {
        matches!(self, Self::WeightedSquares | Self::StudentT { .. })
    }

    /// The linear predictor at which a row of zeros adds nothing.
    pub fn neutral(self) -> f64 {
        if self.is_continuous() { 0.0 } else { -1e4 }
    }

    /// Adds a tile's rows to `sums`, and replaces each linear predictor by the log likelihood's slope in it.
    #[inline(always)]
    pub fn apply<S: Simd>(self, predictors: &mut [Lanes<S>; CHUNKS], y: &Tile, weights: &Tile, sums: &mut Sums<S>) {
        let simd = sums.first.simd;
        let mut powers = *predictors;
        if let Self::NegativeBinomial { log_dispersion, .. } = self {
            for (eta, power) in predictors.iter_mut().zip(&mut powers) {
                *eta -= log_dispersion;
                *power = *eta;
            }
        }
        if matches!(self, Self::Bernoulli | Self::Binomial | Self::NegativeBinomial { .. }) {
            for power in &mut powers {
                *power = -power.abs();
            }
        }
        if !self.is_continuous() {
            powers = exp_of_each(powers);
        }
        let rows = predictors.iter_mut().zip(y).zip(weights).zip(powers);
        let rows = rows.map(
            #[inline(always)]
            |(((eta, y), weight), power)| (eta, load(simd, &y.0), load(simd, &weight.0), power),
        );
        match self {
            Self::WeightedSquares => {
                for (eta, y, weight, _) in rows {
                    let residual = y - *eta;
                    *eta = weight * residual;
                    sums.first -= *eta * residual * 0.5;
                }
            }
            Self::StudentT { df, precision } => {
                for (eta, y, ..) in rows {
                    let residual = y - *eta;
                    let z = residual * residual * precision;
                    let (logarithm, share) = ln_1p_and_reciprocal(z);
                    sums.first += logarithm;
                    sums.second += z * share;
                    *eta = residual * share * ((df + 1.0) * precision);
                }
            }
            Self::Bernoulli => {
                for (eta, y, _, odds) in rows {
                    let (positive_part, numerator) = split_logistic(*eta, odds);
                    sums.first += y * *eta - positive_part;
                    sums.product *= odds + 1.0;
                    *eta = y - numerator / (odds + 1.0);
                }
            }
            Self::Binomial => {
                for (eta, y, trials, odds) in rows {
                    let (softplus, probability) = logistic(*eta, odds);
                    sums.first += y * *eta - trials * softplus;
                    *eta = y - trials * probability;
                }
            }
            Self::Poisson => {
                for (eta, y, _, mean) in rows {
                    sums.first += y * *eta - mean;
                    *eta = y - mean;
                }
            }
            Self::NegativeBinomial { dispersion, .. } => {
                for (eta, y, _, odds) in rows {
                    let log_odds = *eta;
                    let (softplus, probability) = logistic(log_odds, odds);
                    *eta = y - (y + dispersion) * probability;
                    sums.first += y * log_odds - (y + dispersion) * softplus;
                    sums.second -= softplus + *eta * dispersion.recip();
                }
            }
        }
    }
}

/// ln(1 + z), precise for tiny z, and 1/(1 + z). An infinite z gives NaN.
#[inline(always)]
fn ln_1p_and_reciprocal<S: Simd>(z: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let sum = z + 1.0;
    let reciprocal = Lanes::splat(z.simd, 1.0) / sum;
    (ln_unchecked(sum) + (z - (sum - 1.0)) * reciprocal, reciprocal)
}

/// max(x, 0), and the numerator of the logistic function over 1 + `odds`, where `odds` is e^−|x|.
#[inline(always)]
fn split_logistic<S: Simd>(x: Lanes<S>, odds: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let positive = x.simd_gt(0.0);
    (positive.select(x, Lanes::splat(x.simd, 0.0)), positive.select(Lanes::splat(x.simd, 1.0), odds))
}

/// ln(1 + eˣ) and its derivative, where `odds` is e^−|x|.
#[inline(always)]
fn logistic<S: Simd>(x: Lanes<S>, odds: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    let ((positive_part, numerator), (logarithm, share)) = (split_logistic(x, odds), ln_1p_and_reciprocal(odds));
    (positive_part + logarithm, numerator * share)
}

/// From here on, four terms of Stirling's series are good to about 1e-14.
const STIRLING: usize = 16;

/// ln Γ(a + m) − ln Γ(a) and its derivative in a, without cancellation when a is huge.
pub fn log_rising(a: f64, m: f64) -> (f64, f64) {
    if a < STIRLING as f64 {
        return (ln_gamma(a + m) - ln_gamma(a), digamma(a + m) - digamma(a));
    }
    let series = |x: f64| {
        let (r, s) = (x.recip(), (x * x).recip());
        let value = r * (1.0 / 12.0 - s * (1.0 / 360.0 - s * (1.0 / 1260.0 - s / 1680.0)));
        (value, -0.5 * r - s * (1.0 / 12.0 - s * (1.0 / 120.0 - s * (1.0 / 252.0 - s / 240.0))))
    };
    let (growth, above, below) = ((m / a).ln_1p(), series(a + m), series(a));
    ((a + m - 0.5) * growth + m * (a.ln() - 1.0) + above.0 - below.0, growth + above.1 - below.1)
}

/// A histogram of counts, from which Σ [`log_rising`] (dispersion, count) costs a logarithm per distinct count.
#[derive(Debug, Default)]
pub struct CountFrequencies {
    /// How many counts exceed 0, 1, 2, …
    exceeding: Vec<f64>,
    /// For each large count, its excess over [`STIRLING`] and its frequency.
    large: Vec<(f64, f64)>,
}

impl CountFrequencies {
    pub fn new(counts: &[f64]) -> Self {
        let mut sorted = counts.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let above = |floor: usize| &sorted[sorted.partition_point(|&count| count <= floor as f64)..];
        let tally = |same: &[f64]| (same[0] - STIRLING as f64, same.len() as f64);
        Self {
            exceeding: (0..STIRLING).map(|floor| above(floor).len() as f64).take_while(|&rows| rows > 0.0).collect(),
            large: above(STIRLING).chunk_by(f64::eq).map(tally).collect(),
        }
    }

    pub fn log_rising(&self, dispersion: f64) -> (f64, f64) {
        let factor = |(floor, &rows)| (rows, ((dispersion + floor as f64).ln(), (dispersion + floor as f64).recip()));
        let small = self.exceeding.iter().enumerate().map(factor);
        let large = self.large.iter().map(|&(excess, rows)| (rows, log_rising(dispersion + STIRLING as f64, excess)));
        small.chain(large).fold((0.0, 0.0), |sum, (rows, term)| (sum.0 + rows * term.0, sum.1 + rows * term.1))
    }
}
