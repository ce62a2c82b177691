//! Reasons to read a study's rankings with care.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::{Metric, Ranking, Row};
use crate::formats::names::listed;
use crate::measure::Measures;
use crate::measure::Obstacle;
use crate::sampler::Clock;
use crate::store::{Manifest, Record, Results};
use crate::support::text::counted;
use crate::verdict::{Basis, Unchecked};

/// Below this many CPU seconds a run's time is mostly cold caches and the clock's own cost.
pub const SHORTEST_TIMED: f64 = 1e-3;
/// Programs report their own times in milliseconds.
const SHORTEST_REPORTED: f64 = 0.02;
const MOST_NOTES: usize = 20;
/// A minor note counts the settings whose labels are longer than this together.
const LONGEST_LIST: usize = 32;

pub fn cautions(results: &Results, rankings: &[Ranking], by: Metric) -> Vec<String> {
    let rows = Vec::from_iter(rankings.iter().flat_map(|ranking| &ranking.settings));
    let mut cautions = unchecked(&rows);
    cautions.extend(about_settings(results, &rows, by));
    let mut notes = IndexMap::<&String, IndexSet<&String>>::new();
    for row in &rows {
        measures(results, row)
            .flat_map(|own| &own.notes)
            .for_each(|note| _ = notes.entry(note).or_default().insert(&row.setting));
    }
    let say = |(note, settings): (&String, IndexSet<&String>)| format!("{}: {note}", listed(&Vec::from_iter(settings)));
    cautions.extend(notes.into_iter().take(MOST_NOTES).map(say));
    if by.is_timed() {
        cautions.extend(mixed_engines(&results.manifest, rankings));
        cautions.extend(mixed_times(results, rankings));
    }
    if rows.iter().any(|row| row.rank.is_some() && row.replicates == 1) {
        cautions.push("With one replicate there is no interval, and a lead may be chance; raise `replicates`.".into());
    }
    cautions.extend(unfinished(results));
    cautions
}

fn records<'a>(results: &'a Results, row: &Row) -> impl Iterator<Item = &'a Record> + use<'a> {
    results.replicates(&results.manifest.pairs[row.pair]).map(|saved| &saved.record)
}

fn measures<'a>(results: &'a Results, row: &Row) -> impl Iterator<Item = &'a Measures> + use<'a> {
    records(results, row).filter_map(|record| record.outcome.as_ref().ok())
}

/// Each check that could not be made of a setting that is still in the race, said once.
fn unchecked(rows: &[&Row]) -> Vec<String> {
    let mut gaps: IndexMap<String, [IndexSet<&String>; 2]> = IndexMap::new();
    for row in rows {
        let matters =
            |gap: &&Unchecked| row.is_sound() || matches!(gap, Unchecked::Score(Obstacle::WrongGradient(_), _));
        for gap in row.standing.unchecked.iter().filter(matters) {
            let [settings, models] = gaps.entry(gap.to_string()).or_default();
            settings.insert(&row.setting);
            models.insert(&row.model);
        }
    }
    let say = |(gap, names): (String, [IndexSet<&String>; 2])| {
        let [settings, models] = names.map(|names| listed(&Vec::from_iter(names)));
        format!("For {settings} on {models}, {gap}.")
    };
    gaps.into_iter().take(MOST_NOTES).map(say).collect()
}

