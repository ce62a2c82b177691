//! Short is not wrong: lengths that a study leaves open, and the advice on draws.

use mcmcbench::Registry;
use mcmcbench::verdict::Cause;
use serde_json::{Value, json};

use crate::batch::{numbers, tally};
use crate::library::{Executed, execute};
use crate::support::Sandbox;

fn race(study: Value) -> Executed {
    execute(&Registry::default(), &study)
}

fn gaussian(dimension: usize) -> Value {
    json!([{ "kind": "gaussian", "dimension": dimension }])
}

#[test]
fn a_short_setting_is_run_longer_and_a_given_length_is_kept() {
    let samplers = json!([
        { "kind": "nuts" },
        { "name": "open", "kind": "metropolis" },
        { "name": "warm", "kind": "metropolis", "warmup": 500 },
        { "name": "given", "kind": "metropolis", "draws": 1000 },
    ]);
    let executed = race(json!({ "models": gaussian(5), "samplers": samplers }));
    let [nuts, open, warm, given] = ["nuts", "open", "warm", "given"].map(|name| executed.row(name));
    assert_eq!([nuts.cause, open.cause, warm.cause, given.cause], [None, None, None, Some(Cause::Short)]);
    assert_eq!([(nuts.warmup, nuts.draws), (given.warmup, given.draws)], [(1000, 1000); 2]);
    assert!(open.draws > 1000 && open.warmup == open.draws * open.thin && warm.warmup == 500 && warm.draws > 1000);
}

#[test]
fn lengths_are_chosen_for_the_target_ess() {
    let executed = race(
        json!({ "target_ess": 10_000, "models": gaussian(3), "samplers": [{ "kind": "nuts" }, { "kind": "slice" }] }),
    );
    assert!(executed.rows().all(|row| (10_000.0..50_000.0).contains(&row.min_ess)));
}

#[test]
fn little_is_spent_on_what_cannot_win_or_mix() {
    let scales = race(
        json!({ "models": gaussian(20), "samplers": [{ "kind": "metropolis", "scale": { "sweep": [0.02, 0.5] } }] }),
    );
    let (hopeless, best) = (scales.row("metropolis scale=0.02"), scales.row("metropolis scale=0.5"));
    assert_eq!(
        (hopeless.draws, hopeless.verdict.map(|verdict| verdict.word()), best.cause),
        (1000, Some("fail"), None)
    );
    let apart = race(
        json!({ "models": [{ "kind": "mixture", "init": [{ "x": [8, 8] }, { "x": [-8, -8] }] }], "chains": 2, "samplers": [{ "kind": "nuts" }] }),
    );
    assert_eq!((apart.row("nuts").draws, apart.row("nuts").cause), (1000, Some(Cause::Unsound)));
    // So cautious a NUTS seldom diverges on the funnel's neck, but its energy moves too slowly at any length.
    let cautious = json!([{ "kind": "nuts", "careful": false, "target_accept": 0.99 }]);
    let neck = race(json!({ "models": [{ "kind": "eight_schools", "centered": true }], "samplers": cautious }));
    assert_eq!((neck.row("nuts").draws, neck.row("nuts").thin), (1000, 1));
}

#[test]
fn chosen_lengths_are_the_same_on_any_threads_and_in_shards() {
    let study = json!({ "replicates": 2, "models": gaussian(8), "samplers": [{ "kind": "metropolis", "scale": { "sweep": [0.1, 0.8] } }, { "kind": "mala" }] });
    let sandbox = Sandbox::new();
    let expected = sandbox.run(&study, &["--threads", "1"]);
    assert!(expected["runs"][2]["draws"].as_u64() > Some(1000));
    assert_eq!(tally(&sandbox, &study, &[]), "0 runs done, 6 reused");
    assert_eq!(numbers(&Sandbox::new().run(&study, &[])), numbers(&expected));
    for (shard, folder) in [("1/3", "a"), ("2/3", "b"), ("3/3", "b")] {
        sandbox.call(&["run", "--shard", shard, "--out", folder]).expect(0);
    }
    assert_eq!(numbers(&sandbox.call(&["report", "a", "b", "--json"]).expect(0).json()), numbers(&expected));
}

#[test]
fn following_the_draws_needed_reaches_the_target_nine_times_in_ten() {
    let (mut reached, mut all) = (0, 0);
    for (models, kind, draws) in [
        (gaussian(3), "metropolis", 200),
        (gaussian(10), "metropolis", 1000),
        (gaussian(50), "nuts", 100),
        (json!([{ "kind": "eight_schools" }]), "slice", 200),
    ] {
        let study = |draws: usize, seed: usize, replicates: usize| {
            race(
                json!({ "seed": seed, "replicates": replicates, "draws": draws, "models": models, "samplers": [{ "kind": kind }] }),
            )
        };
        let needed = study(draws, 1, 5).row(kind).needed.unwrap().draws;
        let followed = study(needed, 2, 25);
        reached += followed.row(kind).judgements().iter().filter(|run| run.needed.unwrap().reached).count();
        all += 25;
        // The advice is not simply huge.
        assert!(followed.row(kind).min_ess < 4000.0, "{kind}: {needed}");
    }
    assert!(10 * reached >= 9 * all, "{reached} of {all}");
}

#[test]
fn a_fast_sampler_that_is_wrong_does_not_keep_a_right_one_short() {
    let too_wide = |_: &mcmcbench::study::NoOptions, _: &mut mcmcbench::model::Chain| {
        |chain: &mut mcmcbench::model::Chain| {
            chain.position.fill_with(|| 1.5 * chain.random.normal());
            mcmcbench::model::Transition::MOVED
        }
    };
    let registry = mcmcbench::Registry::default().kernel("too_wide", too_wide);
    let study = json!({ "models": gaussian(30), "samplers": [{ "kind": "too_wide" }, { "kind": "metropolis" }] });
    let executed = crate::library::execute(&registry, &study);
    assert_eq!(executed.comparison.rankings[0].winner.as_deref(), Some("metropolis"));
}
