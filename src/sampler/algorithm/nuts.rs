//! The No-U-Turn sampler (Hoffman and Gelman 2014), in the multinomial form that Stan uses.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::hamiltonian::{Leapfrog, Tree, Tuning};
use super::{Adaptation, MetricKind};
use crate::model::{Context, Model, Need};
use crate::sampler::{Job, Sampled, Sampler};
use crate::support::error::{Result, require_count};

/// The No-U-Turn sampler, with multinomial sampling.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default, remote = "Self")]
pub struct Nuts {
    /// The mean acceptance probability that warm-up tunes the step size for.
    pub target_accept: f64,
    /// Whether the gradient adaptation raises `target_accept` when trajectories nearly diverge.
    pub careful: bool,
    /// The most doublings of a trajectory.
    pub max_depth: usize,
    /// The form of the metric. By default low_rank, and diag under Stan's adaptation.
    pub metric: Option<MetricKind>,
    /// How warm-up estimates the metric.
    pub adaptation: Adaptation,
    /// A fixed step size, in place of a tuned one.
    pub step_size: Option<f64>,
}

impl Default for Nuts {
    fn default() -> Self {
        Self {
            target_accept: 0.8,
            careful: true,
            max_depth: 10,
            metric: None,
            adaptation: Adaptation::Gradient,
            step_size: None,
        }
    }
}

impl<'de> Deserialize<'de> for Nuts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl Serialize for Nuts {
    /// Writes the metric in force, so that naming the default changes no run's identity.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(&Self { metric: Some(self.tuning().metric), ..*self }, serializer)
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Nuts, _: &mut Context) -> Result<Nuts> {
    require_count("max_depth", options.max_depth, 1, 30)?;
    options.tuning().validate()?;
    Ok(options.clone())
}

impl Nuts {
    pub(super) fn tuning(&self) -> Tuning {
        let Self { target_accept, careful, step_size, metric, adaptation, .. } = *self;
        let usual = if adaptation == Adaptation::Stan { MetricKind::Diag } else { MetricKind::LowRank };
        Tuning { target_accept, careful, step_size, metric: metric.unwrap_or(usual), adaptation }
    }
}

impl Sampler for Nuts {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        self.tuning().sample(job, |dimension| Tree::new(dimension, self.max_depth as u32, Leapfrog))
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
