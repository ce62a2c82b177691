//! Reads, from the chains that a program wrote, only what a caller who knows the model wants.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::path::Path;

use super::arrange::Part;
use super::note::Remark;
use super::read::{open, read_any};
use super::request::{Narrowing, ReadOptions, ReadRequest, Use};
use super::roles::{Separated, separate};
use super::sampler::SamplerRecord;
use super::trace::{Trace, TraceColumn};
use crate::draws::Columns;
use crate::support::error::{Error, Result};

/// Columns of a file, by their places in it.
pub struct Wanted {
    /// All of the model's variables, which are never taken for the program's own.
    pub variables: Vec<usize>,
    /// Those to read at every draw.
    pub whole: Vec<usize>,
    /// Those to read at a few.
    pub sparse: Vec<usize>,
}

/// What was wanted of one chain, in the order of [`Wanted`].
pub struct Excerpt {
    pub whole: Columns,
    pub sparse: Columns,
    pub trace: Trace,
    pub record: SamplerRecord,
}

/// Reads the last `draws` draws of so many `chains` at `path`. `choose` is shown the file's names, and `sparse_rows`
/// count among the draws.
pub fn read_excerpts(
    path: &Path,
    chains: usize,
    draws: usize,
    sparse_rows: &[usize],
    choose: impl FnOnce(&[String]) -> Result<Wanted>,
) -> Result<(Vec<Excerpt>, Vec<Remark>)> {
    let (choose, chosen) = (Cell::new(Some(choose)), OnceCell::new());
    let uses = |names: &[String]| {
        if let Some(choose) = choose.take() {
            let wanted = choose(names)?;
            let mut uses = vec![Use::Unknown; names.len()];
            for (places, usage) in
                [(&wanted.variables, Use::Skip), (&wanted.sparse, Use::Sparse), (&wanted.whole, Use::Variable)]
            {
                places.iter().for_each(|&place| uses[place] = usage);
            }
            chosen.get_or_init(|| (wanted, names.to_vec(), uses));
        }
        Ok(chosen.get().map(|(.., uses)| uses.clone()).unwrap_or_default())
    };
    let options = ReadOptions::default();
    let read = |rows: &[usize], follow_warmup| {
        let request =
            ReadRequest { options: &options, narrowing: Some(Narrowing { choose: &uses, rows, follow_warmup }) };
        separate(read_any(open(path)?, Some(path), request)?, request)
    };
    let expected = Vec::from_iter((0..chains).flat_map(|chain| sparse_rows.iter().map(move |row| chain * draws + row)));
    let Separated { mut part, traces } = read(&expected, true)?;
    let (wanted, names, uses) = chosen.get().expect("a file that was read has been surveyed");

    let skipped = require_shape(&part, chains, draws)?;
    let mut remarks = std::mem::take(&mut part.remarks);
    remarks.retain(|remark| !matches!(remark, Remark::Restarts(..) | Remark::Counts(_) | Remark::SavedByRun));
    let written = part.chains.iter().map(Columns::rows).sum::<usize>().div_ceil(chains);
    remarks.extend((written > draws).then_some(Remark::Surplus { written, asked: draws }));

    let firsts = Vec::from_iter(
        part.chains.iter().zip(&part.warmup).map(|(chain, warmup)| (warmup + chain.rows()).saturating_sub(draws)),
    );
    let origins = |chain: usize| {
        let (origins, first) = (part.origins.get(chain), firsts[chain]);
        Vec::from_iter(sparse_rows.iter().filter_map(|row| origins?.get(first + row).copied()))
    };
    let origins = Vec::from_iter((0..firsts.len()).map(origins));
    // Only a file with more rows than were asked for, or in another order, has them elsewhere than expected.
    if !origins[skipped..].iter().flatten().all(|row| part.sparse.contains_key(row)) {
        part.sparse = read(&origins[skipped..].concat(), false)?.part.sparse;
    }
    let places: Vec<_> = (0..uses.len()).filter(|&place| uses[place] == Use::Sparse).collect();

    let excerpt = |(index, (chain, mut trace)): (usize, (Columns, Trace))| {
        let record = SamplerRecord::new(&trace, firsts[index], &part.stan);
        trace.remove(&TraceColumn::Warmup);
        trace.values_mut().for_each(|values| *values = values.split_off(firsts[index]));
        // Only Stan's comments say which depth is the greatest, and the trace outlives them.
        if let Some((depths, most)) = trace.get(&TraceColumn::TreeDepth).zip(part.stan.max_depth) {
            trace.insert(TraceColumn::Saturated, depths.iter().map(|&depth| f64::from(depth >= most)).collect());
        }

        let loaded: HashMap<_, _> = part.names.iter().zip(chain.iter()).collect();
        let column = |place: usize| match loaded.get(&names[place]) {
            Some(column) => Ok(&column[column.len() - draws..]),
            None => Err(Error::new(format!("column `{}` does not hold numbers", names[place]))),
        };
        let whole = wanted.whole.iter().map(|&place| column(place)).collect::<Result<Vec<_>>>()?;
        let whole = Columns::from_values(whole.len(), draws, whole.concat());

        let mut sparse = Columns::zeros(wanted.sparse.len(), sparse_rows.len());
        for (&place, target) in wanted.sparse.iter().zip(sparse.iter_mut()) {
            let source = places.binary_search(&place);
            for (row, value) in target.iter_mut().enumerate() {
                *value = match source {
                    Ok(at) => part.sparse.get(&origins[index][row]).map_or(f64::NAN, |values| values[at]),
                    Err(_) => column(place)?[sparse_rows[row]],
                };
            }
        }
        Ok(Excerpt { whole, sparse, trace, record })
    };
    let all = std::mem::take(&mut part.chains).into_iter().zip(traces).enumerate();
    Ok((all.skip(skipped).map(excerpt).collect::<Result<_>>()?, remarks))
}

/// Refuses a `part` without so many `chains` and `draws`. Gives the number of its leading chains that are only warm-up.
fn require_shape(part: &Part, chains: usize, draws: usize) -> Result<usize> {
    let count = part.chains.len();
    // A counter may start again after warm-up.
    let has_restarted = part.remarks.iter().any(|remark| matches!(remark, Remark::Restarts(..)));
    let skipped = if chains == 1 && has_restarted && part.chains[count - 1].rows() >= draws { count - 1 } else { 0 };
    if count - skipped != chains {
        return Err(match chains {
            1 => Error::new(format!("the program wrote {count} chains"))
                .fix("run one chain in each process, or set \"chains_per_process\": \"all\""),
            _ => Error::new(format!("the program wrote {count} of {chains} chains"))
                .fix("write {chains} chains, and tell them apart in a column named `chain`"),
        });
    }
    match part.chains[skipped..].iter().find(|chain| chain.rows() < draws) {
        Some(chain) => Err(Error::new(format!("the program wrote {} of {draws} draws", chain.rows()))),
        None => Ok(skipped),
    }
}
