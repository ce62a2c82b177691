//! A model formula, and its expansion into terms by the rules of R's `terms`.

use std::collections::BTreeSet;
use std::fmt;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::syntax::Expression;
use super::unsupported;
use crate::support::error::{Error, Result};
use crate::support::spelling::RICHER_MODELS;

/// The most terms in a formula, and the most columns in its design matrix.
pub const MOST_COLUMNS: usize = 1000;
/// Bounds the time spent on products whose terms keep coinciding.
const MOST_STEPS: usize = 2_000_000;
/// These set a grouping off from what varies by it.
const BARS: [&str; 2] = ["|", "||"];
/// These have no meaning of their own in a formula, so what they join is one variable.
const LOGICAL: [&str; 7] = ["&", "==", "!=", "<", "<=", ">", ">="];

/// A formula in R's notation, such as `y ~ x * factor(g) + (1 | site)`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct Formula {
    pub(super) response: Expression,
    predictors: Expression,
}

/// Variables that are multiplied together, by their place in [`Terms::variables`].
pub type Term = BTreeSet<usize>;

/// The right side of a formula, multiplied out.
pub struct Terms {
    pub intercept: bool,
    /// In order of first appearance, which is their order within a term's name.
    pub variables: Vec<Expression>,
    /// The variables that are no grouping, those of removed terms included. R drops a row that lacks any of them.
    pub mentioned: Vec<Expression>,
    /// Main effects first, then interactions by degree.
    pub terms: Vec<Term>,
    pub offsets: Vec<Expression>,
    /// For each varying intercept, the variables whose combinations are its groups.
    pub groupings: Vec<Vec<Expression>>,
}

impl TryFrom<String> for Formula {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if let Expression::Chain(first, mut rest) = Expression::parse(&text)?
            && let Some(("~", predictors)) = rest.pop()
            && rest.iter().all(|(operator, _)| *operator != "~")
        {
            let response = if rest.is_empty() { *first } else { Expression::Chain(first, rest) };
            return Ok(Self { response, predictors });
        }
        Err(Error::new("a formula needs one `~`").fix("write it like `y ~ x + z`"))
    }
}

impl From<Formula> for String {
    fn from(formula: Formula) -> Self {
        formula.to_string()
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ~ {}", self.response, self.predictors)
    }
}

impl Default for Formula {
    fn default() -> Self {
        Self { response: Expression::Name("y".into()), predictors: Expression::Name("x".into()) }
    }
}

impl Formula {
    /// Multiplies out the right side, for data with these `columns`.
    pub(super) fn expand(&self, columns: &[String]) -> Result<Terms> {
        let mut in_response = Vec::new();
        self.response.collect_names(&mut in_response);
        // A column without a name holds the row labels that R and pandas write.
        let others = columns.iter().map(String::as_str).filter(|name| !name.is_empty() && !in_response.contains(name));
        let others: Vec<&str> = others.collect();
        let mut expander = Expander::new(&others, columns);
        let mut all: Vec<Term> = expander.expand(&self.predictors, true)?.into_iter().collect();
        all.sort_by_key(Term::len);

        let variables: Vec<Expression> = expander.variables.into_values().collect();
        let (mut terms, mut offsets, mut groupings) = (Vec::new(), Vec::new(), Vec::new());
        for term in all {
            let before = offsets.len() + groupings.len();
            for variable in term.iter().map(|&index| &variables[index]) {
                match variable {
                    Expression::Call(name, inner) if name == "offset" => {
                        offsets.push(variable_of(name, inner)?.clone())
                    }
                    Expression::Chain(first, rest) if variable.is_joined_by(&BARS) => {
                        groupings.extend(expand_grouping(first, rest, columns)?)
                    }
                    _ if *variable == self.response && term.len() == 1 => {
                        return Err(Error::new(format!("the response {variable} is also a predictor")));
                    }
                    _ => {}
                }
            }
            match offsets.len() + groupings.len() {
                count if count == before => terms.push(term),
                count if count > MOST_COLUMNS => return Err(too_many_terms()),
                _ if term.len() == 1 => {}
                _ => return Err(Error::new("an offset or a varying intercept cannot be part of an interaction")),
            }
        }
        let mention = |variable: &Expression| match variable {
            Expression::Call(name, inner) if name == "offset" => inner.first().cloned(),
            _ => (!variable.is_joined_by(&BARS)).then(|| variable.clone()),
        };
        let mentioned = variables.iter().filter_map(mention).collect();
        Ok(Terms { intercept: expander.intercept, variables, mentioned, terms, offsets, groupings })
    }
}

/// The only argument of the function `name`.
pub fn variable_of<'a>(name: &str, arguments: &'a [Expression]) -> Result<&'a Expression> {
    match arguments {
        [argument] => Ok(argument),
        _ => Err(Error::new(format!("`{name}` takes one argument, not {}", arguments.len()))),
    }
}

