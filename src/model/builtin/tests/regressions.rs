//! Regressions: densities against R, and Gibbs and exact draws against the density and the marginals.

use serde_json::json;

use super::*;
use crate::model::builtin::regression::{Regression, build};
use crate::model::{Marginal, Point};

/// A regression on the fixture's data, unless it names its own.
pub fn regression(mut options: Value) -> Result<Regression> {
    if options["simulate"].is_null() && options["data"].is_null() {
        options["data"] = json!("data.csv");
    }
    options.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    make(build, options)
}

#[test]
fn densities_match_r() {
    for case in read_json(fixtures().join("densities.json")).as_array().unwrap() {
        let model = regression(case["options"].clone()).unwrap();
        check_gradient(&model, &case["options"]);
        let points: Vec<Point> = serde_json::from_value(case["points"].clone()).unwrap();
        let expected: Vec<f64> = serde_json::from_value(case["values"].clone()).unwrap();
        let log_density = |point: &Point| {
            let mut parameters = vec![f64::NAN; model.parameters().len()];
            model.apply_init(point, &mut parameters).unwrap();
            model.density().log_density(&parameters, &mut parameters.clone())
        };
        for (point, value) in points.iter().zip(&expected) {
            let error = (log_density(point) - log_density(&points[0])) - (value - expected[0]);
            assert!(error.abs() < 1e-11 * (value.abs() + expected[0].abs()), "{}: off by {error}", case["options"]);
        }
    }
}

