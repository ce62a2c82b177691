//! The files at the top of a results folder.

use std::io;
use std::path::Path;

use super::{html, summary};
use crate::ranking::Comparison;
use crate::store::Results;
use crate::support::error::Result;
use crate::support::files::write_atomically;

/// The name of the summary in a results folder.
pub const SUMMARY: &str = "summary.json";

/// Writes the summary, the tables and the report into `folder`.
pub fn write_files(folder: &Path, results: &Results, comparison: &Comparison) -> Result<()> {
    write_atomically(&folder.join(SUMMARY), |json| {
        let sheets = write_atomically(&folder.join("runs.csv"), |runs| {
            write_atomically(&folder.join("variables.csv"), |variables| {
                summary::write(results, comparison, json, [runs, variables])
            })
            .map_err(io::Error::other)
        });
        sheets.map_err(io::Error::other)
    })?;
    write_atomically(&folder.join("report.html"), |page| html::write_study(page, results, comparison))
}
