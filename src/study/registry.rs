//! The kinds that a study file can name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::{Kind, Options, Revision};
use crate::draws::Columns;
use crate::model::builtin;
use crate::model::{Chain, Context, Density, Kernel, Model, Parameter, Planned, Space};
use crate::random::{Random, Seed};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::sampler::{algorithm, outside};
use crate::support::error::Result;
use crate::{stan, worker};

/// The built-in models and samplers, and any of a user's own.
///
/// A user's kind replaces a built-in one of the same name. Its saved runs become stale whenever the
/// executable changes and, for a model, whenever its density does.
pub struct Registry {
    pub(crate) models: Vec<Kind<Planned>>,
    pub(crate) samplers: Vec<Kind<Box<dyn Sampler>>>,
}

impl Default for Registry {
    fn default() -> Self {
        use Revision::Number;
        let models = vec![
            model_kind("normal", Number(2), builtin::normal::build),
            model_kind("regression", Number(2), builtin::regression::build),
            model_kind("gaussian", Number(2), builtin::gaussian::build),
            model_kind("funnel", Number(1), builtin::funnel::build),
            model_kind("banana", Number(1), builtin::banana::build),
            model_kind("student_t", Number(1), builtin::student_t::build),
            model_kind("mixture", Number(2), builtin::mixture::build),
            model_kind("eight_schools", Number(1), builtin::eight_schools::build),
            Kind::new("stan", Number(1), stan::kind::build),
            Kind::new("posteriordb", Number(1), stan::posteriordb::build)
                .with_suite("posterior_name", stan::posteriordb::select),
            Kind::new(worker::KIND, Number(1), worker::model::build),
        ];
        let samplers = vec![
            sampler_kind("auto", Number(2), algorithm::auto::build),
            sampler_kind("gibbs", Number(1), algorithm::gibbs::build),
            sampler_kind("metropolis", Number(1), algorithm::metropolis::build),
            sampler_kind("adaptive_metropolis", Number(1), algorithm::adaptive_metropolis::build),
            sampler_kind("slice", Number(1), algorithm::slice::build),
            sampler_kind("mala", Number(2), algorithm::mala::build),
            sampler_kind("hmc", Number(2), algorithm::hmc::build),
            sampler_kind("nuts", Number(2), algorithm::nuts::build),
            sampler_kind("walnuts", Number(1), algorithm::walnuts::build),
            sampler_kind("mams", Number(1), algorithm::mams::build),
            sampler_kind("tempering", Number(2), algorithm::tempering::build),
            sampler_kind("ensemble", Number(1), algorithm::ensemble::build),
            sampler_kind("exact", Number(1), algorithm::exact::build),
            sampler_kind("cmdstan", Number(1), stan::sampler::build),
            sampler_kind("command", Number(1), outside::command::build),
            sampler_kind(worker::KIND, Number(1), worker::sampler::build),
        ];
        Self { models, samplers }
    }
}

impl Registry {
    /// Adds a kind of model, which `build` makes from the options in its entry.
    #[must_use]
    pub fn model<O: Options, M: Model>(
        mut self,
        kind: &str,
        build: impl Fn(&O, &mut Context) -> Result<M> + Send + Sync + 'static,
    ) -> Self {
        self.models.retain(|known| known.name != kind);
        self.models.push(model_kind(kind, Revision::Executable, move |options, context| {
            let model = build(options, context)?;
            context.depend_on(fingerprint(&model).as_bytes());
            Ok(model)
        }));
        self
    }

    /// Adds a model from a closure that writes the gradient at some parameters and returns the log density.
    #[must_use]
    pub fn log_density_and_gradient(
        self,
        kind: &str,
        parameters: Vec<Parameter>,
        f: impl Fn(&[f64], &mut [f64]) -> f64 + Clone + Send + Sync + 'static,
    ) -> Self {
        self.model(kind, move |_: &NoOptions, _| {
            Ok(Closure { parameters: parameters.clone(), f: f.clone(), has_gradient: true })
        })
    }

