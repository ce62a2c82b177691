//! Which of a model's variables are kept and judged, and which the score check needs besides.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::reference::Reference;
use super::{Plan, Run};
use crate::digest::ExactDensity;
use crate::formats::names;
use crate::measure::Obstacle;
use crate::measure::Spacing;
use crate::study::{ModelEntry, Study};
use crate::support::error::{Error, Result};

/// A run that keeps few variables still has room for this many values of its parameters.
const LEAST_ROOM: usize = 1 << 17;
/// The draws that are scored where all of them are compared with an exact posterior anyway.
const BESIDE_TRUTH: usize = 1000;

/// A model's variables.
pub struct Judged {
    /// Those that are kept, rising.
    pub kept: Vec<usize>,
    pub names: Vec<String>,
    /// Those that determine the parameters, if any do.
    pub sources: Option<Vec<usize>>,
    /// Those of the sources that are not kept, rising. They are recorded only at the draws that are scored.
    pub sparse: Vec<usize>,
    pub(super) reference: Option<Reference>,
    /// Why the reference draws that come with the model are not used.
    pub(super) note: Option<String>,
    /// The exact curves, each made when a digest first needs it.
    pub curves: Vec<OnceLock<Option<Box<ExactDensity>>>>,
}

/// Which draws of a run are put to the model's density, and through which variables.
pub struct Scoring<'a> {
    pub spacing: Spacing,
    pub sources: &'a [usize],
    pub sparse: &'a [usize],
}

impl Plan {
    pub(crate) fn scoring(&self, run: Run) -> Result<Scoring<'_>, Obstacle> {
        let (judged, chains) = (&self.judged[run.model], self.chains(run));
        let sources = judged.sources.as_deref().ok_or(Obstacle::NoInverse)?;
        let room = (judged.kept.len() * chains * run.lengths.draws).max(LEAST_ROOM) / sources.len();
        let truths = &self.manifest.models[run.model].truth.truths;
        let is_known = judged.sparse.is_empty()
            && !truths.is_empty()
            && truths.iter().all(|truth| truth.is_some_and(|truth| truth.is_exact));
        let most = Spacing::new(chains, run.lengths.draws, sources.len()).draws().min(room);
        let spacing = Spacing::within(chains, run.lengths.draws, if is_known { most.min(BESIDE_TRUTH) } else { most });
        let spacing = Spacing { by_row: self.conditions(run).is_ensemble, ..spacing };
        match spacing.draws() {
            _ if run.is_pilot() => Err(Obstacle::TooFewDraws),
            ..Spacing::FEWEST_DRAWS => Err(Obstacle::NoRoom),
            _ => Ok(Scoring { spacing, sources, sparse: &judged.sparse }),
        }
    }
}

/// For each model of `study`.
pub fn judged(study: &Study) -> Result<Vec<Judged>> {
    let mut kept = selected(study)?;
    keep_what_forms_share(study, &mut kept)?;
    let judged = |(model, kept): (&ModelEntry, Vec<usize>)| {
        let variables = &model.planned.variables;
        let sources = model.loaded().and_then(|model| Some(model.inverse()?.variables));
        let mut sparse =
            Vec::from_iter(sources.iter().flatten().copied().filter(|source| kept.binary_search(source).is_err()));
        sparse.sort_unstable();
        let reference = model
            .reference
            .as_ref()
            .filter(|_| !kept.is_empty())
            .map(|file| Reference::read(&file.path, variables, &kept));
        let mut reference = reference.transpose().map_err(|error| error.at("reference").at(&model.entry.place))?;
        let mut note = None;
        if let Some(path) = model.planned.reference_draws.as_ref().filter(|_| reference.is_none() && !kept.is_empty()) {
            match Reference::of_posteriordb(path, variables, &kept) {
                Ok(own) => reference = Some(own),
                Err(error) => note = Some(format!("its reference draws are not used: {error}")),
            }
        }
        Ok(Judged {
            names: kept.iter().map(|&index| variables[index].clone()).collect(),
            sources,
            sparse,
            reference,
            note,
            curves: vec![OnceLock::new(); kept.len()],
            kept,
        })
    };
    study.models.iter().zip(kept).map(judged).collect()
}

/// For each model, what its own `variables` select, or else the study's, each of which need only match in some model.
fn selected(study: &Study) -> Result<Vec<Vec<usize>>> {
    let shared = study.variables.as_deref().unwrap_or_default();
    let mut kept = vec![Vec::new(); study.models.len()];
    for pattern in shared.chunks(1) {
        let (mut is_used, mut refusal) = (false, None);
        for (model, kept) in study.models.iter().zip(&mut kept) {
            match names::select(&model.planned.variables, pattern) {
                Ok(selected) => {
                    kept.extend(selected);
                    is_used = true;
                }
                Err(_) if !model.planned.has_shape() => is_used = true,
                Err(error) if model.variables.is_none() => refusal = refusal.or(Some(error)),
                Err(_) => {}
            }
        }
        refusal.filter(|_| !is_used).map_or(Ok(()), |error| Err(error.at("variables")))?;
    }
    for (model, kept) in study.models.iter().zip(&mut kept).filter(|(model, _)| model.planned.has_shape()) {
        let (all, place) = (&model.planned.variables, &model.entry.place);
        match (&model.variables, &study.variables) {
            (Some(own), _) => *kept = names::select(all, own).map_err(|error| error.at("variables").at(place))?,
            (None, None) => *kept = (0..all.len()).collect(),
            (None, Some(_)) => {
                kept.sort_unstable();
                kept.dedup();
            }
        }
        if kept.is_empty() {
            return Err(Error::new("no variable is left to judge").fix("name at least one in `variables`").at(place));
        }
    }
    Ok(kept)
}

/// The forms of one posterior are ranked on the variables that they all have.
fn keep_what_forms_share(study: &Study, kept: &mut [Vec<usize>]) -> Result<()> {
    let forms = || {
        study
            .models
            .iter()
            .enumerate()
            .filter(|(_, model)| model.planned.has_shape())
            .filter_map(|(index, model)| Some((index, model, model.posterior.as_ref()?)))
    };
    let mut common: HashMap<&String, HashSet<&String>> = HashMap::new();
    for (index, model, posterior) in forms() {
        let own = HashSet::from_iter(kept[index].iter().map(|&variable| &model.planned.variables[variable]));
        common.entry(posterior).and_modify(|common| common.retain(|name| own.contains(name))).or_insert(own);
    }
    for (index, model, posterior) in forms() {
        kept[index].retain(|&variable| common[posterior].contains(&model.planned.variables[variable]));
        if kept[index].is_empty() {
            let error = Error::new(format!("the forms of `{posterior}` have no variable in common"));
            return Err(error
                .fix("give the same quantity the same name in each")
                .at("posterior")
                .at(&model.entry.place));
        }
    }
    Ok(())
}
