//! A study's rankings as text for a terminal.

use std::collections::BTreeSet;

use console::style;
use indexmap::{IndexMap, IndexSet};

use super::suite::{self, on_engines};
use super::table::{ALWAYS, Column, Table, paragraph};
use crate::measure::{BurnIn, CrossSection};
use crate::ranking::{Comparison, Metric, Ranking, Row};
use crate::store::Manifest;
use crate::support::text::{UNDEFINED, amount, counted, duration, fixed, significant, with_interval};
use crate::verdict::{Basis, Verdict};

/// More rows than these are counted and left to the files.
const MOST_ROWS: usize = 40;
const MOST_MODELS: usize = 20;
const MOST_REASONS: usize = 8;

/// The whole comparison in lines of at most `width` columns.
pub fn comparison(manifest: &Manifest, comparison: &Comparison, width: usize) -> String {
    let mut sections = if suite::is_suite(comparison) {
        suite::sections(manifest, comparison, width)
    } else {
        let section = |ranking| model_section(manifest, ranking, comparison.by, width);
        let title = "All models (efficiency relative to each model's first, where ranked)";
        let overall = (!comparison.overall.is_empty()).then(|| suite::overall(title, &comparison.overall, width));
        let others = comparison.rankings.len().saturating_sub(MOST_MODELS);
        let others = (others > 0).then(|| format!("… and {} in summary.json\n", counted(others, "more model")));
        comparison.rankings.iter().take(MOST_MODELS).map(section).chain(others).chain(overall).collect()
    };
    if !comparison.cautions.is_empty() {
        sections.push(comparison.cautions.iter().map(|caution| paragraph("Note: ", caution, width)).collect());
    }
    sections.join("\n")
}

/// What the models of `ranking` are, and what its settings were checked by.
pub fn subtitle(manifest: &Manifest, ranking: &Ranking) -> String {
    let first = &manifest.models[ranking.models[0]];
    let what = if ranking.models.len() > 1 { counted(ranking.models.len(), "form") } else { first.kind.clone() };
    let what = what + &on_engines(ranking.models.iter().map(|&model| &manifest.models[model]));
    let bases = BTreeSet::from_iter(
        ranking.settings.iter().flat_map(|row| &row.checked).filter(|&&basis| basis > Basis::Divergences),
    );
    let checked = match &Vec::from_iter(bases.into_iter().map(|basis| basis.words()))[..] {
        [] => String::new(),
        [only] => format!(", checked by {only}"),
        [others @ .., last] => format!(", checked by {} and {last}", others.join(", ")),
    };
    format!("{what}, {}{checked}", counted(first.variables, "variable"))
}

/// What the models of `ranking` say of themselves, each thing once.
pub fn model_notes<'a>(manifest: &'a Manifest, ranking: &Ranking) -> IndexSet<&'a String> {
    ranking.models.iter().flat_map(|&model| &manifest.models[model].description.notes).collect()
}

fn model_section(manifest: &Manifest, ranking: &Ranking, by: Metric, width: usize) -> String {
    let title = format!("{} ({})", ranking.model, subtitle(manifest, ranking));
    let mut text = style(paragraph("", &title, width)).bold().to_string();
    text.extend(model_notes(manifest, ranking).into_iter().map(|note| paragraph("  ", note, width)));
    text += &table(ranking, by, width);
    text += &ratios(ranking, width);
    text += &format!("\n{}", style(paragraph("", &ranking.conclusion, width)).bold());
    text.extend(
        ranking
            .settings
            .first()
            .filter(|row| row.rank.is_some())
            .and_then(needs)
            .map(|needs| paragraph("", &needs, width)),
    );
    let burn_ins = ranking.settings.iter().filter_map(|row| Some(burn_in(&row.setting, row.burn_in.as_ref()?)));
    text.extend(burn_ins.take(MOST_REASONS).map(|line| paragraph("", &line, width)));
    text + &reasons(ranking, width)
}

fn table(ranking: &Ranking, by: Metric, width: usize) -> String {
    let mut table = Table::new(vec![
        Column::values("#", 4),
        Column::names("setting"),
        Column::values("verdict", ALWAYS),
        Column::values("R-hat", 8),
        Column::values("ESS", 7),
        Column::values("draws", 2),
        Column::values("accept", 3),
        Column::values("time", 6),
        Column::values(by.title(), ALWAYS),
    ]);
    for row in ranking.settings.iter().take(MOST_ROWS) {
        let cells = vec![
            row.rank.map_or(UNDEFINED.into(), |rank| rank.to_string()),
            if row.control { format!("{} (control)", row.setting) } else { row.setting.clone() },
            row.words(),
            fixed(row.rhat, if row.rhat < 10.0 { 3 } else { 0 }),
            amount(row.min_ess),
            length(row),
            fixed(row.acceptance_rate, 3),
            duration(row.cpu_seconds),
            amount(row.efficiency.unwrap_or(f64::NAN)),
        ];
        table.push(cells, row.verdict.unwrap_or(Verdict::Pass));
    }
    table.render(width) + &left_out(ranking.settings.len())
}

