//! Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet 2022).
//!
//! Even and odd pairs of rungs take turns to swap, so that a state keeps its direction on the ladder until a swap fails.
//! A model has no prior apart from its posterior here, so the hot end is a wide normal, which is drawn from exactly.

mod ladder;
mod modes;
mod reference;
mod rung;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MetricKind;
use super::adaptation::Windows;
use super::walnuts::Walnuts;
use crate::model::{Chain, Context, Kernel, Model, Parameter, Space, Target, Transition};
use crate::random::Random;
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::{Result, require_count};
use ladder::Ladder;
use modes::Modes;
use reference::{Reference, Tempered};
use rung::Rung;

const FIRST_RUNGS: usize = 8;
const MOST_RUNGS: usize = 64;
/// The most doublings of a trajectory on a tempered rung.
const HOT_DEPTH: usize = 2;
/// The iterations of the first round of tuning. Each later round is twice as long.
const FIRST_ROUND: usize = 16;
/// About the most draws of a round that the reference is fitted to.
const MOST_SEEN: usize = 1000;
/// The dispersed starts from which modes are looked for, the iterations from each, and the doublings of their trajectories.
const SCOUTS: usize = 96;
const SCOUT_ITERATIONS: usize = 20;
const SCOUT_DEPTH: usize = 3;
/// The most scouts that go on to measure a mode, and for how many iterations.
const MOST_SURVEYS: usize = 16;
const SURVEY_ITERATIONS: usize = 120;

/// Non-reversible parallel tempering. Each chain has its own ladder, and the evaluations of every rung count.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Tempering {
    /// The rungs of the ladder, both ends included. By default warm-up chooses, so that half the swaps succeed.
    pub temperatures: Option<usize>,
    /// The form of each rung's metric.
    pub metric: MetricKind,
    /// Whether warm-up also looks for modes from dispersed starts, and the posterior's rung jumps between them.
    pub jumps: bool,
}

impl Default for Tempering {
    fn default() -> Self {
        Self { temperatures: None, metric: MetricKind::LowRank, jumps: true }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Tempering, _: &mut Context) -> Result<Tempering> {
    require_count("temperatures", options.temperatures.unwrap_or(2), 2, 1000)?;
    Ok(options.clone())
}

impl Tempering {
    fn explorer(&self) -> Walnuts {
        Walnuts { metric: self.metric, ..Walnuts::default() }
    }
}

impl Sampler for Tempering {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        drive(job, self.space(), |chain| Ok(Box::new(Replicas::new(self, job, chain))))
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        self.explorer().check(model)
    }

    fn working_floats(&self, dimension: usize) -> f64 {
        self.temperatures.unwrap_or(MOST_RUNGS) as f64 * self.explorer().working_floats(dimension)
    }
}

struct Replicas<'a> {
    options: &'a Tempering,
    job: &'a Job<'a>,
    /// The model's parameters without their bounds.
    free: Vec<Parameter>,
    reference: Reference,
    ladder: Ladder,
    modes: Modes,
    rounds: Windows,
    /// The state at the reference, and the other rungs.
    hottest: Vec<f64>,
    rungs: Vec<Rung<'a>>,
    /// Some of this round's draws of the posterior.
    seen: Vec<f64>,
}

impl<'a> Replicas<'a> {
    fn new(options: &'a Tempering, job: &'a Job, chain: &mut Chain) -> Self {
        let mut replicas = Self {
            options,
            job,
            free: Parameter::vector("x", chain.position.len()),
            reference: Reference::new(job.model, &mut chain.random),
            ladder: Ladder::geometric(options.temperatures.unwrap_or(FIRST_RUNGS)),
            modes: Modes::default(),
            rounds: if chain.warmup < 2 * FIRST_ROUND {
                Windows::none()
            } else {
                Windows::doubling(0, chain.warmup, FIRST_ROUND)
            },
            hottest: chain.position.clone(),
            rungs: Vec::new(),
            seen: Vec::new(),
        };
        replicas.rungs =
            (1..replicas.ladder.betas.len()).map(|index| replicas.rung(index, &chain.position, 0)).collect();
        if options.jumps && replicas.rounds.contains(0) {
            replicas.find_modes(chain);
        }
        replicas
    }

    /// Sends scouts up from dispersed starts. The highest that are in no known mode go on, and measure theirs.
    fn find_modes(&mut self, chain: &mut Chain) {
        let (coldest, dimension) = (self.rungs.len(), chain.position.len());
        let mut ends = Vec::new();
        for index in 0..SCOUTS {
            let mut start = chain.position.clone();
            if index > 0 {
                self.job.model.disperse(&mut chain.random, &mut start);
            }
            if chain.target.log_density(&start).is_finite() {
                let mut scout = self.explorer(coldest, &start, format!("scout {index}"), SCOUT_ITERATIONS, SCOUT_DEPTH);
                (0..SCOUT_ITERATIONS).for_each(|_| _ = scout.explore());
                chain.target.evaluations += scout.chain.target.evaluations;
                ends.push((chain.target.log_density(&scout.chain.position), scout.chain.position));
            }
        }
        ends.sort_by(|a, b| b.0.total_cmp(&a.0));
        for index in 0..MOST_SURVEYS {
            let Some((_, start)) = ends.first() else { break };
            let mut survey = self.explorer(coldest, start, format!("survey {index}"), SURVEY_ITERATIONS, SCOUT_DEPTH);
            let (mut draws, mut gradients) = (Vec::new(), Vec::new());
            for iteration in 0..SURVEY_ITERATIONS {
                survey.explore();
                if 4 * iteration >= SURVEY_ITERATIONS {
                    draws.extend_from_slice(&survey.chain.position);
                    gradients.extend_from_slice(survey.gradient());
                }
            }
            chain.target.evaluations += survey.chain.target.evaluations;
            self.modes.add(&draws, &gradients, dimension);
            ends.remove(0);
            ends.retain(|(_, end)| !self.modes.contain(end));
        }
    }

