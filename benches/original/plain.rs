//! The two originals as the plain Rust loops that one would write by hand, and the floor under them.

use std::hint::black_box;

use mcmcbench::formats::table::DataTable;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{ChiSquared, Distribution, StandardNormal};

pub const ITERATIONS: usize = 101_000;

/// The Gibbs script, line by line.
pub fn gibbs() -> Vec<[f64; 4]> {
    let y: [f64; 10] = black_box([43.5, 48.5, 50.5, 51.4, 52.2, 53.2, 53.6, 53.9, 55.3, 61.6]);
    let [mu0, kappa0, nu0, sigma2_0] = black_box([90.0, 10.0, 10.0, 15.0]);
    let (n, total) = (y.len() as f64, y.iter().sum::<f64>());
    let chi_square = ChiSquared::new(nu0 + 1.0 + n).unwrap();
    let mut rng = ChaCha8Rng::seed_from_u64(123_456);
    let (mut mu, mut sigma2) = (200.0, 0.1f64);
    let mut rows = Vec::with_capacity(ITERATIONS + 1);
    rows.push([mu, sigma2, sigma2.sqrt(), mu]);
    for _ in 0..ITERATIONS {
        mu = (kappa0 * mu0 + total) / (kappa0 + n)
            + (sigma2 / (kappa0 + n)).sqrt() * rng.sample::<f64, _>(StandardNormal);
        let squares: f64 = y.iter().map(|y| (y - mu).powi(2)).sum();
        sigma2 = (nu0 * sigma2_0 + kappa0 * (mu - mu0).powi(2) + squares) / chi_square.sample(&mut rng);
        let sigma = sigma2.sqrt();
        rows.push([mu, sigma2, sigma, mu + sigma * rng.sample::<f64, _>(StandardNormal)]);
    }
    rows
}

/// The sufficient statistics of the straight line, with the noise sd that the original fixes.
pub struct Line {
    n: f64,
    sums: [f64; 4],
    precision: f64,
}

impl Line {
    pub fn new(table: &DataTable, noise: f64) -> Self {
        let (x, y) = (table.numbers("x").unwrap(), table.numbers("y").unwrap());
        let sum = |f: fn(f64, f64) -> f64| x.iter().zip(y.iter()).map(|(&x, &y)| f(x, y)).sum();
        Self {
            n: x.len() as f64,
            sums: [sum(|x, _| x), sum(|_, y| y), sum(|x, _| x * x), sum(|x, y| x * y)],
            precision: noise.powi(-2),
        }
    }

    fn log_posterior(&self, [a, b]: [f64; 2]) -> f64 {
        let [x, y, xx, xy] = self.sums;
        let squares = a * (self.n * a + 2.0 * (b * x - y)) + b * (b * xx - 2.0 * xy);
        if (0.0..=10.0).contains(&b) { -0.5 * (squares * self.precision + a * a * 0.04) } else { f64::NEG_INFINITY }
    }

    /// The Metropolis script, with one evaluation an iteration.
    pub fn metropolis(&self) -> Vec<[f64; 2]> {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let (mut point, mut current) = ([0.0; 2], self.log_posterior([0.0; 2]));
        let mut rows = Vec::with_capacity(ITERATIONS + 1);
        rows.push(point);
        for _ in 0..ITERATIONS {
            let proposal = [
                point[0] + 0.5 * rng.sample::<f64, _>(StandardNormal),
                point[1] + 0.1 * rng.sample::<f64, _>(StandardNormal),
            ];
            let proposed = self.log_posterior(proposal);
            if rng.random::<f64>().ln() < proposed - current {
                (point, current) = (proposal, proposed);
            }
            rows.push(point);
        }
        rows
    }
}

/// ChaCha8 alone, for this many 32-bit `words` an iteration, in bulk into a buffer that stays in cache.
pub fn chacha(words: usize) {
    let (mut rng, mut buffer) = (ChaCha8Rng::seed_from_u64(1), [0; 2048]);
    for _ in 0..(4 * words * ITERATIONS).div_ceil(buffer.len()) {
        rng.fill_bytes(black_box(&mut buffer));
    }
}
