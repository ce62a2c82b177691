//! Turns a block of random words into variates, eight lanes at a time and without branches.
//!
//! An exponential takes 32 bits and a pair of normals 64. The
//! far tail, where 32 bits would be coarse, is drawn again with more.

use std::f64::consts::{FRAC_PI_2, LN_2};

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::wide::Wide;
use crate::math::elementary::{exp, ln, ln_unchecked, sin};
use crate::math::simd::*;

/// Variates made at a time: enough to hide the cost of dispatch, few enough for short chains.
pub const BLOCK: usize = 256;
/// An exponential beyond this came from a fraction with 12 leading zeros, and has only 20 bits left.
const TAIL: f64 = 12.0 * LN_2;

/// One stream's random words, in bulk and one by one.
#[derive(Debug)]
pub struct Generator {
    blocks: Wide,
    singles: ChaCha8Rng,
}

impl Generator {
    pub fn new(stream: ChaCha8Rng) -> Self {
        Self { blocks: Wide::new(&stream), singles: stream }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Distribution {
    Uniform,
    Normal,
    Exponential,
    Gamma(f64),
}

impl Distribution {
    /// Writes variates to the start of `values`, which holds [`BLOCK`], and says how many.
    pub fn generate(self, source: &mut Generator, values: &mut [f64]) -> usize {
        match self {
            Self::Uniform => {
                bytemuck::cast_slice_mut(values).iter_mut().for_each(|words| source.blocks.fill(words));
                vectorized!(simd => map_in_place(simd, values, #[inline(always)] |words| fraction(words, 0, 52)));
            }
            Self::Exponential => {
                let (firsts, seconds) = halves(source, values);
                vectorized!(simd => {
                    exponentials(simd, source, firsts, Some(seconds), 0);
                    exponentials(simd, source, seconds, None, 32);
                });
            }
            Self::Normal => {
                let (firsts, seconds) = halves(source, values);
                vectorized!(simd => {
                    exponentials(simd, source, firsts, Some(seconds), 0);
                    box_muller(simd, firsts, seconds);
                });
            }
            Self::Gamma(shape) => return gammas(shape, source, values),
        }
        values.len()
    }
}

type Half = [[f64; LANES]; BLOCK / LANES / 2];

/// The two halves of a block, with random words in the second. They are converted in place.
fn halves<'a>(source: &mut Generator, values: &'a mut [f64]) -> (&'a mut Half, &'a mut Half) {
    let [firsts, seconds] = values.as_chunks_mut().0.as_chunks_mut().0 else { unreachable!("a block has two halves") };
    source.blocks.fill(bytemuck::cast_mut(seconds));
    (firsts, seconds)
}

/// The `bits` after the `skipped` top ones of each word, as the midpoint of that part of (0, 1).
#[inline(always)]
fn fraction<S: Simd>(words: Lanes<S>, skipped: u32, bits: u32) -> Lanes<S> {
    let mantissa = (words.to_bits() << skipped) >> (64 - bits) << (52 - bits);
    Lanes::from_bits(mantissa | 1f64.to_bits()) - (1.0 - 0.5 / (1u64 << bits) as f64)
}

/// Fills `values` from 32 bits of each of `words`, or of the words that `values` holds.
#[inline(always)]
fn exponentials<S: Simd>(simd: S, source: &mut Generator, values: &mut Half, words: Option<&Half>, skipped: u32) {
    let mut largest = Lanes::splat(simd, 0.0);
    for (index, value) in values.iter_mut().enumerate() {
        let words = match words {
            Some(words) => load(simd, &words[index]),
            None => load(simd, value),
        };
        let exponential = -ln_unchecked(fraction(words, skipped, 32));
        largest = largest.max(exponential);
        exponential.store_array(value);
    }
    if largest.reduce_max() > TAIL {
        // An exponential forgets: past any point, what remains is exponential again.
        for value in values.as_flattened_mut().iter_mut().filter(|value| **value > TAIL) {
            *value =
                TAIL - ln_unchecked(fraction(Lanes::splat(simd, f64::from_bits(source.singles.next_u64())), 0, 52))[0];
        }
    }
}

/// Turns `exponentials` and the low half of `words` into two normals each. The angle covers a
/// quarter of the circle, and the two lowest bits pick which quarter.
#[inline(always)]
fn box_muller<S: Simd>(simd: S, exponentials: &mut Half, words: &mut Half) {
    for (first, second) in exponentials.iter_mut().zip(words) {
        let (squared_radius, words) = (load(simd, first) * 2.0, load(simd, second));
        let short = squared_radius.sqrt() * sin((fraction(words, 32, 30) - 0.5) * FRAC_PI_2);
        let long = Lanes::from_bits((squared_radius - short * short).sqrt().to_bits() | (words.to_bits() << 63));
        let swap = (words.to_bits() & 2).simd_eq(0);
        swap.select(short, long).store_array(first);
        swap.select(long, short).store_array(second);
    }
}

/// Marsaglia and Tsang's rejection method.
fn gammas(shape: f64, source: &mut Generator, values: &mut [f64]) -> usize {
    // A shape below 1 is drawn as Gamma(shape + 1) × U^(1/shape).
    let boosted = shape < 1.0;
    let d = shape + f64::from(boosted) - 1.0 / 3.0;
    let c = 1.0 / (9.0 * d).sqrt();
    let mut thresholds = [0.0; BLOCK];
    Distribution::Exponential.generate(source, &mut thresholds);
    Distribution::Normal.generate(source, values);
    let made = vectorized!(simd => {
        let mut made = 0;
        for (index, threshold) in thresholds.as_chunks().0.iter().enumerate() {
            let (z, threshold) = (Lanes::from_slice(simd, &values[index * LANES..][..LANES]), load(simd, threshold));
            let (step, root) = (z * c, z * c + 1.0);
            let v = root * root * root;
            // The log of the acceptance probability is at least −¾ d step⁴ / min(1, root), which spares most logarithms.
            let fourth = (step * step) * (step * step);
            if (fourth * (0.75 * d)).simd_lt(threshold * root.min(1.0)).all_true() {
                (v * d).store_slice(&mut values[made..][..LANES]);
                made += LANES;
            } else {
                let accepted = (z * z * 0.5 + (ln(v) - v + 1.0) * d).simd_gt(-threshold);
                (v * d).compress(accepted).store_slice(&mut values[made..][..LANES]);
                made += accepted.to_bitmask().count_ones() as usize;
            }
        }
        made
    });
    if boosted {
        Distribution::Exponential.generate(source, &mut thresholds);
        vectorized!(simd => map_in_place(simd, &mut thresholds, #[inline(always)] |e| exp(e / -shape)));
        values.iter_mut().zip(thresholds).for_each(|(value, factor)| *value *= factor);
    }
    made
}
