//! What warm-up learns: a step size and a metric.

mod covariance;
mod fisher;
mod path_length;
mod step_size;
mod windows;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use covariance::Covariance;
pub use fisher::Fisher;
pub use path_length::PathLength;
pub use step_size::StepSize;
pub use windows::Windows;

use super::metric::MassMatrix;
use crate::model::Transition;
use crate::support::error::{Error, Result};

/// An error in the energy that a well-tuned tree on a normal target does not have. It shows a
/// region of higher curvature, where divergences would be too rare for warm-up to see but not for sampling.
const NEAR_DIVERGENCE: f64 = 12.0;

/// The form of a metric.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    /// No scaling.
    Unit,
    /// A scale for each parameter.
    Diag,
    /// A full covariance.
    Dense,
    /// A scale for each parameter, and a correction along the directions that need one.
    LowRank,
}

/// How warm-up estimates the metric.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Adaptation {
    /// From draws and their gradients, early and often.
    Gradient,
    /// From draws, in Stan's windows.
    Stan,
}

impl MetricKind {
    /// A dense metric takes cubic time to factor, during which a chain cannot be stopped.
    const MOST_DENSE: usize = 1000;

    pub(super) fn check(self, dimension: usize) -> Result<()> {
        if self == Self::Dense && dimension > Self::MOST_DENSE {
            return Err(Error::new(format!(
                "a dense metric takes at most {} parameters, not {dimension}",
                Self::MOST_DENSE
            )));
        }
        Ok(())
    }

    pub(super) fn working_floats(self, dimension: usize) -> f64 {
        let size = dimension as f64;
        let points = 6.0 * size * Fisher::capacity(self, dimension) as f64;
        16.0 * size + if self == Self::Dense { points + 10.0 * size * size } else { points }
    }
}

/// Tunes a Hamiltonian sampler.
#[derive(Debug)]
pub struct Tuner {
    pub step_size: StepSize,
    windows: Windows,
    estimator: Estimator,
    /// The iteration before which the chain may still be far from the posterior.
    early_end: usize,
    watched_from: usize,
    near_divergences: usize,
    /// The position and the gradient that visits are measured from, if any.
    origin: Option<[Vec<f64>; 2]>,
}

#[derive(Debug)]
enum Estimator {
    Draws(Covariance),
    Fisher(Fisher),
}

impl Tuner {
    /// The tuner and the first metric for a chain whose start has this `gradient`.
    pub fn new(
        adaptation: Adaptation,
        kind: MetricKind,
        target_accept: f64,
        warmup: usize,
        gradient: &[f64],
    ) -> (Self, MassMatrix) {
        let dimension = gradient.len();
        let (step_size, windows) = match adaptation {
            Adaptation::Stan => (StepSize::stan(target_accept), Windows::stan(warmup)),
            Adaptation::Gradient => (StepSize::robbins_monro(target_accept), Windows::growing(warmup, 3)),
        };
        let windows = if kind == MetricKind::Unit { Windows::none() } else { windows };
        let is_early_learner = adaptation == Adaptation::Gradient && windows.contains(0);
        // A steep coordinate is probably narrow. Small slopes say little: the start may be at the mode.
        let first_scale =
            |slope: &f64| if is_early_learner && slope.is_finite() { slope.abs().max(1.0).sqrt().recip() } else { 1.0 };
        let scales: Vec<f64> = gradient.iter().map(first_scale).collect();
        let metric = MassMatrix::diagonal(&scales);
        // Stan has no low-rank metric, so that one always uses gradients.
        let estimator = match (adaptation, kind) {
            (Adaptation::Gradient, _) | (_, MetricKind::LowRank) => Estimator::Fisher(Fisher::new(kind, scales)),
            (Adaptation::Stan, _) => Estimator::Draws(Covariance::new(dimension, kind == MetricKind::Dense)),
        };
        let early_end = if is_early_learner { (warmup / 3).min(150) } else { 0 };
        (
            Self { step_size, windows, estimator, early_end, watched_from: warmup, near_divergences: 0, origin: None },
            metric,
        )
    }

    /// Makes near-divergences from this `iteration` on raise the target acceptance.
    pub fn watch_from(&mut self, iteration: usize) {
        self.watched_from = iteration;
    }

    /// Begins the windows afresh at this `iteration` of a `warmup`, if there are any.
    pub fn start_windows_at(&mut self, iteration: usize, warmup: usize) {
        if self.windows.contains(0) {
            self.windows = Windows::growing(warmup - iteration, 3).delayed(iteration);
            self.early_end = iteration + self.early_end.min((warmup - iteration) / 3);
            self.watched_from = self.watched_from.max(iteration + (warmup - iteration) / 4);
        }
    }

    /// Whether points along this iteration's trajectory are wanted, besides its draw. Early
    /// trajectories are long, and their points give a first metric many iterations sooner.
    pub fn wants_visits(&self, iteration: usize) -> bool {
        iteration < self.early_end
    }

    /// Takes the next visits as differences from this point. Jumps between modes then leave no mark on the metric.
    pub fn measure_from(&mut self, position: &[f64], gradient: &[f64]) {
        self.origin = Some([position.to_vec(), gradient.to_vec()]);
    }

    pub fn visit(&mut self, position: &[f64], gradient: &[f64]) {
        let less = |values: &[f64], origin: &[f64]| Vec::from_iter(values.iter().zip(origin).map(|(a, b)| a - b));
        let moved = self.origin.as_ref().map(|[start, slope]| (less(position, start), less(gradient, slope)));
        let (position, gradient) = moved.as_ref().map_or((position, gradient), |(a, b)| (a, b));
        match &mut self.estimator {
            Estimator::Draws(covariance) => covariance.add(position),
            Estimator::Fisher(fisher) => fisher.add(position, gradient),
        }
    }

    /// Learns from one iteration of warm-up, and gives a new metric at the end of a window.
    pub fn learn(
        &mut self,
        iteration: usize,
        transition: &Transition,
        position: &[f64],
        gradient: &[f64],
    ) -> Option<MassMatrix> {
        let nearly_diverged = transition.trajectory.is_some_and(|path| path.energy_error > NEAR_DIVERGENCE);
        if nearly_diverged && iteration >= self.watched_from && self.step_size.is_typical() {
            self.step_size.raise_target();
            self.near_divergences += 1;
        }
        self.step_size.learn(transition.accept_prob);
        if self.windows.contains(iteration) && (transition.moved || !self.wants_visits(iteration)) {
            self.visit(position, gradient);
        }
        if !self.windows.ends_with(iteration) {
            return None;
        }
        match &mut self.estimator {
            Estimator::Draws(covariance) => covariance.take_as_stan(),
            Estimator::Fisher(fisher) => {
                // Along a ridge that bends, a low-rank metric is right in the middle and badly wrong at the ends.
                // If its step is then hardly longer than a diagonal metric's would be, it gains little for that risk.
                if self.near_divergences >= 2 && self.step_size.average() * fisher.largest_stretch < 1.5 {
                    fisher.give_up_low_rank();
                }
                fisher.take()
            }
        }
    }
}
