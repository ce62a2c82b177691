//! posteriordb's files: JSON, which may be zipped, and its reference draws.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use indexmap::IndexMap;

use super::names::canonical;
use crate::draws::{Columns, Draws};
use crate::support::error::{Error, Result};

/// An archive that unpacks to more than this is refused.
const MOST_BYTES: u64 = 4 << 30;

/// The text of the file at `path` or, for a `.zip`, of the JSON file in it.
pub fn read_json_text(path: &Path) -> Result<String> {
    let read = || -> Result<String, Box<dyn std::error::Error>> {
        if path.extension().is_none_or(|extension| extension != "zip") {
            return Ok(std::fs::read_to_string(path)?);
        }
        let mut archive = zip::ZipArchive::new(BufReader::new(File::open(path)?))?;
        for index in 0..archive.len() {
            let file = archive.by_index(index)?;
            // macOS adds a file of attributes with the same ending.
            if file.name_raw().ends_with(b".json") && !file.name_raw().starts_with(b"__MACOSX") {
                if file.size() > MOST_BYTES {
                    return Err("it unpacks to more than 4 GiB".into());
                }
                let mut text = String::new();
                file.take(MOST_BYTES).read_to_string(&mut text)?;
                return Ok(text);
            }
        }
        Err("it holds no JSON file".into())
    };
    read().map_err(|cause| Error::io("read", path, cause))
}

/// Draws in posteriordb's form: a list of chains, each an object with an array for each variable.
pub fn read_draws(path: &Path) -> Result<Draws> {
    let chains: Vec<IndexMap<String, Vec<f64>>> = serde_json::from_str(&read_json_text(path)?).map_err(Error::new)?;
    let first = chains.first().ok_or_else(|| Error::new("there are no chains"))?;
    let rows = first.values().next().map(Vec::len).filter(|&rows| rows > 0);
    let rows = rows.ok_or_else(|| Error::new("there are no draws"))?;
    let columns = |chain: &IndexMap<String, Vec<f64>>| {
        let column = |name| chain.get(name).filter(|values| values.len() == rows).map(Vec::as_slice);
        let values = first.keys().map(column).collect::<Option<Vec<_>>>()?;
        Some(Columns::from_values(first.len(), rows, values.concat()))
    };
    let columns = chains.iter().map(columns).collect::<Option<_>>();
    let columns = columns.ok_or_else(|| Error::new("the chains differ in their variables or lengths"))?;
    Ok(Draws::new(first.keys().map(|name| canonical(name)).collect(), columns))
}
