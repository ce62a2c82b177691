//! Compares settings from their saved runs: first whether each is right, then how fast.

mod cautions;
mod changes;
mod conclusion;
mod estimate;
mod metric;
mod overall;
mod posterior;
mod row;
mod standing;

use serde::Serialize;

pub use changes::{Change, Changes, Gate, Outcome};
pub use metric::Metric;
pub use overall::Overall;
pub use row::Row;

use crate::store::Results;
use crate::support::error::Result;
use crate::verdict::Verdict;
use estimate::Estimate;
use posterior::{Extremes, Posterior};

/// How often an interval may miss.
const ALPHA: f64 = 0.05;

/// What a study's saved runs say.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// What is ranked on.
    pub by: Metric,
    /// One ranking for each model, in the manifest's order.
    pub rankings: Vec<Ranking>,
    /// The settings over all models, best first; empty for one model.
    pub overall: Vec<Overall>,
    /// Reasons to read the rankings with care.
    pub cautions: Vec<String>,
}

/// The settings on one model.
#[derive(Debug, Clone, Serialize)]
pub struct Ranking {
    /// The model's label.
    pub model: String,
    /// The most efficient setting that passes, if one does and no two settings disagree.
    pub winner: Option<String>,
    /// The result in a sentence.
    pub conclusion: String,
    /// The setting that ratios refer to: the baseline, or else the first.
    pub ratio_to: Option<String>,
    /// Whether settings that look converged disagree on the posterior.
    pub disagreement: bool,
    /// Passing settings by efficiency, then those with warnings, then those without a rank.
    pub settings: Vec<Row>,
}

impl Comparison {
    /// Ranks the settings of each model `by` one measure of efficiency.
    pub fn new(results: &Results, by: Metric) -> Result<Self> {
        let manifest = &results.manifest;
        let judged = manifest.pairs.iter().filter(|pair| pair.not_applicable.is_none()).count();
        let mut rows = vec![Vec::new(); manifest.models.len()];
        manifest
            .pairs
            .iter()
            .enumerate()
            .for_each(|(index, pair)| rows[pair.model].push(Row::new(results, index, judged, by)));
        let rankings = rows
            .into_iter()
            .enumerate()
            .map(|(model, rows)| Ranking::new(results, model, rows, by))
            .collect::<Result<Vec<_>>>()?;
        Ok(Self {
            by,
            overall: overall::overall(&rankings),
            cautions: cautions::cautions(results, &rankings, by),
            rankings,
        })
    }

    /// Whether some setting was run, and every one that was passes.
    pub fn all_pass(&self) -> bool {
        let verdicts = self.rankings.iter().flat_map(|ranking| &ranking.settings).filter_map(|row| row.verdict);
        verdicts.max() == Some(Verdict::Pass)
    }
}

impl Ranking {
    fn new(results: &Results, model: usize, mut rows: Vec<Row>, by: Metric) -> Result<Self> {
        let (manifest, info) = (&results.manifest, &results.manifest.models[model]);
        let disagreement = info.known < info.variables && flag_disagreement(results, &mut rows)?;
        let class = |row: &Row| (!row.is_contestant(), row.verdict.is_none(), row.verdict);
        // Rows without a rank go by their ESS, so that timing noise does not shuffle them.
        let efficiency = |row: &Row| row.efficiency.filter(|_| row.is_contestant()).unwrap_or(row.min_ess.max(0.0));
        rows.sort_by(|a, b| {
            class(a).cmp(&class(b)).then(efficiency(b).total_cmp(&efficiency(a))).then(a.setting.cmp(&b.setting))
        });

        let first = rows.first().filter(|row| row.is_contestant()).and_then(|row| row.estimate);
        let is_baseline = |row: &Row| {
            Some(manifest.pairs[row.pair].setting) == manifest.baseline && row.is_sound() && row.estimate.is_some()
        };
        let anchor = rows
            .iter()
            .position(is_baseline)
            .or(first.and(Some(0)))
            .and_then(|index| Some((index, rows[index].estimate?)));
        for (index, row) in rows.iter_mut().enumerate() {
            let compare = |(other, theirs): (usize, Estimate)| {
                row.estimate.map(|own| {
                    if other == index {
                        (1.0, own.has_interval().then_some([1.0; 2]))
                    } else {
                        own.ratio(theirs, ALPHA)
                    }
                })
            };
            let (to_anchor, to_first) = (anchor.and_then(compare), first.and_then(|first| compare((0, first))));
            // The speed of a wrong sampler is no ratio to quote.
            if row.is_sound() {
                (row.ratio, row.ratio_interval) =
                    to_anchor.map_or((None, None), |(ratio, interval)| (Some(ratio), interval));
            }
            if row.is_contestant() {
                row.rank = Some(index + 1);
                let overlaps = to_first.and_then(|(_, interval)| interval).map(|[low, high]| low <= 1.0 && 1.0 <= high);
                row.tied_with_winner = if index == 0 { Some(true) } else { overlaps };
            }
        }
        let winner =
            rows.first().filter(|row| row.rank.is_some() && row.verdict == Some(Verdict::Pass) && !disagreement);
        Ok(Self {
            model: info.label.clone(),
            winner: winner.map(|row| row.setting.clone()),
            conclusion: conclusion::conclusion(&rows, disagreement, by),
            ratio_to: anchor.map(|(index, _)| rows[index].setting.clone()),
            disagreement,
            settings: rows,
        })
    }
}

/// Marks the settings that look converged and yet differ on a variable whose truth is unknown.
fn flag_disagreement(results: &Results, rows: &mut [Row]) -> Result<bool> {
    let mut sound: Vec<&mut Row> = rows.iter_mut().filter(|row| row.is_sound()).collect();
    if sound.len() < 2 {
        return Ok(false);
    }
    let comparisons = (sound.len() * (sound.len() - 1) / 2 * results.manifest.models.len()) as f64;
    let posterior = |row: &Row| Posterior::pool(results.replicates(&results.manifest.pairs[row.pair]), true);
    // A setting that has not mixed differs for a known reason, so it cannot discredit one that has.
    let any_mixed = sound.iter().any(|row| row.has_mixed());
    let is_witness = |row: &Row| row.has_mixed() || !any_mixed;
    let mut extremes = Extremes::default();
    for row in sound.iter().filter(|row| is_witness(row)) {
        extremes.add(&posterior(row)?, comparisons);
    }
    let disagreement = extremes.differ(comparisons);
    for row in sound.iter_mut().filter(|row| disagreement || !is_witness(row)) {
        if let Some(difference) = extremes.difference(&posterior(row)?, comparisons) {
            row.verdict = Some(Verdict::Warn);
            row.reasons.insert(0, "it disagrees with another setting on the posterior".into());
            row.advice =
                Some(format!("{difference}, so one of them is wrong; give the model a `reference` to find which"));
        }
    }
    Ok(disagreement)
}
