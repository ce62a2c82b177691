//! Whether sets of runs describe the same posterior.

use std::sync::Arc;

use indexmap::IndexMap;

use super::evidence::{Pool, Uncertainty};
use super::finding::{Difference, Statistic};
use super::joint::of_log_density;
use super::thresholds::{WARN_CHANCE, least};
use super::truth::of_ess;
use super::{Check, Conditions, Finding, Measured, Trouble, Verdict};
use crate::diagnostics::Summary;
use crate::math::tails::{beyond, normal_quantile};
use crate::measure::truth::BODY;

/// The statistics of a variable that are compared, and the least difference that counts, in posterior sds.
const STATISTICS: [(Statistic, f64); 4] = [
    (Statistic::Mean, least::SHIFT),
    (Statistic::Sd, least::REFERENCE_SPREAD),
    (Statistic::Quantile(BODY[1]), 2.0 * least::SHIFT),
    (Statistic::Mad, 2.0 * least::SHIFT),
];
/// The median of a variable with fewer values jumps from one to the next.
const FEWEST_VALUES: usize = 200;

/// One statistic, pooled over a setting's replicates. An error of NaN keeps it from being tested.
#[derive(Debug, Clone)]
struct Figure {
    statistic: Statistic,
    value: f64,
    uncertainty: Uncertainty,
    /// The least difference that counts.
    least: f64,
    /// Whether it is worth testing. It is tested if either side says so.
    is_needed: bool,
    /// The setting's label.
    owner: Arc<str>,
}

/// The posterior that one setting found. The mean log density stands under the empty name.
#[derive(Debug, Clone, Default)]
pub struct Profile(IndexMap<String, Vec<Figure>>);

/// Where the sd is far above the quantiles' spread, it is too erratic to test, and the median and mad stand in.
fn has_heavy_tails(summary: &Summary) -> bool {
    summary.sd > 0.5 * (summary.q95 - summary.q5)
}

/// One replicate's estimates of the [`STATISTICS`], each with the spread that differences are measured in.
fn estimates(summary: &Summary, is_constant: bool, run_ess: f64) -> [(f64, Uncertainty, f64); STATISTICS.len()] {
    let Summary { mean, sd, mad, median, q5, q95, mcse_sd, .. } = *summary;
    let [ess_basic, ess_sd, ess] =
        [summary.ess_basic, summary.ess_sd, summary.least_ess()].map(|ess| if ess.is_nan() { run_ess } else { ess });
    let tested = |spread: f64, is_tested: bool| if is_tested { spread } else { f64::NAN };
    let sd_spread = tested(if mcse_sd.is_nan() { sd } else { mcse_sd * ess_sd.sqrt() }, !has_heavy_tails(summary));
    // These are a normal's with this 90% interval and a Cauchy's with this mad, and generous for others.
    let [median_spread, mad_spread] =
        [1.25 * (q95 - q5) / 3.29, 2.0 * mad].map(|spread| tested(spread, summary.distinct >= FEWEST_VALUES));
    if is_constant {
        // Programs print a constant to different numbers of digits, and round a 0 differently.
        let (unit, untested) = (2e-4 * mean.abs() + 1e-6, of_ess(f64::NAN, ess));
        return [
            (mean, Uncertainty::NONE, unit),
            (0.0, Uncertainty::NONE, unit),
            (mean, untested, unit),
            (0.0, untested, unit),
        ];
    }
    [
        (mean, of_ess(sd, ess_basic), sd),
        (sd, of_ess(sd_spread, ess_sd), sd),
        (median, of_ess(median_spread, ess), mad),
        (mad, of_ess(mad_spread, ess), mad),
    ]
}

impl Profile {
    /// Pools the `wanted` variables of `runs`, the replicates of the setting with this `label`.
    pub fn new(runs: &[Measured], conditions: &Conditions, label: &str, wanted: impl Fn(usize) -> bool) -> Self {
        let Some(first) = runs.first() else { return Self::default() };
        let owner: Arc<str> = label.into();
        let run_ess =
            Vec::from_iter(runs.iter().map(|run| conditions.ess(run.least_ess().map_or(f64::NAN, |(_, ess)| ess))));
        let figures = |index: usize| {
            let summaries = || {
                runs.iter().zip(&run_ess).filter_map(|(run, &ess)| {
                    Some((&run.details.variables.get_index(index)?.1.summary, run.constants[index], ess))
                })
            };
            let replicates =
                Vec::from_iter(summaries().map(|(summary, is_constant, ess)| estimates(summary, is_constant, ess)));
            let is_heavy = summaries().any(|(summary, ..)| has_heavy_tails(summary));
            let figure = |(which, (statistic, least)): (usize, (Statistic, f64))| {
                let pool = Pool::from_iter(replicates.iter().map(|all| (all[which].0, all[which].1)));
                // Leaving out the replicates in which it is erratic would bias it.
                let value = if pool.count() == replicates.len() as f64 { pool.mean() } else { f64::NAN };
                let unit = replicates.iter().map(|all| all[which].2).sum::<f64>() / replicates.len() as f64;
                let is_needed = which < 2 || is_heavy;
                Figure {
                    statistic,
                    value,
                    uncertainty: pool.uncertainty(),
                    least: least * unit,
                    is_needed,
                    owner: owner.clone(),
                }
            };
            STATISTICS.into_iter().enumerate().map(figure).collect()
        };
        let names = first.details.variables.keys().enumerate().filter(|(index, _)| wanted(*index));
        Self(names.map(|(index, name)| (name.clone(), figures(index))).collect())
    }

