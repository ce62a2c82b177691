//! Generalised linear models with varying intercepts, from a formula and a CSV file.

mod blocked;
mod conjugate;
mod design;
mod family;
mod formula;
mod frame;
mod layout;
mod pass;
mod posterior;
mod prior;
mod simulate;
mod squares;
mod syntax;
mod triangle;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use family::Family;
pub use formula::Formula;
pub use prior::Prior;
pub use simulate::Simulate;

use crate::draws::Columns;
use crate::formats::table::Table;
use crate::math::vector::sum;
use crate::model::{Context, Density, Description, Inverse, Kernel, Marginal, Model, Parameter, Point, Scatter};
use crate::random::Random;
use crate::support::error::{Error, Result};
use blocked::Blocked;
use conjugate::Conjugate;
use design::{Design, Observations};
use frame::Frame;
use layout::{Layout, Slot};
use posterior::Posterior;
use triangle::Triangle;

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
    /// Those left out follow the data's scale.
    pub priors: BTreeMap<String, Prior>,
    /// Whether varying intercepts are sampled as they are, and not in units of their standard deviation.
    pub centered: bool,
}

/// The posterior of a regression.
pub struct Regression {
    formula: Formula,
    family: Family,
    design: Design,
    layout: Layout,
    /// Of the sampled columns and the response less its offset.
    factor: Triangle,
    posterior: Posterior,
    /// The linear predictor that fits on average, if there is an intercept to carry it.
    level: Option<f64>,
    conjugate: OnceLock<Result<Conjugate>>,
}

/// Reads the data and prepares the posterior.
pub fn build(options: &Options, context: &mut Context) -> Result<Regression> {
    let frame = match (&options.data, &options.simulate) {
        (Some(path), None) => {
            Frame::File(context.input(path).and_then(|path| Table::read(&path)).map_err(|error| error.at("data"))?)
        }
        (None, Some(simulate)) => simulate.frame().map_err(|error| error.at("simulate"))?,
        (None, None) => return Err(Error::new("there are no data").fix("give `data`, a CSV file, or `simulate`")),
        (Some(_), Some(_)) => return Err(Error::new("both `data` and `simulate` are given").fix("remove one")),
    };
    let (formula, family) = (options.formula.clone(), options.family);
    let design = Design::new(&formula, family, &frame).map_err(|error| error.at("formula"))?;
    drop(frame);
    let layout = Layout::new(&design, family, &options.priors, options.centered)?;
    let data = design.observations(&layout.free_columns, &layout.fixed_columns);
    let response = data.response_less_offset();
    let factor = Triangle::of(&data.predictors.iter().chain([&response]).collect::<Vec<_>>());
    require_identified(&factor, &layout).map_err(|error| error.at("formula"))?;
    let posterior = Posterior::new(family, &data, &factor, &layout);
    let level = (design.intercept && layout.free_columns.first() == Some(&0)).then(|| level(family, &data));
    let model = Regression { formula, family, design, layout, factor, posterior, level, conjugate: OnceLock::new() };
    context.describe(model.describe());
    Ok(model)
}

/// Refuses a direction in which neither the data nor a prior says anything.
fn require_identified(factor: &Triangle, layout: &Layout) -> Result<()> {
    let flat: Vec<usize> = (0..factor.predictors()).filter(|&index| layout.priors[index] == Prior::Flat).collect();
    let columns: Vec<_> = flat.iter().map(|&index| &factor.columns[index]).collect();
    let Some((dependent, sources)) = Triangle::of(&columns).dependency(flat.len()) else { return Ok(()) };
    let cause = dependence(dependent, &sources, |index| &layout.parameters[flat[index]]);
    Err(Error::new(format!("the design is rank-deficient under flat priors: {cause}"))
        .fix("remove a term, or give it a proper prior"))
}

fn dependence<'a>(dependent: usize, sources: &[usize], parameter: impl Fn(usize) -> &'a Parameter) -> String {
    let name = |index: usize| format!("`{}`", parameter(index).name);
    match sources.iter().copied().map(name).collect::<Vec<_>>().join(", ") {
        sources if sources.is_empty() => format!("{} is 0 in every row", name(dependent)),
        sources => format!("{} is a linear combination of {sources}", name(dependent)),
    }
}

fn level(family: Family, data: &Observations) -> f64 {
    let (rows, total) = (data.response.len() as f64, sum(&data.response));
    let linked = match family {
        Family::Gaussian | Family::StudentT => total / rows,
        Family::Bernoulli | Family::Binomial => {
            ((total + 0.5) / (data.weights.as_deref().map_or(rows, sum) - total + 0.5)).ln()
        }
        Family::Poisson | Family::NegativeBinomial => ((total + 0.5) / rows).ln(),
    };
    linked - data.offset.as_deref().map_or(0.0, sum) / rows
}

