//! `run` and `tune`. They work on another thread, while Python's own hears Ctrl-C and shows progress.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use clap::ValueEnum;
use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use super::arrays::to_numpy;
use crate::benchmark::{Benchmark, on_threads};
use crate::cli::{self, Cost};
use crate::formats::DrawsFormat;
use crate::model::{Context, Control};
use crate::plan::{Plan, Run};
use crate::ranking::Metric;
use crate::report::{markdown, paper, terminal};
use crate::run::{Event, Options};
use crate::sampler::Recording;
use crate::store::Manifest;
use crate::study::{Registry, Study};
use crate::support::error::{Error, Result};
use crate::support::sync::lock;
use crate::tune::{Contest, Tool};
use crate::worker::Pool;

const TICK: Duration = Duration::from_millis(50);

/// What `run` and `tune` both take.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request {
    /// The study's file, which is read unless there is `text`.
    path: PathBuf,
    text: Option<String>,
    /// The file of the pickled functions and models that it names.
    objects: Option<PathBuf>,
    out: PathBuf,
    by: String,
    threads: Option<usize>,
    memory: Option<String>,
}

impl Request {
    fn options(&self) -> Result<Options> {
        let (defaults, threads) = (Options::default(), cli::threads(self.threads.and_then(NonZeroUsize::new)));
        let memory = self.memory.as_deref().map(cli::size).transpose().map_err(|fix| Error::new(fix).at("memory"))?;
        Ok(Options { threads, memory: memory.unwrap_or(defaults.memory), ..defaults })
    }

    fn by(&self) -> Result<Metric> {
        choice::<Cost>("by", &self.by.replace('_', "-")).map(Metric::from)
    }

    /// [Attends](attend) to `work`, which gets the study's text, a context for it, and the workers in that.
    fn attend<T: Send>(
        &self,
        options: &Options,
        show: &Bound<PyAny>,
        work: impl FnOnce(&str, Context, &Arc<Pool>, &mut dyn FnMut(Event)) -> Result<T> + Send,
    ) -> PyResult<T> {
        let text = self.text.clone().map_or_else(|| Study::read(&self.path), Ok)?;
        let mut context = Context::beside(&self.path);
        context.announce = Some(cli::tell);
        let pool = Pool::open(&mut context, self.objects.clone(), options.interrupt.clone())?;
        attend(show, &pool, || options.interrupt.store(true, SeqCst), |observe| work(&text, context, &pool, observe))
    }
}

/// The value of the option `key`, spelled as on the command line.
fn choice<T: ValueEnum>(key: &str, name: &str) -> Result<T> {
    let names = T::value_variants().iter().filter_map(|value| Some(value.to_possible_value()?.get_name().to_string()));
    T::from_str(name, false).map_err(|_| Error::unknown("value", name, names).at(key))
}

/// Does `work`, and tells `show` what is being counted, how much of it is done, and of how much.
fn attend<T: Send>(
    show: &Bound<PyAny>,
    pool: &Pool,
    interrupt: impl Fn(),
    work: impl FnOnce(&mut dyn FnMut(Event)) -> Result<T> + Send,
) -> PyResult<T> {
    let (py, latest, (alive, ended)) = (show.py(), Mutex::new(None), channel::<()>());
    let (mut unit, ended) = ("runs", Mutex::new(ended));
    let mut observe = |event: Event| {
        let progress = match event {
            Event::Waiting => ("waiting for the results folder", 0.0, 0.0),
            Event::Piloting | Event::Started { .. } => {
                unit = if matches!(event, Event::Piloting) { "pilot runs" } else { "runs" };
                return;
            }
            Event::Progress { done, total, running } => {
                (unit, done as f64 + running.iter().map(|(_, share)| share).sum::<f64>(), total as f64)
            }
            Event::Tuning { spent, budget, .. } => ("CPU seconds", spent, budget),
        };
        *lock(&latest) = Some(progress);
    };
    // Running a `command` makes a process adopt orphans, which a Python that lives on would never reap.
    #[cfg(target_os = "linux")]
    let subreaper = rustix::process::child_subreaper().ok().flatten();
    let outcome = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, || {
            let _alive = alive;
            work(&mut observe)
        })?;
        let mut raised = Ok(());
        while py.detach(|| lock(&ended).recv_timeout(TICK)) == Err(RecvTimeoutError::Timeout) {
            let progress = lock(&latest).take();
            raised = raised.and_then(|()| {
                py.check_signals()?;
                progress.map_or(Ok(()), |progress| show.call1(progress).map(drop))
            });
            if raised.is_err() {
                interrupt();
            }
        }
        let outcome = thread.join();
        raised?;
        Ok(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    });
    pool.dismiss();
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(subreaper);
    outcome
}

