//! Whether each draw is at most a quantile, as bits, so that lagged sums are population counts.

use super::moments::mean_and_variance;
use super::spread::Spread;
use super::steps::Steps;
use crate::math::simd::*;

/// An indicator series, split into half-chains.
#[derive(Default)]
pub struct Tail {
    /// Each half is followed by enough zeros that no lag reaches the next.
    words: Vec<u64>,
    means: Vec<f64>,
    stride: usize,
    length: usize,
    /// The sums Σ xᵢ xᵢ₊ₜ of the centred series, as far as they are known.
    sums: Vec<f64>,
    /// What centring takes from the next lag's count.
    centring: f64,
    squared_means: f64,
    steps: Steps,
}

impl Tail {
    /// Beyond this, an FFT is faster.
    pub const MOST_LAGS: usize = 512;

    /// Splits the series `draw <= quantile`.
    pub fn fill(&mut self, chains: &[&[f64]], quantile: f64) -> Spread {
        let length = chains[0].len() / 2;
        (self.length, self.stride) = (length, (length + length.min(Self::MOST_LAGS)).div_ceil(64));
        self.words.clear();
        self.words.resize(2 * chains.len() * self.stride + 1, 0);
        self.means.clear();
        self.sums.clear();
        self.steps.clear();
        let (mut squares, n) = (0.0, length as f64);
        (self.centring, self.squared_means) = (0.0, 0.0);
        vectorized!(simd => {
            for (index, words) in self.words.chunks_exact_mut(self.stride).take(2 * chains.len()).enumerate() {
                let half = &chains[index / 2][index % 2 * (chains[0].len() - length)..][..length];
                let (chunks, rest) = half.as_chunks::<LANES>();
                let bytes = bytemuck::cast_slice_mut::<u64, u8>(words);
                for (byte, chunk) in bytes.iter_mut().zip(chunks) {
                    *byte = load(simd, chunk).simd_le(quantile).to_bitmask() as u8;
                }
                bytes[chunks.len()] = rest.iter().rev().fold(0, |byte, &draw| byte << 1 | u8::from(draw <= quantile));
                words.iter_mut().for_each(|word| *word = u64::from_le(*word));
                let ones = words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>() as f64;
                let mean = ones / n;
                squares += ones * (1.0 - mean);
                self.centring += ones * mean;
                self.squared_means += mean * mean;
                self.means.push(mean);
            }
        });
        Spread { length, count: self.means.len(), squares, between: mean_and_variance(&self.means).1 }
    }

    /// The number of lags whose sums are known.
    pub fn known_lags(&self) -> usize {
        self.sums.len()
    }

    /// Finds the sums for so many `lags` from the places where the indicator changes, unless those are too many.
    pub fn try_steps(&mut self, lags: usize) -> bool {
        // A pair of steps costs about as much as counting the bits of eight words.
        let lags = lags.min(self.length);
        let most_pairs = self.words.len() * lags.min(4 * Self::MOST_LAGS) / 8;
        if self.steps.is_empty() {
            // Steps that are spread evenly make the fewest pairs.
            let steps = 2.0 * (self.lagged_sum(0) - self.lagged_sum(1));
            if steps * steps * lags as f64 / (128 * self.words.len()) as f64 > most_pairs as f64 {
                return false;
            }
            self.find_steps();
        }
        let is_cheaper = self.steps.pairs_within(lags) < most_pairs;
        if is_cheaper {
            let squares = self.lagged_sum(0);
            self.steps.lagged_sums(squares, &mut self.sums, lags);
        }
        is_cheaper
    }

    fn find_steps(&mut self) {
        for (half, (words, mean)) in self.words.chunks_exact(self.stride).zip(&self.means).enumerate() {
            let (start, bit) = (2 * half * self.length, |at: usize| (words[at / 64] >> (at % 64) & 1) as f64);
            self.steps.push(start, bit(0) - mean);
            let mut before = words[0] & 1;
            for (index, word) in words.iter().enumerate() {
                let mut changes = word ^ (word << 1 | before);
                while changes != 0 {
                    let at = 64 * index + changes.trailing_zeros() as usize;
                    if at < self.length {
                        self.steps.push(start + at, 2.0 * bit(at) - 1.0);
                    }
                    changes &= changes - 1;
                }
                before = word >> 63;
            }
            self.steps.push(start + self.length, mean - bit(self.length - 1));
        }
    }

    /// Σ xᵢ xᵢ₊ₜ over all centred halves, for a lag t that is known, or else below the length and [`Self::MOST_LAGS`].
    pub fn lagged_sum(&mut self, lag: usize) -> f64 {
        while self.sums.len() <= lag {
            let lag = self.sums.len();
            let (words, late, shift) = (&self.words, &self.words[lag / 64..], lag % 64);
            let mut both = 0;
            vectorized!(_ => {
                for ((early, low), high) in words.iter().zip(late).zip(&late[1..]) {
                    both += u64::from((early & (low >> shift | high << 1 << (63 - shift))).count_ones());
                }
            });
            self.sums.push(both as f64 - self.centring);
            // At the next lag, one more draw at each end of a half has no partner.
            let bit = |half: usize, at: usize| (words[half * self.stride + at / 64] >> (at % 64)) as u32 & 1;
            let ends = |half: usize| f64::from(bit(half, lag) + bit(half, self.length - 1 - lag));
            let unpaired: f64 = self.means.iter().enumerate().map(|(half, mean)| mean * ends(half)).sum();
            self.centring += self.squared_means - unpaired;
        }
        self.sums[lag]
    }
}
