//! The page of a study.

use std::io::{self, Write};

use indexmap::IndexSet;
use maud::{Markup, html};

use super::charts::{Charts, contestant};
use super::parts::{badge, drawn_section, left_out, name, number, prose, short_name, table};
use super::{overall, selection};
use crate::ranking::{Comparison, Metric, Objection, Ranking, Row};
use crate::report::phrases::{burn_ins, length, model_notes, needs, rhat, rhat_title, subtitle, troubles};
use crate::report::suite::{is_suite, on_engines};
use crate::store::Manifest;
use crate::store::Results;
use crate::support::text::{UNDEFINED, amount, clipped, counted, duration, fixed, printable, with_interval};
use crate::verdict::Cause;

const MOST_MODELS: usize = 200;
/// The models that get a chart of their ranking.
const MOST_RANKINGS: usize = 12;
const MOST_ROWS: usize = 2000;
const MOST_TROUBLES: usize = 8;
const MOST_NOTES: usize = 10;
const MOST_STUDY_CHARACTERS: usize = 100_000;
const IN_FILES: &str = "All are in `summary.json` and `rankings.csv`.";
const HOW_CHOSEN: &str = "They are the best, and evenly spaced ones of the rest.";

/// Writes the report of a study.
pub fn write(out: &mut dyn Write, results: &Results, comparison: &Comparison) -> io::Result<()> {
    let manifest = &results.manifest;
    let rankings = &comparison.rankings[..comparison.rankings.len().min(MOST_MODELS)];
    let charts = Charts::new(results, rankings, comparison).map_err(io::Error::other)?;
    let (plotted, ran) = (
        charts.points.iter().filter(|point| !point.plots.is_empty()).count(),
        comparison
            .rankings
            .iter()
            .flat_map(|ranking| &ranking.settings)
            .filter(|row| !row.cpu_seconds.is_nan())
            .count(),
    );
    let charted = left_out(charts.points.len(), manifest.pairs.len(), "results are charted", HOW_CHOSEN);
    let body = html! {
        (heading(results, comparison.by))
        @if is_suite(comparison) {
            (overall::section(&comparison.overall))
            (suite_answer(manifest, comparison, rankings))
        } @else {
            (answer(manifest, comparison, rankings))
        }
        (settings(manifest, rankings, comparison.by))
        @if !comparison.overall.is_empty() && !is_suite(comparison) { (overall::section(&comparison.overall)) }
        (drawn_section("sweeps", "Sweeps", charted))
        (drawn_section("convergence", "Convergence", html! {}))
        (drawn_section("chains", "Chains", left_out(plotted, ran, "results have these plots", HOW_CHOSEN)))
        (provenance(results))
    };
    super::write_page(out, &manifest.name, body, &charts)
}

fn heading(results: &Results, by: Metric) -> Markup {
    let (manifest, missing) = (&results.manifest, results.missing().count());
    html! {
        header {
            h1 { (short_name(&manifest.name)) }
            p.facts {
                (counted(manifest.models.len(), "model")) (name(&on_engines(manifest.models.iter()))) " · " (counted(manifest.settings.len(), "setting")) " · "
                (counted(results.runs.len(), "run")) @if missing > 0 { ", and " (missing) " not yet run" }
                " · ranked by the least " (by.name())
            }
        }
    }
}

fn answer(manifest: &Manifest, comparison: &Comparison, rankings: &[Ranking]) -> Markup {
    let sentences = |rankings: &[Ranking]| {
        html! { dl.conclusions { @for ranking in rankings { dt { (name(&ranking.model)) } dd { (conclusion(ranking, comparison.by)) } } } }
    };
    let (first, others) = rankings.split_at(rankings.len().min(MOST_RANKINGS));
    html! {
        section #answer {
            @if let [only] = rankings { p.conclusion { (conclusion(only, comparison.by)) } } @else { (sentences(first)) }
            @if !others.is_empty() {
                details { summary { (counted(others.len(), "more model")) } (sentences(others)) }
            }
            (left_out(rankings.len(), comparison.rankings.len(), "models are on this page", IN_FILES))
            @for caution in comparison.cautions.iter().take(MOST_NOTES) { p.caution { (prose(caution)) } }
            @for (index, ranking) in first.iter().enumerate() {
                (standing(index, manifest, ranking))
            }
            (left_out(first.len(), rankings.len(), "rankings are charted", "The others are in the table."))
        }
    }
}

