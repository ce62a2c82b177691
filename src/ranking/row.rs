//! One setting's line in a ranking.

use serde::Serialize;

use super::Metric;
use super::efficiency::Efficiency;
use crate::measure::{BurnIn, Measures};
use crate::sampler::Clock;
use crate::store::{Failure, Results, Status};
use crate::support::error::Result;
use crate::verdict::agreement::Profile;
use crate::verdict::{Basis, Cause, Check, Finding, Judgement, Measured, Needed, Standing, Verdict, judge_setting};

/// One setting on one model, over its replicates. The least ESS, the time and the efficiencies are geometric means;
/// the other diagnostics are medians. NaN and `None` mean unknown.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Row {
    /// The index of its pair in the manifest.
    #[serde(skip)]
    pub pair: usize,
    /// The setting's label. Among several forms of one posterior, the form's label follows it.
    pub setting: String,
    /// The model's label.
    pub model: String,
    /// Its place, from 1, unless it is left out.
    pub rank: Option<usize>,
    /// Whether it can be trusted; `None` when nothing was run.
    pub verdict: Option<Verdict>,
    /// Why it does not pass.
    pub cause: Option<Cause>,
    /// The worst way in which a replicate ended; `None` while none has.
    pub status: Option<Status>,
    /// Each trouble in a few words, or why it is left out.
    pub reasons: Vec<String>,
    /// What was seen of the worst trouble, and what to try.
    pub advice: Option<String>,
    /// What it was checked by.
    pub checked: Vec<Basis>,
    /// Why some checks could not be made.
    pub unchecked: Vec<String>,
    /// Whether it is a control, which is never ranked.
    pub control: bool,
    /// The replicates that have ended.
    pub replicates: usize,
    /// Its runs' iterations of warm-up.
    pub warmup: usize,
    /// Their draws per chain.
    pub draws: usize,
    /// One iteration in this many is kept.
    pub thin: usize,
    /// If it passes, how many replicates raised an alarm that the others did not bear out.
    pub chance_alarms: usize,
    /// The efficiency that is ranked on.
    pub efficiency: Option<f64>,
    /// Its ratio to that of the ranking's `ratio_to`.
    pub ratio: Option<f64>,
    /// The ratio's 95% interval, given two or more replicates.
    pub ratio_interval: Option<[f64; 2]>,
    /// Whether it cannot be told from the first setting; `None` without a rank, an interval or the first's verdict.
    pub tied_with_winner: Option<bool>,
    /// The least ESS per CPU second, warm-up included.
    pub ess_per_second: Option<f64>,
    /// The least ESS per CPU second of sampling.
    pub ess_per_sampling_second: Option<f64>,
    /// The least ESS per evaluation of the density.
    pub ess_per_density: Option<f64>,
    /// The least ESS per evaluation of the gradient.
    pub ess_per_gradient: Option<f64>,
    /// The least ESS per evaluation of the gradient after warm-up.
    pub ess_per_sampling_gradient: Option<f64>,
    /// The gradients after which the squared bias of every second moment stays under 0.01, if it does in every replicate.
    pub gradients_to_low_bias: Option<f64>,
    /// The largest R-hat of any variable.
    #[serde(with = "crate::support::number")]
    pub rhat: f64,
    /// The least bulk ESS of any variable.
    pub ess_bulk: f64,
    /// The least tail ESS of any variable.
    pub ess_tail: f64,
    /// The least bulk, tail or sd ESS of any variable, which is judged and ranked on.
    pub min_ess: f64,
    /// The variable that most often has it.
    pub worst_variable: Option<String>,
    /// The share of iterations that moved.
    pub acceptance_rate: f64,
    /// Their mean probability of acceptance.
    pub accept_prob: f64,
    /// The divergent transitions of all replicates.
    pub divergences: Option<usize>,
    /// Their share of the transitions.
    pub divergence_rate: Option<f64>,
    /// Its 95% interval.
    pub divergence_interval: Option<[f64; 2]>,
    /// CPU seconds of warm-up and sampling.
    pub cpu_seconds: f64,
    /// Where the times come from.
    pub clock: Option<Clock>,
    /// The CPU seconds that an outside program's processes were measured to take.
    pub process_seconds: Option<f64>,
    /// Whether the evaluations are an outside program's own word.
    pub reported_counts: bool,
    /// The largest error of a first or second moment against the truth, in sds.
    pub max_error: f64,
    /// What it takes to reach R-hat 1.01 and ESS 400.
    pub needed: Option<Needed>,
    /// When the chains had forgotten their starts.
    pub burn_in: Option<BurnIn>,
    #[serde(skip)]
    pub(crate) objections: Vec<Objection>,
    #[serde(skip)]
    pub(crate) standing: Standing,
    #[serde(skip)]
    pub(super) estimate: Option<Efficiency>,
}

/// One of a row's reasons.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Objection {
    pub trouble: String,
    /// How many replicates show it by themselves, if that says anything.
    pub replicates: Option<usize>,
}

