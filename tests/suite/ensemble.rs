//! Samplers that take all of a run's chains at once, and walkers that are judged as an ensemble.

use mcmcbench::{Registry, verdict::Verdict};
use serde_json::{Value, json};

use crate::library::execute;
use crate::support::Sandbox;

/// Writes standard normal draws of two variables, step after step, of which all chains share the part `shared`.
fn program(label: &str, shared: f64) -> Value {
    let script = format!(
        r#"awk -v chains={{chains}} -v draws={{draws}} -v seed={{seed}} '
        function normal() {{ return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }}
        function draw(common) {{ return sqrt({shared}) * common + sqrt(1 - {shared}) * normal() }}
        BEGIN {{ srand(seed); print "{label},x[1],x[2]"
            for (i = 0; i < draws; i++) {{ a = normal(); b = normal()
                for (c = 1; c <= chains; c++) print c "," draw(a) "," draw(b) }} }}' > {{output}}
        cp {{init}} init.json; echo >> calls; echo '{{"density_evaluations": 1000003}}' > {{stats}}"#
    );
    json!(["sh", "-c", script])
}

fn study(sampler: Value) -> Value {
    let model = json!({ "kind": "gaussian", "dimension": 2, "correlation": 0 });
    json!({ "chains": 9, "draws": 4000, "replicates": 4, "models": [model], "samplers": [sampler] })
}

fn runs(sandbox: &Sandbox, sampler: Value) -> Vec<Value> {
    sandbox.write("study.json", study(sampler).to_string());
    sandbox.call(&["run", "study.json", "--json"]).json()["runs"].as_array().unwrap().clone()
}

#[test]
fn one_process_writes_all_chains_and_its_costs_count_once() {
    let sandbox = Sandbox::new();
    let runs =
        runs(&sandbox, json!({ "kind": "command", "command": program("chain", 0.0), "chains_per_process": "all" }));
    assert_eq!(sandbox.read("calls").lines().count(), 4);
    let starts: Vec<Value> = serde_json::from_str(&sandbox.read("init.json")).unwrap();
    assert!(starts.len() == 9 && starts[0]["x[1]"] != starts[1]["x[1]"]);
    for run in runs {
        assert_eq!((&run["verdict"], &run["evaluations"]["density"]), (&json!("pass"), &json!(1000003)), "{run}");
    }
}

#[test]
fn dependent_walkers_get_the_ess_of_their_average() {
    let runs = runs(&Sandbox::new(), json!({ "kind": "command", "command": program("walker", 0.5), "ensemble": true }));
    let figures = |key: &str| {
        Vec::from_iter(runs.iter().flat_map(|run| ["x[1]", "x[2]"].map(|x| run["variables"][x][key].as_f64().unwrap())))
    };
    // Nine walkers with a correlation of 0.5 are worth 9/5 draws, and their squares, with 0.25, are worth 3.
    for (key, worth) in [("ess_bulk", 1.8), ("ess_sd", 3.0)] {
        let time = figures(key).iter().map(|ess| 4000.0 * worth / ess).sum::<f64>() / 8.0;
        // Each of the eight variances has 31 degrees of freedom.
        assert!((time - 1.0).abs() < 4.0 * (2.0 / 248f64).sqrt(), "{key}: {time}");
    }
    assert!(runs.iter().all(|run| run["verdict"] == "pass"), "{runs:?}");
}

#[test]
fn diagnose_gives_walkers_the_ess_that_their_run_had() {
    let sandbox = Sandbox::new();
    let mut study = study(json!({ "kind": "command", "command": program("walker", 0.5), "ensemble": true }));
    study["replicates"] = json!(1);
    let script = study["samplers"][0]["command"][2].as_str().unwrap();
    study["samplers"][0]["command"][2] = json!(format!("{script}; cp {{output}} walkers.csv"));
    let of_run = &sandbox.run(&study, &[])["runs"][0]["variables"]["x[1]"];
    sandbox.write("chains.csv", sandbox.read("walkers.csv").replace("walker", "chain"));
    let diagnosed = |arguments: &[&str]| {
        sandbox.call(&[&["diagnose", "--json"], arguments].concat()).expect(0).json()["variables"]["x[1]"].take()
    };
    for arguments in [&["walkers.csv"][..], &["walkers.csv", "--chain", "walker"], &["chains.csv", "--ensemble"]] {
        let found = diagnosed(arguments);
        for key in ["ess_bulk", "ess_tail", "ess_sd", "mcse_mean", "mcse_sd"] {
            let ratio = found[key].as_f64().unwrap() / of_run[key].as_f64().unwrap();
            assert!((ratio - 1.0).abs() < 1e-9, "{key} of {arguments:?}: {ratio}");
        }
    }
    // Independent chains would be worth five times as much.
    assert!(diagnosed(&["chains.csv"])["ess_bulk"].as_f64().unwrap() > 2.5 * of_run["ess_bulk"].as_f64().unwrap());
}

#[test]
fn walkers_and_missing_chains_are_refused_with_the_cause() {
    let reason = |sampler| runs(&Sandbox::new(), sampler)[0].to_string();
    let undeclared =
        reason(json!({ "kind": "command", "command": program("walker", 0.5), "chains_per_process": "all" }));
    assert!(undeclared.contains("wrote walkers"), "{undeclared}");
    let few =
        json!({ "kind": "command", "command": program("chain", 0.0), "ensemble": true, "params": { "chains": 3 } });
    assert!(reason(few).contains("wrote 3 of 9 chains"));
}

#[test]
fn the_ensemble_passes_with_no_other_key_even_from_one_start() {
    let models = json!([{ "kind": "gaussian", "dimension": 8, "correlation": 0.9, "scale_ratio": 100 }]);
    let samplers = json!([{ "kind": "ensemble" }, { "name": "ball", "kind": "ensemble", "init": { "x[1]": 0.5 } }]);
    let executed = execute(&Registry::default(), &json!({ "replicates": 2, "models": models, "samplers": samplers }));
    let manifest = &executed.results.manifest;
    assert_eq!(manifest.chains(&manifest.pairs[0]), 32);
    executed.rows().for_each(|row| assert_eq!(row.verdict, Some(Verdict::Pass), "{:?}", row.reasons));
}

#[test]
fn an_ensembles_standard_errors_are_its_errors() {
    let sandbox = Sandbox::new();
    let study = json!({ "replicates": 50, "draws": 3000, "models": [{ "kind": "gaussian", "dimension": 4, "correlation": 0 }],
        "samplers": [{ "kind": "ensemble", "move": { "sweep": ["stretch", "differential_evolution"] } }] });
    sandbox.write("study.json", study.to_string());
    let summary = sandbox.call(&["run", "study.json", "--json"]).json();
    for setting in ["stretch", "differential_evolution"] {
        let runs = summary["runs"].as_array().unwrap().iter().filter(|run| run["sampler"]["move"] == setting);
        let variables = Vec::from_iter(runs.flat_map(|run| run["variables"].as_object().unwrap().values()));
        for (key, error, truth) in [("mean", "mcse_mean", 0.0), ("sd", "mcse_sd", 1.0)] {
            let z = |variable: &&Value| (variable[key].as_f64().unwrap() - truth) / variable[error].as_f64().unwrap();
            let squares = variables.iter().map(z).map(|z| z * z).sum::<f64>() / 200.0;
            assert!((squares - 1.0).abs() < 4.0 * (2.0 / 200f64).sqrt(), "{key} by {setting}: {squares}");
        }
    }
}
