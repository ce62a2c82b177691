//! Pools estimates over replicates, and finds the clearest of many errors.

use super::finding::{Miss, Statistic, Tested};
use super::{Check, Finding, Trouble, Verdict};
use crate::math::tails::{beyond, t_to_z};

/// A standard error and its degrees of freedom.
#[derive(Debug, Clone, Copy)]
pub struct Uncertainty {
    pub error: f64,
    pub df: f64,
}

impl Uncertainty {
    pub const NONE: Self = Self { error: 0.0, df: f64::INFINITY };

    /// Of the sum or the difference of two independent estimates.
    pub fn plus(self, other: Self) -> Self {
        let error = self.error.hypot(other.error);
        let share = |part: Self| (part.error / error).powi(4) / part.df;
        Self { error, df: if error > 0.0 { (share(self) + share(other)).recip() } else { f64::INFINITY } }
    }

    pub fn z(self, difference: f64) -> f64 {
        t_to_z(difference / self.error, self.df)
    }
}

/// One statistic's estimates from several replicates.
#[derive(Debug, Clone, Copy, Default)]
pub struct Pool {
    count: f64,
    mean: f64,
    squares: f64,
    variances: f64,
    df: f64,
}

impl FromIterator<(f64, Uncertainty)> for Pool {
    /// Leaves out what is undefined.
    fn from_iter<I: IntoIterator<Item = (f64, Uncertainty)>>(estimates: I) -> Self {
        let mut pool = Self::default();
        for (value, Uncertainty { error, df }) in
            estimates.into_iter().filter(|(value, own)| (value + own.error).is_finite())
        {
            let deviation = value - pool.mean;
            pool.count += 1.0;
            pool.mean += deviation / pool.count;
            pool.squares += deviation * (value - pool.mean);
            pool.variances += error * error;
            pool.df += df;
        }
        pool
    }
}

impl Pool {
    pub fn count(self) -> f64 {
        self.count
    }

    /// NaN if the pool is empty.
    pub fn mean(self) -> f64 {
        if self.count > 0.0 { self.mean } else { f64::NAN }
    }

    /// The variance between replicates over the one that their own standard errors predict.
    pub fn dispersion(self) -> f64 {
        self.squares / (self.count - 1.0) / (self.variances / self.count)
    }

    /// Of the mean: what the replicates' own errors predict, or what their scatter shows if that is more.
    pub fn uncertainty(self) -> Uncertainty {
        let scatter = if self.count >= 3.0 { self.dispersion().max(1.0) } else { 1.0 };
        Uncertainty { error: (scatter * self.variances).sqrt() / self.count, df: self.df }
    }

    /// The mean as an error, where the truth that it is measured from has an uncertainty of its own.
    pub fn miss(self, truth: Uncertainty) -> Option<Miss> {
        Some(Miss { sds: self.mean, z: self.uncertainty().plus(truth).z(self.mean) }).filter(|miss| miss.z.is_finite())
    }
}

/// What a test is of: a statistic of no variable in particular, of one, or of two.
#[derive(Debug, Clone, Copy)]
pub struct Subject(pub Statistic, pub [Option<usize>; 2]);

impl Subject {
    pub fn all(statistic: Statistic) -> Self {
        Self(statistic, [None; 2])
    }

    pub fn one(statistic: Statistic, variable: usize) -> Self {
        Self(statistic, [Some(variable), None])
    }

    pub fn two(statistic: Statistic, variables: [usize; 2]) -> Self {
        Self(statistic, variables.map(Some))
    }
}

/// Many tests, of which the clearest counts by Bonferroni's correction.
#[derive(Debug, Default)]
pub struct Tests {
    count: usize,
    /// The clearest errors that are large enough to warn, and the same to fail: one of named variables, and one that
    /// many share.
    clearest: [[Option<(Subject, Miss)>; 2]; 2],
    /// The errors with the largest z-scores, the largest first.
    largest: Vec<(Subject, Miss)>,
}

/// The tests that a finding keeps to show.
const MOST_SHOWN: usize = 10;

impl Tests {
    /// Adds a test whose error counts from the size `least`.
    pub fn add(&mut self, subject: Subject, miss: Option<Miss>, least: f64) {
        let Some(miss) = miss else { return };
        self.count += 1;
        let place = self.largest.partition_point(|(_, known)| known.z.abs() >= miss.z.abs());
        if place < MOST_SHOWN {
            self.largest.truncate(MOST_SHOWN - 1);
            self.largest.insert(place, (subject, miss));
        }
        for (clearest, least) in self.clearest.iter_mut().zip([least, 2.0 * least]) {
            let clearest = &mut clearest[usize::from(subject.1[0].is_none())];
            if miss.sds.abs() >= least && clearest.is_none_or(|(_, known)| miss.z.abs() > known.z.abs()) {
                *clearest = Some((subject, miss));
            }
        }
    }

    /// The worst error that is both large and beyond chance, with a variable's `name` if one alone shows it.
    pub fn finding(self, check: Check, name: impl Fn(usize) -> String) -> Option<Finding> {
        let [warning, failing] = self.clearest;
        let candidates = [failing.map(|found| (Verdict::Fail, found)), warning.map(|found| (Verdict::Warn, found))];
        candidates.into_iter().flatten().find_map(|(verdict, clearest)| {
            let (subject, miss) = clearest?;
            let chance = beyond(miss.z) * self.count as f64;
            let named = |(Subject(statistic, variables), miss)| Tested {
                statistic,
                variables: variables.into_iter().flatten().map(&name).collect(),
                miss,
            };
            (check.verdict_by(chance) >= verdict).then(|| {
                let largest = self.largest.iter().copied().map(named).collect();
                Finding { check, verdict, chance, trouble: Trouble::Misses { worst: named((subject, miss)), largest } }
            })
        })
    }
}
