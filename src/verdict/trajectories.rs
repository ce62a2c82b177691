//! Judges Hamiltonian chains by their divergences, tree depths and energies.

use super::thresholds::{LEAST_E_BFMI, MOST_CLUSTERING, SUBSTANTIAL};
use super::{Check, Finding, Trouble, Verdict};
use crate::diagnostics::Hamiltonian;
use crate::measure::Trajectories;

/// What is wrong with the trajectories of `chains`. Any divergence counts.
pub fn hamiltonian(chains: &[Hamiltonian]) -> Vec<Finding> {
    let Some(all) = Trajectories::new(&Vec::from_iter(chains)) else { return Vec::new() };
    rates(&[all], chains.len(), 0.0).chain(energy(&all)).collect()
}

/// What is wrong with the pooled rates of `runs`, each of so many `chains`, if this share may diverge.
pub fn rates(runs: &[Trajectories], chains: usize, tolerance: f64) -> impl Iterator<Item = Finding> + use<> {
    let total = |count: fn(&Trajectories) -> usize| runs.iter().map(count).sum::<usize>();
    let (transitions, count, saturated) =
        (total(|run| run.transitions), total(|run| run.divergences), total(|run| run.saturated));
    let interval = divergence_interval(runs, chains);
    let is_substantial = count as f64 / transitions as f64 >= SUBSTANTIAL.max(10.0 * tolerance);
    let divergences = (count > 0 && interval[0] > tolerance).then(|| {
        let trouble = Trouble::Divergences { count, transitions, interval, tolerance };
        Finding::certain(Check::Divergences, if is_substantial { Verdict::Fail } else { Verdict::Warn }, trouble)
    });
    let trees = (saturated as f64 / transitions as f64 >= SUBSTANTIAL).then(|| {
        Finding::certain(Check::TreeDepth, Verdict::Warn, Trouble::SaturatedTrees { count: saturated, transitions })
    });
    divergences.into_iter().chain(trees)
}

/// Wilson's 95% interval for the share of transitions that diverge, widened where divergences cluster in some chains.
pub fn divergence_interval(runs: &[Trajectories], chains: usize) -> [f64; 2] {
    let total = |value: fn(&Trajectories) -> f64| runs.iter().map(value).sum::<f64>();
    let (count, chains) = (total(|run| run.divergences as f64), (chains * runs.len()) as f64);
    let variance = (total(|run| run.squared_divergences) - count * count / chains) / (chains - 1.0);
    let clustering = Some(variance / (count / chains))
        .filter(|ratio| ratio.is_finite())
        .map_or(1.0, |ratio| ratio.clamp(1.0, MOST_CLUSTERING));
    let transitions = total(|run| run.transitions as f64);
    let (rate, pull) = (count / transitions, 1.96f64.powi(2) * clustering / transitions);
    let margin = (pull * (rate * (1.0 - rate) + pull / 4.0)).sqrt();
    [-margin, margin].map(|margin| ((rate + pull / 2.0 + margin) / (1.0 + pull)).max(0.0))
}

/// Whether the energy of a chain of `run` moves slowly.
pub fn energy(run: &Trajectories) -> Option<Finding> {
    let chain = run.e_bfmi_chain.filter(|_| run.e_bfmi < LEAST_E_BFMI)?;
    Some(Finding::certain(Check::Energy, Verdict::Warn, Trouble::LowEnergy { e_bfmi: run.e_bfmi, chain }))
}
