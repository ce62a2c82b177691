//! Judges one run by itself.

use std::collections::HashSet;

use super::convergence::{Judge, Shape};
use super::finding::{Culprit, Symptom, Witness};
use super::needed::{Needed, needed};
use super::thresholds::{APART, ESS_FAILING, RHAT_DISAGREEING};
use super::{Check, Conditions, Errors, Finding, Measured, Trouble, Verdict};
use super::{dispersion, joint, reports, score, trajectories, truth};
use crate::diagnostics::Mixing;
use crate::measure::BurnIn;
use crate::measure::curve::draws_to_low_bias;

/// What one finished run's measurements say. NaN means undefined.
#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    /// What the checks found, the worst first.
    pub findings: Vec<Finding>,
    /// The largest R-hat, and the least bulk and tail ESS, of any variable.
    pub worst: Mixing,
    /// Whether the chains disagree by far more than each one's own slowness explains, as in separate modes.
    pub are_chains_apart: bool,
    /// The least bulk, tail or sd ESS of any variable. This is what is ranked on.
    pub min_ess: f64,
    /// The variable that has it.
    pub worst_variable: Option<String>,
    /// The largest error of a first or second moment against the truth, in sds.
    pub max_error: f64,
    /// The gradients, warm-up included, after which the squared bias of every second moment stays under 0.01.
    pub gradients_to_low_bias: Option<f64>,
    /// What it takes to reach R-hat 1.01 and ESS 400.
    pub needed: Option<Needed>,
    /// When the chains had forgotten their starts, if there are enough chains to tell.
    pub burn_in: Option<BurnIn>,
}

/// Judges `run`. The score check is left out unless it `applies` to the model.
pub fn judge_run(run: &Measured, conditions: &Conditions, score_applies: bool) -> Judgement {
    if let Some(recorded) = &run.recorded {
        return recorded.judgement.clone();
    }
    let Measured { measures, details, .. } = run;
    let mut findings = judge(run, conditions).findings(|index| run.name(index), details.copies);
    if let Some(paths) = measures.trajectories {
        findings.extend(
            trajectories::rates(&[paths], conditions.chains, conditions.max_divergence_rate)
                .chain(trajectories::energy(&paths)),
        );
    }
    let others = blind_spots(run, conditions)
        .chain(statistical(&[run], conditions, score_applies))
        .chain(reports::check(measures, conditions));
    for finding in others {
        if findings.iter().all(|known| known.check != finding.check) {
            findings.push(finding);
        }
    }
    Finding::sort(&mut findings);

    let undefined = Mixing { rhat: f64::NAN, ess_bulk: f64::NAN, ess_tail: f64::NAN };
    let mut worst = details.curve.last().map_or(undefined, |whole| whole.mixing);
    if conditions.superchains.is_some() {
        let judged = (0..details.variables.len()).filter_map(|index| run.judged(index));
        worst.rhat = judged.map(|variable| variable.summary.rhat_nested).fold(f64::NAN, f64::max);
    }
    let least = run.least_ess();
    let min_ess = conditions.ess(least.map_or(f64::NAN, |(_, ess)| ess));
    Judgement {
        findings,
        worst,
        are_chains_apart: details
            .disagreement
            .is_some_and(|seen| seen.rhat > RHAT_DISAGREEING && seen.excess(conditions.chains) > APART),
        min_ess,
        worst_variable: least.map(|(index, _)| run.name(index)),
        max_error: truth::largest_error(run, conditions),
        gradients_to_low_bias: draws_to_low_bias(&details.curve)
            .filter(|_| run.is_current(conditions.known))
            .and_then(|draws| conditions.gradients_by(measures, draws)),
        needed: needed(conditions, details.variables.len(), worst, min_ess, measures.cpu_seconds),
        burn_in: details.burn_in.clone().filter(|_| run.is_current(conditions.known)),
    }
}

