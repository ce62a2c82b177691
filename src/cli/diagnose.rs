//! `mcmcbench diagnose`: judges draws from any program.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::{Exit, output};
use crate::diagnosis::{Options, diagnose};
use crate::formats::ColumnChoice;
use crate::report::html::write_diagnosis;
use crate::support::error::{Error, Result};
use crate::support::files::write_atomically;
use crate::verdict::Verdict;

/// Diagnoses draws from any program. The files together are one set of chains
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench diagnose output_*.csv --report report.html
  mcmcbench diagnose fit.nc --csv
  mcmcbench diagnose CODAindex.txt CODAchain*.txt --warmup 500
  mcmcbench diagnose draws.parquet --variables 'beta,sigma*' --json")]
pub struct Arguments {
    /// Stan CSV, other tables, Parquet, NetCDF or CODA files; `-` or none for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print the table as CSV, and the verdict on standard error
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Also write a page of plots to this HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Show every variable and every statistic
    #[arg(long)]
    all: bool,
    /// Only these names, arrays or globs, separated by commas
    #[arg(long, value_name = "NAMES")]
    variables: Vec<String>,
    /// Drop each chain's first N draws, beyond any that the file marks as warm-up
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: usize,
    /// The column that labels chains; `columns` if they stand side by side; or `none`
    #[arg(long, value_name = "NAME")]
    chain: Option<String>,
    /// The column that counts iterations, or `none`
    #[arg(long, value_name = "NAME")]
    iteration: Option<String>,
    /// The column that says how many draws each row stands for, or `none`
    #[arg(long, value_name = "NAME")]
    weights: Option<String>,
    /// The chains are the walkers of an ensemble, though the files do not say so
    #[arg(long)]
    ensemble: bool,
    /// Judge by nested R-hat, with the chains as K groups of consecutive chains
    #[arg(long, value_name = "K")]
    superchains: Option<usize>,
    /// Use at most N threads [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Exit with status 1 unless the verdict is `pass`
    #[arg(long)]
    strict: bool,
}

pub fn execute(mut arguments: Arguments) -> Result<Exit> {
    if arguments.files.is_empty() {
        if std::io::stdin().is_terminal() {
            return Err(Error::new("no draws were given").fix("name their files, or pipe them in"));
        }
        arguments.files.push("-".into());
    }
    if let Some(folder) = arguments.files.iter().find(|path| path.is_dir()) {
        let fix = "name the files of draws in it. Of a study, `run --save-draws` writes them to draws-by-name/";
        return Err(Error::new("this is a folder").fix(fix).in_file(folder));
    }
    // `--report output_*.csv` makes the first chain's file the report's name.
    let is_page = |path: &Path| {
        path.extension().is_some_and(|end| matches!(&*end.to_string_lossy().to_lowercase(), "html" | "htm"))
    };
    if let Some(path) = arguments.report.as_ref().filter(|path| path.exists() && !is_page(path)) {
        let error = Error::new("the report would overwrite this, which is not a page");
        return Err(error.fix("give --report a name that ends in .html").in_file(path));
    }
    let choice = |name: &Option<String>| name.as_deref().map(ColumnChoice::from).unwrap_or_default();
    let options = Options {
        variables: arguments.variables.iter().flat_map(|list| split_names(list)).collect(),
        warmup: arguments.warmup,
        chain: choice(&arguments.chain),
        iteration: choice(&arguments.iteration),
        weights: choice(&arguments.weights),
        ensemble: arguments.ensemble,
        superchains: arguments.superchains,
        all: arguments.all,
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(super::threads(arguments.threads)).build();
    let pool = pool.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
    let diagnosis = pool.install(|| diagnose(&arguments.files, &options))?;
    diagnosis.notes.iter().for_each(|note| output::tell(&format!("note: {note}")));
    if arguments.json {
        output::print_json(&diagnosis)?;
    } else if arguments.csv {
        output::write(|out| diagnosis.write_csv(out))?;
        diagnosis.render_verdict(output::width()).lines().for_each(output::tell);
    } else {
        output::print(&diagnosis.render(output::width()))?;
    }
    if let Some(path) = &arguments.report {
        pool.install(|| write_atomically(path, |page| write_diagnosis(page, &diagnosis, &arguments.files)))?;
    }
    Ok(if arguments.strict && diagnosis.verdict() != Verdict::Pass { Exit::Trouble } else { Exit::Done })
}

/// Splits at the commas that are outside brackets, so that `M[1,2]` stays whole.
fn split_names(list: &str) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from("[(".contains(c)) - i32::from("])".contains(c));
        c == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}
