//! Ties each built-in kind's draws to its revision number, which is what makes saved runs stale.

use mcmcbench::Registry;
use serde_json::{Value, json};

use crate::library::{draws, plan};
use crate::support::project_file;

const PINNED: &str = "tests/data/revisions.json";

/// A run's identity, which holds the revisions, and the sum of its first draws.
fn pin(model: &Value, sampler: &str) -> (String, f64) {
    // After a shorter warm-up, `auto` is `nuts`.
    let warmup = if sampler == "auto" { 150 } else { 30 };
    let study =
        json!({ "chains": 1, "warmup": warmup, "draws": 5, "models": [model], "samplers": [{ "kind": sampler }] });
    let plan = plan(&Registry::default(), &study);
    (plan.runs()[0].id.to_string(), draws(&plan, 0).chains()[0].iter().flatten().sum())
}

/// With `MCMCBENCH_PIN=1`, pins the identities that are new.
#[test]
fn draws_change_only_with_a_revision() {
    let normal = json!({ "kind": "normal", "y": [1, 2, 4] });
    let samplers = ["gibbs", "metropolis", "adaptive_metropolis", "slice", "mala", "hmc", "nuts", "ensemble", "exact"];
    let samplers = [&samplers[..], &["auto", "walnuts", "mams", "tempering"]].concat();
    let kinds =
        ["gaussian", "funnel", "banana", "student_t", "mixture", "eight_schools"].map(|kind| json!({ "kind": kind }));
    let regression = json!({ "kind": "regression", "simulate": { "n": 20 }, "formula": "y ~ x" });
    let of_models = kinds.iter().chain([&regression]).flat_map(|model| [(model, "slice"), (model, "exact")]);
    let cases = samplers.into_iter().map(|sampler| (&normal, sampler)).chain(of_models).chain([(&regression, "gibbs")]);

    let pinned: Value = serde_json::from_slice(&std::fs::read(project_file(PINNED)).unwrap()).unwrap();
    let (mut current, may_pin) = (json!({}), std::env::var_os("MCMCBENCH_PIN").is_some());
    for (model, sampler) in cases {
        let (name, (id, sum)) = (format!("{sampler} on {}", model["kind"].as_str().unwrap()), pin(model, sampler));
        if pinned[&name]["id"] == id {
            // Maths libraries round `exp` and `ln` differently, which a short chain leaves far below this.
            let change = (sum / pinned[&name]["sum"].as_f64().unwrap() - 1.0).abs();
            assert!(change < 1e-6, "the draws of {name} have changed: raise a revision in src/study/registry.rs");
        } else {
            assert!(may_pin, "{name} has a new identity: run this test with MCMCBENCH_PIN=1");
        }
        current[name] = json!({ "id": id, "sum": sum });
    }
    if may_pin {
        std::fs::write(project_file(PINNED), serde_json::to_string_pretty(&current).unwrap() + "\n").unwrap();
    }
}
