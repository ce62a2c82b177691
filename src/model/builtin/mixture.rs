//! A mixture of round normal distributions, whose modes a local sampler cannot cross between.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_DIMENSIONS;
use crate::model::{Chain, Component, Context, Density, Kernel, Marginal, Model, Parameter, Transition};
use crate::random::Random;
use crate::support::error::{Error, Result, require_between, require_count};

/// A mixture of round normal distributions, with centres along the diagonal.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The number of variables.
    pub dimension: usize,
    /// The components.
    pub modes: Vec<Mode>,
}

/// One component of a mixture.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mode {
    /// Its mass, relative to the others'.
    pub weight: f64,
    /// Its mean in every variable.
    pub mean: f64,
    /// Its standard deviation in every variable.
    pub sd: f64,
}

impl Default for Mode {
    fn default() -> Self {
        Self { weight: 1.0, mean: 0.0, sd: 1.0 }
    }
}

impl Default for Options {
    fn default() -> Self {
        let modes = vec![Mode { weight: 0.3, mean: -8.0, sd: 1.0 }, Mode { weight: 0.7, mean: 8.0, sd: 1.0 }];
        Self { dimension: 2, modes }
    }
}

/// A mixture of normal distributions.
#[derive(Debug)]
pub struct Mixture {
    parameters: Vec<Parameter>,
    components: Vec<Component>,
}

/// Checks the options.
pub fn build(Options { dimension, modes }: &Options, _: &mut Context) -> Result<Mixture> {
    require_count("dimension", *dimension, 1, MOST_DIMENSIONS)?;
    if modes.is_empty() {
        return Err(Error::new("there are no modes").fix("give at least one").at("modes"));
    }
    for (index, mode) in modes.iter().enumerate() {
        for (key, value, least) in [("weight", mode.weight, 0.0), ("mean", mode.mean, -1e100), ("sd", mode.sd, 1e-100)]
        {
            require_between(&format!("modes[{index}].{key}"), value, least, 1e100)?;
        }
    }
    let total: f64 = modes.iter().map(|mode| mode.weight).sum();
    let components = modes.iter().map(|&Mode { weight, mean, sd }| Component { weight: weight / total, mean, sd });
    Ok(Mixture { parameters: Parameter::vector("x", *dimension), components: components.collect() })
}

impl Model for Mixture {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        let dimension = self.parameters.len() as f64;
        let prepare = |part: &Component| (part.mean, part.sd.powi(-2), part.weight.ln() - dimension * part.sd.ln());
        let parts: Vec<_> = self.components.iter().map(prepare).collect();
        Box::new(move |x: &[f64], gradient: &mut [f64]| {
            // The centres are on the diagonal, so distances split into a part along it and one across.
            let along = x.iter().sum::<f64>() / dimension;
            let across: f64 = x.iter().map(|x| (x - along).powi(2)).sum();
            let height = |&(mean, precision, peak): &(f64, f64, f64)| {
                peak - 0.5 * precision * (across + dimension * (along - mean).powi(2))
            };
            let highest = parts.iter().map(height).fold(f64::NEG_INFINITY, f64::max);
            let (mut total, mut pull, mut stiffness) = (0.0, 0.0, 0.0);
            for part @ &(mean, precision, _) in &parts {
                let share = (height(part) - highest).exp();
                total += share;
                pull += share * precision * mean;
                stiffness += share * precision;
            }
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = (pull - stiffness * x) / total);
            highest + total.ln()
        })
    }

    /// Starts lie along the diagonal, so that chains can find any mode. From a box, in many dimensions, they would
    /// all find the widest or the most central.
    fn disperse(&self, random: &mut Random, position: &mut [f64]) {
        let ends = self.components.iter().flat_map(|part| [part.mean - 2.0 * part.sd, part.mean + 2.0 * part.sd]);
        let (low, high) =
            ends.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), end| (low.min(end), high.max(end)));
        let along = low + (high - low) * random.uniform();
        let least_sd = self.components.iter().map(|part| part.sd).fold(f64::INFINITY, f64::min);
        position.fill_with(|| along + least_sd * (4.0 * random.uniform() - 2.0));
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(|chain: &mut Chain| {
            let mut left = chain.random.uniform();
            let chosen = self.components.iter().find(|part| {
                left -= part.weight;
                left < 0.0
            });
            let part = chosen.unwrap_or(&self.components[0]);
            chain.position.fill_with(|| part.mean + part.sd * chain.random.normal());
            Transition::MOVED
        }))
    }

    fn data(&self) -> String {
        let modes =
            Vec::from_iter(self.components.iter().map(|&Component { weight, mean, sd }| Mode { weight, mean, sd }));
        // Stan cannot read a list of objects, so each of their keys is an array too.
        let each = |value: fn(&Mode) -> f64| Vec::from_iter(modes.iter().map(value));
        let data = serde_json::json!({
            "dimension": self.parameters.len(),
            "modes": modes,
            "K": modes.len(),
            "weight": each(|mode| mode.weight),
            "mean": each(|mode| mode.mean),
            "sd": each(|mode| mode.sd),
        });
        data.to_string()
    }

    fn marginal(&self, _: usize) -> Option<Marginal> {
        Some(Marginal::Normals(self.components.clone()))
    }
}
