//! Files with other programs' own columns, and files that could be misread in silence.

use mcmcbench::diagnosis::{Caveat, Options};
use mcmcbench::draws::{Columns, Draws};
use mcmcbench::random::{Random, Seed};
use mcmcbench::verdict::Verdict;
use serde_json::{Value, json};

use crate::diagnose::{assert_matches, diagnose};
use crate::support::{Finished, Sandbox, project_file};

fn case(names: &[&str], options: &[&str]) -> Finished {
    let path = |name: &&str| project_file(&format!("tests/data/draws/{name}")).display().to_string();
    diagnose(&Vec::from_iter(names.iter().map(path)), options)
}

fn of_text(text: &str, options: &[&str]) -> Finished {
    let sandbox = Sandbox::new();
    sandbox.write("draws.csv", text);
    sandbox.call(&[&["diagnose", "draws.csv", "--json"], options].concat())
}

/// `header`, and `rows` lines, each made from its number and three standard normal draws.
fn table(header: &str, rows: usize, line: impl Fn(usize, [f64; 3]) -> String) -> String {
    let mut random = Random::new(Seed::new(3), 0);
    let lines = (0..rows).map(|row| line(row, [(); 3].map(|()| random.normal())) + "\n");
    format!("{header}\n{}", lines.collect::<String>())
}

/// The chains, the draws and the variables, as in `2x50 a b`.
fn shape(found: &Value) -> String {
    let names = Vec::from_iter(found["variables"].as_object().unwrap().keys().cloned());
    format!("{}x{} {}", found["chains"], found["draws"], names.join(" "))
}

fn says(found: &Value, key: &str, words: &str) -> bool {
    found[key].to_string().contains(words)
}

#[test]
fn chains_and_own_columns_are_found_in_real_layouts() {
    let cases: [(&[&str], _, _, _); 4] = [
        (&["arviz-all-groups/draws.csv"], "2x300 mu", "fail", "56 of 600"),
        (&["r-draws-array/draws.csv"], "4x1000 mu sigma", "fail", "R-hat"),
        (&["emcee-walkers/draws.csv"], "4x300 a", "fail", "R-hat"),
        (&["trace-counters/run1.log", "trace-counters/run2.log"], "2x300 kappa", "pass", "[]"),
    ];
    for (files, expected, verdict, reason) in cases {
        let found = case(files, &["--json"]).expect(0).json();
        assert_eq!((shape(&found).as_str(), &found["verdict"]), (expected, &json!(verdict)));
        assert!(says(&found, "reasons", reason), "{}", found["reasons"]);
    }
}

#[test]
fn each_programs_labels_are_known() {
    type Labels = fn(usize) -> String;
    let cases: [(&str, Labels, &str); 14] = [
        ("\"\",\"CHAIN\",\"ITER\",a", |i| format!("\"{}\",{},{},", i + 1, i / 50 + 1, 501 + i % 50 * 2), "2x50 a"),
        ("chain__,iter__,draw__,a", |i| format!("{},{},{i},", i / 50, i % 50), "2x50 a"),
        ("iteration,chain,a", |i| format!("{},{},", i % 50 + 1, i / 50 + 1), "2x50 a"),
        ("chain,draw,a", |i| format!("{},{},", i * 37 % 100 / 50, i * 37 % 50), "2x50 a"),
        ("chain,a", |i| format!("run {},", i / 25), "4x25 a"),
        ("step,walker,a", |i| format!("{},{},", i / 4, i % 4), "4x25 a"),
        ("chain,walker,a", |i| format!("{},{},", i / 50, i % 2), "4x25 a"),
        (",a", |i| format!("\"({}, {})\",", i / 50, i % 50), "2x50 a"),
        (",a", |i| format!("{},", i % 50), "2x50 a"),
        ("draw,a", |i| format!("{},", i % 25), "4x25 a"),
        ("# BEAST v1.10.4\n# Generated\nstate\ta", |i| format!("{}\t", i * 1000), "1x100 a"),
        ("[ID: 9409050143]\nGen\tLnL\ta", |i| format!("{}\t-5.72{}9e+03\t", i * 500, i * i % 7), "1x100 LnL a"),
        ("Iteration\tReplicate_ID\ta", |i| format!("{i}\t{}\t", i / 50), "2x50 a"),
        ("Iteration\tReplicate_ID\ta", |i| format!("{i}\t{}\t", i % 2), "2x50 a"),
    ];
    for (header, labels, expected) in cases {
        let found = of_text(&table(header, 100, |row, [a, ..]| format!("{}{a}", labels(row))), &[]).expect(0).json();
        assert_eq!(shape(&found), expected, "{header}");
    }
}

