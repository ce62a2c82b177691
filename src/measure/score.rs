//! The score identities, which test draws by the model's own gradient.
//!
//! For a smooth density with gradient g = ∇ log p, integration by parts gives E[∇f + f g] = 0 for any well-behaved f.
//! With z the standardised draws and C their covariance, h = C g is about −z, whatever the correlations. So each
//! identity below reads as an error in the draws: of a mean in sds, of an sd as a share, or of a correlation.
//!
//! Each half of the draws is standardised by the other half. Its own moments would bias the identities.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::estimate::{Estimate, batch_count};
use super::obstacle::Obstacle;
use super::points::Points;
use super::smoothness;
use crate::draws::Columns;
use crate::math::simd::*;
use crate::math::tails::{beyond, t_to_z};
use crate::math::vector::{sum, sum_pairs};
use crate::model::{Control, Model};

/// Up to this many parameters are taken together. More are taken in blocks, so that the cost stays linear.
const ONE_BLOCK: usize = 32;
const BLOCK: usize = 16;
/// The pairs of the first so many parameters are kept.
const PAIRED: usize = 512;
/// The draws behind a centre and a scale, which need only be roughly right.
const SCALE_DRAWS: usize = 64;
/// Draws further out than this, in scales, would swamp a covariance.
const CLIP: f64 = 8.0;

/// How far draws are from each identity.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identities {
    pub draws: usize,
    pub batches: usize,
    /// For each parameter: f = 1, z, w and z w, where w = 1/(1 + z²). They test its mean, sd, skew and tails.
    pub parameters: Vec<[Estimate; 4]>,
    /// For each of the [`pairs`]: their correlation.
    pub pairs: Vec<Estimate>,
    /// The mean, the sd and the tails, averaged over the parameters.
    pub shared: [Estimate; 3],
}

/// The consecutive parameters that are taken together.
fn blocks(dimension: usize) -> impl Iterator<Item = Range<usize>> {
    let size = if dimension <= ONE_BLOCK { ONE_BLOCK } else { BLOCK };
    (0..dimension).step_by(size).map(move |first| first..dimension.min(first + size))
}

/// The pairs of parameters whose correlation is tested.
pub fn pairs(dimension: usize) -> impl Iterator<Item = [usize; 2]> {
    let within = |block: Range<usize>| {
        block.clone().flat_map(move |second| (block.start..second).map(move |first| [first, second]))
    };
    blocks(dimension).take_while(|block| block.start < PAIRED).flat_map(within)
}

/// Tests `points` with this `ess`, unless `model` is not smooth enough for the identities to hold.
pub fn measure(model: &dyn Model, points: &Points, ess: f64, control: &Control) -> Result<Identities, Obstacle> {
    let draws = points.log_densities.len();
    if 500 * points.impossible > draws {
        return Err(Obstacle::Impossible { count: points.impossible, draws });
    } else if !model.has_gradient() {
        return Err(Obstacle::NoGradient);
    } else if !points.are_representative() {
        return Err(Obstacle::OnEdge);
    }
    let identities = Identities::new(&points.positions, &points.gradients, batch_count(ess));
    // An alarm must not be the model's doing, so the search is longer where one is likely.
    smoothness::probe(model, points, if identities.look_violated() { 160 } else { 24 }, control)?;
    Ok(identities)
}

/// Each identity's mean in each batch, for one block.
struct BatchMeans {
    /// The four of each parameter, then each parameter's own term of the divergence, then the pairs.
    series: Columns,
    size: usize,
}

