//! A copy of a study and its data, so that jobs in a queue run what was submitted.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Plan;
use crate::model::Context;
use crate::study::{Registry, Study};
use crate::support::error::{Error, Result};
use crate::support::files::write_atomically;

const EXTENSION: &str = "frozen";

#[derive(Serialize, Deserialize)]
struct Frozen {
    /// Where the study file was. Commands still run in its folder.
    path: PathBuf,
    text: String,
    /// The copy of each file that the study names.
    copies: HashMap<PathBuf, PathBuf>,
    fingerprint: String,
}

impl Plan {
    /// Reads and plans a study file or a frozen study. With no way to `announce` slow work, no program is run.
    pub(crate) fn load(path: &Path, registry: &Registry, announce: Option<fn(&str)>) -> Result<Self> {
        let plan = |text: &str, path: &Path, copies| {
            let mut context = Context::beside(path);
            (context.announce, context.copies) = (announce, copies);
            Self::new(Study::parse(text, path, registry, context)?)
        };
        let text = Study::read(path)?;
        if path.extension().is_none_or(|extension| extension != EXTENSION) {
            return plan(&text, path, HashMap::new());
        }
        let frozen: Frozen = serde_json::from_str(&text).map_err(|cause| Error::io("read", path, cause))?;
        let plan = plan(&frozen.text, &frozen.path, frozen.copies)?;
        if plan.fingerprint() != frozen.fingerprint {
            let problem = "a script or program of the study, or mcmcbench itself, changed after it was submitted";
            return Err(Error::new(problem).fix("submit it again").in_file(frozen.path));
        }
        Ok(plan)
    }

    /// Where [`Self::freeze`] puts the study in `folder`.
    pub(crate) fn frozen_path(&self, folder: &Path) -> PathBuf {
        let name = blake3::hash(format!("{}{:?}{}", self.fingerprint(), self.study.path, self.study.text).as_bytes());
        folder.join(&name.to_hex()[..16]).with_extension(EXTENSION)
    }

    /// Copies the study and the files that it reads into `folder`, an absolute path.
    pub(crate) fn freeze(&self, folder: &Path) -> Result<()> {
        let mut copies = HashMap::new();
        for (named, input) in &self.study.context.movable {
            let own_folder = folder.join(&input.bytes.to_hex()[..16]);
            let copy = own_folder.join(input.path.file_name().unwrap_or_default());
            fs::create_dir_all(&own_folder).map_err(|cause| Error::unsaved("create", &own_folder, cause))?;
            write_atomically(&copy, |file| std::io::copy(&mut File::open(&input.path)?, file).map(drop))?;
            copies.insert(named.clone(), copy);
        }
        let path = std::path::absolute(&self.study.path).map_err(Error::new)?;
        let frozen = Frozen { path, text: self.study.text.clone(), copies, fingerprint: self.fingerprint() };
        write_atomically(&self.frozen_path(folder), |file| Ok(serde_json::to_writer(file, &frozen)?))
    }

    /// A hash of the identities of all runs.
    fn fingerprint(&self) -> String {
        blake3::hash(bytemuck::cast_slice(&self.runs.iter().map(|run| run.id.0).collect::<Vec<_>>())).to_string()
    }
}
