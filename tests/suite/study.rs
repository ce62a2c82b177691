//! The study file: sweeps, lengths, labels, identities, seeds and bad input.

use std::collections::{BTreeMap, HashSet};
use std::process::Stdio;

use mcmcbench::random::{Random, Seed};
use mcmcbench::sampler::Recording;
use mcmcbench::{Plan, Registry, Study};
use serde_json::{Value, json};

use crate::library::{draws, plan};
use crate::support::{Finished, Sandbox};

fn with(mut study: Value, changes: Value) -> Value {
    study.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    study
}

fn small(changes: Value) -> Value {
    with(
        json!({ "replicates": 1, "models": [{ "kind": "normal", "y": [1, 2, 4] }], "samplers": [{ "kind": "gibbs" }] }),
        changes,
    )
}

fn labels(samplers: Value) -> Vec<String> {
    plan(&Registry::default(), &small(json!({ "samplers": samplers })))
        .manifest()
        .settings
        .iter()
        .map(|setting| setting.label.clone())
        .collect()
}

#[test]
fn sweeps_form_a_grid_and_labels_say_what_differs() {
    let range = json!({ "sweep": { "from": 0.01, "to": 1, "steps": 3, "log": true } });
    assert_eq!(
        labels(
            json!([{ "name": "w", "kind": "metropolis", "scale": range, "chains": { "sweep": [2, 4] } }, { "kind": "gibbs" }])
        ),
        [
            "w chains=2 scale=0.01",
            "w chains=4 scale=0.01",
            "w chains=2 scale=0.1",
            "w chains=4 scale=0.1",
            "w chains=2 scale=1",
            "w chains=4 scale=1",
            "gibbs"
        ]
    );
    assert_eq!(
        labels(json!([{ "kind": "nuts" }, { "kind": "nuts", "metric": "dense" }])),
        ["nuts metric=low_rank", "nuts metric=dense"]
    );
    let adaptations = json!([{ "kind": "nuts", "adaptation": { "sweep": ["gradient", "stan"] } }]);
    assert_eq!(labels(adaptations), ["nuts adaptation=gradient", "nuts adaptation=stan"]);
    assert_eq!(labels(json!([{ "kind": "gibbs" }, { "kind": "gibbs" }])), ["gibbs", "gibbs #2"]);
    let counts = json!({ "sweep": { "from": 100, "to": 1000, "steps": 3, "log": true } });
    assert_eq!(
        labels(json!([{ "kind": "gibbs", "draws": counts }])),
        ["gibbs draws=100", "gibbs draws=316", "gibbs draws=1000"]
    );
    let close = json!({ "sweep": [0.500001, 0.500002] });
    assert_eq!(
        labels(json!([{ "name": "w", "kind": "metropolis", "scale": close }])),
        ["w scale=0.500001", "w scale=0.500002"]
    );
}

#[test]
fn lengths_can_be_given_both_ways() {
    let lengths = |study: Value, entry: Value| {
        let plan = plan(
            &Registry::default(),
            &small(with(study, json!({ "samplers": [with(json!({ "kind": "gibbs" }), entry)] }))),
        );
        assert_eq!(draws(&plan, 0).length(), plan.manifest().settings[0].draws);
        (plan.manifest().settings[0].warmup, plan.manifest().settings[0].draws)
    };
    assert_eq!(lengths(json!({}), json!({})), (1000, 1000));
    assert_eq!(lengths(json!({ "draws": 1e3, "warmup": 10.0 }), json!({ "draws": 7 })), (10, 7));
    assert_eq!(lengths(json!({ "iterations": 99, "warmup_fraction": 0.29 }), json!({})), (28, 71));
    assert_eq!(lengths(json!({ "iterations": 99, "thin": 10 }), json!({ "warmup_fraction": 0.25 })), (24, 7));
    assert_eq!(lengths(json!({ "warmup": 5 }), json!({ "iterations": 100, "warmup_fraction": 0 })), (0, 101));
    assert_eq!(
        lengths(json!({ "iterations": 99, "warmup_fraction": 0.5 }), json!({ "warmup": 0, "draws": 1 })),
        (0, 1)
    );
}

