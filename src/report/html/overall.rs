//! The settings over all posteriors: their table, and the data of their chart.

use maud::{Markup, html};
use serde::Serialize;

use super::parts::{left_out, name, number, table};
use crate::ranking::{Overall, Ranking};
use crate::store::Manifest;
use crate::support::text::{UNDEFINED, with_interval};

const MOST_LISTED: usize = 200;
const MOST_CHARTED: usize = 15;

/// One setting in the chart.
#[derive(Serialize)]
pub struct ChartRow {
    label: String,
    /// Its index in the manifest.
    setting: Option<usize>,
    mean: Option<f32>,
    interval: Option<[f32; 2]>,
    /// The index of each ranking that has it, with its efficiency relative to the first there.
    ratios: Vec<(usize, f32)>,
}

/// The first of `settings`, on those `rankings` that the page has.
pub fn chart(manifest: &Manifest, settings: &[Overall], rankings: &[Ranking]) -> Vec<ChartRow> {
    let row = |overall: &Overall| {
        let setting = manifest.settings.iter().position(|setting| setting.label == overall.setting);
        let ratio = |(index, ranking): (usize, &Ranking)| {
            let own = ranking.settings.iter().find(|row| Some(manifest.pairs[row.pair].setting) == setting)?;
            own.rank.and(Some((index, (own.efficiency? / ranking.settings[0].efficiency?) as f32)))
        };
        ChartRow {
            label: name(&overall.setting),
            setting,
            mean: overall.geometric_mean.map(|mean| mean as f32),
            interval: overall.interval.map(|ends| ends.map(|end| end as f32)),
            ratios: rankings.iter().enumerate().filter_map(ratio).collect(),
        }
    };
    settings.iter().take(MOST_CHARTED).map(row).collect()
}

/// The table of `settings`, and the place of their chart.
pub fn section(settings: &[Overall]) -> Markup {
    let body = html! {
        @for setting in settings.iter().take(MOST_LISTED) {
            tr {
                td.text.setting { (name(&setting.setting)) }
                @let mean = setting.geometric_mean.unwrap_or(f64::NAN);
                (number(mean, setting.geometric_mean.map_or(UNDEFINED.into(), |mean| with_interval(mean, setting.interval))))
                @for count in [setting.wins, setting.ties, setting.passes, setting.warnings, setting.failures, setting.absent] {
                    (number(count as f64, count.to_string()))
                }
            }
        }
    };
    html! {
        section #overall {
            header { h2 { "Over all models" } }
            (table("overall-table", &["<Setting", "Relative efficiency (95%)", "Wins", "Ties", "Pass", "Warn", "Fail", "Absent"], body))
            p.note { "The geometric mean of a setting's efficiency relative to each model's first, over the models on which it is ranked. A setting that is absent from a model has none." }
            (left_out(MOST_LISTED, settings.len(), "settings are listed", "All are in `summary.json`."))
            div #overall-chart {}
        }
    }
}
