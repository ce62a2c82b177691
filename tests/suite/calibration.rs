//! Right samplers are spared: under all checks together, they fail at most 1% of the time and warn at most 5%.

use mcmcbench::Registry;
use mcmcbench::draws::Columns;
use mcmcbench::model::{Density, Model, Parameter};
use mcmcbench::random::Random;
use mcmcbench::study::NoOptions;
use mcmcbench::verdict::{Basis, Verdict};
use serde_json::{Value, json};

use crate::library::{Executed, execute};
use crate::wrong::{hidden, registry};

pub fn seeds(count: usize) -> Value {
    json!({ "sweep": Vec::from_iter(1..=count) })
}

/// The rows that warn, those that fail, and all rows.
#[derive(Debug, Default)]
pub struct Alarms([usize; 3]);

impl Alarms {
    pub fn count(&mut self, verdicts: impl Iterator<Item = Option<Verdict>>) {
        for verdict in verdicts.flatten() {
            self.0[0] += usize::from(verdict == Verdict::Warn);
            self.0[1] += usize::from(verdict == Verdict::Fail);
            self.0[2] += 1;
        }
    }

    #[track_caller]
    pub fn assert_rare(&self) {
        let [warned, failed, all] = self.0;
        println!("{warned} warn and {failed} fail of {all}");
        assert!(100 * warned <= 5 * all && 100 * failed <= all, "{warned} warn and {failed} fail of {all}");
    }
}

fn targets() -> Vec<Value> {
    let targets = json!([
        { "kind": "gaussian", "dimension": 1 },
        { "kind": "gaussian", "dimension": 10, "correlation": 0.99, "scale_ratio": 1000 },
        { "kind": "normal", "y": [1, 2, 4] },
        { "kind": "student_t", "dimension": 3, "df": 1 },
        { "kind": "student_t", "dimension": 3, "df": 5 },
        { "kind": "funnel" },
        { "kind": "banana" },
        { "kind": "mixture" },
        { "kind": "eight_schools" },
        { "kind": "eight_schools", "centered": true },
        { "kind": "regression", "simulate": { "n": 20 }, "formula": "y ~ x" },
        { "kind": "mixture", "modes": [{ "weight": 1, "mean": -8, "sd": 1 }, { "weight": 1, "mean": 8, "sd": 1 }] },
        { "kind": "mixture", "modes": [
            { "weight": 1, "mean": -30, "sd": 0.7 }, { "weight": 2, "mean": 0, "sd": 1 }, { "weight": 1, "mean": 20, "sd": 1.5 },
        ] },
    ]);
    targets.as_array().unwrap().clone()
}

/// Independent draws, and draws that are worth a third as many.
fn right(models: &[Value], replicates: usize, count: usize) -> Executed {
    let samplers = json!([{ "kind": "spoiled", "repeat": { "sweep": [0, 0.5] }, "seed": seeds(count) }]);
    execute(
        &registry(),
        &json!({ "replicates": replicates, "warmup": 0, "draws": 1000, "models": models, "samplers": samplers }),
    )
}

#[test]
fn on_every_target_at_any_number_of_replicates() {
    let mut all = Alarms::default();
    for (replicates, count) in [(1, 40), (5, 10), (50, 1)] {
        let (executed, mut alarms) = (right(&targets(), replicates, count), Alarms::default());
        assert!(executed.rows().all(|row| row.checked.contains(&Basis::Score) && row.checked.contains(&Basis::Exact)));
        alarms.count(executed.rows().map(|row| row.verdict));
        alarms.assert_rare();
        all.count(executed.rows().map(|row| row.verdict));
    }
    all.assert_rare();
}

#[test]
fn when_settings_are_compared_with_each_other_instead() {
    let (models, mut alarms) = (Vec::from_iter(targets().iter().map(|target| hidden(target, true))), Alarms::default());
    let executed = right(&models, 3, 10);
    assert!(executed.rows().filter(|row| row.cause.is_none()).all(|row| row.checked.contains(&Basis::Others)));
    alarms.count(executed.rows().map(|row| row.verdict));
    alarms.assert_rare();
}

#[test]
fn among_up_to_ten_thousand_variables() {
    let mut alarms = Alarms::default();
    for (dimension, replicates, count) in [(100, 1, 20), (100, 5, 3), (1000, 2, 1), (10_000, 1, 1)] {
        alarms.count(
            right(&[json!({ "kind": "gaussian", "dimension": dimension })], replicates, count)
                .rows()
                .map(|row| row.verdict),
        );
    }
    alarms.assert_rare();
}

#[test]
fn under_the_built_in_samplers() {
    let models = Vec::from_iter([0, 2, 4, 8, 10].map(|index| targets()[index].clone()));
    let samplers = json!([{ "kind": { "sweep": ["nuts", "slice", "gibbs"] }, "seed": seeds(10) }]);
    let (executed, mut alarms) =
        (execute(&registry(), &json!({ "replicates": 2, "models": models, "samplers": samplers })), Alarms::default());
    alarms.count(executed.rows().map(|row| row.verdict));
    alarms.assert_rare();
}

