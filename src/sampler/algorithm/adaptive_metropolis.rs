//! Random-walk Metropolis that learns its proposal in warm-up, after Haario, Saksman and Tamminen (2001).
//!
//! Unlike theirs, it learns in growing windows that forget the start, tunes the overall scale to an
//! acceptance rate, and stops learning when warm-up ends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MetricKind;
use super::adaptation::{Covariance, StepSize, Windows};
use super::metric::MassMatrix;
use crate::math::padded::{Chunk, copy, floats, floats_mut, padded, zeros};
use crate::math::simd::vectorized;
use crate::model::{Chain, Context, Kernel, Model, Transition};
use crate::sampler::{Job, Sampled, Sampler, drive};
use crate::support::error::{Error, Result, require_between, require_positive};

/// Random-walk Metropolis whose proposal takes the posterior's covariance during warm-up.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct AdaptiveMetropolis {
    /// The acceptance rate that warm-up tunes the scale for.
    pub target_accept: f64,
    /// The sd of the first steps. By default 2.38 / sqrt(dimension).
    pub scale: Option<f64>,
    /// The form of the proposal's covariance: unit, diag or dense.
    pub metric: MetricKind,
}

impl Default for AdaptiveMetropolis {
    fn default() -> Self {
        Self { target_accept: 0.234, scale: None, metric: MetricKind::Dense }
    }
}

/// Builds the sampler from its entry.
pub fn build(options: &AdaptiveMetropolis, _: &mut Context) -> Result<AdaptiveMetropolis> {
    require_between("target_accept", options.target_accept, 0.0, 1.0)?;
    options.scale.map_or(Ok(()), |scale| require_positive("scale", scale))?;
    if options.metric == MetricKind::LowRank {
        return Err(Error::new("`low_rank` needs gradients").fix("use `unit`, `diag` or `dense`").at("metric"));
    }
    Ok(options.clone())
}

impl Sampler for AdaptiveMetropolis {
    fn sample(&self, job: &Job) -> Result<Sampled> {
        drive(job, self.space(), |chain| {
            let dimension = chain.position.len();
            let best_scale = 2.38 / (dimension as f64).sqrt();
            let mut scale = StepSize::robbins_monro(self.target_accept);
            scale.restart(self.scale.unwrap_or(best_scale));
            let is_dense = self.metric == MetricKind::Dense;
            Ok(Box::new(Learner {
                log_density: chain.target.log_density(&chain.position),
                position: padded(&chain.position),
                vectors: std::array::from_fn(|_| zeros(dimension)),
                metric: MassMatrix::diagonal(&vec![1.0; dimension]),
                windows: if self.metric == MetricKind::Unit {
                    Windows::none()
                } else {
                    Windows::growing(chain.warmup, 20 + 4 * dimension)
                },
                window: Covariance::new(dimension, is_dense),
                estimate: Covariance::identity(dimension, is_dense),
                moves: 0.0,
                scale,
                best_scale,
            }))
        })
    }

    fn check(&self, model: &dyn Model) -> Result<()> {
        self.metric.check(model.parameters().len())
    }

    fn working_floats(&self, dimension: usize) -> f64 {
        self.metric.working_floats(dimension)
    }
}

struct Learner {
    position: Vec<Chunk>,
    log_density: f64,
    vectors: [Vec<Chunk>; 3],
    metric: MassMatrix,
    scale: StepSize,
    /// The best scale for a normal target once the metric is its covariance.
    best_scale: f64,
    windows: Windows,
    window: Covariance,
    estimate: nalgebra::DMatrix<f64>,
    moves: f64,
}

impl Learner {
    fn learn(&mut self, chain: &Chain, transition: &Transition) {
        self.scale.learn(transition.accept_prob);
        if self.windows.contains(chain.iteration) {
            self.window.add(&chain.position);
            self.moves += f64::from(transition.moved);
        }
        if self.windows.ends_with(chain.iteration) {
            // A walk takes moves in proportion to the dimension for each independent draw, and the
            // covariance needs as many draws again. Until then the tuned proposal has the say.
            let dimension = chain.position.len() as f64;
            let needed = if self.estimate.is_square() { dimension * (2.0 + dimension / 4.0) } else { 3.0 * dimension };
            let trust = self.moves / (self.moves + needed);
            let implied = (self.scale.average() / self.best_scale).powi(2);
            let estimate = self.window.take().0 * trust + &self.estimate * (implied * (1.0 - trust));
            if let Some(metric) = Covariance::metric(&estimate) {
                (self.metric, self.estimate) = (metric, estimate);
                self.scale.restart(self.best_scale);
            }
            self.moves = 0.0;
        }
        if chain.iteration + 1 == chain.warmup {
            self.scale.settle();
        }
    }
}

impl Kernel for Learner {
    fn step(&mut self, chain: &mut Chain) -> Transition {
        let dimension = chain.position.len();
        let [proposal, noise, scratch] = &mut self.vectors;
        chain.random.fill_normal(&mut floats_mut(noise)[..dimension]);
        vectorized!(simd => {
            copy(proposal, &self.position);
            self.metric.displace(simd, proposal, self.scale.current(), noise, scratch);
        });
        let proposed = chain.target.log_density(&floats(proposal)[..dimension]);
        let transition = Transition::metropolis(proposed - self.log_density, &mut chain.random);
        if transition.moved {
            std::mem::swap(&mut self.position, proposal);
            chain.position.copy_from_slice(&floats(&self.position)[..dimension]);
            self.log_density = proposed;
        }
        if chain.is_warming_up() {
            self.learn(chain, &transition);
        }
        transition
    }
}
