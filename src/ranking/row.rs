//! One setting's line in a model's ranking.

use serde::Serialize;

use super::Metric;
use super::estimate::Estimate;
use super::standing::standing;
use crate::sampler::Clock;
use crate::store::{BurnIn, Measures, Needed, Record, Results, Status};
use crate::verdict::{ESS_WANTED, RHAT_WANTED, Verdict};

/// One setting on one model, over its replicates. Efficiencies are geometric means; the diagnostics
/// are medians. NaN and `None` mean unknown.
#[derive(Debug, Clone, Serialize)]
pub struct Row {
    /// The index of its pair in the manifest.
    #[serde(skip)]
    pub pair: usize,
    /// The setting's label.
    pub setting: String,
    /// Its place, from 1, unless it is left out.
    pub rank: Option<usize>,
    /// Whether it can be trusted; `None` when nothing was run.
    pub verdict: Option<Verdict>,
    /// The worst way in which a replicate ended; `None` while none has.
    pub status: Option<Status>,
    /// Each trouble in a few words, or why it is left out.
    pub reasons: Vec<String>,
    /// What a run says about the worst trouble, and what to try.
    pub advice: Option<String>,
    /// Whether it is a control, which is never ranked.
    pub control: bool,
    /// The replicates that have ended.
    pub replicates: usize,
    /// How many of them raised an alarm that is put down to chance.
    pub chance_alarms: usize,
    /// The efficiency that is ranked on.
    pub efficiency: Option<f64>,
    /// Its ratio to that of the ranking's `ratio_to`.
    pub ratio: Option<f64>,
    /// The ratio's 95% interval, given two or more replicates.
    pub ratio_interval: Option<[f64; 2]>,
    /// Whether it cannot be told from the first setting; `None` without a rank or an interval.
    pub tied_with_winner: Option<bool>,
    /// The least ESS per CPU second, warm-up included.
    pub ess_per_second: Option<f64>,
    /// The least ESS per CPU second of sampling.
    pub ess_per_sampling_second: Option<f64>,
    /// The least ESS per evaluation of the density.
    pub ess_per_density: Option<f64>,
    /// The least ESS per evaluation of the gradient.
    pub ess_per_gradient: Option<f64>,
    /// The largest R-hat of any variable.
    #[serde(with = "crate::support::number")]
    pub rhat: f64,
    /// The least bulk ESS of any variable.
    pub ess_bulk: f64,
    /// The least tail ESS of any variable.
    pub ess_tail: f64,
    /// The least bulk, tail or sd ESS of any variable.
    pub min_ess: f64,
    /// The variable that most often has it.
    pub worst_variable: Option<String>,
    /// The share of iterations that moved.
    pub acceptance_rate: f64,
    /// CPU seconds of warm-up and sampling.
    pub cpu_seconds: f64,
    /// Where the times come from.
    pub clock: Option<Clock>,
    /// The largest error of a mean (or median) against the truth, in posterior sds.
    pub max_error: f64,
    /// What it takes to reach R-hat 1.01 and ESS 400.
    pub needed: Option<Needed>,
    /// When the chains had forgotten their starts.
    pub burn_in: Option<BurnIn>,
    #[serde(skip)]
    pub(super) estimate: Option<Estimate>,
}

impl Row {
    /// The row of the pair with this index, one of `judged` pairs, before any comparison.
    pub(super) fn new(results: &Results, index: usize, judged: usize, metric: Metric) -> Self {
        let pair = &results.manifest.pairs[index];
        let setting = &results.manifest.settings[pair.setting];
        let records: Vec<&Record> = results.replicates(pair).map(|saved| &saved.record).collect();
        let measures: Vec<&Measures> = records.iter().filter_map(|record| record.measures.as_ref()).collect();
        let standing = standing(&records, judged);
        let estimate = |metric: Metric| Estimate::new(measures.iter().map(|measures| metric.of(measures)));
        let efficiency = |metric| estimate(metric).map(Estimate::value);
        let median = |value: fn(&Measures) -> f64| {
            middle(measures.iter().map(|measures| value(measures)).filter(|value| !value.is_nan()), |value| *value)
                .unwrap_or(f64::NAN)
        };
        let mut worst: Vec<_> = measures.iter().filter_map(|measures| measures.worst_variable.as_ref()).collect();
        worst.sort();
        let ended = [Status::Failed, Status::Timeout, Status::Done]
            .into_iter()
            .find(|status| records.iter().any(|record| record.status == *status));
        let mut reasons = standing.troubles;
        match &pair.not_applicable {
            Some(reason) => reasons.push(reason.clone()),
            None if records.is_empty() => reasons.push("not run yet".into()),
            None if standing.verdict < Verdict::Fail && !setting.control && estimate(metric).is_none() => {
                reasons.push(format!("it has no {}", metric.name()));
            }
            None => {}
        }
        let burn_ins = measures.iter().filter_map(|measures| measures.burn_in.clone());
        Self {
            pair: index,
            setting: setting.label.clone(),
            rank: None,
            verdict: ended.and(Some(standing.verdict)),
            status: pair.not_applicable.as_ref().map_or(ended, |_| Some(Status::NotApplicable)),
            reasons,
            advice: standing.advice,
            control: setting.control,
            replicates: records.len(),
            chance_alarms: standing.excused,
            efficiency: efficiency(metric),
            ratio: None,
            ratio_interval: None,
            tied_with_winner: None,
            ess_per_second: efficiency(Metric::Time),
            ess_per_sampling_second: efficiency(Metric::SamplingTime),
            ess_per_density: efficiency(Metric::Density),
            ess_per_gradient: efficiency(Metric::Gradient),
            rhat: median(|measures| measures.worst.rhat),
            ess_bulk: median(|measures| measures.worst.ess_bulk),
            ess_tail: median(|measures| measures.worst.ess_tail),
            min_ess: median(|measures| measures.min_ess),
            worst_variable: worst.chunk_by(PartialEq::eq).max_by_key(|same| same.len()).map(|same| same[0].clone()),
            acceptance_rate: median(|measures| measures.acceptance_rate.unwrap_or(f64::NAN)),
            cpu_seconds: median(|measures| measures.cpu_seconds.timed()),
            clock: measures.iter().map(|measures| measures.clock).max(),
            max_error: median(|measures| measures.max_error),
            needed: middle(measures.iter().filter_map(|measures| measures.needed), |needed| needed.draws as f64),
            burn_in: middle(burn_ins, |burn_in| burn_in.iteration.map_or(f64::INFINITY, |at| at as f64)),
            estimate: estimate(metric),
        }
    }

    /// Whether it was run and does not fail.
    pub(super) fn is_sound(&self) -> bool {
        self.verdict.is_some_and(|verdict| verdict < Verdict::Fail)
    }

    /// Whether it passes, or has warnings only from other checks than R-hat and ESS.
    pub(super) fn has_mixed(&self) -> bool {
        self.verdict == Some(Verdict::Pass)
            || (self.rhat <= RHAT_WANTED && self.ess_bulk.min(self.ess_tail) >= ESS_WANTED)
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
}

/// The item whose `key` is the median; of two, the larger.
fn middle<T>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> f64) -> Option<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by(|a, b| key(a).total_cmp(&key(b)));
    let middle = items.len() / 2;
    items.into_iter().nth(middle)
}
