//! A regression's priors: the defaults, conflicts with the data, improper posteriors, and what sweeps share.

use serde_json::json;

use super::regressions::regression;
use super::*;
use crate::model::builtin::regression::{Regression, build};

/// `apart` is separated by `x`, and `some` and `count` have only zeros in level `c`.
const SEPARATED: &str = "x,f,apart,some,count,none,same\n1,a,0,0,3,0,0.1\n2,b,0,1,0,0,0.7\n3,c,0,0,0,0,0.3\n\
    4,a,0,1,5,0,0.1\n5,b,1,0,2,0,0.7\n6,c,1,0,0,0,0.3\n7,a,1,0,1,0,0.1\n8,b,1,1,4,0,0.7\n9,c,1,0,0,0,0.3\n";

fn notes(model: Result<Regression>) -> String {
    model.unwrap().describe().notes.join("\n")
}

/// The names in the notes on conflicts.
fn conflicts(options: Value) -> Vec<String> {
    let name = |note: &str| Some(note.strip_prefix("The prior of `")?.split('`').next()?.to_owned());
    notes(regression(options)).lines().filter_map(name).collect()
}

#[test]
fn only_undetermined_coefficients_get_a_proper_default() {
    for (formula, family, expected) in [
        ("apart ~ x", "bernoulli", "(Intercept) ~ flat by default; x ~ normal(0, 0.913) by default."),
        ("some ~ x + f", "bernoulli", "x, fb ~ flat by default; fc ~ normal(0, 5) by default."),
        ("cbind(count, x) ~ f", "binomial", "fb ~ flat by default; fc ~ normal(0, 5) by default."),
        ("count ~ f", "poisson", "fb ~ flat by default; fc ~ normal(0, 5) by default."),
        ("count ~ f", "negative_binomial", "fb ~ flat by default; fc ~ normal(0, 5) by default;"),
        ("count ~ I(f != 'c')", "poisson", "TRUE ~ normal(0, 5) by default."),
        ("cbind(count, 2 * count) ~ f", "binomial", "fb ~ flat by default; fc ~ normal(0, 5) by default."),
        ("some ~ x + I(2 * x)", "bernoulli", "x ~ flat by default; I(2 * x) ~ normal(0, 0.456) by default."),
        ("count ~ factor(x)", "gaussian", "factor(x)8, factor(x)9 ~ normal(0, 14.5) by default"),
    ] {
        let notes = notes(regression_on(SEPARATED, json!({"formula": formula, "family": family})));
        assert!(notes.contains(expected), "{formula}: {notes}");
    }
    let later = json!({"formula": "y ~ x + I(2 * x)", "priors": {"I(2 * x)": "flat"}});
    assert!(notes(regression(later)).contains("; x ~ normal(0, "));
}

#[test]
fn separation_is_found_among_many_rows_and_not_where_they_overlap() {
    for (response, is_separated) in [("x > 3", true), ("y > 3", false)] {
        let formula = format!("{response} ~ I(x + 2000)");
        let options = json!({"simulate": {"n": 50_000, "noise": 0.1}, "formula": formula, "family": "bernoulli"});
        assert_eq!(notes(regression(options)).contains("separated"), is_separated, "{response}");
    }
}

#[test]
fn an_offset_that_overflows_the_fit_leaves_the_defaults_flat() {
    for family in ["poisson", "negative_binomial"] {
        let notes = notes(regression(json!({"formula": "count ~ x + offset(1e6 * z)", "family": family})));
        assert!(notes.contains(" x ~ flat by default") && !notes.contains("separated"), "{notes}");
    }
}

#[test]
fn improper_posteriors_are_refused_and_their_proper_neighbours_are_not() {
    for (formula, family, key, improper, proper, words) in [
        ("I(none + 0.3) ~ x", "gaussian", "sigma", "exponential(1)", "lognormal(0, 1)", "the response is constant"),
        ("none ~ x", "student_t", "sigma", "cauchy(0, 1)", "1", "the response is constant"),
        ("I(x/3) ~ I(x + 1e5)", "gaussian", "sigma", "gamma(7, 1)", "gamma(7.5, 1)", "fit the response perfectly"),
        ("I(2 * x) ~ x", "gaussian", "x", "uniform(0, 3)", "uniform(0, 1)", "fit the response perfectly"),
        ("I(same + x) ~ x + (1 | f)", "gaussian", "sigma", "uniform(0, 1)", "uniform(0.1, 1)", "perfectly"),
        ("apart ~ x", "bernoulli", "x", "flat", "cauchy(0, 1)", "nothing bounds `(Intercept)`, `x`"),
        ("count ~ f", "poisson", "fc", "flat", "normal(0, 9)", "nothing bounds `fc`"),
        ("none ~ x", "bernoulli", "intercept", "flat", "normal(0, 9)", "the response is constant"),
        ("none ~ 1", "negative_binomial", "intercept", "flat", "normal(0, 9)", "nothing bounds `(Intercept)`"),
        ("count ~ x", "negative_binomial", "dispersion", "flat", "uniform(0, 99)", "`dispersion` is flat"),
        ("count ~ x", "student_t", "df", "flat", "uniform(1, 99)", "`df` is flat"),
        ("count ~ factor(abs(x - 1.5))", "gaussian", "sigma", "flat", "cauchy(0, 1)", "too few rows"),
        ("count ~ (1 | apart)", "gaussian", "group_sd", "flat", "cauchy(0, 1)", "`sd(apart)` is flat"),
        ("apart ~ (1 | x)", "bernoulli", "group_sd", "flat", "exponential(1)", "too few informative groups"),
    ] {
        let with =
            |prior| regression_on(SEPARATED, json!({"formula": formula, "family": family, "priors": {key: prior}}));
        assert_refused(with(improper), "the posterior is improper");
        assert_refused(with(improper), words);
        assert_eq!(with(proper).err().map(|error| error.to_string()), None, "{formula}");
    }
    assert!(regression_on(SEPARATED, json!({"formula": "count ~ (1 | f)", "priors": {"group_sd": "flat"}})).is_ok());
}

