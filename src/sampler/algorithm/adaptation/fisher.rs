//! The metric that makes the target most like a standard normal in Fisher divergence, as in nutpie.
//!
//! Under a standard normal a point's gradient is minus the point. The best covariance is therefore
//! the geometric mean of the points' covariance and the inverse of their gradients'. For a normal
//! target that is exact from any points that span the space, however badly they have mixed.
//!
//! With too few points for the dimension, half of them pick the directions and the other half
//! measure along those, so that a direction that only looked special by chance is dropped.

use nalgebra::DMatrix;

use super::MetricKind;
use crate::math::simd::vectorized;
use crate::math::vector::{add_scaled, dot};
use crate::sampler::algorithm::metric::{MassMatrix, eigen};

/// A variance within this factor of 1 is not worth a direction of a low-rank metric.
const WORTHWHILE: f64 = 2.0;
/// No variance is this many times that of points which have mixed.
const TOO_WIDE: f64 = 30.0;
/// The most directions that are searched for when the whole space is too large.
const MOST_DIRECTIONS: usize = 24;
/// The most parameters for which a low-rank metric looks at the whole space.
const MOST_WHOLE: usize = 48;

/// A bounded sample of one window's points and gradients.
#[derive(Debug)]
pub struct Fisher {
    kind: MetricKind,
    scales: Vec<f64>,
    points: Vec<f64>,
    gradients: Vec<f64>,
    /// One point in `stride` is kept; it doubles whenever the sample is full.
    stride: usize,
    seen: usize,
    /// The largest factor by which the last metric widened or narrowed any direction, beyond its scales.
    pub largest_stretch: f64,
    /// Whether the points have crossed the target. A scale far beyond their spread then shows a flat density with edges.
    pub is_mixed: bool,
}

impl Fisher {
    pub fn new(kind: MetricKind, scales: Vec<f64>) -> Self {
        Self {
            kind,
            scales,
            points: Vec::new(),
            gradients: Vec::new(),
            stride: 1,
            seen: 0,
            largest_stretch: 1.0,
            is_mixed: false,
        }
    }

    /// Makes a low-rank metric diagonal from now on.
    pub fn give_up_low_rank(&mut self) {
        if self.kind == MetricKind::LowRank {
            self.kind = MetricKind::Diag;
        }
    }

    /// The most points that are kept.
    pub fn capacity(kind: MetricKind, dimension: usize) -> usize {
        match kind {
            MetricKind::Unit => 0,
            MetricKind::Dense => 512.max(8 * dimension),
            MetricKind::Diag | MetricKind::LowRank if dimension > 512 => 256,
            MetricKind::Diag | MetricKind::LowRank => 512,
        }
    }

    pub fn add(&mut self, point: &[f64], gradient: &[f64]) {
        let dimension = point.len();
        if self.seen & (self.stride - 1) == 0 {
            self.points.extend_from_slice(point);
            self.gradients.extend_from_slice(gradient);
        }
        self.seen += 1;
        let capacity = Self::capacity(self.kind, dimension);
        if self.points.len() > capacity * dimension {
            for values in [&mut self.points, &mut self.gradients] {
                (1..=capacity / 2)
                    .for_each(|to| values.copy_within(2 * to * dimension..(2 * to + 1) * dimension, to * dimension));
                values.truncate((capacity / 2 + 1) * dimension);
            }
            self.stride *= 2;
        }
    }

