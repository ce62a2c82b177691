//! A study's rankings as Markdown for a pull request.

use super::paper::{self, Cell};
use super::phrases::{length, troubles};
use crate::ranking::{Comparison, Metric, Ranking, Row};
use crate::store::Manifest;
use crate::support::text::{UNDEFINED, amount, clipped, counted, duration, fixed, printable, with_interval};

/// These keep a comment readable; the rest is counted.
const MOST_MODELS: usize = 10;
const MOST_ROWS: usize = 20;
const MOST_TROUBLES: usize = 5;

/// Each model's conclusion, table and troubles, in GitHub's dialect.
pub fn comparison(manifest: &Manifest, comparison: &Comparison) -> String {
    let mut blocks = vec![format!("## {}", escaped(&manifest.name))];
    if comparison.rankings.len() > 1 {
        blocks.extend([models_by_settings(manifest, comparison), format!("{}.", paper::caption(comparison))]);
    }
    blocks.extend(comparison.rankings.iter().take(MOST_MODELS).flat_map(|ranking| section(ranking, comparison.by)));
    blocks.extend(left_out(comparison.rankings.len(), MOST_MODELS, "more model"));
    blocks.extend(comparison.cautions.iter().map(|caution| format!("> Note: {}", escaped(caution))));
    blocks.join("\n\n") + "\n"
}

fn models_by_settings(manifest: &Manifest, comparison: &Comparison) -> String {
    let written = |cell: Cell| match cell {
        Cell::Name(name) => escaped(name),
        Cell::Text(text) => text,
        Cell::Leader(text) => format!("**{text}**"),
        Cell::Warned(text) => format!("{text} †"),
    };
    let table = paper::table(manifest, comparison);
    let rule = format!("|:--|{}", "--:|".repeat(table[0].len() - 1));
    let line = |row: Vec<Cell>| format!("| {} |", Vec::from_iter(row.into_iter().map(written)).join(" | "));
    let mut lines = Vec::from_iter(table.into_iter().map(line));
    lines.insert(1, rule);
    lines.join("\n")
}

fn section(ranking: &Ranking, by: Metric) -> Vec<String> {
    let header = format!(
        "| Rank | Setting | Verdict | {} | Ratio (95%) | R-hat | ESS | Draws | Accept | CPU time |\n\
         |--:|:--|:--|--:|--:|--:|--:|--:|--:|--:|",
        by.title()
    );
    let table = [header].into_iter().chain(ranking.settings.iter().take(MOST_ROWS).map(line));
    let mut blocks = vec![
        format!("### {}", escaped(&ranking.model)),
        format!("**Result:** {}", escaped(&ranking.conclusion)),
        Vec::from_iter(table).join("\n"),
    ];
    blocks.extend(left_out(ranking.settings.len(), MOST_ROWS, "more setting"));
    blocks.extend(ranking.ratio_to.iter().map(|anchor| format!("Ratios are to {}.", escaped(anchor))));
    let trouble = |rows: &Vec<&Row>| {
        let others = if rows.len() > 1 { format!(" and {}", counted(rows.len() - 1, "other")) } else { String::new() };
        let (setting, reasons) = (escaped(&rows[0].setting), escaped(&rows[0].reasons.join("; ")));
        format!("- **{}**, {setting}{others}: {reasons}.", rows[0].words())
    };
    let troubles = troubles(ranking);
    blocks.extend(troubles.iter().take(MOST_TROUBLES).map(trouble).reduce(|list, item| list + "\n" + &item));
    blocks.extend(left_out(troubles.len(), MOST_TROUBLES, "more reason"));
    blocks
}

fn line(row: &Row) -> String {
    let cells = [
        row.rank.map_or(UNDEFINED.into(), |rank| rank.to_string()),
        escaped(&row.setting) + if row.control { " (control)" } else { "" },
        row.words(),
        amount(row.efficiency.unwrap_or(f64::NAN)),
        row.ratio.map_or(UNDEFINED.into(), |ratio| with_interval(ratio, row.ratio_interval)),
        fixed(row.rhat, 3),
        amount(row.min_ess),
        length(row),
        fixed(row.acceptance(), 3),
        duration(row.cpu_seconds),
    ];
    format!("| {} |", cells.join(" | "))
}

fn left_out(all: usize, most: usize, noun: &str) -> Option<String> {
    (all > most).then(|| format!("… and {} in summary.json.", counted(all - most, noun)))
}

/// `text` in a form that makes no markup, link or mention. It must not start a line.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for c in clipped(&printable(text), 1000).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => escaped.extend(['\\', c]),
            // GitHub finds mentions, issues and addresses after it has undone escapes. A word joiner is invisible.
            '@' | '#' => escaped += &format!("{c}&#8288;"),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", ":&#8288;//").replace("www.", "www&#8288;.")
}
