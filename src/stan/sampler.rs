//! CmdStan's own NUTS, a process for each chain.

use std::any::Any;
use std::path::PathBuf;
use std::process::Command;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::model::Stan;
use super::program::StanProgram;
use super::toolchain::{DATA_SEED, Product, Toolchain};
use crate::formats::names::select;
use crate::model::{Context, Model, Point};
use crate::sampler::algorithm::MetricKind;
use crate::sampler::outside::{Exchange, start, use_reported};
use crate::sampler::{Job, Sampled, Sampler};
use crate::support::clock::Seconds;
use crate::support::error::{Error, Result, require_between, require_count, require_positive};

/// CmdStan's own NUTS, on a `stan` or `posteriordb` model, or with a `program` of its own. It needs CmdStan.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The mean acceptance probability that warm-up tunes the step size for: CmdStan's `delta`.
    pub target_accept: f64,
    /// The most doublings of a trajectory.
    pub max_depth: usize,
    /// The form of the metric: unit, diag or dense.
    pub metric: MetricKind,
    /// A fixed step size, which turns all of CmdStan's adaptation off.
    pub step_size: Option<f64>,
    /// Whether CmdStan writes its warm-up. That takes some of its time, but gradients cannot be counted without it.
    pub count_gradients: bool,
    /// Whether to compile with stanc's --O1 and with AVX2, and not with CmdStan's defaults.
    pub optimize: bool,
    /// A Stan program of the same posterior, for a model of another kind. It gets the model's data.
    #[serde(skip_serializing)]
    pub program: Option<PathBuf>,
    /// The variables of `program` that, in this order, are the model's. By default they are matched by name.
    pub outputs: Option<Vec<String>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target_accept: 0.8,
            max_depth: 10,
            metric: MetricKind::Diag,
            step_size: None,
            count_gradients: true,
            optimize: false,
            program: None,
            outputs: None,
        }
    }
}

/// CmdStan with all its values chosen.
#[derive(Debug)]
pub struct CmdStan {
    options: Options,
    metric: &'static str,
    installed: Toolchain,
    product: Product,
    program: Option<StanProgram>,
    /// None if nothing may be compiled.
    announce: Option<fn(&str)>,
}

/// Checks the options and finds CmdStan.
pub fn build(options: &Options, context: &mut Context) -> Result<CmdStan> {
    require_between("target_accept", options.target_accept, 0.0, 1.0)?;
    require_count("max_depth", options.max_depth, 1, 30)?;
    options.step_size.map_or(Ok(()), |size| require_positive("step_size", size))?;
    let metric = match options.metric {
        MetricKind::Unit => "unit_e",
        MetricKind::Diag => "diag_e",
        MetricKind::Dense => "dense_e",
        MetricKind::LowRank => return Err(Error::new("CmdStan has no low_rank").fix("use diag or dense").at("metric")),
    };
    let program =
        options.program.as_ref().map(|path| StanProgram::read(path, context).map_err(|error| error.at("program")));
    Ok(CmdStan {
        options: options.clone(),
        metric,
        program: program.transpose()?,
        installed: Toolchain::find(context)?,
        product: Product { is_library: false, is_optimized: options.optimize },
        announce: context.announce,
    })
}

impl CmdStan {
    fn program<'a>(&'a self, model: &'a dyn Model) -> Result<&'a StanProgram> {
        let program = self.program.as_ref().or_else(|| (model as &dyn Any).downcast_ref::<Stan>()?.program.as_ref());
        program.ok_or_else(|| Error::new("the model is not a Stan program, and the sampler has no `program`"))
    }

    fn method(&self, job: &Job) -> String {
        let Options { target_accept, max_depth, step_size, count_gradients, .. } = self.options;
        let (warmup, thin) = (job.lengths.warmup(), job.lengths.thin);
        format!(
            "sample num_warmup={warmup} num_samples={} thin={thin} save_warmup={} adapt engaged={} delta={target_accept} \
             algorithm=hmc engine=nuts max_depth={max_depth} metric={} stepsize={}",
            job.lengths.draws * thin,
            u8::from(count_gradients && thin == 1),
            u8::from(warmup > 0 && step_size.is_none()),
            self.metric,
            step_size.unwrap_or(1.0),
        )
    }

    /// The seed and the id of a chain. The seed also drives `transformed data`, so it varies only where it must and may.
    fn stream(&self, job: &Job, program: &StanProgram) -> (u32, u32) {
        const OLD_STREAMS: u32 = 16_384;
        match (self.installed.has_old_generator(), program.has_random_data) {
            (false, _) => (DATA_SEED, job.seed.for_program(job.chain)),
            (true, false) => (job.seed.for_program(job.chain), 1),
            // At least the chains of one run then have streams of their own.
            (true, true) => (DATA_SEED, 1 + (job.seed.for_program(0) + job.chain as u32) % (OLD_STREAMS - 1)),
        }
    }

    /// The places among the program's `names` of the model's `count` variables, if `outputs` gives them.
    fn outputs(&self, names: &[String], count: usize) -> Result<Option<Vec<usize>>> {
        let Some(outputs) = &self.options.outputs else { return Ok(None) };
        let places = outputs.chunks(1).map(|name| select(names, name)).collect::<Result<Vec<_>>>();
        match places.map_err(|error| error.at("outputs"))?.concat() {
            places if places.len() == count => Ok(Some(places)),
            places => {
                Err(Error::new(format!("{} values, but the model has {count} variables", places.len())).at("outputs"))
            }
        }
    }
}

