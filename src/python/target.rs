//! Any model of a study, as a Python sampler calls it.
#![allow(unsafe_code)]

use std::ffi::c_void;

use numpy::{AllowTypeChange, PyArray1, PyArrayLike1, PyArrayLike2, PyArrayMethods};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;

use super::model::raising;
use crate::model::{self, Control, Model, Need, Space};

/// A posterior in the unconstrained space, with the Jacobian added. Every evaluation is counted.
#[pyclass(module = "mcmcbench")]
pub struct Target {
    model: &'static dyn Model,
    inner: Movable,
    control: &'static Control,
    /// The number of coordinates.
    #[pyo3(get)]
    dimension: usize,
    /// Whether `gradient` may be called.
    #[pyo3(get)]
    has_gradient: bool,
    /// The package's own account of a Python model.
    #[pyo3(get, name = "_posterior")]
    posterior: Option<Py<PyAny>>,
    /// What the model raised when it was called from C.
    exception: Option<PyErr>,
}

struct Movable(model::Target<'static>);

// SAFETY: a worker has only this library's own densities. They hold buffers and shared references to a `Sync` model,
// and nothing of a thread's. All use of one is through `&mut`.
unsafe impl Send for Movable {}
unsafe impl Sync for Movable {}

impl Target {
    pub fn new(model: &'static dyn Model, control: &'static Control, posterior: Option<Py<PyAny>>) -> Self {
        let inner = Movable(model::Target::new(model.density(), model.parameters(), Space::Unconstrained, control));
        let (dimension, has_gradient) = (model.parameters().len(), model.has_gradient());
        Self { model, inner, control, dimension, has_gradient, posterior, exception: None }
    }

    /// What the model raised when it was called from C, if it raised anything.
    pub fn take_exception(&mut self) -> Option<PyErr> {
        self.exception.take()
    }

    fn evaluate(&mut self, position: &[f64], gradient: Option<&mut [f64]>) -> PyResult<f64> {
        if position.len() != self.dimension {
            let problem =
                format!("the point has {} values, and the target {} dimensions", position.len(), self.dimension);
            return Err(PyValueError::new_err(problem));
        }
        // Few functions catch this one.
        if self.control.is_stopped() {
            return Err(PyKeyboardInterrupt::new_err("the chain was stopped"));
        }
        match gradient {
            Some(_) if !self.has_gradient => Err(Need::Gradient.unmet().into()),
            Some(gradient) => raising(|| self.inner.0.gradient(position, gradient)),
            None => raising(|| self.inner.0.log_density(position)),
        }
    }

    fn evaluate_array(&mut self, x: numpy::ndarray::ArrayView1<f64>, gradient: Option<&mut [f64]>) -> PyResult<f64> {
        match x.as_slice() {
            Some(position) => self.evaluate(position, gradient),
            None => self.evaluate(&x.to_vec(), gradient),
        }
    }
}

#[pymethods]
impl Target {
    /// The log density at `x`, up to a constant: finite, or minus infinity for a point that is rejected.
    fn log_density(&mut self, x: PyArrayLike1<f64, AllowTypeChange>) -> PyResult<f64> {
        self.evaluate_array(x.as_array(), None)
    }

    /// The log density at each row of `points`.
    fn log_densities<'py>(
        &mut self,
        py: Python<'py>,
        points: PyArrayLike2<f64, AllowTypeChange>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let points = points.as_array();
        let values = points.rows().into_iter().map(|x| self.evaluate_array(x, None));
        Ok(PyArray1::from_vec(py, values.collect::<PyResult<_>>()?))
    }

    /// The log density at `x` and its gradient, which means nothing where the point is rejected.
    fn gradient<'py>(
        &mut self,
        py: Python<'py>,
        x: PyArrayLike1<f64, AllowTypeChange>,
    ) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
        let gradient = PyArray1::zeros(py, self.dimension, false);
        // SAFETY: the array is new, so nothing else refers to it.
        let log_density = self.evaluate_array(x.as_array(), Some(unsafe { gradient.as_slice_mut() }?))?;
        Ok((log_density, gradient))
    }

    /// The model's data in Stan's JSON format, as a command gets them.
    #[getter]
    fn data(&self) -> String {
        self.model.data()
    }

    /// The evaluations of the density so far, and those of them that had a gradient.
    fn _counts(&self) -> (u64, u64) {
        (self.inner.0.evaluations.density, self.inner.0.evaluations.gradient)
    }

    /// The addresses of `c_gradient`, `c_copy` and this target, for a sampler in compiled code. Nothing else may use
    /// the target meanwhile.
    fn _addresses(&mut self) -> (usize, usize, usize) {
        (c_gradient as *const () as usize, c_copy as *const () as usize, std::ptr::from_mut(self) as usize)
    }
}

/// The gradient as nutpie calls it. The status is positive for a rejected point, and negative for a failure.
unsafe extern "C" fn c_gradient(
    count: usize,
    x: *const f64,
    gradient: *mut f64,
    value: *mut f64,
    target: *mut c_void,
) -> i64 {
    // SAFETY: the caller gives two arrays of `count`, a number, and the target from `_addresses`, which it alone uses.
    let (x, gradient, value, target) = unsafe {
        let slices = (std::slice::from_raw_parts(x, count), std::slice::from_raw_parts_mut(gradient, count));
        (slices.0, slices.1, &mut *value, &mut *target.cast::<Target>())
    };
    match target.evaluate(x, Some(&mut *gradient)) {
        Ok(log_density) => {
            *value = log_density;
            i64::from(!log_density.is_finite() || gradient.iter().any(|slope| !slope.is_finite()))
        }
        Err(exception) => {
            target.exception = Some(exception);
            -1
        }
    }
}

/// Gives nutpie a draw as its own only variable.
unsafe extern "C" fn c_copy(count: usize, _: usize, from: *const f64, to: *mut f64, _: *mut c_void) -> i64 {
    // SAFETY: the caller gives two arrays of `count`.
    unsafe { std::ptr::copy(from, to, count) };
    0
}