    fn target(&self, index: usize) -> Target<'a> {
        let Job { model, control, .. } = *self.job;
        let posterior = Target::new(model.density(), model.parameters(), Space::Unconstrained, control);
        let tempered = Tempered { posterior, reference: self.reference.clone(), beta: self.ladder.betas[index] };
        Target::new(Box::new(tempered), &self.free, Space::Unconstrained, control)
    }

    /// The rung with this `index` on the ladder, which begins its own warm-up at `position` after so many `iterations`.
    fn rung(&self, index: usize, position: &[f64], iterations: usize) -> Rung<'a> {
        // Only the draws need long trajectories. On the other rungs, what counts is that the density's height changes.
        let depth = if index + 1 < self.ladder.betas.len() { HOT_DEPTH } else { self.options.explorer().max_depth };
        let warmup = self.job.lengths.warmup() - iterations;
        self.explorer(index, position, format!("rung {index} from {iterations}"), warmup, depth)
    }

    /// A state at the temperature of the rung `index`, with its own `warmup` and the random stream of this `name`.
    fn explorer(&self, index: usize, position: &[f64], name: String, warmup: usize, max_depth: usize) -> Rung<'a> {
        let job = self.job;
        let chain = Chain {
            position: position.to_vec(),
            target: self.target(index),
            random: Random::new(job.seed.derive(name), job.chain),
            iteration: 0,
            warmup,
            control: job.control,
        };
        Rung::new(chain, job.model.has_gradient().then(|| Walnuts { max_depth, ..self.options.explorer() }))
    }

    /// Offers every other pair of neighbours a swap, and says whether the posterior's rung made one.
    fn swap(&mut self, chain: &mut Chain) -> bool {
        let mut weigh = |position: &[f64]| chain.target.log_density(position) - self.reference.log_density(position);
        let (mut below, mut has_swapped) = (weigh(&self.hottest), false);
        for lower in 0..self.rungs.len() {
            let position = &self.rungs[lower].chain.position;
            let above = chain.target.log_density(position) - self.reference.log_density(position);
            let log_ratio = (self.ladder.betas[lower + 1] - self.ladder.betas[lower]) * (below - above);
            let test = Transition::metropolis(log_ratio, &mut chain.random);
            self.ladder.record(lower, 1.0 - test.accept_prob);
            has_swapped = test.moved && lower % 2 == chain.iteration % 2;
            if has_swapped {
                let (hotter, colder) = self.rungs.split_at_mut(lower);
                let other = hotter.last_mut().map_or(&mut self.hottest, |rung| {
                    rung.is_changed = true;
                    &mut rung.chain.position
                });
                std::mem::swap(other, &mut colder[0].chain.position);
                colder[0].is_changed = true;
            }
            // After a swap this is stale, but then the next pair is only measured, for which it is as good.
            below = above;
        }
        has_swapped
    }

    /// Ends a round of tuning after so many `iterations`.
    fn retune(&mut self, iterations: usize) {
        let (count, warmup) = (self.ladder.betas.len(), self.job.lengths.warmup());
        let wanted = ((2.0 * self.ladder.barrier()).ceil() as usize + 1).clamp(3, MOST_RUNGS);
        // New rungs have to tune themselves afresh, which takes time and is not worth it for a small change.
        let is_resized =
            self.options.temperatures.is_none() && 2 * iterations < warmup && 5 * wanted.abs_diff(count) > count;
        // The last round's ladder must fit the reference that stays.
        if 2 * iterations < warmup {
            self.reference.cover(&self.seen);
        }
        self.seen.clear();
        let respaced = self.ladder.respaced(if is_resized { wanted } else { count });
        let old = std::mem::replace(&mut self.ladder, respaced);
        if is_resized {
            let rung = |index: usize| {
                let next_colder = old.betas[1..].partition_point(|&beta| beta < self.ladder.betas[index]);
                self.rung(index, &self.rungs[next_colder].chain.position, iterations)
            };
            self.rungs = (1..wanted).map(rung).collect();
        } else {
            for index in 1..count {
                let target = self.target(index);
                (self.rungs[index - 1].chain.target, self.rungs[index - 1].is_changed) = (target, true);
            }
        }
    }
}

impl Kernel for Replicas<'_> {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        self.reference.draw(&mut self.hottest, &mut chain.random);
        let mut coldest = Transition::MOVED;
        for rung in &mut self.rungs {
            coldest = rung.explore();
            chain.target.evaluations += std::mem::take(&mut rung.chain.target.evaluations);
        }
        coldest.moved |= self.swap(chain);
        let posterior = self.rungs.last_mut().expect("a ladder has two ends");
        if self.modes.len() > 1 && self.modes.jump(&mut posterior.chain.position, chain) {
            (posterior.is_changed, coldest.moved) = (true, true);
        }
        chain.position.copy_from_slice(&posterior.chain.position);
        if self.rounds.contains(chain.iteration) {
            if self.seen.is_empty() || chain.iteration.is_multiple_of(chain.warmup.div_ceil(MOST_SEEN)) {
                self.seen.extend_from_slice(&chain.position);
            }
            if self.rounds.ends_with(chain.iteration) {
                self.retune(chain.iteration + 1);
            }
        }
        coldest
    }
}
