//! The one loop that owns warm-up, thinning, recording, timing and stopping for every kernel.

use super::tracer::Tracer;
use super::{ChainStats, Job, Sampled};
use crate::diagnostics::Hamiltonian;
use crate::draws::Columns;
use crate::model::{Block, Chain, Kernel, Space, Target};
use crate::random::Random;
use crate::support::clock::{Seconds, Stopwatch};
use crate::support::error::{Error, Result};

/// Runs `job` with the kernel that `make_kernel` builds for a chain that moves in `space`.
pub fn drive<'k>(
    job: &Job,
    space: Space,
    make_kernel: impl FnOnce(&mut Chain) -> Result<Box<dyn Kernel + 'k>>,
) -> Result<Sampled> {
    let mut stopwatch = Stopwatch::start();
    let mut chain = start_chain(job, space)?;
    let mut recorder = Recorder::new(job, space, &chain.position);
    let setup = stopwatch.lap();
    let mut kernel = make_kernel(&mut chain)?;
    recorder.run(&mut *kernel, &mut chain, stopwatch, setup)
}

fn start_chain<'a>(job: &Job<'a>, space: Space) -> Result<Chain<'a>> {
    let parameters = job.model.parameters();
    let mut density = job.model.density();
    let mut position = job.start.find(job.model, &mut *density, space)?;
    if space == Space::Unconstrained {
        position
            .iter_mut()
            .zip(parameters)
            .for_each(|(value, parameter)| *value = parameter.support.unconstrain(*value));
    }
    Ok(Chain {
        position,
        target: Target::new(density, parameters, space, job.control),
        random: Random::new(job.seed, job.chain),
        iteration: 0,
        warmup: job.lengths.warmup(),
        control: job.control,
    })
}

/// Turns blocks of positions into rows of variables.
struct Recorder<'a> {
    job: &'a Job<'a>,
    space: Space,
    block_rows: usize,
    variables: Columns,
    tracer: Option<Tracer<'a>>,
    /// Time spent deriving variables and log densities off the clock.
    aside: Seconds,
    sampled: Sampled,
}

impl<'a> Recorder<'a> {
    fn new(job: &'a Job, space: Space, start: &[f64]) -> Self {
        let lengths = job.lengths;
        // A block fits in cache, and an odd multiple of 8 rows keeps its columns in different cache sets.
        let width = job.model.parameters().len().max(job.variables.len());
        let block_rows = (((8192 / width / 8).clamp(1, 32) | 1) * 8).min(lengths.iterations() + 1);
        let touched = |rows: usize| {
            // Writing to the memory now keeps its page faults out of the timed phases.
            Columns::from_values(job.kept.len(), rows, vec![f64::NAN; job.kept.len() * rows])
        };
        let sampled = Sampled {
            draws: touched(lengths.draws),
            warmup: touched(if job.keep_warmup { lengths.dropped } else { 0 }),
            sparse: Columns::zeros(job.sparse.len(), job.sparse_rows.len()),
            ..Sampled::default()
        };
        let variables = Columns::zeros(job.variables.len(), block_rows);
        let tracer = job.keep_trace.then(|| Tracer::new(job, space, start, block_rows));
        Self { job, space, block_rows, variables, tracer, aside: Seconds::default(), sampled }
    }

    fn run(
        &mut self,
        kernel: &mut dyn Kernel,
        chain: &mut Chain,
        mut stopwatch: Stopwatch,
        mut setup: Seconds,
    ) -> Result<Sampled> {
        let job = self.job;
        let mut block = Block::new(chain.position.len(), self.block_rows);
        let start = chain.position.clone();
        let checkpoints = self.warm_up(kernel, chain, &mut block)?;
        let warmup = self.lap(&mut stopwatch, &mut setup);
        let warmup_gradients = chain.target.evaluations.gradient;
        let mut stats = self.sample(kernel, chain, &mut block)?;
        stats.sampling = self.lap(&mut stopwatch, &mut setup);

        self.record_checkpoints(&start, &checkpoints, &mut block.positions);
        self.sampled.trace = self.tracer.take().map(Tracer::finish);
        setup += stopwatch.lap();
        let evaluations = chain.target.evaluations;
        self.sampled.stats = ChainStats {
            setup: Some(setup),
            warmup: Some(warmup),
            density_evaluations: Some(evaluations.density),
            gradient_evaluations: Some(evaluations.gradient),
            sampling_gradient_evaluations: Some(evaluations.gradient - warmup_gradients),
            ..stats
        };
        job.control.report(0);
        Ok(std::mem::take(&mut self.sampled))
    }