impl Row {
    /// Judges the pair with this `index` by itself. It is one of several forms of a posterior if it `is_form`.
    pub(super) fn new(results: &Results, index: usize, is_form: bool, by: Metric) -> Result<(Self, Profile)> {
        let pair = &results.manifest.pairs[index];
        let (model, setting) = (&results.manifest.models[pair.model], &results.manifest.settings[pair.setting]);
        let runs: Vec<Measured> =
            results.replicates(pair).filter_map(|saved| saved.measured().transpose()).collect::<Result<_>>()?;
        let (conditions, lengths) = (results.conditions(pair), results.lengths(pair));
        let mut row = Self {
            pair: index,
            setting: if is_form { format!("{} on {}", setting.label, model.label) } else { setting.label.clone() },
            model: model.label.clone(),
            control: setting.control,
            replicates: results.replicates(pair).count(),
            warmup: lengths.warmup(),
            draws: lengths.draws,
            thin: lengths.thin,
            standing: judge_setting(&runs, &conditions),
            ..Self::default()
        };
        row.add_figures(&Vec::from_iter(runs.iter().map(|run| &run.measures)), by);
        row.add_verdict(&Vec::from_iter(
            results.replicates(pair).filter_map(|saved| saved.record.outcome.as_ref().err()),
        ));
        if let Some(reason) = &pair.not_applicable {
            row.status = Some(Status::NotApplicable);
            row.object(reason.clone(), None);
        } else if row.replicates == 0 {
            row.object("not run yet".into(), None);
        } else if row.is_sound() && !row.control && row.estimate.is_none() && row.objections.is_empty() {
            row.object(format!("it has no {}", by.name()), None);
        }
        // A form's own truth says nothing of whether it is the same posterior as the other forms.
        let is_unknown =
            |variable: usize| is_form || (model.known < model.variables && conditions.known.truth(variable).is_none());
        let profile = Profile::new(&runs, &conditions, &row.setting, is_unknown);
        let profile = if is_form { profile } else { profile.with_log_density(&runs, &row.setting) };
        Ok((row, profile))
    }

    /// Sums up the finished replicates, which have these `measures`.
    fn add_figures(&mut self, measures: &[&Measures], by: Metric) {
        let Standing { runs, findings, .. } = &self.standing;
        let estimate =
            |by: Metric| Efficiency::new(runs.iter().zip(measures).map(|(run, own)| by.of(run, own, findings)));
        let of_runs = |value: fn(&Judgement) -> f64| median(runs.iter().map(value));
        let of_measures = |value: fn(&Measures) -> Option<f64>| median(measures.iter().filter_map(|own| value(own)));
        let seconds = |value: fn(&Measures) -> Option<f64>| {
            Efficiency::new(measures.iter().map(|own| value(own))).map(Efficiency::value)
        };
        let mut worst = Vec::from_iter(runs.iter().filter_map(|run| run.worst_variable.as_ref()));
        worst.sort();
        self.estimate = estimate(by);
        [
            self.efficiency,
            self.ess_per_second,
            self.ess_per_sampling_second,
            self.ess_per_density,
            self.ess_per_gradient,
            self.ess_per_sampling_gradient,
        ] = [by, Metric::Time, Metric::SamplingTime, Metric::Density, Metric::Gradient, Metric::SamplingGradient]
            .map(|by| estimate(by).map(Efficiency::value));
        self.gradients_to_low_bias =
            Efficiency::new(runs.iter().map(|run| run.gradients_to_low_bias)).map(Efficiency::value);
        self.rhat = of_runs(|run| run.worst.rhat);
        self.ess_bulk = of_runs(|run| run.worst.ess_bulk);
        self.ess_tail = of_runs(|run| run.worst.ess_tail);
        self.min_ess = self.standing.min_ess();
        self.worst_variable = worst.chunk_by(PartialEq::eq).max_by_key(|same| same.len()).map(|same| same[0].clone());
        self.acceptance_rate = of_measures(|own| own.acceptance_rate);
        self.accept_prob = of_measures(|own| own.accept_prob);
        self.divergences = measures.iter().filter_map(|own| Some(own.trajectories?.divergences)).reduce(|a, b| a + b);
        (self.divergence_rate, self.divergence_interval) = self.standing.divergences.unzip();
        self.cpu_seconds = seconds(|own| Some(own.cpu_seconds.timed())).unwrap_or(f64::NAN);
        self.clock = measures.iter().map(|own| own.clock).max();
        self.process_seconds = seconds(|own| own.process_seconds);
        self.reported_counts = measures.iter().any(|own| own.has_reported_counts);
        self.max_error = of_runs(|run| run.max_error);
        self.needed = middle(runs.iter().filter_map(|run| run.needed), |needed| needed.draws as f64);
        let burn_ins = runs.iter().filter_map(|run| run.burn_in.clone());
        self.burn_in = middle(burn_ins, |burn_in| burn_in.iteration.map_or(f64::INFINITY, |at| at as f64));
    }

