//! The measures of efficiency that settings can be ranked on.

use serde::Serialize;

use crate::measure::Measures;
use crate::measure::curve::LOW_BIAS;
use crate::verdict::{Check, Finding, Judgement};

/// What the least ESS is divided by. Warm-up counts unless it says otherwise.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// CPU seconds.
    #[default]
    Time,
    /// CPU seconds after warm-up.
    SamplingTime,
    /// Evaluations of the density, with or without its gradient.
    Density,
    /// Evaluations of the gradient.
    Gradient,
    /// Evaluations of the gradient after warm-up.
    SamplingGradient,
    /// Evaluations of the gradient until the squared bias of second moments stays under 0.01. That bias stands for the
    /// ESS, as it is that of 100 independent draws.
    Bias,
}

impl Metric {
    /// The efficiency of a `run` with these `measures`, if it has this cost, and none of the `findings` contradicts it.
    pub fn of(self, run: &Judgement, measures: &Measures, findings: &[Finding]) -> Option<f64> {
        let ess = if self == Self::Bias { LOW_BIAS.recip() } else { run.min_ess };
        let cost = match self {
            Self::Time => measures.cpu_seconds.timed(),
            Self::SamplingTime => measures.cpu_seconds.warmup.and(Some(measures.cpu_seconds.sampling))?,
            Self::Density => measures.evaluations.density? as f64,
            Self::Gradient => measures.evaluations.gradient? as f64,
            Self::SamplingGradient => measures.evaluations.sampling_gradient? as f64,
            Self::Bias => run.gradients_to_low_bias?,
        };
        let of_cost = if self.is_timed() { Check::ReportedTime } else { Check::ReportedCount };
        let is_contradicted = findings.iter().any(|finding| [Check::Dispersion, of_cost].contains(&finding.check));
        Some(ess / cost).filter(|efficiency| !is_contradicted && efficiency.is_normal() && *efficiency > 0.0)
    }

    /// Whether it depends on the machine.
    pub fn is_timed(self) -> bool {
        matches!(self, Self::Time | Self::SamplingTime)
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "ESS per second",
            Self::SamplingTime => "ESS per second of sampling",
            Self::Density => "ESS per density evaluation",
            Self::Gradient => "ESS per gradient evaluation",
            Self::SamplingGradient => "ESS per gradient of sampling",
            Self::Bias => "ESS per gradient by bias",
        }
    }

    /// Its name as a column's title.
    pub fn title(self) -> &'static str {
        match self {
            Self::Time => "ESS/s",
            Self::SamplingTime => "ESS/s samp",
            Self::Density => "ESS/dens",
            Self::Gradient => "ESS/grad",
            Self::SamplingGradient => "ESS/grad samp",
            Self::Bias => "ESS/grad bias",
        }
    }
}
