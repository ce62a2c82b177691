//! Integrates over one parameter on a grid, for models that are normal given that parameter.

use crate::model::{Component, Marginal, Support};
use crate::random::Random;

const CELLS: usize = 4096;
/// How far from the guess the search goes, in the unconstrained coordinate.
const REACH: f64 = 80.0;
/// A log density this far below its peak holds no measurable mass.
const NEGLIGIBLE: f64 = 40.0;
/// Far more than the log density can bulge between neighbouring points of the grid.
const BULGE: f64 = 0.01;

#[derive(Debug, Clone, Copy)]
struct GridPoint {
    free: f64,
    value: f64,
    /// The log density of `free`.
    height: f64,
}

/// A value of the parameter, with its share of the mass.
#[derive(Debug, Clone, Copy)]
pub struct Node {
    pub value: f64,
    pub weight: f64,
}

/// An even grid in the unconstrained coordinate, where the trapezoid rule converges geometrically.
#[derive(Debug)]
pub struct Quadrature {
    support: Support,
    points: Vec<GridPoint>,
    /// The running mass of a step function that lies above the density.
    envelope: Vec<f64>,
    /// A few values with weights that sum to 1, for averaging over the scale.
    pub nodes: Vec<Node>,
}

impl Quadrature {
    /// Integrates `log_density` around `guess`, unless it is improper or lacks a fourth moment.
    pub fn new(support: Support, guess: f64, log_density: impl Fn(f64) -> f64) -> Option<Self> {
        let centre = Some(support.unconstrain(guess)).filter(|free| free.is_finite()).unwrap_or(0.0);
        let (mut low, mut high) = (centre - REACH, centre + REACH);
        for _ in 0..10 {
            let at = |index| point(support, low + (high - low) * index as f64 / CELLS as f64, &log_density);
            let points: Vec<GridPoint> = (0..=CELLS).map(at).collect();
            let fourth_moment = |point: &GridPoint| point.height + 4.0 * point.value.ln();
            let peak = points.iter().map(|point| point.height).fold(f64::NEG_INFINITY, f64::max);
            let moment_peak = points.iter().map(fourth_moment).fold(f64::NEG_INFINITY, f64::max);
            let matters = |point: &GridPoint| {
                point.height > peak - NEGLIGIBLE || fourth_moment(point) > moment_peak - NEGLIGIBLE / 2.0
            };
            let (first, last) = (points.iter().position(matters)?, points.iter().rposition(matters)?);
            (low, high) = (points.get(first.checked_sub(1)?)?.free, points.get(last + 1)?.free);
            if last - first > CELLS / 2 {
                let steps = points.windows(2).map(|pair| (pair[0].height.max(pair[1].height) - peak).exp());
                let envelope = running_sums(steps).collect();
                return Some(Self { support, envelope, nodes: thin(&points, peak), points });
            }
        }
        None
    }

    /// The distribution of the scale itself.
    pub fn marginal(&self) -> Marginal {
        let peak = self.points.iter().map(|point| point.height).fold(f64::NEG_INFINITY, f64::max);
        let cells = self.points.windows(2).map(|pair| (pair[0].height - peak).exp() + (pair[1].height - peak).exp());
        let masses: Vec<f64> = running_sums([0.0].into_iter().chain(cells)).collect();
        let mut table: Vec<_> =
            self.points.iter().zip(&masses).map(|(at, mass)| (at.value, mass / masses[CELLS])).collect();
        table.dedup_by_key(|entry| entry.0);
        table.last_mut().into_iter().for_each(|last| last.1 = 1.0);
        Marginal::Table(table)
    }

    /// Draws by rejection from the same `log_density`, so the grid leaves no error in the draws.
    pub fn draw(&self, random: &mut Random, log_density: impl Fn(f64) -> f64) -> f64 {
        loop {
            let mass = random.uniform() * self.envelope[CELLS - 1];
            let cell = self.envelope.partition_point(|&below| below < mass);
            let (left, right) = (self.points[cell], self.points[cell + 1]);
            let free = left.free + (right.free - left.free) * random.uniform();
            let level = left.height.max(right.height) + BULGE - random.exponential();
            if level < left.height.min(right.height) - BULGE || level < point(self.support, free, &log_density).height {
                return self.support.constrain(free).value;
            }
        }
    }
}

fn point(support: Support, free: f64, log_density: impl Fn(f64) -> f64) -> GridPoint {
    let map = support.constrain(free);
    // `max` turns NaN into −∞.
    GridPoint { free, value: map.value, height: (log_density(map.value) + map.log_jacobian).max(f64::NEG_INFINITY) }
}

fn running_sums(values: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    values.scan(0.0, |sum, value| {
        *sum += value;
        Some(*sum)
    })
}

/// The sparsest even subset of `points` that still gives their total mass.
fn thin(points: &[GridPoint], peak: f64) -> Vec<Node> {
    let subset = |stride| points.iter().step_by(stride).map(|point| (point.value, (point.height - peak).exp()));
    let mass = |stride| subset(stride).map(|(_, weight)| weight).sum::<f64>();
    let is_enough = |&stride: &usize| (mass(stride) * stride as f64 / mass(1) - 1.0).abs() < 1e-9;
    let stride = [32, 16, 8].into_iter().find(is_enough).unwrap_or(4);
    let total = mass(stride);
    subset(stride)
        .filter(|(_, weight)| *weight > 0.0)
        .map(|(value, weight)| Node { value, weight: weight / total })
        .collect()
}

/// The distribution of a variable whose mean and standard deviation are `given` a standard normal z,
/// from values of z that are `step` apart and within `reach` of zero.
pub fn over_standard_normal(step: f64, reach: f64, given: impl Fn(f64) -> (f64, f64)) -> Marginal {
    let count = (reach / step).ceil() as i32;
    let nodes = (-count..=count).map(|index| f64::from(index) * step).map(|z| ((-0.5 * z * z).exp(), given(z)));
    let total: f64 = nodes.clone().map(|(weight, _)| weight).sum();
    Marginal::Normals(nodes.map(|(weight, (mean, sd))| Component { weight: weight / total, mean, sd }).collect())
}