impl Identities {
    fn new(positions: &Columns, gradients: &Columns, batches: usize) -> Self {
        let (dimension, length) = (positions.columns(), positions.rows() / batches);
        let (mut parameters, mut pairs) = (Vec::with_capacity(dimension), Vec::new());
        let mut shared = [(); 3].map(|()| vec![0.0; batches]);
        for block in blocks(dimension) {
            let size = block.len();
            let mut means = BatchMeans { series: Columns::zeros(5 * size + size * (size - 1) / 2, batches), size };
            for (own, other) in [(0, 1), (1, 0)] {
                let half = |index: usize| index * batches / 2..(index + 1) * batches / 2;
                let basis = Standardisation::new(
                    positions,
                    block.clone(),
                    half(other).start * length..half(other).end * length,
                );
                basis.test(positions, gradients, half(own), length, &mut means);
            }
            for parameter in 0..size {
                for (shared, series) in shared.iter_mut().zip([4 * parameter, 4 * size + parameter, 4 * parameter + 3])
                {
                    shared
                        .iter_mut()
                        .zip(means.series.column(series))
                        .for_each(|(sum, mean)| *sum += mean / dimension as f64);
                }
            }
            let estimates = Vec::from_iter(means.series.iter_mut().map(Estimate::of_departure));
            parameters.extend_from_slice(estimates[..4 * size].as_chunks().0);
            pairs.extend(estimates[5 * size..].iter().filter(|_| block.start < PAIRED));
        }
        let shared = shared.map(|mut means| Estimate::of_departure(&mut means));
        Self { draws: batches * length, batches, parameters, pairs, shared }
    }

    fn look_violated(&self) -> bool {
        let all = || self.parameters.iter().flatten().chain(&self.pairs).chain(&self.shared);
        let largest = all().map(|estimate| (estimate.value / estimate.error).abs()).fold(0.0, f64::max);
        beyond(t_to_z(largest, (self.batches - 1) as f64)) * (all().count() as f64) < 0.1
    }
}

/// A standardisation of one block of parameters.
struct Standardisation {
    block: Range<usize>,
    centres: Vec<f64>,
    scales: Vec<f64>,
    /// The correlation matrix, row by row.
    correlations: Vec<f64>,
}

