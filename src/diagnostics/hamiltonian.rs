//! What one Hamiltonian chain's trajectories say about its health.

use serde::{Deserialize, Serialize};

/// A running account of one chain's trajectories after warm-up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hamiltonian {
    /// The number of trajectories.
    pub transitions: usize,
    /// How many of them diverged.
    pub divergences: usize,
    /// The kept draws, counted from 0, at which the first divergences fell.
    pub divergent_draws: Vec<usize>,
    /// How many were cut off at the greatest tree depth.
    pub saturated: usize,
    /// The step size.
    #[serde(with = "crate::support::number")]
    pub step_size: f64,
    total_depth: Option<u64>,
    #[serde(with = "crate::support::number")]
    last_energy: f64,
    #[serde(with = "crate::support::number")]
    mean_energy: f64,
    #[serde(with = "crate::support::number")]
    squared_deviations: f64,
    #[serde(with = "crate::support::number")]
    squared_changes: f64,
}

impl Hamiltonian {
    /// Enough divergences to show where they cluster.
    const MOST_LOCATED: usize = 200;

    /// Adds one trajectory, which led to the kept `draw`.
    pub fn record(&mut self, draw: usize, energy: f64, depth: Option<u32>, divergent: bool, saturated: bool) {
        if self.transitions > 0 {
            self.squared_changes += (energy - self.last_energy).powi(2);
        }
        self.transitions += 1;
        self.last_energy = energy;
        let deviation = energy - self.mean_energy;
        self.mean_energy += deviation / self.transitions as f64;
        self.squared_deviations += deviation * (energy - self.mean_energy);
        self.total_depth = depth.map(|depth| self.total_depth.unwrap_or(0) + u64::from(depth));
        self.saturated += usize::from(saturated);
        self.divergences += usize::from(divergent);
        if divergent && self.divergent_draws.len() < Self::MOST_LOCATED {
            self.divergent_draws.push(draw);
        }
    }

    /// The energy Bayesian fraction of missing information; NaN when the energy never varied.
    pub fn e_bfmi(&self) -> f64 {
        self.squared_changes / self.squared_deviations
    }

    /// The mean tree depth; NaN for a sampler that builds no tree.
    pub fn mean_depth(&self) -> f64 {
        self.total_depth.map_or(f64::NAN, |total| total as f64 / self.transitions as f64)
    }
}
