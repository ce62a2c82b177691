//! The within-orbit adaptive leapfrog No-U-Turn sampler (Bou-Rabee, Carpenter, Kleppe and Liu, arXiv:2506.18746).
//!
//! The number of micro steps is the least that will do, and is not drawn at random. The metric is adapted as for `nuts`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hamiltonian::{MacroStep, Refinement, Tree, Tuning};
use super::{Adaptation, MetricKind};
use crate::model::{Context, Model, Need};
use crate::sampler::{Job, Sampled, Sampler};
use crate::support::error::{Result, require_between, require_count};

/// NUTS whose every macro step is halved into micro steps until it is accurate.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Walnuts {
    /// The widest range of the energy within a macro step.
    pub max_error: f64,
    /// The most halvings of a macro step.
    pub max_halvings: usize,
    /// The most doublings of a trajectory.
    pub max_depth: usize,
    /// The mean of exp(−|energy error|) of a macro step before any halving, which warm-up tunes its size for.
    pub target_accept: f64,
    /// A fixed macro step size, in place of a tuned one.
    pub step_size: Option<f64>,
    /// The form of the metric.
    pub metric: MetricKind,
    /// How warm-up estimates the metric.
    pub adaptation: Adaptation,
}

impl Default for Walnuts {
    fn default() -> Self {
        Self {
            max_error: 1.0,
            max_halvings: 8,
            max_depth: 10,
            target_accept: 0.8,
            step_size: None,
            metric: MetricKind::LowRank,
            adaptation: Adaptation::Gradient,
        }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Walnuts, _: &mut Context) -> Result<Walnuts> {
    require_between("max_error", options.max_error, 0.0, 1000.0)?;
    require_count("max_halvings", options.max_halvings, 0, 20)?;
    require_count("max_depth", options.max_depth, 1, 30)?;
    options.tuning().validate()?;
    Ok(options.clone())
}

impl Walnuts {
    pub(super) fn tuning(&self) -> Tuning {
        let Self { target_accept, step_size, metric, adaptation, .. } = *self;
        Tuning { target_accept, careful: false, step_size, metric, adaptation }
    }

    pub(super) fn tree(&self, dimension: usize) -> Tree<MacroStep> {
        let refinement = Refinement { max_error: self.max_error, max_halvings: self.max_halvings as u32 };
        Tree::new(dimension, self.max_depth as u32, MacroStep::new(dimension, refinement))
    }
}

impl Sampler for Walnuts {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        self.tuning().sample(job, |dimension| self.tree(dimension))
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
