//! Which sampler passes on which hard target, and the traps that warm-up has to get out of.

use mcmcbench::diagnostics::summarize;
use mcmcbench::model::Parameter;
use mcmcbench::ranking::Row;
use mcmcbench::{Registry, verdict::Verdict};
use serde_json::{Value, json};

use crate::library::{draws, execute, plan, worst_z};

fn require_pass(row: &Row) {
    assert_eq!(row.verdict, Some(Verdict::Pass), "{} in row {}: {:?}", row.setting, row.pair, row.reasons);
}

fn at_defaults(kind: &str, models: Value) {
    let study = json!({ "replicates": 3, "models": models, "samplers": [{ "kind": kind }] });
    execute(&Registry::default(), &study).rows().for_each(require_pass);
}

#[test]
fn auto_passes_on_funnels_bananas_and_heavy_tails() {
    let models = json!([
        { "kind": "funnel", "dimension": { "sweep": [2, 10, 50] }, "scale": { "sweep": [1, 3, 5] } },
        { "kind": "banana", "curvature": { "sweep": [0.03, 0.5, 1] } },
        { "kind": "student_t", "df": { "sweep": [1, 2, 5] }, "dimension": { "sweep": [1, 10, 100] } },
        { "kind": "eight_schools", "centered": { "sweep": [false, true] } },
    ]);
    at_defaults("auto", models);
}

#[test]
fn tempering_weighs_the_modes() {
    let uneven = json!([{ "mean": -30, "sd": 0.3 }, { "mean": 0, "weight": 3 }, { "mean": 20, "sd": 2 }]);
    let models = json!([{ "kind": "mixture", "dimension": { "sweep": [2, 20] } },
                        { "name": "uneven", "kind": "mixture", "dimension": { "sweep": [2, 8] }, "modes": uneven }]);
    at_defaults("tempering", models);
    // The ladder alone is enough for modes that are alike.
    let study = json!({ "replicates": 3, "models": [{ "kind": "mixture" }], "samplers": [{ "kind": "tempering", "jumps": false }] });
    execute(&Registry::default(), &study).rows().for_each(require_pass);
}

#[test]
fn samplers_that_would_like_a_gradient_do_without() {
    // Two modes of which the second has twice the mass, for one, and a plain normal for the other.
    let registry = Registry::default()
        .log_density("modes", Parameter::vector("x", 1), |x| {
            ((-8.0 * (x[0] + 2.0).powi(2)).exp() + 2.0 * (-8.0 * (x[0] - 2.0).powi(2)).exp()).ln()
        })
        .log_density("plain", Parameter::vector("x", 2), |x| -(x[0] * x[0] + x[1] * x[1]) / 2.0);
    let sd = (4.0 + 1.0 / 16.0 - 4.0 / 9.0f64).sqrt();
    for (model, sampler, moments) in [("modes", "tempering", (2.0 / 3.0, sd)), ("plain", "auto", (0.0, 1.0))] {
        let study = json!({ "draws": 5000, "models": [{ "kind": model }], "samplers": [{ "kind": sampler }] });
        let draws = draws(&plan(&registry, &study), 0);
        assert!(worst_z(&draws, |_| moments) < 4.5 && summarize(&draws.variable(0)).ess_bulk > 400.0, "{sampler}");
    }
}

#[test]
fn auto_misses_no_tail_in_100_000_draws() {
    // The log of a gamma(1/2) variable has one long tail and one wall.
    let registry = Registry::default().log_density_and_gradient("skewed", Parameter::vector("x", 3), |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = 0.5 - x.exp());
        x.iter().map(|x| 0.5 * x - x.exp()).sum()
    });
    let models = json!([{ "kind": "skewed" }, { "kind": "student_t", "df": 3 }, { "kind": "funnel" }, { "kind": "eight_schools", "centered": { "sweep": [false, true] } }]);
    let study = json!({ "replicates": 2, "draws": 25_000, "models": models, "samplers": [{ "kind": "auto" }] });
    execute(&registry, &study).rows().for_each(require_pass);
    // Its mean is ψ(1/2), and its variance π²/2.
    assert!(
        worst_z(&draws(&plan(&registry, &study), 0), |_| (-1.963_510_026, std::f64::consts::PI / 2f64.sqrt())) < 4.5
    );
}

#[test]
fn auto_gets_twice_as_much_from_a_gradient_as_nuts() {
    let line = json!({ "kind": "regression", "data": "data/chick_weight.csv", "formula": "weight ~ Time", "family": "poisson" });
    let models = json!([line, { "kind": "gaussian", "dimension": 30, "correlation": 0.9, "scale_ratio": 100 }]);
    let study = json!({ "replicates": 3, "models": models, "samplers": [{ "kind": { "sweep": ["auto", "nuts"] } }] });
    let executed = execute(&Registry::default(), &study);
    let of = |kind| executed.rows().filter(move |row| row.setting == kind).map(|row| row.ess_per_gradient.unwrap());
    assert_eq!(of("auto").zip(of("nuts")).filter(|(auto, nuts)| *auto > 2.0 * nuts).count(), 2);
}

#[test]
fn walnuts_refines_a_step_on_which_nuts_diverges() {
    let samplers = json!([{ "kind": { "sweep": ["nuts", "walnuts"] }, "step_size": 0.8, "metric": "unit" }]);
    let study = json!({ "replicates": 3, "draws": 20_000, "models": [{ "kind": "funnel", "dimension": 3, "scale": 2 }], "samplers": samplers });
    let executed = execute(&Registry::default(), &study);
    require_pass(executed.row("walnuts"));
    assert_eq!(executed.row("nuts").verdict, Some(Verdict::Fail));
}

