//! Tests an ESS against the errors that it predicts: between the halves of chains, between replicates, and from an
//! exact mean.

use super::evidence::{Pool, Uncertainty};
use super::finding::{Culprit, Symptom, Witness};
use super::thresholds::{ESS_FAILING, OVERDISPERSED, OVERSTATED, RHAT_WANTED};
use super::truth::Against;
use super::{Check, Conditions, Finding, Measured, Trouble, Verdict};
use crate::diagnostics::Summary;
use crate::math::tails::{ess_df, variance_ratio_beyond};

/// One variable's errors against those that its ESS predicts.
#[derive(Debug, Clone, Copy)]
struct Excess {
    variable: usize,
    witness: Witness,
    /// The ratio of the variances.
    factor: f64,
    /// Its degrees of freedom.
    df: f64,
    /// The variable's ESS, summed over replicates.
    ess: f64,
}

/// What the errors say of the ESS.
#[derive(Debug)]
pub struct Dispersion {
    pub finding: Option<Finding>,
    /// By what the chains themselves show the ESS to be overstated; 1 if they do not.
    pub overstated: f64,
}

/// Tests the ESS of `runs` together.
pub fn check(runs: &[&Measured], conditions: &Conditions) -> Dispersion {
    let variables = if conditions.superchains.is_some() { 0 } else { runs[0].details.variables.len() };
    let excesses = Vec::from_iter((0..variables).flat_map(|variable| excesses(runs, variable, conditions)));
    let chance =
        |excess: &Excess| variance_ratio_beyond(excess.factor, excess.df, ess_df(excess.ess)) * excesses.len() as f64;
    let clearest = |check: Check, wanted: &dyn Fn(&Excess) -> bool| {
        let candidates = excesses.iter().filter(|excess| wanted(excess)).map(|excess| (*excess, chance(excess)));
        candidates
            .filter(|(_, chance)| check.verdict_by(*chance) != Verdict::Pass)
            .max_by(|a, b| a.0.factor.total_cmp(&b.0.factor))
    };
    let warning = |check, chance, trouble| Finding { check, verdict: Verdict::Warn, chance, trouble };
    let within =
        clearest(Check::Dispersion, &|excess| excess.witness == Witness::Chains && excess.factor >= OVERSTATED);
    let contradicted = within.or_else(|| clearest(Check::Dispersion, &|excess| excess.factor >= OVERSTATED)).map(
        |(excess, chance)| {
            let Excess { variable, factor, witness, .. } = excess;
            warning(
                Check::Dispersion,
                chance,
                Trouble::OverstatedEss { variable: runs[0].name(variable), factor, witness },
            )
        },
    );
    // An R-hat over the threshold counts where the variable's own autocorrelation does not explain it.
    let rhat = |variable| {
        let rhats =
            runs.iter().filter_map(|run| Some((run.judged(variable)?.summary.mixing().rhat, Uncertainty::NONE)));
        Pool::from_iter(rhats).mean()
    };
    let is_unmixed = |excess: &Excess| {
        excess.witness == Witness::Chains && excess.factor >= OVERDISPERSED && rhat(excess.variable) > RHAT_WANTED
    };
    let finding = contradicted.or_else(|| {
        let (Excess { variable, .. }, chance) = clearest(Check::Rhat, &is_unmixed)?;
        let culprit = Culprit { name: runs[0].name(variable), others: 0 };
        Some(warning(Check::Rhat, chance, Trouble::Variable(culprit, Symptom::Rhat(rhat(variable)))))
    });
    Dispersion { finding, overstated: within.map_or(1.0, |(excess, _)| excess.factor) }
}

fn excesses(runs: &[&Measured], variable: usize, conditions: &Conditions) -> Vec<Excess> {
    // A small ESS is itself too rough to test.
    let summaries = runs.iter().filter_map(|run| Some(&run.judged(variable)?.summary));
    let summaries = Vec::from_iter(summaries.filter(|summary| summary.least_ess() >= ESS_FAILING));
    let (count, halves, half) = (summaries.len() as f64, 2.0 * conditions.chains as f64, (conditions.draws / 2) as f64);
    let ess = summaries.iter().map(|summary| summary.least_ess()).sum();
    let excess = |witness, factor, df| Excess { variable, witness, factor, df, ess };
    // R-hat² − (n − 1)/n is the variance of the halves' means, and the ESS predicts halves/ESS for it.
    let between_halves = |figures: fn(&Summary) -> (f64, f64)| {
        let factors = summaries
            .iter()
            .map(|summary| figures(summary))
            .map(|(rhat, ess)| (rhat * rhat - 1.0 + 1.0 / half) * ess / halves);
        excess(Witness::Chains, factors.sum::<f64>() / count, count * (halves - 1.0))
    };
    let mut excesses = vec![
        between_halves(|summary| (summary.rhat_bulk, summary.ess_bulk)),
        between_halves(|summary| (summary.rhat_folded, summary.least_ess().min(summary.ess_sd))),
    ];
    if summaries.len() == runs.len() && summaries.iter().all(|summary| summary.has_telling_sd()) {
        let means = summaries.iter().map(|summary| (summary.mean, Uncertainty { error: summary.mcse_mean, df: 1.0 }));
        excesses.push(excess(Witness::Replicates, Pool::from_iter(means).dispersion(), count - 1.0));
        if let Some(against) = Against::new(runs, variable, conditions, 1.0).filter(|against| against.truth.is_exact) {
            let squares: f64 = against.mean_errors().map(|(error, own)| (error / own.error).powi(2)).sum();
            excesses.push(excess(Witness::Truth, squares / count, count));
        }
    }
    excesses.retain(|excess| excess.factor.is_finite() && excess.df > 0.0);
    excesses
}
