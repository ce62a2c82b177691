//! Outside programs as samplers: what they are given, how they are timed, and how they fail.

use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

use crate::support::{Sandbox, project_file};

/// Writes `$2` rows of two variables to `$1`, counting from 0 as Python does.
const ROWS: &str = r#"awk -v n="$2" 'BEGIN { print "x[0],x[1]"; for (i = 1; i <= n; i++) print i "," rand() }' > "$1""#;
const BUSY: &str = "awk 'BEGIN { for (i = 0; i < 15000000; i++) sum += i }'";

fn study(samplers: Value) -> Value {
    json!({ "chains": 1, "warmup": 10, "draws": 20, "replicates": 1,
            "models": [{ "kind": "gaussian", "dimension": 2 }], "samplers": samplers })
}

/// A sampler that runs `script` with `{output}`, `{draws}` and `{stats}`.
fn shell(name: &str, script: &str) -> Value {
    json!({ "name": name, "kind": "command", "command": ["sh", "-c", script, "sh", "{output}", "{draws}", "{stats}"] })
}

fn run_named<'a>(summary: &'a Value, setting: &str) -> &'a Value {
    summary["runs"].as_array().unwrap().iter().find(|run| run["setting"] == setting).unwrap()
}

fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(20), "never came about: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process whose number is `text` has ended, though nobody may have reaped it.
fn has_ended(text: &str) -> bool {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", text.trim())).unwrap_or_default();
    state.contains(") Z") || test_kill_process(Pid::from_raw(text.trim().parse().unwrap()).unwrap()).is_err()
}

#[test]
fn a_program_gets_its_arguments_its_data_and_the_common_start() {
    let sandbox = Sandbox::new();
    let script = r#"printf '%s\n' "$@" "$OMP_NUM_THREADS" > "seen$1"; cp "$8" "init$1"; cp "$9" data
                    printf 'sigma2,mu\n1,2\n3,4\n' > "$7""#;
    sandbox.write("folder/see.sh", script);
    let command = ["{chain}", "{seed}", "{warmup} {draws} {thin}", "{model}", "{size}", "$HOME; {{size}} {\"a\": {}}"];
    let command = [&["sh", "see.sh"], &command[..], &["{output}", "{init}", "{data}"]].concat();
    let study = json!({ "chains": 2, "warmup": 7, "draws": 2, "thin": 3, "replicates": 1, "variables": ["mu", "sigma2"],
        "models": [{ "name": "heights", "kind": "normal", "y": [1.5, 2.5, 4.0],
                     "prior": { "mu0": 0, "kappa0": 1, "nu0": 10, "sigma2_0": 1 } }],
        "samplers": [{ "kind": "command", "command": command, "params": { "size": 0.5 } }, { "kind": "gibbs" }] });
    sandbox.write("folder/study.json", study.to_string());
    let arguments = ["run", "folder/study.json", "--out", "out", "--json", "--save-draws", "--save-warmup"];
    let summary = sandbox.call(&arguments).expect(0).json();

    let seen =
        [1, 2].map(|chain| Vec::from_iter(sandbox.read(&format!("folder/seen{chain}")).lines().map(String::from)));
    assert_eq!(seen[1][2..6], ["7 2 3", "heights", "0.5", "$HOME; {size} {\"a\": {}}"]);
    assert_eq!(seen[1][9], "1");
    assert!(seen[0][1] != seen[1][1] && seen[0][1].parse::<i32>().unwrap() > 0);
    assert!(!std::path::Path::new(&seen[0][6]).parent().unwrap().exists());
    assert_eq!(sandbox.read("folder/data"), r#"{"N":3,"y":[1.5,2.5,4.0]}"#);
    assert_eq!(run_named(&summary, "command")["variables"]["mu"]["mean"], 3.0);

    let gibbs = sandbox.read(&format!("out/draws/{}.csv", run_named(&summary, "gibbs")["id"].as_str().unwrap()));
    let column = gibbs.lines().next().unwrap().split(',').position(|name| name == "mu").unwrap();
    let start: f64 = gibbs.lines().nth(1).unwrap().split(',').nth(column).unwrap().parse().unwrap();
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read("folder/init1")).unwrap()["mu"], start);
}

