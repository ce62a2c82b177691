//! Categories as numbers.

use indexmap::IndexMap;

/// Categories that all occur, none missing.
pub struct Factor {
    pub levels: Vec<String>,
    pub codes: Vec<u32>,
}

impl Factor {
    /// How often each of so many `levels` occurs in `codes`.
    pub fn sizes(codes: &[u32], levels: usize) -> Vec<f64> {
        let mut sizes = vec![0.0; levels];
        codes.iter().for_each(|&code| sizes[code as usize] += 1.0);
        sizes
    }

    /// Numbers the combinations of `factors` that occur, in order, and gives each one's first row.
    pub fn cross(factors: &[impl AsRef<[u32]>]) -> (Vec<u32>, Vec<usize>) {
        let (mut codes, mut first_rows) = (vec![0; factors[0].as_ref().len()], Vec::new());
        for factor in factors {
            let keys: Vec<(u32, u32)> = codes.iter().copied().zip(factor.as_ref().iter().copied()).collect();
            let mut seen = IndexMap::new();
            keys.iter().enumerate().for_each(|(row, key)| _ = seen.entry(key).or_insert(row));
            seen.sort_unstable_keys();
            codes = keys.iter().filter_map(|key| seen.get_index_of(&key)).map(|code| code as u32).collect();
            first_rows = seen.into_values().collect();
        }
        (codes, first_rows)
    }
}

/// The groups of one varying intercept.
pub struct Grouping {
    pub name: String,
    pub factor: Factor,
    /// The number of rows in each group.
    pub sizes: Vec<f64>,
}
