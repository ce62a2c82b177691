//! Gibbs sampling with varying intercepts: the coefficients, each grouping's intercepts, then each scale.
//!
//! Each block's conditional is normal with a known precision, so one Newton step along the
//! model's own gradient lands on its mean, in the centred form and the other alike.

use super::conjugate::Conjugate;
use super::design::Design;
use super::layout::ParameterLayout;
use crate::model::{Chain, Kernel, Transition, slice_step};

const MOST_SLICE_STEPS: usize = 100;

pub struct Blocked<'a> {
    coefficients: Conjugate,
    layout: &'a ParameterLayout,
    design: &'a Design,
    gradient: Vec<f64>,
    steps: Vec<f64>,
}

impl<'a> Blocked<'a> {
    pub fn new(coefficients: Conjugate, layout: &'a ParameterLayout, design: &'a Design) -> Self {
        let (gradient, steps) = (vec![0.0; layout.parameters.len()], vec![0.0; layout.selection.free.len()]);
        Self { coefficients, layout, design, gradient, steps }
    }
}

/// A slice step on the logarithm of the scale at `index`, about which there are `count` observations.
fn draw_scale(chain: &mut Chain, index: usize, count: f64) {
    let Chain { position, target, random, .. } = chain;
    let start = position[index].ln();
    let mut log_density = |free: f64| {
        position[index] = free.exp();
        target.log_density(position) + free
    };
    let current = (start, log_density(start));
    position[index] = slice_step(current, 3.0 / count.sqrt(), MOST_SLICE_STEPS, random, log_density).0.exp();
}

impl Kernel for Blocked<'_> {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let (layout, sigma) = (self.layout, self.layout.sigma.get(&chain.position));
        chain.target.gradient(&chain.position, &mut self.gradient);
        self.coefficients.redraw(sigma, &self.gradient, &mut self.steps, chain);
        for (group, grouping) in layout.groups.iter().zip(&self.design.groupings) {
            chain.target.gradient(&chain.position, &mut self.gradient);
            let sd = group.sd.get(&chain.position);
            let unit = if layout.centered { 1.0 } else { sd };
            let (per_row, prior) = ((unit / sigma).powi(2), (unit / sd).powi(2));
            for (index, size) in group.effects.clone().zip(&grouping.sizes) {
                let variance = 1.0 / (size * per_row + prior);
                chain.position[index] += variance * self.gradient[index] + variance.sqrt() * chain.random.normal();
            }
            group.sd.index().into_iter().for_each(|index| draw_scale(chain, index, group.effects.len() as f64));
        }
        layout.sigma.index().into_iter().for_each(|index| draw_scale(chain, index, self.design.response.len() as f64));
        Transition::MOVED
    }
}
