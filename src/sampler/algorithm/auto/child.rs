//! Fits one coordinate's part of a [centring](super::centring), by matching its gradient.
//!
//! If the coordinate is normal given the parents, the right map makes y standard, and then y plus its gradient is 0 at
//! every point. Least squares on that residual needs few points, and they need not have mixed.

use nalgebra::{DMatrix, DVector};

use super::centring::{Parent, Part, Shape};
use crate::math::vector::{add_scaled, dot, exp_in_place};

/// A term is taken if its F statistic is above this, and it lowers the mean squared residual by this much.
const SIGNIFICANT: f64 = 16.0;
const WORTHWHILE: f64 = 1e-3;
const MOST_TERMS: usize = 12;
/// A parent makes a funnel if one sd of it changes the log of the scale by this much.
const FUNNEL: f64 = 0.25;
/// From this much on, Gauss–Newton steps would take long to get there.
const STEEP: f64 = 0.7;

/// A term that a child may take, with its value at each point.
#[derive(Debug, Clone)]
pub struct Feature {
    pub part: Part,
    pub shape: Shape,
    /// The parent's place among the parents.
    pub parent: usize,
    pub values: Vec<f64>,
}

/// One coordinate over the sample, less its `mean` and in its `unit`.
#[derive(Debug, Clone)]
pub struct Child {
    pub mean: f64,
    pub unit: f64,
    pub positions: Vec<f64>,
    gradients: Vec<f64>,
    /// Minus the logs of their sizes.
    log_widths: Vec<f64>,
    /// The features that it has taken, by their indices, and their weights. The first two are the constant shift and scale.
    pub terms: Vec<(usize, f64)>,
    pub fit: Residuals,
}

/// At each point.
#[derive(Debug, Clone, Default)]
pub struct Residuals {
    pub values: Vec<f64>,
    /// Their derivatives by the shift and by the log of the scale. That by the offset is −1.
    pub by_shift: Vec<f64>,
    pub by_scale: Vec<f64>,
    pub squares: f64,
}

impl Child {
    pub fn new(mut positions: Vec<f64>, mut gradients: Vec<f64>, features: &[Feature]) -> Self {
        let ((mean, sd), (_, slope_sd)) = (mean_and_sd(&positions), mean_and_sd(&gradients));
        let unit = Some((sd / slope_sd).sqrt()).filter(|unit| unit.is_normal()).unwrap_or(1.0);
        positions.iter_mut().for_each(|value| *value = (*value - mean) / unit);
        gradients.iter_mut().for_each(|slope| *slope *= unit);
        let terms = vec![(0, mean_and_sd(&gradients).0), (1, 0.0)];
        let log_widths = gradients.iter().map(|slope| -slope.abs().ln()).collect();
        let mut child = Self { mean, unit, positions, gradients, log_widths, terms, fit: Residuals::default() };
        child.fit = child.residuals(&child.terms, features);
        child
    }

    /// Whether it depends on any parent.
    pub fn is_mapped(&self) -> bool {
        self.terms.len() > 2
    }

    fn residuals(&self, terms: &[(usize, f64)], features: &[Feature]) -> Residuals {
        let mut parts: [_; 3] = std::array::from_fn(|_| vec![0.0; self.positions.len()]);
        for &(index, weight) in terms {
            add_scaled(&mut parts[features[index].part as usize], weight, &features[index].values);
        }
        exp_in_place(&mut parts[Part::LogScale as usize]);
        // Each part gives its room to a result.
        let [mut by_shift, mut by_scale, mut values] = parts;
        let results = by_shift.iter_mut().zip(&mut by_scale).zip(&mut values);
        for (((shift, scale), offset), (position, gradient)) in results.zip(self.positions.iter().zip(&self.gradients))
        {
            let inverse = scale.recip();
            let (y, slope) = ((position - *shift) * inverse, gradient * *scale);
            (*shift, *scale, *offset) = (-inverse, slope - y, slope + y - *offset);
        }
        Residuals { squares: dot(&values, &values), values, by_shift, by_scale }
    }

    /// The residuals' derivatives by the weight of `feature`.
    fn column(&self, feature: &Feature) -> Vec<f64> {
        let times =
            |factors: &[f64]| feature.values.iter().zip(factors).map(|(value, factor)| value * factor).collect();
        match feature.part {
            Part::Shift => times(&self.fit.by_shift),
            Part::LogScale => times(&self.fit.by_scale),
            Part::Offset => feature.values.iter().map(|value| -value).collect(),
        }
    }

