//! The diagnosis of draws from any program.

mod caveat;
mod json;
mod rounding;
mod totals;
mod walkers;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};

pub use caveat::Caveat;
use rayon::prelude::*;
pub(crate) use totals::Totals;
pub(crate) use walkers::allow_for_dependence;

use crate::diagnostics::{Hamiltonian, Summary, gelman_rubin, geweke, mcse_quantile, summarize};
use crate::draws::{Columns, Draws};
use crate::formats::{ColumnChoice, Loaded, Note, ReadOptions, Remark, names, read_draws_with, read_memory};
use crate::support::error::{Error, Result};
use crate::support::number::Number;
use crate::verdict::{self, Finding, Verdict};

/// The draws to diagnose.
#[derive(Debug, Clone)]
pub enum Input {
    /// Files that together are one set of chains. `-` is standard input.
    Files(Vec<PathBuf>),
    /// Draws in memory. Columns with Stan's names for its own, such as `divergent__`, are judged as those.
    Draws(Draws),
}

impl From<Draws> for Input {
    fn from(draws: Draws) -> Self {
        Self::Draws(draws)
    }
}

impl<P: AsRef<Path>> From<&[P]> for Input {
    fn from(paths: &[P]) -> Self {
        Self::Files(paths.iter().map(|path| path.as_ref().into()).collect())
    }
}

impl<P: AsRef<Path>> From<&Vec<P>> for Input {
    fn from(paths: &Vec<P>) -> Self {
        paths[..].into()
    }
}

impl<P: AsRef<Path>, const N: usize> From<[P; N]> for Input {
    fn from(paths: [P; N]) -> Self {
        paths[..].into()
    }
}

/// What to diagnose, and how to read it where the files do not say.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Names, arrays or globs; none means every variable.
    pub variables: Vec<String>,
    /// The draws to drop from each chain, beyond those that are marked as warm-up.
    pub warmup: usize,
    /// The column that labels chains.
    pub chain: ColumnChoice,
    /// The column that counts iterations.
    pub iteration: ColumnChoice,
    /// The column that says how many draws each row stands for.
    pub weights: ColumnChoice,
    /// Whether the chains are the walkers of an ensemble, even if the files do not say so.
    pub ensemble: bool,
    /// The number of equal groups of consecutive chains to judge by nested R-hat.
    pub superchains: Option<usize>,
    /// Whether to add the less usual statistics, and to show every variable.
    pub all: bool,
}

/// The draws, the statistics and the verdict of one set of chains. It serialises as `diagnose --json` prints it.
#[derive(Debug)]
pub struct Diagnosis {
    /// The draws of the chosen variables.
    pub draws: Draws,
    /// One for each variable.
    pub summaries: Vec<Summary>,
    /// What is wrong, the worst first.
    pub findings: Vec<Finding>,
    /// What could not be checked, and what else qualifies the verdict.
    pub caveats: Vec<Caveat>,
    /// What was dropped, trimmed or inferred in reading.
    pub notes: Vec<Note>,
    /// Each chain's account, if it is Hamiltonian.
    pub accounts: Vec<Option<Hamiltonian>>,
    /// The number of groups of chains that nested R-hat compares.
    pub superchains: Option<usize>,
    pub(crate) sampler: Totals,
    /// One for each variable, or none.
    pub(crate) extras: Vec<Extras>,
    /// The variables that look rounded.
    rounded: Vec<usize>,
}

/// The statistics that only `all` computes.
#[derive(Debug)]
pub(crate) struct Extras {
    pub mcse_q5: f64,
    pub mcse_q95: f64,
    pub gelman_rubin: f64,
    pub geweke: Vec<Number>,
}

/// Summarises and judges draws, from files or from memory, in parallel on rayon's current pool.
pub fn diagnose(input: impl Into<Input>, options: &Options) -> Result<Diagnosis> {
    let Options { variables, warmup, chain, iteration, weights, .. } = options.clone();
    let reading = ReadOptions { warmup, chain, iteration, weights, variables };
    let loaded = match input.into() {
        Input::Files(paths) => read_draws_with(&paths, &reading),
        Input::Draws(draws) => read_memory(draws, &reading),
    };
    Diagnosis::new(loaded?, options)
}

