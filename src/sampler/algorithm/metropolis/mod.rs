//! Random-walk Metropolis with fixed normal steps.

mod walk;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::math::elementary::exp;
use crate::math::simd::*;
use crate::math::vector::sum;
use crate::model::{Block, Chain, Context, Kernel, Model, Need, Space, Target, Transition};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::{Result, require_positive};
use walk::{Stepper, Steps, stepper};

/// Random-walk Metropolis: all parameters move at once, by independent normal steps.
#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Metropolis {
    /// The sd of the steps: one, or one per parameter. By default 2.38 / sqrt(dimension).
    pub scale: Option<Scale>,
    /// The coordinates that the walk moves in.
    pub space: Space,
}

/// One step size, or one per parameter.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or a list with a number for each parameter")]
pub enum Scale {
    /// The same for all parameters.
    Shared(f64),
    /// One for each parameter.
    Each(Vec<f64>),
}

/// Builds the sampler from its entry.
pub fn build(options: &Metropolis, _: &mut Context) -> Result<Metropolis> {
    options.scales(1).iter().try_for_each(|&scale| require_positive("scale", scale))?;
    Ok(options.clone())
}

impl Metropolis {
    fn scales(&self, dimension: usize) -> Vec<f64> {
        match &self.scale {
            None => vec![2.38 / (dimension as f64).sqrt(); dimension],
            Some(Scale::Shared(scale)) => vec![*scale; dimension],
            Some(Scale::Each(scales)) => scales.clone(),
        }
    }
}

impl Sampler for Metropolis {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        drive(job, self.space, |chain| {
            let walk =
                Walk::new(job.model, self.space, self.scales(chain.position.len()), &chain.position, &mut chain.target);
            Ok(Box::new(Batched { walk, variates: Vec::new() }))
        })
    }

    fn needs(&self) -> Option<Need> {
        (self.space == Space::Constrained).then_some(Need::ConstrainedSpace)
    }

    fn space(&self) -> Space {
        self.space
    }

    fn per_parameter_option(&self) -> Option<(&'static str, usize)> {
        match &self.scale {
            Some(Scale::Each(scales)) => Some(("scale", scales.len())),
            _ => None,
        }
    }
}

/// The walk itself, apart from the variates that drive it.
pub struct Walk<'a> {
    stepper: Stepper<'a>,
    /// The steps' sds, repeated for as many rows as a block has had.
    scales: Vec<f64>,
    log_density: f64,
}

impl<'a> Walk<'a> {
    /// A walk on `model` from `position` with steps of sd `scales`.
    pub fn new(model: &'a dyn Model, space: Space, scales: Vec<f64>, position: &[f64], target: &mut Target) -> Self {
        Self { stepper: stepper(model, space), scales, log_density: target.log_density(position) }
    }

    /// Fills `block`. Each row takes a standard normal per parameter from `normals`, and −ln u from
    /// `exponentials`. Both are used as scratch.
    pub fn rows(
        &mut self,
        position: &mut [f64],
        target: &mut Target,
        normals: &mut [f64],
        exponentials: &mut [f64],
        block: &mut Block,
    ) {
        let dimension = position.len();
        if self.scales.len() < normals.len() {
            self.scales = self.scales[..dimension].repeat(exponentials.len());
        }
        vectorized!(_ => normals.iter_mut().zip(&self.scales).for_each(|(normal, scale)| *normal *= scale));
        let mut steps =
            Steps { position, log_density: self.log_density, rows: normals, thresholds: exponentials, moves: 0 };
        (self.stepper)(&mut steps, target);
        (self.log_density, block.moves) = (steps.log_density, steps.moves);
        for (index, column) in block.positions.iter_mut().enumerate() {
            column.iter_mut().zip(normals.chunks_exact(dimension)).for_each(|(value, row)| *value = row[index]);
        }
        let log_ratios = exponentials;
        vectorized!(simd => map_in_place(simd, log_ratios, #[inline(always)] |log_ratio| exp(log_ratio.min(0.0))));
        block.accept_prob = sum(log_ratios);
    }
}

/// A [`Walk`] on variates drawn a block at a time.
struct Batched<'a> {
    walk: Walk<'a>,
    variates: Vec<f64>,
}

impl Kernel for Batched<'_> {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let mut block = Block::new(chain.position.len(), 1);
        self.advance(chain, &mut block);
        Transition { moved: block.moves > 0, accept_prob: block.accept_prob, trajectory: None }
    }

    fn advance(&mut self, chain: &mut Chain, block: &mut Block) {
        let rows = block.positions.rows();
        self.variates.resize(rows * (1 + chain.position.len()), 0.0);
        let (exponentials, normals) = self.variates.split_at_mut(rows);
        chain.random.fill_exponential(exponentials);
        chain.random.fill_normal(normals);
        self.walk.rows(&mut chain.position, &mut chain.target, normals, exponentials, block);
    }
}
