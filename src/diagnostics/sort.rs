//! Sorts draws together with their places, by radix on a short key and then exactly among equal keys.

use crate::math::buffer::Buffer;
use crate::math::simd::vectorized;

/// Reusable room for sorting.
#[derive(Default)]
pub struct Sorter {
    /// A key in the high half and a draw's place in the low half.
    entries: Buffer<u64>,
    spare: Buffer<u64>,
    counts: Vec<u32>,
}

/// The place of the draw that a sorted entry stands for.
#[inline(always)]
pub fn place(entry: u64) -> usize {
    entry as u32 as usize
}

impl Sorter {
    /// Entries whose [`place`]s put `values`, which hold no NaN, in order; and the values in that order.
    pub fn sort(&mut self, values: &[f64]) -> (&[u64], &mut [f64]) {
        // Keys have several hundred times more values than there are draws, so that few distinct draws share one.
        match values.len() {
            0..128 => self.sort_keys::<2, 7>(values),
            128..400 => self.sort_keys::<2, 8>(values),
            400..1200 => self.sort_keys::<2, 9>(values),
            1200..3000 => self.sort_keys::<2, 10>(values),
            3000..20_000 => self.sort_keys::<2, 11>(values),
            20_000..1_000_000 => self.sort_keys::<3, 9>(values),
            _ => self.sort_keys::<3, 10>(values),
        }
        let (entries, sorted) = (&mut self.entries[..], bytemuck::cast_slice_mut::<u64, f64>(&mut self.spare));
        sorted.iter_mut().zip(&*entries).for_each(|(sorted, &entry)| *sorted = values[place(entry)]);
        let mut next = 1;
        while let Some(disorder) = first_disorder(sorted, next) {
            let shares_key = |entry: &&u64| **entry >> 32 == entries[disorder] >> 32;
            let start = disorder - entries[..disorder].iter().rev().take_while(shares_key).count();
            next = disorder + entries[disorder..].iter().take_while(shares_key).count();
            if next - start == 2 {
                entries.swap(start, disorder);
            } else {
                entries[start..next].sort_unstable_by(|&a, &b| values[place(a)].total_cmp(&values[place(b)]));
            }
            (start..next).for_each(|index| sorted[index] = values[place(entries[index])]);
        }
        (entries, sorted)
    }

    /// Lends `length` values of the sort's own memory, which is still in the cache, until the next sort.
    pub fn spare(&mut self, length: usize) -> &mut [f64] {
        bytemuck::cast_slice_mut(self.spare.resize(length))
    }

    /// What was last lent by [`Self::spare`].
    #[inline(always)]
    pub fn lent(&self) -> &[f64] {
        bytemuck::cast_slice(&self.spare)
    }

    fn sort_keys<const PASSES: usize, const BITS: usize>(&mut self, values: &[f64]) {
        let Self { entries, spare, counts } = self;
        for buffer in [&mut *entries, spare] {
            // Whoever borrows the spare wants a few more.
            buffer.resize(values.len() + 8);
            buffer.resize(values.len());
        }
        let keys = Keys::new(values.len(), |place| values[place], PASSES * BITS);
        vectorized!(_ => for (place, (entry, &value)) in entries.iter_mut().zip(values).enumerate() {
            *entry = keys.of(value) << 32 | place as u64;
        });
        let digit = |entry: u64, pass: usize| (entry >> (32 + pass * BITS)) as usize & ((1 << BITS) - 1);
        counts.clear();
        counts.resize(PASSES << BITS, 0);
        let counts = &mut counts[..PASSES << BITS];
        for &entry in entries.iter() {
            (0..PASSES).for_each(|pass| counts[(pass << BITS) + digit(entry, pass)] += 1);
        }
        let mut totals = [0; PASSES];
        for bucket in 0..1 << BITS {
            for (pass, total) in totals.iter_mut().enumerate() {
                *total += std::mem::replace(&mut counts[(pass << BITS) + bucket], *total);
            }
        }
        for (pass, starts) in counts.chunks_exact_mut(1 << BITS).enumerate() {
            let target = &mut spare[..];
            for &entry in entries.iter() {
                let start = &mut starts[digit(entry, pass)];
                target[*start as usize] = entry;
                *start += 1;
            }
            std::mem::swap(entries, spare);
        }
    }
}

/// The first place, from `start` on, whose value is less than the one before.
fn first_disorder(values: &[f64], mut start: usize) -> Option<usize> {
    let is_in_order = |block: &[f64; 17]| (0..16).fold(true, |all, index| all & (block[index] <= block[index + 1]));
    while values[start - 1..].first_chunk().is_some_and(is_in_order) {
        start += 16;
    }
    Some(start + values[start - 1..].windows(2).position(|pair| pair[0] > pair[1])?)
}

/// Short keys that never fall as the value rises.
///
/// They are linear near the centre and logarithmic in the tails, so that offsets and outliers do not crowd them.
#[derive(Clone, Copy)]
pub struct Keys {
    centre: f64,
    scale: f64,
    bits: usize,
}

impl Keys {
    const OCTAVE_BITS: usize = 3;

    /// Keys of so many `bits` for so many values, of which `value` gives any.
    pub fn new(count: usize, value: impl Fn(usize) -> f64, bits: usize) -> Self {
        let mut probes: [f64; 15] = std::array::from_fn(|index| value((2 * index + 1) * count / 30));
        probes.sort_unstable_by(f64::total_cmp);
        let centre = if probes[7].is_finite() { probes[7] } else { 0.0 };
        let spreads = [probes[12] - probes[2], probes[14] - probes[0], centre.abs()];
        Self { centre, scale: spreads.into_iter().find(|spread| spread.is_normal()).unwrap_or(1.0).recip(), bits }
    }

    #[inline(always)]
    pub fn of(self, value: f64) -> u64 {
        let (half, farthest) = (1u64 << (self.bits - 1), (1u64 << (1 << Self::OCTAVE_BITS)) as f64 - 0.5);
        let distance = (value - self.centre).abs() * self.scale + 1.0;
        let distance = if distance < farthest { distance } else { farthest };
        let steps = (distance.to_bits() - 1f64.to_bits()) >> (52 + Self::OCTAVE_BITS + 1 - self.bits);
        if value < self.centre { half - 1 - steps } else { half + steps }
    }
}
