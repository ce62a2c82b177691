//! `diagnose`, on files or on arrays.

use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use numpy::PyReadonlyArray3;
use numpy::ndarray::Axis;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::arrays::to_columns;
use crate::benchmark::on_threads;
use crate::diagnosis::{Diagnosis, Input, Options};
use crate::draws::Draws;
use crate::formats::{ColumnChoice, statistic_of};
use crate::report::html::write_diagnosis;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request<'py> {
    /// What to read or, if there are `arrays`, what the report calls those.
    files: Vec<PathBuf>,
    /// The name of each column of the `arrays`, whose axes are chain, draw and column.
    names: Vec<String>,
    arrays: Vec<PyReadonlyArray3<'py, f64>>,
    variables: Vec<String>,
    warmup: usize,
    chain: Option<String>,
    iteration: Option<String>,
    weights: Option<String>,
    ensemble: bool,
    superchains: Option<usize>,
    all: bool,
    threads: Option<usize>,
}

#[pyfunction]
pub fn diagnose(py: Python, request: Request) -> PyResult<Diagnosed> {
    let Request { files, names, arrays, variables, warmup, ensemble, superchains, all, threads, .. } = request;
    let [chain, iteration, weights] = [request.chain, request.iteration, request.weights]
        .map(|name| name.as_deref().map(ColumnChoice::from).unwrap_or_default());
    let options = Options { variables, warmup, chain, iteration, weights, ensemble, superchains, all };
    let views = Vec::from_iter(arrays.iter().map(|array| array.as_array()));
    let work = || {
        let chain = |chain| to_columns(&Vec::from_iter(views.iter().map(|view| view.index_axis(Axis(0), chain))));
        let input = match views.first() {
            Some(view) => Input::Draws(Draws::new(names, (0..view.dim().0).into_par_iter().map(chain).collect())),
            None => Input::Files(files.clone()),
        };
        crate::diagnose(input, &options)
    };
    let diagnosis = py.detach(|| on_threads(crate::cli::threads(threads.and_then(NonZeroUsize::new)), work))??;
    Ok(Diagnosed { diagnosis, files })
}

/// The column in which `diagnose` looks for the statistic that a sampler calls `name`, if it has a use for it.
#[pyfunction]
pub fn statistic_column(name: &str) -> Option<&'static str> {
    statistic_of(name).map(|statistic| statistic.column())
}

/// A diagnosis, in each form that the command line gives it.
#[pyclass(frozen, module = "mcmcbench._native")]
pub struct Diagnosed {
    diagnosis: Diagnosis,
    files: Vec<PathBuf>,
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::new();
    write(&mut bytes)?;
    Ok(bytes)
}

#[pymethods]
impl Diagnosed {
    fn json(&self) -> PyResult<Vec<u8>> {
        written(|out| Ok(serde_json::to_writer(out, &self.diagnosis)?))
    }

    fn csv(&self) -> PyResult<Vec<u8>> {
        written(|out| self.diagnosis.write_csv(out))
    }

    fn html(&self) -> PyResult<Vec<u8>> {
        written(|out| write_diagnosis(out, &self.diagnosis, &self.files))
    }

    fn text(&self, width: usize) -> String {
        self.diagnosis.render(width)
    }
}
