//! Everything that knows Stan: its two engines, programs and posteriordb as models, and CmdStan as a sampler.

mod blocks;
mod data;
mod engine;
mod find;
pub mod kind;
mod library;
mod loaded;
mod model;
mod old_arrays;
pub mod posteriordb;
mod program;
pub mod sampler;
mod stanli;
mod toolchain;
