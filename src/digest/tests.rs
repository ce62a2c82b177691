use super::*;
use crate::diagnostics::summarize;
use crate::model::Marginal;
use crate::random::{Random, Seed};

/// An AR(1) chain whose marginal is the standard normal.
fn chain(index: usize, length: usize, correlation: f64) -> Vec<f64> {
    let mut random = Random::new(Seed::new(8), index);
    let mut value = random.normal();
    let step = |_| {
        value = correlation * value + (1.0 - correlation * correlation).sqrt() * random.normal();
        value
    };
    (0..length).map(step).collect()
}

/// The digest of chains that each hold `columns` variables, one after the other.
fn digest(chains: Vec<Vec<f64>>, columns: usize, account: Option<&Hamiltonian>) -> Digest {
    let chains = chains.into_iter().map(|values| Columns::from_values(columns, values.len() / columns, values));
    let draws = Draws::new((0..columns).map(|index| format!("v{index}")).collect(), chains.collect());
    let summaries = Vec::from_iter((0..columns).map(|index| summarize(&draws.variable(index))));
    let source =
        Source { draws: &draws, summaries: &summaries, accounts: vec![account], early: &[], draws_follow: false };
    source.digest(&Vec::from_iter(0..columns), 1, |_| Some(ExactDensity::new(&Marginal::normal(0.0, 1.0))))
}

fn sketch(chains: Vec<Vec<f64>>) -> Sketch {
    digest(chains, 1, None).variables.remove(0)
}

#[test]
fn a_spike_and_a_stuck_stretch_survive_in_the_trace() {
    let mut draws = chain(0, 160_000, 0.0);
    draws[12_345] = 50.0;
    draws[80_000..83_000].fill(1.0);
    let trace = sketch(vec![draws]).traces.values().remove(0);
    assert_eq!((trace.len(), trace[24].max(trace[25])), (320, 50.0));
    assert!(trace[160..166].iter().all(|value| (value - 1.0).abs() < 0.01));
    assert!((trace[166] - trace[167]).abs() > 4.0);
}

#[test]
fn an_autoregression_gives_its_known_plots() {
    let sketch = sketch((0..4).map(|index| chain(index, 200_000, 0.95)).collect());
    // The integrated time is 39, so 30 lags of 4 cover the decay. Each bound is five standard errors.
    assert_eq!(sketch.lag_step, 4);
    for (lag, found) in sketch.autocorrelation.values()[0].iter().enumerate() {
        assert!((found - 0.95f64.powi(4 * lag as i32)).abs() < 0.125, "lag {lag}: {found}");
    }
    let (exact, count) = (sketch.exact.unwrap(), sketch.sampled as f64 / 1.3);
    let normal = Marginal::normal(0.0, 1.0);
    for ((p, found), known) in
        sample::probabilities().zip(&sketch.quantiles.values()[0]).zip(&exact.quantiles.values()[0])
    {
        assert!((normal.cdf(*known) - p).abs() < 5e-4);
        assert!((normal.cdf(*found) - p).abs() < 5.0 * (p * (1.0 - p) / count).sqrt());
    }
    let ([low, high], shares) = (sketch.histogram.range, sketch.histogram.shares.values().remove(0));
    let edge = |bin: usize| normal.cdf(low + (high - low) * bin as f64 / shares.len() as f64);
    for (bin, found) in shares.iter().enumerate() {
        let known = edge(bin + 1) - edge(bin);
        assert!((found - known).abs() < 5.0 * (known / count).sqrt(), "bin {bin}");
    }
    for (x, found) in exact.points.values()[0].iter().zip(&exact.density.values()[0]) {
        assert!((normal.density(*x) - found).abs() < 1e-3);
    }
}

#[test]
fn ranks_are_flat_for_like_chains_with_ties_and_split_for_chains_apart() {
    let coin = Vec::from_iter((0..1000).map(|draw| f64::from(draw % 3 == 0)));
    assert!(sketch(vec![coin; 2]).ranks.values().concat().iter().all(|share| (share - 0.05).abs() < 1e-9));
    let apart = sketch(vec![chain(0, 1000, 0.0), chain(1, 1000, 0.0).iter().map(|draw| draw + 100.0).collect()]);
    for (bin, share) in apart.ranks.values()[0].iter().enumerate() {
        assert!((share - if bin < 10 { 0.1 } else { 0.0 }).abs() < 1e-4);
    }
}

#[test]
fn odd_chains_are_among_those_shown_and_the_size_is_bounded() {
    let mut chains = Vec::from_iter((0..500).map(|index| chain(index, 1000, 0.0)));
    chains[321].fill(0.0);
    chains[456].iter_mut().for_each(|draw| *draw += 3.0);
    let sketch = sketch(chains);
    assert!(sketch.chains.len() == 8 && sketch.chains.contains(&322) && sketch.chains.contains(&457));
    assert!(serde_json::to_string(&sketch).unwrap().len() < 6000);
}

#[test]
fn degenerate_draws_read_back() {
    let cases = [vec![1.0], vec![2.0; 500], vec![f64::NAN; 500], vec![f64::MAX, f64::MIN, f64::INFINITY, 5e-324]];
    for draws in cases {
        let text = serde_json::to_string(&digest(vec![draws], 1, None)).unwrap();
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Digest>(&text).unwrap()).unwrap(), text);
    }
}

#[test]
fn the_pair_plot_shows_the_variable_behind_the_divergences() {
    let scale = Vec::from_iter(chain(2, 1000, 0.0).into_iter().map(f64::exp));
    let mut account = Hamiltonian::default();
    scale.iter().enumerate().for_each(|(draw, &scale)| account.record(draw, 0.0, None, scale < 0.2, false));
    let pair =
        digest(vec![[chain(0, 1000, 0.0), chain(1, 1000, 0.0), scale].concat()], 3, Some(&account)).pair.unwrap();
    assert_eq!((&*pair.x.name, pair.x.log, &*pair.y.name, pair.y.log), ("v0", false, "v2", true));
    let divergent = pair.y.values.values().remove(1);
    assert!(divergent.len() == pair.divergences && divergent.iter().all(|log| log.exp() < 0.201));
}
