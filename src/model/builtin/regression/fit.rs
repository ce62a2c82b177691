//! What the data say without a prior: maximum-likelihood estimates, and the coefficients that they leave unbounded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::data::{Dataset, Selection};
use super::design::Design;
use super::family::{CountFrequencies, Family};
use super::triangle::Triangle;
use crate::math::vector::{add_scaled, dot};
use crate::model::Context;
use crate::support::error::Result;

const MOST_STEPS: usize = 100;
/// The squared length of a Newton step, in standard errors, that is close enough for an estimate.
const ROUGHLY: f64 = 1e-3;
/// The same for finding separation, where the likelihood must have all but reached its supremum.
const CLOSELY: f64 = 1e-10;
/// A row at the edge of its range that is fitted this closely says nothing more about the coefficients.
const SATURATED: f64 = 1e-6;
/// The degrees of freedom that stand for any `student_t`.
const ROBUST_DF: f64 = 4.0;

/// An estimate with its standard error.
#[derive(Debug, Clone, Copy)]
pub struct PointEstimate {
    pub value: f64,
    pub error: f64,
}

/// A fit of linearly independent columns. Varying intercepts only widen its errors.
pub struct Fit {
    /// By the design's column, for those that the data determine.
    pub estimates: HashMap<usize, PointEstimate>,
    /// The columns whose coefficients can run off to infinity without lowering the likelihood.
    pub unbounded: BTreeSet<usize>,
    /// By the design's column, the least-squares fit of the response on the scale of the link.
    pub least_squares: HashMap<usize, f64>,
    /// The rows less the columns.
    pub freedom: usize,
    /// The residual standard deviation of `least_squares`; 0 for a perfect fit.
    pub residual_sd: f64,
    /// `sigma` or `dispersion`, where this fit estimates it.
    pub spread: Option<PointEstimate>,
}

impl Fit {
    pub fn shared(data: &Dataset, selection: &Selection, context: &mut Context) -> Result<Arc<Self>> {
        data.shared(context, selection, || Self::new(data, selection))
    }

    fn new(data: &Dataset, selection: &Selection) -> Self {
        let factor = selection.of(&data.factor);
        let freedom = data.rows().saturating_sub(selection.free.len());
        let is_perfect = freedom == 0 || factor.fits_perfectly(0.0);
        let residual_sd = if is_perfect { 0.0 } else { factor.residual() / (freedom as f64).sqrt() };
        let start = factor.least_squares();
        let least_squares = selection.free.iter().copied().zip(start.iter().copied()).collect();
        let (estimates, unbounded) = Default::default();
        let mut fit = Self { estimates, unbounded, least_squares, freedom, residual_sd, spread: None };
        if is_perfect && data.family.is_continuous() {
            return fit;
        }

        let mut newton = Newton::new(&data.design, selection, start);
        let (objective, information) = match data.family {
            Family::Gaussian => {
                fit.spread =
                    Some(PointEstimate { value: residual_sd, error: residual_sd / (2.0 * freedom as f64).sqrt() });
                (Objective::Normal { sigma: residual_sd }, factor.scaled(residual_sd.recip()))
            }
            Family::StudentT => {
                newton.maximize(newton.robust(residual_sd), ROUGHLY);
                let objective = newton.robust(residual_sd);
                // Its weights overstate the information by a known factor.
                let share = (ROBUST_DF + 1.0) / (ROBUST_DF + 3.0);
                (objective, newton.maximize(objective, ROUGHLY).scaled(share.sqrt()))
            }
            Family::Bernoulli | Family::Binomial | Family::Poisson | Family::NegativeBinomial => {
                let mut objective = if data.family.is_count() { Objective::Poisson } else { Objective::Logistic };
                let mut information = newton.maximize(objective, CLOSELY);
                fit.unbounded = newton.unbounded(objective).map(|index| selection.free[index]).collect();
                for _ in (0..2).filter(|_| data.family == Family::NegativeBinomial) {
                    fit.spread = newton.dispersion();
                    let Some(dispersion) = fit.spread else { break };
                    objective = Objective::NegativeBinomial { dispersion: dispersion.value };
                    information = newton.maximize(objective, ROUGHLY);
                }
                (objective, information)
            }
        };
        let variances = newton.variances(objective, &information);
        for ((&column, &value), variance) in selection.free.iter().zip(&newton.coefficients).zip(variances) {
            if !fit.unbounded.contains(&column) && variance.is_normal() {
                fit.estimates.insert(column, PointEstimate { value, error: variance.sqrt() });
            }
        }
        fit.spread = fit.spread.filter(|_| data.design.groupings.is_empty());
        fit
    }
}

