//! `tune`. Its clock is the process's, so each search is a process of its own. Choices are made on counts.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::batch::wait_until;
use crate::support::{Finished, Sandbox};

fn arguments(budget: &str) -> [&str; 9] {
    ["tune", "study.json", "--out", "tuned", "--json", "--by", "density", "--budget", budget]
}

fn tune(sandbox: &Sandbox, study: &Value, budget: &str, more: &[&str]) -> Value {
    sandbox.write("study.json", study.to_string());
    sandbox.call(&[&arguments(budget), more].concat()).expect(0).json()
}

fn gaussian(dimension: usize) -> Value {
    json!([{ "kind": "gaussian", "dimension": dimension }])
}

#[test]
fn it_refines_past_a_poor_grid_to_the_known_optimum_and_reports_fresh_runs() {
    // The best step for one standard normal is about 2.4, and from 1.5 to 5 little is lost.
    let samplers = json!([{ "kind": "metropolis", "scale": { "sweep": [0.01, 0.1, 0.5] } }]);
    let (sandbox, study) = (Sandbox::new(), json!({ "models": gaussian(1), "samplers": samplers }));
    let choice = &tune(&sandbox, &study, "20s", &[])["models"][0];
    assert!((1.5..5.0).contains(&choice["best"]["scale"].as_f64().unwrap()), "{choice}");

    let row = &sandbox.call(&["report", "tuned", "--json", "--by", "density"]).expect(0).json()["rankings"][0];
    assert_eq!(row["settings"][0]["efficiency"], choice["efficiency"]);
    assert!(
        choice["interval"][0].as_f64() < choice["efficiency"].as_f64() && sandbox.path("tuned/report.html").exists()
    );
    // Pasted into a study, it has the very runs that confirmed it.
    let pasted = json!({ "replicates": choice["replicates"], "draws": 1000, "models": gaussian(1), "samplers": [choice["best"]] });
    let again = &sandbox.run(&pasted, &["--by", "density"])["rankings"][0]["settings"][0];
    assert_eq!((&again["verdict"], &again["efficiency"]), (&json!("pass"), &choice["efficiency"]));
}

#[test]
fn a_fast_wrong_sampler_is_never_chosen() {
    let program = r#"awk -v seed=$1 -v sd=$2 'BEGIN { srand(seed); print "x[1]"
        for (i = 0; i < 1000; i++) print sd * sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand()) }' > "$3"
        echo "{\"density_evaluations\": 2000}" > "$4""#;
    let wrong = json!({
        "kind": "command", "command": ["sh", "wrong.sh", "{seed}", "{sd}", "{output}", "{stats}"],
        "params": { "sd": { "sweep": [1.3, 1.5] } },
    });
    let sandbox = Sandbox::new();
    sandbox.write("wrong.sh", program);
    let study = json!({ "models": gaussian(1), "samplers": [wrong, { "kind": "slice" }] });
    assert_eq!(tune(&sandbox, &study, "3s", &[])["models"][0]["best"], json!({ "kind": "slice" }));

    let choice = &tune(&sandbox, &json!({ "models": gaussian(1), "samplers": [wrong] }), "3s", &[])["models"][0];
    assert!(choice["best"].is_null() && choice["reason"].as_str().unwrap().contains("too high"), "{choice}");
}

#[test]
fn with_no_samplers_each_posterior_gets_a_choice_and_forms_compete() {
    let models = json!([
        { "kind": "eight_schools", "centered": { "sweep": [true, false] }, "posterior": "schools" },
        { "kind": "gaussian", "dimension": 8, "correlation": 0.99 },
    ]);
    let (sandbox, study) = (Sandbox::new(), json!({ "models": models }));
    let tuned = tune(&sandbox, &study, "3s", &["--for", "brms"]);
    let [schools, gaussian] = [0, 1].map(|index| &tuned["models"][index]);
    assert_eq!(
        (&schools["model"], &schools["best"]["models"]),
        (&json!("schools"), &json!(["eight_schools centered=false"]))
    );
    assert_eq!((&gaussian["best"]["metric"], &gaussian["best"]["adaptation"]), (&json!("dense"), &json!("stan")));
    let pasted =
        format!("adapt_delta = {}, max_treedepth = 10, metric = \"dense_e\"", gaussian["best"]["target_accept"]);
    assert!(gaussian["arguments"].as_str().unwrap().contains(&pasted), "{gaussian}");
    assert!(tuned["cpu_seconds"].as_f64().unwrap() <= 1.2 * 3.0);

    let printed = sandbox.call(&["tune", "--budget", "3s"]).expect(0).stdout;
    assert!(printed.lines().count() < 14 && printed.ends_with("Results are in results/study-tuned\n"), "{printed}");
    assert_eq!(printed.matches("\n  { \"kind\": ").count(), 2, "{printed}");
}

