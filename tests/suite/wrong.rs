//! Plausible wrong samplers, with and without a reference. None may pass.

use std::sync::Arc;

use mcmcbench::Registry;
use mcmcbench::draws::Columns;
use mcmcbench::model::{Chain, Density, Model, Parameter, Space, Trajectory, Transition};
use mcmcbench::random::Random;
use mcmcbench::sampler::{Job, Sampled, drive};
use mcmcbench::study::NoOptions;
use mcmcbench::verdict::{Basis, Cause, Verdict};
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::library::{Executed, execute, plan};
use crate::support::Sandbox;

/// A model's exact draws, then spoiled.
#[derive(Clone, Default, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Spoiled {
    /// Added to the last variable.
    shift: f64,
    /// The share by which the last variable is widened, and by which all are.
    widen: f64,
    widen_all: f64,
    /// Whether the last variable's draws are shuffled.
    shuffle: bool,
    /// The chance that a draw is repeated, which leaves the sampler right.
    repeat: f64,
    /// The chance that a transition is called divergent.
    diverge: Option<f64>,
    /// The number of sticky walkers that take turns.
    walkers: usize,
}

impl Spoiled {
    fn sample(&self, job: &Job) -> mcmcbench::Result<Sampled> {
        let hidden = (job.model as &dyn std::any::Any).downcast_ref::<Hidden>();
        let mut sampled = drive(job, Space::Constrained, |chain| {
            let mut exact = hidden.map_or(job.model, |hidden| hidden.plan.model(0)).exact()?;
            let mut walker = |chain: &mut Chain| {
                exact.step(chain);
                chain.position.clone()
            };
            let mut walkers = Vec::from_iter((0..self.walkers.max(1)).map(|_| walker(chain)));
            Ok(Box::new(move |chain: &mut Chain| {
                let turn = chain.iteration % walkers.len();
                if chain.random.uniform() >= self.repeat {
                    exact.step(chain);
                    walkers[turn].clone_from(&chain.position);
                }
                chain.position.clone_from(&walkers[turn]);
                chain.target.log_density(&chain.position);
                let (energy, divergent) = (chain.random.normal(), Some(chain.random.uniform()) < self.diverge);
                let path =
                    Trajectory { energy, energy_error: 0.0, step_size: 1.0, divergent, depth: None, saturated: false };
                Transition { trajectory: self.diverge.map(|_| path), ..Transition::MOVED }
            }))
        })?;
        self.spoil(&mut sampled.draws, &mut Random::new(job.seed.derive("spoil"), job.chain));
        Ok(sampled)
    }

    fn spoil(&self, draws: &mut Columns, random: &mut Random) {
        draws.iter_mut().flatten().for_each(|draw| *draw *= 1.0 + self.widen_all);
        let last = draws.column_mut(draws.columns() - 1);
        last.iter_mut().for_each(|draw| *draw = *draw * (1.0 + self.widen) + self.shift);
        if self.shuffle {
            last.shuffle(random.rng());
        }
    }
}

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
struct Hiding {
    model: Value,
    gradient: bool,
}

/// A built-in model of which only the density is known.
struct Hidden {
    plan: Arc<mcmcbench::Plan>,
    gradient: bool,
}

impl Model for Hidden {
    fn parameters(&self) -> &[Parameter] {
        self.plan.model(0).parameters()
    }

    fn density(&self) -> Box<dyn Density + '_> {
        self.plan.model(0).density()
    }

    fn has_gradient(&self) -> bool {
        self.gradient
    }
}

pub fn registry() -> Registry {
    let hide = |hiding: &Hiding, _: &mut _| {
        let study = json!({ "models": [hiding.model], "samplers": [{ "kind": "exact" }] });
        Ok(Hidden { plan: plan(&Registry::default(), &study), gradient: hiding.gradient })
    };
    let spoiled = |spoiled: &Spoiled, _: &mut _| {
        let spoiled = spoiled.clone();
        Ok(move |job: &Job| spoiled.sample(job))
    };
    Registry::default().model("hidden", hide).sampler("spoiled", spoiled)
}

pub fn hidden(model: &Value, gradient: bool) -> Value {
    json!({ "kind": "hidden", "model": model, "gradient": gradient })
}

fn race(model: Value, samplers: Value) -> Executed {
    execute(&registry(), &json!({ "warmup": 0, "draws": 1000, "models": [model], "samplers": samplers }))
}

fn gaussian(dimension: usize, correlation: f64) -> Value {
    json!({ "kind": "gaussian", "dimension": dimension, "correlation": correlation })
}