    /// Gives the verdict, with the `failures` of the replicates that did not finish.
    fn add_verdict(&mut self, failures: &[&Failure]) {
        let standing = std::mem::take(&mut self.standing);
        self.status = (self.replicates > 0).then_some(Status::Done);
        for (status, trouble) in [(Status::Failed, "an error"), (Status::Timeout, "a timeout")] {
            let alike = Vec::from_iter(failures.iter().filter(|failure| failure.status() == status));
            if let Some(first) = alike.first() {
                self.object(trouble.into(), Some(alike.len()));
                self.advice.get_or_insert_with(|| first.to_string());
                self.status = self.status.filter(|&known| known != Status::Done).or(Some(status));
            }
        }
        for finding in &standing.findings {
            let alarms = standing.alarms(finding.check).len();
            // Divergences and saturated trees are judged by their pooled rate alone.
            let is_counted = alarms > 0 && !matches!(finding.check, Check::Divergences | Check::TreeDepth);
            self.object(finding.check.trouble().into(), is_counted.then_some(alarms));
            self.advice.get_or_insert_with(|| finding.reason());
        }
        self.verdict =
            self.status.map(|_| if failures.is_empty() { Verdict::of(&standing.findings) } else { Verdict::Fail });
        self.cause = if failures.is_empty() { standing.cause() } else { Some(Cause::Error) };
        self.chance_alarms =
            standing.runs.iter().filter(|run| self.cause.is_none() && !run.findings.is_empty()).count();
        self.checked = standing.checked.clone();
        self.unchecked = standing.unchecked.iter().map(ToString::to_string).collect();
        self.standing = standing;
    }

    /// Adds a reason, which so many `replicates` show by themselves.
    fn object(&mut self, trouble: String, replicates: Option<usize>) {
        let replicates = replicates.filter(|_| self.replicates > 1);
        self.reasons.push(
            replicates
                .map_or(trouble.clone(), |count| format!("{trouble} in {count} of {} replicates", self.replicates)),
        );
        self.objections.push(Objection { trouble, replicates });
    }

    /// Puts first a `finding` that comes from comparing it with other settings.
    pub(super) fn add_finding(&mut self, finding: Finding) {
        self.object(finding.check.trouble().into(), None);
        self.reasons.rotate_right(1);
        self.objections.rotate_right(1);
        self.verdict = self.verdict.max(Some(finding.verdict));
        // What is too short to have mixed differs for that reason.
        self.cause = self.cause.or(Some(Cause::Unsound));
        self.advice = Some(finding.reason());
        self.standing.findings.push(finding);
    }

    /// What warm-up tunes: for a Hamiltonian sampler the probability of acceptance, and else the share of moves.
    pub fn acceptance(&self) -> f64 {
        if self.divergences.is_some() && !self.accept_prob.is_nan() { self.accept_prob } else { self.acceptance_rate }
    }

    /// The 95% interval of its efficiency, given two or more replicates.
    pub fn interval(&self) -> Option<[f64; 2]> {
        self.estimate?.interval(super::ALPHA)
    }

    /// Whether a `wanted` check counts against it.
    pub(crate) fn has(&self, wanted: impl Fn(Check) -> bool) -> bool {
        self.standing.findings.iter().any(|finding| wanted(finding.check))
    }

    /// A bound on how often a right setting gets findings as bad as its own.
    pub(super) fn chance(&self) -> f64 {
        let of_errors = f64::from(self.cause != Some(Cause::Error));
        self.standing.findings.iter().map(|finding| finding.chance).fold(of_errors, f64::min)
    }

    /// The judgement of each replicate that is done, in order.
    pub fn judgements(&self) -> &[Judgement] {
        &self.standing.runs
    }

    /// Whether it was run and does not fail.
    pub(crate) fn is_sound(&self) -> bool {
        self.verdict.is_some_and(|verdict| verdict < Verdict::Fail)
    }

    /// Whether its R-hat and ESS are good.
    pub(super) fn has_mixed(&self) -> bool {
        !self.has(|check| matches!(check, Check::Rhat | Check::Ess))
    }

    /// Whether it takes part in the ranking.
    pub(super) fn is_contestant(&self) -> bool {
        self.is_sound() && !self.control && self.estimate.is_some()
    }

    /// The verdict, or why there is none, in a word.
    pub fn word(&self) -> &'static str {
        match (self.status, self.verdict) {
            (Some(Status::NotApplicable), _) => "n/a",
            (Some(Status::Failed), _) => "error",
            (Some(Status::Timeout), _) => "timeout",
            (_, Some(verdict)) => verdict.word(),
            (_, None) => "missing",
        }
    }

    /// The same, with its cause.
    pub fn words(&self) -> String {
        let cause = self.cause.filter(|&cause| cause != Cause::Error);
        cause.map_or(self.word().into(), |cause| format!("{}: {}", self.word(), cause.word()))
    }
}

/// The item whose `key` is the median; of two, the larger.
fn middle<T>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> f64) -> Option<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by(|a, b| key(a).total_cmp(&key(b)));
    let middle = items.len() / 2;
    items.into_iter().nth(middle)
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    middle(values.filter(|value| !value.is_nan()), |value| *value).unwrap_or(f64::NAN)
}
