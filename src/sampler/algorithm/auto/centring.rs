//! A change of coordinates that takes the funnel out of a hierarchical model, however it was written.
//!
//! A few coordinates are parents, and stay as they are. Each of the others is x = shift + scale × (y + offset), where
//! the shift, the log of the scale and the offset are sums of simple functions of the parents. That spans the centred
//! form, the non-centred one, all between them, and a bent ridge.

use super::site::Site;
use crate::math::elementary::exp;
use crate::math::padded::{self, Chunk, floats, floats_mut, zeros};
use crate::math::simd::*;

/// Which part of the map a term adds to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Shift,
    LogScale,
    Offset,
}

/// A function of a standardised parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Constant,
    Line,
    Parabola,
    /// With a line, it gives each tail a slope of its own, as where a group's data take over from its prior.
    Hyperbola,
}

impl Shape {
    /// The value and the slope at `h`.
    #[inline(always)]
    pub fn at(self, h: f64) -> (f64, f64) {
        match self {
            Self::Constant => (1.0, 0.0),
            Self::Line => (h, 1.0),
            Self::Parabola => (h * h, 2.0 * h),
            Self::Hyperbola => ((1.0 + h * h).sqrt(), h / (1.0 + h * h).sqrt()),
        }
    }
}

/// A coordinate that others depend on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Parent {
    pub index: usize,
    pub mean: f64,
    pub sd: f64,
}

/// One function of one parent, with its weight in each coordinate. A parent's own weights are 0.
#[derive(Debug, Clone)]
pub struct Term {
    pub part: Part,
    pub shape: Shape,
    pub parent: Parent,
    pub weights: Vec<Chunk>,
}

impl Term {
    /// The value and the slope where the parent is as in `position`.
    #[inline(always)]
    fn at(&self, position: &[Chunk]) -> (f64, f64) {
        let Parent { index, mean, sd } = self.parent;
        let (value, slope) = self.shape.at((floats(position)[index] - mean) / sd);
        (value, slope / sd)
    }
}

/// With no terms it changes nothing, and costs nothing.
#[derive(Debug, Clone)]
pub struct Centring {
    terms: Vec<Term>,
    /// The shift, the scale and the offset at the latest parents.
    parts: [Vec<Chunk>; 3],
    /// The derivatives of the log density by each [`Part`].
    slopes: [Vec<Chunk>; 3],
}

impl Centring {
    pub fn new(dimension: usize, terms: Vec<Term>) -> Self {
        let three = || std::array::from_fn(|_| zeros(dimension));
        Self { terms, parts: three(), slopes: three() }
    }

    pub fn is_identity(&self) -> bool {
        self.terms.is_empty()
    }

    /// Sets the parts for the parents in `position`, which may be x or y, and returns the log Jacobian.
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, position: &[Chunk]) -> f64 {
        self.parts.iter_mut().for_each(|part| part.fill(Chunk::default()));
        for term in &self.terms {
            padded::add_scaled(simd, &mut self.parts[term.part as usize], term.at(position).0, &term.weights);
        }
        let mut log_jacobian = Lanes::splat(simd, 0.0);
        for scale in &mut self.parts[Part::LogScale as usize] {
            log_jacobian += scale.get(simd);
            scale.set(exp(scale.get(simd)));
        }
        log_jacobian.reduce_sum()
    }

    /// Turns `position` from y into x, and returns the log Jacobian.
    #[inline(always)]
    pub fn expand<S: Simd>(&mut self, simd: S, position: &mut [Chunk]) -> f64 {
        if self.is_identity() {
            return 0.0;
        }
        let log_jacobian = self.prepare(simd, position);
        let [shifts, scales, offsets] = &self.parts;
        for (((value, shift), scale), offset) in position.iter_mut().zip(shifts).zip(scales).zip(offsets) {
            value.set(shift.get(simd) + scale.get(simd) * (value.get(simd) + offset.get(simd)));
        }
        log_jacobian
    }

    /// Turns the `gradient` at the `position` x that was last expanded into that by y, the Jacobian's included.
    #[inline(always)]
    pub fn pull_back<S: Simd>(&mut self, simd: S, position: &[Chunk], gradient: &mut [Chunk]) {
        if self.is_identity() {
            return;
        }
        let ([shifts, scales, _], [by_shift, by_scale, by_offset]) = (&self.parts, &mut self.slopes);
        for (index, slope) in gradient.iter_mut().enumerate() {
            by_shift[index] = *slope;
            by_scale[index].set(slope.get(simd) * (position[index].get(simd) - shifts[index].get(simd)) + 1.0);
            slope.set(slope.get(simd) * scales[index].get(simd));
            by_offset[index] = *slope;
        }
        for term in self.terms.iter().filter(|term| term.shape != Shape::Constant) {
            let pull = padded::dot(simd, &term.weights, &self.slopes[term.part as usize]);
            floats_mut(gradient)[term.parent.index] += pull * term.at(position).1;
        }
    }

    /// A `site` of x as one of y.
    pub fn reduce(&mut self, site: &Site) -> Site {
        let mut reduced = site.clone();
        if !self.is_identity() {
            vectorized!(simd => {
                reduced.log_density += self.prepare(simd, &site.position);
                self.pull_back(simd, &site.position, &mut reduced.gradient);
                let [shifts, scales, offsets] = &self.parts;
                for (((value, shift), scale), offset) in reduced.position.iter_mut().zip(shifts).zip(scales).zip(offsets) {
                    value.set((value.get(simd) - shift.get(simd)) / scale.get(simd) - offset.get(simd));
                }
            });
        }
        reduced
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::padded::padded;

    #[test]
    fn the_map_has_its_inverse_and_its_gradient() {
        let parent = Parent { index: 1, mean: 0.3, sd: 2.0 };
        let shapes = [Shape::Constant, Shape::Line, Shape::Parabola, Shape::Hyperbola];
        let terms = [Part::Shift, Part::LogScale, Part::Offset]
            .into_iter()
            .flat_map(|part| shapes.map(|shape| Term { part, shape, parent, weights: padded(&[0.2, 0.0, -0.3]) }));
        let mut centring = Centring::new(3, terms.collect());
        let mut there_and_back = |y: [f64; 3]| {
            let mut position = padded(&y);
            let log_jacobian = vectorized!(simd => centring.expand(simd, &mut position));
            let x = &floats(&position)[..3];
            let log_density = x.iter().map(|x| x.sin()).sum();
            let reduced = centring.reduce(&Site::new(x, &Vec::from_iter(x.iter().map(|x| x.cos())), log_density));
            assert_eq!(reduced.log_density, log_density + log_jacobian);
            reduced
        };
        let y = [0.5, -1.0, 2.0];
        for index in 0..3 {
            let [value, slope] = there_and_back(y).at(index);
            let [low, high] = [-1e-6, 1e-6].map(|nudge| {
                there_and_back(std::array::from_fn(|at| y[at] + if at == index { nudge } else { 0.0 })).log_density
            });
            assert!((value - y[index]).abs() < 1e-12 && (slope - (high - low) / 2e-6).abs() < 1e-7, "{index}");
        }
    }
}