impl Diagnosis {
    fn new(loaded: Loaded, options: &Options) -> Result<Self> {
        let Loaded { draws, mut notes, records, mut weighted_ends } = loaded;
        let draws = select(draws, &mut weighted_ends, &options.variables)?;
        let (chains, superchains) = (draws.chains().len(), options.superchains);
        if let Some(count) = superchains.filter(|&count| count < 2 || !chains.is_multiple_of(count)) {
            let problem = format!("{chains} chains cannot be compared as {count} equal superchains");
            return Err(Error::new(problem).fix("give a divisor of the number of chains, at least 2"));
        }
        notes.retain(|note| note.remark != Remark::SavedByRun || options.variables.is_empty());
        if options.ensemble && !has(&notes, Remark::Walkers) {
            notes.push(Remark::Walkers.into());
        }
        let mut summaries = summaries(&draws, superchains, &notes);
        let extras = |variable| Extras::new(&draws.variable(variable), &summaries[variable]);
        let extras = if options.all { (0..summaries.len()).into_par_iter().map(extras).collect() } else { Vec::new() };
        let accounts: Vec<_> = records.iter().map(|record| record.hamiltonian.clone()).collect();
        let mut findings = verdict::convergence(&draws, &judged(&summaries, &notes), superchains);
        findings.extend(verdict::hamiltonian(&Vec::from_iter(accounts.iter().flatten().cloned())));
        findings.sort_by_key(|finding| Reverse(finding.verdict));
        let rounded = rounding::rounded(&draws, &summaries);
        if !weighted_ends.is_empty() {
            summaries.par_iter_mut().enumerate().for_each(|(variable, summary)| {
                let ends = weighted_ends.iter().map(|end| end.column(variable));
                use_all_draws(summary, &Vec::from_iter(draws.variable(variable).into_iter().chain(ends)).concat());
            });
        }

        let mut caveats: Vec<_> = notes.iter().filter_map(Caveat::of_note).collect();
        notes.retain(|note| Caveat::of_note(note).is_none());
        if !caveats.iter().any(|caveat| matches!(caveat, Caveat::Approximation(_))) {
            caveats.extend(Caveat::of_records(&records));
        }
        let sampler = Totals::new(&records);
        let mut diagnosis =
            Self { draws, summaries, findings, caveats, notes, accounts, superchains, sampler, extras, rounded };
        let named = |variables: &[usize]| {
            let names: Vec<_> = variables.iter().map(|&variable| diagnosis.draws.names()[variable].clone()).collect();
            Some(names).filter(|names| !names.is_empty())
        };
        let capped: Vec<_> = (0..diagnosis.summaries.len()).filter(|&at| !diagnosis.capped(at).is_empty()).collect();
        let by_variable = [named(&diagnosis.rounded).map(Caveat::Rounded), named(&capped).map(Caveat::Capped)];
        diagnosis.caveats.extend(by_variable.into_iter().flatten());
        Ok(diagnosis)
    }

    /// The worst of the findings and the caveats.
    pub fn verdict(&self) -> Verdict {
        self.caveats.iter().map(Caveat::verdict).fold(Verdict::of(&self.findings), Verdict::max)
    }

    /// Why the verdict is not `pass`, the worst first.
    pub fn reasons(&self) -> Vec<(Verdict, String)> {
        let findings = self.findings.iter().map(|finding| (finding.verdict, finding.reason()));
        let caveats = self.caveats.iter().map(|caveat| (caveat.verdict(), caveat.to_string()));
        findings.chain(caveats).filter(|(verdict, _)| *verdict != Verdict::Pass).collect()
    }

    /// The verdict on each variable by itself.
    pub fn variable_verdicts(&self) -> Vec<Verdict> {
        let mut verdicts =
            verdict::variable_verdicts(&self.draws, &judged(&self.summaries, &self.notes), self.superchains);
        self.rounded.iter().for_each(|&variable| verdicts[variable] = verdicts[variable].max(Verdict::Warn));
        verdicts
    }

    /// Whether `ess` is the greatest that the estimator gives, as it does for strongly alternating draws.
    pub fn is_capped(&self, ess: f64) -> bool {
        let total = (self.draws.length() / 2 * 2 * self.draws.chains().len()) as f64;
        // Under 10 draws the cap is below their number, and the verdict already says that they are too few.
        total > 10.0 && ess >= total * total.log10() * (1.0 - 1e-12)
    }

