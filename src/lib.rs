//! A parallel multi-chain MCMC benchmarking harness.
//!
//! A study file lists models and sampler settings. The harness runs seeded chains in parallel, checks
//! each setting's draws, and ranks those that pass by effective sample size per second.
//!
//! To race samplers on your own posterior, add it to a [`Registry`] and hand that to [`main`], which
//! gives your program the whole command line:
//!
//! ```no_run
//! use mcmcbench::{Registry, model::Parameter};
//!
//! fn main() -> std::process::ExitCode {
//!     let parameters = vec![Parameter::positive("rate")];
//!     mcmcbench::main(Registry::default().log_density("counts", parameters, |p| 7.0 * p[0].ln() - 3.0 * p[0]))
//! }
//! ```
//!
//! To run a study from Rust and read the results:
//!
//! ```
//! use mcmcbench::{Registry, Study, ranking::Metric, run::Options};
//!
//! let text = r#"{ "models": [{ "kind": "gaussian", "dimension": 5 }],
//!                 "samplers": [{ "kind": "nuts" }, { "kind": "metropolis", "scale": 50 }] }"#;
//! let study = Study::from_text(text, "race.json", &Registry::default())?;
//! let options = Options { keep_draws: true, ..Options::default() };
//! let benchmark = mcmcbench::run(study, None, Metric::Time, &options, |_| {})?;
//! assert_eq!(benchmark.comparison.rankings[0].winner.as_deref(), Some("nuts"));
//! assert_eq!(benchmark.draws("gaussian", "nuts", 1).unwrap().length(), 1000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Each group of modules imports only from the groups above it.
mod math;

pub mod draws;
pub mod random;
mod support;

pub mod diagnostics;

pub mod formats;

pub mod model;

pub mod sampler;

pub mod measure;
mod stan;
mod worker;

pub mod verdict;

mod digest;
pub mod study;

pub mod diagnosis;
pub mod store;

pub mod plan;
pub mod ranking;

pub mod report;
pub mod run;

mod benchmark;

pub mod tune;

mod cli;

#[cfg(feature = "python")]
mod python;

pub use benchmark::{Benchmark, run};
pub use cli::main;
pub use diagnosis::diagnose;
pub use plan::Plan;
pub use study::{Registry, Study};
pub use support::error::{Error, Result};
pub use tune::tune;

/// What this project's own tests and benchmarks reach into. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::model::builtin::normal;
    pub use crate::sampler::algorithm::metropolis::Walk;
    pub use crate::support::{machine, number};
}

/// Makes the manual's Rust examples tests.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
#[doc = include_str!("../docs/diagnose.md")]
struct Manual;
