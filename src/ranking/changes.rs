//! What got better or worse between two executions of a study.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::cautions::SHORTEST_TIMED;
use super::efficiency::Efficiency;
use super::{ALPHA, Comparison, Metric, Row};
use crate::store::{Pair, Results, Status};
use crate::support::error::Result;
use crate::verdict::Verdict;
use crate::verdict::agreement::Profile;

/// What counts as a regression.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Gate {
    /// The efficiency to compare. By default it is ESS per evaluation, or per draw where there are none.
    pub by: Option<Metric>,
    /// The share of efficiency that may be lost.
    pub tolerance: f64,
}

/// How one setting on one model changed, from worst to best.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It lost efficiency, its verdict got worse, or its posterior moved.
    Worse,
    /// It is in the base and cannot be compared.
    #[default]
    Unmeasured,
    /// It fails on both sides, so its efficiency means nothing.
    StillFails,
    /// There is nothing earlier to compare it with.
    New,
    /// No change is beyond noise and the tolerance.
    Same,
    /// It gained efficiency, or its verdict got better.
    Better,
}

/// One setting on one model in two executions.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Change {
    /// The model's label.
    pub model: String,
    /// The setting's label.
    pub setting: String,
    /// How it changed.
    pub outcome: Outcome,
    /// What else there is to say.
    pub reasons: Vec<String>,
    /// The verdict before.
    pub base_verdict: Option<Verdict>,
    /// The verdict now.
    pub new_verdict: Option<Verdict>,
    /// The efficiency that is compared.
    pub measure: Option<&'static str>,
    /// Its value before.
    pub base: Option<f64>,
    /// Its value now.
    pub new: Option<f64>,
    /// New over base.
    pub ratio: Option<f64>,
    /// The ratio's 95% interval.
    pub ratio_interval: Option<[f64; 2]>,
    /// New over base in ESS per second, whatever the gate is on.
    pub time_ratio: Option<f64>,
    /// How the posterior moved, if it did.
    pub posterior_moved: Option<String>,
}

/// All changes, the worst first.
#[derive(Debug, Clone, Serialize)]
pub struct Changes {
    /// What counts as a regression.
    pub gate: Gate,
    /// Whether any row is worse or cannot be measured.
    pub regression: bool,
    /// The rows.
    pub changes: Vec<Change>,
}

/// One row of one execution.
#[derive(Clone, Copy)]
struct Side<'a> {
    results: &'a Results,
    row: &'a Row,
}

impl Changes {
    /// Matches the settings of `base` and `new`, and compares them.
    pub fn new(base: &Results, new: &Results, gate: Gate) -> Result<Self> {
        let comparisons = [Comparison::new(base, Metric::Time)?, Comparison::new(new, Metric::Time)?];
        let [base, new] = [(base, &comparisons[0]), (new, &comparisons[1])].map(|(results, comparison)| {
            let rows = comparison.rankings.iter().flat_map(|ranking| &ranking.settings);
            let mut sides: Vec<_> =
                rows.filter(|row| row.status != Some(Status::NotApplicable)).map(|row| Side { results, row }).collect();
            sides.sort_by_key(|side| side.row.pair);
            sides
        });
        // Labels shift as settings are added, and values as defaults change, so either may make the match.
        let mut partners = vec![None; base.len()];
        let mut taken = HashSet::new();
        for way in 0..Side::WAYS {
            let mut free: HashMap<_, _> = (0..new.len())
                .rev()
                .filter(|index| !taken.contains(index))
                .map(|index| (new[index].key(way), index))
                .collect();
            for (side, partner) in base.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
                *partner = free.remove(&side.key(way));
                taken.extend(*partner);
            }
        }
        let rows = base.len() as f64;
        let matched = base
            .iter()
            .zip(partners)
            .map(|(&side, partner)| Change::new(Some(side), partner.map(|index| new[index]), gate, rows));
        let added = (0..new.len())
            .filter(|index| !taken.contains(index))
            .map(|index| Change::new(None, Some(new[index]), gate, rows));
        let mut changes = matched.chain(added).collect::<Result<Vec<_>>>()?;
        changes.sort_by_key(|change| change.outcome);
        Ok(Self { gate, regression: changes.iter().any(|change| change.outcome <= Outcome::Unmeasured), changes })
    }
}

impl<'a> Side<'a> {
    const WAYS: usize = 4;

    fn pair(self) -> &'a Pair {
        &self.results.manifest.pairs[self.row.pair]
    }

    fn key(self, way: usize) -> [&'a str; 3] {
        let (model, setting) =
            (&self.results.manifest.models[self.pair().model], &self.results.manifest.settings[self.pair().setting]);
        match way {
            0 => [&model.label, &setting.label, &setting.key],
            1 => [&model.label, &setting.name, &setting.key],
            2 => [&model.label, &setting.label, ""],
            _ => [&model.key, &setting.key, ""],
        }
    }

    /// ESS under `metric`, or per iteration after warm-up with none.
    fn efficiency(self, metric: Option<Metric>) -> Option<Efficiency> {
        let chains = self.results.manifest.chains(self.pair());
        let iterations = (chains * self.row.draws) as f64 * self.row.thin as f64;
        let measures = self.results.replicates(self.pair()).map(|saved| saved.record.outcome.as_ref().ok());
        let runs = measures.collect::<Option<Vec<_>>>()?.into_iter().zip(self.row.judgements());
        Efficiency::new(runs.map(|(measures, run)| match metric {
            Some(metric) => metric.of(run, measures, &self.row.standing.findings),
            None => Some(run.min_ess / iterations).filter(|ess| *ess > 0.0),
        }))
    }

    fn profile(self) -> Result<Profile> {
        let runs = self.results.replicates(self.pair()).filter_map(|saved| saved.measured().transpose());
        Ok(Profile::new(
            &runs.collect::<Result<Vec<_>>>()?,
            &self.results.conditions(self.pair()),
            &self.row.setting,
            |_| true,
        ))
    }
}

