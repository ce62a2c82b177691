//! Made-up data around a straight line.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::frame::Frame;
use super::prior::Prior;
use crate::random::{Random, Seed};
use crate::support::error::{Error, Result, require_count, require_positive};

const MOST_ROWS: usize = 20_000_000;

/// Makes the columns `x` and `y` = intercept + slope × x + normal noise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Simulate {
    /// The number of rows.
    pub n: usize,
    /// The true intercept.
    pub intercept: f64,
    /// The true slope.
    pub slope: f64,
    /// The standard deviation of the noise.
    pub noise: f64,
    /// The distribution of x: `uniform(a, b)` or `normal(m, s)`.
    pub x: Prior,
    /// The seed of the data, which is apart from the study's.
    pub seed: u64,
}

impl Default for Simulate {
    fn default() -> Self {
        Self { n: 1000, intercept: -2.0, slope: 2.0, noise: 10.0, x: Prior::Uniform(-20.0, 20.0), seed: 1 }
    }
}

impl Simulate {
    pub(super) fn frame(&self) -> Result<Frame> {
        require_count("n", self.n, 1, MOST_ROWS)?;
        require_positive("noise", self.noise)?;
        let random = |column: &str| Random::new(Seed::new(self.seed).derive("simulate").derive(column), 0);
        let (mut for_x, mut for_y) = (random("x"), random("y"));
        let x: Vec<f64> = match self.x {
            Prior::Uniform(lower, upper) => (0..self.n).map(|_| lower + (upper - lower) * for_x.uniform()).collect(),
            Prior::Normal(mean, sd) => (0..self.n).map(|_| mean + sd * for_x.normal()).collect(),
            other => {
                return Err(Error::new(format!("cannot draw from {other}"))
                    .fix("use `uniform(a, b)` or `normal(m, s)`")
                    .at("x"));
            }
        };
        let y = x.iter().map(|x| self.intercept + self.slope * x + self.noise * for_y.normal()).collect();
        Ok(Frame::Simulated { names: vec!["x".into(), "y".into()], columns: vec![x, y] })
    }
}
