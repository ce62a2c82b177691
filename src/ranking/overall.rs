//! The settings across several posteriors.

use indexmap::IndexMap;
use serde::Serialize;

use super::efficiency::Efficiency;
use super::{ALPHA, Ranking, Row};
use crate::store::Manifest;
use crate::verdict::Verdict;

/// One setting over all the posteriors of a study. Of several forms of one, its best counts.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Overall {
    /// The setting's label.
    pub setting: String,
    /// The geometric mean of its efficiency relative to each ranking's first, where it is ranked. It is `None` if
    /// the setting was not run on a posterior that others are ranked on, as leaving one out could flatter it.
    pub geometric_mean: Option<f64>,
    /// Its 95% interval, for these posteriors.
    pub interval: Option<[f64; 2]>,
    /// The posteriors that it wins outright.
    pub wins: usize,
    /// Those on which it is one of several leaders.
    pub ties: usize,
    /// Those on which it passes.
    pub passes: usize,
    /// Those on which it has warnings.
    pub warnings: usize,
    /// Those on which it fails.
    pub failures: usize,
    /// Those that it does not meet or apply to, or has not yet been run on.
    pub absent: usize,
    /// The same mean wherever it is ranked, which orders settings with equal verdicts.
    #[serde(skip)]
    where_ranked: f64,
}

/// Most passes first, then most warnings, so that neither failing on a hard model nor avoiding it helps.
pub fn overall(manifest: &Manifest, rankings: &[Ranking]) -> Vec<Overall> {
    let mut settings: IndexMap<usize, Vec<(&Ranking, &Row)>> = IndexMap::new();
    for ranking in rankings.iter().filter(|_| rankings.len() > 1) {
        for row in ranking.settings.iter().filter(|row| !row.control && row.verdict.is_some()) {
            let rows = settings.entry(manifest.pairs[row.pair].setting).or_default();
            if rows.last().is_none_or(|(known, _)| !std::ptr::eq(*known, ranking)) {
                rows.push((ranking, row));
            }
        }
    }
    let contested = rankings.iter().filter(|ranking| is_contested(ranking)).count();
    let sum_up = |(setting, rows): (usize, Vec<_>)| {
        Overall::new(&manifest.settings[setting].label, &rows, rankings.len(), contested)
    };
    let mut settings = Vec::from_iter(settings.into_iter().map(sum_up));
    let class = |overall: &Overall| (overall.passes, overall.warnings, overall.failures);
    settings.sort_by(|a, b| class(b).cmp(&class(a)).then(b.where_ranked.total_cmp(&a.where_ranked)));
    settings
}

fn is_contested(ranking: &Ranking) -> bool {
    ranking.settings.first().is_some_and(|first| first.rank.is_some())
}

impl Overall {
    /// From a setting's `rows`, in a study of so many `posteriors`, of which so many are `contested`.
    fn new(setting: &str, rows: &[(&Ranking, &Row)], posteriors: usize, contested: usize) -> Self {
        let count =
            |wanted: &dyn Fn(&Ranking, &Row) -> bool| rows.iter().filter(|(ranking, row)| wanted(ranking, row)).count();
        let leads = |ranking: &Ranking, row: &Row| {
            row.verdict == Some(Verdict::Pass) && row.tied_with_winner == Some(true) && ranking.winner.is_some()
        };
        let relative = |(ranking, row): &(&Ranking, &Row)| match row.rank? {
            1 if row.estimate?.has_interval() => Some(Efficiency::ONE),
            _ => Some(row.estimate?.over(ranking.settings[0].estimate?)),
        };
        let ratios = Vec::from_iter(rows.iter().filter_map(relative));
        let mean = (!ratios.is_empty())
            .then(|| Efficiency::product(ratios.iter().map(|&ratio| (ratio, 1.0 / ratios.len() as f64))));
        let comparable = mean.filter(|_| count(&|ranking, _| is_contested(ranking)) == contested);
        Self {
            setting: setting.into(),
            geometric_mean: comparable.map(Efficiency::value),
            interval: comparable.and_then(|mean| mean.interval(ALPHA)),
            wins: count(&|ranking, row| leads(ranking, row) && ranking.leaders.len() == 1),
            ties: count(&|ranking, row| leads(ranking, row) && ranking.leaders.len() > 1),
            passes: count(&|_, row| row.verdict == Some(Verdict::Pass)),
            warnings: count(&|_, row| row.verdict == Some(Verdict::Warn)),
            failures: count(&|_, row| row.verdict == Some(Verdict::Fail)),
            absent: posteriors - rows.len(),
            where_ranked: mean.map_or(0.0, Efficiency::value),
        }
    }
}
