//! The posterior that a setting found.

use serde::Serialize;

use crate::store::{Pair, Results};
use crate::support::error::Result;

/// `variables.csv` has the rest.
const MOST_VARIABLES: usize = 20;
/// More replicates would change no digit that matters.
const MOST_REPLICATES: usize = 10;

/// One variable's summary, as the mean over replicates.
#[derive(Debug, Clone, Serialize)]
pub struct Estimate {
    /// Its name.
    pub variable: String,
    /// Its mean.
    pub mean: f64,
    /// Its standard deviation.
    pub sd: f64,
    /// Its 5% quantile.
    pub q5: f64,
    /// Its median.
    pub median: f64,
    /// Its 95% quantile.
    pub q95: f64,
}

pub fn estimates(results: &Results, pair: &Pair) -> Result<Vec<Estimate>> {
    let (mut sums, mut count) = (indexmap::IndexMap::<String, [f64; 5]>::new(), 0.0);
    for run in results.replicates(pair).filter_map(|saved| saved.measured().transpose()).take(MOST_REPLICATES) {
        for (name, variable) in run?.details.variables.into_iter().take(MOST_VARIABLES) {
            let own = variable.summary;
            let sums = sums.entry(name).or_default().iter_mut();
            sums.zip([own.mean, own.sd, own.q5, own.median, own.q95]).for_each(|(sum, value)| *sum += value);
        }
        count += 1.0;
    }
    let estimate = |(variable, sums): (String, [f64; 5])| {
        let [mean, sd, q5, median, q95] = sums.map(|sum| sum / count);
        Estimate { variable, mean, sd, q5, median, q95 }
    };
    Ok(sums.into_iter().map(estimate).collect())
}