    /// Ends a timed phase, moving what was done off the clock to `setup`.
    fn lap(&mut self, stopwatch: &mut Stopwatch, setup: &mut Seconds) -> Seconds {
        let (lap, aside) = (stopwatch.lap(), std::mem::take(&mut self.aside));
        *setup += aside;
        Seconds { cpu: lap.cpu - aside.cpu, wall: lap.wall - aside.wall }
    }

    /// Fills `block` with the next iterations before `end`.
    fn advance(&self, kernel: &mut dyn Kernel, chain: &mut Chain, block: &mut Block, end: usize) -> Result<()> {
        let rows = self.block_rows.min(end - chain.iteration);
        let after = chain.iteration + rows;
        block.positions.set_rows(rows);
        (block.moves, block.accept_prob) = (0, 0.0);
        block.trajectories.clear();
        kernel.advance(chain, block);
        chain.iteration = after;
        chain.control.report(after);
        if chain.control.is_stopped() { Err(Error::new("the chain was stopped")) } else { Ok(()) }
    }

    /// Runs warm-up and returns the positions at the checkpoints after the start, one after another.
    fn warm_up(&mut self, kernel: &mut dyn Kernel, chain: &mut Chain, block: &mut Block) -> Result<Vec<f64>> {
        let job = self.job;
        let mut wanted = job.lengths.checkpoints().into_iter().skip(1).peekable();
        let mut checkpoints = Vec::with_capacity(wanted.len() * chain.position.len());
        // A stream of its own, so that keeping the warm-up changes no kept draw.
        let mut random = job.keep_warmup.then(|| Random::new(job.seed.derive("warm-up variables"), job.chain));
        while chain.is_warming_up() {
            let first_row = chain.iteration + 1;
            self.advance(kernel, chain, block, chain.warmup)?;
            while let Some(row) = wanted.next_if(|&row| row <= chain.iteration) {
                checkpoints.extend(block.positions.iter().map(|column| column[row - first_row]));
            }
            if let Some(random) = &mut random {
                self.trace(first_row, block);
                self.derive(&mut block.positions, Some(random));
                copy_rows(&self.variables, job.kept, &mut self.sampled.warmup, first_row);
            }
        }
        Ok(checkpoints)
    }

    fn sample(&mut self, kernel: &mut dyn Kernel, chain: &mut Chain, block: &mut Block) -> Result<ChainStats> {
        let (job, lengths) = (self.job, self.job.lengths);
        let mut random = Random::new(job.seed.derive("variables"), job.chain);
        let (mut moves, mut accept_prob, mut hamiltonian) = (0, 0.0, None);
        let mut draw = usize::from(lengths.row_of(0) == 0);
        while chain.iteration < lengths.iterations() {
            let first_row = chain.iteration + 1;
            self.advance(kernel, chain, block, lengths.iterations())?;
            moves += block.moves;
            accept_prob += block.accept_prob;
            for (row, path) in (first_row..).zip(&block.trajectories) {
                let account = hamiltonian.get_or_insert_with(Hamiltonian::default);
                let draw = (row - lengths.dropped) / lengths.thin;
                account.record(draw, path.energy, path.depth, path.divergent, path.saturated);
                account.step_size = path.step_size;
            }
            if lengths.thin > 1 {
                keep_every(&mut block.positions, lengths.row_of(draw) - first_row, lengths.thin);
            }
            self.trace(first_row, block);
            if block.positions.rows() > 0 {
                self.derive(&mut block.positions, Some(&mut random));
                copy_rows(&self.variables, job.kept, &mut self.sampled.draws, draw);
                self.record_sparse(draw);
                draw += block.positions.rows();
            }
        }
        let iterations = lengths.iterations() - lengths.warmup();
        let share = |total: f64| (iterations > 0).then(|| total / iterations as f64);
        Ok(ChainStats {
            acceptance_rate: share(moves as f64),
            accept_prob: share(accept_prob),
            hamiltonian,
            ..ChainStats::default()
        })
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
        self.derive(positions, None);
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
            self.derive(positions, Some(&mut random));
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

    /// Sets `self.variables` from `positions`, which it turns into parameters.
    fn derive(&mut self, positions: &mut Columns, random: Option<&mut Random>) {
        let model = self.job.model;
        let stopwatch = model.derives_off_the_clock().then(Stopwatch::start);
        if self.space == Space::Unconstrained {
            positions
                .iter_mut()
                .zip(model.parameters())
                .for_each(|(column, parameter)| parameter.support.constrain_all(column));
        }
        self.variables.set_rows(positions.rows());
        model.derive(positions, &mut self.variables, random);
        if let Some(mut stopwatch) = stopwatch {
            self.aside += stopwatch.lap();
        }
    }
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
