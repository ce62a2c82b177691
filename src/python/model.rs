//! A Python model as a worker's chains call it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use numpy::{AllowTypeChange, PyArray1, PyArrayLike1, PyArrayLike2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::arrays::{to_columns, to_numpy};
use crate::draws::Columns;
use crate::model::Density;
use crate::support::error::{Error, Result};
use crate::worker::model::Backend;
use crate::worker::wire::Direction;

/// Takes the parameters, overwrites the gradient, and returns the log density.
type Compiled = unsafe extern "C" fn(*const f64, *mut f64) -> f64;

/// One of the package's `Posterior` objects.
pub struct Posterior {
    object: Py<PyAny>,
    function: Py<PyAny>,
    /// The same as machine code, which `object` keeps alive.
    compiled: Option<Compiled>,
    dimension: usize,
}

impl Posterior {
    #[allow(unsafe_code)]
    pub fn new(object: &Bound<PyAny>, dimension: usize) -> PyResult<Self> {
        let address: Option<usize> = object.getattr("address")?.extract()?;
        // SAFETY: only the package sets an address, to that of a Numba `cfunc` of this type.
        let compiled = address.map(|address| unsafe { std::mem::transmute::<usize, Compiled>(address) });
        Ok(Self {
            object: object.clone().unbind(),
            function: object.getattr("function")?.unbind(),
            compiled,
            dimension,
        })
    }

    #[allow(unsafe_code)]
    fn evaluate(&self, parameters: &[f64], gradient: &mut [f64], with_gradient: bool) -> f64 {
        assert!(parameters.len() == self.dimension && gradient.len() == self.dimension);
        match self.compiled {
            // SAFETY: both slices have the length that it was compiled for.
            Some(compiled) => unsafe { compiled(parameters.as_ptr(), gradient.as_mut_ptr()) },
            // A density has no way to fail, so an exception unwinds to `raising`.
            None => Python::attach(|py| self.call(py, parameters, with_gradient.then_some(gradient)))
                .unwrap_or_else(|exception| resume_unwind(Box::new(exception))),
        }
    }

    fn call(&self, py: Python, parameters: &[f64], gradient: Option<&mut [f64]>) -> PyResult<f64> {
        let value = self.function.bind(py).call1((PyArray1::from_slice(py, parameters),))?;
        let Ok(pair) = value.cast::<PyTuple>() else {
            let log_density = value.extract()?;
            // A function need give no gradient where it rejects.
            let lacks_gradient = gradient.is_some() && f64::is_finite(log_density);
            return if lacks_gradient {
                Err(PyValueError::new_err("the model returned no gradient"))
            } else {
                Ok(log_density)
            };
        };
        let log_density = pair.get_item(0)?.extract()?;
        if let Some(gradient) = gradient.filter(|_| f64::is_finite(log_density)) {
            let values = pair.get_item(1)?;
            let values: PyArrayLike1<f64, AllowTypeChange> = values.extract()?;
            let values = values.as_array();
            if values.len() != gradient.len() {
                let problem =
                    format!("the gradient has {} values, and the model {} parameters", values.len(), gradient.len());
                return Err(PyValueError::new_err(problem));
            }
            gradient.iter_mut().zip(values).for_each(|(to, from)| *to = *from);
        }
        Ok(log_density)
    }
}

impl Density for &Posterior {
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.evaluate(parameters, scratch, false)
    }

    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.evaluate(parameters, gradient, true)
    }
}

impl Backend for Posterior {
    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(self)
    }

    fn map(&self, direction: Direction, values: &Columns) -> Result<Columns> {
        let method = if direction == Direction::ToVariables { "to_variables" } else { "to_parameters" };
        let mapped = Python::attach(|py| -> PyResult<Columns> {
            let rows = self.object.bind(py).call_method1(method, (to_numpy(py, values),))?;
            Ok(to_columns(&[rows.extract::<PyArrayLike2<f64, AllowTypeChange>>()?.as_array()]))
        });
        mapped.map_err(Error::new)
    }
}

/// Does `work`, and raises what a Python model raised in it. Any other panic becomes an exception too.
pub fn raising<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| match panic.downcast::<PyErr>() {
        Ok(exception) => *exception,
        Err(panic) => Error::of_panic(&*panic).into(),
    })
}
