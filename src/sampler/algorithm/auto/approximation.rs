//! The distribution that `auto` fits to the posterior: a standard multivariate t, under a metric, a skew and a centring.
//!
//! It is fitted in Fisher divergence. The t has tails heavier than a normal's even where the sample shows none,
//! so that a kernel which leans on it does not stick in a tail that warm-up did not see.

use statrs::function::gamma::ln_gamma;

use super::centring::Centring;
use super::parents;
use super::site::Site;
use super::skew::Skew;
use crate::math::padded::{self, Chunk, copy, floats, floats_mut, zeros};
use crate::math::simd::*;
use crate::model::Target;
use crate::sampler::algorithm::MetricKind;
use crate::sampler::algorithm::adaptation::Fisher;
use crate::sampler::algorithm::metric::MassMatrix;

/// The most parameters for which the metric may be dense.
const MOST_DENSE: usize = 64;
/// With no more degrees of freedom than this, moments rest on a few points.
const HEAVY: f64 = 7.0;
/// The most rounds of weighting for such tails. One far point takes many to lose its hold.
const MOST_ROUNDS: usize = 12;
/// With no more than this, a skewness means nothing.
const LEAST_SKEWED_DF: f64 = 3.0;
const FEWEST_DF: f64 = 0.1;
/// The most degrees of freedom, for each parameter and one more: where independent draws are to be accepted, and elsewhere.
const LIGHT_TAILS: f64 = 4.0;
const WIDE_TAILS: f64 = 0.8;
/// A misfit below this leaves a centring nothing to gain.
const CLOSE: f64 = 0.2;

/// A site, and how it stands to the approximation.
#[derive(Debug, Clone)]
pub struct State {
    pub site: Site,
    /// The position z in the coordinates in which the approximation is standard.
    pub whitened: Vec<Chunk>,
    /// The log density of z, up to a constant.
    pub log_density: f64,
    /// The log of the posterior over the approximation, and its gradient by z.
    pub remainder: f64,
    pub force: Vec<Chunk>,
    /// |z|².
    pub squares: f64,
}

#[derive(Debug)]
pub struct Approximation {
    pub dimension: usize,
    /// The degrees of freedom.
    pub df: f64,
    /// The mean squared force over the sample.
    pub misfit: f64,
    pub centring: Centring,
    skew: Skew,
    centre: Vec<Chunk>,
    metric: MassMatrix,
    dual: MassMatrix,
    scratch: [Vec<Chunk>; 2],
}

/// The products of a whitened point z and its gradient g.
#[derive(Debug, Clone, Copy)]
struct Products {
    zz: f64,
    zg: f64,
    gg: f64,
}

/// The log density at the centre of a standard t in `size` dimensions, but for a term that no `df` changes.
pub fn log_peak(df: f64, size: f64) -> f64 {
    ln_gamma((df + size) / 2.0) - ln_gamma(df / 2.0) - size / 2.0 * df.ln()
}

impl Approximation {
    /// The best fit to `sites`, unless they are too few or too wild for any. A `known` centring is tried too.
    pub fn fit(sites: &[Site], dimension: usize, known: Option<&Centring>) -> Option<Self> {
        let under = |mut centring: Centring| {
            let reduced = Vec::from_iter(sites.iter().map(|site| centring.reduce(site)));
            Self::under(centring, Skew::default(), &reduced, dimension)
        };
        let mut best = under(Centring::new(dimension, Vec::new()));
        let least = best.as_ref().map_or(f64::INFINITY, |plain| plain.misfit);
        if least > CLOSE {
            let centrings = parents::search(sites, dimension)
                .into_iter()
                .chain(known.filter(|known| !known.is_identity()).cloned());
            // A centring must earn its cost, and heavy tails look a little like a funnel.
            let share = if best.as_ref().is_some_and(Self::has_heavy_tails) { 0.7 } else { 0.95 };
            let centred = centrings.filter_map(under).filter(|centred| centred.misfit < share * least);
            best = centred.min_by(|a, b| a.misfit.total_cmp(&b.misfit)).or(best);
        }
        if best.as_ref()?.df <= LEAST_SKEWED_DF {
            return best;
        }
        let mut centring = best.as_ref()?.centring.clone();
        let reduced = Vec::from_iter(sites.iter().map(|site| centring.reduce(site)));
        let skewed = Skew::fit(&reduced, dimension).and_then(|mut skew| {
            let reduced = Vec::from_iter(reduced.into_iter().map(|site| skew.reduce(site)));
            Self::under(centring, skew, &reduced, dimension)
        });
        // The misfit hardly sees the long tail that this is for, so it need only be no worse.
        skewed.filter(|skewed| best.as_ref().is_some_and(|best| skewed.misfit < best.misfit)).or(best)
    }

