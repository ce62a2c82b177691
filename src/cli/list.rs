//! `mcmcbench list`: the kinds and their options, read from the schemas of the types that parse them.

use console::style;
use serde_json::Value;

use super::{Exit, output};
use crate::report::table::paragraph;
use crate::study::{Kind, Registry};
use crate::support::error::{Error, Result};

/// Lists every model and sampler with its options and defaults
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench list
  mcmcbench list nuts")]
pub struct Arguments {
    /// Show only this kind
    kind: Option<String>,
}

pub fn execute(arguments: Arguments, registry: &Registry) -> Result<Exit> {
    fn named<'a, T>(what: &str, kinds: &'a [Kind<T>]) -> impl Iterator<Item = (String, &'a str, Value)> {
        kinds.iter().map(move |kind| (format!("{what} {}", kind.name), &*kind.name, kind.schema().clone()))
    }
    let common = Registry::common_schemas().map(|(place, schema)| (format!("keys of {place}"), "", schema));
    let mut sections: Vec<_> = named("model", &registry.models).chain(named("sampler", &registry.samplers)).collect();
    match &arguments.kind {
        Some(kind) if !sections.iter().any(|(_, name, _)| name == kind) => {
            return Err(Error::unknown("kind", kind, sections.iter().map(|(_, name, _)| name)));
        }
        Some(kind) => sections.retain(|(_, name, _)| name == kind),
        None => sections.extend(common),
    }
    let width = output::width();
    let section = |(title, _, schema): &(String, _, Value)| {
        format!(
            "{}\n{}{}",
            style(title).bold(),
            paragraph("  ", &description(schema), width),
            options(schema, "", width)
        )
    };
    output::print(&sections.iter().map(section).collect::<Vec<_>>().join("\n"))?;
    Ok(Exit::Done)
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// `schema` and the alternatives within it.
fn forms(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    std::iter::once(schema).chain(alternatives.flat_map(forms)).collect()
}

fn options(schema: &Value, prefix: &str, width: usize) -> String {
    let mut text = String::new();
    for (key, option) in forms(schema).into_iter().filter_map(|form| form["properties"].as_object()).flatten() {
        let values = |form: &Value| form["enum"].as_array().cloned().unwrap_or_else(|| vec![form["const"].clone()]);
        let choices: Vec<String> =
            forms(option).into_iter().flat_map(values).filter_map(|value| value.as_str().map(String::from)).collect();
        let choices = if choices.is_empty() { String::new() } else { format!(" One of {}.", choices.join(", ")) };
        let default = Some(&option["default"]).filter(|default| !default.is_null() && !default.is_object());
        let default = default.map(|default| format!(" = {default}")).unwrap_or_default();
        text += &paragraph("  ", &format!("{prefix}{key}{default}"), width);
        text += &paragraph("      ", &(description(option) + &choices), width);
        text += &options(option, &format!("{prefix}{key}."), width);
    }
    text
}