/// The cautions of a study of many models, and each model's own ranking folded away.
fn suite_answer(manifest: &Manifest, comparison: &Comparison, rankings: &[Ranking]) -> Markup {
    html! {
        section #models {
            @for caution in comparison.cautions.iter().take(MOST_NOTES) { p.caution { (prose(caution)) } }
            details {
                summary { "Each model's ranking, and who is out and why" }
                @for (index, ranking) in rankings.iter().enumerate() {
                    details {
                        summary { (name(&ranking.model)) ": " (conclusion(ranking, comparison.by)) }
                        (standing(index, manifest, ranking))
                    }
                }
            }
            (left_out(rankings.len(), comparison.rankings.len(), "models are on this page", IN_FILES))
        }
    }
}

/// The ranking's sentence, with the winner's name in bold. A burn-in comes before it.
fn conclusion(ranking: &Ranking, by: Metric) -> Markup {
    let (sentence, winner) =
        (ranking.conclude(by, short_name), ranking.winner.as_deref().map(short_name).unwrap_or_default());
    html! {
        @for burn_in in burn_ins(ranking).take(1) { (prose(&burn_in)) " " }
        strong { (winner) } (printable(&sentence[winner.len()..]))
    }
}

/// One model's chart, beside who is out and why.
fn standing(index: usize, manifest: &Manifest, ranking: &Ranking) -> Markup {
    let troubles = troubles(ranking);
    let notes = (ranking.settings.first().filter(|row| row.rank.is_some()).and_then(needs).into_iter())
        .chain(burn_ins(ranking).skip(1).take(3))
        .chain(model_notes(manifest, ranking).into_iter().take(MOST_NOTES).cloned());
    html! {
        article {
            h3 {
                (name(&ranking.model)) " " small { (name(&subtitle(manifest, ranking))) }
            }
            div.standing {
                div.ranking data-model=(index) {}
                aside {
                    @if troubles.is_empty() { p.trouble { (badge("pass")) " Every setting passes." } }
                    @for rows in troubles.iter().take(MOST_TROUBLES) { (trouble(rows, troubles.len() <= 2)) }
                    (left_out(MOST_TROUBLES, troubles.len(), "kinds of trouble are listed", "The others are in the table."))
                    @for note in notes { p.note { (prose(&note)) } }
                }
            }
        }
    }
}

/// Some `rows` with the same worst reason, which unfolds to the others and to advice.
fn trouble(rows: &[&Row], is_open: bool) -> Markup {
    let (worst, others) = rows[0].reasons.split_first().expect("only rows with reasons are troubles");
    let headline = html! {
        (badge(rows[0].word())) " " strong { (short_name(&rows[0].setting)) }
        @match rows {
            [_] => {},
            [_, other] => { " and " strong { (short_name(&other.setting)) } },
            _ => { " and " (rows.len() - 1) " others" },
        }
        ": " (prose(worst)) "."
    };
    html! {
        @if let Some(advice) = &rows[0].advice {
            details.trouble open[is_open || rows[0].word() == "error"] {
                summary { (headline) }
                p.note { (prose(advice)) }
                @if !others.is_empty() { p.note { "Also " (prose(&others.join("; "))) "." } }
            }
        } @else {
            p.trouble { (headline) }
        }
    }
}

/// A row's reasons, with "in 2 of 5 replicates" as "(2/5)".
fn brief_reasons(row: &Row) -> String {
    let brief = |Objection { trouble, replicates }: &Objection| {
        replicates.map_or(trouble.clone(), |count| format!("{trouble}\u{a0}({count}/{})", row.replicates))
    };
    clipped(&printable(&Vec::from_iter(row.objections.iter().map(brief)).join(", ")), 300).into()
}