    /// The fit to `sites` that `centring` and `skew` have reduced.
    fn under(centring: Centring, skew: Skew, sites: &[Site], dimension: usize) -> Option<Self> {
        let mut weights = vec![1.0; sites.len()];
        let mut fit = Self::weighted(centring, skew, sites, &mut weights, dimension)?;
        for round in 0..MOST_ROUNDS {
            if !fit.has_heavy_tails() {
                break;
            }
            let before = fit.misfit;
            fit = Self::weighted(fit.centring, fit.skew, sites, &mut weights, dimension)?;
            if round >= 2 && (0.9..1.1).contains(&(fit.misfit / before)) {
                break;
            }
        }
        Some(fit)
    }

    /// A t is a normal whose precision has a weight at each point. This fit takes such `weights`, and leaves better ones.
    fn weighted(centring: Centring, skew: Skew, sites: &[Site], weights: &mut [f64], dimension: usize) -> Option<Self> {
        let (mut centre, mut slope, total) = (zeros(dimension), zeros(dimension), weights.iter().sum::<f64>());
        vectorized!(simd => for (site, weight) in sites.iter().zip(&*weights) {
            padded::add_scaled(simd, &mut centre, weight / total, &site.position);
            padded::add_scaled(simd, &mut slope, total.recip(), &site.gradient);
        });
        let is_dense = dimension <= MOST_DENSE && sites.len() > 3 * dimension;
        let kind = if is_dense { MetricKind::Dense } else { MetricKind::LowRank };
        let mut fisher = Fisher::new(kind, vec![1.0; dimension]);
        fisher.is_mixed = true;
        let (mut point, mut gradient) = (vec![0.0; dimension], vec![0.0; dimension]);
        for (site, root) in sites.iter().zip(weights.iter().map(|weight| weight.sqrt())) {
            for (index, centre) in floats(&centre)[..dimension].iter().enumerate() {
                let [value, slope] = site.at(index);
                (point[index], gradient[index]) = ((value - centre) * root, slope / root);
            }
            fisher.add(&point, &gradient);
        }
        let metric = fisher.take()?;
        let [mut force, mut scratch] = [zeros(dimension), zeros(dimension)];
        // The gradient's mean should be 0. A Newton step on it removes the error of the mean, wholly for a normal.
        vectorized!(simd => {
            metric.whiten_gradient(simd, &slope, &mut force, &mut scratch);
            metric.displace(simd, &mut centre, 1.0, &force, &mut scratch);
        });
        let (dual, scratch) = (metric.dual(dimension)?, [force, scratch]);
        let mut fit =
            Self { dimension, df: f64::NAN, misfit: f64::INFINITY, centring, skew, centre, metric, dual, scratch };
        fit.fit_tails(sites, weights);
        fit.dual = fit.metric.dual(dimension)?;
        fit.misfit.is_finite().then_some(fit)
    }

    /// Sets the degrees of freedom, the overall scale that goes with them, the misfit and the `weights`.
    fn fit_tails(&mut self, sites: &[Site], weights: &mut [f64]) {
        let (mut z, mut g, size) = (zeros(self.dimension), zeros(self.dimension), self.dimension as f64);
        let mut products = Vec::with_capacity(sites.len());
        vectorized!(simd => for site in sites {
            self.whiten(simd, site, &mut z, &mut g);
            let [zz, zg, gg] = [padded::dot(simd, &z, &z), padded::dot(simd, &z, &g), padded::dot(simd, &g, &g)];
            products.push(Products { zz, zg, gg });
        });
        let mean = |f: &dyn Fn(&Products) -> f64| products.iter().map(f).sum::<f64>() / products.len() as f64;
        let precision = |df: f64, variance: f64, point: &Products| (df + size) / (df * variance + point.zz);
        // As for the metric, the scale is halfway between what the points and what the gradients call for.
        let variance_and_misfit = |df: f64, spread: f64| {
            let slopes = mean(&|point| precision(df, spread, point).powi(2) * point.zz);
            let variance = spread * (slopes / mean(&|point| point.gg)).sqrt().min(1.0);
            let squared_force = |point: &Products| {
                let precision = precision(df, variance, point);
                point.gg + 2.0 * precision * point.zg + precision * precision * point.zz
            };
            (variance, variance * mean(&squared_force))
        };
        // The degrees of freedom are halved for as long as the likelihood gains, or the gradients clearly ask for it.
        let (mut df, mut variance) = (LIGHT_TAILS * (1.0 + size), mean(&|point| point.zz) / size);
        let (mut highest, mut least_misfit, mut spread) = (f64::NEG_INFINITY, f64::INFINITY, variance);
        while df > FEWEST_DF {
            for _ in 0..4 {
                let total = mean(&|point| precision(df, variance, point));
                variance = mean(&|point| precision(df, variance, point) * point.zz) / (size * total);
            }
            let likelihood = log_peak(df, size)
                - size / 2.0 * variance.ln()
                - (df + size) / 2.0 * mean(&|point| (point.zz / (df * variance)).ln_1p());
            let (gain, (_, misfit)) = ((likelihood - highest) * sites.len() as f64, variance_and_misfit(df, variance));
            if gain < 2.0 && (gain < -2.0 || misfit > 0.7 * least_misfit) {
                break;
            }
            (self.df, highest, least_misfit, spread, df) = (df, likelihood, misfit, variance, df / 2.0);
        }
        // Tails that are a little too heavy cost little, and tails that are a little too light hold the chain.
        if self.df < LIGHT_TAILS * (1.0 + size) {
            self.df *= 0.6;
        }
        let best_variance;
        (best_variance, self.misfit) = variance_and_misfit(self.df, spread);
        floats_mut(&mut self.metric.scales).iter_mut().for_each(|scale| *scale *= best_variance.sqrt());
        weights
            .iter_mut()
            .zip(&products)
            .for_each(|(weight, point)| *weight = precision(self.df, best_variance, point));
    }

