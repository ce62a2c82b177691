//! Finds a [centring](super::centring) for a sample, by adding one parent at a time.

use super::centring::{Centring, Parent, Part, Shape, Term};
use super::child::{Child, Feature, mean_and_sd};
use super::site::Site;
use crate::math::padded::{floats_mut, zeros};
use crate::math::vector::dot;

const MOST_PARENTS: usize = 8;
/// The points that are looked at, and the children that a candidate for parent is tried on.
const FEWEST_POINTS: usize = 30;
const MOST_POINTS: usize = 160;
const MOST_WITNESSES: usize = 64;
/// A correlation counts once its square is this many times what chance gives.
const SIGNIFICANT: f64 = 12.0;
/// With more misfit than this left for each coordinate, the search is made again from another parent.
const POOR_MISFIT: f64 = 0.5;
/// What each parent offers its children.
const OFFERED: [(Part, Shape); 8] = [
    (Part::Shift, Shape::Line),
    (Part::Shift, Shape::Parabola),
    (Part::Shift, Shape::Hyperbola),
    (Part::LogScale, Shape::Line),
    (Part::LogScale, Shape::Hyperbola),
    (Part::Offset, Shape::Line),
    (Part::Offset, Shape::Parabola),
    (Part::Offset, Shape::Hyperbola),
];

/// The centring that leaves `sites` most like independent normals, unless none helps.
pub fn search(sites: &[Site], dimension: usize) -> Option<Centring> {
    let sites = Vec::from_iter(sites.iter().step_by(sites.len().div_ceil(MOST_POINTS)).cloned());
    if sites.len() < FEWEST_POINTS {
        return None;
    }
    let (first, eldest) = grow(&sites, dimension, None);
    // On a bent ridge either coordinate seems to explain the other, and the wrong one bars the right one.
    let is_poor = first.misfit > POOR_MISFIT * dimension as f64 && eldest.is_some();
    let second = is_poor.then(|| grow(&sites, dimension, eldest).0);
    second.filter(|second| second.misfit < first.misfit).unwrap_or(first).centring
}

struct Found {
    centring: Option<Centring>,
    misfit: f64,
}

/// Adopts parents for as long as that helps, but not the `barred` one first. Gives the first one too.
fn grow(sites: &[Site], dimension: usize, barred: Option<usize>) -> (Found, Option<usize>) {
    let mut family = Family::new(sites, dimension);
    let (mut best, mut failures) = (Found { centring: None, misfit: misfit(sites, dimension) }, 0);
    // A scale may show only once the next parent has taken the location out.
    while failures < 2 && family.parents.len() < MOST_PARENTS {
        let Some(parent) = family.best_candidate(barred.filter(|_| family.parents.is_empty())) else { break };
        family.adopt(parent);
        let mut centring = family.centring();
        let misfit = misfit(&Vec::from_iter(sites.iter().map(|site| centring.reduce(site))), dimension);
        if best.misfit - misfit > (0.03 * best.misfit).min(0.3) {
            (best, failures) = (Found { centring: Some(centring), misfit }, 0);
        } else {
            failures += 1;
        }
    }
    (best, family.parents.first().map(|parent| parent.index))
}

/// The positions and the gradients in one coordinate.
fn columns(sites: &[Site], index: usize) -> (Vec<f64>, Vec<f64>) {
    sites.iter().map(|site| site.at(index).into()).unzip()
}

/// The Fisher divergence of `sites` from the best independent normals.
fn misfit(sites: &[Site], dimension: usize) -> f64 {
    let own = |index| {
        let (positions, gradients) = columns(sites, index);
        let ((mean, sd), (_, slope_sd)) = (mean_and_sd(&positions), mean_and_sd(&gradients));
        let products = positions.iter().zip(&gradients).map(|(value, slope)| (value - mean) * slope);
        2.0 * (sd * slope_sd + products.sum::<f64>() / sites.len() as f64)
    };
    (0..dimension).map(own).sum()
}

struct Family {
    parents: Vec<Parent>,
    /// The three constants, and what the parents offer.
    features: Vec<Feature>,
    /// Every coordinate, the parents too.
    children: Vec<Child>,
    /// For each coordinate, its values and their squares, both standardised.
    probes: Vec<[Vec<f64>; 2]>,
}

fn standardised(values: &[f64]) -> Vec<f64> {
    let (mean, sd) = mean_and_sd(values);
    values.iter().map(|value| (value - mean) / sd).collect()
}