impl Regression {
    fn conjugate(&self) -> Result<&Conjugate> {
        let prepare = || {
            let layout = &self.layout;
            if self.family != Family::Gaussian {
                return Err(Error::new("only a Gaussian regression is conjugate"));
            }
            let sigma = match layout.sigma {
                Slot::Fixed(value) => (Prior::Fixed(value), Prior::Fixed(value).support()),
                Slot::Free(index) => (layout.priors[index], layout.parameters[index].support),
            };
            Conjugate::new(&self.factor, self.design.response.len(), layout.scale, layout.coefficient_priors(), sigma)
        };
        self.conjugate.get_or_init(prepare).as_ref().map_err(Error::clone)
    }

    fn solvable(&self) -> Result<&Conjugate> {
        if self.layout.groups.is_empty() {
            self.conjugate()
        } else {
            Err(Error::new("the posterior with varying intercepts is not known exactly"))
        }
    }

    fn scatter(&self) -> Option<Scatter> {
        let Design { names, columns, intercept, response, offset, .. } = &self.design;
        let is_line = self.family.is_continuous() && offset.is_none() && self.layout.fixed_columns.is_empty();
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
        self.layout.disperse(self.level, random, position);
    }

    fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        self.layout.apply_init(init, parameters)
    }

    fn gibbs(&self) -> Result<Box<dyn Kernel + '_>> {
        let (conjugate, layout) = (self.conjugate()?, &self.layout);
        if layout.groups.is_empty() {
            return Ok(conjugate.gibbs());
        }
        if !layout.coefficient_priors().iter().all(|prior| prior.is_normal_or_flat()) {
            return Err(Error::new("with varying intercepts, the coefficients' priors must be normal or flat"));
        }
        Ok(Box::new(Blocked::new(conjugate, layout, self.design.response.len())))
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        self.solvable()?.exact()
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        self.solvable().ok()?.marginal(variable)
    }

    fn data(&self) -> String {
        let Design { names, columns, response, trials, offset, groupings, .. } = &self.design;
        // Stan refuses `1.0` for an integer.
        let whole = |counts: &[f64]| json!(counts.iter().map(|&count| count as u64).collect::<Vec<_>>());
        let row = |row: usize| columns.iter().map(|column| column[row]).collect::<serde_json::Value>();
        let mut data = json!({ "N": response.len(), "K": columns.len(), "columns": names });
        data["X"] = (0..response.len()).map(row).collect();
        data["y"] = if self.family.is_continuous() { json!(response) } else { whole(response) };
        trials.iter().for_each(|trials| data["trials"] = whole(trials));
        offset.iter().for_each(|offset| data["offsets"] = json!(offset));
        if !groupings.is_empty() {
            let factors = || groupings.iter().map(|(_, factor)| factor);
            data["G"] = json!(groupings.len());
            data["J"] = factors().map(|factor| factor.levels.len()).collect();
            data["group"] =
                factors().map(|factor| factor.codes.iter().map(|code| code + 1).collect::<Vec<_>>()).collect();
            data["groupings"] = groupings.iter().map(|(name, _)| name.as_str()).collect();
            data["levels"] = factors().map(|factor| json!(factor.levels)).collect();
        }
        data.to_string()
    }
}

impl Regression {
    /// The density, if it is a quadratic in `N` parameters and so costs only a few multiplications.
    pub fn quadratic<const N: usize>(&self) -> Option<impl Density + use<N>> {
        self.posterior.quadratic::<N>(&self.layout)
    }

    /// What reports show about it.
    pub fn describe(&self) -> Description {
        let parameters = &self.layout.parameters;
        let mut notes = self.design.notes.clone();
        notes.push(self.layout.describe());
        let mut least_squares = Point::new();
        if let Some((dependent, sources)) = self.factor.dependency(self.factor.predictors()) {
            let cause = dependence(dependent, &sources, |index| &parameters[index]);
            notes.push(format!("The design is rank-deficient, so some coefficients rest on their priors: {cause}."));
        } else if self.family.is_continuous() {
            least_squares
                .extend(parameters.iter().map(|parameter| parameter.name.clone()).zip(self.factor.least_squares()));
        }
        Description {
            notes,
            least_squares,
            scatter: self.scatter(),
            centered: (!self.layout.groups.is_empty()).then_some(self.layout.centered),
        }
    }
}