#[test]
fn time_is_the_whole_trees_unless_the_program_reports_its_own() {
    let report = r#"echo '{"warmup_seconds": 2, "sampling_seconds": 3, "gradient_evaluations": 1e+05}' > "$3""#;
    let summary = Sandbox::new().run(
        &study(json!([
            shell("idle", &format!("sleep 0.2; {ROWS}")),
            shell("child", &format!("{BUSY}; {ROWS}")),
            shell("orphan", &format!("( ({BUSY}; echo) & ) | cat; {ROWS}")),
            shell("reports", &format!("{ROWS}; {report}")),
            shell("instant", &format!(r#"{ROWS}; echo '{{"sampling_seconds": 0}}' > "$3""#)),
        ])),
        &[],
    );
    let seconds = |name| run_named(&summary, name)["cpu_seconds"]["sampling"].as_f64().unwrap();
    assert!(seconds("idle") < 0.1 && seconds("child") > 3.0 * seconds("idle"));
    assert!(seconds("orphan") > 3.0 * seconds("idle") || !cfg!(target_os = "linux"));
    let clocks = ["idle", "instant", "reports"].map(|name| &run_named(&summary, name)["clock"]);
    assert_eq!(clocks, ["process", "process", "reported"]);
    assert_eq!(run_named(&summary, "idle")["cpu_seconds"]["warmup"], Value::Null);
    let reports = run_named(&summary, "reports");
    assert_eq!((&reports["cpu_seconds"]["warmup"], seconds("reports")), (&json!(2.0), 3.0));
    assert_eq!(reports["evaluations"], json!({ "density": 100_000, "gradient": 100_000 }));
}

#[test]
fn surplus_rows_are_dropped_from_the_front_and_said() {
    let summary = Sandbox::new().run(&study(json!([shell("long", &ROWS.replace("<= n", "<= 30"))])), &[]);
    assert_eq!(summary["runs"][0]["variables"]["x[1]"]["min"], 11.0);
    let text = summary.to_string();
    assert!(text.contains("30 draws where 20 were asked for") && text.contains("shifted the indices"), "{text}");
}

#[test]
fn each_failure_has_its_reason_and_the_study_goes_on() {
    let cases = [
        ("yes noise | head -c 300000 >&2; echo last words >&2; exit 3", "failed", ["status 3", "last words"]),
        ("kill -s KILL $$", "failed", ["killed", "signal 9"]),
        ("echo forgot >&2", "failed", ["no draws", "forgot"]),
        (&ROWS.replace("<= n", "<= 5"), "failed", ["5 of", "20 draws"]),
        (&ROWS.replace("x[1]", "y"), "failed", ["lack `x[2]`", "`variables`"]),
        (&format!(r#"{ROWS}; echo '{{"sampling_seconds": -1}}' > "$3""#), "failed", ["{stats}", "negative"]),
        ("echo thinking >&2; sleep 60 & echo $! > sleeper; wait", "timeout", ["ran out", "thinking"]),
    ];
    let mut samplers: Vec<_> =
        cases.iter().enumerate().map(|(index, case)| shell(&format!("s{index}"), case.0)).collect();
    samplers[6]["timeout_seconds"] = json!(3);
    samplers.push(shell("good", ROWS));
    let sandbox = Sandbox::new();
    sandbox.write("study.json", study(samplers.into()).to_string());
    let summary = sandbox.call(&["run", "--json"]).expect(1).json();
    for (index, (_, status, words)) in cases.iter().enumerate() {
        let run = run_named(&summary, &format!("s{index}"));
        let reason = run["reasons"].to_string();
        assert!(
            run["status"] == *status && words.iter().all(|word| reason.contains(word)) && reason.len() < 2000,
            "{run}"
        );
    }
    assert_eq!(run_named(&summary, "good")["status"], "done");
    assert!(has_ended(&sandbox.read("sleeper")));
}

#[test]
fn no_process_outlives_an_interrupted_or_killed_harness() {
    for (signal, status) in [(Signal::INT, Some(130)), (Signal::KILL, None)] {
        let sandbox = Sandbox::new();
        let script = "trap '' INT TERM; sleep 60 & echo $! > new; mv new sleeper; wait";
        sandbox.write("study.json", study(json!([shell("stubborn", script)])).to_string());
        let mut command = sandbox.command(&["run"]);
        let mut harness =
            command.env("TMPDIR", sandbox.path("")).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the program starts", || sandbox.path("sleeper").exists());
        kill_process(Pid::from_child(&harness), signal).unwrap();
        assert_eq!(harness.wait().unwrap().code(), status);
        eventually("its child ends", || has_ended(&sandbox.read("sleeper")));
    }
}

#[test]
fn identity_follows_scripts_params_and_the_models_label_but_not_the_folder() {
    let sandbox = Sandbox::new();
    let id = |folder: &str, command: &[&str], model: &str, script: &str| {
        let mut study = study(json!([{ "kind": "command", "command": command, "params": { "file": "m.sh" } }]));
        study["models"][0]["name"] = model.into();
        sandbox.write(&format!("{folder}/m.sh"), format!("touch ran # {script}"));
        let path = sandbox.write(&format!("{folder}/study.json"), study.to_string());
        sandbox.call(&["plan", path.to_str().unwrap(), "--json"]).expect(0).json()["runs"][0]["id"].clone()
    };
    for argument in ["m.sh", "--file=m.sh", "{file}", "{model}.sh", "sh m.sh {output}"] {
        let command = ["sh", argument];
        let first = id("a", &command, "m", "1");
        assert_eq!(first, id("b", &command, "m", "1"), "{argument}");
        assert_ne!(first, id("a", &command, "m", "2"), "{argument}");
        assert_eq!(first == id("a", &command, "other", "1"), !argument.contains("{model}"), "{argument}");
    }
    assert!(!sandbox.path("a/ran").exists());
}

#[test]
fn mistakes_are_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.sh", "");
    for (entry, words) in [
        (json!({ "command": ["sh", "{ouptut}"] }), &["command[1]", "did you mean `output`", "{{ouptut}}"][..]),
        (json!({ "command": ["no-such-sampler"] }), &["`no-such-sampler` was not found"]),
        (json!({ "command": ["sh plain.sh"] }), &["no shell"]),
        (json!({ "command": ["./plain.sh"] }), &["executable"]),
        (json!({ "command": [] }), &["empty"]),
        (json!({ "command": ["sh"], "params": { "seed": 1 } }), &["params.seed"]),
    ] {
        let mut study = study(json!([entry]));
        study["samplers"][0]["kind"] = "command".into();
        sandbox.write("study.json", study.to_string());
        sandbox.call(&["plan"]).expect_refusal(words);
    }
}

/// Runs one replicate of the `samplers` in the peer study `name`, whose posterior is known exactly.
fn adapters_find_the_exact_posterior(name: &str, samplers: &[&str], chains: usize) {
    let folder = project_file("configs/peers");
    let mut study: Value = serde_json::from_slice(&std::fs::read(folder.join(name)).unwrap()).unwrap();
    (study["replicates"], study["chains"], study["baseline"]) = (json!(1), json!(chains), Value::Null);
    let entries = study["samplers"].as_array_mut().unwrap();
    entries.retain(|entry| samplers.iter().any(|name| entry["name"] == *name));
    let study = mcmcbench::Study::from_text(&study.to_string(), folder.join(name), &Default::default()).unwrap();
    let (plan, sandbox) = (std::sync::Arc::new(mcmcbench::Plan::new(study).unwrap()), Sandbox::new());
    drop(plan.execute(sandbox.path("out"), &Default::default(), |_| {}).unwrap());
    let summary = sandbox.call(&["report", "out", "--json"]).json();
    for name in samplers {
        let run = run_named(&summary, name);
        assert!(run["status"] == "done" && run["verdict"] != "fail" && run["max_error"].is_f64(), "{run}");
        assert_eq!(run["clock"], "reported");
    }
}

#[test]
#[ignore = "needs R with jsonlite and rjags, and JAGS"]
fn the_r_adapters_work() {
    adapters_find_the_exact_posterior("gibbs.json", &["R", "jags"], 2);
    adapters_find_the_exact_posterior("metropolis.json", &["R", "jags"], 2);
}