    /// Takes the features from `first` on that are worth it, the best first.
    pub fn extend(&mut self, features: &[Feature], first: usize) {
        let guessed = self.guess_funnel(features, first);
        self.select(features, first);
        if let Some(mut guessed) = guessed {
            guessed.select(features, first);
            if guessed.fit.squares < self.fit.squares {
                *self = guessed;
            }
        }
    }

    /// A copy whose scale follows the newest parent as the size of the gradient does, if that is steeply.
    fn guess_funnel(&self, features: &[Feature], first: usize) -> Option<Self> {
        let line = (first..features.len()).find(|&index| features[index].part == Part::LogScale)?;
        let (count, values) = (self.positions.len() as f64, &features[line].values);
        let weight =
            Some(dot(&self.log_widths, values) / count).filter(|weight| weight.is_finite() && weight.abs() > STEEP)?;
        let mut guessed = self.clone();
        guessed.terms.retain(|&(index, _)| index < 2 || features[index].part == Part::Shift);
        // The mean log of a standard normal's size is −0.635.
        guessed.terms[1].1 = mean_and_sd(&self.log_widths).0 - 0.635;
        guessed.terms.push((line, weight));
        guessed.clear_neck(features);
        // The shift comes first: until it is right the residuals in the neck are huge, and would flatten the scale.
        guessed.descend_in(|part| part == Part::Shift, features)?;
        Some(guessed)
    }

    /// Whether `feature` would spoil a funnel. In its neck the least error in the shift is many scales wide, so only
    /// lines in other parents may shift it, and all else is left to the offset.
    fn is_barred(&self, feature: &Feature, features: &[Feature]) -> bool {
        feature.part == Part::Shift
            && feature.shape != Shape::Constant
            && self.funnels(features).any(|parent| parent == feature.parent || feature.shape != Shape::Line)
    }

    /// Drops the terms that are barred.
    fn clear_neck(&mut self, features: &[Feature]) {
        self.terms = self.terms.iter().copied().filter(|term| !self.is_barred(&features[term.0], features)).collect();
        self.fit = self.residuals(&self.terms, features);
    }

    /// A copy that is centred exactly on a parent or on 0, if it has a funnel and that fits about as well. A fitted
    /// shift is a little off, which bars the chain from the part of the neck that is narrower than the error.
    pub fn pinned(&self, features: &[Feature], parents: &[Parent]) -> Option<Self> {
        self.funnels(features).next()?;
        let is_shift = |term: &(usize, f64)| features[term.0].part == Part::Shift;
        let mut pinned = self.clone();
        let (mut centre, mut offsets) = (0.0, vec![2]);
        for (index, weight) in pinned.terms[2..].iter_mut().filter(|term| is_shift(term)) {
            let place = features[*index].parent;
            let slope = (*weight * self.unit / parents[place].sd).round();
            (*weight, centre) = (slope * parents[place].sd / self.unit, centre + slope * parents[place].mean);
            offsets.extend((*index..features.len()).find(|&later| features[later].part == Part::Offset));
        }
        pinned.terms[0].1 = (centre - self.mean) / self.unit;
        offsets.retain(|&offset| self.terms.iter().all(|term| term.0 != offset));
        pinned.terms.extend(offsets.into_iter().map(|offset| (offset, 0.0)));
        pinned.fit = pinned.residuals(&pinned.terms, features);
        for _ in 0..3 {
            pinned.descend_in(|part| part != Part::Shift, features)?;
        }
        (pinned.fit.squares < 2.0 * self.fit.squares + WORTHWHILE * self.positions.len() as f64).then_some(pinned)
    }

    /// A Gauss–Newton step in the terms whose part `is_free`, unless they cannot be told apart.
    fn descend_in(&mut self, is_free: impl Fn(Part) -> bool, features: &[Feature]) -> Option<()> {
        let is_free = |term: &(usize, f64)| is_free(features[term.0].part);
        let free = Vec::from_iter(self.terms.iter().copied().filter(is_free));
        let mut steps = Linearised::new(self, &free, features)?.step().into_iter();
        let step = |term| if is_free(term) { steps.next() } else { Some(0.0) };
        self.descend(&self.terms.iter().map(step).collect::<Option<Vec<_>>>()?, features);
        Some(())
    }

    /// The parents that change its scale much.
    fn funnels(&self, features: &[Feature]) -> impl Iterator<Item = usize> {
        let is_funnel = |term: &&(usize, f64)| features[term.0].part == Part::LogScale && term.1.abs() > FUNNEL;
        self.terms[2..].iter().filter(is_funnel).map(|term| features[term.0].parent)
    }

