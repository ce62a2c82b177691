//! The sampler for someone who does not want to choose.
//!
//! Warm-up begins with NUTS, until the chain has reached the posterior. From then on it fits an approximation to the
//! chain's points and gradients, in windows that double, and moves with its help. The closer the approximation, the
//! fewer gradients a draw takes. If it turns out to mislead, NUTS takes over again. After warm-up nothing changes,
//! and every move has a Metropolis test.

mod approximation;
mod centring;
mod child;
mod kernel;
mod moves;
mod parents;
mod site;
mod skew;
mod stages;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::adaptive_metropolis::AdaptiveMetropolis;
use super::nuts::Nuts;
use super::slice::Slice;
use crate::model::Context;
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::Result;
use stages::{MOST_POINTS, Stages};

/// A shorter warm-up is too short to learn from, and `nuts` takes over.
const SHORTEST_WARMUP: usize = 150;
/// Without a gradient, the most parameters for which a random walk can learn its covariance.
const MOST_WALKED: usize = 10;

/// Finds the coordinates and the kernel that suit the posterior. It takes no options.
#[derive(Debug, Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auto {}

/// Builds the sampler from its entry.
pub fn build(options: &Auto, _: &mut Context) -> Result<Auto> {
    Ok(*options)
}

impl Sampler for Auto {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        let dimension = job.model.parameters().len();
        match job.model.has_gradient() {
            false if dimension <= MOST_WALKED => AdaptiveMetropolis::default().sample(job),
            false => Slice::default().sample(job),
            true if job.lengths.warmup() < SHORTEST_WARMUP => Nuts::default().sample(job),
            true => drive(job, self.space(), |chain| Ok(Box::new(Stages::new(chain)))),
        }
    }

    fn working_floats(&self, dimension: usize) -> f64 {
        Nuts::default().working_floats(dimension) + (5 * MOST_POINTS * (dimension + 8)) as f64
    }
}