/// The ranked settings against the first or the baseline, with the other measures of efficiency.
fn ratios(ranking: &Ranking, width: usize) -> String {
    let rows: Vec<&Row> = ranking.settings.iter().filter(|row| row.rank.is_some()).take(MOST_ROWS).collect();
    let Some(anchor) = ranking.ratio_to.as_ref().filter(|anchor| rows.iter().any(|row| row.setting != **anchor)) else {
        return String::new();
    };
    let is_first = *anchor == rows[0].setting;
    let others =
        [Metric::SamplingTime, Metric::Density, Metric::Gradient].map(|metric| Column::values(metric.title(), 2));
    let ratio_title = if is_first { "ratio to #1 (95%)" } else { "ratio to baseline (95%)" };
    let columns = [Column::values("#", 4), Column::names("setting"), Column::values(ratio_title, ALWAYS)];
    let mut table = Table::new(columns.into_iter().chain(others).chain([Column::values("draws needed", 1)]).collect());
    for (rank, row) in (1..).zip(rows) {
        let tie = if rank > 1 && row.tied_with_winner == Some(true) { "tie with #1, " } else { "" };
        let ratio = row.ratio.map_or(UNDEFINED.into(), |ratio| with_interval(ratio, row.ratio_interval));
        let others = [
            row.ess_per_sampling_second,
            row.ess_per_density,
            row.ess_per_gradient,
            row.needed.map(|needed| needed.draws as f64),
        ];
        let cells = [rank.to_string(), row.setting.clone(), format!("{tie}{ratio}")];
        table.push(
            cells.into_iter().chain(others.map(|value| amount(value.unwrap_or(f64::NAN)))).collect(),
            row.verdict.unwrap_or(Verdict::Pass),
        );
    }
    format!("\n{}", table.render(width))
}

/// The draws that each chain of `row` keeps, and their thinning.
pub fn length(row: &Row) -> String {
    match row.thin {
        _ if row.verdict.is_none() => UNDEFINED.into(),
        1 => amount(row.draws as f64),
        thin => format!("{}×{thin}", amount(row.draws as f64)),
    }
}

fn left_out(rows: usize) -> String {
    if rows > MOST_ROWS {
        format!("… and {} in summary.json\n", counted(rows - MOST_ROWS, "more setting"))
    } else {
        String::new()
    }
}

/// What the first setting needs to converge, in a sentence.
pub fn needs(row: &Row) -> Option<String> {
    let (needed, variable) = (row.needed?, row.worst_variable.as_ref()?);
    let (draws, time) = (amount(needed.draws as f64), duration(needed.seconds));
    Some(format!("#1 needs about {draws} draws a chain ({time}) for R-hat 1.01 and ESS 400; `{variable}` is slowest."))
}

/// A setting's burn-in in a sentence or two.
pub fn burn_in(setting: &str, burn_in: &BurnIn) -> String {
    let verdict = match burn_in.iteration {
        Some(iteration) => {
            format!("is in equilibrium from iteration {iteration} (row {}, as the start is row 1)", iteration + 1)
        }
        None => "is not in equilibrium by the end of warm-up".into(),
    };
    let evidence = |CrossSection { iteration, variable, across_chains, posterior }: &CrossSection| {
        let [[mean, sd], [true_mean, true_sd]] =
            [across_chains, posterior].map(|pair| pair.map(|number| significant(number.0, 3)));
        format!(
            " At iteration {iteration}, `{variable}` is {mean} ± {sd} across chains, against {true_mean} ± {true_sd} in the posterior."
        )
    };
    format!("Burn-in: {setting} {verdict}.{}", burn_in.last_miss.as_ref().map(evidence).unwrap_or_default())
}

/// The settings that are out or have warnings, in groups with the same reasons.
pub fn troubles(ranking: &Ranking) -> Vec<Vec<&Row>> {
    let mut groups: IndexMap<_, Vec<&Row>> = IndexMap::new();
    for row in ranking.settings.iter().filter(|row| !row.reasons.is_empty()) {
        // Errors differ in their messages, which must not hide each other.
        let error = row.advice.as_ref().filter(|_| row.word() == "error");
        groups.entry((row.word(), &row.reasons, error)).or_default().push(row);
    }
    groups.into_values().collect()
}

/// A line for each of the [`troubles`].
fn reasons(ranking: &Ranking, width: usize) -> String {
    let (groups, mut text) = (troubles(ranking), String::new());
    for rows in groups.iter().take(MOST_REASONS) {
        let others = match rows.len() - 1 {
            0 => String::new(),
            1 => format!(" (like {})", rows[1].setting),
            more => format!(" (like {more} others)"),
        };
        let verb = match rows[0].word() {
            "warn" => "has a warning",
            "n/a" => "does not apply",
            "pass" | "missing" => "is not ranked",
            _ => "is out",
        };
        text +=
            &paragraph("- ", &format!("{}{others} {verb}: {}.", rows[0].setting, rows[0].reasons.join("; ")), width);
        text.extend(rows[0].advice.iter().flat_map(|advice| advice.lines()).map(|line| paragraph("    ", line, width)));
    }
    if groups.len() > MOST_REASONS {
        text += "- More reasons are in summary.json and runs.csv.\n";
    }
    text
}
