//! The ways to get from one leaf of a tree to the next.

use super::refine::{Attempt, Outcome, Refinement};
use super::system::{PhasePoint, System};
use crate::math::padded::{self, Chunk, copy, zeros};
use crate::math::simd::*;
use crate::model::Target;

/// A reversible step that preserves volume.
pub trait LeafStep {
    /// As [`System::leapfrog`], between the two `momenta`, or `None` if the step may not be taken.
    fn take<S: Simd>(
        &mut self,
        simd: S,
        system: &mut System,
        point: &mut PhasePoint,
        momenta: (&[Chunk], &mut [Chunk]),
        step: f64,
        target: &mut Target,
    ) -> Option<f64>;

    /// Ends a trajectory, and gives the statistic that its step size is tuned by, if that is not the `usual` one.
    fn accept_prob(&mut self, usual: f64) -> f64 {
        usual
    }
}

/// One leapfrog step.
#[derive(Debug)]
pub struct Leapfrog;

impl LeafStep for Leapfrog {
    #[inline(always)]
    fn take<S: Simd>(
        &mut self,
        simd: S,
        system: &mut System,
        point: &mut PhasePoint,
        (before, after): (&[Chunk], &mut [Chunk]),
        step: f64,
        target: &mut Target,
    ) -> Option<f64> {
        Some(system.leapfrog(simd, point, before, after, step, target))
    }
}

/// As few leapfrog steps as keep the energy's error small, over the time of one.
#[derive(Debug)]
pub struct MacroStep {
    refinement: Refinement,
    /// Where the step began, and room for the way back.
    start: PhasePoint,
    back: PhasePoint,
    momenta: [Vec<Chunk>; 2],
    /// The steps of this trajectory, and the sum of exp(−|error|) before any halving.
    count: f64,
    accuracy: f64,
}

impl MacroStep {
    pub fn new(dimension: usize, refinement: Refinement) -> Self {
        let [start, back] = [(); 2].map(|()| PhasePoint::new(dimension));
        Self { refinement, start, back, momenta: [zeros(dimension), zeros(dimension)], count: 0.0, accuracy: 0.0 }
    }

    /// Takes the step again, with halvings, from the start and its `first_energy`.
    #[inline(never)]
    fn retake(
        &mut self,
        system: &mut System,
        point: &mut PhasePoint,
        (before, after): (&[Chunk], &mut [Chunk]),
        (step, first_energy): (f64, f64),
        target: &mut Target,
    ) -> Option<f64> {
        let (Self { refinement, start, back, momenta: [momentum, next], .. }, mut last_energy) = (self, first_energy);
        let outcome = refinement.retry(|attempt @ Attempt { halvings, is_backward, .. }| {
            let (moving, mut energy, step) = if is_backward {
                system.copy(back, point);
                copy(momentum, after);
                (&mut *back, last_energy, -step)
            } else {
                system.copy(point, start);
                copy(momentum, before);
                (&mut *point, first_energy, step)
            };
            let (mut range, count) = (attempt.watch(energy), 1u32 << halvings);
            for _ in 0..count {
                energy =
                    vectorized!(simd => system.leapfrog(simd, moving, momentum, next, step / f64::from(count), target));
                std::mem::swap(momentum, next);
                if !range.admits(energy) {
                    return false;
                }
            }
            if !is_backward {
                copy(after, momentum);
                last_energy = energy;
            }
            true
        });
        match outcome {
            Outcome::Reversible => Some(last_energy),
            Outcome::Irreversible => None,
            Outcome::Divergent => Some(f64::INFINITY),
        }
    }
}

impl LeafStep for MacroStep {
    #[inline(always)]
    fn take<S: Simd>(
        &mut self,
        simd: S,
        system: &mut System,
        point: &mut PhasePoint,
        (before, after): (&[Chunk], &mut [Chunk]),
        step: f64,
        target: &mut Target,
    ) -> Option<f64> {
        system.copy(&mut self.start, point);
        let first_energy = padded::dot(simd, before, before) / 2.0 - point.log_density;
        let energy = system.leapfrog(simd, point, before, after, step, target);
        self.count += 1.0;
        self.accuracy += (-(energy - first_energy).abs()).exp().max(0.0);
        if self.refinement.first().watch(first_energy).admits(energy) {
            return Some(energy);
        }
        self.retake(system, point, (before, after), (step, first_energy), target)
    }

    fn accept_prob(&mut self, _: f64) -> f64 {
        std::mem::take(&mut self.accuracy) / std::mem::take(&mut self.count)
    }
}
