//! What is saved of one run, apart from its details. Changing any of this changes the results format.

use serde::{Deserialize, Serialize};

use super::RunId;
use crate::measure::Measures;
use crate::sampler::Lengths;
use crate::support::machine::Host;

/// How a run ended, in a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Every chain finished.
    Done,
    /// A chain ended in an error or a panic.
    Failed,
    /// A chain ran out of time.
    Timeout,
    /// The setting cannot work on the model, so nothing was run.
    NotApplicable,
}

impl Status {
    /// The word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
            Self::NotApplicable => "not_applicable",
        }
    }
}

/// The small part of a saved run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The run.
    pub id: RunId,
    /// Its lengths. Format 1 does not say, and its runs have their setting's.
    pub lengths: Option<Lengths>,
    /// Whether it only served to choose the lengths of other runs.
    pub is_pilot: bool,
    /// When it was saved, in seconds since 1970.
    pub saved_at: f64,
    /// When the execution that made it began; `None` in format 1.
    pub sitting: Option<f64>,
    /// Where it ran.
    pub host: Host,
    /// The wall time of its longest chain; for a timeout, the time that was allowed.
    pub longest_chain_seconds: f64,
    /// What was measured, or why nothing was.
    pub outcome: Result<Measures, Failure>,
    /// The files of draws that were written for it.
    pub draws_files: Vec<DrawsFile>,
}

/// Why a run has no measurements.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// A chain ran out of time.
    Timeout {
        /// The chain, from 1.
        chain: usize,
        /// The seconds that it was allowed.
        allowed: f64,
        /// The last words of its program, if it has one.
        said: String,
    },
    /// A sampler or a model gave an error, or panicked.
    Error {
        /// The chain, from 1, if it happened in one.
        chain: Option<usize>,
        /// What it said.
        message: String,
    },
    /// Format 1 saved only these.
    Recorded(Status, String),
}

/// A file in `draws/`, as it was written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DrawsFile {
    /// Its name.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// Whether it holds the warm-up.
    pub has_warmup: bool,
}

impl Record {
    /// How the run ended.
    pub fn status(&self) -> Status {
        self.outcome.as_ref().map_or_else(Failure::status, |_| Status::Done)
    }

    /// Whether running it with these `lengths` and this `timeout` would end the same way.
    pub(super) fn fits(&self, lengths: Option<Lengths>, timeout: Option<f64>) -> bool {
        let allowed = timeout.unwrap_or(f64::INFINITY);
        let is_timely = match self.outcome {
            Ok(_) => self.longest_chain_seconds <= allowed,
            Err(Failure::Timeout { .. }) => allowed <= self.longest_chain_seconds,
            Err(_) => true,
        };
        is_timely && lengths.is_none_or(|wanted| self.lengths == Some(wanted))
    }
}

impl Failure {
    /// How the run ended.
    pub fn status(&self) -> Status {
        match *self {
            Self::Timeout { .. } => Status::Timeout,
            Self::Error { .. } => Status::Failed,
            Self::Recorded(status, _) => status,
        }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Timeout { chain, allowed, said } => {
                let allowed = crate::support::text::exact(*allowed);
                write!(f, "chain {chain} ran out of its {allowed} s; raise `timeout_seconds`, or shorten the run{said}")
            }
            Self::Error { chain: Some(chain), message } => write!(f, "chain {chain}: {message}"),
            Self::Error { chain: None, message } | Self::Recorded(_, message) => f.write_str(message),
        }
    }
}
