//! The harness against the original runs, and its scaling over chains and threads.
//!
//! With `MCMCBENCH_STUDY=FILE` it benchmarks each setting of that study instead.

mod plain;
mod race;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use criterion::Criterion;
use mcmcbench::formats::table::DataTable;
use mcmcbench::internal::machine::{Host, cores};
use mcmcbench::model::Control;
use mcmcbench::{Plan, Registry, Study, run::Options};
use race::Contestant;
use serde_json::{Value, json};

fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A shipped study with only its first setting, and with `changes` to its top-level keys.
fn shipped(name: &str, changes: Value) -> (Arc<Plan>, Value) {
    let path = project_file(&format!("configs/{name}.json"));
    let mut study: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    study["samplers"].as_array_mut().unwrap().truncate(1);
    study.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    (Arc::new(Plan::new(Study::from_text(&study.to_string(), path, &Registry::default()).unwrap()).unwrap()), study)
}

/// One chain through the code that `run` uses, with every row stored.
fn one_chain(plan: Arc<Plan>) -> Contestant<'static> {
    Contestant::new("mcmcbench", move || {
        let sampled = plan.sample(plan.runs()[0], 0, true, &Control::default()).unwrap();
        assert_eq!(sampled.warmup.rows() + sampled.draws.rows(), plain::ITERATIONS + 1);
        sampled
    })
}

/// An R script that prints the seconds of its own loop, if R is installed.
fn in_r(script: &str, data: Option<PathBuf>, rounds: Option<usize>) -> Option<Contestant<'static>> {
    Command::new("Rscript").arg("--version").output().ok()?;
    let script = project_file(&format!("benches/original/{script}"));
    Some(Contestant::self_timed("R script", rounds, move || {
        let output = Command::new("Rscript").arg(&script).args(&data).output().unwrap();
        let seconds = String::from_utf8_lossy(&output.stdout).trim().parse();
        Duration::from_secs_f64(seconds.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))))
    }))
}

/// A whole study as `run` executes it: chains, diagnostics and saving.
fn execution(name: String, plan: &Arc<Plan>, threads: usize) -> Contestant<'static> {
    let (plan, options) = (plan.clone(), Options { threads, ..Options::default() });
    Contestant::self_timed(name, None, move || {
        let (folder, start) = (tempfile::tempdir().unwrap(), Instant::now());
        assert_eq!(plan.execute(&folder, &options, |_| {}).unwrap().finished, plan.runs().len());
        start.elapsed()
    })
}

fn groups() -> Vec<(&'static str, Vec<Contestant<'static>>)> {
    let gibbs = [
        one_chain(shipped("original", json!({})).0),
        Contestant::new("plain Rust loop", plain::gibbs),
        Contestant::new("rand_chacha alone, for as many words", || plain::chacha(4)),
    ];

    let (plan, study) = shipped("regression", json!({ "iterations": plain::ITERATIONS, "warmup_fraction": 0.01 }));
    let data = project_file("configs/data/line.csv");
    let line =
        plain::Line::new(&DataTable::read(&data).unwrap(), study["models"][0]["priors"]["sigma"].as_f64().unwrap());
    let metropolis = [
        one_chain(plan),
        Contestant::new("plain Rust loop", move || line.metropolis()),
        Contestant::new("rand_chacha alone, for as many words", || plain::chacha(3)),
    ];

    let over_threads = |changes| {
        let plan = shipped("original", changes).0;
        let counts = std::iter::successors(Some(cores()), |&threads| (threads > 1).then_some(threads / 2));
        counts.map(|threads| execution(format!("threads={threads}"), &plan, threads)).collect()
    };
    let chains = |chains| {
        execution(
            format!("chains={chains}"),
            &shipped("original", json!({ "chains": chains, "replicates": 1, "draws": 25_000 })).0,
            cores(),
        )
    };
    vec![
        ("original_101k", gibbs.into_iter().chain(in_r("gibbs.R", None, Some(5))).collect()),
        ("metropolis_101k", metropolis.into_iter().chain(in_r("metropolis.R", Some(data), Some(1))).collect()),
        ("threads_200_runs", over_threads(json!({ "replicates": 200, "draws": 1000 }))),
        ("threads_one_run", over_threads(json!({ "replicates": 1 }))),
        ("threads_one_thinned_run", over_threads(json!({ "replicates": 1, "draws": 10_000, "thin": 300 }))),
        ("chains", [1, 4, 16].map(chains).into()),
    ]
}

/// One benchmark for each setting on each model: the chains of its first replicate, one after another.
fn study(criterion: &mut Criterion, path: &Path) -> mcmcbench::Result<()> {
    let plan = Plan::new(Study::load(path, &Registry::default())?)?;
    let (plan, manifest) = (&plan, plan.manifest());
    for (index, model) in manifest.models.iter().enumerate() {
        let runs = plan.runs().iter().filter(|run| run.model == index && run.replicate == 1);
        let contestants = runs.map(|&run| {
            let setting = &manifest.settings[run.setting];
            Contestant::new(&setting.label, move || {
                (0..setting.chains)
                    .map(|chain| plan.sample(run, chain, false, &Control::default()).unwrap())
                    .collect::<Vec<_>>()
            })
        });
        race::benchmark(criterion, &format!("{}/{}", manifest.name, model.label), &mut contestants.collect::<Vec<_>>());
    }
    Ok(())
}

fn main() -> Result<(), String> {
    let quick = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .sample_size(10);
    let mut criterion = quick.configure_from_args();
    if let Some(path) = std::env::var_os("MCMCBENCH_STUDY") {
        return study(&mut criterion, path.as_ref()).map_err(|error| error.to_string());
    }
    let has_flag = |flag: &str| std::env::args().any(|argument| argument == flag);
    let mut tables = Vec::new();
    for (group, mut contestants) in groups() {
        if race::benchmark(&mut criterion, group, &mut contestants) && has_flag("--bench") && !has_flag("--test") {
            let lacks_r = group == "original_101k" && contestants.len() == 3;
            let quoted =
                lacks_r.then_some(("R script (its author's, on another machine)", Duration::from_millis(1280)));
            tables.push(race::ratios(group, &mut contestants, quoted));
        }
    }
    if !tables.is_empty() {
        let Host { version, cpu, simd, threads, .. } = Host::current(cores());
        let text = format!(
            "mcmcbench {version} on {cpu} ({simd}, {threads} cores). Ratios are times over the first row's.\n\n{}",
            tables.join("\n")
        );
        let path = project_file("results/ratios.md");
        println!("\n{text}\nWritten to results/ratios.md");
        std::fs::create_dir_all(project_file("results"))
            .and_then(|()| std::fs::write(path, text))
            .map_err(|error| error.to_string())?;
    }
    Ok(())
}
