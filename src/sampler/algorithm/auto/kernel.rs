//! The kernel of `auto` once it has an approximation: which move to make, how long, and how often for each draw.

use std::f64::consts::FRAC_PI_2;

use super::approximation::{Approximation, State};
use super::moves::Mover;
use super::site::Site;
use crate::model::{Chain, Trajectory, Transition};
use crate::sampler::algorithm::adaptation::{PathLength, StepSize};
use crate::sampler::algorithm::hamiltonian::far_higher;

const TARGET_ACCEPT: f64 = 0.85;
const LONGEST_STEP: f64 = 0.6 * FRAC_PI_2;
const MOST_STEPS: f64 = 1024.0;
/// Independent draws do well if the misfit and the [`holding_time`] are below these.
const MOST_MISFIT: f64 = 0.4;
const MOST_HOLDING: f64 = 1.35;
/// Trajectories free a chain that independent draws hold. Their share of the moves is the misfit, and at least this.
const LEAST_TRAJECTORY_SHARE: f64 = 0.1;
/// The iterations in which a new kernel has to move the chain.
const TRIES: usize = 8;
/// A draw takes as many moves as bring its correlation with the last down to about this, within a limit.
const CORRELATION: f64 = 0.06;
const MOST_MOVES: f64 = 16.0;

pub struct Fitted {
    mover: Mover,
    step_size: StepSize,
    length: PathLength,
    /// Whether most moves are independent draws.
    pub is_independent: bool,
    /// The moves in an iteration.
    moves: usize,
    /// Whether each move also draws the distance from the centre, which under heavy tails a trajectory hardly changes.
    draws_radius: bool,
    /// The highest [`heights`] of the sites that were fitted to.
    highest: [f64; 3],
}

/// What warm-up may change in an iteration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Learning {
    Everything,
    StepSize,
    Nothing,
}

impl Fitted {
    /// The kernel at `site`, under an `approximation` that was fitted to `sites`.
    pub fn new(
        mut approximation: Approximation,
        sites: &[Site],
        site: Site,
        step: f64,
        may_be_independent: bool,
    ) -> Self {
        let is_independent = may_be_independent
            && approximation.misfit < MOST_MISFIT
            && holding_time(&mut approximation, sites) < MOST_HOLDING;
        let draws_radius = !is_independent && approximation.has_heavy_tails();
        if !is_independent {
            approximation.widen_tails();
        }
        let highest = sites.iter().fold([f64::NEG_INFINITY; 3], |highest, site| {
            let own = heights(&approximation.locate(site.clone()));
            std::array::from_fn(|index| highest[index].max(own[index]))
        });
        let (state, length) = (approximation.locate(site), PathLength::new(approximation.dimension));
        let mut step_size = StepSize::robbins_monro(TARGET_ACCEPT);
        step_size.restart(step.min(LONGEST_STEP));
        Self {
            mover: Mover::new(approximation, state),
            step_size,
            length,
            is_independent,
            moves: 1,
            draws_radius,
            highest,
        }
    }

    /// Goes on under a new `approximation` to `sites`, unless that fit has gone astray: the old one is far closer, or
    /// the chain cannot move with the new one.
    pub fn refit(&mut self, approximation: Approximation, sites: &[Site], chain: &mut Chain) {
        if approximation.misfit > MOST_MISFIT && approximation.misfit > 3.0 * self.mover.approximation.misfit_at(sites)
        {
            return;
        }
        // Proposals outside the posterior leave no mark on its sample, but they do on the acceptance.
        let has_failed = self.is_independent && self.length.accept_prob() < 0.4;
        // The tiny step of a poor fit would take long to grow under a close one.
        let step = self.step_size.average().max(0.5 / (1.0 + approximation.misfit));
        let mut next = Self::new(approximation, sites, self.site().clone(), step, !has_failed);
        if !(0..TRIES).any(|_| next.iterate(chain, Learning::StepSize).moved) {
            return;
        }
        std::mem::swap(&mut next.length, &mut self.length);
        next.length.restart();
        *self = next;
    }

    pub fn approximation(&self) -> &Approximation {
        &self.mover.approximation
    }

    pub fn site(&self) -> &Site {
        &self.mover.state.site
    }

