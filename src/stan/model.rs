//! Any Stan program, compiled into a library that chains call from their threads.

use std::fs;
use std::path::{Path, PathBuf};

use rand::Rng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::library::{Instance, Through};
use super::program::StanProgram;
use super::toolchain::{self, Product, Toolchain};
use crate::draws::Columns;
use crate::formats::names::canonical;
use crate::model::{Context, Density, Description, Inverse, Model, Need, Parameter, Planned, Point, set_by_name};
use crate::random::{Random, Seed};
use crate::support::error::{Error, Result};
use crate::support::files::write_atomically;

/// A Stan program and its data. It needs CmdStan, unless it is given as a built library.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A `.stan` file. Give this or `library`.
    #[serde(skip_serializing)]
    pub program: Option<PathBuf>,
    /// A BridgeStan library that was built with STAN_THREADS=true.
    #[serde(skip_serializing)]
    pub library: Option<PathBuf>,
    /// A file in Stan's JSON format, or the same object written in place.
    #[serde(skip_serializing_if = "is_file")]
    pub data: Option<Data>,
    /// Whether generated quantities are reported and judged too.
    pub generated_quantities: bool,
    /// Whether to compile with stanc's --O1, which speeds up vectorised programs and has broken a few.
    pub optimize: bool,
}

/// A Stan program's data.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the path of a JSON file, or an object")]
pub enum Data {
    /// A file in Stan's JSON format.
    File(PathBuf),
    /// The values by name.
    Values(Map<String, Value>),
}

fn is_file(data: &Option<Data>) -> bool {
    matches!(data, Some(Data::File(_)))
}

/// The posterior of a Stan program, in Stan's unconstrained coordinates.
pub struct Stan {
    pub(super) program: Option<StanProgram>,
    data: String,
    instance: Instance,
    reported: Through,
    names: Names,
    parameters: Vec<Parameter>,
}

/// What a loaded program says of itself. It is cached, so that planning need not run any of its code.
#[derive(Default, Serialize, Deserialize)]
struct Names {
    free: Vec<String>,
    /// The parameters, then the other variables that are reported.
    variables: Vec<String>,
    parameter_count: usize,
}

/// Compiles and loads the program, if programs may be run.
pub fn build(options: &Options, context: &mut Context) -> Result<Planned> {
    let data = read_data(options.data.as_ref(), context).map_err(|error| error.at("data"))?;
    let (program, path, code) = match (&options.program, &options.library) {
        (Some(path), None) => {
            let (program, path) = compile(path, options.optimize, context).map_err(|error| error.at("program"))?;
            (Some(program), path.clone(), path.display().to_string())
        }
        (None, Some(path)) => {
            let file = context.compiled_input(path).map_err(|error| error.at("library"))?;
            (None, std::path::absolute(file.path).map_err(Error::new)?, file.content.to_string())
        }
        (None, None) => return Err(Error::new("there is no program").fix("give `program`, a .stan file, or `library`")),
        (Some(_), Some(_)) => return Err(Error::new("both `program` and `library` are given").fix("remove one")),
    };
    let reported =
        if options.generated_quantities { Through::GeneratedQuantities } else { Through::TransformedParameters };
    let saved = toolchain::cached(&format!("{code} {reported:?} {data}"), "names");
    let lacks = &[Need::ConstrainedSpace, Need::Conditionals, Need::ExactDraws];
    if !context.may_execute() {
        return Ok(Planned { lacks, ..outline(&saved, context) });
    }
    let instance = Instance::load(&path, &data, toolchain::DATA_SEED)?;
    let names = Names::of(&instance, reported, &saved);
    let parameters = names.free.iter().map(Parameter::real).collect();
    Ok(Planned { lacks, ..Planned::loaded(Stan { program, data, instance, reported, names, parameters }) })
}

/// What is known of a program without loading it, from the names that an earlier run `saved`.
fn outline(saved: &Path, context: &mut Context) -> Planned {
    let names: Names = fs::read(saved).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    if names.free.is_empty() {
        let unknown = "Its dimensions, variables, memory and run ids are not known until `run` has built the program.";
        context.describe(Description { notes: vec![unknown.into()], ..Description::default() });
    }
    Planned {
        dimension: names.free.len(),
        settable: names.settable(),
        variables: names.variables,
        lacks: &[],
        model: None,
    }
}

fn compile(path: &Path, is_optimized: bool, context: &mut Context) -> Result<(StanProgram, PathBuf)> {
    let product = Product { is_library: true, is_optimized };
    let (program, cmdstan) = (StanProgram::read(path, context)?, Toolchain::find(context)?);
    if context.may_execute() {
        cmdstan.build(&program, product, |message| context.announce(message))?;
    }
    let path = cmdstan.path(&program, product);
    Ok((program, path))
}

