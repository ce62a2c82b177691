//! Compares settings from their saved runs: first whether each is right, then how fast.

mod advice;
mod cautions;
mod changes;
mod conclusion;
mod disagreement;
mod efficiency;
mod estimates;
mod metric;
mod order;
mod overall;
mod row;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

pub use changes::{Change, Changes, Gate, Outcome};
pub use estimates::Estimate;
pub use metric::Metric;
pub use order::Ranking;
pub use overall::Overall;
pub(crate) use row::Objection;
pub use row::Row;

use crate::store::Results;
use crate::support::error::Result;
use crate::verdict::Verdict;
use crate::verdict::thresholds::STRICT_CHANCE;

/// How often an interval may miss.
const ALPHA: f64 = 0.05;

/// What a study's saved runs say.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    /// What is ranked on.
    pub by: Metric,
    /// One ranking for each posterior, in the order of the study's models.
    pub rankings: Vec<Ranking>,
    /// The settings over all posteriors, best first; empty for one.
    pub overall: Vec<Overall>,
    /// Reasons to read the rankings with care.
    pub cautions: Vec<String>,
}

impl Comparison {
    /// Judges the settings on each posterior, and ranks them `by` one measure of efficiency.
    pub fn new(results: &Results, by: Metric) -> Result<Self> {
        let (manifest, posteriors) = (&results.manifest, results.manifest.posterior_of_each_model());
        let mut groups = IndexMap::<usize, (Vec<usize>, Vec<usize>)>::new();
        posteriors
            .iter()
            .enumerate()
            .for_each(|(model, &posterior)| groups.entry(posterior).or_default().0.push(model));
        manifest.pairs.iter().enumerate().for_each(|(index, pair)| groups[&posteriors[pair.model]].1.push(index));
        let rank = |(models, pairs): (Vec<usize>, Vec<usize>)| Ranking::new(results, models, &pairs, by);
        let mut rankings =
            Vec::from_iter(groups.into_values()).into_par_iter().map(rank).collect::<Result<Vec<_>>>()?;
        advice::add(manifest, &mut rankings);
        Ok(Self {
            by,
            overall: overall::overall(manifest, &rankings),
            cautions: cautions::cautions(results, &rankings, by),
            rankings,
        })
    }

    /// Every row of every ranking.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rankings.iter().flat_map(|ranking| &ranking.settings)
    }

    /// Whether some setting was run, and every one that was passes or could have been flagged by chance among so many.
    pub fn all_pass(&self) -> bool {
        let judged = self.rows().filter(|row| row.verdict.is_some()).count();
        let trips = |row: &Row| row.verdict > Some(Verdict::Pass) && row.chance() * (judged as f64) < STRICT_CHANCE;
        judged > 0 && !self.rows().any(trips)
    }
}
