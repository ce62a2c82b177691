//! What reports show about a model itself.

use serde::{Deserialize, Serialize};

use super::Point;

/// What reports show about a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// Things that the user should know, such as default priors and dropped rows.
    pub notes: Vec<String>,
    /// The name and version of what computes its density, where that is another program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<String>,
    /// Least-squares estimates by variable name.
    pub least_squares: Point,
    /// For a model with the option `centered` and group effects that it acts on, its value.
    pub centered: Option<bool>,
    /// The data of a regression on one predictor.
    pub scatter: Option<Scatter>,
}

/// A bounded sample of the data of a straight-line fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scatter {
    /// The predictor's name, which is also the slope's.
    pub x: String,
    /// The response's name.
    pub y: String,
    /// The intercept's name, if there is one.
    pub intercept: Option<String>,
    /// The points shown.
    pub points: Vec<[f64; 2]>,
    /// The number of points in the data.
    pub rows: usize,
}
