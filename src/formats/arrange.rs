//! Sorts the rows of a wide table into chains, by its chain and iteration columns.

use std::collections::HashSet;

use crate::draws::Columns;
use crate::support::error::{Error, Result};

/// The chains of one file, with the sampler's own columns and any warm-up still in them.
#[derive(Debug, Default)]
pub struct Part {
    pub names: Vec<String>,
    pub chains: Vec<Columns>,
    /// For each chain, how many of its first rows the file marks as warm-up.
    pub warmup: Vec<usize>,
    pub stan: super::stan::Comments,
    pub notes: Vec<String>,
}

/// What each column of a table is for.
pub struct Roles {
    pub chain: Option<usize>,
    pub iteration: Option<usize>,
    pub variables: Vec<usize>,
}

impl Roles {
    pub fn of(names: &[String]) -> Result<Self> {
        let find = |known: &[&str]| {
            known.iter().find_map(|known| names.iter().position(|name| name.eq_ignore_ascii_case(known)))
        };
        let chain = find(&[".chain", "chain__", "chain", "chain_id"]);
        let iteration = find(&[".iteration", "iter__", "iteration", "iter", "draw", ".draw"]);
        // Row names, as R and pandas write them and read them back.
        let is_label = |name: &str| {
            matches!(name, "" | "...1") || name.eq_ignore_ascii_case(".draw") || name.starts_with("Unnamed: ")
        };
        let is_variable = |&column: &usize| ![chain, iteration].contains(&Some(column)) && !is_label(&names[column]);
        let variables: Vec<_> = (0..names.len()).filter(is_variable).collect();
        let mut seen = HashSet::new();
        match variables.iter().find(|&&column| !seen.insert(&names[column])) {
            Some(&column) => Err(Error::new(format!("two columns are named `{}`", names[column])).fix("rename one")),
            None => Ok(Self { chain, iteration, variables }),
        }
    }
}

/// Where the rows of a table belong.
pub struct Arrangement {
    /// Rows that stay together, in the table's order.
    stretches: Vec<Stretch>,
    lengths: Vec<usize>,
    warmup: Vec<usize>,
}

struct Stretch {
    row: usize,
    length: usize,
    chain: usize,
    position: usize,
}

impl Arrangement {
    /// Leaves `rows` rows as they are.
    pub fn one_chain(rows: usize) -> Self {
        let stretches = vec![Stretch { row: 0, length: rows, chain: 0, position: 0 }];
        Self { stretches, lengths: vec![rows], warmup: vec![0] }
    }

    /// Arranges `rows` rows by `label(row)`: its chain and its iteration. `place(row)` says where a row is written.
    pub fn new(rows: usize, label: impl Fn(usize) -> (f64, f64), place: impl Fn(usize) -> String) -> Result<Self> {
        if let Some(row) = (0..rows).find(|&row| (label(row).0 + label(row).1).is_nan()) {
            return Err(Error::new("the chain or iteration number is missing").fix("fill it in").at(place(row)));
        }
        let mut order: Vec<_> = (0..rows).collect();
        order.sort_by(|&a, &b| label(a).partial_cmp(&label(b)).expect("no label is NaN"));
        if let Some(pair) = order.windows(2).find(|pair| label(pair[0]) == label(pair[1])) {
            let problem = format!("iteration {} of this chain is also on {}", label(pair[0]).1, place(pair[0]));
            let fix = "give each draw one row, with a column for each variable and a `.chain` column";
            return Err(Error::new(problem).fix(fix).at(place(pair[1])));
        }
        let mut arrangement = Self { stretches: Vec::new(), lengths: Vec::new(), warmup: Vec::new() };
        for (chain, rows) in order.chunk_by(|&a, &b| label(a).0 == label(b).0).enumerate() {
            let mut position = 0;
            for stretch in rows.chunk_by(|&a, &b| a + 1 == b) {
                arrangement.stretches.push(Stretch { row: stretch[0], length: stretch.len(), chain, position });
                position += stretch.len();
            }
            arrangement.lengths.push(rows.len());
            arrangement.warmup.push(rows.partition_point(|&row| label(row).1 < 0.0));
        }
        arrangement.stretches.sort_unstable_by_key(|stretch| stretch.row);
        Ok(arrangement)
    }

    /// Chains of zeros, to be filled.
    pub fn part(&self, names: Vec<String>) -> Part {
        let chains = self.lengths.iter().map(|&rows| Columns::zeros(names.len(), rows)).collect();
        Part { names, chains, warmup: self.warmup.clone(), ..Part::default() }
    }

    /// The pieces that the table's `rows` fall into: the first row, the chain, and the positions in it.
    pub fn pieces(&self, rows: std::ops::Range<usize>) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
        let first = self.stretches.partition_point(|stretch| stretch.row + stretch.length <= rows.start);
        self.stretches[first..].iter().take_while(move |stretch| stretch.row < rows.end).map(move |stretch| {
            let (start, end) = (stretch.row.max(rows.start), rows.end.min(stretch.row + stretch.length));
            let position = stretch.position + start - stretch.row;
            (start, stretch.chain, position..position + end - start)
        })
    }
}
