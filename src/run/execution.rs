//! Does what is missing of a plan in a results folder.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::lengths::{self, Choice};
use super::scheduler::{Ended, Scheduler};
use super::{Event, Options, draws_files};
use crate::draws::Draws;
use crate::formats::names::listed;
use crate::plan::{Plan, Run, Shard};
use crate::sampler::Lengths;
use crate::sampler::Recording;
use crate::store::{Archive, Folder, Lock, Manifest, Results, RunId, Status};
use crate::support::error::{Blame, Error, Result};
use crate::support::files::remove_leftovers;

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
    /// Each run's draws, with [`Options::keep_draws`].
    pub draws: HashMap<RunId, Draws>,
    /// What the user should know about the runs that were reused.
    pub notes: Vec<String>,
    /// Why some runs could not be saved, if any could not.
    pub broken: Option<Error>,
    /// `None` if the wait for another process was interrupted.
    pub(crate) lock: Option<Lock>,
}

/// A plan at work in a folder.
struct Executor<'a> {
    plan: &'a Arc<Plan>,
    options: &'a Options,
    folder: Folder,
    /// The plan's, with the lengths that have been chosen.
    manifest: Manifest,
    archive: Archive,
    draws: HashMap<RunId, Draws>,
    /// The pilots that were run now, which `--retry` does not run again.
    tried: HashSet<(RunId, Lengths)>,
    /// The files that changed while the study ran.
    changed: BTreeSet<PathBuf>,
}

impl Plan {
    /// Runs what is missing from the results folder at `path`, and tells `observe` how it goes.
    pub fn execute(
        self: &Arc<Self>,
        path: impl AsRef<Path>,
        options: &Options,
        mut observe: impl FnMut(Event),
    ) -> Result<Execution> {
        self.require_memory(options.memory, options.recording())?;
        let folder = Folder::create(path.as_ref())?;
        let lock = wait_for_lock(&folder, options, &mut observe)?;
        let mut executor = Executor::new(self, folder, options)?;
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
        let (mut reused, mut finished, mut broken) = (Vec::new(), 0, None);
        if lock.is_some() {
            let mut scheduler = Scheduler::new(&executor.folder, options)?;
            executor.prepare(&share, &mut scheduler)?;
            executor.choose_lengths(&share, &mut scheduler, &mut observe)?;
            let pending: Vec<Run>;
            (pending, reused) =
                share.iter().filter_map(|&run| executor.sized(run)).partition(|&run| executor.is_pending(run));
            observe(Event::Started { total: pending.len() });
            pending.into_iter().for_each(|run| scheduler.submit(self, run));
            while let Some((run, ended)) = scheduler.next(&mut observe) {
                finished += usize::from(executor.keep(run, ended));
            }
            broken = scheduler.finish().or_else(|| executor.change_error());
        }
        let Executor { manifest, archive, draws, .. } = executor;
        let (results, notes) = (Results::new(manifest, archive), self.reuse_notes(&reused));
        Ok(Execution { results, share, reused: reused.len(), finished, draws, notes, broken, lock })
    }

    /// For each of [`Self::runs`], whether executing the plan in `folder` would have to do it.
    pub(crate) fn pending(self: &Arc<Self>, folder: &Folder, options: &Options) -> Result<Vec<bool>> {
        let executor = Executor::with_saved_pilots(self, folder, options)?;
        Ok(self.runs.iter().map(|&run| executor.sized(run).is_none_or(|run| executor.is_pending(run))).collect())
    }

    /// Saves the manifest in `folder` ahead of any run, with the lengths that saved pilots have chosen.
    pub(crate) fn save_manifest(self: &Arc<Self>, folder: &Folder) -> Result<()> {
        let options = Options::default();
        let mut executor = Executor::with_saved_pilots(self, folder, &options)?;
        self.add_joint_truths(&mut executor.manifest, options.memory);
        folder.write_manifest(&executor.manifest)
    }

