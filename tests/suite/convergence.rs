//! The convergence checks raise few false alarms, and miss no clear fault.

use mcmcbench::diagnostics::{Hamiltonian, summarize};
use mcmcbench::draws::{Columns, Draws};
use mcmcbench::random::{Random, Seed};
use mcmcbench::verdict::{self, Check, Finding, Verdict};

/// Normal, skewed, heavy-tailed and discrete variables, from a standard normal one.
const SHAPES: [fn(f64) -> f64; 6] =
    [|z| z, |z| (2.0 * z).exp(), |z| z.recip(), |z| z.round(), |z| f64::from(z > 0.0), |z| f64::from(z > 2.3)];

/// Draws whose columns are filled by `fill(random, chain, variable, column)`.
fn simulate(
    seed: usize,
    [chains, length, variables]: [usize; 3],
    fill: impl Fn(&mut Random, usize, usize, &mut [f64]),
) -> Draws {
    let mut random = Random::new(Seed::new(seed as u64), 0);
    let chain = |chain| {
        let mut columns = Columns::zeros(variables, length);
        columns.iter_mut().enumerate().for_each(|(variable, column)| fill(&mut random, chain, variable, column));
        columns
    };
    Draws::new((0..variables).map(|index| format!("x[{index}]")).collect(), (0..chains).map(chain).collect())
}

fn autoregress(random: &mut Random, correlation: f64, column: &mut [f64]) {
    random.fill_normal(column);
    for index in 1..column.len() {
        column[index] = correlation * column[index - 1] + (1.0 - correlation * correlation).sqrt() * column[index];
    }
}

/// Metropolis on a standard normal.
fn walk(random: &mut Random, step: f64, column: &mut [f64]) {
    let mut state = random.normal();
    for draw in column {
        let proposal = state + step * random.normal();
        if proposal * proposal - state * state < 2.0 * random.exponential() {
            state = proposal;
        }
        *draw = state;
    }
}

fn judge(draws: &Draws, superchains: Option<usize>) -> Vec<Finding> {
    let summaries: Vec<_> = (0..draws.names().len()).map(|variable| summarize(&draws.variable(variable))).collect();
    verdict::convergence(draws, &summaries, superchains)
}

/// Asserts that stationary chains fail at most 0.3% of the time and warn at most 2%.
fn assert_calibrated(runs: usize, size: [usize; 3], correlation: f64, superchains: Option<usize>) {
    let verdict = |seed: usize| {
        let draws = simulate(seed, size, |random, _, variable, column| {
            autoregress(random, correlation, column);
            column.iter_mut().for_each(|draw| *draw = SHAPES[(seed + variable) % SHAPES.len()](*draw));
        });
        let is_constant = |finding: &Finding| finding.reason().starts_with("nothing moves");
        // In a small sample, a rare event may truly never happen.
        Verdict::of(&judge(&draws, superchains).into_iter().filter(|finding| !is_constant(finding)).collect::<Vec<_>>())
    };
    let verdicts: Vec<_> = (0..runs).map(verdict).collect();
    for (verdict, share) in [(Verdict::Fail, 0.003), (Verdict::Warn, 0.02)] {
        let count = verdicts.iter().filter(|&&other| other == verdict).count();
        assert!(count as f64 <= share * runs as f64, "{size:?}: {verdict:?} in {count} of {runs} runs");
    }
}

#[test]
fn independent_draws_pass_at_any_number_of_variables() {
    for (runs, variables) in [(2000, 1), (200, 10), (20, 100), (1, 10_000)] {
        assert_calibrated(runs, [4, 1000, variables], 0.0, None);
    }
    assert_calibrated(500, [32, 50, 3], 0.0, None);
}

#[test]
fn stationary_superchains_pass() {
    assert_calibrated(2000, [128, 1, 1], 0.0, Some(16));
    assert_calibrated(1000, [128, 10, 3], 0.9, Some(8));
    assert_calibrated(1000, [256, 5, 1], 0.5, Some(2));
    assert_calibrated(340, [128, 1, 60], 0.0, Some(4));
    assert_calibrated(1, [512, 4, 10_000], 0.5, Some(16));
}

