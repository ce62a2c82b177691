//! The likelihood and its gradient in one pass over the rows.
//!
//! The data are stored tile by tile, so that they stream from memory once and in order, and a tile
//! is still in the nearest cache when its slopes are multiplied back into it.

use super::design::Observations;
use super::family::{CHUNKS, CountFrequencies, Family, RowLikelihood, Sums, Tile, log_rising};
use super::layout::ParameterLayout;
use crate::math::elementary::ln_unchecked;
use crate::math::padded::Chunk;
use crate::math::simd::*;
use crate::model::Density;

const ROWS: usize = CHUNKS * LANES;
/// Tiles between logarithms of the running product, which stays below 2⁵¹².
const TILES_PER_LOGARITHM: usize = 512 / CHUNKS;
/// Far enough to cover the wait for main memory, near enough to stay in the first cache.
const TILES_AHEAD: usize = 2;

pub struct Tiles {
    family: Family,
    rows: usize,
    /// Per tile: any offset, the fixed columns, the free ones, the response, and any weights.
    values: Vec<Tile>,
    width: usize,
    has_offset: bool,
    predictors: usize,
    /// Per tile and grouping, the parameter that is each row's intercept.
    groups: Vec<[u32; ROWS]>,
    counts: CountFrequencies,
}

impl Tiles {
    pub fn new(family: Family, data: &Observations, layout: &ParameterLayout) -> Self {
        let rows = data.response.len();
        // Neighbours come from distant parts of the data, so that in data sorted by group they do
        // not queue up to add to the same group's slope.
        let stride = rows.div_ceil(LANES);
        let order: Vec<usize> = (0..stride).flat_map(|start| (start..rows).step_by(stride)).collect();
        let fixed = layout.selection.fixed.iter().map(|fixed| &fixed.column);
        let predictors = fixed.chain(&layout.selection.free).map(|&column| &data.predictors[column][..]);
        let columns = data.offset.as_deref().into_iter().chain(predictors).chain([&data.response[..]]);
        let columns: Vec<&[f64]> = columns.chain(data.weights.as_deref()).collect();
        let mut values = Vec::with_capacity(rows.div_ceil(ROWS) * columns.len());
        let mut groups = Vec::new();
        for tile in order.chunks(ROWS) {
            for column in &columns {
                let value = |place: usize| tile.get(place).map_or(0.0, |&row| column[row]);
                values
                    .push(std::array::from_fn(|chunk| Chunk(std::array::from_fn(|lane| value(chunk * LANES + lane)))));
            }
            for (codes, group) in data.groups.iter().zip(&layout.groups) {
                let code = |place: usize| tile.get(place).map_or(0, |&row| codes[row]);
                groups.push(std::array::from_fn(|place| group.effects.start as u32 + code(place)));
            }
        }
        let counts = if family == Family::NegativeBinomial {
            CountFrequencies::new(&data.response)
        } else {
            CountFrequencies::default()
        };
        let (width, has_offset, predictors) = (columns.len(), data.offset.is_some(), layout.selection.free.len());
        Self { family, rows, values, width, has_offset, predictors, groups, counts }
    }
}

/// One chain's evaluator. For the Gaussian family it gives −½ the weighted sum of squares.
pub struct Pass<'a> {
    tiles: &'a Tiles,
    layout: &'a ParameterLayout,
    /// The coefficients of the offset and the fixed columns.
    given: Vec<f64>,
    slopes: Vec<Chunk>,
}

impl<'a> Pass<'a> {
    pub fn new(tiles: &'a Tiles, layout: &'a ParameterLayout) -> Self {
        let fixed = layout.selection.fixed.iter().map(|fixed| fixed.value);
        let given = tiles.has_offset.then_some(1.0).into_iter().chain(fixed).collect();
        Self { tiles, layout, given, slopes: vec![Chunk::default(); tiles.predictors] }
    }

    fn evaluate(&mut self, parameters: &[f64], gradient: &mut [f64], wants_gradient: bool) -> f64 {
        let (tiles, layout) = (self.tiles, self.layout);
        let (sigma, shape) = (layout.sigma.get(parameters), layout.shape.get(parameters));
        let likelihood = match tiles.family {
            Family::Gaussian => RowLikelihood::WeightedSquares,
            Family::StudentT => RowLikelihood::StudentT { df: shape, precision: 1.0 / (shape * sigma * sigma) },
            Family::Bernoulli => RowLikelihood::Bernoulli,
            Family::Binomial => RowLikelihood::Binomial,
            Family::Poisson => RowLikelihood::Poisson,
            Family::NegativeBinomial => {
                RowLikelihood::NegativeBinomial { dispersion: shape, log_dispersion: shape.ln() }
            }
        };
        gradient.fill(0.0);
        let (first, second) = vectorized!(simd => self.sweep(simd, likelihood, parameters, gradient, wants_gradient));
        match tiles.family {
            Family::StudentT => {
                let (rows, df, (rising, rising_slope)) = (tiles.rows as f64, shape, log_rising(shape / 2.0, 0.5));
                let excess = (df + 1.0) * second - rows;
                layout.sigma.add(gradient, excess / sigma);
                layout.shape.add(gradient, 0.5 * (excess / df - first + rows * rising_slope));
                rows * (rising - 0.5 * df.ln() - sigma.ln()) - 0.5 * (df + 1.0) * first
            }
            Family::NegativeBinomial => {
                let (rising, rising_slope) = tiles.counts.log_rising(shape);
                layout.shape.add(gradient, second + rising_slope);
                first + rising
            }
            _ => first,
        }
    }

