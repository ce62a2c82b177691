//! Two variables against each other, with the draws at which trajectories diverged.

use serde::{Deserialize, Serialize};

use super::sample::odd_step;
use super::{Levels, Source};

const MOST_DRAWS: usize = 800;
const MOST_DIVERGENT: usize = 200;

/// A scatter plot of a Hamiltonian run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scatter {
    pub(super) x: ScatterAxis,
    pub(super) y: ScatterAxis,
    /// All divergences, shown or not.
    pub(super) divergences: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ScatterAxis {
    pub name: String,
    /// Whether `values` are natural logarithms.
    pub log: bool,
    /// At evenly spaced draws, and then at divergent ones.
    pub values: Levels,
}

impl Scatter {
    /// Plots the variable that best tells where trajectories diverge against the first other one of `order`.
    pub fn new(source: &Source, order: &[usize]) -> Option<Self> {
        let (chains, length) = (source.draws.chains(), source.draws.length());
        let accounts = || source.accounts.iter().enumerate().filter_map(|(chain, account)| Some((chain, (*account)?)));
        accounts().next()?;
        let located = accounts().flat_map(|(chain, own)| own.divergent_draws.iter().map(move |&draw| (chain, draw)));
        let located = Vec::from_iter(located.filter(|&(_, draw)| draw < length));
        let divergent = Vec::from_iter(located.iter().copied().step_by(located.len().div_ceil(MOST_DIVERGENT).max(1)));
        let total = chains.len() * length;
        let spaced =
            Vec::from_iter((0..total).step_by(odd_step(total, MOST_DRAWS)).map(|at| (at / length, at % length)));
        let values = |variable: usize, places: &[(usize, usize)]| {
            Vec::from_iter(places.iter().map(|&(chain, draw)| chains[chain].column(variable)[draw]))
        };
        // The log density is extreme wherever trajectories diverge, so it does not say where that is.
        let varies = |&variable: &usize| source.summaries[variable].distinct > 1;
        let candidates = order.iter().copied().filter(varies).filter(|&at| source.draws.names()[at] != "lp__");
        let lopsidedness = |&variable: &usize| {
            let side = |value: f64| value.partial_cmp(&source.summaries[variable].median).map_or(0, |side| side as i32);
            values(variable, &divergent).into_iter().map(side).sum::<i32>().abs()
        };
        let y = candidates.clone().rev().max_by_key(lopsidedness)?;
        let x = candidates.clone().find(|&variable| variable != y)?;
        let axis = |variable: usize| {
            let summary = &source.summaries[variable];
            // A funnel's neck shows only on the log scale.
            let log = summary.min > 0.0 && summary.q95 > 5.0 * summary.q5;
            let mut lists = [values(variable, &spaced), values(variable, &divergent)];
            lists.iter_mut().flatten().filter(|_| log).for_each(|value| *value = value.ln());
            ScatterAxis { name: source.draws.names()[variable].clone(), log, values: Levels::new(&lists) }
        };
        Some(Self { x: axis(x), y: axis(y), divergences: accounts().map(|(_, account)| account.divergences).sum() })
    }
}
