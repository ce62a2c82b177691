//! The files in `draws/`.

use std::fs;
use std::path::{Path, PathBuf};

use super::Options;
use super::analysis::Chains;
use crate::formats::{ChainTimes, draws_paths, write_draws};
use crate::plan::Run;
use crate::sampler::ChainStats;
use crate::store::{Archive, DrawsFile, Folder};
use crate::support::error::{Error, Result};

/// Writes the draws of `chains` if they are wanted.
pub fn save(chains: &Chains, folder: &Folder, options: &Options) -> Result<Vec<DrawsFile>> {
    let Some(format) = options.save_draws else { return Ok(Vec::new()) };
    let (folder, stem) = (folder.draws(), chains.run.id.to_string());
    fs::create_dir_all(&folder).map_err(|cause| Error::unsaved("create", &folder, cause))?;
    let time = |stats: &ChainStats| ChainTimes {
        warmup: stats.warmup.map_or(0.0, |warmup| warmup.cpu),
        sampling: stats.sampling.cpu,
    };
    let leading =
        (options.save_warmup && chains.warmup.iter().all(|rows| rows.rows() > 0)).then_some(&chains.warmup[..]);
    write_draws(
        format,
        &folder,
        &stem,
        &chains.draws,
        leading,
        &chains.traces,
        &Vec::from_iter(chains.stats.iter().map(time)),
    )?;
    let describe = |path: PathBuf| describe(&path, options).map_err(|cause| Error::unsaved("read", &path, cause));
    draws_paths(format, &folder, &stem, chains.stats.len()).into_iter().map(describe).collect()
}

/// Whether the draws that `options` ask for, of a `run` of so many `chains`, are there as they were written.
pub fn are_saved(run: Run, chains: usize, archive: &Archive, folder: &Folder, options: &Options) -> bool {
    let is_whole = |path: &PathBuf| {
        describe(path, options)
            .is_ok_and(|found| archive.draws_files(run.id, run.lengths).any(|written| *written == found))
    };
    options
        .save_draws
        .is_none_or(|format| draws_paths(format, &folder.draws(), &run.id.to_string(), chains).iter().all(is_whole))
}

fn describe(path: &Path, options: &Options) -> std::io::Result<DrawsFile> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into();
    Ok(DrawsFile { name, bytes: fs::metadata(path)?.len(), has_warmup: options.save_warmup })
}
