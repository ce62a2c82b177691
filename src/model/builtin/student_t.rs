//! The multivariate t distribution, whose tails are heavy in every direction at once.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MOST_DIMENSIONS;
use crate::math::vector::dot;
use crate::model::{Chain, Context, Density, Kernel, Marginal, Model, Parameter, Transition};
use crate::support::error::{Result, require_between, require_count};

/// A multivariate t distribution with centre 0 and scale 1.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The number of variables.
    pub dimension: usize,
    /// The degrees of freedom. With 2 or fewer there is no variance, and with 1 or fewer no mean.
    pub df: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { dimension: 10, df: 5.0 }
    }
}

/// A multivariate t distribution.
#[derive(Debug)]
pub struct StudentT {
    parameters: Vec<Parameter>,
    df: f64,
}

/// Checks the options.
pub fn build(&Options { dimension, df }: &Options, _: &mut Context) -> Result<StudentT> {
    require_count("dimension", dimension, 1, MOST_DIMENSIONS)?;
    require_between("df", df, 0.2, 1e7)?;
    Ok(StudentT { parameters: Parameter::vector("x", dimension), df })
}

impl Model for StudentT {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(|x: &[f64], gradient: &mut [f64]| {
            let (spread, power) = (self.df + dot(x, x), self.df + x.len() as f64);
            let precision = power / spread;
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -precision * x);
            -0.5 * power * (spread / self.df).ln()
        })
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(|chain: &mut Chain| {
            let mut gamma = [0.0];
            chain.random.fill_gamma(self.df / 2.0, &mut gamma);
            chain.random.fill_normal(&mut chain.position);
            let sd = (self.df / 2.0 / gamma[0]).sqrt();
            chain.position.iter_mut().for_each(|x| *x *= sd);
            Transition::MOVED
        }))
    }

    fn data(&self) -> String {
        serde_json::json!({ "dimension": self.parameters.len(), "df": self.df }).to_string()
    }

    fn marginal(&self, _: usize) -> Option<Marginal> {
        Some(Marginal::StudentT { df: self.df, location: 0.0, scale: 1.0 })
    }
}