    /// Adds a model from a closure that returns the log density, for samplers that need no gradient.
    #[must_use]
    pub fn log_density(
        self,
        kind: &str,
        parameters: Vec<Parameter>,
        f: impl Fn(&[f64]) -> f64 + Clone + Send + Sync + 'static,
    ) -> Self {
        let f = move |values: &[f64], _: &mut [f64]| f(values);
        self.model(kind, move |_: &NoOptions, _| {
            Ok(Closure { parameters: parameters.clone(), f: f.clone(), has_gradient: false })
        })
    }

    /// Adds a kind of sampler, which `build` makes from the options in its entry.
    #[must_use]
    pub fn sampler<O: Options, S: Sampler + 'static>(
        mut self,
        kind: &str,
        build: impl Fn(&O, &mut Context) -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        self.samplers.retain(|known| known.name != kind);
        self.samplers.push(sampler_kind(kind, Revision::Executable, build));
        self
    }

    /// Adds a sampler from a kernel in the unconstrained space, which `start` makes for each chain.
    #[must_use]
    pub fn kernel<O, K>(self, kind: &str, start: impl Fn(&O, &mut Chain) -> K + Clone + Send + Sync + 'static) -> Self
    where
        O: Options + Clone + Send + Sync + 'static,
        K: Kernel,
    {
        self.sampler(kind, move |options: &O, _| {
            let (options, start) = (options.clone(), start.clone());
            Ok(move |job: &Job| drive(job, Space::Unconstrained, |chain| Ok(Box::new(start(&options, chain)))))
        })
    }
}

/// The hash of the density and the variables at a few points. Data that a user's code holds cannot be seen,
/// but it shows there.
fn fingerprint(model: &dyn Model) -> blake3::Hash {
    const POINTS: usize = 16;
    let (parameters, mut hasher) = (model.parameters(), blake3::Hasher::new());
    let mut random = Random::new(Seed::new(1).derive("fingerprint"), 0);
    let (mut position, mut gradient) = (vec![0.0; parameters.len()], vec![0.0; parameters.len()]);
    for point in 0..POINTS {
        // Ever wider points reach a density that is finite only far from the origin.
        let reach = 2f64.powi(point as i32 - POINTS as i32 / 2).max(1.0);
        // A panic is left for a run to report.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            model.disperse(&mut random, &mut position);
            for (value, parameter) in position.iter_mut().zip(parameters) {
                *value = parameter
                    .support
                    .constrain(*value * if parameter.support.is_bounded() { 1.0 } else { reach })
                    .value;
            }
            hasher.update(&model.density().gradient(&position, &mut gradient).to_le_bytes());
            let mut variables = Columns::zeros(model.variables().len(), 1);
            model.derive(&Columns::from_values(position.len(), 1, position.clone()), &mut variables, None);
            for values in variables.iter().chain([&gradient[..]]) {
                hasher.update(bytemuck::cast_slice(values));
            }
        }));
    }
    hasher.update(format!("{parameters:?}").as_bytes()).finalize()
}

fn model_kind<O: Options, M: Model>(
    name: &str,
    revision: Revision,
    build: impl Fn(&O, &mut Context) -> Result<M> + Send + Sync + 'static,
) -> Kind<Planned> {
    Kind::new(name, revision, move |options, context| Ok(Planned::loaded(build(options, context)?)))
}

fn sampler_kind<O: Options, S: Sampler + 'static>(
    name: &str,
    revision: Revision,
    build: impl Fn(&O, &mut Context) -> Result<S> + Send + Sync + 'static,
) -> Kind<Box<dyn Sampler>> {
    Kind::new(name, revision, move |options, context| Ok(Box::new(build(options, context)?) as Box<dyn Sampler>))
}

/// Takes no options.
#[derive(Debug, Clone, Copy, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

impl<F: Fn(&Job) -> Result<Sampled> + Send + Sync> Sampler for F {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        self(job)
    }
}

struct Closure<F> {
    parameters: Vec<Parameter>,
    f: F,
    has_gradient: bool,
}

impl<F: Fn(&[f64], &mut [f64]) -> f64 + Send + Sync + 'static> Model for Closure<F> {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(&self.f)
    }

    fn has_gradient(&self) -> bool {
        self.has_gradient
    }
}
