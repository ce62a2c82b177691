//! The data that a formula refers to, and the value of an expression in every row of them.

use super::formula::variable_of;
use super::syntax::{Expression, number_label};
use crate::formats::table::{DataColumn, DataTable, Text};
use crate::support::error::{Error, Result};
use crate::support::spelling::{RICHER_MODELS, translate};

const FUNCTIONS: [&str; 12] =
    ["I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "sin", "cos", "scale", "factor"];

/// Named columns of equal length.
pub enum Frame {
    File(DataTable),
    Simulated { names: Vec<String>, columns: Vec<Vec<f64>> },
}

/// A value per row. Missing numbers are NaN.
pub enum Vector {
    Numbers(Vec<f64>),
    /// 0 or 1: a number in arithmetic, and a factor as a term.
    Logical(Vec<f64>),
    Categories(Text),
}

impl Frame {
    pub fn names(&self) -> &[String] {
        match self {
            Self::File(table) => table.names(),
            Self::Simulated { names, .. } => names,
        }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::File(table) => table.rows(),
            Self::Simulated { columns, .. } => columns[0].len(),
        }
    }

    /// Where the user finds `row`.
    pub fn place(&self, row: usize) -> String {
        match self {
            Self::File(table) => format!("line {} of the data", table.line(row)),
            Self::Simulated { .. } => format!("simulated row {}", row + 1),
        }
    }

    /// Whether the column `name` is missing in each row; nothing for a constant or for simulated data.
    pub fn missing(&self, name: &str) -> Result<Vec<bool>> {
        match self {
            Self::File(table) if self.constant(name).is_none() => table.missing(name),
            _ => Ok(Vec::new()),
        }
    }

    /// R's constant of this name, unless a column hides it.
    fn constant(&self, name: &str) -> Option<Vector> {
        let is_hidden = || self.names().iter().any(|column| column == name);
        match name {
            "pi" if !is_hidden() => Some(Vector::Numbers(vec![std::f64::consts::PI; self.rows()])),
            "TRUE" | "T" if !is_hidden() => Some(Vector::Logical(vec![1.0; self.rows()])),
            "FALSE" | "F" if !is_hidden() => Some(Vector::Logical(vec![0.0; self.rows()])),
            _ => None,
        }
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Vector> {
        match expression {
            Expression::Number(value) => Ok(Vector::Numbers(vec![*value; self.rows()])),
            Expression::Text(text) => {
                Ok(Vector::Categories(Text { levels: vec![text.clone()], codes: vec![Some(0); self.rows()] }))
            }
            Expression::Name(name) => self.constant(name).map_or_else(|| self.column(name), Ok),
            Expression::Call(name, arguments) => self.call(name, arguments),
            Expression::Parentheses(inner) | Expression::Signed("+", inner) => self.evaluate(inner),
            Expression::Signed("!", inner) => {
                let negate = |value: f64| if value.is_nan() { value } else { f64::from(value == 0.0) };
                Ok(Vector::Logical(self.numbers(inner)?.into_iter().map(negate).collect()))
            }
            Expression::Signed(_, inner) => self.map(inner, |value| -value),
            Expression::Chain(first, rest) => rest.iter().try_fold(self.evaluate(first)?, |left, (operator, right)| {
                operate(left, operator, self.evaluate(right)?)
                    .map_err(|error| Error::new(format!("in {expression}: {error}")))
            }),
        }
    }

    pub fn numbers(&self, expression: &Expression) -> Result<Vec<f64>> {
        match self.evaluate(expression)? {
            Vector::Numbers(numbers) | Vector::Logical(numbers) => Ok(numbers),
            Vector::Categories(text) => {
                let example = text.levels.first().map_or("", String::as_str);
                Err(Error::new(format!("{expression} must be numbers, but holds categories such as `{example}`")))
            }
        }
    }

    /// The values of `expression` as categories. A bare column's are spelt as in the file.
    pub fn categories(&self, expression: &Expression) -> Result<Text> {
        match (self, expression) {
            (Self::File(table), Expression::Name(name)) => table.text(name),
            _ => self.evaluate(expression).map(Vector::into_categories),
        }
    }

    fn column(&self, name: &str) -> Result<Vector> {
        match self {
            Self::File(table) => Ok(match table.column(name)? {
                DataColumn::Numbers(numbers) => Vector::Numbers(numbers.to_vec()),
                DataColumn::Text(text) => from_text(text),
            }),
            Self::Simulated { names, columns } => {
                let index = names.iter().position(|other| other == name);
                Ok(Vector::Numbers(columns[index.ok_or_else(|| Error::unknown("column", name, names))?].clone()))
            }
        }
    }

    fn map(&self, expression: &Expression, f: impl Fn(f64) -> f64) -> Result<Vector> {
        self.numbers(expression).map(|numbers| Vector::Numbers(numbers.into_iter().map(f).collect()))
    }

    fn call(&self, name: &str, arguments: &[Expression]) -> Result<Vector> {
        let argument = || variable_of(name, arguments);
        let function = match name {
            "log" => f64::ln,
            "log2" => f64::log2,
            "log10" => f64::log10,
            "log1p" => f64::ln_1p,
            "sqrt" => f64::sqrt,
            "exp" => f64::exp,
            "abs" => f64::abs,
            "sin" => f64::sin,
            "cos" => f64::cos,
            "I" => return self.evaluate(argument()?),
            "scale" => {
                // As in R, the rows that other columns leave incomplete still count here.
                let numbers = self.numbers(argument()?)?;
                let present: Vec<f64> = numbers.iter().copied().filter(|number| number.is_finite()).collect();
                let Moments { mean, sd } = Moments::of(&present);
                return Ok(Vector::Numbers(numbers.into_iter().map(|number| (number - mean) / sd).collect()));
            }
            "factor" | "as.factor" => {
                let mut text = from_text(self.categories(argument()?)?).into_categories();
                for level in &mut text.levels {
                    let number =
                        level.parse().ok().filter(|number: &f64| number.abs() < 1e15 && number.to_string() == *level);
                    number.into_iter().for_each(|number| *level = number_label(number));
                }
                return Ok(Vector::Categories(text));
            }
            "cbind" => {
                let error = Error::new("`cbind` is only for the response of the `binomial` family");
                return Err(error.fix(format!("for several responses, {RICHER_MODELS}")));
            }
            _ => return Err(unknown_function(name)),
        };
        self.map(argument()?, function)
    }
}

/// Most names that are close to one of ours, such as `sinh`, are other functions and no slips.
fn unknown_function(name: &str) -> Error {
    let letters = |name: &str| name.to_lowercase().chars().collect::<std::collections::BTreeSet<_>>();
    let error = Error::unknown("function", name, FUNCTIONS);
    if translate(name, &FUNCTIONS).is_some() || FUNCTIONS.iter().any(|known| letters(known) == letters(name)) {
        return error;
    }
    error.fix(format!(
        "use one of `{}`, put the values in a column of the data, or {RICHER_MODELS}",
        FUNCTIONS.join("`, `")
    ))
}

/// The mean and the sample standard deviation, which is exactly 0 for a constant.
#[derive(Debug, Clone, Copy)]
pub struct Moments {
    pub mean: f64,
    pub sd: f64,
}

impl Moments {
    pub fn of(values: &[f64]) -> Self {
        let (first, count) = (values.first().copied().unwrap_or(0.0), values.len() as f64);
        let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { mean, sd: (squares / (count - 1.0).max(1.0)).sqrt() }
    }

    /// A positive scale, for a constant too.
    pub fn spread(self) -> f64 {
        [self.sd, self.mean.abs()].into_iter().find(|&size| size > 0.0).unwrap_or(1.0)
    }
}

/// Reads the spellings of true and false that R does.
fn from_text(text: Text) -> Vector {
    let truth = |level: &String| match level.as_str() {
        "TRUE" | "True" | "true" | "T" => Some(1.0),
        "FALSE" | "False" | "false" | "F" => Some(0.0),
        _ => None,
    };
    match text.levels.iter().map(truth).collect::<Option<Vec<f64>>>() {
        Some(truths) => {
            Vector::Logical(text.codes.iter().map(|code| code.map_or(f64::NAN, |code| truths[code as usize])).collect())
        }
        None => Vector::Categories(text),
    }
}

impl Vector {
    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) | Self::Logical(numbers) => numbers[row].is_nan(),
            Self::Categories(text) => text.codes[row].is_none(),
        }
    }

    pub fn into_categories(self) -> Text {
        let (numbers, distinct, levels) = match self {
            Self::Categories(text) => return text,
            Self::Logical(numbers) => (numbers, vec![0.0, 1.0], vec!["FALSE".into(), "TRUE".into()]),
            Self::Numbers(numbers) => {
                let mut distinct: Vec<f64> = numbers.iter().copied().filter(|number| number.is_finite()).collect();
                distinct.sort_unstable_by(f64::total_cmp);
                // Numbers that print alike are one level, as in R.
                distinct.dedup();
                distinct.dedup_by_key(|number| number_label(*number));
                let levels = distinct.iter().copied().map(number_label).collect();
                (numbers, distinct, levels)
            }
        };
        let code =
            |number: f64| number.is_finite().then(|| distinct.partition_point(|&other| other <= number) as u32 - 1);
        Text { codes: numbers.into_iter().map(code).collect(), levels }
    }
}