#[test]
fn chains_side_by_side_are_split() {
    let text = |header| table(header, 50, |_, [a, b, c]| format!("{a},{b},{c},{}", a * b));
    for header in [
        "1.a,2.a,1.b[1],2.b[1]",
        "X1.a,X1.b.1.,X2.a,X2.b.1.",
        "chain:1.a,chain:2.a,chain:1.b[1],chain:2.b[1]",
        "chain.1.a,chain.2.a,chain.1.b.1.,chain.2.b.1.",
    ] {
        assert_eq!(shape(&of_text(&text(header), &[]).expect(0).json()), "2x50 a b[1]");
    }
    for header in ["a.1,b.1,a.2,b.2", "a,b,a.1,b.1"] {
        of_text(&text(header), &[]).expect_refusal(&["`a.", "--chain columns"]);
        assert_eq!(shape(&of_text(&text(header), &["--chain", "columns"]).json()), "2x50 a b");
        assert_eq!(of_text(&text(header), &["--chain", "none"]).json()["chains"], 1);
    }
    assert_eq!(shape(&of_text(&text("a.1,a.2,b.1,b.2"), &[]).json()), "1x50 a.1 a.2 b.1 b.2");
}

#[test]
fn walkers_that_take_turns_are_found_by_their_rejections() {
    let walkers = std::cell::RefCell::new([0.5; 6]);
    let text = table("a", 1200, |row, [a, accept, _]| {
        let walker = &mut walkers.borrow_mut()[row % 6];
        *walker = if accept > 0.0 || row < 6 { a } else { *walker };
        walker.to_string()
    });
    let found = of_text(&text, &[]).json();
    assert!(shape(&found) == "6x200 a" && says(&found, "unchecked", "walkers"), "{found}");
    assert_eq!(of_text(&text, &["--chain", "none"]).json()["chains"], 1);
}

#[test]
fn divergences_and_energies_are_judged_under_each_programs_names() {
    for own in [
        "numerical_error,hamiltonian_energy,n_steps,lp",
        "diverging,energy,n_steps,lp",
        "diverging,energy,num_steps,potential_energy",
        "divergent__,energy__,n_leapfrog__,stepsize__",
    ] {
        let line = |row: usize, [a, b, _]: [f64; 3]| format!("{a},{},{},7,{b}", row % 50 == 7, row as f64 + b);
        let found = of_text(&table(&format!("a,{own}"), 200, line), &[]).expect(0).json();
        assert_eq!(shape(&found), "1x200 a");
        assert_eq!([&found["sampler"]["divergences"], &found["sampler"]["gradient_evaluations"]], [4, 1400]);
        assert!(found["verdict"] == "fail" && says(&found, "reasons", "E-BFMI"), "{own}: {}", found["reasons"]);
    }
}

#[test]
fn a_name_alone_makes_no_column_the_programs_own() {
    let continuous = |name: &str| table(&format!("a,{name}"), 100, |_, [a, b, _]| format!("{a},{b}"));
    for name in ["draw", "chain", "walker", "iteration", "Sample", "state", "energy", "diverging", "lp", "weight"] {
        assert_eq!(shape(&of_text(&continuous(name), &[]).expect(0).json()), format!("1x100 a {name}"));
    }
    let count = |x: f64| (x.abs() * 3.0).round();
    let discrete = |header: &str| table(header, 100, |_, [a, b, _]| format!("{a},{}", count(b)));
    for name in ["draw", "state", "diverging"] {
        assert_eq!(shape(&of_text(&discrete(&format!("a,{name}")), &[]).json()), format!("1x100 a {name}"));
    }
    for name in ["chain", "weight", "walker"] {
        let stan = discrete(&format!("# stan_version_major = 2\nlp__,{name}"));
        assert_eq!(shape(&of_text(&stan, &[]).json()), format!("1x100 lp__ {name}"));
    }
}

