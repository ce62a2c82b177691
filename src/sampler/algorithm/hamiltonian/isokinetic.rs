//! Microcanonical dynamics, in which the gradient turns a velocity of constant length.
//!
//! The length is √d in whitened coordinates, so that times are those of the Hamiltonian kernels. The integrator is
//! the two-stage one of least error norm, which takes two gradients a step.

use super::system::{DIVERGENCE, PhasePoint, System};
use super::{Path, Visit};
use crate::math::padded::{self, Chunk, floats, floats_mut, zeros};
use crate::math::simd::*;
use crate::model::{Chain, Target, Trajectory, Transition};
use crate::random::Random;
use crate::sampler::algorithm::adaptation::PathLength;

/// The share of a step's turn that comes before its first half, and again after its second.
const OUTER_TURN: f64 = 0.193_183_327_503_783_6;
const MOST_STEPS: f64 = 512.0;
/// While the metric is rough, short trajectories mend it sooner than long ones.
const MOST_EARLY_STEPS: f64 = 16.0;

/// What keeps the draws right.
#[derive(Debug, Clone, Copy)]
pub enum Correction {
    /// Each trajectory has a new velocity, and a Metropolis test.
    Metropolis,
    /// Nothing but a small step. Its `energy_variance` per dimension shows as this `accept_prob` to the tuner.
    None { energy_variance: f64, accept_prob: f64 },
}

#[derive(Debug)]
pub struct IsokineticPath {
    correction: Correction,
    dimension: usize,
    length: PathLength,
    end: PhasePoint,
    /// Of length 1.
    direction: Vec<Chunk>,
    spare: Vec<Chunk>,
}

impl IsokineticPath {
    pub fn new(dimension: usize, correction: Correction) -> Self {
        let (direction, spare) = (zeros(dimension), zeros(dimension));
        Self {
            correction,
            dimension,
            length: PathLength::new(dimension),
            end: PhasePoint::new(dimension),
            direction,
            spare,
        }
    }

    /// Mixes noise into the direction, of which the share `kept` stays.
    #[inline(always)]
    fn refresh<S: Simd>(&mut self, simd: S, kept: f64, random: &mut Random) {
        self.spare.fill(Chunk::default());
        random.fill_normal(&mut floats_mut(&mut self.spare)[..self.dimension]);
        if kept > 0.0 {
            let weight = kept * (self.dimension as f64 / (1.0 - kept * kept).max(1e-12)).sqrt();
            padded::add_scaled(simd, &mut self.spare, weight, &self.direction);
        }
        let factor = padded::dot(simd, &self.spare, &self.spare).sqrt().recip();
        for (direction, mixed) in self.direction.iter_mut().zip(&self.spare) {
            direction.set(mixed.get(simd) * factor);
        }
    }

    /// Turns the direction towards the gradient over this `distance`, and returns the change of the kinetic energy.
    #[inline(always)]
    fn turn<S: Simd>(&mut self, simd: S, system: &mut System, distance: f64) -> f64 {
        let (force, freedom) = (system.force(simd, &self.end), (self.dimension - 1) as f64);
        let size = padded::dot(simd, force, force).sqrt();
        if size == 0.0 {
            return 0.0;
        }
        let (along, delta) = (padded::dot(simd, force, &self.direction) / size, distance * size / freedom);
        // All is written in exp(−δ), as cosh δ and sinh δ overflow on a steep slope.
        let decay = (-delta).exp();
        let norm = (1.0 + along) + (1.0 - along) * decay * decay;
        let (own, pull) = (2.0 * decay / norm, (1.0 - decay) * (1.0 + decay + along * (1.0 - decay)) / (norm * size));
        let mut squares = Lanes::splat(simd, 0.0);
        for (direction, force) in self.direction.iter_mut().zip(force) {
            let turned = direction.get(simd) * own + force.get(simd) * pull;
            squares += turned * turned;
            direction.set(turned);
        }
        // An error in the length grows while the chain goes downhill.
        let factor = squares.reduce_sum().sqrt().recip();
        self.direction.iter_mut().for_each(
            #[inline(always)]
            |direction| direction.set(direction.get(simd) * factor),
        );
        freedom * (delta + (norm / 2.0).ln())
    }

