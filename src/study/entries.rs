//! Turns the entries of a study file into models and settings.

use std::sync::LazyLock;

use serde_json::Value;

use super::document::{Entry, typed};
use super::keys::{ModelKeys, RunKeys, SamplerKeys, StudyKeys, starts};
use super::kind::{Kind, Origin, Revision, keys_of, schema_of};
use super::labels::Traits;
use super::sweep::{Grid, Swept};
use crate::model::{Context, Model, Planned, Point};
use crate::sampler::{Lengths, Sampler};
use crate::support::error::{Error, Result};
use crate::support::files::Snapshot;

pub static STUDY_SCHEMA: LazyLock<Value> = LazyLock::new(schema_of::<StudyKeys>);
pub static MODEL_SCHEMA: LazyLock<Value> = LazyLock::new(schema_of::<ModelKeys>);
pub static SAMPLER_SCHEMA: LazyLock<Value> = LazyLock::new(schema_of::<SamplerKeys>);
pub static RUN_SCHEMA: LazyLock<Value> = LazyLock::new(schema_of::<RunKeys>);

/// What a model and a setting both have.
pub struct Member {
    /// Its name, then the values that set it apart.
    pub label: String,
    /// Those values, each with its key.
    pub spelled: Vec<[String; 2]>,
    /// The name in its entry, or its kind.
    pub name: String,
    /// Its entry's place in the file, such as `samplers[2]`.
    pub place: String,
    pub kind: String,
    /// Whether it is one of the many that its entry selects, whose failures must not stop the others.
    pub is_of_suite: bool,
    pub revision: Revision,
    pub origin: Origin,
    /// Its kind's options as they were given, and the defaults of the rest.
    pub values: Entry,
    pub swept: Vec<Swept>,
    /// No start, one for all chains, or one each.
    pub init: Vec<Point>,
}

impl Member {
    /// Whether its kind is a library user's own.
    pub fn is_users(&self) -> bool {
        self.revision == Revision::Executable
    }
}

/// A model of the study.
pub struct ModelEntry {
    pub entry: Member,
    pub planned: Planned,
    /// The posterior that it is one form of.
    pub posterior: Option<String>,
    pub reference: Option<Snapshot>,
    pub variables: Option<Vec<String>>,
}

impl ModelEntry {
    /// The model, unless it fails to load, or the study is only planned and it would have had to be loaded.
    pub fn loaded(&self) -> Option<&dyn Model> {
        self.planned.model.as_deref()
    }
}

/// A setting of the study.
pub struct Setting {
    pub entry: Member,
    pub sampler: Box<dyn Sampler>,
    pub models: Option<Vec<String>>,
    pub run: RunKeys,
    /// Its lengths or, if they are open, the shortest.
    pub lengths: Lengths,
}

impl Setting {
    /// Whether the study leaves its lengths to be chosen.
    pub fn has_open_lengths(&self) -> bool {
        let RunKeys { draws, iterations, superchains, .. } = self.run;
        draws.or(iterations).or(superchains).is_none() && self.sampler.takes_lengths()
    }

    /// The chains in each of its runs on `model`.
    pub fn chains(&self, model: &ModelEntry) -> usize {
        self.sampler.chains(self.run.chains, model.planned.dimension)
    }

    /// Its lengths, made `factor` times longer for this `target_ess`. A warm-up or a thinning that is given stays.
    pub fn lengthened(&self, factor: usize, target_ess: f64) -> Lengths {
        let Lengths { draws, thin, .. } = self.lengths;
        // Once there are twenty draws for each effective one, more would only slow the diagnostics.
        let is_enough = |kept: &usize| (kept * draws * self.run.chains) as f64 >= 20.0 * target_ess;
        let may_thin = thin == 1 && !self.sampler.is_outside();
        let kept =
            (1..).map(|power| 1 << power).find(is_enough).filter(|_| may_thin).map_or(factor, |kept| kept.min(factor));
        let warmup = self.lengths.warmup() * if self.run.warmup.is_some() { 1 } else { factor };
        Lengths { thin: (thin * factor).div_ceil(kept), ..Lengths::new(warmup, draws * kept) }
    }
}

/// An entry whose kind is known and whose sweeps are found.
pub struct SweptEntry<'a, T> {
    place: String,
    pub grid: Grid,
    kinds: &'a [Kind<T>],
    common: Vec<&'a Value>,
}

