//! `mcmcbench submit`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use super::run::Saving;
use super::slurm::{Batch, MOST_SHARDS, Request};
use super::study::{Resources, StudyFile, default_folder};
use super::{Exit, output};
use crate::store::Folder;
use crate::study::Registry;
use crate::support::error::{Error, Result, require_count};
use crate::support::text::{counted, printable};

/// Runs what is missing of a study as a Slurm job array, followed by a report job
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench submit study.json --shards 20 -- --cpus-per-task=8 --time=12:00:00
  mcmcbench submit study.json --shards 20 --dry-run")]
pub struct Arguments {
    #[command(flatten)]
    study: StudyFile,
    /// The number of array tasks to share the runs among
    #[arg(long, value_name = "N")]
    shards: usize,
    /// Run at most N of the tasks at once
    #[arg(long, value_name = "N")]
    throttle: Option<NonZeroUsize>,
    /// The results folder, on a file system that all nodes share [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the array's script; submit, build and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    resources: Resources,
    #[command(flatten)]
    saving: Saving,
    /// Arguments for sbatch
    #[arg(last = true, value_name = "SBATCH_ARGS")]
    sbatch: Vec<OsString>,
}

pub fn execute(arguments: Arguments, registry: &Registry) -> Result<Exit> {
    let Arguments { study, shards, throttle, out, dry_run, resources, saving, sbatch: extra } = arguments;
    require_count("--shards", shards, 1, MOST_SHARDS)?;
    let request = Request::parse(extra, throttle)?;
    let plan = Arc::new(study.plan(registry, !dry_run)?);
    let options = saving.apply(crate::run::Options::default());
    // This machine's memory says nothing about the nodes'.
    plan.require_memory(resources.memory.unwrap_or(f64::INFINITY), options.recording())?;
    let path = std::path::absolute(out.unwrap_or_else(|| default_folder(&plan))).map_err(Error::new)?;
    let folder = Folder::vacant_or_ours(&path)?;
    let assigned = plan.shards(shards).into_iter().zip(plan.pending(&folder, &options)?);
    let pending = Vec::from_iter(assigned.filter(|(_, is_pending)| *is_pending).map(|(shard, _)| shard));
    let unfinished = Vec::from_iter(BTreeSet::from_iter(pending.iter().copied()));
    let shown = printable(&path.to_string_lossy()).into_owned();
    if unfinished.is_empty() {
        if !dry_run {
            plan.save_manifest(&Folder::create(&path)?)?;
        }
        output::print(&format!(
            "Nothing to submit: every run is saved. `mcmcbench report` on {shown} gives the comparison.\n"
        ))?;
        return Ok(Exit::Done);
    }

    let logs = path.join("slurm");
    let batch = Batch {
        name: &plan.manifest().name,
        command: &crate::support::embedding::own_command()?,
        study: &plan.frozen_path(&logs),
        folder: &path,
        shards,
        unfinished: &unfinished,
        throttle: request.throttle,
        environment: request.environment(),
        run_arguments: &[saving.arguments(), resources.arguments()].concat(),
    };
    let (array_script, report_script) = (batch.array_script()?, batch.report_script()?);
    if dry_run {
        return output::print(&array_script).map(|()| Exit::Done);
    }
    plan.save_manifest(&Folder::create(&path)?)?;
    std::fs::create_dir_all(&logs).map_err(|cause| Error::unsaved("create", &logs, cause))?;
    plan.freeze(&logs)?;
    let array = request.submit(&array_script, &logs, None)?;
    let (runs, tasks) = (counted(pending.len(), "run"), counted(unfinished.len(), "task"));
    output::print(&format!(
        "Submitted job {}: {runs} in {tasks}, with {} reused.\n",
        array.id,
        plan.runs().len() - pending.len()
    ))?;
    let report = request.submit(&report_script, &logs, Some(&array))?;
    output::print(&format!("Submitted job {}, which then writes the report in {shown}\n", report.id))?;
    Ok(Exit::Done)
}
