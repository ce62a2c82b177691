//! Checks draws against an exact posterior or a reference.

use serde::{Deserialize, Serialize};

use super::{Check, Finding, Verdict};
use crate::diagnostics::Summary;
use crate::math::simd::vectorized;
use crate::math::tails::{beyond, normal_quantile, z_score};
use crate::model::Marginal;

/// The probabilities of the quantiles that are compared.
pub const PROBABILITIES: [f64; 3] = [0.05, 0.5, 0.95];

/// How often a correct sampler may get each verdict, and the least error that earns it, in posterior
/// sds. An error in the sd counts at 4/3 of its size, as it does at the 9% and 91% quantiles.
const BARS: [(Verdict, f64, f64); 2] = [(Verdict::Fail, 0.001, 0.1), (Verdict::Warn, 0.01, 0.05)];

/// What is known of one variable's posterior. NaN means unknown.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Truth {
    pub mean: f64,
    pub sd: f64,
    /// The quantiles at [`PROBABILITIES`].
    pub quantiles: [f64; 3],
    /// The effective draws behind the mean, and behind the rest; infinite when exact.
    pub ess: [f64; 2],
    /// The order below which moments are known to be finite.
    pub finite_moments: f64,
}

/// One statistic's error.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Miss {
    /// The estimate less the truth, in posterior sds. For a quantile it is the shift that would put
    /// the same share of a normal's draws on the wrong side.
    #[serde(with = "crate::support::number")]
    pub sds: f64,
    /// The error as a normal z-score, counting the Monte Carlo error of both sides.
    #[serde(with = "crate::support::number")]
    pub z: f64,
}

/// One variable's errors. A moment is left out where it does not exist, or its estimate is far from normal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Errors {
    /// The error of the mean.
    pub mean: Option<Miss>,
    /// The error of the standard deviation.
    pub sd: Option<Miss>,
    /// The error of the 5% quantile.
    pub q5: Option<Miss>,
    /// The error of the median.
    pub median: Option<Miss>,
    /// The error of the 95% quantile.
    pub q95: Option<Miss>,
}

impl Truth {
    pub fn exact(marginal: &Marginal) -> Self {
        let (mean, sd) = marginal.moments();
        let quantiles = PROBABILITIES.map(|p| marginal.quantile(p));
        Self { mean, sd, quantiles, ess: [f64::INFINITY; 2], finite_moments: marginal.finite_moments() }
    }

    /// What draws with this `summary` say.
    pub fn estimated(summary: &Summary) -> Self {
        let Summary { mean, sd, q5, median, q95, ess_basic, .. } = *summary;
        Self {
            mean,
            sd,
            quantiles: [q5, median, q95],
            ess: [ess_basic, summary.least_ess()],
            finite_moments: f64::INFINITY,
        }
    }

    /// The sd in units of the normal's sd that has the same 90% interval: large for heavy tails.
    fn tail_weight(&self) -> f64 {
        self.sd / (self.quantiles[2] - self.quantiles[0]) * 3.29
    }

    /// Whether a sample mean is near enough normal to be tested.
    fn has_testable_mean(&self) -> bool {
        self.finite_moments > 3.0 && self.sd > 0.0 && (self.tail_weight() < 1.5 || self.tail_weight().is_nan())
    }

    /// The distance of the draws' centre from the truth, in posterior sds.
    pub fn centre_error(&self, chains: &[&[f64]]) -> f64 {
        let count = (chains.len() * chains[0].len()) as f64;
        if self.has_testable_mean() {
            let offset: f64 =
                chains.iter().map(|chain| crate::math::vector::sum(chain) - self.mean * chain.len() as f64).sum();
            (offset / count / self.sd).abs()
        } else {
            quantile_miss(chains, 0.5, self.quantiles[1], count).map_or(f64::NAN, |miss| miss.sds.abs())
        }
    }

