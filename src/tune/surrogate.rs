//! A Gaussian process over the settings of one kind, which pools noisy trials and guesses at untried settings.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use crate::math::tails::beyond;

/// The distances along one dimension over which settings may be alike, and the one to expect.
const REACHES: [f64; 4] = [0.7, 1.4, 2.8, 5.6];
const USUAL_REACH: f64 = 2.2;
/// The same for a choice, such as a metric. It can move the best of the numbers, so it never counts for nothing.
const CHOICE_REACHES: [f64; 3] = [0.5, 0.9, 1.6];
const USUAL_CHOICE_REACH: f64 = 1.0;
const NOISINESSES: [f64; 3] = [1.0, 2.0, 4.0];
const USUAL_NOISINESS: f64 = 1.3;
/// How much settings are taken to differ before they have been seen, and how many observations that is worth.
const USUAL_SD: f64 = 0.6;
const USUAL_WEIGHT: f64 = 3.0;
/// The variance of what no neighbour tells of a setting, such as a resonance of its trajectories.
const QUIRK: f64 = 0.004;

/// An estimate of one setting's value.
#[derive(Debug, Clone, Copy)]
pub struct Belief {
    pub mean: f64,
    pub variance: f64,
}

impl Belief {
    /// By how much the value is expected to exceed `best`, counting a shortfall as 0.
    pub fn improvement(self, best: f64) -> f64 {
        let sd = self.variance.max(1e-12).sqrt();
        let z = (self.mean - best) / sd;
        let below = if z < 0.0 { beyond(z) / 2.0 } else { 1.0 - beyond(z) / 2.0 };
        sd * (z * below + (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt())
    }
}

/// How alike two settings are expected to be.
#[derive(Debug, Clone)]
pub struct Likeness {
    are_numbers: Vec<bool>,
    reaches: Vec<f64>,
    /// How many times noisier than was thought the estimates are.
    noisiness: f64,
}

impl Likeness {
    pub fn new(are_numbers: Vec<bool>) -> Self {
        let reaches = are_numbers.iter().map(|&is_number| if is_number { USUAL_REACH } else { USUAL_CHOICE_REACH });
        Self { reaches: reaches.collect(), are_numbers, noisiness: 1.0 }
    }

    /// Matérn's correlation of order 5/2.
    pub fn between(&self, a: &[f64], b: &[f64]) -> f64 {
        let square = |at: usize| {
            let gap = if self.are_numbers[at] { a[at] - b[at] } else { f64::from(a[at] != b[at]) };
            (gap / self.reaches[at]).powi(2)
        };
        let distance = (5.0 * (0..a.len()).map(square).sum::<f64>()).sqrt();
        (1.0 + distance + distance * distance / 3.0) * (-distance).exp()
    }

    /// Moves the noisiness, and the reach along each of some `dimensions`, to what best explains what was `seen`.
    pub fn learn(&mut self, dimensions: std::ops::Range<usize>, seen: &[(&[f64], Belief)]) {
        if seen.len() > 2 && !self.reaches.is_empty() {
            self.fit(&NOISINESSES, USUAL_NOISINESS, |own| &mut own.noisiness, seen);
            for at in dimensions.take(self.reaches.len()) {
                let at = at % self.reaches.len();
                let (reaches, usual) = if self.are_numbers[at] {
                    (&REACHES[..], USUAL_REACH)
                } else {
                    (&CHOICE_REACHES[..], USUAL_CHOICE_REACH)
                };
                self.fit(reaches, usual, |own| &mut own.reaches[at], seen);
            }
        }
    }

    fn fit(&mut self, values: &[f64], usual: f64, place: impl Fn(&mut Self) -> &mut f64, seen: &[(&[f64], Belief)]) {
        let score = |&value: &f64| {
            *place(self) = value;
            (Surrogate::new(self, seen).log_likelihood() - (value / usual).ln().powi(2), value)
        };
        let best = values.iter().map(score).max_by(|a, b| a.0.total_cmp(&b.0));
        *place(self) = best.map_or(usual, |(_, value)| value);
    }
}

/// The process, given what was seen.
pub struct Surrogate<'a> {
    likeness: &'a Likeness,
    seen: &'a [(&'a [f64], Belief)],
    prior: Belief,
    factor: Cholesky<f64, Dyn>,
    /// The observations' departures from the prior, made independent.
    innovations: DVector<f64>,
}

impl<'a> Surrogate<'a> {
    /// `seen` has some points, each with an estimate whose variance is positive.
    pub fn new(likeness: &'a Likeness, seen: &'a [(&'a [f64], Belief)]) -> Self {
        let count = seen.len();
        let mean = seen.iter().map(|(_, own)| own.mean).sum::<f64>() / count as f64;
        let mut innovations = DVector::from_iterator(count, seen.iter().map(|(_, own)| own.mean - mean));
        let variance =
            (USUAL_WEIGHT * USUAL_SD * USUAL_SD + innovations.norm_squared()) / (USUAL_WEIGHT + count as f64 - 1.0);
        let covariance = |row: usize, column: usize| match row.cmp(&column) {
            std::cmp::Ordering::Less => 0.0,
            std::cmp::Ordering::Equal => variance + QUIRK + likeness.noisiness * seen[row].1.variance,
            std::cmp::Ordering::Greater => variance * likeness.between(seen[row].0, seen[column].0),
        };
        let factor = Cholesky::new_unchecked(DMatrix::from_fn(count, count, covariance));
        factor.l_dirty().solve_lower_triangular_mut(&mut innovations);
        Self { likeness, seen, prior: Belief { mean, variance }, factor, innovations }
    }

    fn log_likelihood(&self) -> f64 {
        -(self.innovations.norm_squared() + self.factor.ln_determinant()) / 2.0
    }

    pub fn at(&self, point: &[f64]) -> Belief {
        let covariances = self.seen.iter().map(|(other, _)| {
            self.prior.variance * self.likeness.between(point, other) + if point == *other { QUIRK } else { 0.0 }
        });
        let mut weights = DVector::from_iterator(self.seen.len(), covariances);
        self.factor.l_dirty().solve_lower_triangular_mut(&mut weights);
        Belief {
            mean: self.prior.mean + weights.dot(&self.innovations),
            variance: (self.prior.variance + QUIRK - weights.norm_squared()).max(0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_a_peak_between_the_points_and_is_unsure_far_from_them() {
        let points = [[-2.0], [-1.0], [1.0], [2.0]];
        let seen = points.each_ref().map(|x| (&x[..], Belief { mean: -x[0] * x[0] / 4.0, variance: 1e-4 }));
        let mut likeness = Likeness::new(vec![true]);
        likeness.learn(0..1, &seen);
        let surrogate = Surrogate::new(&likeness, &seen);
        assert!((surrogate.at(&[1.0]).mean + 0.25).abs() < 0.01 && surrogate.at(&[1.0]).variance < 4e-4);
        assert!(surrogate.at(&[0.0]).mean > -0.25 && surrogate.at(&[9.0]).variance > surrogate.at(&[0.0]).variance);
    }

    #[test]
    fn the_improvement_is_that_of_a_normal() {
        let improvement = |mean| Belief { mean, variance: 4.0 }.improvement(1.0);
        assert!((improvement(1.0) - 0.797_884_56).abs() < 1e-7 && (improvement(-1.0) - 0.166_630_94).abs() < 1e-7);
    }
}
