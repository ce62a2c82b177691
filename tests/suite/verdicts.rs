//! Verdicts and rankings: their calibration, and that no wrong sampler wins.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use mcmcbench::model::{Chain, Parameter, Space, Trajectory, Transition};
use mcmcbench::ranking::{Changes, Gate, Metric, Outcome, Overall};
use mcmcbench::sampler::{Job, drive};
use mcmcbench::study::NoOptions;
use mcmcbench::verdict::{Check, Verdict};
use mcmcbench::{Registry, store::Status};
use serde_json::{Value, json};

use crate::library::{Executed, execute};

/// Independent normal draws, right for a standard normal unless told otherwise.
#[derive(Clone, Default, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(default)]
struct Fake {
    shift: f64,
    widen: f64,
    frozen: bool,
    copies: bool,
    cauchy: bool,
    saturated: bool,
    /// Evaluations per draw beyond the first.
    waste: usize,
}

fn registry() -> Registry {
    let fake = |fake: &Fake, _: &mut _| {
        let Fake { shift, widen, frozen, copies, cauchy, saturated, waste } = *fake;
        Ok(move |job: &Job| {
            let is_frozen = frozen && job.chain == 2;
            let step = move |chain: &mut Chain| {
                if !is_frozen {
                    let mut draw = || chain.random.normal() / if cauchy { chain.random.normal() } else { 1.0 };
                    chain.position.fill_with(|| shift + (1.0 + widen) * draw());
                }
                for _ in 0..=waste {
                    chain.target.log_density(&chain.position);
                }
                let path = || Trajectory {
                    energy: chain.position[0],
                    energy_error: 0.0,
                    step_size: 1.0,
                    divergent: false,
                    depth: Some(1),
                    saturated,
                };
                Transition { trajectory: saturated.then(path), ..Transition::MOVED }
            };
            drive(&Job { chain: if copies { 0 } else { job.chain }, ..*job }, Space::Unconstrained, |_| {
                Ok(Box::new(step))
            })
        })
    };
    Registry::default()
        .sampler("fake", fake)
        .log_density("unknown", Parameter::vector("x", 2), |x| -(x[0] * x[0] + x[1] * x[1]) / 2.0)
}

fn race(model: Value, samplers: Value) -> Executed {
    execute(&registry(), &json!({ "models": [model], "samplers": samplers }))
}

fn normal() -> Value {
    json!({ "kind": "gaussian", "dimension": 2 })
}

#[test]
fn thousands_of_well_mixed_but_autocorrelated_variables_pass() {
    let study = json!({ "replicates": 1, "draws": 700, "warmup": 200, "models": [{ "kind": "gaussian", "dimension": 2000 }], "samplers": [{ "kind": "nuts" }] });
    let executed = execute(&registry(), &study);
    assert!(executed.row("nuts").rhat > 1.01 && executed.comparison.all_pass(), "{:?}", executed.row("nuts"));
}

#[test]
fn wrong_samplers_fail_in_every_replicate_and_never_win() {
    let cases = [
        ("shift", json!(0.2), Check::Truth),
        ("widen", json!(0.15), Check::Truth),
        ("widen", json!(-0.15), Check::Truth),
        ("frozen", json!(true), Check::Stuck),
        ("copies", json!(true), Check::Copies),
    ];
    for (key, value, check) in cases {
        let executed = race(
            normal(),
            json!([{ "name": "wrong", "kind": "fake", key: value }, { "name": "slow", "kind": "fake", "waste": 9 }]),
        );
        let wrong = executed.row("wrong");
        assert!(
            wrong.judgements().iter().all(|record| record
                .findings
                .iter()
                .any(|finding| (finding.check, finding.verdict) == (check, Verdict::Fail))),
            "{key}"
        );
        assert_eq!(
            (wrong.rank, wrong.ratio, executed.comparison.rankings[0].winner.as_deref()),
            (None, None, Some("slow"))
        );
    }
}

