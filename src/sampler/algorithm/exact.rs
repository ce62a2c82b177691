//! The model's own independent draws.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Context, Need, Space};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::Result;

/// Independent draws from the posterior, for models that have them. A control: judged, never ranked.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exact {}

/// Builds the sampler from its entry.
pub fn build(options: &Exact, _: &mut Context) -> Result<Exact> {
    Ok(options.clone())
}

impl Sampler for Exact {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        drive(job, self.space(), |_| job.model.exact())
    }

    fn needs(&self) -> Option<Need> {
        Some(Need::ExactDraws)
    }

    fn is_control(&self) -> bool {
        true
    }

    fn space(&self) -> Space {
        Space::Constrained
    }
}