impl Sampler for CmdStan {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        let exchange = Exchange::new(std::slice::from_ref(job))?;
        let mut data = job.model.data();
        // CmdStan refuses text, such as a regression's column names, and objects. A Stan model's own data go as they are.
        if !(job.model as &dyn Any).is::<Stan>()
            && let Ok(mut values) = serde_json::from_str::<Map<String, Value>>(&data)
        {
            values.retain(|_, value| !has_text(value));
            data = Value::Object(values).to_string();
        }
        let data = exchange.write("data.json", &data)?;
        let init = exchange.write("init.json", &nested(&start(job, self.space())?).to_string())?;
        let mut command = Command::new(self.installed.path(self.program(job.model)?, self.product));
        command.current_dir(exchange.path("")).args(self.method(job).split(' '));
        let (seed, id) = self.stream(job, self.program(job.model)?);
        command.arg(format!("id={id}")).args(["random", &format!("seed={seed}")]);
        command.args(["data", &format!("file={}", data.display()), &format!("init={}", init.display())]);
        command.args(["output", &format!("file={}", exchange.output().display()), "refresh=0", "sig_figs=12"]);
        let mut output = exchange.sample(&mut command, |names| self.outputs(names, job.variables.len()))?;

        // CmdStan reports wall time, which a busy machine would inflate.
        let (whole, record) = (output.costs.sampling, &output.records[0]);
        let seconds = |wall: f64| Seconds { cpu: wall * (whole.cpu / whole.wall).min(1.0), wall };
        if let Some(sampling) = record.sampling_seconds {
            use_reported(&mut output.costs, record.warmup_seconds.map(seconds), seconds(sampling));
        }
        Ok(output.into_chains().remove(0))
    }

    fn is_outside(&self) -> bool {
        true
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        let is_on_stanli = (model as &dyn Any).downcast_ref().is_some_and(Stan::is_on_stanli);
        if self.program(model)?.has_random_data && is_on_stanli && self.installed.has_old_generator() {
            let problem = "CmdStan before 2.35 would draw other `transformed data` than stanli";
            return Err(Error::new(problem).fix("set the model's `engine` to cmdstan"));
        }
        Ok(())
    }

    fn prepare(&self, model: &dyn Model) -> Result<()> {
        self.announce
            .map_or(Ok(()), |announce| self.installed.build(self.program(model)?, self.product, announce).map(drop))
    }
}

fn has_text(value: &Value) -> bool {
    value.is_string() || value.is_object() || value.as_array().and_then(|items| items.first()).is_some_and(has_text)
}

/// `point` in Stan's JSON: `a[2,1]` inside arrays, `t:1` inside a tuple's object, and `z.real` inside a pair.
fn nested(point: &Point) -> Value {
    let mut root = Map::new();
    for (name, &value) in point {
        let (base, path) = name.split_at(name.find(['[', '.', ':']).unwrap_or(name.len()));
        let is_stans =
            base.starts_with(char::is_alphabetic) && base.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let step = |(at, mark): (usize, &str)| {
            let index = match path[at + 1..].split(['[', ']', ',', '.', ':']).next()? {
                "real" => 1,
                "imag" => 2,
                // A group's label can be any number, but an index is at most the number of values.
                index => index.parse().ok().filter(|index| (1..=point.len()).contains(index))?,
            };
            Some((mark == ":", index))
        };
        let steps: Option<Vec<_>> = path.match_indices(['[', ',', '.', ':']).map(step).collect();
        if let Some(steps) = steps.filter(|_| is_stans) {
            *steps.into_iter().fold(root.entry(base).or_insert(Value::Null), enter) = value.into();
        }
    }
    root.retain(|_, value| is_whole(value));
    root.into()
}

/// The element `index`, from 1, of the tuple or array at `place`, which is made if need be.
fn enter(place: &mut Value, (is_tuple, index): (bool, usize)) -> &mut Value {
    match place {
        Value::Object(items) => items.entry(index.to_string()).or_insert(Value::Null),
        Value::Array(items) => {
            items.resize(items.len().max(index), Value::Null);
            &mut items[index - 1]
        }
        _ => {
            *place = if is_tuple { Map::new().into() } else { Value::Array(Vec::new()) };
            enter(place, (is_tuple, index))
        }
    }
}

/// Whether `value` has no gap, as a transformed parameter that is partly undefined has.
fn is_whole(value: &Value) -> bool {
    let length = |item: &Value| item.as_array().map(Vec::len);
    match value {
        Value::Array(items) => items.iter().all(|item| is_whole(item) && length(item) == length(&items[0])),
        Value::Object(items) => items.values().all(is_whole),
        _ => !value.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_takes_stans_shapes() {
        let names = "a|M[1,1]|M[2,1]|M[1,2]|M[2,2]|t:1|t:2.1|t:2.2|z.real|z.imag|(Intercept)|g[north]|gap[2]|a:b";
        let point = names.split('|').zip(1..).map(|(name, value)| (name.into(), f64::from(value))).collect();
        let expected = r#"{"a":1.0,"M":[[2.0,4.0],[3.0,5.0]],"t":{"1":6.0,"2":[7.0,8.0]},"z":[9.0,10.0]}"#;
        assert_eq!(nested(&point).to_string(), expected);
    }
}
