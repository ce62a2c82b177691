//! Sweeps: one entry that stands for a grid of entries.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Entry, number, typed};
use crate::support::error::{Error, Result, require_count};
use crate::support::limits;

/// Evenly spaced values, both ends included.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// The first value.
    from: f64,
    /// The last value.
    to: f64,
    /// The number of values.
    steps: usize,
    /// Whether the values are evenly spaced in their logarithm.
    #[serde(default)]
    log: bool,
}

/// The value that one sweep gave to one entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Swept {
    /// Where the sweep stands in the entry, such as `prior.kappa0`.
    pub key: String,
    /// The value.
    pub value: Value,
    /// Whether the sweep is logarithmic.
    pub log: bool,
}

#[derive(Debug)]
struct Axis {
    key: String,
    pointer: String,
    values: Vec<Value>,
    log: bool,
}

/// An entry and its sweeps.
#[derive(Debug)]
pub struct Grid {
    /// The entry, with nulls for its sweeps.
    template: Value,
    axes: Vec<Axis>,
}

impl Grid {
    /// Finds the sweeps in `entry`. Ranges are rounded where `schemas` say that a key is a count.
    pub fn new(entry: Entry, schemas: &[&Value]) -> Result<Self> {
        let mut grid = Self { template: Value::Null, axes: Vec::new() };
        let mut template = Value::Object(entry);
        grid.find(&mut template, "", "", schemas)?;
        Ok(Self { template, ..grid })
    }

    /// The number of entries, which may be far too many to make.
    pub fn size(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.len() as f64).product()
    }

    /// Every entry, with the last sweep varying fastest.
    pub fn entries(&self) -> impl Iterator<Item = (Entry, Vec<Swept>)> {
        (0..self.size() as usize).map(|mut index| {
            let (mut entry, mut swept) = (self.template.clone(), Vec::new());
            for axis in self.axes.iter().rev() {
                let value = &axis.values[index % axis.values.len()];
                index /= axis.values.len();
                *entry.pointer_mut(&axis.pointer).expect("the sweep was found there") = value.clone();
                swept.insert(0, Swept { key: axis.key.clone(), value: value.clone(), log: axis.log });
            }
            let Value::Object(entry) = entry else { unreachable!("the template is an object") };
            (entry, swept)
        })
    }

    fn find(&mut self, value: &mut Value, key: &str, pointer: &str, schemas: &[&Value]) -> Result<()> {
        match value {
            Value::Object(object) if object.contains_key("sweep") && !key.is_empty() => {
                let is_count = |schema: &&Value| schema["type"] == "integer" || schema["type"][0] == "integer";
                let (values, log) = values(object, schemas.iter().any(is_count)).map_err(|error| error.at(key))?;
                self.axes.push(Axis { key: key.into(), pointer: pointer.into(), values, log });
                *value = Value::Null;
                require_size(self.size(), limits::RUNS, "combinations")
            }
            Value::Object(object) => object.iter_mut().try_for_each(|(name, value)| {
                let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
                let pointer = format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"));
                let schemas: Vec<_> = schemas.iter().map(|schema| &schema["properties"][name]).collect();
                self.find(value, &key, &pointer, &schemas)
            }),
            Value::Array(items) => {
                let mut nested = items.iter_mut().enumerate().filter(|(_, item)| item.is_object() || item.is_array());
                nested.try_for_each(|(index, item)| {
                    self.find(item, &format!("{key}[{index}]"), &format!("{pointer}/{index}"), &[])
                })
            }
            _ => Ok(()),
        }
    }
}

/// Refuses a study that would have more than `most` of `what`.
pub fn require_size(size: f64, most: usize, what: &str) -> Result<()> {
    if size <= most as f64 {
        return Ok(());
    }
    Err(Error::new(format!(
        "the study has at least {} {what}, and the limit is {most}",
        crate::support::text::exact(size)
    ))
    .fix("sweep fewer values, use fewer replicates, or split the study"))
}

/// The values of `{"sweep": …}`, and whether they are logarithmic.
fn values(sweep: &Entry, are_counts: bool) -> Result<(Vec<Value>, bool)> {
    if let Some(other) = sweep.keys().find(|key| *key != "sweep") {
        return Err(
            Error::new(format!("`{other}` stands beside `sweep`")).fix("write {\"sweep\": …} with no other key")
        );
    }
    match &sweep["sweep"] {
        Value::Array(values) if values.is_empty() => {
            Err(Error::new("the sweep is empty").fix("list at least one value"))
        }
        Value::Array(values) if values.iter().any(has_sweep) => {
            Err(Error::new("a sweep holds another sweep").fix("use separate entries"))
        }
        Value::Array(values) => Ok((values.clone(), false)),
        range @ Value::Object(_) => {
            typed(range).and_then(|range: Range| range.values(are_counts)).map_err(|error| error.at("sweep"))
        }
        _ => {
            Err(Error::new("a sweep is a list or a range")
                .fix("write [a, b] or {\"from\": a, \"to\": b, \"steps\": n}"))
        }
    }
}

fn has_sweep(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.contains_key("sweep") || object.values().any(has_sweep),
        Value::Array(items) => items.iter().any(has_sweep),
        _ => false,
    }
}

impl Range {
    fn values(&self, are_counts: bool) -> Result<(Vec<Value>, bool)> {
        let Self { from, to, steps, log } = *self;
        require_count("steps", steps, if from == to { 1 } else { 2 }, limits::SETTINGS)?;
        if log && from.min(to) <= 0.0 {
            return Err(Error::new("a logarithmic sweep reaches 0 or below").fix("make `from` and `to` positive"));
        }
        let value = |step: usize| {
            let share = step as f64 / (steps - 1).max(1) as f64;
            let value = if log { from.powf(1.0 - share) * to.powf(share) } else { from * (1.0 - share) + to * share };
            let is_zero = !log && value.abs() < 1e-13 * from.abs().max(to.abs());
            // Twelve digits make 0.30000000000000004 the same setting as a typed 0.3.
            let tidy = if is_zero { 0.0 } else { format!("{value:.11e}").parse().unwrap_or(value) };
            number(if are_counts { tidy.round() } else { tidy })
        };
        let mut values: Vec<Value> = (0..steps).map(value).collect();
        values.dedup();
        Ok((values, log))
    }
}