fn about_settings(results: &Results, rows: &[&Row], by: Metric) -> Vec<String> {
    let labels = |must_name: bool, wanted: &dyn Fn(&Row) -> bool| {
        let labels: IndexSet<_> = rows.iter().filter(|row| wanted(row)).map(|row| &row.setting).collect();
        let is_long = labels.len() > 1 && labels.iter().map(|label| label.len()).sum::<usize>() > LONGEST_LIST;
        (!labels.is_empty()).then(|| {
            if is_long && !must_name { counted(labels.len(), "setting") } else { listed(&Vec::from_iter(labels)) }
        })
    };
    let those = |wanted: &dyn Fn(&Row) -> bool| labels(true, wanted);
    let shortest = |row: &Row| if row.clock == Some(Clock::Reported) { SHORTEST_REPORTED } else { SHORTEST_TIMED };
    let has_waited = |own: &Measures| own.chain_wall_seconds.timed() > 2.0 * own.cpu_seconds.timed() + 0.05;
    let is_baseline = |row: &Row| Some(results.manifest.pairs[row.pair].setting) == results.manifest.baseline;
    let cautions = [
        those(&|row| row.rank.is_some() && row.process_seconds.is_some() && !row.checked.contains(&Basis::Divergences))
            .map(|labels| format!("No divergences are reported by {labels}, so they are unchecked.")),
        labels(false, &|row| by.is_timed() && row.rank.is_some() && row.cpu_seconds < shortest(row))
            .map(|labels| format!("Runs of {labels} are too short to time well; raise `draws`.")),
        labels(false, &|row| by.is_timed() && measures(results, row).any(has_waited)).map(|labels| {
            format!("Wall time far exceeds CPU time for {labels}: the machine was busy, or the sampler waits.")
        }),
        those(&|row| row.clock == Some(Clock::Reported))
            .map(|labels| format!("The clock for {labels} is the program's own report, without its start-up.")),
        those(&|row| row.clock == Some(Clock::Process))
            .map(|labels| format!("The clock for {labels} is the CPU time of the whole process, start-up included.")),
        labels(false, &|row| row.chance_alarms > 0)
            .map(|labels| format!("Some replicates of {labels} raised an alarm that the others do not bear out.")),
        those(&|row| is_baseline(row) && row.ratio.is_none()).map(|label| {
            format!("The baseline, {label}, fails or has no measure on some model, so ratios there refer to the first.")
        }),
    ];
    cautions.into_iter().flatten().collect()
}

/// The rankings in which one engine computes a Stan program's density for some settings, and another for others.
fn mixed_engines(manifest: &Manifest, rankings: &[Ranking]) -> Vec<String> {
    let engine = |row: &Row| {
        let pair = &manifest.pairs[row.pair];
        let own = manifest.models[pair.model].description.engine.as_deref()?.split(' ').next()?;
        Some(if manifest.settings[pair.setting].sampler["kind"] == "cmdstan" { "CmdStan" } else { own })
    };
    let is_mixed = |ranking: &&Ranking| {
        BTreeSet::from_iter(ranking.settings.iter().filter(|row| row.efficiency.is_some()).filter_map(engine)).len() > 1
    };
    let models = Vec::from_iter(rankings.iter().filter(is_mixed).map(|ranking| &ranking.model));
    let caution = format!(
        "The ranking for {} mixes engines, stanli and CmdStan, so its times compare those as well as the samplers; \
         --by gradient, or one `engine` for all, compares the samplers alone.",
        listed(&models)
    );
    Vec::from_iter((!models.is_empty()).then_some(caution))
}

/// The rankings whose times were not all taken alike, by what differs.
fn mixed_times(results: &Results, rankings: &[Ranking]) -> Vec<String> {
    let mut mixes: IndexMap<String, Vec<&String>> = IndexMap::new();
    for ranking in rankings {
        let ranked = ranking.settings.iter().filter(|row| row.rank.is_some());
        let records = Vec::from_iter(ranked.flat_map(|row| records(results, row)));
        fn distinct<'a, T: Ord>(records: &[&'a Record], key: fn(&'a Record) -> T) -> usize {
            BTreeSet::from_iter(records.iter().map(|record| key(record))).len()
        }
        let counts = [
            (distinct(&records, |record| (&record.host.cpu, &record.host.simd)), "machine"),
            (distinct(&records, |record| &record.host.build), "build"),
            (distinct(&records, |record| record.host.threads), "thread count"),
            (distinct(&records, |record| record.sitting.map(f64::to_bits)), "sitting"),
        ];
        let mixed = Vec::from_iter(
            counts.into_iter().filter(|(count, _)| *count > 1).map(|(count, what)| counted(count, what)),
        );
        if !mixed.is_empty() {
            mixes.entry(mixed.join(" and ")).or_default().push(&ranking.model);
        }
    }
    let say = |(mix, models): (String, Vec<&String>)| {
        format!("The ranking for {} mixes times from {mix}; --fresh measures all again.", listed(&models))
    };
    mixes.into_iter().take(MOST_NOTES).map(say).collect()
}

fn unfinished(results: &Results) -> Option<String> {
    let (pair, replicate) = results.missing().next()?;
    let (model, setting) = (&results.manifest.models[pair.model].label, &results.manifest.settings[pair.setting].label);
    Some(format!(
        "The study is unfinished, with {} missing, such as replicate {replicate} of `{setting}` on `{model}`; run it again to finish.",
        counted(results.missing().count(), "run")
    ))
}
