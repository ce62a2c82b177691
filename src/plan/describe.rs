//! A study as its manifest describes it.

use serde_json::Value;

use super::identity::setting_key;
use super::{Judged, pairing, truth};
use crate::sampler::Coupling;
use crate::store::{FORMAT, Manifest, ModelInfo, Pair, SettingInfo};
use crate::study::{Entry, ModelEntry, Setting, Study};
use crate::support::error::Result;

pub fn manifest(study: &Study, models: Vec<ModelInfo>, pairs: Vec<Pair>) -> Result<Manifest> {
    Ok(Manifest {
        format: FORMAT,
        name: study.name.clone(),
        file: study.path.file_name().unwrap_or_default().to_string_lossy().into(),
        text: study.text.clone(),
        baseline: pairing::baseline(study)?,
        max_divergence_rate: study.max_divergence_rate,
        models,
        settings: study.settings.iter().map(setting_info).collect(),
        pairs,
    })
}

pub fn models(study: &Study, judged: &[Judged]) -> Vec<ModelInfo> {
    study.models.iter().zip(judged).map(|(model, judged)| model_info(model, judged)).collect()
}

fn model_info(model: &ModelEntry, judged: &Judged) -> ModelInfo {
    let (entry, truth) = (&model.entry, truth::known(model, judged));
    let mut description = entry.origin.description.clone();
    description.notes.extend(judged.reference.iter().flat_map(|reference| reference.notes.clone()));
    description.notes.extend(judged.note.clone());
    ModelInfo {
        label: entry.label.clone(),
        entry: entry.place.clone(),
        kind: entry.kind.clone(),
        posterior: model.posterior.clone(),
        key: entry.origin.key.to_hex()[..16].into(),
        dimension: model.planned.dimension,
        variables: judged.kept.len(),
        known: truth.truths.iter().flatten().count(),
        truth,
        swept: entry.swept.clone(),
        description,
    }
}

fn setting_info(setting: &Setting) -> SettingInfo {
    let Setting { entry, run, lengths, sampler, .. } = setting;
    let values: Entry =
        [("kind".into(), Value::from(entry.kind.clone()))].into_iter().chain(entry.values.clone()).collect();
    SettingInfo {
        label: entry.label.clone(),
        spelled: entry.spelled.clone(),
        name: entry.name.clone(),
        entry: entry.place.clone(),
        key: setting_key(setting, &entry.init),
        sampler: values.into(),
        seed: run.seed,
        chains: run.chains,
        warmup: lengths.warmup(),
        draws: lengths.draws,
        thin: lengths.thin,
        ensemble: sampler.coupling() == Coupling::Ensemble,
        superchains: run.superchains,
        timeout_seconds: run.timeout_seconds,
        control: sampler.is_control(),
        swept: entry.swept.clone(),
    }
}
