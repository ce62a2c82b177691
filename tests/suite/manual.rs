//! The manual and the shipped studies: all of them run, as a new user would run them.

use serde_json::Value;

use crate::library::execute;
use crate::support::{Finished, Sandbox, project_file};

fn files(folder: &str, extensions: &[&str]) -> Vec<std::path::PathBuf> {
    let paths = std::fs::read_dir(project_file(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|found| extensions.iter().any(|wanted| found == *wanted)))
        .collect()
}

fn pages() -> impl Iterator<Item = (std::path::PathBuf, String)> {
    ["", "docs", "results"]
        .into_iter()
        .flat_map(|folder| files(folder, &["md"]))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

/// The studies in the manual that need no outside program.
fn studies() -> Vec<Value> {
    let blocks = |(_, text): (_, String)| {
        text.split("```json\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_string()).collect::<Vec<_>>()
    };
    let is_built_in = |block: &String| {
        block.contains("\"models\"")
            && !["\"program\"", "\"command\"", "\"posteriordb\"", "\"function\""]
                .iter()
                .any(|word| block.contains(word))
    };
    pages().flat_map(blocks).filter(is_built_in).map(|block| serde_json::from_str(&block).unwrap()).collect()
}

#[test]
fn the_manuals_studies_run() {
    assert!(studies().len() >= 5);
    for mut study in studies() {
        study["replicates"] = 1.into();
        let executed = execute(&mcmcbench::Registry::default(), &study);
        assert!(
            executed.rows().any(|row| row.word() == "pass") && executed.rows().all(|row| row.word() != "error"),
            "{study}"
        );
    }
}

#[test]
fn the_manuals_links_lead_somewhere() {
    for (page, text) in pages() {
        for link in
            text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "")
                    .replace(' ', "-")
            };
            let has_heading = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{link} in {}", page.display());
        }
    }
}

#[test]
fn init_offers_every_shipped_study_and_each_runs_within_100_columns() {
    // These need Stan or Python, and have tests of their own.
    let is_outside = |config: &std::path::PathBuf| {
        ["suite.json", "stan.json", "python.json"].iter().any(|name| config.ends_with(name))
    };
    for config in files("configs", &["json", "toml"]).into_iter().filter(|config| !is_outside(config)) {
        let (sandbox, name) = (Sandbox::new(), config.file_stem().unwrap().to_str().unwrap());
        sandbox.call(&["init", name]).expect(0);
        sandbox.call(&["init"]).expect_refusal(&["already exists"]);
        // One shard is the first replicate of the first model.
        let plan = sandbox.call(&["plan", "--json"]).expect(0).json();
        let groups =
            plan["runs"].as_array().unwrap().iter().map(|run| format!("{} {}", run["model"], run["replicate"]));
        let shards = groups.collect::<std::collections::HashSet<_>>().len();
        sandbox.call(&["run", "--out", "out", "--shard", &format!("1/{shards}")]).expect(0);
        for columns in [100, 50] {
            let text = Finished::from(
                sandbox.command(&["report", "out"]).env("COLUMNS", columns.to_string()).output().unwrap(),
            )
            .expect(0)
            .stdout;
            assert!(text.lines().all(|line| line.chars().count() <= columns) && !text.contains('\x1b'), "{text}");
            assert!(
                columns < 100
                    || ["R-hat", "ESS", "draws", "accept", "time", "ESS/s"].iter().all(|title| text.contains(title)),
                "{text}"
            );
        }
    }
}

#[test]
fn init_then_run_works_in_an_empty_folder_and_compare_sees_no_change() {
    let sandbox = Sandbox::new();
    sandbox.write("data/line.csv", "mine");
    sandbox.call(&["init"]).expect_refusal(&["data/line.csv already exists"]);
    assert!(sandbox.read("data/line.csv") == "mine" && !sandbox.path("study.json").exists());
    std::fs::remove_file(sandbox.path("data/line.csv")).unwrap();
    sandbox.call(&["init"]).expect(0);
    assert!(sandbox.call(&["run"]).expect(0).stdout.ends_with("Results are in results/starter\n"));
    sandbox.call(&["run", "--out", "again", "--strict"]).expect(1);
    assert!(
        sandbox.call(&["compare", "results/starter", "again", "--strict"]).expect(0).stdout.contains("No regression")
    );
}

#[test]
fn list_shows_the_defaults_that_the_parser_uses() {
    let listing = Sandbox::new().call(&["list"]).expect(0).stdout;
    for expected in [
        "model regression",
        "sampler nuts",
        "target_accept = 0.8",
        "low_rank",
        "prior.kappa0",
        "replicates = 5",
        "chains = 4",
    ] {
        assert!(listing.contains(expected), "{expected}");
    }
}

#[test]
#[ignore = "needs Python with jsonschema"]
fn the_schema_accepts_every_shipped_study_and_refuses_a_typo() {
    const VALIDATE: &str = "import json, sys, tomllib, jsonschema
schema = json.load(open(sys.argv[1]))
for path in sys.argv[2:]:
    jsonschema.validate((tomllib if path.endswith('.toml') else json).load(open(path, 'rb')), schema)";
    let sandbox = Sandbox::new();
    let schema = sandbox.write("schema.json", sandbox.call(&["schema"]).expect(0).stdout);
    let validate = |paths: Vec<_>| {
        let python = std::env::var("MCMCBENCH_PYTHON").unwrap();
        Finished::from(
            std::process::Command::new(python).args(["-c", VALIDATE]).arg(&schema).args(paths).output().unwrap(),
        )
    };
    let with_schema = |(index, mut study): (usize, Value)| {
        study["$schema"] = "schema.json".into();
        sandbox.write(&format!("{index}.json"), study.to_string())
    };
    let shipped = ["configs", "configs/peers"].into_iter().flat_map(|folder| files(folder, &["json", "toml"]));
    validate(shipped.chain(studies().into_iter().enumerate().map(with_schema)).collect()).expect(0);
    let typo = r#"{"models": [{"kind": "funnel"}], "samplers": [{"kind": "nuts", "max_dept": 5}]}"#;
    assert!(validate(vec![sandbox.write("typo.json", typo)]).expect(1).stderr.contains("ValidationError"));
}
