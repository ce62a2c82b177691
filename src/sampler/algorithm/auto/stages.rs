//! The course of one chain: NUTS until it has reached the posterior, then fits in windows that double.

use super::approximation::Approximation;
use super::kernel::{Fitted, Learning};
use super::site::Site;
use crate::math::padded::floats;
use crate::model::{Chain, Kernel, Transition};
use crate::sampler::algorithm::adaptation::Windows;
use crate::sampler::algorithm::hamiltonian::{COOLINGS, Leapfrog, Tree, Tuned};
use crate::sampler::algorithm::nuts::Nuts;

/// While the metric is rough, short trajectories mend it sooner than long ones.
const FIRST_DEPTH: u32 = 5;
/// The iterations between looks at whether the chain has reached the posterior, and before the first.
const LOOK: usize = 10;
const FIRST_LOOK: usize = 30;
/// The iterations of the first window.
const FIRST_WINDOW: usize = 40;
/// The shares of warm-up after which no first fit is made, and a stuck chain no longer goes back to NUTS for one.
const LAST_FIRST_FIT: f64 = 0.65;
const LAST_NEW_FIT: f64 = 0.55;
/// After this share NUTS could not tune itself either.
const LAST_RETREAT: f64 = 0.92;
/// A kernel that has not moved for so many iterations is stuck.
const LONGEST_STAY: usize = 10;
/// A last window with more gradients than this for an iteration shows a kernel that is no better than NUTS.
const MOST_GRADIENTS: u64 = 500;
/// From this misfit on, a mode is odd enough to look thoroughly, and twice, for a better one.
const SUSPECT_MISFIT: f64 = 0.5;
/// The most points that are kept of a whole warm-up.
pub const MOST_POINTS: usize = 1000;

/// A chain's kernel through all stages.
pub struct Stages {
    /// Whenever there is no fitted kernel.
    nuts: Tuned<Tree<Leapfrog>>,
    /// The iterations after which NUTS may next give way.
    next_look: usize,
    fitted: Option<Fitted>,
    /// The points that the next approximation is fitted to.
    sites: Vec<Site>,
    windows: Windows,
    window: Window,
    /// The iterations since the chain last moved.
    stay: usize,
    is_settled: bool,
}

/// The counts when the current window began.
#[derive(Default)]
struct Window {
    sites: usize,
    iterations: usize,
    gradients: u64,
}

fn is_past(share: f64, chain: &Chain) -> bool {
    (chain.iteration + 1) as f64 > share * chain.warmup as f64
}

/// Whether the log density of `sites` has stopped rising, and they are enough for a first fit.
fn has_arrived(sites: &[Site], dimension: usize) -> bool {
    let (earlier, later) = sites.split_at(sites.len() / 2);
    let mean = |sites: &[Site]| sites.iter().map(|site| site.log_density).sum::<f64>() / sites.len() as f64;
    // The log density of a normal varies by √(d/2).
    let is_level = (mean(later) - mean(earlier)).abs() < 1.0 + (dimension as f64 / 2.0).sqrt();
    is_level && sites.len() >= (3 * dimension + 1).min(30)
}

impl Stages {
    pub fn new(chain: &mut Chain) -> Self {
        let mut tree = Tree::new(chain.position.len(), Nuts::default().max_depth as u32, Leapfrog);
        tree.limit_depth(Some(FIRST_DEPTH));
        Self {
            nuts: Nuts::default().tuning().start(chain, tree),
            next_look: FIRST_LOOK,
            fitted: None,
            sites: Vec::new(),
            windows: Windows::none(),
            window: Window::default(),
            stay: 0,
            is_settled: false,
        }
    }

    /// An iteration of NUTS. If no approximation can be fitted in time, NUTS carries on for good.
    fn approach(&mut self, chain: &mut Chain) -> Transition {
        if is_past(LAST_FIRST_FIT, chain) {
            self.nuts.path.limit_depth(None);
            return self.nuts.step(chain);
        }
        let transition = self.nuts.step(chain);
        let (done, dimension) = (chain.iteration + 1, chain.position.len());
        let (log_density, gradient) = self.nuts.evaluation(chain);
        self.sites.push(Site::new(&chain.position, gradient, log_density));
        if done < self.next_look {
            return transition;
        }
        self.next_look = done + LOOK;
        self.sites.drain(..self.sites.len() - (done / 2).min(self.sites.len()).min(MOST_POINTS / 2));
        if (has_arrived(&self.sites, dimension) || (is_past(1.0 / 3.0, chain) && self.sites.len() >= FIRST_LOOK))
            && let Some(approximation) = Approximation::fit(&self.sites, dimension, None)
        {
            let coolings = if approximation.misfit > SUSPECT_MISFIT { COOLINGS } else { 1 };
            if self.nuts.leave_local_mode(coolings, chain) {
                self.sites.clear();
                return transition;
            }
            let site = self.sites[self.sites.len() - 1].clone();
            self.fitted = Some(Fitted::new(approximation, &self.sites, site, self.nuts.step_size(), true));
            (self.windows, self.stay) = (Windows::doubling(done, chain.warmup, FIRST_WINDOW), 0);
            self.begin_window(chain);
        }
        transition
    }

