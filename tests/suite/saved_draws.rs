//! The draws that a run saves tell `diagnose`, ArviZ and stansummary what the run found.

use mcmcbench::formats::read_draws;
use serde_json::{Value, json};

use crate::diagnose::{assert_matches, diagnose};
use crate::interchange::{arviz1_python, python, succeed};
use crate::support::{Sandbox, project_file};

/// A sampler that diverges on the funnel, and has trees cut off.
fn troubled() -> Value {
    json!({ "kind": "nuts", "target_accept": 0.4, "max_depth": 3 })
}

/// Runs `sampler` on the funnel, and gives the run and its files.
fn saved(sandbox: &Sandbox, sampler: &Value, options: &[&str]) -> (Value, Vec<String>) {
    let models = json!([{ "kind": "funnel", "dimension": 3 }]);
    let study = json!({ "replicates": 1, "draws": 300, "warmup": 100, "models": models, "samplers": [sampler] });
    let run = sandbox.run(&study, options)["runs"][0].take();
    let entries = std::fs::read_dir(sandbox.path("out/draws")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path().display().to_string()).collect();
    files.sort();
    (run, files)
}

fn assert_has_variables(run: &Value, found: &Value, context: &str) {
    for (name, statistics) in run["variables"].as_object().unwrap() {
        let keys = ["mean", "sd", "rhat", "ess_bulk"].map(|key| (key, statistics[key].clone()));
        assert_matches(&found["variables"][name], &Value::from_iter(keys), context);
    }
}

#[test]
fn diagnose_agrees_with_the_run_in_every_format() {
    for format in ["csv", "stan", "parquet"] {
        for flag in ["--save-draws", "--save-warmup"] {
            let sandbox = Sandbox::new();
            let (run, files) = saved(&sandbox, &troubled(), &[flag, "--draws-format", format]);
            let found = diagnose(&files, &["--json"]).expect(0);
            assert_eq!(found.stderr.contains("dropped 101 rows"), flag == "--save-warmup");
            let (found, context) = (found.json(), format!("{format} {flag}"));
            assert_has_variables(&run, &found, &context);
            for key in ["divergences", "saturated_trees"] {
                assert!(run[key].as_u64().unwrap() > 0 && found["sampler"][key] == run[key], "{context}: {key}");
            }
            let e_bfmi = found["sampler"]["e_bfmi"].as_array().unwrap().iter().filter_map(Value::as_f64);
            assert!((e_bfmi.fold(f64::MAX, f64::min) - run["e_bfmi"].as_f64().unwrap()).abs() < 1e-12, "{context}");
        }
    }
}

#[test]
fn the_saved_log_density_is_the_models_and_saving_changes_no_draw_or_count() {
    // Long enough that the positions are evaluated in several batches.
    let lengths = [json!({ "draws": 30_000 }), json!({ "thin": 3 }), json!({ "warmup": 0 })];
    for (kind, mut sampler) in ["metropolis", "nuts", "exact"].into_iter().zip(lengths) {
        sampler["kind"] = kind.into();
        let models = json!([{ "kind": "gaussian", "dimension": 3 }]);
        let study = json!({ "replicates": 1, "chains": 2, "draws": 200, "models": models, "samplers": [sampler] });
        let sandbox = Sandbox::new();
        let [plain, saving] =
            [&[][..], &["--save-warmup"]].map(|options| sandbox.run(&study, options)["runs"][0].take());
        assert!(["variables", "evaluations"].iter().all(|key| plain[key] == saving[key] && !plain[key].is_null()));
        let file = std::fs::read_dir(sandbox.path("out/draws")).unwrap().next().unwrap().unwrap().path();
        let draws = read_draws(&[file]).unwrap().draws;
        assert_eq!(draws.names(), ["lp__", "x[1]", "x[2]", "x[3]"]);
        let (chain, mut row) = (&draws.chains()[1], [0.0; 4]);
        let mut constant = |draw| {
            chain.get_row(draw, &mut row);
            row[0] + row[1..].iter().map(|x| x * x / 2.0).sum::<f64>()
        };
        let first = constant(0);
        assert!((1..chain.rows()).all(|draw| (constant(draw) - first).abs() < 1e-9), "{kind}");
    }
}

#[test]
fn the_log_density_alone_does_not_turn_a_runs_pass_into_a_warning() {
    let study = json!({
        "replicates": 1, "draws": 1000, "models": [{ "kind": "gaussian", "dimension": 2 }], "samplers": [{ "kind": "nuts" }],
    });
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&study, &["--save-draws"])["runs"][0]["verdict"], "pass");
    let file = std::fs::read_dir(sandbox.path("out/draws")).unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(file).unwrap();
    let drifting = text.lines().enumerate().map(|(row, line)| {
        let mut cells = Vec::from_iter(line.split(',').map(String::from));
        cells[2] = if row == 0 { "lp__".into() } else { row.to_string() };
        cells.join(",") + "\n"
    });
    sandbox.write("drifting.csv", drifting.collect::<String>());
    sandbox.call(&["diagnose", "drifting.csv", "--strict"]).expect(0);
    sandbox.call(&["diagnose", "drifting.csv", "--strict", "--variables", "lp__"]).expect(1);
}

#[test]
fn thinning_hides_no_divergence() {
    let flags = |thin: usize| {
        let (sandbox, mut sampler) = (Sandbox::new(), troubled());
        (sampler["thin"], sampler["draws"]) = (thin.into(), (300 / thin).into());
        let text = std::fs::read_to_string(&saved(&sandbox, &sampler, &["--save-draws"]).1[0]).unwrap();
        let column = text.split(',').position(|name| name == "divergent__").unwrap();
        Vec::from_iter(text.lines().skip(1).map(|line| line.split(',').nth(column) == Some("1.0")))
    };
    let expected = Vec::from_iter(flags(1).chunks(3).map(|three| three.contains(&true)));
    assert!(expected.contains(&true) && flags(3) == expected);
}

