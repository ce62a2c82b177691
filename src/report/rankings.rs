//! `rankings.csv`: a row for each model and setting.

use std::io::{self, Write};

use super::sheet::Sheet;
use crate::ranking::Comparison;
use crate::store::Manifest;
use crate::verdict::{Cause, Verdict};

pub fn write(manifest: &Manifest, comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    let mut sheet = Sheet::new(out);
    for (ranking, row) in
        comparison.rankings.iter().flat_map(|ranking| ranking.settings.iter().map(move |row| (ranking, row)))
    {
        let setting = &manifest.settings[manifest.pairs[row.pair].setting];
        let is_leader =
            ranking.winner.is_some() && row.verdict == Some(Verdict::Pass) && row.tied_with_winner == Some(true);
        let ends = |interval: Option<[f64; 2]>| interval.map_or([None; 2], |ends| ends.map(Some));
        let ([low, high], [ratio_low, ratio_high]) = (ends(row.interval()), ends(row.ratio_interval));
        sheet
            .text("model", &ranking.model)
            .text("form", if ranking.models.len() > 1 { &row.model } else { "" })
            .text("setting", &setting.label)
            .text("kind", setting.sampler["kind"].as_str().unwrap_or_default())
            .count("rank", row.rank.map(|rank| rank as u64))
            .plain("leader", if is_leader { "true" } else { "false" })
            .plain("status", row.status.map_or("", |status| status.word()))
            .plain("verdict", row.verdict.map_or("", Verdict::word))
            .plain("cause", row.cause.map_or("", Cause::word));
        let counts = [("replicates", row.replicates), ("warmup", row.warmup), ("draws", row.draws), ("thin", row.thin)];
        for (name, count) in counts {
            sheet.count(name, Some(count as u64));
        }
        let numbers = [
            ("efficiency", row.efficiency),
            ("efficiency_low", low),
            ("efficiency_high", high),
            ("ratio", row.ratio),
            ("ratio_low", ratio_low),
            ("ratio_high", ratio_high),
            ("ess_per_second", row.ess_per_second),
            ("ess_per_sampling_second", row.ess_per_sampling_second),
            ("ess_per_density", row.ess_per_density),
            ("ess_per_gradient", row.ess_per_gradient),
            ("ess_per_sampling_gradient", row.ess_per_sampling_gradient),
            ("gradients_to_low_bias", row.gradients_to_low_bias),
            ("rhat", Some(row.rhat)),
            ("min_ess", Some(row.min_ess)),
            ("acceptance_rate", Some(row.acceptance_rate)),
            ("accept_prob", Some(row.accept_prob)),
            ("divergence_rate", row.divergence_rate),
            ("cpu_seconds", Some(row.cpu_seconds)),
            ("max_error", Some(row.max_error)),
        ];
        sheet
            .numbers(numbers.map(|(name, number)| (name, number.unwrap_or(f64::NAN))))
            .count("divergences", row.divergences.map(|count| count as u64))
            .count("needed_draws", row.needed.map(|needed| needed.draws as u64))
            .text("worst_variable", row.worst_variable.as_deref().unwrap_or_default())
            .text("reasons", &row.reasons.join(" | "))
            .end_row()?;
    }
    sheet.finish()
}
