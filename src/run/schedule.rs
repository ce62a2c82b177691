//! Admits runs against memory, watches their deadlines, and saves them as they end.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use super::flight::{Flight, Landing};
use super::{Event, Shared};
use crate::plan::Run;
use crate::store::Saved;
use crate::support::error::{Error, Result};

/// How often deadlines, interrupts and progress are looked at.
const TICK: Duration = Duration::from_millis(25);
/// How long stopped runs get to end their child processes, or to hand in what is finished.
const GRACE: Duration = Duration::from_millis(500);
/// Runs queued per thread, so that no worker idles while this thread is saving.
const QUEUED: usize = 8;

/// Runs `pending` in order, and hands each to `keep` once it is saved.
pub fn schedule(
    shared: &Arc<Shared>,
    mut pending: VecDeque<Run>,
    observe: &mut dyn FnMut(Event),
    mut keep: impl FnMut(Saved),
) -> Result<()> {
    let options = &shared.options;
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(options.threads)
        .thread_name(|index| format!("{}{index}", super::WORKER));
    let pool = pool
        .stack_size(8 << 20)
        .build()
        .map_err(|cause| Error::new(format!("cannot start {} threads: {cause}", options.threads)))?;
    let (sender, landings) = channel();
    let mut writer = shared.folder.writer();
    let mut flights: Vec<Arc<Flight>> = Vec::new();
    let (total, mut done, mut broken, mut stopped_at, mut ticked) = (pending.len(), 0, None, None, Instant::now());
    loop {
        if stopped_at.is_none() && (broken.is_some() || options.interrupt.load(SeqCst)) {
            flights.iter().for_each(|flight| flight.stop());
            pending.clear();
            stopped_at = Some(Instant::now());
        }
        while let Some(&run) = pending.front().filter(|_| flights.len() < QUEUED * options.threads) {
            let (width, memory) = footprint(shared, run);
            if !flights.is_empty() && flights.iter().map(|flight| flight.memory).sum::<f64>() + memory > options.memory
            {
                break;
            }
            flights.push(Flight::launch(&pool, shared, run, (width, memory), sender.clone()));
            pending.pop_front();
        }
        if flights.is_empty() || stopped_at.is_some_and(|at| at.elapsed() > GRACE) {
            return broken.map_or(Ok(()), Err);
        }
        if let Ok((run, landing)) = landings.recv_timeout(TICK) {
            flights.retain(|flight| flight.run != run);
            match landing {
                Landing::Finished(record, line) if broken.is_none() => match writer.append(*record, &line) {
                    Ok(saved) => {
                        // The chains of a run that failed are still good for another try.
                        if saved.record.measures.is_some() {
                            shared.folder.chains(run.id).discard();
                        }
                        keep(saved);
                        done += 1;
                    }
                    Err(error) => broken = Some(error),
                },
                Landing::Broken(error) => broken = broken.or(Some(error)),
                Landing::Finished(..) | Landing::Abandoned => {}
            }
        }
        if ticked.elapsed() >= TICK {
            flights.iter().for_each(|flight| flight.enforce_timeout());
            let running: Vec<_> = flights
                .iter()
                .map(|flight| (flight.run, flight.progress()))
                .filter(|(_, share)| *share > 0.0)
                .collect();
            observe(Event::Progress { done, total, running: &running });
            ticked = Instant::now();
        }
    }
}

/// The most threads on which `run` fits in memory, and the bytes that it then takes.
fn footprint(shared: &Shared, run: Run) -> (usize, f64) {
    let options = &shared.options;
    let on = |width| (width, shared.plan.memory(run, width, options.save_warmup));
    (2..=options.threads).rev().map(on).find(|(_, memory)| *memory <= options.memory).unwrap_or_else(|| on(1))
}
