//! One run on the thread pool: its chains, then its variables, then its record.
//!
//! No task ever waits for another; the last to finish a stage starts the next. A waiting rayon worker
//! would steal other work, and a finished run could then sit unsaved behind someone else's long chain.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Shared;
use super::analysis::{Analysed, Chains};
use crate::model::Control;
use crate::plan::Run;
use crate::sampler::Sampled;
use crate::store::{Details, Line, Record, SavedChains, Status};
use crate::support::error::{Error, Result};
use crate::support::machine::Host;

/// What a flight sends when it ends.
pub enum Landing {
    /// The run has an outcome, good or bad.
    Finished(Box<Record>, Line),
    /// The study was interrupted.
    Abandoned,
    /// Results cannot be saved, so the study must stop.
    Broken(Error),
}

/// A run that has been admitted.
pub struct Flight {
    pub run: Run,
    pub memory: f64,
    shared: Arc<Shared>,
    landings: Sender<(Run, Landing)>,
    /// One for each task that takes chains in turn.
    lanes: Vec<Lane>,
    saved_chains: Option<SavedChains>,
    next_chain: AtomicUsize,
    finished_chains: AtomicUsize,
    state: Mutex<State>,
}

#[derive(Default)]
struct Lane {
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
    failure: Option<(Status, String)>,
    fatal: Option<Error>,
}

impl Flight {
    /// Queues the chains of `run` on `pool`, to be spread over `width` threads.
    pub fn launch(
        pool: &rayon::ThreadPool,
        shared: &Arc<Shared>,
        run: Run,
        (width, memory): (usize, f64),
        landings: Sender<(Run, Landing)>,
    ) -> Arc<Self> {
        let flight = Arc::new(Self {
            run,
            memory,
            shared: shared.clone(),
            landings,
            lanes: (0..width).map(|_| Lane::default()).collect(),
            saved_chains: Some(shared.folder.chains(run.id)).filter(|chains| !shared.options.fresh && chains.exist()),
            next_chain: AtomicUsize::new(0),
            finished_chains: AtomicUsize::new(0),
            state: Mutex::default(),
        });
        for lane in 0..flight.lane_count() {
            let flight = flight.clone();
            pool.spawn(move || flight.take_chains(lane));
        }
        flight
    }

    /// The share of the run's iterations that is done.
    pub fn progress(&self) -> f64 {
        let setting = self.shared.setting(self.run);
        let running = self.lanes.iter().map(|lane| lane.control.iterations()).sum::<usize>() as f64;
        (self.finished_chains.load(SeqCst) as f64 + running / setting.lengths.iterations().max(1) as f64)
            / setting.run.chains as f64
    }

    /// Stops the run if a chain has run out of time.
    pub fn enforce_timeout(&self) {
        for lane in &self.lanes {
            let running = *lock(&lane.running);
            running.inspect(|(chain, since)| self.check_time(*chain, since.elapsed()));
        }
    }

    pub fn stop(&self) {
        self.lanes.iter().for_each(|lane| lane.control.stop());
    }

    fn lane_count(&self) -> usize {
        self.lanes.len().min(self.shared.setting(self.run).run.chains)
    }

    fn is_stopped(&self) -> bool {
        self.lanes[0].control.is_stopped()
    }

    fn check_time(&self, chain: usize, elapsed: Duration) {
        if let Some(allowed) =
            self.shared.setting(self.run).run.timeout_seconds.filter(|&allowed| elapsed.as_secs_f64() > allowed)
        {
            let reason =
                format!("chain {} ran out of its {allowed} s; raise `timeout_seconds`, or shorten the run", chain + 1);
            self.fail(Status::Timeout, reason);
        }
    }

    /// Records the first failure and stops the other chains. What goes wrong after a stop is its echo.
    fn fail(&self, status: Status, reason: String) {
        let mut state = lock(&self.state);
        if !self.is_stopped() && !self.shared.options.interrupt.load(SeqCst) {
            state.failure = Some((status, reason));
        }
        self.stop();
    }

    /// If `chain` is the one that ran out of time, adds what its program last said to the reason.
    fn quote_after_timeout(&self, chain: usize, error: &Error) {
        if let Some((Status::Timeout, reason)) = &mut lock(&self.state).failure
            && reason.starts_with(&format!("chain {} ", chain + 1))
        {
            reason.push_str(error.quote());
        }
    }

    /// Says that a task has ended, and whether it was the last of `tasks`.
    fn is_last_of(&self, tasks: usize) -> bool {
        let mut state = lock(&self.state);
        state.ended = (state.ended + 1) % tasks;
        state.ended == 0
    }

    fn take_chains(self: Arc<Self>, lane: usize) {
        let chains = self.shared.setting(self.run).run.chains;
        let next = || Some(self.next_chain.fetch_add(1, SeqCst)).filter(|&chain| chain < chains && !self.is_stopped());
        for chain in std::iter::from_fn(next) {
            match guarded(|| self.sample(chain, &self.lanes[lane])) {
                Ok(sampled) => lock(&self.state).chains.push((chain, sampled)),
                Err(error) if error.blame() != crate::support::error::Blame::Input => self.break_down(error),
                Err(error) => {
                    self.quote_after_timeout(chain, &error);
                    self.fail(Status::Failed, format!("chain {}: {error}", chain + 1));
                }
            }
            self.lanes[lane].control.report(0);
            self.finished_chains.fetch_add(1, SeqCst);
        }
        if self.is_last_of(self.lane_count()) {
            self.start_analysis();
        }
    }

