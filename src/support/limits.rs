//! The largest studies that are accepted. Each is far above real use, and is checked before any work.

/// Bytes in a study file.
pub const STUDY_BYTES: u64 = 64 << 20;
/// Runs in a study.
pub const RUNS: usize = 1_000_000;
/// Models in a study, after sweeps.
pub const MODELS: usize = 10_000;
/// Settings in a study, after sweeps.
pub const SETTINGS: usize = 100_000;
/// Chains in a run.
pub const CHAINS: usize = 1_000_000;
/// Iterations of one chain.
pub const ITERATIONS: usize = 1_000_000_000_000;
/// Draws of one variable, over all chains of a run.
pub const DRAWS: usize = 2_000_000_000;
