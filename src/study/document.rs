//! A study file as a tree of values, and typed options from parts of that tree.

use std::path::Path;

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::support::error::{Error, Result};

/// An object of the study file.
pub type Entry = Map<String, Value>;

/// Parses JSON, or TOML if `path` ends in `.toml`.
pub fn parse(text: &str, path: &Path) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    let quoting = |problem: &str, line: usize| match text.lines().nth(line.max(1) - 1).map(str::trim) {
        Some(quoted) if (2..=80).contains(&quoted.len()) => Error::new(format!("{problem}, in `{quoted}`")),
        _ if text.trim().is_empty() => Error::new("the file is empty"),
        _ => Error::new(problem),
    };
    let tree = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        toml::from_str(text).map_err(|cause| {
            let line =
                cause.span().map_or(1, |span| text.as_bytes()[..span.start].split(|&byte| byte == b'\n').count());
            quoting(cause.message(), line).fix("correct the TOML there").at(format!("line {line}"))
        })
    } else {
        serde_json::from_str(text).map_err(|cause| {
            let place = format!("line {} column {}", cause.line(), cause.column());
            let problem = cause.to_string().replace(&format!(" at {place}"), "");
            let fix = match cause.is_data() {
                true => "keep one of them",
                false => "JSON needs \"straight double quotes\", and has no NaN, comments or trailing commas",
            };
            quoting(&problem, cause.line()).fix(fix).at(place)
        })
    };
    tree.map(|Strict(value)| value)
}

/// Reads `value` as a `T`, with errors in a user's words and placed within `value`.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|cause| {
        let message = cause.inner().to_string();
        let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let mut path = cause.path().to_string();
        let error = match (message.split(" `").next(), &quoted[..]) {
            (Some("unknown field"), [name, known @ ..]) => {
                path = path.strip_suffix(name).map_or(path.clone(), |parent| parent.trim_end_matches('.').into());
                Error::unknown("key", name, known)
            }
            (Some("unknown variant"), [name, known @ ..]) => Error::unknown("value", name, known),
            (Some("missing field"), [name]) => Error::new(format!("`{name}` is missing")).fix("add it"),
            _ => Error::new(plain_words(&message)),
        };
        if matches!(&*path, "" | ".") { error } else { error.at(path) }
    })
}

/// Rewords serde's "invalid type: string "a", expected f64".
fn plain_words(message: &str) -> String {
    const WHOLE: &str = "a whole number, 0 or more";
    let Some((found, wanted)) =
        message.strip_prefix("invalid ").and_then(|rest| rest.split_once(": ")?.1.rsplit_once(", expected "))
    else {
        return message.into();
    };
    let (found, hint) = match found {
        "sequence" => ("a list", "; to try each value, write {\"sweep\": [...]}"),
        "map" => ("an object", ""),
        _ => (found.trim_start_matches("floating point ").trim_start_matches("integer "), ""),
    };
    let wanted = match wanted {
        "f64" => "a number",
        "usize" | "u64" | "u32" => WHOLE,
        "a boolean" => "true or false",
        "a sequence" => "a list",
        "a string" | "path string" => "text in quotes",
        _ if wanted == "a map" || wanted.starts_with("struct ") => "an object",
        _ => wanted,
    };
    format!("found {found}; give {wanted}{hint}")
}

/// `value` as an integer if it is one, so that `1e5` is a count and `2.0` is the same setting as `2`.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < 9e15 { Value::from(value as i64) } else { Value::from(value) }
}

/// A value with no repeated keys and only finite numbers.
struct Strict(Value);

impl<'de> Deserialize<'de> for Strict {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TreeVisitor).map(Self)
    }
}

struct TreeVisitor;

impl<'de> Visitor<'de> for TreeVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        if value.is_finite() { Ok(number(value)) } else { Err(E::custom(format!("{value} is not a finite number"))) }
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).map(|item| item.map(|Strict(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut entry = Entry::new();
        while let Some(key) = items.next_key::<String>()? {
            if entry.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key `{key}`")));
            }
            entry.insert(key, items.next_value::<Strict>()?.0);
        }
        Ok(entry.into())
    }
}
