//! The command line: the only code that prints.

mod compare;
mod cost;
mod diagnose;
mod init;
mod list;
mod output;
mod plan;
mod progress;
mod report;
mod run;
mod signals;
mod slurm;
mod study;
mod submit;
mod tune;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[cfg(feature = "python")]
pub(crate) use self::{cost::Cost, output::tell, study::size, tune::seconds};
use crate::study::Registry;
use crate::support::error::{Blame, Result};

/// Races MCMC samplers and says which setting is right and which is fastest.
#[derive(Parser)]
#[command(name = "mcmcbench", version)]
#[command(after_help = "Examples:
  mcmcbench init && mcmcbench run
  mcmcbench tune model.stan --data data.json --budget 1m
  mcmcbench diagnose output_*.csv

Exit status: 0 done; 1 a run failed, results could not be saved, or --strict found trouble; 2 bad input; 130 interrupted.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Arguments),
    Tune(tune::Arguments),
    Plan(plan::Arguments),
    Report(report::Arguments),
    Diagnose(diagnose::Arguments),
    Compare(compare::Arguments),
    Submit(submit::Arguments),
    Init(init::Arguments),
    List(list::Arguments),
    /// Prints the JSON Schema of study files
    #[command(after_help = "Example:\n  mcmcbench schema > study.schema.json")]
    Schema,
    /// Prints a shell's completion script
    #[command(
        after_help = "Example:\n  mcmcbench completions bash > ~/.local/share/bash-completion/completions/mcmcbench"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// How a command ended. Bad input is an error instead, with status 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Trouble = 1,
    Interrupted = 130,
}

/// Runs the command line, with the models and samplers of `registry`.
pub fn main(registry: Registry) -> ExitCode {
    ExitCode::from(exit_status(std::env::args_os(), &registry))
}

/// Does what the command line's `arguments` say. It takes over the process's signals.
pub(crate) fn exit_status(arguments: impl IntoIterator<Item = OsString>, registry: &Registry) -> u8 {
    crate::support::crash::restart_on_crash();
    match execute(Arguments::parse_from(arguments).command, registry) {
        Ok(exit) => exit as u8,
        Err(error) => {
            output::tell(&format!("error: {error}"));
            if error.blame() == Blame::Input { 2 } else { Exit::Trouble as u8 }
        }
    }
}

fn execute(command: Command, registry: &Registry) -> Result<Exit> {
    match command {
        Command::Run(arguments) => run::execute(arguments, registry),
        Command::Tune(arguments) => tune::execute(arguments, registry),
        Command::Plan(arguments) => plan::execute(arguments, registry),
        Command::Report(arguments) => report::execute(arguments),
        Command::Diagnose(arguments) => diagnose::execute(arguments),
        Command::Compare(arguments) => compare::execute(arguments),
        Command::Submit(arguments) => submit::execute(arguments, registry),
        Command::Init(arguments) => init::execute(arguments),
        Command::List(arguments) => list::execute(arguments, registry),
        Command::Schema => output::print_json(&registry.schema()).map(|()| Exit::Done),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "mcmcbench", &mut script);
            output::write(|stdout| stdout.write_all(&script)).map(|()| Exit::Done)
        }
    }
}

/// The threads to use: those asked for, else those that Slurm gave, and never more than there are cores.
pub(crate) fn threads(asked: Option<NonZeroUsize>) -> usize {
    let cores = crate::support::machine::cores();
    let wanted = asked.map_or_else(crate::support::machine::allotted_cores, usize::from);
    if wanted > cores {
        output::tell(&format!("note: using {cores} threads, not {wanted}: there are no more cores"));
    }
    wanted.min(cores)
}
