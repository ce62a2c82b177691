//! A study's rankings as text for a terminal: the answer, one table, and who is out and why.

use console::style;
use indexmap::IndexSet;

use super::phrases::{burn_ins, length, model_notes, needs, rhat, rhat_title, subtitle, troubles};
use super::suite;
use super::table::{ALWAYS, Column, Table, paragraph, wrap_between};
use crate::ranking::{Comparison, Estimate, Metric, Ranking, Row};
use crate::store::{Manifest, SettingInfo};
use crate::support::text::{UNDEFINED, amount, counted, duration, fixed, printable, significant, with_interval};
use crate::verdict::{Cause, Verdict};

const MOST_MODELS: usize = 20;
const MOST_ERRORS: usize = 8;
/// Further swept values stay in the settings' names.
const MOST_SWEPT_COLUMNS: usize = 3;

/// How much is shown. The rest is counted and left to the files.
#[derive(Debug, Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub is_verbose: bool,
}

impl Layout {
    fn most_rows(self) -> usize {
        if self.is_verbose { 200 } else { 20 }
    }

    fn most_reason_lines(self) -> usize {
        if self.is_verbose { 100 } else { 7 }
    }

    fn say(self, text: &str) -> String {
        paragraph("", text, self.width)
    }
}

/// The whole comparison.
pub fn comparison(manifest: &Manifest, comparison: &Comparison, layout: Layout) -> String {
    let width = layout.width;
    let mut sections = if suite::is_suite(comparison) && !layout.is_verbose {
        suite::sections(manifest, comparison, width)
    } else {
        let section = |ranking| model_section(manifest, ranking, comparison.by, layout);
        let title = "All models (efficiency relative to each model's first, where ranked)";
        let overall = (!comparison.overall.is_empty()).then(|| suite::overall(title, &comparison.overall, width));
        let most = if layout.is_verbose { usize::MAX } else { MOST_MODELS };
        let others = Some(left_out(comparison.rankings.len(), most, "more model")).filter(|text| !text.is_empty());
        comparison.rankings.iter().take(most).map(section).chain(others).chain(overall).collect()
    };
    if !comparison.cautions.is_empty() {
        sections.push(comparison.cautions.iter().map(|caution| paragraph("Note: ", caution, width)).collect());
    }
    sections.join("\n")
}

fn model_section(manifest: &Manifest, ranking: &Ranking, by: Metric, layout: Layout) -> String {
    let mut answers =
        Vec::from_iter(burn_ins(ranking).take(layout.most_reason_lines() / 2).chain([ranking.conclusion.clone()]));
    answers[0] = format!("{}: {}", ranking.model, answers[0]);
    let mut text = style(String::from_iter(answers.iter().map(|answer| layout.say(answer)))).bold().to_string();
    text += &paragraph("  ", &subtitle(manifest, ranking), layout.width);
    text.extend(model_notes(manifest, ranking).into_iter().map(|note| paragraph("  ", note, layout.width)));
    let names = Names::new(manifest, ranking);
    text += &format!("\n{}", table(&names, by, layout));
    if layout.is_verbose {
        text += &other_measures(&names, layout);
    }
    let first = ranking.settings.first().filter(|row| row.rank.is_some() && layout.is_verbose);
    let rest = reasons(ranking, layout)
        + &String::from_iter(first.and_then(needs).map(|needs| layout.say(&needs)))
        + &estimates(&ranking.estimates, manifest.models[ranking.models[0]].variables, layout);
    if rest.is_empty() { text } else { format!("{text}\n{rest}") }
}

/// The columns that say which setting a row is: its name, the swept values, and its form.
struct Names<'a> {
    manifest: &'a Manifest,
    ranking: &'a Ranking,
    swept: Vec<&'a str>,
}

