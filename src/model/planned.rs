//! A model as a plan knows it. A Stan program is planned before, or without, being loaded.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Hold, Model, OnDemand, Parameter};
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
#[derive(Default)]
pub(crate) struct Planned {
    /// The number of parameters; 0 while that is unknown.
    pub dimension: usize,
    /// The reported quantities; none while they are unknown.
    pub variables: Vec<String>,
    /// What it is known to lack without being loaded.
    pub lacks: &'static [Need],
    /// The names that `init` may give, where those are known and the model is not loaded to say.
    pub settable: Vec<Parameter>,
    /// `None` in a study that is planned and not run, and for a model that fails to load.
    pub model: Option<Box<dyn Model>>,
    /// Reference draws that come with it, in posteriordb's form.
    pub reference_draws: Option<PathBuf>,
    /// Gives a hold on the part of it that is loaded on demand, if a part is.
    pub on_demand: Option<Box<dyn Fn() -> Arc<dyn Hold> + Send + Sync>>,
}

/// Keeps a model in memory from when it is first loaded until this is dropped.
#[derive(Clone, Default)]
pub(crate) struct Lease(Option<Arc<dyn Hold>>);

impl Lease {
    /// Loads the model unless that is done, or says why it cannot be loaded.
    pub fn load(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |hold| hold.load())
    }
}

impl Planned {
    pub fn loaded(model: impl Model) -> Self {
        Self {
            dimension: model.parameters().len(),
            variables: model.variables(),
            model: Some(Box::new(model)),
            ..Self::default()
        }
    }

    /// The same, with a `part` that is loaded on demand.
    pub fn resting_on<T: Send + Sync + 'static>(self, part: Arc<OnDemand<T>>) -> Self {
        Self { on_demand: Some(Box::new(move || part.hold())), ..self }
    }

    /// The same, for a model whose every run is to fail with `error`.
    pub fn failing(self, error: Error) -> Self {
        self.resting_on(OnDemand::<()>::new(move || Err(error.clone())))
    }

    /// Whoever calls the model more than once holds this meanwhile, or else it may be loaded for each call.
    pub fn lease(&self) -> Lease {
        Lease(self.on_demand.as_ref().map(|hold| hold()))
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
