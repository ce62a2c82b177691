//! What decides a run's draws: its start, its seed, and the identity that it is saved under.
//!
//! Labels, paths, thread counts, references and thresholds stay out of all three.

use std::collections::HashMap;

use super::Judged;
use crate::model::Point;
use crate::random::Seed;
use crate::sampler::Start;
use crate::store::{Pair, RunId};
use crate::study::{ModelEntry, Setting, Study};
use crate::support::error::Result;
use crate::support::files::Snapshot;

/// Raised by any change to the driver or the measurements that alters what is saved of a run.
const HARNESS_REVISION: u32 = 2;

/// The starts that the user gave for a pair.
pub fn init<'a>(model: &'a ModelEntry, setting: &'a Setting) -> &'a [Point] {
    if setting.entry.init.is_empty() { &model.entry.init } else { &setting.entry.init }
}

pub fn start<'a>(model: &'a ModelEntry, setting: &'a Setting, replicate: usize, chain: usize) -> Start<'a> {
    let index = setting.run.superchains.map_or(chain, |groups| chain / (setting.run.chains / groups));
    let seed = Seed::new(setting.run.seed).derive(model.entry.origin.key.as_bytes()).derive(replicate.to_string());
    let init = init(model, setting);
    Start { seed, index, init: init.get(index).or(init.first()) }
}

/// All that decides a setting's chains from this `init`, but for its seed and its code.
pub fn setting_key(setting: &Setting, init: &[Point]) -> String {
    let mut init = serde_json::json!(init);
    init.sort_all_objects();
    let (lengths, run) = (setting.lengths, &setting.run);
    let shape = [run.chains, run.superchains.unwrap_or(0), lengths.dropped, lengths.draws, lengths.thin];
    blake3::hash(format!("{} {shape:?} {init}", setting.entry.origin.key).as_bytes()).to_hex()[..16].into()
}

/// Gives each of `pairs` its runs. Returns the files that a pair reads beyond its entries', by its index.
pub fn identify(study: &mut Study, judged: &[Judged], pairs: &mut [Pair]) -> Result<HashMap<usize, Vec<Snapshot>>> {
    let of_model = |(model, judged): (&ModelEntry, &Judged)| {
        let origin = &model.entry.origin;
        blake3::hash(format!("{HARNESS_REVISION} {} {} {:?}", origin.key, origin.environment, judged.names).as_bytes())
    };
    let models = Vec::from_iter(study.models.iter().zip(judged).map(of_model));
    let (mut copies, mut watched) = (HashMap::new(), HashMap::new());
    for (index, pair) in pairs.iter_mut().enumerate() {
        let (model, setting) = (&study.models[pair.model], &study.settings[pair.setting]);
        let declaring = setting.sampler.declare(&model.entry.label, setting.run.chains, &mut study.context);
        declaring.map_err(|error| error.at(&setting.entry.place))?;
        let declared = study.context.take_declared();
        let identity = Seed::new(setting.run.seed)
            .derive(models[pair.model].as_bytes())
            .derive(setting_key(setting, init(model, setting)))
            .derive(setting.entry.origin.environment.as_bytes())
            .derive(declared.environment.finalize().as_bytes());
        watched.extend((!declared.watched.is_empty()).then_some((index, declared.watched)));
        // Entries that differ only in name have the same draws, but each is timed and saved.
        let copy = *copies.entry(identity).and_modify(|copies| *copies += 1).or_insert(0);
        pair.runs = (1..=study.replicates)
            .map(|replicate| RunId(identity.derive(format!("{replicate} {copy}")).short()))
            .collect();
    }
    Ok(watched)
}

/// The identity of the pilots of a pair whose `first` run has this one.
pub fn pilot(first: RunId) -> RunId {
    RunId(Seed::new(first.0).derive("pilot").short())
}