#[test]
fn given_lengths_are_kept_and_open_ones_are_spelled_out() {
    let study =
        json!({ "models": gaussian(10), "samplers": [{ "kind": "metropolis", "scale": { "sweep": [0.5, 1] } }] });
    let best = &tune(&Sandbox::new(), &study, "5s", &[])["models"][0]["best"];
    assert!(best["warmup"].as_u64() >= Some(4000) && best["draws"].as_u64() > Some(1000), "{best}");
    let mut short = study;
    short["draws"] = 300.into();
    let choice = &tune(&Sandbox::new(), &short, "1s", &[])["models"][0];
    assert!(choice["best"].is_null() && choice["reason"].as_str().unwrap().contains("closest"), "{choice}");
}

#[test]
fn a_search_that_was_stopped_continues_and_a_finished_one_runs_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", json!({ "models": gaussian(40) }).to_string());
    let logged = || {
        let files = std::fs::read_dir(sandbox.path("tuned/saved-runs")).into_iter().flatten().flatten();
        let logs = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "log"));
        Vec::from_iter(logs.flat_map(|log| {
            let text = std::fs::read_to_string(log.path()).unwrap();
            // The last line may be half written.
            let lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            Vec::from_iter(lines.map(|line| line.split("\"id\":").nth(1).unwrap_or(line)[..12].to_string()))
        }))
    };
    let child = sandbox.command(&arguments("4s")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| logged().len() >= 3);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert!(Finished::from(child.wait_with_output().unwrap()).expect(130).stderr.contains("continues"));

    let first = sandbox.call(&arguments("4s")).expect(0).json();
    let runs = logged();
    assert_eq!(std::collections::HashSet::<_>::from_iter(&runs).len(), runs.len());
    assert!(first["models"][0]["best"].is_object());
    assert_eq!(sandbox.call(&arguments("4s")).expect(0).json()["models"], first["models"]);
    assert_eq!(logged().len(), runs.len());
}

#[test]
fn a_run_that_the_budget_cannot_pay_for_is_stopped() {
    let study = json!({ "warmup": 1e11 as u64, "models": gaussian(3), "samplers": [{ "kind": "nuts" }] });
    let choice = &tune(&Sandbox::new(), &study, "0.4s", &[])["models"][0];
    assert!(choice["best"].is_null() && choice["reason"].as_str().unwrap().contains("budget is too small"), "{choice}");
}

#[test]
fn a_setting_whose_trial_a_busy_machine_held_up_is_tried_again() {
    let sandbox = Sandbox::new();
    let study = json!({ "warmup": 1_000_000, "chains": 1, "draws": 4000, "models": gaussian(1), "samplers": [{ "kind": "slice" }] });
    sandbox.write("study.json", study.to_string());
    let child = sandbox.command(&arguments("4s")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| sandbox.path("tuned/saved-runs").exists());
    // The first trial is under way, and may take half of what is not kept back.
    std::thread::sleep(Duration::from_millis(30));
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    std::thread::sleep(Duration::from_secs(4));
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    let choice = &Finished::from(child.wait_with_output().unwrap()).expect(0).json()["models"][0];
    assert_eq!(choice["best"]["kind"], "slice", "{choice}");
}

#[test]
fn mistakes_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("model.stan", "parameters { real x; }");
    sandbox.write("study.json", json!({ "models": [{ "kind": "gausian" }] }).to_string());
    sandbox.call(&["run", "model.stan"]).expect_refusal(&["mcmcbench tune model.stan"]);
    sandbox.write("data.csv", "x,y\n1,2\n");
    for command in ["run", "tune"] {
        sandbox.call(&[command, "data.csv"]).expect_refusal(&["not a study", "`regression`", "mcmcbench diagnose"]);
    }
    sandbox.call(&["tune"]).expect_refusal(&["study.json", "gaussian"]);
    sandbox.call(&["tune", "--budget", "5 days"]).expect_refusal(&["30s"]);
    sandbox.call(&["tune", "--data", "data.json"]).expect_refusal(&["Stan program"]);
    sandbox.call(&["tune", "--for", "jags"]).expect_refusal(&["cmdstanr"]);
}

