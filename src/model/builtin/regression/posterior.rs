//! Reduces the data to what the likelihood needs, and assembles a density from only the parts in use.

use std::sync::Arc;

use super::data::Dataset;
use super::family::Family;
use super::layout::{ParameterLayout, Slot};
use super::pass::{Pass, Tiles};
use super::prior::Prior;
use super::squares::{SmallSquares, Squares, Strips, SumOfSquares};
use super::triangle::Triangle;
use crate::math::simd::*;
use crate::math::vector::{add_scaled, dot};
use crate::model::{Context, Density};
use crate::support::error::Result;

type Boxed<'a> = Box<dyn Density + 'a>;

pub struct LogPosterior {
    rows: f64,
    likelihood: Likelihood,
    priors: Priors,
}

enum Likelihood {
    /// Gaussian, without groups. A fixed σ and the normal priors are then part of the factor.
    Factor(Arc<Factored>),
    /// Gaussian: the squares within each combination of groups, and one weighted row for its mean.
    Cells(Arc<Strips>, Arc<Tiles>),
    Rows(Arc<Tiles>),
}

/// A triangular factor, and the same laid out for vectors.
pub struct Factored {
    pub triangle: Triangle,
    strips: Strips,
}

impl Factored {
    pub fn new(triangle: Triangle) -> Self {
        Self { strips: Strips::new(&triangle), triangle }
    }
}

/// The priors that add to the density.
struct Priors {
    /// For each coefficient, unless none has a normal prior.
    means: Vec<f64>,
    precisions: Vec<f64>,
    others: Vec<(usize, Prior)>,
}

impl LogPosterior {
    /// `factor` is that of the free columns and the response less all else.
    pub fn new(
        data: &Dataset,
        factor: &Arc<Factored>,
        layout: &ParameterLayout,
        context: &mut Context,
    ) -> Result<Self> {
        let (family, selection) = (data.family, &layout.selection);
        let mut normals: Vec<_> = layout.coefficient_priors().iter().map(|prior| prior.normal_part()).collect();
        // Of the priors, tiles depend only on which parameters they leave free.
        let places = (&selection.free, layout.groups.first().map(|group| group.effects.start));
        let likelihood = match family {
            Family::Gaussian if layout.groups.is_empty() => Likelihood::Factor(match layout.sigma {
                Slot::Fixed(sigma) => {
                    Arc::new(Factored::new(factor.triangle.with_priors(sigma, &std::mem::take(&mut normals))))
                }
                Slot::Free(_) => factor.clone(),
            }),
            Family::Gaussian => Likelihood::Cells(
                data.shared(context, selection, || Strips::new(&selection.of(&data.cells().within)))?,
                data.shared(context, places, || Tiles::new(family, &data.cells().means, layout))?,
            ),
            _ => Likelihood::Rows(
                data.shared(context, places, || Tiles::new(family, &data.design.observations(), layout))?,
            ),
        };
        if normals.iter().all(|normal| normal.weight == 0.0) {
            normals.clear();
        }
        let (means, precisions) = normals.iter().map(|normal| (normal.mean, normal.weight * normal.weight)).unzip();
        let is_other = |&(index, prior): &(usize, Prior)| {
            !(prior.is_level() || index < layout.selection.free.len() && prior.is_normal_or_flat())
        };
        let others = layout.priors.iter().copied().enumerate().filter(is_other).collect();
        Ok(Self { rows: data.rows() as f64, likelihood, priors: Priors { means, precisions, others } })
    }

