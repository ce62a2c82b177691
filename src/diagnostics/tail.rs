//! Whether each draw is at most a quantile, as bits, so that lagged sums are population counts.

use super::moments::mean_and_variance;
use super::spread::Spread;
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

    /// Σ xᵢ xᵢ₊ₜ over all centred halves, for a lag t below the length and [`Self::MOST_LAGS`].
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
