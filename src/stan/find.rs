//! Where CmdStan is installed.

use std::env::{home_dir, split_paths, var_os};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::error::{Error, Result};

/// The folder of the CmdStan that `$CMDSTAN` names, or else of the first in the usual places.
pub fn root() -> Result<PathBuf> {
    let found = match var_os("CMDSTAN").filter(|named| !named.is_empty()).map(PathBuf::from) {
        Some(named) => within(&named).ok_or_else(|| {
            Error::new(format!("CMDSTAN is {}, which holds no built CmdStan", named.display()))
                .fix("name the folder with CmdStan's `makefile`, and run `make build` there")
        }),
        None => usual_places().iter().find_map(|place| within(place)).ok_or_else(|| {
            Error::new("CmdStan was not found").fix(
                "install it with `conda install -c conda-forge cmdstan` or from https://mc-stan.org, \
                 or set CMDSTAN to its folder",
            )
        }),
    }?;
    found.canonicalize().map_err(|cause| Error::io("read", &found, cause))
}

/// Whether `$CMDSTAN` is set.
pub fn is_named() -> bool {
    var_os("CMDSTAN").is_some_and(|named| !named.is_empty())
}

/// The major and minor version of the CmdStan at `root`, and the whole as its makefile states it.
pub fn version(root: &Path) -> Option<([u32; 2], String)> {
    let makefile = fs::read_to_string(root.join("makefile")).ok()?;
    let stated = makefile.lines().find_map(|line| line.strip_prefix("CMDSTAN_VERSION :="))?.trim();
    let mut numbers = stated.split('.').map(|number| number.parse().ok());
    Some(([numbers.next()??, numbers.next()??], stated.into()))
}

fn usual_places() -> Vec<PathBuf> {
    let home = home_dir().unwrap_or_default();
    let mut places = Vec::from_iter(var_os("CONDA_PREFIX").map(PathBuf::from));
    places.extend([home.join(".cmdstan"), home.join("cmdstan")]);
    places.extend(split_paths(&var_os("PATH").unwrap_or_default()).filter_map(|bin| Some(bin.parent()?.into())));
    // conda and mamba list every environment here.
    places.extend(fs::read_to_string(home.join(".conda/environments.txt")).unwrap_or_default().lines().map(Into::into));
    places
}

/// The CmdStan that `place` is, that it holds as a conda environment, or the newest of its `cmdstan-VERSION`.
fn within(place: &Path) -> Option<PathBuf> {
    let version = |path: &PathBuf| {
        let numbers = path.file_name()?.to_str()?.strip_prefix("cmdstan-")?.split(['.', '-']);
        Some(numbers.map_while(|number| number.parse().ok()).collect::<Vec<u32>>())
    };
    let mut versions: Vec<_> = entries(place).filter(|path| version(path).is_some()).collect();
    versions.sort_by_key(|path| std::cmp::Reverse(version(path)));
    let mut candidates = [place.into(), place.join("bin/cmdstan")].into_iter().chain(versions);
    candidates.find(|root| root.join("makefile").is_file() && root.join("bin/stanc").is_file())
}

/// The conda environment that holds the CmdStan at `root`, and that environment's C++ compiler.
pub fn conda(root: &Path) -> Option<(PathBuf, PathBuf)> {
    let prefix = root.ancestors().nth(2).filter(|prefix| prefix.join("conda-meta").is_dir())?;
    let is_compiler = |path: &PathBuf| ["-c++", "-clang++"].iter().any(|end| path.to_string_lossy().ends_with(end));
    Some((prefix.into(), entries(&prefix.join("bin")).filter(is_compiler).min()?))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_built_version_is_taken() {
        let home = tempfile::tempdir().unwrap();
        for (version, is_built) in [("2.9.0", true), ("2.36.0", true), ("2.40.0", false)] {
            let root = home.path().join(format!("cmdstan-{version}"));
            fs::create_dir_all(root.join("bin")).unwrap();
            fs::write(root.join("makefile"), "").unwrap();
            fs::write(root.join(if is_built { "bin/stanc" } else { "bin/linux-stanc" }), "").unwrap();
        }
        assert_eq!(within(home.path()), Some(home.path().join("cmdstan-2.36.0")));
    }
}
