//! One setting's verdict on one model, from all its replicates. It depends on no other setting.

use statrs::function::factorial::ln_binomial;

use super::finding::{Symptom, Witness};
use super::run::{Judgement, judge_run, statistical};
use super::thresholds::{ESS_FAILING, ESS_WANTED, FAIL_CHANCE, LONG_CHAIN};
use super::{Basis, Cause, Check, Conditions, Finding, Measured, Trouble, Unchecked, Verdict, score, trajectories};
use crate::measure::Trajectories;

/// What a setting's finished replicates say together.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    /// Each replicate by itself.
    pub runs: Vec<Judgement>,
    /// What counts against the setting, the worst first.
    pub findings: Vec<Finding>,
    pub checked: Vec<Basis>,
    pub unchecked: Vec<Unchecked>,
    /// The share of transitions that diverged, and its 95% interval.
    pub divergences: Option<(f64, [f64; 2])>,
}

/// Judges `runs`, the replicates of one setting.
pub fn judge_setting(runs: &[Measured], conditions: &Conditions) -> Standing {
    let runs = Vec::from_iter(runs);
    let Some(first) = runs.first() else { return Standing::default() };
    let is_recorded = first.recorded.is_some();
    let no_score = if is_recorded { Some(Unchecked::OldFormat) } else { score::unchecked(&runs, conditions) };
    let mut standing = Standing {
        runs: runs.iter().map(|run| judge_run(run, conditions, no_score.is_none())).collect(),
        checked: checked(&runs, conditions, no_score.is_none()),
        ..Standing::default()
    };
    let paths = Vec::from_iter(
        runs.iter().filter_map(|run| run.measures.trajectories).map(|paths| with_transitions(paths, conditions)),
    );
    let mut candidates = statistical(&runs, conditions, no_score.is_none());
    candidates.extend(trajectories::rates(&paths, conditions.chains, conditions.max_divergence_rate));
    candidates.extend(standing.of_single_runs(conditions, &candidates));
    candidates.sort_by(|a, b| a.check.cmp(&b.check).then(b.verdict.cmp(&a.verdict)));
    candidates.dedup_by_key(|finding| finding.check);
    Finding::sort(&mut candidates);
    standing.findings = candidates;
    if standing.cause() == Some(Cause::Wrong) {
        // What shows that comes first, after what would explain it.
        let explains = |check| matches!(check, Check::NonFinite | Check::Stuck | Check::Copies);
        standing.findings.sort_by_key(|finding| (!explains(finding.check), !finding.check.shows_wrong()));
    }

    let count = |count: fn(&Trajectories) -> usize| paths.iter().map(count).sum::<usize>() as f64;
    let rate = count(|paths| paths.divergences) / count(|paths| paths.transitions);
    standing.divergences =
        rate.is_finite().then(|| (rate, trajectories::divergence_interval(&paths, conditions.chains)));
    let has_changed = runs.iter().any(|run| !run.is_current(conditions.known)) && !conditions.known.truths.is_empty();
    standing.unchecked = no_score.into_iter().chain(has_changed.then_some(Unchecked::ChangedTruth)).collect();
    standing
}

/// Results of format 1 do not say how many transitions there were.
fn with_transitions(paths: Trajectories, conditions: &Conditions) -> Trajectories {
    let transitions = if paths.transitions > 0 { paths.transitions } else { conditions.chains * conditions.draws };
    Trajectories { transitions: transitions.max(paths.divergences), ..paths }
}

fn checked(runs: &[&Measured], conditions: &Conditions, score_applies: bool) -> Vec<Basis> {
    let has_truth = |is_exact: bool| conditions.known.truths.iter().flatten().any(|truth| truth.is_exact == is_exact);
    let has_recorded_truth =
        runs.iter().flat_map(|run| &run.recorded).any(|recorded| recorded.errors.iter().any(Option::is_some));
    let bases = [
        (Basis::Convergence, true),
        (Basis::Divergences, runs.iter().all(|run| run.measures.trajectories.is_some())),
        (
            Basis::Exact,
            has_truth(true)
                || has_recorded_truth
                || (conditions.known.joint.is_some() && !conditions.known.has_reference_draws),
        ),
        (Basis::Reference, has_truth(false)),
        (Basis::Score, score_applies),
    ];
    bases.into_iter().filter_map(|(basis, holds)| holds.then_some(basis)).collect()
}

impl Standing {
    /// The replicates' own findings of one `check`, the worst first.
    pub fn alarms(&self, check: Check) -> Vec<&Finding> {
        let mut alarms =
            Vec::from_iter(self.runs.iter().flat_map(|run| &run.findings).filter(|finding| finding.check == check));
        alarms.sort_by(|a, b| b.verdict.cmp(&a.verdict).then(a.chance.total_cmp(&b.chance)));
        alarms
    }

    /// The geometric mean of the replicates' least ESS: what is shown, judged and ranked on.
    pub fn min_ess(&self) -> f64 {
        (self.runs.iter().map(|run| run.min_ess.ln()).sum::<f64>() / self.runs.len() as f64).exp()
    }

