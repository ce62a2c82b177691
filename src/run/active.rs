//! One run on the thread pool: its chains, then its variables, then its record.
//!
//! No task ever waits for another; the last to finish a stage starts the next. A waiting rayon worker
//! would steal other work, and a finished run could then sit unsaved behind someone else's long chain.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use super::analysis::{Analysed, Chains};
use super::{Options, draws_files};
use crate::draws::Draws;
use crate::measure::{Details, Measures};
use crate::model::{Control, Lease};
use crate::plan::{Plan, Run};
use crate::sampler::{Recording, Sampled};
use crate::store::{Failure, Folder, LogLine, Record, SavedChains};
use crate::study::Setting;
use crate::support::error::{Blame, Error, Result};
use crate::support::machine::Host;
use crate::support::sync::lock;

/// A chain during which a file was saved again, with the same content, is tried this often in all.
const TRIES: usize = 3;

/// What every task of one execution needs.
pub struct Shared {
    pub options: Options,
    pub folder: Folder,
    pub host: Host,
    pub sitting: f64,
}

/// How a run ends.
pub enum End {
    /// It has an outcome, good or bad, and its draws if they are wanted.
    Finished(Box<Record>, LogLine, Option<Draws>),
    Interrupted,
    /// This file changed after the study was read, so the run would be saved under the wrong identity.
    Stale(PathBuf),
    /// Results cannot be saved, so the study must stop.
    Broken(Error),
}

/// Why a run's chains were stopped.
enum Stop {
    Failed(Failure),
    Stale(PathBuf),
    Broken(Error),
}

/// A run that has been admitted.
pub struct ActiveRun {
    pub plan: Arc<Plan>,
    pub run: Run,
    pub memory: f64,
    shared: Arc<Shared>,
    ends: Sender<(Run, End)>,
    /// One for each task that takes chains in turn.
    workers: Vec<Worker>,
    saved_chains: Option<SavedChains>,
    lease: Mutex<Lease>,
    next_chain: AtomicUsize,
    finished_chains: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct Worker {
    control: Control,
    /// The chain that is running, and since when.
    running: Mutex<Option<(usize, Instant)>>,
}

#[derive(Default)]
struct State {
    /// The tasks of this stage that have ended.
    ended: usize,
    chains: Vec<(usize, Sampled)>,
    variables: Vec<(usize, Analysed)>,
    span: Option<(Instant, Instant)>,
    longest_chain: f64,
    /// Where a reused chain ran, if that was not here.
    other_host: Option<Host>,
    stop: Option<Stop>,
}

/// The chains of a run, while their variables are taken in turn.
struct Analysis {
    chains: Chains,
    next_variable: AtomicUsize,
}

impl ActiveRun {
    /// A run that is to be spread over so many `threads`, and that tells `ends` when it ends.
    pub fn new(plan: Arc<Plan>, run: Run, threads: usize, shared: &Arc<Shared>, ends: Sender<(Run, End)>) -> Self {
        Self {
            memory: plan.memory(run, threads, shared.options.recording()),
            lease: plan.study.models[run.model].planned.lease().into(),
            plan,
            run,
            shared: shared.clone(),
            ends,
            workers: (0..threads).map(|_| Worker::default()).collect(),
            saved_chains: Some(shared.folder.chains(run.id)).filter(SavedChains::exist),
            next_chain: AtomicUsize::new(0),
            finished_chains: AtomicUsize::new(0),
            state: Mutex::default(),
        }
    }

    /// Queues the chains on `pool`.
    pub fn start(self: &Arc<Self>, pool: &rayon::ThreadPool) {
        for worker in 0..self.chain_tasks() {
            let active = self.clone();
            pool.spawn(move || active.take_chains(worker));
        }
    }

    /// The share of the run's iterations that is done.
    pub fn progress(&self) -> f64 {
        let running = self.workers.iter().map(|worker| worker.control.iterations()).sum::<usize>();
        let running =
            (running * self.plan.chains_per_task(self.run)) as f64 / self.run.lengths.iterations().max(1) as f64;
        (self.finished_chains.load(SeqCst) as f64 + running) / self.plan.chains(self.run) as f64
    }