#[test]
fn one_mode_of_the_mixture_and_the_funnels_do_not_pass() {
    let one_mode = race(
        json!({ "kind": "mixture", "dimension": 1, "init": { "x": [5] } }),
        json!([{ "kind": "metropolis", "scale": 0.8, "thin": 5 }]),
    );
    assert_eq!(one_mode.row("metropolis").verdict, Some(Verdict::Fail));
    assert!(one_mode.row("metropolis").reasons[0].starts_with("wrong posterior in 5 of 5"));
    for model in [json!({ "kind": "funnel" }), json!({ "kind": "eight_schools", "centered": true })] {
        let executed = race(model, json!([{ "kind": "nuts" }]));
        assert!(executed.row("nuts").judgements().iter().all(|record| record.verdict() != Verdict::Pass));
        assert_eq!(executed.comparison.rankings[0].winner, None);
    }
}

#[test]
fn without_a_reference_settings_that_disagree_leave_no_winner() {
    let model = || json!({ "kind": "unknown" });
    let agreeing = race(model(), json!([{ "kind": "fake" }, { "kind": "slice" }, { "kind": "metropolis", "thin": 5 }]));
    assert_eq!(agreeing.comparison.rankings[0].winner.as_deref(), Some("fake"));
    for wrong in [json!({ "kind": "fake", "shift": 0.2 }), json!({ "kind": "fake", "widen": 0.15 })] {
        let executed = race(model(), json!([wrong, { "kind": "slice" }]));
        let ranking = &executed.comparison.rankings[0];
        assert!(ranking.disagreement && ranking.winner.is_none() && !executed.comparison.all_pass());
    }
}

#[test]
fn a_frozen_parameter_fails_beside_one_that_moves() {
    for kind in [normal(), json!({ "kind": "unknown" })] {
        let executed = race(kind, json!([{ "kind": "metropolis", "scale": [2.4, 1e-20], "init": { "x": [0, 100] } }]));
        assert_eq!(executed.row("metropolis").reasons[0], "stuck chains in 5 of 5 replicates");
    }
}

#[test]
fn a_wrong_setting_does_not_win_against_a_warned_one_nor_by_short_chains_or_heavy_tails() {
    let no_winner = |samplers: Value| {
        let executed = race(json!({ "kind": "unknown" }), samplers);
        let ranking = &executed.comparison.rankings[0];
        assert!(ranking.disagreement && ranking.winner.is_none(), "{:?}", ranking.settings);
    };
    no_winner(json!([{ "kind": "fake", "widen": 1 }, { "kind": "fake", "saturated": true }]));
    no_winner(json!([{ "kind": "fake", "cauchy": true, "shift": 0.5 }, { "kind": "fake" }]));
    no_winner(json!([{ "kind": "fake", "cauchy": true, "widen": { "sweep": [0, 1] } }]));
    no_winner(json!([{ "kind": "fake", "shift": { "sweep": [0, 1] }, "chains": 256, "superchains": 8, "draws": 1 }]));

    let agreeing = race(
        json!({ "kind": "unknown" }),
        json!([{ "kind": "fake", "cauchy": true, "seed": { "sweep": [1, 2, 3, 4] } }]),
    );
    assert!(agreeing.comparison.all_pass());
    let one_start = json!([{ "kind": "metropolis", "scale": 1e-6, "init": { "x": [5, 5] }, "chains": 256, "superchains": 8, "draws": 1 }]);
    assert_eq!(race(json!({ "kind": "unknown" }), one_start).comparison.rankings[0].winner, None);
}

