//! Operations on slices of floats.

use super::elementary;
use super::simd::*;

/// Σ f(a, b) over two slices of equal length, inside a [`vectorized!`] block. `f(0, 0)` must be 0.
#[inline(always)]
pub fn sum_pairs<S: Simd>(simd: S, a: &[f64], b: &[f64], f: impl Fn(Lanes<S>, Lanes<S>) -> Lanes<S>) -> f64 {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    // Two running sums hide the latency of the additions.
    let mut sums = [Lanes::splat(simd, 0.0); 2];
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        sums = [sums[1], sums[0] + f(load(simd, a), load(simd, b))];
    }
    if !a_rest.is_empty() {
        sums[0] += f(load_padded(simd, a_rest, 0.0), load_padded(simd, b_rest, 0.0));
    }
    (sums[0] + sums[1]).reduce_sum()
}

/// Σ aᵢbᵢ.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() < 2 * LANES {
        return a.iter().zip(b).map(|(a, b)| a * b).sum();
    }
    vectorized!(simd => sum_pairs(simd, a, b, #[inline(always)] |a, b| a * b))
}

/// Σ aᵢ.
pub fn sum(a: &[f64]) -> f64 {
    vectorized!(simd => sum_pairs(simd, a, a, #[inline(always)] |a, _| a))
}

/// Adds `factor` × `x` to `y`.
#[inline]
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    vectorized!(_ => y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x));
}

/// Replaces each value by its exponential.
#[expect(clippy::redundant_closure, reason = "only an inlined closure gets the level's instructions")]
pub fn exp_in_place(values: &mut [f64]) {
    vectorized!(simd => map_in_place(simd, values, #[inline(always)] |x| elementary::exp(x)));
}

/// Σ z and Σ z², where z = (value − `centre`) × `factor`.
pub fn sum_of_powers(values: &[f64], centre: f64, factor: f64) -> [f64; 2] {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let whole = vectorized!(simd => {
        let (mut first, mut second) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 0.0));
        for chunk in chunks {
            let z = (load(simd, chunk) - centre) * factor;
            (first, second) = (first + z, second + z * z);
        }
        [first.reduce_sum(), second.reduce_sum()]
    });
    rest.iter().map(|value| (value - centre) * factor).fold(whole, |[first, second], z| [first + z, second + z * z])
}
