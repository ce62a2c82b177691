//! Formulas and priors as text: design matrices against R's, refusals, limits and mutations.

use serde_json::json;

use super::regressions::regression;
use super::*;
use crate::model::builtin::regression::{Formula, Prior};

fn with_formula(formula: &str) -> Result<impl Model> {
    regression(json!({ "formula": formula }))
}

#[test]
fn designs_match_model_matrix() {
    for case in read_json(fixtures().join("designs.json")).as_array().unwrap() {
        let formula = case["formula"].as_str().unwrap();
        let data = data_of(&with_formula(formula).unwrap_or_else(|error| panic!("{formula}: {error}")));
        assert_eq!((&data["columns"], &data["N"]), (&case["names"], &case["rows"]), "{formula}");
        let check = |value: &dyn Fn(usize) -> Option<f64>, expected: &Value| {
            let found: f64 = (0..).map_while(|row| Some(value(row)? * (row as f64 + 1.0).sqrt())).sum();
            let expected = expected.as_f64().unwrap();
            assert!((found - expected).abs() < 1e-11 * (1.0 + expected.abs()), "{formula}: {found} for {expected}");
        };
        check(&|row| data["y"][row].as_f64(), &case["response"]);
        check(&|row| data["offsets"][row].as_f64(), &case["offset"]);
        for (column, expected) in case["columns"].as_array().unwrap().iter().enumerate() {
            check(&|row| data["X"][row][column].as_f64(), expected);
        }
    }
}

#[test]
fn nested_groups_are_the_combinations_that_occur() {
    let data = data_of(&with_formula("y ~ (1 | g/rare)").unwrap());
    assert_eq!((&data["groupings"], &data["J"]), (&json!(["g", "g:rare"]), &json!([2, 5])));
}

#[test]
fn bad_formulas_are_refused_with_the_cause() {
    let sum = |count: usize| (0..count).map(|index| format!("I(x + {index})")).collect::<Vec<_>>().join(" + ");
    for (formula, words) in [
        ("y + x", "needs one `~`"),
        ("y ~ x ~ z", "needs one `~`"),
        ("y = x", "write `~` after the response"),
        ("y ~ x +", "expected a name or a number at the end"),
        ("y ~ my var", "backquotes"),
        ("y ~ (x + z", "expected `)`"),
        ("y ~ x - cuont", "unknown column `cuont`; did you mean `count`?"),
        ("y ~ lgo(z)", "unknown function `lgo`"),
        ("y ~ log(x)", "log(x) is NaN at line"),
        ("y ~ log(f)", "f must be numbers"),
        ("y ~ 2 * x", "2 is not a term"),
        ("y ~ y + x", "also a predictor"),
        ("y ~ (x | g)", "only intercepts"),
        ("y ~ x + 1 | g", "only intercepts"),
        ("y ~ x:(1 | g)", "part of an interaction"),
        ("y ~ (1 | g) + (1 | g/f)", "two parameters would be named `sd(g)`"),
        ("y ~ I(z > 0)", "is `TRUE` in every row"),
        ("y ~ factor(x):factor(z):factor(w)", "more than 1000 columns"),
        (&format!("y ~ ({})^30", sum(30)), "too many terms"),
        (&format!("y ~ {}", sum(1001)), "too many terms"),
        (&format!("y ~ {}x", "(".repeat(10_000)), "nested more than 50 deep"),
        (&format!("y ~ {}x", "-".repeat(10_000)), "nested more than 50 deep"),
        (&format!("y ~ x{}", "^2".repeat(10_000)), "nested more than 50 deep"),
        (&format!("y ~ x{}", "+x".repeat(100_000)), "longer than"),
    ] {
        assert_refused(with_formula(formula), words);
    }
    assert_eq!(
        with_formula(&format!("y ~ x{}", "+x".repeat(40_000))).unwrap().variables(),
        ["(Intercept)", "x", "sigma"]
    );
}

