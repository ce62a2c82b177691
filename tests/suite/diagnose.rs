//! `diagnose` against R's answers, and on files as programs and people write them.

use std::path::PathBuf;

use mcmcbench::diagnostics::{gelman_rubin, geweke, mcse_quantile, summarize};
use mcmcbench::formats::read_draws;
use mcmcbench::internal::number::Number;
use serde_json::{Value, json};

use crate::support::{Finished, Sandbox, project_file};

/// The files of a case or of a set of formats.
pub fn files(name: &str) -> Vec<String> {
    let root = project_file("tests/data/diagnostics");
    let places = ["cases/{}.csv", "formats/{}.csv", "formats/{}.parquet", "formats/{}"];
    let found = places.iter().map(|place| root.join(place.replace("{}", name))).find(|path| path.exists()).unwrap();
    let mut paths: Vec<PathBuf> = match std::fs::read_dir(&found) {
        Ok(entries) => entries.map(|entry| entry.unwrap().path()).collect(),
        Err(_) => vec![found],
    };
    paths.sort();
    paths.iter().map(|path| path.display().to_string()).collect()
}

pub fn diagnose(files: &[String], options: &[&str]) -> Finished {
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    Sandbox::new().call(&[&["diagnose"], &files[..], options].concat())
}

fn expected(path: &str) -> serde_json::Map<String, Value> {
    serde_json::from_slice(&std::fs::read(project_file(&format!("tests/data/diagnostics/{path}"))).unwrap()).unwrap()
}

fn superchains(case: &str) -> Option<&str> {
    case.strip_prefix("nested_k")?.split('_').next()
}

/// Asserts that `found` has every statistic of `expected`, to a relative 1e-9.
pub fn assert_matches(found: &Value, expected: &Value, context: &str) {
    let agree = |found: &Value, expected: &Value, slack: f64| match (found.as_f64(), expected.as_f64()) {
        (Some(found), Some(expected)) => (found - expected).abs() <= 1e-9 * expected.abs().max(slack),
        _ => found == expected,
    };
    for (key, wanted) in expected.as_object().unwrap() {
        let value = found.get(key).unwrap_or_else(|| panic!("{context}: no {key}"));
        let is_right = match (key.as_str(), wanted.as_array()) {
            (_, Some(all)) => all.iter().enumerate().all(|(chain, z)| agree(&value[chain], z, 1.0)),
            ("mean", _) => agree(value, wanted, expected["sd"].as_f64().unwrap_or(0.0)),
            _ => agree(value, wanted, 0.0),
        };
        assert!(is_right, "{context}: {key} is {value}, not {wanted}");
    }
}

#[test]
fn the_command_gives_the_reference_values() {
    let cases: Vec<_> = expected("expected.json").into_iter().chain(expected("formats/expected.json")).collect();
    assert_eq!(cases.len(), 35 + 9);
    for (case, variables) in cases {
        let mut options = vec!["--json", "--all"];
        options.extend(superchains(&case).iter().flat_map(|count| ["--superchains", count]));
        let found = diagnose(&files(&case), &options).expect(0).json();
        let (found, variables) = (found["variables"].as_object().unwrap(), variables.as_object().unwrap());
        assert!(found.keys().eq(variables.keys()), "{case}");
        variables.iter().for_each(|(name, wanted)| assert_matches(&found[name], wanted, &format!("{case}/{name}")));
    }
}

#[test]
fn the_library_gives_the_reference_values() {
    for (case, variables) in expected("expected.json") {
        let draws = read_draws(&files(&case)).unwrap().draws;
        for (index, name) in draws.names().iter().enumerate() {
            let chains = draws.variable(index);
            let mut summary = summarize(&chains);
            if let Some(count) = superchains(&case) {
                summary = summary.with_superchains(&chains, count.parse().unwrap());
            }
            let mut found = json!(summary);
            assert_eq!(json!(serde_json::from_value::<mcmcbench::diagnostics::Summary>(found.clone()).unwrap()), found);
            found["mcse_q5"] = json!(Number(mcse_quantile(&chains, 0.05, summary.ess_q5)));
            found["mcse_q95"] = json!(Number(mcse_quantile(&chains, 0.95, summary.ess_q95)));
            found["gelman_rubin"] = json!(Number(gelman_rubin(&chains)));
            found["geweke"] = chains.iter().map(|chain| json!(Number(geweke(chain)))).collect();
            assert_matches(&found, &variables[name], &format!("{case}/{name}"));
        }
    }
}

