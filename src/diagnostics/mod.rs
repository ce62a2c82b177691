//! Statistics as pure functions of draws.
//!
//! Every function takes one variable's chains, of equal length, and runs on the calling thread.
//! NaN means undefined. The definitions are those of R's `posterior` and `coda` packages.

mod buckets;
mod classic;
mod ess;
mod halves;
mod hamiltonian;
mod moments;
mod nested;
mod quantile_error;
mod ranks;
mod repeats;
mod scores;
mod sort;
mod spectrum;
mod spread;
mod steps;
mod summary;
mod tail;
#[cfg(test)]
mod tests;

pub use classic::{gelman_rubin, geweke};
pub use hamiltonian::Hamiltonian;
pub use nested::{Nested, nested};
pub use quantile_error::mcse_quantile;
pub use summary::{Mixing, Summary, Undefined, mixing, scratch_bytes, summarize};
pub(crate) use summary::{ess_bulk, packed};
