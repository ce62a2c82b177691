//! A diagnosis as text for a terminal, and as CSV.

use std::io::{self, Write};

use crate::diagnosis::{Diagnosis, Totals};
use crate::diagnostics::{Summary, Undefined};
use crate::digest::worst_first;
use crate::formats::names::listed;
use crate::report::sheet::Sheet;
use crate::report::table::{ALWAYS, Column, Table, paragraph};
use crate::support::text::{amount, counted, duration, fixed, significant};
use crate::verdict::Verdict;

/// With more variables than this, only the worst are shown.
const MOST_ROWS: usize = 40;
const WORST_ROWS: usize = 20;

impl Diagnosis {
    /// The table of variables, what the sampler recorded, and the verdict, within `width` columns.
    pub fn render(&self, width: usize) -> String {
        let (names, all) = (self.draws.names(), !self.extras.is_empty());
        let verdicts = self.variable_verdicts();
        let mut shown =
            if names.len() > MOST_ROWS { worst_first(&self.summaries, &verdicts) } else { (0..names.len()).collect() };
        let hidden = shown.split_off(if all || names.len() <= MOST_ROWS { names.len() } else { WORST_ROWS });

        let (chains, draws) = (counted(self.draws.chains().len(), "chain"), counted(self.draws.length(), "draw"));
        let order = if names.len() > MOST_ROWS { ", the worst first" } else { "" };
        let mut text =
            paragraph("", &format!("{chains} of {draws}, {}{order}", counted(names.len(), "variable")), width);
        text += &format!("\n{}", self.table(&shown, &verdicts, |variable| self.usual_cells(variable)).render(width));
        if all {
            text +=
                &format!("\n{}", self.table(&shown, &verdicts, |variable| self.extra_cells(variable)).render(width));
        }
        if !hidden.is_empty() {
            let troubled = hidden.iter().filter(|&&variable| verdicts[variable] != Verdict::Pass).count();
            let rest = format!("and {} more, of which {troubled} do not pass; see --variables and --all", hidden.len());
            text += &paragraph("", &rest, width);
        }
        text.push('\n');
        for reason in [Undefined::Constant, Undefined::Ties, Undefined::NonFinite, Undefined::TooFewDraws] {
            let affected = names.iter().zip(&self.summaries).filter(|(_, summary)| summary.undefined == Some(reason));
            let affected: Vec<_> = affected.map(|(name, _)| name).collect();
            if !affected.is_empty() {
                text += &paragraph("Undefined: ", &format!("{} ({})", listed(&affected), reason.words()), width);
            }
        }
        let sampler = self.sampler.phrases();
        if !sampler.is_empty() {
            text += &paragraph("Sampler: ", &sampler.join(", "), width);
        }
        text + &self.render_verdict(width)
    }

    /// The verdict, with its reasons and what could not be checked, within `width` columns.
    pub fn render_verdict(&self, width: usize) -> String {
        let reasons = self.reasons().into_iter().map(|(verdict, reason)| (verdict.word(), reason));
        let passing = self.caveats.iter().filter(|caveat| caveat.verdict() == Verdict::Pass);
        let lines = reasons.chain(passing.map(|caveat| (caveat.heading(), caveat.to_string())));
        let lines: String = lines.map(|(heading, text)| paragraph(&format!("  {heading}: "), &text, width)).collect();
        format!("Verdict: {}\n{lines}", self.verdict().word())
    }

