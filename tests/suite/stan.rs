//! Stan programs as models, against CmdStan. Compiled programs go to MCMCBENCH_CACHE, or else under target/.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcmcbench::random::{Random, Seed};
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, project_file};

/// Has an include, a rejection, printing, random data, threads, and every shape of name.
const PROGRAM: &str = r#"functions {
#include "my parts/functions.stan"
}
data { int N; array[N] real y; int last; }
transformed data { real shift = normal_rng(0, 10); }
parameters { real mu; real<lower=0> sigma; simplex[3] w; matrix[2, 2] M; tuple(real, vector[2]) t; real d; }
transformed parameters { real twice = 2 * mu; }
model {
  print("noise");
  if (d < -1.9) reject("too low");
  target += reduce_sum(part, y[1:last], 1, mu);
  sigma ~ lognormal(0, 0.5);
  to_vector(M) ~ normal([1, 2, 3, 4]', 1);
  t.1 ~ normal(shift, 1);
  t.2 ~ std_normal();
  d ~ normal(3, 1);
}
generated quantities { real y_next = normal_rng(mu, 1); }
"#;
const FUNCTIONS: &str = "real part(array[] real y, int first, int last, real mu) { return normal_lpdf(y | mu, 1); }";

pub fn cache() -> PathBuf {
    std::env::var_os("MCMCBENCH_CACHE").map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("stan"), Into::into)
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("my model.stan", PROGRAM);
    sandbox.write("my parts/functions.stan", FUNCTIONS);
    sandbox.write("data.json", "\u{feff}{\"N\": 4, \"y\": [1, 2, 3, 6], \"last\": 4, \"unused\": NaN}\r\n");
    sandbox
}

/// One replicate of `samplers` on `PROGRAM`, with the `keys` of its entry changed.
fn study(keys: Value, samplers: Value) -> Value {
    let mut model = json!({ "kind": "stan", "program": "my model.stan", "data": "data.json", "engine": "cmdstan" });
    model.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    json!({ "replicates": 1, "models": [model], "samplers": samplers })
}

pub fn command(sandbox: &Sandbox, verb: &str, study: &Value) -> Command {
    sandbox.write("study.json", study.to_string());
    let mut command = sandbox.command(&[verb, "study.json", "--json"]);
    command.env("MCMCBENCH_CACHE", cache());
    command
}

pub fn finish(command: &mut Command) -> Finished {
    command.output().unwrap().into()
}

/// The newest file in the cache with this `extension` that was compiled from `program`, without --O1.
pub fn compiled(program: &str, extension: &str) -> PathBuf {
    let has = |bytes: &[u8], text: &str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    let is_wanted = |bytes: Vec<u8>| has(&bytes, &format!("'./{program}'")) && !has(&bytes, "--O1");
    let files = fs::read_dir(cache()).unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.extension() == Some(extension.as_ref()) && is_wanted(fs::read(path).unwrap()));
    files.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// Asserts that two runs have the same variables, with means and sds within 4.5 Monte Carlo standard errors.
pub fn assert_same_posterior(ours: &Value, theirs: &Value) {
    assert!(ours["status"] == "done" && theirs["status"] == "done", "{} {}", ours["reasons"], theirs["reasons"]);
    let [ours, theirs] = [ours, theirs].map(|run| run["variables"].as_object().unwrap());
    assert!(!ours.is_empty() && ours.keys().eq(theirs.keys()));
    for (name, key) in
        ours.keys().filter(|name| ours[*name]["sd"] != 0.0).flat_map(|name| [(name, "mean"), (name, "sd")])
    {
        let both = |key: &str| [ours, theirs].map(|run| run[name][key].as_f64().unwrap());
        let ([a, b], [error_a, error_b]) = (both(key), both(&format!("mcse_{key}")));
        assert!((a - b).abs() < 4.5 * error_a.hypot(error_b), "{key} of {name}: {a} and {b}");
    }
}

#[test]
fn without_cmdstan_a_study_that_needs_it_says_how_to_get_it() {
    let sandbox = sandbox();
    let mut run = command(&sandbox, "run", &study(json!({}), json!([{ "kind": "nuts" }])));
    finish(run.env_clear().env("HOME", sandbox.path(""))).expect_refusal(&["CmdStan was not found", "conda install"]);
    finish(run.env("CMDSTAN", sandbox.path(""))).expect_refusal(&["CMDSTAN is", "make build"]);
}

