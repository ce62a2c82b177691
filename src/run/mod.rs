//! Executes a plan: what is missing from a results folder is run on a thread pool and saved.

mod analysis;
mod burn_in;
pub(crate) mod curve;
mod flight;
mod schedule;

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use crate::formats::{ChainTimes, DrawsFormat, draws_paths, write_draws};
use crate::plan::{Plan, Run, Shard};
use crate::store::{Folder, Lock, Record, Results, Status};
use crate::study::Setting;
use crate::support::error::{Error, Result};
use crate::support::machine::{self, Host};
use analysis::Chains;

/// How the names of the pool's threads start.
pub(crate) const WORKER: &str = "mcmcbench-";

/// How to execute a plan. None of this changes a run's draws.
#[derive(Debug, Clone)]
pub struct Options {
    /// The size of the thread pool; by default, the cores that the process may use.
    pub threads: usize,
    /// The bytes that runs may take together.
    pub memory: f64,
    /// The format in which to save draws, if they are wanted.
    pub save_draws: Option<DrawsFormat>,
    /// Whether saved draws include the start and the warm-up.
    pub save_warmup: bool,
    /// Whether to run again what is already saved.
    pub fresh: bool,
    /// Whether to run again what failed or timed out.
    pub retry: bool,
    /// The share of the runs to do, if not all.
    pub shard: Option<Shard>,
    /// A chain that took at least this long is saved without waiting for the rest of its run.
    pub save_chains_after: Duration,
    /// Set this to end the study early. What is finished stays saved.
    pub interrupt: Arc<AtomicBool>,
}

impl Options {
    pub(crate) const SAVE_CHAINS_AFTER: Duration = Duration::from_secs(30);
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: machine::cores(),
            memory: machine::default_memory(),
            save_draws: None,
            save_warmup: false,
            fresh: false,
            retry: false,
            shard: None,
            save_chains_after: Self::SAVE_CHAINS_AFTER,
            interrupt: Arc::default(),
        }
    }
}

/// What happens while a plan is executed.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// Another process is using the folder.
    Waiting,
    /// The saved runs have been read.
    Started {
        /// The runs to do.
        total: usize,
    },
    /// Time has passed.
    Progress {
        /// The runs finished.
        done: usize,
        /// The runs to do in all.
        total: usize,
        /// The runs under way, each with the share of it that is done.
        running: &'a [(Run, f64)],
    },
}

/// The outcome of executing a plan. Other processes are kept out of the folder until it is dropped.
#[derive(Debug)]
pub struct Execution {
    /// All saved runs of the study.
    pub results: Results,
    /// The runs that were this execution's to do, saved already or not.
    pub share: Vec<Run>,
    /// How many of those were already saved.
    pub reused: usize,
    /// How many were run now.
    pub finished: usize,
    /// Why no more could be saved, if it ended for that reason.
    pub broken: Option<Error>,
    /// `None` if the wait for another process was interrupted.
    pub(crate) lock: Option<Lock>,
}

impl Plan {
    /// Runs what is missing from the results folder at `path`, and tells `observe` how it goes.
    pub fn execute(
        self: &Arc<Self>,
        path: impl AsRef<Path>,
        options: &Options,
        mut observe: impl FnMut(Event),
    ) -> Result<Execution> {
        self.require_memory(options.memory, options.save_warmup)?;
        let folder = Folder::create(path.as_ref())?;
        let lock = wait_for_lock(&folder, options, &mut observe)?;
        if lock.is_some() {
            folder.write_manifest(&self.manifest)?;
        }
        let mut results = Results::read(self.manifest.clone(), std::slice::from_ref(&folder))?;
        let share = match options.shard {
            Some(Shard { index, count }) => self
                .runs
                .iter()
                .zip(self.shards(count))
                .filter(|(_, shard)| *shard == index)
                .map(|(run, _)| *run)
                .collect(),
            None => self.runs.clone(),
        };
        let is_pending = |run: &Run| self.is_pending(*run, &results, &folder, options);
        let pending: std::collections::VecDeque<Run> = share.iter().copied().filter(is_pending).collect();
        let (reused, mut finished, mut broken) = (share.len() - pending.len(), 0, None);
        observe(Event::Started { total: pending.len() });
        if !pending.is_empty() && lock.is_some() {
            // A record that is about to be replaced must not stand in for its replacement.
            pending.iter().for_each(|run| drop(results.runs.remove(&run.id)));
            let options = Options { threads: options.threads.max(1), ..options.clone() };
            let shared = Arc::new(Shared { plan: self.clone(), host: Host::current(options.threads), options, folder });
            let keep = |saved: crate::store::Saved| {
                results.runs.insert(saved.record.id, saved);
                finished += 1;
            };
            broken = schedule::schedule(&shared, pending, &mut observe, keep).err();
        }
        Ok(Execution { results, share, reused, finished, broken, lock })
    }

