//! The mean of an autocorrelated series, with a standard error from the means of its batches.

use serde::{Deserialize, Serialize};

use crate::support::number::Short;

/// A mean and its standard error. NaN means that there is none.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "[Short; 2]", into = "[Short; 2]")]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl From<[Short; 2]> for Estimate {
    fn from([Short(value), Short(error)]: [Short; 2]) -> Self {
        Self { value, error }
    }
}

impl From<Estimate> for [Short; 2] {
    fn from(estimate: Estimate) -> Self {
        [Short(estimate.value), Short(estimate.error)]
    }
}

/// How many batches to cut draws with this `ess` into: an even number, each worth a dozen independent draws or more.
pub fn batch_count(ess: f64) -> usize {
    2 * ((ess / 24.0) as usize).clamp(4, 16)
}

impl Estimate {
    /// From the `means` of consecutive, equal batches.
    pub fn from_batches(means: &[f64]) -> Self {
        let count = means.len() as f64;
        let value = means.iter().sum::<f64>() / count;
        let squares: f64 = means.iter().map(|mean| (mean - value).powi(2)).sum();
        // Batches that are too short for the chain's memory resemble their neighbours.
        let lagged: f64 = means.windows(2).map(|pair| (pair[0] - value) * (pair[1] - value)).sum();
        Self { value, error: ((squares + 2.0 * lagged.max(0.0)) / (count - 1.0) / count).sqrt() }
    }

    /// As [`Self::from_batches`], for a series whose mean should be 0.
    ///
    /// Grossly wrong draws can give a few batches so far out that they hide the rest behind a huge standard error.
    /// So when all batches lie on one side of 0, the further half is pulled in to the median. That only moves the
    /// mean towards 0.
    pub fn of_departure(means: &mut [f64]) -> Self {
        if means.iter().all(|&mean| mean > 0.0) || means.iter().all(|&mean| mean < 0.0) {
            let mut sizes = Vec::from_iter(means.iter().map(|mean| mean.abs()));
            let median = *sizes.select_nth_unstable_by(means.len() / 2, f64::total_cmp).1;
            let plain = Self::from_batches(means);
            if plain.value.abs() > 1.5 * median {
                means.iter_mut().for_each(|mean| *mean = mean.clamp(-median, median));
            }
        }
        Self::from_batches(means)
    }
}
