//! The exact moves that lean on the approximation: a draw from it, whole or of the radius, and split Hamiltonian dynamics.
//!
//! A t is a normal whose precision w is drawn from a gamma distribution. Given w, the dynamics of that normal are a
//! rotation, which is done exactly. Only the remainder is left to kicks (Shahbaba, Lan, Johnson and Neal 2014).

use rand_distr::{Distribution, Gamma};

use super::approximation::{Approximation, State, log_peak};
use crate::math::padded::{self, Chunk, copy, floats, floats_mut, zeros};
use crate::math::simd::*;
use crate::model::{Chain, Target, Transition};
use crate::random::Random;
use crate::sampler::algorithm::hamiltonian::{Attempt, Outcome, Refinement};

/// A trajectory whose energy ranges over more than this is made again with half the step. So the step can be long,
/// and yet the chain is not held where the curvature is high.
const REFINEMENT: Refinement = Refinement { max_error: 1.5, max_halvings: 5 };
/// Halving stops short of more steps than this, so that a poor kernel costs little more than a saturated tree.
const MOST_FINE_STEPS: usize = 2048;
/// The share of independent draws that come from a Cauchy distribution. A tail that is heavier than warm-up saw would
/// otherwise be entered seldom, and then hold the chain.
const WIDE_SHARE: f64 = 0.1;

/// One proposal, before it is taken.
#[derive(Debug, Clone, Copy)]
pub struct Proposal {
    pub test: Transition,
    /// The acceptance probability before any halving, unless the trajectory left the support, as any step would have.
    pub accuracy: Option<f64>,
    pub divergent: bool,
}

/// The chain's state, and room for a proposal.
pub struct Mover {
    pub approximation: Approximation,
    pub state: State,
    proposed: State,
    back: State,
    /// At the start of a trajectory, at its end, and on the way back.
    velocities: [Vec<Chunk>; 3],
    /// The log density of the wide independent draws at the centre, over that of the others.
    wide_height: f64,
}

/// The dynamics of one trajectory.
#[derive(Debug, Clone, Copy)]
struct Dynamics {
    precision: f64,
    time: f64,
    steps: usize,
}

fn gamma(shape: f64, random: &mut Random) -> f64 {
    Gamma::new(shape, 1.0).expect("degrees of freedom are positive").sample(random.rng())
}

/// Fills `vector` with a normal draw of this `precision`.
fn draw_normal(vector: &mut [Chunk], dimension: usize, precision: f64, random: &mut Random) {
    let ((values, padding), sd) = (floats_mut(vector).split_at_mut(dimension), precision.sqrt().recip());
    padding.fill(0.0);
    random.fill_normal(values);
    values.iter_mut().for_each(|value| *value *= sd);
}

impl Mover {
    pub fn new(approximation: Approximation, state: State) -> Self {
        let velocities = std::array::from_fn(|_| zeros(approximation.dimension));
        let (df, size) = (approximation.df, approximation.dimension as f64);
        let wide_height = (WIDE_SHARE / (1.0 - WIDE_SHARE)).ln() + log_peak(df.min(1.0), size) - log_peak(df, size);
        Self { approximation, proposed: state.clone(), back: state.clone(), state, velocities, wide_height }
    }

    /// The whitened position, the one that was proposed, and the velocity at which a trajectory reached that.
    pub fn jump(&self) -> [&[f64]; 3] {
        [&self.state.whitened, &self.proposed.whitened, &self.velocities[1]].map(|vector| floats(vector))
    }

    /// Takes the last proposal.
    pub fn accept(&mut self) {
        std::mem::swap(&mut self.state, &mut self.proposed);
    }

    pub fn propose_independently(&mut self, chain: &mut Chain) -> Proposal {
        let Approximation { df, dimension, .. } = self.approximation;
        let df = if chain.random.uniform() < WIDE_SHARE { df.min(1.0) } else { df };
        let precision = gamma(df / 2.0, &mut chain.random) / (df / 2.0);
        draw_normal(&mut self.proposed.whitened, dimension, precision, &mut chain.random);
        self.approximation.evaluate(&mut self.proposed, &mut chain.target);
        let log_ratio = match self.proposed.remainder {
            f64::NEG_INFINITY => f64::NEG_INFINITY,
            _ => self.log_weight(&self.proposed) - self.log_weight(&self.state),
        };
        Proposal { test: Transition::metropolis(log_ratio, &mut chain.random), accuracy: None, divergent: false }
    }

