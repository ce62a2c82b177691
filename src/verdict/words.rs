//! Findings as sentences.

use std::fmt;

use super::finding::{Culprit, Difference, EssKind, Statistic, Symptom, Tested, Witness};
use super::thresholds::{LEAST_E_BFMI, RHAT_WANTED, SHORTEST_CHAIN};
use super::{Basis, Cause, Check, Finding, Miss, Trouble, Unchecked, Verdict};
use crate::measure::Obstacle;
use crate::measure::movement::Copies;
use crate::measure::truth::PROBABILITIES;
use crate::support::text::{amount, counted, duration, fixed, significant};

impl Verdict {
    /// The word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Warn => "warn",
            Self::Fail => "fail",
        }
    }
}

impl Cause {
    /// The word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Short => "short",
            Self::Wrong => "wrong",
            Self::Unsound => "unsound",
            Self::Error => "error",
        }
    }
}

impl Basis {
    /// What it is, as in "checked by the exact posterior".
    pub fn words(self) -> &'static str {
        match self {
            Self::Convergence => "convergence",
            Self::Divergences => "divergences",
            Self::Exact => "the exact posterior",
            Self::Reference => "the reference",
            Self::Score => "the model's gradient",
            Self::Others => "other settings",
        }
    }
}

impl Check {
    /// The trouble in a few words, as in "divergences in 4 of 5 replicates".
    pub fn trouble(self) -> &'static str {
        match self {
            Self::NonFinite => "non-finite draws",
            Self::TooShort => "too few draws",
            Self::Stuck => "stuck chains",
            Self::Copies => "identical chains",
            Self::Divergences => "divergences",
            Self::Rhat => "high R-hat",
            Self::Truth => "wrong posterior",
            Self::Joint => "wrong joint posterior",
            Self::Score => "wrong posterior by the score check",
            Self::Agreement => "it disagrees with another setting on the posterior",
            Self::Dispersion => "an ESS that its errors contradict",
            Self::Ess => "low ESS",
            Self::TreeDepth => "saturated tree depth",
            Self::Energy => "low E-BFMI",
            Self::OneStart => "one start for all superchains",
            Self::ReportedTime => "a reported time that cannot be true",
            Self::ReportedCount => "a reported count that cannot be true",
        }
    }
}

impl Finding {
    /// What was seen and what to try, in plain words.
    pub fn reason(&self) -> String {
        self.remedy().map_or_else(|| self.seen(), |remedy| format!("{}; {remedy}", self.seen()))
    }

    /// What was seen.
    pub(crate) fn seen(&self) -> String {
        let share = |count: usize, transitions: usize| percent(count as f64 / transitions as f64);
        match &self.trouble {
            Trouble::Variable(culprit, symptom) => format!("{culprit}: {symptom}"),
            Trouble::TooShort { draws } => {
                format!("too few draws to judge: {draws} a chain, where ESS needs {SHORTEST_CHAIN}")
            }
            Trouble::NothingMoves => "nothing moves: every variable is constant".into(),
            Trouble::Copies(Copies { chains: [one, other], are_whole }) => {
                let verb = if *are_whole { "are" } else { "become" };
                format!("chains {one} and {other} {verb} identical, so R-hat and ESS flatter them")
            }
            Trouble::OneStart => {
                "all superchains start at one point, so nested R-hat cannot show whether they have forgotten it".into()
            }
            &Trouble::Divergences { count, transitions, interval, tolerance } => {
                let ([low, high], share) = (interval.map(percent), share(count, transitions));
                let share = match tolerance {
                    0.0 => share,
                    _ => format!("{share}, or {low} to {high}, where {} is tolerated", percent(tolerance)),
                };
                format!(
                    "{count} of {transitions} transitions ({share}) were divergent, so part of the posterior may be missed"
                )
            }
            &Trouble::SaturatedTrees { count, transitions } => {
                format!(
                    "{count} of {transitions} transitions ({}) hit the greatest tree depth",
                    share(count, transitions)
                )
            }
            Trouble::LowEnergy { e_bfmi, chain } => {
                format!(
                    "E-BFMI is {e_bfmi:.2} in chain {chain}, under {LEAST_E_BFMI}, so the tails are explored slowly"
                )
            }
            Trouble::Misses { worst: Tested { statistic, variables, miss }, .. } => format!(
                "{}{} (z = {:.1}): the sampler is wrong, or it misses part of the posterior",
                if self.check == Check::Score { "by the model's gradient, " } else { "" },
                missed(*statistic, variables, *miss, self.check),
                miss.z.abs()
            ),
            Trouble::ImpossibleDraws { count, draws } => {
                format!("{count} of {draws} draws lie where the model has no density: the sampler is wrong")
            }
            Trouble::OverstatedEss { variable, factor, witness } => {
                let seen = match witness {
                    Witness::Chains => "the halves of its chains differ",
                    Witness::Replicates => "its replicates differ",
                    Witness::Truth => "its means miss the exact one",
                };
                let factor = significant(*factor, 2);
                format!("`{variable}`: {seen} as if the ESS were {factor} times smaller, so it is not ranked on")
            }
            Trouble::Differs(difference) => format!("{difference} for {}, so one of them is wrong", difference.other),
            &Trouble::ImpossibleTime { reported, measured, iterations } => format!(
                "it reports {} for {} iterations, and its processes had {} of CPU time",
                duration(reported),
                amount(iterations),
                duration(measured)
            ),
            Trouble::ImpossibleCount { reported, iterations } => {
                format!("it reports {reported} evaluations for {iterations} iterations")
            }
            Trouble::Recorded(words) => words.clone(),
        }
    }

