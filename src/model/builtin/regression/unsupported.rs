//! Names what other tools' formulas can say and these cannot, and where to go for it.

use crate::support::error::Error;
use crate::support::spelling::RICHER_MODELS;

/// Functions of brms, Bambi, mgcv, lme4 and R, by what they make.
const TERMS: [(&str, &[&str]); 10] = [
    ("splines and smooth terms", &["s", "te", "ti", "t2", "bs", "ns", "cr", "cc", "rcs", "lo", "pspline"]),
    ("Gaussian processes", &["gp", "hsgp"]),
    ("weights", &["weights", "weighted", "se"]),
    ("censored and truncated responses", &["cens", "censored", "trunc", "truncated", "constrained", "Surv"]),
    ("autocorrelated residuals", &["ar", "ma", "arma", "cosy", "unstr", "car", "sar"]),
    ("monotonic and category-specific effects", &["mo", "cs", "thres"]),
    ("measurement error and imputation", &["me", "mi"]),
    ("structured groupings", &["gr", "mm", "Error"]),
    ("several responses", &["mvbind", "mvbf"]),
    ("formulas for other parameters", &["bf", "lf", "nlf"]),
];

/// The refusal of `features`, a plural.
pub fn refusal(features: &str) -> Error {
    Error::new(format!("{features} are not supported")).fix(RICHER_MODELS)
}

/// The refusal of a call to `name`, if that is another tool's function.
pub fn function(name: &str) -> Option<Error> {
    let instead =
        |fix: &str| Error::new(format!("`{name}` is not supported")).fix(format!("{fix}, or {RICHER_MODELS}"));
    match name {
        "poly" => Some(instead("write the powers out, as in `x + I(x^2)`")),
        "trials" | "p" | "prop" | "proportion" => Some(instead("write the response as `cbind(successes, failures)`")),
        "rate" => Some(instead("add `offset(log(exposure))`")),
        _ => {
            let (features, _) = TERMS.iter().find(|(_, names)| names.contains(&name))?;
            Some(refusal(&format!("{features}, as in `{name}(...)`,")))
        }
    }
}
