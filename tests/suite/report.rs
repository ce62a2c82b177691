//! The page, the Markdown, and users' names in everything that is written.

use serde_json::{Value, json};

use crate::support::{Sandbox, project_file};

/// Names that a page, a spreadsheet, Markdown or a terminal would act on.
pub const HOSTILE: [&str; 6] = [
    "</script><script>window.injected=1</script><img src=x onerror=window.injected=1>",
    "=1+1",
    "-2+3 \"quoted\", 'too' &amp; <!--",
    "@someone | **bold** [link](target) #1",
    "\u{1b}[31m赤 عربي \u{202e}\u{7}🎲",
    "\t+SUM(A1)\r\n=2",
];

/// A regression whose study, model, settings and predictor have hostile names.
pub fn hostile_study(sandbox: &Sandbox) -> Value {
    let rows = (0..40).map(|row| format!("{},{row}\n", -100 - 3 * row + row * row % 7));
    sandbox.write("data.csv", "y,=1+1</script><b>\n".to_string() + &rows.collect::<String>());
    let samplers = HOSTILE.iter().zip(["gibbs", "nuts", "slice", "metropolis", "mala", "hmc"]);
    json!({
        "name": HOSTILE[0], "replicates": 2, "warmup": 200, "draws": 300,
        "models": [{ "name": HOSTILE[4], "kind": "regression", "data": "data.csv", "formula": "y ~ `=1+1</script><b>`" }],
        "samplers": Vec::from_iter(samplers.map(|(name, kind)| json!({ "name": name, "kind": kind }))),
    })
}

/// A page's markup without its scripts, and the data of its charts.
fn read_page(sandbox: &Sandbox, name: &str) -> (String, Value) {
    let page = sandbox.read(name);
    let (markup, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    (markup.into(), serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap())
}

/// The first list of a digest's lines, decoded as docs/report.md describes.
fn first_line(lines: &Value) -> Vec<f64> {
    let digit =
        |digit| b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".iter().position(|&d| d == digit);
    let (low, high) = (lines["low"].as_f64().unwrap(), lines["high"].as_f64().unwrap());
    let level = |pair: &[u8]| (64 * digit(pair[0]).unwrap() + digit(pair[1]).unwrap()) as f64;
    lines["levels"][0]
        .as_str()
        .unwrap()
        .as_bytes()
        .chunks(2)
        .map(|pair| low + (high - low) * level(pair) / 4095.0)
        .collect()
}

fn original(warmup: usize) -> Value {
    let mut study: Value =
        serde_json::from_slice(&std::fs::read(project_file("configs/original.json")).unwrap()).unwrap();
    (study["warmup"], study["draws"]) = (warmup.into(), 300.into());
    study
}

#[test]
fn the_page_gives_the_answer_without_scripts_and_is_rebuilt_from_saved_runs() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&original(1000), &[]);
    let (markup, _) = read_page(&sandbox, "out/report.html");
    let conclusion =
        summary["rankings"][0]["conclusion"].as_str().unwrap().replacen("gibbs", "<strong>gibbs</strong>", 1);
    let first_out =
        summary["rankings"][0]["settings"].as_array().unwrap().iter().find(|row| row["verdict"] == "fail").unwrap();
    let host = &summary["runs"][0]["host"];
    for text in [
        &conclusion,
        &format!("<strong>{}</strong>", first_out["setting"].as_str().unwrap()),
        "<dd>123456</dd>",
        host["build"].as_str().unwrap(),
        "&quot;kappa0&quot;:10",
    ] {
        assert!(markup.contains(text), "no {text}");
    }
    assert_eq!(markup.matches("<tr data-model").count(), 5);
    assert!(!markup.contains("left-out"));

    let written = sandbox.read("out/report.html");
    std::fs::remove_file(sandbox.path("out/report.html")).unwrap();
    sandbox.call(&["report", "out"]).expect(0);
    assert!(sandbox.read("out/report.html") == written);
}