    /// One step of this `distance`. Returns the error in the energy.
    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, system: &mut System, distance: f64, target: &mut Target) -> f64 {
        let mut error = self.end.log_density + self.turn(simd, system, OUTER_TURN * distance);
        for share in [1.0 - 2.0 * OUTER_TURN, OUTER_TURN] {
            system.drift(simd, &mut self.end, &self.direction, distance / 2.0, target);
            if self.end.log_density == f64::NEG_INFINITY {
                return f64::INFINITY;
            }
            error += self.turn(simd, system, share * distance);
        }
        if error.is_nan() { f64::INFINITY } else { error - self.end.log_density }
    }
}

impl Path for IsokineticPath {
    fn transition(
        &mut self,
        system: &mut System,
        point: &mut PhasePoint,
        step_size: f64,
        chain: &mut Chain,
        mut visit: Option<Visit>,
    ) -> Transition {
        let (wanted, speed) = (self.length.draw(&mut chain.random), (self.dimension as f64).sqrt());
        let most = if visit.is_some() { MOST_EARLY_STEPS } else { MOST_STEPS };
        // Rounding at random, and a step that is never the same, keep the chain off periodic orbits.
        let steps = (wanted / step_size + chain.random.uniform()).floor().clamp(1.0, most);
        let step = (step_size * (1.1 - 0.2 * chain.random.uniform())).min(1.2 * wanted);
        // Far from the posterior the test is what keeps a step that is too long from doing harm.
        let correction = if visit.is_some() { Correction::Metropolis } else { self.correction };
        let (mut error, mut squares, mut largest) = (0.0, 0.0, 0f64);
        system.copy(&mut self.end, point);
        vectorized!(simd => for index in 0..steps as usize {
            let has_direction = padded::dot(simd, &self.direction, &self.direction) > 0.5;
            match correction {
                Correction::None { .. } if has_direction => self.refresh(simd, (-step / wanted).exp(), &mut chain.random),
                _ if index == 0 => self.refresh(simd, 0.0, &mut chain.random),
                _ => {}
            }
            let own = self.step(simd, system, step * speed, &mut chain.target);
            (error, squares, largest) = (error + own, squares + own * own, largest.max(error + own));
            if own == f64::INFINITY {
                break;
            } else if let Some(visit) = visit.as_mut().filter(|_| error < 1.0 && index % 4 == 3) {
                visit(floats(&self.end.position), floats(&self.end.gradient));
            }
        });
        let divergent = error > DIVERGENCE;
        let mut transition = Transition::metropolis(-error, &mut chain.random);
        let mut chance = transition.accept_prob;
        if let Correction::None { energy_variance, accept_prob } = correction {
            let excess = squares / steps / self.dimension as f64 / energy_variance;
            (transition.moved, chance) = (!divergent, f64::from(!divergent));
            transition.accept_prob =
                if chain.is_warming_up() { (1.0 - (1.0 - accept_prob) * excess).max(0.0) } else { chance };
        }
        // The last tenth of warm-up is the step size's alone.
        if visit.is_none() && 10 * chain.iteration < 9 * chain.warmup {
            self.spare.fill(Chunk::default());
            vectorized!(simd => system.displace(simd, &mut self.spare, speed, &self.direction));
            self.length.add(
                [&point.position, &self.end.position, &self.spare].map(|x| floats(x)),
                steps * step,
                chance,
            );
            self.length.learn();
        }
        if transition.moved {
            std::mem::swap(point, &mut self.end);
        } else {
            self.direction.fill(Chunk::default());
        }
        // The energy is conserved from one trajectory to the next too, so there is no E-BFMI.
        let trajectory =
            Trajectory { energy: f64::NAN, energy_error: largest, step_size, divergent, depth: None, saturated: false };
        Transition { trajectory: Some(trajectory), ..transition }
    }

    fn longest_step(&self) -> f64 {
        1.2 * self.length.mean()
    }
}
