//! Finds the user's priors that the data contradict.
//!
//! A prior conflicts with the data if it makes their estimate, error included, a surprise.

use super::fit::{Fit, PointEstimate};
use super::layout::ParameterLayout;
use super::prior::Prior;
use super::triangle::Dependency;
use crate::support::text::significant;

/// The tail probability below which an estimate is a surprise, for a few priors and for many together.
const EACH: f64 = 0.01;
const TOGETHER: f64 = 0.05;
const LISTED: usize = 10;

/// A note for each conflict. The `fit` says nothing of the columns in `dependencies`.
pub fn notes(layout: &ParameterLayout, fit: &Fit, dependencies: &[Dependency]) -> Vec<String> {
    let mut estimates = fit.estimates.clone();
    dependencies.iter().flat_map(|found| &found.sources).for_each(|column| _ = estimates.remove(column));
    let coefficients = layout.selection.free.iter().enumerate();
    let coefficients = coefficients.filter_map(|(index, column)| Some((index, *estimates.get(column)?)));
    let spread = layout.sigma.index().or(layout.shape.index()).zip(fit.spread);
    let compared: Vec<(usize, PointEstimate)> =
        coefficients.chain(spread).filter(|&(index, _)| layout.priors[index] != Prior::Flat).collect();

    let least = EACH.min(TOGETHER / compared.len() as f64);
    let mut conflicts = compared.iter().filter(|&&(index, estimate)| {
        tail_probability(layout.priors[index], layout.parameters[index].support.lower, estimate) < least
    });
    let note = |&(index, PointEstimate { value, error }): &(usize, PointEstimate)| {
        let (name, prior) = (&layout.parameters[index].name, layout.priors[index]);
        let (value, error) = (significant(value, 4), significant(error, 2));
        format!(
            "The prior of `{name}`, {prior}, conflicts with the data, which alone give {value} (standard error {error})."
        )
    };
    let mut notes: Vec<String> = conflicts.by_ref().take(LISTED).map(note).collect();
    let others: Vec<String> = conflicts.map(|&(index, _)| format!("`{}`", layout.parameters[index].name)).collect();
    notes.extend((!others.is_empty()).then(|| format!("So do the priors of {}.", others.join(", "))));
    notes
}

/// The chance of an estimate this far out on its side, under the `prior` cut off at `lower`.
fn tail_probability(prior: Prior, lower: f64, PointEstimate { value, error }: PointEstimate) -> f64 {
    let cut = prior.cdf(lower);
    let (mut below, mut total) = (0.0, 0.0);
    for z in (-120..=120).map(|step| f64::from(step) / 20.0) {
        let weight = (-0.5 * z * z).exp();
        below += weight * (prior.cdf((value + z * error).max(lower)) - cut) / (1.0 - cut);
        total += weight;
    }
    let (mut below, mut above) = (below / total, 1.0 - below / total);
    // Next to a bound at which the prior is densest, only the far side is a surprise.
    let noise = Prior::Normal(value, error);
    if prior.mode() <= lower {
        below = 1.0 - noise.cdf(lower);
    }
    if let Prior::Uniform(_, upper) = prior {
        above = noise.cdf(upper);
    }
    below.min(above)
}
