//! Checks the variables together against exact or reference draws: their dependence, the log density, and errors
//! that many of them share.

use super::evidence::{Pool, Subject, Tests, Uncertainty};
use super::finding::Statistic;
use super::thresholds::least;
use super::truth::of_ess;
use super::{Check, Conditions, Finding, Measured};
use crate::measure::joint::{Joint, pairs};
use crate::measure::{LogDensity, Truth};

/// A bound on the sd of the product of two standardised variables whose tails are pulled in.
const PRODUCT_SPREAD: f64 = 1.5;
/// A shared error is tested among at least so many variables, which are at least this share of all.
const FEWEST_SHARING: (usize, f64) = (8, 0.75);

/// The worst joint error of `runs` together, whose ESS is `overstated` by this factor.
pub fn check(runs: &[&Measured], conditions: &Conditions, overstated: f64) -> Option<Finding> {
    let mut tests = Tests::default();
    if let Some(known) = &conditions.known.joint {
        dependence(runs, conditions, known, overstated, &mut tests);
    }
    if let Some(known) = conditions.known.log_density {
        let own = runs.iter().filter_map(|run| run.details.log_density);
        let errors = own.map(|own| ((own.mean - known.mean) / known.sd, of_log_density(own, known.sd)));
        let miss = Pool::from_iter(errors).miss(of_log_density(known, known.sd));
        tests.add(Subject::all(Statistic::LogDensity), miss, least::LOG_DENSITY);
    }
    shared(runs, conditions, Statistic::Mean, &mut tests);
    shared(runs, conditions, Statistic::Sd, &mut tests);
    tests.finding(Check::Joint, |index| runs[0].name(index))
}

/// Of a mean log density, in this `unit`.
pub fn of_log_density(log_density: LogDensity, unit: f64) -> Uncertainty {
    Uncertainty { error: log_density.error / unit, df: log_density.batches as f64 - 1.0 }
}

fn dependence(runs: &[&Measured], conditions: &Conditions, known: &Joint, overstated: f64, tests: &mut Tests) {
    for (index, pair) in pairs(runs[0].details.variables.len()).enumerate() {
        let known_ess = pair.map(|variable| conditions.known.truth(variable).map_or(f64::INFINITY, |truth| truth.ess));
        let known_error = of_ess(PRODUCT_SPREAD, known_ess[0].min(known_ess[1]).min(known.draws as f64));
        let mut test = |statistic, value: &dyn Fn(&Joint) -> Option<f64>| {
            let error = |run: &&Measured| {
                let (own, [one, other]) = (run.details.joint.as_ref()?, pair.map(|variable| run.judged(variable)));
                let ess = conditions.ess(one?.summary.least_ess().min(other?.summary.least_ess())) / overstated;
                Some((value(own)? - value(known)?, of_ess(PRODUCT_SPREAD, ess.min(own.draws as f64))))
            };
            let miss = Pool::from_iter(runs.iter().filter_map(error)).miss(known_error);
            tests.add(Subject::two(statistic, pair), miss, least::CORRELATION);
        };
        test(Statistic::Correlation, &|joint| Some(joint.correlations.get(index)?.0));
        for part in (0..3).filter(|_| index < known.curvatures.len()) {
            test(Statistic::Curvature, &|joint| Some(joint.curvatures.get(index)?[part].0));
        }
    }
}

/// Tests the error of the mean or of the sd, averaged over the variables.
fn shared(runs: &[&Measured], conditions: &Conditions, statistic: Statistic, tests: &mut Tests) {
    let (known, is_sd) = (conditions.known, statistic == Statistic::Sd);
    // A summary's rounding could be shared by many variables.
    let is_testable = |truth: &Truth| {
        (truth.is_exact || known.has_reference_draws)
            && if is_sd { truth.has_testable_sd() } else { truth.has_testable_mean() }
    };
    let truths = Vec::from_iter(
        (0..known.truths.len())
            .filter_map(|index| Some((index, known.truth(index).filter(|truth| is_testable(truth))?))),
    );
    let coverage = truths.len() as f64 / runs[0].constants.iter().filter(|&&is_constant| !is_constant).count() as f64;
    if truths.len() < FEWEST_SHARING.0 || coverage < FEWEST_SHARING.1 {
        return;
    }
    let uncertainty = |joint: &Joint| {
        let error = if is_sd { joint.shared_errors[1].0 / 2.0 } else { joint.shared_errors[0].0 };
        Uncertainty { error: error / coverage.min(1.0), df: joint.batches as f64 - 1.0 }
    };
    let average = |run: &&Measured| {
        let error = |&(index, truth): &(usize, &Truth)| {
            let summary = &run.judged(index)?.summary;
            Some(if is_sd { summary.sd / truth.sd - 1.0 } else { (summary.mean - truth.mean) / truth.sd })
        };
        Some((
            truths.iter().filter_map(error).sum::<f64>() / truths.len() as f64,
            uncertainty(run.details.joint.as_ref()?),
        ))
    };
    let known_error = known.joint.as_ref().filter(|_| known.has_reference_draws).map_or(Uncertainty::NONE, uncertainty);
    // An estimated sd is biased by about one over its ESS, and every variable shares that.
    let least_ess = runs
        .iter()
        .filter_map(|run| Some(conditions.ess(run.least_ess()?.1)))
        .chain(truths.iter().map(|(_, truth)| truth.ess));
    let bias = 2.0 / least_ess.fold(f64::INFINITY, f64::min);
    let least = if is_sd { least::SHARED * least::SPREAD + bias } else { least::SHARED * least::SHIFT };
    tests.add(Subject::all(statistic), Pool::from_iter(runs.iter().filter_map(average)).miss(known_error), least);
}
