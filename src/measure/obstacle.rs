//! What keeps the score check from applying.

use serde::{Deserialize, Serialize};

/// Why a run has no score identities.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    NoGradient,
    /// The model's variables do not determine its parameters.
    NoInverse,
    /// The sampler did not write all variables that do.
    MissingVariables,
    /// So few variables are kept that there is no room for all parameters.
    NoRoom,
    TooFewDraws,
    /// The model refused to map a draw back, in these words.
    Refused(String),
    /// Many draws are on a bound.
    OnEdge,
    /// This `count` of `draws` have no density.
    Impossible {
        count: usize,
        draws: usize,
    },
    /// The density jumps.
    Jump,
    /// The density ends where no bound is declared.
    Bound,
    /// The gradient is not the density's, in this parameter.
    WrongGradient(usize),
}
