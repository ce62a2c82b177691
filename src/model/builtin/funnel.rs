//! Neal's funnel, whose neck and mouth need step sizes orders of magnitude apart.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_DIMENSIONS;
use super::quadrature::over_standard_normal;
use crate::math::vector::dot;
use crate::model::{Chain, Context, Density, Kernel, Marginal, Model, Parameter, Transition};
use crate::support::error::{Result, require_between, require_count};

/// Neal's funnel: v is normal, and each x\[i\] is normal with variance exp(v).
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The number of variables, v included.
    pub dimension: usize,
    /// The standard deviation of v.
    pub scale: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { dimension: 10, scale: 3.0 }
    }
}

/// Neal's funnel.
#[derive(Debug)]
pub struct Funnel {
    parameters: Vec<Parameter>,
    scale: f64,
}

/// Checks the options.
pub fn build(&Options { dimension, scale }: &Options, _: &mut Context) -> Result<Funnel> {
    require_count("dimension", dimension, 2, MOST_DIMENSIONS)?;
    require_between("scale", scale, 1e-100, 10.0)?;
    Ok(Funnel { parameters: [vec![Parameter::real("v")], Parameter::vector("x", dimension - 1)].concat(), scale })
}

impl Model for Funnel {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        let v_precision = self.scale.powi(-2);
        Box::new(move |position: &[f64], gradient: &mut [f64]| {
            let (v, x) = (position[0], &position[1..]);
            let (precision, count) = ((-v).exp(), x.len() as f64);
            let squares = dot(x, x) * precision;
            gradient[0] = 0.5 * (squares - count) - v * v_precision;
            gradient[1..].iter_mut().zip(x).for_each(|(slope, x)| *slope = -x * precision);
            -0.5 * (v * v * v_precision + count * v + squares)
        })
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(|chain: &mut Chain| {
            chain.random.fill_normal(&mut chain.position);
            chain.position[0] *= self.scale;
            let sd = (chain.position[0] / 2.0).exp();
            chain.position[1..].iter_mut().for_each(|x| *x *= sd);
            Transition::MOVED
        }))
    }

    fn data(&self) -> String {
        serde_json::json!({ "dimension": self.parameters.len(), "scale": self.scale }).to_string()
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        // The variance of x comes from values of v around `scale` standard deviations out.
        let (step, reach) = (0.5 / self.scale.max(1.0), 8.0 + self.scale);
        Some(match variable {
            0 => Marginal::normal(0.0, self.scale),
            _ => over_standard_normal(step, reach, |z| (0.0, (z * self.scale / 2.0).exp())),
        })
    }
}