    /// Says where the `reused` runs rest on more than the harness can see.
    fn reuse_notes(&self, reused: &[Run]) -> Vec<String> {
        let labels = |wanted: fn(&crate::study::Setting) -> bool| {
            let settings = BTreeSet::from_iter(reused.iter().map(|run| run.setting)).into_iter();
            Vec::from_iter(
                settings
                    .map(|index| &self.study.settings[index])
                    .filter(|setting| wanted(setting))
                    .map(|setting| &setting.entry.label),
            )
        };
        let blind_spots = [
            (
                labels(|setting| setting.entry.kind == "command"),
                "an installed package, an environment variable or a file that a script opens",
            ),
            (
                labels(|setting| setting.entry.kind == crate::worker::KIND),
                "a file that the function opens while it runs",
            ),
            (labels(|setting| setting.entry.is_users()), "data that the sampler's own code holds"),
        ];
        let note = |(labels, what): (Vec<&String>, &str)| {
            (!labels.is_empty()).then(|| {
                format!(
                    "reused runs of {} would not show a change in {what}; --fresh measures them again",
                    listed(&labels)
                )
            })
        };
        blind_spots.into_iter().filter_map(note).collect()
    }
}

impl<'a> Executor<'a> {
    fn new(plan: &'a Arc<Plan>, folder: Folder, options: &'a Options) -> Result<Self> {
        let wanted = HashSet::<RunId>::from_iter(plan.manifest.run_ids());
        let archive = Archive::read(std::slice::from_ref(&folder), |id| wanted.contains(&id))?;
        Ok(Self {
            plan,
            options,
            folder,
            manifest: plan.manifest.clone(),
            archive,
            draws: HashMap::new(),
            tried: HashSet::new(),
            changed: BTreeSet::new(),
        })
    }

    /// One that runs nothing, and knows the lengths that the pilots in `folder` settle.
    fn with_saved_pilots(plan: &'a Arc<Plan>, folder: &Folder, options: &'a Options) -> Result<Self> {
        let mut executor = Self::new(plan, folder.clone(), options)?;
        plan.open_rivals().iter().try_for_each(|rivals| executor.advance(rivals).map(drop))?;
        Ok(executor)
    }

    /// Clears away what killed processes left, retires what is to be measured afresh, and saves the manifest.
    fn prepare(&mut self, share: &[Run], scheduler: &mut Scheduler) -> Result<()> {
        self.folder.remove_leftovers();
        if self.plan.study.settings.iter().any(|setting| setting.sampler.is_outside()) {
            remove_leftovers(&std::env::temp_dir());
        }
        if self.options.fresh {
            let pairs = HashSet::<usize>::from_iter(share.iter().map(|run| run.pair));
            let pilots = pairs.into_iter().map(|pair| self.plan.pilot_id(pair));
            let ids = Vec::from_iter(share.iter().map(|run| run.id).chain(pilots));
            ids.iter().for_each(|&id| self.folder.chains(id).discard());
            scheduler.writer.retire(&Vec::from_iter(ids.into_iter().flat_map(|id| self.archive.remove(id))))?;
        }
        scheduler.pool.install(|| self.plan.add_joint_truths(&mut self.manifest, self.options.memory));
        self.folder.write_manifest(&self.manifest)
    }

