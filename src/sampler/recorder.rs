//! Turns one chain's blocks of positions into the rows of variables that are kept.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::tracer::Tracer;
use super::{Job, Sampled};
use crate::diagnostics::Hamiltonian;
use crate::draws::Columns;
use crate::model::{Block, Space};
use crate::random::Random;
use crate::support::clock::{Seconds, Stopwatch};

pub struct Recorder<'a> {
    job: &'a Job<'a>,
    space: Space,
    /// The most rows of a block.
    pub block_rows: usize,
    /// Time spent deriving variables and log densities off the clock.
    pub aside: Seconds,
    variables: Columns,
    tracer: Option<Tracer<'a>>,
    /// The checkpoints to come, and the positions at those that are past, but for the start.
    wanted: Peekable<IntoIter<usize>>,
    checkpoints: Vec<f64>,
    /// For the variables of kept draws. The warm-up's have a stream of their own, so that keeping it changes no draw.
    random: Random,
    warmup_random: Option<Random>,
    next_draw: usize,
    /// The tallies of the iterations after warm-up.
    moves: usize,
    accept_prob: f64,
    sampled: Sampled,
}

impl<'a> Recorder<'a> {
    pub fn new(job: &'a Job, space: Space, start: &[f64]) -> Self {
        let lengths = job.lengths;
        // A block fits in cache, and an odd multiple of 8 rows keeps its columns in different cache sets.
        let width = job.model.parameters().len().max(job.variables.len());
        let block_rows = (((8192 / width / 8).clamp(1, 32) | 1) * 8).min(lengths.iterations() + 1);
        let touched = |rows: usize| {
            // Writing to the memory now keeps its page faults out of the timed phases.
            Columns::from_values(job.kept.len(), rows, vec![f64::NAN; job.kept.len() * rows])
        };
        let mut wanted = lengths.checkpoints().into_iter().peekable();
        wanted.next();
        Self {
            job,
            space,
            block_rows,
            aside: Seconds::default(),
            variables: Columns::zeros(job.variables.len(), block_rows),
            tracer: job.keep_trace.then(|| Tracer::new(job, space, start, block_rows)),
            checkpoints: Vec::with_capacity(wanted.len() * start.len()),
            wanted,
            random: Random::new(job.seed.derive("variables"), job.chain),
            warmup_random: job.keep_warmup.then(|| Random::new(job.seed.derive("warm-up variables"), job.chain)),
            next_draw: usize::from(lengths.row_of(0) == 0),
            moves: 0,
            accept_prob: 0.0,
            sampled: Sampled {
                draws: touched(lengths.draws),
                warmup: touched(if job.keep_warmup { lengths.dropped } else { 0 }),
                sparse: Columns::zeros(job.sparse.len(), job.sparse_rows.len()),
                ..Sampled::default()
            },
        }
    }

    /// Takes a `block` that begins at `first_row` of the whole chain, and leaves anything in it.
    pub fn record(&mut self, first_row: usize, block: &mut Block) {
        if first_row < self.job.lengths.dropped {
            self.record_warmup(first_row, block);
        } else {
            self.record_draws(first_row, block);
        }
    }

    fn record_warmup(&mut self, first_row: usize, block: &mut Block) {
        while let Some(row) = self.wanted.next_if(|&row| row < first_row + block.positions.rows()) {
            self.checkpoints.extend(block.positions.iter().map(|column| column[row - first_row]));
        }
        if self.job.keep_warmup {
            self.trace(first_row, block);
            let random = self.warmup_random.as_mut();
            self.aside += derive(self.job, self.space, &mut block.positions, &mut self.variables, random);
            copy_rows(&self.variables, self.job.kept, &mut self.sampled.warmup, first_row);
        }
    }

    fn record_draws(&mut self, first_row: usize, block: &mut Block) {
        let (job, lengths, draw) = (self.job, self.job.lengths, self.next_draw);
        self.moves += block.moves;
        self.accept_prob += block.accept_prob;
        for (row, path) in (first_row..).zip(&block.trajectories) {
            let account = self.sampled.stats.hamiltonian.get_or_insert_with(Hamiltonian::default);
            let draw = (row - lengths.dropped) / lengths.thin;
            account.record(draw, path.energy, path.depth, path.divergent, path.saturated);
            account.step_size = path.step_size;
        }
        if lengths.thin > 1 {
            keep_every(&mut block.positions, lengths.row_of(draw) - first_row, lengths.thin);
        }
        self.trace(first_row, block);
        if block.positions.rows() > 0 {
            self.aside += derive(job, self.space, &mut block.positions, &mut self.variables, Some(&mut self.random));
            copy_rows(&self.variables, job.kept, &mut self.sampled.draws, draw);
            self.record_sparse(draw);
            self.next_draw += block.positions.rows();
        }
    }

