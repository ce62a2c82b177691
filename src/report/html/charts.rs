//! The data that a study's charts are drawn from.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::overall::{self, ChartRow};
use super::parts::name;
use super::selection::{choose, rows};
use crate::digest::Digest;
use crate::measure::CurvePoint;
use crate::model::Scatter;
use crate::ranking::{Comparison, Ranking, Row};
use crate::store::ModelInfo;
use crate::store::{Manifest, Results, Saved};
use crate::study::Swept;
use crate::support::error::Result;
use crate::verdict::{Check, Finding, Judgement, Measured, Verdict};

const MOST_POINTS: usize = 10_000;
/// Convergence curves in all, and for each model.
const MOST_CURVES: [usize; 2] = [800, 16];
/// The replicates that a curve is the median of, and that have plots.
const MOST_REPLICATES: usize = 9;
/// Digests get what the other data leave of this, within bounds of their own.
const DATA_BYTES: usize = 7_000_000;
const PLOT_BYTES: [usize; 2] = [500_000, 4_000_000];
/// The models whose data are plotted.
const MOST_SCATTERS: usize = 20;

/// Numbers are single floats, which are shorter and enough for a plot; what is not finite becomes null.
#[derive(Serialize)]
pub struct Charts<'a> {
    metric: &'static str,
    overall: Vec<ChartRow>,
    models: Vec<ChartModel<'a>>,
    /// By index in the manifest.
    settings: BTreeMap<usize, ChartSetting<'a>>,
    /// Model by model, in the order of its ranking.
    pub points: Vec<ChartPoint<'a>>,
}

#[derive(Serialize)]
struct ChartModel<'a> {
    label: String,
    entry: &'a str,
    swept: Vec<Swept>,
    variables: usize,
    settings: usize,
    ratio_to: Option<String>,
    least_squares: BTreeMap<&'a str, f64>,
    scatter: Option<&'a Scatter>,
}

#[derive(Serialize)]
struct ChartSetting<'a> {
    label: String,
    name: String,
    entry: &'a str,
    kind: &'a Value,
    swept: Vec<Swept>,
}

/// One setting on one model.
#[derive(Serialize)]
pub struct ChartPoint<'a> {
    #[serde(skip)]
    row: &'a Row,
    model: usize,
    setting: usize,
    word: &'static str,
    rank: Option<usize>,
    efficiency: Option<f32>,
    acceptance: f32,
    ratio: Option<f32>,
    interval: Option<[f32; 2]>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    control: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    curve: Vec<ChartedPoint>,
    /// The one that best shows the row's verdict comes first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plots: Vec<Plots>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<Evidence>,
}

/// Draws, seconds, R-hat, ESS, error, gradients, and the largest squared bias of first and of second moments.
type ChartedPoint = [f32; 8];

/// The clearest errors that one check found in all replicates together.
#[derive(Serialize)]
struct Evidence {
    trouble: &'static str,
    /// What each is of, its size and its z-score.
    errors: Vec<(String, f32, f32)>,
}

/// The digest of one replicate, and what its captions say.
#[derive(Serialize)]
pub struct Plots {
    replicate: usize,
    replicates: usize,
    verdict: Verdict,
    reasons: Vec<String>,
    chains: usize,
    draws: usize,
    #[serde(flatten)]
    digest: Digest,
}

