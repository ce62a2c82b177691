//! Executes a plan: what is missing from a results folder is run on a thread pool, measured and saved.

mod active;
mod analysis;
mod draws_files;
mod execution;
pub(crate) mod lengths;
mod options;
pub(crate) mod scheduler;

pub use execution::Execution;
pub(crate) use execution::wait_for_lock;
pub use options::{Event, Options};
pub(crate) use scheduler::WORKER;
