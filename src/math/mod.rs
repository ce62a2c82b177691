//! Vector kernels whose results are the same, bit for bit, at every SIMD level.

pub(crate) mod buffer;
pub mod elementary;
pub mod fourier;
pub mod padded;
pub mod simd;
pub mod tails;
pub mod vector;
