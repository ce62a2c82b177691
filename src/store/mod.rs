//! Versioned records on disk, written so that no way of stopping loses a finished run.

mod archive;
mod chains;
mod folder;
mod format1;
mod log;
mod manifest;
mod record;
mod results;

pub(crate) use archive::Archive;
pub(crate) use chains::SavedChains;
pub(crate) use folder::{Folder, Lock};
pub use log::Saved;
pub(crate) use log::{LogLine, Writer};
pub use manifest::{FORMAT, Manifest, ModelInfo, Pair, RunId, SettingInfo};
pub use record::{DrawsFile, Failure, Record, Status};
pub use results::Results;