impl Family {
    fn new(sites: &[Site], dimension: usize) -> Self {
        let constant = |part| Feature { part, shape: Shape::Constant, parent: 0, values: vec![1.0; sites.len()] };
        let features = Vec::from([Part::Shift, Part::LogScale, Part::Offset].map(constant));
        let child = |(positions, gradients)| Child::new(positions, gradients, &features);
        let children = Vec::from_iter((0..dimension).map(|index| columns(sites, index)).map(child));
        let probe = |child: &Child| {
            let line = standardised(&child.positions);
            let parabola = standardised(&Vec::from_iter(line.iter().map(|value| value * value)));
            [line, parabola]
        };
        Self { parents: Vec::new(), probes: children.iter().map(probe).collect(), features, children }
    }

    /// The coordinates that are not parents.
    fn open(&self) -> Vec<usize> {
        (0..self.children.len()).filter(|&index| self.parents.iter().all(|parent| parent.index != index)).collect()
    }

    /// The coordinate that seems to explain most of the others' residuals, but for a `barred` one.
    fn best_candidate(&self, barred: Option<usize>) -> Option<usize> {
        let (open, count) = (self.open(), self.features[0].values.len() as f64);
        let mut scores = vec![0.0; open.len()];
        for &witness in open.iter().step_by(open.len().div_ceil(MOST_WITNESSES)) {
            let fit = &self.children[witness].fit;
            // The root keeps the few largest residuals of a funnel from deciding alone.
            let tamed = |factors: &[f64]| {
                let products = fit.values.iter().zip(factors).map(|(value, factor)| value * factor);
                standardised(&Vec::from_iter(products.map(|product| product.abs().sqrt().copysign(product))))
            };
            let (by_shift, by_scale) = (tamed(&fit.by_shift), tamed(&fit.by_scale));
            let at_stake = (fit.squares / count).min(1.0);
            for (score, &candidate) in scores.iter_mut().zip(&open).filter(|pair| *pair.1 != witness) {
                let [line, parabola] = &self.probes[candidate];
                // A metric can mend a shift, but not a scale.
                for (signal, probe, worth) in
                    [(&by_shift, line, 1.0), (&by_shift, parabola, 1.0), (&by_scale, line, 3.0)]
                {
                    let explained = (dot(signal, probe) / count).powi(2);
                    *score += if explained * count > SIGNIFICANT { worth * explained * at_stake } else { 0.0 };
                }
            }
        }
        let best =
            open.into_iter().zip(scores).filter(|pair| Some(pair.0) != barred).max_by(|a, b| a.1.total_cmp(&b.1));
        best.filter(|&(_, score)| score > 0.005).map(|(index, _)| index)
    }

    fn adopt(&mut self, index: usize) {
        let (child, first) = (&self.children[index], self.features.len());
        let values = |shape: Shape| self.probes[index][0].iter().map(|&h| shape.at(h).0).collect();
        let feature = |(part, shape)| Feature { part, shape, parent: self.parents.len(), values: values(shape) };
        self.features.extend(OFFERED.map(feature));
        self.parents.push(Parent { index, mean: child.mean, sd: child.unit * mean_and_sd(&child.positions).1 });
        for index in self.open() {
            self.children[index].extend(&self.features, first);
        }
    }

    fn centring(&self) -> Centring {
        let dimension = self.children.len();
        let mut weights = vec![None; self.features.len()];
        for index in self.open().into_iter().filter(|&index| self.children[index].is_mapped()) {
            let pinned = self.children[index].pinned(&self.features, &self.parents);
            let Child { mean, unit, ref terms, .. } = *pinned.as_ref().unwrap_or(&self.children[index]);
            for &(feature, weight) in terms {
                let Feature { part, shape, .. } = self.features[feature];
                floats_mut(weights[feature].get_or_insert_with(|| zeros(dimension)))[index] = match (part, shape) {
                    (Part::Shift, Shape::Constant) => mean + unit * weight,
                    (Part::Shift, _) => unit * weight,
                    (Part::LogScale, Shape::Constant) => unit.ln() + weight,
                    _ => weight,
                };
            }
        }
        let term = |(&Feature { part, shape, parent, .. }, weights): (&Feature, Option<_>)| {
            Some(Term { part, shape, parent: self.parents[parent], weights: weights? })
        };
        Centring::new(dimension, self.features.iter().zip(weights).filter_map(term).collect())
    }
}
