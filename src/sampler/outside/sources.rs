//! The files that a command runs: those that it names, and those that its scripts import.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// A file with one of these extensions counts even where it is only a part of an argument or a script.
const SCRIPTS: [&str; 11] = ["py", "r", "jl", "sh", "bash", "m", "js", "mjs", "stan", "bug", "jags"];
/// What loads the file that follows it, in shells, R, Julia and JavaScript.
const LOADERS: [&str; 4] = [".", "source", "include", "require"];
/// A longer file is taken for data, and is not searched for imports.
const LONGEST_SCRIPT: u64 = 4 << 20;

fn is_script(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, end)| SCRIPTS.contains(&&*end.to_lowercase()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "=\"'(),;&|".contains(c)).filter(|word| !word.is_empty())
}

/// The files in `folder` that `arguments` name: whole, after `=`, or as a script anywhere in one.
pub fn named<'a>(arguments: &'a [String], folder: &Path) -> BTreeSet<&'a str> {
    let candidates = arguments.iter().flat_map(|argument| {
        let scripts = words(argument).filter(|word| is_script(word));
        scripts.chain([argument.as_str()]).chain(argument.split_once('=').map(|(_, value)| value))
    });
    candidates.filter(|name| folder.join(name).is_file()).collect()
}

/// The files that code in the `arguments` or in `scripts` imports, directly or not, from beside it or from `folder`.
pub fn imported(arguments: &[String], scripts: &[PathBuf], folder: &Path) -> Vec<PathBuf> {
    let mut seen: BTreeSet<PathBuf> = scripts.iter().filter_map(|script| script.canonicalize().ok()).collect();
    let (mut waiting, mut found) = (scripts.to_vec(), Vec::new());
    // `python -m name` is an import too.
    let modules = arguments.windows(2).filter(|pair| pair[0] == "-m").map(|pair| format!("import {}", pair[1]));
    let inline = Vec::from_iter(arguments.iter().cloned().chain(modules)).join("\n");
    let mut candidates = imports(&inline, &[folder]);
    loop {
        for path in candidates {
            if path.is_file() && path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                waiting.push(path.clone());
                found.push(path);
            }
        }
        let Some(script) = waiting.pop() else { return found };
        let is_short = script.metadata().is_ok_and(|file| file.len() <= LONGEST_SCRIPT);
        let text = if is_short { std::fs::read_to_string(&script).unwrap_or_default() } else { String::new() };
        // Python looks for a module beside the script that was started, wherever the import stands.
        let started = scripts.iter().filter_map(|script| script.parent());
        candidates = imports(&text, &Vec::from_iter(script.parent().into_iter().chain(started).chain([folder])));
    }
}

/// The paths that `code` may import from any of `folders`. Most do not exist.
fn imports(code: &str, folders: &[&Path]) -> Vec<PathBuf> {
    let statements = Vec::from_iter(code.lines().flat_map(|line| line.split(';')));
    let mut names = Vec::from_iter(python_modules(&statements).iter().flat_map(|module| module_files(module)));
    for statement in statements {
        let words = Vec::from_iter(words(statement));
        let loaded = words.windows(2).filter(|pair| LOADERS.contains(&pair[0])).map(|pair| pair[1]);
        // A path that is built, such as "$(dirname "$0")/common.sh", still ends in the file's name.
        for path in loaded.chain(words.iter().copied().filter(|word| is_script(word))) {
            names.extend([path, path.rsplit('/').next().unwrap_or(path)].map(String::from));
        }
    }
    names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).collect()
}

/// The modules that `statements` may import. An import may follow a colon, and may go on over several lines.
fn python_modules(statements: &[&str]) -> Vec<String> {
    let (mut modules, mut whole) = (Vec::new(), String::new());
    for part in statements.iter().flat_map(|statement| statement.split('#').next().unwrap_or_default().split(':')) {
        whole.extend([" ", part.trim_end_matches('\\')]);
        let is_open = whole.trim_start().starts_with("from ") && whole.contains('(') && !whole.contains(')');
        let is_import = matches!(words(&whole).next(), Some("from" | "import"));
        if !(is_open || (is_import && part.ends_with('\\'))) {
            modules.extend(modules_of(&Vec::from_iter(words(&whole))));
            whole.clear();
        }
    }
    modules
}

/// The modules that a statement of these `words` may import. What follows `from a import` may be a module too.
fn modules_of(words: &[&str]) -> Vec<String> {
    match words {
        ["import", modules @ ..] => modules.iter().map(|module| module.to_string()).collect(),
        ["from", package, "import", members @ ..] => {
            let dot = if package.ends_with('.') { "" } else { "." };
            members.iter().map(|member| format!("{package}{dot}{member}")).chain([package.to_string()]).collect()
        }
        _ => Vec::new(),
    }
}

/// The files that importing `module`, such as `..a.b`, would run.
fn module_files(module: &str) -> Vec<String> {
    let name = module.trim_start_matches('.');
    let mut path = "../".repeat((module.len() - name.len()).saturating_sub(1));
    let mut files = Vec::new();
    for part in name.split('.').filter(|part| !part.is_empty()) {
        path += part;
        files.extend([".py", "/__init__.py", "/__main__.py"].map(|end| format!("{path}{end}")));
        path.push('/');
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_followed_and_other_files_are_not() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("run.sh", ". ./settings\necho done >> calls\npython3 code/main.py"),
            ("code/main.py", "import numpy as np, steps\nfrom kernels import (walk)"),
            ("code/steps.py", "import main"),
            ("code/kernels/__init__.py", ""),
            ("code/kernels/walk.py", "from .tools import x"),
            ("code/kernels/tools.py", ""),
            ("code/unused.py", ""),
            ("settings", ""),
            ("calls", ""),
        ];
        for (name, text) in files {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let found = imported(&[], &[folder.path().join("run.sh")], folder.path());
        let names = BTreeSet::from_iter(found.iter().map(|path| path.file_name().unwrap().to_str().unwrap()));
        assert_eq!(Vec::from_iter(names), ["__init__.py", "main.py", "settings", "steps.py", "tools.py", "walk.py"]);
    }

    #[test]
    fn a_python_import_is_found_however_it_is_laid_out() {
        let code = "from a import (\n  b,  # note: (old)\n  c,\n)\ntry: import d\nimport e, \\\n  f\n# import g";
        assert_eq!(python_modules(&Vec::from_iter(code.lines())), ["a.b", "a.c", "a", "d", "e", "f"]);
    }
}
