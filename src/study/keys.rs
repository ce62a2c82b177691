//! The keys of a study file that do not belong to any one kind of model or sampler.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::document::Entry;
use crate::model::Point;
use crate::sampler::Lengths;
use crate::support::error::{Error, Result, require_count, require_positive, require_share};
use crate::support::limits;

/// A study: models, and the sampler settings to race on them.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct StudyKeys {
    /// Where editors find this schema.
    #[serde(rename = "$schema")]
    _schema: Option<String>,
    /// The study's name; by default the file's stem.
    pub name: Option<String>,
    /// Independent repeats of each run, which give the intervals.
    #[serde(default = "five")]
    pub replicates: usize,
    /// The setting that ratios refer to; by default the winner.
    pub baseline: Option<String>,
    /// Names or globs of the variables that are reported and judged; by default all.
    pub variables: Option<Vec<String>>,
    /// The least ESS that lengths are chosen for, where `draws` is left out.
    #[serde(default = "four_hundred")]
    pub target_ess: f64,
    /// The share of transitions that may diverge in a setting that passes.
    #[serde(default = "one_in_a_thousand")]
    pub max_divergence_rate: f64,
    /// The posteriors.
    pub models: Vec<Entry>,
    /// The sampler settings.
    pub samplers: Vec<Entry>,
}

fn one_in_a_thousand() -> f64 {
    0.001
}

fn four_hundred() -> f64 {
    400.0
}

fn five() -> usize {
    5
}

/// What every model entry may hold.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ModelKeys {
    /// The model's name; by default its kind.
    #[serde(rename = "name")]
    _name: Option<String>,
    /// A start by variable name, or a list with one per chain. By default starts are dispersed.
    #[schemars(with = "Option<InitForm>")]
    #[serde(rename = "init")]
    _init: Option<Value>,
    /// Models with the same text here are forms of one posterior, and share one ranking under that name.
    pub posterior: Option<String>,
    /// A file of reference summaries (JSON) or of reference draws to check against.
    pub reference: Option<PathBuf>,
    /// Names or globs of the variables that are reported and judged, in place of the study's.
    pub variables: Option<Vec<String>>,
}

/// What every sampler entry may hold, besides the [`RunKeys`].
#[derive(Debug, Deserialize, JsonSchema)]
pub struct SamplerKeys {
    /// The setting's name; by default its kind.
    #[serde(rename = "name")]
    _name: Option<String>,
    /// The names of the models that it meets; by default all.
    pub models: Option<Vec<String>>,
    /// A start, or a list with one per chain, in place of the model's.
    #[schemars(with = "Option<InitForm>")]
    #[serde(rename = "init")]
    _init: Option<Value>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only gives the schema")]
enum InitForm {
    One(Entry),
    Each(Vec<Entry>),
}

/// How a run is made. The study gives these, and a sampler entry may override them.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RunKeys {
    /// The seed of all randomness.
    pub seed: u64,
    /// Chains in each run.
    pub chains: usize,
    /// Iterations of warm-up; by default 1000, and more where a setting is run longer.
    pub warmup: Option<usize>,
    /// Draws kept per chain, after warm-up and thinning; by default 1000, and more where a setting needs them.
    pub draws: Option<usize>,
    /// One iteration in this many is kept.
    pub thin: usize,
    /// All iterations, in place of `warmup` and `draws`.
    pub iterations: Option<usize>,
    /// The share of the `iterations` + 1 rows that is dropped; by default 0.5.
    pub warmup_fraction: Option<f64>,
    /// The number of groups of chains that share a start, judged by nested R-hat.
    pub superchains: Option<usize>,
    /// Wall seconds after which a chain is stopped.
    pub timeout_seconds: Option<f64>,
}

impl Default for RunKeys {
    fn default() -> Self {
        Self {
            seed: 1,
            chains: 4,
            warmup: None,
            draws: None,
            thin: 1,
            iterations: None,
            warmup_fraction: None,
            superchains: None,
            timeout_seconds: None,
        }
    }
}

impl RunKeys {
    const BY_PHASE: [&str; 2] = ["warmup", "draws"];
    const BY_FRACTION: [&str; 2] = ["iterations", "warmup_fraction"];