#[test]
fn an_ambiguous_column_is_named_with_the_option_that_settles_it() {
    type Cell = fn(usize, f64) -> String;
    let cases: [(&str, Cell, &str, Option<&str>); 5] = [
        ("chain", |_, x| u8::from(x > 0.0).to_string(), "--chain", None),
        ("run", |row, _| (row / 50).to_string(), "--chain", Some("2x50 a")),
        ("seed", |row, _| ["x", "y"][row % 2].into(), "--chain", Some("2x50 a")),
        ("weight", |row, _| (1 + row * row % 7 / 4 * 2).to_string(), "--weights", Some("1x156 a")),
        ("sample", |_, x| (x * 1e9).abs().round().to_string(), "--iteration", Some("1x100 a")),
    ];
    for (name, cell, option, settled) in cases {
        let text = table(&format!("a,{name}"), 100, |row, [a, b, _]| format!("{a},{}", cell(row, b)));
        // Weights that repeat in a cycle could be chains too.
        let with =
            |value| of_text(&text, &[option, value, "--chain", "none"][..if option == "--chain" { 2 } else { 4 }]);
        let unsettled = of_text(&text, if option == "--chain" { &[] } else { &["--chain", "none"] });
        unsettled.expect_refusal(&[&format!("`{option} {name}`"), &format!("`{option} none`")]);
        assert!(shape(&with("none").expect(0).json()).starts_with("1x100 a"));
        let found = shape(&with(name).expect(0).json());
        assert!(settled.map_or(found.starts_with("2x"), |settled| found == settled), "{name}: {found}");
    }
    of_text("a,b\n1,2\n", &["--chain", "c"]).expect_refusal(&["unknown column `c`"]);
}

#[test]
fn weights_are_applied_or_refused() {
    let found = case(&["weighted-chains/chain.1.txt", "weighted-chains/chain.2.txt"], &["--json"]).expect(0).json();
    assert_eq!(shape(&found), "2x1524 a");
    assert!((found["variables"]["a"]["mean"].as_f64().unwrap() - 0.617_843).abs() < 1e-6);

    let sandbox = Sandbox::new();
    sandbox.write("fit.paramnames", "a\t\\alpha\nb*  b_{\\rm derived}\n");
    sandbox.write("fit_1.txt", "  0.3E+01  0.5E+00  0.1E+01  0.2E+01\n  0.1E+01  0.7E+00  0.5E+01  0.6E+01\n");
    let found = sandbox.call(&["diagnose", "fit_1.txt", "--json"]).expect(0).json();
    assert!(shape(&found) == "1x4 a b" && found["variables"]["b"]["mean"] == 3.0, "{found}");

    for header in ["weight,minuslogpost,a", ".log_weight,b,a"] {
        let text = table(header, 50, |_, [a, b, c]| format!("{},{b},{c}", a.exp()));
        of_text(&text, &[]).expect_refusal(&["weight`", "do not count repeated draws"]);
    }
}

#[test]
fn the_verdict_says_what_could_not_be_checked() {
    let text = table("a", 1000, |_, [a, ..]| a.to_string());
    let found = of_text(&text, &["--strict"]).expect(0).json();
    assert!(says(&found, "unchecked", "only one chain") && says(&found, "unchecked", "divergences"));
    let printed = case(&["trace-counters/run1.log", "trace-counters/run2.log"], &[]).stdout;
    assert!(printed.contains("Verdict: pass\n  not checked: divergences"), "{printed}");
    let full = table(".chain,a,diverging", 1000, |row, [a, ..]| format!("{},{a},0", row / 500));
    assert_eq!(of_text(&full, &[]).json()["unchecked"], json!([]));
}

#[test]
fn an_approximation_does_not_pass_and_its_mean_is_no_draw() {
    let rows = |header| {
        table(header, 1001, |row, [a, b, c]| if row == 0 { "0,0,0,99".into() } else { format!("0,{a},{b},{c}") })
    };
    for header in ["# stan_version_major = 2\n# method = variational\nlp__,log_p__,log_g__,a", "lp__,log_p__,log_g__,a"]
    {
        let found = of_text(&rows(header), &["--strict"]).expect(1).json();
        assert!(shape(&found) == "1x1000 a" && says(&found, "reasons", "approximation"), "{found}");
        assert!(found["variables"]["a"]["max"].as_f64().unwrap() < 99.0);
    }
    let found = of_text(&rows("lp_approx__,lp__,path__,a"), &["--strict"]).expect(1).json();
    assert!(shape(&found) == "1x1001 a" && says(&found, "reasons", "pathfinder"), "{found}");
}

