//! What a search found.

use serde::Serialize;
use serde_json::Value;

use super::candidate::{Candidate, Dropped};
use super::contest::Contest;
use super::race::{Race, Slot};
use crate::ranking::{Metric, Ranking, Row};
use crate::store::Results;
use crate::study::Entry;
use crate::verdict::Verdict;

/// The answer for each posterior. As JSON, it is what `tune --json` prints.
#[derive(Debug, Clone, Serialize)]
pub struct Tuned {
    /// The CPU seconds that the search and the confirmation took, those of a continued search's earlier part included.
    pub cpu_seconds: f64,
    /// The CPU seconds that were allowed.
    pub budget: f64,
    /// What was ranked on.
    pub by: Metric,
    /// Whether it was stopped before its end. Nothing is chosen then.
    pub interrupted: bool,
    /// In the order of the study's models.
    pub models: Vec<Choice>,
}

/// The best setting on one posterior. Its figures come from runs that took no part in choosing it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Choice {
    /// The model's label, or the name of the posterior that several models are forms of.
    pub model: String,
    /// The setting as an entry for a study's `samplers`; `None` if none passes.
    pub best: Option<Entry>,
    /// Among several forms, the label of the best.
    pub form: Option<String>,
    /// Its efficiency.
    pub efficiency: Option<f64>,
    /// The efficiency's 95% interval, given two or more replicates.
    pub interval: Option<[f64; 2]>,
    /// The replicates that confirmed it.
    pub replicates: usize,
    /// How it compares with the default setting or the study's baseline, if there was time to run that too.
    pub baseline: Option<Baseline>,
    /// For a tool, the call to paste there.
    pub arguments: Option<String>,
    /// Why no setting is chosen, if none is.
    pub reason: Option<String>,
    /// The settings that were tried.
    pub settings_tried: usize,
    /// The trials of all of them.
    pub trials: usize,
}

/// The setting that a choice is shown beside.
#[derive(Debug, Clone, Serialize)]
pub struct Baseline {
    /// Its entry.
    pub setting: Entry,
    /// Whether it passes.
    pub passes: bool,
    /// The choice's efficiency over its own, if it passes.
    pub ratio: Option<f64>,
    /// Whether the two cannot be told apart.
    pub tied: bool,
}

/// A candidate that is run on fresh seeds.
#[derive(Debug, Clone)]
pub struct Finalist {
    pub race: usize,
    pub slot: Slot,
    pub candidate: Candidate,
    pub factor: usize,
    pub is_baseline: bool,
}

/// The rows of the `finalists`, which are the settings of `results` in order, in their `ranking`.
pub fn rows<'a>(finalists: &'a [Finalist], results: &Results, ranking: &'a Ranking) -> Vec<(&'a Finalist, &'a Row)> {
    ranking.settings.iter().map(|row| (&finalists[results.manifest.pairs[row.pair].setting], row)).collect()
}

/// The one of these `rows` to recommend: the search's choice if it passes, unless the baseline clearly beats it.
pub fn confirmed<'a>(rows: &[(&'a Finalist, &'a Row)]) -> Option<(&'a Finalist, &'a Row)> {
    let passing = || rows.iter().copied().filter(|(_, row)| row.verdict == Some(Verdict::Pass) && row.rank.is_some());
    passing().find(|(own, row)| !own.is_baseline && row.tied_with_winner != Some(false)).or_else(|| passing().next())
}

impl Choice {
    /// For the `race` on the posterior of this `name`, with so many `forms`, whose finalists have these `rows`.
    pub(super) fn new(contest: &Contest, name: String, forms: usize, race: &Race, rows: &[(&Finalist, &Row)]) -> Self {
        let (plan, trials) = (&contest.plan, || race.candidates().map(|(_, candidate)| candidate.trials));
        let settings_tried = trials().filter(|&count| count > 0).count();
        let mut choice = Self { model: name, settings_tried, trials: trials().sum(), ..Self::default() };
        let entry = |Finalist { candidate, factor, .. }: &Finalist| {
            let mut entry = if *factor > 1 { candidate.entry_at(plan, *factor) } else { candidate.entry.clone() };
            entry.retain(|key, value| key != "models" && (key != "thin" || *value != 1));
            let form = &plan.manifest.models[candidate.origin.model].label;
            entry.extend((forms > 1).then(|| ("models".into(), vec![form.clone()].into())));
            contest.own_keys(entry)
        };
        let Some((best, row)) = confirmed(rows) else {
            let closest = rows.first().map(|(finalist, row)| {
                let trouble = row.advice.clone().unwrap_or_else(|| row.reasons.join("; "));
                format!("no setting that was tried passes. The closest is {}: {trouble}", Value::from(entry(finalist)))
            });
            choice.reason = Some(closest.unwrap_or_else(|| why_none(race).into()));
            return choice;
        };
        let (candidate, setting) = (&best.candidate, best.candidate.setting(plan));
        choice.best = Some(entry(best));
        choice.form = (forms > 1).then(|| row.model.clone());
        (choice.efficiency, choice.interval, choice.replicates) = (row.efficiency, row.interval(), row.replicates);
        choice.arguments = contest
            .tool
            .map(|tool| tool.call(&candidate.values, setting.run.chains, candidate.lengths(plan, best.factor)));
        choice.baseline =
            rows.iter().find(|(other, _)| other.is_baseline && other.slot != best.slot).map(|(other, theirs)| {
                let passes = theirs.verdict == Some(Verdict::Pass);
                let ratio = row.efficiency.zip(theirs.efficiency).filter(|_| passes).map(|(own, theirs)| own / theirs);
                Baseline {
                    setting: entry(other),
                    passes,
                    ratio,
                    tied: [row, theirs].iter().all(|row| row.tied_with_winner == Some(true)),
                }
            });
        choice
    }
}

/// Why `race` has no finalist.
fn why_none(race: &Race) -> &'static str {
    match race.candidates().map(|(_, candidate)| candidate).max_by_key(|candidate| candidate.trials) {
        None => "none of the settings can run on it",
        Some(candidate) if candidate.trials == 0 || candidate.dropped == Some(Dropped::TooSlow) => {
            "the budget is too small for a run of it; raise the budget, or give fewer `draws` and less `warmup`"
        }
        Some(_) => "the budget ran out before a setting was confirmed; raise it, and the search continues",
    }
}
