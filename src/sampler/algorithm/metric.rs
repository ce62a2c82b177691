//! A metric, as the linear map T from whitened coordinates, in which the target looks like a
//! standard normal, to the target's own. The covariance that it stands for is T Tᵀ.

use nalgebra::DMatrix;

use crate::math::padded::{self, Chunk, padded, zeros};
use crate::math::simd::*;

/// T = diag(`scales`) × `correlation`.
#[derive(Debug, Clone)]
pub struct MassMatrix {
    pub scales: Vec<Chunk>,
    pub correlation: Option<Correlation>,
}

/// The symmetric root of a metric's correlation matrix.
#[derive(Debug, Clone)]
pub enum Correlation {
    /// A matrix, as padded columns.
    Dense(Vec<Chunk>),
    /// I + Σ stretch × direction directionᵀ, for orthonormal directions.
    LowRank(Vec<(f64, Vec<Chunk>)>),
}

impl MassMatrix {
    pub fn diagonal(scales: &[f64]) -> Self {
        Self { scales: padded(scales), correlation: None }
    }

    /// The metric of a covariance that, once `scales` are divided out, has these `variances` along
    /// the orthonormal columns of `directions` and 1 along all others.
    pub fn stretched(scales: &[f64], directions: &DMatrix<f64>, variances: &[f64]) -> Self {
        let (dimension, rank) = directions.shape();
        let stretches = variances.iter().map(|variance| variance.sqrt() - 1.0);
        let correlation = if rank == 0 {
            None
        } else if 4 * rank > dimension || dimension <= 2 * LANES {
            let mut matrix = DMatrix::identity(dimension, dimension);
            for (stretch, direction) in stretches.zip(directions.column_iter()) {
                matrix.ger(stretch, &direction, &direction, 1.0);
            }
            // Rounding must not break the symmetry that the integrator relies on.
            matrix.fill_upper_triangle_with_lower_triangle();
            Some(Correlation::Dense(matrix.as_slice().chunks(dimension).flat_map(padded).collect()))
        } else {
            Some(Correlation::LowRank(stretches.zip(directions.as_slice().chunks(dimension).map(padded)).collect()))
        };
        Self { scales: padded(scales), correlation }
    }

    /// The metric of `covariance`, if that is positive definite.
    pub fn dense(covariance: &DMatrix<f64>) -> Option<Self> {
        let scales: Vec<f64> = covariance.diagonal().iter().map(|variance| variance.sqrt()).collect();
        let correlation = covariance.map_with_location(|row, column, value| value / scales[row] / scales[column]);
        let (directions, variances) = eigen(correlation)?;
        variances.iter().all(|&variance| variance > 0.0).then(|| Self::stretched(&scales, &directions, &variances))
    }

    /// Adds `factor` × T × `whitened` to `position`.
    #[inline(always)]
    pub fn displace<S: Simd>(
        &self,
        simd: S,
        position: &mut [Chunk],
        factor: f64,
        whitened: &[Chunk],
        scratch: &mut [Chunk],
    ) {
        let mixed = match &self.correlation {
            Some(correlation) => correlation.apply(simd, whitened, scratch),
            None => whitened,
        };
        for ((position, scale), mixed) in position.iter_mut().zip(&self.scales).zip(mixed) {
            position.set(position.get(simd) + scale.get(simd) * factor * mixed.get(simd));
        }
    }

    /// Sets `force` to Tᵀ × `gradient`. Only a metric with correlations needs `scratch`.
    #[inline(always)]
    pub fn whiten_gradient<S: Simd>(&self, simd: S, gradient: &[Chunk], force: &mut [Chunk], scratch: &mut [Chunk]) {
        let scaled = if self.correlation.is_some() { &mut *scratch } else { &mut *force };
        for ((scaled, scale), gradient) in scaled.iter_mut().zip(&self.scales).zip(gradient) {
            scaled.set(scale.get(simd) * gradient.get(simd));
        }
        if let Some(correlation) = &self.correlation {
            correlation.apply(simd, scratch, force);
        }
    }

    /// The metric T⁻ᵀ, whose [`Self::whiten_gradient`] whitens a displacement. Rounding may leave none.
    pub fn dual(&self, dimension: usize) -> Option<Self> {
        let scales = Vec::from_iter(padded::floats(&self.scales)[..dimension].iter().map(|scale| scale.recip()));
        let correlation = match &self.correlation {
            None => None,
            Some(Correlation::Dense(columns)) => {
                let (values, height) = (padded::floats(columns), self.scales.len() * LANES);
                let matrix = DMatrix::from_fn(dimension, dimension, |row, column| values[column * height + row]);
                Some(Correlation::Dense(
                    matrix.cholesky()?.inverse().as_slice().chunks(dimension).flat_map(padded).collect(),
                ))
            }
            Some(Correlation::LowRank(directions)) => {
                let undo = |(stretch, direction): &(f64, Vec<Chunk>)| (-stretch / (1.0 + stretch), direction.clone());
                Some(Correlation::LowRank(directions.iter().map(undo).collect()))
            }
        };
        Some(Self { scales: padded(&scales), correlation })
    }

    /// A vector of zeros of this metric's length.
    pub fn zeros(&self) -> Vec<Chunk> {
        zeros(self.scales.len() * LANES)
    }
}

impl Correlation {
    /// Writes the product with `vector` to `product`.
    #[inline(always)]
    pub fn apply<'a, S: Simd>(&self, simd: S, vector: &[Chunk], product: &'a mut [Chunk]) -> &'a [Chunk] {
        match self {
            Self::Dense(columns) => {
                let height = product.len();
                for (row, product) in product.iter_mut().enumerate() {
                    // Two running sums hide the latency of the additions.
                    let mut sums = [Lanes::splat(simd, 0.0); 2];
                    for (column, &weight) in columns.chunks_exact(height).zip(padded::floats(vector)) {
                        sums = [sums[1], sums[0] + column[row].get(simd) * weight];
                    }
                    product.set(sums[0] + sums[1]);
                }
            }
            Self::LowRank(directions) => {
                padded::copy(product, vector);
                for (stretch, direction) in directions {
                    padded::add_scaled(simd, product, stretch * padded::dot(simd, direction, vector), direction);
                }
            }
        }
        product
    }
}

/// The eigenvectors and eigenvalues of a symmetric matrix, unless it is not finite.
pub fn eigen(matrix: DMatrix<f64>) -> Option<(DMatrix<f64>, Vec<f64>)> {
    let sweeps = 60 * matrix.nrows();
    let is_finite = matrix.iter().all(|value| value.is_finite());
    let eigen = is_finite.then(|| matrix.try_symmetric_eigen(f64::EPSILON, sweeps))??;
    Some((eigen.eigenvectors, eigen.eigenvalues.as_slice().into()))
}
