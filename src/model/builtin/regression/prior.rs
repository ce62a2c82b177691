//! One parameter's prior: its notation, support and log density.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use statrs::function::beta::checked_beta_reg;
use statrs::function::erf::erfc;
use statrs::function::gamma::checked_gamma_lr;

use super::syntax::Expression;
use crate::model::Support;
use crate::support::error::{Error, Result};

const FORMS: [&str; 8] = [
    "normal(mean, sd)",
    "student_t(df, location, scale)",
    "cauchy(location, scale)",
    "uniform(lower, upper)",
    "exponential(rate)",
    "lognormal(mean, sd)",
    "gamma(shape, rate)",
    "inv_gamma(shape, scale)",
];

/// A prior. A study writes it as a number or as text such as `normal(0, 5)`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prior {
    /// The parameter is held at this value.
    Fixed(f64),
    /// Constant on the parameter's own scale.
    Flat,
    /// Mean and standard deviation.
    Normal(f64, f64),
    /// Degrees of freedom, location and scale.
    StudentT(f64, f64, f64),
    /// Location and scale.
    Cauchy(f64, f64),
    /// Lower and upper bound.
    Uniform(f64, f64),
    /// Rate.
    Exponential(f64),
    /// Mean and standard deviation of the logarithm.
    Lognormal(f64, f64),
    /// Shape and rate.
    Gamma(f64, f64),
    /// Shape and scale.
    InverseGamma(f64, f64),
}

/// The mean and 1/sd of a normal prior, and zeros for any other.
#[derive(Debug, Clone, Copy, Default)]
pub struct NormalPart {
    pub mean: f64,
    pub weight: f64,
}

impl Prior {
    pub(super) fn support(self) -> Support {
        let (lower, upper) = match self {
            Self::Fixed(value) => (value, value),
            Self::Uniform(lower, upper) => (lower, upper),
            Self::Flat | Self::Normal(..) | Self::StudentT(..) | Self::Cauchy(..) => (f64::NEG_INFINITY, f64::INFINITY),
            Self::Exponential(_) | Self::Lognormal(..) | Self::Gamma(..) | Self::InverseGamma(..) => {
                (0.0, f64::INFINITY)
            }
        };
        Support { lower, upper }
    }

    /// Whether the density is the same throughout the support.
    pub(super) fn is_level(self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Flat | Self::Uniform(..))
    }

    pub(super) fn is_normal_or_flat(self) -> bool {
        matches!(self, Self::Flat | Self::Normal(..))
    }

    pub(super) fn normal_part(self) -> NormalPart {
        if let Self::Normal(mean, sd) = self { NormalPart { mean, weight: 1.0 / sd } } else { NormalPart::default() }
    }

    /// The lowest point at which the density is greatest.
    pub(super) fn mode(self) -> f64 {
        match self {
            Self::Fixed(_) | Self::Flat | Self::Uniform(..) | Self::Exponential(_) => self.support().lower,
            Self::Normal(centre, _) | Self::StudentT(_, centre, _) | Self::Cauchy(centre, _) => centre,
            Self::Lognormal(mean, sd) => (mean - sd * sd).exp(),
            Self::Gamma(shape, rate) => (shape - 1.0).max(0.0) / rate,
            Self::InverseGamma(shape, scale) => scale / (shape + 1.0),
        }
    }

    /// The power of x at which the mass between 0 and x vanishes with x.
    pub(super) fn power_at_zero(self) -> f64 {
        match self {
            Self::Gamma(shape, _) => shape,
            Self::Lognormal(..) | Self::InverseGamma(..) => f64::INFINITY,
            _ if self.support().lower > 0.0 => f64::INFINITY,
            _ => 1.0,
        }
    }

    /// The mass below `x`; NaN for a flat prior.
    pub(super) fn cdf(self, x: f64) -> f64 {
        let normal = |z: f64| 0.5 * erfc(-z / std::f64::consts::SQRT_2);
        let student_t = |df: f64, t: f64| {
            let tail = 0.5 * checked_beta_reg(df / 2.0, 0.5, df / (df + t * t)).unwrap_or(f64::NAN);
            if t < 0.0 { tail } else { 1.0 - tail }
        };
        // The series is slow for a large shape, where the cube root is normal (Wilson and Hilferty).
        let gamma = |shape: f64, x: f64| match shape {
            1e4.. => normal(((x / shape).cbrt() - 1.0 + 1.0 / (9.0 * shape)) * 3.0 * shape.sqrt()),
            _ => checked_gamma_lr(shape, x.clamp(1e-300, 1e15)).unwrap_or(f64::NAN),
        };
        match self {
            _ if x <= self.support().lower => 0.0,
            _ if x >= self.support().upper => 1.0,
            Self::Fixed(_) | Self::Flat => f64::NAN,
            Self::Normal(mean, sd) => normal((x - mean) / sd),
            Self::StudentT(df, location, scale) => student_t(df.min(1e6), (x - location) / scale),
            Self::Cauchy(location, scale) => student_t(1.0, (x - location) / scale),
            Self::Uniform(lower, upper) => (x - lower) / (upper - lower),
            Self::Exponential(rate) => -(-rate * x).exp_m1(),
            Self::Lognormal(mean, sd) => normal((x.ln() - mean) / sd),
            Self::Gamma(shape, rate) => gamma(shape, rate * x),
            Self::InverseGamma(shape, scale) => 1.0 - gamma(shape, scale / x),
        }
    }

    /// The log density, up to a constant, and its derivative, at `x` inside the support.
    #[inline]
    pub(super) fn evaluate(self, x: f64) -> (f64, f64) {
        let student_t = |df: f64, gap: f64, scale: f64| {
            let spread = df * scale * scale;
            (-0.5 * (df + 1.0) * (gap * gap / spread).ln_1p(), -(df + 1.0) * gap / (spread + gap * gap))
        };
        match self {
            Self::Fixed(_) | Self::Flat | Self::Uniform(..) => (0.0, 0.0),
            Self::Normal(mean, sd) => {
                let slope = (mean - x) / (sd * sd);
                (0.5 * slope * (x - mean), slope)
            }
            Self::StudentT(df, location, scale) => student_t(df, x - location, scale),
            Self::Cauchy(location, scale) => student_t(1.0, x - location, scale),
            Self::Exponential(rate) => (-rate * x, -rate),
            Self::Lognormal(mean, sd) => {
                let z = (x.ln() - mean) / sd;
                (-0.5 * z * z - x.ln(), -(z / sd + 1.0) / x)
            }
            Self::Gamma(shape, rate) => ((shape - 1.0) * x.ln() - rate * x, (shape - 1.0) / x - rate),
            Self::InverseGamma(shape, scale) => (-(shape + 1.0) * x.ln() - scale / x, (scale / x - shape - 1.0) / x),
        }
    }

    /// The log density, up to a constant, anywhere.
    #[inline]
    pub(super) fn log_density(self, x: f64) -> f64 {
        if self.support().contains(x) { self.evaluate(x).0 } else { f64::NEG_INFINITY }
    }

    /// The notation, with each number written by `number`.
    pub(super) fn label(self, number: impl Fn(f64) -> String) -> String {
        let (name, arguments) = match self {
            Self::Fixed(value) => return number(value),
            Self::Flat => return "flat".into(),
            Self::Normal(a, b) => ("normal", vec![a, b]),
            Self::StudentT(a, b, c) => ("student_t", vec![a, b, c]),
            Self::Cauchy(a, b) => ("cauchy", vec![a, b]),
            Self::Uniform(a, b) => ("uniform", vec![a, b]),
            Self::Exponential(a) => ("exponential", vec![a]),
            Self::Lognormal(a, b) => ("lognormal", vec![a, b]),
            Self::Gamma(a, b) => ("gamma", vec![a, b]),
            Self::InverseGamma(a, b) => ("inv_gamma", vec![a, b]),
        };
        format!("{name}({})", arguments.into_iter().map(number).collect::<Vec<_>>().join(", "))
    }
}

