//! Suites in posteriordb's layout, and engines that are missing, untested or crash. A mock stands in for stanli.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use mcmcbench::random::{Random, Seed};
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, project_file};

/// Builds the mock at `name`, with this number of stanli's `interface` and this `minor` version of BridgeStan.
fn mock(sandbox: &Sandbox, name: &str, interface: u32, minor: u32) -> PathBuf {
    let (library, mut cc) = (sandbox.write(name, ""), Command::new("cc"));
    cc.args(["-shared", "-fPIC", &format!("-DINTERFACE={interface}"), &format!("-DMINOR={minor}"), "-o"]).arg(&library);
    Finished::from(cc.arg(project_file("tests/data/stan/mock.c")).output().unwrap()).expect(0);
    library
}

fn write_zipped(sandbox: &Sandbox, name: &str, contents: &Value) {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file(name.rsplit('/').next().unwrap(), zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(contents.to_string().as_bytes()).unwrap();
    sandbox.write(&format!("{name}.zip"), archive.finish().unwrap().into_inner());
}

/// Adds a posterior to the checkout `db`. Its reference, if it has one, is a normal `x` with this mean and sd 1.
pub fn add_posterior(sandbox: &Sandbox, name: &str, program: &str, data: &Value, reference: Option<f64>) {
    let root = "db/posterior_database";
    let posterior =
        json!({ "model_name": name, "data_name": name, "reference_posterior_name": reference.map(|_| name) });
    sandbox.write(&format!("{root}/posteriors/{name}.json"), posterior.to_string());
    sandbox.write(&format!("{root}/models/stan/{name}.stan"), program);
    write_zipped(sandbox, &format!("{root}/data/data/{name}.json"), data);
    if let Some(mean) = reference {
        let mut random = Random::new(Seed::new(1), 0);
        let chains = [(); 4].map(|()| json!({ "x": Vec::from_iter((0..1000).map(|_| mean + random.normal())) }));
        write_zipped(sandbox, &format!("{root}/reference_posteriors/draws/draws/{name}.json"), &json!(chains));
    }
}

/// A sandbox with the mock, and with a posterior of each of these names and programs.
fn checkout(posteriors: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    mock(&sandbox, "mock.so", 2, 9);
    posteriors.iter().for_each(|(name, program)| add_posterior(&sandbox, name, program, &json!({}), None));
    sandbox
}

/// A command on two replicates of `nuts` on `model`, that finds no engine but the mock.
fn command(sandbox: &Sandbox, arguments: &[&str], model: Value) -> Command {
    let study = json!({ "replicates": 2, "draws": 1000, "models": [model], "samplers": [{ "kind": "nuts" }] });
    sandbox.write("study.json", study.to_string());
    let mut command = sandbox.command(arguments);
    command.env_clear().env("HOME", sandbox.path("")).env("PATH", sandbox.path("")).env("STANLI", "mock.so");
    command
}

fn finish(command: &mut Command) -> Finished {
    command.output().unwrap().into()
}

fn named(names: Value) -> Value {
    json!({ "kind": "posteriordb", "path": "db", "posterior_name": names })
}

/// One `key` of each run.
fn each(summary: &Value, key: &str) -> Vec<String> {
    summary["runs"].as_array().unwrap().iter().map(|run| run[key].as_str().unwrap().into()).collect()
}

#[test]
fn names_and_globs_select_posteriors_and_a_plan_loads_none() {
    let sandbox = checkout(&[("a-one", ""), ("a-two", " "), ("b-one", "  ")]);
    let call = |verb, model| finish(command(&sandbox, &[verb, "--json"], model).env("MOCK_LOG", "log"));
    let mut models = each(&call("plan", named(json!(["b-one", "*-one"]))).expect(0).json(), "model");
    models.sort();
    assert_eq!(models, ["a-one", "a-one", "b-one", "b-one"]);
    call("plan", named(json!("a-twoo"))).expect_refusal(&["posterior_name", "did you mean `a-two`"]);
    call("plan", named(json!([]))).expect_refusal(&["posterior_name", "empty"]);
    let without_path = json!({ "kind": "posteriordb", "posterior_name": "a-*" });
    call("plan", without_path.clone()).expect_refusal(&["POSTERIORDB"]);
    assert!(!sandbox.path("log").exists());

    let [ran, planned] = ["run", "plan"].map(|verb| {
        let summary = finish(command(&sandbox, &[verb, "--json"], without_path.clone()).env("POSTERIORDB", "db"));
        std::collections::BTreeSet::from_iter(each(&summary.expect(0).json(), "id"))
    });
    assert!(ran.len() == 4 && ran == planned);
}

#[test]
fn reference_draws_decide_the_verdict() {
    let sandbox = checkout(&[]);
    add_posterior(&sandbox, "right", "", &json!({}), Some(0.0));
    add_posterior(&sandbox, "shifted", "", &json!({}), Some(0.5));
    add_posterior(&sandbox, "torn", "", &json!({}), Some(0.0));
    sandbox.write("db/posterior_database/reference_posteriors/draws/draws/torn.json.zip", "no archive");
    let summary = finish(&mut command(&sandbox, &["run", "--json"], named(json!("*")))).expect(0).json();
    let rows = [0, 1, 2].map(|model| &summary["rankings"][model]["settings"][0]);
    assert_eq!(rows.map(|row| row["cause"].as_str()), [None, Some("wrong"), None]);
    assert_eq!(rows.map(|row| row["checked"].to_string().contains("reference")), [true, true, false]);
    assert!(summary.to_string().contains("its reference draws are not used"));
}

#[test]
fn a_suite_is_loaded_one_model_at_a_time_and_shown_by_setting() {
    let sandbox = checkout(&["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| (name, name)));
    let mut run = command(&sandbox, &["run", "--threads=1", "--out=out"], named(json!("*")));
    let text = finish(run.env("MOCK_LOG", "log")).expect(0).stdout;
    let log = sandbox.read("log");
    let alive = log.chars().scan(0, |alive, mark| {
        *alive += if mark == '+' { 1 } else { -1 };
        Some(*alive)
    });
    assert!(alive.max() == Some(1) && log.matches('+').count() <= 8 * 3, "{log}");
    assert!(text.starts_with("8 models on stanli build") && text.contains('█') && !text.contains("R-hat  "), "{text}");
    let page = sandbox.read("out/report.html");
    assert!(page.find("id=\"overall-table\"").unwrap() < page.find("<article>").unwrap());
}

#[test]
fn a_model_that_crashes_or_does_not_load_fails_alone() {
    let programs = ["", "crash on load", "fault later", "unsupported", "abort later", "lost data", " "];
    let sandbox = checkout(&Vec::from_iter(["a", "b", "c", "d", "e", "f", "g"].into_iter().zip(programs)));
    std::fs::remove_file(sandbox.path("db/posterior_database/data/data/f.json.zip")).unwrap();
    for arguments in [&["run", "--json"][..], &["run", "--json", "--fresh"], &["run", "--json"]] {
        let summary = finish(&mut command(&sandbox, arguments, named(json!("*")))).expect(1).json();
        assert_eq!(each(&summary, "status").len(), 14);
        for run in summary["runs"].as_array().unwrap() {
            let (status, words) = match run["model"].as_str().unwrap() {
                "a" | "g" => ("done", ""),
                "d" => ("failed", "stanli cannot take the program: unsupported type"),
                "f" => ("failed", "f.json.zip"),
                _ => ("failed", "crashed"),
            };
            assert!(run["status"] == status && run["reasons"].to_string().contains(words), "{run}");
        }
    }
}

#[test]
fn an_engine_that_is_missing_or_untested_gets_a_message() {
    let sandbox = checkout(&[("a", "")]);
    sandbox.write("a.stan", "");
    for model in [json!({ "kind": "stan", "program": "a.stan" }), named(json!("a"))] {
        let mut run = command(&sandbox, &["run"], model);
        finish(run.env_remove("STANLI")).expect_refusal(&["neither stanli nor CmdStan", "pip install stanli"]);
        finish(run.env("STANLI", "absent.so")).expect_refusal(&["absent.so", "set STANLI"]);
        finish(run.env("STANLI", mock(&sandbox, "next.so", 3, 9))).expect_refusal(&["interface 3", "not tested"]);
        sandbox.write("stanli/__init__.py", "__version__ = \"0.9.1\"\n");
        let old = mock(&sandbox, "stanli/_bin/libstanli.so", 2, 9);
        finish(run.env("STANLI", old)).expect_refusal(&["stanli 0.9.1 is not tested", "pip install stanli"]);
    }
    let old = json!({ "kind": "stan", "library": mock(&sandbox, "old.so", 2, 6) });
    finish(&mut command(&sandbox, &["run"], old)).expect_refusal(&["BridgeStan 2.6", "2.7 or later"]);
    sandbox.write("cmdstan/bin/stanc", "");
    sandbox.write("cmdstan/makefile", "CMDSTAN_VERSION := 2.31.0");
    let mut run = command(&sandbox, &["run"], json!({ "kind": "stan", "program": "a.stan", "engine": "cmdstan" }));
    finish(run.env("CMDSTAN", "cmdstan")).expect_refusal(&["2.31.0", "2.32 or later"]);
}

#[test]
fn another_build_of_the_engine_makes_runs_stale_and_keeps_their_seeds() {
    let sandbox = checkout(&[("a", "")]);
    let [first, second] = [sandbox.path("mock.so"), mock(&sandbox, "other.so", 2, 8)].map(|stanli| {
        finish(command(&sandbox, &["run", "--json"], named(json!("a"))).env("STANLI", stanli)).expect(0).json()
    });
    assert_ne!(each(&first, "id"), each(&second, "id"));
    assert!(first["runs"][0]["variables"]["x"].is_object());
    assert_eq!(first["runs"][0]["variables"], second["runs"][0]["variables"]);
}

#[test]
fn a_built_in_targets_data_are_its_options() {
    let models = [
        json!({ "kind": "banana", "dimension": 3, "scale": 2.0, "curvature": 0.1 }),
        json!({ "kind": "funnel", "dimension": 4, "scale": 1.5 }),
        json!({ "kind": "student_t", "dimension": 2, "df": 7.0 }),
        json!({ "kind": "gaussian", "scales": [1.0, 3.0], "correlation": 0.5, "structure": "autoregressive" }),
        json!({ "kind": "mixture", "dimension": 3, "modes": [{ "weight": 1.0, "mean": 2.0, "sd": 3.0 }] }),
    ];
    let plan =
        crate::library::plan(&Default::default(), &json!({ "models": models, "samplers": [{ "kind": "nuts" }] }));
    for (index, options) in models.iter().enumerate() {
        let data: Value = serde_json::from_str(&plan.model(index).data()).unwrap();
        assert!(options.as_object().unwrap().iter().all(|(key, value)| key == "kind" || data[key] == *value), "{data}");
    }
}