    /// The metric from this window, which then ends; `None` while it has too few points.
    pub fn take(&mut self) -> Option<MassMatrix> {
        let dimension = self.scales.len();
        let count = self.points.len() / dimension;
        if count < 3 {
            return None;
        }
        centre(&mut self.points, dimension);
        centre(&mut self.gradients, dimension);
        let [points, gradients, products] =
            [(&self.points, &self.points), (&self.gradients, &self.gradients), (&self.points, &self.gradients)]
                .map(|(a, b)| mean_products(a, b, dimension));
        let mut misfit = 0.0;
        for (index, scale) in self.scales.iter_mut().enumerate() {
            // A coordinate whose gradient is constant has only its spread to go by.
            let estimates = [(points[index].sqrt() / gradients[index].sqrt()).sqrt(), points[index].sqrt()];
            *scale = estimates.into_iter().find(|scale| (1e-100..1e100).contains(scale)).unwrap_or(*scale);
            if self.is_mixed && points[index] > 0.0 && scale.powi(2) > TOO_WIDE * points[index] {
                *scale = points[index].sqrt();
            }
            misfit += points[index] / scale.powi(2) + 2.0 * products[index] + gradients[index] * scale.powi(2);
        }
        // The misfit is the variance of point plus gradient, once scaled. A direction of variance v adds
        // v + 1/v − 2 to it, so a small misfit rules out any direction of note.
        let is_worth_a_look = match self.kind {
            MetricKind::LowRank => misfit >= (WORTHWHILE + 1.0 / WORTHWHILE - 2.0) / 2.0,
            kind => kind == MetricKind::Dense,
        };
        let stretch = (is_worth_a_look && dimension > 1).then(|| self.stretch()).flatten();
        let variances = stretch.iter().flat_map(|(_, variances)| variances);
        self.largest_stretch = variances.fold(1.0, |most, variance| variance.max(variance.recip()).sqrt().max(most));
        (self.stride, self.seen) = (1, 0);
        self.points.clear();
        self.gradients.clear();
        Some(match stretch {
            Some((directions, variances)) => MassMatrix::stretched(&self.scales, &directions, &variances),
            None => MassMatrix::diagonal(&self.scales),
        })
    }

    /// The directions along which the centred sample is not standard once scaled, and its variances there.
    fn stretch(&mut self) -> Option<(DMatrix<f64>, Vec<f64>)> {
        let dimension = self.scales.len();
        let count = self.points.len() / dimension;
        for (point, gradient) in self.points.chunks_exact_mut(dimension).zip(self.gradients.chunks_exact_mut(dimension))
        {
            for ((point, gradient), scale) in point.iter_mut().zip(&mut *gradient).zip(&self.scales) {
                (*point, *gradient) = (*point / scale, *gradient * scale);
            }
        }
        let is_low_rank = self.kind == MetricKind::LowRank;
        let (directions, variances) = if count > dimension + dimension / 4 + 2
            && (dimension <= MOST_WHOLE || !is_low_rank)
        {
            let transposed = |values: &[f64]| DMatrix::from_row_slice(count, dimension, values);
            geometric_mean(&transposed(&self.points), &transposed(&self.gradients), self.is_mixed)?
        } else {
            let half = count / 2 * dimension;
            let basis =
                subspace(&self.points[..half], &self.gradients[..half], dimension, (count / 6).min(MOST_DIRECTIONS))?;
            let project = |values: &[f64]| {
                DMatrix::from_fn(count - count / 2, basis.len(), |row, column| {
                    dot(&values[half + row * dimension..][..dimension], &basis[column])
                })
            };
            let (within, variances) = geometric_mean(&project(&self.points), &project(&self.gradients), self.is_mixed)?;
            let directions = within
                .column_iter()
                .flat_map(|weights| combine(weights.iter().copied().zip(basis.iter().map(Vec::as_slice)), dimension));
            (DMatrix::from_iterator(dimension, basis.len(), directions), variances)
        };
        let kept: Vec<usize> = (0..variances.len())
            .filter(|&index| !is_low_rank || variances[index].ln().abs() > WORTHWHILE.ln())
            .collect();
        Some((directions.select_columns(&kept), kept.iter().map(|&index| variances[index]).collect()))
    }
}

/// Subtracts their mean from consecutive vectors.
fn centre(vectors: &mut [f64], dimension: usize) {
    // Going by the first vector leaves a constant coordinate exactly zero.
    let (first, mut shift) = (vectors[..dimension].to_vec(), vec![0.0; dimension]);
    let share = dimension as f64 / vectors.len() as f64;
    vectorized!(_ => {
        for vector in vectors.chunks_exact_mut(dimension) {
            for ((value, first), shift) in vector.iter_mut().zip(&first).zip(&mut shift) {
                *value -= first;
                *shift += *value * share;
            }
        }
        for vector in vectors.chunks_exact_mut(dimension) {
            vector.iter_mut().zip(&shift).for_each(|(value, shift)| *value -= shift);
        }
    });
}

