//! The response, design matrix and groups of a formula, coded and named as by R's `lm`.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use super::factor::{Factor, Grouping};
use super::family::Family;
use super::formula::{Formula, MOST_COLUMNS, Terms};
use super::frame::Frame;
use super::rows::{Predictor, Rows};
use crate::math::vector::add_scaled;
use crate::support::error::{Error, Result};

/// The most numbers in a design matrix: 2 GB.
const MOST_CELLS: usize = 250_000_000;

/// The complete rows of the data.
pub struct Design {
    pub names: Vec<String>,
    pub columns: Vec<Vec<f64>>,
    /// Whether the first column is the intercept's.
    pub intercept: bool,
    pub response: Vec<f64>,
    pub trials: Option<Vec<f64>>,
    pub offset: Option<Vec<f64>>,
    pub groupings: Vec<Grouping>,
    pub notes: Vec<String>,
}

/// What a likelihood sees: the rows of a design, or the means of its cells.
pub struct Observations<'a> {
    pub predictors: Vec<Cow<'a, [f64]>>,
    pub response: Cow<'a, [f64]>,
    pub weights: Option<Cow<'a, [f64]>>,
    pub offset: Option<Cow<'a, [f64]>>,
    pub groups: Vec<Cow<'a, [u32]>>,
}

impl Observations<'_> {
    pub fn response_less_offset(&self) -> Cow<'_, [f64]> {
        let mut response = Cow::Borrowed(&self.response[..]);
        self.offset.iter().for_each(|offset| add_scaled(response.to_mut(), -1.0, offset));
        response
    }
}

impl Design {
    pub fn new(formula: &Formula, family: Family, frame: &Frame) -> Result<Self> {
        let terms = formula.expand(frame.names())?;
        let used: IndexSet<usize> = terms.terms.iter().flatten().copied().collect();
        let all = [&formula.response].into_iter().chain(&terms.mentioned);
        let mut rows = Rows::complete(frame, all.chain(terms.groupings.iter().flatten()))?;
        let most_columns = MOST_COLUMNS.min(MOST_CELLS / rows.kept.len());
        if used.len() + terms.groupings.len() > most_columns {
            return Err(too_many_columns(most_columns));
        }

        let (response, trials) = rows.response(&formula.response, family)?;
        let variable = |&index: &usize| Ok((index, rows.variable(&terms.variables[index])?));
        let variables = used.iter().map(variable).collect::<Result<_>>()?;
        let (names, columns) = code_terms(&terms, &variables, rows.kept.len(), most_columns)?;
        names.iter().zip(&columns).try_for_each(|(name, column)| rows.require_finite(name, column))?;
        let mut offset = None;
        for expression in &terms.offsets {
            add_scaled(offset.get_or_insert_with(|| vec![0.0; response.len()]), 1.0, &rows.numbers(expression)?);
        }
        let groupings = terms.groupings.iter().map(|parts| rows.grouping(parts)).collect::<Result<_>>()?;
        Ok(Self { names, columns, intercept: terms.intercept, response, trials, offset, groupings, notes: rows.notes })
    }

