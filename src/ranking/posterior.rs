//! Whether two sets of runs describe the same posterior.

use indexmap::IndexMap;

use crate::diagnostics::Summary;
use crate::math::tails::{beyond, normal_quantile, z_score};
use crate::store::Saved;
use crate::support::error::Result;
use crate::support::text::significant;

/// How often runs of one posterior may be said to differ.
const FALSE_ALARMS: f64 = 0.005;
/// The statistics that are compared, and the least difference that counts, in posterior sds.
const STATISTICS: [(&str, f64); 4] = [("mean", 0.1), ("sd", 0.075), ("median", 0.1), ("mad", 0.1)];
/// The median of a variable with fewer values jumps from one to the next.
const FEWEST_VALUES: usize = 200;

/// One statistic of one variable. An error of NaN keeps it from being tested.
#[derive(Debug, Clone, Copy, Default)]
struct Figure {
    value: f64,
    error: f64,
    /// The posterior's spread, which differences are measured in.
    unit: f64,
    ess: f64,
    /// Whether it is worth testing. It is tested if either side says so.
    is_needed: bool,
}

/// The figures of `summary`, where `run_ess` stands in for an ESS that chains are too short to have.
fn figures(summary: &Summary, run_ess: f64) -> [Figure; STATISTICS.len()] {
    let Summary { mean, sd, mad, median, q5, q95, mcse_sd, .. } = *summary;
    let [ess_basic, ess_sd, ess] =
        [summary.ess_basic, summary.ess_sd, summary.least_ess()].map(|ess| if ess.is_nan() { run_ess } else { ess });
    // Where the sd is far above the quantiles' spread, it is too erratic to test, and the median and mad stand in.
    let has_heavy_tails = sd > 0.5 * (q95 - q5);
    let tested = |error: f64, is_tested| if is_tested { error } else { f64::NAN };
    let is_continuous = summary.distinct >= FEWEST_VALUES;
    // These errors are a normal's with this 90% interval and a Cauchy's with this mad, and generous for others.
    let [mcse_median, mcse_mad] =
        [1.25 * (q95 - q5) / 3.29, 2.0 * mad].map(|spread| tested(spread / ess.sqrt(), is_continuous));
    let mcse_sd = tested(if mcse_sd.is_nan() { sd / ess_sd.sqrt() } else { mcse_sd }, !has_heavy_tails);
    // Programs print a constant to different numbers of digits.
    let unit = if sd == 0.0 { 1e-4 * mean.abs() } else { sd };
    [
        Figure { value: mean, error: sd / ess_basic.sqrt(), unit, ess: ess_basic, is_needed: true },
        Figure { value: sd, error: mcse_sd, unit, ess: ess_sd, is_needed: true },
        Figure { value: median, error: mcse_median, unit: mad, ess, is_needed: has_heavy_tails },
        Figure { value: mad, error: mcse_mad, unit: mad, ess, is_needed: has_heavy_tails },
    ]
}

/// The posterior that one setting found, averaged over its replicates.
#[derive(Debug, Clone, Default)]
pub struct Posterior(IndexMap<String, [Figure; STATISTICS.len()]>);

impl Posterior {
    /// Pools the finished `replicates`. With `unknown_only`, variables whose truth is known are left out.
    pub fn pool<'a>(replicates: impl Iterator<Item = &'a Saved> + Clone, unknown_only: bool) -> Result<Self> {
        let replicates = replicates.filter(|saved| saved.record.measures.is_some());
        let (count, mut pooled) = (replicates.clone().count() as f64, Self::default());
        for saved in replicates {
            let run_ess = saved.record.measures.as_ref().map_or(f64::NAN, |measures| measures.min_ess);
            for (name, variable) in saved
                .details()?
                .variables
                .into_iter()
                .filter(|(_, variable)| !unknown_only || variable.errors.is_none())
            {
                for (pooled, own) in
                    pooled.0.entry(name).or_default().iter_mut().zip(figures(&variable.summary, run_ess))
                {
                    pooled.value += own.value / count;
                    pooled.error = pooled.error.hypot(own.error / count);
                    pooled.unit += own.unit / count;
                    pooled.ess += own.ess;
                    pooled.is_needed |= own.is_needed;
                }
            }
        }
        Ok(pooled)
    }

    /// The clearest difference from `other` that is beyond chance among this many `comparisons`, in words.
    pub fn difference(&self, other: &Self, comparisons: f64) -> Option<String> {
        let tests = comparisons * 3.0 * self.0.len() as f64;
        let shared = self.0.iter().filter_map(|(name, own)| Some((name, own, other.0.get(name)?)));
        let figures = shared
            .flat_map(|(name, own, theirs)| own.iter().zip(theirs).zip(STATISTICS).map(move |figures| (name, figures)));
        let differences = figures.filter_map(|(name, ((own, theirs), (statistic, least)))| {
            let gap = (own.value - theirs.value).abs();
            let z = z_score(gap / own.error.hypot(theirs.error), own.ess.min(theirs.ess));
            let counts = (own.is_needed || theirs.is_needed)
                && !z.is_nan()
                && gap >= least * own.unit.max(theirs.unit)
                && beyond(z) * tests < FALSE_ALARMS;
            counts.then_some((z, statistic, name, own.value, theirs.value))
        });
        let (z, statistic, name, own, theirs) = differences.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!(
            "the {statistic} of `{name}` is {} against {} (z = {z:.1})",
            significant(own, 4),
            significant(theirs, 4)
        ))
    }
}

/// For each figure, the most surely high and the most surely low among many posteriors of one model.
/// Comparing each posterior with these two takes the place of comparing all pairs.
#[derive(Debug, Default)]
pub struct Extremes(Option<[Posterior; 2]>);

impl Extremes {
    pub fn add(&mut self, posterior: &Posterior, comparisons: f64) {
        let margin = -normal_quantile(FALSE_ALARMS / comparisons / posterior.0.len().max(1) as f64) / 2f64.sqrt();
        let extremes = self.0.get_or_insert_with(|| [posterior.clone(), posterior.clone()]);
        for (extreme, sign) in extremes.iter_mut().zip([1.0, -1.0]) {
            let surely = |figure: &Figure| sign * figure.value - margin * figure.error;
            for (known, new) in extreme.0.values_mut().flatten().zip(posterior.0.values().flatten()) {
                if surely(new) > surely(known) || surely(known).is_nan() {
                    *known = *new;
                }
            }
        }
    }

    /// Whether any two of the posteriors differ.
    pub fn differ(&self, comparisons: f64) -> bool {
        self.0.as_ref().is_some_and(|[high, low]| high.difference(low, comparisons).is_some())
    }

    /// How `posterior` differs from some other, if it does.
    pub fn difference(&self, posterior: &Posterior, comparisons: f64) -> Option<String> {
        self.0.iter().flatten().find_map(|extreme| posterior.difference(extreme, comparisons))
    }
}
