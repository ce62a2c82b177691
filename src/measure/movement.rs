//! Finds chains that stand still, that are copies of each other, or that keep apart.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::diagnostics::ess_bulk;
use crate::draws::Draws;
use crate::support::number;

/// Equal chains are called copies when chance would have had to repeat this many bits.
const COPIED_BITS: f64 = 40.0;

/// One chain's rest at one value, for half its length or more.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stay {
    /// The chain, from 1.
    pub chain: usize,
    pub draws: usize,
    /// Minus the log of its chance, at the rate at which the other draws move; infinite if no chain ever moves.
    #[serde(with = "number")]
    pub surprise: f64,
}

/// Two chains, from 1, with the same second half.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Copies {
    pub chains: [usize; 2],
    /// Whether their first halves are the same too.
    pub are_whole: bool,
}

/// The variable with the largest R-hat, where that is large.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Disagreement {
    #[serde(with = "number")]
    pub rhat: f64,
    /// The sum of its chains' own ESS: what it would have if they agreed.
    pub ess_within_chains: f64,
}

impl Disagreement {
    /// Below this R-hat, it is not worth the time.
    const LEAST_RHAT: f64 = 1.03;

    /// For `draws` whose variables have these `rhats`.
    pub fn new(draws: &Draws, rhats: impl Iterator<Item = f64>) -> Option<Self> {
        let (variable, rhat) =
            rhats.enumerate().filter(|&(_, rhat)| rhat > Self::LEAST_RHAT).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let own = draws.variable(variable).into_iter().map(|chain| ess_bulk(&[chain]));
        Some(Self { rhat, ess_within_chains: own.filter(|ess| ess.is_finite()).sum() })
    }

    /// The variance between the halves of so many `chains`, over what their own ESS predicts.
    pub fn excess(self, chains: usize) -> f64 {
        (self.rhat * self.rhat - 1.0) * self.ess_within_chains / (2 * chains) as f64
    }
}

/// The longest stay in one variable's `chains`, if there is one.
pub fn longest_stay(chains: &[&[f64]]) -> Option<Stay> {
    let (length, middle) = (chains[0].len(), chains[0].len() / 2);
    // A stay of half a chain or more covers one of its two middle draws.
    let stay = |chain: &[f64], at: usize| {
        let same = |draw: &&f64| **draw == chain[at];
        at - chain[..at].iter().rev().take_while(same).count()..at + chain[at..].iter().take_while(same).count()
    };
    let stays = chains.iter().enumerate().flat_map(|(index, chain)| {
        [middle.saturating_sub(1), middle].map(|at| (std::cmp::Reverse(index), stay(chain, at)))
    });
    let (std::cmp::Reverse(index), stay) = stays.max_by_key(|(index, stay)| (stay.len(), *index))?;
    if stay.len() < middle.max(2) {
        return None;
    }
    let value = chains[index][stay.start];
    let others = chains[..index].iter().chain(&chains[index + 1..]).copied();
    let (mut steps, mut moves, mut visits, mut exits) = (0, 0, 0, 0);
    for pair in others.chain([&chains[index][..stay.start], &chains[index][stay.end..]]).flat_map(|run| run.windows(2))
    {
        let (moved, is_there) = (usize::from(pair[0] != pair[1]), usize::from(pair[0] == value));
        (steps, moves, visits, exits) = (steps + 1, moves + moved, visits + is_there, exits + moved * is_there);
    }
    if moves == 0 && stay.len() == length {
        return Some(Stay { chain: index + 1, draws: length, surprise: f64::INFINITY });
    }
    // A discrete variable may rest long at a common value, so use the rate of leaving that value where it is known.
    let rate = if exits > 0 { exits as f64 / (visits + 2) as f64 } else { moves as f64 / (steps + 2) as f64 };
    let surprise = -((stay.len() - 1) as f64) * (-rate).ln_1p();
    Some(Stay { chain: index + 1, draws: stay.len(), surprise })
}

/// Looks for chains with equal second halves, since chains on one seed often merge from different starts.
/// Each variable has so many `distinct` values.
pub fn copies(draws: &Draws, distinct: &[usize]) -> Option<Copies> {
    let varying: Vec<_> = (0..distinct.len()).filter(|&variable| distinct[variable] > 1).collect();
    let half = |chain: usize, variable: usize| &draws.chains()[chain].column(variable)[draws.length() / 2..];
    let compare = |a: &usize, b: &usize| {
        let bits = |chain, variable| half(chain, variable).iter().map(|draw| draw.to_bits());
        let mut orders = varying.iter().map(|&variable| bits(*a, variable).cmp(bits(*b, variable)));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    };
    // Short or discrete chains can be equal by chance. Variables may be functions of each other, so only one counts.
    let is_telling = |chain: usize| {
        varying.iter().any(|&variable| {
            let moves = half(chain, variable).windows(2).filter(|pair| pair[0] != pair[1]).count();
            let bits_each = if half(chain, variable).iter().all(|draw| draw.fract() == 0.0) { 1.0 } else { 2.0 };
            let bits = moves as f64 * bits_each * (distinct[variable] as f64).log2();
            bits > COPIED_BITS + 2.0 * (draws.chains().len() as f64).log2()
        })
    };
    let mut order: Vec<_> = (0..draws.chains().len()).collect();
    order.sort_by(compare);
    let pair = order.windows(2).filter(|pair| compare(&pair[0], &pair[1]).is_eq() && is_telling(pair[0])).min()?;
    Some(Copies { chains: [pair[0] + 1, pair[1] + 1], are_whole: draws.chains()[pair[0]] == draws.chains()[pair[1]] })
}