/// A log likelihood in the linear predictor alone.
#[derive(Clone, Copy)]
enum Objective {
    Normal { sigma: f64 },
    StudentT { sigma: f64 },
    Logistic,
    Poisson,
    NegativeBinomial { dispersion: f64 },
}

/// One row's slope in its linear predictor, and its weight in the information.
struct Score {
    slope: f64,
    weight: f64,
}

impl Objective {
    fn score(self, y: f64, trials: f64, eta: f64) -> Score {
        let weighted = |weight: f64| Score { slope: weight * (y - eta), weight };
        let logistic = |failures: f64, log_odds: f64| {
            let odds = (-log_odds.abs()).exp();
            let (likely, unlikely) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
            let (p, q) = if log_odds > 0.0 { (likely, unlikely) } else { (unlikely, likely) };
            // A row without trials keeps a trace of weight, so that the information can be inverted.
            Score { slope: y * q - failures * p, weight: (y + failures).max(1e-12) * p * q }
        };
        match self {
            Self::Normal { sigma } => weighted((sigma * sigma).recip()),
            Self::StudentT { sigma } => weighted((ROBUST_DF + 1.0) / (ROBUST_DF * sigma * sigma + (y - eta).powi(2))),
            Self::Logistic => logistic(trials - y, eta),
            Self::Poisson => Score { slope: y - eta.exp(), weight: eta.exp() },
            Self::NegativeBinomial { dispersion } => logistic(dispersion, eta - dispersion.ln()),
        }
    }
}

/// Newton's method, as iteratively reweighted least squares.
struct Newton<'a> {
    design: &'a Design,
    columns: Vec<&'a [f64]>,
    coefficients: Vec<f64>,
    /// The linear predictor of each row.
    eta: Vec<f64>,
}

impl<'a> Newton<'a> {
    fn new(design: &'a Design, selection: &Selection, coefficients: Vec<f64>) -> Self {
        let columns: Vec<&[f64]> = selection.free.iter().map(|&column| &design.columns[column][..]).collect();
        let mut eta = design.offset.clone().unwrap_or_else(|| vec![0.0; design.response.len()]);
        selection.fixed.iter().for_each(|fixed| add_scaled(&mut eta, fixed.value, &design.columns[fixed.column]));
        columns.iter().zip(&coefficients).for_each(|(column, &value)| add_scaled(&mut eta, value, column));
        Self { design, columns, coefficients, eta }
    }

    fn score(&self, objective: Objective, row: usize, change: f64) -> Score {
        objective.score(self.design.response[row], self.design.trials(row), self.eta[row] + change)
    }

    fn slopes_and_weights(&self, objective: Objective) -> (Vec<f64>, Vec<f64>) {
        let scores = (0..self.eta.len()).map(|row| self.score(objective, row, 0.0));
        scores.map(|score| (score.slope, score.weight.max(1e-30))).unzip()
    }

    /// Climbs until a step's squared length is below `tolerance`, and gives the factor of the information.
    fn maximize(&mut self, objective: Objective, tolerance: f64) -> Triangle {
        let mut steps = 0;
        loop {
            let (slopes, weights) = self.slopes_and_weights(objective);
            let information = Triangle::weighted(&self.columns, &weights);
            let gradient: Vec<f64> = self.columns.iter().map(|column| dot(column, &slopes)).collect();
            let whitened = information.solve_transposed(&gradient);
            steps += 1;
            if steps > MOST_STEPS || !(tolerance..f64::INFINITY).contains(&dot(&whitened, &whitened)) {
                return information;
            }
            let (step, mut changes) = (information.solve(&whitened), vec![0.0; self.eta.len()]);
            self.columns.iter().zip(&step).for_each(|(column, &value)| add_scaled(&mut changes, value, column));
            // A step is safe if it is too short to change the curvature much, or still climbs at its end.
            let longest = changes.iter().fold(0.0, |longest, change| change.abs().max(longest));
            let climbs = |share: f64| {
                let slope = |(row, change): (usize, &f64)| change * self.score(objective, row, share * change).slope;
                changes.iter().enumerate().map(slope).sum::<f64>() >= 0.0
            };
            let mut shares = (0..200).map(|halvings| 0.5f64.powi(halvings));
            let Some(share) = shares.find(|&share| share * longest <= 0.5 || climbs(share)) else { return information };
            add_scaled(&mut self.coefficients, share, &step);
            add_scaled(&mut self.eta, share, &changes);
        }
    }

