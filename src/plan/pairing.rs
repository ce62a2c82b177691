//! Which settings meet which models, and the checks that need both.

use std::collections::{HashMap, HashSet};

use super::identity::{init, start};
use crate::model::set_by_name;
use crate::sampler::Coupling;
use crate::store::Pair;
use crate::study::{ModelEntry, Setting, Study};
use crate::support::error::{Error, Result};
use crate::support::limits;

/// Every pair, model by model, with no runs yet.
pub fn pairs(study: &Study) -> Result<Vec<Pair>> {
    study
        .settings
        .iter()
        .try_for_each(|setting| check_setting(study, setting).map_err(|error| error.at(&setting.entry.place)))?;
    let mut pairs = Vec::new();
    for (model_index, model) in study.models.iter().enumerate() {
        let (mut checked, mut unmet) = (HashSet::new(), HashMap::new());
        for (setting_index, setting) in study.settings.iter().enumerate().filter(|(_, setting)| meets(setting, model)) {
            let (sampler, chains) = (&setting.sampler, setting.chains(model));
            let not_applicable = misfit(setting, model)
                .or_else(|| super::workers::obstacle(model, setting))
                .or_else(|| {
                    unmet.entry(sampler.needs()?).or_insert_with_key(|&need| model.planned.meets(need).err()).clone()
                })
                .or_else(|| too_many_draws(chains, setting).err())
                .or_else(|| sampler.check(model.loaded()?).err());
            // Most settings share the model's starts, and a density can be costly.
            let starts = (init(model, setting).as_ptr(), sampler.space() as u8, chains, setting.run.superchains);
            if not_applicable.is_none() && checked.insert(starts) {
                let owner = if setting.entry.init.is_empty() { &model.entry.place } else { &setting.entry.place };
                check_init(model, setting).map_err(|error| error.at("init").at(owner))?;
            }
            pairs.push(Pair {
                model: model_index,
                setting: setting_index,
                not_applicable: not_applicable.map(|reason| reason.to_string()),
                lengths: (!setting.has_open_lengths()).then_some(setting.lengths),
                chains: (chains != setting.run.chains).then_some(chains),
                has_one_start: matches!(init(model, setting), [point] if point.len() >= model.planned.dimension),
                runs: Vec::new(),
            });
        }
    }
    Ok(pairs)
}

fn meets(setting: &Setting, model: &ModelEntry) -> bool {
    setting.models.as_ref().is_none_or(|names| names_of(model).any(|name| names.contains(name)))
}

/// What a setting's `models` may call `model`.
fn names_of(model: &ModelEntry) -> impl Iterator<Item = &String> {
    [&model.entry.name, &model.entry.label].into_iter().chain(&model.posterior)
}

fn check_setting(study: &Study, setting: &Setting) -> Result<()> {
    let known = || study.models.iter().flat_map(names_of);
    if let Some(name) = setting.models.iter().flatten().find(|name| !known().any(|known| known == *name)) {
        return Err(Error::unknown("model", name, known().collect::<indexmap::IndexSet<_>>()).at("models"));
    }
    too_many_draws(setting.run.chains, setting)?;
    if setting.sampler.coupling() == Coupling::Ensemble && setting.run.superchains.is_some() {
        let problem = "nested R-hat needs independent chains, and an ensemble's walkers are not";
        return Err(Error::new(problem).fix("leave the key out, or set it to null here").at("superchains"));
    }
    // A list that fits one model is not applicable to the others, but one that fits none is a mistake.
    let mut misfits = study.models.iter().filter(|model| meets(setting, model)).map(|model| misfit(setting, model));
    match misfits.next() {
        None => Err(Error::new("the list is empty").fix("name a model, or leave the key out").at("models")),
        Some(Some(error)) if misfits.all(|misfit| misfit.is_some()) => {
            Err(error.fix("give one number, or one for each parameter"))
        }
        Some(_) => Ok(()),
    }
}

fn too_many_draws(chains: usize, setting: &Setting) -> Result<()> {
    if chains > limits::CHAINS || chains.saturating_mul(setting.lengths.draws) > limits::DRAWS {
        return Err(Error::new(format!("`chains` × `draws` is above the limit of {}", limits::DRAWS))
            .fix("keep fewer draws, with `thin`"));
    }
    Ok(())
}

/// Whether a list of the setting has the wrong length for the model.
fn misfit(setting: &Setting, model: &ModelEntry) -> Option<Error> {
    let (key, count) = setting.sampler.per_parameter_option()?;
    let dimension = model.planned.dimension;
    (count != dimension && model.planned.has_shape())
        .then(|| Error::new(format!("{count} values, but `{}` has {dimension} parameters", model.entry.label)).at(key))
}

fn check_init(entry: &ModelEntry, setting: &Setting) -> Result<()> {
    let (given, chains) = (init(entry, setting).len(), setting.chains(entry));
    let (groups, word) = setting.run.superchains.map_or((chains, "chains"), |groups| (groups, "superchains"));
    if given > 1 && given != groups {
        return Err(Error::new(format!("{given} starts for {groups} {word}")).fix("give one start, or one for each"));
    }
    if given == 0 || !entry.planned.has_shape() {
        return Ok(());
    }
    let Some(model) = entry.loaded() else {
        let (names, mut values) = (&entry.planned.settable, vec![0.0; entry.planned.settable.len()]);
        return init(entry, setting).iter().try_for_each(|point| set_by_name(names, point, &mut values));
    };
    let _lease = entry.planned.lease();
    let mut density = model.density();
    (0..given).try_for_each(|index| {
        let start = start(entry, setting, 1, index * (chains / groups));
        let found = start.find(model, &mut *density, setting.sampler.space());
        found.map(drop).map_err(|error| if given > 1 { error.at(format!("[{index}]")) } else { error })
    })
}

/// The index of the setting that `baseline` names.
pub fn baseline(study: &Study) -> Result<Option<usize>> {
    let Some(name) = &study.baseline else { return Ok(None) };
    let labels = || study.settings.iter().map(|setting| &setting.entry.label);
    let error = || match study.settings.iter().find(|setting| setting.entry.name == *name) {
        Some(setting) => Error::new(format!("several settings are named `{name}`"))
            .fix(format!("give one's label, such as `{}`", setting.entry.label)),
        None => Error::unknown("setting", name, labels()),
    };
    labels().position(|label| label == name).map(Some).ok_or_else(|| error().at("baseline"))
}
