//! Times diagnostics and files of draws on one thread. benches/peers/diagnostics.py sets ArviZ beside them.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use mcmcbench::diagnostics::{mixing, summarize};
use mcmcbench::draws::{Columns, Draws};
use mcmcbench::formats::table::DataTable;
use mcmcbench::formats::{DrawsFormat, draws_paths, read_draws, write_draws};
use mcmcbench::random::{Random, Seed};

/// Stationary AR(1) chains that move with probability `moving`.
fn simulate(chains: usize, length: usize, variables: usize, correlation: f64, moving: f64, rounded: bool) -> Draws {
    let chain = |index| {
        let (mut random, mut columns) = (Random::new(Seed::new(1), index), Columns::zeros(variables, length));
        for column in columns.iter_mut() {
            let mut state = random.normal();
            for draw in column {
                if random.uniform() < moving {
                    state = correlation * state + (1.0 - correlation * correlation).sqrt() * random.normal();
                }
                *draw = if rounded { (2.0 * state).round() } else { state };
            }
        }
        columns
    };
    Draws::new((0..variables).map(|index| index.to_string()).collect(), (0..chains).map(chain).collect())
}

fn summaries(chains: &[&[f64]]) {
    black_box(summarize(chains));
}

fn halvings(chains: &[&[f64]]) {
    for length in (1..).map(|power| chains[0].len() >> power).take_while(|&length| length >= 25) {
        black_box(mixing(&chains.iter().map(|chain| &chain[..length]).collect::<Vec<_>>()));
    }
}

/// A million rows of 20 columns, with floats of full precision.
fn files(criterion: &mut Criterion) {
    let (folder, mut group) = (tempfile::tempdir().unwrap(), criterion.benchmark_group("files"));
    let draws = LazyLock::new(|| simulate(4, 250_000, 18, 0.5, 1.0, false));
    let write = |format| {
        write_draws(format, folder.path(), "draws", &draws, None, &[], &[]).unwrap();
        draws_paths(format, folder.path(), "draws", 4)
    };
    for format in [DrawsFormat::Csv, DrawsFormat::Parquet] {
        let paths = LazyLock::new(|| write(format));
        let jobs: [(&str, &dyn Fn()); 3] = [
            ("write", &|| drop(write(format))),
            ("read", &|| drop(read_draws(&paths).unwrap())),
            ("table", &|| drop(DataTable::read(&paths[0]).unwrap())),
        ];
        for (name, job) in jobs.into_iter().filter(|(name, _)| *name != "table" || format == DrawsFormat::Csv) {
            group.sampling_mode(SamplingMode::Flat).bench_function(format!("{name}_{format:?}"), |bencher| {
                LazyLock::force(&paths);
                bencher.iter(job);
            });
        }
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(1001)
        .warm_up_time(Duration::from_millis(50))
        .measurement_time(Duration::from_millis(400))
        .configure_from_args();
    files(&mut criterion);
    let cases = [
        ("long", (4, 100_000, 4), 0.5, 1.0),
        ("wide", (4, 1000, 1000), 0.5, 1.0),
        ("ties", (4, 100_000, 4), 0.5, 0.2),
        ("slow", (4, 100_000, 4), 0.999, 1.0),
        ("discrete", (4, 100_000, 4), 0.5, 1.0),
        ("tenth_as_long", (4, 10_000, 4), 0.5, 1.0),
        ("ten_times_longer", (4, 1_000_000, 4), 0.5, 1.0),
        ("ten_times_wider", (4, 1000, 10_000), 0.5, 1.0),
        ("wide_ties", (4, 1000, 1000), 0.5, 0.25),
        ("many_chains", (10_000, 10, 4), 0.5, 1.0),
    ];
    for (name, work) in [("summarize", summaries as fn(&[&[f64]])), ("halvings", halvings)] {
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for (case, (chains, length, variables), correlation, moving) in
            &cases[..if name == "halvings" { 2 } else { cases.len() }]
        {
            let draws =
                LazyLock::new(|| simulate(*chains, *length, *variables, *correlation, *moving, *case == "discrete"));
            group.bench_function(*case, |bencher| {
                let draws = &*draws;
                let all = || (0..*variables).for_each(|index| work(&draws.variable(index)));
                // A new thread starts without cached tables and plans, as a new process does.
                bencher.iter(|| std::thread::scope(|scope| scope.spawn(all).join().unwrap()));
            });
        }
    }
}
