//! What the sampler recorded, added up over chains.

use crate::diagnostics::Hamiltonian;
use crate::formats::SamplerRecord;
use crate::support::number::Number;

/// What the sampler recorded, over all chains. A total is unknown if any chain's part is.
#[derive(Debug, serde::Serialize)]
pub(crate) struct Totals {
    pub divergences: Option<usize>,
    pub saturated_trees: Option<usize>,
    pub mean_tree_depth: Option<f64>,
    pub e_bfmi: Option<Vec<Number>>,
    pub accept_prob: Option<f64>,
    pub gradient_evaluations: Option<u64>,
    pub warmup_seconds: Option<f64>,
    pub sampling_seconds: Option<f64>,
}

impl Totals {
    pub(super) fn new(records: &[SamplerRecord]) -> Self {
        fn account(record: &SamplerRecord, is_known: bool) -> Option<&Hamiltonian> {
            record.hamiltonian.as_ref().filter(|_| is_known)
        }
        let accounts = || records.iter().map(|record| record.hamiltonian.as_ref());
        let sum = |part: fn(&SamplerRecord) -> Option<f64>| records.iter().map(part).sum::<Option<f64>>();
        let mean = |part| sum(part).map(|sum| sum / records.len() as f64).filter(|mean| mean.is_finite());
        let gradients = records.iter().map(|record| record.sampling_gradients);
        Self {
            divergences: records
                .iter()
                .map(|record| account(record, record.has_divergences).map(|all| all.divergences))
                .sum(),
            saturated_trees: records
                .iter()
                .map(|record| account(record, record.has_saturation).map(|all| all.saturated))
                .sum(),
            mean_tree_depth: mean(|record| record.hamiltonian.as_ref().map(Hamiltonian::mean_depth)),
            e_bfmi: accounts().map(|account| Some(Number(account?.e_bfmi()))).collect(),
            accept_prob: mean(|record| record.accept_prob),
            gradient_evaluations: gradients.into_iter().try_fold(0u64, |sum, count| sum.checked_add(count?)),
            warmup_seconds: sum(|record| record.warmup_seconds),
            sampling_seconds: sum(|record| record.sampling_seconds),
        }
    }
}
