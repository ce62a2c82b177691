//! A whole study in one call: run what is missing, judge it, and write the report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::draws::Draws;
use crate::plan::Plan;
use crate::ranking::{Comparison, Metric};
use crate::report::write_files;
use crate::run::{Event, Execution, Options};
use crate::study::Study;
use crate::support::error::{Error, Result};
use crate::support::files::Scratch;

/// A study that has been run, as far as it got.
#[derive(Debug)]
pub struct Benchmark {
    /// The verdicts and rankings.
    pub comparison: Comparison,
    /// The saved runs, and what was done now.
    pub execution: Execution,
    /// Holds the results of a study that was given no folder.
    _scratch: Option<Scratch>,
}

/// Runs `study`, and ranks its settings `by` one measure of efficiency.
///
/// With a `folder`, what is saved there is reused, and the summary, the tables and the report are written there.
/// Without one, nothing outlasts the result. `observe` hears how it goes.
pub fn run(
    study: Study,
    folder: Option<&Path>,
    by: Metric,
    options: &Options,
    observe: impl FnMut(Event),
) -> Result<Benchmark> {
    Benchmark::of(&Arc::new(Plan::new(study)?), folder, by, options, observe)
}

impl Benchmark {
    pub(crate) fn of(
        plan: &Arc<Plan>,
        folder: Option<&Path>,
        by: Metric,
        options: &Options,
        observe: impl FnMut(Event),
    ) -> Result<Self> {
        let (path, scratch) = folder_or_scratch(folder)?;
        let mut execution = plan.execute(&path, options, observe)?;
        let comparison = on_threads(options.threads, || Comparison::new(&execution.results, by))??;
        // A shard cannot know when the other shards are done.
        if folder.is_some() && options.shard.is_none() && execution.lock.is_some() {
            let written = write_files(&path, &execution.results, &comparison);
            execution.broken = execution.broken.or(written.err());
        }
        Ok(Self { comparison, execution, _scratch: scratch })
    }

    /// The draws of one `replicate`, from 1, of the setting and the model with these labels. They are there if
    /// [`Options::keep_draws`] asked for them and the run finished.
    pub fn draws(&self, model: &str, setting: &str, replicate: usize) -> Option<&Draws> {
        let manifest = &self.execution.results.manifest;
        let labels =
            |pair: &&crate::store::Pair| (&*manifest.models[pair.model].label, &*manifest.settings[pair.setting].label);
        let pair = manifest.pairs.iter().find(|pair| labels(pair) == (model, setting))?;
        self.execution.draws.get(pair.runs.get(replicate.checked_sub(1)?)?)
    }
}

/// The results `folder` or, without one, a temporary folder with what keeps it there.
pub(crate) fn folder_or_scratch(folder: Option<&Path>) -> Result<(PathBuf, Option<Scratch>)> {
    if let Some(folder) = folder {
        return Ok((folder.into(), None));
    }
    let temporary = std::env::temp_dir();
    let scratch = Scratch::new(&temporary).map_err(|cause| Error::unsaved("write to", &temporary, cause))?;
    Ok((scratch.path().into(), Some(scratch)))
}

/// Does `work`, and whatever it hands to rayon, on so many `threads`.
pub(crate) fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1)).build();
    Ok(pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?.install(work))
}
