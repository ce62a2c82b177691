//! Checks each variable against its exact posterior or a reference.

use serde::{Deserialize, Serialize};

use super::evidence::{Pool, Subject, Tests, Uncertainty};
use super::finding::{Miss, Statistic};
use super::thresholds::{TAIL_DISCOUNTS, least};
use super::{Check, Conditions, Finding, Measured};
use crate::diagnostics::Summary;
use crate::math::tails::{ess_df, t_to_z};
use crate::measure::truth::{BODY, PROBABILITIES, quantile_shift, share_z};
use crate::measure::{Truth, Variable};

/// One variable's errors. A moment is left out where it does not exist, or its estimate is far from normal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Errors {
    /// The error of the mean.
    pub mean: Option<Miss>,
    /// The error of the standard deviation.
    pub sd: Option<Miss>,
    /// The error of the 5% quantile.
    pub q5: Option<Miss>,
    /// The error of the median.
    pub median: Option<Miss>,
    /// The error of the 95% quantile.
    pub q95: Option<Miss>,
}

impl Errors {
    /// Those of one `run`'s variable with this `index`, if its truth is known.
    pub(crate) fn of(run: &Measured, index: usize, conditions: &Conditions) -> Option<Self> {
        if let Some(recorded) = &run.recorded {
            return *recorded.errors.get(index)?;
        }
        let against = Against::new(&[run], index, conditions, 1.0)?;
        let [q5, median, q95] = BODY.map(|place| against.quantile(place));
        Some(Self { mean: against.mean(), sd: against.sd(), q5, median, q95 })
    }

    /// The largest z-score in size.
    pub(crate) fn largest_z(&self) -> f64 {
        [self.mean, self.sd, self.q5, self.median, self.q95]
            .into_iter()
            .flatten()
            .fold(0.0, |most, miss| most.max(miss.z.abs()))
    }
}

/// The worst error of `runs` together, whose ESS is `overstated` by this factor.
pub fn check(runs: &[&Measured], conditions: &Conditions, overstated: f64) -> Option<Finding> {
    let mut tests = Tests::default();
    for index in 0..conditions.known.truths.len() {
        let Some(against) = Against::new(runs, index, conditions, overstated) else { continue };
        let least_spread = if against.truth.is_exact { least::SPREAD } else { least::REFERENCE_SPREAD };
        tests.add(Subject::one(Statistic::Mean, index), against.mean(), least::SHIFT);
        tests.add(Subject::one(Statistic::Sd, index), against.sd(), least_spread);
        for place in 0..PROBABILITIES.len() {
            tests.add(Subject::one(Statistic::Quantile(place), index), against.quantile(place), least::SHIFT);
        }
    }
    tests.finding(Check::Truth, |index| runs[0].name(index))
}

/// The largest error of a first or second moment of any variable of `run`, in sds.
pub fn largest_error(run: &Measured, conditions: &Conditions) -> f64 {
    let count = (conditions.chains * conditions.draws) as f64;
    let error = |index: usize| {
        let (truth, Variable { summary, shares, .. }) = (conditions.known.truth(index)?, run.judged(index)?);
        let (shift, spread) = ((summary.mean - truth.mean) / truth.sd, summary.sd / truth.sd);
        let shares = shares.filter(|_| run.is_current(conditions.known));
        let share = |place: usize| shares.map_or(f64::NAN, |shares| shares[place].0);
        Some(truth.error([shift, shift * shift + spread * spread * (count - 1.0) / count], share, count))
    };
    (0..conditions.known.truths.len()).filter_map(error).fold(f64::NAN, f64::max)
}

/// One variable's replicates beside its truth.
pub struct Against<'a> {
    pub truth: &'a Truth,
    conditions: &'a Conditions<'a>,
    /// Each with whether its shares were measured against this truth.
    replicates: Vec<(&'a Variable, bool)>,
    overstated: f64,
}

impl<'a> Against<'a> {
    pub fn new(runs: &[&'a Measured], index: usize, conditions: &'a Conditions, overstated: f64) -> Option<Self> {
        let truth = conditions.known.truth(index)?;
        let replicates = runs.iter().filter_map(|run| Some((run.judged(index)?, run.is_current(conditions.known))));
        Some(Self { truth, conditions, replicates: replicates.collect(), overstated })
            .filter(|against| !against.replicates.is_empty())
    }

    /// Of an estimate with this `spread` for one draw, from draws with this measured `ess`.
    fn uncertainty(&self, spread: f64, ess: f64) -> Uncertainty {
        of_ess(spread, self.conditions.ess(ess) / self.overstated)
    }

    fn summaries(&self) -> impl Iterator<Item = &'a Summary> {
        self.replicates.iter().map(|(variable, _)| &variable.summary)
    }

