//! The inner loop of random-walk Metropolis.

use std::any::Any;

use crate::model::builtin::regression::Regression;
use crate::model::{Density, Model, Space, Target, finite_or_rejected};

/// Consecutive steps of a random walk, with their variates already drawn.
#[derive(Debug)]
pub struct Steps<'a> {
    /// The current point.
    pub position: &'a mut [f64],
    /// The log density there.
    pub log_density: f64,
    /// Each step's displacement, one after another; afterwards, the position that it led to.
    pub rows: &'a mut [f64],
    /// Each step's −ln u; afterwards, its log acceptance ratio.
    pub thresholds: &'a mut [f64],
    /// The steps accepted.
    pub moves: usize,
}

/// Takes steps on a target.
pub type Stepper<'a> = Box<dyn FnMut(&mut Steps, &mut Target) + 'a>;

/// The fastest way to step on `model` in `space`.
pub fn stepper<'a>(model: &'a dyn Model, space: Space) -> Stepper<'a> {
    // Points of known length stay in registers.
    match model.parameters().len() {
        1 => in_registers::<1>(model, space),
        2 => in_registers::<2>(model, space),
        3 => in_registers::<3>(model, space),
        4 => in_registers::<4>(model, space),
        dimension => {
            let mut points = [vec![0.0; dimension], vec![0.0; dimension]];
            Box::new(move |steps, target| steps.take(points.each_mut(), |point| target.log_density(point)))
        }
    }
}

/// A step on a small Gaussian regression costs nanoseconds, a third of which a call through the
/// [`Density`] trait would take. So the loop is compiled around that density.
fn in_registers<'a, const N: usize>(model: &'a dyn Model, space: Space) -> Stepper<'a> {
    let supports: [_; N] = std::array::from_fn(|index| model.parameters()[index].support);
    let is_untransformed = space == Space::Constrained || supports.iter().all(|support| !support.is_bounded());
    let regression = (model as &dyn Any).downcast_ref::<Regression>().filter(|_| is_untransformed);
    let Some(mut density) = regression.and_then(Regression::quadratic::<N>) else {
        return Box::new(|steps, target| steps.take([[0.0; N]; 2], |point| target.log_density(point)));
    };
    Box::new(move |steps, target| {
        target.evaluations.density += steps.thresholds.len() as u64;
        steps.take([[0.0; N]; 2], |point| {
            let is_inside = (0..N).all(|index| supports[index].contains(point[index]));
            if is_inside { finite_or_rejected(density.log_density(point, &mut [0.0; N])) } else { f64::NEG_INFINITY }
        });
    })
}

impl Steps<'_> {
    /// Takes the steps on a `log_density` that is never NaN, with two points of working space.
    #[inline(always)]
    fn take<P: AsMut<[f64]>>(
        &mut self,
        [mut position, mut proposal]: [P; 2],
        mut log_density: impl FnMut(&[f64]) -> f64,
    ) {
        let (position, proposal) = (position.as_mut(), proposal.as_mut());
        position.copy_from_slice(self.position);
        let (mut current, mut moves) = (self.log_density, 0);
        for (row, threshold) in self.rows.chunks_exact_mut(position.len()).zip(&mut *self.thresholds) {
            for index in 0..position.len() {
                proposal[index] = position[index] + row[index];
            }
            let proposed = log_density(proposal);
            let log_ratio = proposed - current;
            if -*threshold < log_ratio {
                // Keeps this a branch, so that the next steps need not wait for this one's density.
                std::hint::black_box(());
                position.copy_from_slice(proposal);
                (current, moves) = (proposed, moves + 1);
            }
            *threshold = log_ratio;
            row.copy_from_slice(position);
        }
        self.position.copy_from_slice(position);
        (self.log_density, self.moves) = (current, moves);
    }
}
