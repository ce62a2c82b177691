//! The `posteriordb` kind of model: the posteriors of a checkout, each a Stan program with data and reference draws.

use std::env::var_os;
use std::fs;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::engine::Engine;
use super::kind::{self, Input};
use crate::formats::names::fits_glob;
use crate::model::{Context, Planned};
use crate::support::error::{Error, Result};

/// Posteriors from a checkout of posteriordb, a model for each. They need stanli or CmdStan.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The checkout; by default $POSTERIORDB.
    #[serde(default, skip_serializing)]
    pub path: Option<PathBuf>,
    /// A posterior's name, a glob such as "earnings-*", or a list of them.
    pub posterior_name: Patterns,
    /// What runs the programs: auto (stanli if it is found and takes the program, else CmdStan), stanli or cmdstan.
    #[serde(default, skip_serializing)]
    pub engine: Option<Engine>,
    /// Whether generated quantities are reported and judged too.
    #[serde(default)]
    pub generated_quantities: bool,
}

/// Names or globs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a name, a glob, or a list of them")]
pub enum Patterns {
    /// One.
    One(String),
    /// Several.
    Several(Vec<String>),
}

/// A file in `posteriors/`.
#[derive(Deserialize)]
struct Posterior {
    model_name: String,
    data_name: String,
    reference_posterior_name: Option<String>,
}

/// The names of the posteriors that `options` select, in the order of their patterns and then of the alphabet.
pub fn select(options: &Options, context: &mut Context) -> Result<Vec<String>> {
    let folder = context.folder().join(database(options, context)?).join("posteriors");
    let files = fs::read_dir(&folder).map_err(|cause| Error::io("read", &folder, cause))?;
    let name = |file: fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_string());
    let mut all = Vec::from_iter(files.flatten().filter_map(name).filter(|name| !name.starts_with('.')));
    all.sort_unstable();
    let patterns = match &options.posterior_name {
        Patterns::One(pattern) => std::slice::from_ref(pattern),
        Patterns::Several(patterns) => patterns,
    };
    let mut selected = IndexSet::new();
    for pattern in patterns {
        let mut matching = all.iter().filter(|name| fits_glob(pattern, name)).peekable();
        matching.peek().ok_or_else(|| Error::unknown("posterior", pattern, &all).at("posterior_name"))?;
        selected.extend(matching.cloned());
    }
    if selected.is_empty() {
        return Err(Error::new("the list is empty").fix("name a posterior, or give \"*\"").at("posterior_name"));
    }
    Ok(selected.into_iter().collect())
}

/// Plans one of the posteriors that [`select`] gave. If it does not load, its runs fail, and the study goes on.
pub fn build(options: &Options, context: &mut Context) -> Result<Planned> {
    let Patterns::One(name) = &options.posterior_name else { unreachable!("a list is expanded first") };
    let database = database(options, context)?;
    if context.may_execute() {
        options.engine.unwrap_or_default().require(context)?;
    }
    Ok(plan(&database, name, options, context).unwrap_or_else(|error| {
        let error = Error::new(format!("the model does not load: {error}"));
        if !context.may_execute() {
            context.add_note(error.to_string());
        }
        kind::unknown().failing(error)
    }))
}

fn plan(database: &Path, name: &str, options: &Options, context: &mut Context) -> Result<Planned> {
    let root = context.folder().join(database);
    let posterior: Posterior = read(&root.join(format!("posteriors/{name}.json")))?;
    let stated =
        |info: String, pointer| read::<Value>(&root.join(info)).ok()?.pointer(pointer)?.as_str().map(String::from);
    let zipped_or_not = |file: String| database.join(if root.join(&file).is_file() { file } else { file + ".zip" });
    let Posterior { model_name: model, data_name: data, reference_posterior_name } = posterior;
    let program = stated(format!("models/info/{model}.info.json"), "/model_implementations/stan/model_code");
    let program = database.join(program.unwrap_or(format!("models/stan/{model}.stan")));
    let data = stated(format!("data/info/{data}.info.json"), "/data_file").unwrap_or(format!("data/data/{data}.json"));
    let data = context.compiled_input(&zipped_or_not(data))?;
    context.depend_on_file(data.clone());

    let Options { engine, generated_quantities, .. } = *options;
    let stan = kind::Options { program: Some(program), engine, generated_quantities, ..kind::Options::default() };
    let mut planned = kind::plan(&stan, Input::File(data), context)?;
    if planned.has_shape() && planned.dimension == 0 {
        return Err(Error::new("it has no parameters"));
    }
    let draws = |name| zipped_or_not(format!("reference_posteriors/draws/draws/{name}.json"));
    planned.reference_draws = reference_posterior_name.map(|name| context.folder().join(draws(name)));
    Ok(planned)
}

/// The folder that holds `posteriors`, from the study's folder.
fn database(options: &Options, context: &Context) -> Result<PathBuf> {
    let from_environment = || std::path::absolute(var_os("POSTERIORDB")?).ok();
    let checkout =
        options.path.clone().or_else(from_environment).ok_or_else(|| {
            Error::new("there is no checkout of posteriordb").fix("give its `path`, or set POSTERIORDB")
        })?;
    let holds_posteriors = |folder: &PathBuf| context.folder().join(folder).join("posteriors").is_dir();
    [checkout.join("posterior_database"), checkout.clone()].into_iter().find(holds_posteriors).ok_or_else(|| {
        let error = Error::new(format!("{} has no posterior_database/posteriors", checkout.display()));
        error.fix("give a checkout of posteriordb").at(if options.path.is_some() { "path" } else { "$POSTERIORDB" })
    })
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = fs::read_to_string(path).map_err(|cause| Error::io("read", path, cause))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| Error::io("read", path, cause))
}
