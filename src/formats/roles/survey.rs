//! What the names of a table's columns say, before any value is read.

use std::collections::HashSet;

use super::programs::{is_own_name, statistic_of};
use crate::formats::names::canonical;
use crate::formats::request::{ReadRequest, Use};
use crate::support::error::{Error, Result};

/// The columns of a table that are worth reading.
#[derive(Clone)]
pub struct Survey {
    /// The name of each column that is read whole. Row names have the empty one.
    pub names: Vec<String>,
    /// Their places in the file.
    pub places: Vec<usize>,
    /// For each, whether it is known to be a variable.
    pub is_variable: Vec<bool>,
    /// The places in the file of those that are wanted only at some rows.
    pub sparse: Vec<usize>,
}

impl Survey {
    /// Surveys the `written` names of a file, which Stan itself wrote if `is_stan`.
    pub fn new(written: &[String], is_stan: bool, request: ReadRequest) -> Result<Self> {
        // Elsewhere than in Stan, `x.1` need not be an element of an array.
        let has_dots = is_stan || written.iter().any(|name| name == "lp__");
        let is_grouped = written.iter().any(|name| tuple(name).first() == Some(&"posterior"));
        let read = |written: &String| {
            let (name, usage) = match tuple(written)[..] {
                ["posterior", name, ..] => (name, Use::Variable),
                ["sample_stats", name, ..] => match statistic_of(name.split('[').next().unwrap_or(name)) {
                    Some(statistic) => (statistic.column(), Use::Unknown),
                    None => ("", Use::Skip),
                },
                [_, _, ..] if is_grouped => ("", Use::Skip),
                [name, _, ..] if name.ends_with(']') => (name, Use::Variable),
                _ if is_row_name(written) => ("", Use::Unknown),
                _ if is_stan && !written.ends_with("__") && !written.starts_with('.') => (&**written, Use::Variable),
                _ => (&**written, Use::Unknown),
            };
            (if has_dots || name.ends_with(']') { canonical(name) } else { name.into() }, usage)
        };
        let (names, mut uses): (Vec<_>, Vec<_>) = written.iter().map(read).unzip();
        let mut seen = HashSet::new();
        // `chain` beside `('posterior', 'chain')` is no clash, and PyMC has statistics for each of several samplers.
        let mut distinct = names.iter().zip(&uses).filter(|(name, _)| !name.is_empty() && !name.ends_with("__"));
        if let Some((name, _)) = distinct.find(|&(name, &usage)| !seen.insert((name, usage == Use::Variable))) {
            return Err(Error::new(format!("two columns are named `{name}`")).fix("rename one"));
        }
        if let Some(narrowing) = request.narrowing {
            for ((usage, chosen), name) in uses.iter_mut().zip((narrowing.choose)(&names)?).zip(&names) {
                *usage = match chosen {
                    Use::Unknown if *usage == Use::Unknown && is_own_name(name) => Use::Unknown,
                    Use::Unknown => Use::Skip,
                    chosen => chosen,
                };
            }
        }
        let declared: HashSet<_> = request.options.variables.iter().collect();
        let with = |wanted: &[Use]| (0..uses.len()).filter(|&place| wanted.contains(&uses[place])).collect::<Vec<_>>();
        let places = with(&[Use::Unknown, Use::Variable]);
        if places.is_empty() {
            return Err(Error::new("there is no column of draws").fix("give each variable a named column of numbers"));
        }
        Ok(Self {
            names: places.iter().map(|&place| names[place].clone()).collect(),
            is_variable: places.iter().map(|&at| uses[at] == Use::Variable || declared.contains(&names[at])).collect(),
            sparse: with(&[Use::Sparse]),
            places,
        })
    }
}

/// Whether R or pandas gives this `name` to row names when it writes them or reads them back.
fn is_row_name(name: &str) -> bool {
    matches!(name, "" | "...1") || name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}

/// The items of a Python tuple that starts with text, as ArviZ's `('posterior', 'b[0]', 'north')` does.
fn tuple(name: &str) -> Vec<&str> {
    let Some(inner) = name.strip_prefix("('").and_then(|name| name.strip_suffix(')')) else { return Vec::new() };
    inner.split("', ").map(|item| item.trim_matches('\'')).collect()
}
