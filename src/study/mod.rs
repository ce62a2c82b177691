//! Reads a study file into models and settings.

mod document;
mod entries;
mod keys;
mod kind;
mod labels;
mod registry;
mod schema;
mod sweep;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

pub(crate) use document::{Entry, number, parse, typed};
pub(crate) use entries::{Member, ModelEntry, Setting};
pub(crate) use kind::Kind;
pub use kind::Options;
pub use registry::{NoOptions, Registry};
pub use sweep::Swept;

use crate::model::Context;
use crate::support::error::{Error, Result, require_between, require_count, require_share};
use crate::support::limits;
use entries::{MODEL_SCHEMA, RUN_SCHEMA, SAMPLER_SCHEMA, STUDY_SCHEMA, SweptEntry};
use keys::{RunKeys, StudyKeys};
use sweep::{Grid, require_size};

/// A study whose models are built and whose sweeps are expanded.
pub struct Study {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) text: String,
    pub(crate) replicates: usize,
    pub(crate) baseline: Option<String>,
    pub(crate) variables: Option<Vec<String>>,
    pub(crate) models: Arc<[ModelEntry]>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) target_ess: f64,
    pub(crate) max_divergence_rate: f64,
    /// The files that it reads, and what its entries share.
    pub(crate) context: Context,
}

impl Study {
    /// Reads the study at `path`. Building a model may compile a Stan program.
    pub fn load(path: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        let path = path.as_ref();
        Self::from_text(&Self::read(path)?, path, registry)
    }

    /// Reads a study from `text`, as if it were the file at `path`.
    pub fn from_text(text: &str, path: impl AsRef<Path>, registry: &Registry) -> Result<Self> {
        Self::parse(text, path.as_ref(), registry, Context::beside(path.as_ref()))
    }

    pub(crate) fn read(path: &Path) -> Result<String> {
        if path.extension().is_some_and(|end| ["csv", "tsv"].iter().any(|table| end.eq_ignore_ascii_case(table))) {
            let fix = "give it as the `data` of a `regression` in a study like the one that `mcmcbench init` writes, \
                or, if it holds draws, to `mcmcbench diagnose`";
            return Err(Error::new("this is a table, not a study").fix(fix).in_file(path));
        }
        let mut text = String::new();
        let read =
            std::fs::File::open(path).and_then(|file| file.take(limits::STUDY_BYTES + 1).read_to_string(&mut text));
        match read {
            Ok(size) if size as u64 <= limits::STUDY_BYTES => Ok(text),
            Ok(_) => {
                Err(Error::new("the file is above the limit of 64 MiB").fix("move data to a CSV file").in_file(path))
            }
            Err(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
                Err(Error::io("read", path, cause).fix("save it as UTF-8"))
            }
            Err(cause) => {
                Err(Error::io("read", path, cause).fix("give the path of a study file; `mcmcbench init` writes one"))
            }
        }
    }

    pub(crate) fn parse(text: &str, path: &Path, registry: &Registry, context: Context) -> Result<Self> {
        Self::build(text, path, registry, context).map_err(|error| error.in_file(path))
    }

    fn build(text: &str, path: &Path, registry: &Registry, context: Context) -> Result<Self> {
        let Value::Object(top) = parse(text, path)? else {
            return Err(Error::new("a study is an object").fix("write {\"models\": [...], \"samplers\": [...]}"));
        };
        Self::from_document(&top, text, path, registry, context)
    }