    /// Writes a row for each variable.
    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::new(out);
        for (variable, (name, verdict)) in self.draws.names().iter().zip(self.variable_verdicts()).enumerate() {
            sheet.text("variable", name);
            for cell in self.statistics(variable) {
                sheet.numbers([cell]);
            }
            sheet.plain("capped", &self.capped(variable).join(" ")).plain("verdict", verdict.word()).end_row()?;
        }
        sheet.finish()
    }

    /// An effective sample size, with a star if it is at the cap.
    pub(super) fn ess_text(&self, ess: f64) -> String {
        amount(ess) + if self.is_capped(ess) { "*" } else { "" }
    }

    /// What the sampler recorded, in a few words each.
    pub fn sampler_phrases(&self) -> Vec<String> {
        self.sampler.phrases()
    }

    fn table(&self, shown: &[usize], verdicts: &[Verdict], cells: impl Fn(usize) -> Vec<Cell>) -> Table {
        let titles = cells(0).into_iter().map(|(title, priority, _)| Column::values(title, priority));
        let mut table = Table::new(std::iter::once(Column::names("variable")).chain(titles).collect());
        for &variable in shown {
            let values = cells(variable).into_iter().map(|(.., text)| text);
            table.push(
                std::iter::once(self.draws.names()[variable].clone()).chain(values).collect(),
                verdicts[variable],
            );
        }
        table
    }

    fn usual_cells(&self, variable: usize) -> Vec<Cell> {
        let summary = &self.summaries[variable];
        let mut cells = vec![
            ("mean", 7, location(summary.mean, summary)),
            ("mcse", 1, significant(summary.mcse_mean, 2)),
            ("sd", 5, significant(summary.sd, 3)),
            ("q5", 3, location(summary.q5, summary)),
            ("median", 2, location(summary.median, summary)),
            ("q95", 3, location(summary.q95, summary)),
            ("rhat", if self.superchains.is_some() { 4 } else { ALWAYS }, fixed(summary.rhat, 3)),
            ("ess_bulk", 8, self.ess_text(summary.ess_bulk)),
            ("ess_tail", 6, self.ess_text(summary.ess_tail)),
        ];
        cells.extend(self.superchains.map(|_| ("nested", ALWAYS, fixed(summary.rhat_nested, 3))));
        cells
    }

    fn extra_cells(&self, variable: usize) -> Vec<Cell> {
        let (summary, extras) = (&self.summaries[variable], &self.extras[variable]);
        vec![
            ("mad", 1, significant(summary.mad, 3)),
            ("rhat_basic", 4, fixed(summary.rhat_basic, 3)),
            ("gelman_rubin", ALWAYS, fixed(extras.gelman_rubin, 3)),
            ("ess_basic", 5, self.ess_text(summary.ess_basic)),
            ("ess_sd", 6, self.ess_text(summary.ess_sd)),
            ("mcse_sd", 3, significant(summary.mcse_sd, 2)),
            ("mcse_q5", 2, significant(extras.mcse_q5, 2)),
            ("mcse_q95", 2, significant(extras.mcse_q95, 2)),
            ("|geweke|", 7, fixed(extras.geweke.iter().fold(f64::NAN, |most, z| most.max(z.0.abs())), 2)),
        ]
    }
}

/// A column's title, its priority, and one value.
type Cell = (&'static str, u8, String);

/// A location, with enough digits to show differences of a tenth of the sd.
pub fn location(value: f64, summary: &Summary) -> String {
    let extra = if summary.sd > 0.0 { (value.abs() / summary.sd).log10().clamp(0.0, 12.0) } else { 0.0 };
    significant(value, 3 + extra as usize)
}

impl Totals {
    fn phrases(&self) -> Vec<String> {
        let least_e_bfmi = self.e_bfmi.iter().flatten().map(|e_bfmi| e_bfmi.0).filter(|e_bfmi| !e_bfmi.is_nan());
        let phrases = [
            self.divergences.map(|count| counted(count, "divergence")),
            self.mean_tree_depth.map(|depth| format!("mean tree depth {depth:.1}")),
            least_e_bfmi.reduce(f64::min).map(|e_bfmi| format!("least E-BFMI {e_bfmi:.2}")),
            self.accept_prob.map(|probability| format!("acceptance {probability:.2}")),
            self.warmup_seconds.map(|seconds| format!("warm-up {}", duration(seconds))),
            self.sampling_seconds.map(|seconds| format!("sampling {}", duration(seconds))),
        ];
        phrases.into_iter().flatten().collect()
    }
}