    /// Runs pilots until the lengths of `share` are chosen, or the study is stopped.
    fn choose_lengths(
        &mut self,
        share: &[Run],
        scheduler: &mut Scheduler,
        observe: &mut dyn FnMut(Event),
    ) -> Result<()> {
        let own = HashSet::<usize>::from_iter(share.iter().map(|run| run.pair));
        let mut groups = self.plan.open_rivals();
        groups.retain(|rivals| rivals.iter().any(|pair| own.contains(pair)));
        let group_of: HashMap<usize, usize> =
            (0..).zip(&groups).flat_map(|(group, rivals)| rivals.iter().map(move |&pair| (pair, group))).collect();
        let (mut outstanding, mut ready) = (vec![0; groups.len()], Vec::from_iter(0..groups.len()));
        let mut is_announced = false;
        loop {
            for group in ready.drain(..) {
                let pilots = self.advance(&groups[group])?;
                outstanding[group] = pilots.len();
                if !pilots.is_empty() && !std::mem::replace(&mut is_announced, true) {
                    observe(Event::Piloting);
                }
                pilots.into_iter().for_each(|pilot| scheduler.submit(self.plan, pilot));
            }
            let Some((pilot, ended)) = scheduler.next(observe) else { break };
            self.tried.insert((pilot.id, pilot.lengths));
            let group = group_of[&pilot.pair];
            // Without a pilot that went stale, its rivals' lengths stay open, and their runs missing.
            outstanding[group] -= usize::from(self.keep(pilot, ended));
            ready.extend((outstanding[group] == 0).then_some(group));
        }
        if groups.is_empty() { Ok(()) } else { self.folder.write_manifest(&self.manifest) }
    }

    /// Sets the lengths of the pairs `rivals` if their pilots are saved, or else gives the pilots to run next.
    fn advance(&mut self, rivals: &[usize]) -> Result<Vec<Run>> {
        let (plan, options) = (self.plan, self.options);
        let find = |run: Run| {
            let saved =
                self.archive.find(run.id, Some(run.lengths), plan.manifest.settings[run.setting].timeout_seconds)?;
            (saved.record.outcome.is_ok() || !options.retry || self.tried.contains(&(run.id, run.lengths)))
                .then_some(saved)
        };
        let fits = |run: Run| plan.memory(Run { replicate: 1, ..run }, 1, Recording::default()) <= options.memory;
        match lengths::choose(plan, rivals, find, fits)? {
            Choice::Pilots(pilots) => Ok(pilots),
            Choice::Factors(factors) => {
                for (&pair, factor) in rivals.iter().zip(factors) {
                    self.manifest.pairs[pair].lengths = Some(plan.pilot(pair, factor).lengths);
                }
                Ok(Vec::new())
            }
        }
    }

    /// `run` with its lengths, once they are chosen.
    fn sized(&self, run: Run) -> Option<Run> {
        Some(Run { lengths: self.manifest.pairs[run.pair].lengths?, ..run })
    }

    fn is_pending(&self, run: Run) -> bool {
        let (setting, options) = (&self.manifest.settings[run.setting], self.options);
        match self.archive.find(run.id, Some(run.lengths), setting.timeout_seconds).map(|saved| saved.record.status()) {
            None => true,
            Some(Status::Done) => {
                options.keep_draws
                    || !draws_files::are_saved(run, self.plan.chains(run), &self.archive, &self.folder, options)
            }
            Some(_) => options.retry,
        }
    }

    /// Takes note of how `run` ended, and says whether it was saved.
    fn keep(&mut self, run: Run, ended: Ended) -> bool {
        match ended {
            Ended::Saved(saved, draws) => {
                self.archive.add(*saved);
                self.draws.extend(draws.map(|draws| (run.id, draws)));
                true
            }
            Ended::Stale(path) => {
                self.changed.insert(path);
                false
            }
        }
    }

    fn change_error(&self) -> Option<Error> {
        let files = Vec::from_iter(self.changed.iter().map(|path| path.display().to_string()));
        let problem =
            format!("{} changed while the study ran, so the runs that needed it since were not saved", listed(&files));
        let fix = "run the study again, and keep files that a program writes out of its command";
        (!files.is_empty()).then(|| Error::new(problem).fix(fix).blaming(Blame::Machine))
    }
}

/// Gives no lock if the wait was interrupted.
pub fn wait_for_lock(folder: &Folder, options: &Options, observe: &mut impl FnMut(Event)) -> Result<Option<Lock>> {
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
