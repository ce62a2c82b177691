//! The triangular factor R of a QR factorisation: all that a sum of squares needs from any number of rows.

use super::prior::NormalPart;
use crate::math::vector::{add_scaled, dot};

/// Rows absorbed at a time, so that they stay in cache.
const BLOCK: usize = 256;
/// A column with less than this share of its length outside the span of earlier ones depends on them.
const RANK_TOLERANCE: f64 = 1e-9;
/// A residual below this share of the numbers that cancelled to make it is rounding.
const ROUNDING: f64 = 2e-14;

/// A column that is a linear combination of others.
pub struct Dependency {
    pub column: usize,
    pub sources: Vec<usize>,
}

impl Dependency {
    /// In words, given the `names` of all columns.
    pub fn describe(&self, names: &[String]) -> String {
        let name = |&index: &usize| format!("`{}`", names[index]);
        match self.sources.iter().map(name).collect::<Vec<_>>().join(", ") {
            sources if sources.is_empty() => format!("{} is 0 in every row", name(&self.column)),
            sources => format!("{} is a linear combination of {sources}", name(&self.column)),
        }
    }
}

/// An upper triangular R with ‖Rv‖ = ‖Av‖, where A is the rows absorbed so far.
#[derive(Debug, Clone)]
pub struct Triangle {
    /// Square, with zeros below the diagonal.
    pub columns: Vec<Vec<f64>>,
}

impl Triangle {
    /// The factor of the matrix with these columns.
    pub fn of(columns: &[impl AsRef<[f64]>]) -> Self {
        Self::with_row_factors(columns, None)
    }

    /// As [`Self::of`], with each row's square counted its weight times.
    pub fn weighted(columns: &[impl AsRef<[f64]>], weights: &[f64]) -> Self {
        Self::with_row_factors(columns, Some(&weights.iter().map(|weight| weight.sqrt()).collect::<Vec<_>>()))
    }

    fn with_row_factors(columns: &[impl AsRef<[f64]>], factors: Option<&[f64]>) -> Self {
        let mut triangle = Self { columns: vec![vec![0.0; columns.len()]; columns.len()] };
        let rows = columns.first().map_or(0, |column| column.as_ref().len());
        let mut block = Vec::new();
        for start in (0..rows).step_by(BLOCK) {
            let height = BLOCK.min(rows - start);
            block.clear();
            columns.iter().for_each(|column| block.extend_from_slice(&column.as_ref()[start..][..height]));
            if let Some(factors) = factors {
                for column in block.chunks_exact_mut(height) {
                    column.iter_mut().zip(&factors[start..]).for_each(|(value, factor)| *value *= factor);
                }
            }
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

    /// The length of the least-squares residual.
    pub fn residual(&self) -> f64 {
        self.response()[self.predictors()].abs()
    }

    /// Whether independent predictors leave only rounding, in a response that came from numbers of this `length`.
    pub fn fits_perfectly(&self, length: f64) -> bool {
        let terms = self.least_squares().into_iter().enumerate().map(|(index, value)| value.abs() * self.length(index));
        self.residual() <= ROUNDING * (terms.sum::<f64>() + self.length(self.predictors()).max(length))
    }

    fn length(&self, column: usize) -> f64 {
        dot(&self.columns[column], &self.columns[column]).sqrt()
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.iter().map(|value| value * factor).collect()).collect(),
        }
    }

    /// The factor of a regression's rows over `sigma`, with a row added for each of `priors`.
    pub fn with_priors(&self, sigma: f64, priors: &[NormalPart]) -> Self {
        let mut triangle = self.scaled(sigma.recip());
        let count = priors.len();
        let mut block = vec![0.0; count * (count + 1)];
        for (index, NormalPart { mean, weight }) in priors.iter().enumerate() {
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

    /// Solves Rᵀv = `right` in the leading rows and columns.
    pub fn solve_transposed(&self, right: &[f64]) -> Vec<f64> {
        let mut solution = Vec::with_capacity(right.len());
        for (index, (column, value)) in self.columns.iter().zip(right).enumerate() {
            solution.push((value - dot(&column[..index], &solution)) / column[index]);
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

    /// Whether the leading `count` columns are linearly independent.
    pub fn has_rank(&self, count: usize) -> bool {
        (0..count).all(|index| self.columns[index][index].abs() > RANK_TOLERANCE * self.length(index))
    }

    /// Those of the `columns` that are combinations of the ones listed before them.
    pub fn dependencies(&self, columns: &[usize]) -> Vec<Dependency> {
        if self.has_rank(columns.iter().max().map_or(0, |last| last + 1)) {
            return Vec::new();
        }
        let (mut independent, mut dependent, mut basis) = (Vec::new(), Vec::new(), Vec::<Vec<f64>>::new());
        for &column in columns {
            // Gram-Schmidt, twice over to stay orthogonal.
            let mut rest = self.columns[column].clone();
            for unit in basis.iter().chain(&basis) {
                let along = dot(unit, &rest);
                add_scaled(&mut rest, -along, unit);
            }
            let length = dot(&rest, &rest).sqrt();
            if length > RANK_TOLERANCE * self.length(column) {
                basis.push(rest.iter().map(|value| value / length).collect());
                independent.push(column);
            } else {
                dependent.push(column);
            }
        }
        let ordered =
            Self::of(&independent.iter().chain(&dependent).map(|&index| &self.columns[index]).collect::<Vec<_>>());
        let explain = |(&column, parts): (&usize, &Vec<f64>)| {
            let weights = independent.iter().copied().zip(ordered.solve(&parts[..independent.len()]));
            let sources =
                weights.filter(|&(index, weight)| weight.abs() * self.length(index) > 1e-7 * self.length(column));
            Dependency { column, sources: sources.map(|(index, _)| index).collect() }
        };
        dependent.iter().zip(&ordered.columns[independent.len()..]).map(explain).collect()
    }
}
