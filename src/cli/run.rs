//! `mcmcbench run`.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::progress::Progress;
use super::report::Presentation;
use super::study::{Resources, StudyFile};
use super::{Exit, output, signals};
use crate::benchmark::Benchmark;
use crate::formats::DrawsFormat;
use crate::plan::Shard;
use crate::run::{Event, Execution, Options};
use crate::store::Status;
use crate::study::Registry;
use crate::support::crash;
use crate::support::error::Result;
use crate::support::text::counted;

/// Runs what is missing from the results folder, and prints the comparison
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench run study.json
  mcmcbench run study.json --save-draws --out results/today
  mcmcbench run study.toml --strict --json > summary.json")]
pub struct Arguments {
    #[command(flatten)]
    study: StudyFile,
    /// The results folder [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    saving: Saving,
    /// Retire the saved runs, and measure every run again
    #[arg(long)]
    fresh: bool,
    /// Do only share I of N, with I from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Save any chain that took this long without waiting for the rest of its run
    #[arg(long, value_name = "SECONDS", default_value_t = Options::SAVE_CHAINS_AFTER.as_secs())]
    save_chains_after: u64,
    #[command(flatten)]
    presentation: Presentation,
}

/// What to save and what to do again, for `run` and `submit`.
#[derive(clap::Args)]
pub struct Saving {
    /// Write each run's draws to draws/ in the results folder
    #[arg(long)]
    save_draws: bool,
    /// Write the draws with the start and the warm-up
    #[arg(long)]
    save_warmup: bool,
    /// Write the draws in this format [default: csv]
    #[arg(long, value_name = "FORMAT")]
    draws_format: Option<DrawsFormat>,
    /// Run again what failed or timed out
    #[arg(long)]
    retry: bool,
}

impl clap::ValueEnum for DrawsFormat {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Csv, Self::Stan, Self::Parquet]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        let (name, help) = match self {
            Self::Csv => ("csv", "One CSV file with `.chain`, `.iteration` and the variables"),
            Self::Stan => ("stan", "One file for each chain, in CmdStan's CSV layout"),
            Self::Parquet => ("parquet", "One Parquet file with `.chain`, `.iteration` and the variables"),
        };
        Some(clap::builder::PossibleValue::new(name).help(help))
    }
}

impl Saving {
    /// The same choices as arguments for `run`.
    pub fn arguments(&self) -> Vec<String> {
        let format = self.draws_format.and_then(|format| clap::ValueEnum::to_possible_value(&format));
        let flags = [("--save-draws", self.save_draws), ("--save-warmup", self.save_warmup), ("--retry", self.retry)];
        let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.into());
        flags.chain(format.map(|format| format!("--draws-format={}", format.get_name()))).collect()
    }

    pub fn apply(&self, options: Options) -> Options {
        let save_draws = self.draws_format.or((self.save_draws || self.save_warmup).then_some(DrawsFormat::Csv));
        Options { save_draws, save_warmup: self.save_warmup, retry: self.retry, ..options }
    }
}

pub fn execute(arguments: Arguments, registry: &Registry) -> Result<Exit> {
    let Arguments { study, out, resources, saving, fresh, shard, save_chains_after, presentation } = arguments;
    let options = Options {
        // After a model has crashed, the runs that were saved before are the fresh ones.
        fresh: fresh && !crash::is_resumed(),
        shard,
        save_chains_after: Duration::from_secs(save_chains_after),
        ..saving.apply(resources.options())
    };
    let plan = Arc::new(study.plan(registry, true)?);
    let folder = out.unwrap_or_else(|| super::study::default_folder(&plan));
    signals::catch(&options.interrupt);
    let mut progress = Progress::new(&plan.manifest().name, options.threads);
    let benchmark = Benchmark::of(&plan, Some(&folder), presentation.by.into(), &options, |event| {
        if !matches!(event, Event::Waiting) {
            crash::mark_begun();
        }
        progress.show(event);
    });
    drop(progress);
    let Benchmark { comparison, execution, .. } = &benchmark?;
    let Execution { results, share, reused, finished, notes, broken, lock, .. } = execution;
    if lock.is_none() {
        return Ok(Exit::Interrupted);
    }

    notes.iter().for_each(|note| output::tell(&format!("note: {note}")));
    let tally = format!("{} done, {reused} reused", counted(*finished, "run"));
    let exit = match shard {
        Some(Shard { index, count }) => {
            let next = format!("`mcmcbench report {}` gives the comparison", folder.display());
            presentation.show_share(
                results,
                comparison,
                &format!("Shard {index}/{count}: {tally}. When all shards are done, {next}."),
            )
        }
        None => presentation.show(&folder, results, comparison, &format!("{tally}. "), broken.is_none()),
    };
    // The work was sound, so output that cannot be written is trouble and not bad input.
    if let Some(error) = broken.as_ref().or(exit.as_ref().err()) {
        output::tell(&format!("error: {error}"));
        return Ok(Exit::Trouble);
    }
    if options.interrupt.load(SeqCst) && reused + finished < share.len() {
        output::tell(&format!(
            "interrupted; the same command{} continues from here",
            if fresh { ", without --fresh," } else { "" }
        ));
        return Ok(Exit::Interrupted);
    }
    let has_broken_run =
        share.iter().filter_map(|run| results.get(run.id)).any(|saved| saved.record.status() != Status::Done);
    if has_broken_run {
        output::tell("some runs failed or timed out; --retry runs them again");
    }
    if has_broken_run { Ok(Exit::Trouble) } else { exit }
}
