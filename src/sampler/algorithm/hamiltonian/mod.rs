//! What the samplers that follow the gradient share: the integrator, and a kernel that tunes it.

mod climb;
mod fixed;
mod isokinetic;
mod leaf;
mod refine;
mod scout;
mod system;
mod tree;

pub use fixed::FixedPath;
pub use isokinetic::{Correction, IsokineticPath};
pub use leaf::{Leapfrog, MacroStep};
pub use refine::{Attempt, Outcome, Refinement};
pub use scout::{COOLINGS, far_higher};
pub use tree::Tree;

use super::adaptation::{Adaptation, MetricKind, Tuner};
use crate::math::padded::floats;
use crate::model::{Chain, Kernel, Model, Space, Transition};
use crate::sampler::{Job, Sampled, drive};
use crate::support::error::{Result, require_between, require_positive};
use system::{PhasePoint, System};

/// The iteration of warm-up after which a chain should have left any rough region.
const ROUGH_END: usize = 11;
/// A shorter warm-up has no time to start again.
const SHORTEST_RESCUE: usize = 150;

/// A way to choose the next point along a Hamiltonian trajectory.
pub trait Path {
    /// Moves `point` on, and shows `visit` the position and gradient at some points on the way.
    fn transition(
        &mut self,
        system: &mut System,
        point: &mut PhasePoint,
        step_size: f64,
        chain: &mut Chain,
        visit: Option<Visit>,
    ) -> Transition;

    /// The step size beyond which nothing changes.
    fn longest_step(&self) -> f64 {
        f64::INFINITY
    }
}

/// Takes a position and its gradient.
pub type Visit<'a> = &'a mut dyn FnMut(&[f64], &[f64]);

/// How the step size and the metric are chosen.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    pub target_accept: f64,
    pub careful: bool,
    pub step_size: Option<f64>,
    pub metric: MetricKind,
    pub adaptation: Adaptation,
}

impl Tuning {
    pub fn validate(self) -> Result<()> {
        require_between("target_accept", self.target_accept, 0.0, 1.0)?;
        self.step_size.map_or(Ok(()), |step_size| require_positive("step_size", step_size))
    }

    pub fn check(self, model: &dyn Model) -> Result<()> {
        self.metric.check(model.parameters().len())
    }

    pub fn working_floats(self, dimension: usize) -> f64 {
        128.0 * dimension as f64 + self.metric.working_floats(dimension)
    }

    /// Runs `job` along the path that `make_path` builds for a dimension.
    pub fn sample<P: Path>(self, job: &Job, make_path: impl FnOnce(usize) -> P) -> Result<Sampled> {
        drive(job, Space::Unconstrained, |chain| Ok(Box::new(self.start(chain, make_path(chain.position.len())))))
    }

    /// The kernel for a `chain` at its start.
    pub fn start<P: Path>(self, chain: &mut Chain, path: P) -> Tuned<P> {
        let dimension = chain.position.len();
        let mut point = PhasePoint::new(dimension);
        point.evaluate_at(&chain.position, &mut chain.target);
        if self.adaptation == Adaptation::Gradient && chain.warmup > 0 {
            climb::leave_cliff(&mut point, dimension, &mut chain.target);
        }
        let (tuner, system) = self.first_guess(&mut point, chain);
        let mut kernel = Tuned { path, system, point, tuner, tuning: self };
        kernel.restart_step_size(chain);
        kernel
    }

    /// What is known at `point` before anything is learnt.
    fn first_guess(self, point: &mut PhasePoint, chain: &Chain) -> (Tuner, System) {
        let gradient = &floats(&point.gradient)[..chain.position.len()];
        let (mut tuner, metric) = Tuner::new(self.adaptation, self.metric, self.target_accept, chain.warmup, gradient);
        if self.is_careful() {
            tuner.watch_from(chain.warmup / 4);
        }
        (tuner, System::new(metric, chain.position.len(), point))
    }

    fn is_careful(self) -> bool {
        self.careful && self.adaptation == Adaptation::Gradient
    }
}