#[test]
fn a_plan_builds_nothing_and_follows_includes_and_the_version() {
    let sandbox = sandbox();
    // Running this compiler would fail the plan.
    sandbox.write("cmdstan/bin/stanc", "");
    let keys = json!({ "init": { "mu": 1 }, "variables": ["mu"] });
    let study = study(keys, json!([{ "kind": "metropolis", "scale": [1, 2] }, { "kind": "cmdstan" }]));
    let plan = |version: &str, functions: &str| {
        sandbox.write("cmdstan/makefile", format!("CMDSTAN_VERSION := {version}"));
        sandbox.write("my parts/functions.stan", functions);
        let mut plan = command(&sandbox, "plan", &study);
        finish(plan.env("CMDSTAN", sandbox.path("cmdstan")).env("MCMCBENCH_CACHE", sandbox.path("cache")))
            .expect(0)
            .json()
    };
    let first = plan("2.38.0", FUNCTIONS);
    assert_eq!((&first["runs"][1]["status"], &first["runs"][1]["memory_bytes"]), (&json!("planned"), &Value::Null));
    assert_eq!(first, plan("2.38.0", FUNCTIONS));
    assert_ne!(first["runs"][0]["id"], plan("2.39.0", FUNCTIONS)["runs"][0]["id"]);
    assert_ne!(first["runs"][0]["id"], plan("2.38.0", "")["runs"][0]["id"]);
    assert!(!sandbox.path("cache").exists());
}

