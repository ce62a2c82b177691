//! Anyone's draws as points of the unconstrained space, with the model's own density at each.

use serde::{Deserialize, Serialize};

use super::estimate::{Estimate, batch_count};
use super::obstacle::Obstacle;
use crate::draws::Columns;
use crate::model::{Control, Inverse, Model, Space, Target};
use crate::support::number;

/// Rows are turned into points this many at a time, so that each line of the cache is read once.
const TILE: usize = 32;

/// Points in the order in which they were drawn.
pub struct Points {
    pub positions: Columns,
    /// No columns if the model has no gradient.
    pub gradients: Columns,
    pub log_densities: Vec<f64>,
    /// How many draws the posterior rules out.
    pub impossible: usize,
    /// How many lie on a bound, as rounding can make them, or have no finite gradient.
    pub on_edge: usize,
}

/// The log density over a set of draws.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LogDensity {
    #[serde(with = "number")]
    pub mean: f64,
    /// The mean's standard error.
    #[serde(with = "number")]
    pub error: f64,
    #[serde(with = "number")]
    pub sd: f64,
    pub batches: usize,
}

impl Points {
    /// From `variables`, which has a column for each that `inverse` needs.
    pub fn new(model: &dyn Model, inverse: &Inverse, variables: Columns, control: &Control) -> Result<Self, Obstacle> {
        let mut positions = (inverse.map)(variables).map_err(|error| Obstacle::Refused(error.to_string()))?;
        for (column, parameter) in positions.iter_mut().zip(model.parameters()) {
            if parameter.support.is_bounded() {
                column.iter_mut().for_each(|value| *value = parameter.support.unconstrain(*value));
            }
        }
        let (dimension, rows) = (positions.columns(), positions.rows());
        let gradients = Columns::zeros(if model.has_gradient() { dimension } else { 0 }, rows);
        let mut points =
            Self { positions, gradients, log_densities: Vec::with_capacity(rows), impossible: 0, on_edge: 0 };
        let unusable =
            points.evaluate(&mut Target::new(model.density(), model.parameters(), Space::Unconstrained, control));
        points.replace(&unusable);
        Ok(points)
    }

    /// Fills in the densities and gradients, and gives the rows at which there are none.
    fn evaluate(&mut self, target: &mut Target) -> Vec<usize> {
        let (dimension, rows) = (self.positions.columns(), self.positions.rows());
        let (mut positions, mut gradients) = (vec![0.0; TILE * dimension], vec![0.0; TILE * dimension]);
        let (has_gradient, mut unusable) = (self.gradients.columns() > 0, Vec::new());
        let is_finite = |values: &[f64]| values.iter().fold(true, |all, value| all & value.is_finite());
        for first in (0..rows).step_by(TILE) {
            let tile = first..rows.min(first + TILE);
            for (index, column) in self.positions.iter().enumerate() {
                let pairs = positions.chunks_exact_mut(dimension).zip(&column[tile.clone()]);
                pairs.for_each(|(position, &value)| position[index] = value);
            }
            let points = positions.chunks_exact(dimension).zip(gradients.chunks_exact_mut(dimension));
            for (row, (position, gradient)) in tile.clone().zip(points) {
                let is_inside = is_finite(position);
                let log_density = match (is_inside, has_gradient) {
                    (false, _) => f64::NEG_INFINITY,
                    (true, true) => target.gradient(position, gradient),
                    (true, false) => target.log_density(position),
                };
                if !log_density.is_finite() || !is_finite(gradient) {
                    let is_on_edge =
                        log_density.is_finite() || !(is_inside || position.iter().any(|value| value.is_nan()));
                    *if is_on_edge { &mut self.on_edge } else { &mut self.impossible } += 1;
                    unusable.push(row);
                }
                self.log_densities.push(log_density);
            }
            for (index, column) in self.gradients.iter_mut().enumerate() {
                let pairs = column[tile.clone()].iter_mut().zip(gradients.chunks_exact(dimension));
                pairs.for_each(|(value, gradient)| *value = gradient[index]);
            }
        }
        unusable
    }

    /// Puts a neighbour in the place of each of the rising, `unusable` rows.
    fn replace(&mut self, unusable: &[usize]) {
        let Some(first_usable) = (0..self.log_densities.len()).find(|&row| unusable.get(row) != Some(&row)) else {
            return;
        };
        let columns = self.positions.iter_mut().chain(self.gradients.iter_mut());
        for column in columns.chain([&mut self.log_densities[..]]) {
            unusable.iter().for_each(|&row| column[row] = column[row.saturating_sub(1).max(first_usable)]);
        }
    }

    /// Whether so few points had to be replaced that it makes no difference.
    pub fn are_representative(&self) -> bool {
        500 * (self.impossible + self.on_edge) <= self.log_densities.len()
    }

    /// The log density's mean and spread, for draws with this `ess`.
    pub fn log_density(&self, ess: f64) -> Option<LogDensity> {
        let (batches, count) = (batch_count(ess), self.log_densities.len());
        let mut sorted = self.log_densities.clone();
        let [low, high] =
            [count * 16 / 100, count * 84 / 100].map(|rank| *sorted.select_nth_unstable_by(rank, f64::total_cmp).1);
        // Wrong draws can be so improbable that their mean would have no useful standard error.
        let (sd, length) = ((high - low) / 2.0, count / batches);
        let mean_of =
            |batch: &[f64]| batch.iter().map(|value| (value - low).max(-10.0 * sd)).sum::<f64>() / length as f64;
        let means = Vec::from_iter(self.log_densities.chunks_exact(length).take(batches).map(mean_of));
        let Estimate { value, error } = Estimate::from_batches(&means);
        (self.are_representative() && sd > 0.0).then_some(LogDensity { mean: low + value, error, sd, batches })
    }
}
