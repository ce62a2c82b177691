//! Separates a file's draws from its warm-up and from the sampler's own columns.

use indexmap::IndexMap;

use super::programs::{Meaning, Proof, Role, meanings};
use super::{unlabelled, weights};
use crate::draws::Columns;
use crate::formats::arrange::Part;
use crate::formats::note::Remark;
use crate::formats::request::ReadRequest;
use crate::formats::trace::{Trace, TraceColumn};
use crate::support::error::{Error, Result};

/// One file's chains, not yet of equal length.
pub struct Separated {
    /// The variables after warm-up. Its `warmup` says how many rows each chain lost.
    pub part: Part,
    /// For each chain, with its warm-up.
    pub traces: Vec<Trace>,
}

pub fn separate(part: Part, request: ReadRequest) -> Result<Separated> {
    let mut part = unlabelled::split(part, request)?;
    let mut roles = recognize(&mut part);
    weights::apply(&mut part, &mut roles, request)?;
    let traces: Vec<_> = part.chains.iter().map(|chain| trace(chain, &roles)).collect();
    for (marked, flags) in part.warmup.iter_mut().zip(traces.iter().map(|trace| trace.get(&TraceColumn::Warmup))) {
        *marked = flags.into_iter().flatten().take_while(|&&flag| flag == 1.0).count().max(*marked);
    }
    let asked = request.options.warmup;
    part.remarks.extend(part.warmup.iter().max().filter(|&&rows| rows > 0).map(|&rows| Remark::MarkedWarmup(rows)));
    part.remarks.extend((asked > 0).then_some(Remark::AskedWarmup(asked)));
    let is_approximate = note_approximation(&mut part, &roles);

    // Stan's summaries show its log density, which is often the last thing to converge.
    let is_shown = |role| role == Role::Recorded(TraceColumn::LogDensity) && !is_approximate;
    let is_variable = |&column: &usize| match roles[column] {
        Some(Role::Other) | None => roles[column].is_none(),
        Some(role) => is_shown(role) || part.is_variable[column],
    };
    let variables: Vec<_> = (0..roles.len()).filter(is_variable).collect();
    if variables.is_empty() {
        return Err(Error::new("there is no column of draws").fix("give each variable a named column of numbers"));
    }
    for (chain, dropped) in part.chains.iter_mut().zip(&mut part.warmup) {
        *dropped = dropped.saturating_add(asked);
        if *dropped >= chain.rows() {
            let problem = format!("a chain has {} rows, and none is left after the warm-up", chain.rows());
            return Err(Error::new(problem).fix(if asked > 0 { "drop fewer" } else { "leave this file out" }));
        }
        if *dropped > 0 || variables.len() < roles.len() {
            chain.retain(&variables, *dropped);
        }
    }
    let mut unknown = variables.iter().enumerate().filter(|&(_, &column)| !part.is_variable[column]);
    let counter = unknown.find(|&(place, _)| rises_evenly(part.chains[0].column(place)));
    part.remarks.extend(counter.map(|(_, &column)| Remark::Counts(part.names[column].clone())));
    part.names = variables.iter().map(|&column| std::mem::take(&mut part.names[column])).collect();
    Ok(Separated { part, traces })
}

/// The role of each column that is proven to be a program's own.
fn recognize(part: &mut Part) -> Vec<Option<Role>> {
    let is_flag = |role: Role| matches!(role, Role::Recorded(statistic) if statistic.is_flag());
    let mut roles = vec![None; part.names.len()];
    let mut by_program = IndexMap::<&str, Vec<(usize, Meaning)>>::new();
    let has_stans_names = part.stan.is_stan || part.names.iter().any(|name| name == "lp__");
    for (column, name) in part.names.iter().enumerate() {
        for &meaning in meanings(name) {
            match (meaning.proof, meaning.role) {
                (Proof::Reserved, role) => roles[column] = Some(role),
                (Proof::Group, _) | (_, Role::Chain | Role::Walker | Role::Counter) => {}
                _ if part.is_variable[column] => {}
                (_, role) if is_flag(role) && part.values(column).any(|x| x != 0.0 && x != 1.0 && !x.is_nan()) => {}
                _ => by_program.entry(meaning.program).or_default().push((column, meaning)),
            }
        }
        if has_stans_names && name.ends_with("__") {
            roles[column].get_or_insert(Role::Other);
        }
    }
    // The program with most of the columns explains those that several share.
    by_program.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    for (program, mut columns) in by_program {
        if columns.len() >= columns[0].1.quorum || columns.iter().any(|(_, found)| found.proof == Proof::Values) {
            columns.retain(|&(column, _)| roles[column].is_none());
            columns.iter().for_each(|&(column, meaning)| roles[column] = Some(meaning.role));
            columns.retain(|(_, meaning)| meaning.proof == Proof::Company && meaning.role != Role::Weight);
            let names: Vec<_> = columns.iter().map(|&(column, _)| part.names[column].clone()).collect();
            part.remarks.extend((!names.is_empty()).then_some(Remark::OwnColumns(program, names)));
        }
    }
    roles
}

fn trace(chain: &Columns, roles: &[Option<Role>]) -> Trace {
    let mut trace = Trace::new();
    for (values, role) in chain.iter().zip(roles) {
        let Some(Role::Recorded(statistic)) = *role else { continue };
        let known = trace.entry(statistic).or_insert_with(|| values.to_vec());
        // Where several samplers share a model, a flag of any of them counts.
        if statistic.is_flag() {
            known.iter_mut().zip(values).for_each(|(known, &value)| *known = known.max(value));
        }
    }
    trace
}

/// Says whether the draws come from an approximation, and marks ADVI's first row to be dropped.
fn note_approximation(part: &mut Part, roles: &[Option<Role>]) -> bool {
    let by_column = roles.iter().enumerate().find_map(|(column, role)| match role {
        Some(Role::Approximate(method)) => Some((column, *method)),
        _ => None,
    });
    let Some(method) = part.stan.approximation().or(by_column.map(|(_, method)| method)) else { return false };
    part.remarks.push(Remark::Approximation(method.into()));
    // ADVI gives its mean a log density of exactly 0, which tells a table that has lost that row from one that has it.
    let starts_with_mean = |chain: &Columns| {
        let density = by_column.map(|(column, _)| chain.column(column));
        method == "variational" && (part.stan.is_stan || density.is_some_and(|all| all.first() == Some(&0.0)))
    };
    if part.chains.iter().all(starts_with_mean) {
        part.warmup.iter_mut().for_each(|rows| *rows += 1);
        part.remarks.push(Remark::MeanRow);
    }
    true
}

fn rises_evenly(values: &[f64]) -> bool {
    let [first, second, ..] = *values else { return false };
    values.len() >= 10 && second > first && values.windows(2).all(|pair| pair[1] - pair[0] == second - first)
}