    fn sample(&self, chain: usize, lane: &Lane) -> Result<Sampled> {
        let Shared { plan, options, folder, host } = &*self.shared;
        let saved = self.saved_chains.as_ref().and_then(|saved| saved.load(chain));
        let (sampled, elapsed) = match saved.filter(|(sampled, ..)| !options.save_warmup || sampled.warmup.rows() > 0) {
            Some((sampled, seconds, its_host)) => {
                if its_host != *host {
                    lock(&self.state).other_host = Some(its_host);
                }
                (sampled, Duration::from_secs_f64(seconds))
            }
            None => {
                let start = Instant::now();
                *lock(&lane.running) = Some((chain, start));
                let sampled = plan.sample(self.run, chain, options.save_warmup, &lane.control);
                *lock(&lane.running) = None;
                let (sampled, end) = (sampled?, Instant::now());
                if end - start >= options.save_chains_after && !self.is_stopped() {
                    let saving = folder.chains(self.run.id).save(chain, &sampled, (end - start).as_secs_f64(), host);
                    saving.unwrap_or_else(|error| self.break_down(error));
                }
                let span = &mut lock(&self.state).span;
                *span = Some(span.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
                (sampled, end - start)
            }
        };
        self.check_time(chain, elapsed);
        let longest = &mut lock(&self.state).longest_chain;
        *longest = longest.max(elapsed.as_secs_f64());
        Ok(sampled)
    }

    fn break_down(&self, error: Error) {
        lock(&self.state).fatal = Some(error);
        self.stop();
    }

    fn start_analysis(self: Arc<Self>) {
        let mut sampled = std::mem::take(&mut lock(&self.state).chains);
        if self.is_stopped() {
            return self.land(None);
        }
        sampled.sort_unstable_by_key(|(chain, _)| *chain);
        let chains = match guarded(|| {
            Ok(Chains::new(&self.shared.plan, self.run, sampled.into_iter().map(|(_, sampled)| sampled)))
        }) {
            Ok(chains) => Arc::new((chains, AtomicUsize::new(0))),
            Err(error) => {
                self.fail(Status::Failed, format!("the sampler's draws have the wrong shape: {error}"));
                return self.land(None);
            }
        };
        let tasks = self.lanes.len().min(chains.0.draws.names().len());
        // Tasks queued by a worker come before those of runs that have not started.
        for chains in std::iter::repeat_n(chains, tasks) {
            let flight = self.clone();
            rayon::spawn(move || flight.take_variables(chains, tasks));
        }
    }

    fn take_variables(&self, shared: Arc<(Chains, AtomicUsize)>, tasks: usize) {
        let (chains, next_variable) = &*shared;
        let next = || {
            Some(next_variable.fetch_add(1, SeqCst))
                .filter(|&index| index < chains.draws.names().len() && !self.is_stopped())
        };
        match guarded(|| {
            Ok(std::iter::from_fn(next)
                .map(|index| (index, chains.analyse(&self.shared.plan, index)))
                .collect::<Vec<_>>())
        }) {
            Ok(analysed) => lock(&self.state).variables.extend(analysed),
            Err(error) => self.fail(Status::Failed, format!("diagnostics: {error}")),
        }
        if self.is_last_of(tasks) {
            let outcome = if self.is_stopped() { None } else { self.conclude(chains) };
            // The memory goes before the scheduler hears that it is free.
            drop(shared);
            self.land(outcome);
        }
    }

    fn conclude(&self, chains: &Chains) -> Option<(Record, Line)> {
        let State { mut variables, span, longest_chain, other_host, .. } = std::mem::take(&mut *lock(&self.state));
        variables.sort_unstable_by_key(|(index, _)| *index);
        let variables: Vec<_> = variables.into_iter().map(|(_, analysed)| analysed).collect();
        let wall_seconds = span.map_or(0.0, |(first, last)| (last - first).as_secs_f64()).max(longest_chain);
        let concluded = guarded(|| {
            let (measures, details) = chains.conclude(&self.shared.plan, &variables, wall_seconds);
            Ok((chains.digest(&self.shared.plan, &variables, &measures), measures, details))
        });
        let (digest, mut measures, details) =
            concluded.map_err(|error| self.fail(Status::Failed, format!("diagnostics: {error}"))).ok()?;
        measures
            .notes
            .extend(other_host.map(|host| format!("some chains were timed with build {} on {}", host.build, host.cpu)));
        let draws_files = self.shared.save_draws(chains).map_err(|error| self.break_down(error)).ok()?;
        let record = Record {
            longest_chain_seconds: longest_chain,
            measures: Some(measures),
            draws_files,
            ..self.shared.record(self.run)
        };
        let line = Line::new(&record, &details, digest.as_ref());
        Some((record, line))
    }

    fn land(&self, outcome: Option<(Record, Line)>) {
        let State { fatal, failure, .. } = std::mem::take(&mut *lock(&self.state));
        let landing = match (outcome, fatal, failure) {
            (Some((record, line)), ..) => Landing::Finished(record.into(), line),
            (None, Some(error), _) => Landing::Broken(error),
            (None, None, Some((status, reason))) => {
                let allowed = self.shared.setting(self.run).run.timeout_seconds.filter(|_| status == Status::Timeout);
                let record = Record {
                    status,
                    error: Some(reason),
                    longest_chain_seconds: allowed.unwrap_or(0.0),
                    ..self.shared.record(self.run)
                };
                let line = Line::new(&record, &Details::default(), None);
                Landing::Finished(record.into(), line)
            }
            (None, None, None) => Landing::Abandoned,
        };
        // The scheduler may have given up waiting.
        let _ = self.landings.send((self.run, landing));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns a panic in `work`, which may be a user's code, into an error.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(format!("panicked: {}", message.unwrap_or("no message"))))
    })
}
