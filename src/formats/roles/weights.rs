//! Turns rows with weights into the chain that they stand for.

use super::programs::{Role, meanings};
use crate::draws::Columns;
use crate::formats::arrange::Part;
use crate::formats::note::Remark;
use crate::formats::request::{ColumnChoice, ReadRequest};
use crate::support::error::{Error, Result};

/// A sampler that accepts fewer moves than one in this many is not what wrote the weights.
const MOST_MEAN_WEIGHT: f64 = 1000.0;

/// Applies the weights of `part`, if it has any, and marks their column in `roles`.
pub fn apply(part: &mut Part, roles: &mut [Option<Role>], request: ReadRequest) -> Result<()> {
    let choice = &request.options.weights;
    let is_weight = |role: Role| matches!(role, Role::Weight | Role::LogWeight);
    let by_name = |column: usize| meanings(&part.names[column]).iter().map(|found| found.role).find(|&r| is_weight(r));
    let varies = |column: usize| part.values(column).any(|value| value != part.chains[0].column(column)[0]);
    let proven = (0..roles.len()).find(|&column| roles[column].is_some_and(is_weight));
    if *choice != ColumnChoice::Find {
        proven.into_iter().for_each(|column| roles[column] = None);
    }
    let Some(column) = choice.place(&part.names)?.or(proven.filter(|_| *choice == ColumnChoice::Find)) else {
        let may_weigh = |&column: &usize| match by_name(column).filter(|_| !part.is_variable[column]) {
            Some(Role::Weight) => !part.is_unweighted && part.values(column).all(|x| x >= 0.0) && varies(column),
            other => other.is_some() && varies(column),
        };
        let doubtful = (0..roles.len()).filter(|_| *choice == ColumnChoice::Find).find(may_weigh);
        return doubtful.map_or(Ok(()), |at| Err(request.ambiguous(&part.names[at], "hold weights", "--weights")));
    };
    roles[column] = Some(Role::Other);
    let name = part.names[column].clone();
    let is_count = |weight: f64| weight >= 0.0 && weight.trunc() == weight;
    let are_counts = by_name(column) != Some(Role::LogWeight) && part.values(column).all(is_count);
    if !varies(column) {
        return Ok(());
    }
    if request.narrowing.is_some() {
        return Err(Error::new(format!("column `{name}` holds weights")).fix("write a row for each draw"));
    }
    let (rows, total) = (part.values(column).count() as f64, part.values(column).sum::<f64>());
    if !are_counts || total > MOST_MEAN_WEIGHT * rows {
        let problem = format!("the weights in column `{name}` do not count repeated draws, so the rows are no chain");
        return Err(
            Error::new(problem).fix("diagnose the chains from before they were weighted, with `--weights none`")
        );
    }
    for (chain, warmup) in part.chains.iter_mut().zip(&mut part.warmup) {
        let counts: Vec<_> = chain.column(column).iter().map(|&weight| weight as usize).collect();
        *warmup = counts[..*warmup].iter().sum();
        let mut repeated = Columns::zeros(chain.columns(), counts.iter().sum());
        for (target, source) in repeated.iter_mut().zip(chain.iter()) {
            let values = source.iter().zip(&counts).flat_map(|(&value, &count)| std::iter::repeat_n(value, count));
            target.iter_mut().zip(values).for_each(|(target, value)| *target = value);
        }
        *chain = repeated;
    }
    part.remarks.push(Remark::Weighted(name));
    Ok(())
}
