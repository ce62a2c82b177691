//! The distribution at the hot end of the ladder, and the densities between it and the posterior.

use crate::model::{Density, Model, Target};
use crate::random::Random;

/// The dispersed starts that show where a model may have mass.
const STARTS: usize = 200;

/// Independent normals that cover the model's dispersed starts, and what has been seen of the posterior.
#[derive(Debug, Clone)]
pub struct Reference {
    /// For each coordinate.
    normals: Vec<Normal>,
    least_variances: Vec<f64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Normal {
    pub mean: f64,
    pub variance: f64,
}

/// The mean and the variance of each coordinate of consecutive `points`.
pub fn moments(points: &[f64], dimension: usize) -> impl Iterator<Item = Normal> {
    (0..dimension).map(move |index| {
        let (values, count) = (points[index..].iter().step_by(dimension), (points.len() / dimension) as f64);
        let mean = values.clone().sum::<f64>() / count;
        Normal { mean, variance: values.map(|value| (value - mean).powi(2)).sum::<f64>() / count }
    })
}

impl Reference {
    pub fn new(model: &dyn Model, random: &mut Random) -> Self {
        let dimension = model.parameters().len();
        let mut starts = vec![0.0; STARTS * dimension];
        starts.chunks_exact_mut(dimension).for_each(|start| model.disperse(random, start));
        let spread =
            |own: Normal| Normal { variance: if own.variance > 0.0 { 2.0 * own.variance } else { 1.0 }, ..own };
        let normals = Vec::from_iter(moments(&starts, dimension).map(spread));
        Self { least_variances: normals.iter().map(|normal| normal.variance).collect(), normals }
    }

    /// Widens it to cover these consecutive `draws`. Moving it to them would hide the modes that they lack.
    pub fn cover(&mut self, draws: &[f64]) {
        let seen = moments(draws, self.normals.len());
        for ((normal, least), seen) in self.normals.iter_mut().zip(&self.least_variances).zip(seen) {
            normal.variance = (seen.variance + (seen.mean - normal.mean).powi(2)).min(1e300).max(*least);
        }
    }

    pub fn draw(&self, position: &mut [f64], random: &mut Random) {
        for (value, normal) in position.iter_mut().zip(&self.normals) {
            *value = normal.mean + normal.variance.sqrt() * random.normal();
        }
    }

    pub fn log_density(&self, position: &[f64]) -> f64 {
        position.iter().zip(&self.normals).map(|(value, own)| -0.5 * (value - own.mean).powi(2) / own.variance).sum()
    }
}

/// The posterior to the power `beta`, times the reference to the power 1 − `beta`.
pub struct Tempered<'a> {
    pub posterior: Target<'a>,
    pub reference: Reference,
    pub beta: f64,
}

impl Density for Tempered<'_> {
    fn log_density(&mut self, position: &[f64], _: &mut [f64]) -> f64 {
        self.beta * self.posterior.log_density(position) + (1.0 - self.beta) * self.reference.log_density(position)
    }

    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        let (own, rest) = (self.posterior.gradient(position, gradient), 1.0 - self.beta);
        for ((slope, value), normal) in gradient.iter_mut().zip(position).zip(&self.reference.normals) {
            *slope = self.beta * *slope - rest * (value - normal.mean) / normal.variance;
        }
        self.beta * own + rest * self.reference.log_density(position)
    }
}