impl<'a> Charts<'a> {
    /// The charts of `rankings`, which are those of the first models of `results`.
    pub fn new(results: &'a Results, rankings: &'a [Ranking], comparison: &Comparison) -> Result<Self> {
        let manifest = &results.manifest;
        let point = |(model, row): (usize, &'a Row)| ChartPoint {
            row,
            model,
            setting: contestant(manifest, &rankings[model], row),
            word: row.word(),
            rank: row.rank,
            efficiency: row.efficiency.map(|value| value as f32),
            acceptance: row.acceptance() as f32,
            ratio: row.ratio.map(|value| value as f32),
            interval: row.ratio_interval.map(|ends| ends.map(|end| end as f32)),
            control: row.control,
            curve: Vec::new(),
            plots: Vec::new(),
            evidence: Vec::new(),
        };
        let points = Vec::from_iter(rows(rankings, MOST_POINTS).into_iter().map(point));
        let settings =
            points.iter().map(|point| (point.setting, ChartSetting::new(manifest, &rankings[point.model], point.row)));
        let models = rankings.iter().enumerate();
        let models = models.map(|(index, ranking)| {
            ChartModel::new(&manifest.models[ranking.models[0]], ranking, index < MOST_SCATTERS)
        });
        let mut charts = Self {
            metric: comparison.by.name(),
            overall: overall::chart(manifest, &comparison.overall, rankings),
            models: models.collect(),
            settings: settings.collect(),
            points,
        };
        for index in charts.choose(results, MOST_CURVES) {
            charts.points[index].curve = median_curve(results, charts.points[index].row)?;
        }
        let used = serde_json::to_vec(&charts).expect("the keys are strings and numbers").len();
        let room = DATA_BYTES.saturating_sub(used).clamp(PLOT_BYTES[0], PLOT_BYTES[1]);
        let size = |run: PlottedRun| run.saved.digest_bytes() + reasons(run.judgement).concat().len();
        let sizes = charts.points.iter().flat_map(|point| plotted_runs(results, point.row)).map(size);
        let most = room / sizes.max().unwrap_or(1);
        let chosen = charts.choose(results, [most, usize::MAX]);
        let replicates = (most / chosen.len().max(1)).min(MOST_REPLICATES);
        for index in chosen {
            let ChartPoint { row, plots, evidence: own, .. } = &mut charts.points[index];
            let runs = plotted_runs(results, row).into_iter().take(replicates);
            (*plots, *own) = (runs.map(|run| Plots::new(results, row, run)).collect::<Result<_>>()?, evidence(row));
        }
        Ok(charts)
    }

    /// The indices of points that have something to plot: at `most` so many in all, and so many of one model.
    fn choose(&self, results: &Results, most: [usize; 2]) -> Vec<usize> {
        let ran = (0..self.points.len()).filter(|&index| !plotted_runs(results, self.points[index].row).is_empty());
        let by_model = Vec::from_iter(ran.map(|index| (self.points[index].model, index)));
        choose(&by_model, most).into_iter().map(|(_, index)| index).collect()
    }
}

impl<'a> ChartModel<'a> {
    fn new(info: &'a ModelInfo, ranking: &Ranking, with_data: bool) -> Self {
        let estimates = info.description.least_squares.iter().take(if with_data { 1000 } else { 20 });
        Self {
            label: name(&ranking.model),
            entry: &info.entry,
            // Among forms, a swept value belongs to the row.
            swept: briefly(if ranking.models.len() > 1 { &[] } else { &info.swept }),
            variables: info.variables,
            settings: ranking.settings.len(),
            ratio_to: ranking.ratio_to.as_deref().map(name),
            least_squares: estimates.map(|(name, value)| (&**name, *value)).collect(),
            scatter: info.description.scatter.as_ref().filter(|_| with_data),
        }
    }
}

impl<'a> ChartSetting<'a> {
    fn new(manifest: &'a Manifest, ranking: &Ranking, row: &Row) -> Self {
        let pair = &manifest.pairs[row.pair];
        let (info, mut swept) = (&manifest.settings[pair.setting], manifest.settings[pair.setting].swept.clone());
        if ranking.models.len() > 1 {
            swept.push(Swept { key: "form".into(), value: row.model.clone().into(), log: false });
        }
        Self {
            label: name(&row.setting),
            name: name(&info.name),
            entry: &info.entry,
            kind: &info.sampler["kind"],
            swept: briefly(&swept),
        }
    }
}

/// What identifies the setting of `row` on a page. On each form of a posterior, a setting is a contestant of its own.
pub fn contestant(manifest: &Manifest, ranking: &Ranking, row: &Row) -> usize {
    if ranking.models.len() > 1 { manifest.settings.len() + row.pair } else { manifest.pairs[row.pair].setting }
}

/// Swept values as numbers or bounded text.
fn briefly(swept: &[Swept]) -> Vec<Swept> {
    let brief = |value: &Value| match value {
        Value::Number(_) => value.clone(),
        Value::String(text) => name(text).into(),
        _ => name(&value.to_string()).into(),
    };
    swept.iter().map(|swept| Swept { key: name(&swept.key), value: brief(&swept.value), log: swept.log }).collect()
}

