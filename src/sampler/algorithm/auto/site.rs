//! A point of the target, with what was evaluated there.

use crate::math::padded::{Chunk, floats, padded};

#[derive(Debug, Clone)]
pub struct Site {
    pub position: Vec<Chunk>,
    pub gradient: Vec<Chunk>,
    pub log_density: f64,
}

impl Site {
    pub fn new(position: &[f64], gradient: &[f64], log_density: f64) -> Self {
        Self { position: padded(position), gradient: padded(gradient), log_density }
    }

    /// The position and the gradient in one coordinate.
    pub fn at(&self, index: usize) -> [f64; 2] {
        [floats(&self.position)[index], floats(&self.gradient)[index]]
    }
}