    /// At the supremum, the coefficients that the rows which are not saturated leave free.
    fn unbounded(&self, objective: Objective) -> impl Iterator<Item = usize> {
        let is_saturated = |row: usize| {
            let y = self.design.response[row];
            let at_edge = y == 0.0 || matches!(objective, Objective::Logistic) && y == self.design.trials(row);
            at_edge && self.score(objective, row, 0.0).slope.abs() < SATURATED
        };
        let kept: Vec<f64> = (0..self.eta.len()).map(|row| f64::from(!is_saturated(row))).collect();
        let all: Vec<usize> = (0..self.columns.len()).collect();
        let dependencies = kept.contains(&0.0).then(|| Triangle::weighted(&self.columns, &kept).dependencies(&all));
        dependencies.into_iter().flatten().flat_map(|found| found.sources.into_iter().chain([found.column]))
    }

    /// A t likelihood at the scale that the median residual suggests.
    fn robust(&self, otherwise: f64) -> Objective {
        const MEDIAN_SIZE_OF_T: f64 = 0.74;
        let mut sizes: Vec<f64> = self.design.response.iter().zip(&self.eta).map(|(y, eta)| (y - eta).abs()).collect();
        // As many residuals as there are columns can be made to vanish.
        let middle = (sizes.len() + self.columns.len()) / 2;
        let sigma = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 / MEDIAN_SIZE_OF_T;
        Objective::StudentT { sigma: if sigma > 1e-9 * otherwise { sigma } else { otherwise } }
    }

    /// The negative binomial's dispersion at the current means, unless the counts vary no more than Poisson's.
    fn dispersion(&self) -> Option<PointEstimate> {
        let (histogram, means) = (CountFrequencies::new(&self.design.response), self.eta.iter().map(|eta| eta.exp()));
        let means: Vec<f64> = means.collect();
        let slope = |logarithm: f64| {
            let size = logarithm.exp();
            let row = |(y, mean): (&f64, &f64)| (mean - y) / (mean + size) - (mean / size).ln_1p();
            size * (histogram.log_rising(size).1 + self.design.response.iter().zip(&means).map(row).sum::<f64>())
        };
        let (mut low, mut high) = (-15.0, dot(&means, &means).sqrt().ln_1p());
        if !high.is_finite() || slope(high) >= 0.0 {
            return None;
        }
        while high - low > 1e-5 {
            let middle = 0.5 * (low + high);
            *(if slope(middle) > 0.0 { &mut low } else { &mut high }) = middle;
        }
        let curvature = (slope(low - 0.01) - slope(low + 0.01)) / 0.02;
        (curvature > 0.0).then(|| PointEstimate { value: low.exp(), error: low.exp() / curvature.sqrt() })
    }

    /// The sampling variance of each coefficient.
    fn variances(&self, objective: Objective, information: &Triangle) -> Vec<f64> {
        let count = self.columns.len();
        let mut variances = vec![0.0; count];
        let mut add = |change: Vec<f64>, variance: f64| {
            variances.iter_mut().zip(change).for_each(|(total, change)| *total += variance * change * change);
        };
        for index in 0..count {
            add(information.solve(&(0..=index).map(|row| f64::from(row == index)).collect::<Vec<_>>()), 1.0);
        }
        // Each group's intercept moves the estimates too. The groups' mean residuals show how far those vary.
        for grouping in &self.design.groupings {
            let (slopes, weights) = self.slopes_and_weights(objective);
            let totals = |value: &dyn Fn(usize) -> f64| {
                let mut totals = vec![0.0; grouping.sizes.len()];
                grouping.factor.codes.iter().enumerate().for_each(|(row, &code)| totals[code as usize] += value(row));
                totals
            };
            let (pulls, masses) = (totals(&|row| slopes[row]), totals(&|row| weights[row]));
            let squares: f64 = pulls.iter().zip(&masses).map(|(pull, mass)| pull * pull / mass).sum();
            let groups = masses.len() as f64;
            let variance = squares / masses.iter().sum::<f64>() * groups / (groups - 1.0).max(1.0);
            let loadings: Vec<_> =
                self.columns.iter().map(|column| totals(&|row| weights[row] * column[row])).collect();
            for group in 0..masses.len() {
                let loading: Vec<f64> = loadings.iter().map(|totals| totals[group]).collect();
                add(information.solve(&information.solve_transposed(&loading)), variance);
            }
        }
        variances
    }
}