impl Plots {
    fn new(results: &Results, row: &Row, PlottedRun { replicate, saved, judgement }: PlottedRun) -> Result<Self> {
        let pair = &results.manifest.pairs[row.pair];
        Ok(Self {
            replicate,
            replicates: pair.runs.len(),
            verdict: judgement.verdict(),
            reasons: reasons(judgement),
            chains: results.manifest.chains(pair),
            draws: row.draws,
            digest: saved.digest()?,
        })
    }
}

fn evidence(row: &Row) -> Vec<Evidence> {
    let of = |finding: &Finding| {
        let errors =
            finding.evidence().into_iter().map(|(subject, miss)| (name(&subject), miss.sds as f32, miss.z as f32));
        Evidence { trouble: finding.check.trouble(), errors: errors.collect() }
    };
    row.standing.findings.iter().map(of).filter(|evidence| !evidence.errors.is_empty()).collect()
}

fn reasons(judgement: &Judgement) -> Vec<String> {
    judgement.findings.iter().map(|finding| finding.reason()).collect()
}

struct PlottedRun<'a> {
    replicate: usize,
    saved: &'a Saved,
    judgement: &'a Judgement,
}

/// The replicates that have plots. For a setting that does not pass, those that best show why come first.
fn plotted_runs<'a>(results: &'a Results, row: &'a Row) -> Vec<PlottedRun<'a>> {
    let runs = (1..).zip(&results.manifest.pairs[row.pair].runs).filter_map(|(at, &id)| Some((at, results.get(id)?)));
    let done = runs.filter(|(_, saved)| saved.record.outcome.is_ok()).zip(row.judgements());
    let runs = done.map(|((replicate, saved), judgement)| PlottedRun { replicate, saved, judgement });
    let evidence = |run: &PlottedRun| {
        let reason = row.standing.findings.first()?.check;
        let own = reason.shows_wrong() && run.judgement.findings.iter().any(|finding| finding.check == reason);
        let paths = run
            .saved
            .record
            .outcome
            .as_ref()
            .ok()?
            .trajectories
            .filter(|_| row.has(|check| check == Check::Divergences));
        Some((paths.map(|paths| paths.divergences), own, run.judgement.verdict()))
    };
    let mut runs = Vec::from_iter(runs.filter(|run| run.saved.digest_bytes() > 0));
    runs.sort_by_cached_key(|run| std::cmp::Reverse(evidence(run)));
    runs
}

pub fn curve_point(point: &CurvePoint, gradients: Option<f64>) -> ChartedPoint {
    let (ess, gradients) = (point.mixing.ess_bulk.min(point.mixing.ess_tail), gradients.unwrap_or(f64::NAN));
    let [first, second] = point.bias.map_or([f64::NAN; 2], |bias| [bias.first[0].0, bias.second[0].0]);
    [point.draws as f64, point.seconds, point.mixing.rhat, ess, point.error, gradients, first, second]
        .map(|value| value as f32)
}

fn median_curve(results: &Results, row: &Row) -> Result<Vec<ChartedPoint>> {
    let pair = &results.manifest.pairs[row.pair];
    let conditions = results.conditions(pair);
    let curve = |run: Measured| {
        let charted =
            |point: &CurvePoint| curve_point(point, conditions.gradients_by(&run.measures, point.draws as f64));
        Vec::from_iter(run.curve(conditions.known).iter().map(charted))
    };
    let done = results.replicates(pair).filter_map(|saved| saved.measured().transpose()).take(MOST_REPLICATES);
    let curves = done.map(|run| run.map(curve)).collect::<Result<Vec<_>>>()?;
    let median = |index: usize, field: usize| {
        let values = curves.iter().filter_map(|curve| curve.get(index)).map(|point| point[field]);
        let mut values = Vec::from_iter(values.filter(|value| !value.is_nan()));
        values.sort_by(f32::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(f32::NAN)
    };
    Ok((0..curves.first().map_or(0, Vec::len)).map(|index| std::array::from_fn(|field| median(index, field))).collect())
}
