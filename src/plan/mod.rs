//! The runs of a study: which there are, their identities and seeds, and what memory they need.

mod frozen;
mod manifest;
mod memory;
mod pairing;
mod reference;
mod shard;

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use serde_json::Value;

pub use manifest::{FORMAT, Manifest, ModelInfo, Pair, RunId, SettingInfo};
pub use shard::Shard;

use crate::digest::Exact;
use crate::model::{Control, Model, Point};
use crate::random::Seed;
use crate::sampler::{Job, Sampled, Start};
use crate::study::{Entry, ModelEntry, Setting, Study};
use crate::support::error::Result;
use crate::verdict::truth::Truth;

/// Raised by any change to the driver, the diagnostics or the checks that alters a run's record.
const HARNESS_REVISION: u32 = 1;

/// A validated study and its runs.
pub struct Plan {
    pub(crate) study: Study,
    pub(crate) manifest: Manifest,
    /// For each model, what is reported and judged.
    pub(crate) judged: Vec<Judged>,
    /// The runs that apply, replicate by replicate, so that a slow spell of the machine is shared out.
    pub(crate) runs: Vec<Run>,
}

/// A model's variables, and what is known of those that are kept.
pub(crate) struct Judged {
    pub all: Vec<String>,
    pub kept: Vec<usize>,
    pub names: Vec<String>,
    pub truths: Vec<Option<Truth>>,
    /// For each kept variable, whether it is known not to be a constant.
    pub must_vary: Vec<bool>,
    /// The exact curves, each made when a digest first needs it.
    pub curves: Vec<OnceLock<Option<Box<Exact>>>>,
}

/// One model, one setting and one replicate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// Its identity.
    pub id: RunId,
    /// The model's index in the [`Manifest`].
    pub model: usize,
    /// The setting's index in the [`Manifest`].
    pub setting: usize,
    /// The replicate, from 1.
    pub replicate: usize,
}

impl Plan {
    /// Pairs the study's models with its settings, and checks all that can be checked without running.
    pub fn new(study: Study) -> Result<Self> {
        let path = study.path.clone();
        Self::build(study).map_err(|error| error.in_file(path))
    }

    fn build(mut study: Study) -> Result<Self> {
        let (judged, models): (Vec<_>, Vec<_>) = study
            .models
            .iter()
            .zip(pairing::kept_variables(&study)?)
            .map(|(model, kept)| describe_model(model, kept))
            .collect::<Result<_>>()?;
        let mut pairs = pairing::pairs(&study)?;
        let mut copies = HashMap::new();
        for pair in &mut pairs {
            let (model, setting) = (&study.models[pair.model], &study.settings[pair.setting]);
            setting.sampler.declare(&model.entry.label, setting.run.chains, &mut study.context)?;
            let declared = study.context.take_declared().environment.finalize();
            let identity = identity(model, &judged[pair.model], setting).derive(declared.as_bytes());
            // Entries that differ only in name have the same draws, but each is timed and saved.
            let copy = *copies.entry(identity).and_modify(|copies| *copies += 1).or_insert(0);
            pair.runs = (1..=study.replicates)
                .map(|replicate| RunId(identity.derive(format!("{replicate} {copy}")).short()))
                .collect();
        }
        let applicable = || pairs.iter().filter(|pair| pair.not_applicable.is_none());
        let run = |pair: &Pair, index: usize| Run {
            id: pair.runs[index],
            model: pair.model,
            setting: pair.setting,
            replicate: index + 1,
        };
        let runs = (0..study.replicates).flat_map(|index| applicable().map(move |pair| run(pair, index))).collect();
        let manifest = Manifest {
            format: FORMAT,
            name: study.name.clone(),
            file: study.path.file_name().unwrap_or_default().to_string_lossy().into(),
            text: study.text.clone(),
            baseline: pairing::baseline(&study)?,
            models,
            settings: study.settings.iter().map(describe_setting).collect(),
            pairs,
        };
        // Last, so that no mistake waits for a compiler.
        for pair in manifest.pairs.iter().filter(|pair| pair.not_applicable.is_none()) {
            let setting = &study.settings[pair.setting];
            if let Some(model) = study.models[pair.model].loaded() {
                setting.sampler.prepare(model).map_err(|error| error.at(&setting.entry.place))?;
            }
        }
        Ok(Self { study, manifest, judged, runs })
    }

    /// The models, settings and pairs.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The runs that apply, in the order in which they start.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The model with this index in the [`Manifest`].
    pub fn model(&self, index: usize) -> &dyn Model {
        self.study.models[index].loaded().expect("only `plan` and `submit --dry-run` leave a model unloaded")
    }

    /// The shard, from 1, of each of [`Self::runs`] when there are `count`.
    pub fn shards(&self, count: usize) -> Vec<usize> {
        shard::assign(&self.runs, count)
    }

