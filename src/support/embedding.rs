//! What differs when this library is Python's extension module, where the executable is the interpreter.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::error::{Error, Result};

/// Set before the package does any work.
pub static EMBEDDING: OnceLock<Embedding> = OnceLock::new();

pub struct Embedding {
    /// The interpreter that has the package.
    pub interpreter: PathBuf,
    /// The one that is to run workers.
    pub workers: OsString,
    /// The file of the extension module.
    pub extension: PathBuf,
}

/// The interpreters to use, the best first.
pub fn pythons() -> impl Iterator<Item = OsString> {
    let named = std::env::var_os("MCMCBENCH_PYTHON").filter(|name| !name.is_empty());
    let own = EMBEDDING.get().map(|python| [python.workers.clone(), python.interpreter.clone().into()]);
    own.into_iter().flatten().chain(named).chain(["python3".into()])
}

/// The words that start this program's command line.
pub fn own_command() -> Result<Vec<PathBuf>> {
    Ok(match EMBEDDING.get() {
        Some(python) => vec![python.interpreter.clone(), "-P".into(), "-m".into(), "mcmcbench".into()],
        None => vec![std::env::current_exe().map_err(Error::new)?],
    })
}
