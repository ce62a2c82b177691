//! Checks draws by the model's own gradient, with no reference.

use super::evidence::{Pool, Subject, Tests, Uncertainty};
use super::finding::Statistic;
use super::thresholds::least;
use super::{Check, Conditions, Finding, Measured, Trouble, Unchecked, Verdict};
use crate::measure::score::{Identities, pairs};
use crate::measure::{Estimate, Obstacle};

/// What the identities of one parameter test, and the least error that counts.
const OF_PARAMETER: [(Statistic, f64); 4] = [
    (Statistic::Mean, least::SHIFT),
    (Statistic::Sd, least::SPREAD),
    (Statistic::Skew, least::SHAPE),
    (Statistic::Tails, least::SHAPE),
];
const SHARED: [(Statistic, f64); 3] = [OF_PARAMETER[0], OF_PARAMETER[1], OF_PARAMETER[3]];

fn obstacles<'a>(runs: &[&'a Measured]) -> impl Iterator<Item = &'a Obstacle> {
    runs.iter().filter_map(|run| run.details.score.as_ref()?.as_ref().err())
}

/// Why the check does not apply to `runs`, if it does not. What one replicate finds of the model holds for all.
pub fn unchecked(runs: &[&Measured], conditions: &Conditions) -> Option<Unchecked> {
    let is_the_models =
        |obstacle: &&Obstacle| matches!(obstacle, Obstacle::Jump | Obstacle::Bound | Obstacle::WrongGradient(_));
    let is_measured =
        runs.iter().any(|run| matches!(run.details.score, Some(Ok(_) | Err(Obstacle::Impossible { .. }))));
    let obstacle = obstacles(runs).find(is_the_models).or(obstacles(runs).next().filter(|_| !is_measured))?;
    let parameter = match obstacle {
        Obstacle::WrongGradient(parameter) => conditions.known.parameters.get(*parameter).cloned(),
        _ => None,
    };
    Some(Unchecked::Score(obstacle.clone(), parameter))
}

/// The draws of `runs` that the posterior rules out, if there are many.
pub fn impossible_draws(runs: &[&Measured]) -> Option<Finding> {
    obstacles(runs).find_map(|obstacle| match *obstacle {
        Obstacle::Impossible { count, draws } => {
            Some(Finding::certain(Check::Score, Verdict::Fail, Trouble::ImpossibleDraws { count, draws }))
        }
        _ => None,
    })
}

/// The clearest violation by `runs` together.
pub fn check(runs: &[&Measured], conditions: &Conditions) -> Option<Finding> {
    let measured = Vec::from_iter(runs.iter().filter_map(|run| run.details.score.as_ref()?.as_ref().ok()));
    let (dimension, mut tests) = (measured.first()?.parameters.len(), Tests::default());
    let mut test = |subject, least, identity: &dyn Fn(&Identities) -> Option<&Estimate>| {
        let estimates = measured.iter().filter_map(|identities| {
            let &Estimate { value, error } = identity(identities)?;
            Some((value, Uncertainty { error, df: identities.batches as f64 - 1.0 }))
        });
        tests.add(subject, Pool::from_iter(estimates).miss(Uncertainty::NONE), least);
    };
    for parameter in 0..dimension {
        for (which, (statistic, least)) in OF_PARAMETER.into_iter().enumerate() {
            test(Subject::one(statistic, parameter), least, &|identities| {
                identities.parameters.get(parameter)?.get(which)
            });
        }
    }
    for (index, pair) in pairs(dimension).enumerate() {
        test(Subject::two(Statistic::Correlation, pair), least::CORRELATION, &|identities| identities.pairs.get(index));
    }
    let part = (dimension as f64).sqrt().recip().max(least::SHARED);
    for (which, (statistic, least)) in SHARED.into_iter().enumerate().filter(|_| dimension > 1) {
        test(Subject::all(statistic), part * least, &|identities| identities.shared.get(which));
    }
    tests.finding(Check::Score, |parameter| conditions.known.parameters.get(parameter).cloned().unwrap_or_default())
}
