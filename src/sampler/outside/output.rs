//! Reads the draws that an outside program leaves, and finds the model's variables among them.

use std::collections::HashSet;

use super::Exchange;
use crate::formats::names::{listed, match_names};
use crate::formats::{Excerpt, Remark, SamplerRecord, Wanted, read_excerpt};
use crate::sampler::{ChainStats, Clock, Sampled};
use crate::support::clock::Seconds;
use crate::support::error::{Error, Result};

/// The acceptance rate is read from the kept parameters and at most this many others.
pub const MOST_WATCHED: usize = 16;

impl Exchange<'_> {
    /// The last rows of the output, as many as were asked for, which took `time`. `select` is as for [`Self::sample`].
    pub(super) fn read(
        &self,
        select: impl FnOnce(&[String]) -> Result<Option<Vec<usize>>>,
        time: Seconds,
    ) -> Result<(Sampled, SamplerRecord)> {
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
        let Excerpt { whole: mut draws, sparse, trace, record, mut remarks } =
            read_excerpt(&output, job.lengths.draws, job.sparse_rows, choose)?;
        // A program that marks its warm-up has done as it was asked.
        remarks.retain(|remark| !matches!(remark, Remark::MarkedWarmup(_)));

        let is_thinned = job.lengths.thin > 1;
        let warmup_gradients = if job.lengths.warmup() == 0 { Some(0) } else { record.warmup_gradients };
        let leapfrogs = warmup_gradients.zip(record.sampling_gradients).filter(|_| !is_thinned).map(|(a, b)| a + b);
        // Stan takes one more gradient at the start of each trajectory.
        let gradients = leapfrogs.map(|steps| steps + job.lengths.iterations() as u64);
        let moving: Vec<_> = moving.into_iter().map(|column| draws.column(column)).collect();
        let stats = ChainStats {
            sampling: time,
            clock: Clock::Process,
            process_seconds: Some(time.cpu),
            density_evaluations: gradients,
            gradient_evaluations: gradients,
            sampling_gradient_evaluations: record
                .sampling_gradients
                .filter(|_| !is_thinned)
                .map(|steps| steps + job.lengths.draws as u64),
            acceptance_rate: share_moved(&moving).filter(|_| !is_thinned),
            accept_prob: record.accept_prob,
            hamiltonian: record.hamiltonian.clone().filter(|_| record.has_divergences),
            notes: remarks.iter().chain(&shifted).map(Remark::to_string).collect(),
            ..ChainStats::default()
        };
        draws.retain(&Vec::from_iter(0..job.kept.len()), 0);
        Ok((Sampled { draws, sparse, trace: job.keep_trace.then_some(trace), stats, ..Sampled::default() }, record))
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
