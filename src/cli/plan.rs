//! `mcmcbench plan`.

use serde::Serialize;
use serde_json::Value;

use super::study::{Resources, StudyFile};
use super::{Exit, output};
use crate::report::table::{ALWAYS, Column, Table, paragraph};
use crate::sampler::Recording;
use crate::store::RunId;
use crate::study::Registry;
use crate::support::error::Result;
use crate::support::text::{UNDEFINED, bytes, counted, listed};
use crate::verdict::Verdict;

const MOST_ROWS: usize = 200;

/// Validates a study and lists its runs, with their memory; executes nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench plan study.json
  mcmcbench plan study.json --memory 8G --json")]
pub struct Arguments {
    #[command(flatten)]
    study: StudyFile,
    #[command(flatten)]
    resources: Resources,
    /// Count the memory that `run --save-warmup` needs
    #[arg(long)]
    save_warmup: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing<'a> {
    name: &'a str,
    threads: usize,
    peak_memory_bytes: u64,
    runs: Vec<ListedRun<'a>>,
}

#[derive(Serialize)]
struct ListedRun<'a> {
    id: RunId,
    model: &'a str,
    setting: &'a str,
    sampler: &'a Value,
    replicate: usize,
    chains: usize,
    warmup: usize,
    draws: usize,
    thin: usize,
    status: &'static str,
    reasons: Vec<&'a str>,
    memory_bytes: Option<u64>,
}

pub fn execute(arguments: Arguments, registry: &Registry) -> Result<Exit> {
    let options = arguments.resources.options();
    let plan = arguments.study.plan(registry, false)?;
    let recording = Recording { warmup: arguments.save_warmup, trace: arguments.save_warmup };
    plan.require_memory(options.memory, recording)?;
    let (manifest, replicates) = (plan.manifest(), plan.study.replicates);
    let peak = plan.peak_memory(options.threads, options.memory, recording);
    let planned = |pair: usize, index: usize| {
        let (run, pair) = (plan.run(pair, index + 1), &manifest.pairs[pair]);
        let setting = &manifest.settings[pair.setting];
        ListedRun {
            id: run.id,
            model: &manifest.models[pair.model].label,
            setting: &setting.label,
            sampler: &setting.sampler,
            replicate: run.replicate,
            chains: manifest.chains(pair),
            warmup: setting.warmup,
            draws: setting.draws,
            thin: setting.thin,
            status: if pair.not_applicable.is_some() { "not_applicable" } else { "planned" },
            reasons: pair.not_applicable.as_deref().into_iter().collect(),
            memory_bytes: (pair.not_applicable.is_none() && manifest.models[pair.model].dimension > 0)
                .then(|| plan.memory(run, options.threads, recording) as u64),
        }
    };
    if arguments.json {
        let runs =
            (0..manifest.pairs.len()).flat_map(|pair| (0..replicates).map(move |index| planned(pair, index))).collect();
        output::print_json(&Listing {
            name: &manifest.name,
            threads: options.threads,
            peak_memory_bytes: peak as u64,
            runs,
        })?;
        return Ok(Exit::Done);
    }

    let width = output::width();
    let numbers = ["replicates", "chains", "warmup", "draws", "thin"].map(|title| Column::values(title, 1));
    let mut table = Table::new(
        [Column::names("model"), Column::names("setting")]
            .into_iter()
            .chain(numbers)
            .chain([Column::values("memory", ALWAYS)])
            .collect(),
    );
    let mut notes = String::new();
    for pair in 0..manifest.pairs.len().min(MOST_ROWS) {
        let ListedRun { model, setting, chains, warmup, draws, thin, reasons, memory_bytes, .. } = planned(pair, 0);
        let numbers = [replicates, chains, warmup, draws, thin].map(|number| number.to_string());
        let memory = memory_bytes.map_or(UNDEFINED.into(), |memory| bytes(memory as f64));
        table.push([model.into(), setting.into()].into_iter().chain(numbers).chain([memory]).collect(), Verdict::Pass);
        notes.extend(
            reasons
                .iter()
                .map(|reason| paragraph("- ", &format!("{setting} on {model} is not applicable: {reason}"), width)),
        );
    }
    if manifest.pairs.len() > MOST_ROWS {
        notes += &format!("… and {}, which --json lists\n", counted(manifest.pairs.len() - MOST_ROWS, "more pair"));
    }
    if manifest.pairs.iter().any(|pair| pair.lengths.is_none() && pair.not_applicable.is_none()) {
        notes += &paragraph("- ", "Where the study gives no `draws`, a setting that needs more is run longer.", width);
    }
    // The models of a suite say the same things.
    let mut said = indexmap::IndexMap::<&String, Vec<&String>>::new();
    for model in &manifest.models {
        model.description.notes.iter().for_each(|note| said.entry(note).or_default().push(&model.label));
    }
    for (note, labels) in said.iter().take(MOST_ROWS) {
        let who = if let [only] = labels[..] { only.clone() } else { listed(labels) };
        notes += &paragraph("- ", &format!("{who}: {note}"), width);
    }
    let total = format!(
        "{}: {}, with a peak memory of about {} on {}.",
        manifest.name,
        counted(plan.runs().len(), "run"),
        bytes(peak),
        counted(options.threads, "thread")
    );
    output::print(&format!("{}{notes}\n{}", table.render(width), paragraph("", &total, width)))?;
    Ok(Exit::Done)
}