#[test]
fn a_low_rank_metric_is_given_up_on_a_ridge_that_bends() {
    let model = json!({ "kind": "regression", "data": "../tests/data/regression/admissions.csv", "family": "binomial",
                        "formula": "cbind(adm, rej) ~ Gender + (1 | Dept)" });
    let samplers = json!([{ "kind": "nuts" }, { "name": "diag", "kind": "nuts", "metric": "diag" }]);
    execute(&Registry::default(), &json!({ "models": [model], "samplers": samplers })).rows().for_each(require_pass);
}

#[test]
fn a_direction_without_a_gradient_takes_its_scale_from_the_draws() {
    // The sum is uniform, and the difference normal.
    let registry = Registry::default().log_density_and_gradient("strip", Parameter::vector("x", 2), |x, gradient| {
        gradient.copy_from_slice(&[x[1] - x[0], x[0] - x[1]]);
        if (x[0] + x[1]).abs() < 3.0 { -(x[0] - x[1]).powi(2) / 2.0 } else { f64::NEG_INFINITY }
    });
    let samplers =
        json!([{ "kind": "nuts", "metric": { "sweep": ["diag", "low_rank", "dense"] } }, { "kind": "auto" }]);
    let study = json!({ "replicates": 3, "draws": 1000, "models": [{ "kind": "strip" }], "samplers": samplers });
    let executed = execute(&registry, &study);
    let diagonal = executed.row("nuts metric=diag").min_ess;
    executed
        .rows()
        .for_each(|row| assert!(row.min_ess > diagonal / 2.0, "{}: {} and {diagonal}", row.setting, row.min_ess));
}

#[test]
fn warm_up_leaves_a_poor_mode_and_a_rough_slope() {
    // A pointed well at 0, and beyond a barrier of 10 a normal that is 60 higher.
    let registry = Registry::default()
        .log_density_and_gradient("well", Parameter::vector("x", 3), |x, gradient| {
            let (roots, offsets) = ([0, 1, 2].map(|at| (0.02 + x[at] * x[at]).sqrt()), [x[0] - 15.0, x[1], x[2]]);
            let well = -3.0 * roots.iter().sum::<f64>();
            let normal = 60.0 - offsets.iter().map(|offset| offset * offset).sum::<f64>() / 2.0;
            (0..3).for_each(|at| gradient[at] = if well > normal { -3.0 * x[at] / roots[at] } else { -offsets[at] });
            well.max(normal)
        })
        .log_density_and_gradient("rough", Parameter::vector("x", 1), |x, gradient| {
            let (x, ripple) = (x[0], if x[0] > 60.0 { 100.0 } else { 0.0 });
            gradient[0] = -x + 1e6 * ripple * (1e6 * x).cos();
            -x * x / 2.0 + ripple * (1e6 * x).sin()
        });
    for (kind, start, mode) in [("well", 0.0, 15.0), ("rough", 100.0, 0.0)] {
        let samplers =
            json!([{ "kind": "nuts" }, { "kind": "auto" }, { "name": "plain", "kind": "nuts", "careful": false }]);
        let study = json!({ "chains": 32, "warmup": 1000, "draws": 20, "models": [{ "kind": kind, "init": { "x[1]": start } }], "samplers": samplers });
        let plan = plan(&registry, &study);
        let arrived = |run| draws(&plan, run).variable(0).iter().filter(|chain| (chain[19] - mode).abs() < 5.0).count();
        // The search is random, and frees most chains.
        let counts = [0, 1, 2].map(arrived);
        assert!(counts[0] >= 24 && counts[1] >= 24, "{kind}: {counts:?}");
        assert!(counts[2] < 16, "{kind} is no trap: {counts:?}");
    }
}

#[test]
fn auto_does_not_settle_on_a_ledge() {
    // Chains rest in a standard normal until they stray onto a slope that rises by 750, to a peak at x[1] = 40. There the
    // other coordinates are 300 times narrower.
    let registry = Registry::default().log_density_and_gradient("ledge", Parameter::vector("x", 45), |x, gradient| {
        let (squares, distance) = (x[1..].iter().map(|x| x * x).sum::<f64>(), 0.01f64.hypot(x[0] - 40.0));
        let precision = 1.0 + 1e5 / (1.0 + distance.powi(4));
        let peak = 20.0 * (38.0 - distance) - 6.0 - precision * squares / 2.0 + 22.0 * precision.ln();
        let ledge = -(x[0] * x[0] + squares) / 2.0;
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x * if peak > ledge { precision } else { 1.0 });
        if peak > ledge {
            let narrowing = -4e5 * distance.powi(3) / (1.0 + distance.powi(4)).powi(2);
            gradient[0] = (narrowing * (22.0 / precision - squares / 2.0) - 20.0) * (x[0] - 40.0) / distance;
        }
        peak.max(ledge)
    });
    let samplers = json!([{ "kind": { "sweep": ["auto", "nuts"] } }]);
    let study = json!({ "replicates": 3, "draws": 1000, "models": [{ "kind": "ledge" }], "samplers": samplers });
    let executed = execute(&registry, &study);
    require_pass(executed.row("auto"));
    assert!(executed.row("auto").ess_per_gradient > executed.row("nuts").ess_per_gradient);
}
