//! Stan programs on stanli: against exact answers and CmdStan, from brms, and called by outside samplers.

use std::process::Command;

use serde_json::{Value, json};

use crate::stan::{assert_same_posterior, command, finish};
use crate::support::{Sandbox, project_file};

/// Has an include, printing, random data, data that are not finite, and a rejection in each block that can have one.
const PROGRAM: &str = r#"functions {
#include "my parts/functions.stan"
}
data { int N; vector[N] y; real most; }
transformed data { real shift = normal_rng(0, 10); }
parameters { real mu; real<lower=0> sigma; simplex[3] w; matrix[2, 2] M; real s; real d; }
transformed parameters { real<upper=most> twice = 2 * mu; real<lower=-1> above = d; }
model {
  print("noise");
  if (d > 9) reject("too high");
  target += part(y, mu);
  sigma ~ lognormal(0, 0.5);
  to_vector(M) ~ normal([1, 2, 3, 4]', 1);
  s ~ normal(shift, 1);
  d ~ normal(4, 1);
}
generated quantities { real y_next = normal_rng(mu, 1); if (N == 1 && mu > 0) reject("no prediction"); }
"#;

/// stanli has neither tuples nor complex numbers, and `ode_bdf` needs SUNDIALS.
const BEYOND_STANLI: &str = "functions { vector decay(real t, vector y, real k) { return -k * y; } }
parameters { real<lower=0> k; array[2] tuple(real, vector[2]) t; complex z; }
transformed parameters { real gap = ode_bdf(decay, [1.0]', 0, {1.0}, k)[1][1] - exp(-k); }
model {
  k ~ lognormal(0, 0.3);
  for (i in 1:2) { t[i].1 ~ std_normal(); t[i].2 ~ std_normal(); }
  [get_real(z), get_imag(z)] ~ std_normal();
}";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("both.stan", PROGRAM);
    sandbox.write("my parts/functions.stan", "real part(vector y, real mu) { return normal_lpdf(y | mu, 1); }");
    sandbox.write("data.json", r#"{"N": 4, "y": [1, 2, 3, 6], "most": Infinity}"#);
    sandbox
}

/// One replicate of `samplers` on `PROGRAM`, with the `keys` of its entry changed.
fn study(keys: Value, samplers: Value) -> Value {
    let mut model = json!({ "kind": "stan", "program": "both.stan", "data": "data.json", "engine": "stanli" });
    model.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    json!({ "replicates": 1, "models": [model], "samplers": samplers })
}

fn python() -> String {
    std::env::var("MCMCBENCH_PYTHON").unwrap()
}

#[test]
#[ignore = "needs stanli"]
fn every_sampler_runs_a_program_with_no_compiler() {
    let kinds = ["nuts", "hmc", "mala", "slice", "adaptive_metropolis"];
    let samplers = Vec::from_iter(kinds.map(|kind| json!({ "kind": kind, "draws": 20_000, "warmup": 5000 })));
    let keys = json!({ "engine": "auto", "generated_quantities": true, "init": { "sigma": 2, "d": 3 } });
    let sandbox = sandbox();
    let mut run = command(&sandbox, "run", &study(keys, samplers.into()));
    let summary = finish(run.env("PATH", "").env("CMDSTAN", "none")).expect(0).json();
    assert!(summary["models"][0].to_string().contains("stanli 0.24."), "{}", summary["models"]);
    for run in summary["runs"].as_array().unwrap() {
        for (name, mean) in [("mu", 3.0), ("twice", 6.0), ("w[3]", 1.0 / 3.0), ("M[1,2]", 3.0), ("y_next", 3.0)] {
            let value = |key: &str| run["variables"][name][key].as_f64().unwrap();
            assert!((value("mean") - mean).abs() < 4.5 * value("mcse_mean"), "{name} under {}", run["setting"]);
        }
    }
    assert!(summary["rankings"][0]["settings"][0]["checked"].to_string().contains("score"));
}

#[test]
#[ignore = "needs stanli"]
fn a_draw_outlives_its_generated_quantities() {
    for wanted in [false, true] {
        let keys = json!({ "data": { "N": 1, "y": [0], "most": 100 }, "generated_quantities": wanted });
        let study = study(keys, json!([{ "kind": "nuts", "draws": 1000 }]));
        let summary = finish(&mut command(&sandbox(), "run", &study)).json();
        let value = |key: &str| summary["runs"][0]["variables"]["twice"][key].as_f64().unwrap();
        assert!(value("mean").abs() < 4.5 * value("mcse_mean") && (value("sd") - 2.0).abs() < 4.5 * value("mcse_sd"));
    }
}

#[test]
#[ignore = "needs stanli"]
fn mistakes_are_refused_at_once() {
    let sandbox = sandbox();
    sandbox.write("bad.stan", "parameters { real x; }\nmodel { x ~ normal(0, oops); }");
    sandbox.write("beyond.stan", BEYOND_STANLI);
    let run = |keys| finish(command(&sandbox, "run", &study(keys, json!([{ "kind": "nuts" }]))).env("CMDSTAN", "none"));
    run(json!({ "program": "bad.stan" })).expect_refusal(&["models[0].program", "'bad.stan', line 2", "oops"]);
    run(json!({ "data": { "N": 3, "y": [1, 2], "most": 1 } })).expect_refusal(&["Stan refused the data", "name=y"]);
    run(json!({ "data": { "N": 1, "y": [1] } })).expect_refusal(&["Stan refused the data", "most"]);
    run(json!({ "data": null, "engine": "auto" })).expect_refusal(&["Stan refused the data", "--data"]);
    run(json!({ "init": { "sigma": -1 } })).expect_refusal(&["init", "Stan refused the start"]);
    run(json!({ "init": { "d": 10 } })).expect_refusal(&["not finite", "too high"]);
    run(json!({ "program": "beyond.stan" })).expect_refusal(&["stanli cannot take the program", "`engine`"]);
    run(json!({ "program": "beyond.stan", "engine": "auto" })).expect_refusal(&["CmdStan may take it"]);
}

#[test]
#[ignore = "needs stanli and CmdStan"]
fn the_engines_agree_and_a_ranking_that_mixes_them_says_so() {
    let engines = json!({ "sweep": ["stanli", "cmdstan"] });
    let keys = json!({ "engine": engines, "generated_quantities": true, "init": { "sigma": 2, "d": 3 } });
    let study = study(keys, json!([{ "kind": "nuts", "draws": 4000 }, { "kind": "cmdstan", "draws": 4000 }]));
    let summary = finish(&mut command(&sandbox(), "run", &study)).expect(0).json();
    (1..4).for_each(|other| assert_same_posterior(&summary["runs"][0], &summary["runs"][other]));
    let cautions = summary["cautions"].to_string();
    assert!(cautions.contains("The ranking for `stan engine=stanli` mixes engines"), "{cautions}");
}

#[test]
#[ignore = "needs stanli and CmdStan"]
fn cmdstan_takes_what_stanli_cannot_with_stans_json_as_a_start() {
    let sandbox = sandbox();
    sandbox.write("beyond.stan", BEYOND_STANLI);
    let init = json!({ "t": [{ "1": 0.1, "2": [0.2, 0.3] }, { "1": 0.4, "2": [0.5, 0.6] }], "z": [0.7, 0.8] });
    let keys = json!({ "program": "beyond.stan", "data": null, "engine": "auto", "init": init });
    let copy = json!({ "kind": "command", "command": ["cp", "{init}", "start.json"] });
    let study = study(keys, json!([{ "kind": "nuts", "draws": 1000 }, copy]));
    let summary = finish(command(&sandbox, "run", &study).arg("--threads=1")).expect(1).json();
    assert!(summary["models"][0].to_string().contains("It runs on CmdStan, as stanli cannot take"));
    let value = |name: &str, key: &str| summary["runs"][0]["variables"][name][key].as_f64().unwrap();
    assert!((value("k", "mean") - 0.045f64.exp()).abs() < 4.5 * value("k", "mcse_mean"));
    assert!(value("gap", "mean").abs() < 1e-7);
    let start: Value = serde_json::from_str(&sandbox.read("start.json")).unwrap();
    let names = ["t.1:1", "t.1:2.1", "t.1:2.2", "t.2:1", "t.2:2.1", "t.2:2.2", "z.real", "z.imag"];
    assert_eq!(names.map(|name| start[name].as_f64()), [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8].map(Some), "{start}");
    finish(&mut command(&sandbox, "plan", &study)).expect(0);
}

/// Python's `bridgestan` writes what it finds at one point.
fn bridgestan_calls_the_library(engine: &str) -> Value {
    const SCRIPT: &str = "import bridgestan, json, numpy, sys
model = bridgestan.StanModel(sys.argv[1], sys.argv[2], seed=1)
x = model.param_unconstrain_json(json.dumps(dict(mu=1, sigma=1, w=[.2, .3, .5], M=[[0, 0], [0, 0]], s=0, d=2)))
value, gradient = model.log_density_gradient(x)
assert numpy.isclose(value, model.log_density(x)) and model.param_constrain(x, include_tp=True)[-2] == 2
found = dict(slopes=dict(zip(model.param_unc_names(), gradient)))
if 'stanli' not in model.model_info():
    found['curvature'] = model.log_density_hessian(x)[2][0, 0]
    found['start'] = model.param_initialize(model.new_rng(1), '{\"mu\": 7}')[0]
json.dump(found, open('found.json', 'w'))";
    let sandbox = sandbox();
    sandbox.write("call.py", SCRIPT);
    let call = json!({ "kind": "command", "command": [python(), "call.py", "{library}", "{data}"], "chains": 1 });
    let summary = finish(&mut command(&sandbox, "run", &study(json!({ "engine": engine }), json!([call])))).json();
    assert!(sandbox.path("found.json").exists(), "{}", summary["runs"][0]["reasons"]);
    let found: Value = serde_json::from_str(&sandbox.read("found.json")).unwrap();
    assert_eq!(["mu", "M.1.2", "d"].map(|name| found["slopes"][name].as_f64()), [8.0, 3.0, 2.0].map(Some));
    found
}

#[test]
#[ignore = "needs stanli, CmdStan and Python with bridgestan"]
fn an_outside_sampler_gets_the_same_density_from_either_engine() {
    let [stanli, cmdstan] = ["stanli", "cmdstan"].map(bridgestan_calls_the_library);
    let number = |value: &Value| value.as_f64().unwrap();
    for (name, slope) in stanli["slopes"].as_object().unwrap() {
        assert!((number(slope) - number(&cmdstan["slopes"][name])).abs() < 1e-12, "{name}");
    }
    assert!((number(&cmdstan["curvature"]) + 4.0).abs() < 1e-6 && cmdstan["start"] == 7.0);
}

#[test]
#[ignore = "needs stanli and R with brms"]
fn the_manuals_lines_export_programs_from_brms() {
    let manual = std::fs::read_to_string(project_file("docs/stan.md")).unwrap();
    let lines = manual.split("```r\n").nth(1).unwrap().split("```").next().unwrap();
    let sandbox = Sandbox::new();
    let script = format!(
        "set.seed(1); d <- data.frame(x = rnorm(160), g = rep(1:16, 10))
         d$y <- rnorm(160, rnorm(16)[d$g] + (1 + rnorm(16)[d$g]) * d$x); d$wave <- rnorm(160, sin(2 * d$x), 0.3)
         d$grade <- findInterval(rlogis(160, d$x), c(-1, 0, 1)) + 1
         export <- function(name, f, family) {{ dir.create(name); setwd(name); {lines}\nsetwd('..') }}
         export('slopes', y ~ x + (1 + x | g), gaussian()); export('spline', wave ~ s(x), gaussian())
         export('ordinal', grade ~ x, brms::cumulative())"
    );
    finish(Command::new("Rscript").arg(sandbox.write("export.R", script)).current_dir(sandbox.path(""))).expect(0);
    let models = ["slopes", "spline", "ordinal"].map(|name| {
        json!({ "kind": "stan", "engine": "stanli", "program": format!("{name}/model.stan"), "data": format!("{name}/data.json") })
    });
    let study = json!({ "replicates": 1, "draws": 1000, "models": models, "samplers": [{ "kind": "nuts" }] });
    let summary = finish(&mut command(&sandbox, "run", &study)).expect(0).json();
    // The values that the data were simulated with, within four posterior sds.
    for (run, name, simulated) in [(0, "sigma", 1.0), (1, "sigma", 0.3), (2, "b[1]", 1.0)] {
        let value = |key: &str| summary["runs"][run]["variables"][name][key].as_f64().unwrap();
        assert!((value("mean") - simulated).abs() < 4.0 * value("sd") && value("sd") < 0.2 && value("rhat") < 1.02);
    }
}

#[test]
#[ignore = "needs stanli"]
fn a_checkout_in_the_layout_of_the_database_runs() {
    let sandbox = Sandbox::new();
    let program = "data { real y; } parameters { real x; } model { y ~ normal(x, 1); }";
    crate::suites::add_posterior(&sandbox, "one-normal", program, &json!({ "y": 2 }), Some(2.0));
    crate::suites::add_posterior(&sandbox, "one-typo", "model { oops }", &json!({}), None);
    let model = json!({ "kind": "posteriordb", "path": "db", "posterior_name": "one-*" });
    let study = json!({ "models": [model], "samplers": [{ "kind": "nuts" }] });
    let summary = finish(&mut command(&sandbox, "run", &study)).expect(1).json();
    let rows = [0, 1].map(|model| &summary["rankings"][model]["settings"][0]);
    assert!(rows[0]["verdict"] == "pass" && rows[0]["checked"].to_string().contains("reference"), "{}", rows[0]);
    assert_eq!(rows[1]["cause"], "error");
}

#[test]
#[ignore = "needs stanli"]
fn init_writes_a_suite_that_runs() {
    let sandbox = Sandbox::new();
    sandbox.call(&["init", "suite"]).expect(0);
    let mut study: Value = serde_json::from_str(&sandbox.read("study.json")).unwrap();
    (study["replicates"], study["samplers"]) = (1.into(), json!([{ "kind": "nuts" }]));
    let summary = finish(command(&sandbox, "run", &study).env("CMDSTAN", "none")).expect(0).json();
    let rankings = summary["rankings"].as_array().unwrap();
    assert_eq!(rankings.len(), 20);
    assert!(rankings.iter().all(|ranking| ranking["settings"][0]["rhat"].as_f64().unwrap() < 1.05));
}
