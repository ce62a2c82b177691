//! A worker's life: it answers the harness until the line closes.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use super::model::{Posterior, raising};
use super::target::Target;
use crate::model::{Context, Control, Lease, Model, Planned};
use crate::sampler::{Clock, Coupling, Job, Sampled, Sampler, Start};
use crate::study::{Kind, Registry};
use crate::support::clock::{TIMES_ALL_THREADS, process_seconds};
use crate::support::error::Error;
use crate::worker::model::{Backend, PythonModel};
use crate::worker::wire::{self, Answer, BuiltIn, Failure, Function, Greeting, Outline, Recipe, Reply, Request, Work};

/// How often a running chain's progress is sent, and the order to stop asked for.
const TICK: Duration = Duration::from_millis(40);

pyo3::create_exception!(mcmcbench, Stale, super::Error, "A worker has other code or data than were planned.");

/// Serves the harness at the other end of standard input. `package` is the module that loads Python's side.
#[pyfunction]
pub fn serve(package: Bound<PyModule>) -> PyResult<()> {
    let line = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    wire::send(&line, &wire::VERSION)?;
    let Greeting { folder, objects } = wire::receive(&line)?;
    package.call_method1("prepare", (&folder, objects))?;
    TIMES_ALL_THREADS.store(true, Relaxed);
    let mut server = Server {
        package,
        line: &line,
        registry: Registry::default(),
        context: Context::new(folder),
        // Python may keep a target for as long as the process lives, so what targets borrow is leaked.
        control: Box::leak(Box::default()),
        models: Vec::new(),
        samplers: Vec::new(),
    };
    while let Ok(request) = wire::receive(&line) {
        let answer = raising(|| server.answer(request)).flatten().or_else(|exception| server.failure(exception))?;
        reply(&line, answer)?;
    }
    Ok(())
}

fn reply(line: &UnixStream, answer: Answer) -> io::Result<()> {
    wire::send(line, &Reply { cpu_seconds: process_seconds(), answer })
}

struct Server<'a, 'py> {
    package: Bound<'py, PyModule>,
    line: &'a UnixStream,
    registry: Registry,
    context: Context,
    control: &'static Control,
    models: Vec<LoadedModel<'py>>,
    samplers: Vec<LoadedSampler<'py>>,
}

struct LoadedModel<'py> {
    model: &'static dyn Model,
    variables: &'static [String],
    target: Bound<'py, Target>,
    posterior: Option<Posterior>,
    _lease: Lease,
}

enum LoadedSampler<'py> {
    BuiltIn(Box<dyn Sampler>),
    Python(Bound<'py, PyAny>),
}

