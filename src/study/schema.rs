//! The JSON Schema of study files, from the same types that parse them.

use serde_json::{Value, json};

use super::Registry;
use super::entries::{MODEL_SCHEMA, RUN_SCHEMA, SAMPLER_SCHEMA};
use super::keys::StudyKeys;
use super::kind::{Kind, schema_of};
use super::sweep::Range;

impl Registry {
    /// The JSON Schema of a study that uses these kinds.
    pub fn schema(&self) -> Value {
        let mut study = schema_of::<StudyKeys>();
        extend(&mut study, &sweepable(RUN_SCHEMA.clone()));
        study["properties"]["models"]["items"] = entries(&self.models, &[&MODEL_SCHEMA]);
        study["properties"]["samplers"]["items"] = entries(&self.samplers, &[&SAMPLER_SCHEMA, &RUN_SCHEMA]);
        study["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        study["title"] = "mcmcbench study".into();
        study["additionalProperties"] = false.into();
        study["$defs"]["sweep"] = json!({
            "description": "Tries each of several values.",
            "type": "object",
            "properties": { "sweep": { "anyOf": [{ "type": "array", "minItems": 1 }, schema_of::<Range>()] } },
            "required": ["sweep"],
            "additionalProperties": false,
        });
        study
    }

    /// The schemas of the keys that are no kind's own, by where they may stand.
    pub(crate) fn common_schemas() -> [(&'static str, Value); 4] {
        [
            ("the study", schema_of::<StudyKeys>()),
            ("the study or any sampler", RUN_SCHEMA.clone()),
            ("any model", MODEL_SCHEMA.clone()),
            ("any sampler", SAMPLER_SCHEMA.clone()),
        ]
    }
}

fn entries<T>(kinds: &[Kind<T>], common: &[&Value]) -> Value {
    let entry = |kind: &Kind<T>| {
        let mut entry = kind.schema().clone();
        entry["title"] = kind.name.clone().into();
        entry["properties"]["kind"] = json!({ "const": kind.name });
        common.iter().for_each(|schema| extend(&mut entry, schema));
        entry["required"] =
            entry["required"].as_array().into_iter().flatten().cloned().chain(["kind".into()]).collect();
        entry["additionalProperties"] = false.into();
        sweepable(entry)
    };
    json!({ "anyOf": kinds.iter().map(entry).collect::<Vec<_>>() })
}

fn extend(schema: &mut Value, other: &Value) {
    for (key, property) in other["properties"].as_object().into_iter().flatten() {
        schema["properties"][key] = property.clone();
    }
}

/// Lets every value inside `schema` be a sweep.
fn sweepable(mut schema: Value) -> Value {
    let or_sweep = |inner: &mut Value| {
        let notes = ["description", "default"].map(|key| inner.get(key).cloned().map(|note| (key, note)));
        *inner = json!({ "anyOf": [sweepable(inner.take()), { "$ref": "#/$defs/sweep" }] });
        notes.into_iter().flatten().for_each(|(key, note)| inner[key] = note);
    };
    for (key, inner) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), inner) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(or_sweep),
            ("items" | "additionalProperties", inner @ Value::Object(_)) => or_sweep(inner),
            ("anyOf" | "oneOf", Value::Array(choices)) => {
                choices.iter_mut().for_each(|choice| *choice = sweepable(choice.take()))
            }
            _ => {}
        }
    }
    schema
}
