//! Deals draws that would outgrow the cache into buckets of rising values, each of which can be ranked within it.

use super::sort::Keys;
use crate::math::simd::vectorized;

/// With fewer draws, the dealing costs more than it saves.
pub const FEWEST_DEALT: usize = 1 << 20;
const KEY_BITS: usize = 12;
/// A bucket takes keys until it has so many draws.
const BUCKET: usize = 16_000;

/// Writes the draws of `chains` to `values`, bucket by bucket, and to `places` where each went. Returns the buckets' ends.
pub fn deal(chains: &[&[f64]], values: &mut [f64], places: &mut [u32]) -> Vec<usize> {
    let length = chains[0].len();
    let keys = Keys::new(values.len(), |place| chains[place / length][place % length], KEY_BITS);
    let mut counts = [0u32; 1 << KEY_BITS];
    for (chain, places) in chains.iter().zip(places.chunks_mut(length)) {
        for (draws, places) in chain.chunks(1024).zip(places.chunks_mut(1024)) {
            vectorized!(_ => places.iter_mut().zip(draws).for_each(|(place, &draw)| *place = keys.of(draw) as u32));
            places.iter().for_each(|&key| counts[key as usize % counts.len()] += 1);
        }
    }
    let (mut next, mut end) = (vec![0], 0);
    let buckets = counts.map(|count| {
        if count > 0 && end - next[next.len() - 1] >= BUCKET {
            next.push(end);
        }
        end += count as usize;
        next.len() as u16 - 1
    });
    for (chain, places) in chains.iter().zip(places.chunks_mut(length)) {
        for (&draw, place) in chain.iter().zip(places) {
            let next = &mut next[usize::from(buckets[*place as usize % buckets.len()])];
            (values[*next], *place) = (draw, *next as u32);
            *next += 1;
        }
    }
    next
}
