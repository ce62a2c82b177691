//! A Stan program's source files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{blocks, old_arrays};
use crate::model::Context;
use crate::support::error::{Error, Result};
use crate::support::files::Snapshot;

/// A Stan program on disk, with a hash of its text and of all that it includes.
#[derive(Debug, Clone)]
pub struct StanProgram {
    pub(crate) path: PathBuf,
    pub(crate) content: blake3::Hash,
    /// Its own text, without what it includes, and with arrays in today's syntax.
    pub(crate) text: String,
    /// Whether that differs from the file's.
    pub(crate) is_rewritten: bool,
    /// Whether its `transformed data` may depend on the seed.
    pub(crate) has_random_data: bool,
    files: Vec<Snapshot>,
}

impl StanProgram {
    /// Makes the program at `path` and its includes part of the entry's identity.
    pub(crate) fn read(path: &Path, context: &mut Context) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let (mut hasher, mut files) = (blake3::Hasher::new(), Vec::new());
        let (mut waiting, mut seen) = (vec![path.to_path_buf()], HashSet::new());
        let mut texts = Vec::new();
        while let Some(named) = waiting.pop() {
            let file = context.compiled_input(&named)?;
            let text = std::fs::read(&file.path).map_err(|cause| Error::io("read", &file.path, cause))?;
            hasher.update(file.content.as_bytes());
            files.push(file);
            // A missing file is left to stanc, which knows whether the line is in a comment.
            let text = String::from_utf8_lossy(&text);
            let included = includes(&text).map(|name| folder.join(name));
            waiting.extend(included.filter(|name| context.folder().join(name).is_file() && seen.insert(name.clone())));
            texts.push(text.trim_start_matches('\u{feff}').to_string());
        }
        // An included file may stand in any block.
        let has_random_data = blocks::has_random_data(&texts[0]) || texts[1..].iter().any(|text| text.contains("_rng"));
        let (path, text) = (context.folder().join(path), old_arrays::rewrite(&texts[0]));
        let is_rewritten = text != texts[0];
        Ok(Self { path, content: hasher.finalize(), text, is_rewritten, has_random_data, files })
    }

    /// Refuses a program that is no longer what was read, whose build would be cached under the wrong hash.
    pub(crate) fn require_unchanged(&self) -> Result<()> {
        match self.files.iter().find(|file| file.verify().is_none()) {
            Some(file) => Err(Error::new("it changed while the study was being read")
                .fix("run the study again")
                .in_file(&file.path)),
            None => Ok(()),
        }
    }
}

/// The files that `#include` names, with or without quotes.
fn includes(text: &str) -> impl Iterator<Item = &str> {
    text.split("#include").skip(1).map(str::trim_start).filter_map(|rest| match rest.strip_prefix(['"', '\'', '<']) {
        Some(quoted) => quoted.split(['"', '\'', '>']).next(),
        None => rest.split_whitespace().next(),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn includes_are_found_in_every_spelling() {
        let text = "functions {\n#include a.stan // one\r\n  #include \"my b.stan\"\n#include <c/d.stan>\n}";
        assert_eq!(super::includes(text).collect::<Vec<_>>(), ["a.stan", "my b.stan", "c/d.stan"]);
    }
}