#[test]
fn a_verdict_ignores_other_settings_and_only_strict_allows_for_their_number() {
    let normal = [json!({ "kind": "gaussian", "dimension": 2 })];
    let many = right(&normal, 1, 400);
    let flagged = many.rows().find(|row| row.cause.is_some()).expect("chance flags some of 800");
    assert!(many.comparison.all_pass());
    let sampler = &many.results.manifest.settings[many.results.manifest.pairs[flagged.pair].setting];
    let study = json!({ "replicates": 1, "warmup": 0, "draws": 1000, "seed": sampler.seed, "models": normal, "samplers": [sampler.sampler] });
    let alone = execute(&registry(), &study);
    assert_eq!((alone.row("spoiled").verdict, alone.comparison.all_pass()), (flagged.verdict, false));
}

#[test]
fn divergences_are_judged_by_their_pooled_rate() {
    let verdicts = |replicates: usize, more: Value| {
        let samplers = json!([{ "kind": "spoiled", "diverge": { "sweep": [0.0002, 0.004, 0.03] } }, { "name": "silent", "kind": "spoiled" }]);
        let mut study = json!({ "replicates": replicates, "draws": 1000, "models": [{ "kind": "gaussian", "dimension": 1 }], "samplers": samplers });
        study.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let executed = execute(&registry(), &study);
        assert!(!executed.row("silent").checked.contains(&Basis::Divergences));
        let [low, high] = executed.row("spoiled diverge=0.03").divergence_interval.unwrap();
        assert!((0.5 * (low + high) - 0.03).abs() < high - low && high - low < 0.01);
        ["0.0002", "0.004", "0.03"].map(|rate| executed.row(&format!("spoiled diverge={rate}")).word())
    };
    assert_eq!([verdicts(5, json!({})), verdicts(40, json!({}))], [["pass", "warn", "fail"]; 2]);
    assert_eq!(verdicts(40, json!({ "max_divergence_rate": 0 })), ["warn", "warn", "fail"]);
    assert_eq!(verdicts(5, json!({ "max_divergence_rate": 0.01 })), ["pass", "pass", "warn"]);
}

/// Three normals, one of them tiny, and two variables that are 0 and 1 on paper.
struct Rounded(Vec<Parameter>);

impl Model for Rounded {
    fn parameters(&self) -> &[Parameter] {
        &self.0
    }

    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(|x: &[f64], gradient: &mut [f64]| {
            gradient.copy_from_slice(&[-x[0], -x[1]]);
            -(x[0] * x[0] + x[1] * x[1]) / 2.0
        })
    }

    fn variables(&self) -> Vec<String> {
        ["x[1]", "x[2]", "tiny", "zero", "one"].map(String::from).into()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, _: Option<&mut Random>) {
        for row in 0..parameters.rows() {
            let (a, b) = (parameters.column(0)[row], parameters.column(1)[row]);
            variables.set_row(row, &[a, b, 1e-20 * a, a + b - a - b, a.sin().powi(2) + a.cos().powi(2)]);
        }
    }
}

#[test]
fn what_is_constant_up_to_rounding_is_not_judged_and_what_is_tiny_is() {
    let sandbox = crate::support::Sandbox::new();
    let registry = Registry::default().model("rounded", |_: &NoOptions, _| Ok(Rounded(Parameter::vector("x", 2))));
    let verdict = |tiny_sd: f64| {
        let reference = json!({ "zero": { "mean": 0, "sd": 1e-13 }, "one": { "mean": 1, "sd": 1e-13 }, "tiny": { "mean": 0, "sd": tiny_sd } });
        let model = json!({ "kind": "rounded", "reference": sandbox.write("reference.json", reference.to_string()) });
        execute(&registry, &json!({ "models": [model], "samplers": [{ "kind": "nuts" }] })).row("nuts").word()
    };
    assert_eq!((verdict(1e-20), verdict(2e-20)), ("pass", "fail"));
}

#[test]
fn an_sd_ess_counts_only_under_light_tails() {
    let counts = |df: f64| {
        let model = json!({ "kind": "student_t", "dimension": 1, "df": df });
        let executed = right(&[model], 5, 1);
        let saved = executed.results.replicates(&executed.results.manifest.pairs[0]);
        saved.filter(|saved| saved.details().unwrap().variables[0].summary.has_telling_sd()).count()
    };
    assert_eq!((counts(2.0), counts(30.0)), (0, 5));
}

#[test]
#[ignore = "needs stanli"]
fn on_our_stan_programs() {
    let mut study = crate::library::config("suite");
    study["samplers"] = json!([{ "kind": "nuts", "seed": seeds(5) }]);
    let mut alarms = Alarms::default();
    alarms.count(execute(&Registry::default(), &study).rows().map(|row| row.verdict));
    alarms.assert_rare();
}