#[test]
fn gradients_match_differences_for_every_family_grouping_and_size() {
    let families = ["gaussian", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial"];
    for (family, response) in families.into_iter().zip(["y", "y", "hit", "cbind(count, miss)", "count", "count"]) {
        for terms in ["0 + (1 | f)", "x + offset(w) + (1 | f/g) + (1 | k)", "x * z * f"] {
            for centered in [false, true] {
                let options =
                    json!({"formula": format!("{response} ~ {terms}"), "family": family, "centered": centered});
                check_gradient(&regression(options.clone()).unwrap(), &options);
            }
        }
    }
    for count in 0..20 {
        let terms: String = (1..=count).map(|index| format!(" + sin({index} * z)")).collect();
        for sigma in [json!(2), json!("cauchy(0, 1)")].into_iter().skip(usize::from(count == 0)) {
            let options = json!({"formula": format!("y ~ 0{terms}"), "priors": {"sigma": sigma}});
            check_gradient(&regression(options.clone()).unwrap(), &options);
        }
    }
    let options = json!({"formula": "y ~ x + (1 | f)", "priors": {"sigma": 2, "group_sd": 0.5}});
    check_gradient(&regression(options.clone()).unwrap(), &options);
}

#[test]
fn long_logistic_likelihoods_match_a_plain_sum() {
    let options =
        json!({"simulate": {"n": 10_001}, "formula": "y > 0 ~ x", "family": "bernoulli", "priors": {"x": "flat"}});
    let model = regression(options).unwrap();
    let data = data_of(&model);
    let row = |row: usize| {
        let eta = 0.1 - 0.01 * data["X"][row][1].as_f64().unwrap();
        data["y"][row].as_f64().unwrap() * eta - eta.exp().ln_1p()
    };
    let error = model.density().log_density(&[0.1, -0.01], &mut [0.0; 2]) - (0..10_001).map(row).sum::<f64>();
    assert!(error.abs() < 1e-8, "{error}");
}

#[test]
fn flat_priors_give_the_textbook_posterior() {
    for rows in [12, 100_000] {
        let model = regression(json!({"simulate": {"n": rows}, "priors": {"x": "flat", "sigma": "flat"}})).unwrap();
        let (data, fit) = (data_of(&model), model.describe().least_squares);
        let points: Vec<_> =
            (0..rows).map(|row| [&data["X"][row][1], &data["y"][row]].map(|value| value.as_f64().unwrap())).collect();
        let [x_mean, y_mean] = [0, 1].map(|axis| points.iter().map(|point| point[axis]).sum::<f64>() / rows as f64);
        let moment = |power: i32| {
            points.iter().map(|[x, y]| (x - x_mean).powi(2 - power) * (y - y_mean).powi(power)).sum::<f64>()
        };
        let (slope, df) = (moment(1) / moment(0), rows as f64 - 3.0);
        let squares = moment(2) - slope * moment(1);
        assert!((fit["x"] - slope).abs() < 1e-11 && (fit["(Intercept)"] - (y_mean - slope * x_mean)).abs() < 1e-10);
        let slope = Marginal::StudentT { df, location: slope, scale: (squares / df / moment(0)).sqrt() };
        let sigma = Marginal::InverseGamma { shape: df / 2.0, scale: squares / 2.0, power: 0.5 };
        for (index, expected) in [(1, slope), (2, sigma)] {
            for p in [0.001, 0.05, 0.5, 0.9] {
                let found = model.marginal(index).unwrap().cdf(expected.quantile(p));
                assert!((found - p).abs() < 1e-5, "{rows} rows, variable {index}: {found} for {p}");
            }
        }
    }
}

#[test]
fn gibbs_and_exact_draws_follow_the_posterior() {
    let cases = [
        json!({"formula": "y ~ x * z"}),
        json!({"formula": "y ~ x", "priors": {"sigma": 2, "intercept": "normal(0, 0.5)", "x": "uniform(-50, 50)"}}),
        json!({"formula": "y ~ f * h + x", "priors": {"sigma": "flat", "coefficients": "normal(1, 0.5)"}}),
        json!({"formula": "y ~ I(z + 1e6)", "priors": {"sigma": "uniform(1, 1.8)", "coefficients": "flat"}}),
        json!({"formula": "y ~ x + I(2 * x)", "priors": {"intercept": "normal(-9, 2)", "sigma": "lognormal(0, 1)"}}),
        json!({"formula": "y ~ 0 + offset(z)"}),
    ];
    for options in cases {
        let model = regression(options.clone()).unwrap();
        for kernel in [model.gibbs(), model.exact()] {
            let draws = sample(&model, kernel.unwrap(), 20_000);
            let errors = [marginal_error(&model, &draws, &model), density_error(&draws, &model)];
            assert!(errors.iter().all(|&error| error < TOLERANCE), "{options}: {errors:?}");
        }
    }
}

#[test]
fn draws_under_another_prior_are_told_apart() {
    let [model, other] =
        ["flat", "exponential(2)"].map(|prior| regression(json!({"priors": {"sigma": prior}})).unwrap());
    let draws = sample(&model, model.gibbs().unwrap(), 20_000);
    assert!(marginal_error(&model, &draws, &other) > TOLERANCE && density_error(&draws, &other) > TOLERANCE);
}

#[test]
fn gibbs_takes_any_prior_but_exact_does_not() {
    for (prior, reason) in
        [("uniform(0.5, 3)", "cuts off"), ("cauchy(1, 0.1)", "not normal"), ("gamma(2, 9)", "not normal")]
    {
        let model = regression(json!({"formula": "y ~ x + z", "priors": {"x": prior}})).unwrap();
        assert_refused(model.exact(), reason);
        assert!(model.marginal(0).is_none());
        let error = density_error(&sample(&model, model.gibbs().unwrap(), 40_000), &model);
        assert!(error < TOLERANCE, "{prior}: {error}");
    }
    let heavy = regression(json!({"simulate": {"n": 4}, "priors": {"x": "flat", "sigma": "flat"}})).unwrap();
    assert_refused(heavy.exact(), "heavy tails");
    let perfect = regression(json!({"formula": "I(2 * x) ~ x", "priors": {"sigma": "inv_gamma(2, 1)"}}));
    assert_refused(perfect.unwrap().exact(), "perfectly");
    assert_refused(regression(json!({"family": "student_t"})).unwrap().gibbs(), "only a Gaussian");
}

#[test]
fn gibbs_follows_the_posterior_with_varying_intercepts() {
    for centered in [false, true] {
        let with_sd = |sd: &str| {
            let priors = json!({"intercept": "normal(4, 1)", "group_sd": sd});
            regression(json!({"formula": "y ~ x + (1 | f) + (1 | h)", "centered": centered, "priors": priors})).unwrap()
        };
        let model = with_sd("gamma(4, 4)");
        assert_refused(model.exact(), "varying intercepts");
        let draws = sample(&model, model.gibbs().unwrap(), 40_000);
        let errors = [density_error(&draws, &model), density_error(&draws, &with_sd("gamma(4, 6)"))];
        assert!(errors[0] < TOLERANCE && errors[1] > TOLERANCE, "{errors:?}");
    }
}

#[test]
fn both_forms_report_the_same_variables() {
    let start = Point::from([("sd(g)".into(), 4.0), ("g[b]".into(), 6.0)]);
    for centered in [false, true] {
        let model = regression(json!({"formula": "y ~ (1 | g)", "centered": centered})).unwrap();
        assert_eq!(model.variables(), ["(Intercept)", "sigma", "sd(g)", "g[a]", "g[b]"]);
        let mut parameters = vec![1.0, 1.0, 1.0, 0.0, 1.0];
        model.apply_init(&start, &mut parameters).unwrap();
        let mut variables = Columns::zeros(5, 1);
        model.derive(&Columns::from_values(5, 1, parameters), &mut variables, None);
        assert_eq!(variables, Columns::from_values(5, 1, vec![1.0, 1.0, 4.0, 0.0, 6.0]));
    }
}

#[test]
fn starts_suit_predictors_in_the_thousands() {
    for prior in ["flat", "uniform(-100, 100)"] {
        let options =
            json!({"formula": "count ~ I(1000 * z + 5000)", "family": "poisson", "priors": {"coefficients": prior}});
        let (model, mut random) = (regression(options).unwrap(), Random::new(Seed::new(1), 0));
        for start in (0..50).map(|_| dispersed(&model, &mut random)) {
            assert!((start[0] + 10_000.0 * start[1]).abs() < 7.0, "{start:?}");
        }
    }
}

#[test]
fn notes_give_dropped_rows_and_the_priors_in_force() {
    let priors = json!({"sigma": 2, "log(z*w)": "normal(0,1)", "coefficients": "flat"});
    let notes = regression(json!({"formula": "y ~ gap + log(z * w)", "priors": priors})).unwrap().describe().notes;
    assert_eq!(notes[0], "Dropped 2 of 37 rows with a missing value in `gap`.");
    assert_eq!(notes[1], "Priors: (Intercept) ~ flat by default; gap ~ flat; log(z * w) ~ normal(0, 1); sigma = 2.");
    let scatter = regression(json!({"simulate": {"n": 2500}})).unwrap().describe().scatter.unwrap();
    assert_eq!((scatter.points.len(), scatter.rows), (834, 2500));
}

#[test]
fn bad_models_are_refused_with_the_cause() {
    let flat = json!({"coefficients": "flat"});
    for (options, words) in [
        (
            json!({"formula": "y ~ x + z + w + I(x - z)", "priors": flat}),
            "`I(x - z)` is a linear combination of `x`, `z`;",
        ),
        (json!({"formula": "y ~ I(0 * x)", "priors": flat}), "`I(0 * x)` is 0 in every row"),
        (json!({"priors": {"sigam": 1}}), "priors.sigam: unknown parameter `sigam`; did you mean `sigma`?"),
        (json!({"priors": {"df": 4}}), "priors.df: unknown parameter"),
        (json!({"priors": {"sigma": -1}}), "priors.sigma: `sigma` must be positive"),
        (json!({"priors": {"x": "normal(0, -1)"}}), "must be positive"),
        (json!({"priors": {"x": "normal(0)"}}), "write `normal(mean, sd)`"),
        (json!({"priors": {"x": "uniform(2, 1)"}}), "below the upper"),
        (json!({"priors": {"x": 1, "intercept": 0, "sigma": 1}}), "no parameter left"),
        (json!({"family": "poisson"}), "at line 2 of the data, but must be a count"),
        (json!({"formula": "count ~ x", "family": "binomial"}), "cbind(successes, failures)"),
        (json!({"formula": "f ~ x", "family": "bernoulli"}), "two levels, not 3"),
        (json!({"data": "absent.csv"}), "data: cannot read"),
        (json!({"simulate": {"n": 0}}), "simulate.n: 0"),
    ] {
        assert_refused(regression(options), words);
    }
}

#[test]
#[ignore = "needs MCMCBENCH_SHARED"]
fn exact_marginals_match_posteriordb() {
    // `diamonds` has a t prior on its intercept, and so no exact posterior.
    let names = "arK earn_height kidscore_interaction kidscore_interaction_c2 kilpisjarvi log10earn_height \
                 logmesquite_logvas nes2000 sblrc";
    for folder in names.split(' ').map(posteriordb) {
        let mut options = read_json(folder.join("model.json"));
        options["kind"] = Value::Null;
        options["data"] = json!(folder.join("data.csv"));
        check_reference(&regression(options).unwrap(), &folder);
    }
}
