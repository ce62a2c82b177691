//! Refuses the posteriors that are known to be improper. Their draws can look converged and mean nothing.

use super::data::{Dataset, Selection};
use super::factor::Grouping;
use super::fit::Fit;
use super::layout::{ParameterLayout, Slot};
use super::prior::Prior;
use crate::model::Context;
use crate::support::error::{Error, Result};

/// `fit` is that of the free columns.
pub fn require_proper(data: &Dataset, layout: &ParameterLayout, fit: &Fit, context: &mut Context) -> Result<()> {
    let columns = layout.selection.free.iter().zip(&layout.priors);
    let flat: Vec<usize> = columns.filter(|(_, prior)| **prior == Prior::Flat).map(|(&column, _)| column).collect();
    if let Some(dependency) = data.factor.dependencies(&flat).first() {
        let cause = dependency.describe(&data.design.names);
        let error = Error::new(format!("the design is rank-deficient under flat priors: {cause}"));
        return Err(error.fix("remove a term, or give it a proper prior").at("formula"));
    }
    if flat.iter().any(|column| fit.unbounded.contains(column)) {
        require_bounded(data, &flat, context)?;
    }
    let is_flat = |slot: Slot| slot.index().filter(|&index| layout.priors[index] == Prior::Flat);
    let unbounded = |index: usize, cause: &str| {
        let name = &layout.parameters[index].name;
        Err(improper(format!("the prior of `{name}` is flat, and {cause}")).fix("give it a proper prior").at("priors"))
    };
    if let Some(index) = is_flat(layout.shape) {
        return unbounded(index, "the likelihood levels off as it grows");
    }
    if let Some(index) = is_flat(layout.sigma).filter(|_| data.rows() <= flat.len() + 1) {
        return unbounded(index, "there are too few rows to bound it");
    }
    for (grouping, group) in data.design.groupings.iter().zip(&layout.groups) {
        if let Some(index) = is_flat(group.sd).filter(|_| spare_groups(data, grouping, &flat) <= 1) {
            return unbounded(index, "there are too few informative groups to bound it");
        }
    }
    // With d rows to spare in a perfect fit, the likelihood grows as σ⁻ᵈ towards zero.
    if let Some(index) = layout.sigma.index()
        && let Some(spare) = spare_rows_of_perfect_fit(data, layout, fit)
        && layout.priors[index].power_at_zero() <= spare as f64
    {
        let cause =
            if data.linked.sd == 0.0 { "the response is constant" } else { "the terms fit the response perfectly" };
        return Err(improper(format!("{cause}, so `sigma` collapses to 0")).fix(
            "check the data and the formula, or hold `sigma` fixed or give it a prior such as `lognormal(0, 1)`",
        ));
    }
    Ok(())
}

fn improper(cause: String) -> Error {
    Error::new(format!("the posterior is improper: {cause}"))
}

/// Refuses separation among the columns with `flat` priors.
fn require_bounded(data: &Dataset, flat: &[usize], context: &mut Context) -> Result<()> {
    let fit = Fit::shared(data, &Selection { free: flat.to_vec(), fixed: Vec::new() }, context)?;
    if fit.unbounded.is_empty() {
        return Ok(());
    }
    let names = data.design.list(fit.unbounded.iter().copied());
    let is_constant = data.design.response.iter().all(|&y| y == data.design.response[0]);
    let cause = if is_constant { "the response is constant" } else { "the outcomes are separated" };
    Err(improper(format!("{cause}, so under flat priors nothing bounds {names}"))
        .fix("give a proper prior, such as `normal(0, 2.5)`")
        .at("priors"))
}

/// At least the power at which the likelihood falls as the grouping's standard deviation grows.
fn spare_groups(data: &Dataset, grouping: &Grouping, flat: &[usize]) -> usize {
    let (design, codes) = (&data.design, &grouping.factor.codes);
    // A flat coefficient of a column that is constant within groups takes the place of one group.
    let is_between = |&&column: &&usize| {
        let mut firsts = vec![None; grouping.sizes.len()];
        codes.iter().zip(&design.columns[column]).all(|(&code, x)| *firsts[code as usize].get_or_insert(x) == x)
    };
    let spare = grouping.sizes.len().saturating_sub(flat.iter().filter(is_between).count());
    if data.family.is_continuous() {
        return spare;
    }
    // A group of only zeros, or only successes, is fitted by an intercept of any size.
    let (mut has_floor, mut has_ceiling) = (vec![false; grouping.sizes.len()], vec![false; grouping.sizes.len()]);
    for (row, (&code, &y)) in codes.iter().zip(&design.response).enumerate() {
        has_floor[code as usize] |= y > 0.0;
        has_ceiling[code as usize] |= data.family.is_count() || y < design.trials(row);
    }
    spare.min(has_floor.iter().zip(has_ceiling).filter(|&(&floor, ceiling)| floor && ceiling).count())
}

/// If the model can leave no residual, at least how many rows it has beyond those that it needs for that.
fn spare_rows_of_perfect_fit(data: &Dataset, layout: &ParameterLayout, fit: &Fit) -> Option<usize> {
    let free = &layout.selection.free;
    let allows = |column: usize, value: f64| {
        free.binary_search(&column).is_ok_and(|index| layout.parameters[index].support.contains(value))
    };
    if fit.residual_sd == 0.0 && fit.least_squares.iter().all(|(&column, &value)| allows(column, value)) {
        return Some(fit.freedom);
    }
    // Varying intercepts can take any value in each cell only if one grouping has as many groups.
    let groups = data.design.groupings.iter().map(|grouping| grouping.sizes.len()).max()?;
    let cells = data.cells();
    let mut selection = layout.selection.clone();
    let dependencies = cells.within.dependencies(free);
    selection.free.retain(|&column| dependencies.iter().all(|found| found.column != column));
    let within = selection.of(&cells.within);
    let is_perfect = groups == cells.means.response.len()
        && within.fits_perfectly(data.response_length)
        && selection.free.iter().zip(within.least_squares()).all(|(&column, value)| allows(column, value));
    is_perfect.then(|| data.rows().saturating_sub(groups + selection.free.len()))
}
