//! The one error type: a problem, where it is, and the likely fix.

use std::fmt;
use std::path::{Path, PathBuf};

use super::text::exact;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A problem in words that a user can act on.
#[derive(Debug, Clone)]
pub struct Error {
    file: Option<PathBuf>,
    place: Option<String>,
    problem: String,
    fix: Option<String>,
    quote: Option<Box<str>>,
    blame: Blame,
}

/// Whose fault an error is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// The user's input, or the sampler's in a run.
    Input,
    /// The machine's: results cannot be saved. It ends the study, and is no run's outcome.
    Machine,
    /// The temporary disk's. The chain is tried again elsewhere.
    TemporaryDisk,
}

impl Error {
    /// An error that states `problem`.
    pub fn new(problem: impl fmt::Display) -> Self {
        Self { file: None, place: None, problem: problem.to_string(), fix: None, quote: None, blame: Blame::Input }
    }

    /// A failure to `action` (such as "read") the file at `path`.
    pub fn io(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// A `name` of a `what` (such as "column") that is not among the `known` ones.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        const LISTED: usize = 16;
        let known: Vec<S> = known.into_iter().collect();
        let error = Self::new(format!("unknown {what} `{name}`"));
        let names: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        if let Some(ours) = super::spelling::translate(name, &names) {
            return error.fix(format!("did you mean `{ours}`?"));
        }
        if super::spelling::is_beyond_regression(name, &names) {
            let problem = format!("a regression does not support `{name}`");
            return Self::new(problem).fix(super::spelling::RICHER_MODELS);
        }
        let lowercase = name.to_lowercase();
        let likeness = |other: &S| strsim::jaro_winkler(&lowercase, &other.as_ref().to_lowercase());
        match known.iter().map(|other| (likeness(other), other)).min_by(|a, b| b.0.total_cmp(&a.0)) {
            None => error,
            Some((likeness, other)) if likeness > 0.78 => error.fix(format!("did you mean `{}`?", other.as_ref())),
            Some(_) => {
                let listed: Vec<_> = known.iter().take(LISTED).map(|other| format!("`{}`", other.as_ref())).collect();
                let more = if known.len() > LISTED { ", …" } else { "" };
                error.fix(format!("use one of {}{more}", listed.join(", ")))
            }
        }
    }

    /// The error that stands for a `panic` that was caught.
    pub(crate) fn of_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::new(format!("panicked: {}", message.unwrap_or("no message")))
    }

    /// Adds what the user should try.
    #[must_use]
    pub fn fix(mut self, fix: impl fmt::Display) -> Self {
        self.fix = Some(fix.to_string());
        self
    }

    /// Adds the end of what another program said, on one line.
    #[must_use]
    pub(crate) fn quoting(mut self, said: &str) -> Self {
        const KEPT: usize = 1000;
        let words = said.split_whitespace().collect::<Vec<_>>().join(" ");
        let cut = words.char_indices().nth_back(KEPT).map(|(start, _)| format!("…{}", &words[start..]));
        self.quote = (!words.is_empty()).then(|| format!(". The program said: {}", cut.unwrap_or(words)).into());
        self
    }

    /// The sentence that [`Self::quoting`] added, or nothing.
    pub(crate) fn quote(&self) -> &str {
        self.quote.as_deref().unwrap_or_default()
    }

    /// A failure to `action` (such as "write") a file of results.
    pub(crate) fn unsaved(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::io(action, path, cause).blaming(Blame::Machine)
    }

    #[must_use]
    pub(crate) fn blaming(self, blame: Blame) -> Self {
        Self { blame, ..self }
    }

    pub(crate) fn blame(&self) -> Blame {
        self.blame
    }

    /// Adds the key or line at fault. Outer keys are added last: `.at("scale").at("samplers[0]")`
    /// reads `samplers[0].scale`.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        // An error inside one file becomes the problem of the key that names that file.
        if let Some(file) = self.file.take() {
            let inner = self.place.take().map(|place| format!("{place}: ")).unwrap_or_default();
            self.problem = format!("{}: {inner}{}", file.display(), self.problem);
        }
        self.place = Some(match self.place {
            Some(inner) if inner.starts_with('[') => format!("{place}{inner}"),
            Some(inner) => format!("{place}.{inner}"),
            None => place.to_string(),
        });
        self
    }

    /// Names the file at fault, unless the error already names one.
    #[must_use]
    pub fn in_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.file.get_or_insert_with(|| file.into());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}: ", file.display())?;
        }
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.problem)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))?;
        f.write_str(self.quote())
    }
}

impl std::error::Error for Error {}

/// Refuses a `value` of the option `key` that is not a finite number above zero.
pub fn require_positive(key: &str, value: f64) -> Result<()> {
    if value > 0.0 && value.is_finite() {
        return Ok(());
    }
    Err(Error::new(format!("{} is not positive", exact(value))).fix("give a number above 0").at(key))
}

/// Refuses a `value` of the option `key` that is not strictly between `low` and `high`.
pub fn require_between(key: &str, value: f64, low: f64, high: f64) -> Result<()> {
    if low < value && value < high {
        return Ok(());
    }
    Err(Error::new(format!("{} is out of range", exact(value)))
        .fix(format!("give a number above {} and below {}", exact(low), exact(high)))
        .at(key))
}

/// Refuses a count `value` of the option `key` that is outside `least..=most`.
pub fn require_count(key: &str, value: usize, least: usize, most: usize) -> Result<()> {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    Err(Error::new(format!("{value} is out of range"))
        .fix(format!("give a whole number from {least} to {most}"))
        .at(key))
}

/// Refuses a `value` of the option `key` that is not from 0 to below 1.
pub fn require_share(key: &str, value: f64) -> Result<()> {
    if (0.0..1.0).contains(&value) {
        return Ok(());
    }
    Err(Error::new(format!("{} is out of range", exact(value))).fix("give a share from 0 to below 1").at(key))
}
