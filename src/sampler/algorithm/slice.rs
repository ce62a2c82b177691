//! Slice sampling, one coordinate at a time (Neal 2003).

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Chain, Context, Kernel, Transition, slice_step};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::{Result, require_count, require_positive};

/// Slice sampling of each coordinate in turn, by stepping out and shrinking.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Slice {
    /// The width of the first interval.
    pub width: f64,
    /// The most widths that an interval steps out to.
    pub max_steps: usize,
    /// Whether warm-up fits each coordinate's width to its jumps.
    pub adapt: bool,
}

impl Default for Slice {
    fn default() -> Self {
        Self { width: 1.0, max_steps: 100, adapt: true }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &Slice, _: &mut Context) -> Result<Slice> {
    require_positive("width", options.width)?;
    require_count("max_steps", options.max_steps, 1, 1_000_000)?;
    Ok(options.clone())
}

impl Sampler for Slice {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        drive(job, self.space(), |chain| Ok(Box::new(self.start(chain))))
    }
}

impl Slice {
    pub(super) fn start(&self, chain: &mut Chain) -> Sweep {
        let (widths, log_density) = (vec![self.width; chain.position.len()], chain.target.log_density(&chain.position));
        Sweep { options: self.clone(), widths, log_density }
    }
}

/// The kernel that updates each coordinate in turn.
pub(super) struct Sweep {
    options: Slice,
    widths: Vec<f64>,
    log_density: f64,
}

impl Sweep {
    /// Goes on from a position, or on a target, that has been changed from outside.
    pub fn resume(&mut self, chain: &mut Chain) {
        self.log_density = chain.target.log_density(&chain.position);
    }
}

impl Kernel for Sweep {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let Slice { max_steps, adapt, .. } = self.options;
        // The average forgets the long jumps from the start.
        let rate = 1.0 / (2.0 + chain.iteration as f64 / 8.0);
        let adapting = adapt && chain.is_warming_up();
        let mut moved = false;
        let Chain { position, target, random, control, .. } = chain;
        for (index, width) in self.widths.iter_mut().enumerate().take_while(|_| !control.is_stopped()) {
            let before = position[index];
            let (after, found) = slice_step((before, self.log_density), *width, max_steps, random, |value| {
                position[index] = value;
                target.log_density(position)
            });
            (position[index], self.log_density) = (after, found);
            moved |= after != before;
            if adapting {
                // A jump is on average a third of its slice.
                *width += rate * (3.0 * (after - before).abs() - *width);
            }
        }
        Transition { moved, ..Transition::MOVED }
    }
}
