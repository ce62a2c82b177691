//! The plan as it is saved beside the results: all that a report needs to know of the study.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::measure::Known;
use crate::model::Description;
use crate::sampler::Lengths;
use crate::study::Swept;
use crate::verdict::Conditions;

/// The number of the format of everything that is saved.
pub const FORMAT: u32 = 2;

/// A run's identity: a hash of everything that decides its draws.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId(pub(crate) u64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

/// A study's models, settings and runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The format of the results folder.
    pub format: u32,
    /// The study's name.
    pub name: String,
    /// The name of the study file.
    pub file: String,
    /// The text of the study file.
    pub text: String,
    /// The index of the setting that ratios refer to.
    pub baseline: Option<usize>,
    /// The share of transitions that may diverge in a setting that passes. Under format 1, none could.
    #[serde(default)]
    pub max_divergence_rate: f64,
    /// The models.
    pub models: Vec<ModelInfo>,
    /// The settings.
    pub settings: Vec<SettingInfo>,
    /// Each model with each setting that meets it, model by model.
    pub pairs: Vec<Pair>,
}

/// One model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    /// Its label.
    pub label: String,
    /// Its entry's place in the study, shared by the models of one grid.
    pub entry: String,
    /// Its kind.
    pub kind: String,
    /// The posterior that it is one form of.
    pub posterior: Option<String>,
    /// A hash of its values and data, which matches it across studies.
    pub key: String,
    /// The number of its parameters.
    pub dimension: usize,
    /// The number of variables that are judged.
    pub variables: usize,
    /// For how many of those the truth is known.
    pub known: usize,
    #[serde(default)]
    pub(crate) truth: Known,
    /// The values that sweeps gave it.
    pub swept: Vec<Swept>,
    /// What it says of itself.
    pub description: Description,
}

/// One setting.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingInfo {
    /// Its label.
    pub label: String,
    /// The keys and values that its label spells out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spelled: Vec<[String; 2]>,
    /// Its entry's name.
    pub name: String,
    /// Its entry's place in the study, shared by the settings of one grid.
    pub entry: String,
    /// A hash of its values and lengths, which matches it across studies.
    pub key: String,
    /// Its kind and options, after defaults.
    pub sampler: Value,
    /// Its seed.
    pub seed: u64,
    /// Chains in each run.
    pub chains: usize,
    /// Iterations of warm-up.
    pub warmup: usize,
    /// Draws kept per chain.
    pub draws: usize,
    /// One iteration in this many is kept.
    pub thin: usize,
    /// The number of groups of chains that share a start.
    pub superchains: Option<usize>,
    /// Whether its chains are walkers that depend on each other.
    #[serde(default)]
    pub ensemble: bool,
    /// The wall time that each chain is allowed.
    pub timeout_seconds: Option<f64>,
    /// Whether it is a control, which is never ranked.
    pub control: bool,
    /// The values that sweeps gave it.
    pub swept: Vec<Swept>,
}

/// One model with one setting.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    /// The model's index.
    pub model: usize,
    /// The setting's index.
    pub setting: usize,
    /// Why the two cannot work together, if they cannot.
    pub not_applicable: Option<String>,
    /// The lengths of its runs, unless they are yet to be chosen.
    pub lengths: Option<Lengths>,
    /// The chains in each run, where the model calls for another number than the setting's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chains: Option<usize>,
    /// Whether all chains start at one point.
    #[serde(default)]
    pub has_one_start: bool,
    /// One run for each replicate.
    pub runs: Vec<RunId>,
}

impl Manifest {
    pub(crate) fn run_ids(&self) -> impl Iterator<Item = RunId> {
        self.pairs.iter().flat_map(|pair| pair.runs.iter().copied())
    }

    /// For each model, the index of the first that is a form of the same posterior.
    pub(crate) fn posterior_of_each_model(&self) -> Vec<usize> {
        let mut firsts = std::collections::HashMap::new();
        let first = |(index, model): (usize, &ModelInfo)| {
            model.posterior.clone().map_or(index, |name| *firsts.entry(name).or_insert(index))
        };
        self.models.iter().enumerate().map(first).collect()
    }

    /// The chains in each run of `pair`.
    pub fn chains(&self, pair: &Pair) -> usize {
        pair.chains.unwrap_or(self.settings[pair.setting].chains)
    }

    pub(crate) fn conditions(&self, pair: &Pair, lengths: Lengths) -> Conditions<'_> {
        let setting = &self.settings[pair.setting];
        Conditions {
            known: &self.models[pair.model].truth,
            chains: self.chains(pair),
            is_ensemble: setting.ensemble,
            draws: lengths.draws,
            iterations: lengths.iterations(),
            warmup: lengths.warmup(),
            superchains: setting.superchains,
            has_one_start: pair.has_one_start,
            max_divergence_rate: self.max_divergence_rate,
        }
    }

    /// What is wrong with a manifest that parses, and yet could not have been written.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let is_sane = |lengths: Lengths| {
            let most = crate::support::limits::ITERATIONS;
            (1..=most).contains(&lengths.draws.saturating_mul(lengths.thin)) && lengths.dropped <= most + 1
        };
        let has_sane_size = |setting: &SettingInfo| {
            (1..=crate::support::limits::CHAINS).contains(&setting.chains) && is_sane(setting.lengths())
        };
        let names_what_is_missing =
            |pair: &Pair| pair.model >= self.models.len() || pair.setting >= self.settings.len();
        if self.pairs.iter().any(names_what_is_missing) || self.baseline >= Some(self.settings.len()) {
            Some("it refers to a model or setting that it does not list")
        } else if !self.settings.iter().all(has_sane_size)
            || self.pairs.iter().any(|pair| !(1..=crate::support::limits::CHAINS).contains(&self.chains(pair)))
            || !self.pairs.iter().filter_map(|pair| pair.lengths).all(is_sane)
        {
            Some("a length is impossible")
        } else {
            None
        }
    }
}

impl SettingInfo {
    /// Its lengths as the study gives them, or the shortest if it gives none.
    pub fn lengths(&self) -> Lengths {
        Lengths { dropped: self.warmup.saturating_add(1), draws: self.draws, thin: self.thin }
    }
}
