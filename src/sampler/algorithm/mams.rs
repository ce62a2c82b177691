//! The Metropolis-adjusted microcanonical sampler (arXiv:2503.01707), and unadjusted microcanonical Langevin Monte Carlo.
//!
//! Unlike its authors', it takes its metric from `nuts`, and its trajectory length from the slowest coordinate's jumps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hamiltonian::{Correction, IsokineticPath, Tuning};
use super::{Adaptation, MetricKind};
use crate::model::{Context, Model, Need};
use crate::sampler::{Job, Sampled, Sampler};
use crate::support::error::{Error, Result, require_positive};

/// The Metropolis-adjusted microcanonical sampler, or unadjusted MCLMC.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mams {
    /// Whether trajectories have a Metropolis test. Without one this is MCLMC, whose draws are biased.
    pub adjusted: bool,
    /// The mean acceptance probability that warm-up tunes the step size for, if adjusted.
    pub target_accept: f64,
    /// The variance of a step's energy error, per dimension, that warm-up tunes the step size for, if not.
    pub energy_variance: f64,
    /// A fixed step size, in place of a tuned one. A step's length is this times the root of the dimension.
    pub step_size: Option<f64>,
    /// The form of the metric.
    pub metric: MetricKind,
    /// How warm-up estimates the metric.
    pub adaptation: Adaptation,
}

impl Default for Mams {
    fn default() -> Self {
        Self {
            adjusted: true,
            target_accept: 0.9,
            energy_variance: 5e-4,
            step_size: None,
            metric: MetricKind::LowRank,
            adaptation: Adaptation::Gradient,
        }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Mams, _: &mut Context) -> Result<Mams> {
    require_positive("energy_variance", options.energy_variance)?;
    options.tuning().validate()?;
    Ok(options.clone())
}

impl Mams {
    fn tuning(&self) -> Tuning {
        let Self { target_accept, step_size, metric, adaptation, .. } = *self;
        Tuning { target_accept, careful: false, step_size, metric, adaptation }
    }
}

impl Sampler for Mams {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        let unadjusted = Correction::None { energy_variance: self.energy_variance, accept_prob: self.target_accept };
        let correction = if self.adjusted { Correction::Metropolis } else { unadjusted };
        self.tuning().sample(job, |dimension| IsokineticPath::new(dimension, correction))
    }

    fn needs(&self) -> Option<Need> {
        Some(Need::Gradient)
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        if model.parameters().len() < 2 {
            return Err(Error::new("microcanonical dynamics need at least 2 parameters"));
        }
        self.tuning().check(model)
    }

    fn working_floats(&self, dimension: usize) -> f64 {
        self.tuning().working_floats(dimension)
    }
}
