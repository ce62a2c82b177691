//! What a plan needs in memory.

use super::{Plan, Run};
use crate::diagnostics::scratch_bytes;
use crate::measure::Spacing;
use crate::sampler::Recording;
use crate::sampler::outside::MOST_WATCHED;
use crate::support::error::{Error, Result};
use crate::support::text::bytes;

/// A chain's record, and a variable's summary with its curve.
const BYTES_PER_CHAIN: f64 = 600.0;
const BYTES_PER_VARIABLE: f64 = 2500.0;
/// The most statistics that a saved draw has.
const TRACE_COLUMNS: usize = 8;

impl Plan {
    /// The bytes that `run` needs on this many `threads`.
    pub fn memory(&self, run: Run, threads: usize, recording: Recording) -> f64 {
        let (setting, judged) = (&self.study.settings[run.setting], &self.judged[run.model]);
        let (chains, lengths, kept) = (self.chains(run), run.lengths, judged.kept.len());
        let dimension = self.study.models[run.model].planned.dimension;
        let checkpoints = lengths.checkpoints().len();
        let rows = lengths.draws + checkpoints + if recording.warmup { lengths.dropped } else { 0 };
        let columns = kept + if recording.trace { TRACE_COLUMNS } else { 0 };
        let stored =
            chains as f64 * (8.0 * rows as f64 * columns as f64 + BYTES_PER_CHAIN) + BYTES_PER_VARIABLE * kept as f64;
        let blocks = (checkpoints + 16) * dimension.max(self.study.models[run.model].planned.variables.len());
        let at_once = threads.max(self.chains_per_task(run)).min(chains) as f64;
        let sampling = 8.0 * (setting.sampler.working_floats(dimension) + blocks as f64) * at_once;
        let diagnosing = scratch_bytes(chains * lengths.draws) as f64 * threads.min(kept) as f64;
        // The joint and score checks, one after the other, take up to two copies of the draws that they look at.
        let looked_at = Spacing::new(chains, lengths.draws, kept).draws() * kept;
        let scored = self
            .scoring(run)
            .map_or(0, |scoring| scoring.spacing.draws() * (2 * scoring.sources.len() + scoring.sparse.len()));
        let measuring = diagnosing + 8.0 * looked_at.max(scored) as f64;
        // The columns that are read of an outside program's output are in two copies for a moment.
        let read = if setting.sampler.is_outside() { kept + MOST_WATCHED } else { 0 };
        let reading = 16.0 * read as f64 * lengths.draws as f64 * at_once;
        stored + sampling + measuring.max(reading)
    }

    /// Refuses a plan with work that cannot fit in `allowed` bytes even alone and on one thread.
    pub fn require_memory(&self, allowed: f64, recording: Recording) -> Result<()> {
        self.require_room_for_runs(allowed, recording)?;
        let Some((model, needed)) = self.joint_truth_memory().into_iter().enumerate().find(|(_, own)| *own > allowed)
        else {
            return Ok(());
        };
        let entry = &self.study.models[model].entry;
        let problem = format!(
            "the draws that `{}` is checked against need {} of memory, and {} is allowed",
            entry.label,
            bytes(needed),
            bytes(allowed)
        );
        Err(Error::new(problem).fix("raise --memory").at(&entry.place).in_file(&self.study.path))
    }

    fn require_room_for_runs(&self, allowed: f64, recording: Recording) -> Result<()> {
        let first_replicate = self.runs.iter().take_while(|run| run.replicate == 1);
        let Some((needed, run)) =
            first_replicate.map(|&run| (self.memory(run, 1, recording), run)).find(|(needed, _)| *needed > allowed)
        else {
            return Ok(());
        };
        let (model, setting) = (&self.study.models[run.model].entry, &self.study.settings[run.setting].entry);
        let problem = format!(
            "`{}` on `{}` needs {} of memory, and {} is allowed",
            setting.label,
            model.label,
            bytes(needed),
            bytes(allowed)
        );
        let fix = "keep fewer `draws` (raise `thin` to run as long), list fewer `variables`, or raise --memory";
        Err(Error::new(problem).fix(fix).at(&setting.place).in_file(&self.study.path))
    }

    /// The most bytes that the plan takes at one time on this many `threads`, within `allowed`.
    pub fn peak_memory(&self, threads: usize, allowed: f64, recording: Recording) -> f64 {
        let first_replicate = self.runs.iter().take_while(|run| run.replicate == 1);
        let largest = first_replicate.map(|&run| self.memory(run, threads, recording)).fold(0.0, f64::max);
        // Each thread works on one run at a time, and runs that only wait hold nothing yet.
        let of_runs = largest * threads.min(self.runs.len()) as f64;
        // The truths are measured before any run begins, one model to a thread.
        let mut truths = self.joint_truth_memory();
        truths.sort_by(|a, b| b.total_cmp(a));
        of_runs.max(truths.iter().take(threads).sum()).min(allowed)
    }
}
