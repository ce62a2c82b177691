//! Seeds, and one chain's supply of random variates.

mod block;
mod wide;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use block::{BLOCK, Distribution, Generator};

/// The key of a family of independent random streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Seed([u8; 32]);

impl Seed {
    /// The key of a user's seed.
    pub fn new(seed: u64) -> Self {
        Self(blake3::hash(&seed.to_le_bytes()).into())
    }

    /// An unrelated key for the part named `label`. Hashing, unlike adding an index, keeps the
    /// parts of neighbouring seeds apart.
    #[must_use]
    pub fn derive(self, label: impl AsRef<[u8]>) -> Self {
        Self(blake3::keyed_hash(&self.0, label.as_ref()).into())
    }

    /// The first 64 bits, as an identifier.
    pub(crate) fn short(self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[0])
    }

    /// A seed for an outside program's `chain`: positive, below 2³¹, and no other chain's.
    pub fn for_program(self, chain: usize) -> u32 {
        let offset = self.derive("program").short() >> 32;
        // Multiplying by a unit modulo a prime is one to one.
        ((offset + chain as u64 * 1_327_217_885) % ((1 << 31) - 1)).max(1) as u32
    }
}

/// One chain's variates, made a block at a time.
///
/// Each distribution has a ChaCha8 stream of its own, so the values do not depend on whether they
/// are taken singly or in bulk.
#[derive(Debug)]
pub struct Random {
    rng: ChaCha8Rng,
    uniforms: Supply,
    normals: Supply,
    exponentials: Supply,
    gammas: Supply,
}

impl Random {
    /// The variates of `chain` under `seed`.
    pub fn new(seed: Seed, chain: usize) -> Self {
        let stream = |index: u64| {
            let mut rng = ChaCha8Rng::from_seed(seed.0);
            rng.set_stream((chain as u64) << 8 | index);
            rng
        };
        let supply = |index, distribution| Supply {
            source: Generator::new(stream(index)),
            distribution,
            values: Vec::new(),
            next: 0,
        };
        Self {
            rng: stream(0),
            uniforms: supply(1, Distribution::Uniform),
            normals: supply(2, Distribution::Normal),
            exponentials: supply(3, Distribution::Exponential),
            gammas: supply(4, Distribution::Gamma(1.0)),
        }
    }

    /// A generator for any distribution of `rand` or `rand_distr`.
    pub fn rng(&mut self) -> &mut ChaCha8Rng {
        &mut self.rng
    }

    /// A uniform variate strictly between 0 and 1.
    #[inline]
    pub fn uniform(&mut self) -> f64 {
        self.uniforms.next()
    }

    /// A standard normal variate.
    #[inline]
    pub fn normal(&mut self) -> f64 {
        self.normals.next()
    }

    /// A standard exponential variate: −ln u, as a Metropolis test needs.
    #[inline]
    pub fn exponential(&mut self) -> f64 {
        self.exponentials.next()
    }

    /// Fills `values` with standard normal variates.
    #[inline]
    pub fn fill_normal(&mut self, values: &mut [f64]) {
        self.normals.fill(values);
    }

    /// Fills `values` with standard exponential variates.
    pub fn fill_exponential(&mut self, values: &mut [f64]) {
        self.exponentials.fill(values);
    }

    /// Fills `values` with gamma variates of scale 1. Changing `shape` discards a block, so use
    /// [`Self::rng`] where it varies from call to call.
    pub fn fill_gamma(&mut self, shape: f64, values: &mut [f64]) {
        if self.gammas.distribution != Distribution::Gamma(shape) {
            self.gammas.distribution = Distribution::Gamma(shape);
            self.gammas.next = self.gammas.values.len();
        }
        self.gammas.fill(values);
    }
}

/// A queue of variates from one distribution.
#[derive(Debug)]
struct Supply {
    source: Generator,
    distribution: Distribution,
    values: Vec<f64>,
    next: usize,
}

impl Supply {
    #[inline]
    fn next(&mut self) -> f64 {
        loop {
            if let Some(&value) = self.values.get(self.next) {
                self.next += 1;
                return value;
            }
            self.refill();
        }
    }

    #[inline]
    fn fill(&mut self, mut values: &mut [f64]) {
        loop {
            let ready = &self.values[self.next..];
            let (now, later) = values.split_at_mut(ready.len().min(values.len()));
            now.copy_from_slice(&ready[..now.len()]);
            self.next += now.len();
            if later.is_empty() {
                return;
            }
            values = later;
            self.refill();
        }
    }

    #[inline(never)]
    fn refill(&mut self) {
        self.values.resize(BLOCK, 0.0);
        let made = self.distribution.generate(&mut self.source, &mut self.values);
        self.values.truncate(made);
        self.next = 0;
    }
}

#[cfg(test)]
mod tests;