impl Standardisation {
    /// From these `rows` of `positions`.
    fn new(positions: &Columns, block: Range<usize>, rows: Range<usize>) -> Self {
        let (size, count) = (block.len(), rows.len() as f64);
        let (mut centres, mut scales, mut clipped) = (Vec::new(), Vec::new(), Columns::zeros(size, rows.len()));
        for (parameter, clipped) in block.clone().zip(clipped.iter_mut()) {
            let column = &positions.column(parameter)[rows.clone()];
            let mut some = Vec::from_iter(column.iter().copied().step_by((column.len() / SCALE_DRAWS) | 1));
            some.sort_unstable_by(f64::total_cmp);
            let [low, median, high] = [16, 50, 84].map(|percent| some[some.len() * percent / 100]);
            let rough = if high > low { (high - low) / 2.0 } else { 1.0 };
            let inverse = rough.recip();
            vectorized!(_ => for (clipped, value) in clipped.iter_mut().zip(column) {
                *clipped = ((value - median) * inverse).clamp(-CLIP, CLIP);
            });
            let mean = sum(clipped) / count;
            vectorized!(_ => clipped.iter_mut().for_each(|value| *value -= mean));
            centres.push(median + rough * mean);
            scales.push(rough);
        }
        let mut covariances = vec![0.0; size * size];
        vectorized!(simd => for row in 0..size {
            for column in 0..=row {
                let product = sum_pairs(simd, clipped.column(row), clipped.column(column), #[inline(always)] |a, b| a * b);
                (covariances[row * size + column], covariances[column * size + row]) = (product / count, product / count);
            }
        });
        // A parameter that stands still keeps its rough scale.
        let sds = Vec::from_iter((0..size).map(|index| covariances[index * (size + 1)].sqrt().max(1e-3)));
        scales.iter_mut().zip(&sds).for_each(|(scale, sd)| *scale *= sd);
        let correlation = |(index, covariance): (usize, f64)| match (index / size, index % size) {
            (row, column) if row == column => 1.0,
            (row, column) => covariance / sds[row] / sds[column],
        };
        Self { block, centres, scales, correlations: covariances.into_iter().enumerate().map(correlation).collect() }
    }

    /// Fills in `means` for these `batches`, each of `length` rows.
    fn test(
        &self,
        positions: &Columns,
        gradients: &Columns,
        batches: Range<usize>,
        length: usize,
        means: &mut BatchMeans,
    ) {
        let (size, chunks) = (means.size, length.div_ceil(LANES));
        let [mut z, mut g, mut h] = [(); 3].map(|()| vec![[0.0; LANES]; size * chunks]);
        // The padding has z = g = h = 0, and adds only 1 to the last identity of each parameter.
        let (share, padding) = (1.0 / length as f64, (chunks * LANES - length) as f64);
        vectorized!(simd => for batch in batches {
            let rows = batch * length..(batch + 1) * length;
            for (index, parameter) in self.block.clone().enumerate() {
                let (centre, scale, inverse) = (self.centres[index], self.scales[index], self.scales[index].recip());
                let [z, g] = [&mut z, &mut g].map(|all| all[index * chunks..][..chunks].as_flattened_mut());
                z.iter_mut().zip(&positions.column(parameter)[rows.clone()]).for_each(|(z, x)| *z = (x - centre) * inverse);
                g.iter_mut().zip(&gradients.column(parameter)[rows.clone()]).for_each(|(g, slope)| *g = slope * scale);
            }
            let mut record = |series: usize, mean: f64| means.series.column_mut(series)[batch] = mean;
            let mut pair = 5 * size;
            for index in 0..size {
                let (own, correlations) = (index * chunks..(index + 1) * chunks, &self.correlations[index * size..][..size]);
                weighted_sum(simd, &mut h[own.clone()], correlations, &g);
                let sums = parameter_sums(simd, &z[own.clone()], &g[own.clone()], &h[own.clone()]);
                record(4 * index, -sums[0] * share);
                record(4 * index + 1, -(sums[1] * share + 1.0) / 2.0);
                record(4 * index + 2, -sums[2] * share);
                record(4 * index + 3, -(sums[3] - padding) * share);
                record(4 * size + index, -(sums[4] * share + 1.0) / 2.0);
                for (other, correlation) in z.chunks_exact(chunks).zip(correlations).take(index) {
                    let (other, own) = (other.as_flattened(), h[own.clone()].as_flattened());
                    record(pair, -sum_pairs(simd, other, own, #[inline(always)] |a, b| a * b) * share - correlation);
                    pair += 1;
                }
            }
        });
    }
}

/// Sets `total` to the sum of the equally long `columns`, each times its weight.
#[inline(always)]
fn weighted_sum<S: Simd>(simd: S, total: &mut [[f64; LANES]], weights: &[f64], columns: &[[f64; LANES]]) {
    total.fill([0.0; LANES]);
    for (&weight, column) in weights.iter().zip(columns.chunks_exact(total.len())) {
        for (total, chunk) in total.iter_mut().zip(column) {
            (load(simd, total) + load(simd, chunk) * weight).store_array(total);
        }
    }
}

/// The sums of h, z h, w h + w′, z w h + (z w)′ and z g.
#[inline(always)]
fn parameter_sums<S: Simd>(simd: S, z: &[[f64; LANES]], g: &[[f64; LANES]], h: &[[f64; LANES]]) -> [f64; 5] {
    let (mut sums, one) = ([Lanes::splat(simd, 0.0); 5], Lanes::splat(simd, 1.0));
    for ((z, g), h) in z.iter().zip(g).zip(h) {
        let (z, g, h) = (load(simd, z), load(simd, g), load(simd, h));
        let w = one / (one + z * z);
        let terms = [h, z * h, w * (h - z * w * 2.0), w * (z * h + w * 2.0 - one), z * g];
        for (sum, term) in sums.iter_mut().zip(terms) {
            *sum += term;
        }
    }
    let mut totals = [0.0; 5];
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = sum.reduce_sum();
    }
    totals
}