    pub fn density<'a>(&'a self, layout: &'a ParameterLayout) -> Boxed<'a> {
        match &self.likelihood {
            Likelihood::Factor(factor) => match factor.triangle.predictors() {
                1 => self.gaussian(SmallSquares::<1>::new(&factor.triangle), layout),
                2 => self.gaussian(SmallSquares::<2>::new(&factor.triangle), layout),
                3 => self.gaussian(SmallSquares::<3>::new(&factor.triangle), layout),
                4 => self.gaussian(SmallSquares::<4>::new(&factor.triangle), layout),
                5 => self.gaussian(SmallSquares::<5>::new(&factor.triangle), layout),
                6 => self.gaussian(SmallSquares::<6>::new(&factor.triangle), layout),
                _ => self.gaussian(Squares::new(&factor.strips), layout),
            },
            Likelihood::Cells(within, means) => {
                let slopes = vec![0.0; layout.selection.free.len()];
                let squares = CellSquares { within: Squares::new(within), means: Pass::new(means, layout), slopes };
                self.with_groups(Scaled { squares, sigma: layout.sigma, rows: self.rows }, layout)
            }
            Likelihood::Rows(tiles) => self.with_groups(Pass::new(tiles, layout), layout),
        }
    }

    /// With a fixed σ and only normal or level priors, the density is a few multiplications.
    pub fn quadratic<const N: usize>(&self, layout: &ParameterLayout) -> Option<impl Density + use<N>> {
        let Likelihood::Factor(factor) = &self.likelihood else { return None };
        let is_quadratic = matches!(layout.sigma, Slot::Fixed(_)) && self.priors.others.is_empty();
        (is_quadratic && factor.triangle.predictors() == N).then(|| Unscaled(SmallSquares::<N>::new(&factor.triangle)))
    }

    fn gaussian<'a>(&'a self, squares: impl SumOfSquares + 'a, layout: &ParameterLayout) -> Boxed<'a> {
        match layout.sigma {
            Slot::Fixed(_) => self.with_priors(Unscaled(squares)),
            sigma => self.with_priors(Scaled { squares, sigma, rows: self.rows }),
        }
    }

    fn with_groups<'a>(&'a self, likelihood: impl Density + 'a, layout: &'a ParameterLayout) -> Boxed<'a> {
        self.with_priors(Grouped { likelihood, layout, centered: vec![0.0; layout.parameters.len()] })
    }

    fn with_priors<'a>(&'a self, likelihood: impl Density + 'a) -> Boxed<'a> {
        let priors = &self.priors;
        if priors.means.is_empty() && priors.others.is_empty() {
            Box::new(likelihood)
        } else {
            Box::new(WithPriors { likelihood, priors })
        }
    }
}

struct CellSquares<'a> {
    within: Squares<'a>,
    means: Pass<'a>,
    slopes: Vec<f64>,
}

impl SumOfSquares for CellSquares<'_> {
    fn value(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.means.log_density(parameters, scratch) + self.within.value(parameters, scratch)
    }

    fn slopes(&mut self, parameters: &[f64], weight: f64, slopes: &mut [f64]) -> f64 {
        let value = self.means.gradient(parameters, slopes) + self.within.slopes(parameters, weight, &mut self.slopes);
        vectorized!(_ => slopes.iter_mut().for_each(|slope| *slope *= weight));
        add_scaled(slopes, 1.0, &self.slopes);
        value
    }
}

/// The Gaussian likelihood, from squares that are already in units of a fixed σ.
struct Unscaled<Q>(Q);

impl<Q: SumOfSquares> Density for Unscaled<Q> {
    #[inline]
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.0.value(parameters, scratch)
    }

    #[inline]
    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.0.slopes(parameters, 1.0, gradient)
    }
}

/// The Gaussian likelihood, from the `squares` of its residuals.
struct Scaled<Q> {
    squares: Q,
    sigma: Slot,
    rows: f64,
}

impl<Q: SumOfSquares> Density for Scaled<Q> {
    #[inline]
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        let sigma = self.sigma.get(parameters);
        self.squares.value(parameters, scratch) * (sigma * sigma).recip() - self.rows * sigma.ln()
    }

    #[inline]
    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let sigma = self.sigma.get(parameters);
        let (inverse, log_sigma) = (sigma.recip(), sigma.ln());
        let value = self.squares.slopes(parameters, inverse * inverse, gradient) * (inverse * inverse);
        if let Slot::Free(index) = self.sigma {
            gradient[index] = -(2.0 * value + self.rows) * inverse;
        }
        value - self.rows * log_sigma
    }
}

