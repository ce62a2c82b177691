//! The two original runs: replayed from R's variates, and run long against their exact posteriors.

use mcmcbench::draws::{Columns, Draws};
use mcmcbench::formats::table::DataTable;
use mcmcbench::internal::Walk;
use mcmcbench::internal::normal::{self, Normal};
use mcmcbench::model::{Block, Context, Control, Space, Target};
use mcmcbench::random::{Random, Seed};
use mcmcbench::{Registry, diagnostics::summarize};
use serde_json::json;

use crate::library::{config, draws, execute, plan, worst_z};
use crate::support::{Sandbox, project_file};

const GIBBS_POSTERIOR: [(f64, f64); 4] =
    [(71.185, 4.541942), (412.58475, 145.870737), (20.032161, 3.361140), (71.185, 20.813793)];
const LINE_POSTERIOR: [(f64, f64); 2] = [(-1.60096556, 0.31502058), (1.98089963, 0.02753372)];

/// A column of a replay file, without its first row, the start.
fn replay(file: &str, column: &str) -> Vec<f64> {
    DataTable::read(&project_file(&format!("tests/data/originals/{file}_replay.csv"))).unwrap().numbers(column).unwrap()
        [1..]
        .to_vec()
}

#[track_caller]
fn assert_rows_match(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    found
        .iter()
        .zip(expected)
        .for_each(|(found, expected)| assert!((found - expected).abs() <= 1e-10, "{found} for {expected}"));
}

fn normal_model() -> Normal {
    let entry = &config("original")["models"][0];
    let options = serde_json::from_value(json!({ "y": entry["y"], "prior": entry["prior"] })).unwrap();
    normal::build(&options, &mut Context::new("")).unwrap()
}

#[test]
fn gibbs_gives_rs_rows_from_rs_variates() {
    let (mut parameters, mut variables) = (Columns::zeros(2, 1000), Columns::zeros(4, 1000));
    normal_model().gibbs_rows(0.1, &replay("gibbs", "z_mu"), &replay("gibbs", "chi2"), &mut parameters);
    variables.column_mut(3).copy_from_slice(&replay("gibbs", "z_next"));
    Normal::derive_rows(&parameters, &mut variables);
    for (found, name) in variables.iter().zip(["mu", "sigma2", "sigma", "y_next"]) {
        assert_rows_match(found, &replay("gibbs", name));
    }
}

#[test]
fn metropolis_gives_rs_rows_from_rs_variates() {
    let (plan, control) = (plan(&Registry::default(), &config("regression")), Control::default());
    let mut target = Target::new(plan.model(0).density(), plan.model(0).parameters(), Space::Constrained, &control);
    let steps = replay("metropolis", "z_intercept").into_iter().zip(replay("metropolis", "z_slope"));
    let mut normals: Vec<f64> = steps.flat_map(<[f64; 2]>::from).collect();
    let mut exponentials: Vec<f64> = replay("metropolis", "u").iter().map(|u| -u.ln()).collect();
    let (mut position, mut block) = ([0.0; 2], Block::new(2, 2500));
    Walk::new(plan.model(0), Space::Constrained, vec![0.5, 0.1], &position, &mut target).rows(
        &mut position,
        &mut target,
        &mut normals,
        &mut exponentials,
        &mut block,
    );
    assert_rows_match(block.positions.column(0), &replay("metropolis", "intercept"));
    assert_rows_match(block.positions.column(1), &replay("metropolis", "slope"));

    let original = &plan.manifest().settings[0];
    assert_eq!((original.warmup, original.draws), (624, 1876));
    assert_eq!(summarize(&[&block.positions.column(0)[original.warmup..]]).distinct, 409);
}