    /// From the `top` object of its `text`.
    pub(crate) fn from_document(
        top: &Entry,
        text: &str,
        path: &Path,
        registry: &Registry,
        mut context: Context,
    ) -> Result<Self> {
        let (run_keys, keys) = split(top)?;
        let StudyKeys {
            name, replicates, baseline, variables, target_ess, max_divergence_rate, models, samplers, ..
        } = keys;
        require_between("target_ess", target_ess, 0.0, 1e9)?;
        require_share("max_divergence_rate", max_divergence_rate)?;
        require_count("replicates", replicates, 1, limits::RUNS)?;
        for (key, entries) in [("models", &models), ("samplers", &samplers)] {
            if entries.is_empty() {
                return Err(Error::new("the list is empty")
                    .fix("add an entry; `mcmcbench list` shows the kinds")
                    .at(key));
            }
        }
        RunKeys::require_one_way(&run_keys)?;
        let shared = Grid::new(run_keys.clone(), &[&RUN_SCHEMA])?;
        require_size(shared.size(), limits::SETTINGS, "settings")?;
        shared.entries().try_for_each(|(entry, _)| typed::<RunKeys>(&entry.into())?.validate())?;

        let model_family =
            |(index, entry)| SweptEntry::new(format!("models[{index}]"), entry, &registry.models, &[&MODEL_SCHEMA]);
        let (models, model_count) = families(models, model_family, limits::MODELS, "models")?;
        let (samplers, setting_count) = sampler_families(samplers, &run_keys, registry)?;
        require_size(model_count * setting_count * replicates as f64, limits::RUNS, "runs")?;

        // Samplers first: their mistakes should not wait for data to load or a program to compile.
        let settings = expand(&samplers, &mut context, entries::setting, |setting| &mut setting.entry)?;
        let models = expand(&models, &mut context, entries::model, |model| &mut model.entry)?;
        require_size(models.len() as f64, limits::MODELS, "models")?;
        require_size(models.len() as f64 * setting_count * replicates as f64, limits::RUNS, "runs")?;
        let name = name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into());
        Ok(Self {
            name,
            path: path.into(),
            text: text.into(),
            replicates,
            baseline,
            variables,
            models: models.into(),
            settings,
            target_ess,
            max_divergence_rate,
            context,
        })
    }

    /// The study `top`, which differs from this one only in its samplers and replicates, and shares its loaded models.
    pub(crate) fn with_samplers(&self, top: &Entry, registry: &Registry) -> Result<Self> {
        let ((run_keys, StudyKeys { samplers, replicates, baseline, .. }), mut context) =
            (split(top)?, self.context.fork());
        let (samplers, _) = sampler_families(samplers, &run_keys, registry)?;
        Ok(Self {
            name: self.name.clone(),
            path: self.path.with_extension("json"),
            text: serde_json::to_string_pretty(top).expect("it is JSON"),
            replicates,
            baseline,
            variables: self.variables.clone(),
            models: self.models.clone(),
            settings: expand(&samplers, &mut context, entries::setting, |setting| &mut setting.entry)?,
            context,
            ..*self
        })
    }

    /// The entry of each setting of the study `top`, with its sweeps' values and the keys that it inherits.
    pub(crate) fn sampler_entries(top: &Entry, registry: &Registry) -> Result<Vec<Entry>> {
        let (run_keys, keys) = split(top)?;
        let (samplers, _) = sampler_families(keys.samplers, &run_keys, registry)?;
        Ok(samplers.iter().flat_map(|family| family.grid.entries()).map(|(entry, _)| entry).collect())
    }

    /// Whether `key` is one of those that say how a run is made.
    pub(crate) fn is_run_key(key: &str) -> bool {
        kind::keys_of(&RUN_SCHEMA).any(|known| known == key)
    }
}

/// The keys of a study's `top` object that its samplers inherit, and the rest.
fn split(top: &Entry) -> Result<(Entry, StudyKeys)> {
    let (run_keys, own) = entries::split(top, &RUN_SCHEMA, &[&STUDY_SCHEMA], &[])?;
    Ok((run_keys, typed(&own.into())?))
}

type SamplerFamily<'a> = SweptEntry<'a, Box<dyn crate::sampler::Sampler>>;

fn sampler_families<'a>(
    samplers: Vec<Entry>,
    run_keys: &Entry,
    registry: &'a Registry,
) -> Result<(Vec<SamplerFamily<'a>>, f64)> {
    let family = |(index, mut entry): (usize, Entry)| {
        let place = format!("samplers[{index}]");
        RunKeys::require_one_way(&entry).map_err(|error| error.at(&place))?;
        RunKeys::inherit(&mut entry, run_keys);
        SweptEntry::new(place, entry, &registry.samplers, &[&SAMPLER_SCHEMA, &RUN_SCHEMA])
    };
    families(samplers, family, limits::SETTINGS, "settings")
}

/// The families of `entries` and their total size, which may be at most `most`.
fn families<'a, T>(
    entries: Vec<Entry>,
    family: impl Fn((usize, Entry)) -> Result<SweptEntry<'a, T>>,
    most: usize,
    what: &str,
) -> Result<(Vec<SweptEntry<'a, T>>, f64)> {
    let (mut families, mut size) = (Vec::new(), 0.0);
    for entry in entries.into_iter().enumerate() {
        let family = family(entry)?;
        size += family.grid.size();
        require_size(size, most, what)?;
        families.push(family);
    }
    Ok((families, size))
}

/// Builds and labels every member of `families`.
fn expand<T, R>(
    families: &[SweptEntry<T>],
    context: &mut Context,
    finish: fn(T, Member, &Value, &mut Context) -> Result<R>,
    entry: fn(&mut R) -> &mut Member,
) -> Result<Vec<R>> {
    let expanded = families.iter().map(|family| family.expand(context, finish)).collect::<Result<Vec<_>>>()?;
    let (mut members, traits): (Vec<R>, Vec<_>) = expanded.into_iter().flatten().unzip();
    for (member, label) in members.iter_mut().map(entry).zip(labels::labels(&traits)) {
        (member.label, member.spelled) = label;
    }
    Ok(members)
}
