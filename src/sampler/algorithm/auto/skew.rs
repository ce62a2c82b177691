//! Takes the skew out of single coordinates, by the power transformation of Yeo and Johnson (2000).
//!
//! The log of a scale that the data let be 0 has one exponential tail, which no symmetric approximation reaches.

use super::child::mean_and_sd;
use super::site::Site;
use crate::math::padded::{Chunk, floats_mut};

/// Each costs a power for every gradient.
const MOST_SKEWED: usize = 12;
const LEAST_SKEWNESS: f64 = 0.3;
const MOST_POINTS: usize = 300;

/// The map from u to y = mean + sd × ψ⁻¹(u), in some coordinates.
#[derive(Debug, Clone, Default)]
pub struct Skew {
    coordinates: Vec<Power>,
}

#[derive(Debug, Clone, Copy)]
struct Power {
    index: usize,
    mean: f64,
    sd: f64,
    /// The power above the mean is 1 plus this, and that below it 1 minus this.
    tilt: f64,
    /// At the latest point: dy/du, and the derivative of its log.
    slope: f64,
    bend: f64,
}

impl Power {
    /// Sets the slope and the bend where 1 + |standardised y| has this `log`, on this `side`. Gives the log Jacobian.
    fn note(&mut self, side: f64, log: f64) -> f64 {
        let tilt = side * self.tilt;
        self.slope = self.sd * (-tilt * log).exp();
        self.bend = -self.tilt * (-(1.0 + tilt) * log).exp();
        -tilt * log
    }

    /// Turns `value` from u into y, and returns the log Jacobian up to a constant.
    fn expand(&mut self, value: &mut f64) -> f64 {
        let (side, power) = (value.signum(), 1.0 + value.signum() * self.tilt);
        let log = (power * value.abs()).ln_1p() / power;
        *value = self.mean + self.sd * side * log.exp_m1();
        self.note(side, log)
    }

    /// Turns `value` from y into u, and returns the same.
    fn reduce(&mut self, value: &mut f64) -> f64 {
        let standard = (*value - self.mean) / self.sd;
        let (side, log, power) = (standard.signum(), standard.abs().ln_1p(), 1.0 + standard.signum() * self.tilt);
        *value = side * (power * log).exp_m1() / power;
        self.note(side, log)
    }
}

impl Skew {
    /// The map for the most skewed coordinates of `sites`, unless there are none.
    pub fn fit(sites: &[Site], dimension: usize) -> Option<Self> {
        let skewed = |index: usize| {
            let values = sites.iter().step_by(sites.len().div_ceil(MOST_POINTS)).map(|site| site.at(index)[0]);
            let values = Vec::from_iter(values);
            let ((mean, sd), count) = (mean_and_sd(&values), values.len() as f64);
            let skewness = values.iter().map(|value| ((value - mean) / sd).powi(3)).sum::<f64>() / count;
            // To first order this leaves no skewness. At a half, an exponential tail becomes a normal's.
            let tilt = (-0.55 * skewness).clamp(-0.55, 0.55);
            let least = LEAST_SKEWNESS.max(2.0 * (6.0 / count).sqrt());
            (skewness.abs() > least).then_some((skewness.abs(), Power { index, mean, sd, tilt, slope: sd, bend: 0.0 }))
        };
        let mut found = Vec::from_iter((0..dimension).filter_map(skewed));
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let coordinates = Vec::from_iter(found.into_iter().take(MOST_SKEWED).map(|(_, power)| power));
        (!coordinates.is_empty()).then_some(Self { coordinates })
    }

    /// Turns `position` from u into y, and returns the log Jacobian.
    #[inline]
    pub fn expand(&mut self, position: &mut [Chunk]) -> f64 {
        self.coordinates.iter_mut().map(|power| power.expand(&mut floats_mut(position)[power.index])).sum()
    }

    /// Turns the `gradient` at the latest point into that by u, the Jacobian's included.
    #[inline]
    pub fn pull_back(&self, gradient: &mut [Chunk]) {
        for power in &self.coordinates {
            let slope = &mut floats_mut(gradient)[power.index];
            *slope = *slope * power.slope + power.bend;
        }
    }

    /// A `site` of y as one of u.
    pub fn reduce(&mut self, mut site: Site) -> Site {
        for power in &mut self.coordinates {
            site.log_density += power.reduce(&mut floats_mut(&mut site.position)[power.index]);
        }
        self.pull_back(&mut site.gradient);
        site
    }
}