    /// A sample that lacks the far tail understates its own error, and one with an outlier in it errs by more than
    /// the truth's spread suggests. The larger spread covers both.
    fn spread(&self, summary: &Summary) -> f64 {
        (summary.sd / self.truth.sd).max(1.0)
    }

    /// Each replicate's error in the mean, in sds.
    pub fn mean_errors(&self) -> impl Iterator<Item = (f64, Uncertainty)> {
        let error = |summary: &Summary| {
            (
                (summary.mean - self.truth.mean) / self.truth.sd,
                self.uncertainty(self.spread(summary), summary.ess_basic),
            )
        };
        self.summaries().filter(|_| self.truth.has_testable_mean()).map(error)
    }

    fn mean(&self) -> Option<Miss> {
        Pool::from_iter(self.mean_errors()).miss(of_ess(1.0, self.truth.mean_ess))
    }

    fn sd(&self) -> Option<Miss> {
        // The standard error of an sd grows with the kurtosis, and is taken to be at least a normal's.
        let factor = |summary: &Summary| (summary.mcse_sd / summary.sd * summary.ess_sd.sqrt()).max(0.5f64.sqrt());
        let error = |summary: &Summary| {
            (summary.sd / self.truth.sd - 1.0, self.uncertainty(self.spread(summary) * factor(summary), summary.ess_sd))
        };
        let largest = self.summaries().map(factor).fold(0.0, f64::max);
        let pool = Pool::from_iter(self.summaries().filter(|_| self.truth.has_testable_sd()).map(error));
        pool.miss(of_ess(largest, self.truth.ess))
    }

    /// How far the share of draws below a true quantile is from its probability.
    fn quantile(&self, place: usize) -> Option<Miss> {
        let (p, discount) = (PROBABILITIES[place], TAIL_DISCOUNTS[place]);
        let spread = (p * (1.0 - p) * discount).sqrt();
        let share = |&(Variable { summary, shares, .. }, is_current): &(&Variable, bool)| {
            // The median has no ESS of its own here, and the least of the others is on the safe side.
            let ess = match place {
                _ if p == 0.5 => summary.least_ess(),
                _ if p < 0.5 => summary.ess_q5,
                _ => summary.ess_q95,
            };
            // One long excursion can fill a far tail, and it shows in the sd ESS.
            let ess = if discount > 1.0 { ess.min(summary.ess_sd) } else { ess };
            Some((shares.filter(|_| is_current)?[place].0, self.uncertainty(spread, ess)))
        };
        let pool = Pool::from_iter(self.replicates.iter().filter_map(share));
        if pool.count() == 0.0 {
            return self.quantile_by_value(place);
        }
        let Uncertainty { error, df } = pool.uncertainty().plus(of_ess(spread, self.truth.ess));
        let draws = pool.count() * (self.conditions.chains * self.conditions.draws) as f64;
        let z = t_to_z(share_z(p, pool.mean(), p * (1.0 - p) / (error * error)), df);
        Some(Miss { sds: quantile_shift(p, pool.mean(), draws), z }).filter(|miss| miss.z.is_finite())
    }

    /// Where there are no shares and no moments to test, the summary's own quantiles stand in, with standard errors
    /// that are wide enough for a Cauchy distribution.
    fn quantile_by_value(&self, place: usize) -> Option<Miss> {
        let within = BODY.iter().position(|&known| known == place).filter(|_| !self.truth.has_testable_mean())?;
        let figures = |summary: &Summary| {
            let unit = (summary.q95 - summary.q5) / 3.29;
            let found = [summary.q5, summary.median, summary.q95][within];
            let spread = if within == 1 { 1.25 } else { 4.5 * (found - summary.median).abs() / unit };
            ((found - self.truth.quantiles[place]) / unit, spread, summary.least_ess())
        };
        let largest = self.summaries().map(|summary| figures(summary).1).fold(0.0, f64::max);
        let errors = self.summaries().map(figures).map(|(error, spread, ess)| (error, self.uncertainty(spread, ess)));
        Pool::from_iter(errors).miss(of_ess(largest, self.truth.ess))
    }
}

/// Of an estimate with this `spread` for one draw, from this `ess`.
pub fn of_ess(spread: f64, ess: f64) -> Uncertainty {
    Uncertainty { error: spread / ess.sqrt(), df: ess_df(ess) }
}
