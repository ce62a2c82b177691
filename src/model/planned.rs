//! A model as a plan knows it. A Stan program is planned before, or without, being loaded.

use super::{Model, Parameter};
use crate::support::error::{Error, Result};

/// Something that a sampler needs of a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    /// The gradient of the log density.
    Gradient,
    /// A density over the parameters themselves, and not only over their images on the real line.
    ConstrainedSpace,
    /// A Gibbs kernel.
    Conditionals,
    /// Independent draws.
    ExactDraws,
}

impl Need {
    /// Why a model that lacks this cannot be sampled.
    pub(crate) fn unmet(self) -> Error {
        Error::new(match self {
            Self::Gradient => "the model has no gradient",
            Self::ConstrainedSpace => "the model has a density only in the unconstrained space",
            Self::Conditionals => "the model has no conjugate conditionals",
            Self::ExactDraws => "the model has no exact sampler",
        })
    }
}

/// The shape of a model, and the model itself if it is loaded.
pub(crate) struct Planned {
    /// The number of parameters; 0 while that is unknown.
    pub dimension: usize,
    /// The reported quantities; none while they are unknown.
    pub variables: Vec<String>,
    /// What it is known to lack without being loaded.
    pub lacks: &'static [Need],
    /// The names that `init` may give, where those are known and the model is not loaded to say.
    pub settable: Vec<Parameter>,
    /// `None` only in a study that is planned and not run.
    pub model: Option<Box<dyn Model>>,
}

impl Planned {
    pub fn loaded(model: impl Model) -> Self {
        Self {
            dimension: model.parameters().len(),
            variables: model.variables(),
            lacks: &[],
            settable: Vec::new(),
            model: Some(Box::new(model)),
        }
    }

    /// Whether the parameters and variables are known.
    pub fn has_shape(&self) -> bool {
        self.model.is_some() || self.dimension > 0
    }

    /// Says why the model cannot meet `need`, if it cannot.
    pub fn meets(&self, need: Need) -> Result<()> {
        match (need, &self.model) {
            _ if self.lacks.contains(&need) => Err(need.unmet()),
            (Need::Gradient, Some(model)) if !model.has_gradient() => Err(need.unmet()),
            (Need::Conditionals, Some(model)) => model.gibbs().map(drop),
            (Need::ExactDraws, Some(model)) => model.exact().map(drop),
            _ => Ok(()),
        }
    }
}