    /// Adds the mean log density, which can be compared only among runs on one model.
    #[must_use]
    pub fn with_log_density(mut self, runs: &[Measured], label: &str) -> Self {
        let measured = || runs.iter().filter_map(|run| run.details.log_density);
        let pool = Pool::from_iter(measured().map(|own| (own.mean, of_log_density(own, 1.0))));
        if !self.is_empty() && pool.count() > 0.0 {
            let least = least::LOG_DENSITY * measured().map(|own| own.sd).fold(0.0, f64::max);
            let (statistic, value, uncertainty) = (Statistic::LogDensity, pool.mean(), pool.uncertainty());
            self.0.insert(
                String::new(),
                vec![Figure { statistic, value, uncertainty, least, is_needed: true, owner: label.into() }],
            );
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The clearest difference from `other` that is beyond chance among this many `comparisons`, and is at least
    /// `size` times the least that counts.
    pub(crate) fn difference(&self, other: &Self, comparisons: f64, size: f64) -> Option<Difference> {
        let tests = comparisons * 3.0 * self.0.len() as f64;
        let shared = self.0.iter().filter_map(|(name, own)| Some((name, own, other.0.get(name)?)));
        let figures =
            shared.flat_map(|(name, own, theirs)| own.iter().zip(theirs).map(move |(own, theirs)| (name, own, theirs)));
        let differences = figures.filter_map(|(name, own, theirs)| {
            let gap = (own.value - theirs.value).abs();
            let is_large = (own.is_needed || theirs.is_needed) && gap >= size * own.least.max(theirs.least);
            let z = is_large.then(|| own.uncertainty.plus(theirs.uncertainty).z(gap))?;
            (beyond(z) * tests < WARN_CHANCE).then_some((z, name, own, theirs))
        });
        let (z, name, own, theirs) = differences.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let (statistic, variable, other) = (own.statistic, name.clone(), theirs.owner.to_string());
        Some(Difference {
            statistic,
            variable,
            own: own.value,
            theirs: theirs.value,
            other,
            z,
            chance: beyond(z) * tests,
        })
    }

    /// Whether the variable `name` is no more spread out here than in `other`.
    pub fn is_narrower(&self, other: &Self, name: &str) -> bool {
        let spread = |profile: &Self| profile.0.get(name).map(|figures| figures[0].least);
        spread(self) <= spread(other)
    }
}

impl Difference {
    pub fn finding(self) -> Finding {
        Finding {
            check: Check::Agreement,
            verdict: Verdict::Warn,
            chance: self.chance,
            trouble: Trouble::Differs(self),
        }
    }
}

/// For each figure, the most surely high and the most surely low among many profiles of one posterior.
/// Comparing each profile with these two takes the place of comparing all pairs.
#[derive(Debug, Default)]
pub struct Extremes([Profile; 2]);

impl Extremes {
    pub fn add(&mut self, profile: &Profile, comparisons: f64) {
        let margin = -normal_quantile(WARN_CHANCE / comparisons / profile.0.len().max(1) as f64) / 2f64.sqrt();
        for (extreme, sign) in self.0.iter_mut().zip([1.0, -1.0]) {
            let surely = |figure: &Figure| sign * figure.value - margin * figure.uncertainty.error;
            for (name, figures) in &profile.0 {
                let Some(known) = extreme.0.get_mut(name) else {
                    extreme.0.insert(name.clone(), figures.clone());
                    continue;
                };
                for (known, new) in known.iter_mut().zip(figures) {
                    if surely(new) > surely(known) || surely(known).is_nan() {
                        known.clone_from(new);
                    }
                }
            }
        }
    }

    /// How `profile` differs from some other, if it does.
    pub(crate) fn difference(&self, profile: &Profile, comparisons: f64) -> Option<Difference> {
        self.0.iter().find_map(|extreme| profile.difference(extreme, comparisons, 1.0))
    }
}
