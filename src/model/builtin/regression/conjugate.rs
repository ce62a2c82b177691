//! Gibbs sampling and the exact posterior of a Gaussian regression.
//!
//! In one basis the precisions of the data and of the normal priors are both diagonal. There the
//! coefficients are independent given σ, so no matrix is factorised while sampling.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use nalgebra::DMatrix;

use super::prior::Prior;
use super::triangle::Triangle;
use crate::math::vector::{add_scaled, dot};
use crate::model::builtin::quadrature::{Node, Quadrature};
use crate::model::{Chain, Component, Kernel, Marginal, Support, Transition, slice_step};
use crate::random::Random;
use crate::support::error::{Error, Result};

/// Bounds that cut off less than this are beyond the reach of any run.
const UNMEASURABLE_MASS: f64 = 1e-12;
const MOST_SLICE_STEPS: usize = 1000;

/// One direction of the basis, at the reference σ.
struct Direction {
    data_precision: f64,
    prior_precision: f64,
    /// The slope of the log likelihood at the centre, which the prior's cancels.
    pull: f64,
}

impl Direction {
    /// The mean and variance when the data count `weight` = (reference/σ)² times as much.
    #[inline]
    fn conditional(&self, weight: f64) -> (f64, f64) {
        let variance = 1.0 / (weight * self.data_precision + self.prior_precision);
        ((weight - 1.0) * self.pull * variance, variance)
    }
}

pub struct Conjugate {
    rows: f64,
    /// A typical σ.
    reference: f64,
    /// The posterior mean at the reference σ, and the sum of squares there over its square.
    centre: Vec<f64>,
    squares: f64,
    axes: Vec<Direction>,
    /// Row by row, the maps from coordinates on the axes to coefficients less the centre, and back.
    basis: Vec<Vec<f64>>,
    inverse: Vec<Vec<f64>>,
    sigma_prior: Prior,
    /// The coefficients whose priors are neither normal nor flat.
    others: Vec<(usize, Prior)>,
    fits_perfectly: bool,
    solution: OnceLock<Result<Option<Quadrature>>>,
}

impl Conjugate {
    /// `scale` is that of the response.
    pub fn new(data: &Triangle, rows: usize, scale: f64, priors: &[Prior], sigma_prior: Prior) -> Result<Self> {
        let count = priors.len();
        let residual = data.residual();
        let fits_perfectly = residual <= 1e-13 * dot(data.response(), data.response()).sqrt();
        let reference = match sigma_prior {
            Prior::Fixed(value) => value,
            _ if fits_perfectly => scale,
            _ => residual / (rows as f64).sqrt(),
        };
        let normals: Vec<_> = priors.iter().map(|prior| prior.normal_part()).collect();
        let joint = data.with_priors(reference, &normals);
        if !joint.has_rank(count) {
            return Err(Error::new("the design is rank-deficient, and no normal prior makes up for it"));
        }
        let fitted = |vector: &[f64]| data.times(vector).iter().map(|value| value / reference).collect::<Vec<_>>();
        let unit = |index| (0..count).map(|row| f64::from(row == index)).collect::<Vec<_>>();
        let whitened: Vec<_> = (0..count).map(|index| fitted(&joint.solve(&unit(index)))).collect();
        let gram = DMatrix::from_fn(count, count, |row, column| dot(&whitened[row], &whitened[column]));
        let rotation = match count {
            0 => gram,
            _ => {
                let eigen = gram.try_symmetric_eigen(f64::EPSILON, 100 * count);
                eigen.ok_or_else(|| Error::new("the data and priors differ too much in scale"))?.eigenvectors
            }
        };
        let turns = || rotation.as_slice().chunks(count.max(1));
        let directions: Vec<_> = turns().map(|turn| joint.solve(turn)).collect();

        let centre = joint.least_squares();
        let residuals = fitted(&[&centre[..], &[-1.0]].concat());
        let strains: Vec<f64> =
            centre.iter().zip(&normals).map(|(at, prior)| (at - prior.mean) * prior.weight).collect();
        let axis = |direction: &Vec<f64>| {
            let change = fitted(direction);
            let data_precision = dot(&change, &change);
            let steps: Vec<f64> = direction.iter().zip(&normals).map(|(step, prior)| step * prior.weight).collect();
            let prior_precision = dot(&steps, &steps);
            // Taken from the weaker side, the pull vanishes with that side's precision, rounding or not.
            let pull = if prior_precision < data_precision { dot(&steps, &strains) } else { -dot(&change, &residuals) };
            Direction { data_precision, prior_precision, pull }
        };
        Ok(Self {
            rows: rows as f64,
            reference,
            centre,
            squares: dot(&residuals, &residuals),
            axes: directions.iter().map(axis).collect(),
            basis: (0..count).map(|row| directions.iter().map(|direction| direction[row]).collect()).collect(),
            inverse: turns()
                .map(|turn| joint.columns[..count].iter().map(|column| dot(turn, column)).collect())
                .collect(),
            sigma_prior,
            others: priors.iter().copied().enumerate().filter(|(_, prior)| !prior.is_normal_or_flat()).collect(),
            fits_perfectly,
            solution: OnceLock::new(),
        })
    }

