//! A study as the starting point of a search.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use super::candidate::Candidate;
use super::field::{Tool, field};
use super::race::Race;
use crate::model::Context;
use crate::plan::Plan;
use crate::study::{Entry, Registry, Study, parse};
use crate::support::error::{Error, Result};

/// The models to tune, loaded, and the settings to start from.
pub struct Contest<'a> {
    pub(super) plan: Plan,
    pub(super) registry: &'a Registry,
    pub(super) tool: Option<Tool>,
    /// The study's own keys.
    document: Entry,
    /// Whether the settings are the default field, and not the study's.
    has_field: bool,
}

impl<'a> Contest<'a> {
    /// Reads a study from `text`, as if it were the file at `path`. It needs no `samplers`. For a `tool`, the settings
    /// that the tool has take their place.
    pub fn from_text(text: &str, path: impl AsRef<Path>, registry: &'a Registry, tool: Option<Tool>) -> Result<Self> {
        Self::new(text, path.as_ref(), registry, tool, Context::beside(path.as_ref()))
    }

    pub(crate) fn new(
        text: &str,
        path: &Path,
        registry: &'a Registry,
        tool: Option<Tool>,
        context: Context,
    ) -> Result<Self> {
        let Value::Object(mut document) = parse(text, path).map_err(|error| error.in_file(path))? else {
            return Err(Error::new("a study is an object").fix("write {\"models\": [...]}").in_file(path));
        };
        let has_field =
            tool.is_some() || document.get("samplers").is_none_or(|given| *given == Value::Array(Vec::new()));
        if has_field {
            document.insert("samplers".into(), field(tool));
            document.shift_remove("baseline");
        }
        let study =
            Study::from_document(&document, text, path, registry, context).map_err(|error| error.in_file(path))?;
        let mut plan = Plan::new(study)?;
        let mut manifest = plan.manifest.clone();
        // One model at a time, as the allowed memory is not known yet.
        plan.add_joint_truths(&mut manifest, 0.0);
        plan.manifest = manifest;
        Ok(Self { plan, registry, tool, document, has_field })
    }

    /// The study's name.
    pub fn name(&self) -> &str {
        &self.plan.manifest.name
    }

    /// A race for each posterior, by the index that its models share.
    pub(super) fn races(&self) -> Result<IndexMap<usize, Race>> {
        let (plan, entries) = (&self.plan, Study::sampler_entries(&self.document, self.registry)?);
        let posteriors = plan.manifest.posterior_of_each_model();
        let mut fields: IndexMap<usize, Vec<Candidate>> = posteriors.iter().map(|&at| (at, Vec::new())).collect();
        let runs = plan.runs().iter().take_while(|run| run.replicate == 1);
        for &run in runs.filter(|run| !plan.manifest.settings[run.setting].control) {
            let mut entry = entries[run.setting].clone();
            entry.shift_remove("models");
            let mut values = plan.study.settings[run.setting].entry.values.clone();
            values.extend(entry.clone().into_iter().filter(|(key, _)| key != "name"));
            fields[&posteriors[run.model]].push(Candidate::new(run, entry, values.into(), false));
        }
        Ok(fields.into_iter().map(|(at, candidates)| (at, Race::new(plan, candidates, self.has_field))).collect())
    }

    /// The index of the setting that a choice is shown beside: the default, or the study's baseline.
    pub(super) fn baseline(&self) -> Option<usize> {
        if self.has_field { Some(0) } else { self.plan.manifest.baseline }
    }

    /// The study with these `samplers` in place of its own, so many `replicates` times.
    pub(super) fn study(&self, samplers: Vec<Entry>, replicates: usize) -> Result<Study> {
        let mut document = self.document.clone();
        // Each entry has all of its run's keys already.
        document.retain(|key, _| key != "baseline" && !Study::is_run_key(key));
        document.extend([("name".into(), self.name().into()), ("replicates".into(), replicates.into())]);
        document.insert("samplers".into(), samplers.into_iter().map(Value::Object).collect());
        self.plan.study.with_samplers(&document, self.registry)
    }

    /// `entry` without the keys that the study gives to every sampler.
    pub(super) fn own_keys(&self, mut entry: Entry) -> Entry {
        entry.retain(|key, value| !(Study::is_run_key(key) && self.document.get(key) == Some(value)));
        entry
    }
}