#[test]
fn the_plots_are_of_the_runs_own_draws_at_any_thread_count() {
    for warmup in [0, 10, 1000] {
        let sandbox = Sandbox::new();
        let summary = sandbox.run(&original(warmup), &["--save-warmup", "--threads", "1"]);
        let gibbs = |data: &Value| {
            data["points"].as_array().unwrap().iter().find(|point| point["setting"] == 0).unwrap()["plots"][0].clone()
        };
        let plots = gibbs(&read_page(&sandbox, "out/report.html").1);
        let run = &summary["runs"][plots["replicate"].as_u64().unwrap() as usize - 1];
        let mu = plots["variables"].as_array().unwrap().iter().find(|sketch| sketch["name"] == "mu").unwrap();
        let draws = sandbox.read(&format!("out/draws/{}.csv", run["id"].as_str().unwrap()));
        let column = draws.split(',').position(|name| name == "mu").unwrap();
        let rows = Vec::from_iter(
            draws.lines().skip(1).map(|row| row.split(',').nth(column).unwrap().parse::<f64>().unwrap()),
        );
        for (lines, expected) in [(&mu["start"], &rows[..51]), (&mu["traces"], &rows[warmup + 1..][..300])] {
            let half_level = (lines["high"].as_f64().unwrap() - lines["low"].as_f64().unwrap()) / 8189.0;
            let found = first_line(lines);
            assert_eq!(found.len(), expected.len());
            assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= half_level));
        }
        assert_eq!(rows[0], 200.0);
        assert!((mu["exact"]["median"].as_f64().unwrap() - 71.185).abs() < 1e-9);

        sandbox.run(&original(warmup), &["--fresh", "--threads", "3"]);
        assert!(gibbs(&read_page(&sandbox, "out/report.html").1) == plots);
    }
}

#[test]
fn a_setting_that_does_not_pass_shows_its_worst_replicate() {
    let sandbox = Sandbox::new();
    let study = json!({
        "replicates": 8, "warmup": 100, "draws": 400, "models": [{ "kind": "gaussian", "dimension": 2 }],
        "samplers": [{ "kind": "metropolis", "scale": { "sweep": { "from": 0.3, "to": 6, "steps": 12, "log": true } } }],
    });
    let summary = sandbox.run(&study, &[]);
    let (_, data) = read_page(&sandbox, "out/report.html");
    let mut later = 0;
    for point in data["points"].as_array().unwrap() {
        let runs = &summary["runs"].as_array().unwrap()[8 * point["setting"].as_u64().unwrap() as usize..][..8];
        let first = |verdict| runs.iter().position(|run| run["verdict"] == verdict);
        let expected = first("fail").or(first("warn")).filter(|_| point["word"] != "pass").unwrap_or(0);
        assert_eq!(point["plots"][0]["replicate"], expected + 1);
        later += usize::from(expected > 0);
    }
    assert!(later > 0);
}

#[test]
fn a_large_study_gives_a_bounded_page_that_says_what_it_left_out() {
    let sandbox = Sandbox::new();
    let study = json!({
        "replicates": 1, "warmup": 50, "draws": 320, "models": [{ "kind": "gaussian", "dimension": 2 }],
        "samplers": [{ "kind": "metropolis", "scale": { "sweep": { "from": 0.1, "to": 10, "steps": 2100 } } }],
    });
    sandbox.run(&study, &[]);
    let (markup, data) = read_page(&sandbox, "out/report.html");
    let plotted = data["points"].as_array().unwrap().iter().filter(|point| point["plots"].is_array()).count();
    assert!(markup.contains("Only 2000 of 2100 results are in the table"));
    assert!(markup.contains(&format!("Only {plotted} of 2100 results have these plots")));
    assert!(plotted > 500 && sandbox.read("out/report.html").len() < 10_000_000);
}

