//! Floats in JSON, for `#[serde(with = "crate::support::number")]`.
//!
//! JSON has no NaN or infinity. NaN, which means "undefined" throughout the crate, is `null`, and
//! the infinities are the strings `"Inf"` and `"-Inf"`.

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A float with this module's JSON form, for use inside collections.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Number(#[serde(with = "self")] pub f64);

/// As [`Number`], saved with the seven digits that an estimate deserves.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Short(#[serde(with = "self")] pub f64);

impl Serialize for Short {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if (self.0 as f32).is_finite() {
            serializer.serialize_f32(self.0 as f32)
        } else {
            serialize(&self.0, serializer)
        }
    }
}

/// Writes one float.
pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match *value {
        f64::INFINITY => serializer.serialize_str("Inf"),
        f64::NEG_INFINITY => serializer.serialize_str("-Inf"),
        value if value.is_nan() => serializer.serialize_none(),
        value => serializer.serialize_f64(value),
    }
}

/// Reads one float.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    deserializer.deserialize_any(AnyFloat)
}

struct AnyFloat;

impl Visitor<'_> for AnyFloat {
    type Value = f64;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a number, null, \"Inf\" or \"-Inf\"")
    }

    fn visit_f64<E>(self, value: f64) -> Result<f64, E> {
        Ok(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_u64<E>(self, value: u64) -> Result<f64, E> {
        Ok(value as f64)
    }

    fn visit_unit<E>(self) -> Result<f64, E> {
        Ok(f64::NAN)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<f64, E> {
        match text {
            "Inf" => Ok(f64::INFINITY),
            "-Inf" => Ok(f64::NEG_INFINITY),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }
}
