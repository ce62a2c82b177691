//! The triangular factor R of a QR factorisation: all that a sum of squares needs from any number of rows.

use crate::math::vector::{add_scaled, dot};

/// Rows absorbed at a time, so that they stay in cache.
const BLOCK: usize = 256;
/// A column with less than this share of its length outside the span of earlier ones depends on them.
const RANK_TOLERANCE: f64 = 1e-9;

/// An upper triangular R with ‖Rv‖ = ‖Av‖, where A is the rows absorbed so far.
#[derive(Debug, Clone)]
pub struct Triangle {
    /// Square, with zeros below the diagonal.
    pub columns: Vec<Vec<f64>>,
}

impl Triangle {
    /// The factor of the matrix with these columns.
    pub fn of(columns: &[impl AsRef<[f64]>]) -> Self {
        let mut triangle = Self { columns: vec![vec![0.0; columns.len()]; columns.len()] };
        let rows = columns.first().map_or(0, |column| column.as_ref().len());
        let mut block = Vec::new();
        for start in (0..rows).step_by(BLOCK) {
            let height = BLOCK.min(rows - start);
            block.clear();
            columns.iter().for_each(|column| block.extend_from_slice(&column.as_ref()[start..][..height]));
            triangle.absorb(&mut block, height);
        }
        triangle
    }

    /// Reflects each column of `block` onto the diagonal in turn (Householder).
    fn absorb(&mut self, block: &mut [f64], height: usize) {
        for index in 0..self.columns.len() {
            let (pivot, later) = block[index * height..].split_at_mut(height);
            let (diagonal, below) = (self.columns[index][index], dot(pivot, pivot));
            if below < f64::MIN_POSITIVE {
                continue;
            }
            let reflected = -(diagonal * diagonal + below).sqrt().copysign(diagonal);
            let head = diagonal - reflected;
            self.columns[index][index] = reflected;
            for (column, rows) in self.columns[index + 1..].iter_mut().zip(later.chunks_exact_mut(height)) {
                let factor = (head * column[index] + dot(pivot, rows)) / (reflected * head);
                column[index] += factor * head;
                add_scaled(rows, factor, pivot);
            }
        }
    }

    /// The number of columns before the last, which in a regression is the response.
    pub fn predictors(&self) -> usize {
        self.columns.len() - 1
    }

    /// The response's column.
    pub fn response(&self) -> &[f64] {
        &self.columns[self.predictors()]
    }

    /// The factor of a regression's rows over `sigma`, with a row added for each (mean, 1/sd) of `priors`.
    pub fn with_priors(&self, sigma: f64, priors: &[(f64, f64)]) -> Self {
        let scaled = |column: &Vec<f64>| column.iter().map(|value| value / sigma).collect();
        let mut triangle = Self { columns: self.columns.iter().map(scaled).collect() };
        let count = priors.len();
        let mut block = vec![0.0; count * (count + 1)];
        for (index, (mean, weight)) in priors.iter().enumerate() {
            block[index * count + index] = *weight;
            block[count * count + index] = mean * weight;
        }
        if count > 0 {
            triangle.absorb(&mut block, count);
        }
        triangle
    }

    /// Solves Rv = `right` in the leading rows and columns.
    pub fn solve(&self, right: &[f64]) -> Vec<f64> {
        let mut solution = right.to_vec();
        for (index, column) in self.columns[..right.len()].iter().enumerate().rev() {
            solution[index] /= column[index];
            let (above, rest) = solution.split_at_mut(index);
            add_scaled(above, -rest[0], column);
        }
        solution
    }

    /// Rv, for a `vector` that may leave out the last columns.
    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.columns.len()];
        self.columns.iter().zip(vector).for_each(|(column, &factor)| add_scaled(&mut product, factor, column));
        product
    }

    /// The coefficients that fit the response best.
    pub fn least_squares(&self) -> Vec<f64> {
        self.solve(&self.response()[..self.predictors()])
    }

    /// The first of the leading `count` columns that is a combination of earlier ones, and those.
    pub fn dependency(&self, count: usize) -> Option<(usize, Vec<usize>)> {
        let length = |index: usize| dot(&self.columns[index], &self.columns[index]).sqrt();
        let dependent = (0..count).find(|&index| self.columns[index][index].abs() <= RANK_TOLERANCE * length(index))?;
        let weights = self.solve(&self.columns[dependent][..dependent]);
        let matters = |&index: &usize| weights[index].abs() * length(index) > 1e-7 * length(dependent);
        Some((dependent, (0..dependent).filter(matters).collect()))
    }
}