    /// Whether all chains of `run` start at one point.
    pub(crate) fn has_one_start(&self, run: Run) -> bool {
        let init = init(&self.study.models[run.model], &self.study.settings[run.setting]);
        matches!(init, [point] if point.len() >= self.model(run.model).parameters().len())
    }

    /// Runs one `chain` of `run`, counted from 0, on this thread.
    pub fn sample(&self, run: Run, chain: usize, keep_warmup: bool, control: &Control) -> Result<Sampled> {
        let (model, setting, judged) =
            (&self.study.models[run.model], &self.study.settings[run.setting], &self.judged[run.model]);
        let start = start(model, setting, run.replicate, chain);
        setting.sampler.sample(&Job {
            model: self.model(run.model),
            model_name: &model.entry.label,
            lengths: setting.lengths,
            seed: start.seed.derive(setting.entry.origin.key.as_bytes()),
            chain,
            start,
            variables: &judged.all,
            kept: &judged.kept,
            keep_warmup,
            scratch: &std::env::temp_dir(),
            sparse: &[],
            sparse_rows: &[],
            control,
        })
    }
}

/// The starts that the user gave for a pair.
fn init<'a>(model: &'a ModelEntry, setting: &'a Setting) -> &'a [Point] {
    if setting.entry.init.is_empty() { &model.entry.init } else { &setting.entry.init }
}

fn start<'a>(model: &'a ModelEntry, setting: &'a Setting, replicate: usize, chain: usize) -> Start<'a> {
    let index = setting.run.superchains.map_or(chain, |groups| chain / (setting.run.chains / groups));
    let seed = Seed::new(setting.run.seed).derive(model.entry.origin.key.as_bytes()).derive(replicate.to_string());
    let init = init(model, setting);
    Start { seed, index, init: init.get(index).or(init.first()) }
}

/// All that decides a setting's chains, but for its seed and its code.
fn setting_key(setting: &Setting, init: &[Point]) -> String {
    let mut init = serde_json::json!(init);
    init.sort_all_objects();
    let (lengths, run) = (setting.lengths, &setting.run);
    let shape = [run.chains, run.superchains.unwrap_or(0), lengths.dropped, lengths.draws, lengths.thin];
    blake3::hash(format!("{} {shape:?} {init}", setting.entry.origin.key).as_bytes()).to_hex()[..16].into()
}

/// All that decides a pair's records. Labels, paths and thread counts stay out.
fn identity(model: &ModelEntry, judged: &Judged, setting: &Setting) -> Seed {
    Seed::new(setting.run.seed)
        .derive(model.entry.origin.key.as_bytes())
        .derive(setting_key(setting, init(model, setting)))
        .derive(format!("{HARNESS_REVISION} {} {}", model.entry.origin.environment, setting.entry.origin.environment))
        .derive(judged.names.join("\n"))
        .derive(model.reference.as_ref().map(|input| input.content.to_string()).unwrap_or_default())
}

fn describe_model(entry: &ModelEntry, kept: Vec<usize>) -> Result<(Judged, ModelInfo)> {
    let (chosen, all) = (&entry.entry, entry.planned.variables.clone());
    let mut description = chosen.origin.description.clone();
    let truths = reference::truths(entry, &all, &kept, &mut description.notes)
        .map_err(|error| error.at("reference").at(&chosen.place))?;
    let info = ModelInfo {
        label: chosen.label.clone(),
        entry: chosen.place.clone(),
        kind: chosen.kind.clone(),
        key: chosen.origin.key.to_hex()[..16].into(),
        dimension: entry.planned.dimension,
        variables: kept.len(),
        known: truths.iter().flatten().count(),
        swept: chosen.swept.clone(),
        description,
    };
    let curves = vec![OnceLock::new(); kept.len()];
    let names: Vec<String> = kept.iter().map(|&index| all[index].clone()).collect();
    let parameters: HashSet<_> =
        entry.loaded().into_iter().flat_map(Model::parameters).map(|parameter| &parameter.name).collect();
    let varies = |(name, truth): (&String, &Option<Truth>)| {
        parameters.contains(name) || truth.is_some_and(|truth| truth.quantiles[0] < truth.quantiles[2])
    };
    let must_vary = names.iter().zip(&truths).map(varies).collect();
    Ok((Judged { names, all, kept, truths, must_vary, curves }, info))
}

fn describe_setting(setting: &Setting) -> SettingInfo {
    let Setting { entry: chosen, run, lengths, .. } = setting;
    let sampler: Entry =
        [("kind".into(), Value::from(chosen.kind.clone()))].into_iter().chain(chosen.values.clone()).collect();
    SettingInfo {
        label: chosen.label.clone(),
        name: chosen.name.clone(),
        entry: chosen.place.clone(),
        key: setting_key(setting, &chosen.init),
        sampler: sampler.into(),
        seed: run.seed,
        chains: run.chains,
        warmup: lengths.warmup(),
        draws: lengths.draws,
        thin: lengths.thin,
        superchains: run.superchains,
        control: setting.sampler.is_control(),
        swept: chosen.swept.clone(),
    }
}
