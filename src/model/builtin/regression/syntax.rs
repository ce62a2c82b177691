//! The part of R's expression syntax that formulas and priors are written in, read and printed as R does.

use std::fmt;

use super::unsupported;
use crate::formats::table::composed;
use crate::support::error::{Error, Result};

const LONGEST_TEXT: usize = 100_000;
const DEEPEST_NESTING: usize = 50;
const NOT_PRECEDENCE: u8 = 4;
const SIGN_PRECEDENCE: u8 = 9;

/// Binary operators with their precedence. Longer spellings come before their prefixes.
const OPERATORS: [(&str, u8); 18] = [
    ("~", 1),
    ("||", 2),
    ("|", 2),
    ("&", 3),
    ("==", 4),
    ("!=", 4),
    ("<=", 4),
    (">=", 4),
    ("<", 4),
    (">", 4),
    ("+", 5),
    ("-", 5),
    ("**", 10),
    ("*", 6),
    ("/", 6),
    ("%in%", 7),
    (":", 8),
    ("^", 10),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(f64),
    Text(String),
    Name(String),
    Call(String, Vec<Expression>),
    Parentheses(Box<Expression>),
    /// After `+`, `-` or `!`.
    Signed(&'static str, Box<Expression>),
    /// Operations applied from left to right. A list keeps a long sum from being a deep tree.
    Chain(Box<Expression>, Vec<(&'static str, Expression)>),
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST_TEXT {
            return Err(Error::new(format!("the text is longer than {LONGEST_TEXT} bytes")));
        }
        let text = &composed(text);
        let mut parser = Parser { text, rest: text.trim_start() };
        let expression = parser.expression(0, 0)?;
        if parser.rest.is_empty() { Ok(expression) } else { Err(parser.expected("an operator such as `+`")) }
    }

    /// Whether one of the `operators` joins the outermost operands.
    pub fn is_joined_by(&self, operators: &[&str]) -> bool {
        matches!(self, Self::Chain(_, rest) if rest.iter().any(|(operator, _)| operators.contains(operator)))
    }

    /// Whether `&` or `|` occurs at any depth.
    pub fn has_logic(&self) -> bool {
        match self {
            Self::Number(_) | Self::Text(_) | Self::Name(_) => false,
            Self::Call(_, arguments) => arguments.iter().any(Self::has_logic),
            Self::Parentheses(inner) | Self::Signed(_, inner) => inner.has_logic(),
            Self::Chain(first, rest) => {
                self.is_joined_by(&["&", "|"]) || first.has_logic() || rest.iter().any(|(_, next)| next.has_logic())
            }
        }
    }

    /// Appends the names that this refers to, functions aside.
    pub fn collect_names<'a>(&'a self, names: &mut Vec<&'a str>) {
        match self {
            Self::Number(_) | Self::Text(_) => {}
            Self::Name(name) => names.push(name),
            Self::Call(_, arguments) => arguments.iter().for_each(|argument| argument.collect_names(names)),
            Self::Parentheses(inner) | Self::Signed(_, inner) => inner.collect_names(names),
            Self::Chain(first, rest) => {
                first.collect_names(names);
                rest.iter().for_each(|(_, operand)| operand.collect_names(names));
            }
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expression(&mut self, least_precedence: u8, depth: usize) -> Result<Expression> {
        if depth > DEEPEST_NESTING {
            return Err(Error::new(format!("the expression is nested more than {DEEPEST_NESTING} deep")));
        }
        let first = self.operand(depth + 1)?;
        let mut rest = Vec::new();
        while let Some(&(operator, precedence)) = OPERATORS.iter().find(|(name, _)| self.rest.starts_with(name))
            && precedence >= least_precedence
        {
            self.take(operator.len());
            let operator = if operator == "**" { "^" } else { operator };
            // Only powers group from the right.
            rest.push((operator, self.expression(precedence + u8::from(operator != "^"), depth + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Chain(Box::new(first), rest) })
    }

    fn operand(&mut self, depth: usize) -> Result<Expression> {
        if let Some(sign) = ["-", "+"].into_iter().find(|sign| self.accept(sign)) {
            return Ok(Expression::Signed(sign, Box::new(self.expression(SIGN_PRECEDENCE, depth)?)));
        }
        if self.accept("!") {
            return Ok(Expression::Signed("!", Box::new(self.expression(NOT_PRECEDENCE, depth)?)));
        }
        if self.accept("(") {
            let inner = Box::new(self.expression(0, depth)?);
            return if self.accept(")") { Ok(Expression::Parentheses(inner)) } else { Err(self.expected("`)`")) };
        }
        if let Some(quote) = self.rest.chars().next().filter(|first| "`\"'".contains(*first)) {
            let length = self.rest[1..].find(quote).ok_or_else(|| self.expected("a quote that is closed"))?;
            let inner = self.take(length + 2)[1..=length].to_owned();
            return Ok(if quote == '`' { Expression::Name(inner) } else { Expression::Text(inner) });
        }
        if starts_as_number(self.rest) {
            let parsed = fast_float2::parse_partial::<f64, _>(self.rest).ok().filter(|(value, _)| value.is_finite());
            let (value, length) = parsed.ok_or_else(|| self.expected("a finite number"))?;
            self.take(length);
            return Ok(Expression::Number(value));
        }
        let name = match self.rest.find(|next| !is_name_part(next)).unwrap_or(self.rest.len()) {
            0 => return Err(self.expected("a name or a number")),
            length => self.take(length).to_owned(),
        };
        if let Some(call) = self.rest.strip_prefix("::") {
            let error = || Error::new(format!("`{name}::` names a package")).fix("leave it out");
            return Err(call.split('(').next().and_then(unsupported::function).unwrap_or_else(error));
        }
        if !self.accept("(") {
            return Ok(Expression::Name(name));
        }
        // Before the arguments, which these functions often take by name.
        if let Some(error) = unsupported::function(&name) {
            return Err(error);
        }
        let mut arguments = Vec::new();
        while !self.accept(")") {
            if !arguments.is_empty() && !self.accept(",") {
                return Err(self.expected("`,` or `)`"));
            }
            arguments.push(self.expression(0, depth)?);
        }
        Ok(Expression::Call(name, arguments))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn accept(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.take(token.len());
        }
        found
    }

    fn expected(&self, what: &str) -> Error {
        let Some(next) = self.rest.chars().next() else {
            return Error::new(format!("expected {what} at the end"));
        };
        let place = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        let error = Error::new(format!("expected {what} at character {place}, found `{:.20}`", self.rest));
        match next {
            '=' => error.fix("give arguments in order, without names, and write `~` after the response"),
            _ if is_name_part(next) => error.fix("a name with spaces or signs goes in backquotes"),
            _ => error,
        }
    }
}

fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || character == '.' || character == '_'
}

fn starts_as_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|first: char| first.is_ascii_digit())
}

/// A number as R prints it: to 15 digits, in the shorter of fixed and scientific notation.
pub fn number_label(value: f64) -> String {
    let rounded: f64 = format!("{:.14e}", value + 0.0).parse().unwrap_or(value);
    let rounded = if rounded.is_finite() { rounded } else { value };
    let (fixed, scientific) = (rounded.to_string(), format!("{rounded:e}"));
    let Some((digits, exponent)) = scientific.split_once('e') else { return fixed };
    let scientific = format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default());
    if fixed.len() <= scientific.len() { fixed } else { scientific }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(value) => f.write_str(&number_label(*value)),
            Self::Text(text) if text.contains('"') => write!(f, "'{text}'"),
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Name(name) => {
                let starts_well = name.starts_with(|first: char| first.is_alphabetic() || first == '.');
                let plain = starts_well && !starts_as_number(name) && name.chars().all(is_name_part);
                if plain { f.write_str(name) } else { write!(f, "`{name}`") }
            }
            Self::Call(name, arguments) => {
                write!(f, "{name}({})", arguments.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
            Self::Parentheses(inner) => write!(f, "({inner})"),
            Self::Signed(sign, inner) => write!(f, "{sign}{inner}"),
            Self::Chain(first, rest) => {
                write!(f, "{first}")?;
                rest.iter().try_for_each(|(operator, operand)| match *operator {
                    "/" | "^" | ":" => write!(f, "{operator}{operand}"),
                    _ => write!(f, " {operator} {operand}"),
                })
            }
        }
    }
}
