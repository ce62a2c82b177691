//! Runs rounds of trials in a results folder, and keeps account of what they cost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::plan::Plan;
use crate::run::scheduler::{Ended, Scheduler};
use crate::run::{Event, Options};
use crate::store::{Archive, Failure, Folder, Lock, Saved};
use crate::support::clock::process_seconds;
use crate::support::error::{Blame, Error, Result};
use crate::support::files::write_atomically;

/// The CPU time that has been spent.
///
/// What each round cost is saved. A search that is continued charges the same again for the rounds that it reuses, so it
/// makes the same decisions and arrives where it stopped.
pub struct Account {
    path: PathBuf,
    rounds: BTreeMap<String, f64>,
    /// The cost of the rounds that have ended.
    pub spent: f64,
    /// The process's clock when the last one did.
    since: f64,
}

impl Account {
    pub fn open(folder: &Folder) -> Self {
        let path = folder.saved().join("tuning.json");
        // Without it, reused trials are charged what their chains took.
        let rounds = std::fs::read(&path).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        Self { path, rounds, spent: 0.0, since: process_seconds() }
    }

    /// What has been spent, with the round that is under way.
    pub fn so_far(&self) -> f64 {
        self.spent + process_seconds() - self.since
    }

    /// Ends the round that ran `plan`, and gives its cost. Its runs took so many seconds `elsewhere`: in other
    /// processes, or in an earlier one.
    pub fn charge(&mut self, plan: &Plan, elsewhere: f64) -> Result<f64> {
        let key = blake3::hash(format!("{:?}", plan.runs()).as_bytes()).to_hex()[..16].to_string();
        let (measured, is_new) = (self.so_far() - self.spent + elsewhere, !self.rounds.contains_key(&key));
        let cost = *self.rounds.entry(key).or_insert(measured);
        (self.spent, self.since) = (self.spent + cost, process_seconds());
        if is_new {
            write_atomically(&self.path, |file| Ok(serde_json::to_writer(file, &self.rounds)?))?;
        }
        Ok(cost)
    }
}

/// About the CPU seconds that the chains of `saved` took, where so many run at once.
pub fn seconds_taken(saved: &Saved, at_once: usize) -> f64 {
    match &saved.record.outcome {
        Ok(measures) => measures.seconds_taken(),
        Err(Failure::Timeout { allowed, .. }) => allowed * at_once as f64,
        Err(_) => 0.0,
    }
}

/// A results folder that is open for trials.
pub struct Trials {
    pub archive: Archive,
    scheduler: Scheduler,
    threads: usize,
    _lock: Lock,
}

impl Trials {
    /// Gives `None` if the wait for another process was interrupted.
    pub fn open(folder: &Folder, options: &Options, observe: &mut impl FnMut(Event)) -> Result<Option<Self>> {
        let Some(lock) = crate::run::wait_for_lock(folder, options, observe)? else { return Ok(None) };
        folder.remove_leftovers();
        let archive = Archive::read(std::slice::from_ref(folder), |_| true)?;
        Ok(Some(Self { archive, scheduler: Scheduler::new(folder, options)?, threads: options.threads, _lock: lock }))
    }

    /// The record of the trial of `plan` that the setting with this index has.
    pub fn find(&self, plan: &Plan, setting: usize) -> Option<&Saved> {
        let run = plan.runs().iter().find(|run| run.setting == setting)?;
        self.archive.find(run.id, Some(run.lengths), plan.manifest.settings[setting].timeout_seconds)
    }

    /// Runs what is missing of `plan`, and gives what it cost; `None` if it was stopped first.
    pub fn run(&mut self, plan: &Arc<Plan>, account: &mut Account, mut tick: impl FnMut(f64)) -> Result<Option<f64>> {
        let reused = Vec::from_iter(plan.runs().iter().map(|run| self.find(plan, run.setting).is_some()));
        let missing = plan.runs().iter().zip(&reused).filter(|(_, is_reused)| !**is_reused);
        missing.for_each(|(&run, _)| self.scheduler.submit(plan, run));
        while let Some((_, ended)) = self.scheduler.next(&mut |_| tick(account.so_far())) {
            match ended {
                Ended::Saved(saved, _) => self.archive.add(*saved),
                Ended::Stale(path) => {
                    let error = Error::new("this changed during the search").fix("run the command again");
                    return Err(error.in_file(path).blaming(Blame::Machine));
                }
            }
        }
        let elsewhere = plan.runs().iter().zip(reused).map(|(run, is_reused)| {
            let (saved, setting) = (self.find(plan, run.setting)?, &plan.study.settings[run.setting]);
            let is_elsewhere = is_reused || plan.starts_programs(*run);
            Some(if is_elsewhere { seconds_taken(saved, self.threads.min(setting.run.chains)) } else { 0.0 })
        });
        elsewhere.sum::<Option<f64>>().map(|elsewhere| account.charge(plan, elsewhere)).transpose()
    }

    /// Syncs what is saved, and lets other processes in.
    pub fn close(self) -> Result<()> {
        self.scheduler.finish().map_or(Ok(()), Err)
    }
}
