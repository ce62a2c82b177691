//! Runs studies through the library.

use std::sync::Arc;

use mcmcbench::diagnostics::{Summary, summarize};
use mcmcbench::draws::Draws;
use mcmcbench::model::Control;
use mcmcbench::ranking::{Comparison, Metric, Row};
use mcmcbench::store::Results;
use mcmcbench::{Plan, Registry, Study, run::Options};
use serde_json::Value;

use crate::support::project_file;

/// Plans `study` as if it stood in configs/.
pub fn plan(registry: &Registry, study: &Value) -> Arc<Plan> {
    Arc::new(
        Plan::new(Study::from_text(&study.to_string(), project_file("configs/test.json"), registry).unwrap()).unwrap(),
    )
}

pub fn config(name: &str) -> Value {
    serde_json::from_str(&std::fs::read_to_string(project_file(&format!("configs/{name}.json"))).unwrap()).unwrap()
}

/// The draws of the plan's run with this index.
pub fn draws(plan: &Plan, run: usize) -> Draws {
    let run = plan.runs()[run];
    let chains = plan.sample_all(run, &Control::default()).unwrap().into_iter().map(|chain| chain.draws);
    Draws::new(plan.model(run.model).variables(), chains.collect())
}

/// The largest error of any mean or sd against `expected` ones, in Monte Carlo standard errors.
pub fn worst_z(draws: &Draws, expected: impl Fn(usize) -> (f64, f64)) -> f64 {
    let z = |variable| {
        let (Summary { mean, sd, mcse_mean, mcse_sd, .. }, (true_mean, true_sd)) =
            (summarize(&draws.variable(variable)), expected(variable));
        [(mean - true_mean) / mcse_mean, (sd - true_sd) / mcse_sd]
            .map(|z| if z.is_nan() { f64::INFINITY } else { z.abs() })
    };
    (0..draws.names().len()).flat_map(z).fold(0.0, f64::max)
}

/// An executed study.
pub struct Executed {
    pub results: Results,
    pub comparison: Comparison,
    _folder: tempfile::TempDir,
}

/// Executes `study`, and ranks it on a count, which no machine's noise disturbs.
pub fn execute(registry: &Registry, study: &Value) -> Executed {
    let folder = tempfile::tempdir().unwrap();
    let results = plan(registry, study).execute(&folder, &Options::default(), |_| {}).unwrap().results;
    Executed { comparison: Comparison::new(&results, Metric::Density).unwrap(), results, _folder: folder }
}

impl Executed {
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.comparison.rows()
    }

    pub fn row(&self, setting: &str) -> &Row {
        self.rows().find(|row| row.setting == setting).unwrap()
    }
}