#[test]
fn a_last_number_that_was_cut_is_dropped_and_a_whole_one_is_kept() {
    let found = case(&["cut-off-last-number/trace.csv"], &["--json"]).expect(0).json();
    assert!((found["variables"]["b"]["sd"].as_f64().unwrap() - 1.04).abs() < 0.005 && says(&found, "notes", "cut off"));
    let text = table("a,b", 100, |_, [a, b, _]| format!("{a},{:e}", 1e-7 * (10.0 + b)));
    for (last, draws) in [("1.0123456789012345e-6", 101), ("1.01234567890123456789", 100), ("1.01e-", 100), ("", 100)] {
        assert_eq!(of_text(&format!("{text}0.5,{last}"), &[]).expect(0).json()["draws"], draws, "{last}");
    }
}

#[test]
fn rounded_draws_are_told_from_discrete_ones() {
    assert!(says(&case(&["rounded-draws/draws.csv"], &["--json", "--strict"]).expect(1).json(), "reasons", "rounded"));
    type Cell = fn(f64, f64) -> String;
    let cases: [(Cell, bool); 6] = [
        (|a, b| format!("{a:.3},{:.3}", 0.001 * b), true),
        (|a, b| format!("{a:.5e},{:.5e}", 1234.5 + 0.01 * b), true),
        (|a, b| format!("{a},{}", f64::from((1e6 + 0.05 * b) as f32)), true),
        (|a, b| format!("{a:.3},{:.0}", 1891.0 + 2.0 * b), false),
        (|a, b| format!("{a:.5e},{:.1}", 0.5 + 0.1 * b), false),
        (|a, b| format!("{a:.2},{b:.2}"), false),
    ];
    for (index, (cell, is_rounded)) in cases.into_iter().enumerate() {
        let found = of_text(&table("a,b", 1000, |_, [a, b, _]| cell(a, b)), &[]).json();
        assert_eq!(says(&found, "reasons", "`b` look rounded"), is_rounded, "{index}: {}", found["reasons"]);
    }
}

#[test]
fn a_capped_ess_is_marked_in_every_output() {
    let file = ["capped-ess/draws.csv"];
    let found = &case(&file, &["--json"]).json()["variables"]["x"];
    assert!(found["ess_bulk"].as_f64().unwrap().round() == 6602.0 && found["capped"][0] == "ess_bulk");
    assert!(case(&file, &[]).stdout.contains("6602*"));
    let printed = case(&file, &["--csv"]).expect(0);
    let rows: Vec<Vec<_>> = printed.stdout.lines().map(|line| line.split(',').collect()).collect();
    let cell = |name| rows[1][rows[0].iter().position(|title| *title == name).unwrap()];
    assert!(rows.len() == 2 && cell("variable") == "x" && cell("capped").starts_with("ess_bulk"));
    assert!(cell("mean").parse::<f64>().unwrap() == found["mean"] && printed.stderr.contains("Verdict: "));
}

#[test]
fn what_jags_pools_is_no_chain() {
    let sandbox = Sandbox::new();
    let files = [
        ("CODAchain0.txt", "1 9\n2 9\n"),
        ("CODAchain1.txt", "1 1\n2 2\n"),
        ("CODAchain2.txt", "1 3\n2 4\n"),
        ("CODAindex.txt", "mu 1 2\n"),
        ("CODAindex0.txt", "pD 1 2\n"),
        ("CODAtable1.txt", "mu 1.5\n"),
    ];
    let paths = files.map(|(name, text)| sandbox.write(name, text).display().to_string());
    for given in [&paths[..3], &paths[3..4], &paths] {
        let found = diagnose(given, &["--json"]).expect(0).json();
        assert!(shape(&found) == "2x2 mu" && found["variables"]["mu"]["mean"] == 2.5, "{found}");
    }
}