    /// What to try, knowing nothing of the model or the sampler.
    fn remedy(&self) -> Option<&'static str> {
        Some(match &self.trouble {
            Trouble::Variable(_, Symptom::NonFinite { .. }) => {
                "look for overflow or an invalid operation, or leave the variable out"
            }
            Trouble::Variable(_, Symptom::Stuck { .. }) | Trouble::NothingMoves => {
                "try a smaller step or another start"
            }
            Trouble::Variable(_, Symptom::Frozen) => "try another step or start",
            Trouble::Variable(_, Symptom::Rhat(_)) => "run longer, warm-up included, or look for separate modes",
            Trouble::Variable(_, Symptom::NestedRhat { .. }) => "lengthen the warm-up",
            Trouble::Variable(_, Symptom::LowEss { .. }) => "take more draws, or use a sampler that mixes faster",
            Trouble::TooShort { .. } => "run longer chains, or group many short ones into superchains",
            Trouble::Copies(_) => "give each chain its own seed, and each file once",
            Trouble::OneStart => "leave out `init`, give one start for each, or give a `reference`",
            Trouble::Divergences { .. } => "raise the target acceptance rate, or reparameterise the model",
            Trouble::SaturatedTrees { .. } => "raise it, use a dense or low-rank metric, or rescale the model",
            Trouble::LowEnergy { .. } => "reparameterise the model",
            Trouble::Misses { .. } => "try a longer warm-up, more dispersed starts or another sampler",
            Trouble::OverstatedEss { .. } => {
                "write each chain or walker's draws in their own order, and keep chains independent"
            }
            Trouble::Differs(_) => "give the model a `reference` to find which",
            Trouble::ImpossibleTime { .. } => "report CPU seconds, read once the work has really ended",
            Trouble::ImpossibleCount { .. } => "count warm-up and thinned iterations too",
            Trouble::ImpossibleDraws { .. } | Trouble::Recorded(_) => return None,
        })
    }
}

fn percent(share: f64) -> String {
    format!("{}%", significant(100.0 * share, if share < 0.1 { 2 } else { 3 }))
}

/// What is off, and by how much.
fn missed(statistic: Statistic, variables: &[String], Miss { sds: size, .. }: Miss, check: Check) -> String {
    let side = if size > 0.0 { "high" } else { "low" };
    let by = match statistic {
        // An identity reads as an error of that size only while the error is small.
        _ if check == Check::Score && size.abs() > 1.0 => "is far off".into(),
        Statistic::Sd => format!("is {} too {side}", percent(size.abs())),
        Statistic::Skew | Statistic::Tails | Statistic::Curvature => "is wrong".into(),
        Statistic::Correlation => format!("is {} too {side}", significant(size.abs(), 2)),
        _ => format!("is {} sd too {side}", significant(size.abs(), 2)),
    };
    match variables {
        [] if statistic == Statistic::LogDensity => format!("the {statistic} {by}"),
        [] => format!("on average over the variables, the {statistic} {by}"),
        [only] => format!("the {statistic} of `{only}` {by}"),
        [one, other, ..] => format!("the {statistic} of `{one}` and `{other}` {by}"),
    }
}

