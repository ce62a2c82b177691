//! A trajectory of a set number of steps, accepted or rejected as a whole.

use super::system::{DIVERGENCE, PhasePoint, System};
use super::{Path, Visit};
use crate::math::padded::{Chunk, zeros};
use crate::math::simd::vectorized;
use crate::model::{Chain, Trajectory, Transition};

#[derive(Debug)]
pub struct FixedPath {
    steps: usize,
    jitter: f64,
    end: PhasePoint,
    momenta: [Vec<Chunk>; 2],
}

impl FixedPath {
    /// Trajectories of `steps` steps, whose size is cut at random by up to the share `jitter`.
    pub fn new(dimension: usize, steps: usize, jitter: f64) -> Self {
        Self { steps, jitter, end: PhasePoint::new(dimension), momenta: [zeros(dimension), zeros(dimension)] }
    }
}

impl Path for FixedPath {
    fn transition(
        &mut self,
        system: &mut System,
        point: &mut PhasePoint,
        step_size: f64,
        chain: &mut Chain,
        _: Option<Visit>,
    ) -> Transition {
        let step = step_size * (1.0 - self.jitter * chain.random.uniform());
        let [before, after] = &mut self.momenta;
        system.copy(&mut self.end, point);
        let (first_energy, last_energy) = vectorized!(simd => {
            let first_energy = system.refresh_momentum(simd, point, before, &mut chain.random);
            let mut energy = first_energy;
            // Only a rejected point ends a path early: the reverse path meets it too.
            for _ in 0..self.steps {
                energy = system.leapfrog(simd, &mut self.end, before, after, step, &mut chain.target);
                std::mem::swap(before, after);
                if energy == f64::INFINITY {
                    break;
                }
            }
            (first_energy, energy)
        });
        let test = Transition::metropolis(first_energy - last_energy, &mut chain.random);
        if test.moved {
            std::mem::swap(point, &mut self.end);
        }
        let trajectory = Trajectory {
            energy: if test.moved { last_energy } else { first_energy },
            energy_error: last_energy - first_energy,
            step_size,
            divergent: last_energy - first_energy > DIVERGENCE,
            depth: None,
            saturated: false,
        };
        // A single step is a Langevin proposal, whose rejection says nothing about the integrator.
        Transition { trajectory: (self.steps > 1).then_some(trajectory), ..test }
    }
}