    /// The names of a `variable`'s effective sample sizes that are at the cap.
    pub fn capped(&self, variable: usize) -> Vec<&'static str> {
        let Summary { ess_bulk, ess_tail, ess_sd, ess_basic, .. } = self.summaries[variable];
        let sizes = [("ess_bulk", ess_bulk), ("ess_tail", ess_tail), ("ess_sd", ess_sd), ("ess_basic", ess_basic)];
        sizes.into_iter().filter(|&(_, ess)| self.is_capped(ess)).map(|(name, _)| name).collect()
    }

    /// A `variable`'s statistics by name, as JSON and CSV have them.
    pub(crate) fn statistics(&self, variable: usize) -> Vec<(&'static str, f64)> {
        let (summary, mut all) = (&self.summaries[variable], Vec::new());
        macro_rules! add {
            ($from:ident: $($key:ident),*) => { all.extend([$((stringify!($key), $from.$key)),*]) };
        }
        add!(summary: mean, sd, mad, min, q5, median, q95, max, rhat, ess_bulk, ess_tail, ess_sd, mcse_mean, mcse_sd);
        if self.superchains.is_some() {
            add!(summary: rhat_nested);
        }
        if let Some(extras) = self.extras.get(variable) {
            add!(summary: rhat_bulk, rhat_folded, rhat_basic, ess_basic, ess_q5, ess_q95);
            add!(extras: mcse_q5, mcse_q95, gelman_rubin);
        }
        all
    }
}

impl Extras {
    fn new(chains: &[&[f64]], summary: &Summary) -> Self {
        Self {
            mcse_q5: mcse_quantile(chains, 0.05, summary.ess_q5),
            mcse_q95: mcse_quantile(chains, 0.95, summary.ess_q95),
            gelman_rubin: gelman_rubin(chains),
            geweke: chains.iter().map(|chain| Number(geweke(chain))).collect(),
        }
    }
}

fn has(notes: &[Note], remark: Remark) -> bool {
    notes.iter().any(|note| note.remark == remark)
}

fn summaries(draws: &Draws, superchains: Option<usize>, notes: &[Note]) -> Vec<Summary> {
    let summary = |variable| {
        let chains = draws.variable(variable);
        match superchains {
            Some(count) => summarize(&chains).with_superchains(&chains, count),
            None => summarize(&chains),
        }
    };
    let count = draws.names().len();
    let mut summaries: Vec<_> = (0..count).into_par_iter().map(summary).collect();
    if has(notes, Remark::Walkers) {
        // A run pools the dependence over its variables, without the log density that it saves ahead of them.
        let first = usize::from(notes.contains(&Remark::SavedByRun.into()));
        allow_for_dependence(draws, &mut summaries, 0..first);
        allow_for_dependence(draws, &mut summaries, first..count);
    }
    summaries
}

/// The `summaries` to judge. The log density that a run saves, ahead of its variables, counts as a constant: the run
/// did not judge its mixing, and the two verdicts must agree.
fn judged<'a>(summaries: &'a [Summary], notes: &[Note]) -> Cow<'a, [Summary]> {
    let mut summaries = Cow::from(summaries);
    if notes.contains(&Remark::SavedByRun.into()) {
        summaries.to_mut()[0] = summarize(&[&[0.0; 8]]);
    }
    summaries
}

/// Gives `summary` the estimates of `all` draws. Only R-hat and ESS need chains of equal length.
fn use_all_draws(summary: &mut Summary, all: &[f64]) {
    let Summary { mean, sd, mad, min, q5, median, q95, max, .. } = summarize(&[all]);
    *summary = Summary { mean, sd, mad, min, q5, median, q95, max, ..summary.clone() };
}

/// Leaves only the variables that `patterns` choose, in `draws` and in the `ends` of its chains.
fn select(draws: Draws, ends: &mut [Columns], patterns: &[String]) -> Result<Draws> {
    if patterns.is_empty() {
        return Ok(draws);
    }
    let chosen = names::select(draws.names(), patterns)?;
    let names = chosen.iter().map(|&variable| draws.names()[variable].clone()).collect();
    let mut chains = draws.into_chains();
    chains.iter_mut().chain(ends).for_each(|chain| chain.retain(&chosen, 0));
    Ok(Draws::new(names, chains))
}