/// Asserts that `found` is the diagnosis of the fit that `make.py` saves and summarises as `expected`.
pub fn assert_is_the_fit(found: &Value, expected: &Value, context: &str) {
    let names = "mu M[north,0] M[north,1] M[north,2] M[south,0] M[south,1] M[south,2] count energy weight";
    assert!(shape(found).starts_with("2x60") && found["variables"].as_object().unwrap().len() == 10, "{context}");
    names.split(' ').for_each(|name| assert_matches(&found["variables"][name], &expected["variables"][name], context));
    let sampler = json!({ "divergences": 6, "mean_tree_depth": 3, "e_bfmi": expected["e_bfmi"] });
    assert_matches(&found["sampler"], &sampler, context);
    assert_eq!(found["verdict"], "fail");
}

#[test]
fn netcdf_files_give_arvizs_numbers() {
    let expected = std::fs::read(project_file("tests/data/draws/netcdf/expected.json")).unwrap();
    for file in ["netcdf/compressed.nc", "netcdf/netcdf4.nc"] {
        assert_is_the_fit(
            &case(&[file], &["--json"]).expect(0).json(),
            &serde_json::from_slice(&expected).unwrap(),
            file,
        );
    }
}

#[test]
fn the_library_diagnoses_files_and_draws_in_memory_alike() {
    let path = project_file("tests/data/draws/r-draws-array/draws.csv");
    let of_file = mcmcbench::diagnose([path], &Options::default()).unwrap();
    let of_memory = mcmcbench::diagnose(of_file.draws.clone(), &Options::default()).unwrap();
    assert!(json!(of_memory)["variables"] == json!(of_file)["variables"] && of_memory.verdict() == Verdict::Fail);

    let chain = Columns::from_values(2, 3, vec![1.0, 2.0, 3.0, 1.0, 0.0, 1.0]);
    let draws = Draws::new(vec!["draw".into(), "divergent__".into()], vec![chain]);
    let found = mcmcbench::diagnose(draws, &Options { warmup: 1, ..Options::default() }).unwrap();
    assert!(found.summaries[0].mean == 2.5 && json!(found)["sampler"]["divergences"] == 1);
    assert_eq!(found.caveats, [Caveat::OneChain]);
}

#[test]
fn a_models_variables_keep_their_rows_in_a_programs_output() {
    let sandbox = Sandbox::new();
    sandbox.write("data.csv", table("y,draw,chain,weight", 30, |_, [a, b, c]| format!("{},{a},{b},{c}", a * b)));
    // Each of these would pass for a label or a weight in a file by itself.
    let rows = table("draw,chain,weight", 100, |row, _| format!("{},{},{}", row * 37 % 100, row % 2, 1 + row % 3));
    let written = sandbox.write("rows.csv", &rows);
    let model = json!({ "kind": "regression", "data": "data.csv", "formula": "y ~ 0 + draw + chain + weight" });
    let study = json!({
        "replicates": 1, "chains": 1, "draws": 100, "variables": ["draw", "chain", "weight"],
        "models": [model], "samplers": [{ "kind": "command", "command": ["cp", written, "{output}"] }],
    });
    sandbox.run(&study, &["--save-draws"]);
    let saved = std::fs::read_dir(sandbox.path("out/draws")).unwrap().next().unwrap().unwrap().path();
    let draws = mcmcbench::formats::read_draws(&[saved]).unwrap().draws;
    assert_eq!(draws.names(), ["draw", "chain", "weight"]);
    assert_eq!((draws.length(), &draws.chains()[0].column(0)[..3]), (100, &[0.0, 37.0, 74.0][..]));
}

#[test]
#[ignore = "needs CmdStan"]
fn a_stan_variable_named_draw_changes_nothing() {
    let results = ["study.json", "renamed.json"].map(|name| {
        let study = project_file(&format!("tests/data/draws/variable-named-draw/{name}"));
        let summary = Sandbox::new().call(&["run", study.to_str().unwrap(), "--out", "out", "--json"]).expect(0).json();
        let runs = summary["runs"].as_array().unwrap().iter().filter(|run| run["setting"] == "crawl");
        runs.map(|run| run["variables"]["mu"]["ess_bulk"].as_f64().unwrap()).fold(0.0, f64::max)
    });
    // Steps of 0.3 give an autocorrelation of 0.955 and so 2% of the draws. Shuffled rows would give all of them.
    assert!(results.iter().all(|ess| (1.0..1000.0).contains(ess)), "{results:?}");
}
