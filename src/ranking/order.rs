//! The order of the settings on one posterior, and who leads.

use rayon::prelude::*;
use serde::Serialize;

use super::efficiency::Efficiency;
use super::estimates::{Estimate, estimates};
use super::{ALPHA, Metric, Row, disagreement};
use crate::store::Results;
use crate::support::error::Result;
use crate::verdict::Verdict;

/// The settings on one posterior.
#[derive(Debug, Clone, Serialize)]
pub struct Ranking {
    /// The model's label, or the name of the posterior that several models are forms of.
    pub model: String,
    /// The indices of those models in the manifest.
    #[serde(skip)]
    pub models: Vec<usize>,
    /// The most efficient setting that passes, if one does and no two settings disagree.
    pub winner: Option<String>,
    /// The winner, and the passing settings that cannot be told from it.
    pub leaders: Vec<String>,
    /// The result in a sentence or two.
    pub conclusion: String,
    /// The setting that ratios refer to: the baseline, or else the first.
    pub ratio_to: Option<String>,
    /// Whether settings that look converged disagree on the posterior.
    pub disagreement: bool,
    /// What the winner's replicates say of its first variables.
    pub estimates: Vec<Estimate>,
    /// Passing settings by efficiency, then those with warnings, then those without a rank.
    pub settings: Vec<Row>,
    /// How often each comparison with the first may err, so that all of them together do so in 5% of rankings.
    #[serde(skip)]
    pub(super) alpha: f64,
}

impl Ranking {
    /// Ranks the `pairs` of these `models`, which are forms of one posterior.
    pub(super) fn new(results: &Results, models: Vec<usize>, pairs: &[usize], by: Metric) -> Result<Self> {
        let (manifest, first) = (&results.manifest, &results.manifest.models[models[0]]);
        let judged = pairs.par_iter().map(|&pair| Row::new(results, pair, models.len() > 1, by));
        let (mut rows, profiles): (Vec<_>, Vec<_>) = judged.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let disagreement = disagreement::flag(&mut rows, &profiles);
        let class = |row: &Row| (!row.is_contestant(), row.verdict.is_none(), row.verdict);
        // Rows without a rank go by their ESS, so that timing noise does not shuffle them.
        let efficiency = |row: &Row| row.efficiency.filter(|_| row.is_contestant()).unwrap_or(row.min_ess.max(0.0));
        rows.sort_by(|a, b| {
            class(a).cmp(&class(b)).then(efficiency(b).total_cmp(&efficiency(a))).then(a.setting.cmp(&b.setting))
        });

        let model = first.posterior.clone().unwrap_or_else(|| first.label.clone());
        let (winner, leaders, conclusion, ratio_to) = (None, Vec::new(), String::new(), None);
        let mut ranking = Self {
            model,
            models,
            winner,
            leaders,
            conclusion,
            ratio_to,
            disagreement,
            estimates: Vec::new(),
            settings: rows,
            alpha: ALPHA,
        };
        ranking.rank();
        ranking.add_ratios(|row| Some(manifest.pairs[row.pair].setting) == manifest.baseline);
        if ranking.winner.is_some() {
            ranking.estimates = estimates(results, &manifest.pairs[ranking.settings[0].pair])?;
        }
        ranking.conclusion = ranking.conclude(by, str::to_string);
        Ok(ranking)
    }

    /// Gives ranks, and says which settings cannot be told from the first.
    fn rank(&mut self) {
        let count = self.settings.iter().take_while(|row| row.is_contestant()).count();
        let contestants = &mut self.settings[..count];
        let Some(first) = contestants.first().and_then(|row| row.estimate) else { return };
        let chances =
            Vec::from_iter(contestants.iter().map(|row| row.estimate.map_or(f64::NAN, |own| own.over(first).chance())));
        self.alpha = alpha_among(&chances[1..]);
        let best_verdict = contestants[0].verdict;
        let has_winner = best_verdict == Some(Verdict::Pass) && !self.disagreement;
        for (index, (row, chance)) in contestants.iter_mut().zip(chances).enumerate() {
            row.rank = Some(index + 1);
            // A setting with a warning is no equal of one that passes, however fast it is.
            let is_compared = !chance.is_nan() && row.verdict == best_verdict;
            row.tied_with_winner = if index == 0 { Some(true) } else { is_compared.then_some(chance >= self.alpha) };
            if has_winner && row.tied_with_winner == Some(true) {
                self.leaders.push(row.setting.clone());
            }
        }
        self.winner = self.leaders.first().cloned();
    }

    /// Gives each sound row its ratio to the baseline, wherever that is sound, or else to the first.
    fn add_ratios(&mut self, is_baseline: impl Fn(&Row) -> bool) {
        let baseline =
            self.settings.iter().position(|row| is_baseline(row) && row.is_sound() && row.estimate.is_some());
        let first = self.settings.first().and_then(|row| row.rank).map(|_| 0);
        let Some((anchor, theirs)) = baseline.or(first).and_then(|index| Some((index, self.settings[index].estimate?)))
        else {
            return;
        };
        // A baseline was chosen before the race, and the first was chosen by it.
        let alpha = if baseline.is_some() { ALPHA } else { self.alpha };
        self.ratio_to = Some(self.settings[anchor].setting.clone());
        // The speed of a wrong sampler is no ratio to quote.
        for (index, row) in self.settings.iter_mut().enumerate().filter(|(_, row)| row.is_sound()) {
            let Some(own) = row.estimate else { continue };
            let ratio = if index == anchor { Efficiency::ONE } else { own.over(theirs) };
            (row.ratio, row.ratio_interval) =
                (Some(ratio.value()), ratio.interval(alpha).filter(|_| own.has_interval()));
        }
    }
}

/// The level at which to compare settings with the best of them, given each one's `chances` of being its equal.
///
/// The best was picked from all pairs, so Bonferroni's correction is for all pairs. Settings that are clearly
/// slower could not have been picked, so they leave one by one, and the rest are compared at a milder level.
fn alpha_among(chances: &[f64]) -> f64 {
    let mut sorted = chances.to_vec();
    sorted.sort_by(f64::total_cmp);
    let level = |rivals: usize| ALPHA / (rivals * (rivals + 1) / 2).max(1) as f64;
    let slower = sorted.iter().enumerate().take_while(|&(gone, &chance)| chance < level(sorted.len() - gone)).count();
    level(sorted.len() - slower)
}
