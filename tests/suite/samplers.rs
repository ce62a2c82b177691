//! The one test that every sampler passes, and how samplers behave on bad targets.

use mcmcbench::model::{Chain, Parameter, Transition};
use mcmcbench::study::NoOptions;
use mcmcbench::{Registry, store::Status, verdict::Verdict};
use serde_json::{Value, json};

use crate::library::{draws, execute, plan, worst_z};

/// Every general sampler in every form.
fn all_samplers() -> Value {
    let metrics = json!({ "sweep": ["unit", "diag", "dense", "low_rank"] });
    let adaptations = json!({ "sweep": ["gradient", "stan"] });
    json!([
        { "kind": "metropolis", "scale": 0.7, "thin": 10, "space": { "sweep": ["unconstrained", "constrained"] } },
        { "kind": "adaptive_metropolis", "thin": 10, "metric": { "sweep": ["unit", "diag", "dense"] } },
        { "kind": "slice" },
        { "kind": "slice", "adapt": false, "width": 0.7, "max_steps": 3, "thin": 3 },
        { "kind": "mala", "thin": 4, "metric": metrics },
        { "kind": "hmc", "metric": metrics, "adaptation": adaptations },
        { "kind": "nuts", "metric": metrics, "adaptation": adaptations },
        { "name": "shallow", "kind": "nuts", "max_depth": 2, "step_size": 0.3, "thin": 3 },
        { "kind": "auto" },
        { "kind": "walnuts" },
        { "name": "coarse", "kind": "walnuts", "step_size": 2.5, "max_error": 0.5, "max_halvings": 5, "thin": 2 },
        { "kind": "mams", "metric": { "sweep": ["diag", "low_rank"] } },
        { "name": "mclmc", "kind": "mams", "adjusted": false, "energy_variance": 1e-6 },
        { "kind": "tempering" },
        { "kind": "ensemble", "move": { "sweep": ["stretch", "differential_evolution", "mixed"] } },
    ])
}

/// A correlated pair, a gamma(4, 2), a beta(2, 3) on (1, 3), and a reflected gamma(3, 1): every kind of support.
fn with_supports(registry: Registry) -> Registry {
    let parameters = vec![
        Parameter::real("a"),
        Parameter::real("b"),
        Parameter::positive("gamma"),
        Parameter::bounded("beta", 1.0, 3.0),
        Parameter::bounded("below", f64::NEG_INFINITY, 1.0),
    ];
    registry.log_density_and_gradient("supports", parameters, |p, gradient| {
        let (a, residual) = (p[0] - 1.0, p[1] - p[0]);
        gradient.copy_from_slice(&[
            residual - a,
            -residual,
            3.0 / p[2] - 2.0,
            1.0 / (p[3] - 1.0) - 2.0 / (3.0 - p[3]),
            1.0 - 2.0 / (1.0 - p[4]),
        ]);
        let bounded =
            3.0 * p[2].ln() - 2.0 * p[2] + (p[3] - 1.0).ln() + 2.0 * (3.0 - p[3]).ln() + 2.0 * (1.0 - p[4]).ln() + p[4];
        bounded - (a * a + residual * residual) / 2.0
    })
}

/// Adds a sampler that flatters every proposal a little.
fn with_biased(registry: Registry) -> Registry {
    let biased = |_: &NoOptions, _: &mut Chain| {
        |chain: &mut Chain| {
            let proposal: Vec<f64> = chain.position.iter().map(|value| value + 0.7 * chain.random.normal()).collect();
            let log_ratio = chain.target.log_density(&proposal) - chain.target.log_density(&chain.position);
            let transition = Transition::metropolis(log_ratio + 0.2, &mut chain.random);
            if transition.moved {
                chain.position = proposal;
            }
            transition
        }
    };
    registry.kernel("biased", biased)
}

fn all_and_biased() -> Value {
    let mut samplers = all_samplers();
    samplers.as_array_mut().unwrap().push(json!({ "kind": "biased", "thin": 10 }));
    samplers
}

#[test]
fn every_sampler_passes_the_joint_and_score_checks_and_a_biased_one_does_not() {
    let models = json!([{ "kind": "banana", "dimension": 3, "scale": 1, "curvature": 0.3 }]);
    let study = json!({ "replicates": 2, "draws": 5000, "models": models, "samplers": all_and_biased() });
    let executed = execute(&with_biased(Registry::default()), &study);
    for row in executed.rows() {
        let is_wrong = row.reasons.iter().any(|reason| reason.contains("wrong"));
        assert_eq!(is_wrong, row.setting == "biased", "{}: {:?}", row.setting, row.reasons);
        assert!(row.min_ess > 400.0, "{} is too short to be checked", row.setting);
    }
}

#[test]
fn every_sampler_conforms_and_a_biased_one_does_not() {
    let samplers = all_and_biased();
    let study = json!({ "replicates": 1, "draws": 10_000, "models": [{ "kind": "supports" }], "samplers": samplers });
    let plan = plan(&with_biased(with_supports(Registry::default())), &study);
    let expected = [(1.0, 1.0), (1.0, 2f64.sqrt()), (2.0, 1.0), (1.8, 0.4), (-2.0, 3f64.sqrt())];
    for (run, setting) in plan.manifest().settings.iter().enumerate() {
        let z = worst_z(&draws(&plan, run), |variable| expected[variable]);
        // Of 420 honest z-scores, one is over 4.5 in one study of 350.
        assert_eq!(z > 4.5, setting.label == "biased", "{}: z = {z}", setting.label);
    }
}

