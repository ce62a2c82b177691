//! An ensemble of walkers that take their proposals from each other: the stretch move of Goodman and Weare (2010)
//! and the differential-evolution move of ter Braak (2006).
//!
//! Walkers move one after another, each by the others' latest positions, so the ensemble is not split in halves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Block, Chain, Context, Transition};
use crate::random::Random;
use crate::sampler::{Coupling, Job, Sampled, Sampler, drive_ensemble};
use crate::support::error::{Error, Result, require_between};

/// The share of stretches among mixed moves. Differences mix faster, and stretches fetch a walker that is far out.
const STRETCH_SHARE: f64 = 0.25;
/// The share of differences that are taken whole, which can carry a walker to another mode.
const JUMP_SHARE: f64 = 0.1;
/// The sd of the ball around a start that the user gave.
const BALL: f64 = 1e-4;

/// An affine-invariant ensemble. The run's chains are its walkers.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Ensemble {
    /// How a walker moves.
    #[serde(rename = "move")]
    pub moves: Move,
    /// The largest factor of a stretch.
    pub stretch: f64,
}

/// How a walker moves.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    /// Along the line through another walker.
    Stretch,
    /// By a multiple of the difference of two others.
    DifferentialEvolution,
    /// By a stretch one time in four, and else by a difference.
    Mixed,
}

impl Default for Ensemble {
    fn default() -> Self {
        Self { moves: Move::Mixed, stretch: 2.0 }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Ensemble, _: &mut Context) -> Result<Ensemble> {
    require_between("stretch", options.stretch, 1.0, 1e6)?;
    Ok(options.clone())
}

impl Sampler for Ensemble {
    fn sample(&self, _: &Job) -> Result<Sampled> {
        Err(Error::new("a walker cannot move alone").fix("call `sample_together`"))
    }

    fn sample_together(&self, jobs: &[Job]) -> Result<Vec<Sampled>> {
        drive_ensemble(jobs, self.space(), |chain, starts| {
            let mut walkers = Walkers::new(chain, starts, jobs[0].start.init.is_some());
            Ok(move |chain: &mut Chain, blocks: &mut [Block]| self.advance(&mut walkers, chain, blocks))
        })
    }

    fn coupling(&self) -> Coupling {
        Coupling::Ensemble
    }

    fn chains(&self, asked: usize, dimension: usize) -> usize {
        enough_walkers(asked, dimension)
    }
}

/// Walkers never leave the subspace that they span, and mix badly unless they are twice as many as that needs.
pub fn enough_walkers(asked: usize, dimension: usize) -> usize {
    if asked >= (2 * dimension).max(8) { asked } else { (4 * dimension).max(16) }
}

impl Ensemble {
    fn advance(&self, walkers: &mut Walkers, chain: &mut Chain, blocks: &mut [Block]) {
        for row in 0..blocks[0].positions.rows() {
            // One toss for the whole sweep keeps the branch predictable.
            let stretches = match self.moves {
                Move::Mixed => chain.random.uniform() < STRETCH_SHARE,
                moves => moves == Move::Stretch,
            };
            for (walker, block) in blocks.iter_mut().enumerate() {
                let log_factor = if stretches {
                    walkers.propose_stretch(walker, self.stretch, &mut chain.random)
                } else {
                    walkers.propose_difference(walker, &mut chain.random)
                };
                let transition = walkers.test(walker, log_factor, chain);
                block.positions.set_row(row, &walkers.positions[walker]);
                block.moves += usize::from(transition.moved);
                block.accept_prob += transition.accept_prob;
            }
        }
    }
}

struct Walkers {
    positions: Vec<Vec<f64>>,
    log_densities: Vec<f64>,
    proposal: Vec<f64>,
    /// The multiple of a difference that is best on a normal target.
    gamma: f64,
}

impl Walkers {
    /// Starts that `are_given` may share coordinates, in which no move could part them, so they are scattered a little.
    fn new(chain: &mut Chain, starts: &[Vec<f64>], are_given: bool) -> Self {
        let mut positions = starts.to_vec();
        for position in positions.iter_mut().filter(|_| are_given).flatten() {
            *position += BALL * position.abs().max(1.0) * chain.random.normal();
        }
        Self {
            log_densities: positions.iter().map(|position| chain.target.log_density(position)).collect(),
            positions,
            proposal: starts[0].clone(),
            gamma: 2.38 / (2.0 * starts[0].len() as f64).sqrt(),
        }
    }

    /// Proposes a stretch by at most `most`, and returns the log of its factor in the acceptance ratio.
    fn propose_stretch(&mut self, walker: usize, most: f64, random: &mut Random) -> f64 {
        let other = pick(self.positions.len(), [walker], random);
        // Its density is proportional to 1/√z between 1/most and most.
        let z = ((most - 1.0) * random.uniform() + 1.0).powi(2) / most;
        let pairs = self.positions[walker].iter().zip(&self.positions[other]);
        self.proposal.iter_mut().zip(pairs).for_each(|(proposal, (own, other))| *proposal = other + z * (own - other));
        (self.proposal.len() - 1) as f64 * z.ln()
    }

    /// As [`Self::propose_stretch`], for a difference, which is symmetric.
    fn propose_difference(&mut self, walker: usize, random: &mut Random) -> f64 {
        let from = pick(self.positions.len(), [walker], random);
        let to = pick(self.positions.len(), [walker.min(from), walker.max(from)], random);
        // A varying multiple keeps the walkers off a lattice, and unlike added noise it has no scale.
        let toss = random.uniform();
        let gamma = if toss < JUMP_SHARE { 1.0 } else { self.gamma * (0.7 + 0.5 * toss) };
        let steps = self.positions[to].iter().zip(&self.positions[from]).map(|(to, from)| gamma * (to - from));
        let moved = self.positions[walker].iter().zip(steps).map(|(own, step)| own + step);
        self.proposal.iter_mut().zip(moved).for_each(|(proposal, moved)| *proposal = moved);
        0.0
    }

    fn test(&mut self, walker: usize, log_factor: f64, chain: &mut Chain) -> Transition {
        let proposed = chain.target.log_density(&self.proposal);
        let transition = Transition::metropolis(proposed - self.log_densities[walker] + log_factor, &mut chain.random);
        if transition.moved {
            std::mem::swap(&mut self.positions[walker], &mut self.proposal);
            self.log_densities[walker] = proposed;
        }
        transition
    }
}

/// One of `count` indices, but none of the rising `excluded` ones.
fn pick<const N: usize>(count: usize, excluded: [usize; N], random: &mut Random) -> usize {
    let index = (random.uniform() * (count - N) as f64) as usize;
    excluded.into_iter().fold(index, |index, skipped| index + usize::from(index >= skipped))
}