#[test]
fn verdicts_name_the_trouble() {
    let cases = [
        ("iid", "*", "pass", ""),
        ("discrete", "bernoulli,exactly_half,poisson,die", "pass", ""),
        ("rare_binary", "one_percent,rare_zero", "pass", ""),
        ("constant", "zero,tenth", "fail", "nothing moves"),
        ("each_chain_constant", "four_values", "fail", "every chain stays"),
        ("each_chain_constant", "two_values", "fail", "every chain stays"),
        ("one_chain_stuck", "at_centre", "fail", "stuck"),
        ("one_chain_stuck", "from_halfway", "fail", "stuck"),
        ("infinite", "one_inf", "fail", "non-finite"),
        ("missing", "one_na", "fail", "non-finite"),
        ("length_10", "iid", "fail", "too few draws"),
        ("shifted_location", "two_modes", "fail", "R-hat"),
        ("ar_0.999", "x", "fail", "ESS"),
        ("nested_k8", "converged", "pass", ""),
        ("nested_k8", "not_converged", "fail", "nested R-hat"),
        ("nested_k16_one_draw", "converged", "pass", ""),
        ("nested_k16_one_draw", "not_converged", "fail", "nested R-hat"),
    ];
    for (case, variables, verdict, words) in cases {
        let mut options = vec!["--json", "--strict", "--variables", variables];
        options.extend(superchains(case).iter().flat_map(|count| ["--superchains", count]));
        let found = diagnose(&files(case), &options).expect(i32::from(verdict != "pass")).json();
        assert_eq!(found["verdict"], verdict, "{case}/{variables}: {}", found["reasons"]);
        assert!(found["reasons"].to_string().contains(words), "{case}/{variables}: {}", found["reasons"]);
    }
}

#[test]
fn undefined_values_have_reasons() {
    for (case, variable, reason) in [
        ("constant", "tenth", "constant"),
        ("missing", "one_nan", "non_finite"),
        ("length_05", "iid", "too_few_draws"),
        ("discrete", "bernoulli", "ties"),
    ] {
        assert_eq!(diagnose(&files(case), &["--json"]).json()["variables"][variable]["undefined"], reason);
    }
}

#[test]
fn one_file_given_twice_is_reported() {
    let stan = files("cmdstan_default");
    let found = diagnose(&[&stan[..], &stan[1..2]].concat(), &[]).expect(0);
    assert!(found.stdout.contains("fail: chains 2 and 4 are identical"), "{}", found.stdout);
}

#[test]
fn stan_files_give_the_samplers_record() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "fit.csv",
        "# stan_version_major = 2\n# num_warmup = 3\n# save_warmup = 1\n# thin = 2 (Default)\n# max_depth = 3\n\
         lp__,accept_stat__,treedepth__,n_leapfrog__,divergent__,energy__,b.1.2\n\
         0,0,1,1,1,9,9\n0,0,1,1,1,9,9\n1,0.5,3,7,0,1,1\n2,1,2,3,1,3,2\n3,0.75,1,1,0,2,3\n\
         #  Elapsed Time: 0.25 seconds (Warm-up)\n#    1.5 seconds (Sampling)\n",
    );
    let found = sandbox.call(&["diagnose", "fit.csv", "--json"]).expect(0).json();
    let sampler = json!({
        "divergences": 1, "saturated_trees": 1, "mean_tree_depth": 2.0, "e_bfmi": [2.5], "accept_prob": 0.75,
        "gradient_evaluations": 11, "warmup_seconds": 0.25, "sampling_seconds": 1.5,
    });
    assert_eq!(found["sampler"], sampler);
    assert_eq!(found["variables"]["b[1,2]"]["mean"], 2.0);
    assert!(found["reasons"].to_string().contains("1 of 3 transitions (33.3%) were divergent"));
}

