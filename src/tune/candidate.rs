//! One setting on one model, and what its trials have shown.

use serde_json::Value;

use super::surrogate::Belief;
use crate::measure::Measures;
use crate::plan::{Plan, Run};
use crate::random::Seed;
use crate::ranking::Metric;
use crate::run::lengths::{EXTRAPOLATED_MARGIN, MOST_FACTOR};
use crate::sampler::Lengths;
use crate::store::{Failure, RunId};
use crate::study::{Entry, Setting};
use crate::verdict::thresholds::{ESS_FAILING, ESS_WANTED};
use crate::verdict::{Cause, Check, Judgement, Standing, Verdict};

/// More trials of one setting would hardly change what is known of it.
const MOST_TRIALS: usize = 30;
/// With less than this many times the ESS that it needs, a setting could miss it on fresh seeds.
const SAFE_MARGIN: f64 = 1.3;
/// The variance of a trial's log efficiency is about this, plus the second over its ESS.
const NOISE: (f64, f64) = (0.01, 10.0);
/// That guess is worth so many trials.
const NOISE_WEIGHT: f64 = 4.0;
/// Chains that have hardly moved still get an ESS of a few, so a small one is discounted by about this much.
const HOPEFUL_ESS: f64 = 15.0;

#[derive(Debug, Clone)]
pub struct Candidate {
    /// The run of the study's own setting that it is, or was refined from.
    pub origin: Run,
    /// Its entry in a study.
    pub entry: Entry,
    /// The same with its kind's defaults.
    pub values: Value,
    /// Where it lies among the settings of its kind.
    pub point: Vec<f64>,
    pub is_refined: bool,
    /// Its trials at every length.
    pub trials: usize,
    /// The trials that were stopped because the machine was busy, and do not count.
    pub stalls: usize,
    /// What its longest trials showed.
    pub shown: Option<Shown>,
    /// Why it takes no further part, if it does not.
    pub dropped: Option<Dropped>,
    /// Whether it is to have no more trials, and no longer ones.
    pub is_spent: bool,
}

/// What a candidate's trials of one length show together.
#[derive(Debug, Clone)]
pub struct Shown {
    /// How many times longer than its setting's shortest runs they were.
    pub factor: usize,
    pub runs: Vec<RunId>,
    /// Each one's log efficiency.
    logs: Vec<f64>,
    pub ess: f64,
    /// The CPU seconds of one.
    pub seconds: f64,
    pub cause: Option<Cause>,
    verdict: Verdict,
    /// Its rate of divergences over the rate that is tolerated.
    divergences: f64,
    pub has_saturated_trees: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dropped {
    /// A trial ended in an error, or in the study's own timeout.
    Failed,
    /// A trial was stopped, as it was too slow to win or to pay for.
    TooSlow,
    /// It has no efficiency of the kind that is ranked on.
    Unmeasured,
    /// It did not pass on fresh seeds.
    Unconfirmed,
}

impl Candidate {
    pub fn new(origin: Run, entry: Entry, values: Value, is_refined: bool) -> Self {
        let point = Vec::new();
        Self {
            origin,
            entry,
            values,
            point,
            is_refined,
            trials: 0,
            stalls: 0,
            shown: None,
            dropped: None,
            is_spent: false,
        }
    }

