//! The complete rows of the data, and the values of a formula's variables in them.

use indexmap::IndexSet;

use super::factor::{Factor, Grouping};
use super::family::Family;
use super::frame::{Frame, Vector};
use super::syntax::Expression;
use crate::formats::table::Text;
use crate::math::vector::add_scaled;
use crate::support::error::{Error, Result};

/// Sums of squares of larger numbers could overflow.
const LARGEST: f64 = 1e100;

pub enum Predictor {
    Numbers(Vec<f64>),
    Factor(Factor),
}

/// Evaluates expressions in the rows that have every column in use.
pub struct Rows<'a> {
    frame: &'a Frame,
    pub kept: Vec<usize>,
    pub notes: Vec<String>,
}

impl<'a> Rows<'a> {
    pub fn complete<'b>(frame: &'a Frame, expressions: impl Iterator<Item = &'b Expression>) -> Result<Self> {
        let (mut complete, mut gappy) = (vec![true; frame.rows()], IndexSet::new());
        for expression in expressions {
            let mut names = Vec::new();
            expression.collect_names(&mut names);
            // `TRUE | NA` is true, and `FALSE & NA` false. A fault in it is raised where it is used.
            let value = expression.has_logic().then(|| frame.evaluate(expression).ok()).flatten();
            for name in IndexSet::<&str>::from_iter(names) {
                let mut has_gaps = false;
                for (row, _) in frame.missing(name)?.into_iter().enumerate().filter(|&(_, is_missing)| is_missing) {
                    if value.as_ref().is_none_or(|value| value.is_missing(row)) {
                        (complete[row], has_gaps) = (false, true);
                    }
                }
                gappy.extend(has_gaps.then(|| format!("`{name}`")));
            }
        }
        let kept: Vec<usize> = (0..frame.rows()).filter(|&row| complete[row]).collect();
        let (dropped, gappy) = (frame.rows() - kept.len(), Vec::from_iter(gappy).join(", "));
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

    pub fn require_finite(&self, name: impl std::fmt::Display, values: &[f64]) -> Result<()> {
        self.require(name, values, "a finite number below 1e100 in size", |value| value.abs() < LARGEST)
    }

    fn keep(&self, expression: &Expression, mut values: Vec<f64>) -> Result<Vec<f64>> {
        if self.kept.len() < values.len() {
            values = self.kept.iter().map(|&row| values[row]).collect();
        }
        self.require_finite(expression, &values).map(|()| values)
    }

    pub fn numbers(&self, expression: &Expression) -> Result<Vec<f64>> {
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

    pub fn variable(&self, expression: &Expression) -> Result<Predictor> {
        let factor = match self.frame.evaluate(expression)? {
            Vector::Numbers(numbers) => return self.keep(expression, numbers).map(Predictor::Numbers),
            other => self.factor(expression, other.into_categories())?,
        };
        match &factor.levels[..] {
            [only] => {
                Err(Error::new(format!("{expression} is `{only}` in every row used")).fix("remove it from the formula"))
            }
            _ => Ok(Predictor::Factor(factor)),
        }
    }

    pub fn grouping(&self, parts: &[Expression]) -> Result<Grouping> {
        let factors =
            parts.iter().map(|part| self.factor(part, self.frame.categories(part)?)).collect::<Result<Vec<_>>>()?;
        let (codes, first_rows) = Factor::cross(&factors.iter().map(|factor| &factor.codes).collect::<Vec<_>>());
        let level = |&row: &usize| {
            factors.iter().map(|factor| &*factor.levels[factor.codes[row] as usize]).collect::<Vec<_>>().join(":")
        };
        let name = parts.iter().map(Expression::to_string).collect::<Vec<_>>().join(":");
        let sizes = Factor::sizes(&codes, first_rows.len());
        Ok(Grouping { name, factor: Factor { levels: first_rows.iter().map(level).collect(), codes }, sizes })
    }

    fn counts(&self, expression: &Expression) -> Result<Vec<f64>> {
        let counts = self.numbers(expression)?;
        let is_count = |count: f64| (0.0..1e15).contains(&count) && count.fract() == 0.0;
        self.require(expression, &counts, "a count: 0, 1, 2, …", is_count).map(|()| counts)
    }

    /// The response, and the trials of a binomial one.
    pub fn response(&mut self, expression: &Expression, family: Family) -> Result<(Vec<f64>, Option<Vec<f64>>)> {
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
            Vector::Numbers(numbers) | Vector::Logical(numbers) => {
                let outcomes = self.keep(expression, numbers)?;
                self.require(expression, &outcomes, "0 or 1", |outcome| outcome == 0.0 || outcome == 1.0).map_err(
                    |error| error.fix("for counts, use the `binomial` family and `cbind(successes, failures)`"),
                )?;
                Ok(outcomes)
            }
            Vector::Categories(text) => {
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
