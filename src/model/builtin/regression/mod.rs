//! Generalised linear models with varying intercepts, from a formula and a CSV file.

mod blocked;
mod conflict;
mod conjugate;
mod data;
mod defaults;
mod design;
mod factor;
mod family;
mod fit;
mod formula;
mod frame;
mod layout;
mod pass;
mod posterior;
mod prior;
mod propriety;
mod rows;
mod simulate;
mod squares;
mod syntax;
mod triangle;
mod unsupported;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use family::Family;
pub use formula::Formula;
pub use prior::Prior;
pub use simulate::Simulate;

use crate::draws::Columns;
use crate::model::{Context, Density, Description, Inverse, Kernel, Marginal, Model, Parameter, Point, Scatter};
use crate::random::Random;
use crate::support::error::{Error, Result};
use blocked::Blocked;
use conjugate::Conjugate;
use data::Dataset;
use defaults::Defaults;
use design::Design;
use fit::Fit;
use layout::{Chooser, ParameterLayout, Slot};
use posterior::{Factored, LogPosterior};
use triangle::Dependency;

const MOST_POINTS_SHOWN: usize = 1000;

/// A regression on your own data, written as a formula in R's notation.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A CSV file with a header row. Give this or `simulate`.
    #[serde(skip_serializing)]
    pub data: Option<PathBuf>,
    /// Made-up columns `x` and `y` around a straight line.
    pub simulate: Option<Simulate>,
    /// The response and predictors, such as `y ~ x * factor(g) + (1 | site)`.
    pub formula: Formula,
    /// The distribution of the response.
    pub family: Family,
    /// By `intercept`, `coefficients`, `sigma`, `group_sd`, `df`, `dispersion` or one parameter's name.
    /// Those left out are flat or weak, and leave the answer to the data.
    pub priors: BTreeMap<String, Prior>,
    /// Whether varying intercepts are sampled as they are, and not in units of their standard deviation.
    pub centered: bool,
}

/// The posterior of a regression.
pub struct Regression {
    formula: Formula,
    data: Arc<Dataset>,
    layout: ParameterLayout,
    /// Of the free columns and the response less all else.
    factor: Arc<Factored>,
    /// The free columns that depend on others, and the fit of those others.
    dependencies: Vec<Dependency>,
    fit: Arc<Fit>,
    posterior: LogPosterior,
    /// For the exact posterior. Gibbs sampling makes its own, on its chain's clock.
    solved: OnceLock<Result<Conjugate>>,
}

/// Reads the data and prepares the posterior.
pub fn build(options: &Options, context: &mut Context) -> Result<Regression> {
    let data = Dataset::load(options, context)?;
    let mut chooser = Chooser::new(&options.priors);
    let given = chooser.coefficients(&data.design);
    let mut independent = layout::select(&given);
    // Of columns that depend on each other the last needs a proper prior, so those that must stay flat come first.
    let mut order = independent.free.clone();
    let stays_flat =
        |column: usize| given[column].map_or(column == 0 && data.design.intercept, |prior| prior == Prior::Flat);
    order.sort_by_key(|&column| !stays_flat(column));
    let dependencies = data.factor.dependencies(&order);
    let aliased = || dependencies.iter().map(|dependency| dependency.column);
    independent.free.retain(|&column| aliased().all(|other| other != column));
    let fit = Fit::shared(&data, &independent, context)?;

    let centered = options.centered && !data.design.groupings.is_empty();
    let layout = ParameterLayout::new(&data, &fit, chooser, &Defaults::new(&data, &fit, aliased()), centered)?;
    propriety::require_proper(&data, &layout, &fit, context)?;
    let factor = data.shared(context, &layout.selection, || Factored::new(layout.selection.of(&data.factor)))?;
    let posterior = LogPosterior::new(&data, &factor, &layout, context)?;

    let priors: Vec<Prior> = layout.in_force.iter().map(|entry| entry.prior).collect();
    context.resolve(&json!({ "design": data.digest, "family": data.family, "priors": priors, "centered": centered }));
    let formula = options.formula.clone();
    let model = Regression { formula, data, layout, factor, dependencies, fit, posterior, solved: OnceLock::new() };
    context.describe(model.describe());
    Ok(model)
}

impl Regression {
    fn conjugate(&self) -> Result<Conjugate> {
        let layout = &self.layout;
        if self.data.family != Family::Gaussian {
            return Err(Error::new("only a Gaussian regression is conjugate"));
        }
        let sigma = match layout.sigma {
            Slot::Fixed(value) => Prior::Fixed(value),
            Slot::Free(index) => layout.priors[index],
        };
        Conjugate::new(&self.factor.triangle, self.data.rows(), layout.scale, layout.coefficient_priors(), sigma)
    }

