//! What is known of a model's posterior: its exact marginals, or the user's reference.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::diagnostics::summarize;
use crate::formats::{names, read_draws};
use crate::study::{ModelEntry, parse, typed};
use crate::support::error::{Error, Result};
use crate::support::files::Snapshot;
use crate::verdict::truth::Truth;
use crate::verdict::{Verdict, convergence};

/// One variable of a reference file.
#[derive(Deserialize)]
struct Summary {
    mean: Option<f64>,
    sd: Option<f64>,
    mcse_mean: Option<f64>,
    q5: Option<f64>,
    median: Option<f64>,
    q95: Option<f64>,
    #[serde(flatten)]
    others: IndexMap<String, IgnoredAny>,
}

/// The truth for each of the `kept` among the model's `variables`. A reference comes before the exact posterior.
pub fn truths(
    model: &ModelEntry,
    variables: &[String],
    kept: &[usize],
    notes: &mut Vec<String>,
) -> Result<Vec<Option<Truth>>> {
    let mut given = vec![None; variables.len()];
    if let Some(Snapshot { path, .. }) = model.reference.as_ref().filter(|_| !kept.is_empty()) {
        let (their_names, truths) = read(path, notes).map_err(|error| error.in_file(path))?;
        let matched = names::match_names(variables, &their_names);
        notes.extend(matched.note().map(|note| format!("reference: {note}")));
        given = matched
            .columns
            .iter()
            .map(|index| index.map(|index| truths[index]).filter(|truth| truth.sd != 0.0))
            .collect();
        let covered = kept.iter().filter(|&&index| given[index].is_some()).count();
        if covered == 0 {
            let problem =
                format!("it has none of the model's variables, such as `{}`, with an sd above 0", variables[kept[0]]);
            return Err(Error::new(problem).fix("name them as the model does").in_file(path));
        } else if covered < kept.len() {
            notes.push(format!("the reference covers {covered} of {} variables", kept.len()));
        }
    }
    let exact = |index| model.loaded()?.marginal(index).map(|marginal| Truth::exact(&marginal));
    Ok(kept.iter().map(|&index| given[index].or_else(|| exact(index))).collect())
}

fn read(path: &Path, notes: &mut Vec<String>) -> Result<(Vec<String>, Vec<Truth>)> {
    if path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("json")) {
        let read = read_draws(&[path])?;
        notes.extend(read.notes.iter().map(|note| format!("reference: {note}")));
        let summaries: Vec<_> =
            (0..read.draws.names().len()).map(|index| summarize(&read.draws.variable(index))).collect();
        if let Some(finding) =
            convergence(&read.draws, &summaries, None).iter().find(|finding| finding.verdict == Verdict::Fail)
        {
            return Err(Error::new(format!("these draws cannot be a reference: {}", finding.reason)));
        }
        return Ok((read.draws.names().into(), summaries.iter().map(Truth::estimated).collect()));
    }
    let document = parse(&std::fs::read_to_string(path).map_err(Error::new)?, path)?;
    let is_diagnosis = document["verdict"].is_string();
    let summaries: IndexMap<String, Summary> = typed(if is_diagnosis { &document["variables"] } else { &document })?;
    if is_diagnosis && document["verdict"] == "fail" {
        return Err(Error::new("these draws failed their diagnosis").fix("use draws that pass as a reference"));
    }
    let ignored: IndexSet<_> =
        summaries.values().flat_map(|summary| summary.others.keys()).filter(|_| !is_diagnosis).collect();
    if !ignored.is_empty() {
        let keys = names::listed(&Vec::from_iter(ignored));
        notes.push(format!("reference: {keys} ignored; the keys are mean, sd, mcse_mean, q5, median and q95"));
    }
    let truths = summaries
        .iter()
        .map(|(name, summary)| summary.truth().map_err(|error| error.at(name)))
        .collect::<Result<_>>()?;
    Ok((summaries.into_keys().collect(), truths))
}

impl Summary {
    fn truth(&self) -> Result<Truth> {
        let [mean, sd, q5, median, q95] =
            [self.mean, self.sd, self.q5, self.median, self.q95].map(|value| value.unwrap_or(f64::NAN));
        if sd < 0.0 || ((mean + sd).is_nan() && [q5, median, q95].iter().all(|quantile| quantile.is_nan())) {
            return Err(Error::new("there is nothing to check against")
                .fix("give `mean` and a positive `sd`, or `q5`, `median` and `q95`"));
        }
        let ess = self.mcse_mean.map_or(f64::INFINITY, |mcse| (sd / mcse).powi(2));
        // Tails and spreads mix more slowly than means, and the file does not say by how much.
        Ok(Truth { mean, sd, quantiles: [q5, median, q95], ess: [ess, ess / 2.0], finite_moments: f64::INFINITY })
    }
}
