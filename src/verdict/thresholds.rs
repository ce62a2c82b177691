//! Every threshold and false-alarm budget of the verdict. docs/method.md gives their reasons.

/// How often one check may warn of, or fail, draws that are right. A setting has six checks that can do so by
/// chance, which keeps it within 5% and 1% in all.
pub const WARN_CHANCE: f64 = 0.004;
pub const FAIL_CHANCE: f64 = 0.0005;
/// The same for failing as wrong. A run that happens to lack a rare excursion understates its own error, so the far
/// tails of z-scores are heavier than a normal's.
pub const WRONG_CHANCE: f64 = 0.00002;
/// The same for calling an ESS overstated, which takes a setting out of the ranking.
pub const OVERSTATED_CHANCE: f64 = 0.001;
/// How often `--strict` may trip on a study in which all is well.
pub const STRICT_CHANCE: f64 = 0.005;

/// An R-hat above this does not pass.
pub const RHAT_WANTED: f64 = 1.01;
pub const RHAT_FAILING: f64 = 1.05;
/// Only above this R-hat can chains be said to disagree, and not merely to be short.
pub const RHAT_DISAGREEING: f64 = 1.1;
/// They must also differ by this many times the variance that each chain's own ESS predicts.
pub const APART: f64 = 8.0;
/// An ESS below this does not pass.
pub const ESS_WANTED: f64 = 400.0;
pub const ESS_FAILING: f64 = 100.0;
/// Below this length ESS is half the number of draws, whatever they are.
pub const SHORTEST_CHAIN: usize = 12;
/// From this length on, superchains also need the ordinary ESS.
pub const LONG_CHAIN: usize = 100;
/// Among this many well-mixed variables, autocorrelation alone takes some R-hats over the threshold.
pub const MANY_VARIABLES: usize = 100;
/// A stay is called stuck when its chance is below e⁻²⁰, over all chains and variables.
pub const STUCK_SURPRISE: f64 = 20.0;

/// An ESS is contradicted by errors whose variance is this many times what it predicts.
pub const OVERSTATED: f64 = 3.0;
/// From this factor on, they make an R-hat over the threshold count.
pub const OVERDISPERSED: f64 = 1.5;

/// From this share on, saturated trees warn. Divergences fail from it, or from ten times their tolerance.
pub const SUBSTANTIAL: f64 = 0.01;
/// Divergences come in bursts. Their count's variance is taken to be at most this many times a Poisson's.
pub const MOST_CLUSTERING: f64 = 4.0;
pub const LEAST_E_BFMI: f64 = 0.3;

/// The least errors that warn, however sure they are. Twice as much fails. They keep very long runs from failing
/// on a reference's rounding, or on what is left of a start.
pub mod least {
    /// Of a mean or a quantile, in posterior sds.
    pub const SHIFT: f64 = 0.05;
    /// Of an sd, as a share: against an exact value, and against a reference or another setting.
    pub const SPREAD: f64 = 0.025;
    pub const REFERENCE_SPREAD: f64 = 0.0375;
    /// Of the score identities for skew and tails.
    pub const SHAPE: f64 = 0.03;
    pub const CORRELATION: f64 = 0.075;
    /// Of the mean log density, in its own sds.
    pub const LOG_DENSITY: f64 = 0.075;
    /// An error that many variables share counts from this part of what one variable's does.
    pub const SHARED: f64 = 0.2;
    /// A setting that is out for divergences is biased itself, so only differences this many times larger count.
    pub const GROSS: f64 = 8.0;
}

/// Excursions into a far tail are rarer and longer. Its ESS is taken to be the 5% tail's over this, for each of
/// the compared quantiles.
pub const TAIL_DISCOUNTS: [f64; 7] = [3.0, 1.5, 1.0, 1.0, 1.0, 1.5, 3.0];

/// A reported time may exceed the measured one by this factor, and by this much for each chain.
pub const TIME_SLACK: (f64, f64) = (1.25, 0.02);
/// No program makes an iteration in fewer seconds.
pub const SHORTEST_ITERATION: f64 = 5e-9;
/// A reported time of under this many seconds a chain, and under this share of the measured time, timed nothing.
pub const NEGLIGIBLE_TIME: f64 = 1e-3;