    /// The chain that began at `start`, without its costs. `positions` is a spare block.
    pub fn finish(mut self, start: &[f64], positions: &mut Columns) -> Sampled {
        let checkpoints = std::mem::take(&mut self.checkpoints);
        self.record_checkpoints(start, &checkpoints, positions);
        self.sampled.trace = self.tracer.map(Tracer::finish);
        let iterations = self.job.lengths.iterations() - self.job.lengths.warmup();
        let share = |total: f64| (iterations > 0).then(|| total / iterations as f64);
        self.sampled.stats.acceptance_rate = share(self.moves as f64);
        self.sampled.stats.accept_prob = share(self.accept_prob);
        self.sampled
    }

    /// Adds a `block` that began at `first_row`, and has only its kept positions, to the trace if there is one.
    fn trace(&mut self, first_row: usize, block: &Block) {
        if let Some(tracer) = &mut self.tracer {
            tracer.add_trajectories(first_row, &block.trajectories);
            self.aside += tracer.add_positions(&block.positions);
        }
    }

    /// Records the start wherever it is wanted, and the other checkpoints.
    fn record_checkpoints(&mut self, start: &[f64], later: &[f64], positions: &mut Columns) {
        let job = self.job;
        let dimension = start.len();
        let rows = if job.lengths.dropped > 0 { 1 + later.len() / dimension } else { 0 };
        self.sampled.checkpoints = Columns::zeros(job.kept.len(), rows);
        positions.set_rows(1);
        positions.set_row(0, start);
        derive(job, self.space, positions, &mut self.variables, None);
        if job.lengths.row_of(0) == 0 {
            self.record_sparse(0);
        }
        let Sampled { draws, warmup, checkpoints, .. } = &mut self.sampled;
        let kept_start = (job.lengths.row_of(0) == 0).then_some(draws);
        for rows in [warmup, checkpoints].into_iter().chain(kept_start).filter(|rows| rows.rows() > 0) {
            copy_rows(&self.variables, job.kept, rows, 0);
        }
        let mut random = Random::new(job.seed.derive("checkpoint variables"), job.chain);
        for (index, batch) in later.chunks(self.block_rows * dimension).enumerate() {
            positions.set_rows(batch.len() / dimension);
            batch.chunks(dimension).enumerate().for_each(|(row, position)| positions.set_row(row, position));
            derive(job, self.space, positions, &mut self.variables, Some(&mut random));
            copy_rows(&self.variables, job.kept, &mut self.sampled.checkpoints, 1 + index * self.block_rows);
        }
    }

    /// Records the sparse variables of `self.variables`, whose first row is the kept draw `first`.
    fn record_sparse(&mut self, first: usize) {
        let Job { sparse, sparse_rows, .. } = *self.job;
        let [start, end] =
            [first, first + self.variables.rows()].map(|draw| sparse_rows.partition_point(|&row| row < draw));
        for (&variable, column) in sparse.iter().zip(self.sampled.sparse.iter_mut()) {
            let values = self.variables.column(variable);
            (start..end).for_each(|index| column[index] = values[sparse_rows[index] - first]);
        }
    }
}

/// Sets `variables` from `positions` in `space`, which it turns into parameters. Gives the time that is off the clock.
fn derive(
    job: &Job,
    space: Space,
    positions: &mut Columns,
    variables: &mut Columns,
    random: Option<&mut Random>,
) -> Seconds {
    let stopwatch = job.model.derives_off_the_clock().then(Stopwatch::start);
    if space == Space::Unconstrained {
        positions
            .iter_mut()
            .zip(job.model.parameters())
            .for_each(|(column, parameter)| parameter.support.constrain_all(column));
    }
    variables.set_rows(positions.rows());
    job.model.derive(positions, variables, random);
    stopwatch.map(|mut stopwatch| stopwatch.lap()).unwrap_or_default()
}

/// Copies the `kept` columns of `from` into `to`, from its `first_row` on.
fn copy_rows(from: &Columns, kept: &[usize], to: &mut Columns, first_row: usize) {
    for (&index, column) in kept.iter().zip(to.iter_mut()) {
        column[first_row..][..from.rows()].copy_from_slice(from.column(index));
    }
}

/// Leaves only the rows `first`, `first + step`, …
fn keep_every(matrix: &mut Columns, first: usize, step: usize) {
    let rows = (first..matrix.rows()).step_by(step);
    for column in matrix.iter_mut() {
        rows.clone().enumerate().for_each(|(to, from)| column[to] = column[from]);
    }
    matrix.set_rows(rows.len());
}
