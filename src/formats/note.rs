//! What a reader dropped, trimmed or inferred on the way.

use std::fmt;

use crate::support::text::listed;

/// Something about a file that its user should know.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Remark {
    /// This line ends the file, and was cut off.
    CutOff(usize),
    /// These columns do not hold numbers.
    NotNumbers(Vec<String>),
    /// These arrays do not have the posterior's chains and draws.
    OtherShape(Vec<String>),
    /// These JAGS files hold summaries over chains or iterations.
    NotChains(Vec<String>),
    /// These columns were taken for a program's own statistics.
    OwnColumns(&'static str, Vec<String>),
    /// At most this many rows a chain are marked as warm-up.
    MarkedWarmup(usize),
    /// The caller asked to drop this many draws a chain.
    AskedWarmup(usize),
    /// A program wrote more draws than were asked for.
    Surplus {
        /// The draws in the file.
        written: usize,
        /// The draws that are kept.
        asked: usize,
    },
    /// The chains had unequal lengths.
    Trimmed {
        /// The length that all have now.
        shortest: usize,
        /// The chain of that length, from 1.
        chain: usize,
        /// The greatest length.
        longest: usize,
    },
    /// One side counts these arrays from 0, and the other from 1.
    Shifted(Vec<String>),
    /// This column starts again for each of this many chains.
    Restarts(String, usize),
    /// This many chains stand side by side.
    SideBySide(usize),
    /// This many walkers take turns in the rows, with no column to say so.
    Interleaved(usize),
    /// The chains are the walkers of an ensemble.
    Walkers,
    /// This variable rises in equal steps.
    Counts(String),
    /// Rows were repeated as often as this column says.
    Weighted(String),
    /// The draws come from an approximation, made by this method of Stan's.
    Approximation(String),
    /// The first row is the mean of ADVI's approximation.
    MeanRow,
    /// Stan did not write its closing times.
    Unfinished,
    /// A run saved these draws, and with them a log density that it did not judge.
    SavedByRun,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CutOff(line) => write!(f, "dropped line {line}, which was cut off"),
            Self::NotNumbers(names) => write!(f, "ignored {}, for holding no plain numbers", listed(names)),
            Self::OtherShape(names) => write!(f, "ignored {}, for having other chains or draws", listed(names)),
            Self::NotChains(files) => write!(f, "left out {}, where JAGS keeps what is not a chain", listed(files)),
            Self::OwnColumns(program, names) => {
                write!(f, "took {} for the sampler's own, as {program} names them", listed(names))
            }
            Self::MarkedWarmup(rows) => write!(f, "dropped {rows} rows a chain that are marked as warm-up"),
            Self::AskedWarmup(draws) => write!(f, "dropped the first {draws} draws of each chain, as asked"),
            Self::Surplus { written, asked } => {
                write!(f, "the program wrote {written} draws where {asked} were asked for; the last are kept")
            }
            Self::Trimmed { shortest, chain, longest } => write!(
                f,
                "trimmed every chain to its first {shortest} draws, the length of chain {chain}; \
                 the longest had {longest}"
            ),
            Self::Shifted(arrays) => {
                write!(f, "shifted the indices of {} by one: one side counts from 0", listed(arrays))
            }
            Self::Restarts(column, chains) if column.is_empty() => {
                write!(f, "read {chains} chains, as the row numbers start again")
            }
            Self::Restarts(column, chains) => write!(f, "read {chains} chains, as `{column}` starts again"),
            Self::SideBySide(chains) => write!(f, "read {chains} chains that stand side by side"),
            Self::Interleaved(walkers) => {
                write!(f, "read {walkers} walkers that take turns, as draws repeat {walkers} rows apart")
            }
            Self::Walkers => f.write_str("the chains are the walkers of one ensemble"),
            Self::Counts(column) => {
                write!(f, "`{column}` rises in equal steps; if it counts iterations, give `--iteration {column}`")
            }
            Self::Weighted(column) => write!(f, "repeated each row as often as `{column}` says"),
            Self::Approximation(method) => {
                write!(f, "these draws come from Stan's `{method}` method, not from its sampler")
            }
            Self::MeanRow => f.write_str("dropped the first row, which is the approximation's mean"),
            Self::Unfinished => f.write_str("Stan did not finish this chain"),
            Self::SavedByRun => f.write_str("`lp__` is shown but not judged, as in the run that saved these draws"),
        }
    }
}

/// A remark, and the files that it is about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    /// What there is to say.
    pub remark: Remark,
    /// None if it is about all of them.
    pub files: Vec<String>,
}

impl From<Remark> for Note {
    fn from(remark: Remark) -> Self {
        Self { remark, files: Vec::new() }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.files.is_empty() {
            write!(f, "{}: ", listed(&self.files))?;
        }
        self.remark.fmt(f)
    }
}