    /// The errors of `chains`, whose summary is `found`. `ess` replaces the summary's where chains
    /// are too short to have one.
    pub fn errors(&self, chains: &[&[f64]], found: &Summary, ess: Option<f64>) -> Errors {
        let both = |own: f64, theirs: f64| 1.0 / (1.0 / ess.unwrap_or(own) + 1.0 / theirs);
        let miss = |error: f64, spread: f64, ess: f64| {
            Some(Miss { sds: error / self.sd, z: z_score(error / spread * ess.sqrt(), ess) })
                .filter(|miss| miss.z.is_finite())
        };
        // A sample that lacks the far tail understates its own error, and one with an outlier in it
        // errs by more than the truth's spread suggests. The larger spread covers both.
        let spread = self.sd.max(found.sd);
        let mean = miss(found.mean - self.mean, spread, both(found.ess_basic, self.ess[0]))
            .filter(|_| self.has_testable_mean());
        let kurtosis_factor = (found.mcse_sd / found.sd * found.ess_sd.sqrt()).max(0.5f64.sqrt());
        let has_testable_sd = self.has_testable_mean()
            && self.finite_moments > 8.0
            && (self.tail_weight() < 1.12 || self.tail_weight().is_nan());
        let sd = miss(found.sd - self.sd, spread * kurtosis_factor, both(found.ess_sd, self.ess[1]))
            .filter(|_| has_testable_sd);
        // The median has no ESS of its own here, and the least of the others is on the safe side.
        let quantile_ess = [found.ess_q5, found.least_ess(), found.ess_q95];
        let [q5, median, q95] = std::array::from_fn(|index| {
            let ess = both(quantile_ess[index], self.ess[1]);
            let miss = quantile_miss(chains, PROBABILITIES[index], self.quantiles[index], ess)?;
            Some(Miss { z: z_score(miss.z, ess), ..miss })
        });
        Errors { mean, sd, q5, median, q95 }
    }
}

/// How far the share of draws below the true `quantile` is from its probability `p`, for a known `ess`.
pub fn quantile_miss(chains: &[&[f64]], p: f64, quantile: f64, ess: f64) -> Option<Miss> {
    let (mut below, mut up_to, mut count) = (0, 0, 0);
    vectorized!(_ => for chain in chains {
        below += chain.iter().filter(|&&draw| draw < quantile).count();
        up_to += chain.iter().filter(|&&draw| draw <= quantile).count();
        count += chain.len();
    });
    // Draws that tie with the quantile may count on either side.
    let count = count as f64;
    let share = p.clamp(below as f64 / count, up_to as f64 / count);
    // The arcsine makes the share's variance the same, 1/(4 ESS), whatever its size.
    let t = 2.0 * (p.sqrt().asin() - share.sqrt().asin()) * ess.sqrt();
    let sds = normal_quantile(p) - normal_quantile(share.max(0.25 / count).min(1.0 - 0.25 / count));
    (t + quantile).is_finite().then_some(Miss { sds, z: t })
}

impl Errors {
    /// Each error that was measured, with its statistic's name.
    pub fn each(&self) -> impl Iterator<Item = (&'static str, Miss)> + use<> {
        let all = [
            ("mean", self.mean),
            ("sd", self.sd),
            ("5% quantile", self.q5),
            ("median", self.median),
            ("95% quantile", self.q95),
        ];
        all.into_iter().filter_map(|(name, miss)| Some((name, miss?)))
    }
}

/// The worst error among those of the named variables that is both large and beyond Monte Carlo error.
pub fn check(variables: &[(&str, Errors)]) -> Option<Finding> {
    let misses = || {
        variables.iter().flat_map(|(name, errors)| errors.each().map(move |(statistic, miss)| (name, statistic, miss)))
    };
    let tests = misses().count() as f64;
    BARS.into_iter().find_map(|(verdict, alpha, least)| {
        let large = misses().filter(|(_, statistic, miss)| miss.sds.abs() >= if *statistic == "sd" { 0.75 * least } else { least });
        let (name, statistic, Miss { sds, z }) = large.max_by(|a, b| a.2.z.abs().total_cmp(&b.2.z.abs()))?;
        let chance = beyond(z) * tests;
        let size = if statistic == "sd" { format!("{:.0}%", 100.0 * sds.abs()) } else { format!("{:.2} sd", sds.abs()) };
        let side = if sds > 0.0 { "high" } else { "low" };
        let reason = format!(
            "the {statistic} of {name} is {size} too {side} (z = {:.1}): the sampler is wrong, or it misses part of the \
             posterior; try a longer warm-up, more dispersed starts or another sampler",
            z.abs()
        );
        (chance < alpha).then_some(Finding { check: Check::Truth, verdict, reason, chance })
    })
}
