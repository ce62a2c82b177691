//! A model's `reference`: draws of its posterior, or a summary of them.

use std::path::Path;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::diagnosis::allow_for_dependence;
use crate::diagnostics::{Summary, summarize};
use crate::draws::{Columns, Draws};
use crate::formats::{Note, Remark, names, posteriordb, read_draws};
use crate::measure::truth::PROBABILITIES;
use crate::measure::{Spacing, Truth};
use crate::study::{parse, typed};
use crate::support::error::{Error, Result};
use crate::verdict::{Verdict, convergence};

/// A reference, in the order of the model's variables.
pub struct Reference {
    pub truths: Vec<Option<Truth>>,
    pub notes: Vec<String>,
    /// Where each variable is among the columns of `chains`.
    columns: Vec<Option<usize>>,
    /// Evenly spaced draws; none for a summary.
    chains: Vec<Columns>,
}

/// A reference, in its own order.
struct Contents {
    names: Vec<String>,
    truths: Vec<Truth>,
    notes: Vec<String>,
    chains: Vec<Columns>,
}

/// One variable of a summary.
#[derive(Deserialize)]
struct Given {
    mean: Option<f64>,
    sd: Option<f64>,
    mcse_mean: Option<f64>,
    q5: Option<f64>,
    median: Option<f64>,
    q95: Option<f64>,
    #[serde(flatten)]
    others: IndexMap<String, IgnoredAny>,
}

impl Reference {
    /// Reads the file at `path` for a model with these `variables`, of which some are `kept`.
    pub fn read(path: &Path, variables: &[String], kept: &[usize]) -> Result<Self> {
        let is_summary = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let contents = if is_summary { Contents::of_summary(path) } else { Contents::of_draws(path) };
        contents.and_then(|contents| Self::new(contents, variables, kept)).map_err(|error| error.in_file(path))
    }

    /// As [`Self::read`], for draws in posteriordb's form.
    pub fn of_posteriordb(path: &Path, variables: &[String], kept: &[usize]) -> Result<Self> {
        Self::new(Contents::new(&posteriordb::read_draws(path)?, &[])?, variables, kept)
    }

    fn new(Contents { names, truths, notes, chains }: Contents, variables: &[String], kept: &[usize]) -> Result<Self> {
        let matched = names::match_names(variables, &names);
        let mut notes = Vec::from_iter(
            notes
                .into_iter()
                .chain(matched.note().map(|note| note.to_string()))
                .map(|note| format!("reference: {note}")),
        );
        let truths = Vec::from_iter(
            matched.columns.iter().map(|column| column.map(|column| truths[column]).filter(|truth| truth.sd != 0.0)),
        );
        let covered = kept.iter().filter(|&&variable| truths[variable].is_some()).count();
        if covered == 0 {
            let problem =
                format!("it has none of the model's variables, such as `{}`, with an sd above 0", variables[kept[0]]);
            return Err(Error::new(problem).fix("name them as the model does"));
        } else if covered < kept.len() {
            notes.push(format!("the reference covers {covered} of {} variables", kept.len()));
        }
        Ok(Self { truths, notes, columns: matched.columns, chains })
    }

    /// Its chains, and the column of each of the model's variables, unless it is a summary.
    pub fn draws(&self) -> Option<(&[Columns], &[Option<usize>])> {
        (!self.chains.is_empty()).then_some((&self.chains, &self.columns))
    }
}

impl Contents {
    fn of_draws(path: &Path) -> Result<Self> {
        let read = read_draws(&[path])?;
        Self::new(&read.draws, &read.notes)
    }

