//! `mcmcbench report`, and the presentation of results that `run` shares.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::cost::Cost;
use super::{Exit, output};
use crate::benchmark::on_threads;
use crate::ranking::Comparison;
use crate::report::table::paragraph;
use crate::report::{SUMMARY, markdown, paper, summary, terminal, write_files};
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
    pub by: Cost,
    /// Print summary.json in place of the tables
    #[arg(long)]
    json: bool,
    /// Print the rankings as Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print a table of models by settings in LaTeX
    #[arg(long, conflicts_with_all = ["json", "markdown"])]
    latex: bool,
    /// Also print the other measures of efficiency, every reason, and the winner's estimates
    #[arg(long, short)]
    verbose: bool,
    /// Exit with status 1 unless every setting passes
    #[arg(long)]
    strict: bool,
}

pub fn execute(arguments: Arguments) -> Result<Exit> {
    let results = Results::open(&arguments.folders)?;
    let first = Folder::open(&arguments.folders[0])?.0;
    arguments.folders[1..].iter().try_for_each(|other| first.absorb(&Folder::open(other)?.0))?;
    let comparison = on_threads(super::threads(None), || Comparison::new(&results, arguments.presentation.by.into()))??;
    let written = write_files(&arguments.folders[0], &results, &comparison).err();
    let exit = arguments.presentation.show(&arguments.folders[0], &results, &comparison, "", written.is_none())?;
    written.map_or(Ok(()), Err)?;
    let has_broken_run = results.runs.values().any(|saved| saved.record.status() != Status::Done);
    let is_unfinished = arguments.presentation.strict && results.missing().next().is_some();
    Ok(if has_broken_run || is_unfinished { Exit::Trouble } else { exit })
}

impl Presentation {
    /// Prints the `comparison` and, if the files of `folder` `are_written`, ends with `tally` and where they are.
    pub fn show(
        &self,
        folder: &Path,
        results: &Results,
        comparison: &Comparison,
        tally: &str,
        are_written: bool,
    ) -> Result<Exit> {
        let place = are_written.then(|| format!("{tally}Results are in {}", printable(&folder.to_string_lossy())));
        if self.json && are_written {
            output::write(|stdout| io::copy(&mut File::open(folder.join(SUMMARY))?, stdout).map(drop))?;
            comparison.cautions.iter().chain(&place).for_each(|line| output::tell(line));
        } else if self.json {
            print_summary(results, comparison)?;
        } else if self.markdown || self.latex {
            let write = if self.latex { paper::latex } else { markdown::comparison };
            output::print(&write(&results.manifest, comparison))?;
            place.iter().for_each(|place| output::tell(place));
        } else {
            let layout = terminal::Layout { width: output::width(), is_verbose: self.verbose };
            output::print(&terminal::comparison(&results.manifest, comparison, layout))?;
            // Not wrapped, so that the path can be copied.
            place.iter().try_for_each(|place| output::print(&format!("\n{place}\n")))?;
        }
        if self.strict && comparison.all_pass() && comparison.rows().any(|row| row.cause.is_some()) {
            output::tell("note: among so many settings, chance gives alarms like these, so --strict allows them");
        }
        Ok(if self.strict && !comparison.all_pass() { Exit::Trouble } else { Exit::Done })
    }

    /// Ends a shard. It writes no summary, as it cannot know when the other shards are done.
    pub fn show_share(&self, results: &Results, comparison: &Comparison, tally: &str) -> Result<Exit> {
        if self.json {
            print_summary(results, comparison)?;
            output::tell(tally);
        } else {
            output::print(&paragraph("", tally, output::width()))?;
        }
        let has_trouble = !results.runs.is_empty() && !comparison.all_pass();
        Ok(if self.strict && has_trouble { Exit::Trouble } else { Exit::Done })
    }
}

fn print_summary(results: &Results, comparison: &Comparison) -> Result<()> {
    output::write(|stdout| {
        summary::write(results, comparison, stdout, [&mut io::sink(), &mut io::sink(), &mut io::sink()])
    })
}
