//! The model's own Gibbs sampler.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Context, Need, Space};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::Result;

/// Draws each block of parameters from its conditional, for models that have conjugate ones.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Gibbs {}

/// Builds the sampler from its entry.
pub fn build(options: &Gibbs, _: &mut Context) -> Result<Gibbs> {
    Ok(options.clone())
}

impl Sampler for Gibbs {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        drive(job, self.space(), |_| job.model.gibbs())
    }

    fn needs(&self) -> Option<Need> {
        Some(Need::Conditionals)
    }

    fn space(&self) -> Space {
        Space::Constrained
    }
}
