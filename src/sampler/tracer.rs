//! Records, for draws that are saved, each row's log density and trajectory.

use super::Job;
use crate::draws::Columns;
use crate::formats::{Trace, TraceColumn};
use crate::model::{Space, Target, Trajectory};
use crate::support::clock::{Seconds, Stopwatch};

/// Positions wait until there are about this many floats of them, so that the chain's clock is seldom stopped.
const WAITING_FLOATS: usize = 1 << 16;

/// The trace of one chain. Its rows are the warm-up, if that is kept, and then the kept draws.
pub struct Tracer<'a> {
    job: &'a Job<'a>,
    space: Space,
    /// Not the kernel's, whose evaluations are counted.
    target: Target<'a>,
    rows: usize,
    waiting: Columns,
    waiting_rows: usize,
    log_densities: Vec<f64>,
    trace: Trace,
}

impl<'a> Tracer<'a> {
    /// For a chain that moves in `space` from `start`, at most `block_rows` iterations at a time.
    pub fn new(job: &'a Job, space: Space, start: &[f64], block_rows: usize) -> Self {
        let (model, lengths) = (job.model, job.lengths);
        let rows = lengths.draws + if job.keep_warmup { lengths.dropped } else { 0 };
        let room = (WAITING_FLOATS / start.len().max(1)).min(rows).max(block_rows);
        let mut tracer = Self {
            job,
            space,
            target: Target::new(model.density(), model.parameters(), Space::Unconstrained, job.control),
            rows,
            // Writing to the memory now keeps its page faults out of the timed phases.
            waiting: Columns::from_values(start.len(), room, vec![f64::NAN; start.len() * room]),
            waiting_rows: 0,
            log_densities: Vec::with_capacity(rows),
            trace: Trace::new(),
        };
        if tracer.has_start() {
            tracer.add_positions(&Columns::from_values(start.len(), 1, start.to_vec()));
        }
        tracer
    }

    /// Whether the first row is the start.
    fn has_start(&self) -> bool {
        self.rows > self.job.lengths.draws || self.job.lengths.row_of(0) == 0
    }

    /// Takes the `positions` of the next rows, and gives the time that it spent off the chain's clock.
    pub fn add_positions(&mut self, positions: &Columns) -> Seconds {
        let mut aside = Seconds::default();
        if self.waiting_rows + positions.rows() > self.waiting.rows() {
            let mut stopwatch = Stopwatch::start();
            self.evaluate();
            aside = stopwatch.lap();
        }
        for (to, from) in self.waiting.iter_mut().zip(positions.iter()) {
            to[self.waiting_rows..][..from.len()].copy_from_slice(from);
        }
        self.waiting_rows += positions.rows();
        aside
    }

    /// Takes the trajectories of the iterations from `first` on, which is a row of the whole chain.
    pub fn add_trajectories(&mut self, first: usize, trajectories: &[Trajectory]) {
        let (lengths, rows) = (self.job.lengths, self.rows);
        for (row, path) in (first..).zip(trajectories) {
            let place =
                row.checked_sub(lengths.dropped).map_or(row, |after| rows - lengths.draws + after / lengths.thin);
            let tree = path.depth.map(|depth| {
                [(TraceColumn::TreeDepth, f64::from(depth)), (TraceColumn::Saturated, f64::from(path.saturated))]
            });
            let values = [
                (TraceColumn::StepSize, path.step_size),
                (TraceColumn::Divergent, f64::from(path.divergent)),
                (TraceColumn::Energy, path.energy),
            ];
            for (statistic, value) in values.into_iter().chain(tree.into_iter().flatten()) {
                let cell = &mut self.trace.entry(statistic).or_insert_with(|| vec![0.0; rows])[place];
                // Thinning must not hide trouble.
                *cell = if statistic.is_flag() { cell.max(value) } else { value };
            }
        }
    }

    /// Evaluates the waiting positions in the unconstrained space, as Stan does, wherever the kernel moves.
    fn evaluate(&mut self) {
        let (parameters, mut position) = (self.job.model.parameters(), vec![0.0; self.waiting.columns()]);
        for row in 0..std::mem::take(&mut self.waiting_rows) {
            self.waiting.get_row(row, &mut position);
            if self.space == Space::Constrained {
                position.iter_mut().zip(parameters).for_each(|(x, parameter)| *x = parameter.support.unconstrain(*x));
            }
            self.log_densities.push(self.target.log_density(&position));
        }
    }

    pub fn finish(mut self) -> Trace {
        self.evaluate();
        let has_start = self.has_start();
        // No trajectory led to the start, which has the energy of a point at rest.
        if let Some(energies) = self.trace.get_mut(&TraceColumn::Energy).filter(|_| has_start) {
            energies[0] = -self.log_densities[0];
        }
        self.trace.insert(TraceColumn::LogDensity, self.log_densities);
        self.trace
    }
}