fn constant(expression: &Expression) -> Result<f64> {
    match expression {
        Expression::Number(value) => Ok(*value),
        Expression::Signed("+", inner) => constant(inner),
        Expression::Signed("-", inner) => constant(inner).map(|value| 0.0 - value),
        _ => Err(Error::new(format!("`{expression}` is not a number"))),
    }
}

impl FromStr for Prior {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, arguments) = match Expression::parse(text)? {
            Expression::Name(name) => (name, Vec::new()),
            Expression::Call(name, arguments) => (name, arguments.iter().map(constant).collect::<Result<_>>()?),
            other => return constant(&other).map(Self::Fixed),
        };
        let (prior, positive) = match (name.as_str(), &arguments[..]) {
            ("flat", []) => (Self::Flat, vec![]),
            ("normal", &[mean, sd]) => (Self::Normal(mean, sd), vec![sd]),
            ("student_t", &[df, location, scale]) => (Self::StudentT(df, location, scale), vec![df, scale]),
            ("cauchy", &[location, scale]) => (Self::Cauchy(location, scale), vec![scale]),
            ("uniform", &[lower, upper]) => (Self::Uniform(lower, upper), vec![upper - lower]),
            ("exponential", &[rate]) => (Self::Exponential(rate), vec![rate]),
            ("lognormal", &[mean, sd]) => (Self::Lognormal(mean, sd), vec![sd]),
            ("gamma", &[shape, rate]) => (Self::Gamma(shape, rate), vec![shape, rate]),
            ("inv_gamma", &[shape, scale]) => (Self::InverseGamma(shape, scale), vec![shape, scale]),
            _ => {
                let forms = || FORMS.into_iter().chain(["flat"]);
                return Err(match forms().find(|form| form.split('(').next() == Some(&name)) {
                    Some(form) => {
                        Error::new(format!("wrong number of arguments to `{name}`")).fix(format!("write `{form}`"))
                    }
                    None => Error::unknown("distribution", &name, forms()),
                });
            }
        };
        // Squares of scales must neither overflow nor vanish.
        if positive.iter().all(|value| (1e-150..=1e150).contains(value)) {
            return Ok(prior);
        }
        let fix = match prior {
            Self::Uniform(..) => "the lower bound must be below the upper, by 1e-150 to 1e150",
            _ => "scales, rates, shapes and degrees of freedom must be positive, from 1e-150 to 1e150",
        };
        Err(Error::new(format!("`{}` is not a distribution", text.trim())).fix(fix))
    }
}

impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label(|value| value.to_string()))
    }
}

impl Serialize for Prior {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Fixed(value) => serializer.serialize_f64(*value),
            _ => serializer.collect_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Prior {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text.parse().map_err(de::Error::custom),
            other => other
                .as_f64()
                .map(Self::Fixed)
                .ok_or_else(|| de::Error::custom("expected a number, or text such as \"normal(0, 5)\"")),
        }
    }
}

impl JsonSchema for Prior {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Prior".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = format!("A number, which holds the parameter fixed, `flat`, `{}`.", FORMS.join("`, `"));
        json_schema!({ "type": ["number", "string"], "description": description })
    }
}
