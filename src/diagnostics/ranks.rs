//! One sort of a variable's draws, from which come its quantiles, its ranks and its folded ranks.

use std::hint::select_unpredictable;

use super::buckets::{FEWEST_DEALT, deal};
use super::repeats::Repeats;
use super::scores::Scores;
use super::sort::{Sorter, place};
use crate::math::buffer::Buffer;

/// The distinct values of a variable, which are called its levels, and the level of each draw.
#[derive(Default)]
pub struct Ranks {
    repeats: Repeats,
    /// Between sorts, its spare memory holds a score for each level, between paddings.
    sorter: Sorter,
    /// The levels, rising.
    values: Buffer<f64>,
    /// How many draws are at or below each level.
    ends: Buffer<u32>,
    /// How many draws of each level are left after splitting, between paddings.
    counts: Buffer<u32>,
    /// The level of each draw, in the order in which they were dealt if they were.
    levels: Buffer<u32>,
    /// Where each draw was dealt to, and the score of the draw at each such place. Both are empty if none was.
    places: Buffer<u32>,
    dealt_scores: Buffer<f64>,
}

/// Room on both sides of the levels for a merge to look ahead.
const PADDING: usize = 2;

impl Ranks {
    /// Sorts `chains`, which hold some draws and no NaN.
    pub fn sort(&mut self, chains: &[&[f64]]) {
        let (length, total) = (chains[0].len(), chains[0].len() * chains.len());
        let (values, ends, levels) = (self.values.resize(total), self.ends.resize(total), self.levels.resize(total));
        self.places.resize(0);
        let distinct = if let Some(items) = self.repeats.merge(chains, values, levels) {
            // Each item's weight gives way to its level.
            let slots = &mut self.repeats.weights[..items];
            let sorted = self.sorter.sort(&values[..items]);
            let distinct =
                find_levels(sorted, values, ends, 0, |item, level| std::mem::replace(&mut slots[item], level));
            levels.iter_mut().for_each(|item| *item = slots[*item as usize]);
            distinct
        } else {
            let bucket_ends = if total >= FEWEST_DEALT {
                deal(chains, values, self.places.resize(total))
            } else {
                values.chunks_mut(length).zip(chains).for_each(|(values, chain)| values.copy_from_slice(chain));
                vec![total]
            };
            let (mut distinct, mut start) = (0, 0);
            for end in bucket_ends {
                let (sorted, levels) = (self.sorter.sort(&values[start..end]), &mut levels[start..end]);
                distinct +=
                    rank_bucket(sorted, (distinct, start), &mut values[distinct..], &mut ends[distinct..], levels);
                start = end;
            }
            distinct
        };
        self.values.resize(distinct);
        self.ends.resize(distinct);

        self.counts.resize(total + 2 * PADDING);
        let counts = &mut self.counts.resize(distinct + 2 * PADDING)[PADDING..];
        counts[0] = self.ends[0];
        let ends = self.ends[1..].iter().zip(&*self.ends);
        counts[1..].iter_mut().zip(ends).for_each(|(count, (end, start))| *count = end - start);
        if length % 2 == 1 {
            for middle in (length / 2..total).step_by(length) {
                counts[self.levels[self.places.get(middle).map_or(middle, |&place| place as usize)] as usize] -= 1;
            }
        }
    }

    /// The number of distinct values.
    pub fn distinct(&self) -> usize {
        self.values.len()
    }

    /// The draw with `index` draws before it in sorted order.
    pub fn nth(&self, index: usize) -> f64 {
        let without_ties = self.values.len() == self.levels.len();
        self.values[if without_ties { index } else { self.ends.partition_point(|&end| end as usize <= index) }]
    }

    /// R's default quantile, type 7.
    pub fn quantile(&self, probability: f64) -> f64 {
        let position = 1.0 + (self.levels.len() - 1) as f64 * probability;
        let (low, high) = (self.nth(position as usize - 1), self.nth(position.ceil() as usize - 1));
        if low == high { low } else { (1.0 - position.fract()) * low + position.fract() * high }
    }

    pub fn median(&self) -> f64 {
        self.middle(|index| self.nth(index))
    }

    /// The median distance from the median, scaled to estimate a normal's sd.
    pub fn mad(&self) -> f64 {
        let median = self.median();
        if !median.is_finite() {
            return f64::NAN;
        }
        // The draws nearest the median are neighbours in sorted order, so bisect for the best window.
        1.4826
            * self.middle(|index| {
                let (mut low, mut high) = (0, self.levels.len() - 1 - index);
                while low < high {
                    let start = low.midpoint(high);
                    if median - self.nth(start) > self.nth(start + index + 1) - median {
                        low = start + 1;
                    } else {
                        high = start;
                    }
                }
                (median - self.nth(low)).max(self.nth(low + index) - median)
            })
    }

    fn middle(&self, nth: impl Fn(usize) -> f64) -> f64 {
        nth((self.levels.len() - 1) / 2).midpoint(nth(self.levels.len() / 2))
    }

    /// Whether every level has one draw, and splitting has dropped none.
    fn is_untied(&self, scores: Scores) -> bool {
        self.values.len() == self.levels.len() && scores.size() == self.levels.len()
    }

    /// Scores each level by its rank.
    pub fn score(&mut self, scores: Scores) {
        let is_untied = self.is_untied(scores);
        let slots = &mut self.sorter.spare(self.counts.len())[PADDING..][..self.values.len()];
        if is_untied {
            scores.write_untied(slots);
        } else {
            let mut below = 0;
            for (score, &count) in slots.iter_mut().zip(&self.counts[PADDING..]) {
                *score = scores.of(below, count as usize);
                below += count as usize;
            }
        }
        self.score_dealt();
    }

