//! Chooses what runs a Stan program, and makes that part of its runs' identity.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::library::Through;
use super::loaded::{Code, Loaded};
use super::program::StanProgram;
use super::stanli::{INSTALL, Stanli};
use super::toolchain::{Product, Toolchain};
use super::{blocks, find};
use crate::model::Context;
use crate::support::crash::Suspect;
use crate::support::error::{Error, Result};

/// What computes a Stan program's density.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// stanli if it is found and takes the program, or else CmdStan.
    #[default]
    Auto,
    /// stanli, which needs no compiler.
    Stanli,
    /// A library that CmdStan's toolchain compiles.
    Cmdstan,
}

/// A program, and how it is wanted.
pub struct Request<'a> {
    pub program: &'a StanProgram,
    pub engine: Engine,
    pub is_optimized: bool,
    pub reported: Through,
    pub suspect: &'a Suspect,
}

/// The engine that took a program.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    /// Its name and version; `None` for a library that the study gives.
    pub name: Option<String>,
    /// Where it is, if it is stanli.
    pub stanli: Option<PathBuf>,
    /// Why it is not stanli, though that is installed.
    pub note: Option<String>,
}

/// A program as it is first loaded.
pub struct Built {
    pub code: Arc<Code>,
    pub loaded: Loaded,
    pub chosen: Chosen,
}

/// Why stanli does not run a program.
enum Refusal {
    /// A fault in the program or its data, which CmdStan would find too.
    Mistake(Error),
    Unable(Error),
}

impl Engine {
    /// Refuses an engine that is not installed.
    pub fn require(self, context: &mut Context) -> Result<()> {
        if self == Self::Cmdstan {
            return find::root().map(drop);
        }
        match (self, stanli(context), find::root()) {
            (_, Ok(Some(_)), _) | (Self::Auto, _, Ok(_)) => Ok(()),
            (_, Err(error), _) => Err(error),
            (Self::Auto, _, Err(error)) if find::is_named() => {
                Err(Error::new(format!("stanli was not found (`{INSTALL}` installs it), and {error}")))
            }
            (Self::Auto, ..) => Err(Error::new("neither stanli nor CmdStan was found").fix(format!("run `{INSTALL}`"))),
            _ => Err(Error::new("stanli was not found").fix(format!("run `{INSTALL}`, or set STANLI to its library"))),
        }
    }
}

fn stanli(context: &mut Context) -> Result<Option<Stanli>> {
    Stanli::find(None, context)?.map(|stanli| stanli.check().map(|()| stanli)).transpose()
}

