//! Files of data and of draws, as other programs and people write them.

// Each group of modules imports only from the groups above it.
mod delimited;
mod note;
mod request;
mod stan;
mod trace;

mod arrange;
pub mod names;
mod sampler;
pub mod table;

mod blocks;
mod cut;
mod roles;
mod write;

mod coda;
mod netcdf;
mod parquet;
pub mod posteriordb;
mod wide;

mod read;

mod excerpt;
#[cfg(test)]
mod tests;

pub(crate) use excerpt::{Excerpt, Wanted, read_excerpts};
pub use note::{Note, Remark};
pub(crate) use read::read_memory;
pub use read::{Loaded, read_draws, read_draws_with};
pub use request::{ColumnChoice, ReadOptions};
#[cfg(feature = "python")]
pub(crate) use roles::statistic_of;
pub use sampler::SamplerRecord;
pub use trace::{Trace, TraceColumn};
pub use write::{ChainTimes, DrawsFormat, draws_paths, write_draws};
