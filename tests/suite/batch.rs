//! Long studies: nothing lost, nothing stale, nothing overwritten, and shards.

use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use mcmcbench::model::{Chain, Parameter, Transition};
use mcmcbench::random::{Random, Seed};
use mcmcbench::study::NoOptions;
use mcmcbench::{Registry, run::Options, store::Status};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::library::{execute, plan};
use crate::support::{Finished, Sandbox, project_file};

pub const RUN: [&str; 4] = ["run", "study.json", "--out", "out"];

pub fn sweep(replicates: usize) -> Value {
    let samplers =
        json!([{ "kind": "gibbs" }, { "kind": "nuts" }, { "kind": "metropolis", "scale": { "sweep": [0.5, 1] } }]);
    json!({ "replicates": replicates, "draws": 1000, "models": [{ "kind": "normal", "y": [1, 2, 4, 3, 5, 2] }], "samplers": samplers })
}

/// Everything about the runs of a summary that does not depend on a clock.
pub fn numbers(summary: &Value) -> Vec<Value> {
    let keys = [
        "id",
        "setting",
        "replicate",
        "status",
        "verdict",
        "reasons",
        "acceptance_rate",
        "accept_prob",
        "evaluations",
        "variables",
    ];
    summary["runs"].as_array().unwrap().iter().map(|run| keys.iter().map(|key| run[key].clone()).collect()).collect()
}

pub fn logs(sandbox: &Sandbox) -> Vec<PathBuf> {
    let files =
        std::fs::read_dir(sandbox.path("out/saved-runs")).into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "log")).collect()
}

pub fn saved_runs(sandbox: &Sandbox) -> usize {
    logs(sandbox).iter().map(|log| std::fs::read(log).unwrap().iter().filter(|&&byte| byte == b'\n').count()).sum()
}

pub fn spawn(sandbox: &Sandbox) -> Child {
    sandbox.command(&RUN).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn wait_until(mut is_ready: impl FnMut() -> bool) {
    let waited = (0..60_000).take_while(|_| !is_ready()).map(|_| std::thread::sleep(Duration::from_millis(1)));
    assert!(waited.count() < 60_000, "gave up waiting");
}

pub fn tally(sandbox: &Sandbox, study: &Value, options: &[&str]) -> String {
    sandbox.write("study.json", study.to_string());
    let stdout = sandbox.call(&[&RUN, options].concat()).stdout;
    stdout.lines().last().unwrap().split('.').next().unwrap().into()
}

#[test]
fn a_study_killed_at_many_moments_repeats_no_run_and_ends_with_the_same_numbers() {
    let (sandbox, study, mut random) = (Sandbox::new(), sweep(60), Random::new(Seed::new(1), 0));
    sandbox.write("study.json", study.to_string());
    for kill in 0..24 {
        let (before, mut child) = (saved_runs(&sandbox), spawn(&sandbox));
        if kill % 4 > 0 {
            wait_until(|| saved_runs(&sandbox) > before || child.try_wait().unwrap().is_some());
        }
        std::thread::sleep(Duration::from_secs_f64(0.008 * random.uniform()));
        if child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&child), [Signal::KILL, Signal::TERM, Signal::KILL][kill % 3]).unwrap();
        }
        child.wait().unwrap();
    }
    assert_eq!(numbers(&sandbox.run(&study, &[])), numbers(&Sandbox::new().run(&study, &[])));
    assert!(saved_runs(&sandbox) == 240 && logs(&sandbox).len() > 3);
}

#[test]
fn saved_files_that_are_cut_short_or_damaged_cost_only_what_they_lost() {
    let (sandbox, study, mut random) = (Sandbox::new(), sweep(2), Random::new(Seed::new(2), 0));
    let summary = sandbox.run(&study, &["--save-draws"]);
    let draws = sandbox.path(&format!("out/draws/{}.csv", summary["runs"][0]["id"].as_str().unwrap()));
    let whole = std::fs::read(&draws).unwrap();
    for round in 0..8 {
        for path in logs(&sandbox)
            .into_iter()
            .chain(["out/saved-runs/manifest.json", "out/summary.json"].map(|name| sandbox.path(name)))
            .chain([draws.clone()])
        {
            let mut bytes = std::fs::read(&path).unwrap();
            let place = (random.uniform() * bytes.len() as f64) as usize;
            if round % 2 == 0 || bytes.is_empty() {
                bytes.truncate(place)
            } else {
                bytes.drain(place..=place).for_each(drop)
            }
            std::fs::write(path, bytes).unwrap();
        }
        assert_eq!(numbers(&sandbox.run(&study, &["--save-draws"])), numbers(&summary));
        assert!(std::fs::read(&draws).unwrap() == whole);
    }
}