/// For each coordinate, the mean product of the consecutive vectors of `a` and `b`.
fn mean_products(a: &[f64], b: &[f64], dimension: usize) -> Vec<f64> {
    let (mut means, share) = (vec![0.0; dimension], dimension as f64 / a.len() as f64);
    vectorized!(_ => for (a, b) in a.chunks_exact(dimension).zip(b.chunks_exact(dimension)) {
        means.iter_mut().zip(a.iter().zip(b)).for_each(|(mean, (a, b))| *mean += a * b * share);
    });
    means
}

/// Σ weight × vector.
fn combine<'a>(terms: impl Iterator<Item = (f64, &'a [f64])>, dimension: usize) -> Vec<f64> {
    let mut sum = vec![0.0; dimension];
    terms.for_each(|(weight, vector)| add_scaled(&mut sum, weight, vector));
    sum
}

/// An orthonormal basis of up to `rank` directions in which points and gradients differ most in
/// spread, by subspace iteration on the difference of their covariances.
fn subspace(points: &[f64], gradients: &[f64], dimension: usize, rank: usize) -> Option<Vec<Vec<f64>>> {
    let pairs = || points.chunks_exact(dimension).zip(gradients.chunks_exact(dimension));
    let misfits = pairs().step_by(3).take(rank.min(dimension));
    let mut basis: Vec<_> =
        misfits.map(|(point, gradient)| combine([(1.0, point), (1.0, gradient)].into_iter(), dimension)).collect();
    for _ in 0..2 {
        let mut next: Vec<Vec<f64>> = Vec::new();
        for old in &basis {
            let terms =
                pairs().flat_map(|(point, gradient)| [(dot(point, old), point), (-dot(gradient, old), gradient)]);
            let mut direction = combine(terms, dimension);
            let whole = dot(&direction, &direction);
            // One pass of Gram–Schmidt leaves rounding errors that a second removes.
            for other in next.iter().chain(&next) {
                let overlap = dot(&direction, other);
                add_scaled(&mut direction, -overlap, other);
            }
            let left = dot(&direction, &direction);
            if left > 1e-24 * whole && left.is_normal() {
                next.push(combine([(left.sqrt().recip(), &direction[..])].into_iter(), dimension));
            }
        }
        basis = next;
    }
    (!basis.is_empty()).then_some(basis)
}

/// The eigenvectors and eigenvalues of the Σ that solves Σ GᵀG Σ = XᵀX, for a row per point.
fn geometric_mean(points: &DMatrix<f64>, gradients: &DMatrix<f64>, is_mixed: bool) -> Option<(DMatrix<f64>, Vec<f64>)> {
    // A little of the identity in both leaves directions that the sample misses at a variance of 1.
    let ridge = 1e-11 * (points.norm_squared() + gradients.norm_squared()) / points.ncols() as f64;
    let ridged =
        |rows: &DMatrix<f64>| cross(rows, rows) + DMatrix::from_diagonal_element(rows.ncols(), rows.ncols(), ridge);
    // With GᵀG = L Lᵀ, Σ = L⁻ᵀ (Lᵀ XᵀX L)^½ L⁻¹.
    let lower = ridged(gradients).cholesky()?.unpack();
    let (mut half, squares) = eigen(cross(&lower, &cross(&ridged(points), &lower)))?;
    half.column_iter_mut().zip(squares).for_each(|(mut column, square)| column *= square.max(ridge * ridge).powf(0.25));
    let half = lower.tr_solve_lower_triangular(&half)?.transpose();
    let (directions, mut variances) = eigen(cross(&half, &half))?;
    // A direction in which the gradient is constant has only its spread to go by.
    let [spreads, slopes] = [points, gradients].map(|rows| cross(&rows.transpose(), &directions));
    for (variance, (spread, slope)) in variances.iter_mut().zip(spreads.column_iter().zip(slopes.column_iter())) {
        let seen = spread.norm_squared() / points.nrows() as f64;
        if slope.norm_squared() < 1e3 * ridge || (is_mixed && *variance > TOO_WIDE * seen) {
            *variance = variance.min(seen.max(1.0));
        }
    }
    variances.iter().all(|&variance| variance > 0.0).then_some((directions, variances))
}

/// AᵀB. nalgebra's own product fuses multiplications on some CPUs, which would change the draws.
fn cross(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    let height = a.nrows();
    DMatrix::from_fn(a.ncols(), b.ncols(), |row, column| {
        dot(&a.as_slice()[row * height..][..height], &b.as_slice()[column * height..][..height])
    })
}
