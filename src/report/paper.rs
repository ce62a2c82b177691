//! A table of models by settings, as a paper has it.

use indexmap::IndexSet;

use crate::ranking::{Comparison, Ranking};
use crate::store::Manifest;
use crate::support::text::{UNDEFINED, amount, clipped, printable, significant};
use crate::verdict::Verdict;

/// No page is wider or longer. `rankings.csv` has all.
const MOST_SETTINGS: usize = 12;
const MOST_MODELS: usize = 200;

pub enum Cell<'a> {
    /// A user's name for something.
    Name(&'a str),
    Text(String),
    Leader(String),
    Warned(String),
}

/// The indices of the settings, the best first.
fn settings(manifest: &Manifest, comparison: &Comparison) -> IndexSet<usize> {
    let index = |label: &String| manifest.settings.iter().position(|setting| setting.label == *label);
    let overall = comparison.overall.iter().take(MOST_SETTINGS + 1).filter_map(|overall| index(&overall.setting));
    overall.chain(comparison.rows().filter(|row| !row.control).map(|row| manifest.pairs[row.pair].setting)).collect()
}

/// The header, a row for each posterior and, for several, one of geometric means.
pub fn table<'a>(manifest: &'a Manifest, comparison: &'a Comparison) -> Vec<Vec<Cell<'a>>> {
    let settings = Vec::from_iter(settings(manifest, comparison).into_iter().take(MOST_SETTINGS));
    let cell = |ranking: &Ranking, setting: usize| {
        // Of several forms, the best comes first.
        let row = ranking.settings.iter().find(|row| manifest.pairs[row.pair].setting == setting);
        let Some(row) = row.filter(|row| row.verdict.is_some()) else { return Cell::Text(UNDEFINED.into()) };
        match row.efficiency.filter(|_| row.rank.is_some()).map(amount) {
            Some(text) if ranking.winner.is_some() && row.tied_with_winner == Some(true) => Cell::Leader(text),
            Some(text) if row.verdict == Some(Verdict::Pass) => Cell::Text(text),
            Some(text) => Cell::Warned(text),
            None => Cell::Text(row.cause.map_or(UNDEFINED, |cause| cause.word()).into()),
        }
    };
    let line = |first: Cell<'a>, cell: &dyn Fn(usize) -> Cell<'a>| {
        Vec::from_iter([first].into_iter().chain(settings.iter().map(|&setting| cell(setting))))
    };
    let mut table = vec![line(Cell::Text("Model".into()), &|setting| Cell::Name(&manifest.settings[setting].label))];
    let rankings = comparison.rankings.iter().take(MOST_MODELS);
    table.extend(rankings.map(|ranking| line(Cell::Name(&ranking.model), &|setting| cell(ranking, setting))));
    let mean = |setting: usize| {
        let overall = comparison.overall.iter().find(|overall| overall.setting == manifest.settings[setting].label);
        Cell::Text(
            overall.and_then(|overall| overall.geometric_mean).map_or(UNDEFINED.into(), |mean| significant(mean, 2)),
        )
    };
    table.extend((!comparison.overall.is_empty()).then(|| line(Cell::Text("Relative to the first".into()), &mean)));
    table
}

pub fn caption(comparison: &Comparison) -> String {
    let is_cut = comparison.rankings.len() > MOST_MODELS
        || comparison.overall.len().max(comparison.rankings.first().map_or(0, |only| only.settings.len()))
            > MOST_SETTINGS;
    format!(
        "The least {}. Leaders are bold, † marks a warning, and a word says why a setting is out{}{}",
        comparison.by.name(),
        if comparison.overall.is_empty() {
            ""
        } else {
            ". The last row is a geometric mean over the models on which it is ranked"
        },
        if is_cut {
            format!(". Only the best {MOST_SETTINGS} settings and {MOST_MODELS} models are shown")
        } else {
            String::new()
        },
    )
}

/// The table in LaTeX, with the `booktabs` package.
pub fn latex(manifest: &Manifest, comparison: &Comparison) -> String {
    let written = |cell: Cell| match cell {
        Cell::Name(name) => format!("{{{}}}", escaped(name)),
        Cell::Text(text) => escaped(&text),
        Cell::Leader(text) => format!("\\textbf{{{text}}}"),
        Cell::Warned(text) => format!("{text}\\dag"),
    };
    let table = table(manifest, comparison);
    let columns = "r".repeat(table[0].len() - 1);
    let line = |row: Vec<Cell>| Vec::from_iter(row.into_iter().map(written)).join(" & ") + " \\\\\n";
    let mut lines = Vec::from_iter(table.into_iter().map(line));
    if !comparison.overall.is_empty() {
        lines.insert(lines.len() - 1, "\\midrule\n".into());
    }
    lines.insert(1, "\\midrule\n".into());
    format!(
        "\\begin{{table}}\n\\centering\n\\begin{{tabular}}{{l{columns}}}\n\\toprule\n{}\\bottomrule\n\\end{{tabular}}\n\
         \\caption{{{}.}}\n\\end{{table}}\n",
        lines.concat(),
        escaped(&caption(comparison)),
    )
}

/// `text` in a form that runs no command.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' => "\\textless{}".into(),
        '>' => "\\textgreater{}".into(),
        '|' => "\\textbar{}".into(),
        '†' => "\\dag{}".into(),
        '–' => "--".into(),
        _ => c.into(),
    };
    clipped(&printable(text), 300).chars().map(escape).collect()
}
