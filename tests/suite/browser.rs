//! Reports in headless Chromium and Firefox, which are found on the PATH or named by `CHROMIUM` and `FIREFOX`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::report::{HOSTILE, hostile_study};
use crate::support::{Sandbox, project_file};

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--enable-logging=stderr",
    "--virtual-time-budget=5000",
    "--dump-dom",
];

/// Firefox prints what a page dumps, and loads nothing but the page.
const FIREFOX_PREFERENCES: &str = r#"user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("termsofuse.bypassNotification", true);"#;

/// What the browser prints of the page at `address`, and its log.
type Browser = fn(&Sandbox, &str, usize) -> [String; 2];

fn chromium(sandbox: &Sandbox, address: &str, width: usize) -> [String; 2] {
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(FLAGS)
        // Chromium does not start as root with its sandbox.
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--window-size={width},900"))
        .arg(format!("--user-data-dir={}", sandbox.path("profile").display()))
        .arg(address)
        .output()
        .expect("Chromium is installed");
    [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn firefox(sandbox: &Sandbox, address: &str, width: usize) -> [String; 2] {
    sandbox.write("profile/user.js", FIREFOX_PREFERENCES);
    let mut child = Command::new("timeout")
        .arg("300")
        .arg(std::env::var_os("FIREFOX").unwrap_or("firefox-esr".into()))
        .args(["--headless", "--offline", "--no-remote", "--width", &width.to_string(), "--height", "900", "--profile"])
        .args([sandbox.path("profile").as_os_str(), address.as_ref()])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).split(b'\n').map_while(Result::ok);
    let piece = |line: Vec<u8>| {
        Some(String::from_utf8_lossy(&line).split_once("<piece>")?.1.split_once("</piece>")?.0.to_string())
    };
    let title = String::from_iter(lines.filter_map(piece).take_while(|piece| piece != "end"));
    _ = kill_process(Pid::from_child(&child), Signal::TERM);
    child.wait().unwrap();
    assert!(!title.is_empty(), "Firefox is not installed, or did not open the page");
    [format!("<title>{title}"), String::new()]
}

/// What browser.js sees of the `page` at this `place`, in a window of this `width`, with the lines of the `console`.
fn visit(browser: Browser, page: &str, place: &str, width: usize) -> Value {
    let sandbox = Sandbox::new();
    let probe = format!("<script>{}</script></head>", include_str!("browser.js"));
    let file = sandbox.write("page.html", page.replacen("</head>", &probe, 1));
    let [dom, log] = browser(&sandbox, &format!("file://{}{place}", file.display()), width);
    let bytes =
        dom.split("<title>seen:").nth(1).and_then(|rest| rest.split(':').next()).unwrap_or_else(|| panic!("{log}"));
    let mut seen: Value =
        serde_json::from_slice(&Vec::from_iter(bytes.split(',').map(|byte| byte.parse().unwrap()))).unwrap();
    seen["console"] = log.lines().filter(|line| line.contains(":CONSOLE")).collect();
    seen
}

/// As [`visit`], for a page with which nothing may be wrong.
#[track_caller]
fn open_in(browser: Browser, page: &str, place: &str, width: usize) -> Value {
    let seen = visit(browser, page, place, width);
    assert_eq!(
        json!([seen["console"], seen["errors"], seen["requests"], seen["injected"]]),
        json!([[], [], [], false])
    );
    if seen["figures"] != json!([]) {
        let saved = seen["saved"].as_str().unwrap();
        assert!(seen["savedRoot"] == "svg" && saved.contains("xmlns=") && !saved.contains("var("), "{saved}");
        assert!(seen["tip"].as_array().unwrap().len() > 1, "nothing shows on hover");
        assert_eq!(seen["lostFigures"], 0);
    }
    seen
}

#[track_caller]
fn open(page: &str, width: usize) -> Value {
    open_in(chromium, page, "", width)
}

#[track_caller]
fn assert_has(list: &Value, wanted: &[&str]) {
    for text in wanted {
        assert!(list.as_array().unwrap().contains(&json!(text)), "no `{text}` in {list}");
    }
}

fn shipped(name: &str) -> (String, Value) {
    let (sandbox, study) = (Sandbox::new(), project_file(&format!("configs/{name}")));
    let summary = sandbox.call(&["run", study.to_str().unwrap(), "--out", "out", "--json"]).expect(0).json();
    (sandbox.read("out/report.html"), summary)
}

#[test]
#[ignore = "needs Chromium"]
fn the_table_sorts_by_value_and_filters() {
    let (page, summary) = shipped("original.json");
    let seen = open(&page, 1200);
    let names = |view: &str| Vec::from_iter(seen["table"][view].as_array().unwrap().iter().map(|row| row[1].clone()));
    let mut rows = summary["rankings"][0]["settings"].as_array().unwrap().clone();
    let labels = |rows: &[Value]| Vec::from_iter(rows.iter().map(|row| row["setting"].clone()));
    assert_eq!(names("rows"), labels(&rows));
    rows.sort_by(|a, b| a["min_ess"].as_f64().unwrap().total_cmp(&b["min_ess"].as_f64().unwrap()));
    assert_eq!(names("ascending"), labels(&rows));
    rows.reverse();
    assert_eq!([names("descending"), names("again")], [labels(&rows), labels(&rows)]);
    rows.retain(|row| row["verdict"] == "fail");
    assert!(!rows.is_empty() && names("failing") == labels(&rows) && names("none").is_empty());
    assert_eq!(seen["tip"][0], "gibbs");
    assert_has(
        &seen["labels"],
        &["Trace", "Ranks", "Autocorrelation", "Q-Q", "From the start", "exact median", "R-hat"],
    );
    assert!(page.len() < 1_500_000);
}

#[test]
#[ignore = "needs Chromium"]
fn sweeps_regressions_and_divergences_have_their_charts() {
    let seen = open(&shipped("regression.json").0, 1200);
    assert_has(
        &seen["figures"],
        &["walk by scale", "walk heat map", "efficiency by acceptance rate", "y by x", "(Intercept)"],
    );
    assert_has(&seen["labels"], &["0.234", "least squares", "posterior median"]);

    let sandbox = Sandbox::new();
    let model = json!({ "kind": "eight_schools", "centered": { "sweep": [true, false] } });
    let summary = sandbox.run(
        &json!({ "replicates": 1, "models": [model], "samplers": [{ "kind": "nuts", "target_accept": 0.6 }] }),
        &[],
    );
    assert!(summary["runs"][0]["divergences"].as_u64() > Some(0));
    let seen = open(&sandbox.read("out/report.html"), 500);
    assert_has(&seen["figures"], &["efficiency by centered"]);
    assert_has(&seen["labels"], &["divergence"]);
}

#[test]
#[ignore = "needs Chromium"]
fn hostile_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.run(&hostile_study(&sandbox), &[]);
    let seen = open(&sandbox.read("out/report.html"), 1200);
    assert_has(&seen["table"]["rows"].as_array().unwrap().iter().map(|row| row[1].clone()).collect(), &HOSTILE[..4]);
}

