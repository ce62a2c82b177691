//! A normal sample of unknown mean and variance, with the conjugate prior.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::draws::Columns;
use crate::formats::table::DataTable;
use crate::math::simd::vectorized;
use crate::model::{
    Block, Chain, Context, Density, Description, Kernel, Marginal, Model, Parameter, Point, Transition, set_by_name,
};
use crate::random::Random;
use crate::support::error::{Error, Result, require_positive};

/// A normal sample of unknown mean and variance. Variables: mu, sigma2, sigma, y_next.
#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Options {
    /// The observations.
    pub y: Option<Vec<f64>>,
    /// A CSV file that holds the observations, in place of `y`.
    #[serde(skip_serializing)]
    pub data: Option<PathBuf>,
    /// The column of `data`, if it has several.
    pub column: Option<String>,
    /// The conjugate prior. Values left out make it worth one observation like the data.
    pub prior: ConjugatePrior,
}

/// sigma2 ~ scaled-inverse-χ²(nu0, sigma2_0) and mu ~ normal(mu0, sqrt(sigma2 / kappa0)).
#[derive(Debug, Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ConjugatePrior {
    /// The prior mean; by default the data's.
    pub mu0: Option<f64>,
    /// The weight of `mu0`, in observations; by default 1.
    pub kappa0: Option<f64>,
    /// The weight of `sigma2_0`, in observations; by default 1.
    pub nu0: Option<f64>,
    /// The prior guess at the variance; by default the data's.
    pub sigma2_0: Option<f64>,
}

/// The `normal` model.
#[derive(Debug)]
pub struct Normal {
    parameters: [Parameter; 2],
    posterior: Updated,
    observations: Arc<Observed>,
}

/// The data and what follows from them alone, which a sweep over priors shares.
#[derive(Debug)]
struct Observed {
    y: Vec<f64>,
    mean: f64,
    /// About the mean.
    squares: f64,
    digest: String,
    note: Option<String>,
}

/// The prior, updated by the data: sigma2 ~ `squares` / χ²(`nu`) and mu ~ normal(`mean`, sqrt(sigma2 / `kappa`)).
#[derive(Debug, Clone, Copy)]
struct Updated {
    mean: f64,
    kappa: f64,
    nu: f64,
    squares: f64,
}

/// Builds the model from its entry.
pub fn build(options: &Options, context: &mut Context) -> Result<Normal> {
    let observations = match (&options.y, &options.data, &options.column) {
        (Some(y), None, None) => Arc::new(Observed::new(y.clone(), None).map_err(|error| error.at("y"))?),
        (None, Some(data), column) => {
            let file = context.locate(data).map_err(|error| error.at("data"))?;
            context.shared(format!("{} {column:?}", file.content), |_| Observed::read(&file.path, column.as_ref()))?
        }
        _ => {
            let error = Error::new("the observations must be given once");
            return Err(error.fix("give either `y`, or `data` and `column`"));
        }
    };
    let Observed { mean, squares, .. } = *observations;
    let (n, mut notes) = (observations.y.len() as f64, Vec::from_iter(observations.note.clone()));

    let ConjugatePrior { mu0, kappa0, nu0, sigma2_0 } = options.prior;
    let is_complete = [mu0, kappa0, nu0, sigma2_0].iter().all(Option::is_some);
    let variance = if squares > 0.0 { squares / (n - 1.0) } else { 1.0 };
    let (mu0, kappa0, nu0, sigma2_0) =
        (mu0.unwrap_or(mean), kappa0.unwrap_or(1.0), nu0.unwrap_or(1.0), sigma2_0.unwrap_or(variance));
    for (key, value) in [("kappa0", kappa0), ("nu0", nu0), ("sigma2_0", sigma2_0)] {
        require_positive(key, value).map_err(|error| error.at("prior"))?;
    }
    if !is_complete {
        // In full, so that pasting them into the study changes nothing.
        let [mu0, kappa0, nu0, sigma2_0] = [mu0, kappa0, nu0, sigma2_0].map(crate::support::text::exact);
        notes.push(format!("Prior: mu0 = {mu0}, kappa0 = {kappa0}, nu0 = {nu0}, sigma2_0 = {sigma2_0}."));
    }
    let kappa = kappa0 + n;
    let posterior = Updated {
        mean: mean + kappa0 / kappa * (mu0 - mean),
        kappa,
        nu: nu0 + n,
        squares: nu0 * sigma2_0 + squares + kappa0 * n / kappa * (mean - mu0).powi(2),
    };
    if !posterior.squares.is_normal() {
        return Err(Error::new("the squares of the data or the prior do not fit in a float").fix("rescale them"));
    }
    context.resolve(&serde_json::json!({ "y": observations.digest, "prior": [mu0, kappa0, nu0, sigma2_0] }));
    context.describe(Description { notes, ..Description::default() });
    Ok(Normal { parameters: [Parameter::real("mu"), Parameter::positive("sigma2")], posterior, observations })
}

