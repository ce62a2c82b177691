//! `submit`: its script, and a real Slurm.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::batch::{numbers, sweep};
use crate::support::{Finished, Sandbox};

const AWKWARD: &str = "it's \"a\" $(touch pwned) 100%j";

#[test]
fn a_dry_run_prints_the_missing_shards_and_keeps_paths_as_data() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", sweep(5).to_string());
    let script = || {
        sandbox
            .call(&["submit", "study.json", "--shards", "5", "--out", AWKWARD, "--dry-run", "--save-draws"])
            .expect(0)
            .stdout
    };
    assert!(script().contains("#SBATCH --array=1-5\n") && !sandbox.path(AWKWARD).exists());
    sandbox.call(&["run", "--shard", "3/5", "--out", AWKWARD, "--save-draws"]).expect(0);
    assert!(script().contains("#SBATCH --array=1-2,4-5\n"));

    let echoing = script().replace("\nexec ", "\nprintf '%s\\n' ");
    let shell = Command::new("sh")
        .args(["-c", &echoing])
        .env("SLURM_ARRAY_TASK_ID", "4")
        .current_dir(sandbox.path(""))
        .output();
    let words = Finished::from(shell.unwrap()).expect(0).stdout;
    assert!(words.ends_with(&format!("/{AWKWARD}\n--shard\n4/5\n--save-draws\n")), "{words}");
    assert!(!sandbox.path("pwned").exists());
}

#[test]
fn arguments_that_would_break_the_array_are_taken_over_or_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", sweep(5).to_string());
    let submit = |more: &[&str]| sandbox.call(&[&["submit", "--shards", "5", "--dry-run"], more].concat());
    for throttled in [&["--throttle", "4"][..], &["--", "--array=1-5%4"], &["--", "-a", "%4"]] {
        assert!(submit(throttled).expect(0).stdout.contains("#SBATCH --array=1-5%4\n"));
    }
    submit(&["--", "--array=1-3"]).expect_refusal(&["--array", "--throttle"]);
    submit(&["--", "--wrap=ls"]).expect_refusal(&["--wrap"]);
    assert!(submit(&["--", "--export=NONE"]).expect(0).stdout.contains("\nexport PATH='"));
    assert!(!submit(&["--", "--export=ALL,A=1"]).expect(0).stdout.contains("\nexport"));
}

#[test]
fn the_report_job_follows_its_array_to_its_cluster() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", sweep(1).to_string());
    let sbatch = sandbox.write("bin/sbatch", "#!/bin/sh\necho \"$*\" >> calls\necho '41;east'\n");
    std::fs::set_permissions(sbatch, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = sandbox.command(&["submit", "--shards", "1", "--", "--clusters=east,west", "--quiet"]);
    Finished::from(command.env("PATH", sandbox.path("bin")).output().unwrap()).expect(0);
    let calls = sandbox.read("calls");
    assert!(calls.ends_with("--dependency=afterany:41 --clusters=east\n") && !calls.contains("--quiet"), "{calls}");
}

#[test]
fn a_task_keeps_to_its_allocation() {
    let sandbox = Sandbox::new();
    let mut study = sweep(1);
    study["draws"] = 1_000_000.into();
    sandbox.write("study.json", study.to_string());
    let plan = |variables: &[(&str, &str)]| {
        Finished::from(sandbox.command(&["plan", "--json"]).envs(variables.iter().copied()).output().unwrap())
    };
    assert_eq!(plan(&[("SLURM_CPUS_ON_NODE", "1"), ("SLURM_MEM_PER_NODE", "0")]).expect(0).json()["threads"], 1);
    plan(&[("SLURM_MEM_PER_NODE", "100")]).expect_refusal(&["78.6 MB is allowed"]);
    plan(&[("SLURM_MEM_PER_CPU", "50"), ("SLURM_CPUS_PER_TASK", "2")]).expect_refusal(&["78.6 MB is allowed"]);
}

fn slurm(program: &str, arguments: &[&str]) -> String {
    Finished::from(Command::new(program).args(arguments).output().unwrap()).expect(0).stdout
}

#[test]
#[ignore = "needs a running Slurm"]
fn shards_on_slurm_equal_a_local_run_also_after_a_task_is_cancelled() {
    let (sandbox, mut study) = (Sandbox::new(), sweep(3));
    study["models"] = json!([{ "kind": "normal", "data": "my data.csv" }]);
    let data = "y\n1\n2\n4\n3\n";
    sandbox.write("my data.csv", data);
    let expected = numbers(&sandbox.run(&study, &[]));
    let submit = |extra: &[&str]| {
        let said = sandbox
            .call(&[&["submit", "study.json", "--shards", "3", "--out", AWKWARD, "--"], extra].concat())
            .expect(0)
            .stdout;
        let jobs = said.lines().filter_map(|line| line.strip_prefix("Submitted job ")?.split([':', ',']).next());
        (jobs.map(String::from).collect::<Vec<_>>(), said)
    };
    let summary_after = |jobs: &[String]| {
        let is_queued = || !slurm("squeue", &["--noheader", "--jobs", &jobs.join(",")]).is_empty();
        assert!(
            (0..900).take_while(|_| is_queued()).map(|_| std::thread::sleep(Duration::from_millis(200))).count() < 900
        );
        serde_json::from_str::<Value>(&sandbox.read(&format!("{AWKWARD}/summary.json"))).unwrap()
    };

    let (jobs, _) = submit(&["--hold"]);
    slurm("scancel", &[&format!("{}_2", jobs[0])]);
    // The jobs run the frozen study, whatever happens to its files while they wait.
    sandbox.write("my data.csv", "y\n9\n");
    sandbox.write("study.json", "{");
    slurm("scontrol", &["release", &jobs.join(",")]);
    assert_eq!(summary_after(&jobs)["missing"].as_array().unwrap().len(), 4);

    sandbox.write("my data.csv", data);
    sandbox.write("study.json", study.to_string());
    let (jobs, said) = submit(&["--export=NONE", "--quiet", "--array=1-3%1"]);
    assert!(said.contains("4 runs in 1 task, with 8 reused"), "{said}");
    let summary = summary_after(&jobs);
    assert_eq!((numbers(&summary), &summary["runs"][1]["host"]["threads"]), (expected, &json!(1)));
    assert!(submit(&["--hold"]).1.starts_with("Nothing to submit"));
}