/// Adds the groups' normal distributions to a `likelihood` that takes their intercepts as they are.
struct Grouped<'a, D> {
    likelihood: D,
    layout: &'a ParameterLayout,
    centered: Vec<f64>,
}

impl<D: Density> Grouped<'_, D> {
    #[inline(always)]
    fn evaluate<const GRADIENT: bool>(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let Self { likelihood, layout, centered } = self;
        centered.copy_from_slice(parameters);
        for group in layout.groups.iter().filter(|_| !layout.centered) {
            let sd = group.sd.get(parameters);
            vectorized!(_ => centered[group.effects.clone()].iter_mut().for_each(|effect| *effect *= sd));
        }
        let mut value =
            if GRADIENT { likelihood.gradient(centered, gradient) } else { likelihood.log_density(centered, gradient) };
        for group in &layout.groups {
            let (sd, effects) = (group.sd.get(parameters), &parameters[group.effects.clone()]);
            let (slopes, count) = (&mut gradient[group.effects.clone()], effects.len() as f64);
            let (scale, precision) = if layout.centered { (1.0, (sd * sd).recip()) } else { (sd, 1.0) };
            let squares = dot(effects, effects) * precision;
            value -= 0.5 * squares + if layout.centered { count * sd.ln() } else { 0.0 };
            if GRADIENT {
                let sd_slope = if layout.centered { (squares - count) / sd } else { dot(slopes, effects) };
                vectorized!(_ => slopes.iter_mut().zip(effects).for_each(|(slope, at)| *slope = *slope * scale - at * precision));
                group.sd.add(gradient, sd_slope);
            }
        }
        value
    }
}

impl<D: Density> Density for Grouped<'_, D> {
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.evaluate::<false>(parameters, scratch)
    }

    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.evaluate::<true>(parameters, gradient)
    }
}

struct WithPriors<'a, D> {
    likelihood: D,
    priors: &'a Priors,
}

impl Priors {
    /// Gives the log density, and adds its slopes to `gradient` if asked.
    #[inline(always)]
    fn evaluate<const GRADIENT: bool>(&self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        let (means, last_means) = self.means.as_chunks::<LANES>();
        let whole = means.len() * LANES;
        let mut value = 0.0;
        if whole > 0 {
            let chunks = means.iter().zip(self.precisions.as_chunks().0).zip(parameters.as_chunks().0);
            value = vectorized!(simd => {
                let mut sum = Lanes::splat(simd, 0.0);
                for (((mean, precision), at), total) in chunks.zip(gradient.as_chunks_mut().0) {
                    let gap = load(simd, mean) - load(simd, at);
                    let slope = gap * load(simd, precision);
                    sum -= slope * gap;
                    (load(simd, total) + slope).store_array(total);
                }
                sum.reduce_sum()
            });
        }
        let rest = last_means.iter().zip(&self.precisions[whole..]).zip(&parameters[whole..]);
        for (((mean, precision), at), total) in rest.zip(&mut gradient[whole..]) {
            let slope = (mean - at) * precision;
            value += slope * (at - mean);
            if GRADIENT {
                *total += slope;
            }
        }
        value *= 0.5;
        for &(index, prior) in &self.others {
            let (term, slope) = prior.evaluate(parameters[index]);
            value += term;
            if GRADIENT {
                gradient[index] += slope;
            }
        }
        value
    }
}

impl<D: Density> Density for WithPriors<'_, D> {
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.likelihood.log_density(parameters, scratch) + self.priors.evaluate::<false>(parameters, scratch)
    }

    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.likelihood.gradient(parameters, gradient) + self.priors.evaluate::<true>(parameters, gradient)
    }
}