impl<'py> Server<'_, 'py> {
    fn answer(&mut self, request: Request) -> PyResult<Answer> {
        self.control.reset();
        Ok(match request {
            Request::LoadModel(recipe) => {
                let outline = self.load_model(&recipe)?;
                Answer::Model(self.models.len() - 1, outline)
            }
            Request::LoadSampler(Recipe::BuiltIn(entry)) => {
                self.samplers.push(LoadedSampler::BuiltIn(build(&self.registry.samplers, &entry, &mut self.context)?));
                Answer::Sampler(self.samplers.len() - 1, None)
            }
            Request::LoadSampler(Recipe::Python(function)) => {
                let (sampler, traits) = self.load("load_sampler", &function)?;
                self.samplers.push(LoadedSampler::Python(sampler));
                Answer::Sampler(self.samplers.len() - 1, Some(traits))
            }
            Request::Evaluate { model, parameters, with_gradient } => {
                let (mut density, mut gradient) = (self.models[model].model.density(), vec![0.0; parameters.len()]);
                match with_gradient {
                    true => Answer::Evaluated(density.gradient(&parameters, &mut gradient), gradient),
                    false => Answer::Evaluated(density.log_density(&parameters, &mut gradient), Vec::new()),
                }
            }
            Request::Map { model, direction, values } => {
                let posterior = self.models[model].posterior.as_ref().expect("the harness maps its own models itself");
                Answer::Mapped(posterior.map(direction, &values)?)
            }
            Request::Sample { model, sampler, coupling, work } => {
                let mut chains = self.reporting(|| self.sample(model, sampler, coupling, &work))?;
                chains.iter_mut().for_each(|chain| chain.stats.clock = Clock::Worker);
                Answer::Sampled(chains)
            }
        })
    }

    /// Has the package's `loader` load `function`. Gives the object, and what it says of itself.
    fn load<T: DeserializeOwned>(&self, loader: &str, function: &Function) -> PyResult<(Bound<'py, PyAny>, T)> {
        let params = serde_json::to_string(&function.params).map_err(Error::new)?;
        let (object, text): (_, String) = self.package.call_method1(loader, (&function.function, params))?.extract()?;
        Ok((object, serde_json::from_str(&text).map_err(Error::new)?))
    }

    fn load_model(&mut self, recipe: &Recipe) -> PyResult<Option<Outline>> {
        let (planned, object, posterior, outline) = match recipe {
            Recipe::BuiltIn(entry) => (build(&self.registry.models, entry, &mut self.context)?, None, None, None),
            Recipe::Python(function) => {
                let (object, outline): (_, Outline) = self.load("load_model", function)?;
                let posterior = || Posterior::new(&object, outline.parameters.len());
                let planned = Planned::loaded(PythonModel::new(outline.clone(), posterior()?));
                (planned, Some(object.clone().unbind()), Some(posterior()?), Some(outline))
            }
        };
        let (lease, planned): (_, &'static Planned) = (planned.lease(), Box::leak(Box::new(planned)));
        lease.load()?;
        let model = planned.model.as_deref().ok_or_else(|| Error::new("the model cannot be loaded"))?;
        let target = Bound::new(self.package.py(), Target::new(model, self.control, object))?;
        self.models.push(LoadedModel { model, variables: &planned.variables, target, posterior, _lease: lease });
        Ok(outline)
    }

    fn sample(&self, model: usize, sampler: usize, coupling: Coupling, work: &Work) -> PyResult<Vec<Sampled>> {
        let (LoadedModel { model, variables, target, .. }, scratch) = (&self.models[model], std::env::temp_dir());
        let jobs = Vec::from_iter(work.chains.iter().map(|chain| Job {
            model: *model,
            model_name: &work.model_name,
            lengths: work.lengths,
            seed: work.seed,
            chain: chain.chain,
            start: Start { seed: work.start_seed, index: chain.start_index, init: chain.init.as_ref() },
            variables,
            kept: &work.kept,
            keep_warmup: work.keep_warmup,
            keep_trace: work.keep_trace,
            scratch: &scratch,
            sparse: &work.sparse,
            sparse_rows: &work.sparse_rows,
            control: self.control,
        }));
        match &self.samplers[sampler] {
            LoadedSampler::BuiltIn(sampler) => Ok(sampler.sample_together(&jobs)?),
            LoadedSampler::Python(sampler) => super::sampler::sample(sampler, target, coupling, &jobs),
        }
    }

    /// Does `work`, while another thread sends its progress and hears whether to stop.
    fn reporting<T>(&self, work: impl FnOnce() -> T) -> T {
        let (line, control, (working, ended)) = (self.line, self.control, channel::<()>());
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    if reply(line, Answer::Progress(control.iterations()))
                        .and_then(|()| wire::receive(line))
                        .unwrap_or(true)
                    {
                        control.stop();
                    }
                }
            });
            let _working = working;
            work()
        })
    }

    fn failure(&self, exception: PyErr) -> PyResult<Answer> {
        let py = self.package.py();
        let is_stale = exception.is_instance_of::<Stale>(py);
        let (problem, traceback) = self.package.call_method1("explain", (exception.into_value(py),))?.extract()?;
        Ok(Answer::Failed(Failure { problem, traceback, is_stale }))
    }
}

/// Builds what the harness has built, and makes sure that it is the same.
fn build<T>(kinds: &[Kind<T>], entry: &BuiltIn, context: &mut Context) -> PyResult<T> {
    context.copies = entry.copies.clone().into_iter().collect();
    let built =
        kinds.iter().find(|kind| kind.name == entry.kind).map(|kind| kind.build(entry.options.clone(), context));
    match built.transpose()? {
        Some((built, origin)) if BuiltIn::identity(&origin.key, &origin.environment) == entry.identity => Ok(built),
        _ => Err(Stale::new_err(format!(
            "a `{}` entry is not the same in Python's worker: its files changed, or Python has another build of mcmcbench",
            entry.kind
        ))),
    }
}
