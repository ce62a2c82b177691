//! Efficiencies over replicates, on the log scale, where their noise is near normal.

use crate::math::tails::t_critical;

/// The mean of some replicates' logarithms, and its uncertainty.
#[derive(Debug, Clone, Copy)]
pub struct Efficiency {
    mean: f64,
    /// The variance of the mean; NaN from one replicate.
    variance: f64,
    /// Its degrees of freedom.
    df: f64,
}

impl Efficiency {
    /// A ratio of 1 that is known exactly.
    pub const ONE: Self = Self { mean: 0.0, variance: 0.0, df: f64::INFINITY };

    /// From positive `values`, if there are any and all are known.
    pub fn new(values: impl Iterator<Item = Option<f64>>) -> Option<Self> {
        let logs: Vec<f64> = values.map(|value| value.map(f64::ln)).collect::<Option<_>>()?;
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count;
        let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0) / count;
        (count > 0.0).then_some(Self { mean, variance, df: count - 1.0 })
    }

    /// The product of independent `factors`, each to the power `exponent`, with Welch's degrees of freedom.
    pub fn product(factors: impl Iterator<Item = (Self, f64)>) -> Self {
        let (mut mean, mut variance, mut shares) = (0.0, 0.0, 0.0);
        for (factor, exponent) in factors {
            let own_variance = factor.variance * exponent * exponent;
            mean += factor.mean * exponent;
            variance += own_variance;
            shares += own_variance.powi(2) / factor.df;
        }
        Self { mean, variance, df: if variance > 0.0 { variance.powi(2) / shares } else { f64::INFINITY } }
    }

    pub fn over(self, other: Self) -> Self {
        Self::product([(self, 1.0), (other, -1.0)].into_iter())
    }

    /// The geometric mean.
    pub fn value(self) -> f64 {
        self.mean.exp()
    }

    /// An interval that misses with probability `alpha`, given two or more replicates.
    pub fn interval(self, alpha: f64) -> Option<[f64; 2]> {
        let margin =
            if self.variance > 0.0 { t_critical(alpha, self.df) * self.variance.sqrt() } else { self.variance };
        (!margin.is_nan()).then(|| [(self.mean - margin).exp(), (self.mean + margin).exp()])
    }

    /// The chance of a ratio as far from 1 as this, if it is 1; NaN without replicates.
    pub fn chance(self) -> f64 {
        match self.variance {
            0.0 => f64::from(self.mean == 0.0),
            variance => crate::math::tails::t_beyond(self.mean / variance.sqrt(), self.df),
        }
    }

    /// Whether there is more than one replicate.
    pub fn has_interval(self) -> bool {
        !self.variance.is_nan()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_that_of_rs_t_test() {
        let efficiency = |logs: &[f64]| Efficiency::new(logs.iter().map(|log| Some(log.exp()))).unwrap();
        let ratio = efficiency(&[1.0, 1.2, 0.9, 1.4, 1.1]).over(efficiency(&[0.3, 0.9, 0.5]));
        assert!((ratio.value().ln() - 0.553_333_333_333).abs() < 1e-9);
        for (found, expected) in ratio.interval(0.05).unwrap().into_iter().zip([-0.073542790, 1.180209457]) {
            assert!((found.ln() - expected).abs() < 1e-7, "{found}");
        }
        assert!((ratio.interval(ratio.chance()).unwrap()[0] - 1.0).abs() < 1e-6);
        assert_eq!(efficiency(&[1.0]).over(efficiency(&[0.3, 0.9])).interval(0.05), None);
    }
}