impl Finding {
    /// The clearest errors behind it, each with what it is of.
    pub(crate) fn evidence(&self) -> Vec<(String, Miss)> {
        let Trouble::Misses { largest, .. } = &self.trouble else { return Vec::new() };
        let subject = |Tested { statistic, variables, .. }: &Tested| match variables[..] {
            [] if *statistic == Statistic::LogDensity => statistic.to_string(),
            [] => format!("{statistic}, on average"),
            _ => format!("{statistic} of {}", variables.join(" and ")),
        };
        largest.iter().map(|tested| (subject(tested), tested.miss)).collect()
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Mean => "mean",
            Self::Sd => "sd",
            Self::Quantile(place) if PROBABILITIES[place] == 0.5 => "median",
            Self::Quantile(place) => return write!(f, "{}% quantile", (1000.0 * PROBABILITIES[place]).round() / 10.0),
            Self::Mad => "mad",
            Self::Skew => "skew",
            Self::Tails => "shape",
            Self::Correlation => "correlation",
            Self::Curvature => "nonlinear dependence",
            Self::LogDensity => "mean log density",
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { statistic, variable, z, .. } = self;
        // Enough digits to show the difference.
        let digits = 4.max(2 + (self.own.abs() / (self.own - self.theirs).abs()).log10().clamp(0.0, 12.0) as usize);
        let [own, theirs] = [self.own, self.theirs].map(|value| significant(value, digits));
        let of = if variable.is_empty() { String::new() } else { format!(" of `{variable}`") };
        write!(f, "the {statistic}{of} is {own} against {theirs} (z = {z:.1})")
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.name)?;
        if self.others > 0 { write!(f, " (and {})", counted(self.others, "other variable")) } else { Ok(()) }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NonFinite { count, draws } => write!(f, "{count} of {draws} draws missing or non-finite"),
            Self::Stuck { stay, .. } if stay.surprise.is_infinite() => {
                f.write_str("stuck, as every chain stays at one value, and the values differ")
            }
            Self::Stuck { stay, length } => {
                write!(f, "stuck, as chain {} stays at one value for {} of its {length} draws", stay.chain, stay.draws)
            }
            Self::Frozen => f.write_str("stuck, as it is no constant and has one value in every draw"),
            Self::Rhat(rhat) => {
                let rhat = fixed(rhat, if rhat < RHAT_WANTED + 0.001 { 4 } else { 3 });
                write!(f, "R-hat is {rhat}, over {RHAT_WANTED}, so the chains have not mixed")
            }
            Self::NestedRhat { found, expected } => {
                write!(
                    f,
                    "nested R-hat is {} where {expected:.3} is expected, so the starts still show",
                    fixed(found, 3)
                )
            }
            Self::LowEss { kind, ess, wanted } => {
                let name = match kind {
                    EssKind::Bulk => "bulk ESS",
                    EssKind::Tail => "tail ESS",
                    EssKind::Sd => "sd ESS",
                    EssKind::AcrossChains => "ESS across chains",
                };
                write!(f, "{name} is {}, under {wanted}", ess.round().min(wanted - 1.0))
            }
        }
    }
}

impl fmt::Display for Unchecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (obstacle, parameter) = match self {
            Self::Score(obstacle, parameter) => (obstacle, parameter.as_deref().unwrap_or_default()),
            Self::ChangedTruth => {
                return f.write_str(
                    "the reference has changed since its runs were measured, so its quantiles, error curves and \
                     burn-in are not checked against it; --fresh measures them",
                );
            }
            Self::OldFormat => {
                return f.write_str("its runs were saved by version 0.1, which made no score or joint checks");
            }
        };
        f.write_str("the score check does not apply, as ")?;
        match obstacle {
            Obstacle::NoGradient => f.write_str("the model has no gradient"),
            Obstacle::NoInverse => f.write_str("the model's variables do not determine its parameters"),
            Obstacle::MissingVariables => f.write_str("the sampler does not write all of the model's parameters"),
            Obstacle::NoRoom => f.write_str("`variables` keeps too few of so many parameters"),
            Obstacle::TooFewDraws => f.write_str("there are too few effective draws"),
            Obstacle::Refused(words) => write!(f, "the model refuses a draw: {words}"),
            Obstacle::OnEdge => f.write_str("many draws lie on a bound"),
            Obstacle::Impossible { .. } => f.write_str("some draws have no density"),
            Obstacle::Jump => f.write_str("the density jumps"),
            Obstacle::Bound => f.write_str("the density ends at a bound that the model does not declare"),
            Obstacle::WrongGradient(_) => {
                write!(f, "the model's gradient is wrong: in `{parameter}` it is not the slope of the log density")
            }
        }
    }
}
