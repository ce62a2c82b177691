//! Draws in memory: each chain is a matrix with one contiguous column per variable.

/// A column-major matrix whose number of rows can shrink without moving its values.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Columns {
    values: Vec<f64>,
    columns: usize,
    rows: usize,
    capacity: usize,
}

impl Columns {
    /// A matrix of zeros.
    pub fn zeros(columns: usize, rows: usize) -> Self {
        Self::from_values(columns, rows, vec![0.0; columns * rows])
    }

    /// A matrix whose `values` are given column after column.
    pub fn from_values(columns: usize, rows: usize, values: Vec<f64>) -> Self {
        assert_eq!(values.len(), columns * rows);
        Self { values, columns, rows, capacity: rows }
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Shows only the first `rows` rows, at most as many as the matrix was made with.
    pub fn set_rows(&mut self, rows: usize) {
        assert!(rows <= self.capacity);
        self.rows = rows;
    }

    /// Keeps only the rising `columns`, less their first `skipped` rows, and frees the rest.
    pub fn retain(&mut self, columns: &[usize], skipped: usize) {
        let rows = self.rows - skipped;
        for (place, &column) in columns.iter().enumerate() {
            let start = column * self.capacity + skipped;
            self.values.copy_within(start..start + rows, place * rows);
        }
        self.values.truncate(columns.len() * rows);
        self.values.shrink_to_fit();
        (self.columns, self.rows, self.capacity) = (columns.len(), rows, rows);
    }

    /// One column.
    #[inline]
    pub fn column(&self, index: usize) -> &[f64] {
        &self.values[index * self.capacity..][..self.rows]
    }

    /// One column, to write to.
    #[inline]
    pub fn column_mut(&mut self, index: usize) -> &mut [f64] {
        &mut self.values[index * self.capacity..][..self.rows]
    }

    /// The first `N` columns, to write to together.
    pub fn first_columns_mut<const N: usize>(&mut self) -> [&mut [f64]; N] {
        let mut columns = self.iter_mut();
        std::array::from_fn(|_| columns.next().expect("the matrix has that many columns"))
    }

    /// Every column in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        (0..self.columns).map(|index| self.column(index))
    }

    /// Every column in turn, to write to.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let rows = self.rows;
        self.values.chunks_exact_mut(self.capacity.max(1)).map(move |column| &mut column[..rows])
    }

    /// Overwrites one row.
    #[inline]
    pub fn set_row(&mut self, row: usize, values: &[f64]) {
        for (column, &value) in values.iter().enumerate() {
            self.values[column * self.capacity + row] = value;
        }
    }

    /// Copies one row into `values`.
    #[inline]
    pub fn get_row(&self, row: usize, values: &mut [f64]) {
        for (column, value) in values.iter_mut().enumerate() {
            *value = self.values[column * self.capacity + row];
        }
    }
}

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

/// Chains of equal length over the same named variables.
#[derive(Debug, Clone, PartialEq)]
pub struct Draws {
    names: Vec<String>,
    chains: Vec<Columns>,
}

impl Draws {
    /// Joins `chains`, which must have equal lengths and one column per name.
    pub fn new(names: Vec<String>, chains: Vec<Columns>) -> Self {
        assert!(chains.iter().all(|chain| chain.columns() == names.len() && chain.rows() == chains[0].rows()));
        Self { names, chains }
    }

    /// The variables' names.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The chains.
    pub fn chains(&self) -> &[Columns] {
        &self.chains
    }

    /// The chains, given up.
    pub fn into_chains(self) -> Vec<Columns> {
        self.chains
    }

    /// The number of draws in each chain.
    pub fn length(&self) -> usize {
        self.chains.first().map_or(0, Columns::rows)
    }

    /// One variable's draws, chain by chain.
    pub fn variable(&self, index: usize) -> Vec<&[f64]> {
        self.chains.iter().map(|chain| chain.column(index)).collect()
    }
}