impl Observed {
    fn new(y: Vec<f64>, note: Option<String>) -> Result<Self> {
        if y.is_empty() || !y.iter().all(|value| value.is_finite()) {
            return Err(Error::new("the observations are empty or infinite").fix("give at least one finite number"));
        }
        let mean = y[0] + y.iter().map(|value| value - y[0]).sum::<f64>() / y.len() as f64;
        let squares: f64 = y.iter().map(|value| (value - mean).powi(2)).sum();
        if !squares.is_finite() {
            return Err(Error::new("the squares of the observations do not fit in a float").fix("rescale them"));
        }
        Ok(Self { mean, squares, digest: blake3::hash(bytemuck::cast_slice(&y)).to_string(), y, note })
    }

    fn read(path: &Path, column: Option<&String>) -> Result<Self> {
        let table = DataTable::read(path).map_err(|error| error.at("data"))?;
        let column = match (column, table.names()) {
            (Some(column), _) | (None, [column]) => column,
            (None, names) => {
                return Err(Error::new("`column` is missing").fix(format!("name one of {}", names.join(", "))));
            }
        };
        let values = table.numbers(column).map_err(|error| error.at("column"))?;
        let y: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        let (rows, dropped) = (values.len(), values.len() - y.len());
        let note = (dropped > 0).then(|| format!("dropped {dropped} of {rows} rows, where `{column}` is missing"));
        Self::new(y, note).map_err(|error| error.at("data"))
    }
}

impl Normal {
    /// Gibbs iterations from given variates: a standard normal and a χ² on [`Self::gibbs_df`]
    /// degrees of freedom for each row of `positions`. `sigma2` is the value before the first.
    pub fn gibbs_rows(&self, mut sigma2: f64, normals: &[f64], chi_squares: &[f64], positions: &mut Columns) {
        let Updated { mean, kappa, squares, .. } = self.posterior;
        let [mus, sigma2s] = positions.first_columns_mut();
        vectorized!(_ => {
            // The sum of squares about a new mu is `squares` + sigma2 z². That leaves one multiplication
            // and one addition between iterations, and the rest is done a vector at a time.
            for ((slope, offset), (z, chi_square)) in mus.iter_mut().zip(&mut *sigma2s).zip(normals.iter().zip(chi_squares)) {
                let inverse = 1.0 / chi_square;
                (*slope, *offset) = (z * z * inverse, squares * inverse);
            }
            for (slope_then_before, offset_then_after) in mus.iter_mut().zip(sigma2s) {
                let before = sigma2;
                sigma2 = *offset_then_after + *slope_then_before * before;
                (*slope_then_before, *offset_then_after) = (before, sigma2);
            }
            let inverse_kappa = 1.0 / kappa;
            for (before_then_mu, z) in mus.iter_mut().zip(normals) {
                *before_then_mu = mean + (*before_then_mu * inverse_kappa).sqrt() * z;
            }
        });
    }

    /// The degrees of freedom of sigma2 given mu.
    pub fn gibbs_df(&self) -> f64 {
        self.posterior.nu + 1.0
    }

