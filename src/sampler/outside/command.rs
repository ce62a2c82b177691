//! Any program as a sampler: a process for each chain, or one for all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Exchange, sources, start, template, use_reported};
use crate::model::{Context, Model, Space};
use crate::sampler::{ChainStats, Coupling, Job, Sampled, Sampler};
use crate::support::clock::Seconds;
use crate::support::error::{Error, Result};
use crate::support::process;
use crate::support::text::significant;

const PLACEHOLDERS: [&str; 12] =
    ["seed", "chain", "chains", "warmup", "draws", "thin", "model", "data", "init", "output", "stats", "library"];
/// No chain takes thirty years, or this many evaluations.
const MOST_SECONDS: f64 = 1e9;
const MOST_EVALUATIONS: f64 = 1e13;

/// Another program, run for each chain or for all, without a shell, in the study file's folder.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Options {
    /// The program and its arguments, with {seed}, {chain}, {chains}, {warmup}, {draws}, {thin}, {model}, {data},
    /// {init}, {output}, {stats} and {library} filled in.
    pub command: Vec<String>,
    /// Values for placeholders of your own, which can be swept.
    #[serde(default)]
    pub params: BTreeMap<String, Value>,
    /// 1, or "all" if one process writes all of a run's chains, with a chain column. By default 1, but all for an ensemble.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chains_per_process: Option<ChainsPerProcess>,
    /// Whether the chains of a run are walkers that depend on each other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ensemble: bool,
}

/// How many chains a process writes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected 1 or \"all\"")]
pub enum ChainsPerProcess {
    /// Only 1 is allowed.
    Count(usize),
    /// Only "all" is allowed.
    Word(String),
}

impl ChainsPerProcess {
    /// The coupling that this key, if it is `given`, and `ensemble` state.
    pub fn coupling(given: Option<&Self>, ensemble: bool) -> Result<Coupling> {
        let takes_all = match given {
            None => ensemble,
            Some(Self::Count(1)) => false,
            Some(Self::Word(word)) if word == "all" => true,
            Some(_) => return Err(Error::new("a process writes one chain or all").fix("give 1 or \"all\"")),
        };
        match (takes_all, ensemble) {
            (false, false) => Ok(Coupling::Separate),
            (true, false) => Ok(Coupling::Together),
            (true, true) => Ok(Coupling::Ensemble),
            (false, true) => Err(Error::new("the walkers of an ensemble share a process").fix("give \"all\"")),
        }
    }
}

/// A command whose placeholders are all known.
#[derive(Debug)]
pub struct OutsideCommand {
    options: Options,
    folder: PathBuf,
    coupling: Coupling,
    /// The standard placeholders that it has.
    used: BTreeSet<String>,
}

/// Checks the command, and makes the files that it names part of its identity.
pub fn build(options: &Options, context: &mut Context) -> Result<OutsideCommand> {
    // Few commands need {library} or {chains}, so a value of the user's own may have such a name.
    let is_taken = |name: &str| !["library", "chains"].contains(&name) && PLACEHOLDERS.contains(&name);
    if let Some(name) = options.params.keys().find(|name| is_taken(name) || !template::is_name(name)) {
        let fix = "use letters, digits and `_`, and none of the standard placeholders' names";
        return Err(Error::new("this cannot name a placeholder").fix(fix).at(name).at("params"));
    }
    let folder = std::path::absolute(Path::new(".").join(context.folder())).map_err(Error::new)?;
    let coupling = ChainsPerProcess::coupling(options.chains_per_process.as_ref(), options.ensemble)
        .map_err(|error| error.at("chains_per_process"))?;
    let (mut command, mut used) =
        (OutsideCommand { options: options.clone(), folder, coupling, used: BTreeSet::new() }, BTreeSet::new());
    let arguments = command.arguments(|name| {
        used.insert(name.to_string());
        format!("{{{name}}}")
    })?;
    let name = arguments.first().ok_or_else(|| Error::new("the list is empty").fix("name a program").at("command"))?;
    // A name with a placeholder is known only once the model is.
    if !name.contains('{') {
        command.program(name).map_err(|error| error.at("command"))?;
    }
    for file in sources::named(&arguments, &command.folder) {
        context.input_in_place(file).map_err(|error| error.at("command"))?;
    }
    command.declare_sources(&arguments, context)?;
    command.used = used;
    Ok(command)
}

