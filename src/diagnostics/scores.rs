//! Normal scores Φ⁻¹((r − 3/8)/(S + 1/4)) for every whole and half rank r among S draws.

use std::f64::consts::{SQRT_2, TAU};

use statrs::function::erf::erfc_inv;

use crate::math::buffer::Buffer;
use crate::math::simd::vectorized;

/// The scores for the sample sizes used last.
#[derive(Default)]
pub struct ScoreCache(Vec<Buffer<f64>>);

/// The scores of the ranks 1, 1.5, 2, … up to the middle one. The rest are their mirror image.
#[derive(Clone, Copy)]
pub struct Scores<'a>(&'a [f64]);

impl Scores<'_> {
    /// The number of draws that are ranked.
    pub fn size(self) -> usize {
        self.0.len()
    }

    /// Writes the scores of the ranks 1, 2, 3, … of an even number of draws.
    pub fn write_untied(self, target: &mut [f64]) {
        let (lower, upper) = target.split_at_mut(target.len() / 2);
        for ((lower, upper), pair) in lower.iter_mut().zip(upper.iter_mut().rev()).zip(self.0.chunks_exact(2)) {
            (*lower, *upper) = (pair[0], -pair[0]);
        }
    }

    /// The score that `count` tied draws share when `below` draws are smaller.
    #[inline(always)]
    pub fn of(self, below: usize, count: usize) -> f64 {
        let (middle, index) = (self.0.len() - 1, (2 * below + count).wrapping_sub(1));
        match self.0.get(index) {
            Some(&score) => score,
            None => -self.0.get((2 * middle).wrapping_sub(index)).unwrap_or(&0.0),
        }
    }
}

impl ScoreCache {
    /// The scores for a sample of `size` draws.
    pub fn get(&mut self, size: usize) -> Scores<'_> {
        let known = self.0.iter().position(|table| table.len() == size).map(|index| self.0.remove(index));
        // There is room for a run and its halvings, or for many small runs. The table that was used longest ago goes first.
        let room = 2 * self.0.iter().map(|table| table.len()).fold(size, usize::max) + (1 << 17);
        while known.is_none() && self.0.iter().map(|table| table.len()).sum::<usize>() + size > room {
            self.0.remove(0);
        }
        self.0.push(known.unwrap_or_else(|| table(size)));
        Scores(&self.0[self.0.len() - 1])
    }
}

/// Inverts Φ at a few thousand ranks, and reaches their neighbours by Taylor series that are exact to rounding.
fn table(size: usize) -> Buffer<f64> {
    let step = 0.5 / (size as f64 + 0.25);
    let (mut table, mut start) = (Buffer::default(), 0);
    table.resize(size);
    while start < size {
        let reach = start / 256;
        let z = -SQRT_2 * erfc_inv(2.0 * ((start + reach) as f64 + 1.25) * step);
        let (square, slope) = (z * z, step * TAU.sqrt() * (z * z / 2.0).exp());
        let terms = [z * (7.0 + 6.0 * square) / 24.0, (1.0 + 2.0 * square) / 6.0, z / 2.0, 1.0, z];
        let highest = (7.0 + square * (46.0 + 24.0 * square)) / 120.0;
        let end = size.min(start + 2 * reach + 1);
        vectorized!(_ => {
            for (index, score) in table[start..end].iter_mut().enumerate() {
                let u = f64::from(index as i32 - reach as i32) * slope;
                *score = terms.iter().fold(highest, |sum, term| sum * u + term);
            }
        });
        start = end;
    }
    table[size - 1] = 0.0;
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_series_match_direct_inversion() {
        for size in [2, 9, 4000, 100_001] {
            let mut cache = ScoreCache::default();
            for (below, count) in (0..size - 1).flat_map(|below| [(below, 1), (below, 2)]) {
                let rank = below as f64 + (count + 1) as f64 / 2.0;
                let expected = -SQRT_2 * erfc_inv(2.0 * (rank - 0.375) / (size as f64 + 0.25));
                assert!((cache.get(size).of(below, count) - expected).abs() < 1e-11, "rank {rank} of {size}");
            }
        }
    }
}
