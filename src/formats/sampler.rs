//! What a sampler's own columns, such as `divergent__`, say about its chains.

use super::stan::Comments;
use super::trace::{Trace, TraceColumn};
use crate::diagnostics::Hamiltonian;

/// What a file says about how one chain was sampled. What it does not say is `None`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SamplerRecord {
    /// Divergences, tree depths and energies after warm-up, if the file has any of them.
    pub hamiltonian: Option<Hamiltonian>,
    /// Whether it says which trajectories diverged.
    pub has_divergences: bool,
    /// Whether it shows which trees were cut off.
    pub has_saturation: bool,
    /// The mean acceptance probability after warm-up.
    pub accept_prob: Option<f64>,
    /// The leapfrog steps, one gradient each, in the rows after warm-up.
    pub sampling_gradients: Option<u64>,
    /// The same in the warm-up rows, if they were saved.
    pub warmup_gradients: Option<u64>,
    /// The time that warm-up took.
    pub warmup_seconds: Option<f64>,
    /// The time that sampling took.
    pub sampling_seconds: Option<f64>,
}

impl SamplerRecord {
    /// The record of a chain whose `trace` starts with `warmup` rows.
    pub(super) fn new(trace: &Trace, warmup: usize, comments: &Comments) -> Self {
        // Turing's first row is its start, and has no statistics.
        let present = |column: &[f64]| column.iter().filter(|value| !value.is_nan()).count();
        let total = |column: &[f64]| column.iter().filter(|value| !value.is_nan()).sum::<f64>();
        let kept = |statistic| trace.get(&statistic).map(|all| &all[warmup..]).filter(|column| present(column) > 0);
        let [divergent, energies, depths, saturated] =
            [TraceColumn::Divergent, TraceColumn::Energy, TraceColumn::TreeDepth, TraceColumn::Saturated].map(kept);
        let hamiltonian = divergent.or(energies).map(|column| {
            let mut account = Hamiltonian::default();
            account.step_size = kept(TraceColumn::StepSize).map_or(f64::NAN, |steps| steps[steps.len() - 1]);
            for draw in (0..column.len()).filter(|&draw| !column[draw].is_nan()) {
                let is_set = |flags: Option<&[f64]>| flags.is_some_and(|all| all[draw] > 0.0);
                let (energy, depth) = (energies.map_or(f64::NAN, |all| all[draw]), depths.map(|all| all[draw]));
                let is_cut = is_set(saturated) || depth.zip(comments.max_depth).is_some_and(|(at, most)| at >= most);
                account.record(draw, energy, depth.map(|depth| depth as u32), is_set(divergent), is_cut);
            }
            account
        });
        let leapfrogs = trace.get(&TraceColumn::Leapfrogs);
        Self {
            hamiltonian,
            has_divergences: divergent.is_some(),
            has_saturation: saturated.is_some() || (depths.is_some() && comments.max_depth.is_some()),
            accept_prob: kept(TraceColumn::Acceptance).map(|column| total(column) / present(column) as f64),
            sampling_gradients: kept(TraceColumn::Leapfrogs).map(|column| total(column) as u64),
            warmup_gradients: leapfrogs.filter(|_| warmup > 0).map(|all| total(&all[..warmup]) as u64),
            warmup_seconds: comments.warmup_seconds,
            sampling_seconds: comments.sampling_seconds,
        }
    }
}
