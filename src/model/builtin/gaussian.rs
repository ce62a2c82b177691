//! A normal target, ill-conditioned or correlated at will, whose gradient costs O(dimension).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_DIMENSIONS;
use crate::math::simd::*;
use crate::math::vector::{dot, sum};
use crate::model::{Chain, Context, Density, Kernel, Marginal, Model, Parameter, Transition};
use crate::random::Random;
use crate::support::error::{Error, Result, require_between, require_count};

/// A normal distribution with mean zero; standard by default.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The number of variables: by default the number of `scales`, or else 10.
    pub dimension: Option<usize>,
    /// One standard deviation per variable.
    pub scales: Option<Vec<f64>>,
    /// In place of `scales`: the last variable's standard deviation. They rise from 1 in equal ratios.
    pub scale_ratio: f64,
    /// The correlation, between the pairs that `structure` names.
    pub correlation: f64,
    /// Which pairs have that correlation.
    pub structure: Structure,
}

/// The pattern of correlations.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Structure {
    /// Every pair alike.
    Equal,
    /// Neighbours; variables k apart have its k-th power.
    Autoregressive,
}

const DEFAULT_DIMENSION: usize = 10;

impl Default for Options {
    fn default() -> Self {
        Self { dimension: None, scales: None, scale_ratio: 1.0, correlation: 0.0, structure: Structure::Equal }
    }
}

/// A normal distribution.
#[derive(Debug)]
pub struct Gaussian {
    parameters: Vec<Parameter>,
    scales: Vec<f64>,
    scale_ratio: f64,
    inverse_scales: Vec<f64>,
    correlation: f64,
    structure: Structure,
}

/// Checks the options.
pub fn build(options: &Options, context: &mut Context) -> Result<Gaussian> {
    let &Options { scale_ratio, correlation, structure, .. } = options;
    let dimension = options.dimension.or(options.scales.as_ref().map(Vec::len)).unwrap_or(DEFAULT_DIMENSION);
    require_count("dimension", dimension, 1, MOST_DIMENSIONS)?;
    require_between("scale_ratio", scale_ratio, 1e-100, 1e100)?;
    let gaps = (dimension - 1).max(1) as f64;
    require_between("correlation", correlation, if structure == Structure::Equal { -1.0 / gaps } else { -1.0 }, 1.0)?;
    let scales: Vec<f64> = match &options.scales {
        None => (0..dimension).map(|index| scale_ratio.powf(index as f64 / gaps)).collect(),
        Some(_) if scale_ratio != 1.0 => {
            return Err(Error::new("both `scales` and `scale_ratio` are given").fix("remove one"));
        }
        Some(scales) if scales.len() != dimension => {
            return Err(
                Error::new(format!("there are {} scales for {dimension} dimensions", scales.len())).at("scales")
            );
        }
        Some(scales) => scales.clone(),
    };
    for (index, &scale) in scales.iter().enumerate() {
        require_between(&format!("scales[{index}]"), scale, 1e-100, 1e100)?;
    }
    context.resolve(&serde_json::json!({
        "scales": blake3::hash(bytemuck::cast_slice(&scales)).to_string(),
        "correlation": correlation,
        "structure": structure,
    }));
    let inverse_scales = scales.iter().map(|scale| scale.recip()).collect();
    Ok(Gaussian {
        parameters: Parameter::vector("x", dimension),
        scales,
        scale_ratio,
        inverse_scales,
        correlation,
        structure,
    })
}

struct Standard;

impl Density for Standard {
    fn log_density(&mut self, x: &[f64], _: &mut [f64]) -> f64 {
        -0.5 * dot(x, x)
    }

    fn gradient(&mut self, x: &[f64], gradient: &mut [f64]) -> f64 {
        for_each_pair(
            gradient,
            x,
            #[inline(always)]
            |slope, x| *slope = -x,
        );
        -0.5 * dot(x, x)
    }
}