/// The groupings of `1 | g`, `1 | a:b` or `1 | a/b`.
fn expand_grouping(
    first: &Expression,
    rest: &[(&str, Expression)],
    columns: &[String],
) -> Result<Vec<Vec<Expression>>> {
    let groups = match (first, rest) {
        (Expression::Number(1.0), [(_, groups)]) => groups,
        (Expression::Number(1.0), [("|", _), ("|", _)]) => return Err(unsupported::refusal("correlated groupings")),
        (_, [.., ("+", Expression::Number(1.0)), _]) => {
            let problem = "only intercepts can vary by group, and varying slopes are not supported";
            return Err(
                Error::new(problem).fix(format!("write `(1 | group)` with its parentheses, or {RICHER_MODELS}"))
            );
        }
        _ => return Err(unsupported::refusal("only intercepts can vary by group: varying slopes")),
    };
    let mut expander = Expander::new(&[], columns);
    let terms = expander.expand(groups, true)?;
    if terms.is_empty() {
        return Err(Error::new(format!("`{groups}` names no group")).fix("write `(1 | group)`"));
    }
    Ok(terms.iter().map(|term| term.iter().map(|&index| expander.variables[index].clone()).collect()).collect())
}

fn too_many_terms() -> Error {
    Error::new(format!("the formula expands to too many terms: the limit is {MOST_COLUMNS}"))
}

struct Expander<'a> {
    /// What `.` stands for.
    others: &'a [&'a str],
    columns: &'a [String],
    variables: IndexMap<String, Expression>,
    intercept: bool,
    steps: usize,
}

impl<'a> Expander<'a> {
    fn new(others: &'a [&'a str], columns: &'a [String]) -> Self {
        Self { others, columns, variables: IndexMap::new(), intercept: true, steps: 0 }
    }

    /// The terms of `expression`, which is being `added` or else removed.
    fn expand(&mut self, expression: &Expression, added: bool) -> Result<IndexSet<Term>> {
        let mut terms = IndexSet::new();
        match expression {
            &Expression::Number(value @ (0.0 | 1.0)) => self.intercept = (value == 1.0) == added,
            Expression::Number(_) | Expression::Text(_) => {
                let fix = "put arithmetic inside `I(...)`, and an unusual column name in backquotes";
                return Err(Error::new(format!("{expression} is not a term")).fix(fix));
            }
            Expression::Name(name) if name == "." => {
                for &name in self.others {
                    let term = self.variable(&Expression::Name(name.into()));
                    self.insert(&mut terms, term)?;
                }
            }
            Expression::Name(name) if matches!(&**name, "TRUE" | "FALSE") && !self.columns.contains(name) => {
                self.intercept = (name == "TRUE") == added;
            }
            // Checked here, since a misspelt name after `-` is never evaluated.
            Expression::Name(name) if !self.columns.contains(name) => {
                return Err(Error::unknown("column", name, self.columns));
            }
            Expression::Parentheses(inner) | Expression::Signed("+", inner) => return self.expand(inner, added),
            Expression::Signed("-", inner) => drop(self.expand(inner, !added)?),
            Expression::Chain(first, rest) if !expression.is_joined_by(&BARS) && !expression.is_joined_by(&LOGICAL) => {
                terms = self.expand(first, added)?;
                for (operator, operand) in rest {
                    terms = self.combine(terms, operator, operand, added)?;
                }
            }
            _ => drop(terms.insert(self.variable(expression))),
        }
        Ok(terms)
    }

    fn combine(
        &mut self,
        mut left: IndexSet<Term>,
        operator: &str,
        operand: &Expression,
        added: bool,
    ) -> Result<IndexSet<Term>> {
        if operator == "^" {
            let power = match *operand {
                Expression::Number(power) if power >= 1.0 && power.fract() == 0.0 => power as usize,
                _ => return Err(Error::new(format!("`^{operand}` is not a degree of interaction")).fix("use `I(...)`")),
            };
            return (1..power.min(left.len())).try_fold(left.clone(), |terms, _| self.interact(&left, &terms));
        }
        let right = self.expand(operand, added != (operator == "-"))?;
        let merged = |terms: &IndexSet<Term>| IndexSet::from([terms.iter().flatten().copied().collect()]);
        let new: Vec<Term> = match operator {
            "+" => right.into_iter().collect(),
            "*" => right.iter().cloned().chain(self.interact(&left, &right)?).collect(),
            "/" => self.interact(&merged(&left), &right)?.into_iter().collect(),
            ":" => return self.interact(&left, &right),
            "%in%" => return self.interact(&left, &merged(&right)),
            "-" => {
                left.retain(|term| !right.contains(term));
                return Ok(left);
            }
            _ => return Err(Error::new(format!("`{operator}` cannot join terms")).fix("put it inside `I(...)`")),
        };
        new.into_iter().try_for_each(|term| self.insert(&mut left, term))?;
        Ok(left)
    }

    fn interact(&mut self, left: &IndexSet<Term>, right: &IndexSet<Term>) -> Result<IndexSet<Term>> {
        let mut terms = IndexSet::new();
        for first in left {
            right.iter().try_for_each(|second| self.insert(&mut terms, first | second))?;
        }
        Ok(terms)
    }

    fn insert(&mut self, terms: &mut IndexSet<Term>, term: Term) -> Result<()> {
        self.steps += term.len();
        terms.insert(term);
        if terms.len() > MOST_COLUMNS || self.steps > MOST_STEPS { Err(too_many_terms()) } else { Ok(()) }
    }

    fn variable(&mut self, expression: &Expression) -> Term {
        Term::from([self.variables.insert_full(expression.to_string(), expression.clone()).0])
    }
}
