//! Rankings are honest: about ties, about several models, about reported figures and about forms of a posterior.

use mcmcbench::Registry;
use serde_json::{Value, json};

use crate::calibration::seeds;
use crate::library::execute;
use crate::support::Sandbox;
use crate::wrong::{hidden, registry};

#[test]
fn among_many_equal_settings_one_is_called_slower_in_at_most_5_percent_of_models() {
    const MODELS: usize = 100;
    let models = json!([{ "kind": "gaussian", "dimension": 1, "scales": [{ "sweep": { "from": 1, "to": 2, "steps": MODELS } }] }]);
    let samplers = json!([{ "kind": "spoiled", "seed": seeds(20) }, { "name": "slow", "kind": "spoiled", "thin": 3 }]);
    let executed = execute(&registry(), &json!({ "warmup": 0, "draws": 250, "models": models, "samplers": samplers }));
    let slower = |is_slow: bool| {
        let is_called_slower =
            |row: &mcmcbench::ranking::Row| row.tied_with_winner == Some(false) && (row.setting == "slow") == is_slow;
        executed.comparison.rankings.iter().filter(|ranking| ranking.settings.iter().any(is_called_slower)).count()
    };
    assert!(slower(false) <= 5 && slower(true) >= 90, "{} {}", slower(false), slower(true));
    let ranking = &executed.comparison.rankings[0];
    assert_eq!((ranking.leaders.first(), ranking.leaders.len()), (ranking.winner.as_ref(), 20));
    assert!(executed.comparison.overall.iter().all(|overall| overall.wins == 0));
}

#[test]
fn the_ess_that_is_shown_is_the_one_that_is_ranked_on() {
    let executed =
        execute(&registry(), &json!({ "models": [{ "kind": "student_t" }], "samplers": [{ "kind": "nuts" }] }));
    let row = executed.row("nuts");
    assert!((row.min_ess / row.cpu_seconds / row.ess_per_second.unwrap() - 1.0).abs() < 1e-9);
}

#[test]
fn avoiding_a_model_does_not_help_a_setting() {
    let models = json!([{ "name": "easy", "kind": "gaussian", "dimension": 1 }, { "name": "hard", "kind": "gaussian", "dimension": 2 }]);
    let samplers = json!([
        { "name": "choosy", "kind": "spoiled", "models": ["easy"] },
        { "name": "steady", "kind": "spoiled", "thin": 4 },
        { "name": "quick", "kind": "spoiled", "thin": 2 },
    ]);
    let overall =
        execute(&registry(), &json!({ "warmup": 0, "models": models, "samplers": samplers })).comparison.overall;
    assert_eq!(Vec::from_iter(overall.iter().map(|setting| &*setting.setting)), ["quick", "steady", "choosy"]);
    assert_eq!((overall[2].geometric_mean, overall[2].absent), (None, 1));
    // It has a quarter of the best efficiency on one model, and half on the other.
    let [low, high] = overall[1].interval.unwrap();
    assert!(((low * high).sqrt() - 0.125f64.sqrt()).abs() < high - low && high / low < 1.2, "{low} {high}");
}

#[test]
fn reported_figures_that_cannot_be_true_are_not_ranked_on() {
    let draws = r#"awk -v s=$1 'BEGIN { srand(s); print "x[1]"; for (i = 0; i < 1000; i++) print sqrt(-2 * log(1 - rand())) * cos(6.2831853 * rand()) }' > "$2""#;
    let reporting = |name: &str, seconds: f64, count: usize| {
        let script =
            format!(r#"{draws}; echo '{{"sampling_seconds": {seconds}, "density_evaluations": {count}}}' > "$3""#);
        json!({ "name": name, "kind": "command", "command": ["sh", "-c", script, "sh", "{seed}", "{output}", "{stats}"] })
    };
    let samplers = [
        reporting("honest", 0.002, 2000),
        reporting("instant", 1e-6, 2000),
        reporting("millis", 50.0, 2000),
        reporting("kept", 0.002, 1000),
    ];
    let study = json!({ "replicates": 2, "draws": 1000, "models": [{ "kind": "gaussian", "dimension": 1 }], "samplers": samplers });
    let sandbox = Sandbox::new();
    for (by, unranked, words) in [
        ("time", &["instant", "millis"][..], "is its own report; its processes were measured at"),
        ("density", &["kept"], "Its count is its own report"),
    ] {
        let ranking = &sandbox.run(&study, &["--by", by])["rankings"][0];
        for row in ranking["settings"].as_array().unwrap() {
            assert_eq!(row["rank"].is_null(), unranked.iter().any(|name| row["setting"] == *name), "{row}");
            assert_eq!(row["cause"], if row["setting"] == "honest" { Value::Null } else { json!("unsound") });
        }
        assert!(ranking["winner"] == "honest" && ranking["conclusion"].as_str().unwrap().contains(words), "{ranking}");
    }
}

#[test]
fn times_from_other_sittings_and_thread_counts_are_flagged() {
    let (sandbox, mut study) = (Sandbox::new(), crate::batch::sweep(2));
    assert!(!sandbox.run(&study, &["--threads", "1"])["cautions"].to_string().contains("mixes"));
    study["samplers"][1]["target_accept"] = 0.9.into();
    let summary = sandbox.run(&study, &["--threads", "2"]);
    let threads = if summary["runs"][2]["host"]["threads"] == 2 { "2 thread counts and " } else { "" };
    assert!(summary["cautions"].to_string().contains(&format!("mixes times from {threads}2 sittings")));
}

#[test]
fn forms_of_one_posterior_share_a_ranking_and_the_advice_names_the_key() {
    let model = json!({ "kind": "eight_schools", "posterior": "schools", "centered": { "sweep": [true, false] } });
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&json!({ "draws": 1000, "models": [model], "samplers": [{ "kind": "nuts" }] }), &[]);
    let [ranking] = &summary["rankings"].as_array().unwrap()[..] else { panic!("{}", summary["rankings"]) };
    assert_eq!(
        (&ranking["model"], &ranking["winner"]),
        (&json!("schools"), &json!("nuts on eight_schools centered=false"))
    );
    assert_eq!(ranking["settings"][1]["model"], "eight_schools centered=true");
    assert!(ranking["settings"][1]["advice"].as_str().unwrap().ends_with("the model's `centered`: false"), "{ranking}");
}

#[test]
fn forms_are_checked_against_each_other_on_the_variables_that_they_share() {
    let race = |other: Value| {
        let mut forms = [json!({ "kind": "gaussian", "dimension": 2 }), hidden(&other, true)];
        forms.iter_mut().for_each(|form| form["posterior"] = "p".into());
        execute(&registry(), &json!({ "models": forms, "samplers": [{ "kind": "nuts" }] }))
    };
    let same = race(json!({ "kind": "gaussian", "scales": [1, 1, 9] }));
    assert!(same.comparison.all_pass() && same.results.manifest.models.iter().all(|model| model.variables == 2));
    assert!(race(json!({ "kind": "gaussian", "scales": [1, 1.2] })).comparison.rankings[0].disagreement);

    let study = json!({ "models": [{ "kind": "gaussian", "posterior": "p" }, { "kind": "eight_schools", "posterior": "p" }], "samplers": [{ "kind": "nuts" }] });
    let study = mcmcbench::Study::from_text(&study.to_string(), "study.json", &Registry::default()).unwrap();
    assert!(mcmcbench::Plan::new(study).err().unwrap().to_string().contains("no variable in common"));
}