#[pyfunction]
pub fn run(
    request: Request,
    fresh: bool,
    retry: bool,
    save_draws: Option<&str>,
    show: &Bound<PyAny>,
) -> PyResult<Finished> {
    let save_draws = save_draws.map(|format| choice::<DrawsFormat>("save_draws", format)).transpose()?;
    let (by, options) = (request.by()?, Options { fresh, retry, save_draws, ..request.options()? });
    request.attend(&options, show, |text, context, pool, observe| {
        let plan = Arc::new(Plan::new(Study::parse(text, &request.path, &Registry::default(), context)?)?);
        let Benchmark { comparison, execution, .. } = Benchmark::of(&plan, Some(&request.out), by, &options, observe)?;
        execution.broken.map_or(Ok(()), Err)?;
        let manifest = execution.results.manifest;
        Ok(Finished {
            text: terminal::comparison(&manifest, &comparison, terminal::Layout { width: 100, is_verbose: false }),
            latex: paper::latex(&manifest, &comparison),
            markdown: markdown::comparison(&manifest, &comparison),
            notes: execution.notes,
            reused: execution.reused,
            finished: execution.finished,
            plan,
            manifest,
            pool: pool.clone(),
            threads: options.threads,
        })
    })
}

/// Gives what `tune --json` prints.
#[pyfunction]
pub fn tune(request: Request, budget: &str, tool: Option<&str>, show: &Bound<PyAny>) -> PyResult<String> {
    let budget = cli::seconds(budget).map_err(|fix| Error::new(fix).at("budget"))?;
    let (by, options, tool) =
        (request.by()?, request.options()?, tool.map(|tool| choice::<Tool>("tool", tool)).transpose()?);
    request.attend(&options, show, |text, context, _, observe| {
        let registry = Registry::default();
        let contest = Contest::new(text, &request.path, &registry, tool, context)?;
        serde_json::to_string(&crate::tune(&contest, Some(&request.out), budget, by, &options, observe)?)
            .map_err(Error::new)
    })
}

/// A study that has been run.
#[pyclass(frozen, module = "mcmcbench._native")]
pub struct Finished {
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    latex: String,
    #[pyo3(get)]
    markdown: String,
    #[pyo3(get)]
    notes: Vec<String>,
    #[pyo3(get)]
    reused: usize,
    #[pyo3(get)]
    finished: usize,
    plan: Arc<Plan>,
    /// The plan's, with the lengths that were chosen.
    manifest: Manifest,
    pool: Arc<Pool>,
    threads: usize,
}

/// One chain's draws, and its statistics by Stan's names for them.
type Chain<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyDict>);

#[pymethods]
impl Finished {
    /// Samples one run again from its seeds. Gives the names of its variables, and its chains.
    fn sample<'py>(
        &self,
        model: &str,
        setting: &str,
        replicate: usize,
        show: &Bound<'py, PyAny>,
    ) -> PyResult<(Vec<String>, Vec<Chain<'py>>)> {
        let (run, plan, control) = (self.find(model, setting, replicate)?, &self.plan, Control::default());
        let (count, recording) = (plan.chains_per_task(run), Recording { warmup: false, trace: true });
        let task = |first| plan.sample_chains(run, first..first + count, recording, &control);
        let all = || (0..plan.chains(run)).into_par_iter().step_by(count).map(task).collect::<Result<Vec<_>>>();
        let chains = attend(show, &self.pool, || control.stop(), |_| on_threads(self.threads, all)?)?;
        let chain = |sampled: crate::sampler::Sampled| {
            let statistics = PyDict::new(show.py());
            sampled.trace.iter().flatten().try_for_each(|(name, values)| statistics.set_item(name.column(), values))?;
            Ok((to_numpy(show.py(), &sampled.draws), statistics))
        };
        let names = plan.judged[run.model].names.to_vec();
        Ok((names, chains.into_iter().flatten().map(chain).collect::<PyResult<_>>()?))
    }
}

impl Finished {
    fn find(&self, model: &str, setting: &str, replicate: usize) -> Result<Run> {
        let place = |what, label, labels: Vec<&String>| {
            labels.iter().position(|own| *own == label).ok_or_else(|| Error::unknown(what, label, labels))
        };
        let Manifest { models, settings, pairs, .. } = &self.manifest;
        let places = (
            place("model", model, models.iter().map(|model| &model.label).collect())?,
            place("setting", setting, settings.iter().map(|setting| &setting.label).collect())?,
        );
        let index = pairs.iter().position(|pair| (pair.model, pair.setting) == places && pair.not_applicable.is_none());
        let (index, lengths) = index
            .and_then(|index| Some((index, pairs[index].lengths?)))
            .ok_or_else(|| Error::new(format!("`{setting}` was not run on `{model}`")))?;
        crate::support::error::require_count("replicate", replicate, 1, pairs[index].runs.len())?;
        Ok(Run { lengths, ..self.plan.run(index, replicate) })
    }
}
