//! Chains split in two and centred: what R-hat and ESS are computed from.

use super::moments::{mean, mean_and_variance};
use super::spread::Spread;
use crate::math::buffer::Buffer;
use crate::math::simd::*;
use crate::math::vector::dot;

/// The number of pairs of lags in one sweep over the draws.
pub const PAIR_GROUP: usize = 8;
/// The zeros on both sides of a half, which let lagged vector loads do without special ends.
const MARGIN: usize = 2 * LANES;

/// Half-chains, each less its own mean. Splitting lets a drifting chain disagree with itself.
#[derive(Default)]
pub struct Halves {
    values: Buffer<f64>,
    means: Vec<f64>,
    stride: usize,
    pub spread: Spread,
}

impl Halves {
    /// Splits the series that `write(chain, start, target)` gives. An odd chain loses its middle draw.
    #[inline(always)]
    pub fn fill(&mut self, chains: &[&[f64]], write: impl Fn(usize, usize, &mut [f64])) {
        let (whole, length, count) = (chains[0].len(), chains[0].len() / 2, 2 * chains.len());
        // Halves too short for any lag need no margins.
        self.stride = if length > 5 { length.next_multiple_of(LANES) + MARGIN } else { length };
        let (lead, values) = self.values.resize(MARGIN + count * self.stride).split_at_mut(MARGIN);
        lead.fill(0.0);
        self.means.resize(count, 0.0);
        let mut squares = 0.0;
        vectorized!(simd => {
            let mut sums = [Lanes::splat(simd, 0.0); 2];
            for (index, half) in values.chunks_exact_mut(self.stride).enumerate() {
                if length > 5 {
                    half[self.stride - MARGIN - LANES..][..MARGIN + LANES].fill(0.0);
                }
                let half = &mut half[..length];
                write(index / 2, index % 2 * (whole - length), half);
                let mean = mean(simd, half);
                let (chunks, rest) = half.as_chunks_mut::<LANES>();
                for chunk in chunks {
                    let centred = load(simd, chunk) - mean;
                    centred.store_array(chunk);
                    sums = [sums[1], sums[0] + centred * centred];
                }
                for value in rest {
                    *value -= mean;
                    squares += *value * *value;
                }
                self.means[index] = mean;
            }
            squares += (sums[0] + sums[1]).reduce_sum();
        });
        self.spread = Spread { length, count, squares, between: mean_and_variance(&self.means).1 };
    }

    /// Splits the series `f(draw)`.
    #[inline(always)]
    pub fn fill_with(&mut self, chains: &[&[f64]], f: impl Fn(f64) -> f64 + Copy) {
        self.fill(
            chains,
            #[inline(always)]
            move |chain, start, half| {
                let f = f;
                for (value, &draw) in half.iter_mut().zip(&chains[chain][start..]) {
                    *value = f(draw);
                }
            },
        );
    }

    /// Each half in turn.
    pub fn iter(&self) -> impl Iterator<Item = &[f64]> {
        self.values[MARGIN..].chunks_exact(self.stride).map(|half| &half[..self.spread.length])
    }

    /// Each half in turn, with zeros up to a whole chunk. Halves must be longer than 5.
    pub fn chunks(&self) -> impl Iterator<Item = &[[f64; LANES]]> {
        self.values[MARGIN..].chunks_exact(self.stride).map(|half| half[..self.stride - MARGIN].as_chunks().0)
    }

    /// Σ xᵢ xᵢ₊ₜ over all halves, for one lag t below their length.
    pub fn lagged_sum(&self, lag: usize) -> f64 {
        self.iter().map(|half| dot(&half[lag..], half)).sum()
    }

    /// Extends `pairs` by `groups` groups of the sums for lags 2k and 2k + 1 together. Halves must be longer than 5.
    pub fn extend_pair_sums(&self, pairs: &mut Vec<f64>, groups: usize) {
        vectorized!(simd => self.sweep(simd, pairs, groups));
    }

    #[inline(always)]
    fn sweep<S: Simd>(&self, simd: S, pairs: &mut Vec<f64>, groups: usize) {
        // A tile stays in the first-level cache for all its lags.
        const TILE: usize = 2048;
        let (known, length) = (pairs.len(), self.spread.length);
        let mut sums = [[Lanes::splat(simd, 0.0); PAIR_GROUP]; 2];
        for half in 0..self.spread.count {
            for start in (0..length).step_by(TILE) {
                for (group, sums) in sums[..groups].iter_mut().enumerate() {
                    let lag = 2 * (known + group * PAIR_GROUP);
                    if start + lag < length {
                        let chunks = (length - start - lag).min(TILE).div_ceil(LANES);
                        let values = &self.values[half * self.stride + start..];
                        // Narrower registers hold only half of the sums at once.
                        if size_of::<S::f64s>() == size_of::<[f64; LANES]>() {
                            add_pair_sums::<S, 4>(simd, values, lag, chunks, sums);
                        } else {
                            add_pair_sums::<S, 2>(simd, values, lag, chunks, sums);
                            add_pair_sums::<S, 2>(simd, values, lag + 4, chunks, &mut sums[2..]);
                        }
                    }
                }
            }
        }
        for sum in sums[..groups].as_flattened() {
            pairs.push(sum.reduce_sum());
        }
    }
}

/// Geyer's sequence needs lags only in pairs, and Σ (xᵢ + xᵢ₋₁) xᵢ₊ₜ gives a pair for one product.
/// Lags eight apart share their loads. `values` starts with a margin.
#[inline(always)]
fn add_pair_sums<S: Simd, const LOADS: usize>(
    simd: S,
    values: &[f64],
    lag: usize,
    chunks: usize,
    totals: &mut [Lanes<S>],
) {
    let from = |start: usize| &values[start..].as_chunks::<LANES>().0[..chunks];
    let (current, previous, first) = (from(MARGIN), from(MARGIN - 1), MARGIN + lag);
    let mut late = [current; LOADS];
    for (pair, late) in late.iter_mut().enumerate() {
        *late = from(first + 2 * pair);
    }
    let mut earlier = load(simd, &from(MARGIN - LANES)[0]) + load(simd, &from(MARGIN - LANES - 1)[0]);
    let (mut near, mut far) = ([earlier; LOADS], [earlier; LOADS]);
    near.copy_from_slice(&totals[..LOADS]);
    far.copy_from_slice(&totals[4..][..LOADS]);
    for index in 0..chunks {
        let early = load(simd, &current[index]) + load(simd, &previous[index]);
        for pair in 0..LOADS {
            let late = load(simd, &late[pair][index]);
            near[pair] += early * late;
            far[pair] += earlier * late;
        }
        earlier = early;
    }
    totals[..LOADS].copy_from_slice(&near);
    totals[4..][..LOADS].copy_from_slice(&far);
}
