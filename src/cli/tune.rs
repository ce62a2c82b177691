//! `mcmcbench tune`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::cost::Cost;
use super::progress::Progress;
use super::study::{Resources, folder_for, is_stan_program, usual_study};
use super::{Exit, output, signals};
use crate::model::Context;
use crate::report::table::paragraph;
use crate::study::{Entry, Registry, Study};
use crate::support::error::{Error, Result};
use crate::support::text::{amount, counted, duration, printable, significant};
use crate::tune::{Choice, Contest, Tool, Tuned, tune};

/// Finds each model's best setting within a budget of CPU time
#[derive(clap::Args)]
#[command(after_help = "Examples:
  mcmcbench tune study.json --budget 60s
  mcmcbench tune model.stan --data data.json --budget 5m --for cmdstanr")]
pub struct Arguments {
    /// A study, which needs no samplers, or a Stan program [default: study.json, or else study.toml]
    #[arg(value_name = "STUDY|MODEL.stan")]
    file: Option<PathBuf>,
    /// The Stan program's data, in Stan's JSON format
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// CPU time for all models together, summed over threads, such as 30s, 5m or 2h
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = seconds)]
    budget: f64,
    /// Search only what this tool can do, and print the call to paste there
    #[arg(long = "for", value_name = "TOOL")]
    tool: Option<Tool>,
    /// Choose by the least ESS per this
    #[arg(long, value_name = "COST", default_value = "time")]
    by: Cost,
    /// The results folder [default: results/NAME-tuned]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    resources: Resources,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
}

impl clap::ValueEnum for Tool {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(self.name().into())
    }
}

/// Seconds from `90`, `1.5m` or `2 hours`.
pub fn seconds(text: &str) -> Result<f64, String> {
    let (number, unit) = text.trim().split_at(text.trim().trim_end_matches(char::is_alphabetic).len());
    let factor = match &*unit.to_lowercase() {
        "ms" => Some(1e-3),
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        _ => None,
    };
    let seconds = number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor);
    seconds.filter(|seconds| seconds.is_finite() && *seconds > 0.0).ok_or("write a time such as 30s, 5m or 2h".into())
}

pub fn execute(arguments: Arguments, registry: &Registry) -> Result<Exit> {
    let Arguments { file, data, budget, tool, by, out, resources, json } = arguments;
    let file = file.unwrap_or_else(|| usual_study().into());
    let (text, mut context) = match (is_stan_program(&file), &data) {
        (true, _) => (study_of(&file, data.as_deref()), Context::new("")),
        (false, None) => (Study::read(&file)?, Context::beside(&file)),
        (false, Some(_)) => {
            return Err(Error::new("--data is for a Stan program").fix("give the data in the study's model"));
        }
    };
    context.announce = Some(output::tell);
    let (contest, options) = (Contest::new(&text, &file, registry, tool, context)?, resources.options());
    let folder = out.unwrap_or_else(|| folder_for(&format!("{}-tuned", contest.name())));
    signals::catch(&options.interrupt);
    output::tell(&format!("{}: tuning for up to {} of CPU time", contest.name(), duration(budget)));
    let mut progress = Progress::new(contest.name(), options.threads);
    let tuned = tune(&contest, Some(&folder), budget, by.into(), &options, |event| progress.show(event));
    drop(progress);
    let tuned = tuned?;
    if tuned.interrupted {
        output::tell("interrupted; the same command continues from here");
        return Ok(Exit::Interrupted);
    }
    let spent = format!("{} of CPU time", duration(tuned.cpu_seconds));
    let tally = format!("{spent}. Results are in {}", printable(&folder.to_string_lossy()));
    if json {
        output::print_json(&tuned)?;
        output::tell(&tally);
    } else {
        let answers = tuned.models.iter().map(|choice| answer(&tuned, choice, tool) + "\n");
        output::print(&format!("{}{tally}\n", String::from_iter(answers)))?;
    }
    Ok(Exit::Done)
}

/// The study of one Stan `program`.
fn study_of(program: &Path, data: Option<&Path>) -> String {
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    let mut model = json!({ "name": name, "kind": "stan", "program": program.to_string_lossy() });
    data.inspect(|data| model["data"] = data.to_string_lossy().into());
    json!({ "models": [model] }).to_string()
}

/// A few lines on one `choice`. What is to be pasted is not wrapped.
fn answer(tuned: &Tuned, choice: &Choice, tool: Option<Tool>) -> String {
    let say = |text: String| paragraph("", &text, output::width());
    let pasted = |text: &str| format!("  {}\n", printable(text));
    let spelled = |entry: &Entry| {
        let keys = entry.iter().map(|(key, value)| format!("{}: {value}", Value::from(&**key)));
        format!("{{ {} }}", Vec::from_iter(keys).join(", "))
    };
    let Some((best, efficiency)) = choice.best.as_ref().zip(choice.efficiency) else {
        return say(format!("{}: {}.", choice.model, choice.reason.as_deref().unwrap_or_default()));
    };
    let form = choice.form.as_ref().map_or(String::new(), |form| format!(" is on the form `{form}`, and"));
    let interval =
        choice.interval.map_or(String::new(), |[low, high]| format!(" ({} to {})", amount(low), amount(high)));
    let baseline = choice.baseline.as_ref().map_or(String::new(), |baseline| {
        let name = tool.map_or_else(|| spelled(&baseline.setting), |_| "the defaults".into());
        match baseline.ratio {
            Some(_) if baseline.tied => format!(" It is a tie with {name}."),
            Some(ratio) => format!(" That is {}× as much as with {name}.", significant(ratio, 2)),
            None => format!(" The runs with {name} do not pass."),
        }
    });
    let mut lines = say(format!(
        "{}: the best of {}{form} passes on {}, with {} {}{interval}.{baseline}",
        choice.model,
        counted(choice.settings_tried, "setting"),
        counted(choice.replicates, "fresh seed"),
        amount(efficiency),
        tuned.by.name(),
    ));
    lines += &pasted(&spelled(best));
    if let Some((tool, arguments)) = tool.zip(choice.arguments.as_ref()) {
        lines += &format!("In {}:\n{}", tool.name(), pasted(arguments));
    }
    lines
}
