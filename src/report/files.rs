//! The files at the top of a results folder.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::{html, rankings, summary};
use crate::ranking::Comparison;
use crate::store::Results;
use crate::support::error::Result;
use crate::support::files::{file_name, write_atomically};

/// The name of the summary in a results folder.
pub const SUMMARY: &str = "summary.json";

/// Writes the summary, the tables and the report into `folder`.
pub fn write_files(folder: &Path, results: &Results, comparison: &Comparison) -> Result<()> {
    let write = |name: &str, contents: &mut (dyn FnMut(&mut (dyn Write + Send)) -> io::Result<()> + Send)| {
        write_atomically(&folder.join(name), contents).map_err(io::Error::other)
    };
    write_atomically(&folder.join(SUMMARY), |json| {
        write("runs.csv", &mut |runs| {
            write("variables.csv", &mut |variables| {
                write("curves.csv", &mut |curves| summary::write(results, comparison, json, [runs, variables, curves]))
            })
        })
    })?;
    write_atomically(&folder.join("rankings.csv"), |out| rankings::write(&results.manifest, comparison, out))?;
    link_draws(folder, results);
    write_atomically(&folder.join("report.html"), |page| html::write_study(page, results, comparison))
}

/// Links `draws-by-name/MODEL/SETTING/replicate-N…` to each file of draws. Where a file system has no links, `runs.csv`
/// still says which file is whose.
fn link_draws(folder: &Path, results: &Results) {
    let (root, manifest) = (folder.join("draws-by-name"), &results.manifest);
    remove_links(&root);
    let mut taken = std::collections::HashSet::new();
    for (index, pair) in manifest.pairs.iter().enumerate() {
        let saved = (1..).zip(&pair.runs).filter_map(|(replicate, &id)| Some((replicate, results.get(id)?)));
        let mut files = saved
            .flat_map(|(replicate, saved)| {
                let name =
                    move |file: &str| file.replacen(&saved.record.id.to_string(), &format!("replicate-{replicate}"), 1);
                saved.record.draws_files.iter().map(move |file| (&file.name, name(&file.name)))
            })
            .peekable();
        if files.peek().is_none() {
            continue;
        }
        let model = root.join(file_name(&manifest.models[pair.model].label));
        let setting = file_name(&manifest.settings[pair.setting].label);
        let is_new = taken.insert(model.join(&setting));
        let place = model.join(if is_new { setting } else { format!("{setting} ({})", index + 1) });
        _ = fs::create_dir_all(&place).and_then(|()| {
            files.try_for_each(|(file, name)| {
                std::os::unix::fs::symlink(Path::new("../../../draws").join(file), place.join(file_name(&name)))
            })
        });
    }
}

/// Removes the links under `folder`, and the folders that this leaves empty. Whatever else is there stays.
fn remove_links(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_symlink() => _ = fs::remove_file(entry.path()),
            Ok(kind) if kind.is_dir() => remove_links(&entry.path()),
            _ => {}
        }
    }
    _ = fs::remove_dir(folder);
}
