//! A Stan program as a model, which chains call from their threads.

use std::sync::Arc;

use rand::Rng;

use super::library::Through;
use super::loaded::{Code, Loaded, Names};
use super::program::StanProgram;
use crate::draws::Columns;
use crate::model::{Density, Inverse, Library, Model, OnDemand, Parameter, Point, set_by_name};
use crate::random::Random;
use crate::support::error::{Error, Result};

/// The posterior of a Stan program, in Stan's unconstrained coordinates.
pub struct Stan {
    pub program: Option<StanProgram>,
    code: Arc<Code>,
    loaded: Arc<OnDemand<Arc<Loaded>>>,
    names: Names,
    parameters: Vec<Parameter>,
    is_one_to_one: bool,
}

impl Stan {
    pub fn new(
        program: Option<StanProgram>,
        code: Arc<Code>,
        loaded: Arc<OnDemand<Arc<Loaded>>>,
        names: Names,
        is_one_to_one: bool,
    ) -> Self {
        let parameters = names.free.iter().map(Parameter::real).collect();
        Self { program, code, loaded, names, parameters, is_one_to_one }
    }

    pub fn is_on_stanli(&self) -> bool {
        self.code.member.is_some()
    }

    /// A run holds the program, and has reported any failure to load it, before it comes here.
    fn loaded(&self) -> Arc<Loaded> {
        self.loaded.hold().get().unwrap_or_else(|error| panic!("{error}")).clone()
    }
}

struct Evaluator {
    loaded: Arc<Loaded>,
    rejection: Option<String>,
}

impl Evaluator {
    fn settle(&mut self, outcome: Result<f64, String>) -> f64 {
        outcome.map_err(|message| self.rejection = Some(message)).unwrap_or(f64::NEG_INFINITY)
    }
}

impl Density for Evaluator {
    fn log_density(&mut self, position: &[f64], _: &mut [f64]) -> f64 {
        self.settle(self.loaded.instance.log_density(position))
    }

    fn gradient(&mut self, position: &[f64], gradient: &mut [f64]) -> f64 {
        self.settle(self.loaded.instance.gradient(position, gradient))
    }

    fn rejection(&self) -> Option<&str> {
        self.rejection.as_deref()
    }
}

impl Model for Stan {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn density(&self) -> Box<dyn Density + '_> {
        Box::new(Evaluator { loaded: self.loaded(), rejection: None })
    }

    fn variables(&self) -> Vec<String> {
        self.names.variables.clone()
    }

    fn derive(&self, parameters: &Columns, variables: &mut Columns, random: Option<&mut Random>) {
        let loaded = self.loaded();
        let mut generator = loaded.instance.generator(random.map_or(1, |random| random.rng().next_u32()));
        let (mut position, mut values) = (vec![0.0; parameters.columns()], vec![0.0; variables.columns()]);
        for row in 0..parameters.rows() {
            parameters.get_row(row, &mut position);
            if generator.constrain(self.code.reported, &position, &mut values).is_err() {
                // A draw stands even if its generated quantities reject.
                values.fill(f64::NAN);
                let _ = loaded.constrain(&mut generator, Through::TransformedParameters, &position, &mut values);
            }
            variables.set_row(row, &values);
        }
    }

    fn derives_off_the_clock(&self) -> bool {
        true
    }

    fn inverse(&self) -> Option<Inverse<'_>> {
        let map = |values: Columns| {
            let (loaded, mut positions) = (self.loaded(), Columns::zeros(self.parameters.len(), values.rows()));
            let (mut row_values, mut position) = (vec![0.0; values.columns()], vec![0.0; positions.columns()]);
            for row in 0..values.rows() {
                values.get_row(row, &mut row_values);
                loaded.instance.unconstrain(&row_values, &mut position).map_err(Error::new)?;
                positions.set_row(row, &position);
            }
            Ok(positions)
        };
        self.is_one_to_one.then(|| Inverse::of_first(self.names.parameter_count, map))
    }

    fn apply_init(&self, init: &Point, position: &mut [f64]) -> Result<()> {
        let (declared, loaded) = (Vec::from_iter(self.names.declared().iter().map(Parameter::real)), self.loaded());
        let (mut values, mut generator) = (vec![0.0; declared.len()], loaded.instance.generator(1));
        let refused = |message| Error::new(format!("Stan refused the start: {message}"));
        loaded.constrain(&mut generator, Through::Parameters, position, &mut values).map_err(refused)?;
        set_by_name(&declared, &self.names.respell(init), &mut values)?;
        loaded.instance.unconstrain(&values, position).map_err(refused)?;
        match position.iter().zip(&self.names.free).find(|(value, _)| !value.is_finite()) {
            Some((_, name)) => {
                Err(Error::new(format!("`{name}` is on the edge of its support")).fix("start inside it"))
            }
            None => Ok(()),
        }
    }

    fn data(&self) -> String {
        self.loaded().data.clone()
    }

    fn library(&self) -> Option<Library<'_>> {
        Some(self.code.as_library())
    }
}