/// The smallest faults that must not pass, each with a model.
fn faults() -> Vec<(Value, Value)> {
    let spoiled = |key: &str, value: Value| json!({ "kind": "spoiled", key: value });
    vec![
        (gaussian(10, 0.0), spoiled("shift", json!(0.1))),
        (gaussian(200, 0.0), spoiled("shift", json!(-0.1))),
        (gaussian(1, 0.0), spoiled("widen", json!(0.05))),
        (gaussian(10, 0.5), spoiled("widen", json!(-0.05))),
        (gaussian(10, 0.99), spoiled("widen_all", json!(0.05))),
        (gaussian(2, 0.3), spoiled("shuffle", json!(true))),
        (gaussian(40, 0.3), spoiled("shuffle", json!(true))),
        (gaussian(500, 0.0), spoiled("widen_all", json!(0.015))),
        (gaussian(500, 0.0), spoiled("widen_all", json!(-0.015))),
        (json!({ "kind": "funnel" }), spoiled("shuffle", json!(true))),
        (json!({ "kind": "banana" }), spoiled("shuffle", json!(true))),
        (json!({ "kind": "student_t" }), spoiled("shuffle", json!(true))),
    ]
}

#[test]
fn small_faults_are_caught_by_the_gradient_alone() {
    for (model, sampler) in faults() {
        let executed = race(hidden(&model, true), json!([sampler]));
        let row = executed.row("spoiled");
        assert_eq!(
            (row.cause, &row.checked[..]),
            (Some(Cause::Wrong), &[Basis::Convergence, Basis::Score][..]),
            "{model} {sampler}"
        );
    }
}

#[test]
fn small_faults_are_caught_by_reference_draws_alone() {
    for (model, sampler) in faults() {
        let sandbox = Sandbox::new();
        let study = json!({ "replicates": 1, "warmup": 0, "draws": 5000, "models": [model], "samplers": [{ "kind": "exact" }] });
        let id = sandbox.run(&study, &["--draws-format", "parquet"])["runs"][0]["id"].clone();
        let mut blind = hidden(&model, false);
        blind["reference"] = json!(sandbox.path(&format!("out/draws/{}.parquet", id.as_str().unwrap())));
        let executed = race(blind, json!([sampler, { "name": "right", "kind": "spoiled" }]));
        let (wrong, right) = (executed.row("spoiled"), executed.row("right"));
        assert_eq!((wrong.cause, right.cause), (Some(Cause::Wrong), None), "{model} {sampler} {:?}", right.advice);
        assert_eq!(right.checked, [Basis::Convergence, Basis::Reference]);
    }
}

#[test]
fn more_replicates_show_a_smaller_fault() {
    let cause = |replicates: usize| {
        let samplers = json!([{ "kind": "spoiled", "widen": 0.035, "repeat": 0.5 }]);
        let study = json!({ "replicates": replicates, "warmup": 0, "draws": 1000, "models": [hidden(&gaussian(10, 0.0), true)], "samplers": samplers });
        execute(&registry(), &study).row("spoiled").cause
    };
    assert_eq!((cause(1), cause(50)), (None, Some(Cause::Wrong)));
}

#[test]
fn a_missing_jacobian_is_caught_though_only_one_variable_is_kept() {
    // The log of a gamma(50) variate, drawn as if its shape were 49: off by 0.14 sd.
    let gamma = |p: &[f64], gradient: &mut [f64]| {
        gradient.copy_from_slice(&[-p[0], 49.0 / p[1] - 1.0]);
        49.0 * p[1].ln() - p[1] - p[0] * p[0] / 2.0
    };
    let kernel = |shape: f64| {
        move |_: &NoOptions, _: &mut Chain| {
            move |chain: &mut Chain| {
                chain.position[0] = chain.random.normal();
                chain.random.fill_gamma(shape, &mut chain.position[1..]);
                chain.position[1] = chain.position[1].ln();
                Transition::MOVED
            }
        }
    };
    let registry = Registry::default()
        .log_density_and_gradient("gamma", vec![Parameter::real("x"), Parameter::positive("rate")], gamma)
        .kernel("right", kernel(50.0))
        .kernel("wrong", kernel(49.0));
    let study = json!({ "variables": ["x"], "models": [{ "kind": "gamma" }], "samplers": [{ "kind": "right" }, { "kind": "wrong" }] });
    let executed = execute(&registry, &study);
    assert_eq!((executed.row("right").cause, executed.row("wrong").cause), (None, Some(Cause::Wrong)));
    assert!(executed.row("wrong").advice.as_ref().unwrap().contains("`rate`"));
}

