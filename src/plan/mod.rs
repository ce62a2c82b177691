//! The runs of a study: which there are, their identities and seeds, and what memory they need.

mod describe;
mod frozen;
mod identity;
mod judged;
mod memory;
mod pairing;
mod reference;
mod shard;
mod truth;
mod workers;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;

pub(crate) use judged::{Judged, Scoring};
pub use shard::Shard;

use crate::model::{Control, Model};
use crate::sampler::{Coupling, Job, Lengths, Recording, Sampled};
use crate::store::{Manifest, ModelInfo, Pair, RunId};
use crate::study::Study;
use crate::support::error::{Error, Result};
use crate::support::files::Snapshot;
use crate::verdict::Conditions;
use crate::worker::{Pool, Reserved};

/// A validated study and its runs.
pub struct Plan {
    pub(crate) study: Study,
    pub(crate) manifest: Manifest,
    /// For each model, what is reported and judged.
    pub(crate) judged: Arc<[Judged]>,
    /// The runs that apply, replicate by replicate, so that a slow spell of the machine is shared out.
    pub(crate) runs: Vec<Run>,
    /// The files that a pair's command names only once its model and chains are known, by the pair's index.
    watched: HashMap<usize, Vec<Snapshot>>,
    /// The Python workers, of which none is started unless an entry needs one.
    pool: Arc<Pool>,
    /// Whether its runs go without their curves and plots.
    pub(crate) skips_curves: bool,
}

/// One model, one setting and one replicate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// Its identity.
    pub id: RunId,
    /// The model's index in the [`Manifest`].
    pub model: usize,
    /// The setting's index in the [`Manifest`].
    pub setting: usize,
    /// The index of the two together.
    pub pair: usize,
    /// The replicate, from 1; 0 for a pilot.
    pub replicate: usize,
    /// Its lengths. Where the study gives none, a plan has the shortest, and its execution may choose longer ones.
    pub lengths: Lengths,
}

impl Run {
    /// Whether it only serves to choose the lengths of other runs.
    pub(crate) fn is_pilot(self) -> bool {
        self.replicate == 0
    }
}

impl Plan {
    /// Pairs the study's models with its settings, and checks all that can be checked without running.
    pub fn new(study: Study) -> Result<Self> {
        let path = study.path.clone();
        let build = || {
            let judged = judged::judged(&study)?;
            let models = describe::models(&study, &judged);
            Self::build(study, judged.into(), models)
        };
        build().map_err(|error| error.in_file(path))
    }

    /// The plan of a `study` that has the same models, which are not worked out again.
    pub(crate) fn with_study(&self, study: Study) -> Result<Self> {
        Self::build(study, self.judged.clone(), self.manifest.models.clone())
    }

    fn build(mut study: Study, judged: Arc<[Judged]>, models: Vec<ModelInfo>) -> Result<Self> {
        let mut pairs = pairing::pairs(&study)?;
        let watched = identity::identify(&mut study, &judged, &mut pairs)?;
        let manifest = describe::manifest(&study, models, pairs)?;
        let pool = Pool::of(&mut study.context)?;
        let mut plan = Self { study, manifest, judged, runs: Vec::new(), watched, pool, skips_curves: false };
        // Rivals stay next to each other, the forms of one posterior too.
        let applicable = Vec::from_iter(plan.rivals().into_iter().flatten());
        let replicate = |replicate| applicable.iter().map(move |&pair| (pair, replicate));
        plan.runs = (1..=plan.study.replicates)
            .flat_map(replicate)
            .map(|(pair, replicate)| plan.run(pair, replicate))
            .collect();
        // Last, so that no mistake waits for a compiler.
        for pair in applicable.iter().map(|&pair| &plan.manifest.pairs[pair]) {
            let setting = &plan.study.settings[pair.setting];
            let entry = &plan.study.models[pair.model];
            match entry.loaded().map(|model| setting.sampler.prepare(model)) {
                // Its runs will fail, and the rest of the suite need not.
                Some(Err(error)) if entry.entry.is_of_suite => {
                    plan.study.context.announce(&format!("note: `{}`: {error}", entry.entry.label));
                }
                Some(Err(error)) => return Err(error.at(&setting.entry.place)),
                _ => {}
            }
        }
        Ok(plan)
    }

    /// The models, settings and pairs.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The runs that apply, in the order in which they start.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The model with this index in the [`Manifest`].
    pub fn model(&self, index: usize) -> &dyn Model {
        self.study.models[index].loaded().expect("the study is not only planned, and the model loads")
    }

    /// The shard, from 1, of each of [`Self::runs`] when there are `count`.
    pub fn shards(&self, count: usize) -> Vec<usize> {
        let posteriors = self.manifest.posterior_of_each_model();
        shard::assign(&Vec::from_iter(self.runs.iter().map(|run| (posteriors[run.model], run.replicate))), count)
    }

    /// The number of chains in `run`.
    pub fn chains(&self, run: Run) -> usize {
        self.manifest.chains(&self.manifest.pairs[run.pair])
    }

    /// How many chains of `run` its sampler takes in one call: one, or all.
    pub(crate) fn chains_per_task(&self, run: Run) -> usize {
        if self.study.settings[run.setting].sampler.coupling() == Coupling::Separate { 1 } else { self.chains(run) }
    }

