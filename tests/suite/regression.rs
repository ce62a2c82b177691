//! Regressions as a user meets them: answers against R, identities, shared data and other tools' spellings.

use std::path::Path;

use mcmcbench::Registry;
use mcmcbench::diagnostics::summarize;
use serde_json::{Value, json};

use crate::library::{draws, plan};
use crate::support::{Sandbox, project_file};

fn study(model: &Value) -> Value {
    json!({"replicates": 1, "models": [model], "samplers": [{"kind": "nuts"}]})
}

/// Requires each mean to lie within a quarter of R's standard error of R's estimate, Monte Carlo error aside.
fn assert_agrees(model: &Value, expected: &[(&str, f64, f64)]) {
    let draws = draws(&plan(&Registry::default(), &study(model)), 0);
    for &(name, estimate, error) in expected {
        let summary = summarize(&draws.variable(draws.names().iter().position(|other| other == name).unwrap()));
        let is_close = (summary.mean - estimate).abs() < 0.25 * error + 4.5 * summary.mcse_mean;
        assert!(is_close && summary.ess_bulk > 400.0, "{model}, {name}: {} for {estimate} ± {error}", summary.mean);
    }
}

#[test]
fn default_priors_leave_the_answer_to_the_data() {
    let model = |file: &str, formula: &str, family: &str| {
        let data = project_file(&format!("tests/data/regression/{file}.csv"));
        json!({"kind": "regression", "data": data, "formula": formula, "family": family})
    };
    assert_agrees(
        &model("huron", "level ~ 0 + era", "gaussian"),
        &[("eraearly", 579.703, 0.160), ("eralate", 578.305, 0.160)],
    );
    assert_agrees(&model("mtcars", "mpg ~ disp + I(disp^2) + I(disp^3)", "gaussian"), &[("disp", -0.3372, 0.0553)]);
    let drivers = model("Seatbelts", "drivers ~ law + PetrolPrice + log(kms)", "negative_binomial");
    assert_agrees(&drivers, &[("dispersion", 54.80, 5.76)]);
}

#[test]
#[ignore = "needs R with MASS and jsonlite"]
fn default_priors_agree_with_r_on_its_own_data() {
    let sandbox = Sandbox::new();
    let mut script = std::process::Command::new("Rscript");
    script.arg(project_file("tests/data/regression/fits.R")).current_dir(sandbox.path(""));
    assert!(script.status().unwrap().success());
    for mut fit in serde_json::from_str::<Vec<Value>>(&sandbox.read("fits.json")).unwrap() {
        fit["model"]["data"] = json!(sandbox.path(fit["model"]["data"].as_str().unwrap()));
        let numbers = |key: &str| serde_json::from_value::<Vec<f64>>(fit[key].clone()).unwrap();
        let (estimates, errors) = (numbers("estimates"), numbers("errors"));
        if fit["skewed"] == true {
            // Then R's estimate must be the posterior's mode.
            let mut slopes = estimates.clone();
            plan(&Registry::default(), &study(&fit["model"])).model(0).density().gradient(&estimates, &mut slopes);
            assert!(slopes.iter().zip(&errors).all(|(slope, error)| (slope * error).abs() < 1e-3), "{fit}: {slopes:?}");
        } else {
            let names = fit["names"].as_array().unwrap().iter().filter_map(Value::as_str).enumerate();
            let expected: Vec<_> = names.map(|(index, name)| (name, estimates[index], errors[index])).collect();
            assert_agrees(&fit["model"], &expected);
        }
    }
}

const FILE: &str = "y,x,g\n1.5,1,1.1\n2.25,2,1.10\n2.5,3,1.1\n4.75,4,1.10\n4,5,1.1\n7,6,1.10\n";

/// The id and the results of the one run of a `model`, given its `kind` and `file`.
fn outcome(kind: &str, file: &str, mut model: Value) -> Value {
    let sandbox = Sandbox::new();
    model["kind"] = json!(kind);
    if !file.is_empty() {
        model["data"] = json!(sandbox.write("data.csv", file));
    }
    let study = json!({"replicates": 1, "warmup": 20, "draws": 20, "models": [model], "samplers": [{"kind": "gibbs"}]});
    let summary = sandbox.run(&study, &[]);
    let run = &summary["runs"][0];
    let means = run["variables"].as_object().unwrap().values().map(|variable| variable["mean"].as_f64().unwrap());
    json!([run["id"].as_str().unwrap(), means.collect::<Vec<_>>()])
}

