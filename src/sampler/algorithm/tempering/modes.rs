//! The modes that warm-up has found, and exact jumps between them.
//!
//! Heat alone seldom finds its way into a narrow mode, or into one of many dimensions, however much mass it holds.

use super::reference::{Normal, moments};
use crate::model::{Chain, Transition};

/// Each mode is described by independent normals.
#[derive(Debug, Default)]
pub struct Modes(Vec<Vec<Normal>>);

/// The squared distance of `position` from a `mode`, in its sds.
fn distance(mode: &[Normal], position: &[f64]) -> f64 {
    mode.iter().zip(position).map(|(normal, value)| (value - normal.mean).powi(2) / normal.variance).sum()
}

fn log_volume(mode: &[Normal]) -> f64 {
    mode.iter().map(|normal| normal.variance.ln()).sum::<f64>() / 2.0
}

impl Modes {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether `position` could be a draw from one of them.
    pub fn contain(&self, position: &[f64]) -> bool {
        let size = position.len() as f64;
        self.0.iter().any(|mode| distance(mode, position) < size + 6.0 * (2.0 * size).sqrt() + 6.0)
    }

    /// Adds the mode of these consecutive `draws`, unless it is known. With their `gradients`, a normal is found exactly.
    pub fn add(&mut self, draws: &[f64], gradients: &[f64], dimension: usize) {
        let mut mode = Vec::from_iter(moments(draws, dimension));
        if !gradients.is_empty() {
            for (normal, slopes) in mode.iter_mut().zip(moments(gradients, dimension)) {
                let variance = (normal.variance / slopes.variance).sqrt();
                if variance.is_normal() {
                    *normal = Normal { mean: normal.mean + variance * slopes.mean, variance };
                }
            }
        }
        let centre = Vec::from_iter(mode.iter().map(|normal| normal.mean));
        if (log_volume(&mode) + centre.iter().sum::<f64>()).is_finite() && !self.contain(&centre) {
            self.0.push(mode);
        }
    }

    /// The mode that has the highest density at `position`.
    fn owner(&self, position: &[f64]) -> Option<usize> {
        let heights = self.0.iter().map(|mode| -distance(mode, position) / 2.0 - log_volume(mode));
        heights.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Offers `position` the point that stands to a random mode as it stands to its own, and says whether it moved.
    pub fn jump(&self, position: &mut [f64], chain: &mut Chain) -> bool {
        let Some(own) = self.owner(position) else { return false };
        let other = (chain.random.uniform() * self.len() as f64) as usize;
        let carry = |((value, from), to): ((&f64, &Normal), &Normal)| {
            to.mean + (value - from.mean) * (to.variance / from.variance).sqrt()
        };
        let proposed = Vec::from_iter(position.iter().zip(&self.0[own]).zip(&self.0[other]).map(carry));
        // From any other mode, no jump would lead back.
        if other == own || self.owner(&proposed) != Some(other) {
            return false;
        }
        let log_jacobian = log_volume(&self.0[other]) - log_volume(&self.0[own]);
        let log_ratio = chain.target.log_density(&proposed) - chain.target.log_density(position) + log_jacobian;
        let has_moved = Transition::metropolis(log_ratio, &mut chain.random).moved;
        if has_moved {
            position.copy_from_slice(&proposed);
        }
        has_moved
    }
}