#[test]
fn a_long_gibbs_run_matches_the_exact_posterior_and_a_wrong_df_does_not() {
    let plan = plan(&Registry::default(), &config("original"));
    assert!(worst_z(&draws(&plan, 0), |variable| GIBBS_POSTERIOR[variable]) < 4.0);
    for (variable, (mean, sd)) in GIBBS_POSTERIOR.into_iter().enumerate() {
        let found = plan.model(0).marginal(variable).unwrap().moments();
        assert!((found.0 - mean).abs() < 1e-6 && (found.1 - sd).abs() < 1e-6, "{found:?}");
    }
    assert!((plan.model(0).marginal(2).unwrap().quantile(0.95) - 26.161445).abs() < 1e-6);

    let model = normal_model();
    let z_with = |df: f64| {
        let (mut random, mut normals, mut gammas) =
            (Random::new(Seed::new(1), 0), vec![0.0; 50_000], vec![0.0; 50_000]);
        random.fill_normal(&mut normals);
        random.fill_gamma(df / 2.0, &mut gammas);
        let mut rows = Columns::zeros(2, normals.len());
        model.gibbs_rows(400.0, &normals, &gammas.iter().map(|gamma| 2.0 * gamma).collect::<Vec<_>>(), &mut rows);
        worst_z(&Draws::new(vec!["mu".into(), "sigma2".into()], vec![rows]), |variable| GIBBS_POSTERIOR[variable])
    };
    assert!(z_with(model.gibbs_df()) < 4.0 && z_with(model.gibbs_df() - 1.0) > 10.0);
}

#[test]
fn a_long_metropolis_run_matches_the_exact_posterior_and_accepts_0_216() {
    let mut study = config("regression");
    study["iterations"] = 100_000.into();
    let draws = draws(&plan(&Registry::default(), &study), 0);
    assert!(worst_z(&draws, |variable| LINE_POSTERIOR[variable]) < 4.0);
    let moves: Vec<Vec<f64>> = draws
        .variable(0)
        .iter()
        .map(|chain| chain.windows(2).map(|pair| f64::from(pair[0] != pair[1])).collect())
        .collect();
    let rate = summarize(&moves.iter().map(Vec::as_slice).collect::<Vec<_>>());
    // The known rate is rounded to three decimals.
    assert!((rate.mean - 0.216).abs() < 4.0 * rate.mcse_mean + 0.0005, "{}", rate.mean);

    study["samplers"].as_array_mut().unwrap().truncate(1);
    study["replicates"] = 1.into();
    assert!((execute(&Registry::default(), &study).row("original").acceptance_rate - rate.mean).abs() < 1e-4);
}

#[test]
fn saving_the_warm_up_gives_the_originals_101_001_rows_and_changes_no_draw() {
    let (sandbox, mut study) = (Sandbox::new(), config("original"));
    (study["chains"], study["replicates"], study["samplers"]) = (1.into(), 1.into(), json!([{ "kind": "gibbs" }]));
    let file = format!("out/draws/{}.csv", sandbox.run(&study, &["--save-draws"])["runs"][0]["id"].as_str().unwrap());
    let in_memory = draws(&plan(&Registry::default(), &study), 0);
    let column = |name| DataTable::read(&sandbox.path(&file)).unwrap().numbers(name).unwrap().to_vec();
    assert_eq!(column("y_next"), in_memory.chains()[0].column(3));

    sandbox.run(&study, &["--save-draws", "--save-warmup"]);
    let (mu, next) = (column("mu"), column("y_next"));
    assert_eq!((mu.len(), mu[0], column("sigma2")[0], next[0]), (101_001, 200.0, 0.1, 200.0));
    assert_eq!(&next[1001..], in_memory.chains()[0].column(3));
}

#[test]
fn the_original_is_not_in_equilibrium_by_row_2() {
    let mut study = config("burn_in");
    study["replicates"] = 1.into();
    let executed = execute(&Registry::default(), &study);
    let (row, burn_in) = (executed.row("gibbs"), executed.row("gibbs").burn_in.clone().unwrap());
    let miss = burn_in.last_miss.unwrap();
    assert_eq!((row.word(), burn_in.iteration, miss.iteration, &*miss.variable), ("pass", Some(2), 1, "mu"));
    let sd = (0.1f64 / 20.0).sqrt();
    assert!((miss.across_chains[1].0 - sd).abs() < 4.0 * sd / 20_000f64.sqrt());
}

#[test]
#[ignore = "needs R"]
fn the_r_baseline_gives_the_replay_rows() {
    let output = std::process::Command::new("Rscript")
        .arg(project_file("benches/original/gibbs.R"))
        .arg("1001")
        .output()
        .unwrap();
    let rows = DataTable::read(&Sandbox::new().write("rows.csv", output.stdout)).unwrap();
    for name in ["mu", "sigma2", "sigma", "y_next"] {
        assert_rows_match(&rows.numbers(name).unwrap()[1..], &replay("gibbs", name));
    }
}
