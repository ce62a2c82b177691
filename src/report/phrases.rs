//! What the terminal, the page and Markdown all say of a ranking.

use std::collections::BTreeSet;

use indexmap::{IndexMap, IndexSet};

use super::suite::on_engines;
use crate::measure::{BurnIn, CrossSection};
use crate::ranking::{Ranking, Row};
use crate::store::Manifest;
use crate::support::text::{UNDEFINED, amount, counted, duration, fixed, significant};
use crate::verdict::{Basis, Cause};

/// What the models of `ranking` are, and what its settings were checked by.
pub fn subtitle(manifest: &Manifest, ranking: &Ranking) -> String {
    let first = &manifest.models[ranking.models[0]];
    let what = if ranking.models.len() > 1 { counted(ranking.models.len(), "form") } else { first.kind.clone() };
    let what = what + &on_engines(ranking.models.iter().map(|&model| &manifest.models[model]));
    let bases = BTreeSet::from_iter(
        ranking.settings.iter().flat_map(|row| &row.checked).filter(|&&basis| basis > Basis::Divergences),
    );
    let checked = match &Vec::from_iter(bases.into_iter().map(|basis| basis.words()))[..] {
        [] => String::new(),
        [only] => format!(", checked by {only}"),
        [others @ .., last] => format!(", checked by {} and {last}", others.join(", ")),
    };
    format!("{what}, {}{checked}", counted(first.variables, "variable"))
}

/// What the models of `ranking` say of themselves, each thing once.
pub fn model_notes<'a>(manifest: &'a Manifest, ranking: &Ranking) -> IndexSet<&'a String> {
    ranking.models.iter().flat_map(|&model| &manifest.models[model].description.notes).collect()
}

/// The draws that each chain of `row` keeps, and their thinning.
pub fn length(row: &Row) -> String {
    match row.thin {
        _ if row.verdict.is_none() => UNDEFINED.into(),
        1 => amount(row.draws as f64),
        thin => format!("{}×{thin}", amount(row.draws as f64)),
    }
}

/// Whether the R-hat of `row` is the nested one.
pub fn is_nested(manifest: &Manifest, row: &Row) -> bool {
    manifest.settings[manifest.pairs[row.pair].setting].superchains.is_some()
}

/// The R-hat of `row`, marked if it is the nested one and its column is not.
pub fn rhat(manifest: &Manifest, row: &Row) -> String {
    let is_odd = is_nested(manifest, row) && rhat_title(manifest) == "R-hat";
    fixed(row.rhat, if row.rhat < 10.0 { 3 } else { 0 }) + if is_odd { " nested" } else { "" }
}

pub fn rhat_title(manifest: &Manifest) -> &'static str {
    if manifest.settings.iter().all(|setting| setting.superchains.is_some()) { "Nested R-hat" } else { "R-hat" }
}

/// The burn-in of each setting that has one. A study with that many chains was made to find it.
pub fn burn_ins(ranking: &Ranking) -> impl Iterator<Item = String> {
    ranking.settings.iter().filter_map(|row| Some(burn_in(&row.setting, row.burn_in.as_ref()?)))
}

/// What the first setting needs to converge, in a sentence.
pub fn needs(row: &Row) -> Option<String> {
    let (needed, variable) = (row.needed?, row.worst_variable.as_ref()?);
    let (draws, time) = (amount(needed.draws as f64), duration(needed.seconds));
    Some(format!(
        "#1 needs about {draws} draws a chain ({time}) for R-hat 1.01 and ESS 400 in nine runs of ten; `{variable}` is slowest."
    ))
}

/// A setting's burn-in in a sentence or two.
fn burn_in(setting: &str, burn_in: &BurnIn) -> String {
    let verdict = match burn_in.iteration {
        Some(iteration) => {
            format!("is in equilibrium from iteration {iteration} (row {}, as the start is row 1)", iteration + 1)
        }
        None => "is not in equilibrium by the end of warm-up".into(),
    };
    let evidence = |CrossSection { iteration, variable, across_chains, posterior }: &CrossSection| {
        let [[mean, sd], [true_mean, true_sd]] =
            [across_chains, posterior].map(|pair| pair.map(|number| significant(number.0, 3)));
        format!(
            " At iteration {iteration}, `{variable}` is {mean} ± {sd} across chains, against {true_mean} ± {true_sd} in the posterior."
        )
    };
    format!("Burn-in: {setting} {verdict}.{}", burn_in.last_miss.as_ref().map(evidence).unwrap_or_default())
}

/// The settings that are out or have warnings, in groups with the same worst trouble. Those that are merely short
/// come last.
pub fn troubles(ranking: &Ranking) -> Vec<Vec<&Row>> {
    let mut groups: IndexMap<_, Vec<&Row>> = IndexMap::new();
    for row in ranking.settings.iter().filter(|row| !row.reasons.is_empty()) {
        // Errors differ in their messages, which must not hide each other.
        let error = row.advice.as_ref().filter(|_| row.word() == "error");
        let worst = row.objections.first().map(|objection| &objection.trouble);
        groups.entry((row.words(), worst, error)).or_default().push(row);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    let urgency = [Some(Cause::Error), Some(Cause::Wrong), Some(Cause::Unsound), Some(Cause::Short), None];
    groups.sort_by_key(|rows| urgency.iter().position(|&cause| cause == rows[0].cause));
    groups
}
