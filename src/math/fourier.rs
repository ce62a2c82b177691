//! Power spectra with their frequencies in a scrambled order, and the inverse Fourier transform, which takes them so.
//!
//! An autocorrelation needs no order, and a general FFT spends much of its time on that. This one is also eight lanes wide,
//! and gives the same bits at every SIMD level.

use std::f64::consts::TAU;

use super::simd::*;

/// Eight complex numbers: their real parts, and their imaginary parts.
pub type Complexes = [[f64; LANES]; 2];
type Pair<S> = [Lanes<S>; 2];

/// So many [`Complexes`] stay in the first-level cache.
const CACHED: usize = 256;

/// The roots of unity for the lengths that have been used.
#[derive(Default)]
pub struct Fourier {
    /// For each n = 2, 4, 8, …, exp(−2πi j/n) for j below n/2. Where those are fewer than the lanes, they are repeated.
    roots: Vec<Vec<Complexes>>,
}

#[inline(always)]
fn get<S: Simd>(simd: S, [re, im]: &Complexes) -> Pair<S> {
    [load(simd, re), load(simd, im)]
}

#[inline(always)]
fn set<S: Simd>([re, im]: &mut Complexes, pair: Pair<S>) {
    pair[0].store_array(re);
    pair[1].store_array(im);
}

/// (a + b, (a − b) w), or going `BACK` (a + b w̄, a − b w̄).
#[inline(always)]
fn butterfly<S: Simd, const BACK: bool>(a: Pair<S>, b: Pair<S>, w: Pair<S>) -> [Pair<S>; 2] {
    if BACK {
        let b = [b[0] * w[0] + b[1] * w[1], b[1] * w[0] - b[0] * w[1]];
        [[a[0] + b[0], a[1] + b[1]], [a[0] - b[0], a[1] - b[1]]]
    } else {
        let d = [a[0] - b[0], a[1] - b[1]];
        [[a[0] + b[0], a[1] + b[1]], [d[0] * w[0] - d[1] * w[1], d[0] * w[1] + d[1] * w[0]]]
    }
}

impl Fourier {
    /// Adds the squared sizes of the transform of `values` to `power`, and spoils them. Their number is a power of two, and
    /// at least 2.
    pub fn add_power(&mut self, values: &mut [Complexes], power: &mut [[f64; LANES]]) {
        self.prepare(values.len());
        self.transform::<false>(values, power);
    }

    /// Sets `values` to the inverse transform of `power`, but for a factor of the number of complex numbers.
    pub fn invert(&mut self, values: &mut [Complexes], power: &mut [[f64; LANES]]) {
        self.prepare(values.len());
        self.transform::<true>(values, power);
    }

    fn prepare(&mut self, chunks: usize) {
        assert!(chunks.is_power_of_two() && chunks >= 2);
        for level in self.roots.len()..(chunks * LANES).ilog2() as usize {
            let (half, repeats) = (1usize << level, (LANES >> level.min(3)));
            let roots = |chunk: usize| {
                let root =
                    |lane: usize| (-TAU * ((chunk * LANES + lane) / repeats) as f64 / (2 * half) as f64).sin_cos();
                let roots: [_; LANES] = std::array::from_fn(root);
                [roots.map(|root| root.1), roots.map(|root| root.0)]
            };
            self.roots.push((0..half.div_ceil(LANES)).map(roots).collect());
        }
    }

    /// The roots for a stretch of so many `chunks`.
    #[inline(always)]
    fn roots(&self, chunks: usize) -> &[Complexes] {
        &self.roots[chunks.ilog2() as usize + 2]
    }

    /// Depth first, so that all but a few passes find their values in the cache.
    fn transform<const BACK: bool>(&self, values: &mut [Complexes], power: &mut [[f64; LANES]]) {
        if values.len() <= CACHED {
            return vectorized!(simd => self.transform_cached::<_, BACK>(simd, values, power));
        }
        if !BACK {
            vectorized!(simd => self.two_levels::<_, BACK>(simd, values));
        }
        let quarter = values.len() / 4;
        for (values, power) in values.chunks_exact_mut(quarter).zip(power.chunks_exact_mut(quarter)) {
            self.transform::<BACK>(values, power);
        }
        if BACK {
            vectorized!(simd => self.two_levels::<_, BACK>(simd, values));
        }
    }