impl<'a, T> SweptEntry<'a, T> {
    pub fn new(place: String, entry: Entry, kinds: &'a [Kind<T>], common: &[&'a Value]) -> Result<Self> {
        // A swept kind is looked up once it has a value.
        let own = kinds.iter().find(|kind| entry.get("kind").is_some_and(|name| *name == kind.name));
        let schemas: Vec<_> = own.map(Kind::schema).into_iter().chain(common.iter().copied()).collect();
        let grid = Grid::new(entry, &schemas).map_err(|error| error.at(&place))?;
        Ok(Self { place, grid, kinds, common: common.into() })
    }

    /// Builds each entry of the grid and hands it, with all its keys, to `finish`. Returns the
    /// results with the values that can set them apart.
    pub fn expand<R>(
        &self,
        context: &mut Context,
        mut finish: impl FnMut(T, Member, &Value, &mut Context) -> Result<R>,
    ) -> Result<Vec<(R, Traits)>> {
        let expand = |(entry, swept): (Entry, Vec<Swept>)| {
            let (kind, options) = self.kind(&entry)?;
            let members = kind.members(entry, options, context)?.into_iter().map(|entry| {
                let (built, member) = self.build(&entry, swept.clone(), context)?;
                let mut given = entry.clone();
                given.retain(|key, _| !["name", "models", "posterior"].contains(&key.as_str()));
                let traits = Traits { name: member.name.clone(), given, resolved: member.values.clone() };
                Ok((finish(built, member, &entry.into(), context)?, traits))
            });
            members.collect::<Result<Vec<_>>>()
        };
        let expanded = self.grid.entries().map(expand).collect::<Result<Vec<_>>>();
        Ok(expanded.map_err(|error| error.at(&self.place))?.into_iter().flatten().collect())
    }

    /// The kind of `entry`, and those of its keys that are the kind's own.
    fn kind(&self, entry: &Entry) -> Result<(&'a Kind<T>, Entry)> {
        let names = || self.kinds.iter().map(|kind| kind.name.as_str());
        let Some(Value::String(name)) = entry.get("kind") else {
            return Err(
                Error::new("`kind` is missing").fix(format!("give one of {}", names().collect::<Vec<_>>().join(", ")))
            );
        };
        let kind = self
            .kinds
            .iter()
            .find(|kind| kind.name == *name)
            .ok_or_else(|| Error::unknown("kind", name, names()).at("kind"))?;
        Ok((kind, split(entry, kind.schema(), &self.common, &["kind"])?.0))
    }

    fn build(&self, entry: &Entry, swept: Vec<Swept>, context: &mut Context) -> Result<(T, Member)> {
        let (kind, given) = self.kind(entry)?;
        let (built, origin) = kind.build(given.clone(), context)?;
        let mut values = origin.options.clone();
        values.extend(given);
        let member = Member {
            label: String::new(),
            spelled: Vec::new(),
            name: entry.get("name").and_then(Value::as_str).unwrap_or(&kind.name).into(),
            place: self.place.clone(),
            kind: kind.name.clone(),
            is_of_suite: kind.is_suite(),
            revision: kind.revision,
            origin,
            values,
            swept,
            init: entry.get("init").filter(|init| !init.is_null()).map_or(Ok(Vec::new()), starts)?,
        };
        Ok((built, member))
    }
}

/// Splits `entry` into the keys of its `own` schema and the rest, and refuses a key that is in
/// no schema and not among the `extra` ones.
pub fn split(entry: &Entry, own: &Value, common: &[&Value], extra: &[&str]) -> Result<(Entry, Entry)> {
    let others = || common.iter().flat_map(|schema| keys_of(schema)).chain(extra.iter().copied());
    let (mine, rest): (Entry, Entry) =
        entry.clone().into_iter().partition(|(key, _)| keys_of(own).any(|known| known == key));
    match rest.keys().find(|key| !others().any(|known| known == *key)) {
        Some(key) => Err(Error::unknown("key", key, keys_of(own).chain(others()))),
        None => Ok((mine, rest)),
    }
}

pub fn model(planned: Planned, entry: Member, keys: &Value, context: &mut Context) -> Result<ModelEntry> {
    let ModelKeys { posterior, reference, variables, .. } = typed(keys)?;
    if planned.has_shape() && planned.dimension == 0 {
        return Err(Error::new("the model has no parameters").fix("leave at least one free"));
    }
    let reference = reference.map(|path| context.locate(&path).map_err(|error| error.at("reference"))).transpose()?;
    Ok(ModelEntry { entry, planned, posterior, reference, variables })
}

pub fn setting(sampler: Box<dyn Sampler>, entry: Member, keys: &Value, _: &mut Context) -> Result<Setting> {
    let (SamplerKeys { models, .. }, run): (_, RunKeys) = (typed(keys)?, typed(keys)?);
    Ok(Setting { entry, sampler, models, lengths: run.lengths()?, run })
}