fn settings(manifest: &Manifest, rankings: &[Ranking], by: Metric) -> Markup {
    let (rows, has_models) = (selection::rows(rankings, MOST_ROWS), rankings.len() > 1);
    let has_divergences = rows.iter().any(|(_, row)| row.divergences.is_some());
    let titles = ["<Model", "Rank", "<Setting", "<Verdict", by.title(), "Ratio (95%)", rhat_title(manifest), "ESS"];
    let mut titles =
        [&titles[usize::from(!has_models)..], &["Draws", "Accept", "Div.", "CPU time", "<Reasons"]].concat();
    titles.retain(|&title| has_divergences || title != "Div.");
    let known = |value: Option<f64>| value.unwrap_or(f64::NAN);
    let body = html! {
        @for &(model, row) in &rows {
            tr data-model=(model) data-setting=(contestant(manifest, &rankings[model], row)) {
                @if has_models { td.text.model { (name(&rankings[model].model)) } }
                @let rank = known(row.rank.map(|rank| rank as f64));
                (number(rank, fixed(rank, 0)))
                td.text.setting { (name(&row.setting)) @if row.control { " (control)" } }
                td.text data-value=[row.verdict.map(|verdict| verdict as u8)] {
                    (badge(row.word())) @if let Some(cause) = row.cause.filter(|&cause| cause != Cause::Error) { " " small { (cause.word()) } }
                }
                (number(known(row.efficiency), amount(known(row.efficiency))))
                (number(known(row.ratio), row.ratio.map_or(UNDEFINED.into(), |ratio| with_interval(ratio, row.ratio_interval))))
                (number(row.rhat, rhat(manifest, row)))
                (number(row.min_ess, amount(row.min_ess)))
                (number(row.draws as f64 * row.thin as f64, length(row)))
                (number(row.acceptance(), fixed(row.acceptance(), 2)))
                @if has_divergences {
                    @let count = known(row.divergences.map(|count| count as f64));
                    (number(count, fixed(count, 0)))
                }
                (number(row.cpu_seconds, duration(row.cpu_seconds)))
                td.text.reasons { (brief_reasons(row)) }
            }
        }
    };
    html! {
        section #settings {
            header { h2 { "Settings" } }
            (table("settings-table", &titles, body))
            p.note {
                "ESS is the least bulk, tail or sd ESS of any variable, and efficiency is that over its cost. "
                "Those and the time are geometric means over replicates, and the other figures are medians. "
                "For Hamiltonian samplers, Accept is the probability that warm-up aims at, and Div. counts all divergences. "
                "Beside a reason stand the replicates that gave it."
            }
            (left_out(rows.len(), manifest.pairs.len(), "results are in the table", &format!("{HOW_CHOSEN} {IN_FILES}")))
        }
    }
}

fn provenance(results: &Results) -> Markup {
    let manifest = &results.manifest;
    let hosts = || manifest.pairs.iter().flat_map(|pair| results.replicates(pair)).map(|saved| &saved.record.host);
    let versions = hosts().map(|host| format!("mcmcbench {}, build {}", host.version, host.build));
    let machines = hosts().map(|host| format!("{}, {}, {}", host.cpu, host.simd, counted(host.threads, "thread")));
    let text = clipped(&manifest.text, MOST_STUDY_CHARACTERS);
    html! {
        section #repeat {
            header { h2 { "To repeat this" } }
            dl {
                dt { "Command" } dd { code { "mcmcbench run " (name(&manifest.file)) } }
                dt { "Seed" } dd { (distinct(manifest.settings.iter().map(|setting| setting.seed.to_string()))) }
                dt { "Version" } dd { (distinct(versions)) }
                dt { "Machine" } dd { (distinct(machines)) }
            }
            pre { @for line in text.lines() { (printable(&line.replace('\t', "    "))) "\n" } }
            (left_out(MOST_STUDY_CHARACTERS, manifest.text.chars().count(), "characters of the study are shown",
                "The whole text is in `saved-runs/manifest.json`."))
        }
    }
}

/// The first few different `values`.
fn distinct(values: impl Iterator<Item = String>) -> Markup {
    let values = IndexSet::<String>::from_iter(values);
    html! {
        @if values.is_empty() { (UNDEFINED) }
        (Vec::from_iter(values.iter().take(MOST_NOTES).map(|value| name(value))).join("; "))
        @if values.len() > MOST_NOTES { "; and " (values.len() - MOST_NOTES) " more" }
    }
}
