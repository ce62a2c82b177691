//! What qualifies a verdict on draws that the harness did not make itself.

use std::fmt;

use crate::formats::{Note, Remark, SamplerRecord};
use crate::support::text::listed;
use crate::verdict::Verdict;

/// Something that the draws cannot show, or that makes their figures mean less than they seem to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caveat {
    /// The draws come from an approximation, made by this method of Stan's.
    Approximation(String),
    /// These variables were written with too few digits for their spread.
    Rounded(Vec<String>),
    /// There is no other chain to compare with.
    OneChain,
    /// The chains are walkers that depend on each other.
    Walkers,
    /// This many of the chains have no record of divergences.
    NoDivergences {
        /// The chains without one.
        lacking: usize,
        /// All the chains.
        chains: usize,
    },
    /// The rows were repeated by the weights in this column.
    Weighted(String),
    /// An ESS of these variables is the greatest that is ever reported.
    Capped(Vec<String>),
}

impl Caveat {
    /// The caveat that a reader's `note` amounts to, if any.
    pub(super) fn of_note(note: &Note) -> Option<Self> {
        match &note.remark {
            Remark::Approximation(method) => Some(Self::Approximation(method.clone())),
            Remark::Walkers => Some(Self::Walkers),
            Remark::Weighted(column) => Some(Self::Weighted(column.clone())),
            _ => None,
        }
    }

    /// What cannot be checked of the chains with these `records`.
    pub(super) fn of_records(records: &[SamplerRecord]) -> impl Iterator<Item = Self> {
        let (chains, lacking) = (records.len(), records.iter().filter(|record| !record.has_divergences).count());
        let divergences = (lacking > 0).then_some(Self::NoDivergences { lacking, chains });
        (chains == 1).then_some(Self::OneChain).into_iter().chain(divergences)
    }

    /// The best verdict that it allows.
    pub fn verdict(&self) -> Verdict {
        if matches!(self, Self::Approximation(_) | Self::Rounded(_)) { Verdict::Warn } else { Verdict::Pass }
    }

    /// Whether it names a check that could not be made.
    pub fn is_unchecked(&self) -> bool {
        matches!(self, Self::OneChain | Self::Walkers | Self::NoDivergences { .. })
    }

    /// The word or two that it stands under in a verdict.
    pub fn heading(&self) -> &'static str {
        match self {
            Self::Weighted(_) => "weighted",
            Self::Capped(_) => "capped",
            _ if self.is_unchecked() => "not checked",
            _ => self.verdict().word(),
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approximation(method) => write!(
                f,
                "the draws come from an approximation (Stan's `{method}` method), and R-hat and ESS cannot tell how \
                 far it is from the posterior; compare it with a sampler"
            ),
            Self::Rounded(names) => write!(
                f,
                "the draws of {} look rounded to about their sd, which distorts it and the quantiles; \
                 save more digits, as with Stan's `sig_figs`",
                listed(names)
            ),
            Self::OneChain => f.write_str(
                "whether chains agree, as there is only one chain; run four, or keep each one's label when saving them",
            ),
            Self::Walkers => f.write_str(
                "whether independent runs agree, as the walkers of one ensemble depend on each other (the ESS allows \
                 for that); run it again",
            ),
            Self::NoDivergences { lacking, chains } if lacking == chains => f.write_str(
                "divergences, as none are recorded; if the sampler is Hamiltonian, save them with the draws",
            ),
            Self::NoDivergences { lacking, chains } => {
                write!(f, "divergences in {lacking} of {chains} chains, which have no record of them")
            }
            Self::Weighted(column) => write!(f, "each row counts as often as `{column}` says"),
            Self::Capped(names) => {
                write!(f, "an ESS (*) of {} is capped at N log10 N for N draws, and is no estimate", listed(names))
            }
        }
    }
}
