//! What a verdict is made from.

use super::thresholds::SHORTEST_CHAIN;
use super::{Errors, Judgement};
use crate::measure::{CurvePoint, Details, Known, Measures, Variable, constants};

/// How a setting's runs were made, and what is known of their model.
#[derive(Debug, Clone, Copy)]
pub struct Conditions<'a> {
    pub known: &'a Known,
    pub chains: usize,
    /// Whether the chains are walkers that depend on each other.
    pub is_ensemble: bool,
    /// Kept draws per chain.
    pub draws: usize,
    /// All iterations per chain, and those of warm-up.
    pub iterations: usize,
    pub warmup: usize,
    pub superchains: Option<usize>,
    /// Whether all chains start at one point.
    pub has_one_start: bool,
    pub max_divergence_rate: f64,
}

impl Conditions<'_> {
    /// Superchains too short for an ESS of their own count as one independent draw a chain.
    pub fn assumed_ess(&self) -> Option<f64> {
        self.superchains.filter(|_| self.draws < SHORTEST_CHAIN).map(|_| self.chains as f64)
    }

    /// The gradients that a run with these `measures` had taken by so many `draws`. If it does not tell its warm-up
    /// apart, every iteration is taken to cost the same.
    pub fn gradients_by(&self, measures: &Measures, draws: f64) -> Option<f64> {
        let all = measures.evaluations.gradient.filter(|&count| count > 0)? as f64;
        let evenly = all * (1.0 - self.warmup as f64 / self.iterations as f64);
        let sampling = measures.evaluations.sampling_gradient.map_or(evenly, |count| count as f64);
        Some(all - sampling * (1.0 - draws / self.draws as f64))
    }

    /// How many times more ESS a run needs than usual. Many walkers reach any ESS before one has crossed the
    /// posterior, and an ensemble must last as long as eight chains would: 50 autocorrelation times for an ESS of 400.
    pub fn crowding(&self) -> f64 {
        if self.is_ensemble { (self.chains as f64 / 8.0).max(1.0) } else { 1.0 }
    }

    /// The `ess` that was measured, unless one has to be assumed.
    pub(super) fn ess(&self, ess: f64) -> f64 {
        self.assumed_ess().unwrap_or(ess)
    }
}

/// One finished run.
#[derive(Debug, Clone)]
pub struct Measured {
    pub measures: Measures,
    pub details: Details,
    pub recorded: Option<Recorded>,
    /// For each variable, whether it is one constant and so is not judged.
    pub constants: Vec<bool>,
}

/// What results format 1 saved in the place of some measurements: the judgement that was made of them.
#[derive(Debug, Clone)]
pub struct Recorded {
    pub judgement: Judgement,
    /// For each variable.
    pub errors: Vec<Option<Errors>>,
}

impl Measured {
    pub fn new(measures: Measures, details: Details, recorded: Option<Recorded>) -> Self {
        let constants = constants(details.variables.values().map(|variable| &variable.summary));
        Self { measures, details, recorded, constants }
    }

    /// The variable with this index, unless it is not judged.
    pub(super) fn judged(&self, index: usize) -> Option<&Variable> {
        self.details.variables.get_index(index).filter(|_| !self.constants[index]).map(|(_, variable)| variable)
    }

    /// The least ESS of any judged variable, and that variable's index.
    pub fn least_ess(&self) -> Option<(usize, f64)> {
        let sizes =
            (0..self.constants.len()).filter_map(|index| Some((index, self.judged(index)?.summary.least_ess())));
        sizes.filter(|(_, ess)| !ess.is_nan()).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub(super) fn name(&self, index: usize) -> String {
        self.details.variables.get_index(index).map(|(name, _)| name.clone()).unwrap_or_default()
    }

    /// Its curve, without errors that were measured against another truth than is `known` now.
    pub fn curve(&self, known: &Known) -> Vec<CurvePoint> {
        let current = |&point: &CurvePoint| CurvePoint {
            error: if self.is_current(known) { point.error } else { f64::NAN },
            bias: point.bias.filter(|_| self.is_current(known)),
            ..point
        };
        self.details.curve.iter().map(current).collect()
    }

    /// Whether it was measured against the truth as that is `known` now.
    pub fn is_current(&self, known: &Known) -> bool {
        self.recorded.is_some() || self.details.against == known.fingerprint
    }
}
