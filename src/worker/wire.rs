//! What the harness and a worker say to each other: MessagePack, each message after its length.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::draws::Columns;
use crate::model::Point;
use crate::random::Seed;
use crate::sampler::{Coupling, Job, Lengths, Sampled};
use crate::support::error::{Blame, Error};

/// Both sides must have the same. The number is raised by any change to these messages.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 1)");

/// What a worker builds a model or a sampler from.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Recipe {
    BuiltIn(BuiltIn),
    Python(Function),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BuiltIn {
    pub kind: String,
    pub options: Map<String, Value>,
    /// For a frozen study, the copy of each of its files.
    pub copies: BTreeMap<PathBuf, PathBuf>,
    /// The worker reads the entry's files again, and must arrive at this.
    pub identity: String,
}

impl BuiltIn {
    pub fn identity(key: &blake3::Hash, environment: &blake3::Hash) -> String {
        format!("{key} {environment}")
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    /// `file.py:name`, `module:name`, or the name of one of the [`Greeting::objects`].
    pub function: String,
    #[serde(default)]
    pub params: BTreeMap<String, Value>,
}

/// The harness's first message, which follows each side's [`VERSION`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Greeting {
    pub folder: PathBuf,
    /// The file in which the Python that runs the study has pickled its models and samplers.
    pub objects: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered by an [`Outline`], for a Python model.
    LoadModel(Recipe),
    /// Answered by [`Traits`], for a Python sampler.
    LoadSampler(Recipe),
    /// A model's log density at some parameters, and its gradient if that is asked for.
    Evaluate {
        model: usize,
        parameters: Vec<f64>,
        with_gradient: bool,
    },
    Map {
        model: usize,
        direction: Direction,
        values: Columns,
    },
    Sample {
        model: usize,
        sampler: usize,
        coupling: Coupling,
        work: Work,
    },
}

/// Between a model's parameters and its variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    ToVariables,
    ToParameters,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    /// The worker's CPU time so far.
    pub cpu_seconds: f64,
    pub answer: Answer,
}

/// What is loaded is known from then on by its place among the worker's models or samplers.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Model(usize, Option<Outline>),
    Sampler(usize, Option<Traits>),
    Evaluated(f64, Vec<f64>),
    Mapped(Columns),
    /// The iterations so far. The harness answers whether to stop, and waits on.
    Progress(usize),
    Sampled(Vec<Sampled>),
    Failed(Failure),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub problem: String,
    pub traceback: String,
    /// Whether the worker has other code or data than were planned, so that nothing may be saved.
    pub is_stale: bool,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let blame = if failure.is_stale { Blame::Machine } else { Blame::Input };
        Self::new(failure.problem).quoting(&failure.traceback).blaming(blame)
    }
}

/// What says that Python code has changed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Code {
    /// The hash of its bytecode, the values that it holds and the versions of the packages that it uses.
    pub fingerprint: String,
    /// The user's own modules among what it uses.
    pub files: Vec<PathBuf>,
}

/// What a Python model says of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outline {
    pub code: Code,
    /// The hash of its density at a few points, where data that it reads in other ways shows.
    pub probe: String,
    pub parameters: Vec<String>,
    /// Each parameter's lower and upper bound, or nothing.
    pub bounds: Vec<(Option<f64>, Option<f64>)>,
    /// Its variables, if they are not its parameters.
    pub variables: Option<Vec<String>>,
    /// How many of the first variables determine the parameters, if some do.
    pub invertible: Option<usize>,
    /// The point around which starts are dispersed, if that is not the origin.
    pub centre: Vec<f64>,
    pub has_gradient: bool,
    /// `pymc` or `numpyro`, for a model of theirs.
    pub framework: Option<String>,
    /// Its name and version.
    pub engine: Option<String>,
}

/// What a Python sampler says of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Traits {
    pub code: Code,
    pub all_chains: bool,
    pub ensemble: bool,
    pub adds_walkers: bool,
    pub needs_gradient: bool,
    /// The framework whose models alone it takes.
    pub framework: Option<String>,
}

/// The [`Job`]s of one call of a sampler, without what the worker has itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct Work {
    pub model_name: String,
    pub lengths: Lengths,
    pub seed: Seed,
    pub start_seed: Seed,
    pub chains: Vec<ChainWork>,
    pub kept: Vec<usize>,
    pub keep_warmup: bool,
    pub keep_trace: bool,
    pub sparse: Vec<usize>,
    pub sparse_rows: Vec<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ChainWork {
    pub chain: usize,
    pub start_index: usize,
    pub init: Option<Point>,
}

impl Work {
    pub fn of(jobs: &[Job]) -> Self {
        let chain =
            |job: &Job| ChainWork { chain: job.chain, start_index: job.start.index, init: job.start.init.cloned() };
        let job = &jobs[0];
        Self {
            model_name: job.model_name.into(),
            lengths: job.lengths,
            seed: job.seed,
            start_seed: job.start.seed,
            chains: jobs.iter().map(chain).collect(),
            kept: job.kept.into(),
            keep_warmup: job.keep_warmup,
            keep_trace: job.keep_trace,
            sparse: job.sparse.into(),
            sparse_rows: job.sparse_rows.into(),
        }
    }
}

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = vec![0; size_of::<u64>()];
    rmp_serde::encode::write_named(&mut bytes, message).map_err(io::Error::other)?;
    let (length, body) = bytes.split_at_mut(size_of::<u64>());
    length.copy_from_slice(&(body.len() as u64).to_le_bytes());
    to.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let (mut length, mut body) = ([0; size_of::<u64>()], Vec::new());
    from.read_exact(&mut length)?;
    from.take(u64::from_le_bytes(length)).read_to_end(&mut body)?;
    rmp_serde::from_slice(&body).map_err(io::Error::other)
}
