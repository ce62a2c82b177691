//! One worker's process, and the line to it.

use std::collections::HashMap;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::wire::{self, Answer, Greeting, Recipe, Reply, Request, VERSION};
use crate::model::Control;
use crate::sampler::outside::ONE_THREAD;
use crate::support::clock::add_worker_seconds;
use crate::support::embedding::pythons;
use crate::support::error::{Blame, Error, Result};
use crate::support::process::Running;

/// How often a silent worker is looked at.
const TICK: Duration = Duration::from_millis(25);
/// How long a chain that is stopped gets to return. Its worker is then killed, and what it has compiled is lost.
const GRACE: Duration = Duration::from_millis(200);

/// Says whether to wait no longer.
pub type Stop<'a> = &'a dyn Fn() -> bool;

pub struct Worker {
    /// `None` once it is dead.
    running: Option<Running>,
    line: UnixStream,
    cpu_seconds: f64,
    /// The place of each model and sampler that it has loaded.
    pub models: HashMap<Recipe, usize>,
    pub samplers: HashMap<Recipe, usize>,
}

impl Worker {
    pub fn start(greeting: &Greeting, is_stopped: Stop) -> Result<Self> {
        let python = pythons().next().expect("there is a default");
        let (line, theirs) = UnixStream::pair().map_err(Error::new)?;
        line.set_read_timeout(Some(TICK)).map_err(Error::new)?;
        let fix = format!("install mcmcbench {} there with pip, or set MCMCBENCH_PYTHON", env!("CARGO_PKG_VERSION"));
        let mut command = Command::new(&python);
        command.args(["-P", "-m", "mcmcbench._worker"]).envs(ONE_THREAD.map(|name| (name, "1")));
        let running = Running::start(command.stdin(OwnedFd::from(theirs)));
        let running = running.map_err(|error| error.fix("set MCMCBENCH_PYTHON to a Python").blaming(Blame::Machine))?;
        // Its copy of the worker's end would hide the worker's death.
        drop(command);
        let mut worker =
            Self { running: Some(running), line, cpu_seconds: 0.0, models: HashMap::new(), samplers: HashMap::new() };
        let version: String = worker.receive(is_stopped).map_err(|error| error.fix(&fix))?;
        if version != VERSION {
            let problem = format!("{} has mcmcbench {version}, and this is {VERSION}", python.display());
            return Err(Error::new(problem).fix(fix));
        }
        worker.send(greeting)?;
        Ok(worker)
    }

    pub fn is_alive(&self) -> bool {
        self.running.as_ref().is_some_and(|running| !running.has_ended())
    }

    /// Waits for the answer to `request`. A chain's progress goes to its `control`.
    pub fn ask(&mut self, request: &Request, control: Option<&Control>, is_stopped: Stop) -> Result<Answer> {
        self.send(request)?;
        let stopped_at = std::cell::OnceCell::new();
        let is_overdue = || is_stopped() && stopped_at.get_or_init(Instant::now).elapsed() > GRACE;
        loop {
            let Reply { cpu_seconds, answer } = self.receive(&is_overdue)?;
            let spent = cpu_seconds - std::mem::replace(&mut self.cpu_seconds, cpu_seconds);
            // Imports and compilation are no part of a search's budget, as a Stan program's compilation is not.
            if !matches!(request, Request::LoadModel(_) | Request::LoadSampler(_)) {
                add_worker_seconds(spent);
            }
            match answer {
                Answer::Progress(_) if is_overdue() => return Err(self.end(true)),
                Answer::Progress(iterations) => {
                    control.inspect(|control| control.report(iterations));
                    self.send(&is_stopped())?;
                }
                Answer::Failed(failure) => return Err(failure.into()),
                answer => return Ok(answer),
            }
        }
    }

    fn send(&mut self, message: &impl Serialize) -> Result<()> {
        wire::send(&self.line, message).map_err(|_| self.end(false))
    }

    fn receive<T: DeserializeOwned>(&mut self, is_stopped: Stop) -> Result<T> {
        wire::receive(Patient { worker: self, is_stopped }).map_err(|_| self.end(is_stopped()))
    }

    /// Ends its processes, and says why.
    fn end(&mut self, is_stopped: bool) -> Error {
        let Some(running) = self.running.take() else { return Error::new("the Python worker is gone") };
        // A Python that has closed the line is about to exit, with a status that says why.
        (0..40).take_while(|_| !is_stopped && !running.has_ended()).for_each(|_| std::thread::sleep(TICK));
        let exited = running.end(|| is_stopped);
        let problem = match exited.failure {
            _ if is_stopped => "the chain was stopped".into(),
            failure => format!("the Python worker {}", failure.as_deref().unwrap_or("exited")),
        };
        // A fatal signal's traceback ends in a long list of modules.
        Error::new(problem).quoting(exited.output.split("Extension modules:").next().unwrap_or_default())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end(true);
    }
}

/// Reads from a worker for as long as it lives and is wanted.
struct Patient<'a> {
    worker: &'a Worker,
    is_stopped: Stop<'a>,
}

impl Read for Patient<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let outcome = (&self.worker.line).read(buffer);
            let is_silent = outcome.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::WouldBlock);
            if !is_silent || (self.is_stopped)() || !self.worker.is_alive() {
                return outcome;
            }
        }
    }
}
