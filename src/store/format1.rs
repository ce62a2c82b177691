//! Reads runs of results format 1, which saved findings as sentences and kept fewer measurements.
//!
//! Such a run keeps the judgement that was made of it. Its summaries are judged again with its replicates.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{DrawsFile, Failure, Record, RunId, Status};
use crate::diagnostics::{Mixing, Summary};
use crate::measure::{BurnIn, CurvePoint, Details, Measures, Variable};
use crate::support::machine::Host;
use crate::support::number;
use crate::verdict::{Check, Errors, Finding, Judgement, Needed, Recorded, Trouble, Verdict};

#[derive(Deserialize)]
pub struct OldRecord {
    id: RunId,
    saved_at: f64,
    host: Host,
    status: Status,
    error: Option<String>,
    longest_chain_seconds: f64,
    measures: Option<OldMeasures>,
    draws_files: Vec<(String, u64)>,
    draws_have_warmup: bool,
}

#[derive(Deserialize)]
struct OldMeasures {
    #[serde(flatten)]
    measures: Measures,
    findings: Vec<OldFinding>,
    worst: Mixing,
    #[serde(with = "number")]
    min_ess: f64,
    worst_variable: Option<String>,
    #[serde(with = "number")]
    max_error: f64,
    needed: Option<Needed>,
    burn_in: Option<BurnIn>,
}

#[derive(Deserialize)]
struct OldFinding {
    check: Check,
    verdict: Verdict,
    reason: String,
    chance: f64,
}

#[derive(Deserialize)]
pub struct OldDetails {
    variables: IndexMap<String, OldVariable>,
    curve: Vec<CurvePoint>,
}

#[derive(Deserialize)]
struct OldVariable {
    #[serde(flatten)]
    summary: Summary,
    errors: Option<Errors>,
}

impl OldRecord {
    /// The record in today's form and, if the run is done, the judgement that was made of it.
    pub fn migrate(self) -> (Record, Option<Judgement>) {
        let (measures, judgement) = self.measures.map(OldMeasures::migrate).unzip();
        let file = |(name, bytes)| DrawsFile { name, bytes, has_warmup: self.draws_have_warmup };
        let record = Record {
            id: self.id,
            lengths: None,
            is_pilot: false,
            saved_at: self.saved_at,
            sitting: None,
            host: self.host,
            longest_chain_seconds: self.longest_chain_seconds,
            outcome: measures.ok_or(Failure::Recorded(self.status, self.error.unwrap_or_default())),
            draws_files: self.draws_files.into_iter().map(file).collect(),
        };
        (record, judgement)
    }
}

impl OldMeasures {
    fn migrate(self) -> (Measures, Judgement) {
        let Self { measures, findings, worst, min_ess, worst_variable, max_error, needed, burn_in } = self;
        let finding = |OldFinding { check, verdict, reason, chance }| Finding {
            check,
            verdict,
            chance,
            trouble: Trouble::Recorded(reason),
        };
        let findings = findings.into_iter().map(finding).collect();
        (
            measures,
            Judgement {
                findings,
                worst,
                are_chains_apart: false,
                min_ess,
                worst_variable,
                max_error,
                gradients_to_low_bias: None,
                needed,
                burn_in,
            },
        )
    }
}

impl OldDetails {
    /// The details in today's form, and what was recorded of a run with this `judgement`.
    pub fn migrate(self, judgement: Judgement) -> (Details, Recorded) {
        let errors = self.variables.values().map(|variable| variable.errors).collect();
        let variable = |(name, OldVariable { summary, .. })| {
            (name, Variable { summary, non_finite: None, stay: None, nested: None, shares: None })
        };
        let variables = self.variables.into_iter().map(variable).collect();
        (Details { variables, curve: self.curve, ..Details::default() }, Recorded { judgement, errors })
    }
}
