//! A result is never stale, and what changes nothing reruns nothing.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use mcmcbench::model::Parameter;
use mcmcbench::ranking::Metric;
use mcmcbench::run::Options;
use mcmcbench::{Registry, Study};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::batch::{RUN, logs, numbers, saved_runs, spawn, sweep, tally, wait_until};
use crate::library::plan;
use crate::support::{Finished, Sandbox};

/// Writes standard normal draws times `$SD`, for the arguments of [`scripted`].
const NORMALS: &str = r#"awk -v s=$1 -v sd=${SD:-1} 'BEGIN { srand(s); print "x[1]"; for (i = 0; i < 500; i++) print sd * sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand()) }' > "$2""#;

fn scripted(program: &[&str], replicates: usize) -> Value {
    let command = [program, &["{seed}", "{output}", "{stats}", "{chain}"]].concat();
    let samplers = json!([{ "kind": "command", "command": command }]);
    json!({ "replicates": replicates, "chains": 2, "draws": 500, "models": [{ "kind": "gaussian", "dimension": 1 }], "samplers": samplers })
}

/// Each run's sd, to the nearest whole number.
fn sds(summary: &Value) -> Vec<f64> {
    summary["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["variables"]["x[1]"]["sd"].as_f64().unwrap().round())
        .collect()
}

#[test]
fn a_new_reference_or_tolerance_samples_nothing_again() {
    let (sandbox, mut study) = (Sandbox::new(), sweep(3));
    study["models"] = json!([{ "kind": "gaussian", "dimension": 1 }]);
    study["samplers"] = json!([{ "kind": "nuts" }]);
    let first = sandbox.run(&study, &[]);
    let logged = std::fs::read_to_string(&logs(&sandbox)[0]).unwrap();
    assert!(!logged.contains("verdict") && !logged.contains("reason"));

    sandbox.write("reference.json", r#"{ "x[1]": { "mean": 0.5, "sd": 1, "median": 0.5 } }"#);
    study["models"][0]["reference"] = "reference.json".into();
    study["max_divergence_rate"] = 0.into();
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 3 reused");
    let judged_again = sandbox.call(&["report", "out", "--json"]).json();
    assert_eq!(
        (&first["rankings"][0]["winner"], &judged_again["rankings"][0]["settings"][0]["cause"]),
        (&json!("nuts"), &json!("wrong"))
    );
    assert!(
        judged_again["rankings"][0]["settings"][0]["unchecked"][0].as_str().unwrap().contains("reference has changed")
    );

    study["models"][0]["reference"] = Value::Null;
    assert_eq!(numbers(&sandbox.run(&study, &[])), numbers(&first));
}

#[test]
fn runs_of_a_script_that_is_edited_meanwhile_are_not_saved() {
    let (sandbox, study) = (Sandbox::new(), scripted(&["sh", "s.sh"], 3));
    // The third chain to start edits the script.
    let script = format!(
        "echo >> calls\n[ $(wc -l < calls) = 3 ] && echo 'SD=5; {}' > s.sh\n{NORMALS}\n",
        NORMALS.replace('\'', r"'\''")
    );
    sandbox.write("s.sh", &script);
    sandbox.write("study.json", study.to_string());
    let said = sandbox.call(&[&RUN[..], &["--threads", "1"]].concat()).expect(1).stderr;
    assert!(said.contains("s.sh` changed while the study ran"), "{said}");
    sandbox.write("s.sh", &script);
    assert_eq!(tally(&sandbox, &study, &[]), "2 runs done, 1 reused");
    assert_eq!(sds(&sandbox.run(&study, &[])), [1.0; 3]);
}

#[test]
fn a_chain_during_which_an_edit_was_undone_is_run_again() {
    let sandbox = Sandbox::new();
    sandbox.write("sd", "SD=1\n");
    sandbox.write("s.sh", format!("[ -e once ] || {{ touch once; sleep 0.02; echo SD=5 > sd; }}\n. ./sd\n[ $SD = 1 ] || echo SD=1 > sd\n{NORMALS}\n"));
    assert_eq!(sds(&sandbox.run(&scripted(&["sh", "s.sh"], 1), &["--threads", "1"])), [1.0]);
}

#[test]
fn a_rebuilt_program_or_an_edited_import_is_run_again_and_reuse_is_not_silent() {
    let (sandbox, study) = (Sandbox::new(), scripted(&["sampler"], 1));
    sandbox.write("study.json", study.to_string());
    let run = |sd: usize, times: usize| {
        sandbox.write("settings", format!("SD={sd}\n"));
        let program =
            sandbox.write("bin/sampler", format!("#!/bin/sh\n. ./settings\nSD=$((SD * {times}))\n{NORMALS}\n"));
        std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
        let finished =
            Finished::from(sandbox.command(&RUN).arg("--json").env("PATH", path).output().unwrap()).expect(0);
        (sds(&finished.json())[0], finished.stderr.contains("would not show a change in an installed package"))
    };
    assert_eq!([run(1, 1), run(2, 1), run(2, 2), run(1, 1)], [(1.0, false), (2.0, false), (4.0, false), (1.0, true)]);
}

#[test]
fn data_that_a_closure_captured_is_part_of_the_identity() {
    let folder = tempfile::tempdir().unwrap();
    let finished = |data: Vec<f64>| {
        let data = Arc::new(data);
        let density = move |p: &[f64]| -data.iter().map(|y| (y - p[0]).powi(2)).sum::<f64>() / 2.0;
        let registry = Registry::default().log_density("mine", vec![Parameter::real("mu")], density);
        let study = json!({ "models": [{ "kind": "mine" }], "samplers": [{ "kind": "slice" }] });
        plan(&registry, &study).execute(&folder, &Options::default(), |_| {}).unwrap().finished
    };
    assert_eq!([finished(vec![1.0, 2.0]), finished(vec![1.0, 2.0]), finished(vec![1.0, 2.001])], [5, 0, 5]);
}

#[test]
fn what_changes_nothing_reruns_nothing() {
    let (sandbox, mut study) = (Sandbox::new(), scripted(&["sh", "s.sh", "table.csv"], 1));
    sandbox.write("s.sh", format!("shift\n{NORMALS}\n"));
    sandbox.write("table.csv", "a\n1\n");
    study["samplers"].as_array_mut().unwrap().push(json!({ "kind": "nuts" }));
    assert_eq!(tally(&sandbox, &study, &["--save-draws"]), "2 runs done, 0 reused");
    sandbox.write("table.csv", "\u{feff}a\r\n1");
    study["models"][0]["scales"] = json!([1]);
    study["samplers"][1] = json!({ "kind": "nuts", "metric": "low_rank", "warmup": 1000, "thin": 1 });
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 2 reused");
    assert_eq!(tally(&sandbox, &study, &["--draws-format", "parquet"]), "2 runs done, 0 reused");
    assert_eq!(tally(&sandbox, &study, &["--save-draws"]), "0 runs done, 2 reused");
    study["timeout_seconds"] = 1e-9.into();
    assert_eq!(tally(&sandbox, &study, &[]), "2 runs done, 0 reused");
    study["timeout_seconds"] = Value::Null;
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 2 reused");
    sandbox.call(&["report", "out"]).expect(0);
}

#[test]
fn fresh_retires_runs_and_chains_though_it_is_cut_short() {
    let (sandbox, study) = (Sandbox::new(), scripted(&["sh", "s.sh"], 3));
    sandbox.write(
        "s.sh",
        format!("[ \"$4\" = \"$CRASH\" ] && exit 1\n[ -n \"$HANG\" ] && touch started && sleep 60\n{NORMALS}\n"),
    );
    sandbox.write("study.json", study.to_string());
    let command = |variables: &[(&str, &str)], more: &[&str]| {
        let mut command = sandbox.command(&[&RUN[..], &["--threads", "1", "--save-chains-after", "0"], more].concat());
        command.envs(variables.iter().copied()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    for old in [&[("SD", "5")][..], &[("SD", "5"), ("CRASH", "2")]] {
        command(old, &["--fresh"]).status().unwrap();
        let mut child = command(&[("HANG", "1")], &["--fresh"]).spawn().unwrap();
        wait_until(|| std::fs::remove_file(sandbox.path("started")).is_ok());
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(sds(&sandbox.run(&study, &[])), [1.0; 3]);
    }
}

#[test]
fn an_absurd_report_costs_its_run_and_a_damaged_file_only_itself() {
    let (sandbox, mut study) = (Sandbox::new(), scripted(&["sh", "s.sh"], 1));
    sandbox.write("s.sh", format!("{NORMALS}\necho '{{\"sampling_seconds\": 1e308}}' > \"$3\"\n"));
    study["samplers"].as_array_mut().unwrap().push(json!({ "kind": "nuts" }));
    assert_eq!(tally(&sandbox, &study, &[]), "2 runs done, 0 reused");
    let body = "\t{\"run\":{\"id\":7}}\t{}";
    sandbox.write("out/saved-runs/odd.log", format!("{}{body}\n", &blake3::hash(body.as_bytes()).to_hex()[..16]));
    std::fs::create_dir(sandbox.path("out/saved-runs/folder.log")).unwrap();
    let summary = sandbox.call(&["report", "out", "--json"]).expect(1).json();
    assert_eq!((&summary["runs"][0]["status"], &summary["rankings"][0]["winner"]), (&json!("failed"), &json!("nuts")));

    let manifest = sandbox.read("out/saved-runs/manifest.json");
    for (whole, damaged) in
        [("\"model\":0", "\"model\":9"), ("\"draws\":500", "\"draws\":0"), ("\"baseline\":null", "\"baseline\":2")]
    {
        sandbox.write("out/saved-runs/manifest.json", manifest.replace(whole, damaged));
        sandbox.call(&["report", "out"]).expect_refusal(&["damaged", "reuses the saved runs"]);
    }
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 2 reused");
}

#[test]
fn a_hangup_ends_a_study_unless_it_runs_under_nohup() {
    for (starter, status) in [("nohup", 0), ("env", 130)] {
        let sandbox = Sandbox::new();
        sandbox.write("s.sh", format!("touch started\nuntil [ -e go ]; do sleep 0.01; done\n{NORMALS}\n"));
        sandbox.write("study.json", scripted(&["sh", "s.sh"], 1).to_string());
        let mut command = Command::new(starter);
        command
            .args((starter == "env").then_some("--default-signal=HUP"))
            .arg(env!("CARGO_BIN_EXE_mcmcbench"))
            .args(RUN);
        let child =
            command.current_dir(sandbox.path("")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| sandbox.path("started").exists());
        kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
        if status == 0 {
            std::thread::sleep(std::time::Duration::from_millis(100));
            sandbox.write("go", "");
        }
        Finished::from(child.wait_with_output().unwrap()).expect(status);
    }
}

#[test]
fn a_full_temporary_disk_is_not_the_samplers_failure() {
    let (sandbox, study) = (Sandbox::new(), scripted(&["sh", "s.sh"], 1));
    sandbox.write("s.sh", format!("case $2 in $FULL) echo 'No space left on device' >&2; exit 1;; esac\n{NORMALS}\n"));
    sandbox.write("study.json", study.to_string());
    std::fs::create_dir(sandbox.path("small")).unwrap();
    let run = |full: &str| {
        Finished::from(sandbox.command(&RUN).env("TMPDIR", sandbox.path("small")).env("FULL", full).output().unwrap())
    };
    assert!(run("*").expect(1).stderr.contains("set TMPDIR") && saved_runs(&sandbox) == 0);
    assert!(run("*/small/*").expect(0).stdout.contains("1 run done"));
}

#[test]
fn what_a_killed_process_left_is_removed_and_failing_to_save_exits_with_1() {
    let (sandbox, mut study) = (Sandbox::new(), sweep(1));
    study["models"] = json!([{ "kind": "gaussian", "dimension": 100 }]);
    study["samplers"] = json!([{ "kind": "exact", "draws": 10_000 }]);
    sandbox.write("study.json", study.to_string());
    let hidden = || {
        let files = std::fs::read_dir(sandbox.path("out/draws")).into_iter().flatten().flatten();
        files
            .filter(|file| {
                file.file_name().to_string_lossy().starts_with('.') && file.metadata().is_ok_and(|file| file.len() > 0)
            })
            .count()
    };
    let mut child =
        sandbox.command(&RUN).arg("--save-draws").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| hidden() > 0);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(spawn(&sandbox).wait().unwrap().success() && hidden() == 0);

    std::fs::remove_file(sandbox.path("out/runs.csv"))
        .and_then(|()| std::fs::create_dir(sandbox.path("out/runs.csv")))
        .unwrap();
    for arguments in [&RUN[..], &["report", "out"], &["run", "--out", "study.json/out"]] {
        sandbox.call(arguments).expect(1);
    }
}

#[test]
fn the_library_returns_the_draws_that_it_judged() {
    let study = Study::from_text(&sweep(2).to_string(), "study.json", &Registry::default()).unwrap();
    let options = Options { keep_draws: true, ..Options::default() };
    let benchmark = mcmcbench::run(study, None, Metric::Density, &options, |_| {}).unwrap();
    let (draws, results) = (benchmark.draws("normal", "nuts", 2).unwrap(), &benchmark.execution.results);
    let saved = results.get(results.manifest.pairs[1].runs[1]).unwrap().details().unwrap();
    assert_eq!(mcmcbench::diagnostics::summarize(&draws.variable(0)).mean, saved.variables["mu"].summary.mean);
}