    fn begin_window(&mut self, chain: &Chain) {
        let gradients = chain.target.evaluations.gradient;
        self.window = Window { sites: self.sites.len(), iterations: chain.iteration + 1, gradients };
    }

    /// Hands the chain back to NUTS, which has to learn this place anew.
    fn retreat(&mut self, chain: &mut Chain) {
        self.nuts.resume(chain);
        self.nuts.start_again(chain);
        self.next_look = chain.iteration + 1 + FIRST_LOOK;
    }

    /// Learns from an iteration of warm-up that `fitted` has made, and says whether that kernel is to go on.
    fn learn(&mut self, fitted: &mut Fitted, chain: &mut Chain) -> bool {
        let iteration = chain.iteration;
        let has_risen = fitted.has_risen() && !is_past(LAST_RETREAT, chain);
        if has_risen || (self.stay >= LONGEST_STAY && !is_past(LAST_NEW_FIT, chain)) {
            if has_risen {
                self.sites.clear();
            }
            self.retreat(chain);
            return false;
        }
        if self.windows.contains(iteration) && iteration.is_multiple_of(chain.warmup.div_ceil(MOST_POINTS)) {
            self.sites.push(fitted.site().clone());
        }
        !self.windows.ends_with(iteration) || self.end_window(fitted, chain)
    }

    fn end_window(&mut self, fitted: &mut Fitted, chain: &mut Chain) -> bool {
        let (iteration, dimension) = (chain.iteration, chain.position.len());
        let gradients = chain.target.evaluations.gradient - self.window.gradients;
        let is_costly = gradients > MOST_GRADIENTS * (iteration + 1 - self.window.iterations) as u64;
        let moves = self.sites.windows(2).filter(|pair| pair[0].log_density != pair[1].log_density).count();
        if !self.windows.contains(iteration + 1) && (is_costly || 4 * moves < self.sites.len()) {
            self.retreat(chain);
            return false;
        }
        let was_close = fitted.is_close() && self.sites.len() >= 100 + 10 * dimension;
        if moves >= 10
            && let Some(approximation) =
                Approximation::fit(&self.sites, dimension, Some(&fitted.approximation().centring))
        {
            fitted.refit(approximation, &self.sites, chain);
            self.is_settled = was_close && fitted.is_independent;
        }
        // The window that ends serves the next fit too.
        self.sites.drain(..self.window.sites);
        // A look for a better mode may miss it, so a second is made from the one window that ends about here.
        if is_past(0.2, chain) && !is_past(0.4, chain) && fitted.approximation().misfit > SUSPECT_MISFIT {
            self.nuts.resume(chain);
            if self.nuts.leave_local_mode(COOLINGS, chain) {
                (self.sites, self.is_settled) = (Vec::new(), false);
                return false;
            }
        }
        self.begin_window(chain);
        true
    }
}

impl Kernel for Stages {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let Some(fitted) = &mut self.fitted else { return self.approach(chain) };
        let learning = match (self.is_settled, chain.is_warming_up()) {
            // A warm-up that has ended early spends nothing more.
            (true, true) => {
                return Transition { moved: false, accept_prob: 0.0, trajectory: Some(fitted.trajectory(false)) };
            }
            (true, false) => Learning::Nothing,
            (false, _) if self.windows.contains(chain.iteration) => Learning::Everything,
            (false, _) => Learning::StepSize,
        };
        let (transition, dimension) = (fitted.iterate(chain, learning), chain.position.len());
        chain.position.copy_from_slice(&floats(&fitted.site().position)[..dimension]);
        if learning != Learning::Nothing {
            self.stay = if transition.moved || fitted.is_independent { 0 } else { self.stay + 1 };
            self.fitted = self.fitted.take().and_then(|mut fitted| self.learn(&mut fitted, chain).then_some(fitted));
            self.is_settled |= chain.iteration + 1 == chain.warmup;
            if let Some(fitted) = self.fitted.as_mut().filter(|_| self.is_settled) {
                fitted.settle();
            }
        }
        transition
    }
}
