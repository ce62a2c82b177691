//! Admits runs against memory, watches their deadlines, and saves them as they end. It takes new runs while it works.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant, SystemTime};

use super::active::{ActiveRun, End, Shared};
use super::{Event, Options};
use crate::draws::Draws;
use crate::plan::{Plan, Run};
use crate::store::{Folder, Saved, Writer};
use crate::support::error::{Error, Result};
use crate::support::machine::Host;

/// How the names of the pool's threads start.
pub const WORKER: &str = "mcmcbench-";
/// How often deadlines, interrupts and progress are looked at.
const TICK: Duration = Duration::from_millis(25);
/// How long stopped runs get to end their child processes, or to hand in what is finished.
const GRACE: Duration = Duration::from_millis(500);
/// Runs queued per thread, so that no worker idles while this thread is saving.
const QUEUED: usize = 8;

/// A run that has left the scheduler.
pub enum Ended {
    /// It is saved. Its draws come along if they are wanted.
    Saved(Box<Saved>, Option<Draws>),
    /// It is not, as this file changed after the study was read.
    Stale(PathBuf),
}

pub struct Scheduler {
    pub pool: rayon::ThreadPool,
    pub writer: Writer,
    shared: Arc<Shared>,
    waiting: VecDeque<(Arc<Plan>, Run)>,
    active: Vec<Arc<ActiveRun>>,
    /// Where active runs tell that they have ended.
    sender: Sender<(Run, End)>,
    ends: Receiver<(Run, End)>,
    /// The runs that have ended since it was last idle.
    done: usize,
    ticked: Instant,
    stopped_at: Option<Instant>,
    broken: Option<Error>,
}

impl Scheduler {
    pub fn new(folder: &Folder, options: &Options) -> Result<Self> {
        let options = Options { threads: options.threads.max(1), ..options.clone() };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(options.threads)
            .thread_name(|index| format!("{WORKER}{index}"));
        let pool = pool.stack_size(8 << 20).build();
        let sitting = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let (sender, ends) = channel();
        Ok(Self {
            pool: pool.map_err(|cause| Error::new(format!("cannot start {} threads: {cause}", options.threads)))?,
            writer: folder.writer(),
            shared: Arc::new(Shared { host: Host::current(options.threads), options, folder: folder.clone(), sitting }),
            waiting: VecDeque::new(),
            active: Vec::new(),
            sender,
            ends,
            done: 0,
            ticked: Instant::now(),
            stopped_at: None,
            broken: None,
        })
    }

    /// Adds a run after those that are waiting.
    pub fn submit(&mut self, plan: &Arc<Plan>, run: Run) {
        self.waiting.push_back((plan.clone(), run));
    }

    /// Works until a run ends. Gives `None` when nothing is left to do, or the study has been stopped.
    pub fn next(&mut self, observe: &mut dyn FnMut(Event)) -> Option<(Run, Ended)> {
        loop {
            if self.stopped_at.is_none() && (self.broken.is_some() || self.shared.options.interrupt.load(SeqCst)) {
                self.active.iter().for_each(|active| active.interrupt());
                self.stopped_at = Some(Instant::now());
            }
            self.admit();
            if self.active.is_empty() || self.stopped_at.is_some_and(|at| at.elapsed() > GRACE) {
                self.done = 0;
                return None;
            }
            if self.ticked.elapsed() >= TICK {
                self.tick(observe);
            }
            if let Ok((run, end)) = self.ends.recv_timeout(TICK) {
                self.active.retain(|active| active.run != run);
                self.done += 1;
                match self.save(run, end) {
                    Ok(Some(ended)) => return Some((run, ended)),
                    Ok(None) => {}
                    Err(error) => self.broken = self.broken.take().or(Some(error)),
                }
            }
        }
    }

    /// Syncs what is saved, and gives the reason why no more could be, if there is one.
    pub fn finish(mut self) -> Option<Error> {
        let synced = self.writer.sync();
        self.broken.or(synced.err())
    }

    fn admit(&mut self) {
        let options = &self.shared.options;
        while let Some((plan, run)) =
            self.waiting.front().filter(|_| self.stopped_at.is_none() && self.active.len() < QUEUED * options.threads)
        {
            let memory = |threads| plan.memory(*run, threads, options.recording());
            let threads = (2..=options.threads).rfind(|&threads| memory(threads) <= options.memory).unwrap_or(1);
            let taken: f64 = self.active.iter().map(|active| active.memory).sum();
            if !self.active.is_empty() && taken + memory(threads) > options.memory {
                return;
            }
            let active = Arc::new(ActiveRun::new(plan.clone(), *run, threads, &self.shared, self.sender.clone()));
            active.start(&self.pool);
            self.active.push(active);
            self.waiting.pop_front();
        }
    }

    fn save(&mut self, run: Run, end: End) -> Result<Option<Ended>> {
        match end {
            End::Finished(record, line, draws) if self.broken.is_none() => {
                let saved = self.writer.append(*record, &line)?;
                // The chains of a run that failed are still good for another try.
                let chains = self.shared.folder.chains(run.id);
                if saved.record.outcome.is_ok() && chains.exist() {
                    self.writer.sync()?;
                    chains.discard();
                }
                Ok(Some(Ended::Saved(saved.into(), draws)))
            }
            End::Stale(path) => Ok(Some(Ended::Stale(path))),
            End::Broken(error) => Err(error),
            End::Finished(..) | End::Interrupted => Ok(None),
        }
    }

    fn tick(&mut self, observe: &mut dyn FnMut(Event)) {
        self.broken = self.broken.take().or(self.writer.sync_if_due().err());
        self.active.iter().for_each(|active| active.enforce_timeout());
        let under_way = self.active.iter().map(|active| (active, active.progress())).filter(|(_, share)| *share > 0.0);
        let running = Vec::from_iter(under_way.map(|(active, share)| (active.plan.name(active.run), share)));
        observe(Event::Progress {
            done: self.done,
            total: self.done + self.active.len() + self.waiting.len(),
            running: &running,
        });
        self.ticked = Instant::now();
    }
}