    /// Fills in the variables for rows of `parameters`. The last column of `variables` must hold
    /// the standard normals of `y_next`.
    pub fn derive_rows(parameters: &Columns, variables: &mut Columns) {
        let [mus, sigma2s, sigmas, nexts] = variables.first_columns_mut();
        mus.copy_from_slice(parameters.column(0));
        sigma2s.copy_from_slice(parameters.column(1));
        vectorized!(_ => for ((sigma, next), (mu, sigma2)) in sigmas.iter_mut().zip(nexts).zip(mus.iter().zip(&*sigma2s)) {
            *sigma = sigma2.sqrt();
            *next = mu + *sigma * *next;
        });
    }

    /// Independent draws from a standard normal and a χ² on `nu` degrees of freedom each.
    fn exact_rows(&self, _: f64, normals: &[f64], chi_squares: &[f64], positions: &mut Columns) {
        let Updated { mean, kappa, squares, .. } = self.posterior;
        let [mus, sigma2s] = positions.first_columns_mut();
        for ((mu, sigma2), (z, chi_square)) in mus.iter_mut().zip(sigma2s).zip(normals.iter().zip(chi_squares)) {
            *sigma2 = squares / chi_square;
            *mu = mean + (*sigma2 / kappa).sqrt() * z;
        }
    }
}

impl Model for Normal {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        let Updated { mean, kappa, nu, squares } = self.posterior;
        Box::new(move |parameters: &[f64], gradient: &mut [f64]| {
            let (offset, precision) = (parameters[0] - mean, 1.0 / parameters[1]);
            let (power, energy) = ((nu + 3.0) / 2.0, (squares + kappa * offset * offset) * precision / 2.0);
            gradient[0] = -kappa * offset * precision;
            gradient[1] = (energy - power) * precision;
            -power * parameters[1].ln() - energy
        })
    }

    fn variables(&self) -> Vec<String> {
        ["mu", "sigma2", "sigma", "y_next"].map(String::from).into()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, random: Option<&mut Random>) {
        match random {
            Some(random) => random.fill_normal(variables.column_mut(3)),
            None => variables.column_mut(3).fill(0.0),
        }
        Self::derive_rows(parameters, variables);
    }

    fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        let mut init = init.clone();
        // The square keeps its sign, so that a negative sigma is refused as outside the support.
        if let Some(sigma) = init.shift_remove("sigma") {
            init.entry("sigma2".into()).or_insert(sigma * sigma.abs());
        }
        set_by_name(&self.parameters, &init, parameters)
    }

    fn gibbs(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(FromVariates { model: self, df: self.gibbs_df(), rows: Self::gibbs_rows, variates: Vec::new() }))
    }

    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Ok(Box::new(FromVariates { model: self, df: self.posterior.nu, rows: Self::exact_rows, variates: Vec::new() }))
    }

    fn marginal(&self, variable: usize) -> Option<Marginal> {
        let Updated { mean, kappa, nu, squares } = self.posterior;
        let t = |share: f64| Marginal::StudentT { df: nu, location: mean, scale: (share * squares / nu).sqrt() };
        let variance = |power| Marginal::InverseGamma { shape: nu / 2.0, scale: squares / 2.0, power };
        [t(1.0 / kappa), variance(1.0), variance(0.5), t(1.0 + 1.0 / kappa)].into_iter().nth(variable)
    }

    fn data(&self) -> String {
        serde_json::json!({ "N": self.observations.y.len(), "y": self.observations.y }).to_string()
    }
}

/// A kernel that turns a standard normal and a χ² into each row.
struct FromVariates<'a> {
    model: &'a Normal,
    df: f64,
    rows: fn(&Normal, f64, &[f64], &[f64], &mut Columns),
    variates: Vec<f64>,
}

impl Kernel for FromVariates<'_> {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        self.advance(chain, &mut Block::new(2, 1));
        Transition::MOVED
    }

    fn advance(&mut self, chain: &mut Chain, block: &mut Block) {
        let rows = block.positions.rows();
        self.variates.resize(2 * rows, 0.0);
        let (normals, chi_squares) = self.variates.split_at_mut(rows);
        chain.random.fill_normal(normals);
        chain.random.fill_gamma(self.df / 2.0, chi_squares);
        chi_squares.iter_mut().for_each(|gamma| *gamma *= 2.0);
        (self.rows)(self.model, chain.position[1], normals, chi_squares, &mut block.positions);
        block.all_moved(&mut chain.position);
    }
}
