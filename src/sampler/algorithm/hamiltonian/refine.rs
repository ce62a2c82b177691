//! Halving the step until a stretch of trajectory is accurate, in a way that keeps a kernel exact.
//!
//! The number of halvings depends on where the stretch begins. So the stretch counts only if, run backward from its
//! end, it needs just as many (Bou-Rabee, Carpenter, Kleppe and Liu, arXiv:2506.18746).

use super::system::DIVERGENCE;

/// When a stretch is accurate, and how hard that is tried for.
#[derive(Debug, Clone, Copy)]
pub struct Refinement {
    /// The widest range of the energy along it.
    pub max_error: f64,
    pub max_halvings: u32,
}

/// One try at the stretch.
#[derive(Debug, Clone, Copy)]
pub struct Attempt {
    pub halvings: u32,
    /// Whether it goes back from the end of the last forward attempt, which it must leave as it is.
    pub is_backward: bool,
    tolerance: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The last forward attempt counts.
    Reversible,
    Irreversible,
    /// Even the finest step blew up.
    Divergent,
}

impl Refinement {
    /// The attempt with no halving.
    pub fn first(self) -> Attempt {
        self.attempt(0, false)
    }

    fn attempt(self, halvings: u32, is_backward: bool) -> Attempt {
        // The finest step has to do, if it can at all.
        let tolerance = if halvings == self.max_halvings { DIVERGENCE } else { self.max_error };
        Attempt { halvings, is_backward, tolerance }
    }

    /// What follows a [first](Self::first) attempt that failed. `is_accurate` makes an attempt.
    pub fn retry(self, mut is_accurate: impl FnMut(Attempt) -> bool) -> Outcome {
        match (1..=self.max_halvings).find(|&halvings| is_accurate(self.attempt(halvings, false))) {
            None => Outcome::Divergent,
            Some(needed) if (0..needed).any(|fewer| is_accurate(self.attempt(fewer, true))) => Outcome::Irreversible,
            Some(_) => Outcome::Reversible,
        }
    }
}

impl Attempt {
    /// A watch on the energies of an attempt that begins with this `energy`.
    pub fn watch(self, energy: f64) -> EnergyRange {
        EnergyRange { least: energy, most: energy, tolerance: self.tolerance }
    }
}

/// The range of the energy so far, which is the same in both directions.
pub struct EnergyRange {
    least: f64,
    most: f64,
    tolerance: f64,
}

impl EnergyRange {
    /// Takes the `energy` after a step, and says whether the attempt is still accurate.
    #[inline(always)]
    pub fn admits(&mut self, energy: f64) -> bool {
        (self.least, self.most) = (self.least.min(energy), self.most.max(energy));
        energy.is_finite() && self.most - self.least <= self.tolerance
    }
}