#[test]
fn thinning_and_burn_in_pick_rows_of_the_same_chain() {
    let mu = |lengths: Value| {
        let sampler = json!({ "samplers": [{ "kind": "metropolis", "init": { "mu": 9, "sigma2": 1 } }] });
        draws(&plan(&Registry::default(), &small(with(lengths, sampler))), 0).chains()[1].column(0).to_vec()
    };
    let all = mu(json!({ "iterations": 3000, "warmup_fraction": 0 }));
    assert_eq!(all[0], 9.0);
    for thin in [1, 7, 600] {
        let expected: Vec<f64> = (1..=4).map(|draw| all[300 + draw * thin]).collect();
        assert_eq!(mu(json!({ "warmup": 300, "draws": 4, "thin": thin })), expected);
    }
}

#[test]
fn toml_a_byte_order_mark_and_named_defaults_give_the_same_runs() {
    let ids = |text: &str, path: &str| {
        Plan::new(Study::from_text(text, path, &Registry::default()).unwrap()).unwrap().runs().to_vec()
    };
    let plain = ids(r#"{"models": [{"kind": "normal", "y": [1, 2]}], "samplers": [{"kind": "nuts"}]}"#, "a.json");
    assert_eq!(
        plain,
        ids("\u{feff}[[models]]\r\nkind = 'normal'\r\ny = [1.0, 2.0]\r\n[[samplers]]\r\nkind = 'nuts'\r\n", "b.toml")
    );
    let spelled_out = r#"{"seed": 1, "samplers": [{"name": "n", "metric": "low_rank", "kind": "nuts", "draws": 1e3}], "models": [{"y": [1, 2], "kind": "normal"}]}"#;
    assert_eq!(plain, ids(spelled_out, "c.json"));
}

/// Every run's saved draws by its model's and setting's labels.
fn saved_draws(study: &Value, threads: &str, level: &str) -> BTreeMap<String, String> {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", study.to_string());
    let mut command = sandbox.command(&["run", "--out", "out", "--json", "--save-draws", "--threads", threads]);
    let summary = Finished::from(command.env("MCMCBENCH_SIMD", level).output().unwrap()).expect(0).json();
    let done = summary["runs"].as_array().unwrap().iter().filter(|run| run["status"] == "done");
    let file = |run: &Value| {
        sandbox.read(&format!("out/draws/{}.csv", run["id"].as_str().unwrap())) + &run["variables"].to_string()
    };
    done.map(|run| (format!("{} {}", run["model"], run["setting"]), file(run))).collect()
}

#[test]
fn draws_depend_on_neither_threads_nor_vector_width_nor_the_other_entries() {
    let kinds = ["gibbs", "exact", "metropolis", "adaptive_metropolis", "slice", "mala", "hmc", "nuts"];
    let mut samplers: Vec<Value> = kinds.map(|kind| json!({ "kind": kind })).into();
    samplers.push(json!({ "name": "stan", "kind": "nuts", "adaptation": "stan", "metric": "dense" }));
    let chicks = crate::support::project_file("configs/data/chick_weight.csv");
    let mut models = vec![
        json!({ "kind": "normal", "y": [1, 2, 4] }),
        json!({ "kind": "gaussian", "dimension": 53, "correlation": 0.5 }),
        json!({ "name": "line", "kind": "regression", "data": chicks, "formula": "log(weight) ~ Time * factor(Diet)" }),
        json!({ "name": "counts", "kind": "regression", "data": chicks, "formula": "weight ~ Time", "family": "poisson" }),
    ];
    let study = |models: &[Value], samplers: &[Value]| json!({ "replicates": 1, "chains": 2, "warmup": 120, "draws": 30, "models": models, "samplers": samplers });
    let expected = saved_draws(&study(&models, &samplers), "1", "");
    assert_eq!(expected.len(), 33);
    for level in mcmcbench::internal::machine::simd_levels() {
        assert!(saved_draws(&study(&models, &samplers), "2", level) == expected, "{level}");
    }
    models.reverse();
    samplers.reverse();
    samplers.insert(3, json!({ "name": "added", "kind": "metropolis", "scale": 3 }));
    let mut reordered = saved_draws(&study(&models, &samplers), "2", "");
    reordered.retain(|labels, _| !labels.contains("added"));
    assert!(reordered == expected);
}

#[test]
fn seeds_replicates_and_chains_share_no_draw_and_settings_share_their_starts() {
    let (mut seen, mut count) = (HashSet::new(), 0);
    for seed in [1, 2] {
        let plan = plan(&Registry::default(), &small(json!({ "seed": seed, "replicates": 3, "draws": 100 })));
        for draws in (0..3).map(|run| draws(&plan, run)) {
            seen.extend(draws.variable(0).concat().iter().map(|draw| draw.to_bits()));
            count += 400;
        }
    }
    assert_eq!(seen.len(), count);

    let samplers = json!([{ "kind": "nuts" }, { "kind": "gibbs" }]);
    let plan =
        plan(&Registry::default(), &small(json!({ "iterations": 5, "warmup_fraction": 0, "samplers": samplers })));
    let starts = |run| draws(&plan, run).variable(0).iter().map(|chain| chain[0]).collect::<Vec<_>>();
    assert!(starts(0) == starts(1) && starts(0)[0] != starts(0)[1]);
}

#[test]
fn bad_input_is_refused_with_its_place_and_a_fix_before_anything_is_written() {
    let sampler = |entry: Value| small(json!({ "samplers": [{ "kind": "gibbs" }, entry] })).to_string();
    let model = |changes: Value| {
        small(json!({ "models": [with(json!({ "kind": "normal", "y": [1, 2] }), changes)] })).to_string()
    };
    let top = |changes: Value| small(changes).to_string();
    let huge = json!({ "sweep": { "from": 0.1, "to": 0.9, "steps": 10000 } });
    let cases: Vec<(String, &[&str])> = vec![
        (top(json!({ "chians": 4 })), &["unknown key `chians`", "did you mean `chains`?"]),
        (top(json!({ "chains": 0 })), &["json: chains: 0 is out of range"]),
        (top(json!({ "draws": 10.5 })), &["draws:", "whole number"]),
        (top(json!({ "draws": 10, "iterations": 100 })), &["both set the lengths"]),
        (top(json!({ "samplers": [] })), &["samplers: the list is empty"]),
        (top(json!({ "baseline": "gibs" })), &["baseline:", "did you mean `gibbs`?"]),
        (top(json!({ "variables": ["sigma3"] })), &["variables:", "did you mean"]),
        (top(json!({ "superchains": 3 })), &["superchains:", "multiple"]),
        (top(json!({ "draws": 4e8 })), &["of memory", "thin", "variables"]),
        (sampler(json!({ "kind": "metropolis", "scale": -1 })), &["samplers[1].scale: -1 is not positive"]),
        (sampler(json!({ "kind": "metropolis", "scale": [1, 2, 3] })), &["samplers[1].scale", "has 2 parameters"]),
        (
            sampler(json!({ "kind": "metropolis", "scale": { "sweep": [] } })),
            &["samplers[1].scale: the sweep is empty"],
        ),
        (sampler(json!({ "kind": "metropolis", "sacle": 1 })), &["samplers[1]:", "did you mean `scale`?"]),
        (sampler(json!({ "kind": "nust" })), &["samplers[1].kind", "did you mean `nuts`?"]),
        (sampler(json!({ "kind": "nuts", "metric": "diagonal" })), &["samplers[1].metric", "did you mean `diag`?"]),
        (sampler(json!({ "kind": "nuts", "max_depth": [5, 10] })), &["samplers[1].max_depth", "sweep"]),
        (sampler(json!({ "kind": "nuts", "models": ["nromal"] })), &["samplers[1].models", "did you mean `normal`?"]),
        (
            sampler(json!({ "kind": "hmc", "jitter": huge, "target_accept": huge, "step_size": huge })),
            &["the limit is"],
        ),
        (model(json!({ "prior": { "kapa0": 1 } })), &["models[0].prior:", "did you mean `kappa0`?"]),
        (model(json!({ "init": { "sigma2": -1 } })), &["models[0].init", "outside its support"]),
        (model(json!({ "init": { "muu": 1 } })), &["models[0].init", "did you mean `mu`?"]),
        (model(json!({ "init": [{ "mu": 1 }, { "mu": 2 }] })), &["2 starts for 4 chains"]),
        (model(json!({ "y": null, "data": "gone.csv" })), &["models[0].data", "gone.csv", "relative to the study"]),
        (model(json!({ "reference": "gone.json" })), &["models[0].reference", "gone.json"]),
        (r#"{"seed": 1, "seed": 2}"#.into(), &["line 1", "duplicate key `seed`"]),
        ("{\n\"seed\": 1,\n}".into(), &["line 3", "trailing comma"]),
        ("[".repeat(100_000), &["recursion limit"]),
    ];
    let sandbox = Sandbox::new();
    for (text, words) in cases {
        sandbox.write("bad.json", text);
        sandbox.call(&["run", "bad.json", "--memory", "1G"]).expect_refusal(&[&["error: bad.json: "], words].concat());
        assert!(!sandbox.path("results").exists());
    }
    sandbox.call(&["plan", "none.json"]).expect_refusal(&["none.json"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", small(json!({})).to_string());
    for arguments in [&["run"][..], &["run", "--json"], &["plan"], &["list"], &["schema"], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let finished =
            Finished::from(sandbox.command(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap())
                .expect(0);
        assert!(!finished.stderr.contains("panic"));
    }
}

#[test]
fn damaged_studies_give_an_error_or_a_plan_and_never_a_panic() {
    fn mutate(value: &mut Value, random: &mut Random) {
        let range = json!({ "sweep": { "from": 0.5, "to": 40, "steps": 3, "log": true } });
        let numbers = [0.0, -1.0, 0.5, 3.0, 1e300, 1e-300, 1e18].map(Value::from);
        let others = [
            json!(null),
            json!("x"),
            json!([]),
            json!({}),
            json!([[1], 2]),
            json!({ "sweep": [1, null] }),
            range,
            json!({ "sweep": [value] }),
        ];
        let choice = random.uniform();
        let pick = |count: usize| (choice * count as f64) as usize;
        match value {
            Value::Object(object) if !object.is_empty() && random.uniform() < 0.95 => {
                let index = pick(object.len());
                mutate(object.values_mut().nth(index).unwrap(), random);
            }
            Value::Array(items) if !items.is_empty() && random.uniform() < 0.9 => {
                let index = pick(items.len());
                mutate(&mut items[index], random);
            }
            _ => *value = numbers.into_iter().chain(others).nth(pick(15)).unwrap(),
        }
    }
    let samplers = json!([
        { "kind": "metropolis", "scale": { "sweep": { "from": 0.1, "to": 2, "steps": 2, "log": true } }, "iterations": 50, "warmup_fraction": 0.5 },
        { "kind": "hmc", "steps": { "sweep": [1, 2] }, "init": [{ "mu": 1 }, { "mu": 2 }], "chains": 2, "models": ["other"], "thin": 2 },
    ]);
    let models = json!([{ "kind": "normal", "y": [1, 2], "prior": { "nu0": { "sweep": [1, 2] } } }, { "name": "other", "kind": "normal", "y": [3] }]);
    let study = json!({ "samplers": samplers, "models": models, "chains": 4, "warmup": 5, "timeout_seconds": 1, "replicates": 2 });
    let (registry, mut random, mut planned) = (Registry::default(), Random::new(Seed::new(1), 0), 0);
    let cases = std::env::var("MCMCBENCH_FUZZ_CASES").map_or(2000, |cases| cases.parse().unwrap());
    for case in 0..cases {
        let mut damaged = study.clone();
        (0..=case % 3).for_each(|_| mutate(&mut damaged, &mut random));
        if let Ok(plan) = Study::from_text(&damaged.to_string(), "study.json", &registry).and_then(Plan::new) {
            let settings = &plan.manifest().settings;
            assert_eq!(settings.iter().map(|setting| &setting.label).collect::<HashSet<_>>().len(), settings.len());
            assert!(plan.peak_memory(2, f64::INFINITY, Recording { warmup: true, trace: true }).is_finite());
            planned += 1;
        }
    }
    assert!(planned > cases / 20 && planned < cases / 2, "{planned}");
}
