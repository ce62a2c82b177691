//! Holds the rows of a text file until it is known where they belong.

use super::arrange::Arrangement;
use crate::draws::Columns;
use crate::math::buffer::Buffer;

/// Rows as they were read, in blocks that can be freed one by one while they are turned into columns.
pub struct Blocks {
    blocks: Vec<Buffer<f64>>,
    width: usize,
    /// A block has 2 to this power rows.
    shift: u32,
    /// The line of each row.
    pub lines: Vec<usize>,
}

impl Blocks {
    pub fn new(width: usize) -> Self {
        Self { blocks: Vec::new(), width, shift: ((1 << 18) / width).max(32).ilog2(), lines: Vec::new() }
    }

    pub fn push(&mut self, values: &[f64], line: usize) {
        let (block, row) = (self.lines.len() >> self.shift, self.lines.len() & ((1 << self.shift) - 1));
        if row == 0 {
            self.blocks.push(Buffer::default());
        }
        let (start, whole) = (row * self.width, self.width << self.shift);
        if start == self.blocks[block].len() {
            // The first block starts small, since most files are.
            let mut grown = Buffer::default();
            let length = if block == 0 && row == 0 { whole / 16 } else { whole };
            grown.resize(length)[..start].copy_from_slice(&self.blocks[block]);
            self.blocks[block] = grown;
        }
        self.blocks[block][start..][..self.width].copy_from_slice(values);
        self.lines.push(line);
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        let rows = self.blocks.iter().flat_map(|block| block.chunks_exact(self.width));
        rows.take(self.lines.len()).map(move |row| row[column])
    }

    /// Moves these `columns` of the rows into `chains`.
    pub fn fill(self, chains: &mut [Columns], columns: &[usize], arrangement: &Arrangement) {
        for (index, block) in self.blocks.into_iter().enumerate() {
            let (first, end) = (index << self.shift, self.lines.len().min((index + 1) << self.shift));
            // A tile of rows stays in the cache for all its columns.
            let tile = (4096 / self.width).max(64);
            let tiles = (first..end).step_by(tile).map(|start| start..end.min(start + tile));
            for (row, chain, positions) in tiles.flat_map(|rows| arrangement.pieces(rows)) {
                let rows = &block[(row - first) * self.width..];
                for (target, &column) in chains[chain].iter_mut().zip(columns) {
                    let sources = rows.chunks_exact(self.width);
                    target[positions.clone()].iter_mut().zip(sources).for_each(|(value, row)| *value = row[column]);
                }
            }
        }
    }
}
