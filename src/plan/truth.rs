//! What is known of a model's posterior: from a reference, from its exact marginals, and from its exact draws.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rayon::prelude::*;

use super::reference::Reference;
use super::{Judged, Plan};
use crate::diagnostics::{scratch_bytes, summarize};
use crate::draws::Columns;
use crate::measure::joint::Joint;
use crate::measure::{Known, Points, Spacing, Truth, constants};
use crate::model::{Control, Marginal, Model, Space};
use crate::random::Seed;
use crate::sampler::{Job, Lengths, Start, drive};
use crate::store::Manifest;
use crate::study::ModelEntry;

/// The truth for each kept variable. A reference comes before the exact posterior.
pub fn known(model: &ModelEntry, judged: &Judged) -> Known {
    // Neighbouring variables often have one marginal, whose quantiles take a search each.
    let mut last: Option<(Marginal, Truth)> = None;
    let mut exact = |variable: usize| {
        let marginal = model.loaded()?.marginal(variable)?;
        if last.as_ref().is_none_or(|(known, _)| *known != marginal) {
            last = Some((marginal.clone(), Truth::exact(&marginal)));
        }
        last.as_ref().map(|(_, truth)| *truth)
    };
    let given = |variable: usize| judged.reference.as_ref()?.truths[variable];
    let truths = judged.kept.iter().map(|&variable| given(variable).or_else(|| exact(variable))).collect();
    let parameters = model.loaded().into_iter().flat_map(Model::parameters).map(|parameter| parameter.name.clone());
    Known::new(parameters.collect(), truths)
}

/// Measuring holds the draws, and then the positions and the gradients at them.
const COPIES: usize = 3;

impl Plan {
    /// Adds to `manifest` what reference or exact draws show of each model's variables together. As many models are
    /// measured at once as fit in `allowed` bytes, and at least one.
    pub(crate) fn add_joint_truths(&self, manifest: &mut Manifest, allowed: f64) {
        let wanted = self.wanted_of_exact_draws();
        let largest = self.joint_truth_memory().into_iter().fold(1.0, f64::max);
        let each = manifest.models.len().div_ceil(((allowed / largest) as usize).max(1)).max(1);
        manifest.models.par_chunks_mut(each).enumerate().for_each(|(chunk, infos)| {
            for (index, info) in (chunk * each..).zip(infos) {
                self.add_joint_truth(index, &wanted[index], &mut info.truth);
            }
        });
    }

    fn add_joint_truth(&self, index: usize, wanted: &[usize], known: &mut Known) {
        let (entry, judged) = (&self.study.models[index], &self.judged[index]);
        let Some(model) = entry.loaded() else { return };
        let _lease = entry.planned.lease();
        // A panic in a user's model is left for its runs to report.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let given = judged.reference.as_ref().and_then(Reference::draws);
            known.has_reference_draws = given.is_some();
            match given {
                Some((chains, columns)) => measure(model, judged, chains, columns, known),
                None if judged.reference.is_none() => measure_exact(model, entry, judged, wanted, known),
                None => {}
            }
        }));
    }

    /// For each model, the variables to draw. If its runs have no room for those that are not kept, neither have these.
    fn wanted_of_exact_draws(&self) -> Vec<Vec<usize>> {
        let mut wanted = Vec::from_iter(self.judged.iter().map(|judged| judged.kept.clone()));
        for &run in self.runs.iter().take_while(|run| run.replicate == 1) {
            let all = self.study.models[run.model].planned.variables.len();
            if wanted[run.model].len() < all && (self.judged[run.model].sparse.is_empty() || self.scoring(run).is_ok())
            {
                wanted[run.model] = Vec::from_iter(0..all);
            }
        }
        wanted
    }

    /// The bytes that [`Self::add_joint_truths`] needs for each model.
    pub(super) fn joint_truth_memory(&self) -> Vec<f64> {
        let needed = |(index, wanted): (usize, Vec<usize>)| {
            let model = self.study.models[index].loaded()?;
            let (draws, width) = match &self.judged[index].reference {
                Some(reference) => {
                    let (chains, columns) = reference.draws()?;
                    (Spacing::new(chains.len(), chains[0].rows(), columns.len()).draws(), columns.len())
                }
                None if catch_unwind(AssertUnwindSafe(|| model.exact().is_ok())).ok()? => {
                    (exact_draws(wanted.len()), wanted.len())
                }
                None => return None,
            };
            (draws >= Spacing::FEWEST_DRAWS).then(|| (COPIES * 8 * draws * width + scratch_bytes(draws)) as f64)
        };
        self.wanted_of_exact_draws().into_iter().enumerate().map(|own| needed(own).unwrap_or(0.0)).collect()
    }
}

/// Exact draws are independent, so a quarter of the memory that a run's draws may take is plenty.
fn exact_draws(variables: usize) -> usize {
    Spacing::new(1, usize::MAX, 4 * variables).draws()
}

fn measure_exact(model: &dyn Model, entry: &ModelEntry, judged: &Judged, wanted: &[usize], known: &mut Known) {
    let (variables, draws) = (&entry.planned.variables, exact_draws(wanted.len()));
    let seed = Seed::new(0).derive(entry.entry.origin.key.as_bytes());
    let job = Job {
        model,
        model_name: &entry.entry.label,
        lengths: Lengths::new(0, draws),
        seed: seed.derive("exact"),
        chain: 0,
        start: Start { seed, index: 0, init: None },
        variables,
        kept: wanted,
        keep_warmup: false,
        keep_trace: false,
        scratch: std::path::Path::new(""),
        sparse: &[],
        sparse_rows: &[],
        control: &Control::default(),
    };
    if draws >= Spacing::FEWEST_DRAWS
        && model.exact().is_ok()
        && let Ok(sampled) = drive(&job, Space::Constrained, |_| model.exact())
    {
        let columns = Vec::from_iter((0..variables.len()).map(|variable| wanted.binary_search(&variable).ok()));
        measure(model, judged, &[sampled.draws], &columns, known);
    }
}

/// Measures `chains` as a run's are. For each of the model's variables, `columns` says where they have it.
fn measure(model: &dyn Model, judged: &Judged, chains: &[Columns], columns: &[Option<usize>], known: &mut Known) {
    let spacing = Spacing::new(chains.len(), chains[0].rows(), columns.len());
    if spacing.draws() < Spacing::FEWEST_DRAWS {
        return;
    }
    let summary = |column: usize| (column, summarize(&Vec::from_iter(chains.iter().map(|chain| chain.column(column)))));
    let summaries = Vec::from_iter(judged.kept.iter().map(|&variable| columns[variable].map(summary)));
    let mut are_constant = constants(summaries.iter().flatten().map(|(_, summary)| summary)).into_iter();
    let present = summaries.iter().map(|found| found.as_ref().filter(|_| are_constant.next() == Some(false)));
    let variables = Vec::from_iter(present.map(|found| found.map(|(column, summary)| (*column, summary))));
    let ess = variables.iter().flatten().map(|(_, summary)| summary.least_ess()).fold(f64::INFINITY, f64::min);
    known.joint = (variables.len() > 1).then(|| Joint::new(chains, &variables, &spacing, ess));
    known.log_density = model.inverse().and_then(|inverse| {
        let mut values = Vec::new();
        for &variable in &inverse.variables {
            spacing.gather(chains, columns[variable]?, &mut values);
        }
        let sources = Columns::from_values(inverse.variables.len(), spacing.draws(), values);
        Points::new(model, &inverse, sources, &Control::default()).ok()?.log_density(ess)
    });
}
