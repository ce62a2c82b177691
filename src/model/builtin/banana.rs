//! A normal distribution bent into a parabola, which no linear change of coordinates straightens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_DIMENSIONS;
use super::quadrature::over_standard_normal;
use crate::math::vector::dot;
use crate::model::{Chain, Context, Density, Kernel, Marginal, Model, Parameter, Transition};
use crate::support::error::{Error, Result, require_between, require_count};
use crate::support::text::exact;

/// Beyond this, the exact marginal of x\[2\] needs too fine a grid.
const MOST_BEND: f64 = 100.0;

/// A banana: x\[1\] is normal, and x\[2\] is normal around curvature × (x\[1\]² − scale²) with standard deviation 1.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The number of variables. Those after the second are standard normal.
    pub dimension: usize,
    /// The standard deviation of x\[1\].
    pub scale: f64,
    /// How sharply the ridge bends.
    pub curvature: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { dimension: 2, scale: 10.0, curvature: 0.03 }
    }
}

/// A bent normal distribution.
#[derive(Debug)]
pub struct Banana {
    parameters: Vec<Parameter>,
    scale: f64,
    curvature: f64,
    /// The curvature when x\[1\] is in units of its scale.
    bend: f64,
}

/// Checks the options.
pub fn build(&Options { dimension, scale, curvature }: &Options, _: &mut Context) -> Result<Banana> {
    require_count("dimension", dimension, 2, MOST_DIMENSIONS)?;
    require_between("scale", scale, 1e-100, 1e100)?;
    let bend = curvature * scale * scale;
    if !(-MOST_BEND..=MOST_BEND).contains(&bend) {
        let problem = format!("curvature × scale² is {}, and may be at most {MOST_BEND} in size", exact(bend));
        return Err(Error::new(problem).fix("lower either").at("curvature"));
    }
    Ok(Banana { parameters: Parameter::vector("x", dimension), scale, curvature, bend })
}

impl Banana {
    /// The centre of x\[2\] when x\[1\] is `z` standard deviations out.
    fn ridge(&self, z: f64) -> f64 {
        self.bend * (z * z - 1.0)
    }
}

impl Model for Banana {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        let inverse_scale = self.scale.recip();
        Box::new(move |x: &[f64], gradient: &mut [f64]| {
            let (z, rest) = (x[0] * inverse_scale, &x[2..]);
            let gap = x[1] - self.ridge(z);
            gradient[0] = (2.0 * self.bend * gap - 1.0) * z * inverse_scale;
            gradient[1] = -gap;
            gradient[2..].iter_mut().zip(rest).for_each(|(slope, x)| *slope = -x);
            -0.5 * (z * z + gap * gap + dot(rest, rest))
        })
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(|chain: &mut Chain| {
            chain.random.fill_normal(&mut chain.position);
            chain.position[1] += self.ridge(chain.position[0]);
            chain.position[0] *= self.scale;
            Transition::MOVED
        }))
    }

    fn data(&self) -> String {
        serde_json::json!({ "dimension": self.parameters.len(), "scale": self.scale, "curvature": self.curvature })
            .to_string()
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        // Neighbouring components are at most a standard deviation apart wherever there is mass.
        let step = 0.1 / self.bend.abs().max(0.5);
        Some(match variable {
            0 => Marginal::normal(0.0, self.scale),
            1 => over_standard_normal(step, 7.0, |z| (self.ridge(z), 1.0)),
            _ => Marginal::normal(0.0, 1.0),
        })
    }
}
