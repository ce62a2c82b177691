//! Turns a run's draws into the numbers that are saved. Nothing here judges them.
//!
//! These types are part of the results format. `tests/data/format2` holds them to it.

pub(crate) mod burn_in;
mod costs;
pub(crate) mod curve;
mod ensemble;
mod estimate;
pub(crate) mod joint;
pub(crate) mod movement;
mod obstacle;
mod points;
pub(crate) mod score;
mod smoothness;
mod spacing;
pub(crate) mod truth;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use burn_in::{BurnIn, CrossSection};
pub use costs::{Evaluations, Measures, Phases, Trajectories};
pub use curve::{Bias, CurvePoint};
pub(crate) use ensemble::Dependence;
pub(crate) use estimate::Estimate;
pub(crate) use obstacle::Obstacle;
pub(crate) use points::{LogDensity, Points};
pub(crate) use spacing::Spacing;
pub(crate) use truth::{Known, Truth};

use crate::diagnostics::{Nested, Summary, Undefined, nested, summarize};
use joint::Joint;
use movement::{Copies, Disagreement, Stay};
use score::Identities;
use truth::Shares;

/// The large part of a run's measurements, which is read only when it is needed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    /// Each kept variable.
    pub variables: IndexMap<String, Variable>,
    /// The worst figures of any variable at growing lengths, up to the whole run.
    pub curve: Vec<CurvePoint>,
    /// When the chains had forgotten their starts, if there are enough chains to tell.
    pub burn_in: Option<BurnIn>,
    /// The fingerprint of the truth that the variables' shares, the curve's errors and the burn-in were measured
    /// against. All else holds whatever the truth is.
    pub(crate) against: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) disagreement: Option<Disagreement>,
    pub(crate) copies: Option<Copies>,
    pub(crate) joint: Option<Joint>,
    pub(crate) log_density: Option<LogDensity>,
    pub(crate) score: Option<Result<Identities, Obstacle>>,
}

/// One variable of one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// Its statistics.
    #[serde(with = "crate::diagnostics::packed")]
    pub summary: Summary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) non_finite: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stay: Option<Stay>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) nested: Option<Nested>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shares: Option<Shares>,
}

impl Variable {
    /// Measures one variable's `chains`, which are this many `superchains`.
    pub(crate) fn new(chains: &[&[f64]], superchains: Option<usize>, truth: Option<&Truth>) -> Self {
        let mut variable = Self::summarized(chains, summarize(chains), superchains);
        variable.summary.rhat_nested = variable.nested.map_or(f64::NAN, |nested| nested.rhat());
        Self { shares: truth.map(|truth| truth.shares(chains)), ..variable }
    }

    /// Adds to the `summary` of `chains` what the convergence checks need besides.
    pub(crate) fn summarized(chains: &[&[f64]], summary: Summary, superchains: Option<usize>) -> Self {
        let count_non_finite = || chains.iter().copied().flatten().filter(|draw| !draw.is_finite()).count();
        Self {
            non_finite: (summary.undefined == Some(Undefined::NonFinite)).then(count_non_finite),
            stay: (summary.distinct > 1).then(|| movement::longest_stay(chains)).flatten(),
            nested: superchains.map(|count| nested(chains, count)),
            shares: None,
            summary,
        }
    }
}

/// Which variables with these `summaries` are one constant, exactly or up to rounding.
///
/// Rounding leaves either a spread that is tiny beside the value or, as in a sum that is 0 on paper, a few
/// values that are tiny beside the other variables. A variable that is merely small has as many values as any.
pub(crate) fn constants<'a>(summaries: impl Iterator<Item = &'a Summary> + Clone) -> Vec<bool> {
    let size = |summary: &Summary| summary.min.abs().max(summary.max.abs());
    let largest = summaries.clone().map(size).filter(|size| size.is_finite()).fold(0.0, f64::max);
    let most_values = summaries.clone().map(|summary| summary.distinct).max().unwrap_or(0);
    let is_constant = |summary: &Summary| {
        let is_residue = size(summary) <= (1e-11 * largest).min(1e-3) && 2 * summary.distinct <= most_values;
        summary.undefined != Some(Undefined::NonFinite)
            && (summary.max - summary.min <= 64.0 * f64::EPSILON * size(summary) || is_residue)
    };
    summaries.map(is_constant).collect()
}