#[test]
fn superchains_that_remember_their_start_fail() {
    let draws = simulate(1, [256, 5, 1], |random, chain, _, column| {
        autoregress(random, 0.9, column);
        column.iter_mut().for_each(|draw| *draw += (chain / 32 % 2) as f64);
    });
    let findings = judge(&draws, Some(8));
    assert_eq!((findings[0].check, findings[0].verdict), (Check::Rhat, Verdict::Fail));
}

#[test]
fn a_tuned_random_walk_is_not_stuck_and_does_not_fail() {
    for seed in 0..200 {
        let findings = judge(&simulate(seed, [4, 1000, 3], |random, _, _, column| walk(random, 5.0, column)), None);
        assert_ne!(Verdict::of(&findings), Verdict::Fail, "{findings:?}");
    }
    let short = simulate(1, [10_000, 10, 1], |random, _, _, column| walk(random, 5.0, column));
    assert_eq!(judge(&short, Some(10)), []);
}

#[test]
fn one_bad_variable_among_many_is_found() {
    type Fault = fn(&mut Random, usize, &mut [f64]);
    let faults: [(Check, Verdict, Fault); 6] = [
        (Check::Rhat, Verdict::Warn, |_, chain, x| x.iter_mut().for_each(|x| *x += 0.45 * f64::from(chain == 0))),
        (Check::Rhat, Verdict::Fail, |_, chain, x| x.iter_mut().for_each(|x| *x *= 1.0 + 3.0 * f64::from(chain == 0))),
        (Check::Ess, Verdict::Warn, |random, _, x| autoregress(random, 0.88, x)),
        (Check::Ess, Verdict::Fail, |random, _, x| autoregress(random, 0.99, x)),
        (Check::Stuck, Verdict::Fail, |_, chain, x| x.iter_mut().for_each(|x| *x = f64::from(chain != 2 && *x > 1.6))),
        (Check::NonFinite, Verdict::Fail, |_, chain, x| x[7] /= chain as f64),
    ];
    for (check, verdict, fault) in faults {
        let draws = simulate(1, [4, 1000, 200], |random, chain, variable, column| {
            random.fill_normal(column);
            match variable {
                0 => column.fill(3.0),
                77 => fault(random, chain, column),
                _ => {}
            }
        });
        let findings = judge(&draws, None);
        assert!(
            findings.iter().any(|found| (found.check, found.verdict) == (check, verdict)),
            "{check:?}: {findings:?}"
        );
        assert!(findings.iter().all(|found| found.reason().starts_with("`x[77]`:")), "{findings:?}");
    }
}

#[test]
fn chains_that_merge_on_a_shared_seed_fail() {
    let draws = simulate(1, [4, 1000, 1], |_, chain, _, column| {
        Random::new(Seed::new(9), chain % 3).fill_normal(column);
        column[0] = chain as f64;
    });
    assert!(judge(&draws, None)[0].reason().starts_with("chains 1 and 4 become identical"));
}

#[test]
fn trajectories_are_judged() {
    let judged = |divergent: usize, saturated: usize, correlation: f64| {
        let (mut energies, mut chain) = ([0.0; 1000], Hamiltonian::default());
        autoregress(&mut Random::new(Seed::new(1), 0), correlation, &mut energies);
        for (draw, &energy) in energies.iter().enumerate() {
            chain.record(draw, energy, Some(3), draw < divergent, draw < saturated);
        }
        verdict::hamiltonian(&[chain]).iter().map(|found| (found.check, found.verdict)).collect::<Vec<_>>()
    };
    assert_eq!(judged(0, 5, 0.5), []);
    assert_eq!(judged(1, 0, 0.5), [(Check::Divergences, Verdict::Warn)]);
    assert_eq!(judged(10, 0, 0.5), [(Check::Divergences, Verdict::Fail)]);
    assert_eq!(judged(0, 50, 0.95), [(Check::TreeDepth, Verdict::Warn), (Check::Energy, Verdict::Warn)]);
}