#[test]
fn a_full_disk_ends_the_study_with_a_message_and_loses_nothing() {
    let (sandbox, study) = (Sandbox::new(), sweep(30));
    sandbox.write("study.json", study.to_string());
    // With the signal ignored, a write past the file size limit fails as it does on a full disk.
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 400; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_mcmcbench")])
        .args(RUN)
        .current_dir(sandbox.path(""));
    assert!(Finished::from(limited.output().unwrap()).expect(1).stderr.contains("the runs saved so far are safe"));
    assert!((1..120).contains(&saved_runs(&sandbox)));
    assert_eq!(numbers(&sandbox.run(&study, &[])), numbers(&Sandbox::new().run(&study, &[])));
    assert_eq!(saved_runs(&sandbox), 120);
}

#[test]
fn an_interrupt_stops_endless_chains_and_still_writes_the_summary() {
    let (sandbox, mut study) = (Sandbox::new(), sweep(1));
    study["samplers"] = json!([{ "kind": "gibbs" }, { "kind": "nuts", "warmup": 1e11 }]);
    sandbox.write("study.json", study.to_string());
    let child = spawn(&sandbox);
    wait_until(|| saved_runs(&sandbox) == 1);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Finished::from(child.wait_with_output().unwrap()).expect(130);
    let summary: Value = serde_json::from_str(&sandbox.read("out/summary.json")).unwrap();
    assert_eq!((numbers(&summary).len(), &summary["missing"][0]["setting"]), (1, &json!("nuts")));
    assert!(sandbox.call(&["report", "out"]).expect(0).stdout.contains("1 run missing"));
    sandbox.call(&["report", "out", "--strict"]).expect(1);
}

#[test]
fn a_timeout_stops_a_chain_inside_a_tree_or_a_slice() {
    let slow_and_flat = |_: &[f64], gradient: &mut [f64]| {
        std::thread::sleep(Duration::from_millis(1));
        gradient.fill(0.0);
        0.0
    };
    let registry = Registry::default().log_density_and_gradient("slow", Parameter::vector("x", 1), slow_and_flat);
    // One iteration of either would take at least a quarter of an hour.
    let samplers = json!([{ "kind": "nuts", "max_depth": 30 }, { "kind": "slice", "max_steps": 1e6 }]);
    let executed = execute(
        &registry,
        &json!({ "replicates": 1, "timeout_seconds": 0.1, "models": [{ "kind": "slow" }], "samplers": samplers }),
    );
    assert!(executed.rows().all(|row| row.status == Some(Status::Timeout) && row.rank.is_none()));
}

#[test]
fn only_what_changed_is_run_again() {
    let (sandbox, mut study) = (Sandbox::new(), sweep(2));
    sandbox.write("y.csv", "y\n1\n2\n4\n");
    study["models"] = json!([{ "kind": "normal", "data": "y.csv" }]);
    assert_eq!(tally(&sandbox, &study, &[]), "8 runs done, 0 reused");
    std::fs::rename(sandbox.path("y.csv"), sandbox.path("moved.csv")).unwrap();
    study["models"] = json!([{ "name": "renamed", "kind": "normal", "data": "moved.csv" }]);
    assert_eq!(tally(&sandbox, &study, &["--threads", "1"]), "0 runs done, 8 reused");
    study["samplers"][1]["target_accept"] = 0.9.into();
    study["replicates"] = 3.into();
    assert_eq!(tally(&sandbox, &study, &[]), "6 runs done, 6 reused");
    assert_eq!(tally(&sandbox, &study, &["--save-draws"]), "12 runs done, 0 reused");
    assert_eq!(tally(&sandbox, &study, &["--save-draws"]), "0 runs done, 12 reused");
    assert_eq!(tally(&sandbox, &study, &["--fresh"]), "12 runs done, 0 reused");
    sandbox.write("moved.csv", "y\n1\n2\n5\n");
    assert_eq!(tally(&sandbox, &study, &[]), "12 runs done, 0 reused");
    assert_eq!(sandbox.read("out/runs.csv").lines().count(), 1 + 12);
    assert_eq!(sandbox.read("out/variables.csv").lines().count(), 1 + 12 * 4);
    sandbox.write("moved.csv", "y\n1\n2\n4\n");
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 12 reused");

    study["samplers"] = json!([{ "kind": "gibbs", "warmup": 5, "timeout_seconds": 1e-9 }]);
    assert_eq!(tally(&sandbox, &study, &[]), "3 runs done, 0 reused");
    sandbox.call(&RUN).expect(1);
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 3 reused");
    assert_eq!(tally(&sandbox, &study, &["--retry"]), "3 runs done, 0 reused");
    study["samplers"][0]["timeout_seconds"] = 600.into();
    assert_eq!(tally(&sandbox, &study, &[]), "3 runs done, 0 reused");
    sandbox.call(&RUN).expect(0);
}

