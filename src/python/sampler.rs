//! Calls a Python sampler, and records its draws as the driver does a kernel's.

use numpy::ndarray::{ArrayView1, ArrayView2, Axis, s};
use numpy::{PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::arrays::to_columns;
use super::target::Target;
use crate::draws::Columns;
use crate::model::{Block, Space, Trajectory};
use crate::sampler::recorder::Recorder;
use crate::sampler::{ChainStats, Coupling, Job, Sampled, Seconds, driver};
use crate::support::clock::Stopwatch;

/// What the package's `Sampler.call` returns. Times are CPU and wall seconds.
#[derive(FromPyObject)]
struct Outcome<'py> {
    /// By chain, iteration and coordinate, with or without the warm-up.
    positions: PyReadonlyArray3<'py, f64>,
    /// By chain and iteration after warm-up.
    divergent: Option<PyReadonlyArray2<'py, bool>>,
    setup: (f64, f64),
    warmup: Option<(f64, f64)>,
    sampling: (f64, f64),
    densities: Option<u64>,
    gradients: Option<u64>,
    sampling_gradients: Option<u64>,
    has_reported_counts: bool,
    notes: Vec<String>,
}

pub fn sample(
    sampler: &Bound<PyAny>,
    target: &Bound<Target>,
    coupling: Coupling,
    jobs: &[Job],
) -> PyResult<Vec<Sampled>> {
    let (mut stopwatch, job) = (Stopwatch::start(), &jobs[0]);
    let mut density = job.model.density();
    let starts = jobs.iter().map(|job| driver::start(job, &mut *density, Space::Unconstrained));
    let starts = starts.collect::<crate::Result<Vec<_>>>()?;
    let work = PyDict::new(sampler.py());
    work.set_item("seed", job.seed.for_program(job.chain))?;
    work.set_item("chain", job.chain)?;
    work.set_item("warmup", job.lengths.warmup())?;
    work.set_item("draws", job.lengths.iterations() - job.lengths.warmup())?;
    work.set_item("model", job.model_name)?;
    job.control.report(1);
    let outcome = sampler.call_method1("call", (target, &starts, coupling != Coupling::Separate, work));
    target.try_borrow_mut()?.take_exception().map_or(Ok(()), Err)?;
    let outcome: Outcome = outcome?.extract()?;

    let (positions, divergent) =
        (outcome.positions.as_array(), outcome.divergent.as_ref().map(|flags| flags.as_array()));
    let chain = |(index, job): (usize, &Job)| {
        record(
            job,
            &starts[index],
            positions.index_axis(Axis(0), index),
            divergent.as_ref().map(|flags| flags.row(index)),
        )
    };
    let mut chains = Vec::from_iter(jobs.iter().enumerate().map(chain));
    let seconds = |(cpu, wall)| Seconds { cpu, wall };
    let costs = ChainStats {
        setup: Some(seconds(outcome.setup)),
        warmup: outcome.warmup.map(seconds),
        sampling: seconds(outcome.sampling),
        process_seconds: Some(stopwatch.lap().cpu),
        has_reported_counts: outcome.has_reported_counts,
        density_evaluations: outcome.densities,
        gradient_evaluations: outcome.gradients,
        sampling_gradient_evaluations: outcome.sampling_gradients,
        notes: outcome.notes.clone(),
        ..ChainStats::default()
    };
    costs.share_costs(&mut chains);
    Ok(chains)
}

/// One chain, whose `positions` are those of its last iterations.
fn record(job: &Job, start: &[f64], positions: ArrayView2<f64>, divergent: Option<ArrayView1<bool>>) -> Sampled {
    let (warmup, iterations) = (job.lengths.warmup(), job.lengths.iterations());
    let unseen = iterations - positions.nrows();
    let job = Job { keep_warmup: job.keep_warmup && unseen == 0, ..*job };
    let mut recorder = Recorder::new(&job, Space::Unconstrained, start);
    let (mut done, mut moves) = (unseen, 0);
    while done < iterations {
        let end = (done + recorder.block_rows).min(if done < warmup { warmup } else { iterations });
        let mut block = Block {
            positions: to_columns(&[positions.slice(s![done - unseen..end - unseen, ..])]),
            ..Block::new(0, 0)
        };
        if let Some(flags) = divergent.filter(|_| done >= warmup) {
            block
                .trajectories
                .extend(flags.slice(s![done - warmup..end - warmup]).iter().map(|&flag| trajectory(flag)));
        }
        recorder.record(done + 1, &mut block);
        done = end;
    }
    let after_warmup = positions.slice(s![warmup - unseen.., ..]);
    for row in 1..after_warmup.nrows() {
        moves += usize::from(after_warmup.row(row) != after_warmup.row(row - 1));
    }
    let mut spare = Columns::zeros(start.len(), recorder.block_rows);
    let mut sampled = recorder.finish(start, &mut spare);
    sampled.stats.acceptance_rate =
        (after_warmup.nrows() > 1).then(|| moves as f64 / (after_warmup.nrows() - 1) as f64);
    sampled.stats.accept_prob = None;
    if unseen > 0 {
        sampled.checkpoints = Columns::default();
    }
    if let Some(trace) = &mut sampled.trace {
        trace.retain(|_, values| !values.last().is_some_and(|value| value.is_nan()));
    }
    sampled
}

/// One of which nothing else is known.
fn trajectory(divergent: bool) -> Trajectory {
    let unknown = f64::NAN;
    Trajectory { energy: unknown, energy_error: unknown, step_size: unknown, divergent, depth: None, saturated: false }
}
