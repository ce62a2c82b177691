//! Checks that every model must pass: gradients, extreme values, and draws against exact marginals.

mod formulas;
mod labels;
mod priors;
mod regressions;
mod targets;

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::draws::Columns;
use crate::model::{Chain, Context, Control, Kernel, Model, Space, Target};
use crate::random::{Random, Seed};
use crate::support::error::{Error, Result};

/// Beyond this many Monte Carlo standard errors, an estimate is wrong.
const TOLERANCE: f64 = 4.5;

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/regression")
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn data_of(model: &dyn Model) -> Value {
    serde_json::from_str(&model.data()).unwrap()
}

fn make<O: DeserializeOwned, M>(build: fn(&O, &mut Context) -> Result<M>, options: Value) -> Result<M> {
    build(&serde_json::from_value(options).map_err(Error::new)?, &mut Context::new(fixtures()))
}

/// A regression on a file with these `contents`.
fn regression_on(contents: &str, mut options: Value) -> Result<super::regression::Regression> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    options["data"] = serde_json::json!(file.path());
    regressions::regression(options)
}

#[track_caller]
fn assert_refused<M>(result: Result<M>, words: &str) {
    let message = result.err().unwrap_or_else(|| panic!("not refused: {words}")).to_string();
    assert!(message.contains(words), "no `{words}` in: {message}");
}

fn dispersed(model: &dyn Model, random: &mut Random) -> Vec<f64> {
    let mut position = vec![0.0; model.parameters().len()];
    model.disperse(random, &mut position);
    position.iter().zip(model.parameters()).map(|(&free, parameter)| parameter.support.constrain(free).value).collect()
}

/// Compares the gradient with central differences of both forms of the density, and tries extreme values.
fn check_gradient(model: &dyn Model, label: &Value) {
    let (mut density, mut random) = (model.density(), Random::new(Seed::new(1), 0));
    let mut gradient = vec![f64::NAN; model.parameters().len()];
    let mut scratch = gradient.clone();
    for _ in 0..3 {
        let point = dispersed(model, &mut random);
        let size = density.gradient(&point, &mut gradient).abs();
        for (index, slope) in gradient.iter().enumerate() {
            let step = 1e-6 * point[index].abs().max(0.01);
            let mut at = |change: f64| {
                let mut moved = point.clone();
                moved[index] += change;
                [density.log_density(&moved, &mut scratch), density.gradient(&moved, &mut scratch)]
            };
            for (above, below) in at(step).into_iter().zip(at(-step)) {
                let difference = (above - below) / (2.0 * step);
                let allowed = 1e-6 * slope.abs() + 1e-14 * (size + 100.0) / step;
                assert!((difference - slope).abs() < allowed, "{label}, parameter {index}: {slope} for {difference}");
            }
        }
        for (index, parameter) in model.parameters().iter().enumerate() {
            for extreme in [0.0, 1e-320, 1e300, -1e300, f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
                let mut moved = point.clone();
                moved[index] = extreme;
                if parameter.support.contains(extreme) || extreme.is_nan() {
                    let value = density.gradient(&moved, &mut scratch);
                    assert!(extreme.is_finite() || !value.is_finite(), "{label}: {value} at {moved:?}");
                }
            }
        }
    }
}

/// The parameters after each of `rows` steps that follow a short warm-up.
fn sample(model: &dyn Model, mut kernel: Box<dyn Kernel + '_>, rows: usize) -> Columns {
    let (control, mut random) = (Control::default(), Random::new(Seed::new(2), 0));
    let target = Target::new(model.density(), model.parameters(), Space::Constrained, &control);
    let position = dispersed(model, &mut random);
    let mut chain = Chain { position, target, random, iteration: 0, warmup: 0, control: &control };
    let mut draws = Columns::zeros(chain.position.len(), rows);
    for row in 0..rows + 200 {
        kernel.step(&mut chain);
        draws.set_row(row.saturating_sub(200), &chain.position);
    }
    draws
}