#[test]
fn a_density_that_breaks_the_identities_raises_no_alarm_and_is_named() {
    type Rough = fn(&[f64], &mut [f64]) -> f64;
    fn smooth(x: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        -x.iter().map(|x| x * x).sum::<f64>() / 2.0
    }
    let cases: [(Rough, Option<&str>); 5] = [
        (|x, gradient| smooth(x, gradient) + f64::from(x[1] > 0.5), Some("the density jumps")),
        (|x, gradient| if x[1] > -1.5 { smooth(x, gradient) } else { f64::NAN }, Some("does not declare")),
        (|x, gradient| smooth(x, gradient) - 0.1 * x[2] * x[2], Some("gradient is wrong: in `x[3]`")),
        // A kink leaves the identities as they are, and so does an ODE solver's noise.
        (
            |x, gradient| {
                let value = smooth(x, gradient) - x[0].abs();
                gradient[0] -= x[0].signum();
                value
            },
            None,
        ),
        (|x, gradient| smooth(x, gradient) + 1e-6 * (1e9 * x[0]).sin(), None),
    ];
    for (density, words) in cases {
        let registry = Registry::default().log_density_and_gradient("rough", Parameter::vector("x", 3), density);
        let executed =
            execute(&registry, &json!({ "models": [{ "kind": "rough" }], "samplers": [{ "kind": "slice" }] }));
        let row = executed.row("slice");
        assert_eq!(
            (row.verdict, row.checked.contains(&Basis::Score)),
            (Some(Verdict::Pass), words.is_none()),
            "{words:?}"
        );
        assert!(
            words.is_none_or(|words| executed.comparison.cautions.iter().any(|caution| caution.contains(words))),
            "{:?}",
            row.unchecked
        );
    }
}

#[test]
fn a_small_mode_that_is_lost_is_caught() {
    let modes = json!([{ "weight": 0.005, "mean": -50 }, { "weight": 0.995, "mean": 0 }]);
    let model = json!({ "kind": "mixture", "modes": modes, "init": { "x": [0, 0] } });
    let executed =
        execute(&registry(), &json!({ "models": [model], "samplers": [{ "kind": "nuts" }, { "kind": "exact" }] }));
    assert_eq!((executed.row("nuts").cause, executed.row("exact").cause), (Some(Cause::Wrong), None));
}

#[test]
fn interleaved_walkers_are_not_ranked_on_their_ess() {
    let walkers = json!({ "name": "walkers", "kind": "spoiled", "walkers": 40, "repeat": 0.95, "draws": 20_000 });
    for model in [gaussian(5, 0.0), hidden(&gaussian(5, 0.0), false)] {
        let executed = race(model, json!([walkers, { "kind": "spoiled", "repeat": 0.7 }]));
        let row = executed.row("walkers");
        assert_eq!((row.rank, row.efficiency, row.cause), (None, None, Some(Cause::Unsound)), "{:?}", row.advice);
        assert_eq!(executed.comparison.rankings[0].winner.as_deref(), Some("spoiled"));
    }
}

#[test]
fn a_divergent_setting_discredits_a_winner_only_if_they_differ_grossly() {
    let winner = |shift: f64| {
        let samplers =
            json!([{ "name": "divergent", "kind": "spoiled", "diverge": 0.05 }, { "kind": "spoiled", "shift": shift }]);
        let ranking = race(hidden(&gaussian(2, 0.0), false), samplers).comparison.rankings.remove(0);
        (ranking.winner, ranking.conclusion)
    };
    assert_eq!(winner(0.6).0, None);
    assert!(winner(0.1).1.contains("compared with nothing"));
}

#[test]
fn the_largest_error_rises_with_a_bias_in_the_spread() {
    let samplers = json!([{ "kind": "spoiled", "widen_all": { "sweep": [0, 0.05, 0.1] } }]);
    let executed = race(gaussian(10, 0.0), samplers);
    // A second moment that is 21% high is off by 0.21/√2 sds. The largest of ten errors adds about 1.5 × 0.019.
    let errors = ["0", "0.05", "0.1"].map(|by| executed.row(&format!("spoiled widen_all={by}")).max_error);
    assert!(errors[0] < errors[1] && errors[1] < errors[2] && (errors[2] - 0.178).abs() < 4.0 * 0.006, "{errors:?}");
}
