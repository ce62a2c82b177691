//! The default priors: flat where the data determine a coefficient, and weak on their scale elsewhere.

use std::collections::BTreeSet;

use super::data::Dataset;
use super::fit::Fit;
use super::prior::Prior;

pub struct Defaults<'a> {
    data: &'a Dataset,
    /// The columns whose coefficients need a proper prior.
    undetermined: BTreeSet<usize>,
    /// The scale of the response on that of the link.
    pub scale: f64,
}

impl<'a> Defaults<'a> {
    /// `aliased` are the columns that depend on those of the `fit`.
    pub fn new(data: &'a Dataset, fit: &Fit, aliased: impl Iterator<Item = usize>) -> Self {
        let mut undetermined: BTreeSet<usize> = aliased.chain(fit.unbounded.iter().copied()).collect();
        if fit.freedom == 0 && data.family.is_continuous() {
            // Any response would be fitted perfectly, so nothing tells signal from noise.
            undetermined.extend(0..data.moments.len());
        }
        // Without an intercept, the residuals can be far larger than the response's standard deviation.
        let scale = data.linked.spread().max(fit.residual_sd);
        Self { data, undetermined, scale: if data.family.is_continuous() { scale } else { scale.max(1.0) } }
    }

    pub fn coefficient(&self, column: usize) -> Prior {
        let intercept = self.data.design.intercept;
        if column == 0 && intercept || !self.undetermined.contains(&column) {
            return Prior::Flat;
        }
        let scale = if self.data.family.is_continuous() { self.scale } else { 1.0 };
        let reach = if intercept { scale } else { scale.hypot(self.data.level) };
        Prior::Normal(0.0, rounded(2.5 * reach / self.data.moments[column].spread()))
    }

    /// For `sigma` and each grouping's standard deviation.
    pub fn standard_deviation(&self) -> Prior {
        Prior::Exponential(rounded(self.scale.recip()))
    }

    pub fn df(&self) -> Prior {
        Prior::Gamma(2.0, 0.1)
    }

    /// Nearly flat up to √(Σy²/2), where the excess over Poisson's variance falls below its standard error.
    pub fn dispersion(&self) -> Prior {
        Prior::Exponential(rounded((std::f64::consts::SQRT_2 / self.data.response_length).min(1.0)))
    }
}

/// To three digits, so that the prior in force is the one that is printed.
fn rounded(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}
