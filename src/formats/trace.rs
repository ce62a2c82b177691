//! What a sampler records at each draw, beside the variables.

use std::collections::BTreeMap;

/// One thing that a sampler records, in the order of Stan's columns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TraceColumn {
    /// The log density, up to a constant.
    LogDensity,
    /// The probability of acceptance.
    Acceptance,
    /// The leapfrog step size.
    StepSize,
    /// The doublings of the trajectory.
    TreeDepth,
    /// The leapfrog steps.
    Leapfrogs,
    /// 1 if the trajectory diverged.
    Divergent,
    /// The Hamiltonian.
    Energy,
    /// 1 if the tree was cut off at its greatest depth.
    Saturated,
    /// 1 during warm-up.
    Warmup,
}

impl TraceColumn {
    /// The name of its column: Stan's, where Stan has one.
    pub const fn column(self) -> &'static str {
        match self {
            Self::LogDensity => "lp__",
            Self::Acceptance => "accept_stat__",
            Self::StepSize => "stepsize__",
            Self::TreeDepth => "treedepth__",
            Self::Leapfrogs => "n_leapfrog__",
            Self::Divergent => "divergent__",
            Self::Energy => "energy__",
            Self::Saturated => "saturated__",
            Self::Warmup => "warmup__",
        }
    }

    /// Whether it is only ever 0 or 1.
    pub(crate) fn is_flag(self) -> bool {
        matches!(self, Self::Divergent | Self::Saturated | Self::Warmup)
    }
}

/// The statistics that one chain has, each with a value for every row.
pub type Trace = BTreeMap<TraceColumn, Vec<f64>>;
