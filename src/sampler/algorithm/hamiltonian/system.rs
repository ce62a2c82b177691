//! The leapfrog integrator. Momenta are whitened, so the kinetic energy is always |p|²/2.

use std::hint::select_unpredictable;

use crate::math::padded::{self, Chunk, copy, floats, floats_mut, zeros};
use crate::math::simd::*;
use crate::model::{Chain, Target};
use crate::random::Random;
use crate::sampler::algorithm::metric::MassMatrix;

/// An error in the energy above this is a divergence, as in Stan.
pub const DIVERGENCE: f64 = 1000.0;

/// A position with what is known there.
#[derive(Debug, Clone)]
pub struct PhasePoint {
    pub position: Vec<Chunk>,
    pub gradient: Vec<Chunk>,
    /// The gradient in whitened coordinates, under a metric that mixes them.
    force: Vec<Chunk>,
    pub log_density: f64,
}

impl PhasePoint {
    pub fn new(dimension: usize) -> Self {
        Self { position: zeros(dimension), gradient: zeros(dimension), force: zeros(dimension), log_density: 0.0 }
    }

    pub fn evaluate_at(&mut self, position: &[f64], target: &mut Target) {
        floats_mut(&mut self.position)[..position.len()].copy_from_slice(position);
        self.log_density = target.gradient(position, &mut floats_mut(&mut self.gradient)[..position.len()]);
    }
}

/// A target's Hamiltonian dynamics under a metric.
#[derive(Debug)]
pub struct System {
    metric: MassMatrix,
    dimension: usize,
    scratch: Vec<Chunk>,
}

impl System {
    pub fn new(metric: MassMatrix, dimension: usize, point: &mut PhasePoint) -> Self {
        let mut system = Self { scratch: metric.zeros(), metric, dimension };
        vectorized!(simd => system.whiten(simd, point));
        system
    }

    pub fn set_metric(&mut self, metric: MassMatrix, point: &mut PhasePoint) {
        *self = Self::new(metric, self.dimension, point);
    }

    /// Puts `point` at `position`.
    pub fn place(&mut self, point: &mut PhasePoint, position: &[f64], target: &mut Target) {
        point.evaluate_at(position, target);
        vectorized!(simd => self.whiten(simd, point));
    }

    /// Makes one point the same as another.
    #[inline(always)]
    pub fn copy(&self, to: &mut PhasePoint, from: &PhasePoint) {
        copy(&mut to.position, &from.position);
        copy(&mut to.gradient, &from.gradient);
        if self.metric.correlation.is_some() {
            copy(&mut to.force, &from.force);
        }
        to.log_density = from.log_density;
    }