impl<'a> Names<'a> {
    fn new(manifest: &'a Manifest, ranking: &'a Ranking) -> Self {
        let settings = ranking.settings.iter().map(|row| &manifest.settings[manifest.pairs[row.pair].setting]);
        let swept = |setting: &'a SettingInfo| {
            let is_swept = |key: &&str| setting.swept.iter().any(|own| own.key.trim_start_matches("params.") == *key);
            setting.spelled.iter().map(|[key, _]| key.as_str()).filter(is_swept)
        };
        let mut swept = Vec::from_iter(IndexSet::<&str>::from_iter(settings.flat_map(swept)));
        swept.sort_unstable();
        swept.truncate(MOST_SWEPT_COLUMNS);
        Self { manifest, ranking, swept }
    }

    fn columns(&self) -> impl Iterator<Item = Column> {
        let form = (self.ranking.models.len() > 1).then_some("form");
        let names = ["setting"].into_iter().chain(self.swept.iter().copied()).chain(form).map(Column::names);
        [Column::values("#", 6)].into_iter().chain(names)
    }

    fn cells(&self, row: &Row) -> Vec<String> {
        let setting = &self.manifest.settings[self.manifest.pairs[row.pair].setting];
        let (mut name, mut values) = (setting.label.clone(), Vec::new());
        for key in &self.swept {
            let value = setting.spelled.iter().find(|[own, _]| own == key).map(|[_, value]| value.clone());
            value.iter().for_each(|value| name = name.replacen(&format!(" {key}={value}"), "", 1));
            values.push(value.unwrap_or_default());
        }
        name += if row.control { " (control)" } else { "" };
        let form = (self.ranking.models.len() > 1).then(|| self.form(&row.model));
        [row.rank.map_or(UNDEFINED.into(), |rank| rank.to_string()), name]
            .into_iter()
            .chain(values)
            .chain(form)
            .collect()
    }

    /// A form's `label`, without a first word that all forms share.
    fn form(&self, label: &str) -> String {
        let first_word = |label: &str| label.split_once(' ').map(|(word, _)| word.len());
        let mut labels = self.ranking.models.iter().map(|&model| &self.manifest.models[model].label);
        let shared = first_word(label).filter(|&end| labels.all(|other| other.starts_with(&label[..=end])));
        label[shared.map_or(0, |end| end + 1)..].into()
    }
}

fn table(names: &Names, by: Metric, layout: Layout) -> String {
    let (manifest, ranking) = (names.manifest, names.ranking);
    let rows = &ranking.settings[..ranking.settings.len().min(layout.most_rows())];
    let is_to_first = rows.first().map(|row| &row.setting) == ranking.ratio_to.as_ref();
    let verdict = |row: &Row| {
        let is_tied = row.rank > Some(1) && row.verdict == Some(Verdict::Pass) && row.tied_with_winner == Some(true);
        row.words() + if is_tied { ", tie" } else { "" }
    };
    let ratio = |row: &Row| row.ratio.map_or(UNDEFINED.into(), |ratio| with_interval(ratio, row.ratio_interval));
    let any = |wanted: fn(&Row) -> bool| rows.iter().any(wanted);
    type Cell<'a> = &'a dyn Fn(&Row) -> String;
    let figures: [(bool, &str, u8, Cell); 9] = [
        (true, "verdict", ALWAYS, &verdict),
        (true, rhat_title(manifest), 5, &|row| rhat(manifest, row)),
        (true, "ESS", 7, &|row| amount(row.min_ess)),
        (true, "draws", 1, &length),
        (true, "accept", 3, &|row| fixed(row.acceptance(), 2)),
        (any(|row| row.divergences.is_some()), "div", 4, &|row| {
            row.divergences.map_or(UNDEFINED.into(), |count| count.to_string())
        }),
        (true, "time", 2, &|row| duration(row.cpu_seconds)),
        (true, by.title(), ALWAYS, &|row| amount(row.efficiency.unwrap_or(f64::NAN))),
        (
            any(|row| row.ratio.is_some_and(|ratio| ratio != 1.0)),
            if is_to_first { "to #1 (95%)" } else { "to baseline" },
            8,
            &ratio,
        ),
    ];
    let figures = Vec::from_iter(figures.into_iter().filter(|(is_shown, ..)| *is_shown));
    let columns = figures.iter().map(|&(_, title, priority, _)| Column::values(title, priority));
    let mut table = Table::new(names.columns().chain(columns).collect());
    for row in rows {
        let cells = names.cells(row).into_iter().chain(figures.iter().map(|(.., cell)| cell(row)));
        table.push(cells.collect(), row.verdict.unwrap_or(Verdict::Pass));
    }
    table.render(layout.width) + &left_out(ranking.settings.len(), layout.most_rows(), "more setting")
}