    /// Whether `run` has to be done, given the `results` in `folder`.
    pub(crate) fn is_pending(&self, run: Run, results: &Results, folder: &Folder, options: &Options) -> bool {
        results.get(run.id).is_none_or(|saved| !self.can_reuse(run, &saved.record, folder, options))
    }

    /// Whether `record` is what running `run` under `options` would give.
    fn can_reuse(&self, run: Run, record: &Record, folder: &Folder, options: &Options) -> bool {
        let setting = &self.study.settings[run.setting].run;
        let allowed = setting.timeout_seconds.unwrap_or(f64::INFINITY);
        let has_draws = |format| {
            let is_whole = |path: &Path| {
                let size = fs::metadata(path).map(|file| file.len()).ok();
                record.draws_files.iter().any(|(name, written)| path.ends_with(name) && size == Some(*written))
            };
            let paths = draws_paths(format, &folder.draws(), &run.id.to_string(), setting.chains);
            record.draws_have_warmup == options.save_warmup && paths.iter().all(|path| is_whole(path))
        };
        !options.fresh
            && match record.status {
                Status::Done => record.longest_chain_seconds <= allowed && options.save_draws.is_none_or(has_draws),
                Status::Timeout => !options.retry && allowed <= record.longest_chain_seconds,
                Status::Failed | Status::NotApplicable => !options.retry,
            }
    }
}

/// Gives no lock if the wait was interrupted.
fn wait_for_lock(folder: &Folder, options: &Options, observe: &mut impl FnMut(Event)) -> Result<Option<Lock>> {
    let mut lock = folder.try_lock(options.shard.is_some())?;
    if lock.is_none() {
        observe(Event::Waiting);
    }
    while lock.is_none() && !options.interrupt.load(SeqCst) {
        std::thread::sleep(Duration::from_millis(50));
        lock = folder.try_lock(options.shard.is_some())?;
    }
    Ok(lock)
}

/// What every task of one execution needs.
struct Shared {
    plan: Arc<Plan>,
    options: Options,
    folder: Folder,
    host: Host,
}

impl Shared {
    fn setting(&self, run: Run) -> &Setting {
        &self.plan.study.settings[run.setting]
    }

    /// A record of `run` with nothing measured yet.
    fn record(&self, run: Run) -> Record {
        Record {
            id: run.id,
            saved_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            host: self.host.clone(),
            status: Status::Done,
            error: None,
            longest_chain_seconds: 0.0,
            measures: None,
            draws_files: Vec::new(),
            draws_have_warmup: self.options.save_warmup,
        }
    }

    /// Writes the draws if they are wanted, and gives the files' names and sizes.
    fn save_draws(&self, chains: &Chains) -> Result<Vec<(String, u64)>> {
        let Some(format) = self.options.save_draws else { return Ok(Vec::new()) };
        let (folder, stem) = (self.folder.draws(), chains.run.id.to_string());
        fs::create_dir_all(&folder).map_err(|cause| Error::io("create", &folder, cause))?;
        let time = |stats: &crate::sampler::ChainStats| ChainTimes {
            warmup: stats.warmup.map_or(0.0, |warmup| warmup.cpu),
            sampling: stats.sampling.cpu,
        };
        let leading = (self.options.save_warmup && chains.warmup.iter().all(|rows| rows.rows() > 0))
            .then_some(&chains.warmup[..]);
        write_draws(
            format,
            &folder,
            &stem,
            &chains.draws,
            leading,
            &chains.stats.iter().map(time).collect::<Vec<_>>(),
        )?;
        let describe = |path: std::path::PathBuf| {
            let size = fs::metadata(&path).map_err(|cause| Error::io("read", &path, cause))?.len();
            Ok((path.file_name().unwrap_or_default().to_string_lossy().into(), size))
        };
        draws_paths(format, &folder, &stem, chains.stats.len()).into_iter().map(describe).collect()
    }
}
