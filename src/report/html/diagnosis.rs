//! The page of draws from any program.

use std::io::{self, Write};
use std::path::PathBuf;

use maud::html;
use rayon::prelude::*;

use super::charts::curve_point;
use super::parts::{badge, drawn_section, left_out, name, number, prose, table};
use crate::diagnosis::Diagnosis;
use crate::digest::{Source, worst_first};
use crate::formats::Remark;
use crate::measure::curve::halvings;
use crate::report::diagnosis::location;
use crate::support::machine::Host;
use crate::support::text::{counted, fixed, significant};
use crate::verdict::Verdict;

const MOST_ROWS: usize = 2000;
const MOST_PLOTTED: usize = 24;
const MOST_CURVES: usize = 8;
const MOST_FILES: usize = 20;

/// Writes the report of a `diagnosis` of the draws in `files`.
pub fn write(out: &mut dyn Write, diagnosis: &Diagnosis, files: &[PathBuf]) -> io::Result<()> {
    let Diagnosis { draws, summaries, .. } = diagnosis;
    let (names, verdicts) = (draws.names(), diagnosis.variable_verdicts());
    // A run saves its log density first. It is not judged, so it cannot be the worst.
    let unjudged = diagnosis.notes.contains(&Remark::SavedByRun.into()).then_some(0);
    let mut order = worst_first(summaries, &verdicts);
    order.sort_by_key(|&variable| Some(variable) == unjudged);
    let accounts = diagnosis.accounts.iter().map(Option::as_ref).collect();
    let source = Source { draws, summaries, accounts, early: &[], draws_follow: false };
    let curve = |&variable: &usize| {
        let curve = halvings(&draws.variable(variable), &summaries[variable], None);
        serde_json::json!({ "label": name(&names[variable]), "curve": Vec::from_iter(curve.iter().rev().map(|point| curve_point(point, None))) })
    };
    let data = serde_json::json!({
        "chains": draws.chains().len(),
        "draws": draws.length(),
        "variables": names.len(),
        "digest": source.digest(&order, MOST_PLOTTED, |_| None),
        "curves": order.par_iter().take(MOST_CURVES).map(curve).collect::<Vec<_>>(),
    });

    let nested = diagnosis.superchains.map(|_| "Nested R-hat");
    let titles =
        ["<Variable", "<Verdict", "Mean", "MCSE", "SD", "5%", "Median", "95%", "R-hat", "Bulk ESS", "Tail ESS"];
    let rows = html! {
        @for &variable in order.iter().take(MOST_ROWS) {
            @let summary = &summaries[variable];
            tr {
                td.text.setting { (name(&names[variable])) }
                @let word = if Some(variable) == unjudged { "n/a" } else { verdicts[variable].word() };
                td.text data-value=(verdicts[variable] as u8) { (badge(word)) }
                (number(summary.mean, location(summary.mean, summary)))
                (number(summary.mcse_mean, significant(summary.mcse_mean, 2)))
                (number(summary.sd, significant(summary.sd, 3)))
                @for quantile in [summary.q5, summary.median, summary.q95] { (number(quantile, location(quantile, summary))) }
                (number(summary.rhat, fixed(summary.rhat, 3)))
                @for ess in [summary.ess_bulk, summary.ess_tail] { (number(ess, diagnosis.ess_text(ess))) }
                @if nested.is_some() { (number(summary.rhat_nested, fixed(summary.rhat_nested, 3))) }
            }
        }
    };
    let file_names = Vec::from_iter(files.iter().take(MOST_FILES).map(|file| name(&file.to_string_lossy())));
    let title = match files[0].file_name().unwrap_or_default().to_string_lossy() {
        first if first == "-" => "Draws from standard input".into(),
        first if files.len() > 1 => format!("{first} and {}", counted(files.len() - 1, "more file")),
        only => only.into_owned(),
    };
    let (sampler, host) = (diagnosis.sampler_phrases(), Host::current(rayon::current_num_threads()));
    let body = html! {
        header {
            h1 { (name(&title)) }
            p.facts {
                (counted(draws.chains().len(), "chain")) " of " (counted(draws.length(), "draw")) " · "
                (counted(names.len(), "variable")) @for phrase in &sampler { " · " (phrase) }
            }
        }
        section #answer {
            p.conclusion {
                @match diagnosis.verdict() {
                    Verdict::Pass => { strong { "The draws pass:" } " no check found anything wrong." },
                    Verdict::Warn => { strong { "The draws have a warning:" } " use them with care." },
                    Verdict::Fail => { strong { "The draws fail:" } " do not trust them." },
                }
            }
            @for (verdict, reason) in diagnosis.reasons() { p.trouble { (badge(verdict.word())) " " (prose(&reason)) } }
            @if let Some(&worst) = order.first() {
                @let summary = &summaries[worst];
                p {
                    "The worst variable is " code { (name(&names[worst])) } ", with R-hat " (fixed(summary.rhat, 3))
                    ", bulk ESS " (diagnosis.ess_text(summary.ess_bulk)) " and tail ESS " (diagnosis.ess_text(summary.ess_tail)) "."
                }
            }
            @for caveat in diagnosis.caveats.iter().filter(|caveat| caveat.verdict() == Verdict::Pass) {
                p { strong { (caveat.heading()) ": " } (prose(&caveat.to_string())) }
            }
            @for note in diagnosis.notes.iter().take(MOST_FILES) { p.note { (prose(&note.to_string())) } }
        }
        section #variables {
            header { h2 { "Variables" } }
            (table("variables-table", &Vec::from_iter(titles.into_iter().chain(nested)), rows))
            (left_out(MOST_ROWS, names.len(), "variables are in the table", "They are the worst; `--json` gives all."))
        }
        (drawn_section("convergence", "Convergence", html! {}))
        (drawn_section("chains", "Chains", html! {}))
        section #repeat {
            header { h2 { "To repeat this" } }
            dl {
                dt { "Files" }
                dd { code { (file_names.join(" ")) } @if files.len() > MOST_FILES { " and " (files.len() - MOST_FILES) " more" } }
                dt { "Version" } dd { "mcmcbench " (host.version) ", build " (host.build) }
                dt { "Machine" } dd { (name(&host.cpu)) ", " (host.simd) }
            }
        }
    };
    super::write_page(out, &title, body, &data)
}
