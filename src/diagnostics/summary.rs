//! One variable's summary, composed from one sort and a few sweeps over its draws.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::ess::Ess;
use super::halves::Halves;
use super::moments::{Units, largest_size, sum_of};
use super::nested::nested;
use super::ranks::Ranks;
use super::scores::ScoreCache;
use crate::math::simd::vectorized;

/// Why some of a variable's statistics are undefined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Undefined {
    /// A draw is NaN or infinite.
    NonFinite,
    /// R-hat needs 4 draws a chain, and ESS 6.
    TooFewDraws,
    /// All draws are equal.
    Constant,
    /// So many draws are equal that a tail, or the distance from the median, never varies.
    Ties,
}

impl Undefined {
    /// The reason in a word or three.
    pub fn words(self) -> &'static str {
        match self {
            Self::NonFinite => "non-finite",
            Self::TooFewDraws => "too few draws",
            Self::Constant => "constant",
            Self::Ties => "ties",
        }
    }
}

macro_rules! summary {
    ($($(#[$doc:meta])* $field:ident,)*) => {
        /// The statistics of one variable. NaN means undefined, and never converged.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub struct Summary {
            $($(#[$doc])* #[serde(with = "crate::support::number")] pub $field: f64,)*
            /// The number of distinct values; 0 if a draw is NaN.
            pub distinct: usize,
            /// Nested R-hat, once [`Summary::with_superchains`] has added it.
            #[serde(with = "crate::support::number", default = "undefined", skip_serializing_if = "is_undefined")]
            pub rhat_nested: f64,
            /// Why some statistics are NaN.
            #[serde(default, skip_serializing_if = "Option::is_none")]
            pub undefined: Option<Undefined>,
        }

        impl Summary {
            fn blank(undefined: Option<Undefined>) -> Self {
                Self { $($field: f64::NAN,)* distinct: 0, rhat_nested: f64::NAN, undefined }
            }
        }

        /// A summary as a list, in the order of its fields, for `#[serde(with)]`. It is half as long as the object.
        pub(crate) mod packed {
            use serde::{Deserialize, Deserializer, Serialize, Serializer};

            use super::{Summary, Undefined};
            use crate::support::number::Number;

            pub fn serialize<S: Serializer>(summary: &Summary, serializer: S) -> Result<S::Ok, S::Error> {
                let numbers = [$(summary.$field,)* summary.rhat_nested].map(Number);
                (numbers, summary.distinct, summary.undefined).serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Summary, D::Error> {
                let ([$(Number($field),)* Number(rhat_nested)], distinct, undefined): ([Number; 21], usize, Option<Undefined>) =
                    Deserialize::deserialize(deserializer)?;
                Ok(Summary { $($field,)* distinct, rhat_nested, undefined })
            }
        }
    };
}

summary! {
    /// The mean.
    mean,
    /// The standard deviation.
    sd,
    /// The median absolute deviation, scaled to estimate a normal's sd.
    mad,
    /// The least draw.
    min,
    /// The 5% quantile.
    q5,
    /// The median.
    median,
    /// The 95% quantile.
    q95,
    /// The greatest draw.
    max,
    /// The larger of `rhat_bulk` and `rhat_folded`.
    rhat,
    /// The ESS of the rank-normalised draws.
    ess_bulk,
    /// The smaller of `ess_q5` and `ess_q95`.
    ess_tail,
    /// The ESS of the squared deviations.
    ess_sd,
    /// The Monte Carlo standard error of the mean.
    mcse_mean,
    /// The Monte Carlo standard error of the sd.
    mcse_sd,
    /// Split R-hat of the rank-normalised draws, which compares locations.
    rhat_bulk,
    /// Split R-hat of the rank-normalised distances from the median, which compares scales.
    rhat_folded,
    /// Split R-hat of the draws themselves.
    rhat_basic,
    /// The ESS of the draws themselves.
    ess_basic,
    /// The ESS of the 5% quantile.
    ess_q5,
    /// The ESS of the 95% quantile.
    ess_q95,
}

fn undefined() -> f64 {
    f64::NAN
}

fn is_undefined(value: &f64) -> bool {
    value.is_nan()
}

impl Summary {
    /// The least of the bulk, tail and sd ESS that are defined and mean something; NaN if none does.
    pub fn least_ess(&self) -> f64 {
        let least = self.ess_bulk.min(self.ess_q5).min(self.ess_q95);
        if self.has_telling_sd() { least.min(self.ess_sd) } else { least }
    }

    /// The fourth moment over the square of the second, which is 3 for a normal.
    pub fn kurtosis(&self) -> f64 {
        1.0 + 4.0 * self.ess_sd * (self.mcse_sd / self.sd).powi(2)
    }

    /// Whether the sd and its ESS describe the draws as a whole. Under heavy tails they rest on a few draws, and
    /// with two values they say nothing that the mean does not.
    pub fn has_telling_sd(&self) -> bool {
        // One long excursion raises the kurtosis too, but hardly the sd over a normal's with the same 90% interval.
        let has_heavy_tails = self.kurtosis() > 9.0 && 3.29 * self.sd > 1.1 * (self.q95 - self.q5);
        self.distinct > 2 && self.ess_sd > 0.0 && !has_heavy_tails
    }

    /// R-hat and ESS from those of their parts that are defined, as a discrete variable needs.
    pub fn mixing(&self) -> Mixing {
        let (rhat, ess_tail) = (self.rhat_bulk.max(self.rhat_folded), self.ess_q5.min(self.ess_q95));
        Mixing { rhat, ess_bulk: self.ess_bulk, ess_tail }
    }

    /// Adds `rhat_nested` for this many `superchains` of consecutive `chains`.
    #[must_use]
    pub fn with_superchains(self, chains: &[&[f64]], superchains: usize) -> Self {
        Self { rhat_nested: nested(chains, superchains).rhat(), ..self }
    }
}

/// How well chains have mixed. Each figure is the worst of its parts that are defined.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Mixing {
    /// Rank-normalised split R-hat, plain or folded.
    #[serde(with = "crate::support::number")]
    pub rhat: f64,
    /// The bulk ESS.
    #[serde(with = "crate::support::number")]
    pub ess_bulk: f64,
    /// The ESS of the 5% or 95% quantile.
    #[serde(with = "crate::support::number")]
    pub ess_tail: f64,
}

#[derive(Default)]
struct Buffers {
    ranks: Ranks,
    scores: ScoreCache,
    halves: Halves,
    ess: Ess,
}

thread_local!(static SCRATCH: RefCell<Buffers> = RefCell::default());

/// About the most memory that a thread keeps after summarising a variable with `total_draws` over all chains.
pub fn scratch_bytes(total_draws: usize) -> usize {
    total_draws.saturating_mul(96).saturating_add(if total_draws < 1 << 15 { 2 << 20 } else { 20 << 20 })
}

/// Summarises one variable's `chains`, which have equal lengths and fewer than 2³² draws in all.
///
/// ```
/// let chains: [&[f64]; 2] = [&[1.0, 3.0, 2.0, 4.0], &[11.0, 13.0, 12.0, 14.0]];
/// let summary = mcmcbench::diagnostics::summarize(&chains);
/// assert_eq!(summary.mean, 7.5);
/// assert!(summary.rhat > 1.5);
/// ```
pub fn summarize(chains: &[&[f64]]) -> Summary {
    SCRATCH.with_borrow_mut(|scratch| {
        let mut summary = scratch.by_rank(chains);
        if summary.distinct > 0 {
            summary.mad = scratch.ranks.mad();
            scratch.add_moments(chains, &mut summary);
        }
        let has_gaps = (summary.rhat + summary.ess_tail + summary.ess_sd).is_nan();
        summary.undefined = summary.undefined.or(has_gaps.then_some(Undefined::Ties));
        summary
    })
}

/// The same as `summarize(chains).mixing()`, for less work.
pub fn mixing(chains: &[&[f64]]) -> Mixing {
    SCRATCH.with_borrow_mut(|scratch| scratch.by_rank(chains).mixing())
}

/// The same as `summarize(chains).ess_bulk`, for less work still.
pub(crate) fn ess_bulk(chains: &[&[f64]]) -> f64 {
    SCRATCH.with_borrow_mut(|scratch| scratch.by_bulk_rank(chains).ess_bulk)
}

impl Buffers {
    /// The statistics that depend only on the order of the draws.
    fn by_rank(&mut self, chains: &[&[f64]]) -> Summary {
        let mut summary = self.by_bulk_rank(chains);
        if summary.distinct < 2 || chains[0].len() < 4 {
            return summary;
        }
        let Self { ranks, scores, halves, ess } = self;
        if summary.median.is_finite() {
            ranks.score_folded(scores.get(ranked(chains)));
            summary.rhat_folded = split_scores(chains, ranks, halves);
        }
        if summary.undefined != Some(Undefined::NonFinite) {
            [summary.ess_q5, summary.ess_q95] =
                [summary.q5, summary.q95].map(|quantile| ess.of_quantile(chains, quantile, halves));
        }
        let worst = summary.mixing();
        summary.rhat = if (summary.rhat_bulk + summary.rhat_folded).is_nan() { f64::NAN } else { worst.rhat };
        summary.ess_tail = if (summary.ess_q5 + summary.ess_q95).is_nan() { f64::NAN } else { worst.ess_tail };
        summary
    }

    /// The quantiles, and the statistics of the plain ranks.
    fn by_bulk_rank(&mut self, chains: &[&[f64]]) -> Summary {
        let length = chains.first().map_or(0, |chain| chain.len());
        assert!(chains.iter().all(|chain| chain.len() == length), "chains must have equal lengths");
        assert!(u32::try_from(length * chains.len()).is_ok(), "a variable must have fewer than 2³² draws");
        let largest = largest_size(chains);
        if length == 0 || largest.is_nan() {
            return Summary::blank(Some(if length == 0 { Undefined::TooFewDraws } else { Undefined::NonFinite }));
        }
        let Self { ranks, scores, halves, ess } = self;
        ranks.sort(chains);
        let reasons = [
            (largest.is_infinite(), Undefined::NonFinite),
            (ranks.distinct() == 1, Undefined::Constant),
            (length < 6, Undefined::TooFewDraws),
        ];
        let mut summary = Summary::blank(reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason)));
        [summary.min, summary.q5, summary.q95, summary.max] = [0.0, 0.05, 0.95, 1.0].map(|p| ranks.quantile(p));
        (summary.median, summary.distinct) = (ranks.median(), ranks.distinct());
        if length < 4 || summary.distinct == 1 {
            return summary;
        }
        ranks.score(scores.get(ranked(chains)));
        summary.rhat_bulk = split_scores(chains, ranks, halves);
        summary.ess_bulk = ess.of(halves);
        summary
    }

    fn add_moments(&mut self, chains: &[&[f64]], summary: &mut Summary) {
        if summary.undefined == Some(Undefined::NonFinite) {
            summary.mean = summary.min + summary.max;
            return;
        }
        let (length, total) = (chains[0].len(), chains[0].len() * chains.len());
        let units = Units::new(self.ranks.nth(total / 2), summary.max.abs().max(summary.min.abs()));
        let total = total as f64;
        let mean = average(chains, |draw| units.apply(draw));
        let square = move |draw: f64| (units.apply(draw) - mean) * (units.apply(draw) - mean);
        let variance = average(chains, square);
        summary.mean = units.undo(mean);
        summary.sd = (variance * total / (total - 1.0)).sqrt() / units.scale;
        if length < 4 || summary.distinct == 1 {
            return;
        }
        self.halves.fill_with(chains, move |draw| units.apply(draw));
        summary.rhat_basic = self.halves.spread.rhat();
        summary.ess_basic = self.ess.of(&self.halves);
        summary.mcse_mean = summary.sd / summary.ess_basic.sqrt();
        // An even split between two values has constant squares, whatever rounding makes of them.
        if summary.distinct > 2 || summary.median == summary.min || summary.median == summary.max {
            self.halves.fill_with(chains, square);
            summary.ess_sd = self.ess.of(&self.halves);
            let spread = average(chains, |draw| (square(draw) - variance) * (square(draw) - variance));
            summary.mcse_sd = (spread / (4.0 * variance * summary.ess_sd)).sqrt() / units.scale;
        }
    }
}

/// The number of draws that are left after splitting.
fn ranked(chains: &[&[f64]]) -> usize {
    chains[0].len() / 2 * 2 * chains.len()
}

/// Fills `halves` with the latest scores of `chains`, and returns their R-hat.
fn split_scores(chains: &[&[f64]], ranks: &Ranks, halves: &mut Halves) -> f64 {
    halves.fill(chains, |chain, start, half| ranks.write_scores(chain * chains[0].len() + start, half));
    halves.spread.rhat()
}

/// The mean of `f(draw)` over all chains.
fn average(chains: &[&[f64]], f: impl Fn(f64) -> f64 + Copy) -> f64 {
    let mut sum = 0.0;
    vectorized!(simd => {
        for chain in chains {
            sum += sum_of(simd, chain, f);
        }
    });
    sum / (chains.len() * chains[0].len()) as f64
}
