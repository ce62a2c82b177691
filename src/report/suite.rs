//! Many posteriors as text for a terminal: the settings over all of them, and then a line for each.

use console::style;
use indexmap::{IndexMap, IndexSet};

use super::table::{ALWAYS, Column, SPARE, Table, paragraph};
use crate::ranking::{Comparison, Overall, Ranking};
use crate::store::{Manifest, ModelInfo};
use crate::support::text::{UNDEFINED, amount, clipped, counted, listed, with_interval};
use crate::verdict::Verdict;

/// From this many posteriors on, nobody reads a section for each.
const FEWEST_POSTERIORS: usize = 8;
/// More than these are counted and left to the files.
const MOST_ROWS: usize = 40;
const MOST_NOTES: usize = 8;
/// The length of the bar of a setting that is first on every posterior.
const BAR: usize = 16;

/// Whether the study is shown by setting, and not by posterior.
pub fn is_suite(comparison: &Comparison) -> bool {
    comparison.rankings.len() >= FEWEST_POSTERIORS && !comparison.overall.is_empty()
}

/// " on " and the engines of those `models` that have one, or nothing.
pub fn on_engines<'a>(models: impl Iterator<Item = &'a ModelInfo>) -> String {
    let engines = IndexSet::<&str>::from_iter(models.filter_map(|model| model.description.engine.as_deref()));
    if engines.is_empty() { String::new() } else { format!(" on {}", Vec::from_iter(engines).join(" and ")) }
}

/// The sections of a suite, in lines of at most `width` columns.
pub fn sections(manifest: &Manifest, comparison: &Comparison, width: usize) -> Vec<String> {
    let models = counted(comparison.rankings.len(), "model") + &on_engines(manifest.models.iter());
    let title = format!("{models} ({} relative to each model's first, where ranked)", comparison.by.title());
    vec![overall(&title, &comparison.overall, width), by_model(comparison, width) + &notes(manifest, comparison, width)]
}

/// The table of `settings` over all posteriors, with a bar for each.
pub fn overall(title: &str, settings: &[Overall], width: usize) -> String {
    let counts = [("wins", 2), ("ties", 1), ("pass", 5), ("warn", 4), ("fail", 6), ("absent", SPARE)];
    let columns = [Column::names("setting"), Column::values("geometric mean (95%)", ALWAYS), Column::values("", SPARE)];
    let mut table = Table::new(
        columns.into_iter().chain(counts.map(|(title, priority)| Column::values(title, priority))).collect(),
    );
    for setting in settings.iter().take(MOST_ROWS) {
        let counts = [setting.wins, setting.ties, setting.passes, setting.warnings, setting.failures, setting.absent];
        let cells = [
            setting.setting.clone(),
            setting.geometric_mean.map_or(UNDEFINED.into(), |mean| with_interval(mean, setting.interval)),
            format!("{:BAR$}", setting.geometric_mean.map(bar).unwrap_or_default()),
        ];
        table.push(
            cells.into_iter().chain(counts.map(|count| count.to_string())).collect(),
            if setting.failures > 0 { Verdict::Fail } else { Verdict::Pass },
        );
    }
    let title = style(paragraph("", title, width)).bold();
    format!("{title}{}{}", table.render(width), left_out(settings.len(), MOST_ROWS, "more setting"))
}

/// A `share` of the whole bar, to an eighth of a column. A setting with warnings can be faster than the first.
fn bar(share: f64) -> String {
    let eighths = ((share * (8 * BAR) as f64).round() as usize).clamp(1, 8 * BAR);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// A line for each posterior. If there is no room for all, those with the worst first settings are shown.
fn by_model(comparison: &Comparison, width: usize) -> String {
    let mut table = Table::new(vec![
        Column::names("model"),
        Column::names("first"),
        Column::values("verdict", ALWAYS),
        Column::values(comparison.by.title(), 2),
        Column::values("failing", 1),
    ]);
    let mut rankings = Vec::from_iter(comparison.rankings.iter().filter(|ranking| !ranking.settings.is_empty()));
    if rankings.len() > MOST_ROWS {
        rankings.sort_by_key(|ranking| std::cmp::Reverse(ranking.settings[0].verdict));
    }
    for Ranking { model, settings, leaders, .. } in rankings.iter().take(MOST_ROWS) {
        let first = &settings[0];
        let ties = if leaders.len() > 1 { format!(" (+{} tied)", leaders.len() - 1) } else { String::new() };
        let failing = settings.iter().filter(|row| row.verdict == Some(Verdict::Fail)).count();
        let cells = vec![
            model.clone(),
            first.rank.map_or(UNDEFINED.into(), |_| format!("{}{ties}", first.setting)),
            first.words(),
            amount(first.efficiency.unwrap_or(f64::NAN)),
            format!("{failing} of {}", settings.len()),
        ];
        table.push(cells, first.verdict.unwrap_or(Verdict::Pass));
    }
    table.render(width) + &left_out(rankings.len(), MOST_ROWS, "more model")
}

/// The errors, and what the models say of themselves, each thing once.
fn notes(manifest: &Manifest, comparison: &Comparison, width: usize) -> String {
    let errors = comparison.rows().filter(|row| row.word() == "error");
    let errors = errors.filter_map(|row| Some((row.advice.as_ref().or(row.reasons.first())?, &row.model)));
    let said = manifest.models.iter().flat_map(|model| model.description.notes.iter().map(|note| (note, &model.label)));
    let mut notes = IndexMap::<&String, IndexSet<&String>>::new();
    errors.chain(said).for_each(|(note, model)| _ = notes.entry(note).or_default().insert(model));
    let line = |(note, models): (&&String, &IndexSet<&String>)| {
        let note = Vec::from_iter(clipped(note, 400).split_whitespace().map(String::from)).join(" ");
        paragraph("- ", &format!("{}: {note}", listed(&Vec::from_iter(models))), width)
    };
    let lines = String::from_iter(notes.iter().take(MOST_NOTES).map(line));
    lines
        + &left_out(notes.len(), MOST_NOTES, "more note")
        + &paragraph("", "Each model's ranking and reasons are in the report.", width)
}

fn left_out(all: usize, most: usize, noun: &str) -> String {
    if all > most { format!("… and {} in summary.json\n", counted(all - most, noun)) } else { String::new() }
}