    /// Whether independent draws have been accepted so often, since the last fit, that there is little left to learn.
    pub fn is_close(&self) -> bool {
        self.is_independent && self.length.accept_prob() > 0.7
    }

    /// Whether the chain is now far above all that was fitted to, which was then only a ledge on the way.
    /// The neck of a funnel and the peak of a t are high too, but no more so than the approximation expects.
    pub fn has_risen(&self) -> bool {
        let margin = far_higher(self.approximation().dimension);
        heights(&self.mover.state).iter().zip(self.highest).all(|(height, highest)| *height > highest + margin)
    }

    /// Ends warm-up.
    pub fn settle(&mut self) {
        self.step_size.settle();
        let correlation = self.length.correlation().min(0.99);
        // The measured correlation misses rare long excursions, which independent draws do not make.
        let wanted = if self.is_independent { 4.0 * CORRELATION } else { CORRELATION };
        let most = (MOST_STEPS * self.step_size.current() / self.length.mean()).clamp(1.0, MOST_MOVES);
        self.moves = (wanted.ln() / correlation.ln()).round().clamp(1.0, most) as usize;
    }

    pub fn iterate(&mut self, chain: &mut Chain, learning: Learning) -> Transition {
        let (mut moved, mut accept_prob, mut divergent) = (false, 0.0, false);
        let trajectory_share = self.approximation().misfit.max(LEAST_TRAJECTORY_SHARE);
        for _ in 0..self.moves {
            let mut time = 0.0;
            let proposal = if self.is_independent && chain.random.uniform() > trajectory_share {
                self.mover.propose_independently(chain)
            } else {
                time = self.length.draw(&mut chain.random);
                let steps = (time / self.step_size.current()).ceil().clamp(2.0, MOST_STEPS);
                time = time.min(MOST_STEPS * self.step_size.current());
                self.mover.propose_trajectory(time, steps as usize, chain)
            };
            if learning != Learning::Nothing {
                self.length.add(self.mover.jump(), time, proposal.test.accept_prob);
                if learning == Learning::Everything && !self.is_independent {
                    self.length.learn();
                }
                if let Some(accuracy) = proposal.accuracy {
                    self.step_size.learn(accuracy);
                    // Where the density jumps, no step is short enough.
                    self.step_size.confine(0.02 / (1.0 + self.mover.approximation.misfit).sqrt(), LONGEST_STEP);
                }
            }
            if proposal.test.moved {
                self.mover.accept();
            }
            if self.draws_radius && self.mover.propose_radius(chain).moved {
                self.mover.accept();
                moved = true;
            }
            (moved, divergent) = (moved | proposal.test.moved, divergent | proposal.divergent);
            accept_prob += proposal.test.accept_prob / self.moves as f64;
        }
        Transition { moved, accept_prob, trajectory: Some(self.trajectory(divergent)) }
    }

    /// The record of an iteration. Its moves share no energy, so there is no E-BFMI.
    pub fn trajectory(&self, divergent: bool) -> Trajectory {
        let step_size = self.step_size.current();
        Trajectory { energy: f64::NAN, energy_error: f64::NAN, step_size, divergent, depth: None, saturated: false }
    }
}

/// The log density of a `state` as it is, in the approximation's coordinates, and over the approximation.
fn heights(state: &State) -> [f64; 3] {
    [state.site.log_density, state.log_density, state.remainder]
}

/// How many independent proposals a chain needs to leave one of `sites`, on an average that dwells on the worst.
fn holding_time(approximation: &mut Approximation, sites: &[Site]) -> f64 {
    let mut remainders = Vec::from_iter(sites.iter().map(|site| approximation.locate(site.clone()).remainder));
    remainders.sort_unstable_by(f64::total_cmp);
    // Weighted by exp(−remainder), the sites are a sample of the proposals. Those above a site are always accepted there.
    let weights = Vec::from_iter(remainders.iter().map(|remainder| (remainders[0] - remainder).exp()));
    let (total, mut above, mut squares) = (weights.iter().sum::<f64>(), 0.0, 0.0);
    for (below, weight) in weights.iter().enumerate().rev() {
        above += weight;
        squares += (total / (above + below as f64 * weight)).powi(2);
    }
    (squares / sites.len() as f64).sqrt()
}
