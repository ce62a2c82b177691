//! The batch scripts that run a study's shards and then its report, and their way to `sbatch`.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::error::{Error, Result};

/// Slurm refuses higher array indices unless its administrator allows them.
pub const MOST_SHARDS: usize = 1000;

/// One submission. Its paths are absolute, as a script runs from a copy in Slurm's spool.
pub struct Batch<'a> {
    pub name: &'a str,
    /// The words that start mcmcbench.
    pub command: &'a [PathBuf],
    pub study: &'a Path,
    pub folder: &'a Path,
    pub shards: usize,
    /// The shards, rising, that have runs left to do.
    pub unfinished: &'a [usize],
    /// The most tasks that run at once.
    pub throttle: Option<usize>,
    /// The variables that the scripts set, as Slurm is not to pass them on.
    pub environment: Vec<(String, String)>,
    /// More arguments for `run`.
    pub run_arguments: &'a [String],
}

impl Batch<'_> {
    /// The script of the job array.
    pub fn array_script(&self) -> Result<String> {
        let stretches = self.unfinished.chunk_by(|a, b| a + 1 == *b).map(|stretch| match stretch {
            [first, .., last] => format!("{first}-{last}"),
            _ => stretch[0].to_string(),
        });
        let throttle = self.throttle.map(|most| format!("%{most}")).unwrap_or_default();
        let array = format!("#SBATCH --array={}{throttle}", stretches.collect::<Vec<_>>().join(","));
        let more: String = self.run_arguments.iter().map(|argument| format!(" {}", quote(argument))).collect();
        // Slurm's own task count is that of a resubmitted subset, so the number of shards is written in.
        let shard = format!("--shard \"$SLURM_ARRAY_TASK_ID/{}\"", self.shards);
        self.script(
            &array,
            &format!("run {} --out {} {shard}{more}", quote_path(self.study)?, quote_path(self.folder)?),
        )
    }

    /// The script of the job that follows the array.
    pub fn report_script(&self) -> Result<String> {
        self.script("#SBATCH --ntasks=1", &format!("report {}", quote_path(self.folder)?))
    }

    fn script(&self, directives: &str, arguments: &str) -> Result<String> {
        let name: String =
            self.name.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let exports: String =
            self.environment.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
        Ok(format!(
            "#!/bin/sh\n#SBATCH --job-name=mcmcbench-{name}\n{directives}\n{exports}exec {} {arguments}\n",
            self.command.iter().map(|word| quote_path(word)).collect::<Result<Vec<_>>>()?.join(" ")
        ))
    }
}

/// `text` as one word of a shell script, whatever is in it.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn quote_path(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '\\'));
    text.map(quote).ok_or_else(|| {
        Error::new("Slurm cannot take this path")
            .fix("use one of printable UTF-8 text, without a backslash")
            .in_file(path)
    })
}

/// The user's arguments for `sbatch`, less those that `submit` has to handle itself.
pub struct Request {
    arguments: Vec<OsString>,
    pub throttle: Option<usize>,
    /// Whether the jobs get this process's environment.
    exports_all: bool,
}

/// A job that Slurm has taken.
pub struct Submitted {
    pub id: String,
    /// Where it went, if there was a choice.
    cluster: Option<String>,
}

/// The value of the option with these `names`, if `argument` is that option. It may be the `next` argument.
fn value_of(names: [&str; 2], argument: &str, mut next: impl FnMut() -> Option<String>) -> Option<String> {
    let [long, short] = names;
    match argument.strip_prefix(long).and_then(|rest| rest.strip_prefix('=')) {
        Some(value) => Some(value.into()),
        None if names.contains(&argument) => Some(next().unwrap_or_default()),
        None => argument.strip_prefix(short).filter(|_| !short.starts_with("--")).map(String::from),
    }
}

