//! The `stan` kind of model: from an entry to a planned model, with or without running anything.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::engine::{self, Built, Chosen, Engine, Request};
use super::library::Through;
use super::loaded::{Loaded, Names};
use super::model::Stan;
use super::program::StanProgram;
use super::{data, toolchain};
use crate::model::{Context, Description, Need, OnDemand, Planned};
use crate::support::crash::Suspect;
use crate::support::error::{Error, Result};
use crate::support::files::{Snapshot, write_atomically};

const LACKS: &[Need] = &[Need::ConstrainedSpace, Need::Conditionals, Need::ExactDraws];

/// A Stan program and its data. It needs stanli or CmdStan, unless it is given as a built library.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// A `.stan` file. Give this or `library`.
    #[serde(skip_serializing)]
    pub program: Option<PathBuf>,
    /// A library that BridgeStan 2.7 or later built with STAN_THREADS=true.
    #[serde(skip_serializing)]
    pub library: Option<PathBuf>,
    /// A file in Stan's JSON format, or the same object written in place.
    #[serde(skip_serializing_if = "is_file")]
    pub data: Option<Data>,
    /// What runs the program: auto (stanli if it is found and takes the program, else CmdStan), stanli or cmdstan.
    #[serde(skip_serializing)]
    pub engine: Option<Engine>,
    /// Whether generated quantities are reported and judged too.
    pub generated_quantities: bool,
    /// Whether CmdStan compiles with stanc's --O1, which speeds up vectorised programs and has broken a few.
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

/// Where a model's data are.
pub enum Input {
    /// In memory, where the model then stays too.
    Text(String),
    /// In a file that is read whenever the model is needed.
    File(Snapshot),
}

impl Input {
    fn read(&self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File(file) => data::read(&file.path),
        }
    }

    fn hash(&self) -> blake3::Hash {
        match self {
            Self::Text(text) => blake3::hash(text.as_bytes()),
            Self::File(file) => file.content,
        }
    }
}

/// What was learnt when a program was last loaded. It is cached, so that planning need not run any code.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Outline {
    names: Names,
    chosen: Chosen,
}

/// Loads the program, if programs may be run.
pub fn build(options: &Options, context: &mut Context) -> Result<Planned> {
    let data = match &options.data {
        None => Ok("{}".into()),
        Some(Data::Values(values)) => serde_json::to_string(values).map_err(Error::new),
        Some(Data::File(path)) => context.input(path).and_then(|path| data::read(&path)),
    };
    plan(options, Input::Text(data.map_err(|error| error.at("data"))?), context)
}

/// As [`build`], with `data` in place of the options' own.
pub fn plan(options: &Options, data: Input, context: &mut Context) -> Result<Planned> {
    let (program, library, content) = match (&options.program, &options.library) {
        (Some(path), None) => {
            let program = StanProgram::read(path, context).map_err(|error| error.at("program"))?;
            (Some(program.clone()), PathBuf::new(), program.content)
        }
        (None, Some(_)) if options.engine.is_some_and(|engine| engine != Engine::Auto) => {
            return Err(Error::new("a `library` is its own engine").fix("remove this, or give `program`").at("engine"));
        }
        (None, Some(path)) => {
            let file = context.compiled_input(path).map_err(|error| error.at("library"))?;
            (None, std::path::absolute(file.path).map_err(Error::new)?, file.content)
        }
        (None, None) => return Err(Error::new("there is no program").fix("give `program`, a .stan file, or `library`")),
        (Some(_), Some(_)) => return Err(Error::new("both `program` and `library` are given").fix("remove one")),
    };
    let reported =
        if options.generated_quantities { Through::GeneratedQuantities } else { Through::TransformedParameters };
    let (engine, is_optimized) = (options.engine.unwrap_or_default(), options.optimize);
    let identity = format!("{content} {} {reported:?} {engine:?} {is_optimized}", data.hash());
    let (saved, suspect) = (toolchain::cached(&identity, "outline"), &Suspect::new(&identity));
    let request = program.as_ref().map(|program| Request { program, engine, is_optimized, reported, suspect });
    let last: Option<Outline> = fs::read(&saved).ok().and_then(|text| serde_json::from_slice(&text).ok());

    if !context.may_execute() || suspect.has_crashed() {
        request.map_or(Ok(()), |request| request.declare(last.as_ref().map(|last| &last.chosen), context))?;
        let crash = Error::new("the model's compiled code crashed, with a segmentation fault or an abort")
            .fix("try the other `engine`, or leave `optimize` off");
        let planned = unloaded(last, context);
        return Ok(if suspect.has_crashed() { planned.failing(crash) } else { planned });
    }
    let Built { code, loaded, chosen } = match request {
        Some(request) => request.build(&data.read()?, context)?,
        None => engine::load_library(library, None, &data.read()?, reported, suspect)?,
    };
    let outline = Outline { names: loaded.names(), chosen };
    if last.as_ref() != Some(&outline) {
        outline.save(&saved);
    }
    context.describe(outline.chosen.description());
    let is_one_to_one = loaded.is_one_to_one(&outline.names);
    let loaded = match data {
        Input::Text(_) => {
            let loaded = Arc::new(loaded);
            OnDemand::new(move || Ok(loaded.clone()))
        }
        Input::File(file) => {
            let code = code.clone();
            OnDemand::new(move || Ok(Arc::new(Loaded::new(&code, &data::read(&file.path)?)?)))
        }
    };
    let model = Stan::new(program, code, loaded.clone(), outline.names, is_one_to_one);
    Ok(Planned { lacks: LACKS, ..Planned::loaded(model) }.resting_on(loaded))
}

/// What is known of a program without loading it.
pub(super) fn unknown() -> Planned {
    Planned { lacks: LACKS, ..Planned::default() }
}

fn unloaded(last: Option<Outline>, context: &mut Context) -> Planned {
    let Some(Outline { names, chosen }) = last else {
        let note = "Its dimensions, variables, memory and run ids are not known until `run` has built the program.";
        let notes = Vec::from_iter((!context.may_execute()).then(|| note.into()));
        context.describe(Description { notes, ..Description::default() });
        return unknown();
    };
    context.describe(chosen.description());
    Planned { dimension: names.free.len(), settable: names.settable(), variables: names.variables, ..unknown() }
}

impl Outline {
    /// Nothing that runs needs the saved copy, so a cache that cannot be written is no error.
    fn save(&self, path: &Path) {
        if path.parent().is_some_and(|folder| fs::create_dir_all(folder).is_ok()) {
            let _ = write_atomically(path, |file| Ok(serde_json::to_writer(file, self)?));
        }
    }
}

impl Chosen {
    fn description(&self) -> Description {
        Description { engine: self.name.clone(), notes: Vec::from_iter(self.note.clone()), ..Description::default() }
    }
}
