//! Which runs go to a Python worker, and what it is told of their entries.

use super::{Plan, Run};
use crate::model::Control;
use crate::study::{Member, ModelEntry, Setting};
use crate::support::error::{Error, Result};
use crate::worker::wire::{BuiltIn, Recipe};
use crate::worker::{KIND, Reserved};

/// An outside program needs only a model's starts and names, and stays with the harness.
fn needs_worker(model: &ModelEntry, setting: &Setting) -> bool {
    setting.entry.kind == KIND || (model.entry.kind == KIND && !setting.sampler.is_outside())
}

/// Why a worker cannot run this pair, if one would have to and cannot.
pub fn obstacle(model: &ModelEntry, setting: &Setting) -> Option<Error> {
    (needs_worker(model, setting) && (model.entry.is_users() || setting.entry.is_users()))
        .then(|| Error::new("Python's workers have only the built-in kinds, and not this program's own"))
}

impl Plan {
    /// A worker that has loaded the model and the sampler of `run`, if it needs one.
    pub(crate) fn reserve(&self, run: Run, control: &Control) -> Result<Option<Reserved>> {
        let (model, setting) = (&self.study.models[run.model], &self.study.settings[run.setting]);
        let reserve = || {
            let coupling = setting.sampler.coupling();
            self.pool.reserve(self.recipe(&model.entry)?, self.recipe(&setting.entry)?, coupling, control)
        };
        needs_worker(model, setting).then(reserve).transpose()
    }

    /// Whether `run` starts programs, whose time is on no clock of this process.
    pub(crate) fn starts_programs(&self, run: Run) -> bool {
        let setting = &self.study.settings[run.setting];
        setting.sampler.is_outside() && setting.entry.kind != KIND
    }

    fn recipe(&self, entry: &Member) -> Result<Recipe> {
        let Member { kind, values, origin, .. } = entry;
        if kind == KIND {
            return crate::study::typed(&values.clone().into()).map(Recipe::Python);
        }
        let identity = BuiltIn::identity(&origin.key, &origin.environment);
        let copies = self.study.context.copies.clone().into_iter().collect();
        Ok(Recipe::BuiltIn(BuiltIn { kind: kind.clone(), options: values.clone(), copies, identity }))
    }
}
