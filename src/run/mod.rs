//! Executes a plan: what is missing from a results folder is run on a thread pool, measured and saved.

mod active;
mod analysis;
mod draws_files;
mod execution;
mod lengths;
mod options;
mod scheduler;

pub use execution::Execution;
pub use options::{Event, Options};
pub(crate) use scheduler::WORKER;