    pub fn setting<'a>(&self, plan: &'a Plan) -> &'a Setting {
        &plan.study.settings[self.origin.setting]
    }

    pub fn lengths(&self, plan: &Plan, factor: usize) -> Lengths {
        if factor == 1 { self.origin.lengths } else { self.setting(plan).lengthened(factor, plan.study.target_ess) }
    }

    /// Its entry in a study of all of `plan`'s models, with its lengths spelled out if they are `factor` times longer.
    pub fn entry_at(&self, plan: &Plan, factor: usize) -> Entry {
        let (mut entry, lengths) = (self.entry.clone(), self.lengths(plan, factor));
        entry.insert("models".into(), vec![plan.manifest.models[self.origin.model].label.clone()].into());
        if self.setting(plan).has_open_lengths() {
            let keys = [("warmup", lengths.warmup()), ("draws", lengths.draws), ("thin", lengths.thin)];
            entry.extend(keys.map(|(key, count)| (key.into(), count.into())));
        }
        entry
    }

    /// The seed of its trial with this `number`, which no ordinary run has.
    pub fn trial_seed(&self, plan: &Plan, number: usize) -> u64 {
        Seed::new(self.setting(plan).run.seed).derive(format!("trial {number}")).short() as u64 >> 11
    }

    pub fn may_try(&self) -> bool {
        let is_settled = |shown: &Shown| {
            shown.runs.len() >= MOST_TRIALS || (shown.verdict == Verdict::Fail && shown.cause == Some(Cause::Wrong))
        };
        self.dropped.is_none() && !self.is_spent && !self.shown.as_ref().is_some_and(is_settled)
    }

    /// The length that it needs, as far as its trials tell and a run `fits` in memory.
    pub fn wanted_factor(&self, plan: &Plan, fits: &dyn Fn(Run) -> bool) -> usize {
        let Some(shown) = &self.shown else { return 1 };
        let target = plan.study.target_ess;
        let may_grow =
            self.setting(plan).has_open_lengths() && !self.is_spent && matches!(shown.cause, None | Some(Cause::Short));
        if !may_grow || (shown.ess >= SAFE_MARGIN * target && shown.cause.is_none()) {
            return shown.factor;
        }
        let times =
            (EXTRAPOLATED_MARGIN * target / shown.ess).clamp(2.0, if shown.ess < ESS_FAILING { 8.0 } else { 1e6 });
        let mut factor = (shown.factor * (times.ceil() as usize).next_power_of_two()).min(MOST_FACTOR);
        while factor > shown.factor && !fits(Run { lengths: self.lengths(plan, factor), ..self.origin }) {
            factor /= 2;
        }
        factor
    }

    /// Whether its trials pass.
    pub fn passes(&self) -> bool {
        self.dropped.is_none() && self.shown.as_ref().is_some_and(|shown| shown.cause.is_none())
    }

    /// Takes note of a trial that did not finish, where the study allows a chain this `timeout`.
    pub fn add_failure(&mut self, failure: &Failure, timeout: Option<f64>) {
        match *failure {
            Failure::Timeout { allowed, .. } if Some(allowed) != timeout && self.shown.is_some() => {
                self.is_spent = true
            }
            Failure::Timeout { allowed, .. } if Some(allowed) != timeout => self.dropped = Some(Dropped::TooSlow),
            _ => self.dropped = Some(Dropped::Failed),
        }
    }
}

impl Shown {
    /// From the `runs` of one length, which have these `measures` and this `standing`.
    pub fn new(
        factor: usize,
        runs: Vec<RunId>,
        measures: &[&Measures],
        standing: &Standing,
        by: Metric,
        tolerance: f64,
    ) -> Self {
        let log = |(run, own): (&Judgement, &&Measures)| {
            Some((by.of(run, own, &[])? * run.min_ess / (run.min_ess + HOPEFUL_ESS)).ln())
        };
        Self {
            factor,
            logs: standing.runs.iter().zip(measures).filter_map(log).collect(),
            ess: standing.min_ess().max(1.0),
            seconds: measures.iter().map(|own| own.seconds_taken()).sum::<f64>() / runs.len() as f64,
            cause: standing.cause(),
            verdict: Verdict::of(&standing.findings),
            divergences: standing.divergences.map_or(0.0, |(rate, _)| rate / tolerance.max(1e-4)),
            has_saturated_trees: standing.findings.iter().any(|finding| finding.check == Check::TreeDepth),
            runs,
        }
    }

    /// Its log efficiency, if it has one.
    pub fn estimate(&self) -> Option<Belief> {
        let count = self.logs.len() as f64;
        let mean = self.logs.iter().sum::<f64>() / count;
        let squares = self.logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>();
        let noise = (NOISE_WEIGHT * (NOISE.0 + NOISE.1 / self.ess.max(10.0)) + squares) / (NOISE_WEIGHT + count - 1.0);
        (count > 0.0).then_some(Belief { mean, variance: noise / count })
    }

    /// What to take off its log efficiency for the risk that it would not pass. If it `may_grow`, being short is none.
    pub fn penalty(&self, may_grow: bool) -> f64 {
        let of_divergences = 0.25 * (2.0 * self.divergences).max(1.0).ln();
        let of_length = if may_grow { 0.0 } else { 0.5 * (1.15 * ESS_WANTED / self.ess).max(1.0).ln() };
        let of_verdict = match self.cause {
            None => 0.0,
            Some(Cause::Short) if may_grow => 0.0,
            Some(Cause::Short) => 0.1,
            Some(_) if self.verdict == Verdict::Warn => 0.2,
            Some(_) => 0.7,
        };
        of_divergences + of_length + of_verdict
    }
}
