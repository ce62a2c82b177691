//! The built-in models, a file or folder each.

pub mod banana;
pub mod eight_schools;
pub mod funnel;
pub mod gaussian;
pub mod mixture;
pub mod normal;
mod quadrature;
pub mod regression;
pub mod student_t;

/// The most variables in a target with known answers.
const MOST_DIMENSIONS: usize = 100_000;

#[cfg(test)]
mod tests;
