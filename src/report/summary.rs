//! `summary.json`, `runs.csv`, `variables.csv` and `curves.csv`, written one run at a time so that memory stays small.

use std::io::{self, Write};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::sheet::Sheet;
use crate::diagnostics::Summary;
use crate::measure::{BurnIn, CurvePoint, Evaluations, Phases};
use crate::ranking::{Comparison, Metric};
use crate::sampler::Clock;
use crate::store::{FORMAT, Pair, Results, RunId, Saved, Status};
use crate::support::machine::Host;
use crate::verdict::{Errors, Judgement, Measured, Needed, Verdict};

/// One variable of one run as users see it.
#[derive(Serialize)]
struct ShownVariable {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<Errors>,
}

/// One point of a run's curve as users see it.
#[derive(Serialize)]
struct ShownPoint {
    #[serde(flatten)]
    point: CurvePoint,
    #[serde(skip_serializing_if = "Option::is_none")]
    gradients: Option<f64>,
}

/// One run as users see it. What is unknown or undefined is null.
#[derive(Serialize)]
struct ShownRun<'a> {
    id: RunId,
    model: &'a str,
    setting: &'a str,
    sampler: &'a Value,
    replicate: usize,
    seed: u64,
    chains: usize,
    warmup: usize,
    draws: usize,
    thin: usize,
    superchains: Option<usize>,
    status: Status,
    verdict: Option<Verdict>,
    reasons: Vec<String>,
    notes: &'a [String],
    acceptance_rate: Option<f64>,
    accept_prob: Option<f64>,
    divergences: Option<usize>,
    saturated_trees: Option<usize>,
    tree_depth: Option<f64>,
    step_size: Option<f64>,
    e_bfmi: Option<f64>,
    clock: Option<Clock>,
    cpu_seconds: Option<Phases>,
    chain_wall_seconds: Option<Phases>,
    wall_seconds: Option<f64>,
    process_seconds: Option<f64>,
    evaluations: Option<Evaluations>,
    #[serde(with = "crate::support::number")]
    max_rhat: f64,
    min_ess_bulk: Option<f64>,
    min_ess_tail: Option<f64>,
    min_ess: Option<f64>,
    worst_variable: Option<&'a str>,
    ess_per_second: Option<f64>,
    ess_per_sampling_second: Option<f64>,
    ess_per_density: Option<f64>,
    ess_per_gradient: Option<f64>,
    ess_per_sampling_gradient: Option<f64>,
    gradients_to_low_bias: Option<f64>,
    max_error: Option<f64>,
    needed: Option<Needed>,
    burn_in: Option<&'a BurnIn>,
    host: Option<&'a Host>,
    draws_files: Vec<String>,
    variables: IndexMap<String, ShownVariable>,
    curve: Vec<ShownPoint>,
}

impl<'a> ShownRun<'a> {
    /// A run that is `saved` or does not apply, with its `judgement` if it is done.
    fn new(
        results: &'a Results,
        pair: &'a Pair,
        replicate: usize,
        saved: Option<&'a Saved>,
        judgement: Option<&'a Judgement>,
    ) -> io::Result<Self> {
        let (setting, lengths) = (&results.manifest.settings[pair.setting], results.lengths(pair));
        let measured = saved.map_or(Ok(None), Saved::measured).map_err(io::Error::other)?;
        let (variables, curve) = measured.map(|measured| details(results, pair, measured)).unwrap_or_default();
        let record = saved.map(|saved| &saved.record);
        let measures = record.and_then(|record| record.outcome.as_ref().ok());
        let paths = measures.and_then(|measures| measures.trajectories);
        let efficiency = |metric: Metric| metric.of(judgement?, measures?, &judgement?.findings);
        let failure = record.and_then(|record| record.outcome.as_ref().err()).map(ToString::to_string);
        let findings = judgement.into_iter().flat_map(|judgement| &judgement.findings).map(|finding| finding.reason());
        Ok(Self {
            id: pair.runs[replicate - 1],
            model: &results.manifest.models[pair.model].label,
            setting: &setting.label,
            sampler: &setting.sampler,
            replicate,
            seed: setting.seed,
            chains: results.manifest.chains(pair),
            warmup: lengths.warmup(),
            draws: lengths.draws,
            thin: lengths.thin,
            superchains: setting.superchains,
            status: record.map_or(Status::NotApplicable, |record| record.status()),
            verdict: record.map(|_| judgement.map_or(Verdict::Fail, Judgement::verdict)),
            reasons: pair.not_applicable.clone().or(failure).into_iter().chain(findings).collect(),
            notes: measures.map_or(&[], |measures| &measures.notes),
            acceptance_rate: measures.and_then(|measures| measures.acceptance_rate),
            accept_prob: measures.and_then(|measures| measures.accept_prob),
            divergences: paths.map(|paths| paths.divergences),
            saturated_trees: paths.map(|paths| paths.saturated),
            tree_depth: paths.map(|paths| paths.tree_depth),
            step_size: paths.map(|paths| paths.step_size),
            e_bfmi: paths.map(|paths| paths.e_bfmi),
            clock: measures.map(|measures| measures.clock),
            cpu_seconds: measures.map(|measures| measures.cpu_seconds),
            chain_wall_seconds: measures.map(|measures| measures.chain_wall_seconds),
            wall_seconds: measures.map(|measures| measures.wall_seconds),
            process_seconds: measures.and_then(|measures| measures.process_seconds),
            evaluations: measures.map(|measures| measures.evaluations),
            max_rhat: judgement.map_or(f64::NAN, |judgement| judgement.worst.rhat),
            min_ess_bulk: judgement.map(|judgement| judgement.worst.ess_bulk),
            min_ess_tail: judgement.map(|judgement| judgement.worst.ess_tail),
            min_ess: judgement.map(|judgement| judgement.min_ess),
            worst_variable: judgement.and_then(|judgement| judgement.worst_variable.as_deref()),
            ess_per_second: efficiency(Metric::Time),
            ess_per_sampling_second: efficiency(Metric::SamplingTime),
            ess_per_density: efficiency(Metric::Density),
            ess_per_gradient: efficiency(Metric::Gradient),
            ess_per_sampling_gradient: efficiency(Metric::SamplingGradient),
            gradients_to_low_bias: judgement.and_then(|judgement| judgement.gradients_to_low_bias),
            max_error: judgement.map(|judgement| judgement.max_error),
            needed: judgement.and_then(|judgement| judgement.needed),
            burn_in: judgement.and_then(|judgement| judgement.burn_in.as_ref()),
            host: record.map(|record| &record.host),
            draws_files: record
                .iter()
                .flat_map(|record| &record.draws_files)
                .map(|file| format!("draws/{}", file.name))
                .collect(),
            variables,
            curve,
        })
    }

