//! Allows for the dependence between chains that are the walkers of an ensemble.

use std::ops::Range;

use rayon::prelude::*;

use crate::diagnostics::Summary;
use crate::draws::Draws;
use crate::measure::Dependence;

/// Lowers the ESS and raises the standard errors in the `summaries` of these `variables`, as a run does.
pub fn allow_for_dependence(draws: &Draws, summaries: &mut [Summary], variables: Range<usize>) {
    let measure = |variable| Dependence::new(&draws.variable(variable), &summaries[variable]);
    let mut dependences: Vec<_> = variables.clone().into_par_iter().map(measure).collect();
    Dependence::pool(&mut Vec::from_iter(dependences.iter_mut().flatten()));
    for (summary, dependence) in summaries[variables].iter_mut().zip(dependences) {
        if let Some(dependence) = dependence {
            dependence.correct(summary);
        }
    }
}
