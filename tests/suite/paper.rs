//! What goes into a paper, and what the terminal leads with.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Sandbox, project_file};

fn table(sandbox: &Sandbox, name: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(sandbox.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

fn number(row: &HashMap<String, String>, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn the_curves_hold_the_squared_bias_of_the_draws_that_are_found_by_name() {
    let sandbox = Sandbox::new();
    let models = json!([{ "name": "a/b", "kind": "gaussian", "dimension": 2, "scales": [1, 3] }]);
    let samplers = json!([{ "kind": "hmc", "steps": 5 }, { "kind": "slice" }]);
    let study = json!({ "replicates": 2, "warmup": 300, "draws": 800, "models": models, "samplers": samplers });
    let summary = sandbox.run(&study, &["--save-draws", "--by", "bias"]);
    let draws = table(&sandbox, "out/draws-by-name/a_b/hmc/replicate-2.csv");
    let curves = table(&sandbox, "out/curves.csv");
    let curve = Vec::from_iter(curves.iter().filter(|row| row["setting"] == "hmc" && row["replicate"] == "2"));
    assert_eq!(Vec::from_iter(curve.iter().map(|row| &*row["draws"])), ["25", "50", "100", "200", "400", "800"]);
    let run = &summary["runs"][1];
    for point in &curve {
        let first = Vec::from_iter(draws.iter().filter(|row| number(row, ".iteration") <= number(point, "draws")));
        let moment = |name, sd: f64, power| {
            first.iter().map(|row| (number(row, name) / sd).powi(power)).sum::<f64>() / first.len() as f64
        };
        let [one, other] = [("x[1]", 1.0), ("x[2]", 3.0)].map(|(name, sd)| (moment(name, sd, 2) - 1.0).powi(2) / 2.0);
        let of_means = moment("x[1]", 1.0, 1).powi(2).max(moment("x[2]", 3.0, 1).powi(2));
        for (column, expected) in
            [("b2_max", one.max(other)), ("b2_mean", (one + other) / 2.0), ("b2_first_max", of_means)]
        {
            assert!((number(point, column) / expected - 1.0).abs() < 1e-5, "{column}");
        }
        let later = 4.0 * 5.0 * (800.0 - number(point, "draws"));
        assert_eq!(number(point, "gradients"), run["evaluations"]["gradient"].as_f64().unwrap() - later);
    }
    assert_eq!(
        run["ess_per_sampling_gradient"].as_f64().unwrap(),
        run["min_ess"].as_f64().unwrap() / (4.0 * 5.0 * 800.0)
    );

    let low = curve.iter().rposition(|point| number(point, "b2_max") >= 0.01).map_or(0, |last| last + 1);
    let around = number(curve[low.saturating_sub(1)], "gradients")..=number(curve[low], "gradients");
    assert!(around.contains(&run["gradients_to_low_bias"].as_f64().unwrap()));
    let rankings = table(&sandbox, "out/rankings.csv");
    assert!((number(&rankings[0], "efficiency") * number(&rankings[0], "gradients_to_low_bias") - 100.0).abs() < 1e-9);
    assert_eq!((&*rankings[1]["setting"], &*rankings[1]["rank"]), ("slice", ""));

    // The links follow the study.
    sandbox.run(&json!({ "replicates": 1, "models": [{ "kind": "banana" }], "samplers": [{ "kind": "exact" }] }), &[]);
    assert!(!sandbox.path("out/draws-by-name").exists());
}

#[test]
fn the_table_of_models_by_settings_marks_leaders_and_keeps_names_as_text() {
    let sandbox = Sandbox::new();
    let models = json!([{ "name": "\\input{a}_1 & 5%", "kind": "gaussian" }, { "kind": "normal", "y": [1, 2, 4] }]);
    let samplers =
        json!([{ "kind": "nuts" }, { "kind": "gibbs", "models": ["normal"] }, { "kind": "metropolis", "scale": 1e-3 }]);
    sandbox.run(&json!({ "draws": 1000, "models": models, "samplers": samplers }), &[]);
    let latex = sandbox.call(&["report", "out", "--latex", "--by", "gradient"]).expect(0).stdout;
    let rows = Vec::from_iter(
        latex.lines().filter(|line| line.ends_with(r" \\")).map(|line| Vec::from_iter(line.split(" & "))),
    );
    assert_eq!(rows[0], ["Model", "{nuts}", "{gibbs}", r"{metropolis} \\"]);
    assert_eq!((rows[1][0], rows[1][2], rows.len()), (r"{\textbackslash{}input\{a\}\_1 \& 5\%}", "--", 4));
    assert!(rows[1][1].starts_with(r"\textbf{0."), "{latex}");
    let markdown = sandbox.call(&["report", "out", "--markdown"]).expect(0).stdout;
    assert!(markdown.contains("| Model | nuts | gibbs | metropolis |\n|:--|--:|--:|--:|\n"), "{markdown}");
}

#[test]
fn the_terminal_leads_with_the_answer_and_fits_one_screen() {
    let (sandbox, study) = (Sandbox::new(), project_file("configs/regression.json"));
    let text = sandbox.call(&["run", study.to_str().unwrap(), "--out", "out"]).expect(0).stdout;
    assert!(
        text.starts_with("line: walk ") && text.lines().count() <= 35 && text.matches("verdict").count() == 1,
        "{text}"
    );
    let header = text.lines().find(|line| line.starts_with('#')).unwrap();
    assert_eq!(
        Vec::from_iter(header.split_whitespace().take(5)),
        ["#", "setting", "scale", "warmup_fraction", "verdict"]
    );
    assert!(
        text.lines().all(|line| !(line.contains("warn") && line.contains(", tie"))) && text.contains("x = 1.98"),
        "{text}"
    );
    let verbose = sandbox.call(&["report", "out", "--verbose"]).expect(0).stdout;
    assert!(["ESS/dens", "needed", "median"].iter().all(|title| verbose.contains(title)), "{verbose}");

    let sampler = json!({ "kind": "nuts", "careful": false, "target_accept": { "sweep": [0.6, 0.9] } });
    sandbox.run(&json!({ "models": [{ "kind": "gaussian" }], "samplers": [sampler] }), &[]);
    let text = sandbox.call(&["report", "out"]).expect(0).stdout;
    let rows = Vec::from_iter(text.lines().filter(|line| line.contains("R-hat") || line.contains("  pass")));
    let cell = |row: &str, title: &str| -> f64 {
        let end = rows[0].find(title).unwrap() + title.len();
        row[..end].rsplit(' ').next().unwrap().parse().unwrap()
    };
    for row in &rows[1..] {
        let target: f64 = row.split_whitespace().nth(2).unwrap().parse().unwrap();
        assert!((cell(row, "  accept") - target).abs() < 0.05 && cell(row, "div") == 0.0, "{text}");
    }
}

#[test]
fn no_estimate_is_broken_across_lines() {
    let sandbox = Sandbox::new();
    sandbox.run(&json!({ "models": [{ "kind": "gaussian" }], "samplers": [{ "kind": "nuts" }] }), &[]);
    for columns in ["40", "60", "80"] {
        let text = sandbox.command(&["report", "out"]).env("COLUMNS", columns).output().unwrap().stdout;
        let text = String::from_utf8(text).unwrap();
        let is_whole = |words: &&[&str]| matches!(words, [name, "=", _, "±", _] if name.starts_with("x["));
        let in_line = |line: &str| Vec::from_iter(line.split(' ')).windows(5).filter(is_whole).count();
        assert_eq!(text.lines().map(in_line).sum::<usize>(), 4, "{text}");
    }
}

#[test]
fn compare_gives_a_reason_once_for_all_the_rows_that_share_it() {
    let sandbox = Sandbox::new();
    let crawl = json!({ "kind": "metropolis", "scale": { "sweep": [0.001, 0.002, 0.003] } });
    sandbox.run(&json!({ "draws": 100, "models": [{ "kind": "gaussian" }], "samplers": [crawl] }), &[]);
    let text = sandbox.call(&["compare", "out", "out"]).expect(0).stdout;
    let counts = ["still fails", "fails in both", "(like 2 others)"].map(|words| text.matches(words).count());
    assert_eq!(counts, [3, 1, 1], "{text}");
}

#[test]
fn no_message_spells_out_a_huge_number() {
    let sandbox = Sandbox::new();
    let studies: [Value; 6] = [
        json!({ "models": [{ "kind": "banana", "scale": 1, "curvature": 1e300 }], "samplers": [{ "kind": "nuts" }] }),
        json!({ "draws": 50, "models": [{ "kind": "normal", "y": [1, 2], "prior": { "kappa0": 1e-300 } }], "samplers": [{ "kind": "gibbs" }] }),
        json!({ "models": [{ "kind": "banana" }], "samplers": [{ "kind": "nuts", "target_accept": 1e300 }] }),
        json!({ "models": [{ "kind": "banana", "scale": -1e-300 }], "samplers": [{ "kind": "nuts" }] }),
        json!({ "models": [{ "kind": "eight_schools", "init": { "tau": -1e300 } }], "samplers": [{ "kind": "nuts" }] }),
        json!({ "draws": 50, "models": [{ "kind": "banana" }], "samplers": [
            { "kind": "metropolis", "scale": { "sweep": [1e300, 1e-300] } }, { "kind": "slice", "timeout_seconds": 1e-300 },
        ] }),
    ];
    for study in studies {
        sandbox.write("study.json", study.to_string());
        let finished = sandbox.call(&["run", "--verbose"]);
        let text = finished.stdout + &finished.stderr;
        assert!(text.contains("300") && !text.contains(&"0".repeat(18)), "{text}");
    }
}
