//! The running covariance of draws, by Welford's method.

use nalgebra::{DMatrix, DVector};

use crate::sampler::algorithm::metric::MassMatrix;

/// A full covariance, as a square matrix, or only the variances, as one column.
#[derive(Debug, Clone)]
pub struct Covariance {
    count: f64,
    mean: DVector<f64>,
    deviation: DVector<f64>,
    squares: DMatrix<f64>,
}

impl Covariance {
    pub fn new(dimension: usize, is_dense: bool) -> Self {
        let squares = DMatrix::zeros(dimension, if is_dense { dimension } else { 1 });
        Self { count: 0.0, mean: DVector::zeros(dimension), deviation: DVector::zeros(dimension), squares }
    }

    pub fn identity(dimension: usize, is_dense: bool) -> DMatrix<f64> {
        if is_dense { DMatrix::identity(dimension, dimension) } else { DMatrix::repeat(dimension, 1, 1.0) }
    }

    pub fn add(&mut self, position: &[f64]) {
        self.count += 1.0;
        let share = 1.0 / self.count;
        for ((deviation, mean), value) in self.deviation.iter_mut().zip(&mut self.mean).zip(position) {
            *deviation = value - *mean;
            *mean += *deviation * share;
        }
        if self.squares.is_square() {
            self.squares.syger(1.0 - share, &self.deviation, &self.deviation, 1.0);
        } else {
            self.squares
                .zip_apply(&self.deviation, |square, deviation| *square += (1.0 - share) * deviation * deviation);
        }
    }

    /// The covariance and the number of draws behind it. Starts a new window.
    pub fn take(&mut self) -> (DMatrix<f64>, f64) {
        let fresh = Self::new(self.mean.len(), self.squares.is_square());
        let Self { count, mut squares, .. } = std::mem::replace(self, fresh);
        if squares.is_square() {
            squares.fill_upper_triangle_with_lower_triangle();
        }
        (squares / (count - 1.0), count)
    }

    /// The metric of the window's covariance, shrunk toward 0.001 I by the weight of 5 draws.
    pub fn take_as_stan(&mut self) -> Option<MassMatrix> {
        let (covariance, count) = self.take();
        let identity = Self::identity(covariance.nrows(), covariance.is_square());
        Self::metric(&((covariance * count + identity * 5e-3) / (count + 5.0)))
    }

    /// The metric of a covariance in either form, if that is positive definite.
    pub fn metric(covariance: &DMatrix<f64>) -> Option<MassMatrix> {
        if covariance.ncols() > 1 {
            return MassMatrix::dense(covariance);
        }
        let scales = covariance.map(f64::sqrt);
        scales.iter().all(|scale| scale.is_normal()).then(|| MassMatrix::diagonal(scales.as_slice()))
    }
}
