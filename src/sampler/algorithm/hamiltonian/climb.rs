//! Gradient ascent from a start so improbable that Hamiltonian dynamics would leave it badly.
//!
//! Where the log density is −10²⁰, as a random start in an exponential tail can be, an accurate
//! trajectory gains almost nothing, and what it gains flings the other coordinates far out. Metrics
//! learnt meanwhile can trap the chain for the whole of warm-up.

use super::system::PhasePoint;
use crate::math::padded::floats;
use crate::math::vector::dot;
use crate::model::Target;

const MOST_EVALUATIONS: usize = 200;

/// Far more than the log density varies within a posterior.
fn least_gain(dimension: usize) -> f64 {
    1000.0 + 10.0 * dimension as f64
}

/// Moves `point` towards the origin, and says so, if that gains as much as leaving a cliff. Where a density is rough, as
/// that of an ill-solved differential equation is, its gradient leads nowhere.
pub fn leave_rough(point: &mut PhasePoint, dimension: usize, target: &mut Target) -> bool {
    let mut trial = point.clone();
    for share in [0.5, 0.1] {
        trial.evaluate_at(
            &Vec::from_iter(floats(&point.position)[..dimension].iter().map(|value| share * value)),
            target,
        );
        if trial.log_density - point.log_density > least_gain(dimension) {
            *point = trial;
            return true;
        }
    }
    false
}

/// Moves `point` uphill for as long as a step of length at most 1 gains far more than the log density
/// varies within a posterior. It so stops well short of a mode, or of the neck of a funnel.
pub fn leave_cliff(point: &mut PhasePoint, dimension: usize, target: &mut Target) {
    let least_gain = least_gain(dimension);
    let (mut trial, mut length) = (point.clone(), 1.0);
    for _ in 0..MOST_EVALUATIONS {
        let gradient = &floats(&point.gradient)[..dimension];
        // Scaled first, as the squares of such slopes can overflow.
        let steepest = gradient.iter().fold(0.0, |most, slope| slope.abs().max(most));
        let direction: Vec<f64> = gradient.iter().map(|slope| slope / steepest).collect();
        let norm = dot(&direction, &direction).sqrt();
        if !(least_gain..).contains(&(length * steepest * norm)) {
            return;
        }
        let step = |(value, along): (&f64, f64)| value + length / norm * along;
        trial.evaluate_at(&floats(&point.position).iter().zip(direction).map(step).collect::<Vec<_>>(), target);
        if trial.log_density - point.log_density > least_gain {
            std::mem::swap(point, &mut trial);
            length = (2.0 * length).min(1.0);
        } else {
            length /= 4.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Control, Parameter, Space};

    #[test]
    fn only_a_cliff_is_left_and_not_for_the_mode() {
        let density = |x: &[f64], gradient: &mut [f64]| {
            gradient.copy_from_slice(&[1.0 - x[0].exp(), -x[1]]);
            x[0] - x[0].exp() - x[1] * x[1] / 2.0
        };
        let control = Control::default();
        let mut target = Target::new(Box::new(density), &Parameter::vector("x", 2), Space::Unconstrained, &control);
        for (start, end) in [(100.0, 7.0), (3.0, 3.0)] {
            let mut point = PhasePoint::new(2);
            point.evaluate_at(&[start, 2.0], &mut target);
            leave_cliff(&mut point, 2, &mut target);
            let position = floats(&point.position);
            assert!((position[0] - end).abs() < 0.01 && (position[1] - 2.0).abs() < 0.01, "{position:?}");
        }
    }
}
