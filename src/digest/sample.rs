//! A variable's distribution, from a bounded number of evenly spaced draws.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::Levels;

/// Enough for a smooth histogram, and quick to sort.
const MOST_DRAWS: usize = 20_000;
const QUANTILES: usize = 41;
const RANK_BINS: usize = 20;

/// The probabilities of a Q-Q plot: from 0.3% to 99.7%, closer together in the tails.
pub fn probabilities() -> impl Iterator<Item = f64> {
    (0..QUANTILES).map(|index| (1.0 - (PI * (index as f64 + 1.5) / (QUANTILES + 2) as f64).cos()) / 2.0)
}

/// The range worth plotting of a distribution with this `quantile` function. Heavy tails are cut short.
pub fn body(quantile: impl Fn(f64) -> f64) -> [f64; 2] {
    let [lower, upper] = [0.25, 0.75].map(&quantile);
    let reach = if upper > lower { 3.0 * (upper - lower) } else { f64::INFINITY };
    let low = (lower - reach).min(quantile(0.025)).max(quantile(0.0005));
    let high = (upper + reach).max(quantile(0.975)).min(quantile(0.9995));
    [low, high]
}

/// The `shares` of the draws in equal bins that span a `range`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    pub(super) range: [f64; 2],
    pub(super) shares: Levels,
}

/// Finite draws of all chains, sorted.
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn new(chains: &[&[f64]]) -> Self {
        let step = odd_step(chains.len() * chains[0].len(), MOST_DRAWS);
        let spaced = chains.iter().enumerate().flat_map(|(index, chain)| chain.iter().skip(index % step).step_by(step));
        // Integers sort faster. Flipping a negative float's other bits orders it, and flipping again restores it.
        let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let mut keys = Vec::from_iter(spaced.filter(|draw| draw.is_finite()).map(|draw| flip(draw.to_bits() as i64)));
        keys.sort_unstable();
        Self(keys.into_iter().map(|key| f64::from_bits(flip(key) as u64)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The draw with a share `p` of the others below it; NaN without draws.
    pub fn quantile(&self, p: f64) -> f64 {
        self.0.get((p * self.len() as f64) as usize).copied().unwrap_or(f64::NAN)
    }

    pub fn histogram(&self) -> Histogram {
        let range @ [low, high] = if self.0.is_empty() { [0.0; 2] } else { body(|p| self.quantile(p)) };
        let bins = if high > low { (self.len().isqrt() / 2).clamp(5, 40) } else { 1 };
        let below = |edge: usize| match edge as f64 / bins as f64 {
            1.0 => self.0.partition_point(|&draw| draw <= high),
            share => self.0.partition_point(|&draw| draw < low * (1.0 - share) + high * share),
        };
        let shares = (0..bins).map(|bin| below(bin + 1).saturating_sub(below(bin)) as f64 / self.len() as f64);
        Histogram { range, shares: Levels::new(&[shares.collect()]) }
    }

    /// The share of `chain` in each bin of ranks. Tied draws are spread over the ranks that they share, so
    /// that a discrete variable that mixes well is flat too.
    pub fn rank_shares(&self, chain: &[f64]) -> Vec<f64> {
        let draws = Vec::from_iter(chain.iter().step_by(odd_step(chain.len(), MOST_DRAWS / 4)).copied());
        let below = |edge: usize| {
            let p = edge as f64 / RANK_BINS as f64;
            let value = self.quantile(p);
            let (less, up_to) = (self.0.partition_point(|&x| x < value), self.0.partition_point(|&x| x <= value));
            let ties_below = (p * self.len() as f64 - less as f64) / (up_to - less) as f64;
            let own_less = draws.iter().filter(|&&draw| draw < value).count();
            let own_ties = draws.iter().filter(|&&draw| draw == value).count();
            (own_less as f64 + ties_below * own_ties as f64) / draws.len() as f64
        };
        let edges = Vec::from_iter([0.0].into_iter().chain((1..RANK_BINS).map(below)).chain([1.0]));
        edges.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

/// A step that leaves at `most` of `count` draws. An even one would see only one side of an antithetic chain.
pub fn odd_step(count: usize, most: usize) -> usize {
    count.div_ceil(most) | 1
}
