//! Tail probabilities and critical values for the statistical checks.

use statrs::distribution::{ContinuousCDF, FisherSnedecor, StudentsT};
use statrs::function::erf::{erfc, erfc_inv};

/// The probability that a standard normal is further from 0 than `z`.
pub fn beyond(z: f64) -> f64 {
    erfc(z.abs() / std::f64::consts::SQRT_2)
}

/// The value below which a standard normal falls with probability `p`.
pub fn normal_quantile(p: f64) -> f64 {
    -std::f64::consts::SQRT_2 * erfc_inv(2.0 * p)
}

/// The distance from 0 that Student's t exceeds with probability `alpha`.
pub fn t_critical(alpha: f64, df: f64) -> f64 {
    StudentsT::new(0.0, 1.0, df).map_or(f64::NAN, |t| t.inverse_cdf(1.0 - alpha / 2.0))
}

/// The probability that Student's t is further from 0 than `t`.
pub fn t_beyond(t: f64, df: f64) -> f64 {
    StudentsT::new(0.0, 1.0, df).ok().filter(|_| !t.is_nan()).map_or(f64::NAN, |law| 2.0 * law.sf(t.abs()))
}

/// The normal z-score that is about as rare as Student's `t`.
pub fn t_to_z(t: f64, df: f64) -> f64 {
    let df = df.clamp(2.0, 1e9);
    ((df - 0.5) * (t * t / df).ln_1p()).sqrt().copysign(t)
}

/// The degrees of freedom of a standard error that rests on an estimated `ess`, which is about as noisy as a
/// variance from an eighth as many independent draws.
pub fn ess_df(ess: f64) -> f64 {
    (ess / 8.0).clamp(2.0, 1e9)
}

/// The probability that a ratio of variances, with these degrees of freedom, exceeds `ratio`.
pub fn variance_ratio_beyond(ratio: f64, above: f64, below: f64) -> f64 {
    FisherSnedecor::new(above, below.min(1e6))
        .map_or(1.0, |law| if ratio > 0.0 { law.sf(ratio.min(1e100)) } else { 1.0 })
}