#[test]
#[ignore = "needs CmdStan"]
fn every_sampler_runs_a_program_that_is_compiled_once() {
    let kinds = ["cmdstan", "nuts", "hmc", "mala", "slice", "adaptive_metropolis"];
    let samplers = Vec::from_iter(kinds.map(|kind| json!({ "kind": kind, "draws": 20_000, "warmup": 5000 })));
    let study = study(json!({ "generated_quantities": true, "init": { "sigma": 2 } }), samplers.into());
    let sandboxes = [sandbox(), sandbox()];
    let racing = [0, 1].map(|index| {
        let mut run = command(&sandboxes[index], "run", &study);
        run.arg(format!("--threads={}", 1 + 2 * index)).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    let finished = racing.map(|run| Finished::from(run.wait_with_output().unwrap()).expect(0));
    let compilations = |what| finished.iter().map(|run| run.stderr.matches(what).count()).sum::<usize>();
    assert!(compilations("Compiling my model.stan;") <= 1 && compilations("Compiling my model.stan for") <= 1);

    let ([one, other], plan) =
        (finished.map(|run| run.json()), finish(&mut command(&sandboxes[0], "plan", &study)).json());
    for (index, run) in one["runs"].as_array().unwrap().iter().enumerate() {
        assert_eq!(run["variables"], other["runs"][index]["variables"]);
        assert!(run["id"] == plan["runs"][index]["id"] && plan["runs"][index]["memory_bytes"].is_u64());
        assert_same_posterior(run, &one["runs"][usize::from(index == 0)]);
    }
    let (cmdstan, variables) = (&one["runs"][0], &one["runs"][1]["variables"]);
    assert!(cmdstan["evaluations"]["gradient"].as_u64().unwrap() > 100_000 && cmdstan["divergences"].is_u64());
    assert!(cmdstan["clock"] == "reported" && cmdstan["cpu_seconds"]["warmup"].as_f64().unwrap() > 0.0);
    for (name, mean) in [("mu", 3.0), ("twice", 6.0), ("w[3]", 1.0 / 3.0), ("M[1,2]", 3.0), ("y_next", 3.0)] {
        let value = |key: &str| variables[name][key].as_f64().unwrap();
        assert!((value("mean") - mean).abs() < 4.5 * value("mcse_mean"), "{name}");
    }
}

#[test]
#[ignore = "needs CmdStan"]
fn mistakes_show_stans_own_message() {
    let sandbox = sandbox();
    sandbox.write("bad.stan", "parameters { real x; }\nmodel { x ~ normal(0, oops); }");
    let run = |keys| finish(&mut command(&sandbox, "run", &study(keys, json!([{ "kind": "nuts" }]))));
    run(json!({ "program": "bad.stan" })).expect_refusal(&["models[0].program", "line 2", "oops"]);
    run(json!({ "data": { "N": 3, "y": [1, 2], "last": 1 } })).expect_refusal(&["Stan refused the data", "name=y"]);
    run(json!({ "init": { "sigma": -1 } })).expect_refusal(&["init", "Stan refused the start"]);
    run(json!({ "init": { "sigma": 0 } })).expect_refusal(&["`sigma` is on the edge"]);
    run(json!({ "init": { "d": -5 } })).expect_refusal(&["not finite", "too low"]);
    run(json!({ "variables": ["y_next"] })).expect_refusal(&["unknown variable `y_next`"]);
    run(json!({ "program": null, "library": "data.json", "engine": null })).expect_refusal(&["cannot load"]);
    let out_of_range = run(json!({ "data": { "N": 2, "y": [1, 2], "last": 3 } })).expect(1).json();
    assert!(out_of_range["runs"][0]["reasons"].to_string().contains("out of range"), "{out_of_range}");
}

#[test]
#[ignore = "needs CmdStan"]
fn cmdstan_samples_a_built_in_model_from_a_program_of_its_own() {
    let program = project_file("configs/peers/stan/eight_schools.stan");
    let cmdstan = json!({ "kind": "cmdstan", "program": program, "outputs": ["mu", "tau", "theta"], "metric": "dense", "thin": 2 });
    let samplers = json!([cmdstan, { "kind": "exact" }, { "name": "bare", "kind": "cmdstan" }]);
    let study = json!({ "replicates": 1, "models": [{ "kind": "eight_schools" }], "samplers": samplers });
    let runs = &finish(&mut command(&Sandbox::new(), "run", &study)).expect(0).json()["runs"];
    assert_same_posterior(&runs[0], &runs[1]);
    assert_eq!(runs[2]["status"], "not_applicable");
}

/// This program corrupts the heap if objects with and without AVX are mixed.
#[test]
#[ignore = "needs CmdStan"]
fn an_optimized_cmdstan_samples_a_regression() {
    let sandbox = Sandbox::new();
    let row = |row: usize| format!("{},{},{}\n", usize::from(row.is_multiple_of(3) || row % 10 < 2), row % 7, row % 10);
    sandbox.write("data.csv", format!("y,x,g\n{}", String::from_iter((0..200).map(row))));
    let model = json!({ "kind": "regression", "data": "data.csv", "formula": "y ~ x + (1 | g)", "family": "bernoulli",
                        "priors": { "intercept": "normal(0, 2.5)", "coefficients": "normal(0, 2.5)" } });
    let cmdstan = json!({ "kind": "cmdstan", "program": project_file("configs/peers/stan/varying_intercepts.stan"),
                          "outputs": ["beta", "tau", "u"], "optimize": true });
    let study = json!({ "replicates": 1, "models": [model], "samplers": [cmdstan, { "kind": "nuts" }] });
    let runs = &finish(&mut command(&sandbox, "run", &study)).expect(0).json()["runs"];
    assert_same_posterior(&runs[0], &runs[1]);
}

/// Compares the posterior of one of the peer programs, and then the `engine`'s density and gradient, with CmdStan's.
fn agrees_with_cmdstan(name: &str, engine: &str) {
    let [program, data] =
        [format!("stan/{name}.stan"), format!("data/{name}.json")].map(|file| project_file("configs/peers").join(file));
    let keys = json!({ "program": program, "data": data, "engine": engine });
    let study = study(keys, json!([{ "kind": "nuts" }, { "kind": "cmdstan" }]));
    let sandbox = Sandbox::new();
    let runs = &finish(&mut command(&sandbox, "run", &study)).expect(0).json()["runs"];
    assert_same_posterior(&runs[0], &runs[1]);

    let (file, mut model) = (format!("{name}.stan"), study["models"][0].clone());
    if engine == "cmdstan" {
        model = json!({ "kind": "stan", "library": compiled(&file, "so"), "data": data });
    }
    let (sampler, loaded) = (compiled(&file, "exe"), json!({ "models": [model], "samplers": [{ "kind": "nuts" }] }));
    let plan = crate::library::plan(&Default::default(), &loaded);
    let model = plan.model(0);
    let (mut random, dimension) = (Random::new(Seed::new(1), 0), model.parameters().len());
    let points = [(); 5].map(|()| Vec::from_iter((0..dimension).map(|_| 0.5 * random.normal())));
    sandbox.write("points.json", json!({ "params_r": points }).to_string());
    let arguments = "log_prob unconstrained_params=points.json output file=out.csv sig_figs=10 data".split(' ');
    finish(Command::new(sampler).current_dir(sandbox.path("")).args(arguments).arg(format!("file={}", data.display())))
        .expect(0);
    let printed = sandbox.read("out.csv");
    let rows = Vec::from_iter(printed.lines().filter(|line| !line.starts_with('#')).skip(1));
    assert_eq!(rows.len(), points.len());
    let (mut density, mut constants) = (model.density(), Vec::new());
    for (point, row) in points.iter().zip(rows) {
        let mut ours = vec![0.0; 1 + dimension];
        ours[0] = density.gradient(point, &mut ours[1..]);
        let theirs: Vec<f64> = row.split(',').map(|cell| cell.parse().unwrap()).collect();
        assert_eq!(Vec::from_iter(ours.iter().map(|value| format!("{value:.9e}").parse::<f64>().unwrap())), theirs);
        constants.push(density.log_density(point, &mut []) - ours[0]);
    }
    assert!(constants.iter().all(|constant| (constant - constants[0]).abs() < 1e-8), "{constants:?}");
}

macro_rules! peer_programs {
    ($($name:ident)*) => {$(
        mod $name {
            #[test]
            #[ignore = "needs CmdStan"]
            fn compiled() {
                super::agrees_with_cmdstan(stringify!($name), "cmdstan");
            }

            #[test]
            #[ignore = "needs stanli and CmdStan"]
            fn on_stanli() {
                super::agrees_with_cmdstan(stringify!($name), "stanli");
            }
        }
    )*};
}

peer_programs!(eight_schools varying_slopes item_response garch volatility mixture gaussian_process ordinal);

#[test]
#[ignore = "needs CmdStan"]
fn stans_adaptation_gives_cmdstans_step_size_depth_and_efficiency() {
    const REPLICATES: usize = 24;
    let [program, data] =
        ["stan/eight_schools.stan", "data/eight_schools.json"].map(|file| project_file("configs/peers").join(file));
    let metrics = json!({ "sweep": ["diag", "dense"] });
    let samplers = json!([{ "kind": "nuts", "adaptation": "stan", "metric": metrics }, { "kind": "cmdstan", "metric": metrics }, { "name": "other", "kind": "nuts", "careful": false }]);
    let mut study = study(json!({ "program": program, "data": data }), samplers);
    study["replicates"] = REPLICATES.into();
    let summary = finish(&mut command(&Sandbox::new(), "run", &study)).expect(0).json();
    let settings: Vec<&[Value]> = summary["runs"].as_array().unwrap().chunks(REPLICATES).collect();
    let z = |ours: usize, theirs: usize, key: &str| {
        let [ours, theirs] = [ours, theirs].map(|setting| {
            let values: Vec<f64> = settings[setting].iter().map(|run| run[key].as_f64().unwrap()).collect();
            mcmcbench::diagnostics::summarize(&[&values])
        });
        println!("{key}: {} and {}", ours.mean, theirs.mean);
        (ours.mean - theirs.mean).abs() / ours.sd.hypot(theirs.sd) * (REPLICATES as f64).sqrt()
    };
    for key in ["step_size", "tree_depth", "ess_per_gradient"] {
        assert!(z(0, 2, key) < 4.0 && z(1, 3, key) < 4.0, "{key}");
    }
    assert!(z(4, 2, "step_size") > 4.0, "another adaptation must show");
}

#[test]
#[ignore = "needs stanli and CmdStan"]
fn stans_adaptation_gives_cmdstans_step_size_after_short_warm_ups() {
    const REPLICATES: usize = 12;
    let [program, data] = ["stan/garch.stan", "data/garch.json"].map(|file| project_file("configs/peers").join(file));
    for warmup in [100, 180] {
        let samplers = json!([{ "kind": "nuts", "adaptation": "stan", "metric": "diag" }, { "kind": "cmdstan" }]);
        let mut study = study(json!({ "program": program, "data": data, "engine": "stanli" }), samplers);
        (study["replicates"], study["warmup"], study["draws"]) = (REPLICATES.into(), warmup.into(), 20.into());
        let summary = finish(&mut command(&Sandbox::new(), "run", &study)).expect(0).json();
        let sizes =
            Vec::from_iter(summary["runs"].as_array().unwrap().iter().map(|run| run["step_size"].as_f64().unwrap()));
        let [ours, theirs] =
            [&sizes[..REPLICATES], &sizes[REPLICATES..]].map(|sizes| mcmcbench::diagnostics::summarize(&[sizes]));
        let error = ours.sd.hypot(theirs.sd) / (REPLICATES as f64).sqrt();
        println!("{warmup}: {} and {}, with an error of {error}", ours.mean, theirs.mean);
        assert!((ours.mean - theirs.mean).abs() < 4.0 * error);
    }
}
