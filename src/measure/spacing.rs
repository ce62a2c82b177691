//! The bounded number of evenly spaced draws that the joint and score checks look at.

use crate::draws::Columns;

/// Enough to see a spread that is 5% off, and a tenth of the gradients that a default run of NUTS takes.
const MOST_DRAWS: usize = 4000;
/// Bounds the memory, in floats, for very many variables.
const MOST_VALUES: usize = 1 << 24;
const MANY_VARIABLES: usize = 32;

/// The same `rows` of each of the first `chains`.
#[derive(Debug, Clone, PartialEq)]
pub struct Spacing {
    pub chains: usize,
    pub rows: Vec<usize>,
    /// Whether draws are taken row after row. Then a batch of them is a stretch of time, as it must be for walkers.
    pub by_row: bool,
}

impl Spacing {
    /// Fewer draws than this show nothing that is worth the time.
    pub const FEWEST_DRAWS: usize = 200;

    /// For `chains` of this `length`, at `width` values a draw.
    pub fn new(chains: usize, length: usize, width: usize) -> Self {
        Self::within(chains, length, MOST_VALUES / width.max(1))
    }

    /// As [`Self::new`], for the joint checks. Among many variables they rest on averages, which need fewer draws.
    pub fn joint(chains: usize, length: usize, width: usize) -> Self {
        let most = Self::new(chains, length, width).draws();
        Self::within(chains, length, if width > MANY_VARIABLES { most.min(MOST_DRAWS / 3) } else { most })
    }

    /// With at `most` so many draws.
    pub fn within(chains: usize, length: usize, most: usize) -> Self {
        let most = most.clamp(1, MOST_DRAWS);
        let count = (most / chains).clamp(1, length);
        // An even step would see only one side of an antithetic chain.
        let step = (length / count - 1) | 1;
        let step = if step > length / count { step - 2 } else { step };
        let last = length - 1;
        Self {
            chains: chains.min(most),
            rows: (0..count).rev().map(|back| last - back * step).collect(),
            by_row: false,
        }
    }

    pub fn draws(&self) -> usize {
        self.chains * self.rows.len()
    }

    /// The same for chains that hold only its rows.
    pub fn compacted(&self) -> Self {
        Self { rows: Vec::from_iter(0..self.rows.len()), ..*self }
    }

    /// Appends one variable's spaced draws to `values`.
    pub fn gather(&self, chains: &[Columns], variable: usize, values: &mut Vec<f64>) {
        if self.by_row {
            let row = |&row: &usize| chains[..self.chains].iter().map(move |chain| chain.column(variable)[row]);
            return values.extend(self.rows.iter().flat_map(row));
        }
        for chain in &chains[..self.chains] {
            let column = chain.column(variable);
            match self.rows[..] {
                [first, .., last] if last - first < self.rows.len() => values.extend_from_slice(&column[first..=last]),
                _ => values.extend(self.rows.iter().map(|&row| column[row])),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_odd_and_end_at_the_last_draw() {
        let rows = |length| Spacing::within(2, length, 6).rows;
        assert_eq!(
            [rows(1), rows(3), rows(7), rows(9), rows(13)],
            [vec![0], vec![0, 1, 2], vec![4, 5, 6], vec![2, 5, 8], vec![6, 9, 12]]
        );
        assert_eq!(Spacing::within(100, 5, 6), Spacing { chains: 6, rows: vec![4], by_row: false });
    }
}