impl Request<'_> {
    /// Loads the program with `data`, on the engine that is asked for.
    pub fn build(&self, data: &str, context: &mut Context) -> Result<Built> {
        self.engine.require(context)?;
        let found = if self.engine == Engine::Cmdstan { Ok(None) } else { stanli(context) };
        let attempt = found.map_err(Refusal::Unable).transpose().map(|stanli| self.on_stanli(&stanli?, data, context));
        match attempt {
            None => self.on_cmdstan(data, None, context),
            Some(Ok(built)) => Ok(built),
            Some(Err(Refusal::Mistake(error))) => Err(error),
            Some(Err(Refusal::Unable(error))) if self.engine == Engine::Stanli => {
                Err(error.fix("set `engine` to auto or cmdstan"))
            }
            Some(Err(Refusal::Unable(error))) => match find::root() {
                Ok(_) => self.on_cmdstan(data, Some(format!("It runs on CmdStan, as {error}")), context),
                Err(absent) => Err(Error::new(format!("{error}. CmdStan may take it, but {absent}"))),
            },
        }
    }

    fn on_stanli(&self, stanli: &Stanli, data: &str, context: &mut Context) -> Result<Built, Refusal> {
        let Self { program, reported, suspect, .. } = *self;
        let translate = |text: &str| {
            stanli.translate(text, &program.path, suspect).map_err(|error| Refusal::Mistake(error.at("program")))
        };
        let up_to = |through| match through {
            Through::Parameters => blocks::before(&program.text, &["transformed parameters", "generated quantities"]),
            Through::TransformedParameters => blocks::before(&program.text, &["generated quantities"]),
            Through::GeneratedQuantities => None,
        };
        let whole = up_to(reported).unwrap_or(&program.text);
        let member = Some(translate(whole)?);
        let shortened = [Through::Parameters, Through::TransformedParameters]
            .into_iter()
            .filter_map(|through| Some((through, up_to(through).filter(|text| text.len() < whole.len())?)))
            .map(|(through, text)| Ok((through, translate(text)?)))
            .collect::<Result<_, _>>()?;
        program.require_unchanged().map_err(Refusal::Mistake)?;
        let code = Arc::new(Code {
            library: stanli.path.clone(),
            runtime: None,
            member,
            shortened,
            reported,
            suspect: suspect.clone(),
        });
        let loaded = Loaded::new(&code, data).map_err(|said| match is_about_data(&said, &program.text) {
            true => Refusal::Mistake(refused_data(said, data)),
            false => Refusal::Unable(Error::new(format!("stanli cannot take the program: {}", first_line(&said)))),
        })?;
        loaded.instance.require_threads().map_err(Refusal::Unable)?;
        context.depend_on(stanli.hash.as_bytes());
        let name = Some(format!("stanli {}", stanli.version));
        Ok(Built { code, loaded, chosen: Chosen { name, stanli: Some(stanli.path.clone()), note: None } })
    }

    fn on_cmdstan(&self, data: &str, note: Option<String>, context: &mut Context) -> Result<Built> {
        let (cmdstan, product) =
            (Toolchain::find(context)?, Product { is_library: true, is_optimized: self.is_optimized });
        let library = cmdstan.build(self.program, product, |message| context.announce(message));
        let built = load_library(
            library.map_err(|error| error.at("program"))?,
            cmdstan.runtime(),
            data,
            self.reported,
            self.suspect,
        )?;
        Ok(Built { chosen: Chosen { name: Some(cmdstan.name()), stanli: None, note }, ..built })
    }

    /// Declares the engine as [`Self::build`] would, from what was `chosen` last time and without running anything.
    pub fn declare(&self, chosen: Option<&Chosen>, context: &mut Context) -> Result<()> {
        if let Some(last_seen) = chosen.and_then(|chosen| chosen.stanli.as_deref()) {
            // `run` says what is wrong with it, if anything is.
            if let Ok(Some(stanli)) = Stanli::find(Some(last_seen), context) {
                context.depend_on(stanli.hash.as_bytes());
            }
        } else if self.engine == Engine::Cmdstan {
            Toolchain::find(context)?;
        } else if chosen.is_some() {
            let _ = Toolchain::find(context);
        }
        Ok(())
    }
}

/// Loads a `library` that holds its program, and may have a `runtime` of its own.
pub fn load_library(
    library: PathBuf,
    runtime: Option<PathBuf>,
    data: &str,
    reported: Through,
    suspect: &Suspect,
) -> Result<Built> {
    super::library::check(&library, suspect)?;
    let code =
        Arc::new(Code { library, runtime, member: None, shortened: Vec::new(), reported, suspect: suspect.clone() });
    let loaded = Loaded::new(&code, data).map_err(|said| refused_data(said, data))?;
    loaded.instance.require_threads().map_err(|error| error.in_file(&code.library))?;
    Ok(Built { code, loaded, chosen: Chosen::default() })
}

fn refused_data(said: Error, data: &str) -> Error {
    let error = Error::new(format!("Stan refused the data: {said}"));
    if data == "{}" { error.fix("give the model's `data`, or --data to `tune` a program") } else { error }
}

/// stanli tells a fault in the data from a limit of its own only in words. A miss here costs a compilation.
fn is_about_data(said: &Error, program: &str) -> bool {
    const SIGNS: [&str; 5] =
        ["processing stage=", "unknown data variable", "MIR check", "string values not allowed", "json.exception"];
    // It says the same of a size that is missing from the data and of one that it cannot compute.
    let declared = blocks::before(program, &["transformed data", "parameters"]).unwrap_or_default();
    let is_declared = |size| declared.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == size);
    first_line(said).split_once("needs unknown int ").is_some_and(|(_, size)| is_declared(size))
        || SIGNS.iter().any(|sign| said.to_string().contains(sign))
}

/// What stanli `said`, without the code that it quotes.
fn first_line(said: &Error) -> String {
    said.to_string().split(['\n', '|']).next().unwrap_or_default().trim_start_matches("stanli compile:").trim().into()
}