    fn new(draws: &Draws, notes: &[Note]) -> Result<Self> {
        let (names, chains) = (draws.names(), draws.chains());
        let mut summaries = Vec::from_iter((0..names.len()).map(|index| summarize(&draws.variable(index))));
        if notes.iter().any(|note| note.remark == Remark::Walkers) {
            allow_for_dependence(draws, &mut summaries, 0..names.len());
        }
        if let Some(finding) =
            convergence(draws, &summaries, None).iter().find(|finding| finding.verdict == Verdict::Fail)
        {
            return Err(Error::new(format!("these draws cannot be a reference: {}", finding.reason())));
        }
        let truths =
            summaries.iter().enumerate().map(|(index, summary)| with_tails(summary, draws.variable(index).concat()));
        let spacing = Spacing::new(chains.len(), draws.length(), names.len());
        let spaced = |chain: &Columns| {
            let values = chain.iter().flat_map(|column| spacing.rows.iter().map(|&row| column[row]));
            Columns::from_values(names.len(), spacing.rows.len(), values.collect())
        };
        Ok(Self {
            names: names.into(),
            truths: truths.collect(),
            notes: notes.iter().map(ToString::to_string).collect(),
            chains: chains[..spacing.chains].iter().map(spaced).collect(),
        })
    }

    fn of_summary(path: &Path) -> Result<Self> {
        let document = parse(&std::fs::read_to_string(path).map_err(Error::new)?, path)?;
        let is_diagnosis = document["verdict"].is_string();
        let given: IndexMap<String, Given> = typed(if is_diagnosis { &document["variables"] } else { &document })?;
        if is_diagnosis && document["verdict"] == "fail" {
            return Err(Error::new("these draws failed their diagnosis").fix("use draws that pass as a reference"));
        }
        let ignored: IndexSet<_> =
            given.values().flat_map(|given| given.others.keys()).filter(|_| !is_diagnosis).collect();
        let note = format!(
            "{} ignored; the keys are mean, sd, mcse_mean, q5, median and q95",
            names::listed(&Vec::from_iter(&ignored))
        );
        let notes = Vec::from_iter((!ignored.is_empty()).then_some(note));
        let truths =
            given.iter().map(|(name, given)| given.truth().map_err(|error| error.at(name))).collect::<Result<_>>()?;
        Ok(Self { names: given.into_keys().collect(), truths, notes, chains: Vec::new() })
    }
}

/// What `draws` with this `summary` say, with each quantile that has enough draws beyond it.
fn with_tails(summary: &Summary, mut draws: Vec<f64>) -> Truth {
    const FEWEST_BEYOND: f64 = 10.0;
    let (mut truth, count) = (Truth::summarized(summary), draws.len() as f64);
    for (quantile, p) in truth.quantiles.iter_mut().zip(PROBABILITIES) {
        if quantile.is_nan() && p.min(1.0 - p) * count >= FEWEST_BEYOND {
            *quantile = *draws.select_nth_unstable_by((p * count) as usize, f64::total_cmp).1;
        }
    }
    truth
}

impl Given {
    fn truth(&self) -> Result<Truth> {
        let [mean, sd, q5, median, q95] =
            [self.mean, self.sd, self.q5, self.median, self.q95].map(|value| value.unwrap_or(f64::NAN));
        if sd < 0.0 || ((mean + sd).is_nan() && [q5, median, q95].iter().all(|quantile| quantile.is_nan())) {
            return Err(Error::new("there is nothing to check against")
                .fix("give `mean` and a positive `sd`, or `q5`, `median` and `q95`"));
        }
        let ess = self.mcse_mean.map_or(f64::INFINITY, |mcse| (sd / mcse).powi(2));
        // Tails and spreads mix more slowly than means, and the file does not say by how much.
        Ok(Truth::estimated(mean, sd, [q5, median, q95], [ess, ess / 2.0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Random, Seed};

    #[test]
    fn walkers_that_move_as_one_are_worth_one_chain() {
        let (folder, mut rng) = (tempfile::tempdir().unwrap(), Random::new(Seed::new(1), 0));
        let step = |_| {
            let common = rng.normal();
            String::from_iter((1..=8).map(|walker| format!("{walker},{}\n", common + 1e-3 * rng.normal())))
        };
        let rows = String::from_iter((0..2000).map(step));
        let [chains, walkers] = ["chain", "walker"].map(|label| {
            let path = folder.path().join(label);
            std::fs::write(&path, format!("{label},x\n{rows}")).unwrap();
            Contents::of_draws(&path).unwrap().truths[0].mean_ess
        });
        assert!((chains / walkers - 8.0).abs() < 0.01, "{chains} and {walkers}");
    }
}
