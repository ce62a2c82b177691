//! Properties that hold for any draws.

use super::halves::Halves;
use super::ranks::Ranks;
use super::scores::ScoreCache;
use super::sort::{Sorter, place};
use super::spectrum::Spectrum;
use super::*;
use crate::random::{Random, Seed};

fn autoregressive(random: &mut Random, length: usize, correlation: f64) -> Vec<f64> {
    let mut state = random.normal();
    let step = |_| {
        state = correlation * state + (1.0 - correlation * correlation).sqrt() * random.normal();
        // On this grid, the offsets below are exact.
        (state * 65536.0).round() / 65536.0
    };
    (0..length).map(step).collect()
}

fn slices(chains: &[Vec<f64>]) -> Vec<&[f64]> {
    chains.iter().map(Vec::as_slice).collect()
}

/// The statistics that have no units, and those in the draws' units divided by `scale`.
fn unitless(chains: &[Vec<f64>], scale: f64) -> Vec<f64> {
    let chains = slices(chains);
    let s = summarize(&chains);
    let scaled =
        [s.sd, s.mad, s.mcse_mean, s.mcse_sd, mcse_quantile(&chains, 0.05, s.ess_q5)].map(|value| value / scale);
    let plain = [s.rhat, s.rhat_basic, s.ess_bulk, s.ess_tail, s.ess_basic, s.ess_sd, gelman_rubin(&chains)];
    [&scaled[..], &plain, &[nested(&chains, 3).rhat(), chains.iter().map(|chain| geweke(chain).abs()).sum()]].concat()
}

#[test]
fn offset_scale_and_chain_order_change_nothing() {
    for seed in 0..24 {
        let mut random = Random::new(Seed::new(seed), 0);
        // An odd total makes the median a draw. Otherwise rounding decides whether the central two tie when folded.
        let (length, correlation) = ([41, 333, 1201][seed as usize % 3], [0.0, 0.7, 0.99, -0.5][seed as usize % 4]);
        let chains: Vec<_> = (0..3).map(|_| autoregressive(&mut random, length, correlation)).collect();
        let expected = unitless(&chains, 1.0);
        let assert_same = |changed: Vec<Vec<f64>>, scale: f64| {
            for (index, (found, expected)) in unitless(&changed, scale).into_iter().zip(&expected).enumerate() {
                assert!(
                    (found / expected - 1.0).abs() < 1e-9,
                    "seed {seed}, scale {scale}, #{index}: {found}, {expected}"
                );
            }
        };
        let map = |f: &dyn Fn(f64) -> f64| chains.iter().map(|chain| chain.iter().map(|&x| f(x)).collect()).collect();
        assert_same(chains.iter().rev().cloned().collect(), 1.0);
        for offset in [-3.0, 1e6, -1e10] {
            assert_same(map(&|x| x + offset), 1.0);
        }
        // Short mantissas keep the products exact, and so the ties among distances from the median.
        for scale in [1e-170, 1e-20, 3.0, 1e150, 1e200, 1e307].map(|x: f64| f64::from_bits(x.to_bits() >> 30 << 30)) {
            assert_same(map(&|x| x * scale), scale);
        }
    }
}

#[test]
fn direct_fft_and_bitwise_autocovariances_agree() {
    let mut random = Random::new(Seed::new(1), 0);
    for length in [12, 17, 201, 1000, 4099, 9001] {
        let chains: Vec<_> = (0..2).map(|_| autoregressive(&mut random, length, 0.95)).collect();
        let (mut halves, mut direct, mut fast) = (Halves::default(), Vec::new(), Vec::new());
        halves.fill_with(&slices(&chains), |draw| draw);
        while direct.len() < length / 4 {
            halves.extend_pair_sums(&mut direct, 1 + length % 2);
        }
        let mut tail = super::tail::Tail::default();
        tail.fill(&slices(&chains), -0.3);
        for lags in [length / 16, length / 2] {
            Spectrum::default().pair_sums(&halves, &mut fast, lags);
            assert!(fast.len() >= lags / 2);
            let agrees = |(pair, sum): (&f64, &f64)| (pair - sum).abs() < 1e-12 * fast[0];
            assert!(fast.iter().zip(&direct).all(agrees), "{length} draws");
        }
        halves.fill_with(&slices(&chains), |draw| f64::from(draw <= -0.3));
        for lag in 0..super::tail::Tail::MOST_LAGS.min(length / 2) {
            assert!((tail.lagged_sum(lag) - halves.lagged_sum(lag)).abs() < 1e-9, "lag {lag} of {length} draws");
        }
    }
}

#[test]
fn the_steps_of_a_slow_indicator_give_its_autocovariances() {
    let (mut random, mut tail) = (Random::new(Seed::new(1), 0), super::tail::Tail::default());
    for (length, quantile) in [(2048, 0.0), (9001, -0.3), (9001, 9.0), (40_000, 0.5)] {
        let chains: Vec<_> = (0..3).map(|_| autoregressive(&mut random, length, 0.9999)).collect();
        let mut halves = Halves::default();
        halves.fill_with(&slices(&chains), |draw| f64::from(draw <= quantile));
        tail.fill(&slices(&chains), quantile);
        assert!(tail.try_steps(length));
        for lag in (0..length / 2).step_by(7) {
            assert!((tail.lagged_sum(lag) - halves.lagged_sum(lag)).abs() < 1e-7, "lag {lag} of {length} draws");
        }
    }
    // Independent draws have too many.
    tail.fill(&[&autoregressive(&mut random, 9001, 0.0)], 0.0);
    assert!(!tail.try_steps(9001));
}

