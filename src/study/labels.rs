//! Labels: an entry's name, then the values that set it apart from others of that name.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::document::{Entry, number};

/// What an entry's label is made from.
pub struct Traits {
    pub name: String,
    pub given: Entry,
    /// Its options after defaults. These show only where a namesake gives the same key.
    pub resolved: Entry,
}

/// A unique label for each of `entries`, with the keys and values that it spells out.
pub fn labels(entries: &[Traits]) -> Vec<(String, Vec<[String; 2]>)> {
    let mut spelled = vec![Vec::new(); entries.len()];
    let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
    entries.iter().enumerate().for_each(|(index, entry)| namesakes.entry(&entry.name).or_default().push(index));
    let mut labels: Vec<String> = entries.iter().map(|entry| entry.name.clone()).collect();
    for group in namesakes.values().filter(|group| group.len() > 1) {
        let mut columns: IndexMap<String, Vec<(usize, &Value)>> = IndexMap::new();
        let keys: HashSet<&String> = group.iter().flat_map(|&index| entries[index].given.keys()).collect();
        for &index in group {
            let Traits { given, resolved, .. } = &entries[index];
            let mut values = keys.iter().filter_map(|&key| Some((key, given.get(key).or(resolved.get(key))?)));
            leaves("", &mut values, &mut |key, value| columns.entry(key).or_default().push((index, value)));
        }
        // The order of entries and of their keys must not change a label.
        columns.sort_keys();
        for (key, cells) in &columns {
            let distinct = |digits| cells.iter().map(|(_, value)| text(value, digits)).collect::<HashSet<_>>().len();
            let values = distinct(17);
            if values > 1 || cells.len() < group.len() {
                let digits = (4..17).find(|&digits| distinct(digits) == values).unwrap_or(17);
                for &(index, value) in cells {
                    let value = text(value, digits);
                    labels[index] += &format!(" {key}={value}");
                    spelled[index].push([key.clone(), value]);
                }
            }
        }
    }
    let (mut taken, mut copies) = (HashSet::new(), HashMap::new());
    for label in &mut labels {
        let plain = label.clone();
        while !taken.insert(label.clone()) {
            let copy = copies.entry(plain.clone()).or_insert(1);
            *copy += 1;
            *label = format!("{plain} #{copy}");
        }
    }
    labels.into_iter().zip(spelled).collect()
}

fn leaves<'a>(
    prefix: &str,
    entry: &mut dyn Iterator<Item = (&'a String, &'a Value)>,
    visit: &mut impl FnMut(String, &'a Value),
) {
    for (key, value) in entry {
        match value {
            Value::Null => {}
            // A command's own values read as well as any sampler's.
            Value::Object(inner) if key == "params" && prefix.is_empty() => leaves("", &mut inner.iter(), visit),
            Value::Object(inner) => leaves(&format!("{prefix}{key}."), &mut inner.iter(), visit),
            _ => visit(format!("{prefix}{key}"), value),
        }
    }
}

/// `value` without quotes, and with fractions cut to `digits` significant digits.
fn text(value: &Value, digits: usize) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| text(item, digits)).collect::<Vec<_>>().join(","))
        }
        _ => match value.as_f64().filter(|_| value.is_f64()) {
            Some(float) if float.fract() == 0.0 && float.abs() < 1e15 => number(float).to_string(),
            Some(float) => number(format!("{float:.*e}", digits - 1).parse().unwrap_or(float)).to_string(),
            None => value.to_string(),
        },
    }
}