impl OutsideCommand {
    /// The program and its arguments, with the `standard` placeholders and the entry's own filled in.
    fn arguments(&self, mut standard: impl FnMut(&str) -> String) -> Result<Vec<String>> {
        let Options { command, params, .. } = &self.options;
        let mut value = |name: &str| match params.get(name) {
            Some(Value::String(text)) => Some(text.clone()),
            Some(other) => Some(other.to_string()),
            None => PLACEHOLDERS.contains(&name).then(|| standard(name)),
        };
        let unknown = |name: &str, index: usize| {
            let known = PLACEHOLDERS.into_iter().chain(params.keys().map(String::as_str));
            let fix = format!("for the text itself, write {{{{{name}}}}}");
            Error::new(Error::unknown("placeholder", name, known)).fix(fix).at(format!("command[{index}]"))
        };
        let fill =
            |(index, text): (usize, &String)| template::fill(text, &mut value).map_err(|name| unknown(name, index));
        command.iter().enumerate().map(fill).collect()
    }

    fn program(&self, name: &str) -> Result<PathBuf> {
        process::find(name, &self.folder).ok_or_else(|| {
            Error::new(format!("the program `{name}` was not found")).fix(match self.folder.join(name).is_file() {
                true if name.contains('/') => "make the file executable, or put its interpreter before it",
                true => "write ./ before the name of a file in the study's folder",
                false if name.contains(' ') => "there is no shell, so give each argument as an item of the list",
                false => "install it, or give its path",
            })
        })
    }

    /// Makes runs depend on the program that `arguments` start, the files that they name, and what those import.
    fn declare_sources(&self, arguments: &[String], context: &mut Context) -> Result<()> {
        let named = sources::named(arguments, &self.folder).into_iter().map(|name| self.folder.join(name));
        let mut files = Vec::from_iter(self.program(&arguments[0]).into_iter().chain(named));
        let imported =
            context.shared(format!("{arguments:?}"), |_| Ok(sources::imported(arguments, &files, &self.folder)))?;
        files.extend(imported.iter().cloned());
        // A shell takes a carriage return for part of a command, and so does the `#!` line of a program.
        let is_shell =
            Path::new(&arguments[0]).file_name().is_some_and(|name| name.as_encoded_bytes().ends_with(b"sh"));
        for (index, path) in files.iter().enumerate() {
            let file = context.snapshot(path).map_err(|error| error.at("command"))?;
            if index == 0 || (is_shell && path.extension().is_none_or(|extension| extension == "sh")) {
                context.depend_on(file.bytes.as_bytes());
            }
            context.depend_on_file(file);
        }
        Ok(())
    }

    /// Runs `jobs` in one process.
    fn run(&self, jobs: &[Job]) -> Result<Vec<Sampled>> {
        let (exchange, job) = (Exchange::new(jobs)?, &jobs[0]);
        let library = job.model.library().filter(|_| self.used.contains("library"));
        if self.used.contains("data") {
            let data = job.model.data();
            exchange.write("data.json", &library.map(|library| library.data(&data)).unwrap_or(data))?;
        }
        if self.used.contains("init") {
            let starts = jobs.iter().map(|job| start(job, self.space())).collect::<Result<Vec<_>>>()?;
            let init = if self.coupling == Coupling::Separate { json!(starts[0]) } else { json!(starts) };
            exchange.write("init.json", &init.to_string())?;
        }
        let arguments = self.arguments(|name| match name {
            "seed" => job.seed.for_program(job.chain).to_string(),
            "chain" => (job.chain + 1).to_string(),
            "chains" => jobs.len().to_string(),
            "warmup" => job.lengths.warmup().to_string(),
            "draws" => job.lengths.draws.to_string(),
            "thin" => job.lengths.thin.to_string(),
            "model" => job.model_name.into(),
            "library" => library.map(|library| library.path.display().to_string()).unwrap_or_default(),
            "output" => exchange.output().display().to_string(),
            file => exchange.path(&format!("{file}.json")).display().to_string(),
        })?;
        let mut command = std::process::Command::new(self.program(&arguments[0])?);
        if let Some(runtime) = library.and_then(|library| library.runtime) {
            let mut preloaded = runtime.as_os_str().to_owned();
            preloaded.extend(std::env::var_os("LD_PRELOAD").into_iter().flat_map(|others| [":".into(), others]));
            command.env("LD_PRELOAD", preloaded);
        }
        let mut output = exchange.sample(command.args(&arguments[1..]).current_dir(&self.folder), |_| Ok(None))?;
        if output.has_walkers && self.coupling != Coupling::Ensemble {
            return Err(
                Error::new("the program wrote walkers, which depend on each other").fix("set \"ensemble\": true")
            );
        }
        if let Ok(text) = std::fs::read(exchange.path("stats.json")) {
            let report: Report = serde_json::from_slice(&text).map_err(|cause| Error::new(cause).at("{stats}"))?;
            report.apply(&mut output.costs, job.lengths.warmup() > 0)?;
        }
        Ok(output.into_chains())
    }
}