    /// What single replicates add to the `pooled` findings.
    fn of_single_runs(&self, conditions: &Conditions, pooled: &[Finding]) -> Vec<Finding> {
        let mut checks = Vec::from_iter(self.runs.iter().flat_map(|run| &run.findings).map(|finding| finding.check));
        checks.sort();
        checks.dedup();
        let (replicates, low_ess) = (self.runs.len(), self.low_ess(conditions));
        // With an overstated ESS, a replicate that did not show that by itself has overstated its z-scores too.
        let is_overstated = pooled
            .iter()
            .any(|finding| matches!(finding.trouble, Trouble::OverstatedEss { witness: Witness::Chains, .. }));
        let has_failed_to_mix = conditions.superchains.is_none() && self.min_ess() < ESS_FAILING;
        let counted = |check: Check| {
            let alarms = self.alarms(check);
            let (worst, are_most) = (alarms[0], 2 * alarms.len() >= replicates);
            match check {
                Check::Ess => low_ess.clone(),
                Check::Divergences | Check::TreeDepth => None,
                Check::Energy => are_most.then(|| worst.clone()),
                Check::Rhat if conditions.superchains.is_some() => together(&alarms, replicates),
                // A warning of one run assumes independent draws. `dispersion` has tested it against the run's own ESS.
                Check::Rhat => worst
                    .among(replicates)
                    .filter(|finding| finding.verdict == Verdict::Fail)
                    .or_else(|| (are_most && low_ess.is_some()).then(|| worst.clone())),
                Check::Truth | Check::Joint if is_overstated => None,
                Check::Truth | Check::Joint | Check::Score | Check::Dispersion if has_failed_to_mix => None,
                Check::Truth if matches!(worst.trouble, Trouble::Recorded(_)) => together(&alarms, replicates),
                // The pooled test has weighed a mild alarm against the other replicates.
                Check::Truth | Check::Joint | Check::Score => {
                    worst.among(replicates).filter(|finding| finding.chance < FAIL_CHANCE)
                }
                _ => worst.among(replicates),
            }
        };
        checks.into_iter().filter_map(counted).collect()
    }

    /// Judges the ESS that is shown. One replicate far below it counts too.
    fn low_ess(&self, conditions: &Conditions) -> Option<Finding> {
        let mut alarms = self.alarms(Check::Ess);
        let ess_of = |finding: &Finding| match finding.trouble {
            Trouble::Variable(_, Symptom::LowEss { ess, .. }) => ess,
            _ => f64::INFINITY,
        };
        alarms.sort_by(|a, b| ess_of(a).total_cmp(&ess_of(b)));
        let lowest = *alarms.first()?;
        let by_all = match self.min_ess() {
            // Short superchains have an ESS of their own kind, which each replicate has judged.
            ess if ess.is_nan() || (conditions.superchains.is_some() && conditions.draws < LONG_CHAIN) => {
                alarms.get((self.runs.len() - 1) / 2).map_or(Verdict::Pass, |middle| middle.verdict)
            }
            ..ESS_FAILING => Verdict::Fail,
            ..ESS_WANTED => Verdict::Warn,
            _ => Verdict::Pass,
        };
        let by_one = match ess_of(lowest) {
            ess if lowest.verdict == Verdict::Fail && ess < ESS_FAILING / 4.0 => Verdict::Fail,
            _ if lowest.verdict == Verdict::Fail => Verdict::Warn,
            _ => Verdict::Pass,
        };
        Some(Finding { verdict: by_all.max(by_one), ..lowest.clone() })
            .filter(|finding| finding.verdict != Verdict::Pass)
    }

    /// Why the setting does not pass, if it does not.
    pub fn cause(&self) -> Option<Cause> {
        // While the ESS is low, it takes more than a warning to tell a wrong sampler from a slow one.
        let is_few = self.min_ess() < ESS_WANTED;
        let is_wrong = self
            .findings
            .iter()
            .any(|finding| finding.check.shows_wrong() && (finding.verdict == Verdict::Fail || !is_few));
        let are_apart = self.runs.iter().any(|run| run.are_chains_apart);
        let is_short = |finding: &Finding| match finding.check {
            Check::Ess | Check::TooShort => true,
            Check::Rhat if matches!(finding.trouble, Trouble::Variable(_, Symptom::NestedRhat { .. })) => false,
            Check::Rhat | Check::Dispersion | Check::Truth | Check::Joint | Check::Score => {
                self.has(Check::Ess) && !are_apart
            }
            _ => false,
        };
        match () {
            () if self.findings.is_empty() => None,
            () if is_wrong => Some(Cause::Wrong),
            () if self.findings.iter().all(is_short) => Some(Cause::Short),
            () => Some(Cause::Unsound),
        }
    }

    fn has(&self, check: Check) -> bool {
        self.findings.iter().any(|finding| finding.check == check)
    }
}

/// The worst of `alarms`, if healthy `replicates` would rarely give so many with chances as small.
fn together(alarms: &[&Finding], replicates: usize) -> Option<Finding> {
    let mut chances = Vec::from_iter(alarms.iter().map(|alarm| alarm.chance));
    chances.sort_by(f64::total_cmp);
    // Some k of them are this rare with probability at most C(n, k) cᵏ, and k(k + 1) pays for trying every k.
    let bound = |(k, chance): (u64, &f64)| {
        let tries = if replicates > 1 { (k * (k + 1)) as f64 } else { 1.0 };
        tries * (ln_binomial(replicates as u64, k) + k as f64 * chance.ln()).exp()
    };
    Finding { chance: (1..).zip(&chances).map(bound).fold(1.0, f64::min), ..alarms[0].clone() }.among(1)
}
