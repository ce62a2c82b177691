//! Compares the settings on one posterior with each other, wherever the truth is unknown.

use super::Row;
use crate::verdict::agreement::{Extremes, Profile};
use crate::verdict::thresholds::{RHAT_DISAGREEING, least};
use crate::verdict::{Basis, Check};

/// Flags those of `rows` whose `profiles` differ, and says whether that leaves no setting to trust.
pub fn flag(rows: &mut [Row], profiles: &[Profile]) -> bool {
    let with_profile = |wanted: fn(&Row) -> bool| {
        Vec::from_iter((0..rows.len()).filter(|&at| !profiles[at].is_empty() && wanted(&rows[at])))
    };
    // A setting that is shown to be wrong differs for a known reason.
    let sound = with_profile(|row| {
        row.is_sound() && !row.has(Check::shows_wrong) && !row.has(|check| check == Check::Dispersion)
    });
    let divergent = with_profile(is_out_for_divergences);
    // So does one that has not mixed, which therefore cannot discredit one that has.
    let any_mixed = sound.iter().any(|&at| rows[at].has_mixed());
    let witnesses = Vec::from_iter(sound.iter().copied().filter(|&at| rows[at].has_mixed() || !any_mixed));
    let comparisons = (sound.len() * sound.len().saturating_sub(1) / 2 + sound.len() * divergent.len()) as f64;
    let mut extremes = Extremes::default();
    witnesses.iter().filter(|_| sound.len() > 1).for_each(|&at| extremes.add(&profiles[at], comparisons));

    let mut disagreement = false;
    for &at in &sound {
        let is_witness = witnesses.binary_search(&at).is_ok();
        let grossly = |&other: &usize| {
            let difference = profiles[at].difference(&profiles[other], comparisons, least::GROSS)?;
            // Divergences make a sampler miss a part of the posterior. That is no evidence against draws that have
            // more of it, and that the model's gradient vouches for.
            let is_explained = rows[at].checked.contains(&Basis::Score)
                && profiles[other].is_narrower(&profiles[at], &difference.variable);
            (!is_explained).then_some(difference)
        };
        let difference = extremes.difference(&profiles[at], comparisons).or_else(|| divergent.iter().find_map(grossly));
        if witnesses.len() > usize::from(is_witness) {
            rows[at].checked.push(Basis::Others);
        }
        if let Some(difference) = difference {
            rows[at].add_finding(difference.finding());
            disagreement |= is_witness;
        }
    }
    disagreement
}

/// Whether `row` fails, and nothing but its trajectories and its length speaks against its draws.
fn is_out_for_divergences(row: &Row) -> bool {
    let is_other =
        |check| !matches!(check, Check::Divergences | Check::Energy | Check::TreeDepth | Check::Ess | Check::Rhat);
    !row.is_sound()
        && row.has(|check| check == Check::Divergences)
        && !row.has(is_other)
        && row.rhat <= RHAT_DISAGREEING
}
