//! Which rows of a chain are kept. Row 0 is the start, and row i follows iteration i.

/// The length of a chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Lengths {
    /// The leading rows that are dropped: the start and the warm-up, or none.
    pub dropped: usize,
    /// The draws that are kept.
    pub draws: usize,
    /// Of the other rows, every `thin`th is kept.
    pub thin: usize,
}

impl Lengths {
    /// The leading rows that are all checkpoints.
    const EARLY_ROWS: usize = 50;

    /// `warmup` iterations, then `draws` without thinning.
    pub fn new(warmup: usize, draws: usize) -> Self {
        Self { dropped: warmup + 1, draws, thin: 1 }
    }

    /// The iterations of warm-up.
    pub fn warmup(self) -> usize {
        self.dropped.saturating_sub(1)
    }

    /// All iterations.
    pub fn iterations(self) -> usize {
        self.row_of(self.draws - 1)
    }

    /// The row of the kept `draw`, counted from 0.
    pub fn row_of(self, draw: usize) -> usize {
        self.dropped + (draw + 1) * self.thin - 1
    }

    /// The dropped rows that every chain shows: the first fifty, then ever fewer, and the last.
    pub fn checkpoints(self) -> Vec<usize> {
        let next = |&row: &usize| {
            let next = if row < Self::EARLY_ROWS { row + 1 } else { row + row / 4 };
            (row < self.warmup()).then(|| next.min(self.warmup()))
        };
        std::iter::successors((self.dropped > 0).then_some(0), next).collect()
    }
}
