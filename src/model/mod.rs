//! What a posterior is to the harness: the [`Model`], [`Density`] and [`Kernel`] traits.

pub(crate) mod builtin;
mod context;
mod control;
mod density;
mod description;
mod inverse;
mod kernel;
mod library;
mod marginal;
mod on_demand;
mod parameter;
mod planned;
mod slice;
mod target;

use indexmap::IndexMap;

pub use context::Context;
pub use control::Control;
pub use density::Density;
pub use description::{Description, Scatter};
pub use inverse::Inverse;
pub use kernel::{Block, Chain, Kernel, Trajectory, Transition};
pub use library::Library;
pub use marginal::{Component, Marginal};
pub(crate) use on_demand::{Hold, OnDemand};
pub use parameter::{Parameter, Support};
pub use planned::Need;
pub(crate) use planned::{Lease, Planned};
pub(crate) use slice::slice_step;
pub(crate) use target::finite_or_rejected;
pub use target::{Space, Target};

use crate::draws::Columns;
use crate::random::Random;
use crate::support::error::{Error, Result};

/// Values by variable name, an array's elements one by one: `beta[2]`.
pub type Point = IndexMap<String, f64>;

/// A posterior. It is immutable and shared by all chains; only the first two methods are required.
pub trait Model: std::any::Any + Send + Sync {
    /// The coordinates that samplers move.
    fn parameters(&self) -> &[Parameter];

    /// A new evaluator for one chain.
    fn density(&self) -> Box<dyn Density + '_>;

    /// Whether [`Density::gradient`] gives a gradient.
    fn has_gradient(&self) -> bool {
        true
    }

    /// The names of the reported quantities; by default, the parameters.
    fn variables(&self) -> Vec<String> {
        self.parameters().iter().map(|parameter| parameter.name.clone()).collect()
    }

    /// Fills in the `variables` for each row of `parameters`. A start is derived without `random`,
    /// and then a predictive variable takes its centre.
    fn derive(&self, parameters: &Columns, variables: &mut Columns, random: Option<&mut Random>) {
        let _ = random;
        variables.iter_mut().zip(parameters.iter()).for_each(|(to, from)| to.copy_from_slice(from));
    }

    /// Whether the time in [`Self::derive`] is left out of a chain's time.
    fn derives_off_the_clock(&self) -> bool {
        false
    }

    /// The way back from variables to parameters, which the score check needs. By default they are matched by name.
    fn inverse(&self) -> Option<Inverse<'_>> {
        Inverse::by_name(self.parameters(), &self.variables())
    }

    /// Draws a dispersed start in unconstrained coordinates.
    fn disperse(&self, random: &mut Random, position: &mut [f64]) {
        position.fill_with(|| 4.0 * random.uniform() - 2.0);
    }

    /// Overwrites those `parameters` of a dispersed start that the user's `init` gives.
    fn apply_init(&self, init: &Point, parameters: &mut [f64]) -> Result<()> {
        set_by_name(self.parameters(), init, parameters)
    }

    /// A Gibbs kernel in the [constrained](Space::Constrained) space, or why there is none. Each chain
    /// makes its own, on its clock, so work that only this kernel needs belongs here.
    fn gibbs(&self) -> Result<Box<dyn Kernel + '_>> {
        Err(Need::Conditionals.unmet())
    }

    /// A kernel of independent draws in the [constrained](Space::Constrained) space, or why there is none.
    fn exact(&self) -> Result<Box<dyn Kernel + '_>> {
        Err(Need::ExactDraws.unmet())
    }

    /// The exact posterior of the variable with this index, where it is known.
    fn marginal(&self, variable: usize) -> Option<Marginal> {
        let _ = variable;
        None
    }

    /// The data as text in Stan's JSON format, for outside samplers.
    fn data(&self) -> String {
        "{}".into()
    }

    /// The density as a shared library, for outside samplers.
    fn library(&self) -> Option<Library<'_>> {
        None
    }
}

/// Overwrites the `values` of those `parameters` that `init` names.
pub(crate) fn set_by_name(parameters: &[Parameter], init: &Point, values: &mut [f64]) -> Result<()> {
    let mut found = 0;
    for (parameter, value) in parameters.iter().zip(values) {
        if let Some(&given) = init.get(&parameter.name) {
            *value = given;
            found += 1;
        }
    }
    let names = || parameters.iter().map(|parameter| &parameter.name);
    let unknown = (found < init.len()).then(|| init.keys().find(|key| !names().any(|name| name == *key)));
    unknown.flatten().map_or(Ok(()), |name| Err(Error::unknown("parameter", name, names())))
}