/// The settings' costs, and their efficiency by each measure.
fn other_measures(names: &Names, layout: Layout) -> String {
    let metrics = [Metric::SamplingTime, Metric::Density, Metric::Gradient, Metric::SamplingGradient];
    let titles = ["draws", "time", "needed"].into_iter().chain(metrics.map(Metric::title));
    let columns = titles.zip((1..8).rev()).map(|(title, priority)| Column::values(title, priority));
    let mut table = Table::new(names.columns().chain(columns).collect());
    for row in names.ranking.settings.iter().take(layout.most_rows()).filter(|row| row.verdict.is_some()) {
        let numbers = [
            row.needed.map(|needed| needed.draws as f64),
            row.ess_per_sampling_second,
            row.ess_per_density,
            row.ess_per_gradient,
            row.ess_per_sampling_gradient,
        ];
        let mut cells = names.cells(row);
        cells.extend([length(row), duration(row.cpu_seconds)]);
        cells.extend(numbers.map(|number| amount(number.unwrap_or(f64::NAN))));
        table.push(cells, row.verdict.unwrap_or(Verdict::Pass));
    }
    format!("\n{}", table.render(layout.width))
}

/// The winner's `estimates`, on a model with so many `variables`.
fn estimates(estimates: &[Estimate], variables: usize, layout: Layout) -> String {
    const IN_A_LINE: usize = 4;
    // As many decimals as give the sd three digits.
    let written = |value: f64, sd: f64| {
        significant(
            value,
            (3.0 + (value.abs().log10().floor() - sd.log10().floor()).clamp(-2.0, 9.0)).max(1.0) as usize,
        )
    };
    if estimates.is_empty() {
        return String::new();
    } else if !layout.is_verbose {
        let (count, has_more) = (estimates.len().min(IN_A_LINE), variables > IN_A_LINE);
        let each = |(own, place): (&Estimate, usize)| {
            let end = match () {
                () if place < count => ',',
                () if has_more => ';',
                () => '.',
            };
            format!("{} = {} ± {}{end}", printable(&own.variable), written(own.mean, own.sd), significant(own.sd, 3))
        };
        let shown = Vec::from_iter(estimates.iter().zip(1..=count).map(each));
        let words = "The winner's means and sds:".split(' ').chain(shown.iter().map(String::as_str));
        return wrap_between("", words.chain(has_more.then_some("--verbose has more.")), layout.width);
    }
    let columns = ["mean", "sd", "5%", "median", "95%"].into_iter().zip([5, 4, 2, 3, 2]);
    let columns = columns.map(|(title, priority)| Column::values(title, priority));
    let mut table = Table::new([Column::names("the winner's")].into_iter().chain(columns).collect());
    for own in estimates {
        let figures = [own.mean, own.sd, own.q5, own.median, own.q95].map(|value| written(value, own.sd));
        table.push([own.variable.clone()].into_iter().chain(figures).collect(), Verdict::Pass);
    }
    format!("\n{}{}", table.render(layout.width), left_out(variables, estimates.len(), "more variable"))
}

fn left_out(all: usize, shown: usize, noun: &str) -> String {
    if all > shown { format!("… and {} in summary.json\n", counted(all - shown, noun)) } else { String::new() }
}

/// A line for each kind of trouble, with advice.
fn reasons(ranking: &Ranking, layout: Layout) -> String {
    let (mut groups, mut text) = (troubles(ranking), String::new());
    // The table says as much of those that do not apply.
    groups.retain(|rows| layout.is_verbose || rows[0].word() != "n/a" || ranking.winner.is_none());
    for (index, rows) in groups.iter().enumerate() {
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
        let reasons = if layout.is_verbose { rows[0].reasons.join("; ") } else { rows[0].reasons[0].clone() };
        let mut lines = paragraph("- ", &format!("{}{others} {verb}: {reasons}.", rows[0].setting), layout.width);
        let advice = rows[0].advice.iter().flat_map(|advice| advice.lines());
        lines.extend(advice.map(|line| paragraph("    ", line, layout.width)));
        let must_show = index == 0 || (rows[0].cause == Some(Cause::Error) && index < MOST_ERRORS);
        if !must_show && text.lines().chain(lines.lines()).count() > layout.most_reason_lines() {
            let place = if layout.is_verbose { "rankings.csv" } else { "--verbose" };
            return text + &format!("- {place} has more reasons.\n");
        }
        text += &lines;
    }
    text
}