    pub fn observations(&self) -> Observations<'_> {
        Observations {
            predictors: self.columns.iter().map(Cow::from).collect(),
            response: Cow::from(&self.response),
            weights: self.trials.as_deref().map(Cow::Borrowed),
            offset: self.offset.as_deref().map(Cow::Borrowed),
            groups: self.groupings.iter().map(|grouping| Cow::from(&grouping.factor.codes)).collect(),
        }
    }

    /// The trials in `row` of a binary or binomial response.
    pub fn trials(&self, row: usize) -> f64 {
        self.trials.as_ref().map_or(1.0, |trials| trials[row])
    }

    /// The names of these `columns` for a message, without the tail of a long list.
    pub fn list(&self, mut columns: impl Iterator<Item = usize>) -> String {
        const LISTED: usize = 20;
        let names: Vec<_> = columns.by_ref().take(LISTED).map(|column| format!("`{}`", self.names[column])).collect();
        match columns.count() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    /// A hash of every name and number, which is the same however the file and the formula spell them.
    pub fn digest(&self) -> String {
        let Self { names, columns, intercept, response, trials, offset, groupings, notes: _ } = self;
        let levels: Vec<_> = groupings.iter().map(|grouping| (&grouping.name, &grouping.factor.levels)).collect();
        let shape = json!([names, intercept, response.len(), trials.is_some(), offset.is_some(), levels]);
        let mut hasher = blake3::Hasher::new();
        hasher.update(shape.to_string().as_bytes());
        for numbers in columns.iter().chain([response]).chain(trials).chain(offset) {
            hasher.update(bytemuck::cast_slice(numbers));
        }
        for grouping in groupings {
            hasher.update(bytemuck::cast_slice(&grouping.factor.codes));
        }
        hasher.finalize().to_string()
    }

    /// The data in Stan's JSON format.
    pub fn to_json(&self, family: Family) -> String {
        let Self { names, columns, response, trials, offset, groupings, .. } = self;
        // Stan refuses `1.0` for an integer.
        let whole = |counts: &[f64]| json!(counts.iter().map(|&count| count as u64).collect::<Vec<_>>());
        let row = |row: usize| columns.iter().map(|column| column[row]).collect::<serde_json::Value>();
        let mut data = json!({ "N": response.len(), "K": columns.len(), "columns": names });
        data["X"] = (0..response.len()).map(row).collect();
        data["y"] = if family.is_continuous() { json!(response) } else { whole(response) };
        trials.iter().for_each(|trials| data["trials"] = whole(trials));
        offset.iter().for_each(|offset| data["offsets"] = json!(offset));
        if !groupings.is_empty() {
            let factors = || groupings.iter().map(|grouping| &grouping.factor);
            data["G"] = json!(groupings.len());
            data["J"] = factors().map(|factor| factor.levels.len()).collect();
            data["group"] =
                factors().map(|factor| factor.codes.iter().map(|code| code + 1).collect::<Vec<_>>()).collect();
            data["groupings"] = groupings.iter().map(|grouping| grouping.name.as_str()).collect();
            data["levels"] = factors().map(|factor| json!(factor.levels)).collect();
        }
        data.to_string()
    }
}

fn too_many_columns(most: usize) -> Error {
    Error::new(format!("the design matrix would have more than {most} columns, the limit for this many rows"))
        .fix("leave out columns of identifiers, or write `(1 | group)` for a factor with many levels")
}

/// The names and values of the design's columns.
fn code_terms(
    terms: &Terms,
    variables: &IndexMap<usize, Predictor>,
    rows: usize,
    most_columns: usize,
) -> Result<(Vec<String>, Vec<Vec<f64>>)> {
    // A column is a list of variables, each with a level if it is a factor.
    let mut recipes: Vec<Vec<(usize, usize)>> = if terms.intercept { vec![Vec::new()] } else { Vec::new() };
    let mut lacks_baseline = !terms.intercept;
    for (place, term) in terms.terms.iter().enumerate() {
        let mut products = vec![Vec::new()];
        for &index in term {
            let levels = match &variables[&index] {
                Predictor::Numbers(_) => 0..1,
                Predictor::Factor(factor) => {
                    // A factor loses its first level if an earlier term spans the rest of this one.
                    // Without an intercept, the first factor stands in for it and keeps every level.
                    let rest = || term.iter().filter(|&&other| other != index);
                    let spanned =
                        terms.terms[..place].iter().any(|earlier| rest().all(|other| earlier.contains(other)));
                    let stands_in = std::mem::take(&mut lacks_baseline);
                    usize::from((spanned || term.len() == 1) && !stands_in)..factor.levels.len()
                }
            };
            if recipes.len() + products.len() * levels.len() > most_columns {
                return Err(too_many_columns(most_columns));
            }
            let extend = |level| products.iter().map(move |product| [&product[..], &[(index, level)]].concat());
            products = levels.flat_map(extend).collect();
        }
        recipes.extend(products);
    }
    let build = |recipe: &Vec<(usize, usize)>| {
        let (mut parts, mut column) = (Vec::new(), vec![1.0; rows]);
        for &(index, level) in recipe {
            match &variables[&index] {
                Predictor::Numbers(numbers) => {
                    parts.push(terms.variables[index].to_string());
                    column.iter_mut().zip(numbers).for_each(|(value, number)| *value *= number);
                }
                Predictor::Factor(Factor { levels, codes }) => {
                    parts.push(format!("{}{}", terms.variables[index], levels[level]));
                    column.iter_mut().zip(codes).for_each(|(value, &code)| *value *= f64::from(code as usize == level));
                }
            }
        }
        (if parts.is_empty() { "(Intercept)".into() } else { parts.join(":") }, column)
    };
    Ok(recipes.iter().map(build).unzip())
}
