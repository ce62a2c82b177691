//! The Metropolis-adjusted Langevin algorithm, which is Hamiltonian Monte Carlo with one step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hmc::{self, Hmc};
use super::{Adaptation, MetricKind};
use crate::model::Context;
use crate::support::error::Result;

/// The Metropolis-adjusted Langevin algorithm.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Mala {
    /// The mean acceptance probability that warm-up tunes the step size for.
    pub target_accept: f64,
    /// A fixed step size, the sd of the proposal under the metric, in place of a tuned one.
    pub step_size: Option<f64>,
    /// The form of the metric.
    pub metric: MetricKind,
    /// How warm-up estimates the metric.
    pub adaptation: Adaptation,
}

impl Default for Mala {
    fn default() -> Self {
        Self { target_accept: 0.574, step_size: None, metric: MetricKind::Diag, adaptation: Adaptation::Gradient }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Mala, context: &mut Context) -> Result<Hmc> {
    let Mala { target_accept, step_size, metric, adaptation } = *options;
    hmc::build(&Hmc { steps: 1, jitter: 0.0, target_accept, step_size, metric, adaptation }, context)
}
