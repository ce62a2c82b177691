//! Finds several chains in a table that has no column for them.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use crate::draws::Columns;
use crate::formats::arrange::Part;
use crate::formats::names::canonical;
use crate::formats::note::Remark;
use crate::formats::request::{ColumnChoice, ReadRequest};
use crate::support::error::{Error, Result};

/// The choice of chain column which says that each chain has columns of its own.
pub const SIDE_BY_SIDE: &str = "columns";

/// Splits a `part` that was read as one chain, if it shows itself to be several.
pub fn split(part: Part, request: ReadRequest) -> Result<Part> {
    let choice = &request.options.chain;
    if part.is_labelled || part.stan.is_stan || request.narrowing.is_some() || *choice == ColumnChoice::Absent {
        return Ok(part);
    }
    let is_asked = *choice != ColumnChoice::Find;
    if let Some(grid) = grid(&part.names, prefixed).filter(|grid| is_asked || grid.len() > 1 || grid[0].len() > 1) {
        return Ok(side_by_side(part, grid, request));
    }
    match grid(&part.names, suffixed).filter(|grid| grid.len() > 1) {
        Some(grid) if is_asked => return Ok(side_by_side(part, grid, request)),
        // Samplers write an array's elements together, and R writes a chain's variables together.
        Some(grid) if grid[0].len() > 1 && grid[0].values().copied().eq(0..grid[0].len()) => {
            let problem = format!("the number in column `{}` may be a chain or an index", part.names[grid[1][0]]);
            return Err(Error::new(problem).fix(format!("say which with `--chain {SIDE_BY_SIDE}` or `--chain none`")));
        }
        _ if is_asked => {
            let fix = "name them as `X1.a` and `X2.a`, or as `a.1` and `a.2`";
            return Err(Error::new("the columns are not the same variables for each of several chains").fix(fix));
        }
        _ => {}
    }
    let chain = &part.chains[0];
    if let Some(at) = (0..part.names.len()).find(|&at| !part.is_variable[at] && looks_like_labels(chain.column(at))) {
        return Err(request.ambiguous(&part.names[at], "label the chains", "--chain"));
    }
    Ok(match walkers(chain) {
        Some(walkers) => take_turns(part, walkers),
        None => part,
    })
}

/// A cast takes one instruction, where `trunc` is a call on the oldest x86-64.
pub fn is_whole(value: f64) -> bool {
    value as i64 as f64 == value || value.abs() >= i64::MAX as f64
}

/// Whether whole numbers fill equal stretches, or take turns, for too long to be chance.
pub fn looks_like_labels(values: &[f64]) -> bool {
    const LEAST_DRAWS: usize = 10;
    if values.len() < 2 * LEAST_DRAWS || !values.iter().all(|&value| is_whole(value)) {
        return false;
    }
    let stretch = values.iter().take_while(|&&value| value == values[0]).count();
    if stretch > 1 {
        let stretches = values.chunk_by(|a, b| a == b);
        return (LEAST_DRAWS..values.len()).contains(&stretch) && stretches.into_iter().all(|run| run.len() == stretch);
    }
    let period = values.iter().skip(1).position(|&value| value == values[0]).map_or(values.len(), |at| at + 1);
    period * LEAST_DRAWS <= values.len() && values.iter().zip(&values[period..]).all(|(a, b)| a == b)
}

/// For each chain, the column of each variable.
type ChainColumns = Vec<IndexMap<String, usize>>;

/// The chains, if `read` finds one in every name and all have the same variables.
fn grid(names: &[String], read: fn(&str) -> Option<(u32, String)>) -> Option<ChainColumns> {
    let mut chains = BTreeMap::<u32, IndexMap<_, _>>::new();
    for (column, name) in names.iter().enumerate() {
        let (chain, variable) = read(name)?;
        if chains.entry(chain).or_default().insert(variable, column).is_some() {
            return None;
        }
    }
    let chains: Vec<_> = chains.into_values().collect();
    let first = chains.first()?;
    chains.iter().all(|chain| chain.keys().eq(first.keys())).then_some(chains)
}

