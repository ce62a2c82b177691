//! The `python` kind of sampler.

use std::any::Any;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::model::PythonModel;
use super::wire::{Function, Recipe, Traits};
use super::{Pool, declare_code, declare_file};
use crate::model::{Context, Model, Need};
use crate::sampler::algorithm::ensemble::enough_walkers;
use crate::sampler::outside::command::ChainsPerProcess;
use crate::sampler::{Coupling, Job, Sampled, Sampler};
use crate::support::error::{Error, Result};

/// A Python function that takes a target and a job, and returns unconstrained draws.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// "file.py:name", or "module:name" as in "mcmcbench.samplers:nutpie".
    pub function: String,
    /// What the function finds in `job.params`. These can be swept.
    #[serde(default)]
    pub params: BTreeMap<String, Value>,
    /// 1, or "all" if one call returns all of a run's chains. By default, as the function is marked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chains_per_process: Option<ChainsPerProcess>,
    /// Whether the chains of a run are walkers that depend on each other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ensemble: bool,
}

/// What a plan needs to know of a function. A worker runs its chains.
pub struct PythonSampler {
    coupling: Coupling,
    /// `None` in a study that is only planned.
    traits: Option<Traits>,
}

/// Has a worker load the function, if programs may be run.
pub fn build(options: &Options, context: &mut Context) -> Result<PythonSampler> {
    let function = Function { function: options.function.clone(), params: options.params.clone() };
    declare_file(&function, context)?;
    let mut traits = None;
    if context.may_execute() {
        let loaded =
            Pool::of(context)?.take(None, None).and_then(|mut worker| worker.load_sampler(&Recipe::Python(function)));
        traits = loaded.map_err(|error| error.at("function"))?.1;
    }
    traits.iter().try_for_each(|traits| declare_code(&traits.code, context))?;
    let is_marked = |mark: fn(&Traits) -> bool| traits.as_ref().is_some_and(mark);
    let all = is_marked(|traits| traits.all_chains).then(|| ChainsPerProcess::Word("all".into()));
    let given = options.chains_per_process.as_ref().or(all.as_ref());
    let coupling = ChainsPerProcess::coupling(given, options.ensemble || is_marked(|traits| traits.ensemble));
    Ok(PythonSampler { coupling: coupling.map_err(|error| error.at("chains_per_process"))?, traits })
}

impl Sampler for PythonSampler {
    fn sample(&self, _: &Job) -> Result<Sampled> {
        Err(Error::new("a Python sampler runs only in a worker"))
    }

    fn coupling(&self) -> Coupling {
        self.coupling
    }

    fn chains(&self, asked: usize, dimension: usize) -> usize {
        let adds_walkers = self.traits.as_ref().is_some_and(|traits| traits.adds_walkers);
        if adds_walkers { enough_walkers(asked, dimension) } else { asked }
    }

    fn needs(&self) -> Option<Need> {
        self.traits.as_ref()?.needs_gradient.then_some(Need::Gradient)
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        let own = (model as &dyn Any).downcast_ref::<PythonModel>().and_then(|model| model.outline.framework.as_ref());
        match self.traits.as_ref().and_then(|traits| traits.framework.as_ref()) {
            Some(needed) if own != Some(needed) => Err(Error::new(format!("it takes only {needed} models"))),
            _ => Ok(()),
        }
    }

    fn is_outside(&self) -> bool {
        true
    }
}
