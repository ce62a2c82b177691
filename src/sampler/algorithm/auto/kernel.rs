//! The kernel of `auto` once it has an approximation: which move to make, how long, and how often for each draw.

use std::f64::consts::FRAC_PI_2;

use super::approximation::Approximation;
use super::moves::Mover;
use super::site::Site;
use crate::model::{Chain, Trajectory, Transition};
use crate::sampler::algorithm::adaptation::{PathLength, StepSize};

const TARGET_ACCEPT: f64 = 0.85;
const LONGEST_STEP: f64 = 0.6 * FRAC_PI_2;
const MOST_STEPS: f64 = 1024.0;
/// Independent draws do well if the misfit and the [`holding_time`] are below these.
const MOST_MISFIT: f64 = 0.4;
const MOST_HOLDING: f64 = 1.35;
/// The share of moves that are trajectories even where independent draws do well. They free a chain that such draws hold.
const TRAJECTORY_SHARE: f64 = 0.1;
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
        if !is_independent {
            approximation.widen_tails();
        }
        let (state, length) = (approximation.locate(site), PathLength::new(approximation.dimension));
        let mut step_size = StepSize::robbins_monro(TARGET_ACCEPT);
        step_size.restart(step.min(LONGEST_STEP));
        Self { mover: Mover::new(approximation, state), step_size, length, is_independent, moves: 1 }
    }

    /// Goes on under a new `approximation`.
    pub fn refit(&mut self, approximation: Approximation, sites: &[Site]) {
        // Proposals outside the posterior leave no mark on its sample, but they do on the acceptance.
        let has_failed = self.is_independent && self.length.accept_prob() < 0.4;
        let mut next = Self::new(approximation, sites, self.site().clone(), self.step_size.average(), !has_failed);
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
        self.is_independent && self.length.accept_prob() > 0.75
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
        for _ in 0..self.moves {
            let mut time = 0.0;
            let proposal = if self.is_independent && chain.random.uniform() > TRAJECTORY_SHARE {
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