    fn add_to(&self, [runs, variables, curves]: &mut [Sheet; 3]) -> io::Result<()> {
        let id = self.id.to_string();
        let identify = |sheet: &mut Sheet| {
            sheet
                .plain("id", &id)
                .text("model", self.model)
                .text("setting", self.setting)
                .count("replicate", Some(self.replicate as u64));
        };
        identify(runs);
        runs.text("kind", self.sampler["kind"].as_str().unwrap_or_default()).count("seed", Some(self.seed));
        for (name, count) in
            [("chains", self.chains), ("warmup", self.warmup), ("draws", self.draws), ("thin", self.thin)]
        {
            runs.count(name, Some(count as u64));
        }
        runs.plain("status", self.status.word()).plain("verdict", self.verdict.map_or("", Verdict::word));
        let (cpu, evaluations) = (self.cpu_seconds, self.evaluations);
        let numbers = [
            ("max_rhat", Some(self.max_rhat)),
            ("min_ess_bulk", self.min_ess_bulk),
            ("min_ess_tail", self.min_ess_tail),
            ("min_ess", self.min_ess),
            ("ess_per_second", self.ess_per_second),
            ("ess_per_sampling_second", self.ess_per_sampling_second),
            ("ess_per_density", self.ess_per_density),
            ("ess_per_gradient", self.ess_per_gradient),
            ("ess_per_sampling_gradient", self.ess_per_sampling_gradient),
            ("gradients_to_low_bias", self.gradients_to_low_bias),
            ("acceptance_rate", self.acceptance_rate),
            ("accept_prob", self.accept_prob),
            ("tree_depth", self.tree_depth),
            ("step_size", self.step_size),
            ("e_bfmi", self.e_bfmi),
            ("max_error", self.max_error),
            ("setup_seconds", cpu.and_then(|cpu| cpu.setup)),
            ("warmup_seconds", cpu.and_then(|cpu| cpu.warmup)),
            ("sampling_seconds", cpu.map(|cpu| cpu.sampling)),
            ("wall_seconds", self.wall_seconds),
            ("needed_seconds", self.needed.map(|needed| needed.seconds)),
        ];
        runs.numbers(numbers.map(|(name, number)| (name, number.unwrap_or(f64::NAN))));
        runs.count("needed_draws", self.needed.map(|needed| needed.draws as u64))
            .count("divergences", self.divergences.map(|count| count as u64))
            .count("density_evaluations", evaluations.and_then(|counts| counts.density))
            .count("gradient_evaluations", evaluations.and_then(|counts| counts.gradient))
            .text("worst_variable", self.worst_variable.unwrap_or_default())
            .text("reasons", &self.reasons.join(" | "))
            .plain("draws_files", &self.draws_files.join(" "))
            .end_row()?;
        for point in &self.curve {
            identify(curves);
            add_point(curves, point)?;
        }
        self.variables.iter().try_for_each(|(name, variable)| {
            identify(variables);
            add_variable(variables, name, variable)
        })
    }
}

