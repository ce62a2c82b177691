//! A model's density as a shared library, for outside samplers.

use std::path::Path;

/// A library with the C functions of BridgeStan 2.
#[derive(Debug, Clone, Copy)]
pub struct Library<'a> {
    /// Its absolute path.
    pub path: &'a Path,
    /// A `"key": value` that it needs among the data, if it needs one.
    pub member: Option<&'a str>,
    /// A C++ runtime that a process must load before any other, as the system's may be too old for the library.
    pub runtime: Option<&'a Path>,
}

impl Library<'_> {
    /// The JSON object `data` as the library takes it.
    pub fn data(&self, data: &str) -> String {
        let (Some(member), Some(rest)) = (self.member, data.trim_start().strip_prefix('{')) else { return data.into() };
        let comma = if rest.trim_start().starts_with('}') { "" } else { "," };
        format!("{{{member}{comma}{rest}")
    }
}
