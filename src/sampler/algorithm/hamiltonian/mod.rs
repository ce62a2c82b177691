//! What `nuts`, `hmc` and `mala` share: the integrator, and a kernel that tunes it.

mod climb;
mod fixed;
mod system;
mod tree;

pub use fixed::FixedPath;
pub use tree::Tree;

use super::adaptation::{Adaptation, MetricKind, Tuner};
use crate::math::padded::floats;
use crate::model::{Chain, Kernel, Model, Space, Transition};
use crate::sampler::{Job, Sampled, drive};
use crate::support::error::{Result, require_between, require_positive};
use system::{PhasePoint, System};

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
        drive(job, Space::Unconstrained, |chain| {
            let dimension = chain.position.len();
            let mut point = PhasePoint::new(dimension);
            point.evaluate_at(&chain.position, &mut chain.target);
            if self.adaptation == Adaptation::Gradient && chain.warmup > 0 {
                climb::leave_cliff(&mut point, dimension, &mut chain.target);
            }
            let gradient = &floats(&point.gradient)[..dimension];
            let (mut tuner, metric) =
                Tuner::new(self.adaptation, self.metric, self.target_accept, chain.warmup, gradient);
            if self.careful && self.adaptation == Adaptation::Gradient {
                tuner.watch_from(chain.warmup / 4);
            }
            let system = System::new(metric, dimension, &mut point);
            let mut kernel =
                Tuned { path: make_path(dimension), system, point, tuner, fixed_step_size: self.step_size };
            kernel.restart_step_size(chain);
            Ok(Box::new(kernel))
        })
    }
}

struct Tuned<P> {
    path: P,
    system: System,
    point: PhasePoint,
    tuner: Tuner,
    fixed_step_size: Option<f64>,
}

impl<P: Path> Tuned<P> {
    fn restart_step_size(&mut self, chain: &mut Chain) {
        if self.fixed_step_size.is_none() {
            let found = self.system.search_step_size(&self.point, self.tuner.step_size.current(), chain);
            self.tuner.step_size.restart(found);
        }
    }
}

impl<P: Path> Kernel for Tuned<P> {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let Self { path, system, point, tuner, fixed_step_size } = self;
        let dimension = chain.position.len();
        let step_size = fixed_step_size.unwrap_or(tuner.step_size.current());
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
            if chain.iteration + 1 == chain.warmup {
                self.tuner.step_size.settle();
            }
        }
        transition
    }
}