impl Sampler for OutsideCommand {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        Ok(self.run(std::slice::from_ref(job))?.remove(0))
    }

    fn sample_together(&self, jobs: &[Job]) -> Result<Vec<Sampled>> {
        if self.coupling == Coupling::Separate {
            jobs.iter().map(|job| self.sample(job)).collect()
        } else {
            self.run(jobs)
        }
    }

    fn coupling(&self) -> Coupling {
        self.coupling
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        if self.used.contains("library") && model.library().is_none() {
            return Err(Error::new("the command has {library}, and the model is not a Stan program"));
        }
        Ok(())
    }

    fn space(&self) -> Space {
        Space::Constrained
    }

    fn takes_lengths(&self) -> bool {
        self.used.contains("draws")
    }

    fn is_outside(&self) -> bool {
        true
    }

    fn declare(&self, model_name: &str, chains: usize, context: &mut Context) -> Result<()> {
        let (by_model, by_chain) = (self.used.contains("model"), self.used.contains("chain"));
        if by_model {
            context.depend_on(model_name);
        }
        let processes = if self.coupling == Coupling::Separate { chains } else { 1 };
        (1..=if by_chain { processes } else { usize::from(by_model) }).try_for_each(|chain| {
            let arguments = self.arguments(|name| match name {
                "model" => model_name.into(),
                "chain" => chain.to_string(),
                _ => format!("{{{name}}}"),
            });
            self.declare_sources(&arguments?, context)
        })
    }
}

/// What a program says of itself in `{stats}`. Counts are floats, as R writes 1e+05.
#[derive(Deserialize)]
struct Report {
    warmup_seconds: Option<f64>,
    sampling_seconds: Option<f64>,
    density_evaluations: Option<f64>,
    gradient_evaluations: Option<f64>,
    sampling_gradient_evaluations: Option<f64>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl Report {
    fn apply(self, stats: &mut ChainStats, has_warmup: bool) -> Result<()> {
        let Self { warmup_seconds, sampling_seconds, density_evaluations, gradient_evaluations, .. } = self;
        let Self { sampling_gradient_evaluations, others, .. } = self;
        let values = [
            ("warmup_seconds", warmup_seconds, MOST_SECONDS),
            ("sampling_seconds", sampling_seconds, MOST_SECONDS),
            ("density_evaluations", density_evaluations, MOST_EVALUATIONS),
            ("gradient_evaluations", gradient_evaluations, MOST_EVALUATIONS),
            (
                "sampling_gradient_evaluations",
                sampling_gradient_evaluations,
                gradient_evaluations.unwrap_or(MOST_EVALUATIONS),
            ),
        ];
        for (key, value, most) in values {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                let trouble = if value < 0.0 { "negative" } else { "too large to be true" };
                return Err(Error::new(format!("{} is {trouble}", significant(value, 3))).at(key).at("{stats}"));
            }
        }
        stats.notes.extend(others.keys().map(|key| format!("{{stats}} has the unknown key `{key}`, which is ignored")));
        stats.has_reported_counts =
            density_evaluations.or(gradient_evaluations).or(sampling_gradient_evaluations).is_some();
        stats.sampling_gradient_evaluations =
            sampling_gradient_evaluations.map(|count| count as u64).or(stats.sampling_gradient_evaluations);
        stats.gradient_evaluations = gradient_evaluations.map(|count| count as u64).or(stats.gradient_evaluations);
        // A gradient counts as a density too.
        stats.density_evaluations = density_evaluations.map(|count| count as u64).max(stats.gradient_evaluations);
        let seconds = |time: f64| Seconds { cpu: time, wall: time };
        if let Some(sampling) = sampling_seconds {
            use_reported(stats, warmup_seconds.map(seconds), seconds(sampling));
        }
        stats.notes.extend(match (warmup_seconds, sampling_seconds) {
            (None, Some(_)) if has_warmup => Some("`sampling_seconds` is taken to include the warm-up".into()),
            (Some(_), None) => Some("`warmup_seconds` is ignored without `sampling_seconds`".into()),
            _ => None,
        });
        Ok(())
    }
}
