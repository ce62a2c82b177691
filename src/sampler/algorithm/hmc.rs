//! Hamiltonian Monte Carlo with a set number of leapfrog steps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hamiltonian::{FixedPath, Tuning};
use super::{Adaptation, MetricKind};
use crate::model::{Context, Model, Need};
use crate::sampler::{Job, Sampled, Sampler};
use crate::support::error::{Error, Result, require_count};

/// Hamiltonian Monte Carlo with a set number of leapfrog steps.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Hmc {
    /// The number of leapfrog steps.
    pub steps: usize,
    /// The most by which a trajectory's step size is cut at random, as a share. That breaks periodic
    /// orbits, and lets the chain into tails where the full step is unstable.
    pub jitter: f64,
    /// The mean acceptance probability that warm-up tunes the step size for.
    pub target_accept: f64,
    /// A fixed step size, in place of a tuned one.
    pub step_size: Option<f64>,
    /// The form of the metric.
    pub metric: MetricKind,
    /// How warm-up estimates the metric.
    pub adaptation: Adaptation,
}

impl Default for Hmc {
    fn default() -> Self {
        Self {
            steps: 10,
            jitter: 0.5,
            target_accept: 0.8,
            step_size: None,
            metric: MetricKind::Diag,
            adaptation: Adaptation::Gradient,
        }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Hmc, _: &mut Context) -> Result<Hmc> {
    require_count("steps", options.steps, 1, 1_000_000)?;
    if !(0.0..=1.0).contains(&options.jitter) {
        return Err(Error::new(format!("{} is out of range", options.jitter))
            .fix("give a share from 0 to 1")
            .at("jitter"));
    }
    options.tuning().validate()?;
    Ok(options.clone())
}

impl Hmc {
    fn tuning(&self) -> Tuning {
        let Self { target_accept, step_size, metric, adaptation, .. } = *self;
        Tuning { target_accept, careful: false, step_size, metric, adaptation }
    }
}

impl Sampler for Hmc {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        self.tuning().sample(job, |dimension| FixedPath::new(dimension, self.steps, self.jitter))
    }

    fn needs(&self) -> Option<Need> {
        Some(Need::Gradient)
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        self.tuning().check(model)
    }

    fn working_floats(&self, dimension: usize) -> f64 {
        self.tuning().working_floats(dimension)
    }
}
