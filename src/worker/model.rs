//! The `python` kind of model.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wire::{Answer, Direction, Function, Outline, Recipe, Request};
use super::{Pool, declare_code, declare_file};
use crate::draws::Columns;
use crate::model::{Context, Density, Description, Inverse, Model, Need, Parameter, Planned, Point, set_by_name};
use crate::random::Random;
use crate::support::error::{Error, Result};

/// A Python function that returns a PyMC, Bambi or NumPyro model, or a `mcmcbench.Model`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// "file.py:name" or "module:name".
    pub function: String,
    /// Its keyword arguments. These can be swept.
    #[serde(default)]
    pub params: BTreeMap<String, Value>,
}

/// Has a worker load the model, if programs may be run.
pub fn build(options: &Options, context: &mut Context) -> Result<Planned> {
    let function = Function { function: options.function.clone(), params: options.params.clone() };
    declare_file(&function, context)?;
    if !context.may_execute() {
        context
            .add_note("Its dimensions, variables, memory and run ids are not known until `run` has loaded it.".into());
        return Ok(Planned { lacks: &[Need::Conditionals, Need::ExactDraws], ..Planned::default() });
    }
    let remote = Remote { pool: Pool::of(context)?, recipe: Recipe::Python(function) };
    let loaded = remote.pool.take(None, None).and_then(|mut worker| worker.load_model(&remote.recipe));
    let outline = loaded.map_err(|error| error.at("function"))?.1.expect("a Python model has an outline");
    declare_code(&outline.code, context)?;
    context.depend_on(&outline.probe);
    context.describe(Description { engine: outline.engine.clone(), ..Description::default() });
    let lacks: &[Need] = if outline.variables.is_some() { &[Need::ConstrainedSpace] } else { &[] };
    Ok(Planned { lacks, ..Planned::loaded(PythonModel::new(outline, remote)) })
}

/// What calls a Python model: directly in a worker, and through one in the harness.
pub trait Backend: Send + Sync + 'static {
    fn density(&self) -> Box<dyn Density + '_>;

    /// Maps each row of `values`.
    fn map(&self, direction: Direction, values: &Columns) -> Result<Columns>;
}

pub struct PythonModel {
    pub outline: Outline,
    parameters: Vec<Parameter>,
    backend: Box<dyn Backend>,
}

impl PythonModel {
    pub fn new(outline: Outline, backend: impl Backend) -> Self {
        let bounds = outline.bounds.iter().copied().chain(std::iter::repeat((None, None)));
        let parameter = |(name, (lower, upper)): (&String, (Option<f64>, Option<f64>))| {
            Parameter::bounded(name, lower.unwrap_or(f64::NEG_INFINITY), upper.unwrap_or(f64::INFINITY))
        };
        let parameters = outline.parameters.iter().zip(bounds).map(parameter).collect();
        Self { outline, parameters, backend: Box::new(backend) }
    }

    fn map_point(&self, direction: Direction, point: &[f64]) -> Result<Vec<f64>> {
        let mapped = self.backend.map(direction, &Columns::from_values(point.len(), 1, point.into()))?;
        Ok(mapped.iter().map(|column| column[0]).collect())
    }
}

impl Model for PythonModel {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        self.backend.density()
    }

    fn has_gradient(&self) -> bool {
        self.outline.has_gradient
    }

    fn variables(&self) -> Vec<String> {
        self.outline.variables.as_ref().unwrap_or(&self.outline.parameters).clone()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, _: Option<&mut Random>) {
        let map = |_| self.backend.map(Direction::ToVariables, parameters).unwrap_or_else(|error| panic!("{error}"));
        let mapped = self.outline.variables.as_ref().map(map);
        let values = mapped.as_ref().unwrap_or(parameters);
        variables.iter_mut().zip(values.iter()).for_each(|(to, from)| to.copy_from_slice(from));
    }

    fn derives_off_the_clock(&self) -> bool {
        self.outline.variables.is_some()
    }

    fn inverse(&self) -> Option<Inverse<'_>> {
        if self.outline.variables.is_none() {
            return Inverse::by_name(&self.parameters, &self.outline.parameters);
        }
        Some(Inverse::of_first(self.outline.invertible?, |values| self.backend.map(Direction::ToParameters, &values)))
    }

    fn disperse(&self, random: &mut Random, position: &mut [f64]) {
        let centre = self.outline.centre.iter().chain(std::iter::repeat(&0.0));
        position.iter_mut().zip(centre).for_each(|(value, centre)| *value = centre + 4.0 * random.uniform() - 2.0);
    }

    fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        let Some(variables) = &self.outline.variables else { return set_by_name(&self.parameters, init, parameters) };
        let count = self.outline.invertible.ok_or_else(|| {
            Error::new("the model's variables do not determine its parameters").fix("set its start in the model")
        })?;
        let mut values = self.map_point(Direction::ToVariables, parameters)?;
        set_by_name(&Vec::from_iter(variables[..count].iter().map(Parameter::real)), init, &mut values)?;
        parameters.copy_from_slice(&self.map_point(Direction::ToParameters, &values[..count])?);
        match parameters.iter().zip(&self.parameters).find(|(value, _)| !value.is_finite()) {
            Some((_, free)) => {
                Err(Error::new(format!("`{}` is not finite at this start", free.name)).fix("start inside the support"))
            }
            None => Ok(()),
        }
    }
}

/// The harness's way to a model, for starts and for the checks that use the density.
struct Remote {
    pool: Arc<Pool>,
    recipe: Recipe,
}

impl Backend for Remote {
    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(RemoteDensity { remote: self, rejection: None })
    }

    fn map(&self, direction: Direction, values: &Columns) -> Result<Columns> {
        let mut worker = self.pool.take(Some(&self.recipe), None)?;
        let request = Request::Map { model: worker.model(&self.recipe)?, direction, values: values.clone() };
        let Answer::Mapped(mapped) = worker.ask(&request, None)? else {
            unreachable!("a worker answers what it is asked")
        };
        Ok(mapped)
    }
}

struct RemoteDensity<'a> {
    remote: &'a Remote,
    rejection: Option<String>,
}

impl RemoteDensity<'_> {
    /// The checks also try points that no chain came near, so an exception only rejects the point. A crash fails.
    fn evaluate(&mut self, parameters: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        let Remote { pool, recipe } = self.remote;
        let mut worker = pool.take(Some(recipe), None)?;
        let (model, with_gradient) = (worker.model(recipe)?, gradient.is_some());
        match worker.ask(&Request::Evaluate { model, parameters: parameters.into(), with_gradient }, None) {
            Ok(Answer::Evaluated(log_density, values)) => {
                gradient.into_iter().for_each(|gradient| gradient.copy_from_slice(&values));
                Ok(log_density)
            }
            Ok(_) => unreachable!("a worker answers what it is asked"),
            Err(error) if worker.is_alive() => {
                self.rejection = Some(error.to_string());
                Ok(f64::NAN)
            }
            Err(error) => Err(error),
        }
    }
}

impl Density for RemoteDensity<'_> {
    fn log_density(&mut self, parameters: &[f64], _: &mut [f64]) -> f64 {
        self.evaluate(parameters, None).unwrap_or_else(|error| panic!("{error}"))
    }

    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self.evaluate(parameters, Some(gradient)).unwrap_or_else(|error| panic!("{error}"))
    }

    fn rejection(&self) -> Option<&str> {
        self.rejection.as_deref()
    }
}
