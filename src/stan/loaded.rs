//! A Stan program in memory, with its data.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::data;
use super::library::{Generator, Instance, Through};
use super::toolchain::DATA_SEED;
use crate::formats::names::canonical;
use crate::model::{Library, Parameter, Point};
use crate::random::{Random, Seed};
use crate::support::crash::Suspect;
use crate::support::error::Result;

/// A program that an engine has made ready to load.
#[derive(Debug)]
pub struct Code {
    pub library: PathBuf,
    /// The C++ runtime that it was built for, if that is not the system's.
    pub runtime: Option<PathBuf>,
    /// The program, where the library is stanli's and takes it among the data.
    pub member: Option<String>,
    /// The same up to the end of an earlier block. stanli computes every block whichever is asked for, so with
    /// the whole program a rejection in a later block would lose the earlier ones' values.
    pub shortened: Vec<(Through, String)>,
    pub reported: Through,
    pub suspect: Suspect,
}

impl Code {
    pub fn as_library(&self) -> Library<'_> {
        Library { path: &self.library, member: self.member.as_deref(), runtime: self.runtime.as_deref() }
    }

    fn instance(&self, member: Option<&str>, data: &str) -> Result<Instance> {
        let with_program = member.map(|_| Library { member, ..self.as_library() }.data(data));
        Instance::load(&self.library, with_program.as_deref().unwrap_or(data), DATA_SEED, &self.suspect)
    }
}

/// A program with its data.
pub struct Loaded {
    pub instance: Instance,
    pub data: String,
    code: Arc<Code>,
    /// One for each of the code's shortened programs, made when a rejection first calls for it.
    shortened: Vec<OnceLock<Option<Instance>>>,
}

/// What a loaded program says of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Names {
    pub free: Vec<String>,
    /// The parameters, then the other variables that are reported.
    pub variables: Vec<String>,
    pub parameter_count: usize,
}

impl Loaded {
    pub fn new(code: &Arc<Code>, data: &str) -> Result<Self> {
        let data = if code.member.is_some() { data::strict(data) } else { data.into() };
        let shortened = code.shortened.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { instance: code.instance(code.member.as_deref(), &data)?, data, code: code.clone(), shortened })
    }

    pub fn names(&self) -> Names {
        let split = |names: String| names.split_terminator(',').map(canonical).collect();
        Names {
            free: split(self.instance.free_names()),
            variables: split(self.instance.names(self.code.reported)),
            parameter_count: self.instance.count(Through::Parameters),
        }
    }

    /// Overwrites the first of `values` with those of the blocks `through` one, whatever later blocks do.
    pub fn constrain(
        &self,
        generator: &mut Generator,
        through: Through,
        position: &[f64],
        values: &mut [f64],
    ) -> Result<(), String> {
        generator.constrain(through, position, values).or_else(|message| {
            let mut shortened = self.code.shortened.iter().zip(&self.shortened);
            let instance = shortened.find(|((last, _), _)| *last == through).and_then(|((_, member), instance)| {
                instance.get_or_init(|| self.code.instance(Some(member), &self.data).ok()).as_ref()
            });
            instance.ok_or(message)?.generator(1).constrain(through, position, values)
        })
    }

    /// Whether the parameters determine the unconstrained point. A `unit_vector` does not say how long it was.
    pub fn is_one_to_one(&self, names: &Names) -> bool {
        let mut random = Random::new(Seed::new(1), 0);
        let position: Vec<f64> = names.free.iter().map(|_| random.uniform() - 0.5).collect();
        let (mut values, mut back) = (vec![0.0; names.parameter_count], position.clone());
        let there = self.constrain(&mut self.instance.generator(1), Through::Parameters, &position, &mut values);
        there.and_then(|()| self.instance.unconstrain(&values, &mut back)).is_ok()
            && position.iter().zip(back).all(|(there, back)| (there - back).abs() < 1e-4)
    }
}

impl Names {
    /// The parameters as the program declares them.
    pub fn declared(&self) -> &[String] {
        &self.variables[..self.parameter_count.min(self.variables.len())]
    }

    /// Every name that a start may give.
    pub fn settable(&self) -> Vec<Parameter> {
        let pairs = self.declared().iter().filter_map(|name| as_pair(name));
        self.declared().iter().cloned().chain(pairs).map(Parameter::real).collect()
    }

    /// `start` with each part of a complex number under the program's name for it.
    pub fn respell(&self, start: &Point) -> Point {
        let mut start = start.clone();
        for name in self.declared() {
            if let Some(value) = as_pair(name).and_then(|element| start.swap_remove(&element)) {
                start.insert(name.clone(), value);
            }
        }
        start
    }
}

/// Stan's JSON writes a complex number as a pair, which makes `z.imag` the element `z[2]`.
fn as_pair(name: &str) -> Option<String> {
    let (stem, part) = name.rsplit_once('.')?;
    let index = 1 + ["real", "imag"].iter().position(|known| *known == part)?;
    Some(canonical(&format!("{stem}.{index}")))
}
