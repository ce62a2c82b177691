//! The extension module `mcmcbench._native`: the library's face to Python, and the inside of a worker.

mod arrays;
mod diagnose;
mod model;
mod sampler;
mod serve;
mod study;
mod target;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::study::Registry;
use crate::support::embedding::{EMBEDDING, Embedding};

pyo3::create_exception!(mcmcbench, Error, PyValueError, "Bad input, or results that cannot be saved.");

impl From<crate::Error> for PyErr {
    fn from(error: crate::Error) -> Self {
        Error::new_err(error.to_string())
    }
}

/// Tells the library which Python it is in. Only the first call counts.
#[pyfunction]
fn embed(interpreter: PathBuf, workers: OsString, extension: PathBuf) {
    EMBEDDING.get_or_init(|| Embedding { interpreter, workers, extension });
}

/// Runs the command line, and gives its exit status.
#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| crate::cli::exit_status(arguments, &Registry::default()))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_function(wrap_pyfunction!(embed, module)?)?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(serve::serve, module)?)?;
    module.add_function(wrap_pyfunction!(study::run, module)?)?;
    module.add_function(wrap_pyfunction!(study::tune, module)?)?;
    module.add_function(wrap_pyfunction!(diagnose::diagnose, module)?)?;
    module.add_function(wrap_pyfunction!(diagnose::statistic_column, module)?)?;
    module.add_class::<study::Finished>()?;
    module.add_class::<diagnose::Diagnosed>()?;
    module.add_class::<target::Target>()
}
