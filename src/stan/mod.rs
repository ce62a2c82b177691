//! Everything that knows Stan: finding CmdStan, building and loading programs, and CmdStan as a sampler.

mod find;
mod library;
pub mod model;
mod program;
pub mod sampler;
mod toolchain;