    /// The log of the posterior over the density of independent draws, up to a constant.
    fn log_weight(&self, state: &State) -> f64 {
        let (df, size) = (self.approximation.df.min(1.0), self.approximation.dimension as f64);
        let fitted = state.log_density - state.remainder;
        let wide = self.wide_height - (df + size) / 2.0 * (state.squares / df).ln_1p();
        state.log_density - fitted.max(wide) - (-(fitted - wide).abs()).exp().ln_1p()
    }

    /// Proposes an independent distance from the centre, in the same direction.
    pub fn propose_radius(&mut self, chain: &mut Chain) -> Transition {
        let Approximation { df, dimension, .. } = self.approximation;
        let squares = df * gamma(dimension as f64 / 2.0, &mut chain.random) / gamma(df / 2.0, &mut chain.random);
        copy(&mut self.proposed.whitened, &self.state.whitened);
        let factor = (squares / self.state.squares).sqrt();
        floats_mut(&mut self.proposed.whitened)[..dimension].iter_mut().for_each(|value| *value *= factor);
        self.approximation.evaluate(&mut self.proposed, &mut chain.target);
        Transition::metropolis(self.proposed.remainder - self.state.remainder, &mut chain.random)
    }

    /// Proposes the end of a trajectory of this `time`, in so many `steps` or more.
    pub fn propose_trajectory(&mut self, time: f64, steps: usize, chain: &mut Chain) -> Proposal {
        let Self { approximation, state, proposed, back, velocities: [first, last, spare], .. } = self;
        let Approximation { df, dimension, .. } = *approximation;
        let precision = gamma((df + dimension as f64) / 2.0, &mut chain.random) / ((df + state.squares) / 2.0);
        draw_normal(first, dimension, precision, &mut chain.random);

        let (mut error, mut has_left) = (f64::INFINITY, false);
        let mut is_accurate = |attempt: Attempt| {
            let steps = steps << attempt.halvings;
            let (from, velocity, time, to, room) = match attempt.is_backward {
                false => (&*state, &*first, time, &mut *proposed, &mut *last),
                true => (&*proposed, &*last, -time, &mut *back, &mut *spare),
            };
            copy(room, velocity);
            let found =
                Dynamics { precision, time, steps }.follow(approximation, (from, to), room, attempt, &mut chain.target);
            if !attempt.is_backward {
                (error, has_left) = (found.unwrap_or(f64::INFINITY), to.remainder == f64::NEG_INFINITY);
            }
            found.is_some()
        };
        let max_halvings = (MOST_FINE_STEPS / steps).max(1).ilog2().min(REFINEMENT.max_halvings);
        let refinement = Refinement { max_halvings, ..REFINEMENT };
        let retried = (!is_accurate(refinement.first())).then(|| refinement.retry(is_accurate));
        let log_ratio = if retried == Some(Outcome::Irreversible) { f64::NEG_INFINITY } else { -error };
        let test = Transition::metropolis(log_ratio, &mut chain.random);
        let accuracy = if retried.is_some() { (!has_left).then_some(0.0) } else { Some(test.accept_prob) };
        Proposal { test, accuracy, divergent: retried == Some(Outcome::Divergent) }
    }
}

impl Dynamics {
    /// Moves `velocity` along with the state. Returns the energy's error, unless `attempt` finds it too large on the way.
    fn follow(
        self,
        approximation: &mut Approximation,
        (from, to): (&State, &mut State),
        velocity: &mut [Chunk],
        attempt: Attempt,
        target: &mut Target,
    ) -> Option<f64> {
        let (sin, cos) = (self.time / self.steps as f64).sin_cos();
        // With tan(θ/2) in the place of θ/2, a constant force is followed exactly.
        let kick = sin / (1.0 + cos) / self.precision;
        copy(&mut to.whitened, &from.whitened);
        copy(&mut to.force, &from.force);
        vectorized!(simd => {
            let first = self.precision * (from.squares + padded::dot(simd, velocity, velocity)) / 2.0 - from.remainder;
            let (mut range, mut energy) = (attempt.watch(first), first);
            for _ in 0..self.steps {
                for ((position, velocity), force) in to.whitened.iter_mut().zip(&mut *velocity).zip(&to.force) {
                    let (z, v) = (position.get(simd), velocity.get(simd) + force.get(simd) * kick);
                    position.set(z * cos + v * sin);
                    velocity.set(v * cos - z * sin);
                }
                approximation.evaluate(to, target);
                padded::add_scaled(simd, velocity, kick, &to.force);
                energy = self.precision * (to.squares + padded::dot(simd, velocity, velocity)) / 2.0 - to.remainder;
                if !range.admits(energy) {
                    return None;
                }
            }
            Some(energy - first)
        })
    }
}
