//! The targets with known answers: density, exact draws and marginals must all agree.

use serde_json::json;

use super::*;
use crate::model::Point;
use crate::model::builtin::{banana, eight_schools, funnel, gaussian, mixture, student_t};

/// Checks each of `cases`, and that the draws of the first do not pass for those of `different`.
fn check<O: DeserializeOwned, M: Model>(build: fn(&O, &mut Context) -> Result<M>, cases: &[Value], different: Value) {
    for options in cases {
        let model = make(build, options.clone()).unwrap();
        check_gradient(&model, options);
        // The first case also has to show a difference, which takes more draws.
        let draws = sample(&model, model.exact().unwrap(), if *options == cases[0] { 80_000 } else { 20_000 });
        let errors = [marginal_error(&model, &draws, &model), density_error(&draws, &model)];
        assert!(errors.iter().all(|&error| error < TOLERANCE), "{options}: {errors:?}");
        if *options == cases[0] {
            let other = make(build, different.clone()).unwrap();
            let errors = [marginal_error(&model, &draws, &other), density_error(&draws, &other)];
            assert!(errors.iter().all(|&error| error > TOLERANCE), "{different}: {errors:?}");
        }
    }
}

#[test]
fn gaussians_agree_with_themselves() {
    let cases = [
        json!({}),
        json!({"dimension": 19}),
        json!({"dimension": 1, "correlation": 0.5, "structure": "autoregressive"}),
        json!({"scales": [0.01, 1, 30], "correlation": -0.4}),
        json!({"dimension": 17, "scale_ratio": 100, "correlation": 0.9}),
        json!({"dimension": 2, "correlation": -0.9, "structure": "autoregressive"}),
        json!({"dimension": 20, "scale_ratio": 10, "correlation": 0.9, "structure": "autoregressive"}),
    ];
    check(gaussian::build, &cases, json!({"scale_ratio": 1.5}));
}

#[test]
fn gaussians_have_the_correlations_asked_for() {
    for (structure, two_apart) in [("equal", 0.6), ("autoregressive", 0.36)] {
        let model = make(gaussian::build, json!({"dimension": 3, "correlation": 0.6, "structure": structure})).unwrap();
        let draws = sample(&model, model.exact().unwrap(), 20_000);
        for (other, expected) in [(1, 0.6), (2, two_apart)] {
            let products: Vec<f64> = draws.column(0).iter().zip(draws.column(other)).map(|(a, b)| a * b).collect();
            assert!(standard_errors(&products, expected) < TOLERANCE);
        }
    }
}

#[test]
fn hard_targets_agree_with_themselves() {
    check(funnel::build, &[json!({}), json!({"dimension": 2, "scale": 0.5})], json!({"scale": 2}));
    check(banana::build, &[json!({}), json!({"dimension": 4, "curvature": -0.1})], json!({"curvature": 0.04}));
    check(student_t::build, &[json!({"df": 1}), json!({}), json!({"dimension": 1})], json!({}));
    let overlapping = json!({"dimension": 3, "modes": [{"weight": 2}, {"mean": 1, "sd": 0.5}, {"mean": -3, "sd": 2}]});
    check(mixture::build, &[overlapping, json!({})], json!({"dimension": 3, "modes": [{}, {"mean": 1, "sd": 0.5}]}));
}

#[test]
fn eight_schools_agrees_with_itself_in_both_forms() {
    let own = json!({"y": [1200, -300, 450, 80], "sigma": [20, 50, 10, 100], "mu_scale": 1000, "centered": true});
    check(eight_schools::build, &[json!({}), json!({"centered": true}), own], json!({"tau_scale": 1}));
}

#[test]
fn quadrature_gives_the_moments_known_in_closed_form() {
    let (_, sd) = make(funnel::build, json!({})).unwrap().marginal(1).unwrap().moments();
    assert!((sd / 2.25f64.exp() - 1.0).abs() < 1e-9, "{sd}");
    let (mean, sd) = make(banana::build, json!({})).unwrap().marginal(1).unwrap().moments();
    assert!(mean.abs() < 1e-8 && (sd - 19f64.sqrt()).abs() < 1e-7, "{mean} {sd}");
}

#[test]
fn a_start_for_theta_is_converted_when_not_centred() {
    let model = make(eight_schools::build, json!({})).unwrap();
    let mut parameters = [0.5; 10];
    model
        .apply_init(&Point::from([("theta[2]".into(), 7.0), ("mu".into(), 1.0), ("tau".into(), 2.0)]), &mut parameters)
        .unwrap();
    assert_eq!(parameters[..5], [1.0, 2.0, 0.5, 3.0, 0.5]);
}

#[test]
fn bad_options_are_refused_by_key() {
    assert_refused(make(gaussian::build, json!({"dimension": 0})), "dimension: 0");
    assert_refused(make(gaussian::build, json!({"dimension": 3, "correlation": -0.5})), "correlation: -0.5");
    assert_refused(make(gaussian::build, json!({"dimension": 3, "scales": [1, 2]})), "scales: there are 2");
    assert_refused(make(gaussian::build, json!({"scales": [1, 0]})), "scales[1]: 0");
    assert_refused(make(funnel::build, json!({"dimension": 1})), "dimension: 1");
    assert_refused(make(banana::build, json!({"curvature": 5})), "curvature: ");
    assert_refused(make(student_t::build, json!({"df": 0})), "df: 0");
    assert_refused(make(mixture::build, json!({"modes": [{"sd": -1}]})), "modes[0].sd: -1");
    assert_refused(make(eight_schools::build, json!({"y": [1, 2]})), "sigma: there are 8");
}

#[test]
#[ignore = "needs MCMCBENCH_SHARED"]
fn eight_schools_matches_posteriordb() {
    check_reference(&make(eight_schools::build, json!({})).unwrap(), &posteriordb("eight_schools"));
}