    fn weight(&self, sigma: f64) -> f64 {
        (self.reference / sigma).powi(2)
    }

    #[inline]
    fn coefficient(&self, index: usize, coordinates: &[f64]) -> f64 {
        self.centre[index] + dot(&self.basis[index], coordinates)
    }

    #[inline]
    fn draw_coordinates(&self, weight: f64, random: &mut Random, coordinates: &mut [f64]) {
        for (coordinate, axis) in coordinates.iter_mut().zip(&self.axes) {
            let (mean, variance) = axis.conditional(weight);
            *coordinate = mean + variance.sqrt() * random.normal();
        }
    }

    /// The log posterior of σ with the coefficients integrated out.
    fn log_marginal(&self, sigma: f64) -> f64 {
        let weight = self.weight(sigma);
        let integral = |axis: &Direction| {
            let (mean, variance) = axis.conditional(weight);
            mean * mean / variance + variance.ln()
        };
        let twice = self.rows * weight.ln() - weight * self.squares + self.axes.iter().map(integral).sum::<f64>();
        0.5 * twice + self.sigma_prior.log_density(sigma)
    }

    /// The posterior of σ, if that is free, or why the exact posterior is unknown.
    fn solution(&self) -> Result<Option<&Quadrature>> {
        let solve = || {
            if let Some((_, prior)) = self.others.iter().find(|(_, prior)| !prior.is_level()) {
                return Err(Error::new(format!("a coefficient's prior, {prior}, is not normal, flat or uniform")));
            }
            let Support { lower, upper } = self.sigma_prior.support();
            let support = Support { lower: lower.max(0.0), upper };
            let quadrature = match self.sigma_prior {
                Prior::Fixed(_) => None,
                _ if self.fits_perfectly => return Err(Error::new("the predictors fit the response perfectly")),
                _ => Some(
                    Quadrature::new(support, self.reference, |sigma| self.log_marginal(sigma))
                        .ok_or_else(|| Error::new("the posterior of sigma is improper or has very heavy tails"))?,
                ),
            };
            for &(index, prior) in &self.others {
                let (marginal, bounds) = (self.mixture(index, quadrature.as_ref()), prior.support());
                if marginal.cdf(bounds.upper) - marginal.cdf(bounds.lower) < 1.0 - UNMEASURABLE_MASS {
                    return Err(Error::new(format!("the prior {prior} cuts off part of the posterior")));
                }
            }
            Ok(quadrature)
        };
        self.solution.get_or_init(solve).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    fn mixture(&self, index: usize, sigma: Option<&Quadrature>) -> Marginal {
        let component = |&Node { value: sigma, weight }: &Node| {
            let (mut mean, mut variance) = (self.centre[index], 0.0);
            for (axis, loading) in self.axes.iter().zip(&self.basis[index]) {
                let conditional = axis.conditional(self.weight(sigma));
                mean += loading * conditional.0;
                variance += loading * loading * conditional.1;
            }
            Component { weight, mean, sd: variance.sqrt() }
        };
        let fixed = [Node { value: self.reference, weight: 1.0 }];
        Marginal::Normals(sigma.map_or(&fixed[..], |sigma| &sigma.nodes).iter().map(component).collect())
    }

    pub fn marginal(&self, variable: usize) -> Option<Marginal> {
        let sigma = self.solution().ok()?;
        if variable < self.axes.len() { Some(self.mixture(variable, sigma)) } else { sigma.map(Quadrature::marginal) }
    }

    pub fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        let quadrature = self.solution()?;
        let mut coordinates = vec![0.0; self.axes.len()];
        Ok(Box::new(move |chain: &mut Chain| {
            let draw = |quadrature: &Quadrature| quadrature.draw(&mut chain.random, |sigma| self.log_marginal(sigma));
            let sigma = quadrature.map_or(self.reference, draw);
            self.draw_coordinates(self.weight(sigma), &mut chain.random, &mut coordinates);
            self.set_position(&coordinates, sigma, &mut chain.position);
            Transition::MOVED
        }))
    }

    pub fn into_gibbs(self) -> Box<dyn Kernel> {
        let count = self.axes.len();
        let zeros = || vec![0.0; count];
        Box::new(TwoBlock { model: self, coordinates: zeros(), fresh: zeros(), candidate: zeros() })
    }