/// A kernel that tunes its step size and its metric in warm-up.
pub struct Tuned<P> {
    pub path: P,
    system: System,
    point: PhasePoint,
    tuner: Tuner,
    tuning: Tuning,
}

impl<P: Path> Tuned<P> {
    /// The log density and its gradient at the chain's position.
    pub fn evaluation(&self, chain: &Chain) -> (f64, &[f64]) {
        (self.point.log_density, &floats(&self.point.gradient)[..chain.position.len()])
    }

    pub fn step_size(&self) -> f64 {
        self.tuner.step_size.average()
    }

    /// Goes on from a position, or on a target, that has been changed from outside.
    pub fn resume(&mut self, chain: &mut Chain) {
        self.system.place(&mut self.point, &chain.position, &mut chain.target);
    }

    /// Makes the metric learn from the coming move, and not from where it ends.
    pub fn learn_from_move(&mut self, chain: &Chain) {
        if chain.is_warming_up() {
            self.tuner.measure_from(&chain.position, &floats(&self.point.gradient)[..chain.position.len()]);
        }
    }

    /// Looks for a far better mode with so many `coolings`, and says whether it moved the chain there.
    pub fn leave_local_mode(&mut self, coolings: usize, chain: &mut Chain) -> bool {
        let step_size = self.step_size();
        let has_left = scout::leave_local_mode(&mut self.system, &mut self.point, step_size, coolings, chain);
        if has_left {
            self.start_again(chain);
        }
        has_left
    }

    /// Goes on from a point where nothing that was learnt holds.
    pub fn start_again(&mut self, chain: &mut Chain) {
        let dimension = chain.position.len();
        chain.position.copy_from_slice(&floats(&self.point.position)[..dimension]);
        (self.tuner, self.system) = self.tuning.first_guess(&mut self.point, chain);
        self.tuner.start_windows_at(chain.iteration + 1, chain.warmup);
        self.restart_step_size(chain);
    }

    /// Frees a chain that is caught far from the posterior, at set iterations of a warm-up that has time to recover.
    fn rescue(&mut self, chain: &mut Chain) {
        if chain.iteration == ROUGH_END && climb::leave_rough(&mut self.point, chain.position.len(), &mut chain.target)
        {
            self.start_again(chain);
        } else if chain.iteration == chain.warmup / 5 {
            self.leave_local_mode(COOLINGS, chain);
        }
    }

    fn restart_step_size(&mut self, chain: &mut Chain) {
        if self.tuning.step_size.is_none() {
            let found = self.system.search_step_size(&self.point, self.tuner.step_size.current(), chain);
            self.tuner.step_size.restart(found);
        }
    }
}

impl<P: Path> Kernel for Tuned<P> {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let Self { path, system, point, tuner, tuning } = self;
        let dimension = chain.position.len();
        let step_size = tuning.step_size.unwrap_or(tuner.step_size.current());
        let wants_visits = tuner.wants_visits(chain.iteration);
        let mut visit =
            |position: &[f64], gradient: &[f64]| tuner.visit(&position[..dimension], &gradient[..dimension]);
        let transition = path.transition(system, point, step_size, chain, wants_visits.then_some(&mut visit));
        chain.position.copy_from_slice(&floats(&point.position)[..dimension]);
        if chain.is_warming_up() {
            let gradient = &floats(&point.gradient)[..dimension];
            if let Some(metric) = tuner.learn(chain.iteration, &transition, &chain.position, gradient) {
                system.set_metric(metric, point);
                self.restart_step_size(chain);
            }
            if self.tuning.is_careful() && self.tuning.step_size.is_none() && chain.warmup >= SHORTEST_RESCUE {
                self.rescue(chain);
            }
            if self.tuner.step_size.current() > self.path.longest_step() {
                self.tuner.step_size.confine(0.0, self.path.longest_step());
            }
            if chain.iteration + 1 == chain.warmup {
                self.tuner.step_size.settle();
            }
        }
        transition
    }
}