    /// Forward selection, with a Gauss–Newton step after each choice.
    fn select(&mut self, features: &[Feature], first: usize) {
        let count = self.positions.len() as f64;
        for _ in 0..2 * MOST_TERMS {
            let Some(mut problem) = Linearised::new(self, &self.terms, features) else { return };
            // While the terms that it has are far from their best weights, any other would seem to help.
            if !self.is_mapped() || problem.own_gain() < 0.05 * self.fit.squares + 1e-16 * count {
                let Some(index) = self.best_feature(&problem, features, first) else { return };
                let terms = [&self.terms[..], &[(index, 0.0)]].concat();
                let Some(larger) = Linearised::new(self, &terms, features) else { return };
                (self.terms, problem) = (terms, larger);
            }
            if !self.descend(&problem.step(), features) {
                return;
            } else if self.terms.iter().any(|term| self.is_barred(&features[term.0], features)) {
                self.clear_neck(features);
            }
        }
    }

    /// The feature that would help most, if that is worth it.
    fn best_feature(&self, problem: &Linearised, features: &[Feature], first: usize) -> Option<usize> {
        let scaling = Vec::from_iter(
            self.terms[2..].iter().map(|term| &features[term.0]).filter(|own| own.part == Part::LogScale),
        );
        let is_open = |&index: &usize| {
            let feature = &features[index];
            let is_offered = match feature.part {
                // An offset differs from a shift only under a scale that varies.
                Part::Offset if scaling.is_empty() => false,
                Part::Offset if matches!(feature.shape, Shape::Constant | Shape::Line) => true,
                Part::Offset => scaling.iter().any(|own| own.parent == feature.parent),
                _ => index >= first && !self.is_barred(feature, features),
            };
            is_offered && self.terms.len() < MOST_TERMS && self.terms.iter().all(|term| term.0 != index)
        };
        let gain = |index| (index, problem.gain(&self.column(&features[index]), &self.fit.values));
        let (index, gain) = (2..features.len()).filter(is_open).map(gain).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let (count, left) = (self.positions.len() as f64, (self.fit.squares - problem.own_gain() - gain).max(0.0));
        (gain > WORTHWHILE * count && gain * (count - self.terms.len() as f64 - 1.0) > SIGNIFICANT * left)
            .then_some(index)
    }

    /// Takes as much of `step` as lowers the residuals, if any does.
    fn descend(&mut self, step: &[f64], features: &[Feature]) -> bool {
        [1.0, 0.3, 0.1].into_iter().any(|share| {
            let terms = Vec::from_iter(self.terms.iter().zip(step).map(|(term, step)| (term.0, term.1 + share * step)));
            let fit = self.residuals(&terms, features);
            let is_better = fit.squares < self.fit.squares;
            if is_better {
                (self.terms, self.fit) = (terms, fit);
            }
            is_better
        })
    }
}

/// The least-squares problem of a Gauss–Newton step.
struct Linearised {
    columns: Vec<Vec<f64>>,
    /// The Cholesky factor of their products.
    lower: DMatrix<f64>,
    /// The residuals in an orthonormal basis of the columns.
    projection: DVector<f64>,
}

impl Linearised {
    fn new(child: &Child, terms: &[(usize, f64)], features: &[Feature]) -> Option<Self> {
        let columns = Vec::from_iter(terms.iter().map(|&(index, _)| child.column(&features[index])));
        let product = |row: usize, column: usize| if row < column { 0.0 } else { dot(&columns[row], &columns[column]) };
        let lower = DMatrix::from_fn(columns.len(), columns.len(), product).cholesky()?.unpack();
        let mut problem = Self { columns, lower, projection: DVector::zeros(0) };
        problem.projection = problem.project(&child.fit.values);
        Some(problem)
    }

    fn project(&self, vector: &[f64]) -> DVector<f64> {
        let mut products =
            DVector::from_iterator(self.columns.len(), self.columns.iter().map(|column| dot(column, vector)));
        self.lower.solve_lower_triangular_mut(&mut products);
        products
    }

    /// By how much the step would lower the sum of squares.
    fn own_gain(&self) -> f64 {
        self.projection.norm_squared()
    }

    /// By how much more it would with another `column`.
    fn gain(&self, column: &[f64], residuals: &[f64]) -> f64 {
        let (known, whole) = (self.project(column), dot(column, column));
        let new = whole - known.norm_squared();
        if new > 1e-6 * whole { (dot(column, residuals) - known.dot(&self.projection)).powi(2) / new } else { 0.0 }
    }

    fn step(mut self) -> Vec<f64> {
        self.lower.tr_solve_lower_triangular_mut(&mut self.projection);
        self.projection.iter().map(|value| -value).collect()
    }
}

pub fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt())
}