fn operate(left: Vector, operator: &str, right: Vector) -> Result<Vector> {
    let (left, right) = match (left, right) {
        (Vector::Numbers(left) | Vector::Logical(left), Vector::Numbers(right) | Vector::Logical(right)) => {
            (left, right)
        }
        (Vector::Categories(left), Vector::Categories(right)) if matches!(operator, "==" | "!=") => {
            let compare = |(a, b): (&Option<u32>, &Option<u32>)| {
                let same = a.zip(*b).map(|(a, b)| left.levels[a as usize] == right.levels[b as usize]);
                same.map_or(f64::NAN, |same| f64::from(same == (operator == "==")))
            };
            return Ok(Vector::Logical(left.codes.iter().zip(&right.codes).map(compare).collect()));
        }
        _ => return Err(Error::new(format!("`{operator}` needs numbers, not categories"))),
    };
    let apply = |f: &dyn Fn(f64, f64) -> f64| left.iter().zip(&right).map(|(&a, &b)| f(a, b)).collect();
    let compare = |holds: fn(std::cmp::Ordering) -> bool| {
        Vector::Logical(apply(&|a, b| a.partial_cmp(&b).map_or(f64::NAN, |order| f64::from(holds(order)))))
    };
    // One side with the `decisive` value settles the result, even if the other is missing.
    let logic = |decisive: bool| {
        let decides = |value: f64| !value.is_nan() && (value != 0.0) == decisive;
        Vector::Logical(apply(&|a, b| match decides(a) || decides(b) {
            true => f64::from(decisive),
            false if a.is_nan() || b.is_nan() => f64::NAN,
            false => f64::from(!decisive),
        }))
    };
    Ok(match operator {
        "&" => logic(false),
        "|" => logic(true),
        "+" => Vector::Numbers(apply(&|a, b| a + b)),
        "-" => Vector::Numbers(apply(&|a, b| a - b)),
        "*" => Vector::Numbers(apply(&|a, b| a * b)),
        "/" => Vector::Numbers(apply(&|a, b| a / b)),
        "^" => Vector::Numbers(apply(&|a, b| if b == 2.0 { a * a } else { a.powf(b) })),
        "==" => compare(|order| order.is_eq()),
        "!=" => compare(|order| order.is_ne()),
        "<" => compare(|order| order.is_lt()),
        "<=" => compare(|order| order.is_le()),
        ">" => compare(|order| order.is_gt()),
        ">=" => compare(|order| order.is_ge()),
        _ => return Err(Error::new(format!("`{operator}` is not arithmetic"))),
    })
}
