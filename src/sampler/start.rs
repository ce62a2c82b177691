//! Where a chain starts.

use crate::model::{Density, Model, Parameter, Point, Space};
use crate::random::{Random, Seed};
use crate::support::error::{Error, Result};

/// The recipe for a start. It leaves out the sampler, so that all settings start alike.
#[derive(Debug, Clone, Copy)]
pub struct Start<'a> {
    /// The key of the replicate's dispersed starts.
    pub seed: Seed,
    /// Which of them to take: the chain's number, or its superchain's.
    pub index: usize,
    /// The values that the user gave.
    pub init: Option<&'a Point>,
}

impl Start<'_> {
    const ATTEMPTS: i32 = 120;
    /// After this many, attempts close in on the origin, where overflow is least likely.
    const WIDE_ATTEMPTS: i32 = 20;

    /// Parameter values at which `density` is finite, for a sampler that moves in `space`.
    pub fn find(&self, model: &dyn Model, density: &mut dyn Density, space: Space) -> Result<Vec<f64>> {
        let parameters = model.parameters();
        let mut random = Random::new(self.seed, self.index);
        let (mut values, mut scratch) = (vec![0.0; parameters.len()], vec![0.0; parameters.len()]);
        for attempt in 0..Self::ATTEMPTS {
            model.disperse(&mut random, &mut values);
            let shrink = 0.8f64.powi((attempt - Self::WIDE_ATTEMPTS).max(0));
            for (value, parameter) in values.iter_mut().zip(parameters) {
                *value = parameter.support.constrain(*value * shrink).value;
            }
            if let Some(init) = self.init {
                model.apply_init(init, &mut values)?;
                parameters.iter().zip(&values).try_for_each(|(parameter, &value)| check(parameter, value, space))?;
            }
            if density.log_density(&values, &mut scratch).is_finite() {
                return Ok(values);
            }
        }
        let error = match self.init {
            Some(_) => Error::new("the log density is not finite at this start").fix("start nearer the posterior"),
            None => Error::new(format!("the log density was not finite at any of {} random starts", Self::ATTEMPTS))
                .fix("check the model, or give an `init`"),
        };
        Err(error.quoting(density.rejection().unwrap_or_default()))
    }
}

fn check(parameter: &Parameter, value: f64, space: Space) -> Result<()> {
    let Parameter { name, support } = parameter;
    let place = |relation| {
        let [value, lower, upper] = [value, support.lower, support.upper].map(crate::support::text::exact);
        format!("`{name}` = {value} is {relation} its support, {lower} to {upper}")
    };
    if !support.contains(value) {
        return Err(Error::new(place("outside")).fix("start inside it"));
    }
    if space == Space::Unconstrained && !support.unconstrain(value).is_finite() {
        let fix = "start inside it, or use `metropolis` with \"space\": \"constrained\"";
        return Err(Error::new(place("on the edge of")).fix(fix));
    }
    Ok(())
}
