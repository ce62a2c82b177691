//! The arguments that `run`, `plan` and `submit` share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::output::tell;
use crate::plan::Plan;
use crate::run::Options;
use crate::study::Registry;
use crate::support::error::{Error, Result};

/// The study files that are looked for when none is named.
pub const USUAL_NAMES: [&str; 2] = ["study.json", "study.toml"];

#[derive(clap::Args)]
pub struct StudyFile {
    /// The study file, JSON or TOML [default: study.json, or else study.toml]
    study: Option<PathBuf>,
}

impl StudyFile {
    pub fn path(&self) -> &Path {
        self.study.as_deref().unwrap_or_else(|| usual_study())
    }

    /// Reads and plans the study. Building its models runs programs only if it `may_execute`.
    pub fn plan(&self, registry: &Registry, may_execute: bool) -> Result<Plan> {
        if is_stan_program(self.path()) {
            let tune = format!("mcmcbench tune {} --data FILE --budget 1m", self.path().display());
            let fix = format!("`{tune}` finds its best setting; to race your own, name it in a study");
            return Err(Error::new("this is a Stan program, not a study").fix(fix).in_file(self.path()));
        }
        Plan::load(self.path(), registry, may_execute.then_some(tell))
    }
}

/// The study file that is meant when none is named.
pub fn usual_study() -> &'static Path {
    let usual = USUAL_NAMES.map(Path::new);
    usual.into_iter().find(|path| path.exists()).unwrap_or(usual[0])
}

pub fn is_stan_program(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("stan"))
}

pub fn default_folder(plan: &Plan) -> PathBuf {
    folder_for(&plan.manifest().name)
}

/// `results/NAME`.
pub fn folder_for(name: &str) -> PathBuf {
    Path::new("results").join(crate::support::files::file_name(name))
}

#[derive(clap::Args)]
pub struct Resources {
    /// Threads to use [default: what Slurm allots, or else all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Memory that runs may take together, such as 500MB or 16G [default: 3/4 of what is allowed]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory: Option<f64>,
}

impl Resources {
    /// The same choices as arguments for `run`.
    pub fn arguments(&self) -> Vec<String> {
        let threads = self.threads.map(|threads| format!("--threads={threads}"));
        threads.into_iter().chain(self.memory.map(|memory| format!("--memory={memory}"))).collect()
    }

    pub fn options(&self) -> Options {
        let defaults = Options::default();
        Options { threads: super::threads(self.threads), memory: self.memory.unwrap_or(defaults.memory), ..defaults }
    }
}

/// Bytes from `500MB`, `1.5G` or `2GiB`. Like Slurm's, a lone letter is a power of 1024.
pub fn size(text: &str) -> Result<f64, String> {
    let (number, unit) = text.trim().split_at(text.trim().trim_end_matches(char::is_alphabetic).len());
    let unit = unit.to_lowercase();
    let factor =
        ["k", "m", "g", "t"].into_iter().zip(1..).find_map(|(prefix, power)| match unit.strip_prefix(prefix)? {
            "" | "ib" => Some(1024f64.powi(power)),
            "b" => Some(1000f64.powi(power)),
            _ => None,
        });
    let factor = factor.or(matches!(&*unit, "" | "b").then_some(1.0));
    let bytes = number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor);
    bytes.filter(|bytes| bytes.is_finite() && *bytes > 0.0).ok_or("write a size such as 500MB or 16G".into())
}
