//! Between NumPy's rows and the library's columns.

use numpy::PyArray2;
use numpy::ndarray::{Array2, ArrayView2, s};
use pyo3::prelude::*;

use crate::draws::Columns;

/// The `parts`, which have equally many rows, side by side.
pub fn to_columns(parts: &[ArrayView2<f64>]) -> Columns {
    /// So many rows stay in cache while their columns are copied out one by one.
    const ROWS_AT_ONCE: usize = 256;
    let rows = parts.first().map_or(0, ArrayView2::nrows);
    let mut columns = Columns::zeros(parts.iter().map(ArrayView2::ncols).sum(), rows);
    for first in (0..rows).step_by(ROWS_AT_ONCE) {
        let end = rows.min(first + ROWS_AT_ONCE);
        let sources =
            parts.iter().flat_map(|part| (0..part.ncols()).map(move |column| part.slice(s![first..end, column])));
        for (to, from) in columns.iter_mut().zip(sources) {
            to[first..end].iter_mut().zip(from).for_each(|(to, from)| *to = *from);
        }
    }
    columns
}

pub fn to_numpy<'py>(py: Python<'py>, columns: &Columns) -> Bound<'py, PyArray2<f64>> {
    let rows = Array2::from_shape_fn((columns.rows(), columns.columns()), |(row, column)| columns.column(column)[row]);
    PyArray2::from_owned_array(py, rows)
}
