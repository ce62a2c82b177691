//! Reasons to read a study's rankings with care.

use std::collections::BTreeSet;

use super::{Metric, Ranking, Row};
use crate::formats::names::listed;
use crate::sampler::Clock;
use crate::store::{Measures, Results};
use crate::support::text::counted;

/// Below this many CPU seconds a run's time is mostly cold caches and the clock's own cost.
pub const SHORTEST_TIMED: f64 = 1e-3;
/// Programs report their own times in milliseconds.
const SHORTEST_REPORTED: f64 = 0.02;

pub fn cautions(results: &Results, rankings: &[Ranking], by: Metric) -> Vec<String> {
    let mut cautions = Vec::new();
    let pairs = &results.manifest.pairs;
    let rows = || rankings.iter().flat_map(|ranking| &ranking.settings);
    let saved = |row: &Row| results.replicates(&pairs[row.pair]);
    let measures = |row: &Row| saved(row).filter_map(|saved| saved.record.measures.as_ref());
    let mut about = |wanted: &dyn Fn(&Row) -> bool, text: &str| {
        let labels: indexmap::IndexSet<_> = rows().filter(|row| wanted(row)).map(|row| &row.setting).collect();
        if !labels.is_empty() {
            cautions.push(text.replace("{}", &listed(&Vec::from_iter(labels))));
        }
    };
    if by.is_timed() {
        let shortest = |row: &Row| if row.clock == Some(Clock::Reported) { SHORTEST_REPORTED } else { SHORTEST_TIMED };
        about(
            &|row| row.rank.is_some() && row.cpu_seconds < shortest(row),
            "Runs of {} are too short to time well; raise `draws`.",
        );
        let has_waited =
            |measures: &Measures| measures.chain_wall_seconds.timed() > 2.0 * measures.cpu_seconds.timed() + 0.05;
        about(
            &|row| measures(row).any(has_waited),
            "Wall time far exceeds CPU time for {}: the machine was busy, or the sampler waits.",
        );
    }
    about(
        &|row| row.clock == Some(Clock::Reported),
        "The clock for {} is the program's own report, without its start-up.",
    );
    about(
        &|row| row.clock == Some(Clock::Process),
        "The clock for {} is the CPU time of the whole process, start-up included.",
    );
    about(&|row| row.chance_alarms > 0, "Some replicates of {} raised an alarm, but no more than chance gives.");
    let is_unusable_baseline =
        |row: &Row| Some(pairs[row.pair].setting) == results.manifest.baseline && row.ratio.is_none();
    about(
        &is_unusable_baseline,
        "The baseline, {}, fails or has no measure on some model, so ratios there refer to the first.",
    );
    let notes: BTreeSet<_> = rows()
        .flat_map(|row| measures(row).flat_map(|measures| &measures.notes).map(move |note| (&row.setting, note)))
        .collect();
    cautions.extend(notes.into_iter().take(20).map(|(setting, note)| format!("`{setting}`: {note}")));

    for ranking in rankings.iter().filter(|_| by.is_timed()) {
        let hosts =
            || ranking.settings.iter().filter(|row| row.rank.is_some()).flat_map(saved).map(|saved| &saved.record.host);
        let machines = hosts().map(|host| (&host.cpu, &host.simd)).collect::<BTreeSet<_>>().len();
        let builds = hosts().map(|host| &host.build).collect::<BTreeSet<_>>().len();
        if machines > 1 || builds > 1 {
            let (machines, builds) = (counted(machines, "machine"), counted(builds, "build"));
            cautions.push(format!(
                "The ranking for `{}` mixes times from {machines} and {builds}; --fresh measures all again.",
                ranking.model
            ));
        }
    }
    if rows().any(|row| row.rank.is_some() && row.replicates == 1) {
        cautions.push("With one replicate there is no interval, and a lead may be chance; raise `replicates`.".into());
    }
    let missing: Vec<_> = results.missing().collect();
    if let Some((pair, replicate)) = missing.first() {
        let (model, setting) =
            (&results.manifest.models[pair.model].label, &results.manifest.settings[pair.setting].label);
        cautions.push(format!(
            "The study is unfinished, with {} missing, such as replicate {replicate} of `{setting}` on `{model}`; run it again to finish.",
            counted(missing.len(), "run")
        ));
    }
    cautions
}