    /// Refuses an object that gives its lengths both ways.
    pub fn require_one_way(entry: &Entry) -> Result<()> {
        let given = |keys: [&'static str; 2]| keys.into_iter().find(|key| entry.contains_key(*key));
        match (given(Self::BY_PHASE), given(Self::BY_FRACTION)) {
            (Some(one), Some(other)) => Err(Error::new(format!("`{one}` and `{other}` both set the lengths"))
                .fix("give `warmup` and `draws`, or `iterations` and `warmup_fraction`")),
            _ => Ok(()),
        }
    }

    /// Adds to a sampler's `entry` those of the `study`'s keys that it does not override.
    pub fn inherit(entry: &mut Entry, study: &Entry) {
        let has = |key: &str| entry.contains_key(key);
        let overridden: &[&str] = match () {
            () if Self::BY_FRACTION.into_iter().any(has) => &Self::BY_PHASE,
            () if Self::BY_PHASE.into_iter().all(has) => &Self::BY_FRACTION,
            () => &[],
        };
        for (key, value) in study.iter().filter(|(key, _)| !overridden.contains(&key.as_str())) {
            entry.entry(key).or_insert_with(|| value.clone());
        }
    }

    /// Checks each value on its own.
    pub fn validate(&self) -> Result<()> {
        require_count("chains", self.chains, 1, limits::CHAINS)?;
        require_count("thin", self.thin, 1, limits::ITERATIONS)?;
        require_count("warmup", self.warmup.unwrap_or(0), 0, limits::ITERATIONS)?;
        require_count("draws", self.draws.unwrap_or(1), 1, limits::ITERATIONS)?;
        require_count("iterations", self.iterations.unwrap_or(1), 1, limits::ITERATIONS)?;
        require_count("superchains", self.superchains.unwrap_or(2), 2, limits::CHAINS)?;
        require_positive("timeout_seconds", self.timeout_seconds.unwrap_or(1.0))?;
        require_share("warmup_fraction", self.warmup_fraction.unwrap_or(0.5))
    }

    /// Checks the values together, and gives the lengths.
    pub fn lengths(&self) -> Result<Lengths> {
        self.validate()?;
        if let Some(groups) =
            self.superchains.filter(|&groups| !self.chains.is_multiple_of(groups) || groups == self.chains)
        {
            let problem = format!("{} chains do not make {groups} equal groups of two or more", self.chains);
            return Err(Error::new(problem).fix("make `chains` a multiple of it").at("superchains"));
        }
        let (dropped, draws) = match (self.iterations, self.warmup_fraction) {
            (None, None) => (1001, 1000),
            (None, Some(_)) => {
                return Err(Error::new("`warmup_fraction` needs `iterations`").fix("add it, or give `warmup`"));
            }
            (Some(iterations), share) => {
                let rows = iterations + 1;
                // The nudge makes 0.29 × 100 the 29 that it is on paper.
                let dropped = (share.unwrap_or(0.5) * rows as f64 * (1.0 + 2.0 * f64::EPSILON)) as usize;
                (dropped, rows.saturating_sub(dropped) / self.thin)
            }
        };
        let lengths = Lengths {
            dropped: self.warmup.map_or(dropped, |warmup| warmup + 1),
            draws: self.draws.unwrap_or(draws),
            thin: self.thin,
        };
        if lengths.draws == 0 {
            return Err(
                Error::new("no draw is left after warm-up and thinning").fix("raise `iterations`, or lower `thin`")
            );
        }
        if lengths.draws.saturating_mul(self.thin) > limits::ITERATIONS {
            return Err(
                Error::new(format!("`draws` × `thin` is above the limit of {}", limits::ITERATIONS)).fix("lower one")
            );
        }
        Ok(lengths)
    }
}

/// The starts that `init` gives: one for all chains, or one each. Arrays become `name[1]`, `name[2]`, …
/// and the parts of a tuple, which Stan's JSON writes as an object, `name:1`, `name:2`, …
pub fn starts(init: &Value) -> Result<Vec<Point>> {
    let point = |value: &Value| {
        let object =
            value.as_object().ok_or_else(|| Error::new("a start is an object").fix("write {\"name\": value}"))?;
        let mut point = Point::new();
        object
            .iter()
            .try_for_each(|(name, value)| flatten(name, &[], value, &mut point).map_err(|error| error.at(name)))?;
        Ok(point)
    };
    match init {
        Value::Array(points) if points.is_empty() => {
            Err(Error::new("the list is empty").fix("give one start per chain"))
        }
        Value::Array(points) => points
            .iter()
            .enumerate()
            .map(|(index, value)| point(value).map_err(|error: Error| error.at(format!("[{index}]"))))
            .collect(),
        value => Ok(vec![point(value)?]),
    }
    .map_err(|error| error.at("init"))
}

/// Adds the numbers in `value`, which stands at these `indices` of the array `name`, to `point`.
fn flatten(name: &str, indices: &[String], value: &Value, point: &mut Point) -> Result<()> {
    // From a tuple on, Stan's own names have dots: `pairs.2:1.3`.
    let dotted = || [&[name.to_string()], indices].concat().join(".");
    match value {
        Value::Array(items) => (1..).zip(items).try_for_each(|(index, item): (usize, _)| {
            flatten(name, &[indices, &[index.to_string()]].concat(), item, point)
        }),
        Value::Object(tuple) if !tuple.is_empty() && tuple.keys().all(|place| place.parse::<usize>().is_ok()) => {
            tuple.iter().try_for_each(|(place, item)| flatten(&format!("{}:{place}", dotted()), &[], item, point))
        }
        _ => {
            let number = value.as_f64().ok_or_else(|| Error::new(format!("found {value}")).fix("give a number"))?;
            let is_in_tuple = name.rsplit_once(':').is_some_and(|(_, place)| place.parse::<usize>().is_ok());
            let name =
                if indices.is_empty() || is_in_tuple { dotted() } else { format!("{name}[{}]", indices.join(",")) };
            point.insert(name, number);
            Ok(())
        }
    }
}