    /// Adds up the `likelihood`'s sums, and the slopes in the coefficients and the groups' intercepts.
    #[inline(always)]
    fn sweep<S: Simd>(
        &mut self,
        simd: S,
        likelihood: RowLikelihood,
        parameters: &[f64],
        gradient: &mut [f64],
        wants_gradient: bool,
    ) -> (f64, f64) {
        let (tiles, groupings) = (self.tiles, self.layout.groups.len());
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let mut sums = Sums { first: zero, second: zero, product: one };
        self.slopes.fill(Chunk::default());
        for (index, tile) in tiles.values.chunks_exact(tiles.width).enumerate() {
            let (given, tile) = tile.split_at(self.given.len());
            let (columns, responses) = tile.split_at(tiles.predictors);
            let groups = &tiles.groups[index * groupings..][..groupings];

            let mut eta = [zero; CHUNKS];
            for (column, &coefficient) in given.iter().zip(&self.given) {
                add_tile(&mut eta, column, Lanes::splat(simd, coefficient));
            }
            for codes in groups {
                for (eta, codes) in eta.iter_mut().zip(codes.as_chunks::<LANES>().0) {
                    *eta += gather(simd, parameters, codes);
                }
            }
            for (column, &coefficient) in columns.iter().zip(parameters) {
                add_tile(&mut eta, column, Lanes::splat(simd, coefficient));
            }
            let present = tiles.rows - index * ROWS;
            if present < ROWS {
                for (chunk, eta) in eta.iter_mut().enumerate() {
                    let places = Lanes::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| (chunk * LANES + lane) as f64,
                    );
                    *eta = places.simd_lt(present as f64).select(*eta, Lanes::splat(simd, likelihood.neutral()));
                }
            }

            likelihood.apply(&mut eta, &responses[0], &responses[responses.len() - 1], &mut sums);
            if (index + 1) % TILES_PER_LOGARITHM == 0 || present <= ROWS {
                sums.first -= ln_unchecked(std::mem::replace(&mut sums.product, one));
            }
            if !wants_gradient {
                continue;
            }
            add_products(&mut self.slopes, columns, eta, TILES_AHEAD * tiles.width * CHUNKS);
            for codes in groups {
                scatter(gradient, codes, &[eta[0].to_array(), eta[1].to_array(), eta[2].to_array(), eta[3].to_array()]);
            }
        }
        for (total, slope) in gradient.iter_mut().zip(&self.slopes) {
            *total = load(simd, &slope.0).reduce_sum();
        }
        (sums.first.reduce_sum(), sums.second.reduce_sum())
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline]
    fn prefetch_x86(_sse2: Sse2, address: *const Chunk) {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
);

/// Asks for data that will soon be read, so that fetching them overlaps with arithmetic. Any address will do.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch<S: Simd>(simd: S, address: *const Chunk) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        prefetch_x86(sse2, address);
    }
}

/// Adds each column's products with `factors` to its running sum, while fetching the data `ahead` chunks on.
#[inline(always)]
fn add_products<S: Simd>(sums: &mut [Chunk], columns: &[Tile], factors: [Lanes<S>; CHUNKS], ahead: usize) {
    let [a, b, c, d] = factors;
    let simd = a.simd;
    for (column, sum) in columns.iter().zip(sums) {
        let early = load(simd, &column[0].0) * a + load(simd, &column[1].0) * b;
        let late = load(simd, &column[2].0) * c + load(simd, &column[3].0) * d;
        (load(simd, &sum.0) + (early + late)).store_array(&mut sum.0);
        for chunk in column {
            prefetch(simd, std::ptr::from_ref(chunk).wrapping_add(ahead));
        }
    }
}

/// Kept out of line, since its scalar reads would push the caller's vectors out of their registers.
#[inline(never)]
fn scatter(totals: &mut [f64], places: &[u32; ROWS], values: &[[f64; LANES]; CHUNKS]) {
    places.iter().zip(values.as_flattened()).for_each(|(&place, value)| totals[place as usize] += value);
}

#[inline(always)]
fn add_tile<S: Simd>(sums: &mut [Lanes<S>; CHUNKS], tile: &Tile, factor: Lanes<S>) {
    for (sum, chunk) in sums.iter_mut().zip(tile) {
        *sum += load(factor.simd, &chunk.0) * factor;
    }
}

#[inline(always)]
fn gather<S: Simd>(simd: S, values: &[f64], places: &[u32; LANES]) -> Lanes<S> {
    Lanes::from_fn(
        simd,
        #[inline(always)]
        |lane| values[places[lane] as usize],
    )
}

impl Density for Pass<'_> {
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.evaluate(parameters, scratch, false)
    }

    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.evaluate(parameters, gradient, true)
    }
}
