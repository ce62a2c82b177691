//! The response, design matrix and groups of a formula, coded and named as by R's `lm`.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};

use super::family::Family;
use super::formula::{Formula, MOST_COLUMNS, Terms};
use super::frame::{Frame, Value};
use super::syntax::Expression;
use crate::formats::table::Text;
use crate::math::vector::add_scaled;
use crate::support::error::{Error, Result};

/// The most numbers in a design matrix: 2 GB.
const MOST_CELLS: usize = 250_000_000;
/// Sums of squares of larger numbers could overflow.
const LARGEST: f64 = 1e100;

/// Categories that all occur, none missing.
pub struct Factor {
    pub levels: Vec<String>,
    pub codes: Vec<u32>,
}

impl Factor {
    /// How often each of so many `levels` occurs in `codes`.
    pub fn sizes(codes: &[u32], levels: usize) -> Vec<f64> {
        let mut sizes = vec![0.0; levels];
        codes.iter().for_each(|&code| sizes[code as usize] += 1.0);
        sizes
    }

    /// Numbers the combinations of `factors` that occur, in order, and gives each one's first row.
    pub fn cross(factors: &[impl AsRef<[u32]>]) -> (Vec<u32>, Vec<usize>) {
        let (mut codes, mut first_rows) = (vec![0; factors[0].as_ref().len()], Vec::new());
        for factor in factors {
            let keys: Vec<(u32, u32)> = codes.iter().copied().zip(factor.as_ref().iter().copied()).collect();
            let mut seen = IndexMap::new();
            keys.iter().enumerate().for_each(|(row, key)| _ = seen.entry(key).or_insert(row));
            seen.sort_unstable_keys();
            codes = keys.iter().filter_map(|key| seen.get_index_of(&key)).map(|code| code as u32).collect();
            first_rows = seen.into_values().collect();
        }
        (codes, first_rows)
    }
}

/// The complete rows of the data.
pub struct Design {
    pub names: Vec<String>,
    pub columns: Vec<Vec<f64>>,
    /// Whether the first column is the intercept's.
    pub intercept: bool,
    pub response: Vec<f64>,
    pub trials: Option<Vec<f64>>,
    pub offset: Option<Vec<f64>>,
    pub groupings: Vec<(String, Factor)>,
    pub notes: Vec<String>,
}

/// What a likelihood sees: only the columns whose coefficients are sampled, the others being in the offset.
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

enum Variable {
    Numbers(Vec<f64>),
    Factor(Factor),
}

impl Design {
    pub fn new(formula: &Formula, family: Family, frame: &Frame) -> Result<Self> {
        let terms = formula.expand(frame.names())?;
        let used: IndexSet<usize> = terms.terms.iter().flatten().copied().collect();
        let predictors = used.iter().map(|&index| &terms.variables[index]);
        let all = [&formula.response].into_iter().chain(predictors).chain(&terms.offsets);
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

    /// Keeps the `free` columns, and moves the `fixed` ones, times their coefficients, into the offset.
    pub fn observations(&self, free: &[usize], fixed: &[(usize, f64)]) -> Observations<'_> {
        let mut offset = self.offset.as_deref().map(Cow::Borrowed);
        for &(index, coefficient) in fixed {
            let offset = offset.get_or_insert_with(|| vec![0.0; self.response.len()].into());
            add_scaled(offset.to_mut(), coefficient, &self.columns[index]);
        }
        Observations {
            predictors: free.iter().map(|&index| Cow::from(&self.columns[index])).collect(),
            response: Cow::from(&self.response),
            weights: self.trials.as_deref().map(Cow::Borrowed),
            offset,
            groups: self.groupings.iter().map(|(_, factor)| Cow::from(&factor.codes)).collect(),
        }
    }
}

fn too_many_columns(most: usize) -> Error {
    Error::new(format!("the design matrix would have more than {most} columns, the limit for this many rows"))
        .fix("leave out columns of identifiers, or write `(1 | group)` for a factor with many levels")
}

/// The names and values of the design's columns.
fn code_terms(
    terms: &Terms,
    variables: &IndexMap<usize, Variable>,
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
                Variable::Numbers(_) => 0..1,
                Variable::Factor(factor) => {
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
                Variable::Numbers(numbers) => {
                    parts.push(terms.variables[index].to_string());
                    column.iter_mut().zip(numbers).for_each(|(value, number)| *value *= number);
                }
                Variable::Factor(Factor { levels, codes }) => {
                    parts.push(format!("{}{}", terms.variables[index], levels[level]));
                    column.iter_mut().zip(codes).for_each(|(value, &code)| *value *= f64::from(code as usize == level));
                }
            }
        }
        (if parts.is_empty() { "(Intercept)".into() } else { parts.join(":") }, column)
    };
    Ok(recipes.iter().map(build).unzip())
}

/// Evaluates expressions in the rows that have every column in use.
struct Rows<'a> {
    frame: &'a Frame,
    kept: Vec<usize>,
    notes: Vec<String>,
}

