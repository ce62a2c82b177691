//! The diagnosis of draws from any program, and its JSON form.

use rayon::prelude::*;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::diagnostics::{Hamiltonian, Summary, gelman_rubin, geweke, mcse_quantile, summarize};
use crate::draws::Draws;
use crate::formats::{Loaded, SamplerRecord, names};
use crate::support::error::{Error, Result};
use crate::support::number::Number;
use crate::verdict::{self, Finding, Verdict};

/// What to diagnose.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Names, arrays or globs; none means every variable.
    pub variables: Vec<String>,
    /// The number of equal groups of consecutive chains to judge by nested R-hat.
    pub superchains: Option<usize>,
    /// Whether to add the less usual statistics, and to show every variable.
    pub all: bool,
}

/// The statistics and the verdict of one set of chains.
#[derive(Debug)]
pub struct Diagnosis {
    /// The draws of the chosen variables.
    pub draws: Draws,
    /// One for each variable.
    pub summaries: Vec<Summary>,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
    /// What the user should know besides.
    pub notes: Vec<String>,
    /// Each chain's account, if it is Hamiltonian.
    pub accounts: Vec<Option<Hamiltonian>>,
    /// The number of groups of chains that nested R-hat compares.
    pub superchains: Option<usize>,
    pub(crate) sampler: Totals,
    /// One for each variable, or none.
    pub(crate) extras: Vec<Extras>,
}

/// The statistics that only `all` computes.
#[derive(Debug)]
pub(crate) struct Extras {
    pub mcse_q5: f64,
    pub mcse_q95: f64,
    pub gelman_rubin: f64,
    pub geweke: Vec<Number>,
}

/// What the sampler recorded, over all chains. A total is unknown if any chain's part is.
#[derive(Debug, serde::Serialize)]
pub(crate) struct Totals {
    pub divergences: Option<usize>,
    pub saturated_trees: Option<usize>,
    pub mean_tree_depth: Option<f64>,
    pub e_bfmi: Option<Vec<Number>>,
    pub accept_prob: Option<f64>,
    pub gradient_evaluations: Option<u64>,
    pub warmup_seconds: Option<f64>,
    pub sampling_seconds: Option<f64>,
}

impl Totals {
    fn new(records: &[SamplerRecord]) -> Self {
        let accounts = || records.iter().map(|record| record.hamiltonian.as_ref());
        let sum = |part: fn(&SamplerRecord) -> Option<f64>| records.iter().map(part).sum::<Option<f64>>();
        let mean = |part| sum(part).map(|sum| sum / records.len() as f64).filter(|mean| mean.is_finite());
        let gradients = records.iter().map(|record| record.sampling_gradients);
        Self {
            divergences: accounts().map(|account| Some(account?.divergences)).sum(),
            saturated_trees: accounts().map(|account| Some(account?.saturated)).sum(),
            mean_tree_depth: mean(|record| record.hamiltonian.as_ref().map(Hamiltonian::mean_depth)),
            e_bfmi: accounts().map(|account| Some(Number(account?.e_bfmi()))).collect(),
            accept_prob: mean(|record| record.accept_prob),
            gradient_evaluations: gradients.into_iter().try_fold(0u64, |sum, count| sum.checked_add(count?)),
            warmup_seconds: sum(|record| record.warmup_seconds),
            sampling_seconds: sum(|record| record.sampling_seconds),
        }
    }
}

