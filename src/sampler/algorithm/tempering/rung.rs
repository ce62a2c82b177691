//! One state, and what moves it at its own temperature.

use crate::model::{Chain, Kernel, Transition};
use crate::sampler::algorithm::hamiltonian::{MacroStep, Tree, Tuned};
use crate::sampler::algorithm::slice::{Slice, Sweep};
use crate::sampler::algorithm::walnuts::Walnuts;

enum Explorer {
    Walnuts(Box<Tuned<Tree<MacroStep>>>),
    /// For a model without a gradient.
    Slice(Sweep),
}

/// A rung above the reference.
pub struct Rung<'a> {
    pub chain: Chain<'a>,
    explorer: Explorer,
    /// Whether its position or its target has changed since the explorer last saw them.
    pub is_changed: bool,
}

impl<'a> Rung<'a> {
    /// It moves by `walnuts`, or with none by slices.
    pub fn new(mut chain: Chain<'a>, walnuts: Option<Walnuts>) -> Self {
        let explorer = match walnuts {
            Some(walnuts) => {
                let tree = walnuts.tree(chain.position.len());
                Explorer::Walnuts(Box::new(walnuts.tuning().start(&mut chain, tree)))
            }
            None => Explorer::Slice(Slice::default().start(&mut chain)),
        };
        Self { chain, explorer, is_changed: false }
    }

    pub fn explore(&mut self) -> Transition {
        let is_changed = std::mem::take(&mut self.is_changed);
        let transition = match &mut self.explorer {
            Explorer::Walnuts(kernel) => {
                if is_changed {
                    kernel.resume(&mut self.chain);
                }
                kernel.learn_from_move(&self.chain);
                kernel.step(&mut self.chain)
            }
            Explorer::Slice(kernel) => {
                if is_changed {
                    kernel.resume(&mut self.chain);
                }
                kernel.step(&mut self.chain)
            }
        };
        self.chain.iteration += 1;
        transition
    }

    /// The gradient where the last move ended. It is empty if the model has none.
    pub fn gradient(&self) -> &[f64] {
        match &self.explorer {
            Explorer::Walnuts(kernel) => kernel.evaluation(&self.chain).1,
            Explorer::Slice(_) => &[],
        }
    }
}