/// Draws that are hard to sort or to rank.
fn awkward(random: &mut Random, length: usize) -> Vec<Vec<f64>> {
    let kinds: [fn(f64) -> f64; 8] = [
        |z| z,
        |z| z.round() * 0.1,
        |z| 0.0f64.copysign(z) + if z.abs() > 1.5 { z * 1e-320 } else { -0.0 },
        |z| f64::from_bits((1f64.to_bits() as i64 + (z * 9.0) as i64) as u64),
        |z| (z * 300.0).exp() * (z * 1e3).sin(),
        |z| if z > 1.0 { 1e9 + z * 1e-6 } else { z * 1e-30 },
        |z| if z > -0.5 { 1.0 + z.abs() } else { z * 1e-20 },
        |z| z.signum() * f64::MAX / (1.0 + z.abs()),
    ];
    kinds.iter().map(|kind| (0..length).map(|_| kind(random.normal())).collect()).collect()
}

#[test]
fn the_fast_sort_agrees_with_the_standard_one() {
    let (mut random, mut sorter) = (Random::new(Seed::new(2), 0), Sorter::default());
    for length in [1, 2, 3, 99, 200, 700, 2000, 5000, 30_000] {
        for values in awkward(&mut random, length) {
            let mut expected = values.clone();
            expected.sort_by(f64::total_cmp);
            let (entries, sorted) = sorter.sort(&values);
            assert!(sorted == expected);
            let mut places: Vec<_> = entries.iter().map(|&entry| place(entry)).collect();
            assert!(places.iter().map(|&place| values[place]).eq(expected));
            places.sort_unstable();
            assert!(places.into_iter().eq(0..length));
        }
    }
}

#[test]
fn folding_by_merging_agrees_with_folding_and_sorting() {
    let (mut random, mut cache) = (Random::new(Seed::new(3), 0), ScoreCache::default());
    let (mut merged, mut plain) = (Ranks::default(), Ranks::default());
    for length in [4, 10, 600, 3000] {
        for values in awkward(&mut random, length) {
            merged.sort(&[&values]);
            merged.score_folded(cache.get(length));
            plain.sort(&[&values.iter().map(|value| (value - merged.median()).abs()).collect::<Vec<_>>()]);
            plain.score(cache.get(length));
            let scores = |ranks: &Ranks| {
                let mut scores = vec![0.0; length];
                ranks.write_scores(0, &mut scores);
                scores
            };
            assert!(scores(&merged) == scores(&plain));
            assert_eq!(merged.mad(), 1.4826 * plain.median());
        }
    }
}

#[test]
fn draws_that_are_dealt_into_buckets_get_their_plain_ranks() {
    let (mut random, mut cache, mut ranks) = (Random::new(Seed::new(5), 0), ScoreCache::default(), Ranks::default());
    // The chains are odd, so their middle draws are not ranked.
    let length = super::buckets::FEWEST_DEALT / 2 + 1;
    let mut kinds = awkward(&mut random, 2 * length);
    kinds.push((0..2 * length).map(|_| (random.normal() * 1e5).round()).collect());
    for values in kinds {
        let is_ranked = |place: &usize| place % length != length / 2;
        let mut sorted = Vec::from_iter((0..2 * length).filter(is_ranked).map(|place| values[place]));
        sorted.sort_unstable_by(f64::total_cmp);
        let (scores, mut found) = (cache.get(sorted.len()), vec![0.0; 2 * length]);
        ranks.sort(&[&values[..length], &values[length..]]);
        ranks.score(scores);
        ranks.write_scores(0, &mut found);
        for place in (0..2 * length).step_by(97).filter(is_ranked) {
            let below = sorted.partition_point(|&other| other < values[place]);
            assert_eq!(found[place], scores.of(below, sorted.partition_point(|&other| other <= values[place]) - below));
        }
        let mut all = values;
        assert_eq!(ranks.nth(length / 3), *all.select_nth_unstable_by(length / 3, f64::total_cmp).1);
    }
}

#[test]
fn mixing_is_part_of_the_summary_whatever_came_before() {
    let mut random = Random::new(Seed::new(4), 0);
    let chains: Vec<_> = (0..4).map(|_| autoregressive(&mut random, 500, 0.8)).collect();
    let first = summarize(&slices(&chains));
    for length in (0..60).chain([499, 250]) {
        let prefixes: Vec<_> = chains[..1 + length % 4].iter().map(|chain| &chain[..length]).collect();
        assert_eq!(format!("{:?}", mixing(&prefixes)), format!("{:?}", summarize(&prefixes).mixing()));
    }
    assert_eq!(format!("{:?}", summarize(&slices(&chains))), format!("{first:?}"));
}
