//! What this machine and this build are, for the record and for planning.

use std::fs::{File, read_to_string};
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Where and with what a run was timed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Host {
    /// The version of mcmcbench.
    pub version: String,
    /// A short hash of the executable.
    pub build: String,
    /// The processor's name.
    pub cpu: String,
    /// The SIMD level in use.
    pub simd: String,
    /// The threads that ran the study.
    pub threads: usize,
}

impl Host {
    /// This process, running on `threads` threads.
    pub fn current(threads: usize) -> Self {
        let in_use = std::mem::discriminant(&crate::math::simd::level());
        let simd = crate::math::simd::levels().into_iter().find(|(_, level)| std::mem::discriminant(level) == in_use);
        Self {
            version: env!("CARGO_PKG_VERSION").into(),
            build: executable_hash().to_hex()[..12].into(),
            cpu: field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into()),
            simd: simd.map_or("baseline", |(name, _)| name).into(),
            threads,
        }
    }
}

/// The names of this CPU's SIMD levels, narrowest first. `MCMCBENCH_SIMD` may be set to any of them.
pub fn simd_levels() -> Vec<&'static str> {
    crate::math::simd::levels().into_iter().map(|(name, _)| name).collect()
}

/// The hash of the running executable. If that cannot be read, a hash that matches no other process's.
pub fn executable_hash() -> blake3::Hash {
    static HASH: LazyLock<blake3::Hash> = LazyLock::new(|| {
        let mut hasher = blake3::Hasher::new();
        // This is the running program even after a rebuild has replaced its file.
        let running = || File::open("/proc/self/exe").or_else(|_| std::env::current_exe().and_then(File::open));
        let file = super::embedding::EMBEDDING.get().map_or_else(running, |python| File::open(&python.extension));
        if file.and_then(|file| hasher.update_reader(file).map(drop)).is_err() {
            hasher.update(format!("{:?}", std::time::SystemTime::now()).as_bytes());
        }
        hasher.finalize()
    });
    *HASH
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The cores that this process should use: those that Slurm allotted to it, if it runs in a job.
pub fn allotted_cores() -> usize {
    slurm_cores(|name| std::env::var(name).ok()?.parse().ok())
        .map_or(cores(), |allotted| (allotted as usize).clamp(1, cores()))
}

/// The bytes that runs may take by default: three quarters of what the machine, its cgroups and any Slurm job
/// allow. A system that does not say is taken to have 8 GB.
pub fn default_memory() -> f64 {
    let kibibytes =
        field("/proc/meminfo", "MemTotal").and_then(|total| total.trim_end_matches(" kB").parse::<f64>().ok());
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let allotted = slurm_memory(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(f64::INFINITY);
    0.75 * cgroup_limit(Path::new("/sys/fs/cgroup"), &groups)
        .min(allotted)
        .min(kibibytes.map_or(8e9, |kibibytes| kibibytes * 1024.0))
}

/// The CPUs of this task, by Slurm's `variable`s. Without `--cpus-per-task` it has what the job has on this node.
fn slurm_cores(variable: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    variable("SLURM_CPUS_PER_TASK").or_else(|| variable("SLURM_CPUS_ON_NODE"))
}

/// The bytes of this job on this node, by Slurm's `variable`s, which are in mebibytes. `--mem=0` asks for all.
fn slurm_memory(variable: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let by_cpu = || Some(variable("SLURM_MEM_PER_CPU")? * slurm_cores(&variable).unwrap_or(1.0));
    variable("SLURM_MEM_PER_NODE")
        .or_else(by_cpu)
        .filter(|&mebibytes| mebibytes > 0.0)
        .map(|mebibytes| mebibytes * 1048576.0)
}

/// The tightest memory limit on the `groups` that a process is in, or on any of their ancestors.
fn cgroup_limit(root: &Path, groups: &str) -> f64 {
    let limits = groups.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some((root.to_path_buf(), group, "memory.max")),
        [_, "memory", group] => Some((root.join("memory"), group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = limits.flat_map(|(root, group, file)| {
        Path::new(group.trim_start_matches('/')).ancestors().map(move |group| root.join(group).join(file))
    });
    files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok()).fold(f64::INFINITY, f64::min)
}

/// The value of the first `name: value` line of a system file.
fn field(file: &str, name: &str) -> Option<String> {
    let text = read_to_string(file).ok()?;
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_on_a_parent_group_holds() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("job/step")).unwrap();
        std::fs::write(root.path().join("job/memory.max"), "2000000\n").unwrap();
        std::fs::write(root.path().join("job/step/memory.max"), "max\n").unwrap();
        assert_eq!(cgroup_limit(root.path(), "0::/job/step\n"), 2e6);
        assert_eq!(cgroup_limit(root.path(), "0::/other\n"), f64::INFINITY);
    }
}