#[test]
fn dropped_rows_are_said() {
    let killed = diagnose(&files("cmdstan_killed_last_field"), &[]).expect(0).stderr;
    assert!(killed.contains("cut off") && killed.contains("trimmed every chain to its first 60 draws"), "{killed}");
    let warmed = diagnose(&files("cmdstan_warmup_thin"), &["--warmup", "51", "--json"]).expect(0);
    assert!(warmed.stderr.contains("dropped 76 rows") && warmed.stderr.contains("first 51 draws"));
    assert_eq!(warmed.json()["draws"], 100);
}

#[test]
fn row_order_threads_pipes_and_simd_levels_change_nothing() {
    let (sandbox, path) = (Sandbox::new(), &files("ar_0.95")[0]);
    let clean = sandbox.call(&["diagnose", path, "--json", "--all"]).expect(0).stdout;
    let text = std::fs::read_to_string(path).unwrap();
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].sort_by_key(|line| line.rsplit(',').next());
    let shuffled = std::fs::File::open(sandbox.write("shuffled.csv", lines.join("\r\n"))).unwrap();
    let mut piped = sandbox.command(&["diagnose", "-", "--json", "--all", "--threads", "1"]);
    assert_eq!(Finished::from(piped.stdin(shuffled).output().unwrap()).expect(0).stdout, clean);
    for level in mcmcbench::internal::machine::simd_levels() {
        let found = sandbox.command(&["diagnose", path, "--json", "--all"]).env("MCMCBENCH_SIMD", level).output();
        assert_eq!(Finished::from(found.unwrap()).stdout, clean, "{level}");
    }
}

#[test]
fn chains_from_different_programs_are_matched() {
    let sandbox = Sandbox::new();
    sandbox.write("stan.csv", "b.1,b.2\n1,10\n3,30\n");
    sandbox.write("python.csv", "b[1],b[0]\n50,5\n70,7\n");
    sandbox.write("other.csv", "b.1,c\n1,10\n3,30\n");
    let found = sandbox.call(&["diagnose", "stan.csv", "python.csv", "--json"]).expect(0);
    assert!(found.stderr.contains("shifted the indices of `b`"));
    assert_eq!(found.json()["variables"]["b.2"]["mean"], 40.0);
    sandbox.call(&["diagnose", "stan.csv", "other.csv"]).expect_refusal(&["other.csv", "lacks `b.2`", "also has `c`"]);
}

#[test]
fn a_long_table_shows_the_worst_and_counts_the_rest() {
    let sandbox = Sandbox::new();
    let row = |cell: &dyn Fn(usize) -> String| (0..500).map(cell).collect::<Vec<_>>().join(",") + "\n";
    let draws = (0..20).map(|draw| row(&|column| if column == 321 { draw.to_string() } else { "1".into() }));
    sandbox.write("wide.csv", row(&|column| format!("x[{column}]")) + &draws.collect::<String>());
    let text = sandbox.call(&["diagnose", "wide.csv"]).expect(0).stdout;
    assert!(text.lines().nth(3).unwrap().starts_with("x[321]") && text.contains("and 480 more"), "{text}");
    assert!(text.lines().count() < 40 && text.lines().all(|line| line.chars().count() <= 100));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    let cases: [(&str, &[&str], &[&str]); 8] = [
        ("", &[], &["no header"]),
        ("1,2\n3,4\n", &[], &["line 1", "no header"]),
        ("a,b\n1,2\n3,x\n5,6\n", &[], &["line 3", "`x`", "`b`"]),
        ("a,b\n1,2\n3\n5,6\n", &[], &["line 3", "2 cells"]),
        ("chain,draw,a\n1,1,2\n1,1,3\n", &[], &["line 3", "line 2"]),
        ("sigma\n1\n2\n", &["--variables", "sgima"], &["did you mean `sigma`"]),
        ("a\n1\n2\n", &["--warmup", "2"], &["none is left"]),
        ("a\n1\n2\n", &["--superchains", "2"], &["divisor"]),
    ];
    for (contents, options, words) in cases {
        sandbox.write("draws.csv", contents);
        sandbox.call(&[&["diagnose", "draws.csv"], options].concat()).expect_refusal(words);
    }
    sandbox.write("results/summary.json", "{}");
    sandbox.call(&["diagnose", "results"]).expect_refusal(&["results: this is a folder", "--save-draws"]);
}