impl Request {
    /// Refuses `arguments` that cannot work, before anything is queued.
    pub fn parse(arguments: Vec<OsString>, throttle: Option<NonZeroUsize>) -> Result<Self> {
        let exports_all = |list: &str| list.split(',').next().is_some_and(|first| first.eq_ignore_ascii_case("all"));
        let by_default = std::env::var("SBATCH_EXPORT").ok().is_none_or(|list| exports_all(&list));
        let mut request = Self { arguments: Vec::new(), throttle: throttle.map(usize::from), exports_all: by_default };
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            let mut value = |names| value_of(names, &text, || Some(arguments.next()?.to_string_lossy().into()));
            if let Some(array) = value(["--array", "-a"]) {
                // Only the limit after `%` can be taken, as the indices are those of the shards that have work left.
                let limit = array.rsplit_once('%').and_then(|(_, limit)| limit.parse().ok()).filter(|&limit| limit > 0);
                let error = || {
                    Error::new("`submit` chooses the array's indices itself")
                        .fix("give --shards N, and --throttle N to limit the tasks that run at once")
                };
                request.throttle = Some(limit.ok_or_else(|| error().at("--array"))?);
            } else if let Some(list) = value(["--export", "--export"]) {
                request.exports_all = exports_all(&list);
                request.arguments.push(format!("--export={list}").into());
            } else if ["--wrap", "--test-only"].iter().any(|option| text.split('=').next() == Some(option)) {
                return Err(Error::new("with this, `sbatch` would not queue the study")
                    .fix("leave it out; --dry-run prints the script")
                    .at(text));
            } else if !["--quiet", "-Q"].contains(&&*text) {
                // Under --quiet, `sbatch` would not say the job's id.
                request.arguments.push(argument);
            }
        }
        Ok(request)
    }

    /// The variables that decide which programs a study runs, if the jobs would not get them otherwise.
    pub fn environment(&self) -> Vec<(String, String)> {
        const NEEDED: [&str; 14] = [
            "PATH",
            "HOME",
            "CMDSTAN",
            "STANLI",
            "POSTERIORDB",
            "MCMCBENCH_PYTHON",
            "PYTHONPATH",
            "CONDA_PREFIX",
            "XDG_CACHE_HOME",
            "MCMCBENCH_CACHE",
            "CXX",
            "CXXFLAGS",
            "CPPFLAGS",
            "LDFLAGS",
        ];
        let set = NEEDED
            .into_iter()
            .filter(|_| !self.exports_all)
            .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)));
        set.collect()
    }

    /// Submits `script`, to start when the job `after` has ended in any way and to keep its log in `logs`.
    pub fn submit(&self, script: &str, logs: &Path, after: Option<&Submitted>) -> Result<Submitted> {
        // Slurm reads `%` as a pattern anywhere in a log's path, the working folder included.
        let log = format!("{}/job-%j.out", logs.to_string_lossy().replace('%', "%%"));
        let mut command = Command::new("sbatch");
        command.arg("--parsable").arg("--chdir").arg(logs).arg(format!("--output={log}")).args(&self.arguments);
        command.env_remove("SBATCH_ARRAY_INX");
        if let Some(Submitted { id, cluster }) = after {
            // A job can wait only for one on its own cluster. The last value of an option counts.
            command
                .arg(format!("--dependency=afterany:{id}"))
                .args(cluster.iter().map(|name| format!("--clusters={name}")));
        }
        let submit = |command: &mut Command| {
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            // An sbatch that refuses its arguments reads nothing, and its own message says more.
            let _ = child.stdin.take().map(|mut stdin| stdin.write_all(script.as_bytes()));
            child.wait_with_output()
        };
        let output = submit(&mut command).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => {
                Error::new("`sbatch` was not found").fix("submit from a Slurm login node, or use `run --shard I/N`")
            }
            _ => Error::new(format!("cannot run `sbatch`: {cause}")),
        })?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // Where there are several clusters, the id is followed by `;` and the cluster's name.
        let mut fields = stdout.lines().last().unwrap_or_default().split(';');
        let id = fields.next().and_then(|field| field.split_whitespace().last()).filter(|_| output.status.success());
        let refused = || {
            Error::new(format!("`sbatch` did not take the job: {}", stderr.trim()))
                .fix("check the arguments after `--`")
        };
        Ok(Submitted { id: id.ok_or_else(refused)?.into(), cluster: fields.next().map(|name| name.trim().into()) })
    }
}