#[test]
#[ignore = "needs Chromium"]
fn degenerate_results_draw_without_errors() {
    let sandbox = Sandbox::new();
    let samplers =
        json!([{ "kind": "slice", "draws": 1 }, { "kind": "metropolis", "scale": 1e30 }, { "kind": "gibbs" }]);
    sandbox.run(&json!({ "replicates": 1, "models": [{ "kind": "banana" }], "samplers": samplers }), &[]);
    open(&sandbox.read("out/report.html"), 1200);

    let row = |row: i32| {
        format!(
            "{},5,{},{},{},{}\n",
            row / 100,
            row % 2,
            1e300 * f64::from(row % 7 - 3),
            1e9 + 1e-4 * f64::from(row % 11),
            1.0 / f64::from(row % 50)
        )
    };
    sandbox.write(
        "draws.csv",
        "chain,constant,binary,huge,offset,infinite\n".to_string() + &(0..400).map(row).collect::<String>(),
    );
    sandbox.call(&["diagnose", "draws.csv", "--report", "draws.html"]).expect(0);
    assert_eq!(open(&sandbox.read("draws.html"), 1200)["table"]["rows"].as_array().unwrap().len(), 5);
}

#[test]
#[ignore = "needs Chromium"]
fn the_probe_notices_errors_requests_and_markup() {
    let faults = "<img src=missing.png><script>throw new Error('planted')</script></body>";
    let seen = visit(chromium, &shipped("starter.json").0.replace("</body>", faults), "", 1200);
    assert!(seen["errors"].to_string().contains("planted") && seen["console"].to_string().contains("planted"));
    assert!(seen["requests"] != json!([]) && seen["injected"] == true);
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn a_sweep_can_be_read_on_a_phone_by_keyboard_and_in_a_wide_font() {
    let (page, summary) = shipped("regression.json");
    let rows = summary["rankings"][0]["settings"].as_array().unwrap();
    let labels = Vec::from_iter(rows.iter().map(|row| row["setting"].as_str().unwrap()));
    for browser in [chromium, firefox] {
        let seen = open_in(browser, &page, "", 1280);
        assert_has(&seen["narrowLabels"], &labels);
        assert_eq!((&seen["cutTables"], &seen["byKeys"]), (&json!(0), &json!(labels[..2])));
        assert!(seen["inCorner"][0].as_str().unwrap().starts_with("walk"));
        let by_name = seen["table"]["byName"].to_string();
        assert!(by_name.find("fraction=0.25").unwrap() < by_name.find("fraction=0.5").unwrap());
        assert_eq!(seen["savedName"], "ranking-line-regression.svg");
        assert!(seen["saved"].as_str().unwrap().contains(">ranking line · regression</text>"));
    }
}

#[test]
#[ignore = "needs Chromium and Firefox"]
fn the_plots_show_the_reason_and_a_choice_has_an_address() {
    let sandbox = Sandbox::new();
    // A reference that is too narrow makes the draws look wrong.
    sandbox.write("narrow.json", json!({ "x[1]": { "mean": 0, "sd": 0.8 } }).to_string());
    let models = json!([{ "kind": "funnel" }, { "kind": "gaussian", "reference": "narrow.json" }]);
    let samplers = json!([{ "kind": "slice" }, { "kind": "nuts", "target_accept": 0.6, "careful": false }]);
    let summary = sandbox.run(&json!({ "draws": 1000, "models": models, "samplers": samplers }), &[]);
    let runs =
        summary["runs"].as_array().unwrap().iter().filter(|run| run["model"] == "funnel" && run["setting"] == "nuts");
    let most_divergent = runs.rev().max_by_key(|run| run["divergences"].as_u64()).unwrap();
    let page = sandbox.read("out/report.html");
    for browser in [chromium, firefox] {
        let seen = open_in(browser, &page, "#model=funnel&setting=nuts", 1280);
        let replicate =
            format!("{}: replicate {}", most_divergent["verdict"].as_str().unwrap(), most_divergent["replicate"]);
        assert_eq!(seen["chosen"], json!(["funnel", "fail: nuts", replicate]));
        assert_has(&seen["labels"], &["divergence", "Second moments"]);
        assert!(
            seen["jump"].as_f64().unwrap() < 2.0 && seen["address"] == "#model=gaussian&setting=nuts",
            "{}",
            seen["jump"]
        );
        assert_eq!(seen["cutTables"], 0);
    }
    let seen = open_in(chromium, &page, "#model=gaussian&setting=nuts&replicate=3", 1280);
    assert_eq!(seen["chosen"], json!(["gaussian", "fail: nuts", "fail: replicate 3"]));
    assert_has(&seen["labels"], &["Wrong posterior", "sd of x[1]"]);
}