    /// As [`Self::copy`], if it is `wanted`. That is a toss of a coin, and for a short vector a
    /// mispredicted branch costs more than a selection.
    #[inline(always)]
    pub fn copy_if(&self, wanted: bool, to: &mut PhasePoint, from: &PhasePoint) {
        if self.dimension > 2 * LANES {
            if wanted {
                self.copy(to, from);
            }
            return;
        }
        for (to, from) in
            [(&mut to.position, &from.position), (&mut to.gradient, &from.gradient), (&mut to.force, &from.force)]
        {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = *select_unpredictable(wanted, from, &*to));
        }
        to.log_density = *select_unpredictable(wanted, &from.log_density, &to.log_density);
    }

    /// As [`Self::copy_if`], where `from` is not needed again.
    #[inline(always)]
    pub fn move_if(&self, wanted: bool, to: &mut PhasePoint, from: &mut PhasePoint) {
        if self.dimension <= 2 * LANES {
            self.copy_if(wanted, to, from);
        } else if wanted {
            std::mem::swap(to, from);
        }
    }

    /// Draws a `momentum` and returns the energy that it has at `point`.
    #[inline(always)]
    pub fn refresh_momentum<S: Simd>(
        &self,
        simd: S,
        point: &PhasePoint,
        momentum: &mut [Chunk],
        random: &mut Random,
    ) -> f64 {
        // A trajectory that blew up under a metric with correlations leaves NaN in the padding.
        momentum[momentum.len() - 1].set(Lanes::splat(simd, 0.0));
        random.fill_normal(&mut floats_mut(momentum)[..self.dimension]);
        padded::dot(simd, momentum, momentum) / 2.0 - point.log_density
    }

    /// One leapfrog step of `point` from the momentum `before` to `after`. Returns the new energy,
    /// which is infinite, never NaN, at a rejected point.
    #[inline(always)]
    pub fn leapfrog<S: Simd>(
        &mut self,
        simd: S,
        point: &mut PhasePoint,
        before: &[Chunk],
        after: &mut [Chunk],
        step: f64,
        target: &mut Target,
    ) -> f64 {
        let (half, chunks) = (step / 2.0, after.len());
        let (scales, before, position) =
            (&self.metric.scales[..chunks], &before[..chunks], &mut point.position[..chunks]);
        if self.metric.correlation.is_none() {
            let gradient = &point.gradient[..chunks];
            for index in 0..chunks {
                let scale = scales[index].get(simd);
                let midway = before[index].get(simd) + scale * half * gradient[index].get(simd);
                after[index].set(midway);
                position[index].set(position[index].get(simd) + scale * step * midway);
            }
        } else {
            for ((after, before), force) in after.iter_mut().zip(before).zip(&point.force) {
                after.set(before.get(simd) + force.get(simd) * half);
            }
            self.metric.displace(simd, position, step, after, &mut self.scratch);
        }
        point.log_density = target
            .gradient(&floats(position)[..self.dimension], &mut floats_mut(&mut point.gradient)[..self.dimension]);
        self.whiten(simd, point);
        let (scales, gradient, force) =
            (&self.metric.scales[..chunks], &point.gradient[..chunks], &point.force[..chunks]);
        let (is_diagonal, mut squares) = (self.metric.correlation.is_none(), Lanes::splat(simd, 0.0));
        for index in 0..chunks {
            let kick = if is_diagonal {
                scales[index].get(simd) * half * gradient[index].get(simd)
            } else {
                force[index].get(simd) * half
            };
            let momentum = after[index].get(simd) + kick;
            after[index].set(momentum);
            squares += momentum * momentum;
        }
        let energy = squares.reduce_sum() / 2.0 - point.log_density;
        if energy.is_nan() { f64::INFINITY } else { energy }
    }

    /// Moves `point` along a whitened `velocity` for this `time`.
    #[inline(always)]
    pub fn drift<S: Simd>(
        &mut self,
        simd: S,
        point: &mut PhasePoint,
        velocity: &[Chunk],
        time: f64,
        target: &mut Target,
    ) {
        self.displace(simd, &mut point.position, time, velocity);
        let gradient = &mut floats_mut(&mut point.gradient)[..self.dimension];
        point.log_density = target.gradient(&floats(&point.position)[..self.dimension], gradient);
        self.whiten(simd, point);
    }

    /// Adds `factor` times a `whitened` vector, in the target's own coordinates, to `position`.
    #[inline(always)]
    pub fn displace<S: Simd>(&mut self, simd: S, position: &mut [Chunk], factor: f64, whitened: &[Chunk]) {
        self.metric.displace(simd, position, factor, whitened, &mut self.scratch);
    }

    /// The gradient at `point` in whitened coordinates.
    #[inline(always)]
    pub fn force<'a, S: Simd>(&'a mut self, simd: S, point: &'a PhasePoint) -> &'a [Chunk] {
        if self.metric.correlation.is_some() {
            return &point.force;
        }
        self.metric.whiten_gradient(simd, &point.gradient, &mut self.scratch, &mut []);
        &self.scratch
    }

    /// Sets the force at `point` from its gradient.
    #[inline(always)]
    fn whiten<S: Simd>(&mut self, simd: S, point: &mut PhasePoint) {
        if self.metric.correlation.is_some() {
            self.metric.whiten_gradient(simd, &point.gradient, &mut point.force, &mut self.scratch);
        }
    }

    /// Doubles or halves `step` until one leapfrog step's acceptance crosses 0.8, as Stan does.
    pub fn search_step_size(&mut self, point: &PhasePoint, mut step: f64, chain: &mut Chain) -> f64 {
        let (mut trial, mut before, mut after) = (point.clone(), self.metric.zeros(), self.metric.zeros());
        let mut is_accurate = |step: f64| {
            self.copy(&mut trial, point);
            vectorized!(simd => {
                let energy = self.refresh_momentum(simd, point, &mut before, &mut chain.random);
                energy - self.leapfrog(simd, &mut trial, &before, &mut after, step, &mut chain.target) > 0.8f64.ln()
            })
        };
        let growing = is_accurate(step);
        // The bounds end the search on a flat density, or on one that rejects everything.
        while (1e-100..1e7).contains(&step) && is_accurate(step) == growing {
            step *= if growing { 2.0 } else { 0.5 };
        }
        step
    }
}
