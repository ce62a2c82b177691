//! `mcmcbench init`: the shipped studies, built into the binary with their data.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use clap::builder::{PossibleValue, PossibleValuesParser};

use super::study::USUAL_NAMES;
use super::{Exit, output};
use crate::support::error::{Error, Result};

const MOST_NAMED: usize = 4;

struct Example {
    about: &'static str,
    /// Each file's name and text, the study first.
    files: &'static [(&'static str, &'static str)],
}

macro_rules! example {
    ($about:literal, $($file:expr),+) => {
        Example { about: $about, files: &[$(($file, include_str!(concat!("../../configs/", $file)))),+] }
    };
}

/// The suite's study, with the programs and data that are its `own` and those that it shares with the `peers`.
macro_rules! suite {
    ($about:literal, own: $($own:ident)+, peers: $($peer:ident)+) => {
        example!(
            $about,
            "suite.json",
            $(concat!("suite/", stringify!($own), ".stan"), concat!("suite/", stringify!($own), ".json"),)+
            $(concat!("peers/stan/", stringify!($peer), ".stan"), concat!("peers/data/", stringify!($peer), ".json")),+
        )
    };
}

const EXAMPLES: &[Example] = &[
    example!("Several samplers on a regression from a CSV file", "starter.json", "data/line.csv"),
    example!("The original Gibbs run, beside random walks", "original.json"),
    example!("The original Metropolis run, with other steps and burn-in rates", "regression.json", "data/line.csv"),
    example!("A varying-intercept regression on real data", "chicks.json", "data/chick_weight.csv", "data/README.md"),
    example!("NUTS tuning on eight schools", "eight_schools.json"),
    example!("Every sampler on the hard targets", "hard_targets.json"),
    example!("A random walk's best acceptance rate in 50 dimensions, in TOML", "scaling.toml"),
    example!("The original's burn-in, from 10,000 short chains", "burn_in.json"),
    example!("Your own model and sampler in Python; it needs the Python package", "python.json", "python/mine.py"),
    example!("Your own Stan program; it needs stanli or CmdStan", "stan.json", "stan/model.stan", "stan/data.json"),
    suite!(
        "Three ways to tune NUTS on twenty Stan programs; it needs stanli or CmdStan",
        own: linear logistic robust counts choice zero_inflated survival growth autoregression
            trend regimes rates league covariance shares,
        peers: eight_schools varying_slopes item_response garch mixture
    ),
];

impl Example {
    /// Its name and its study's extension.
    fn name(&self) -> (&'static str, &'static str) {
        self.files[0].0.split_once('.').expect("a study file has an extension")
    }
}

/// Writes a starter study and its data into the current folder; never overwrites
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench init && mcmcbench run
  mcmcbench init eight_schools")]
pub struct Arguments {
    /// The study to start from
    #[arg(default_value = EXAMPLES[0].name().0)]
    #[arg(value_parser = PossibleValuesParser::new(EXAMPLES.iter().map(|example| PossibleValue::new(example.name().0).help(example.about))))]
    example: String,
}

pub fn execute(arguments: Arguments) -> Result<Exit> {
    let example =
        EXAMPLES.iter().find(|example| example.name().0 == arguments.example).expect("clap has checked the name");
    let study = format!("study.{}", example.name().1);
    let is_there = |&(path, text): &(&str, &str)| fs::read(path).is_ok_and(|found| found == text.as_bytes());
    let files: Vec<_> = [(&*study, example.files[0].1)]
        .into_iter()
        .chain(example.files[1..].iter().copied().filter(|file| !is_there(file)))
        .collect();
    if let Some(path) =
        files.iter().map(|(path, _)| *path).chain(USUAL_NAMES).find(|path| fs::symlink_metadata(path).is_ok())
    {
        return Err(Error::new(format!("{path} already exists")).fix("move it away, or start in an empty folder"));
    }
    for (path, text) in &files {
        let path = Path::new(path);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
            File::create_new(path)?.write_all(text.as_bytes())
        };
        write().map_err(|cause| Error::io("write", path, cause))?;
    }
    let names = match &files[..] {
        [_, others @ ..] if others.len() > MOST_NAMED => {
            format!("{study} and {} programs and data files", others.len())
        }
        _ => Vec::from_iter(files.iter().map(|(path, _)| *path)).join(", "),
    };
    output::print(&format!("Wrote {names}. Next: mcmcbench run\nOther examples: mcmcbench init --help\n"))?;
    Ok(Exit::Done)
}
