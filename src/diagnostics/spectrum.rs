//! Lagged sums by FFT, for chains whose autocorrelation dies slowly.

use super::halves::Halves;
use crate::math::buffer::Buffer;
use crate::math::fourier::{Complexes, Fourier};
use crate::math::simd::*;

/// Reusable room for transforms.
#[derive(Default)]
pub struct Spectrum {
    fourier: Fourier,
    signal: Buffer<Complexes>,
    power: Buffer<[f64; LANES]>,
}

impl Spectrum {
    /// Replaces `pairs` by Σ xᵢ (xᵢ₊ₜ + xᵢ₊ₜ₊₁) over all halves for even t, up to at least `lags` or else as far as t goes.
    pub fn pair_sums(&mut self, halves: &Halves, pairs: &mut Vec<f64>, lags: usize) {
        let length = halves.spread.length;
        // Only as many lags as there is padding are free of wrap-around, so less padding is a shorter transform.
        let size = (length + lags.min(length)).next_power_of_two().max(2 * LANES);
        let (signal, power) = (self.signal.resize(size / LANES), self.power.resize(size / LANES));
        power.fill([0.0; LANES]);
        // With two halves as its parts, a complex series has the sum of their lagged sums as the real part of its own.
        for (real, imaginary) in halves.chunks().step_by(2).zip(halves.chunks().skip(1).step_by(2)) {
            vectorized!(_ => {
                let (draws, padding) = signal.split_at_mut(real.len());
                draws.iter_mut().zip(real.iter().zip(imaginary)).for_each(|(value, parts)| *value = [*parts.0, *parts.1]);
                padding.fill(Complexes::default());
            });
            self.fourier.add_power(signal, power);
        }
        self.fourier.invert(signal, power);
        let count = length.min(size - length + 1) / 2;
        pairs.clear();
        for [sums, _] in &signal[..count.div_ceil(LANES / 2)] {
            pairs.extend(sums.as_chunks().0.iter().map(|[even, odd]| (even + odd) / size as f64));
        }
        pairs.truncate(count);
    }
}
