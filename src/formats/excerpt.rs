//! Reads, from the one chain that a program wrote, only what a caller who knows the model wants.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::path::Path;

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

/// What was wanted, in the order of [`Wanted`].
pub struct Excerpt {
    pub whole: Columns,
    pub sparse: Columns,
    pub trace: Trace,
    pub record: SamplerRecord,
    pub remarks: Vec<Remark>,
}

/// Reads the last `draws` draws at `path`. `choose` is shown the file's names, and `sparse_rows` count among the draws.
pub fn read_excerpt(
    path: &Path,
    draws: usize,
    sparse_rows: &[usize],
    choose: impl FnOnce(&[String]) -> Result<Wanted>,
) -> Result<Excerpt> {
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
    let Separated { mut part, mut traces } = read(sparse_rows, true)?;
    let (wanted, names, uses) = chosen.get().expect("a file that was read has been surveyed");

    let count = part.chains.len();
    let (chain, mut trace) = (part.chains.swap_remove(count - 1), traces.swap_remove(count - 1));
    // A counter may start again after warm-up.
    let has_restarted = part.remarks.iter().any(|remark| matches!(remark, Remark::Restarts(..)));
    if count > 1 && !(has_restarted && chain.rows() >= draws) {
        return Err(Error::new(format!("the program wrote {count} chains")).fix("run one chain in each process"));
    }
    let Some(surplus) = chain.rows().checked_sub(draws) else {
        return Err(Error::new(format!("the program wrote {} of {draws} draws", chain.rows())));
    };
    let mut remarks = std::mem::take(&mut part.remarks);
    remarks.retain(|remark| !matches!(remark, Remark::Restarts(..) | Remark::Counts(_) | Remark::SavedByRun));
    let written = chain.rows() + part.chains.iter().map(Columns::rows).sum::<usize>();
    remarks.extend((written > draws).then_some(Remark::Surplus { written, asked: draws }));
    let first = part.warmup[count - 1] + surplus;
    let record = SamplerRecord::new(&trace, first, &part.stan);
    trace.remove(&TraceColumn::Warmup);
    trace.values_mut().for_each(|values| *values = values.split_off(first));
    // Only Stan's comments say which depth is the greatest, and the trace outlives them.
    if let Some((depths, most)) = trace.get(&TraceColumn::TreeDepth).zip(part.stan.max_depth) {
        trace.insert(TraceColumn::Saturated, depths.iter().map(|&depth| f64::from(depth >= most)).collect());
    }

    let loaded: HashMap<_, _> = part.names.iter().zip(chain.iter()).collect();
    let column = |place: usize| match loaded.get(&names[place]) {
        Some(column) => Ok(&column[surplus..]),
        None => Err(Error::new(format!("column `{}` does not hold numbers", names[place]))),
    };
    let whole = wanted.whole.iter().map(|&place| column(place)).collect::<Result<Vec<_>>>()?;
    let whole = Columns::from_values(whole.len(), draws, whole.concat());

    let places: Vec<_> = (0..uses.len()).filter(|&place| uses[place] == Use::Sparse).collect();
    let rows: Vec<_> = sparse_rows.iter().filter_map(|row| part.origins.get(first + row).copied()).collect();
    // Only a file with more rows than were asked for, or in another order, has them elsewhere than expected.
    if !rows.iter().all(|row| part.sparse.contains_key(row)) {
        part.sparse = read(&rows, false)?.part.sparse;
    }
    let mut sparse = Columns::zeros(wanted.sparse.len(), sparse_rows.len());
    for (&place, target) in wanted.sparse.iter().zip(sparse.iter_mut()) {
        let source = places.binary_search(&place);
        for (index, value) in target.iter_mut().enumerate() {
            *value = match source {
                Ok(at) => part.sparse.get(&rows[index]).map_or(f64::NAN, |values| values[at]),
                Err(_) => column(place)?[sparse_rows[index]],
            };
        }
    }
    Ok(Excerpt { whole, sparse, trace, record, remarks })
}