    /// Whitens the position and the gradient of a `reduced` site.
    #[inline(always)]
    fn whiten<S: Simd>(&mut self, simd: S, reduced: &Site, position: &mut [Chunk], gradient: &mut [Chunk]) {
        let [displacement, scratch] = &mut self.scratch;
        copy(displacement, &reduced.position);
        padded::add_scaled(simd, displacement, -1.0, &self.centre);
        self.dual.whiten_gradient(simd, displacement, position, scratch);
        self.metric.whiten_gradient(simd, &reduced.gradient, gradient, scratch);
    }

    /// The mean squared force at `sites`, which it need not have been fitted to.
    pub fn misfit_at(&mut self, sites: &[Site]) -> f64 {
        let squared_force = |site: &Site| floats(&self.locate(site.clone()).force).iter().map(|f| f * f).sum::<f64>();
        sites.iter().map(squared_force).sum::<f64>() / sites.len() as f64
    }

    pub fn has_heavy_tails(&self) -> bool {
        self.df <= HEAVY
    }

    /// Makes the tails heavier. Far out, trajectories then take longer strides, which brings them back sooner.
    pub fn widen_tails(&mut self) {
        self.df = self.df.min(WIDE_TAILS * (1.0 + self.dimension as f64));
    }

    /// The state at a known `site`.
    pub fn locate(&mut self, site: Site) -> State {
        let (reduced, whitened) = (self.skew.reduce(self.centring.reduce(&site)), zeros(self.dimension));
        let mut state = State {
            site,
            force: whitened.clone(),
            whitened,
            log_density: reduced.log_density,
            remainder: 0.0,
            squares: 0.0,
        };
        vectorized!(simd => {
            self.whiten(simd, &reduced, &mut state.whitened, &mut state.force);
            self.subtract(simd, &mut state);
        });
        state
    }

    /// Sets all else of `state` from its whitened position.
    pub fn evaluate(&mut self, state: &mut State, target: &mut Target) {
        let ([gradient, scratch], site) = (&mut self.scratch, &mut state.site);
        vectorized!(simd => {
            copy(&mut site.position, &self.centre);
            self.metric.displace(simd, &mut site.position, 1.0, &state.whitened, scratch);
            let log_jacobian = self.skew.expand(&mut site.position) + self.centring.expand(simd, &mut site.position);
            let slopes = &mut floats_mut(&mut site.gradient)[..self.dimension];
            site.log_density = target.gradient(&floats(&site.position)[..self.dimension], slopes);
            copy(gradient, &site.gradient);
            self.centring.pull_back(simd, &site.position, gradient);
            self.skew.pull_back(gradient);
            self.metric.whiten_gradient(simd, gradient, &mut state.force, scratch);
            state.log_density = site.log_density + log_jacobian;
        });
        vectorized!(simd => self.subtract(simd, state));
    }

    /// Takes the t off the log density of z, and off its gradient, which is in the force.
    #[inline(always)]
    fn subtract<S: Simd>(&self, simd: S, state: &mut State) {
        state.squares = padded::dot(simd, &state.whitened, &state.whitened);
        let power = self.df + self.dimension as f64;
        padded::add_scaled(simd, &mut state.force, power / (self.df + state.squares), &state.whitened);
        let remainder = state.log_density + power / 2.0 * (state.squares / self.df).ln_1p();
        // No trajectory could leave a point without a finite force.
        let is_usable = remainder.is_finite() && padded::dot(simd, &state.force, &state.force).is_finite();
        state.remainder = if is_usable { remainder } else { f64::NEG_INFINITY };
    }
}