    /// Runs one `chain` of `run`, counted from 0, on this thread. A sampler that takes all chains at once runs all.
    pub fn sample(&self, run: Run, chain: usize, keep_warmup: bool, control: &Control) -> Result<Sampled> {
        let (count, recording) = (self.chains_per_task(run), Recording { warmup: keep_warmup, trace: false });
        let first = chain - chain % count;
        let mut chains = self.sample_chains(run, first..first + count, recording, control)?;
        Ok(chains.swap_remove(chain - first))
    }

    /// Runs every chain of `run` on this thread.
    pub fn sample_all(&self, run: Run, control: &Control) -> Result<Vec<Sampled>> {
        self.sample_chains(run, 0..self.chains(run), Recording::default(), control)
    }

    /// Runs some `chains` in one call of the sampler.
    pub(crate) fn sample_chains(
        &self,
        run: Run,
        chains: Range<usize>,
        recording: Recording,
        control: &Control,
    ) -> Result<Vec<Sampled>> {
        self.sample_in(&std::env::temp_dir(), self.reserve(run, control)?, run, chains, recording, control)
    }

    /// As [`Self::sample_chains`], with an outside program's files in `scratch`, or on the `worker` that is reserved.
    pub(crate) fn sample_in(
        &self,
        scratch: &Path,
        worker: Option<Reserved>,
        run: Run,
        chains: Range<usize>,
        recording: Recording,
        control: &Control,
    ) -> Result<Vec<Sampled>> {
        let (model, setting) = (&self.study.models[run.model], &self.study.settings[run.setting]);
        let lease = model.planned.lease();
        lease.load()?;
        let start = |chain| identity::start(model, setting, run.replicate, chain);
        let judged = &self.judged[run.model];
        let scoring = (!judged.sparse.is_empty()).then(|| self.scoring(run).ok()).flatten();
        let job = |chain| Job {
            model: self.model(run.model),
            model_name: &model.entry.label,
            lengths: run.lengths,
            seed: start(chain).seed.derive(setting.entry.origin.key.as_bytes()),
            chain,
            start: start(chain),
            variables: &model.planned.variables,
            kept: &judged.kept,
            keep_warmup: recording.warmup,
            keep_trace: recording.trace,
            scratch,
            sparse: scoring.as_ref().map_or(&[], |scoring| scoring.sparse),
            sparse_rows: scoring.as_ref().map_or(&[], |scoring| &scoring.spacing.rows),
            control,
        };
        let jobs = Vec::from_iter(chains.map(job));
        let sampled = match worker {
            Some(worker) => worker.sample(&jobs),
            None => setting.sampler.sample_together(&jobs),
        }?;
        if sampled.len() != jobs.len() {
            return Err(Error::new(format!("the sampler returned {} of {} chains", sampled.len(), jobs.len())));
        }
        Ok(sampled)
    }

    /// One `replicate`, from 1, of the pair with this index.
    pub(crate) fn run(&self, pair: usize, replicate: usize) -> Run {
        let Pair { model, setting, ref runs, .. } = self.manifest.pairs[pair];
        Run { id: runs[replicate - 1], model, setting, pair, replicate, lengths: self.study.settings[setting].lengths }
    }

    /// The identity of the pilots of the pair with this index. They differ in their lengths.
    pub(crate) fn pilot_id(&self, pair: usize) -> RunId {
        identity::pilot(self.manifest.pairs[pair].runs[0])
    }

    /// A pilot of the pair with this index, `factor` times as long as its shortest runs.
    pub(crate) fn pilot(&self, pair: usize, factor: usize) -> Run {
        let run = self.run(pair, 1);
        let lengths = self.study.settings[run.setting].lengthened(factor, self.study.target_ess);
        Run { id: self.pilot_id(pair), replicate: 0, lengths, ..run }
    }

    /// For each posterior, the indices of the pairs that apply.
    fn rivals(&self) -> Vec<Vec<usize>> {
        let (posteriors, mut groups) = (self.manifest.posterior_of_each_model(), IndexMap::<usize, Vec<usize>>::new());
        for (index, pair) in self.manifest.pairs.iter().enumerate().filter(|(_, pair)| pair.not_applicable.is_none()) {
            groups.entry(posteriors[pair.model]).or_default().push(index);
        }
        groups.into_values().collect()
    }

    /// For each posterior that has any, the indices of the pairs whose lengths are yet to be chosen.
    pub(crate) fn open_rivals(&self) -> Vec<Vec<usize>> {
        let mut groups = self.rivals();
        groups.iter_mut().for_each(|pairs| pairs.retain(|&pair| self.manifest.pairs[pair].lengths.is_none()));
        groups.retain(|pairs| !pairs.is_empty());
        groups
    }

    pub(crate) fn conditions(&self, run: Run) -> Conditions<'_> {
        self.manifest.conditions(&self.manifest.pairs[run.pair], run.lengths)
    }

    /// The files that `run` reads while it runs.
    pub(crate) fn watched(&self, run: Run) -> Vec<&Snapshot> {
        let entries = [&self.study.models[run.model].entry, &self.study.settings[run.setting].entry];
        entries
            .into_iter()
            .flat_map(|entry| &entry.origin.watched)
            .chain(self.watched.get(&run.pair).into_iter().flatten())
            .collect()
    }

    /// What a progress bar calls `run`.
    pub(crate) fn name(&self, run: Run) -> String {
        let which = if run.is_pilot() { "pilot".into() } else { run.replicate.to_string() };
        format!("{}: {} ({which})", self.manifest.models[run.model].label, self.manifest.settings[run.setting].label)
    }
}
