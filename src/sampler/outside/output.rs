//! Reads the draws that an outside program leaves, and finds the model's variables among them.

use std::collections::HashSet;

use super::Exchange;
use crate::draws::Columns;
use crate::formats::names::{listed, match_names};
use crate::formats::{Loaded, SamplerRecord, read_draws, read_draws_after};
use crate::sampler::{ChainStats, Clock, Sampled};
use crate::support::clock::Seconds;
use crate::support::error::{Error, Result};

impl Exchange<'_> {
    /// The last rows of the output, as many as were asked for.
    pub(super) fn read(&self) -> Result<Loaded> {
        let (output, asked) = ([self.output()], self.job.lengths.draws);
        if output[0].metadata().map_or(0, |file| file.len()) == 0 {
            return Err(Error::new("the program wrote no draws").fix("write them to the file that {output} names"));
        }
        let loaded = read_draws(&output)?;
        match (loaded.draws.chains().len(), loaded.draws.length()) {
            (chains @ 2.., _) => {
                Err(Error::new(format!("the program wrote {chains} chains")).fix("run one chain in each process"))
            }
            (_, rows) if rows < asked => Err(Error::new(format!("the program wrote {rows} of {asked} draws"))),
            (_, rows) if rows > asked => {
                let note = format!("the program wrote {rows} draws where {asked} were asked for; the last are kept");
                let notes = loaded.notes.into_iter().chain([note]).collect();
                Ok(Loaded { notes, ..read_draws_after(&output, rows - asked)? })
            }
            _ => Ok(loaded),
        }
    }

    pub(super) fn arrange(
        &self,
        loaded: Loaded,
        places: Option<Vec<usize>>,
        time: Seconds,
    ) -> Result<(Sampled, SamplerRecord)> {
        let (job, Loaded { draws, mut notes, mut records }) = (self.job, loaded);
        let places = places.map(|places| places.into_iter().map(Some).collect()).unwrap_or_else(|| {
            let matching = match_names(job.variables, draws.names());
            notes.extend(matching.note());
            matching.columns
        });
        let missing: Vec<_> =
            job.kept.iter().filter(|&&at| places[at].is_none()).map(|&at| &job.variables[at]).collect();
        if !missing.is_empty() {
            return Err(Error::new(format!("the draws lack {}, and have {}", listed(&missing), listed(draws.names())))
                .fix("write what is missing, or list only what every sampler writes in the study's `variables`"));
        }
        let column = |variable: usize| places[variable].map(|place| draws.chains()[0].column(place));
        let kept: Vec<_> = job.kept.iter().filter_map(|&variable| column(variable)).collect();
        let parameters: HashSet<_> = job.model.parameters().iter().map(|parameter| &parameter.name).collect();
        let moving = (0..places.len()).filter(|&at| parameters.contains(&job.variables[at])).filter_map(column);

        let (record, is_thinned) = (records.remove(0), job.lengths.thin > 1);
        let warmup_gradients = if job.lengths.warmup() == 0 { Some(0) } else { record.warmup_gradients };
        let leapfrogs = warmup_gradients.zip(record.sampling_gradients).filter(|_| !is_thinned).map(|(a, b)| a + b);
        // Stan takes one more gradient at the start of each trajectory.
        let gradients = leapfrogs.map(|steps| steps + job.lengths.iterations() as u64);
        let stats = ChainStats {
            sampling: time,
            clock: Clock::Process,
            process_seconds: Some(time.cpu),
            density_evaluations: gradients,
            gradient_evaluations: gradients,
            acceptance_rate: share_moved(&moving.collect::<Vec<_>>()).filter(|_| !is_thinned),
            accept_prob: record.accept_prob,
            hamiltonian: record.hamiltonian.clone(),
            notes,
            ..ChainStats::default()
        };
        let draws = Columns::from_values(kept.len(), job.lengths.draws, kept.concat());
        let sparse =
            job.sparse.iter().map(|&variable| column(variable)).collect::<Option<Vec<_>>>().unwrap_or_default();
        let values = sparse.iter().flat_map(|column| job.sparse_rows.iter().map(|&row| column[row]));
        let sparse = Columns::from_values(sparse.len(), job.sparse_rows.len(), values.collect());
        Ok((Sampled { draws, sparse, stats, ..Sampled::default() }, record))
    }
}

/// The share of rows that differ from the row before.
fn share_moved(columns: &[&[f64]]) -> Option<f64> {
    let rows = columns.first().map(|column| column.len()).filter(|&rows| rows > 1)?;
    let moves = (1..rows).filter(|&row| columns.iter().any(|column| column[row] != column[row - 1]));
    Some(moves.count() as f64 / (rows - 1) as f64)
}