    /// Stops the run if a chain has run out of time.
    pub fn enforce_timeout(&self) {
        for worker in &self.workers {
            let running = *lock(&worker.running);
            running.inspect(|(chain, since)| self.check_time(*chain, since.elapsed()));
        }
    }

    pub fn interrupt(&self) {
        self.workers.iter().for_each(|worker| worker.control.stop());
    }

    fn setting(&self) -> &Setting {
        &self.plan.study.settings[self.run.setting]
    }

    fn chain_tasks(&self) -> usize {
        self.workers.len().min(self.plan.chains(self.run) / self.plan.chains_per_task(self.run))
    }

    fn is_stopped(&self) -> bool {
        self.workers[0].control.is_stopped()
    }

    fn check_time(&self, chain: usize, elapsed: Duration) {
        if let Some(allowed) = self.setting().run.timeout_seconds.filter(|&allowed| elapsed.as_secs_f64() > allowed) {
            self.stop(Stop::Failed(Failure::Timeout { chain: chain + 1, allowed, said: String::new() }));
        }
    }

    /// Stops the other chains. A failure after a stop is its echo, but any other reason holds.
    fn stop(&self, reason: Stop) {
        let mut state = lock(&self.state);
        let is_echo = self.is_stopped() || self.shared.options.interrupt.load(SeqCst);
        if !(is_echo && matches!(reason, Stop::Failed(_))) {
            state.stop = Some(reason);
        }
        self.interrupt();
    }

    /// Stops the run for an `error` in one `chain`, or in none.
    fn fail(&self, chain: Option<usize>, error: Error) {
        let chain = chain.map(|chain| chain + 1);
        if let Some(Stop::Failed(Failure::Timeout { chain: late, said, .. })) = &mut lock(&self.state).stop
            && Some(*late) == chain
        {
            *said = error.quote().into();
        }
        self.stop(match error.blame() {
            Blame::Input => Stop::Failed(Failure::Error { chain, message: error.to_string() }),
            Blame::Machine | Blame::TemporaryDisk => Stop::Broken(error),
        });
    }

    /// Says that a task has ended, and whether it was the last of `tasks`.
    fn is_last_of(&self, tasks: usize) -> bool {
        let mut state = lock(&self.state);
        state.ended = (state.ended + 1) % tasks;
        state.ended == 0
    }

    fn take_chains(self: Arc<Self>, worker: usize) {
        let (chains, count) = (self.plan.chains(self.run), self.plan.chains_per_task(self.run));
        let next =
            || Some(self.next_chain.fetch_add(count, SeqCst)).filter(|&chain| chain < chains && !self.is_stopped());
        for chain in std::iter::from_fn(next) {
            match guarded(|| self.load_or_sample(&(chain..chain + count), &self.workers[worker])) {
                Ok(sampled) => lock(&self.state).chains.extend((chain..).zip(sampled)),
                Err(error) => self.fail(Some(chain), error),
            }
            self.workers[worker].control.report(0);
            self.finished_chains.fetch_add(count, SeqCst);
        }
        if self.is_last_of(self.chain_tasks()) {
            self.start_analysis();
        }
    }

    fn recording(&self) -> Recording {
        if self.run.is_pilot() { Recording::default() } else { self.shared.options.recording() }
    }

    /// The saved `chains` and their time, if all of them are there with all that is wanted.
    fn load(&self, chains: &Range<usize>) -> Option<(Vec<Sampled>, Duration)> {
        let (saved, Recording { warmup, trace }) = (self.saved_chains.as_ref()?, self.recording());
        let has_all = |sampled: &Sampled| (!warmup || sampled.warmup.rows() > 0) && (!trace || sampled.trace.is_some());
        let load = |chain| saved.load(chain, self.run.lengths).filter(|(sampled, ..)| has_all(sampled));
        let loaded = chains.clone().map(load).collect::<Option<Vec<_>>>()?;
        let (_, seconds, host) = &loaded[0];
        // Chains that were run together share their time. Any others are from different tries, and no one ensemble.
        if loaded.iter().any(|(_, own, _)| own != seconds) {
            return None;
        }
        if *host != self.shared.host {
            lock(&self.state).other_host = Some(host.clone());
        }
        let elapsed = Duration::from_secs_f64(*seconds);
        Some((loaded.into_iter().map(|(sampled, ..)| sampled).collect(), elapsed))
    }