#[test]
fn gibbs_and_exact_conform_on_their_models() {
    let line = json!({ "kind": "regression", "data": "data/line.csv", "formula": "y ~ x" });
    let samplers = json!([{ "kind": "gibbs" }, { "kind": "exact" }, { "kind": "nuts" }]);
    let study = json!({ "replicates": 1, "draws": 10_000, "models": [{ "kind": "normal", "y": [1, 2, 4, 3, 0, 2, 5, 1, 2, 2, 3, 4] }, line], "samplers": samplers });
    let plan = plan(&Registry::default(), &study);
    for (index, run) in plan.runs().iter().enumerate() {
        assert!(
            worst_z(&draws(&plan, index), |variable| plan.model(run.model).marginal(variable).unwrap().moments()) < 4.5,
            "{run:?}"
        );
    }
}

#[test]
fn warm_up_reaches_the_acceptance_that_is_asked_for() {
    let samplers = json!([{ "kind": { "sweep": ["nuts", "hmc", "mala", "adaptive_metropolis"] }, "target_accept": { "sweep": [0.6, 0.9] } }]);
    let executed = execute(
        &Registry::default(),
        &json!({ "replicates": 1, "models": [{ "kind": "gaussian" }], "samplers": samplers }),
    );
    for row in executed.rows() {
        let asked = if row.setting.ends_with("0.6") { 0.6 } else { 0.9 };
        let found = row.accept_prob;
        // Each chain's step is tuned on 200 probabilities, whose sd is at most that of a coin.
        assert!((found - asked).abs() < 4.0 * (asked * (1.0 - asked) / 800.0f64).sqrt(), "{}: {found}", row.setting);
    }
}

#[test]
fn the_default_metric_undoes_bad_scales_and_correlations() {
    let models = json!([{ "kind": "gaussian", "dimension": { "sweep": [5, 30] }, "scale_ratio": 1e6, "correlation": 0.99 }, { "name": "standard", "kind": "gaussian", "dimension": 30 }]);
    let executed =
        execute(&Registry::default(), &json!({ "replicates": 2, "models": models, "samplers": [{ "kind": "nuts" }] }));
    let efficiency: Vec<f64> = executed.rows().map(|row| row.ess_per_gradient.unwrap()).collect();
    assert!(
        executed.comparison.all_pass() && efficiency.iter().all(|&own| own > efficiency[2] / 2.0),
        "{efficiency:?}"
    );
}

#[test]
fn improper_posteriors_fail_and_nan_is_a_rejection() {
    let registry = Registry::default()
        .log_density_and_gradient("flat", Parameter::vector("x", 2), |x, gradient| {
            gradient.copy_from_slice(&[-x[0], 0.0]);
            -x[0] * x[0] / 2.0
        })
        .log_density_and_gradient("slope", Parameter::vector("x", 1), |x, gradient| {
            gradient[0] = 1.0;
            x[0]
        })
        .log_density_and_gradient("half", Parameter::vector("x", 1), |x, gradient| {
            gradient[0] = -x[0];
            0.0 * x[0].sqrt() - x[0] * x[0] / 2.0
        })
        .log_density("nowhere", Parameter::vector("x", 1), |_| f64::NAN);
    let kinds = ["auto", "nuts", "walnuts", "hmc", "mala", "slice", "adaptive_metropolis", "metropolis", "ensemble"];
    let samplers = json!([{ "kind": { "sweep": kinds } }]);
    let study = |kinds: Value, draws| json!({ "replicates": 1, "warmup": 300, "draws": draws, "models": [{ "kind": { "sweep": kinds } }], "samplers": samplers });
    for row in execute(&registry, &study(json!(["flat", "slope"]), 300)).rows() {
        assert_eq!((row.status, row.verdict), (Some(Status::Done), Some(Verdict::Fail)), "{}", row.setting);
    }
    let nowhere = execute(&registry, &study(json!(["nowhere"]), 300));
    assert!(nowhere.row("slice").advice.as_ref().unwrap().contains("not finite at any"));
    assert_eq!(nowhere.row("nuts").reasons, ["the model has no gradient"]);

    let half = plan(&registry, &study(json!(["half"]), 10_000));
    let mean = (2.0 / std::f64::consts::PI).sqrt();
    for run in 0..half.runs().len() {
        assert!(worst_z(&draws(&half, run), |_| (mean, (1.0 - mean * mean).sqrt())) < 4.5, "{run}");
    }
}

#[test]
#[ignore = "needs the posteriordb references in MCMCBENCH_SHARED"]
fn default_nuts_matches_every_posteriordb_reference() {
    let shared = std::path::absolute(std::env::var("MCMCBENCH_SHARED").unwrap()).unwrap();
    let folders = std::fs::read_dir(shared.join("posteriordb"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let model = |folder: std::path::PathBuf| {
        let mut model = std::fs::read_to_string(folder.join("model.json")).map_or(
            json!({ "kind": "eight_schools", "centered": false }),
            |text| {
                let mut model: Value = serde_json::from_str(&text).unwrap();
                model["data"] = json!(folder.join("data.csv"));
                model
            },
        );
        (model["name"], model["reference"]) =
            (json!(folder.file_name().unwrap().to_str()), json!(folder.join("reference.json")));
        model
    };
    let executed = execute(
        &Registry::default(),
        &json!({ "models": folders.map(model).collect::<Vec<_>>(), "samplers": [{ "kind": "nuts" }] }),
    );
    assert_eq!(executed.rows().count(), 11);
    for (model, row) in executed.results.manifest.models.iter().zip(executed.rows()) {
        assert_eq!(model.known, model.variables);
        assert!(
            row.rhat < 1.01
                && row.reasons.iter().all(|reason| model.kind == "eight_schools" && reason.starts_with("divergences")),
            "{}: {:?}",
            model.label,
            row.reasons
        );
        assert_ne!(row.verdict, Some(Verdict::Fail));
    }
}
