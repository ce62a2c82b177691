//! The sampler for someone who does not want to choose.
//!
//! Warm-up begins with NUTS, until the chain has reached the posterior. From then on it fits an approximation to the
//! chain's points and gradients, in windows that double, and moves with its help. The closer the approximation, the
//! fewer gradients a draw takes. After warm-up nothing changes, and every move has a Metropolis test.

mod approximation;
mod centring;
mod child;
mod kernel;
mod moves;
mod parents;
mod site;
mod skew;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::adaptation::Windows;
use super::adaptive_metropolis::AdaptiveMetropolis;
use super::hamiltonian::{Leapfrog, Tree, Tuned};
use super::nuts::Nuts;
use super::slice::Slice;
use crate::math::padded::floats;
use crate::model::{Chain, Context, Kernel, Transition};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::Result;
use approximation::Approximation;
use kernel::{Fitted, Learning};
use site::Site;

/// A shorter warm-up is too short to learn from, and `nuts` takes over.
const SHORTEST_WARMUP: usize = 150;
/// Without a gradient, the most parameters for which a random walk can learn its covariance.
const MOST_WALKED: usize = 10;
/// While the metric is rough, short trajectories mend it sooner than long ones.
const FIRST_DEPTH: u32 = 5;
/// The iterations between looks at whether the chain has reached the posterior.
const LOOK: usize = 10;
/// From this misfit on, the first mode that is found is odd enough to look for a better one.
const SUSPECT_MISFIT: f64 = 0.5;
/// The most points that are kept of a whole warm-up.
const MOST_POINTS: usize = 1000;

/// Finds the coordinates and the kernel that suit the posterior. It takes no options.
#[derive(Debug, Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auto {}

/// Builds the sampler from its entry.
pub fn build(options: &Auto, _: &mut Context) -> Result<Auto> {
    Ok(*options)
}

impl Sampler for Auto {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        let dimension = job.model.parameters().len();
        match job.model.has_gradient() {
            false if dimension <= MOST_WALKED => AdaptiveMetropolis::default().sample(job),
            false => Slice::default().sample(job),
            true if job.lengths.warmup() < SHORTEST_WARMUP => Nuts::default().sample(job),
            true => drive(job, self.space(), |chain| {
                let nuts = Nuts::default().tuning().start(chain, Tree::new(dimension, FIRST_DEPTH, Leapfrog));
                Ok(Box::new(Stages {
                    nuts,
                    fitted: None,
                    sites: Vec::new(),
                    newest: 0,
                    windows: Windows::none(),
                    is_settled: false,
                }))
            }),
        }
    }

    fn working_floats(&self, dimension: usize) -> f64 {
        Nuts::default().working_floats(dimension) + (5 * MOST_POINTS * (dimension + 8)) as f64
    }
}

/// A chain's kernel through all stages.
struct Stages {
    /// Until there is a fitted kernel.
    nuts: Tuned<Tree<Leapfrog>>,
    fitted: Option<Fitted>,
    /// The points that the next approximation is fitted to. Those from `newest` on are of the current window.
    sites: Vec<Site>,
    newest: usize,
    windows: Windows,
    is_settled: bool,
}

impl Stages {
    /// An iteration of NUTS. If no approximation can be fitted in the first half of warm-up, NUTS carries on for good.
    fn approach(&mut self, chain: &mut Chain) -> Transition {
        let transition = self.nuts.step(chain);
        let (done, dimension) = (chain.iteration + 1, chain.position.len());
        if 2 * done > chain.warmup {
            return transition;
        }
        let (log_density, gradient) = self.nuts.evaluation(chain);
        self.sites.push(Site::new(&chain.position, gradient, log_density));
        if !done.is_multiple_of(LOOK) || done < 3 * LOOK {
            return transition;
        }
        self.sites.drain(..self.sites.len() - (done / 2).min(self.sites.len()).min(MOST_POINTS / 2));
        if (has_arrived(&self.sites, dimension) || (3 * done > chain.warmup && self.sites.len() >= 3 * LOOK))
            && let Some(approximation) = Approximation::fit(&self.sites, dimension, None)
        {
            if approximation.misfit > SUSPECT_MISFIT && self.nuts.leave_local_mode(chain) {
                self.sites.clear();
                return transition;
            }
            let site = self.sites[self.sites.len() - 1].clone();
            self.fitted = Some(Fitted::new(approximation, &self.sites, site, self.nuts.step_size(), true));
            (self.windows, self.newest) = (Windows::doubling(done, chain.warmup, 40), self.sites.len());
        }
        transition
    }
}

/// Whether the log density of `sites` has stopped rising, and they are enough for a first fit.
fn has_arrived(sites: &[Site], dimension: usize) -> bool {
    let (earlier, later) = sites.split_at(sites.len() / 2);
    let mean = |sites: &[Site]| sites.iter().map(|site| site.log_density).sum::<f64>() / sites.len() as f64;
    // The log density of a normal varies by √(d/2).
    let is_level = (mean(later) - mean(earlier)).abs() < 1.0 + (dimension as f64 / 2.0).sqrt();
    is_level && sites.len() >= (3 * dimension + 1).min(30)
}

impl Kernel for Stages {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let (iteration, dimension) = (chain.iteration, chain.position.len());
        let Some(fitted) = &mut self.fitted else { return self.approach(chain) };
        // A warm-up that has ended early spends nothing more.
        if self.is_settled && chain.is_warming_up() {
            return Transition { moved: false, accept_prob: 0.0, trajectory: Some(fitted.trajectory(false)) };
        }
        let is_fitting = self.windows.contains(iteration) && !self.is_settled;
        let learning = match () {
            () if self.is_settled => Learning::Nothing,
            () if is_fitting => Learning::Everything,
            () => Learning::StepSize,
        };
        let transition = fitted.iterate(chain, learning);
        chain.position.copy_from_slice(&floats(&fitted.site().position)[..dimension]);
        if is_fitting && iteration.is_multiple_of(chain.warmup.div_ceil(MOST_POINTS)) {
            self.sites.push(fitted.site().clone());
        }
        let mut is_done = iteration + 1 == chain.warmup;
        if is_fitting && self.windows.ends_with(iteration) {
            let was_close = fitted.is_close() && self.sites.len() >= 100 + 10 * dimension;
            let moves = self.sites.windows(2).filter(|pair| pair[0].log_density != pair[1].log_density).count();
            if let Some(approximation) = (moves >= 10)
                .then(|| Approximation::fit(&self.sites, dimension, Some(&fitted.approximation().centring)))
                .flatten()
            {
                fitted.refit(approximation, &self.sites);
                is_done |= was_close && fitted.is_independent;
            }
            // The window that ends serves the next fit too.
            self.sites.drain(..self.newest);
            self.newest = self.sites.len();
            // A look for a better mode may miss it, so a second is made from the one window that ends about here.
            let is_time = (chain.warmup / 5..2 * chain.warmup / 5).contains(&iteration);
            if is_time && fitted.approximation().misfit > SUSPECT_MISFIT {
                self.nuts.resume(chain);
                if self.nuts.leave_local_mode(chain) {
                    (self.fitted, self.sites) = (None, Vec::new());
                    return transition;
                }
            }
        }
        if is_done && !self.is_settled {
            fitted.settle();
            self.is_settled = true;
        }
        transition
    }
}
