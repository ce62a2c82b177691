//! NUTS time per gradient on a standard normal: each sampler at its defaults, on the same density code.

use std::cell::Cell;
use std::collections::HashMap;
use std::hint::black_box;
use std::time::Instant;

use mcmcbench::model::{Control, Density};
use mcmcbench::{Plan, Registry, Study};
use nuts_rs::{Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use rand::SeedableRng;

const ROUNDS: usize = 21;

struct Counted<'a> {
    density: Box<dyn Density + 'a>,
    dimension: usize,
    gradients: &'a Cell<u64>,
}

#[derive(Debug)]
enum Never {}

impl std::fmt::Display for Never {
    fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {}
    }
}

impl std::error::Error for Never {}

impl LogpError for Never {
    fn is_recoverable(&self) -> bool {
        match *self {}
    }
}

impl HasDims for Counted<'_> {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".into(), self.dimension as u64)].into()
    }
}

impl CpuLogpFunc for Counted<'_> {
    type LogpError = Never;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.dimension
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, Never> {
        self.gradients.set(self.gradients.get() + 1);
        Ok(self.density.gradient(position, gradient))
    }

    fn expand_vector<R: rand::Rng + ?Sized>(&mut self, _: &mut R, position: &[f64]) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.into())
    }
}

/// Nanoseconds per gradient of one chain of 1,000 + 1,000 iterations. Its draws are dropped, not stored.
fn theirs(plan: &Plan, round: usize) -> f64 {
    let (model, gradients) = (plan.model(0), Cell::new(0));
    let dimension = model.parameters().len();
    let settings = DiagNutsSettings { num_tune: 1000, num_draws: 1000, ..DiagNutsSettings::default() };
    let math = CpuMath::new(Counted { density: model.density(), dimension, gradients: &gradients });
    let mut chain = settings.new_chain(0, math, &mut rand::rngs::ChaCha8Rng::seed_from_u64(round as u64)).unwrap();
    let start = Instant::now();
    chain.set_position(&vec![0.5; dimension]).unwrap();
    for _ in 0..2000 {
        black_box(chain.draw().unwrap());
    }
    start.elapsed().as_secs_f64() * 1e9 / gradients.get() as f64
}

/// The same for mcmcbench, on the wall clock of warm-up and sampling, which includes storing the draws.
fn ours(plan: &Plan, round: usize) -> f64 {
    let stats = plan.sample(plan.runs()[0], round, false, &Control::default()).unwrap().stats;
    (stats.warmup.unwrap().wall + stats.sampling.wall) * 1e9 / stats.gradient_evaluations.unwrap() as f64
}

fn main() -> mcmcbench::Result<()> {
    println!("| dimensions | nuts-rs, ns | mcmcbench, ns | ratio |\n|--:|--:|--:|--:|");
    for dimension in [1, 3, 10, 100, 1000] {
        let text = format!(
            r#"{{"models": [{{"kind": "gaussian", "dimension": {dimension}}}], "samplers": [{{"kind": "nuts"}}]}}"#
        );
        let plan = Plan::new(Study::from_text(&text, "normal.json", &Registry::default())?)?;
        let times: (Vec<f64>, Vec<f64>) = (0..ROUNDS).map(|round| (theirs(&plan, round), ours(&plan, round))).unzip();
        let [theirs, ours] =
            [times.0, times.1].map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        println!("| {dimension} | {theirs:.0} | {ours:.0} | {:.1} |", theirs / ours);
    }
    Ok(())
}