#[test]
#[ignore = "needs Python with PyMC, nutpie and NumPyro"]
fn the_calls_for_python_tools_run_there() {
    const MODELS: [(&str, &str); 3] = [
        (
            "pymc",
            "import pymc as pm\nwith pm.Model():\n    pm.Normal('x', shape=2)\n    print(CALL.posterior.sizes['draw'])",
        ),
        (
            "nutpie",
            "import nutpie, pymc as pm\nwith pm.Model() as model:\n    pm.Normal('x', shape=2)\n\
             compiled = nutpie.compile_pymc_model(model)\nprint(CALL.posterior.sizes['draw'])",
        ),
        (
            "numpyro",
            "import jax, numpyro\nfrom numpyro.infer import MCMC, NUTS\n\
             model = lambda: numpyro.sample('x', numpyro.distributions.Normal())\n\
             mcmc = CALL\nmcmc.run(jax.random.key(1))\nprint(len(mcmc.get_samples()['x']))",
        ),
    ];
    let study = json!({ "chains": 1, "warmup": 300, "draws": 3000, "models": gaussian(2) });
    for (tool, script) in MODELS {
        let choice = &tune(&Sandbox::new(), &study, "3s", &["--for", tool])["models"][0];
        let script = script.replace("CALL", choice["arguments"].as_str().unwrap());
        let ran = std::process::Command::new(std::env::var("MCMCBENCH_PYTHON").unwrap()).args(["-c", &script]).output();
        assert!(Finished::from(ran.unwrap()).expect(0).stdout.ends_with("3000\n"), "{tool}");
    }
}

#[test]
#[ignore = "needs CmdStan"]
fn the_advice_for_cmdstan_holds_in_cmdstan() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "ridge.stan",
        "data { int N; vector[N] x, y; } parameters { real a, b; real<lower=0> sigma; } model { y ~ normal(a + b * x, sigma); }",
    );
    let x = Vec::from_iter((0..40).map(|row| 200.0 + f64::from(row)));
    let y = Vec::from_iter(x.iter().map(|x| 0.1 * x + (7.0 * x).sin()));
    sandbox.write("data.json", json!({ "N": 40, "x": x, "y": y }).to_string());
    let call = |arguments: &str| {
        let mut command = sandbox.command(&Vec::from_iter(arguments.split(' ')));
        Finished::from(command.env("MCMCBENCH_CACHE", crate::stan::cache()).output().unwrap()).expect(0).json()
    };
    let choice = &call("tune ridge.stan --data data.json --budget 8s --for cmdstan --by gradient --json")["models"][0];
    let best = &choice["best"];
    let advised = json!({ "name": "advised", "kind": "cmdstan", "metric": best["metric"], "target_accept": best["target_accept"] });
    let model = json!({ "kind": "stan", "program": "ridge.stan", "data": "data.json" });
    sandbox.write("study.json", json!({ "models": [model], "samplers": [advised, { "kind": "cmdstan" }] }).to_string());
    let ranking = &call("run --by gradient --json")["rankings"][0];
    assert_eq!(ranking["leaders"], json!(["advised"]));
    let ratio = ranking["settings"][0]["efficiency"].as_f64().unwrap() / choice["efficiency"].as_f64().unwrap();
    assert!((0.67..1.5).contains(&ratio), "{ratio}");

    let mut cmdstan = std::process::Command::new(crate::stan::compiled("ridge.stan", "exe"));
    cmdstan.current_dir(sandbox.path("")).args(choice["arguments"].as_str().unwrap().split(' '));
    Finished::from(cmdstan.args(["data", "file=data.json", "random", "seed=1"]).output().unwrap()).expect(0);
    assert!(sandbox.read("output_1.csv").contains("metric = dense_e"));
    call("diagnose output_1.csv output_2.csv output_3.csv output_4.csv --strict --json");
}
