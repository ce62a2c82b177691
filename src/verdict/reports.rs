//! Checks what an outside program says of its own costs against what was measured.

use super::thresholds::{NEGLIGIBLE_TIME, SHORTEST_ITERATION, TIME_SLACK};
use super::{Check, Conditions, Finding, Trouble, Verdict};
use crate::measure::Measures;
use crate::sampler::Clock;

/// The figures of `measures` that cannot be true.
pub fn check(measures: &Measures, conditions: &Conditions) -> impl Iterator<Item = Finding> + use<> {
    let (chains, iterations) = (conditions.chains as f64, conditions.chains as f64 * conditions.iterations as f64);
    let reported = measures.cpu_seconds.timed();
    let is_impossible = |&measured: &f64| {
        reported > TIME_SLACK.0 * measured + TIME_SLACK.1 * chains
            || reported < SHORTEST_ITERATION * iterations
            || reported < NEGLIGIBLE_TIME * chains.min(measured)
    };
    let time = measures.process_seconds.filter(|_| measures.clock == Clock::Reported).filter(is_impossible);
    // A count of 0 says that the sampler makes no use of the density.
    let count = measures
        .evaluations
        .density
        .filter(|&count| measures.has_reported_counts && count > 0 && (count as f64) < iterations);
    let time = time.map(|measured| (Check::ReportedTime, Trouble::ImpossibleTime { reported, measured, iterations }));
    let count = count.map(|reported| (Check::ReportedCount, Trouble::ImpossibleCount { reported, iterations }));
    time.into_iter().chain(count).map(|(check, trouble)| Finding::certain(check, Verdict::Warn, trouble))
}
