//! A ranking in a sentence or two.

use super::{Metric, Ranking, Row};
use crate::sampler::Clock;
use crate::support::text::{duration, significant};
use crate::verdict::{Basis, Verdict};

/// Longer names of tied settings are left to the table.
const LONGEST_NAMES: usize = 36;

impl Ranking {
    /// The conclusion, with each setting's label as `name` writes it. If there is a winner, its name comes first.
    pub(crate) fn conclude(&self, by: Metric, name: impl Fn(&str) -> String) -> String {
        let rows = &self.settings;
        let Some(first) = rows.first().filter(|row| row.rank.is_some()) else {
            let any = |wanted: fn(&Row) -> bool| rows.iter().any(|row| !row.control && wanted(row));
            return if any(Row::is_sound) {
                format!("No winner: no sound setting has an {} that can be trusted.", by.name())
            } else if any(|row| row.status.is_none()) {
                "No winner yet: runs are missing.".into()
            } else if any(|row| row.verdict.is_some()) {
                "No winner: every setting fails.".into()
            } else {
                "No winner: there is no setting to rank.".into()
            };
        };
        if self.disagreement {
            "No clean winner: settings that look converged disagree on the posterior.".into()
        } else if self.winner.is_none() {
            format!(
                "No winner: no setting passes. Of those with warnings, {} is the most efficient.",
                name(&first.setting)
            )
        } else {
            Vec::from_iter([self.win(first, by, &name)].into_iter().chain(self.provisos(first, by))).join(" ")
        }
    }

    fn win(&self, first: &Row, by: Metric, name: &impl Fn(&str) -> String) -> String {
        let is_behind =
            |row: &&Row| row.rank.is_some() && row.verdict == Some(Verdict::Pass) && row.tied_with_winner != Some(true);
        let lead = self.settings.iter().find(is_behind).and_then(|row| {
            let ratio = first.estimate?.over(row.estimate?);
            let number = |value: f64| significant(value, if value < 1.2 { 3 } else { 2 });
            let range = |[low, high]: [f64; 2]| format!("{} to {}", number(low), number(high));
            let interval = ratio.interval(self.alpha).map_or("one replicate, so no interval".into(), range);
            Some(format!("{}× the {} of {} ({interval})", number(ratio.value()), by.name(), name(&row.setting)))
        });
        let tie = match &self.leaders[1..] {
            [] => None,
            [one] => Some(name(one)),
            [one, other] if one.len() + other.len() <= LONGEST_NAMES => {
                Some(format!("{} and {}", name(one), name(other)))
            }
            all @ [one, ..] if one.len() > LONGEST_NAMES || all.len() == 2 => Some(format!("{} others", all.len())),
            [one, others @ ..] => Some(format!("{} and {} others", name(one), others.len())),
        };
        let winner = name(&first.setting);
        match (tie, lead) {
            (None, None) => format!("{winner} wins: it is the only ranked setting that passes."),
            (None, Some(lead)) => format!("{winner} wins, with {lead}."),
            (Some(tie), None) => format!("{winner} leads, but it is a tie: {tie} cannot be told from it."),
            (Some(tie), Some(lead)) => {
                format!("{winner} leads, but it is a tie: {tie} cannot be told from it. It has {lead}.")
            }
        }
    }

    /// What the win of `first` rests on that was not measured or checked.
    fn provisos(&self, first: &Row, by: Metric) -> impl Iterator<Item = String> {
        let was = |basis| first.checked.contains(&basis);
        let comparison =
            (!was(Basis::Exact) && !was(Basis::Reference) && !was(Basis::Others)).then(|| match was(Basis::Score) {
                true => {
                    "It was compared with nothing but the model's gradient, which cannot show a missed mode.".into()
                }
                false => "It was compared with nothing, so only its convergence is checked.".into(),
            });
        let measured = duration(first.process_seconds.unwrap_or(f64::NAN));
        let figures = match by.is_timed() {
            true => (first.clock == Some(Clock::Reported)).then(|| {
                format!(
                    "Its time, {}, is its own report; its processes were measured at {measured}.",
                    duration(first.cpu_seconds)
                )
            }),
            false => first
                .reported_counts
                .then(|| format!("Its count is its own report; its processes were measured at {measured}.")),
        };
        let have_rivals_diverged = self.settings.iter().any(|row| row.divergences > Some(0));
        let is_unseen = !was(Basis::Divergences) && first.process_seconds.is_some() && have_rivals_diverged;
        let divergences =
            is_unseen.then(|| "It reports no divergences, so it is unchecked for them, while others diverge.".into());
        comparison.into_iter().chain(figures).chain(divergences)
    }
}