impl Diagnosis {
    /// Diagnoses the variables in parallel.
    pub fn new(loaded: Loaded, options: &Options) -> Result<Self> {
        let trajectories = verdict::hamiltonian(&loaded.hamiltonian());
        let Loaded { draws, mut notes, records } = loaded;
        let draws = select(draws, &options.variables)?;
        let (chains, superchains) = (draws.chains().len(), options.superchains);
        if let Some(count) = superchains.filter(|&count| count < 2 || !chains.is_multiple_of(count)) {
            let problem = format!("{chains} chains cannot be compared as {count} equal superchains");
            return Err(Error::new(problem).fix("give a divisor of the number of chains, at least 2"));
        }
        if chains == 1 {
            notes.push("one chain can only be compared with itself; run four to see whether they agree".into());
        }
        let diagnose = |variable: usize| {
            let chains = draws.variable(variable);
            let summary = summarize(&chains);
            let summary =
                superchains.into_iter().fold(summary, |summary, count| summary.with_superchains(&chains, count));
            let extras = options.all.then(|| Extras {
                mcse_q5: mcse_quantile(&chains, 0.05, summary.ess_q5),
                mcse_q95: mcse_quantile(&chains, 0.95, summary.ess_q95),
                gelman_rubin: gelman_rubin(&chains),
                geweke: chains.iter().map(|chain| Number(geweke(chain))).collect(),
            });
            (summary, extras)
        };
        let (summaries, extras): (Vec<_>, Vec<_>) = (0..draws.names().len()).into_par_iter().map(diagnose).unzip();
        let mut findings = verdict::convergence(&draws, &summaries, superchains);
        findings.extend(trajectories);
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.check));
        let extras = extras.into_iter().flatten().collect();
        let sampler = Totals::new(&records);
        let accounts = records.into_iter().map(|record| record.hamiltonian).collect();
        Ok(Self { draws, summaries, findings, notes, accounts, superchains, sampler, extras })
    }

    /// The verdict on each variable by itself.
    pub fn variable_verdicts(&self) -> Vec<Verdict> {
        verdict::variable_verdicts(&self.draws, &self.summaries, self.superchains)
    }

    /// The worst of the findings.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.findings)
    }
}

fn select(draws: Draws, patterns: &[String]) -> Result<Draws> {
    if patterns.is_empty() {
        return Ok(draws);
    }
    let chosen = names::select(draws.names(), patterns)?;
    let names = chosen.iter().map(|&variable| draws.names()[variable].clone()).collect();
    let mut chains = draws.into_chains();
    chains.iter_mut().for_each(|chain| chain.retain(&chosen, 0));
    Ok(Draws::new(names, chains))
}

impl Serialize for Diagnosis {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let variables = self.draws.names().iter().enumerate().map(|(index, name)| (name, Variable(self, index)));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("chains", &self.draws.chains().len())?;
        map.serialize_entry("draws", &self.draws.length())?;
        map.serialize_entry("verdict", &self.verdict())?;
        map.serialize_entry("reasons", &self.findings.iter().map(|finding| finding.reason()).collect::<Vec<_>>())?;
        map.serialize_entry("notes", &self.notes)?;
        map.serialize_entry("sampler", &self.sampler)?;
        map.serialize_entry("variables", &variables.collect::<indexmap::IndexMap<_, _>>())?;
        map.end()
    }
}

struct Variable<'a>(&'a Diagnosis, usize);

impl Serialize for Variable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(diagnosis, index) = *self;
        let (summary, mut map) = (&diagnosis.summaries[index], serializer.serialize_map(None)?);
        macro_rules! numbers {
            ($from:ident: $($key:ident),*) => {{ $(map.serialize_entry(stringify!($key), &Number($from.$key))?;)* }};
        }
        numbers!(summary: mean, sd, mad, min, q5, median, q95, max);
        map.serialize_entry("distinct", &Some(summary.distinct).filter(|&count| count > 0))?;
        numbers!(summary: rhat, ess_bulk, ess_tail, ess_sd, mcse_mean, mcse_sd);
        if diagnosis.superchains.is_some() {
            numbers!(summary: rhat_nested);
        }
        if let Some(extras) = diagnosis.extras.get(index) {
            numbers!(summary: rhat_bulk, rhat_folded, rhat_basic, ess_basic, ess_q5, ess_q95);
            numbers!(extras: mcse_q5, mcse_q95, gelman_rubin);
            map.serialize_entry("geweke", &extras.geweke)?;
        }
        if let Some(reason) = &summary.undefined {
            map.serialize_entry("undefined", reason)?;
        }
        map.end()
    }
}
