//! The data that a formula refers to, and the value of an expression in every row of them.

use super::formula::variable_of;
use super::syntax::{Expression, number_label};
use crate::formats::table::{Column, Table, Text};
use crate::support::error::{Error, Result};

const FUNCTIONS: [&str; 12] =
    ["I", "log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "sin", "cos", "scale", "factor"];

/// Named columns of equal length.
pub enum Frame {
    File(Table),
    Simulated { names: Vec<String>, columns: Vec<Vec<f64>> },
}

/// A value per row. Missing numbers are NaN.
pub enum Value {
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

    /// Clears `complete` in the rows where the column `name` is missing, and says whether there are any.
    pub fn mark_missing(&self, name: &str, complete: &mut [bool]) -> Result<bool> {
        let Self::File(table) = self else { return Ok(false) };
        let present: Vec<bool> = match table.numbers(name) {
            Ok(numbers) => numbers.iter().map(|number| !number.is_nan()).collect(),
            Err(_) => table.text(name)?.codes.iter().map(Option::is_some).collect(),
        };
        complete.iter_mut().zip(&present).for_each(|(complete, present)| *complete &= present);
        Ok(present.contains(&false))
    }

    pub fn evaluate(&self, expression: &Expression) -> Result<Value> {
        match expression {
            Expression::Number(value) => Ok(Value::Numbers(vec![*value; self.rows()])),
            Expression::Text(text) => {
                Ok(Value::Categories(Text { levels: vec![text.clone()], codes: vec![Some(0); self.rows()] }))
            }
            Expression::Name(name) => self.column(name),
            Expression::Call(name, arguments) => self.call(name, arguments),
            Expression::Parentheses(inner) | Expression::Signed("+", inner) => self.evaluate(inner),
            Expression::Signed(_, inner) => self.map(inner, |value| -value),
            Expression::Chain(first, rest) => rest.iter().try_fold(self.evaluate(first)?, |left, (operator, right)| {
                operate(left, operator, self.evaluate(right)?)
                    .map_err(|error| Error::new(format!("in {expression}: {error}")))
            }),
        }
    }

    pub fn numbers(&self, expression: &Expression) -> Result<Vec<f64>> {
        match self.evaluate(expression)? {
            Value::Numbers(numbers) | Value::Logical(numbers) => Ok(numbers),
            Value::Categories(text) => {
                let example = text.levels.first().map_or("", String::as_str);
                Err(Error::new(format!("{expression} must be numbers, but holds categories such as `{example}`")))
            }
        }
    }

    /// The values of `expression` as categories. A bare column's are spelt as in the file.
    pub fn categories(&self, expression: &Expression) -> Result<Text> {
        match (self, expression) {
            (Self::File(table), Expression::Name(name)) => table.text(name),
            _ => self.evaluate(expression).map(Value::into_categories),
        }
    }

    fn column(&self, name: &str) -> Result<Value> {
        match self {
            Self::File(table) => Ok(match table.column(name)? {
                Column::Numbers(numbers) => Value::Numbers(numbers.to_vec()),
                Column::Text(text) => from_text(text),
            }),
            Self::Simulated { names, columns } => {
                let index = names.iter().position(|other| other == name);
                Ok(Value::Numbers(columns[index.ok_or_else(|| Error::unknown("column", name, names))?].clone()))
            }
        }
    }

    fn map(&self, expression: &Expression, f: impl Fn(f64) -> f64) -> Result<Value> {
        self.numbers(expression).map(|numbers| Value::Numbers(numbers.into_iter().map(f).collect()))
    }

    fn call(&self, name: &str, arguments: &[Expression]) -> Result<Value> {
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
                let (mean, sd) = mean_and_sd(&present);
                return Ok(Value::Numbers(numbers.into_iter().map(|number| (number - mean) / sd).collect()));
            }
            "factor" | "as.factor" => {
                let mut text = from_text(self.categories(argument()?)?).into_categories();
                for level in &mut text.levels {
                    let number =
                        level.parse().ok().filter(|number: &f64| number.abs() < 1e15 && number.to_string() == *level);
                    number.into_iter().for_each(|number| *level = number_label(number));
                }
                return Ok(Value::Categories(text));
            }
            "cbind" => return Err(Error::new("`cbind` is only for the response of the `binomial` family")),
            _ => return Err(Error::unknown("function", name, FUNCTIONS)),
        };
        self.map(argument()?, function)
    }
}

/// The mean and the sample standard deviation, which is exactly 0 for a constant.
pub fn mean_and_sd(values: &[f64]) -> (f64, f64) {
    let (first, count) = (values.first().copied().unwrap_or(0.0), values.len() as f64);
    let mean = first + values.iter().map(|value| value - first).sum::<f64>() / count;
    (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)).sqrt())
}

/// Reads the spellings of true and false that R does.
fn from_text(text: Text) -> Value {
    let truth = |level: &String| match level.as_str() {
        "TRUE" | "True" | "true" | "T" => Some(1.0),
        "FALSE" | "False" | "false" | "F" => Some(0.0),
        _ => None,
    };
    match text.levels.iter().map(truth).collect::<Option<Vec<f64>>>() {
        Some(truths) => {
            Value::Logical(text.codes.iter().map(|code| code.map_or(f64::NAN, |code| truths[code as usize])).collect())
        }
        None => Value::Categories(text),
    }
}

impl Value {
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

fn operate(left: Value, operator: &str, right: Value) -> Result<Value> {
    let (left, right) = match (left, right) {
        (Value::Numbers(left) | Value::Logical(left), Value::Numbers(right) | Value::Logical(right)) => (left, right),
        (Value::Categories(left), Value::Categories(right)) if matches!(operator, "==" | "!=") => {
            let compare = |(a, b): (&Option<u32>, &Option<u32>)| {
                let same = a.zip(*b).map(|(a, b)| left.levels[a as usize] == right.levels[b as usize]);
                same.map_or(f64::NAN, |same| f64::from(same == (operator == "==")))
            };
            return Ok(Value::Logical(left.codes.iter().zip(&right.codes).map(compare).collect()));
        }
        _ => return Err(Error::new(format!("`{operator}` needs numbers, not categories"))),
    };
    let apply = |f: &dyn Fn(f64, f64) -> f64| left.iter().zip(&right).map(|(&a, &b)| f(a, b)).collect();
    let compare = |holds: fn(std::cmp::Ordering) -> bool| {
        Value::Logical(apply(&|a, b| a.partial_cmp(&b).map_or(f64::NAN, |order| f64::from(holds(order)))))
    };
    Ok(match operator {
        "+" => Value::Numbers(apply(&|a, b| a + b)),
        "-" => Value::Numbers(apply(&|a, b| a - b)),
        "*" => Value::Numbers(apply(&|a, b| a * b)),
        "/" => Value::Numbers(apply(&|a, b| a / b)),
        "^" => Value::Numbers(apply(&|a, b| if b == 2.0 { a * a } else { a.powf(b) })),
        "==" => compare(|order| order.is_eq()),
        "!=" => compare(|order| order.is_ne()),
        "<" => compare(|order| order.is_lt()),
        "<=" => compare(|order| order.is_le()),
        ">" => compare(|order| order.is_gt()),
        ">=" => compare(|order| order.is_ge()),
        _ => return Err(Error::new(format!("`{operator}` is not arithmetic"))),
    })
}
