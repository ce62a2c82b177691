//! The way back from a model's reported variables to its parameters.

use std::collections::HashMap;

use super::Parameter;
use crate::draws::Columns;
use crate::support::error::Result;

/// Recovers parameters from variables, so that anyone's draws can be put to the model's own density.
pub struct Inverse<'a> {
    /// The variables that determine the parameters.
    pub variables: Vec<usize>,
    /// From a column for each of those, a column for each parameter.
    pub map: Box<dyn Fn(Columns) -> Result<Columns> + 'a>,
}

impl<'a> Inverse<'a> {
    /// For a model whose first `count` variables determine its parameters through `map`.
    pub fn of_first(count: usize, map: impl Fn(Columns) -> Result<Columns> + 'a) -> Self {
        Self { variables: (0..count).collect(), map: Box::new(map) }
    }

    /// For a model that reports each of its `parameters` among its `variables`, if it does.
    pub fn by_name(parameters: &[Parameter], variables: &[String]) -> Option<Self> {
        let places: HashMap<_, _> = variables.iter().zip(0..).collect();
        let variables = parameters.iter().map(|parameter| places.get(&parameter.name).copied());
        Some(Self { variables: variables.collect::<Option<_>>()?, map: Box::new(Ok) })
    }
}
