//! An exact marginal posterior as curves to plot.

use serde::{Deserialize, Serialize};

use super::Levels;
use super::sample::{body, probabilities};
use crate::model::Marginal;

const EVEN_STEPS: usize = 48;

/// One variable's exact posterior.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExactDensity {
    #[serde(with = "crate::support::number")]
    pub(super) median: f64,
    /// At the [`probabilities`].
    pub(super) quantiles: Levels,
    /// Rising points, and the density at each.
    pub(super) points: Levels,
    pub(super) density: Levels,
}

impl ExactDensity {
    pub fn new(marginal: &Marginal) -> Self {
        let quantiles = Vec::from_iter(probabilities().map(|p| marginal.quantile(p)));
        let [low, high] = body(|p| marginal.quantile(p));
        // Even steps follow the tails, and quantiles follow a narrow peak.
        let even = (0..=EVEN_STEPS).map(|step| low + (high - low) * step as f64 / EVEN_STEPS as f64);
        let mut points = Vec::from_iter(even.chain(quantiles.iter().copied().filter(|x| (low..high).contains(x))));
        points.sort_by(f64::total_cmp);
        Self {
            median: marginal.quantile(0.5),
            quantiles: Levels::new(&[quantiles]),
            density: Levels::new(&[points.iter().map(|&x| marginal.density(x)).collect()]),
            points: Levels::new(&[points]),
        }
    }
}
