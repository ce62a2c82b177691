//! Nested R-hat (Margossian et al.), which compares superchains: groups of chains that share a start.

use serde::{Deserialize, Serialize};

use super::moments::{Units, mean_and_variance};

/// A variable's variance at three levels, in arbitrary but equal units.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Nested {
    /// The variance of the superchains' means.
    #[serde(with = "crate::support::number")]
    pub between_superchains: f64,
    /// The mean variance of the chains' means within a superchain.
    #[serde(with = "crate::support::number")]
    pub between_chains: f64,
    /// The mean variance within a chain.
    #[serde(with = "crate::support::number")]
    pub within_chains: f64,
}

impl Nested {
    /// Nested R-hat.
    pub fn rhat(&self) -> f64 {
        (1.0 + self.between_superchains / (self.between_chains + self.within_chains)).sqrt()
    }
}

/// The variances for `superchains` equal groups of consecutive `chains`; NaN if they cannot be so grouped.
pub fn nested(chains: &[&[f64]], superchains: usize) -> Nested {
    let Some(units) = Units::of(chains).filter(|_| chains.len().is_multiple_of(superchains)) else {
        return Nested { between_superchains: f64::NAN, between_chains: f64::NAN, within_chains: f64::NAN };
    };
    let size = chains.len() / superchains;
    let (means, variances) = units.chain_moments(chains);
    let (group_means, group_variances): (Vec<_>, Vec<_>) = means.chunks(size).map(mean_and_variance).unzip();
    Nested {
        between_superchains: mean_and_variance(&group_means).1,
        between_chains: if size > 1 { mean_and_variance(&group_variances).0 } else { 0.0 },
        within_chains: if chains[0].len() > 1 { mean_and_variance(&variances).0 } else { 0.0 },
    }
}
