//! Steers the length of trajectories by how far they move the coordinate that moves least.
//!
//! A quarter of a period gives independent draws of a standard normal, and no trajectory is made shorter. A longer one
//! pays where a coordinate is still correlated with its start, and gains faster than the cost grows.

use std::f64::consts::FRAC_PI_2;

use crate::random::Random;

/// The trajectories behind each change, and its factor.
const BATCH: f64 = 40.0;
const FACTOR: f64 = 1.35;
const LONGEST: f64 = 200.0;

#[derive(Debug, Clone)]
pub struct PathLength {
    /// The mean duration, in units in which the period of a standard normal is 2π.
    time: f64,
    count: f64,
    accepted: f64,
    coordinates: Vec<Sums>,
}

/// One coordinate's sums over trajectories.
#[derive(Debug, Clone, Copy, Default)]
struct Sums {
    origin: f64,
    starts: f64,
    squares: f64,
    /// Of the expected squared jumps, and of their derivatives by the log of the duration.
    jumps: f64,
    gains: f64,
}

impl PathLength {
    pub fn new(dimension: usize) -> Self {
        Self { time: FRAC_PI_2, count: 0.0, accepted: 0.0, coordinates: vec![Sums::default(); dimension] }
    }

    pub fn mean(&self) -> f64 {
        self.time
    }

    /// A duration. Long ones vary more, or the faster coordinates would come round to where they began.
    pub fn draw(&self, random: &mut Random) -> f64 {
        let jitter = (0.1 + 0.5 * (self.time / FRAC_PI_2 - 1.0)).min(0.5);
        self.time * (1.0 + jitter * (2.0 * random.uniform() - 1.0))
    }

    /// Takes a trajectory of this `time` from `start` to `end`, where it had this `velocity`.
    pub fn add(&mut self, [start, end, velocity]: [&[f64]; 3], time: f64, accept_prob: f64) {
        for (index, sums) in self.coordinates.iter_mut().enumerate() {
            if self.count == 0.0 {
                *sums = Sums { origin: start[index], ..Sums::default() };
            }
            sums.starts += start[index] - sums.origin;
            sums.squares += (start[index] - sums.origin).powi(2);
            if accept_prob > 0.0 {
                let jump = end[index] - start[index];
                sums.jumps += accept_prob * jump * jump;
                sums.gains += accept_prob * 2.0 * jump * velocity[index] * time;
            }
        }
        self.count += 1.0;
        self.accepted += accept_prob;
    }

    /// Forgets the trajectories so far.
    pub fn restart(&mut self) {
        (self.count, self.accepted) = (0.0, 0.0);
    }

    /// Changes the duration, if a batch of trajectories is complete.
    pub fn learn(&mut self) {
        if self.count < BATCH {
            return;
        }
        if let Some((correlation, slowest)) = self.slowest(self.accepted) {
            // The least of many noisy figures is too low.
            let noise = (2.0 * (self.coordinates.len() as f64).ln() / self.count * (1.0 - correlation.powi(2))).sqrt();
            // An ESS of (1 − ρ)/(1 + ρ) grows with the duration to this power.
            let power = slowest.gains / slowest.jumps * 2.0 / (1.0 + correlation);
            let pays = correlation - noise > 0.35 && power > 1.0;
            self.time = (self.time * if pays { FACTOR } else { FACTOR.recip() }).clamp(FRAC_PI_2, LONGEST);
        }
        self.restart();
    }

    /// The largest correlation of any coordinate from one transition to the next, since the restart.
    pub fn correlation(&self) -> f64 {
        self.slowest(self.count).map_or(0.0, |(correlation, _)| correlation)
    }

    /// The mean probability of acceptance since the restart.
    pub fn accept_prob(&self) -> f64 {
        self.accepted / self.count
    }

    /// The coordinate with the largest correlation, if its jumps are shared among so many `transitions`.
    fn slowest(&self, transitions: f64) -> Option<(f64, &Sums)> {
        let correlation = |sums: &Sums| {
            let variance = (sums.squares - sums.starts.powi(2) / self.count) / (self.count - 1.0);
            1.0 - sums.jumps / transitions / (2.0 * variance)
        };
        let known =
            self.coordinates.iter().map(|sums| (correlation(sums), sums)).filter(|(found, _)| found.is_finite());
        known.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(correlation, sums)| (correlation.max(0.0), sums))
    }
}