/// Reads R's names for an array or a list of chains: `1.b[2]`, `X1.b.2.`, `chain:1.b[2]` or `chain.1.b.2.`.
fn prefixed(name: &str) -> Option<(u32, String)> {
    let worded = name.strip_prefix("chain").map(|rest| rest.trim_start_matches([':', '.', '_']));
    let rest = worded.or(name.strip_prefix('X')).unwrap_or(name);
    let (chain, variable) = rest.split_once('.').or(worded.map(|number| (number, "value")))?;
    // `X1.2` is an element of an array.
    if variable.is_empty() || variable.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    Some((chain.parse().ok()?, unmangled(variable)))
}

/// Reads R's names for coda's array, `a.1` and `a.2`, or for tables bound together, `a` and `a.1`.
fn suffixed(name: &str) -> Option<(u32, String)> {
    let numbered = name.rsplit_once('.').and_then(|(variable, chain)| Some((chain.parse().ok()?, variable)));
    let (chain, variable) = numbered.unwrap_or((0, name));
    Some((chain, unmangled(variable)))
}

/// R turns `a[1]` into `a.1.`.
fn unmangled(name: &str) -> String {
    let element = name.strip_suffix('.').map(canonical).filter(|element| element.ends_with(']'));
    element.unwrap_or_else(|| name.into())
}

fn side_by_side(mut part: Part, grid: ChainColumns, request: ReadRequest) -> Part {
    let whole = part.chains.remove(0);
    let chain = |columns: &IndexMap<String, usize>| {
        let values: Vec<_> = columns.values().map(|&column| whole.column(column)).collect();
        Columns::from_values(columns.len(), whole.rows(), values.concat())
    };
    let names: Vec<_> = grid[0].keys().cloned().collect();
    part.remarks.extend((grid.len() > 1).then_some(Remark::SideBySide(grid.len())));
    Part {
        is_variable: names.iter().map(|name| request.options.variables.contains(name)).collect(),
        names,
        chains: grid.iter().map(chain).collect(),
        warmup: vec![part.warmup[0]; grid.len()],
        is_unweighted: true,
        ..part
    }
}

/// How many walkers take turns in the rows. One that rejects a move repeats its row exactly, that many rows on.
fn walkers(chain: &Columns) -> Option<usize> {
    const ROWS: usize = 1 << 13;
    const LEAST_REPEATS: usize = 20;
    let rows = chain.rows().min(ROWS);
    let continuous = chain.iter().filter(|column| column[..rows].iter().any(|value| value.fract().abs() > 0.0));
    let columns: Vec<_> = continuous.take(4).collect();
    let (mut latest, mut counts) = (HashMap::new(), BTreeMap::<usize, usize>::new());
    for row in 0..rows {
        let key: [u64; 4] = std::array::from_fn(|at| columns.get(at).map_or(0, |column| column[row].to_bits()));
        if let Some(before) = latest.insert(key, row) {
            *counts.entry(row - before).or_default() += 1;
        }
    }
    let (&distance, &count) = counts.iter().max_by_key(|(_, count)| **count)?;
    // Rounded draws repeat by chance, but evenly at all distances.
    let beside = [distance - 1, distance + 1].map(|other| counts.get(&other).copied().unwrap_or(0));
    let stands_out = count >= LEAST_REPEATS.max(rows / 20) && beside.iter().all(|&other| 10 * other < count);
    (distance > 1 && stands_out && latest.len() > 2 * distance).then_some(distance)
}

fn take_turns(mut part: Part, walkers: usize) -> Part {
    let whole = part.chains.remove(0);
    let walker = |first: usize| {
        let values = whole.iter().flat_map(|column| column[first..].iter().step_by(walkers)).copied().collect();
        Columns::from_values(whole.columns(), (whole.rows() - first).div_ceil(walkers), values)
    };
    part.remarks.extend([Remark::Interleaved(walkers), Remark::Walkers]);
    let warmup = vec![part.warmup[0].div_ceil(walkers); walkers];
    Part { chains: (0..walkers).map(walker).collect(), warmup, ..part }
}
