//! `mcmcbench report`, and the presentation of results that `run` shares.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::{Exit, output};
use crate::ranking::{Comparison, Metric};
use crate::report::table::paragraph;
use crate::report::{SUMMARY, markdown, summary, terminal, write_files};
use crate::store::{Folder, Results, Status};
use crate::support::error::Result;
use crate::support::text::printable;

/// Rebuilds the comparison, the summary and the report from saved runs alone
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench report results/original --by gradient
  mcmcbench report results/original --markdown > ranking.md
  mcmcbench report shard1 shard2 shard3")]
pub struct Arguments {
    /// A results folder, or one for each shard of a study; the first gets all their runs, and the files
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    presentation: Presentation,
}

#[derive(clap::Args)]
pub struct Presentation {
    /// Rank by the least ESS per this
    #[arg(long, value_name = "COST", default_value = "time")]
    by: Metric,
    /// Print summary.json in place of the tables
    #[arg(long)]
    json: bool,
    /// Print the rankings as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Exit with status 1 unless every setting passes
    #[arg(long)]
    strict: bool,
}

pub fn execute(arguments: Arguments) -> Result<Exit> {
    let results = Results::open(&arguments.folders)?;
    let first = Folder::open(&arguments.folders[0])?.0;
    arguments.folders[1..].iter().try_for_each(|other| first.absorb(&Folder::open(other)?.0))?;
    let exit = arguments.presentation.show(&arguments.folders[0], &results, "")?;
    let has_broken_run = results.runs.values().any(|saved| saved.record.status != Status::Done);
    let is_unfinished = arguments.presentation.strict && results.missing().next().is_some();
    Ok(if has_broken_run || is_unfinished { Exit::Trouble } else { exit })
}

impl Presentation {
    /// Writes the files of `folder` and prints the comparison, ending with `tally`.
    pub fn show(&self, folder: &Path, results: &Results, tally: &str) -> Result<Exit> {
        let comparison = Comparison::new(results, self.by)?;
        let written = write_files(folder, results, &comparison);
        let place = format!("{tally}Results are in {}", printable(&folder.to_string_lossy()));
        if self.json {
            written?;
            output::write(|stdout| io::copy(&mut File::open(folder.join(SUMMARY))?, stdout).map(drop))?;
            comparison.cautions.iter().chain([&place]).for_each(|line| output::tell(line));
        } else if self.markdown {
            output::print(&markdown::comparison(&results.manifest, &comparison))?;
            written?;
            output::tell(&place);
        } else {
            output::print(&terminal::comparison(&results.manifest, &comparison, output::width()))?;
            written?;
            // Not wrapped, so that the path can be copied.
            output::print(&format!("\n{place}\n"))?;
        }
        Ok(if self.strict && !comparison.all_pass() { Exit::Trouble } else { Exit::Done })
    }

    /// Ends a shard. It writes no summary, as it cannot know when the other shards are done.
    pub fn show_share(&self, results: &Results, tally: &str) -> Result<Exit> {
        let comparison = Comparison::new(results, self.by)?;
        if self.json {
            output::write(|stdout| summary::write(results, &comparison, stdout, [&mut io::sink(), &mut io::sink()]))?;
            output::tell(tally);
        } else {
            output::print(&paragraph("", tally, output::width()))?;
        }
        let has_trouble = !results.runs.is_empty() && !comparison.all_pass();
        Ok(if self.strict && has_trouble { Exit::Trouble } else { Exit::Done })
    }
}
