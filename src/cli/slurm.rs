//! The batch scripts that run a study's shards and then its report, and their way to `sbatch`.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::error::{Error, Result};

/// Slurm refuses higher array indices unless its administrator allows them.
pub const MOST_SHARDS: usize = 1000;

/// One submission. Its paths are absolute, as a script runs from a copy in Slurm's spool.
pub struct Batch<'a> {
    pub name: &'a str,
    pub executable: &'a Path,
    pub study: &'a Path,
    pub folder: &'a Path,
    pub shards: usize,
    /// The shards, rising, that have runs left to do.
    pub unfinished: &'a [usize],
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
        let array = format!("#SBATCH --array={}", stretches.collect::<Vec<_>>().join(","));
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
        Ok(format!(
            "#!/bin/sh\n#SBATCH --job-name=mcmcbench-{name}\n{directives}\nexec {} {arguments}\n",
            quote_path(self.executable)?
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

/// Submits `script` with the user's `arguments`, to start when the job `after` has ended in any way
/// and to keep its log in `logs`. Returns the job's id.
pub fn sbatch(script: &str, arguments: &[OsString], logs: &Path, after: Option<&str>) -> Result<String> {
    // Slurm reads `%` as a pattern anywhere in a log's path, the working folder included.
    let log = format!("{}/job-%j.out", logs.to_string_lossy().replace('%', "%%"));
    let mut command = Command::new("sbatch");
    command
        .arg("--parsable")
        .arg("--chdir")
        .arg(logs)
        .arg(format!("--output={log}"))
        .args(arguments)
        .args(after.map(|job| format!("--dependency=afterany:{job}")));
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
    // On a federation the id is followed by the cluster's name.
    let job = stdout.lines().last().and_then(|line| line.split(';').next()?.split_whitespace().last());
    job.filter(|_| output.status.success()).map(String::from).ok_or_else(|| {
        Error::new(format!("`sbatch` did not take the job: {}", stderr.trim())).fix("check the arguments after `--`")
    })
}