    /// Scores each level by the rank of its distance from the median, which must be finite.
    pub fn score_folded(&mut self, scores: Scores) {
        if self.is_untied(scores) {
            self.merge_sides(scores, |_, _| 1);
        } else {
            self.merge_sides(scores, |counts, level| counts[level] as usize);
        }
        self.score_dealt();
    }

    /// Hands the levels' scores on to the draws in their buckets. From there they are read in a few hundred streams, and
    /// not at random.
    fn score_dealt(&mut self) {
        gather(&self.sorter.lent()[PADDING..], &self.levels, self.dealt_scores.resize(self.places.len()));
    }

    #[inline(always)]
    fn merge_sides(&mut self, scores: Scores, count_of: impl Fn(&[u32], usize) -> usize) {
        let median = self.median();
        // Each slot holds its distance until it gets its score. Bits order as distances do, and beyond infinity.
        let slots = bytemuck::cast_slice_mut::<f64, u64>(self.sorter.spare(self.counts.len()));
        let counts = &self.counts[..slots.len()];
        let distances = self.values.iter().map(move |value| (value - median).abs().to_bits());
        slots[PADDING..].iter_mut().zip(distances).for_each(|(slot, distance)| *slot = distance);
        slots[..PADDING].fill(u64::MAX);
        slots[counts.len() - PADDING..].fill(u64::MAX);
        // Distances rise on both sides of the median, so merging the sides sorts them.
        let mut left = self.values.partition_point(|&value| value < median) + PADDING - 1;
        let (mut right, mut below) = (left + 1, 0);
        let (mut left_distance, mut right_distance) = (slots[left], slots[right]);
        while left_distance.min(right_distance) != u64::MAX {
            let (next_left, next_right) = (slots[left - 1], slots[right + 1]);
            let (distance, is_left) = (left_distance.min(right_distance), left_distance < right_distance);
            if left_distance == right_distance || next_left.min(next_right) == distance {
                let tied = |slot: &&u64| **slot == distance;
                let first = left + 1 - slots[..=left].iter().rev().take_while(tied).count();
                let end = right + slots[right..].iter().take_while(tied).count();
                let levels = (first..=left).chain(right..end);
                let count = levels.clone().map(|level| count_of(counts, level)).sum();
                levels.for_each(|level| slots[level] = scores.of(below, count).to_bits());
                (left, right, below) = (first - 1, end, below + count);
                (left_distance, right_distance) = (slots[left], slots[right]);
                continue;
            }
            let level = select_unpredictable(is_left, left, right);
            slots[level] = scores.of(below, count_of(counts, level)).to_bits();
            below += count_of(counts, level);
            (left, right) = (left - usize::from(is_left), right + usize::from(!is_left));
            left_distance = select_unpredictable(is_left, next_left, left_distance);
            right_distance = select_unpredictable(is_left, right_distance, next_right);
        }
    }

    /// Writes the latest scores of the draws from `place` on, counted through all chains.
    #[inline(always)]
    pub fn write_scores(&self, place: usize, target: &mut [f64]) {
        match self.places.is_empty() {
            true => gather(&self.sorter.lent()[PADDING..], &self.levels[place..], target),
            false => gather(&self.dealt_scores, &self.places[place..], target),
        }
    }
}

#[inline(always)]
fn gather(values: &[f64], indices: &[u32], target: &mut [f64]) {
    target.iter_mut().zip(indices).for_each(|(value, &index)| *value = values[index as usize]);
}

/// Writes the `levels` of a bucket's draws, and their distinct `values` and `ends`, whose number it returns.
/// So many levels and draws are in the buckets before it.
fn rank_bucket(
    (entries, sorted): (&[u64], &mut [f64]),
    (levels_before, draws_before): (usize, usize),
    values: &mut [f64],
    ends: &mut [u32],
    levels: &mut [u32],
) -> usize {
    // Scattered stores run much faster in a loop of their own.
    let (mut level, mut previous) = (levels_before as u32, sorted[0]);
    for (&entry, &value) in entries.iter().zip(&*sorted) {
        level += u32::from(value > previous);
        (levels[place(entry)], previous) = (level, value);
    }
    if level as usize + 1 - levels_before < sorted.len() {
        return find_levels((entries, sorted), values, ends, draws_before as u32, |_, _| 1);
    }
    values.iter_mut().zip(&*sorted).for_each(|(value, sorted)| *value = sorted + 0.0);
    ends[..sorted.len()].iter_mut().enumerate().for_each(|(index, end)| *end = (draws_before + index) as u32 + 1);
    sorted.len()
}

/// Writes the distinct values among `sorted` items and their ends, counted on from `end`, and returns their number.
/// `assign(item, level)` returns the number of draws that the item stands for.
#[inline(always)]
fn find_levels(
    (entries, sorted): (&[u64], &mut [f64]),
    values: &mut [f64],
    ends: &mut [u32],
    mut end: u32,
    mut assign: impl FnMut(usize, u32) -> u32,
) -> usize {
    let (ends, mut level, mut previous) = (&mut ends[..values.len()], 0, (sorted[0] + 0.0).to_bits());
    for (&entry, &value) in entries.iter().zip(&*sorted) {
        // Adding zero turns −0 into 0.
        let bits = (value + 0.0).to_bits();
        level += usize::from(bits != previous);
        end += assign(place(entry), level as u32);
        (values[level], ends[level], previous) = (f64::from_bits(bits), end, bits);
    }
    level + 1
}