    fn load_or_sample(&self, chains: &Range<usize>, worker: &Worker) -> Result<Vec<Sampled>> {
        let Shared { options, folder, host, .. } = &*self.shared;
        let (sampled, elapsed) = match self.load(chains) {
            Some(loaded) => loaded,
            None => {
                let (sampled, elapsed) = self.sample_unchanged(chains, worker)?;
                if elapsed >= options.save_chains_after && !self.is_stopped() {
                    let saved = folder.chains(self.run.id);
                    for (chain, sampled) in chains.clone().zip(&sampled) {
                        saved.save(chain, self.run.lengths, sampled, elapsed.as_secs_f64(), host)?;
                    }
                }
                (sampled, elapsed)
            }
        };
        self.check_time(chains.start, elapsed);
        let longest = &mut lock(&self.state).longest_chain;
        *longest = longest.max(elapsed.as_secs_f64());
        Ok(sampled)
    }

    /// Samples `chains` with the files that the run's identity was made from, or stops the run as stale.
    fn sample_unchanged(&self, chains: &Range<usize>, worker: &Worker) -> Result<(Vec<Sampled>, Duration)> {
        let files = self.plan.watched(self.run);
        let stamps = || Vec::from_iter(files.iter().map(|file| file.verify()));
        let (mut before, mut suspect) = (stamps(), 0);
        for _ in 0..TRIES {
            if let Some(changed) = before.iter().position(Option::is_none) {
                suspect = changed;
                break;
            }
            let outcome = self.sample_on_a_free_disk(chains, worker);
            // An edit that was undone while the chain ran leaves the content as it was, but not the stamp.
            let after = stamps();
            match before.iter().zip(&after).position(|(before, after)| before != after) {
                None => return outcome,
                Some(touched) => (before, suspect) = (after, touched),
            }
        }
        self.stop(Stop::Stale(files[suspect].path.clone()));
        Err(Error::new("the chain was stopped"))
    }

    /// Tries again in the results folder if the temporary disk is full.
    fn sample_on_a_free_disk(&self, chains: &Range<usize>, worker: &Worker) -> Result<(Vec<Sampled>, Duration)> {
        self.sample(chains, worker, &std::env::temp_dir()).or_else(|error| match error.blame() {
            Blame::TemporaryDisk => {
                self.sample(chains, worker, &self.shared.folder.saved()).map_err(|error| match error.blame() {
                    Blame::TemporaryDisk => error.fix("make room or set TMPDIR, and run the same command again"),
                    _ => error,
                })
            }
            _ => Err(error),
        })
    }

