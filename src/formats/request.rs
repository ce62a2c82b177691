//! What the caller says about a file, and how much of it is wanted.

use crate::support::error::{Error, Result};

/// Which column has some part to play.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ColumnChoice {
    /// Whichever the file shows to have it.
    #[default]
    Find,
    /// The column of this name.
    Named(String),
    /// None has.
    Absent,
}

impl From<&str> for ColumnChoice {
    /// A column's name, or `none`.
    fn from(name: &str) -> Self {
        if matches!(name, "none" | "") { Self::Absent } else { Self::Named(name.into()) }
    }
}

impl ColumnChoice {
    /// The place among `names` of the column that is named, if one is.
    pub(super) fn place(&self, names: &[String]) -> Result<Option<usize>> {
        let Self::Named(name) = self else { return Ok(None) };
        let place = names.iter().position(|other| other == name);
        place.map(Some).ok_or_else(|| Error::unknown("column", name, names.iter().filter(|name| !name.is_empty())))
    }
}

/// How to read draws, where the files do not say.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// The draws to drop from each chain, beyond those that its file marks as warm-up.
    pub warmup: usize,
    /// The column that labels chains. `columns` says that the chains stand side by side, as `a.1,b.1,a.2,b.2`.
    pub chain: ColumnChoice,
    /// The column that counts iterations.
    pub iteration: ColumnChoice,
    /// The column that says how many draws each row stands for.
    pub weights: ColumnChoice,
    /// Columns that are variables, whatever their names suggest.
    pub variables: Vec<String>,
}

/// What is known of a column before it is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It may be a variable or the program's own.
    Unknown,
    Variable,
    /// A variable that is wanted only at [`Narrowing::rows`].
    Sparse,
    Skip,
}

/// Says what each of a file's columns is for.
pub type ColumnUses<'a> = dyn Fn(&[String]) -> Result<Vec<Use>> + 'a;

/// The part of a file that a caller who knows the model wants.
#[derive(Clone, Copy)]
pub struct Narrowing<'a> {
    pub choose: &'a ColumnUses<'a>,
    /// Rows of the file, counted from 0.
    pub rows: &'a [usize],
    /// Whether they count from the end of the warm-up that a Stan file announces.
    pub follow_warmup: bool,
}

#[derive(Clone, Copy)]
pub struct ReadRequest<'a> {
    pub options: &'a ReadOptions,
    pub narrowing: Option<Narrowing<'a>>,
}

impl<'a> ReadRequest<'a> {
    pub fn whole(options: &'a ReadOptions) -> Self {
        Self { options, narrowing: None }
    }

    /// The error for a `column` that may `act` as a program's own, which `option` would settle.
    pub fn ambiguous(&self, column: &str, act: &str, option: &str) -> Error {
        let error = Error::new(format!("column `{column}` may {act}, or be a variable"));
        match self.narrowing {
            None => error.fix(format!("say which with `{option} {column}` or `{option} none`")),
            Some(_) => error.fix("write one chain with a row for each draw, and leave that column out"),
        }
    }
}
