//! Effective sample sizes, with each autocorrelation found in the cheapest way.

use super::halves::{Halves, PAIR_GROUP};
use super::spectrum::Spectrum;
use super::spread::Lags;
use super::tail::Tail;

/// Whether a `correlation` at `lag` that decays as it has so far will be clear of noise at the lag `horizon`.
fn outlasts(lag: usize, correlation: f64, horizon: usize) -> bool {
    lag >= horizon || (lag > 0 && correlation.ln() * horizon as f64 > -4.0 * lag as f64)
}

/// A lag by which a `correlation` at `lag` has most likely sunk into the noise. Its decay tends to slow down.
fn reach(lag: usize, correlation: f64) -> usize {
    (6.0 * lag as f64 / correlation.ln().abs()) as usize
}

/// Reusable room for autocorrelations, which are computed only as far as they are needed.
#[derive(Default)]
pub struct Ess {
    pairs: Vec<f64>,
    spectrum: Spectrum,
    tail: Tail,
}

impl Ess {
    /// An FFT costs about as much as this many direct lags.
    const DIRECT_LAGS: usize = 192;

    /// The ESS of `halves`.
    pub fn of(&mut self, halves: &Halves) -> f64 {
        let Self { pairs, spectrum, .. } = self;
        let length = halves.spread.length;
        pairs.clear();
        let ess = halves.spread.ess(|lags| match lags {
            Lags::One(lag) => Some(halves.lagged_sum(lag)),
            Lags::Pair { first, correlation } => {
                let is_known = first / 2 < pairs.len();
                if !is_known && length > Self::DIRECT_LAGS && outlasts(first, correlation, Self::DIRECT_LAGS) {
                    // Only a transform gives this many pairs, so it was too short.
                    let lags = if pairs.len() > Self::DIRECT_LAGS { length } else { reach(first, correlation) };
                    spectrum.pair_sums(halves, pairs, lags.max(length / 16).max(4 * Self::DIRECT_LAGS));
                } else if !is_known {
                    // A sweep over long chains costs more in memory traffic than one more group of lags.
                    let is_far = length > 4096 && outlasts(first, correlation, first + 2 * PAIR_GROUP);
                    halves.extend_pair_sums(pairs, if is_far { 2 } else { 1 });
                }
                Some(pairs[first / 2])
            }
        });
        ess.expect("every lag can be computed")
    }

    /// The ESS of the indicator `draw <= quantile`. `halves` is spare room.
    pub fn of_quantile(&mut self, chains: &[&[f64]], quantile: f64, halves: &mut Halves) -> f64 {
        let (spread, tail) = (self.tail.fill(chains, quantile), &mut self.tail);
        let by_bits = spread.ess(|lags| match lags {
            Lags::One(lag) => Some(tail.lagged_sum(lag)),
            Lags::Pair { first, correlation } => {
                let is_open = spread.length > Tail::MOST_LAGS && first.is_multiple_of(32) && first >= tail.known_lags();
                let outlasts = |horizon| is_open && outlasts(first, correlation, horizon);
                let by_steps = outlasts(Tail::MOST_LAGS / 4) && tail.try_steps((8 * first).max(2 * Tail::MOST_LAGS));
                (by_steps || !outlasts(Tail::MOST_LAGS)).then(|| tail.lagged_sum(first) + tail.lagged_sum(first + 1))
            }
        });
        by_bits.unwrap_or_else(|| {
            halves.fill_with(chains, |draw| if draw <= quantile { 1.0 } else { 0.0 });
            self.of(halves)
        })
    }
}
