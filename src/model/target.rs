//! A density as a kernel sees it: in the kernel's space, counted, and never NaN.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parameter::Constrained;
use super::{Control, Density, Parameter, Support};

/// The coordinates that a kernel moves in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// Bounded parameters are mapped onto the real line.
    #[default]
    Unconstrained,
    /// The parameters themselves; a point outside their support is rejected.
    Constrained,
}

/// How often a density was evaluated. An evaluation with a gradient counts as both.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    /// Evaluations of the log density.
    pub density: u64,
    /// Evaluations of its gradient.
    pub gradient: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.density += other.density;
        self.gradient += other.gradient;
    }
}

/// The log density that a kernel samples.
///
/// Once the chain is told to stop every point is rejected at no cost, which ends a long trajectory
/// or search without the kernel having to look.
pub struct Target<'a> {
    density: Box<dyn Density + 'a>,
    space: Space,
    control: &'a Control,
    bounded: Vec<(usize, Support, Constrained)>,
    parameters: Vec<f64>,
    scratch: Vec<f64>,
    pub(crate) evaluations: Counts,
}

impl<'a> Target<'a> {
    /// Wraps `density` over `parameters` for a kernel that moves in `space`.
    pub fn new(density: Box<dyn Density + 'a>, parameters: &[Parameter], space: Space, control: &'a Control) -> Self {
        let bounded = parameters.iter().enumerate().filter(|(_, parameter)| parameter.support.is_bounded());
        Self {
            density,
            space,
            control,
            bounded: bounded.map(|(index, parameter)| (index, parameter.support, Constrained::default())).collect(),
            parameters: vec![0.0; parameters.len()],
            scratch: vec![0.0; parameters.len()],
            evaluations: Counts::default(),
        }
    }

    /// The log density at `position`: finite, or −∞ for a rejected point.
    #[inline(always)]
    pub fn log_density(&mut self, position: &[f64]) -> f64 {
        self.evaluations.density += 1;
        finite_or_rejected(if self.is_excluded(position) {
            f64::NEG_INFINITY
        } else if self.is_transformed() {
            self.constrain(position) + self.density.log_density(&self.parameters, &mut self.scratch)
        } else {
            self.density.log_density(position, &mut self.scratch)
        })
    }

    /// As [`Self::log_density`], and overwrites `gradient` unless the point is rejected.
    #[inline(always)]
    pub fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self.evaluations.density += 1;
        self.evaluations.gradient += 1;
        finite_or_rejected(if self.is_excluded(position) {
            f64::NEG_INFINITY
        } else if self.is_transformed() {
            let log_density = self.constrain(position) + self.density.gradient(&self.parameters, gradient);
            for (index, _, map) in &self.bounded {
                gradient[*index] = gradient[*index] * map.slope + map.log_jacobian_slope;
            }
            log_density
        } else {
            self.density.gradient(position, gradient)
        })
    }

    #[inline]
    fn is_transformed(&self) -> bool {
        self.space == Space::Unconstrained && !self.bounded.is_empty()
    }

    #[inline(always)]
    fn is_excluded(&self, position: &[f64]) -> bool {
        let outside = |(index, support, _): &(usize, Support, _)| !support.contains(position[*index]);
        self.control.is_stopped() || (self.space == Space::Constrained && self.bounded.iter().any(outside))
    }

    /// Sets the parameters from `position` and returns the log Jacobian.
    fn constrain(&mut self, position: &[f64]) -> f64 {
        self.parameters.copy_from_slice(position);
        let mut log_jacobian = 0.0;
        for (index, support, map) in &mut self.bounded {
            *map = support.constrain(position[*index]);
            self.parameters[*index] = map.value;
            log_jacobian += map.log_jacobian;
        }
        log_jacobian
    }
}

/// Turns NaN and +∞ into a rejection.
#[inline(always)]
pub(crate) fn finite_or_rejected(log_density: f64) -> f64 {
    if log_density < f64::INFINITY { log_density } else { f64::NEG_INFINITY }
}
