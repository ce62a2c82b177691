//! A ranking in a sentence.

use super::{ALPHA, Metric, Row};
use crate::support::text::significant;
use crate::verdict::Verdict;

pub fn conclusion(rows: &[Row], disagreement: bool, by: Metric) -> String {
    let Some(first) = rows.first().filter(|row| row.rank.is_some()) else {
        let any = |wanted: fn(&Row) -> bool| rows.iter().any(|row| !row.control && wanted(row));
        return if any(Row::is_sound) {
            format!("No winner: no sound setting has an {}.", by.name())
        } else if any(|row| row.status.is_none()) {
            "No winner yet: runs are missing.".into()
        } else if any(|row| row.verdict.is_some()) {
            "No winner: every setting fails.".into()
        } else {
            "No winner: there is no setting to rank.".into()
        };
    };
    if disagreement {
        return "No clean winner: settings that look converged disagree on the posterior.".into();
    } else if first.verdict != Some(Verdict::Pass) {
        return format!(
            "No winner: no setting passes. Of those with warnings, {} is the most efficient.",
            first.setting
        );
    }
    let rivals = rows[1..].iter().filter(|row| row.rank.is_some() && row.verdict == Some(Verdict::Pass));
    let (tied, behind): (Vec<&Row>, Vec<&Row>) = rivals.partition(|row| row.tied_with_winner == Some(true));
    let lead = behind.first().and_then(|row| {
        let (ratio, interval) = first.estimate?.ratio(row.estimate?, ALPHA);
        let number = |value: f64| significant(value, if value < 1.2 { 3 } else { 2 });
        let interval = interval.map_or("one replicate, so no interval".into(), |[low, high]| {
            format!("{} to {}", number(low), number(high))
        });
        Some(format!("{}× the {} of {} ({interval})", number(ratio), by.name(), row.setting))
    });
    let tie = match tied[..] {
        [] => None,
        [one] => Some(one.setting.clone()),
        [one, other] => Some(format!("{} and {}", one.setting, other.setting)),
        [one, ..] => Some(format!("{} and {} others", one.setting, tied.len() - 1)),
    };
    let winner = &first.setting;
    match (tie, lead) {
        (None, None) => format!("{winner} wins: it is the only ranked setting that passes."),
        (None, Some(lead)) => format!("{winner} wins, with {lead}."),
        (Some(tie), None) => format!("{winner} leads, but it is a tie: {tie} cannot be told from it."),
        (Some(tie), Some(lead)) => {
            format!("{winner} leads, but it is a tie: {tie} cannot be told from it. It has {lead}.")
        }
    }
}
