//! `mcmcbench compare`.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::cost::Cost;
use super::{Exit, output};
use crate::ranking::{Change, Changes, Gate, Metric, Outcome};
use crate::report::table::{ALWAYS, Column, Table, paragraph};
use crate::store::Results;
use crate::support::error::{Error, Result};
use crate::support::text::{UNDEFINED, amount, counted, fixed, with_interval};
use crate::verdict::Verdict;

const MOST_ROWS: usize = 60;

/// Says what got better or worse between two executions of a study
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench compare results/main results/branch --strict
  mcmcbench compare results/main results/branch --by time --tolerance 0.2")]
pub struct Arguments {
    /// The earlier results folder
    base: PathBuf,
    /// The later results folder
    new: PathBuf,
    /// Compare the least ESS per this [default: per evaluation, or per draw where there are none]
    #[arg(long, value_name = "COST")]
    by: Option<Cost>,
    /// The share of efficiency that may be lost [default: 0.1, and 0.35 for times]
    #[arg(long, value_name = "SHARE")]
    tolerance: Option<f64>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if a setting got worse or cannot be measured
    #[arg(long)]
    strict: bool,
}

pub fn execute(arguments: Arguments) -> Result<Exit> {
    let by = arguments.by.map(Metric::from);
    let tolerance = arguments.tolerance.unwrap_or(if by.is_some_and(Metric::is_timed) { 0.35 } else { 0.1 });
    if !(0.0..1.0).contains(&tolerance) {
        return Err(Error::new(format!("{tolerance} is out of range"))
            .fix("give a share from 0 to below 1, such as 0.1")
            .at("--tolerance"));
    }
    let (base, new) = (Results::open(&[&arguments.base])?, Results::open(&[&arguments.new])?);
    let changes = Changes::new(&base, &new, Gate { by, tolerance })?;
    if arguments.json { output::print_json(&changes) } else { output::print(&text(&changes, output::width())) }?;
    Ok(if arguments.strict && changes.regression { Exit::Trouble } else { Exit::Done })
}

/// One sentence for rows that have the same reasons.
fn note(alike: &[&Change]) -> String {
    let Change { setting, model, reasons, .. } = alike[0];
    let others = match alike {
        [_] => String::new(),
        [_, other] => format!(" (like {} on {})", other.setting, other.model),
        _ => format!(" (like {} others)", alike.len() - 1),
    };
    format!("{setting} on {model}{others}: {}.", reasons.join("; "))
}

fn text(changes: &Changes, width: usize) -> String {
    let mut table = Table::new(vec![
        Column::names("model"),
        Column::names("setting"),
        Column::values("measure", 4),
        Column::values("base", 2),
        Column::values("new", 2),
        Column::values("ratio (95%)", 5),
        Column::values("ESS/s ratio", 1),
        Column::values("outcome", ALWAYS),
    ]);
    let mut by_reasons = IndexMap::<&[String], Vec<&Change>>::new();
    for change in changes.changes.iter().take(MOST_ROWS) {
        let (outcome, colour) = match change.outcome {
            Outcome::Worse => ("worse", Verdict::Fail),
            Outcome::Unmeasured => ("unmeasured", Verdict::Fail),
            Outcome::StillFails => ("still fails", Verdict::Warn),
            Outcome::New => ("new", Verdict::Pass),
            Outcome::Same => ("same", Verdict::Pass),
            Outcome::Better => ("better", Verdict::Pass),
        };
        let [base, new] = [change.base, change.new].map(|value| amount(value.unwrap_or(f64::NAN)));
        let ratio = change.ratio.map_or(UNDEFINED.into(), |ratio| with_interval(ratio, change.ratio_interval));
        let (measure, time) =
            (change.measure.unwrap_or(UNDEFINED).into(), fixed(change.time_ratio.unwrap_or(f64::NAN), 2));
        table.push(
            vec![change.model.clone(), change.setting.clone(), measure, base, new, ratio, time, outcome.into()],
            colour,
        );
        if !change.reasons.is_empty() {
            by_reasons.entry(&change.reasons).or_default().push(change);
        }
    }
    let mut notes = String::from_iter(by_reasons.values().map(|alike| paragraph("- ", &note(alike), width)));
    if changes.changes.len() > MOST_ROWS {
        notes += &format!("… and {}, which --json lists\n", counted(changes.changes.len() - MOST_ROWS, "more row"));
    }
    let count =
        |outcomes: &[Outcome]| changes.changes.iter().filter(|change| outcomes.contains(&change.outcome)).count();
    let total = format!(
        "{}: {} worse, {} better, {} the same within noise and {:.0}%, {} not measured.",
        if changes.regression { "Regression" } else { "No regression" },
        count(&[Outcome::Worse]),
        count(&[Outcome::Better]),
        count(&[Outcome::Same]),
        100.0 * changes.gate.tolerance,
        count(&[Outcome::Unmeasured, Outcome::StillFails, Outcome::New]),
    );
    format!("{}{notes}\n{}", table.render(width), paragraph("", &total, width))
}
