//! The Gaussian likelihood from a triangular factor, at a cost that does not depend on the rows.

use super::triangle::Triangle;
use crate::math::padded::Chunk;
use crate::math::simd::*;

/// −½ a sum of squares, as a function of the parameters.
pub trait SumOfSquares {
    fn value(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64;

    /// Gives the value, and writes `weight` times its slopes.
    fn slopes(&mut self, parameters: &[f64], weight: f64, slopes: &mut [f64]) -> f64;
}

/// −½‖Rβ − c‖² − ½ rss for `N` coefficients, fully unrolled.
pub struct SmallSquares<const N: usize> {
    rows: [[f64; N]; N],
    response: [f64; N],
    least: f64,
}

impl<const N: usize> SmallSquares<N> {
    pub fn new(triangle: &Triangle) -> Self {
        Self {
            rows: std::array::from_fn(|row| std::array::from_fn(|column| triangle.columns[column][row])),
            response: std::array::from_fn(|row| triangle.response()[row]),
            least: triangle.response()[N].powi(2),
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll")]
    fn evaluate(&self, parameters: &[f64]) -> (f64, [f64; N]) {
        let (coefficients, mut residuals, mut squares) = (&parameters[..N], self.response, self.least);
        for row in (0..N).rev() {
            for column in row..N {
                residuals[row] -= self.rows[row][column] * coefficients[column];
            }
            squares += residuals[row] * residuals[row];
        }
        (-0.5 * squares, residuals)
    }
}

impl<const N: usize> SumOfSquares for SmallSquares<N> {
    #[inline]
    fn value(&mut self, parameters: &[f64], _: &mut [f64]) -> f64 {
        self.evaluate(parameters).0
    }

    #[inline]
    #[expect(clippy::needless_range_loop, reason = "constant ranges unroll")]
    fn slopes(&mut self, parameters: &[f64], weight: f64, gradient: &mut [f64]) -> f64 {
        let (value, residuals) = self.evaluate(parameters);
        for (column, slope) in gradient[..N].iter_mut().enumerate() {
            let mut sum = self.rows[0][column] * residuals[0];
            for row in 1..column + 1 {
                sum += self.rows[row][column] * residuals[row];
            }
            *slope = weight * sum;
        }
        value
    }
}

/// R and its transpose in strips of eight rows, without the blocks that are zero.
pub struct Strips {
    upper: Vec<Vec<Chunk>>,
    lower: Vec<Vec<Chunk>>,
    response: Vec<Chunk>,
    least: f64,
    count: usize,
}

impl Strips {
    pub fn new(triangle: &Triangle) -> Self {
        let count = triangle.predictors();
        let chunk = |top: usize, value: &dyn Fn(usize) -> f64| {
            Chunk(std::array::from_fn(|lane| if top + lane < count { value(top + lane) } else { 0.0 }))
        };
        let tops = || (0..count).step_by(LANES);
        let upper = |top| (top..count).map(|column| chunk(top, &|row| triangle.columns[column][row])).collect();
        let lower = |top: usize| {
            (0..count.min(top + LANES)).map(|row| chunk(top, &|column| triangle.columns[column][row])).collect()
        };
        Self {
            upper: tops().map(upper).collect(),
            lower: tops().map(lower).collect(),
            response: tops().map(|top| chunk(top, &|row| triangle.response()[row])).collect(),
            least: triangle.response()[count].powi(2),
            count,
        }
    }
}

/// As [`SmallSquares`], for any number of coefficients.
pub struct Squares<'a> {
    strips: &'a Strips,
    residuals: Vec<[f64; LANES]>,
}

impl<'a> Squares<'a> {
    pub fn new(strips: &'a Strips) -> Self {
        Self { strips, residuals: vec![[0.0; LANES]; strips.upper.len()] }
    }

    #[inline(always)]
    fn evaluate<S: Simd>(&mut self, simd: S, parameters: &[f64]) -> f64 {
        let Strips { upper, response, least, .. } = self.strips;
        let mut squares = Lanes::splat(simd, 0.0);
        for (index, ((strip, response), stored)) in upper.iter().zip(response).zip(&mut self.residuals).enumerate() {
            let residuals = load(simd, &response.0) - combine(simd, strip, &parameters[index * LANES..]);
            residuals.store_array(stored);
            squares += residuals * residuals;
        }
        -0.5 * (squares.reduce_sum() + least)
    }
}

/// Σ factor × chunk, in two running sums that hide the latency of the additions.
#[inline(always)]
fn combine<S: Simd>(simd: S, chunks: &[Chunk], factors: &[f64]) -> Lanes<S> {
    let (pairs, last) = chunks.as_chunks::<2>();
    let (factor_pairs, last_factor) = factors[..chunks.len()].as_chunks::<2>();
    let [mut even, mut odd] = [Lanes::splat(simd, 0.0); 2];
    if let ([chunk], [factor]) = (last, last_factor) {
        even = load(simd, &chunk.0) * *factor;
    }
    for (pair, factors) in pairs.iter().zip(factor_pairs) {
        even += load(simd, &pair[0].0) * factors[0];
        odd += load(simd, &pair[1].0) * factors[1];
    }
    even + odd
}

impl SumOfSquares for Squares<'_> {
    fn value(&mut self, parameters: &[f64], _: &mut [f64]) -> f64 {
        vectorized!(simd => self.evaluate(simd, parameters))
    }

    fn slopes(&mut self, parameters: &[f64], weight: f64, gradient: &mut [f64]) -> f64 {
        vectorized!(simd => {
            let value = self.evaluate(simd, parameters);
            let (whole, rest) = gradient[..self.strips.count].as_chunks_mut::<LANES>();
            for (index, strip) in self.strips.lower.iter().enumerate() {
                let slopes = combine(simd, strip, self.residuals.as_flattened()) * weight;
                match whole.get_mut(index) {
                    Some(chunk) => slopes.store_array(chunk),
                    None => (0..LANES).for_each(|lane| rest.get_mut(lane).into_iter().for_each(|to| *to = slopes[lane])),
                }
            }
            value
        })
    }
}