#[test]
fn what_changes_nothing_keeps_the_run_and_its_draws() {
    let run = |file: &str, model: &Value| outcome("regression", file, model.clone());
    let model = json!({"formula": "y ~ x + I(2 * x) + factor(g)"});
    let first = run(FILE, &model);
    for file in [
        format!("\u{feff}{}", FILE.replace('\n', "\r\n")),
        FILE.replace(',', ";").replace('.', ","),
        FILE.replace(',', "\t").replace("1.5", "1.50"),
        FILE.replace('\n', ",5\n").replacen(",5\n", ",unused\n", 1),
    ] {
        assert_eq!(run(&file, &model), first, "{file}");
    }
    let printed = json!({"intercept": "flat", "x": "flat", "I(2*x)": "normal(0, 1.35)", "sigma": "exponential(0.494)"});
    let spelled = json!({"formula": "y~1+x+I(2*x)+factor( g )", "family": "gaussian", "priors": printed});
    assert_eq!(run(FILE, &spelled), first);
    assert_eq!(run("", &json!({"simulate": {}})), run("", &json!({"simulate": {"n": 1000, "x": "uniform(-20,20.0)"}})));

    let changed = [
        run(&FILE.replace("2.25", "2.26"), &model),
        run(&FILE.replace("1.10", "1.3"), &model),
        run(FILE, &json!({"formula": "y ~ factor(g) + x + I(2 * x)"})),
        run(FILE, &json!({"formula": model["formula"], "priors": {"sigma": "exponential(0.4941)"}})),
    ];
    assert!(changed.iter().all(|other| other[0] != first[0]), "{changed:?}");
    let [centered, not] = [true, false].map(|form| run(FILE, &json!({"formula": "y ~ (1 | g)", "centered": form})));
    assert_ne!(centered[0], not[0]);

    let prior = json!({"mu0": 3.5, "kappa0": 1, "nu0": 1, "sigma2_0": 3.5});
    let from_file = outcome("normal", &FILE.replace('\n', "\r\n"), json!({"column": "x"}));
    assert_eq!(from_file, outcome("normal", "", json!({"y": [1, 2, 3, 4, 5, 6], "prior": prior})));
}

/// The most memory, in kB, that planning a `model` takes.
fn peak_of_plan(sandbox: &Sandbox, model: &Value) -> f64 {
    sandbox.write("study.json", study(model).to_string());
    let mut child = sandbox.command(&["plan", "study.json"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let (status, mut peak) = (Path::new("/proc").join(child.id().to_string()).join("status"), 0.0);
    while child.try_wait().unwrap().is_none() {
        let text = std::fs::read_to_string(&status).unwrap_or_default();
        let line = text.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = line.and_then(|line| line.split_whitespace().next()?.parse().ok()).unwrap_or(peak);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{model}");
    peak
}

#[test]
#[cfg(target_os = "linux")]
fn a_sweep_over_priors_shares_its_data() {
    let sandbox = Sandbox::new();
    let rows = (0..100_000).map(|row| format!("{},{},{}\n", row % 7 / 4, row % 13, row % 5));
    sandbox.write("data.csv", format!("y,x,g\n{}", String::from_iter(rows)));
    let sweep = json!({"sweep": (1..=100).map(|sd| format!("normal(0, {sd})")).collect::<Vec<_>>()});
    let regression = |family| json!({"kind": "regression", "data": "data.csv", "formula": "y ~ x + (1 | g)", "family": family, "priors": {"x": sweep}});
    let mut models =
        ["gaussian", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial"].map(regression).to_vec();
    let prior = json!({"mu0": {"sweep": Vec::from_iter(0..100)}});
    models.push(json!({"kind": "normal", "data": "data.csv", "column": "x", "prior": prior}));
    for model in models {
        // A copy of even one column for each prior would take 80 MB.
        let peak = peak_of_plan(&sandbox, &model);
        assert!((1.0..70_000.0).contains(&peak), "{peak} kB for {}", model["family"]);
    }
}

#[test]
fn other_tools_spellings_get_ours() {
    let sandbox = Sandbox::new();
    for (model, sampler, words) in [
        (json!({"family": "negbinomial"}), json!({}), "did you mean `negative_binomial`?"),
        (json!({"family": "normal"}), json!({}), "did you mean `gaussian`?"),
        (json!({"family": "poison"}), json!({}), "did you mean `poisson`?"),
        (json!({"priors": {"b": "normal(0, 1)"}}), json!({}), "did you mean `coefficients`?"),
        (json!({"priors": {"sigma": "InverseGamma(1, 1)"}}), json!({}), "did you mean `inv_gamma(shape, scale)`?"),
        (json!({"weights": "w"}), json!({}), "does not support `weights`; write the model in brms"),
        (json!({}), json!({"adapt_delta": 0.9}), "did you mean `target_accept`?"),
        (json!({}), json!({"max_treedepth": 12}), "did you mean `max_depth`?"),
        (json!({}), json!({"iter_sampling": 12}), "did you mean `draws`?"),
        (json!({}), json!({"metric": "diag_e"}), "did you mean `diag`?"),
        (json!({}), json!({"kind": "gibbs", "adapt_delta": 0.9}), "unknown key `adapt_delta`; use one of"),
    ] {
        let mut study = study(&json!({"kind": "regression", "simulate": {}}));
        for (list, keys) in [("models", model), ("samplers", sampler)] {
            study[list][0].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        }
        sandbox.write("study.json", study.to_string());
        sandbox.call(&["plan", "study.json"]).expect_refusal(&[words]);
    }
}
