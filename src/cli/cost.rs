//! The values of `--by`.

use crate::ranking::Metric;

/// What the least ESS is divided by.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Cost {
    /// CPU seconds
    Time,
    /// CPU seconds after warm-up
    #[value(alias = "sampling")]
    SamplingTime,
    /// Evaluations of the density, with or without its gradient
    Density,
    /// Evaluations of the gradient
    Gradient,
    /// Evaluations of the gradient after warm-up
    SamplingGradient,
    /// Gradients until the squared bias of second moments stays under 0.01, which counts as an ESS of 100
    Bias,
}

impl From<Cost> for Metric {
    fn from(cost: Cost) -> Self {
        match cost {
            Cost::Time => Self::Time,
            Cost::SamplingTime => Self::SamplingTime,
            Cost::Density => Self::Density,
            Cost::Gradient => Self::Gradient,
            Cost::SamplingGradient => Self::SamplingGradient,
            Cost::Bias => Self::Bias,
        }
    }
}
