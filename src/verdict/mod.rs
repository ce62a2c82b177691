//! Judges measurements: pass, warn or fail, with findings.
//!
//! Everything here is a pure function of saved numbers, so a new reference or threshold samples nothing again.
//! Findings are typed, and `words` turns them into sentences.

pub(crate) mod agreement;
mod convergence;
mod dispersion;
mod evidence;
mod finding;
mod input;
mod joint;
mod needed;
mod reports;
mod run;
mod score;
mod setting;
mod superchains;
pub(crate) mod thresholds;
mod trajectories;
mod truth;
mod words;

pub use convergence::{convergence, variable_verdicts};
pub use finding::{Basis, Cause, Check, Finding, Miss, Verdict};
pub(crate) use finding::{Trouble, Unchecked};
pub(crate) use input::{Conditions, Measured, Recorded};
pub use needed::Needed;
pub use run::Judgement;
pub(crate) use run::judge_run;
pub(crate) use setting::{Standing, judge_setting};
pub use thresholds::{ESS_WANTED, RHAT_WANTED};
pub use trajectories::hamiltonian;
pub use truth::Errors;