    /// Draws the coefficients given `sigma` and whatever else shifts their mean, from the log posterior's `gradient`.
    pub fn redraw(&self, sigma: f64, gradient: &[f64], steps: &mut [f64], chain: &mut Chain) {
        steps.fill(0.0);
        self.basis.iter().zip(gradient).for_each(|(row, &slope)| add_scaled(steps, slope, row));
        for (step, axis) in steps.iter_mut().zip(&self.axes) {
            let variance = axis.conditional(self.weight(sigma)).1;
            *step = variance * *step + variance.sqrt() * chain.random.normal();
        }
        chain.position.iter_mut().zip(&self.basis).for_each(|(value, row)| *value += dot(row, steps));
    }

    #[inline]
    fn set_position(&self, coordinates: &[f64], sigma: f64, position: &mut [f64]) {
        for (index, value) in position.iter_mut().enumerate() {
            *value = if index < coordinates.len() { self.coefficient(index, coordinates) } else { sigma };
        }
    }

    fn other_priors(&self, coordinates: &[f64]) -> f64 {
        self.others.iter().map(|&(index, prior)| prior.log_density(self.coefficient(index, coordinates))).sum()
    }
}

/// Draws all the coefficients given σ, and then σ given them.
struct TwoBlock {
    model: Conjugate,
    coordinates: Vec<f64>,
    fresh: Vec<f64>,
    candidate: Vec<f64>,
}

impl TwoBlock {
    /// Draws from the normal conditional, within a slice under the priors that are not normal.
    fn slice_coefficients(&mut self, weight: f64, chain: &mut Chain) {
        let Self { model, coordinates, fresh, candidate } = self;
        let current: f64 = model.others.iter().map(|&(index, prior)| prior.log_density(chain.position[index])).sum();
        let height = current - chain.random.exponential();
        // Whether this independent draw lands in the slice does not depend on the current point,
        // so falling back on another update leaves the distribution invariant.
        model.draw_coordinates(weight, &mut chain.random, candidate);
        if model.other_priors(candidate) > height {
            return std::mem::swap(coordinates, candidate);
        }
        candidate.iter_mut().zip(&chain.position).zip(&model.centre).for_each(|((gap, at), centre)| *gap = at - centre);
        coordinates.iter_mut().zip(&model.inverse).for_each(|(coordinate, row)| *coordinate = dot(row, candidate));
        // Elliptical slice sampling: shrink an arc of the ellipse through the current point and a fresh draw.
        model.draw_coordinates(weight, &mut chain.random, fresh);
        let mut angle = TAU * chain.random.uniform();
        let (mut low, mut high) = (angle - TAU, angle);
        while high - low > f64::EPSILON {
            let (sin, cos) = angle.sin_cos();
            for (index, axis) in model.axes.iter().enumerate() {
                let mean = axis.conditional(weight).0;
                candidate[index] = mean + (coordinates[index] - mean) * cos + (fresh[index] - mean) * sin;
            }
            if model.other_priors(candidate) > height {
                return std::mem::swap(coordinates, candidate);
            }
            *(if angle < 0.0 { &mut low } else { &mut high }) = angle;
            angle = low + (high - low) * chain.random.uniform();
        }
    }

    fn draw_sigma(&self, sigma: f64, random: &mut Random) -> f64 {
        let Conjugate { rows, reference, squares, sigma_prior: prior, .. } = self.model;
        let change = |(axis, at): (&Direction, &f64)| at * (axis.data_precision * at - 2.0 * axis.pull);
        let squares = squares + self.model.axes.iter().zip(&self.coordinates).map(change).sum::<f64>();
        let half_squares = 0.5 * squares.max(0.0) * reference * reference;
        if prior == Prior::Flat && rows > 1.0 {
            let mut gamma = [0.0];
            random.fill_gamma((rows - 1.0) / 2.0, &mut gamma);
            return (half_squares / gamma[0]).sqrt();
        }
        let log_density = |free: f64| {
            let sigma = free.exp();
            prior.log_density(sigma) - (rows - 1.0) * free - half_squares / (sigma * sigma)
        };
        let start = (sigma.ln(), log_density(sigma.ln()));
        slice_step(start, 3.0 / rows.sqrt(), MOST_SLICE_STEPS, random, log_density).0.exp()
    }
}

impl Kernel for TwoBlock {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let model = &self.model;
        let free_sigma = chain.position.get(model.axes.len()).copied();
        let weight = free_sigma.map_or(1.0, |sigma| model.weight(sigma));
        if model.others.is_empty() {
            model.draw_coordinates(weight, &mut chain.random, &mut self.coordinates);
        } else {
            self.slice_coefficients(weight, chain);
        }
        let model = &self.model;
        let sigma = free_sigma.map_or(model.reference, |sigma| self.draw_sigma(sigma, &mut chain.random));
        model.set_position(&self.coordinates, sigma, &mut chain.position);
        Transition::MOVED
    }
}