impl<'a> Rows<'a> {
    fn complete<'b>(frame: &'a Frame, expressions: impl Iterator<Item = &'b Expression>) -> Result<Self> {
        let mut names = Vec::new();
        expressions.for_each(|expression| expression.collect_names(&mut names));
        let (mut complete, mut gappy) = (vec![true; frame.rows()], Vec::new());
        for name in IndexSet::<&str>::from_iter(names) {
            if frame.mark_missing(name, &mut complete)? {
                gappy.push(format!("`{name}`"));
            }
        }
        let kept: Vec<usize> = (0..frame.rows()).filter(|&row| complete[row]).collect();
        let (dropped, gappy) = (frame.rows() - kept.len(), gappy.join(", "));
        if kept.is_empty() {
            return Err(Error::new(format!("every row has a missing value in one of {gappy}")));
        }
        let note = (dropped > 0)
            .then(|| format!("Dropped {dropped} of {} rows with a missing value in {gappy}.", frame.rows()));
        Ok(Self { frame, kept, notes: note.into_iter().collect() })
    }

    fn require(
        &self,
        name: impl std::fmt::Display,
        values: &[f64],
        wanted: &str,
        holds: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let Some(index) = values.iter().position(|&value| !holds(value)) else { return Ok(()) };
        let (value, place) = (super::syntax::number_label(values[index]), self.frame.place(self.kept[index]));
        Err(Error::new(format!("{name} is {value} at {place}, but must be {wanted}")))
    }

    fn require_finite(&self, name: impl std::fmt::Display, values: &[f64]) -> Result<()> {
        self.require(name, values, "a finite number below 1e100 in size", |value| value.abs() < LARGEST)
    }

    fn keep(&self, expression: &Expression, mut values: Vec<f64>) -> Result<Vec<f64>> {
        if self.kept.len() < values.len() {
            values = self.kept.iter().map(|&row| values[row]).collect();
        }
        self.require_finite(expression, &values).map(|()| values)
    }

    fn numbers(&self, expression: &Expression) -> Result<Vec<f64>> {
        self.keep(expression, self.frame.numbers(expression)?)
    }

    /// Keeps the complete rows, and the levels that occur in them.
    fn factor(&self, expression: &Expression, text: Text) -> Result<Factor> {
        let undefined = |row| Error::new(format!("{expression} is undefined at {}", self.frame.place(row)));
        let codes =
            self.kept.iter().map(|&row| text.codes[row].ok_or_else(|| undefined(row))).collect::<Result<Vec<_>>>()?;
        let (renumbered, first_rows) = Factor::cross(&[&codes]);
        Ok(Factor {
            levels: first_rows.iter().map(|&row| text.levels[codes[row] as usize].clone()).collect(),
            codes: renumbered,
        })
    }

    fn variable(&self, expression: &Expression) -> Result<Variable> {
        let factor = match self.frame.evaluate(expression)? {
            Value::Numbers(numbers) => return self.keep(expression, numbers).map(Variable::Numbers),
            other => self.factor(expression, other.into_categories())?,
        };
        match &factor.levels[..] {
            [only] => {
                Err(Error::new(format!("{expression} is `{only}` in every row used")).fix("remove it from the formula"))
            }
            _ => Ok(Variable::Factor(factor)),
        }
    }

    fn grouping(&self, parts: &[Expression]) -> Result<(String, Factor)> {
        let factors =
            parts.iter().map(|part| self.factor(part, self.frame.categories(part)?)).collect::<Result<Vec<_>>>()?;
        let (codes, first_rows) = Factor::cross(&factors.iter().map(|factor| &factor.codes).collect::<Vec<_>>());
        let level = |&row: &usize| {
            factors.iter().map(|factor| &*factor.levels[factor.codes[row] as usize]).collect::<Vec<_>>().join(":")
        };
        let name = parts.iter().map(Expression::to_string).collect::<Vec<_>>().join(":");
        Ok((name, Factor { levels: first_rows.iter().map(level).collect(), codes }))
    }

    fn counts(&self, expression: &Expression) -> Result<Vec<f64>> {
        let counts = self.numbers(expression)?;
        let is_count = |count: f64| (0.0..1e15).contains(&count) && count.fract() == 0.0;
        self.require(expression, &counts, "a count: 0, 1, 2, …", is_count).map(|()| counts)
    }

    /// The response, and the trials of a binomial one.
    fn response(&mut self, expression: &Expression, family: Family) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
        let response = match (family, expression) {
            (Family::Gaussian | Family::StudentT, _) => self.numbers(expression)?,
            (Family::Poisson | Family::NegativeBinomial, _) => self.counts(expression)?,
            (Family::Binomial, Expression::Call(name, arguments)) if name == "cbind" => {
                let [successes, failures] = &arguments[..] else {
                    return Err(Error::new("`cbind` takes two arguments").fix("write `cbind(successes, failures)`"));
                };
                let (successes, mut trials) = (self.counts(successes)?, self.counts(failures)?);
                add_scaled(&mut trials, 1.0, &successes);
                return Ok((successes, Some(trials)));
            }
            (Family::Bernoulli, _) => self.outcomes(expression)?,
            (Family::Binomial, _) => {
                return self.outcomes(expression).map(|outcomes| (outcomes, Some(vec![1.0; self.kept.len()])));
            }
        };
        Ok((response, None))
    }

    fn outcomes(&mut self, expression: &Expression) -> Result<Vec<f64>> {
        match self.frame.evaluate(expression)? {
            Value::Numbers(numbers) | Value::Logical(numbers) => {
                let outcomes = self.keep(expression, numbers)?;
                self.require(expression, &outcomes, "0 or 1", |outcome| outcome == 0.0 || outcome == 1.0).map_err(
                    |error| error.fix("for counts, use the `binomial` family and `cbind(successes, failures)`"),
                )?;
                Ok(outcomes)
            }
            Value::Categories(text) => {
                let Factor { levels, codes } = self.factor(expression, text)?;
                let [failure, success] = &levels[..] else {
                    return Err(Error::new(format!("{expression} must have two levels, not {}", levels.len())));
                };
                self.notes.push(format!("In {expression}, `{success}` counts as 1 and `{failure}` as 0."));
                Ok(codes.into_iter().map(f64::from).collect())
            }
        }
    }
}
