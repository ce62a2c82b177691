//! A kind of model or sampler: its options, and how to build it from them.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::document::{Entry, typed};
use crate::model::{Context, Description};
use crate::support::error::{Error, Result};
use crate::support::files::Snapshot;
use crate::support::machine::executable_hash;

/// What says that a kind's code has changed, which makes its saved runs stale.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Revision {
    /// A built-in kind's number, raised by any change to its draws.
    Number(u32),
    /// A user's code cannot be seen, so the whole executable stands for it.
    Executable,
}

/// The options of a kind: a struct with serde's and schemars' derives.
pub trait Options: Serialize + DeserializeOwned + JsonSchema {}

impl<T: Serialize + DeserializeOwned + JsonSchema> Options for T {}

type Build<T> = dyn Fn(&Value, &mut Context) -> Result<(T, Value)> + Send + Sync;

type Select = dyn Fn(&Value, &mut Context) -> Result<Vec<String>> + Send + Sync;

/// One kind in the registry.
pub struct Kind<T> {
    pub name: String,
    pub revision: Revision,
    schema: OnceLock<Value>,
    make_schema: fn() -> Value,
    build: Box<Build<T>>,
    /// For a kind whose entry stands for a suite: the key that selects the members, and what gives their names.
    suite: Option<(&'static str, Box<Select>)>,
}

/// What a model or sampler was built from.
pub struct Origin {
    /// The typed options, after defaults.
    pub options: Entry,
    /// The hash of the kind, its values and the contents of their files. Seeds come from this.
    pub key: blake3::Hash,
    /// The hash of the code, programs and compilers that it runs on.
    pub environment: blake3::Hash,
    /// The files that are read again while it runs.
    pub watched: Vec<Snapshot>,
    pub description: Description,
}

impl<T> Kind<T> {
    pub fn new<O: Options>(
        name: &str,
        revision: Revision,
        build: impl Fn(&O, &mut Context) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let build = move |entry: &Value, context: &mut Context| {
            let options: O = typed(entry)?;
            Ok((build(&options, context)?, serde_json::to_value(&options).map_err(Error::new)?))
        };
        Self {
            name: name.into(),
            revision,
            schema: OnceLock::new(),
            make_schema: schema_of::<O>,
            build: Box::new(build),
            suite: None,
        }
    }

    /// Makes an entry stand for one of each name that `select` gives. Each has that name as its `key`.
    pub fn with_suite<O: Options + 'static>(
        self,
        key: &'static str,
        select: fn(&O, &mut Context) -> Result<Vec<String>>,
    ) -> Self {
        Self { suite: Some((key, Box::new(move |options, context| select(&typed(options)?, context)))), ..self }
    }

    pub fn is_suite(&self) -> bool {
        self.suite.is_some()
    }

    /// The entries that `entry`, whose own `options` are these, stands for.
    pub fn members(&self, entry: Entry, options: Entry, context: &mut Context) -> Result<Vec<Entry>> {
        let Some((key, select)) = &self.suite else { return Ok(vec![entry]) };
        let member = |name: String| {
            let mut member = entry.clone();
            member.entry("name").or_insert(name.clone().into());
            member.insert(key.to_string(), name.into());
            member
        };
        Ok(select(&options.into(), context)?.into_iter().map(member).collect())
    }

    /// The JSON Schema of the options.
    pub fn schema(&self) -> &Value {
        self.schema.get_or_init(self.make_schema)
    }

    pub fn build(&self, options: Entry, context: &mut Context) -> Result<(T, Origin)> {
        let (built, options) = (self.build)(&options.into(), context)?;
        match self.revision {
            Revision::Number(number) => context.depend_on(number.to_string()),
            Revision::Executable => context.depend_on(executable_hash().as_bytes()),
        }
        let declared = context.take_declared();
        let options = without_nulls(options);
        let mut values = Value::Object(declared.resolved.map_or_else(|| options.clone(), without_nulls));
        values.sort_all_objects();
        let mut key = blake3::Hasher::new();
        key.update(format!("{}{values}", self.name).as_bytes());
        for content in &declared.contents {
            key.update(content.as_bytes());
        }
        let origin = Origin {
            options,
            key: key.finalize(),
            environment: declared.environment.finalize(),
            watched: declared.watched,
            description: declared.description,
        };
        Ok((built, origin))
    }
}

/// An option that a later version adds must not change the identity of entries that leave it out.
fn without_nulls(options: Value) -> Entry {
    let mut options = if let Value::Object(options) = options { options } else { Entry::new() };
    options.retain(|_, value| !value.is_null());
    options
}

/// The JSON Schema of `T`, in one piece.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// The keys that `schema` lists.
pub fn keys_of(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().map(String::as_str))
}