/// How many standard errors, from the means of 100 batches, the mean of `values` is from `expected`.
fn standard_errors(values: &[f64], expected: f64) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let batches: Vec<f64> = values.chunks(values.len() / 100).map(mean).collect();
    let squares: Vec<f64> = batches.iter().map(|batch| (batch - mean(&batches)).powi(2)).collect();
    let errors = (mean(values) - expected).abs() / (mean(&squares) / 99.0).sqrt();
    if errors.is_nan() { f64::INFINITY } else { errors }
}

/// The worst error of the share of `draws` below each of a few exact quantiles of `truth`.
fn marginal_error(model: &dyn Model, draws: &Columns, truth: &dyn Model) -> f64 {
    let mut variables = draws.clone();
    model.derive(draws, &mut variables, None);
    let mut worst = 0.0f64;
    for (index, column) in variables.iter().enumerate() {
        let marginal = truth.marginal(index).unwrap();
        for p in [0.05, 0.5, 0.95] {
            let quantile = marginal.quantile(p);
            let below: Vec<f64> = column.iter().map(|&value| f64::from(value <= quantile)).collect();
            worst = worst.max(standard_errors(&below, p));
        }
    }
    worst
}

/// The worst error in Stein's identity, which ties the `draws` to the density of `truth`: for
/// a bounded f that vanishes at the ends of the support, f′ + f × slope has mean zero.
fn density_error(draws: &Columns, truth: &dyn Model) -> f64 {
    let (mut density, dimension) = (truth.density(), draws.columns());
    let (mut point, mut gradient, mut terms) = (vec![0.0; dimension], vec![0.0; dimension], draws.clone());
    let quartiles = |column: &[f64]| {
        let mut sorted = column.to_vec();
        sorted.sort_by(f64::total_cmp);
        (sorted[sorted.len() / 4], sorted[sorted.len() * 3 / 4])
    };
    let quartiles: Vec<_> = draws.iter().map(quartiles).collect();
    let mut worst = 0.0f64;
    for power in [0, 1] {
        for row in 0..draws.rows() {
            draws.get_row(row, &mut point);
            density.gradient(&point, &mut gradient);
            for (index, &(low, high)) in quartiles.iter().enumerate() {
                // f is 1 − u² between the quartiles, times 1 or u.
                let u = (2.0 * point[index] - low - high) / (high - low);
                let (f, slope) = [(1.0 - u * u, -2.0 * u), (u - u * u * u, 1.0 - 3.0 * u * u)][power];
                let term = slope * 2.0 / (high - low) + f * gradient[index];
                terms.column_mut(index)[row] = if u.abs() < 1.0 { term } else { 0.0 };
            }
        }
        worst = terms.iter().map(|column| standard_errors(column, 0.0)).fold(worst, f64::max);
    }
    worst
}

/// Compares exact marginals with a posteriordb summary of 10,000 nearly independent draws.
fn check_reference(model: &dyn Model, folder: &Path) {
    let reference = read_json(folder.join("reference.json"));
    assert_eq!(reference.as_object().unwrap().len(), model.variables().len());
    for (index, name) in model.variables().iter().enumerate() {
        let (marginal, given) = (model.marginal(index).unwrap(), |key: &str| reference[name][key].as_f64().unwrap());
        let draws = (given("sd") / given("mcse_mean")).powi(2);
        assert!((marginal.moments().0 - given("mean")).abs() < TOLERANCE * given("mcse_mean"), "{folder:?} {name}");
        for (key, p) in [("q5", 0.05), ("median", 0.5), ("q95", 0.95)] {
            let error = (marginal.cdf(given(key)) - p).abs() / (p * (1.0 - p) / draws).sqrt();
            assert!(error < TOLERANCE, "{folder:?} {name} {key}: {error}");
        }
    }
}

fn posteriordb(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("MCMCBENCH_SHARED").expect("MCMCBENCH_SHARED is set")).join("posteriordb").join(name)
}
