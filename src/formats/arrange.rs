//! Sorts the rows of a wide table into chains.

use std::collections::HashMap;
use std::ops::Range;

use super::note::Remark;
use super::stan::Comments;
use crate::draws::Columns;

/// The chains of one file, with the sampler's own columns and any warm-up still in them.
#[derive(Debug, Default)]
pub struct Part {
    pub names: Vec<String>,
    /// For each column, whether it is known to be a variable.
    pub is_variable: Vec<bool>,
    pub chains: Vec<Columns>,
    /// Whether the file says which chain each row is of.
    pub is_labelled: bool,
    /// Whether it comes from a program that has another place for weights, or has none.
    pub is_unweighted: bool,
    /// For each chain, how many of its first rows the file marks as warm-up.
    pub warmup: Vec<usize>,
    pub stan: Comments,
    pub remarks: Vec<Remark>,
    /// The values of the sparse columns, by the file's row.
    pub sparse: HashMap<usize, Vec<f64>>,
    /// If there are such columns, the file's row for each row of each chain.
    pub origins: Vec<Vec<usize>>,
}

impl Part {
    /// Whole `chains`, from a format that keeps the sampler's columns apart: they have Stan's names here.
    pub fn labelled(names: Vec<String>, chains: Vec<Columns>) -> Self {
        let is_variable = names.iter().map(|name| !name.ends_with("__")).collect();
        Self { names, is_variable, warmup: vec![0; chains.len()], chains, is_labelled: true, ..Self::default() }
    }

    /// Every value of one column.
    pub fn values(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.chains.iter().flat_map(move |chain| chain.column(column)).copied()
    }
}

/// Where the rows of a table belong.
pub struct Arrangement {
    /// In the table's order.
    spans: Vec<RowSpan>,
    lengths: Vec<usize>,
    warmup: Vec<usize>,
}

/// Rows that stay together.
struct RowSpan {
    row: usize,
    length: usize,
    chain: usize,
    position: usize,
}

impl Arrangement {
    /// Leaves `rows` rows as they are.
    pub fn one_chain(rows: usize) -> Self {
        let spans = vec![RowSpan { row: 0, length: rows, chain: 0, position: 0 }];
        Self { spans, lengths: vec![rows], warmup: vec![0] }
    }

    /// Arranges `rows` rows by `label(row)`: its chain and its iteration, neither NaN. Fails with two rows of one label.
    pub fn new(rows: usize, label: impl Fn(usize) -> (f64, f64)) -> Result<Self, [usize; 2]> {
        let mut order: Vec<_> = (0..rows).collect();
        order.sort_by(|&a, &b| label(a).partial_cmp(&label(b)).expect("no label is NaN"));
        if let Some(pair) = order.windows(2).find(|pair| label(pair[0]) == label(pair[1])) {
            return Err([pair[0], pair[1]]);
        }
        let mut arrangement = Self { spans: Vec::new(), lengths: Vec::new(), warmup: Vec::new() };
        for (chain, rows) in order.chunk_by(|&a, &b| label(a).0 == label(b).0).enumerate() {
            let mut position = 0;
            for span in rows.chunk_by(|&a, &b| a + 1 == b) {
                arrangement.spans.push(RowSpan { row: span[0], length: span.len(), chain, position });
                position += span.len();
            }
            arrangement.lengths.push(rows.len());
            arrangement.warmup.push(rows.partition_point(|&row| label(row).1 < 0.0));
        }
        arrangement.spans.sort_unstable_by_key(|span| span.row);
        Ok(arrangement)
    }

    /// Chains of zeros, to be filled.
    pub fn part(&self, names: Vec<String>) -> Part {
        let chains = self.lengths.iter().map(|&rows| Columns::zeros(names.len(), rows)).collect();
        Part { names, chains, warmup: self.warmup.clone(), ..Part::default() }
    }

    /// The table's row for each position of each chain.
    pub fn origins(&self) -> Vec<Vec<usize>> {
        let mut origins = Vec::from_iter(self.lengths.iter().map(|&length| vec![0; length]));
        for span in &self.spans {
            (0..span.length).for_each(|offset| origins[span.chain][span.position + offset] = span.row + offset);
        }
        origins
    }

    /// The pieces that the table's `rows` fall into: the first row, the chain, and the positions in it.
    pub fn pieces(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
        let first = self.spans.partition_point(|span| span.row + span.length <= rows.start);
        self.spans[first..].iter().take_while(move |span| span.row < rows.end).map(move |span| {
            let (start, end) = (span.row.max(rows.start), rows.end.min(span.row + span.length));
            let position = span.position + start - span.row;
            (start, span.chain, position..position + end - start)
        })
    }
}