impl Change {
    fn new(base: Option<Side>, new: Option<Side>, gate: Gate, rows: f64) -> Result<Self> {
        let named = new.or(base).expect("a row is on one side at least");
        let [base_verdict, new_verdict] = [base, new].map(|side| side.and_then(|side| side.row.verdict));
        let mut change = Self {
            model: named.key(0)[0].into(),
            setting: named.key(0)[1].into(),
            base_verdict,
            new_verdict,
            ..Self::default()
        };
        let is_whole = |side: Side| side.row.replicates == side.pair().runs.len();
        let (outcome, reason) = match (base, new) {
            (None, _) => (Outcome::New, "it is not in the base"),
            (_, None) => (Outcome::Unmeasured, "it is gone from the new study, or no longer applies"),
            (Some(base), Some(new)) if !is_whole(base) || !is_whole(new) => (Outcome::Unmeasured, "runs are missing"),
            (Some(base), Some(new)) if base.row.is_sound() || new.row.is_sound() => {
                change.compare_efficiency(base, new, gate, rows);
                change.compare_posteriors(base, new, rows)?;
                return Ok(change);
            }
            (Some(base), Some(new)) if base.row.status == Some(Status::Done) && new.row.status != base.row.status => {
                (Outcome::Worse, "it no longer finishes")
            }
            (_, Some(new)) if new.row.status != Some(Status::Done) => (Outcome::Unmeasured, "it finishes in neither"),
            _ => (Outcome::StillFails, "it fails in both, so it is not measured"),
        };
        Ok(Self { outcome, reasons: vec![reason.into()], ..change })
    }

    fn compare_efficiency(&mut self, base: Side, new: Side, gate: Gate, rows: f64) {
        let both = |metric| base.efficiency(metric).zip(new.efficiency(metric)).map(|estimates| (metric, estimates));
        self.time_ratio = both(Some(Metric::Time)).map(|(_, (before, after))| after.over(before).value());
        let is_too_short =
            gate.by.is_some_and(Metric::is_timed) && base.row.cpu_seconds.max(new.row.cpu_seconds) < SHORTEST_TIMED;
        if is_too_short {
            self.reasons.push("it is too short to time, so counts stand in for time".into());
        }
        let measured = match gate.by.filter(|_| !is_too_short) {
            Some(metric) => both(Some(metric)),
            None => [Some(Metric::Density), Some(Metric::Gradient), None].into_iter().find_map(both),
        };
        let Some((metric, (before, after))) = measured else {
            return self.reasons.push(format!("it has no {} on one side or both", gate.by.map_or("ESS", Metric::name)));
        };
        let (ratio, interval) = (after.over(before).value(), after.over(before).interval(ALPHA));
        self.measure = Some(metric.map_or("ESS/draw", Metric::title));
        (self.base, self.new, self.ratio, self.ratio_interval) =
            (Some(before.value()), Some(after.value()), Some(ratio), interval);
        if interval.is_none() && ratio != 1.0 {
            self.reasons.push("one replicate gives no interval, so the ratio alone decides".into());
        }
        // The gate's interval is wider than the one shown, as it allows for the number of rows.
        let [low, high] = after.over(before).interval(ALPHA / rows).unwrap_or([ratio; 2]);
        self.outcome = match 1.0 - gate.tolerance {
            least if high < 1.0 && ratio < least => Outcome::Worse,
            least if low > 1.0 && ratio * least > 1.0 => Outcome::Better,
            _ => Outcome::Same,
        };
    }

    fn compare_posteriors(&mut self, base: Side, new: Side, rows: f64) -> Result<()> {
        if let Some((before, after)) = self.base_verdict.zip(self.new_verdict).filter(|(before, after)| before != after)
        {
            self.reasons.push(format!("the verdict went from {} to {}", before.word(), after.word()));
            self.reasons.extend(new.row.reasons.first().cloned());
            // A wrong sampler's speed is no standard to hold the corrected one to.
            if after > before || before == Verdict::Fail || self.outcome == Outcome::Same {
                self.outcome = if after > before { Outcome::Worse } else { Outcome::Better };
            }
        }
        self.posterior_moved = new.profile()?.difference(&base.profile()?, rows, 2.0).map(|moved| moved.to_string());
        if let Some(moved) = &self.posterior_moved {
            self.reasons.push(format!("the posterior moved: {moved}"));
            self.outcome = if base.row.is_sound() { Outcome::Worse } else { self.outcome };
        }
        Ok(())
    }
}
