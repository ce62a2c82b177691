//! `python` models and samplers, as the harness sees them.
//!
//! Python code runs in workers: processes that live for the study and have this same library as an extension module.
//! A chain whose model or sampler is Python's runs wholly in one, so that no evaluation crosses between processes.

pub mod model;
mod pool;
mod process;
pub mod sampler;
pub mod wire;

pub use pool::{Pool, Reserved};

use crate::model::Context;
use crate::support::error::{Error, Result};
use wire::{Code, Function};

/// The name of both kinds.
pub const KIND: &str = "python";

/// Makes the entry's runs depend on the file that `function` names, if it names one.
fn declare_file(function: &Function, context: &mut Context) -> Result<()> {
    let file = match function.function.rsplit_once(':') {
        Some((file, _)) => Some(file).filter(|file| file.ends_with(".py")),
        None if Pool::of(context)?.has_objects() => None,
        None => return Err(Error::new("this names no function").fix("write \"file.py:name\"").at("function")),
    };
    file.map(|file| context.input_in_place(file)).transpose().map(drop).map_err(|error| error.at("function"))
}

/// Makes the entry's runs depend on all that a worker found its `code` to hold.
fn declare_code(code: &Code, context: &mut Context) -> Result<()> {
    context.depend_on(&code.fingerprint);
    for path in &code.files {
        let file = context.snapshot(path)?;
        context.depend_on_file(file);
    }
    Ok(())
}