    fn solvable(&self) -> Result<&Conjugate> {
        if self.layout.groups.is_empty() {
            self.solved.get_or_init(|| self.conjugate()).as_ref().map_err(Error::clone)
        } else {
            Err(Error::new("the posterior with varying intercepts is not known exactly"))
        }
    }

    fn scatter(&self) -> Option<Scatter> {
        let Design { names, columns, intercept, response, offset, .. } = &self.data.design;
        let is_line = self.data.family.is_continuous() && offset.is_none() && self.layout.selection.fixed.is_empty();
        let ([name], true) = (&names[usize::from(*intercept)..], is_line) else { return None };
        let points = columns.last()?.iter().zip(response).step_by(response.len().div_ceil(MOST_POINTS_SHOWN));
        Some(Scatter {
            x: name.clone(),
            y: self.formula.response.to_string(),
            intercept: intercept.then(|| names[0].clone()),
            points: points.map(|(&x, &y)| [x, y]).collect(),
            rows: response.len(),
        })
    }
}

impl Model for Regression {
    fn parameters(&self) -> &[Parameter] {
        &self.layout.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        self.posterior.density(&self.layout)
    }

    fn variables(&self) -> Vec<String> {
        self.layout.variables.iter().map(|variable| variable.name.clone()).collect()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, _: Option<&mut Random>) {
        variables.iter_mut().zip(parameters.iter()).for_each(|(to, from)| to.copy_from_slice(from));
        for group in self.layout.groups.iter().filter(|_| !self.layout.centered) {
            for effect in group.effects.clone() {
                let effects = variables.column_mut(effect).iter_mut();
                match group.sd {
                    Slot::Fixed(sd) => effects.for_each(|effect| *effect *= sd),
                    Slot::Free(sd) => effects.zip(parameters.column(sd)).for_each(|(effect, sd)| *effect *= sd),
                }
            }
        }
    }

    fn inverse(&self) -> Option<Inverse<'_>> {
        Some(Inverse::of_first(self.layout.parameters.len(), |mut values| {
            for group in self.layout.groups.iter().filter(|_| !self.layout.centered) {
                let sds = match group.sd {
                    Slot::Fixed(sd) => vec![sd; values.rows()],
                    Slot::Free(sd) => values.column(sd).to_vec(),
                };
                for effect in group.effects.clone() {
                    values.column_mut(effect).iter_mut().zip(&sds).for_each(|(effect, sd)| *effect /= sd);
                }
            }
            Ok(values)
        }))
    }

    fn disperse(&self, random: &mut Random, position: &mut [f64]) {
        self.layout.disperse(random, position);
    }

    fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        self.layout.apply_init(init, parameters)
    }

    fn gibbs(&self) -> Result<Box<dyn Kernel + '_>> {
        let (conjugate, layout) = (self.conjugate()?, &self.layout);
        if layout.groups.is_empty() {
            return Ok(conjugate.into_gibbs());
        }
        if !layout.coefficient_priors().iter().all(|prior| prior.is_normal_or_flat()) {
            return Err(Error::new("with varying intercepts, the coefficients' priors must be normal or flat"));
        }
        Ok(Box::new(Blocked::new(conjugate, layout, &self.data.design)))
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        self.solvable()?.exact()
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        self.solvable().ok()?.marginal(variable)
    }

    fn data(&self) -> String {
        self.data.design.to_json(self.data.family)
    }
}

impl Regression {
    /// The density, if it is a quadratic in `N` parameters and so costs only a few multiplications.
    pub fn quadratic<const N: usize>(&self) -> Option<impl Density + use<N>> {
        self.posterior.quadratic::<N>(&self.layout)
    }

    /// What reports show about it.
    pub fn describe(&self) -> Description {
        let Design { names, notes, .. } = &self.data.design;
        let mut notes = notes.clone();
        notes.push(self.layout.describe());
        let mut least_squares = Point::new();
        if let Some(dependency) = self.dependencies.first() {
            let cause = dependency.describe(names);
            notes.push(format!("The design is rank-deficient, so some coefficients rest on their priors: {cause}."));
        } else if self.data.family.is_continuous() {
            let fitted = |column: &usize| (names[*column].clone(), self.fit.least_squares[column]);
            least_squares.extend(self.layout.selection.free.iter().map(fitted));
        }
        if !self.fit.unbounded.is_empty() {
            let names = self.data.design.list(self.fit.unbounded.iter().copied());
            notes.push(format!("The outcomes are separated, so only the priors bound {names}."));
        }
        notes.extend(conflict::notes(&self.layout, &self.fit, &self.dependencies));
        let centered = (!self.layout.groups.is_empty()).then_some(self.layout.centered);
        Description { notes, engine: None, least_squares, centered, scatter: self.scatter() }
    }
}
