//! A look, in warm-up, for a far better mode than the one that the chain has found.

use super::system::{PhasePoint, System};
use crate::math::padded::{self, floats, floats_mut, zeros};
use crate::math::simd::vectorized;
use crate::model::Chain;

/// The copy is cooled from the first temperature to the second, again and again. When hot it crosses barriers, and
/// when cool it shows how high its mode is.
const TEMPERATURES: [f64; 2] = [7.0, 1.5];
/// The coolings of a thorough search.
pub const COOLINGS: usize = 4;
/// The trajectories of one cooling, and their steps.
const TRAJECTORIES: usize = 40;
const STEPS: usize = 4;
/// The search ends after this many trajectories if all that it has seen looks like one normal.
const FIRST_TRAJECTORIES: usize = 10;
/// With more parameters, the heat costs more log density than a better mode is likely to gain.
const MOST_DIMENSIONS: usize = 40;

/// A rise in the log density after which the place that is left can hardly hold any mass.
pub fn far_higher(dimension: usize) -> f64 {
    10.0 + dimension as f64
}

/// Sends a hot copy of `point` out with steps of about this size. Moves `point`, and says so, only if the copy finds a
/// log density that is [`far_higher`].
pub fn leave_local_mode(
    system: &mut System,
    point: &mut PhasePoint,
    step_size: f64,
    coolings: usize,
    chain: &mut Chain,
) -> bool {
    let dimension = chain.position.len();
    if dimension > MOST_DIMENSIONS {
        return false;
    }
    let wanted = point.log_density + far_higher(dimension);
    let (mut scout, mut trial, mut before, mut after) =
        (point.clone(), point.clone(), zeros(dimension), zeros(dimension));
    let mut departure = 0f64;
    for trajectory in 0..coolings * TRAJECTORIES {
        if trajectory == FIRST_TRAJECTORIES && departure < 1.0 + dimension as f64 / 2.0 {
            return false;
        }
        let cooled = (trajectory % TRAJECTORIES) as f64 / (TRAJECTORIES - 1) as f64;
        let temperature = TEMPERATURES[0] + (TEMPERATURES[1] - TEMPERATURES[0]) * cooled * cooled;
        let step = step_size * (0.3 + 0.6 * chain.random.uniform());
        system.copy(&mut trial, &scout);
        vectorized!(simd => {
            system.refresh_momentum(simd, &scout, &mut before, &mut chain.random);
            floats_mut(&mut before).iter_mut().for_each(|momentum| *momentum *= temperature.sqrt());
            let first = padded::dot(simd, &before, &before) / 2.0 - scout.log_density;
            let mut error = 0.0;
            for _ in 0..STEPS {
                if error < 10.0 * temperature {
                    error = system.leapfrog(simd, &mut trial, &before, &mut after, step, &mut chain.target) - first;
                    std::mem::swap(&mut before, &mut after);
                }
            }
            departure = departure.max(departure_from_normal(point, &trial));
            if error < temperature * chain.random.exponential() {
                std::mem::swap(&mut scout, &mut trial);
            }
        });
        if scout.log_density > wanted {
            *point = scout;
            return true;
        }
    }
    false
}

/// The error of the trapezoid rule for the log density between two points, which is 0 for any normal.
fn departure_from_normal(from: &PhasePoint, to: &PhasePoint) -> f64 {
    let moves = floats(&to.position).iter().zip(floats(&from.position)).map(|(to, from)| to - from);
    let slopes = floats(&to.gradient).iter().zip(floats(&from.gradient)).map(|(to, from)| (to + from) / 2.0);
    (to.log_density - from.log_density - moves.zip(slopes).map(|(a, b)| a * b).sum::<f64>()).abs()
}