/// The variables of a `run` of `pair` with their errors, and its curve.
fn details(results: &Results, pair: &Pair, run: Measured) -> (IndexMap<String, ShownVariable>, Vec<ShownPoint>) {
    let conditions = results.conditions(pair);
    let errors = Vec::from_iter((0..run.details.variables.len()).map(|index| Errors::of(&run, index, &conditions)));
    let shown =
        |point: CurvePoint| ShownPoint { point, gradients: conditions.gradients_by(&run.measures, point.draws as f64) };
    let curve = run.curve(conditions.known).into_iter().map(shown).collect();
    let variables = run.details.variables.into_iter().zip(errors);
    (
        variables
            .map(|((name, variable), errors)| (name, ShownVariable { summary: variable.summary, errors }))
            .collect(),
        curve,
    )
}

fn add_point(sheet: &mut Sheet, &ShownPoint { point, gradients }: &ShownPoint) -> io::Result<()> {
    let [[first_max, first_mean], [max, mean]] =
        point.bias.map_or([[f64::NAN; 2]; 2], |bias| [bias.first, bias.second].map(|both| both.map(|b2| b2.0)));
    sheet
        .count("draws", Some(point.draws as u64))
        .numbers([("seconds", point.seconds), ("gradients", gradients.unwrap_or(f64::NAN).round())])
        .numbers([
            ("rhat", point.mixing.rhat),
            ("ess_bulk", point.mixing.ess_bulk),
            ("ess_tail", point.mixing.ess_tail),
        ])
        .numbers([("max_error", point.error), ("b2_max", max), ("b2_mean", mean)])
        .numbers([("b2_first_max", first_max), ("b2_first_mean", first_mean)])
        .end_row()
}

fn add_variable(sheet: &mut Sheet, name: &str, ShownVariable { summary, errors }: &ShownVariable) -> io::Result<()> {
    macro_rules! fields {
        ($($field:ident),*) => { [$((stringify!($field), summary.$field)),*] };
    }
    let mean_error = errors.and_then(|errors| errors.mean).map_or([f64::NAN; 2], |miss| [miss.sds, miss.z]);
    sheet
        .text("variable", name)
        .numbers(fields!(mean, sd, mad, min, q5, median, q95, max))
        .count("distinct", Some(summary.distinct as u64))
        .numbers(fields!(rhat, ess_bulk, ess_tail, ess_sd, mcse_mean, mcse_sd, rhat_nested))
        .numbers([("mean_error_sds", mean_error[0]), ("mean_error_z", mean_error[1])])
        .end_row()
}

/// Writes the summary to `json`, a run a line, and the rows of the runs, variables and curves to `sheets`.
pub fn write(
    results: &Results,
    comparison: &Comparison,
    json: &mut dyn Write,
    sheets: [&mut dyn Write; 3],
) -> io::Result<()> {
    let manifest = &results.manifest;
    let mut sheets = sheets.map(Sheet::new);
    write!(json, "{{\"format\":{FORMAT},\"name\":{},\n\"runs\":[", Value::from(&*manifest.name))?;
    let (mut separator, mut line) = ("\n", Vec::new());
    let mut rows = Vec::from_iter(comparison.rows());
    rows.sort_by_key(|row| row.pair);
    for (pair, row) in manifest.pairs.iter().zip(rows) {
        let mut judgements = row.judgements().iter();
        for (replicate, &id) in (1..).zip(&pair.runs) {
            let saved = results.get(id);
            if saved.is_some() || pair.not_applicable.is_some() {
                let judgement = saved.filter(|saved| saved.record.outcome.is_ok()).and_then(|_| judgements.next());
                let run = ShownRun::new(results, pair, replicate, saved, judgement)?;
                line.extend(std::mem::replace(&mut separator, ",\n").bytes());
                serde_json::to_writer(&mut line, &run)?;
                json.write_all(&line)?;
                line.clear();
                run.add_to(&mut sheets)?;
            }
        }
    }
    let missing = results.missing().map(|(pair, replicate)| {
        let (model, setting) = (&manifest.models[pair.model].label, &manifest.settings[pair.setting].label);
        serde_json::json!({ "id": pair.runs[replicate - 1], "model": model, "setting": setting, "replicate": replicate })
    });
    let models = manifest
        .models
        .iter()
        .map(|model| serde_json::json!({ "model": model.label, "kind": model.kind, "engine": model.description.engine, "posterior": model.posterior, "notes": model.description.notes }));
    write!(json, "\n],\n\"missing\":{},\n\"models\":{},\n", Value::from_iter(missing), Value::from_iter(models))?;
    // The comparison's fields continue the same object.
    json.write_all(&serde_json::to_vec(comparison)?[1..])?;
    writeln!(json)?;
    sheets.into_iter().try_for_each(Sheet::finish)
}