    fn sample(&self, chains: &Range<usize>, worker: &Worker, scratch: &Path) -> Result<(Vec<Sampled>, Duration)> {
        // Loading is no part of the chain's time.
        let lease = lock(&self.lease).clone();
        lease.load()?;
        let reserved = self.plan.reserve(self.run, &worker.control)?;
        let start = Instant::now();
        *lock(&worker.running) = Some((chains.start, start));
        let sampled =
            self.plan.sample_in(scratch, reserved, self.run, chains.clone(), self.recording(), &worker.control);
        *lock(&worker.running) = None;
        let end = Instant::now();
        let span = &mut lock(&self.state).span;
        *span = Some(span.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
        Ok((sampled?, end - start))
    }

    fn start_analysis(self: Arc<Self>) {
        let mut sampled = std::mem::take(&mut lock(&self.state).chains);
        if self.is_stopped() {
            return self.end(None);
        }
        sampled.sort_unstable_by_key(|(chain, _)| *chain);
        let chains = guarded(|| Ok(Chains::new(&self.plan, self.run, sampled.into_iter().map(|(_, sampled)| sampled))));
        let analysis = match chains {
            Ok(chains) => Arc::new(Analysis { chains, next_variable: AtomicUsize::new(0) }),
            Err(error) => {
                self.fail(None, Error::new(format!("the sampler's draws have the wrong shape: {error}")));
                return self.end(None);
            }
        };
        let tasks = self.workers.len().min(analysis.chains.draws.names().len());
        // Tasks queued by a worker come before those of runs that have not started.
        for analysis in std::iter::repeat_n(analysis, tasks) {
            let active = self.clone();
            rayon::spawn(move || active.take_variables(analysis));
        }
    }

    fn take_variables(&self, analysis: Arc<Analysis>) {
        let Analysis { chains, next_variable } = &*analysis;
        let next = || {
            Some(next_variable.fetch_add(1, SeqCst))
                .filter(|&index| index < chains.draws.names().len() && !self.is_stopped())
        };
        match guarded(|| {
            Ok(Vec::from_iter(std::iter::from_fn(next).map(|index| (index, chains.analyse(&self.plan, index)))))
        }) {
            Ok(analysed) => lock(&self.state).variables.extend(analysed),
            Err(error) => self.fail(None, error.at("diagnostics")),
        }
        if let Some(Analysis { chains, .. }) = Arc::into_inner(analysis) {
            // The chains' memory goes before the scheduler hears that it is free.
            let end = (!self.is_stopped())
                .then(|| guarded(|| self.conclude(chains)).map_err(|error| self.fail(None, error)).ok());
            // Once it is stopped, the density rejects every point, so the last measurements may be wrong.
            self.end(end.flatten().filter(|_| !self.is_stopped()));
        }
    }

    fn conclude(&self, chains: Chains) -> Result<End> {
        let State { mut variables, span, longest_chain, other_host, .. } = std::mem::take(&mut *lock(&self.state));
        variables.sort_unstable_by_key(|(index, _)| *index);
        let variables = variables.into_iter().map(|(_, analysed)| analysed).collect();
        let wall_seconds = span.map_or(0.0, |(first, last)| (last - first).as_secs_f64()).max(longest_chain);
        let mut measured = chains.measure(&self.plan, variables, wall_seconds, &self.workers[0].control);
        let digest = chains.digest(&self.plan, &measured);
        let elsewhere =
            other_host.map(|host| format!("some chains were timed with build {} on {}", host.build, host.cpu));
        measured.measures.notes.extend(elsewhere);
        let Shared { options, folder, .. } = &*self.shared;
        let mut record = self.record(Ok(measured.measures), longest_chain);
        if !self.run.is_pilot() {
            record.draws_files = draws_files::save(&chains, folder, options)?;
        }
        let line = LogLine::run(&record, &measured.details, digest.as_ref());
        Ok(End::Finished(record.into(), line, (options.keep_draws && !self.run.is_pilot()).then_some(chains.draws)))
    }

    fn record(&self, outcome: Result<Measures, Failure>, longest_chain_seconds: f64) -> Record {
        Record {
            id: self.run.id,
            lengths: Some(self.run.lengths),
            is_pilot: self.run.is_pilot(),
            saved_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            sitting: Some(self.shared.sitting),
            host: self.shared.host.clone(),
            longest_chain_seconds,
            outcome,
            draws_files: Vec::new(),
        }
    }

    /// Tells the scheduler that the run is `finished`, or else why it stopped.
    fn end(&self, finished: Option<End>) {
        *lock(&self.lease) = Lease::default();
        let stop = std::mem::take(&mut *lock(&self.state)).stop;
        let end = finished.unwrap_or_else(|| match stop {
            None => End::Interrupted,
            Some(Stop::Stale(path)) => End::Stale(path),
            Some(Stop::Broken(error)) => End::Broken(error),
            Some(Stop::Failed(failure)) => {
                let allowed = if let Failure::Timeout { allowed, .. } = failure { allowed } else { 0.0 };
                let record = self.record(Err(failure), allowed);
                let line = LogLine::run(&record, &Details::default(), None);
                End::Finished(record.into(), line, None)
            }
        });
        // The scheduler may have given up waiting.
        let _ = self.ends.send((self.run, end));
    }
}

/// Turns a panic in `work`, which may be a user's code, into an error.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::of_panic(&*panic)))
}