#[test]
fn what_formulas_lack_is_named_with_the_way_to_get_it() {
    for (options, words) in [
        (json!({"formula": "y ~ x + (1 + x | g)"}), "varying slopes are not supported"),
        (json!({"formula": "y ~ x + (x + 1 | g)"}), "varying slopes are not supported"),
        (json!({"formula": "y ~ x + (0 + x || g)"}), "varying slopes are not supported"),
        (json!({"formula": "y ~ s(x, k = 5)"}), "splines and smooth terms, as in `s(...)`, are not supported"),
        (json!({"formula": "y ~ splines::ns(x, df = 3)"}), "splines"),
        (json!({"formula": "y | weights(w) ~ x"}), "weights, as in"),
        (json!({"formula": "count | trials(miss) ~ x"}), "cbind(successes, failures)"),
        (json!({"formula": "y ~ poly(x, 2)"}), "I(x^2)"),
        (json!({"formula": "y ~ sinh(x)"}), "unknown function `sinh`; use one of"),
        (json!({"family": "beta_binomial"}), "the family `beta_binomial` is not supported"),
    ] {
        let message = regression(options).err().unwrap().to_string();
        assert!([words, "brms", "Bambi"].iter().all(|words| message.contains(words)), "{message}");
        assert!(!message.contains("did you mean"), "{message}");
    }
}

/// Splices pieces of the `seeds`, and awkward tokens, into one of them.
fn mutate(seeds: &[&str], random: &mut Random) -> String {
    const TOKENS: [&str; 20] = [
        "(", ")", "`", "'", "~", "|", "^9", ".", "1e999", "1e-320", "é", "\0", ",", "-", ":", "*.", "(1|g)", "0", "/",
        "1e99",
    ];
    let mut below = |bound: usize| (random.uniform() * bound as f64) as usize;
    let mut text: Vec<char> = seeds[below(seeds.len())].chars().collect();
    for _ in 0..=below(3) {
        let donor = if below(2) == 0 { TOKENS[below(TOKENS.len())] } else { seeds[below(seeds.len())] };
        let skipped = below(2) * below(donor.len());
        let piece: String = donor.chars().skip(skipped).take(below(12)).collect();
        let start = below(text.len() + 1);
        let (end, copies) = (text.len().min(start + below(3)), if below(20) == 0 { below(200) } else { 1 });
        text.splice(start..end, piece.repeat(copies).chars());
    }
    text.into_iter().collect()
}

#[test]
fn mutated_formulas_and_priors_are_read_or_refused() {
    let cases = std::env::var("MCMCBENCH_FUZZ_CASES").map_or(3000, |cases| cases.parse().unwrap());
    let designs = read_json(fixtures().join("designs.json"));
    let mut formulas: Vec<&str> =
        designs.as_array().unwrap().iter().filter_map(|case| case["formula"].as_str()).collect();
    formulas.extend(["y ~ x + (1 | f/g)", "y ~ 0 + (1 | f:k) + (1 | h)"]);
    let priors = ["flat", "-1.5", "normal(0, 5)", "student_t(3, -1, 2.5)", "uniform(0, 10)", "inv_gamma(2, 1e3)"];
    let (mut random, mut built) = (Random::new(Seed::new(3), 0), [0, 0]);
    let mut exercise = |kind: usize, options: Value| {
        let Ok(model) = regression(options) else { return };
        built[kind] += 1;
        let start = dispersed(&model, &mut Random::new(Seed::new(4), 0));
        model.density().gradient(&start, &mut start.clone());
        model.describe();
        // Preparing these takes milliseconds, so only a sample of the models do.
        if built[kind] % 10 == 0 && start.len() < 50 {
            [model.gibbs(), model.exact()].into_iter().flatten().for_each(|kernel| drop(sample(&model, kernel, 1)));
        }
    };
    for _ in 0..cases {
        if let Ok(formula) = Formula::try_from(mutate(&formulas, &mut random)) {
            let printed = formula.to_string();
            assert_eq!(Formula::try_from(printed.clone()).unwrap().to_string(), printed);
            exercise(0, json!({ "formula": formula }));
        }
        if let Ok(prior) = mutate(&priors, &mut random).parse::<Prior>() {
            assert_eq!(prior.to_string().parse::<Prior>().unwrap(), prior);
            exercise(1, json!({"priors": {(if random.uniform() < 0.5 { "x" } else { "sigma" }): prior}}));
        }
    }
    assert!(built.iter().all(|&count| count > cases / 50), "too few mutants reach the model: {built:?}");
}