fn judge<'a>(run: &'a Measured, conditions: &Conditions) -> Judge<'a> {
    let shape = Shape { chains: conditions.chains, length: conditions.draws, superchains: conditions.superchains };
    Judge::new(run.details.variables.values().collect(), &run.constants, shape, true)
}

/// The checks that gain power from more replicates, on `runs` together.
pub fn statistical(runs: &[&Measured], conditions: &Conditions, score_applies: bool) -> Vec<Finding> {
    // Chains with so few effective draws fail as it is, and their errors say little about the sampler.
    let log_ess = runs.iter().map(|run| conditions.ess(run.least_ess().map_or(f64::NAN, |(_, ess)| ess)).ln());
    if conditions.superchains.is_none() && log_ess.sum::<f64>() / (runs.len() as f64) < ESS_FAILING.ln() {
        return Vec::new();
    }
    let dispersion = dispersion::check(runs, conditions);
    let score = score::impossible_draws(runs).or_else(|| score_applies.then(|| score::check(runs, conditions))?);
    let misses = [
        truth::check(runs, conditions, dispersion.overstated),
        joint::check(runs, conditions, dispersion.overstated),
        score,
    ];
    let mut findings = Vec::from_iter(misses.into_iter().flatten());
    // A bias also makes the errors larger than the ESS predicts, which is then nothing new.
    let is_explained =
        |finding: &Finding| matches!(finding.trouble, Trouble::OverstatedEss { witness: Witness::Truth, .. });
    let has_bias = !findings.is_empty();
    findings.extend(dispersion.finding.filter(|finding| !(has_bias && is_explained(finding))));
    findings
}

/// What the draws alone cannot show, and the model and the starts do.
fn blind_spots(run: &Measured, conditions: &Conditions) -> impl Iterator<Item = Finding> + use<> {
    let (known, variables) = (conditions.known, &run.details.variables);
    let has_constants = conditions.chains * conditions.draws > 1 && run.constants.contains(&true);
    let parameters = HashSet::<&String>::from_iter(known.parameters.iter().filter(|_| has_constants));
    let scale = variables.values().map(|variable| variable.summary.max.abs()).fold(0.0, f64::max);
    let must_vary = |index: usize, name: &String| {
        // A reference's own rounding is no variation.
        let varies = known.truth(index).map(|truth| (truth.body()[2] - truth.body()[0], truth.is_exact));
        parameters.contains(name)
            || varies.is_some_and(|(range, is_exact)| range > if is_exact { 0.0 } else { 1e-9 * scale })
    };
    let frozen = variables
        .keys()
        .enumerate()
        .find(|&(index, name)| has_constants && run.constants[index] && must_vary(index, name));
    let frozen = frozen.map(|(_, name)| {
        Finding::certain(
            Check::Stuck,
            Verdict::Fail,
            Trouble::Variable(Culprit { name: name.clone(), others: 0 }, Symptom::Frozen),
        )
    });
    let is_blind = conditions.superchains.is_some()
        && conditions.has_one_start
        && (0..variables.len()).any(|index| known.truth(index).is_none());
    frozen.into_iter().chain(is_blind.then(|| Finding::certain(Check::OneStart, Verdict::Warn, Trouble::OneStart)))
}

impl Judgement {
    /// The worst of the findings.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.findings)
    }

    /// The verdict on each variable of `run` by itself, and the one that is furthest from the truth if any misses it.
    pub(crate) fn by_variable(&self, run: &Measured, conditions: &Conditions) -> (Vec<Verdict>, Option<usize>) {
        let misses = self.findings.iter().any(|finding| finding.check == Check::Truth);
        let errors = (0..run.constants.len())
            .filter(|_| misses)
            .filter_map(|index| Some((index, Errors::of(run, index, conditions)?)));
        let furthest = errors.max_by(|a, b| a.1.largest_z().total_cmp(&b.1.largest_z()));
        (judge(run, conditions).variable_verdicts(), furthest.map(|(index, _)| index))
    }
}