#[test]
fn a_commands_run_is_stale_when_a_chains_file_changes_and_outlives_a_missing_scratch_folder() {
    let (sandbox, mut study) = (Sandbox::new(), sweep(1));
    study["samplers"] =
        json!([{ "kind": "command", "command": ["cp", "{chain}.csv", "{output}"], "chains": 2, "draws": 2 }]);
    study["variables"] = json!(["mu"]);
    sandbox.write("study.json", study.to_string());
    sandbox.write("1.csv", "mu\n1\n2\n");
    sandbox.write("2.csv", "mu\n3\n4\n");
    Finished::from(sandbox.command(&RUN).env("TMPDIR", sandbox.path("gone")).output().unwrap()).expect(0);
    assert_eq!(sandbox.run(&study, &[])["runs"][0]["variables"]["mu"]["mean"], 2.5);
    sandbox.write("2.csv", "mu\n3\n6\n");
    assert_eq!(sandbox.run(&study, &[])["runs"][0]["variables"]["mu"]["mean"], 3.0);
}

#[test]
fn a_ranking_that_mixes_machines_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", sweep(1).to_string());
    sandbox.command(&RUN).env("MCMCBENCH_SIMD", "baseline").output().unwrap();
    let cautions = sandbox.run(&sweep(2), &[])["cautions"].to_string();
    assert_eq!(cautions.contains("mixes times from 2 machines"), mcmcbench::internal::machine::simd_levels().len() > 1);
}

#[test]
fn long_chains_outlive_their_interrupted_run() {
    static STARTED: AtomicUsize = AtomicUsize::new(0);
    let saving = || Options { save_draws: Some(Default::default()), ..Options::default() };
    let options = Options { threads: 1, save_chains_after: Duration::ZERO, ..saving() };
    let interrupt = Arc::clone(&options.interrupt);
    let counted = move |_: &NoOptions, _: &mut Chain| {
        let is_third = STARTED.fetch_add(1, SeqCst) == 2;
        interrupt.fetch_or(is_third, SeqCst);
        move |chain: &mut Chain| {
            wait_until(|| !is_third || chain.target.log_density(&[0.0]) == f64::NEG_INFINITY);
            chain.position[0] = chain.random.normal();
            Transition::MOVED
        }
    };
    let study = json!({ "replicates": 1, "draws": 1000, "models": [{ "kind": "gaussian", "dimension": 1 }], "samplers": [{ "kind": "counted" }] });
    let (plan, folder) = (plan(&Registry::default().kernel("counted", counted), &study), tempfile::tempdir().unwrap());
    assert_eq!(plan.execute(&folder, &options, |_| {}).unwrap().finished, 0);
    let variables = |folder: &tempfile::TempDir| {
        let (results, id) = (plan.execute(folder, &saving(), |_| {}).unwrap().results, plan.runs()[0].id);
        let draws = std::fs::read_to_string(folder.path().join(format!("draws/{id}.csv"))).unwrap();
        (results.get(id).unwrap().details().unwrap().variables, draws)
    };
    let resumed = variables(&folder);
    assert_eq!(STARTED.load(SeqCst), 3 + 2);
    assert_eq!(format!("{resumed:?}"), format!("{:?}", variables(&tempfile::tempdir().unwrap())));
}

#[test]
fn runs_are_admitted_against_memory() {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    static EXPECTED: AtomicUsize = AtomicUsize::new(1);
    let watched = |_: &NoOptions, _: &mut Chain| {
        MOST.fetch_max(RUNNING.fetch_add(1, SeqCst) + 1, SeqCst);
        wait_until(|| MOST.load(SeqCst) >= EXPECTED.load(SeqCst));
        std::thread::sleep(Duration::from_millis(20));
        RUNNING.fetch_sub(1, SeqCst);
        |_: &mut Chain| Transition::MOVED
    };
    let study = json!({ "replicates": 8, "chains": 1, "draws": 1000, "models": [{ "kind": "gaussian", "dimension": 1 }], "samplers": [{ "kind": "watched" }] });
    let plan = plan(&Registry::default().kernel("watched", watched), &study);
    let most_at_once = |runs: f64| {
        let options = Options {
            threads: 4,
            memory: runs * plan.memory(plan.runs()[0], 4, Options::default().recording()),
            ..Options::default()
        };
        plan.execute(tempfile::tempdir().unwrap(), &options, |_| {}).map(|_| MOST.swap(0, SeqCst)).ok()
    };
    assert_eq!((most_at_once(0.5), most_at_once(1.5)), (None, Some(1)));
    EXPECTED.store(2, SeqCst);
    assert!(most_at_once(10.0) > Some(1));
}