/// Applies `f` across two slices, with vector instructions if they are long enough to repay the dispatch.
#[inline(always)]
fn for_each_pair(to: &mut [f64], from: &[f64], f: impl Fn(&mut f64, f64)) {
    if to.len() < 2 * LANES {
        return to.iter_mut().zip(from).for_each(|(to, &from)| f(to, from));
    }
    vectorized!(_ => to.iter_mut().zip(from).for_each(#[inline(always)] |(to, &from)| f(to, from)));
}

impl Gaussian {
    /// Writes −C⁻¹z, where C is the matrix of correlations.
    fn slopes(&self, z: &[f64], slopes: &mut [f64]) {
        let (rho, last) = (self.correlation, z.len() - 1);
        if self.structure == Structure::Equal || last == 0 {
            let (shared, factor) = (sum(z) * rho / (1.0 + last as f64 * rho), 1.0 / (1.0 - rho));
            return for_each_pair(
                slopes,
                z,
                #[inline(always)]
                |slope, z| *slope = (shared - z) * factor,
            );
        }
        let factor = 1.0 / (1.0 - rho * rho);
        vectorized!(_ => {
            for (((slope, left), middle), right) in slopes[1..].iter_mut().zip(z).zip(&z[1..]).zip(&z[2..]) {
                *slope = (rho * (left + right) - (1.0 + rho * rho) * middle) * factor;
            }
        });
        slopes[0] = (rho * z[1] - z[0]) * factor;
        slopes[last] = (rho * z[last - 1] - z[last]) * factor;
    }

    fn draw(&self, random: &mut Random, x: &mut [f64]) {
        random.fill_normal(x);
        let (rho, dimension) = (self.correlation, x.len() as f64);
        if self.structure == Structure::Equal {
            // The symmetric root of C stretches the mean and the departures from it by different amounts.
            let (across, along) = ((1.0 - rho).sqrt(), (1.0 + (dimension - 1.0) * rho).sqrt());
            let shared = (along - across) * sum(x) / dimension;
            for_each_pair(
                x,
                &self.scales,
                #[inline(always)]
                |x, scale| *x = (*x * across + shared) * scale,
            );
        } else {
            (1..x.len()).for_each(|index| x[index] = rho * x[index - 1] + (1.0 - rho * rho).sqrt() * x[index]);
            for_each_pair(
                x,
                &self.scales,
                #[inline(always)]
                |x, scale| *x *= scale,
            );
        }
    }
}

impl Model for Gaussian {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        if self.correlation == 0.0 && self.scales.iter().all(|&scale| scale == 1.0) {
            return Box::new(Standard);
        }
        let mut z = vec![0.0; self.scales.len()];
        Box::new(move |x: &[f64], gradient: &mut [f64]| {
            z.copy_from_slice(x);
            for_each_pair(
                &mut z,
                &self.inverse_scales,
                #[inline(always)]
                |z, inverse| *z *= inverse,
            );
            self.slopes(&z, gradient);
            for_each_pair(
                gradient,
                &self.inverse_scales,
                #[inline(always)]
                |slope, inverse| *slope *= inverse,
            );
            0.5 * dot(x, gradient)
        })
    }

    fn disperse(&self, random: &mut Random, position: &mut [f64]) {
        position.iter_mut().zip(&self.scales).for_each(|(x, scale)| *x = (4.0 * random.uniform() - 2.0) * scale);
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(|chain: &mut Chain| {
            self.draw(&mut chain.random, &mut chain.position);
            Transition::MOVED
        }))
    }

    fn data(&self) -> String {
        let Self { scales, scale_ratio, correlation, structure, .. } = self;
        let data = serde_json::json!({
            "dimension": scales.len(),
            "scales": scales,
            "scale_ratio": scale_ratio,
            "correlation": correlation,
            "structure": structure,
        });
        data.to_string()
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        Some(Marginal::normal(0.0, self.scales[variable]))
    }
}