#[test]
fn a_useless_reference_is_refused_and_a_failing_baseline_is_not_used() {
    let sandbox = crate::support::Sandbox::new();
    for (file, text, words) in [
        ("short.csv", "x[1]\n1\n2\n3\n", "cannot be a reference"),
        ("flat.json", r#"{"x[1]": {"mean": 50, "sd": 0}}"#, "sd above 0"),
    ] {
        sandbox.write(file, text);
        sandbox.write(
            "study.json",
            json!({ "models": [{ "kind": "gaussian", "reference": file }], "samplers": [{ "kind": "nuts" }] })
                .to_string(),
        );
        sandbox.call(&["plan"]).expect_refusal(&[file, words]);
    }
    let study = json!({ "baseline": "fake", "models": [normal()], "samplers": [{ "kind": "fake", "shift": 1 }, { "kind": "slice" }] });
    assert_eq!(execute(&registry(), &study).comparison.rankings[0].ratio_to.as_deref(), Some("slice"));
    assert!(!race(normal(), json!([{ "kind": "gibbs" }])).comparison.all_pass());
}

#[test]
fn a_reference_file_or_reference_draws_find_the_wrong_setting() {
    let sandbox = crate::support::Sandbox::new();
    let standard = json!({ "mean": 0, "sd": 1, "mcse_mean": 0.01, "q5": -1.645, "median": 0, "q95": 1.645 });
    let summaries = sandbox.write("reference.json", json!({ "x[0]": standard, "x[1]": standard }).to_string());
    let exact = sandbox
        .run(&json!({ "replicates": 1, "models": [normal()], "samplers": [{ "kind": "exact" }] }), &["--save-draws"]);
    for reference in [summaries, sandbox.path(&format!("out/draws/{}.csv", exact["runs"][0]["id"].as_str().unwrap()))] {
        let executed = race(
            json!({ "kind": "unknown", "reference": reference }),
            json!([{ "kind": "fake", "shift": 0.2 }, { "kind": "slice" }]),
        );
        assert_eq!(
            (executed.row("fake").word(), executed.comparison.rankings[0].winner.as_deref()),
            ("fail", Some("slice"))
        );
    }
}

#[test]
fn one_setting_under_two_seeds_is_a_tie_95_times_in_100() {
    let models = json!([{ "kind": "gaussian", "dimension": 1, "scales": [{ "sweep": { "from": 1, "to": 1.1, "steps": 400 } }] }]);
    let samplers = json!([{ "kind": "slice", "seed": { "sweep": [1, 2] }, "warmup": 50, "draws": 500 }]);
    let executed = execute(&registry(), &json!({ "models": models, "samplers": samplers }));
    let ties = executed
        .comparison
        .rankings
        .iter()
        .filter(|ranking| ranking.settings[1].tied_with_winner == Some(true))
        .count();
    assert!((ties as f64 - 380.0).abs() < 3.5 * (400.0 * 0.05 * 0.95f64).sqrt(), "{ties}");
    let total = |count: fn(&Overall) -> usize| executed.comparison.overall.iter().map(count).sum::<usize>();
    let led_by = |count| executed.comparison.rankings.iter().filter(|ranking| ranking.leaders.len() == count).count();
    assert_eq!((total(|overall| overall.wins), total(|overall| overall.ties)), (led_by(1), 2 * led_by(2)));
}

#[test]
fn ratios_refer_to_the_baseline_and_their_intervals_hold_the_true_ratio() {
    let samplers =
        json!([{ "name": "a", "kind": "fake", "waste": 2 }, { "name": "b", "kind": "fake" }, { "kind": "gibbs" }]);
    let mut study = json!({ "baseline": "a", "models": [normal()], "samplers": samplers });
    let executed = execute(&registry(), &study);
    let [low, high] = executed.row("b").ratio_interval.unwrap();
    assert!(2.5 < low && low < 3.0 && 3.0 < high && high < 3.6, "{low} {high}");
    assert_eq!(
        (executed.row("a").ratio, executed.row("a").tied_with_winner, executed.row("b").rank),
        (Some(1.0), Some(false), Some(1))
    );
    assert_eq!((executed.row("gibbs").status, executed.row("gibbs").rank), (Some(Status::NotApplicable), None));

    study["replicates"] = 1.into();
    let once = execute(&registry(), &study);
    assert!(once.row("b").ratio_interval.is_none() && once.comparison.rankings[0].conclusion.contains("no interval"));
}

#[test]
fn one_panic_in_five_replicates_puts_a_setting_out_and_spares_the_rest() {
    static CHAINS: AtomicUsize = AtomicUsize::new(0);
    let flaky = |_: &NoOptions, _: &mut Chain| {
        assert!(CHAINS.fetch_add(1, SeqCst) != 9, "the tenth chain");
        |chain: &mut Chain| {
            chain.position.fill_with(|| chain.random.normal());
            Transition::MOVED
        }
    };
    let executed = execute(
        &registry().kernel("flaky", flaky),
        &json!({ "models": [normal()], "samplers": [{ "kind": "flaky" }, { "kind": "slice" }] }),
    );
    let row = executed.row("flaky");
    assert_eq!((row.rank, &row.reasons[..]), (None, &["an error in 1 of 5 replicates".to_string()][..]));
    assert!(
        row.advice.as_ref().unwrap().contains("panicked: the tenth chain") && executed.row("slice").rank == Some(1)
    );
}

#[test]
fn curves_say_how_many_draws_are_needed() {
    let executed = race(
        normal(),
        json!([{ "name": "long", "kind": "metropolis", "draws": 16_000 }, { "name": "short", "kind": "metropolis", "draws": 200 }, { "kind": "fake" }]),
    );
    let needed = |setting| executed.row(setting).needed.unwrap();
    // Four chains of independent draws reach ESS 400 at 100 draws, and a good walk takes about eight times as many.
    assert!(needed("fake").reached && (100..250).contains(&needed("fake").draws), "{:?}", needed("fake"));
    assert!(needed("long").reached && !needed("short").reached);
    assert!((1200..3000).contains(&needed("long").draws) && needed("short").draws > 1200, "{:?}", needed("long"));
    let curve =
        executed.results.replicates(&executed.results.manifest.pairs[0]).next().unwrap().details().unwrap().curve;
    assert_eq!(
        curve.iter().map(|point| point.draws).collect::<Vec<_>>(),
        [31, 62, 125, 250, 500, 1000, 2000, 4000, 8000, 16_000]
    );
    assert!(curve[9].error < 4.0 / curve[9].mixing.ess_bulk.sqrt() && curve[0].seconds < curve[9].seconds);
}

#[test]
fn superchains_pass_only_once_they_have_forgotten_their_starts() {
    let samplers = json!([{ "kind": "metropolis", "chains": 2048, "superchains": 16, "draws": 1, "warmup": { "sweep": [2, 100] } }]);
    let executed = race(json!({ "kind": "unknown" }), samplers);
    assert_eq!(
        (executed.row("metropolis warmup=2").word(), executed.row("metropolis warmup=100").word()),
        ("fail", "pass")
    );
    assert!(
        executed
            .row("metropolis warmup=100")
            .burn_in
            .as_ref()
            .unwrap()
            .iteration
            .is_some_and(|iteration| (2..60).contains(&iteration))
    );
}

#[test]
fn the_fewest_chains_still_show_a_burn_in() {
    let model = json!({ "kind": "gaussian", "dimension": 50, "init": { "x[1]": 0.5 } });
    let executed = race(model, json!([{ "kind": "fake", "chains": 32, "warmup": 60, "draws": 20 }]));
    assert_eq!(executed.row("fake").burn_in.as_ref().unwrap().iteration, Some(1));
}

#[test]
fn compare_finds_what_changed_and_nothing_else() {
    let named = |name: &str, key: &str, value: Value| json!({ "name": name, "kind": "fake", key: value });
    let model = || json!({ "kind": "unknown" });
    let outcome = |base: Value, new: Value| {
        let (base, new) = (race(model(), json!([base])), race(model(), json!([new])));
        let changes = Changes::new(&base.results, &new.results, Gate { by: None, tolerance: 0.1 }).unwrap();
        (changes.changes[0].outcome, changes.regression)
    };
    let plain = || named("s", "seed", json!(1));
    assert_eq!(outcome(plain(), plain()), (Outcome::Same, false));
    assert_eq!(outcome(plain(), named("s", "seed", json!(2))), (Outcome::Same, false));
    assert_eq!(outcome(plain(), named("renamed", "seed", json!(1))), (Outcome::Same, false));
    assert_eq!(outcome(named("s", "waste", json!(1)), plain()), (Outcome::Better, false));
    for (key, value) in [("waste", json!(1)), ("shift", json!(0.2)), ("frozen", json!(true))] {
        assert_eq!(outcome(plain(), named("s", key, value)), (Outcome::Worse, true), "{key}");
    }
    assert_eq!(outcome(plain(), named("other", "waste", json!(1))), (Outcome::Unmeasured, true));

    let base = race(model(), json!([plain()]));
    assert!(
        Changes::new(&base.results, &base.results, Gate { by: Some(Metric::Gradient), tolerance: 0.1 })
            .unwrap()
            .regression
    );
}
