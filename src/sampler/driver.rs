//! The one loop that owns warm-up, timing and stopping for every kernel.

use super::recorder::Recorder;
use super::{ChainStats, Job, Sampled};
use crate::model::{Block, Chain, Density, Kernel, Space, Target};
use crate::random::Random;
use crate::support::clock::{Seconds, Stopwatch};
use crate::support::error::{Error, Result};

/// Runs `job` with the kernel that `make_kernel` builds for a chain that moves in `space`.
pub fn drive<'k>(
    job: &Job,
    space: Space,
    make_kernel: impl FnOnce(&mut Chain) -> Result<Box<dyn Kernel + 'k>>,
) -> Result<Sampled> {
    let mut chains = drive_ensemble(std::slice::from_ref(job), space, |chain, _| {
        let mut kernel = make_kernel(chain)?;
        Ok(move |chain: &mut Chain, blocks: &mut [Block]| kernel.advance(chain, &mut blocks[0]))
    })?;
    Ok(chains.remove(0))
}

/// Runs `jobs` as walkers that move in `space`, and share the first one's target and randomness.
///
/// `make_kernel` is given their starts. What it returns fills a block for each, as [`Kernel::advance`] does for one.
pub fn drive_ensemble<K: FnMut(&mut Chain, &mut [Block])>(
    jobs: &[Job],
    space: Space,
    make_kernel: impl FnOnce(&mut Chain, &[Vec<f64>]) -> Result<K>,
) -> Result<Vec<Sampled>> {
    let (mut stopwatch, job) = (Stopwatch::start(), &jobs[0]);
    let mut density = job.model.density();
    let starts = jobs.iter().map(|job| start(job, &mut *density, space)).collect::<Result<Vec<_>>>()?;
    let chain = Chain {
        position: starts[0].clone(),
        target: Target::new(density, job.model.parameters(), space, job.control),
        random: Random::new(job.seed, job.chain),
        iteration: 0,
        warmup: job.lengths.warmup(),
        control: job.control,
    };
    let recorders = Vec::from_iter(jobs.iter().zip(&starts).map(|(job, start)| Recorder::new(job, space, start)));
    let blocks = recorders.iter().map(|recorder| Block::new(starts[0].len(), recorder.block_rows)).collect();
    let mut driver = Driver { chain, recorders, blocks, setup: stopwatch.lap(), stopwatch };

    let mut kernel = make_kernel(&mut driver.chain, &starts)?;
    let warmup = driver.run_until(job.lengths.warmup(), &mut kernel)?;
    let warmup_gradients = driver.chain.target.evaluations.gradient;
    let sampling = driver.run_until(job.lengths.iterations(), &mut kernel)?;

    let Driver { chain, recorders, mut blocks, mut setup, mut stopwatch } = driver;
    let finish = |(recorder, start): (Recorder, &Vec<f64>)| recorder.finish(start, &mut blocks[0].positions);
    let mut chains = Vec::from_iter(recorders.into_iter().zip(&starts).map(finish));
    setup += stopwatch.lap();
    let costs = ChainStats {
        setup: Some(setup),
        warmup: Some(warmup),
        sampling,
        density_evaluations: Some(chain.target.evaluations.density),
        gradient_evaluations: Some(chain.target.evaluations.gradient),
        sampling_gradient_evaluations: Some(chain.target.evaluations.gradient - warmup_gradients),
        ..ChainStats::default()
    };
    costs.share_costs(&mut chains);
    job.control.report(0);
    Ok(chains)
}

/// The start of `job` in `space`.
pub fn start(job: &Job, density: &mut dyn Density, space: Space) -> Result<Vec<f64>> {
    let mut position = job.start.find(job.model, density, space)?;
    if space == Space::Unconstrained {
        position
            .iter_mut()
            .zip(job.model.parameters())
            .for_each(|(value, parameter)| *value = parameter.support.unconstrain(*value));
    }
    Ok(position)
}

struct Driver<'a> {
    chain: Chain<'a>,
    /// For each walker.
    recorders: Vec<Recorder<'a>>,
    blocks: Vec<Block>,
    setup: Seconds,
    stopwatch: Stopwatch,
}

impl Driver<'_> {
    /// Makes and records the iterations before `end`, and gives their time. What was done off the clock is set-up.
    fn run_until(&mut self, end: usize, kernel: &mut dyn FnMut(&mut Chain, &mut [Block])) -> Result<Seconds> {
        let Self { chain, recorders, blocks, .. } = self;
        while chain.iteration < end {
            let before = chain.iteration;
            let rows = recorders[0].block_rows.min(end - before);
            for block in blocks.iter_mut() {
                block.positions.set_rows(rows);
                (block.moves, block.accept_prob) = (0, 0.0);
                block.trajectories.clear();
            }
            kernel(chain, blocks);
            chain.iteration = before + rows;
            chain.control.report(chain.iteration);
            if chain.control.is_stopped() {
                return Err(Error::new("the chain was stopped"));
            }
            recorders.iter_mut().zip(&mut *blocks).for_each(|(recorder, block)| recorder.record(before + 1, block));
        }
        let (lap, mut aside) = (self.stopwatch.lap(), Seconds::default());
        recorders.iter_mut().for_each(|recorder| aside += std::mem::take(&mut recorder.aside));
        self.setup += aside;
        Ok(Seconds { cpu: lap.cpu - aside.cpu, wall: lap.wall - aside.wall })
    }
}