#[test]
fn names_stay_text_in_the_terminal_the_page_and_spreadsheets() {
    let sandbox = Sandbox::new();
    sandbox.write("study.json", hostile_study(&sandbox).to_string());
    let run = sandbox.call(&["run", "study.json", "--out", "out", "--save-draws"]).expect(0);
    let draws = std::fs::read_dir(sandbox.path("out/draws")).unwrap().next().unwrap().unwrap().path();
    let diagnosed = sandbox.call(&["diagnose", draws.to_str().unwrap(), "--report", "draws.html"]).expect(0);
    let planned = sandbox.call(&["plan", "study.json"]).expect(0);
    let compared = sandbox.call(&["compare", "out", "out"]).expect(0);
    let is_active = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
    for finished in [&run, &diagnosed, &planned, &compared] {
        assert!(!finished.stdout.contains(is_active) && !finished.stderr.contains(is_active), "{}", finished.stdout);
    }
    for name in ["out/report.html", "draws.html"] {
        let (page, (markup, _)) = (sandbox.read(name), read_page(&sandbox, name));
        assert_eq!([page.matches("<script").count(), page.matches("</script").count()], [2, 2]);
        assert!(
            !page.contains("<img") && !page.contains("<b>") && !page.contains("<!--") && !markup.contains(is_active)
        );
        assert!(markup.contains("&lt;/script&gt;"));
    }

    let mut negative = 0;
    for name in ["out/runs.csv", "out/variables.csv"] {
        let text = sandbox.read(name);
        assert!(text.contains(",'=1+1,") && !text.contains(is_active));
        for row in csv::Reader::from_reader(text.as_bytes()).records() {
            for cell in row.unwrap().iter().filter(|cell| cell.trim_start().starts_with(['=', '+', '-', '@'])) {
                assert!(cell.parse::<f64>().is_ok_and(|number| number < 0.0), "{cell}");
                negative += 1;
            }
        }
    }
    assert!(negative > 0);
}

#[test]
fn markdown_has_a_row_for_each_setting_and_no_markup_from_names() {
    let sandbox = Sandbox::new();
    let summary = sandbox.run(&hostile_study(&sandbox), &[]);
    let markdown = sandbox.call(&["report", "out", "--markdown"]).expect(0).stdout;
    let rows = Vec::from_iter(markdown.lines().filter(|line| line.starts_with('|')));
    assert_eq!(rows.len(), 2 + HOSTILE.len());
    for (row, ranked) in rows[2..].iter().zip(summary["rankings"][0]["settings"].as_array().unwrap()) {
        let cells = Vec::from_iter(row.split(" | "));
        assert_eq!((cells.len(), cells[2].split(':').next()), (10, ranked["verdict"].as_str()));
    }
    assert!(markdown.contains(r"| @&#8288;someone \| \*\*bold\*\* \[link\](target) #&#8288;1 |"));
    assert!(!markdown.replace(r"\<", "").contains(['<', '\u{1b}', '\r']));
    sandbox.call(&["report", "out", "--markdown", "--json"]).expect_refusal(&["--markdown", "--json"]);
}

#[test]
fn diagnose_writes_a_page_but_never_over_draws() {
    let sandbox = Sandbox::new();
    let draws = std::fs::read_to_string(project_file("tests/data/diagnostics/cases/one_chain_stuck.csv")).unwrap();
    sandbox.write("draws.csv", &draws);
    let diagnosis = sandbox.call(&["diagnose", "draws.csv", "--json", "--report", "page.html"]).expect(0).json();
    let (markup, data) = read_page(&sandbox, "page.html");
    let sketch = &data["digest"]["variables"][0];
    assert!(markup.contains("The draws fail"));
    assert_eq!(sketch["median"], diagnosis["variables"][sketch["name"].as_str().unwrap()]["median"]);

    sandbox.call(&["diagnose", "--report", "draws.csv", "draws.csv"]).expect_refusal(&["overwrite", ".html"]);
    assert!(sandbox.read("draws.csv") == draws);
    sandbox.call(&["diagnose", "draws.csv", "--report", "nowhere/page.html"]).expect(1);
}

#[test]
fn a_log_density_that_is_not_judged_is_not_called_the_worst_variable() {
    let sandbox = Sandbox::new();
    // Under NUTS a Gaussian's log density mixes more slowly than any coordinate.
    let study = json!({ "replicates": 1, "models": [{ "kind": "gaussian" }], "samplers": [{ "kind": "nuts" }] });
    sandbox.run(&study, &["--save-draws"]);
    let draws = "out/draws-by-name/gaussian/nuts/replicate-1.csv";
    let diagnosis = sandbox.call(&["diagnose", draws, "--json", "--report", "page.html"]).expect(0).json();
    let ess = |name: &str| diagnosis["variables"][name]["ess_bulk"].as_f64().unwrap();
    assert!((1..=10).all(|index| ess("lp__") < ess(&format!("x[{index}]"))));
    let (markup, _) = read_page(&sandbox, "page.html");
    assert!(markup.contains("The worst variable is <code>x["), "{markup:.3000}");
    assert_eq!(markup.matches(r#"data-word="n/a">"#).count(), 1);
}
