//! What the checks can find.

use serde::{Deserialize, Serialize};

use super::thresholds::{FAIL_CHANCE, OVERSTATED_CHANCE, WARN_CHANCE, WRONG_CHANCE};
use crate::measure::Obstacle;
use crate::measure::movement::{Copies, Stay};

/// Whether draws can be trusted, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Nothing was found wrong.
    Pass,
    /// Usable with care.
    Warn,
    /// Not to be trusted.
    Fail,
}

impl Verdict {
    /// The worst verdict among `findings`.
    pub fn of(findings: &[Finding]) -> Self {
        findings.iter().map(|finding| finding.verdict).max().unwrap_or(Self::Pass)
    }
}

/// The kinds of trouble that are looked for, the most basic first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// A draw is NaN or infinite.
    NonFinite,
    /// The chains are too short to judge.
    TooShort,
    /// A chain does not move.
    Stuck,
    /// Chains are copies of each other.
    Copies,
    /// Hamiltonian trajectories diverged.
    Divergences,
    /// The chains disagree.
    Rhat,
    /// A variable misses its known posterior.
    Truth,
    /// The variables together miss exact or reference draws.
    Joint,
    /// The model's own density and gradient contradict the draws.
    Score,
    /// The draws differ from another setting's.
    Agreement,
    /// The errors are larger than the ESS predicts.
    Dispersion,
    /// The effective sample size is small.
    Ess,
    /// Trees were cut off.
    TreeDepth,
    /// The energy moves slowly.
    Energy,
    /// Superchains share one start, which hides its pull.
    OneStart,
    /// A program's own time cannot be true.
    ReportedTime,
    /// A program's own count of evaluations cannot be true.
    ReportedCount,
}

impl Check {
    /// Whether it shows that draws miss the posterior.
    pub fn shows_wrong(self) -> bool {
        matches!(self, Self::Truth | Self::Joint | Self::Score)
    }

    /// The worst verdict that its evidence can earn with this `chance`.
    pub(super) fn verdict_by(self, chance: f64) -> Verdict {
        match chance {
            _ if chance < if self.shows_wrong() { WRONG_CHANCE } else { FAIL_CHANCE } => Verdict::Fail,
            _ if chance < if self == Self::Dispersion { OVERSTATED_CHANCE } else { WARN_CHANCE } => Verdict::Warn,
            _ => Verdict::Pass,
        }
    }
}

/// Why a setting does not pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It is sound so far, but has too few effective draws.
    Short,
    /// It is shown to miss the posterior.
    Wrong,
    /// It has divergences, stuck or disagreeing chains, or impossible reports.
    Unsound,
    /// A run failed or timed out.
    Error,
}

/// What a setting can be checked by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// R-hat, ESS and movement.
    Convergence,
    /// The sampler's record of divergences.
    Divergences,
    /// The exact posterior.
    Exact,
    /// The model's `reference`.
    Reference,
    /// The model's gradient.
    Score,
    /// Other settings.
    Others,
}

/// A check that could not be made.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Unchecked {
    /// The score check, with the name of the parameter that the obstacle concerns.
    Score(Obstacle, Option<String>),
    /// Whatever is measured against the truth, which has changed since.
    ChangedTruth,
    /// The checks that results of format 1 have no measurements for.
    OldFormat,
}

/// One thing found wrong. Each check gives at most one, for its worst case.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// The check that found it.
    pub check: Check,
    /// How bad it is.
    pub verdict: Verdict,
    /// A bound on how often right draws give a finding this bad; 0 for one that is not put down to chance.
    pub chance: f64,
    pub(crate) trouble: Trouble,
}

/// The worst variable with some trouble, and how many others have it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Culprit {
    pub name: String,
    pub others: usize,
}

/// What was seen.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Trouble {
    /// Something about one variable's convergence.
    Variable(Culprit, Symptom),
    TooShort {
        draws: usize,
    },
    NothingMoves,
    Copies(Copies),
    OneStart,
    Divergences {
        count: usize,
        transitions: usize,
        interval: [f64; 2],
        tolerance: f64,
    },
    SaturatedTrees {
        count: usize,
        transitions: usize,
    },
    LowEnergy {
        e_bfmi: f64,
        chain: usize,
    },
    Misses {
        worst: Tested,
        /// The tests with the largest z-scores, whatever the size of their errors.
        largest: Vec<Tested>,
    },
    ImpossibleDraws {
        count: usize,
        draws: usize,
    },
    OverstatedEss {
        variable: String,
        factor: f64,
        witness: Witness,
    },
    Differs(Difference),
    ImpossibleTime {
        reported: f64,
        measured: f64,
        iterations: f64,
    },
    ImpossibleCount {
        reported: u64,
        iterations: f64,
    },
    /// A finding of results format 1, which saved its words.
    Recorded(String),
}

/// One variable's trouble with convergence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Symptom {
    NonFinite {
        count: usize,
        draws: usize,
    },
    Stuck {
        stay: Stay,
        length: usize,
    },
    /// It has one value, and is known to be no constant.
    Frozen,
    Rhat(f64),
    NestedRhat {
        found: f64,
        expected: f64,
    },
    LowEss {
        kind: EssKind,
        ess: f64,
        wanted: f64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EssKind {
    Bulk,
    Tail,
    Sd,
    AcrossChains,
}

/// What can be compared with its true value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Statistic {
    Mean,
    Sd,
    /// By its place among the compared probabilities.
    Quantile(usize),
    Mad,
    Skew,
    Tails,
    Correlation,
    /// A correlation that involves a distance from the median.
    Curvature,
    LogDensity,
}

/// What shows the errors that an ESS should predict.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Witness {
    Chains,
    Replicates,
    Truth,
}

/// How two sets of runs differ on the posterior.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Difference {
    pub statistic: Statistic,
    pub variable: String,
    pub own: f64,
    pub theirs: f64,
    /// The label of the other setting.
    pub other: String,
    pub z: f64,
    pub chance: f64,
}

impl Finding {
    /// A finding that is not put down to chance.
    pub(super) fn certain(check: Check, verdict: Verdict, trouble: Trouble) -> Self {
        Self { check, verdict, chance: 0.0, trouble }
    }

    /// What is left of it as the worst of this many `tries`.
    pub(super) fn among(&self, tries: usize) -> Option<Self> {
        let chance = self.chance * tries as f64;
        let verdict = self.verdict.min(self.check.verdict_by(chance));
        (verdict != Verdict::Pass).then(|| Self { verdict, chance, ..self.clone() })
    }

    /// Puts the worst first, and the most basic first among equals.
    pub(crate) fn sort(findings: &mut [Self]) {
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.check));
    }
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

/// The error of a statistic of no variable in particular, of one, or of two.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tested {
    pub statistic: Statistic,
    pub variables: Vec<String>,
    pub miss: Miss,
}