#[test]
fn an_outside_programs_statistics_are_saved_too() {
    let sandbox = Sandbox::new();
    let rows = (0..300).map(|row| format!("{},{}\n", row * 37 % 101, u8::from(row % 100 == 5)));
    let written = sandbox.write("rows.csv", format!("x[1],diverging\n{}", rows.collect::<String>()));
    let study = json!({
        "replicates": 1, "chains": 2, "draws": 200, "models": [{ "kind": "gaussian", "dimension": 1 }],
        "samplers": [{ "kind": "command", "command": ["cp", written, "{output}"] }],
    });
    assert_eq!(sandbox.run(&study, &["--save-warmup"])["runs"][0]["divergences"], 4);
    let file = std::fs::read_dir(sandbox.path("out/draws")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(read_draws(&[file]).unwrap().records[1].hamiltonian.as_ref().unwrap().divergent_draws, [5, 105]);
}

#[test]
#[ignore = "needs CmdStan"]
fn stansummary_agrees_with_the_run() {
    for flag in ["--save-draws", "--save-warmup"] {
        let sandbox = Sandbox::new();
        let (run, files) = saved(&sandbox, &troubled(), &[flag, "--draws-format", "stan"]);
        let arguments =
            ["--sig_figs=12", "--csv_filename=summary.csv"].into_iter().chain(files.iter().map(String::as_str));
        succeed(
            &sandbox,
            &format!("{}/bin/stansummary", std::env::var("CMDSTAN").unwrap()),
            &Vec::from_iter(arguments),
        );
        let text = sandbox.read("summary.csv");
        let mean = |name: &str| {
            let row = text.lines().find_map(|line| line.strip_prefix(&format!("\"{name}\","))).unwrap();
            row.split(',').next().unwrap().parse::<f64>().unwrap()
        };
        assert_eq!((mean("divergent__") * 1200.0).round(), run["divergences"].as_f64().unwrap());
        for (name, statistics) in run["variables"].as_object().unwrap() {
            assert_matches(statistics, &json!({ "mean": mean(name) }), flag);
        }
    }
}

#[test]
#[ignore = "needs a Python with ArviZ 0.23 and one with ArviZ 1.x"]
fn either_arviz_agrees_with_the_run_by_the_manuals_recipes() {
    const REPORT: &str = r#"
import json
table = arviz.summary(fit, round_to="none").rename(columns={"r_hat": "rhat"})
print(json.dumps({
    "variables": table[["mean", "sd", "rhat", "ess_bulk"]].to_dict("index"),
    "divergences": int(fit.sample_stats["diverging"].sum()),
    "has": sorted({"energy", "lp"} & set(fit.sample_stats)),
}))
"#;
    let manual = std::fs::read_to_string(project_file("docs/diagnose.md")).unwrap();
    let recipe = manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap();
    let from_cmdstan = "import arviz\nfit = arviz.from_cmdstan(sys.argv[1:])";
    let cases = [(python(), "parquet", recipe), (arviz1_python(), "parquet", recipe), (python(), "stan", from_cmdstan)];
    for (python, format, load) in cases {
        let sandbox = Sandbox::new();
        let (run, files) = saved(&sandbox, &troubled(), &["--save-warmup", "--draws-format", format]);
        let script = format!("import sys\nfile = sys.argv[1]\n{load}{REPORT}");
        let arguments = Vec::from_iter(["-c", &script].into_iter().chain(files.iter().map(String::as_str)));
        let found = succeed(&sandbox, &python, &arguments).json();
        assert!(found["divergences"] == run["divergences"] && found["has"] == json!(["energy", "lp"]), "{found}");
        // ArviZ counts the elements of Stan's arrays from 0, so the variables are compared in order.
        let pairs =
            run["variables"].as_object().unwrap().values().zip(found["variables"].as_object().unwrap().values());
        assert_eq!(pairs.map(|(ours, theirs)| assert_matches(ours, theirs, format)).count(), 3);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_programs_other_columns_take_no_memory() {
    // 160 MB as floats.
    const WRITE: &str = r#"
import sys
with open(sys.argv[1], "w") as file:
    file.write(",".join(f"x[{index + 1}]" for index in range(2000)) + "\n")
    for row in range(10000):
        file.write(f"{row % 97}," * 1999 + "1\n")
"#;
    const MEASURE: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    let sandbox = Sandbox::new();
    let study = json!({
        "replicates": 1, "chains": 1, "draws": 10_000,
        "models": [{ "kind": "gaussian", "dimension": 2000, "variables": ["x[1]"] }],
        "samplers": [{ "kind": "command", "command": [python(), sandbox.write("write.py", WRITE), "{output}"] }],
    });
    sandbox.write("study.json", study.to_string());
    let arguments = ["-c", MEASURE, env!("CARGO_BIN_EXE_mcmcbench"), "run", "--memory", "5MB", "--out", "out"];
    let kilobytes = succeed(&sandbox, &python(), &arguments).json().as_u64().unwrap();
    let summary: Value = serde_json::from_str(&sandbox.read("out/summary.json")).unwrap();
    assert!(kilobytes < 40_000 && summary["runs"][0]["variables"]["x[1]"]["max"] == 96.0, "{kilobytes} kB");
}
