//! Names the key that helps a setting in trouble, where the study's other results show one.

use std::collections::HashMap;

use serde_json::Value;

use super::{Ranking, Row};
use crate::store::{Manifest, ModelInfo, SettingInfo};
use crate::study::Study;
use crate::verdict::{Cause, Check, Finding, Verdict};

/// The passing rows that are looked through for each troubled one.
const MOST_LOOKED_AT: usize = 200;

/// Ends the advice of each row of `rankings` that is short or unsound with what to try.
pub fn add(manifest: &Manifest, rankings: &mut [Ranking]) {
    // The models on which each setting passes.
    let mut passes: HashMap<usize, Vec<usize>> = HashMap::new();
    for row in rankings.iter().flat_map(|ranking| &ranking.settings).filter(|row| row.verdict == Some(Verdict::Pass)) {
        let pair = &manifest.pairs[row.pair];
        passes.entry(pair.setting).or_default().push(pair.model);
    }
    for ranking in rankings {
        let remedy = |row: &Row| {
            let is_of_geometry = |check| {
                matches!(check, Check::Divergences | Check::TreeDepth | Check::Energy | Check::Ess | Check::Rhat)
            };
            // A sampler that cannot enter a part of the posterior is found to be wrong as well.
            let is_explained =
                |worst: &&Finding| is_of_geometry(worst.check) || worst.check.shows_wrong() && row.has(is_of_geometry);
            let worst = row.standing.findings.first().filter(is_explained)?;
            let pair = &manifest.pairs[row.pair];
            let elsewhere = passes.get(&pair.setting).map_or(&[][..], Vec::as_slice);
            let remedy = by_model(manifest, pair.model, elsewhere)
                .or_else(|| by_setting(manifest, ranking, row))
                .or_else(|| by_trouble(&manifest.models[pair.model], &manifest.settings[pair.setting], row))?;
            (row.cause != Some(Cause::Error) && !row.has(|check| check == Check::Agreement))
                .then(|| format!("{}; {remedy}", worst.seen()))
        };
        let remedies = Vec::from_iter(ranking.settings.iter().map(remedy));
        for (row, remedy) in ranking.settings.iter_mut().zip(remedies) {
            row.advice = remedy.or(row.advice.take());
        }
    }
}

/// The one key whose value differs between `own` and `other`, with the other's value.
fn only_difference<'a>(
    own: impl Iterator<Item = (&'a str, &'a Value)>,
    other: impl Iterator<Item = (&'a str, &'a Value)>,
) -> Option<String> {
    let own = HashMap::<_, _>::from_iter(own);
    match Vec::from_iter(other.filter(|(key, value)| own.get(key) != Some(value)))[..] {
        [(key, value)] => Some(format!("`{key}`: {value}")),
        _ => None,
    }
}

/// Another form of the `model`, or another value of its sweep, among those on which the same setting `passes`.
fn by_model(manifest: &Manifest, model: usize, passes: &[usize]) -> Option<String> {
    fn values(model: &ModelInfo) -> impl Iterator<Item = (&str, &Value)> {
        model.swept.iter().map(|swept| (&*swept.key, &swept.value))
    }
    let own = &manifest.models[model];
    let others = || passes.iter().take(MOST_LOOKED_AT).map(|&other| &manifest.models[other]);
    let is_form = |other: &&ModelInfo| other.posterior.is_some() && other.posterior == own.posterior;
    // Of a sweep that changes the posterior, only the priors and the parameterisation are the user's to choose.
    let is_choice = |key: &String| ["`prior", "`centered`", "`program`"].iter().any(|start| key.starts_with(start));
    let by_key = |other: &ModelInfo| {
        let key = only_difference(values(own), values(other)).filter(|_| other.entry == own.entry)?;
        (is_form(&other) || is_choice(&key)).then(|| format!("it passes with the model's {key}"))
    };
    others()
        .find_map(by_key)
        .or_else(|| others().find(is_form).map(|form| format!("it passes on the form `{}`", form.label)))
}

/// The best setting that passes on the same model, and differs from that of `row` in one key.
fn by_setting(manifest: &Manifest, ranking: &Ranking, row: &Row) -> Option<String> {
    fn values(setting: &SettingInfo) -> impl Iterator<Item = (&str, &Value)> {
        let options = setting.sampler.as_object().into_iter().flatten().map(|(key, value)| (&**key, value));
        let lengths = setting.swept.iter().filter(|swept| Study::is_run_key(&swept.key) && swept.key != "seed");
        options.chain(lengths.map(|swept| (&*swept.key, &swept.value)))
    }
    let setting_of = |row: &Row| &manifest.settings[manifest.pairs[row.pair].setting];
    let own = setting_of(row);
    let passing = ranking
        .settings
        .iter()
        .take(MOST_LOOKED_AT)
        .filter(|other| other.verdict == Some(Verdict::Pass) && other.model == row.model);
    let alike = passing.map(setting_of).filter(|other| other.sampler["kind"] == own.sampler["kind"]);
    alike
        .filter_map(|other| only_difference(values(own), values(other)))
        .next()
        .map(|key| format!("it passes with {key}"))
}

/// What the trouble itself points to, given the keys that the `model` and the `setting` have.
fn by_trouble(model: &ModelInfo, setting: &SettingInfo, row: &Row) -> Option<String> {
    let has = |wanted| row.has(|check| check == wanted);
    let is_funnel = has(Check::Divergences) || has(Check::Energy);
    match model.description.centered {
        Some(centered) if is_funnel && (centered || has(Check::Energy)) => {
            Some(format!("a funnel in the group effects does that, so try the model's `centered`: {}", !centered))
        }
        _ if has(Check::TreeDepth) && matches!(setting.sampler["metric"].as_str(), Some("unit" | "diag")) => {
            Some("correlated or unequal scales do that, so try `metric`: \"dense\" or \"low_rank\"".into())
        }
        _ if has(Check::Divergences)
            && setting.sampler["target_accept"].as_f64().is_some_and(|target| target >= 0.95) =>
        {
            Some(
                "`target_accept` is high already, so reparameterise the model, or tighten the priors on its scales"
                    .into(),
            )
        }
        _ if has(Check::Divergences) && setting.sampler["target_accept"].is_number() => {
            Some("try a higher `target_accept`, or reparameterise the model".into())
        }
        _ => None,
    }
}
