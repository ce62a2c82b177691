//! A study's workers. One is started whenever none is idle, so there are as many as threads use at once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::process::Worker;
use super::wire::{Answer, Greeting, Outline, Recipe, Request, Traits, Work};
use crate::model::{Context, Control};
use crate::sampler::{Coupling, Job, Sampled};
use crate::support::error::{Blame, Error, Result};
use crate::support::sync::lock;

pub struct Pool {
    greeting: Greeting,
    idle: Mutex<Vec<Worker>>,
    /// The density of each Python model, as the first worker to load it had it.
    probes: Mutex<HashMap<Recipe, String>>,
    /// While this is set, no worker is waited for or kept.
    interrupt: Arc<AtomicBool>,
}

impl Pool {
    /// The pool of the study that `context` is building.
    pub fn of(context: &mut Context) -> Result<Arc<Self>> {
        Self::open(context, None, Arc::default())
    }

    /// Gives the study of `context` a pool, unless it has one, whose workers get the pickled `objects`.
    pub fn open(context: &mut Context, objects: Option<PathBuf>, interrupt: Arc<AtomicBool>) -> Result<Arc<Self>> {
        context.shared("workers", |context| {
            let folder = std::path::absolute(Path::new(".").join(context.folder())).map_err(Error::new)?;
            let greeting = Greeting { folder, objects };
            Ok(Self { greeting, idle: Mutex::default(), probes: Mutex::default(), interrupt })
        })
    }

    pub fn has_objects(&self) -> bool {
        self.greeting.objects.is_some()
    }

    /// Ends the idle workers. Others are started if there is more to do.
    #[cfg(feature = "python")]
    pub fn dismiss(&self) {
        lock(&self.idle).clear();
    }

    /// An idle worker, if possible one that has loaded this `model`.
    pub(super) fn take(self: &Arc<Self>, model: Option<&Recipe>, control: Option<&Control>) -> Result<Taken> {
        let idle = {
            let mut idle = lock(&self.idle);
            let fitting = idle.iter().rposition(|worker| model.is_some_and(|model| worker.models.contains_key(model)));
            fitting.or(idle.len().checked_sub(1)).map(|place| idle.remove(place))
        };
        let start = || Worker::start(&self.greeting, &|| self.is_stopped(control));
        let worker = idle.filter(Worker::is_alive).map_or_else(start, Ok)?;
        Ok(Taken { pool: self.clone(), worker: Some(worker) })
    }

    /// A worker that is ready to run `sampler` on `model` at once.
    pub fn reserve(
        self: &Arc<Self>,
        model: Recipe,
        sampler: Recipe,
        coupling: Coupling,
        control: &Control,
    ) -> Result<Reserved> {
        let mut taken = self.take(Some(&model), Some(control))?;
        let (model, sampler) = (taken.model(&model)?, taken.sampler(&sampler)?);
        Ok(Reserved { taken, model, sampler, coupling })
    }

    fn is_stopped(&self, control: Option<&Control>) -> bool {
        self.interrupt.load(SeqCst) || control.is_some_and(Control::is_stopped)
    }
}

/// A worker that goes back to its pool, if it is still alive, when this is dropped.
pub struct Taken {
    pool: Arc<Pool>,
    worker: Option<Worker>,
}

impl Taken {
    fn worker(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("only dropping takes it")
    }

    pub fn ask(&mut self, request: &Request, control: Option<&Control>) -> Result<Answer> {
        let pool = self.pool.clone();
        self.worker().ask(request, control, &|| pool.is_stopped(control))
    }

    /// The place of a model, which is loaded unless it has been. Another chain's failure does not cut that short.
    pub fn model(&mut self, recipe: &Recipe) -> Result<usize> {
        self.worker().models.get(recipe).copied().map_or_else(|| Ok(self.load_model(recipe)?.0), Ok)
    }

    fn sampler(&mut self, recipe: &Recipe) -> Result<usize> {
        self.worker().samplers.get(recipe).copied().map_or_else(|| Ok(self.load_sampler(recipe)?.0), Ok)
    }

    pub fn load_model(&mut self, recipe: &Recipe) -> Result<(usize, Option<Outline>)> {
        let Answer::Model(place, outline) = self.ask(&Request::LoadModel(recipe.clone()), None)? else {
            unreachable!("a worker answers what it is asked")
        };
        if let Some(Outline { probe, .. }) = &outline
            && lock(&self.pool.probes).entry(recipe.clone()).or_insert_with(|| probe.clone()) != probe
        {
            let error = Error::new("a Python model's density is not the same each time that it is loaded");
            return Err(error
                .fix("seed what is random in it, and leave its files as they are")
                .blaming(Blame::Machine));
        }
        self.worker().models.insert(recipe.clone(), place);
        Ok((place, outline))
    }

    pub fn load_sampler(&mut self, recipe: &Recipe) -> Result<(usize, Option<Traits>)> {
        let Answer::Sampler(place, traits) = self.ask(&Request::LoadSampler(recipe.clone()), None)? else {
            unreachable!("a worker answers what it is asked")
        };
        self.worker().samplers.insert(recipe.clone(), place);
        Ok((place, traits))
    }

    pub fn is_alive(&mut self) -> bool {
        self.worker().is_alive()
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        let worker = self.worker.take().filter(|worker| worker.is_alive() && !self.pool.is_stopped(None));
        lock(&self.pool.idle).extend(worker);
    }
}

/// A worker with a model and a sampler loaded.
pub struct Reserved {
    taken: Taken,
    model: usize,
    sampler: usize,
    coupling: Coupling,
}

impl Reserved {
    pub fn sample(self, jobs: &[Job]) -> Result<Vec<Sampled>> {
        let Self { mut taken, model, sampler, coupling } = self;
        let request = Request::Sample { model, sampler, coupling, work: Work::of(jobs) };
        let Answer::Sampled(chains) = taken.ask(&request, Some(jobs[0].control))? else {
            unreachable!("a worker answers what it is asked")
        };
        Ok(chains)
    }
}
