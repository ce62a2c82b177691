//! Reads the draws that an outside program leaves, and finds the model's variables among them.

use std::collections::HashSet;

use super::{Exchange, Output};
use crate::formats::names::{listed, match_names};
use crate::formats::{Excerpt, Remark, SamplerRecord, Wanted, read_excerpts};
use crate::sampler::{ChainStats, Clock, Sampled};
use crate::support::clock::Seconds;
use crate::support::error::{Error, Result};

/// The acceptance rate is read from the kept parameters and at most this many others.
pub const MOST_WATCHED: usize = 16;

impl Exchange<'_> {
    /// The last rows of each chain of the output, as many as were asked for. `select` is as for [`Self::sample`].
    pub(super) fn read(
        &self,
        select: impl FnOnce(&[String]) -> Result<Option<Vec<usize>>>,
        time: Seconds,
    ) -> Result<Output> {
        let (job, output) = (self.job, self.output());
        if output.metadata().map_or(0, |file| file.len()) == 0 {
            return Err(Error::new("the program wrote no draws").fix("write them to the file that {output} names"));
        }
        let (mut shifted, mut moving) = (None, Vec::new());
        let choose = |names: &[String]| {
            let places = select(names)?.map(|places| places.into_iter().map(Some).collect()).unwrap_or_else(|| {
                let matching = match_names(job.variables, names);
                shifted = matching.note();
                matching.columns
            });
            let wanted;
            (wanted, moving) = self.wanted(&places, names)?;
            Ok(wanted)
        };
        let (excerpts, mut remarks) = read_excerpts(&output, self.chains, job.lengths.draws, job.sparse_rows, choose)?;
        let has_walkers = remarks.contains(&Remark::Walkers);
        // A program that marks its warm-up has done as it was asked.
        remarks.retain(|remark| !matches!(remark, Remark::MarkedWarmup(_) | Remark::Walkers));

        let is_thinned = job.lengths.thin > 1;
        // Stan takes one more gradient at the start of each trajectory.
        let count = |steps: fn(&SamplerRecord) -> Option<u64>, iterations: usize| {
            let own = |excerpt: &Excerpt| Some(steps(&excerpt.record)? + iterations as u64);
            if iterations == 0 {
                Some(0)
            } else {
                excerpts.iter().map(own).sum::<Option<u64>>().filter(|_| !is_thinned)
            }
        };
        let sampling = count(|record| record.sampling_gradients, job.lengths.draws);
        let gradients = count(|record| record.warmup_gradients, job.lengths.warmup()).zip(sampling).map(|(a, b)| a + b);
        let costs = ChainStats {
            sampling: time,
            clock: Clock::Process,
            process_seconds: Some(time.cpu),
            density_evaluations: gradients,
            gradient_evaluations: gradients,
            sampling_gradient_evaluations: sampling,
            notes: remarks.iter().chain(&shifted).map(Remark::to_string).collect(),
            ..ChainStats::default()
        };
        let chain = |Excerpt { whole: mut draws, sparse, trace, record }| {
            let moving: Vec<_> = moving.iter().map(|&column| draws.column(column)).collect();
            let stats = ChainStats {
                acceptance_rate: share_moved(&moving).filter(|_| !is_thinned),
                accept_prob: record.accept_prob,
                hamiltonian: record.hamiltonian.clone().filter(|_| record.has_divergences),
                ..ChainStats::default()
            };
            draws.retain(&Vec::from_iter(0..job.kept.len()), 0);
            (Sampled { draws, sparse, trace: job.keep_trace.then_some(trace), stats, ..Sampled::default() }, record)
        };
        let (chains, records) = excerpts.into_iter().map(chain).unzip();
        Ok(Output { chains, records, costs, has_walkers })
    }

    /// The columns to read, given the `places` of the model's variables among `names`. The whole ones start with the
    /// kept variables, and come with the places among them of the parameters.
    fn wanted(&self, places: &[Option<usize>], names: &[String]) -> Result<(Wanted, Vec<usize>)> {
        let job = self.job;
        let missing: Vec<_> =
            job.kept.iter().filter(|&&at| places[at].is_none()).map(|&at| &job.variables[at]).collect();
        if !missing.is_empty() {
            let is_own = |name: &&String| name.is_empty() || name.starts_with('.') || name.ends_with("__");
            let written: Vec<_> = names.iter().filter(|name| !is_own(name)).collect();
            return Err(Error::new(format!("the draws lack {}, and have {}", listed(&missing), listed(&written)))
                .fix("write what is missing, or list only what every sampler writes in the study's `variables`"));
        }
        let parameters: HashSet<_> = job.model.parameters().iter().map(|parameter| &parameter.name).collect();
        let is_parameter = |at: usize| parameters.contains(&job.variables[at]) && places[at].is_some();
        let kept: HashSet<_> = job.kept.iter().collect();
        let others: Vec<_> = (0..places.len()).filter(|at| is_parameter(*at) && !kept.contains(at)).collect();
        let watched = others.iter().step_by(others.len().div_ceil(MOST_WATCHED).max(1));
        let whole: Vec<_> = job.kept.iter().chain(watched).copied().collect();
        let wanted = Wanted {
            variables: places.iter().flatten().copied().collect(),
            whole: whole.iter().filter_map(|&at| places[at]).collect(),
            sparse: job.sparse.iter().map(|&at| places[at]).collect::<Option<_>>().unwrap_or_default(),
        };
        Ok((wanted, (0..whole.len()).filter(|&column| is_parameter(whole[column])).collect()))
    }
}

/// The share of rows that differ from the row before.
fn share_moved(columns: &[&[f64]]) -> Option<f64> {
    let rows = columns.first().map(|column| column.len()).filter(|&rows| rows > 1)?;
    let moves = (1..rows).filter(|&row| columns.iter().any(|column| column[row] != column[row - 1]));
    Some(moves.count() as f64 / (rows - 1) as f64)
}
