//! What follows from the data alone, worked out once for all the models of a study that share them.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::Options;
use super::design::{Design, Observations};
use super::factor::Factor;
use super::family::Family;
use super::frame::{Frame, Moments};
use super::triangle::Triangle;
use crate::formats::table::DataTable;
use crate::math::vector::{add_scaled, sum};
use crate::model::Context;
use crate::support::error::{Error, Result};

/// A design with its summaries.
pub struct Dataset {
    pub design: Design,
    pub family: Family,
    /// Stands for every name and number of the design.
    pub digest: String,
    /// Of every column, and the response on the scale of the link less its offset.
    pub factor: Triangle,
    /// Of each column.
    pub moments: Vec<Moments>,
    /// Of the response on the scale of the link less its offset.
    pub linked: Moments,
    /// The constant linear predictor that fits on average.
    pub level: f64,
    /// The square root of the response's sum of squares.
    pub response_length: f64,
    cells: OnceLock<CellSplit>,
}

/// Which of a design's columns have a coefficient to find, and which a given one.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub free: Vec<usize>,
    pub fixed: Vec<Fixed>,
}

/// A column whose coefficient is held at a value.
#[derive(Debug, Clone, Copy)]
pub struct Fixed {
    pub column: usize,
    pub value: f64,
}

/// The rows, split by the combinations of groups that occur.
pub struct CellSplit {
    /// The factor of the rows less the means of their cells.
    pub within: Triangle,
    /// Those means, weighted by the cells' sizes.
    pub means: Observations<'static>,
}

impl Selection {
    /// The factor of the free columns and the response less the fixed ones, from the `whole` factor.
    pub fn of(&self, whole: &Triangle) -> Triangle {
        if self.free.len() == whole.predictors() {
            return whole.clone();
        }
        let mut response = whole.response().to_vec();
        self.fixed.iter().for_each(|fixed| add_scaled(&mut response, -fixed.value, &whole.columns[fixed.column]));
        let free = self.free.iter().map(|&column| &whole.columns[column]);
        Triangle::of(&free.chain([&response]).collect::<Vec<_>>())
    }
}

impl Dataset {
    /// Reads or simulates the data, unless an earlier entry of the study has.
    pub fn load(options: &Options, context: &mut Context) -> Result<Arc<Self>> {
        let Options { formula, family, .. } = options;
        let prepare = |frame: Frame| {
            let design = Design::new(formula, *family, &frame).map_err(|error| error.at("formula"))?;
            drop(frame);
            Ok(Self::new(design, *family))
        };
        match (&options.data, &options.simulate) {
            (Some(path), None) => {
                let file = context.locate(path).map_err(|error| error.at("data"))?;
                context.shared(format!("{} {formula:?} {family:?}", file.content), |_| {
                    prepare(Frame::File(DataTable::read(&file.path).map_err(|error| error.at("data"))?))
                })
            }
            (None, Some(simulate)) => context.shared(format!("{simulate:?} {formula:?} {family:?}"), |_| {
                prepare(simulate.frame().map_err(|error| error.at("simulate"))?)
            }),
            (None, None) => Err(Error::new("there are no data").fix("give `data`, a CSV file, or `simulate`")),
            (Some(_), Some(_)) => Err(Error::new("both `data` and `simulate` are given").fix("remove one")),
        }
    }

    fn new(design: Design, family: Family) -> Self {
        let rows = design.response.len();
        let mut linked: Vec<f64> =
            (0..rows).map(|row| link(family, design.response[row], design.trials(row), 1.0)).collect();
        design.offset.iter().for_each(|offset| add_scaled(&mut linked, -1.0, offset));
        let trials = design.trials.as_deref().map_or(rows as f64, sum);
        let mean_offset = design.offset.as_deref().map_or(0.0, sum) / rows as f64;
        Self {
            family,
            digest: design.digest(),
            factor: Triangle::of(&design.columns.iter().chain([&linked]).collect::<Vec<_>>()),
            moments: design.columns.iter().map(|column| Moments::of(column)).collect(),
            linked: Moments::of(&linked),
            level: link(family, sum(&design.response), trials, rows as f64) - mean_offset,
            response_length: design.response.iter().map(|y| y * y).sum::<f64>().sqrt(),
            cells: OnceLock::new(),
            design,
        }
    }

    pub fn rows(&self) -> usize {
        self.design.response.len()
    }

    /// What `make` gives, made once for these data and each `variant`.
    pub fn shared<T: Any + Send + Sync>(
        &self,
        context: &mut Context,
        variant: impl std::fmt::Debug,
        make: impl FnOnce() -> T,
    ) -> Result<Arc<T>> {
        context.shared(format!("{} {:?} {variant:?}", self.digest, self.family), |_| Ok(make()))
    }

    /// For a continuous response with varying intercepts.
    pub fn cells(&self) -> &CellSplit {
        self.cells.get_or_init(|| CellSplit::new(&self.design.observations()))
    }
}

/// The link of the mean response of so many `rows` with this `total`. Half a count keeps it finite.
fn link(family: Family, total: f64, trials: f64, rows: f64) -> f64 {
    match family {
        Family::Gaussian | Family::StudentT => total / rows,
        Family::Bernoulli | Family::Binomial => ((total + 0.5) / (trials - total + 0.5)).ln(),
        Family::Poisson | Family::NegativeBinomial => ((total + 0.5) / rows).ln(),
    }
}

impl CellSplit {
    fn new(data: &Observations) -> Self {
        let (cells, first_rows) = Factor::cross(&data.groups);
        let sizes = Factor::sizes(&cells, first_rows.len());
        let split = |column: &[f64]| {
            // Counting from each cell's first value leaves exact zeros where a cell is constant.
            let gap = |(&cell, value): (&u32, &f64)| value - column[first_rows[cell as usize]];
            let mut within: Vec<f64> = cells.iter().zip(column).map(gap).collect();
            let mut means = vec![0.0; sizes.len()];
            cells.iter().zip(&within).for_each(|(&cell, gap)| means[cell as usize] += gap);
            means.iter_mut().zip(&sizes).for_each(|(mean, size)| *mean /= size);
            cells.iter().zip(&mut within).for_each(|(&cell, gap)| *gap -= means[cell as usize]);
            means.iter_mut().zip(&first_rows).for_each(|(mean, &row)| *mean += column[row]);
            (within, means.into())
        };
        let (mut within, predictors): (Vec<_>, Vec<_>) = data.predictors.iter().map(|column| split(column)).unzip();
        let (within_response, response) = split(&data.response_less_offset());
        within.push(within_response);
        let groups = data.groups.iter().map(|codes| first_rows.iter().map(|&row| codes[row]).collect()).collect();
        let means = Observations { predictors, response, weights: Some(sizes.into()), offset: None, groups };
        Self { within: Triangle::of(&within), means }
    }
}