#[test]
fn the_exact_draws_count_against_memory() {
    let study = json!({ "replicates": 1, "chains": 1, "draws": 10, "samplers": [{ "kind": "metropolis" }],
        "models": [{ "kind": "gaussian", "dimension": 250 }] });
    let (plan, recording) = (plan(&Registry::default(), &study), Options::default().recording());
    // 4000 draws of 250 variables, with their positions and gradients.
    let needed = 3.0 * 8e6;
    assert!(plan.memory(plan.runs()[0], 1, recording) < needed / 2.0);
    assert!((needed..1.2 * needed).contains(&plan.peak_memory(4, f64::INFINITY, recording)));
    assert!(plan.require_memory(needed / 2.0, recording).unwrap_err().to_string().contains("checked against"));
    assert!(plan.require_memory(1.2 * needed, recording).is_ok());
}

#[test]
fn other_peoples_files_are_left_alone_and_two_processes_share_a_folder() {
    let (sandbox, study) = (Sandbox::new(), sweep(10));
    sandbox.write("study.json", study.to_string());
    sandbox.write("theirs/summary.json", "mine");
    sandbox.call(&["run", "--out", "theirs"]).expect_refusal(&["holds other files", "summary.json"]);
    sandbox.call(&["report", "theirs"]).expect_refusal(&["no results here"]);
    assert_eq!(
        (&*sandbox.read("theirs/summary.json"), std::fs::read_dir(sandbox.path("theirs")).unwrap().count()),
        ("mine", 1)
    );

    for child in [spawn(&sandbox), spawn(&sandbox), spawn(&sandbox)] {
        Finished::from(child.wait_with_output().unwrap()).expect(0);
    }
    assert_eq!(saved_runs(&sandbox), 40);
    assert_eq!(
        numbers(&serde_json::from_str(&sandbox.read("out/summary.json")).unwrap()),
        numbers(&Sandbox::new().run(&study, &[]))
    );
}

#[test]
fn format_1_opens_whole_and_a_newer_format_is_refused() {
    opens_whole(1);
}

#[test]
fn format_2_opens_whole() {
    opens_whole(2);
}

fn opens_whole(format: u32) {
    let (sandbox, fixture) = (Sandbox::new(), project_file(&format!("tests/data/format{format}")));
    for entry in std::fs::read_dir(fixture.join("saved-runs")).unwrap().map(Result::unwrap) {
        sandbox.write(&format!("out/saved-runs/{}", entry.file_name().display()), std::fs::read(entry.path()).unwrap());
    }
    /// Whether all that `old` says is still said by `new`.
    fn is_kept(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), _) => old.iter().all(|(key, old)| is_kept(old, &new[key])),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
            }
            _ => old == new,
        }
    }
    let expected: Value = serde_json::from_slice(&std::fs::read(fixture.join("summary.json")).unwrap()).unwrap();
    // One of its runs timed out.
    assert!(is_kept(&expected["runs"], &sandbox.call(&["report", "out", "--json"]).expect(1).json()["runs"]));

    let manifest = sandbox.read("out/saved-runs/manifest.json");
    sandbox
        .write("out/saved-runs/manifest.json", manifest.replacen(&format!("\"format\":{format}"), "\"format\":99", 1));
    sandbox.write("study.json", sweep(1).to_string());
    for arguments in [&RUN[..], &["report", "out"], &["compare", "out", "out"]] {
        sandbox.call(arguments).expect_refusal(&["format 99", "upgrade"]);
    }
}

#[test]
fn shards_keep_rivals_together_leave_none_idle_and_add_up_to_the_study() {
    let (sandbox, study) = (Sandbox::new(), sweep(3));
    let planned = plan(&Registry::default(), &study);
    assert_eq!(planned.shards(2), [1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 1, 1]);
    for count in 1..=14 {
        assert!((1..=count.min(12)).all(|shard| planned.shards(count).contains(&shard)), "{count}");
    }
    let expected = numbers(&sandbox.run(&study, &[]));
    for (shard, folder) in [("1/5", "a"), ("2/5", "a"), ("3/5", "b"), ("4/5", "b"), ("5/5", "c")] {
        sandbox.call(&["run", "--shard", shard, "--out", folder]).expect(0);
    }
    assert!(!sandbox.call(&["report", "a", "b", "--json"]).expect(0).json()["missing"].as_array().unwrap().is_empty());
    assert_eq!(numbers(&sandbox.call(&["report", "a", "b", "c", "--json"]).expect(0).json()), expected);
    assert_eq!(numbers(&sandbox.call(&["report", "a", "--json"]).expect(0).json()), expected);
    sandbox.call(&["run", "--shard", "6/5"]).expect_refusal(&["I/N"]);
}