#[test]
fn a_conflict_is_named_in_every_family() {
    let families = ["gaussian", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial"];
    for (family, response) in families.into_iter().zip(["y", "y", "hit", "cbind(count, miss)", "count", "count"]) {
        for groups in ["", "+ (1 | f)"] {
            let with = |prior: &str| {
                let priors = json!({"x": "normal(0, 1)", "z": prior});
                conflicts(
                    json!({"formula": format!("{response} ~ x + z {groups}"), "family": family, "priors": priors}),
                )
            };
            for prior in ["normal(3, 0.1)", "uniform(2, 9)", "gamma(90, 30)", "student_t(5, -4, 0.1)"] {
                assert_eq!(with(prior), ["z"], "{family} {groups} {prior}");
            }
            for prior in ["normal(0, 1)", "uniform(-1, 1e6)", "uniform(-1e6, 1)", "cauchy(0, 1)"] {
                assert_eq!(with(prior), [""; 0], "{family} {groups} {prior}");
            }
        }
    }
    assert_eq!(conflicts(json!({"priors": {"sigma": "exponential(100)"}})), ["sigma"]);
    assert_eq!(conflicts(json!({"priors": {"sigma": "normal(0, 1e6)"}})), [""; 0]);
}

#[test]
fn conflicts_quote_the_estimates_of_r() {
    let belts = |family: &str, priors: Value| {
        let formula = "drivers ~ law + PetrolPrice + log(kms)";
        notes(regression(json!({"data": "Seatbelts.csv", "formula": formula, "family": family, "priors": priors})))
    };
    let formula = "mpg ~ disp + I(disp^2) + I(disp^3)";
    let cubic = json!({"data": "mtcars.csv", "formula": formula, "priors": {"disp": "normal(0, 0.1216)"}});
    for (notes, expected) in [
        (
            notes(regression(cubic)),
            "`disp`, normal(0, 0.1216), conflicts with the data, which alone give -0.3372 (standard error 0.055)",
        ),
        (belts("poisson", json!({"law": "normal(1, 0.1)"})), "give -0.1505 (standard error 0.0069)"),
        (belts("negative_binomial", json!({"law": "normal(1, 0.1)"})), "give -0.1526 (standard error 0.036)"),
        (belts("negative_binomial", json!({"dispersion": "exponential(1)"})), "give 54.80 (standard error 5.8)"),
    ] {
        assert!(notes.contains(expected), "{notes}");
    }
}

#[test]
fn a_fixed_coefficient_is_an_offset_even_where_a_sweep_shares_the_data() {
    for (family, response) in [("gaussian", "y"), ("student_t", "y"), ("poisson", "count")] {
        for groups in ["", "+ (1 | f)"] {
            let mut context = Context::new(fixtures());
            for value in [0.1, -0.2] {
                let mut model = |term: String, mut priors: Value| {
                    priors[if family == "poisson" { "intercept" } else { "sigma" }] = json!("cauchy(0, 1)");
                    if !groups.is_empty() {
                        priors["group_sd"] = json!(1);
                    }
                    let formula = format!("{response} ~ {term} + x + offset(w) {groups}");
                    let options = json!({"data": "data.csv", "formula": formula, "family": family, "priors": priors});
                    build(&serde_json::from_value(options).unwrap(), &mut context).unwrap()
                };
                let models = [model("z".into(), json!({"z": value})), model(format!("offset({value} * z)"), json!({}))];
                let point = vec![0.3; models[0].parameters().len()];
                let [fixed, offset] = models.map(|model| model.density().log_density(&point, &mut point.clone()));
                assert!((fixed / offset - 1.0).abs() < 1e-12, "{family} {groups}: {fixed} for {offset}");
            }
        }
    }
}