    #[inline(always)]
    fn transform_cached<S: Simd, const BACK: bool>(
        &self,
        simd: S,
        values: &mut [Complexes],
        power: &mut [[f64; LANES]],
    ) {
        let (passes, is_odd) = (values.len().ilog2() / 2, values.len().ilog2() % 2 == 1);
        if BACK {
            values.iter_mut().zip(&*power).for_each(|(value, power)| *value = [*power, [0.0; LANES]]);
            self.last_levels::<S, BACK>(simd, values, is_odd);
        }
        for pass in 0..passes {
            let chunks = values.len() >> (2 * if BACK { passes - 1 - pass } else { pass });
            for stretch in values.chunks_exact_mut(chunks) {
                self.two_levels::<S, BACK>(simd, stretch);
            }
        }
        if !BACK {
            self.last_levels::<S, BACK>(simd, values, is_odd);
            for (sum, value) in power.iter_mut().zip(&*values) {
                let [re, im] = get(simd, value);
                (load(simd, sum) + re * re + im * im).store_array(sum);
            }
        }
    }

    /// The butterflies between the halves of `values`, and those between the halves of each half.
    #[inline(always)]
    fn two_levels<S: Simd, const BACK: bool>(&self, simd: S, values: &mut [Complexes]) {
        let quarter = values.len() / 4;
        let (outer, inner) = (&self.roots(4 * quarter)[..quarter], &self.roots(2 * quarter)[..quarter]);
        let (low, high) = values.split_at_mut(2 * quarter);
        let ((first, second), (third, fourth)) = (low.split_at_mut(quarter), high.split_at_mut(quarter));
        for index in 0..quarter {
            let (outer, inner) = (get(simd, &outer[index]), get(simd, &inner[index]));
            let (mut a, mut b) = (get(simd, &first[index]), get(simd, &second[index]));
            let (mut c, mut d) = (get(simd, &third[index]), get(simd, &fourth[index]));
            if BACK {
                ([a, b], [c, d]) = (butterfly::<S, BACK>(a, b, inner), butterfly::<S, BACK>(c, d, inner));
            }
            // A quarter turn further on, the root is −i times as much.
            ([a, c], [b, d]) = (butterfly::<S, BACK>(a, c, outer), butterfly::<S, BACK>(b, d, [outer[1], -outer[0]]));
            if !BACK {
                ([a, b], [c, d]) = (butterfly::<S, BACK>(a, b, inner), butterfly::<S, BACK>(c, d, inner));
            }
            set(&mut first[index], a);
            set(&mut second[index], b);
            set(&mut third[index], c);
            set(&mut fourth[index], d);
        }
    }

    /// The three levels within a chunk, and if one `is_left` that between two chunks. Interleaving two chunks
    /// brings the lanes that are half a chunk apart face to face.
    #[inline(always)]
    fn last_levels<S: Simd, const BACK: bool>(&self, simd: S, values: &mut [Complexes], is_left: bool) {
        let roots = [0, 1, 2, 3].map(|level| get(simd, &self.roots[level][0]));
        for [first, second] in values.as_chunks_mut().0 {
            let (mut a, mut b) = (get(simd, first), get(simd, second));
            if is_left && !BACK {
                [a, b] = butterfly::<S, BACK>(a, b, roots[3]);
            }
            for step in 0..3 {
                if BACK {
                    [a, b] = butterfly::<S, BACK>(a, b, roots[step]);
                    (a, b) =
                        ([a[0].unzip_low(b[0]), a[1].unzip_low(b[1])], [a[0].unzip_high(b[0]), a[1].unzip_high(b[1])]);
                } else {
                    (a, b) = ([a[0].zip_low(b[0]), a[1].zip_low(b[1])], [a[0].zip_high(b[0]), a[1].zip_high(b[1])]);
                    [a, b] = butterfly::<S, BACK>(a, b, roots[2 - step]);
                }
            }
            if is_left && BACK {
                [a, b] = butterfly::<S, BACK>(a, b, roots[3]);
            }
            set(first, a);
            set(second, b);
        }
    }
}
