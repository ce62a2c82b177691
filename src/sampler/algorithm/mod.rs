//! The built-in samplers, a file each, and the parts that they share.

mod adaptation;
mod hamiltonian;
mod metric;

pub mod adaptive_metropolis;
pub mod auto;
pub mod ensemble;
pub mod exact;
pub mod gibbs;
pub mod hmc;
pub mod mala;
pub mod mams;
pub mod metropolis;
pub mod nuts;
pub mod slice;
pub mod tempering;
pub mod walnuts;

pub use adaptation::{Adaptation, MetricKind};