/// The data as text, for Stan to parse: its JSON has `NaN` and `Inf`.
fn read_data(data: Option<&Data>, context: &mut Context) -> Result<String> {
    match data {
        None => Ok("{}".into()),
        Some(Data::Values(values)) => serde_json::to_string(values).map_err(Error::new),
        Some(Data::File(path)) => {
            let path = context.input(path)?;
            let text = fs::read_to_string(&path).map_err(|cause| Error::io("read", &path, cause))?;
            match text.trim_start_matches('\u{feff}').trim() {
                text if text.starts_with('{') => Ok(text.into()),
                _ => Err(Error::new("this is not a JSON object").fix("save it in Stan's JSON format").in_file(path)),
            }
        }
    }
}

impl Names {
    /// The parameters as the program declares them.
    fn settable(&self) -> Vec<Parameter> {
        self.variables.iter().take(self.parameter_count).map(Parameter::real).collect()
    }

    /// Asks `instance`, and saves the answer at `path`.
    fn of(instance: &Instance, reported: Through, path: &Path) -> Self {
        let split = |names: String| names.split_terminator(',').map(canonical).collect();
        let names = Self {
            free: split(instance.free_names()),
            variables: split(instance.names(reported)),
            parameter_count: instance.count(Through::Parameters),
        };
        // Only `plan` reads this, and it can do without.
        if !path.exists() && path.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok()) {
            let _ = write_atomically(path, |file| Ok(serde_json::to_writer(file, &names)?));
        }
        names
    }
}

struct Evaluator<'a> {
    instance: &'a Instance,
    rejection: Option<String>,
}

impl Evaluator<'_> {
    fn settle(&mut self, outcome: Result<f64, String>) -> f64 {
        outcome.map_err(|message| self.rejection = Some(message)).unwrap_or(f64::NEG_INFINITY)
    }
}

impl Density for Evaluator<'_> {
    fn log_density(&mut self, position: &[f64], _: &mut [f64]) -> f64 {
        self.settle(self.instance.log_density(position))
    }

    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self.settle(self.instance.gradient(position, gradient))
    }

    fn rejection(&self) -> Option<&str> {
        self.rejection.as_deref()
    }
}

impl Model for Stan {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(Evaluator { instance: &self.instance, rejection: None })
    }

    fn variables(&self) -> Vec<String> {
        self.names.variables.clone()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, random: Option<&mut Random>) {
        let mut generator = self.instance.generator(random.map_or(1, |random| random.rng().next_u32()));
        let (mut position, mut values) = (vec![0.0; parameters.columns()], vec![0.0; variables.columns()]);
        for row in 0..parameters.rows() {
            parameters.get_row(row, &mut position);
            if generator.constrain(self.reported, &position, &mut values).is_err() {
                // A draw stands even if its generated quantities reject.
                values.fill(f64::NAN);
                let _ = generator.constrain(Through::TransformedParameters, &position, &mut values);
            }
            variables.set_row(row, &values);
        }
    }

    fn derives_off_the_clock(&self) -> bool {
        true
    }

    fn inverse(&self) -> Option<Inverse<'_>> {
        let map = |values: Columns| {
            let mut positions = Columns::zeros(self.parameters.len(), values.rows());
            let (mut row_values, mut position) = (vec![0.0; values.columns()], vec![0.0; positions.columns()]);
            for row in 0..values.rows() {
                values.get_row(row, &mut row_values);
                self.instance.unconstrain(&row_values, &mut position).map_err(Error::new)?;
                positions.set_row(row, &position);
            }
            Ok(positions)
        };
        self.is_one_to_one().then(|| Inverse::of_first(self.names.parameter_count, map))
    }

    fn apply_init(&self, init: &Point, position: &mut [f64]) -> Result<()> {
        let (named, instance) = (self.names.settable(), &self.instance);
        let mut values = vec![0.0; named.len()];
        let refused = |message| Error::new(format!("Stan refused the start: {message}"));
        instance.generator(1).constrain(Through::Parameters, position, &mut values).map_err(refused)?;
        set_by_name(&named, init, &mut values)?;
        instance.unconstrain(&values, position).map_err(refused)?;
        match position.iter().zip(&self.names.free).find(|(value, _)| !value.is_finite()) {
            Some((_, name)) => {
                Err(Error::new(format!("`{name}` is on the edge of its support")).fix("start inside it"))
            }
            None => Ok(()),
        }
    }

    fn data(&self) -> String {
        self.data.clone()
    }
}

impl Stan {
    /// Whether the parameters determine the unconstrained point. A `unit_vector` does not say how long it was.
    fn is_one_to_one(&self) -> bool {
        let mut random = Random::new(Seed::new(1), 0);
        let position: Vec<f64> = self.parameters.iter().map(|_| random.uniform() - 0.5).collect();
        let (mut values, mut back) = (vec![0.0; self.names.parameter_count], position.clone());
        let round_trip = self.instance.generator(1).constrain(Through::Parameters, &position, &mut values);
        round_trip.and_then(|()| self.instance.unconstrain(&values, &mut back)).is_ok()
            && position.iter().zip(back).all(|(there, back)| (there - back).abs() < 1e-4)
    }
}
