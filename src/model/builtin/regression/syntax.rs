//! The part of R's expression syntax that formulas and priors are written in, read and printed as R does.

use std::fmt;

use crate::support::error::{Error, Result};

const LONGEST_TEXT: usize = 100_000;
const DEEPEST_NESTING: usize = 50;
const SIGN_PRECEDENCE: u8 = 8;

/// Binary operators with their precedence. Longer spellings come before their prefixes.
const OPERATORS: [(&str, u8); 15] = [
    ("~", 1),
    ("|", 2),
    ("==", 3),
    ("!=", 3),
    ("<=", 3),
    (">=", 3),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("*", 5),
    ("/", 5),
    ("%in%", 6),
    (":", 7),
    ("^", 9),
];

#[derive(Debug, Clone, PartialEq)]
pub enum Expression {
    Number(f64),
    Text(String),
    Name(String),
    Call(String, Vec<Expression>),
    Parentheses(Box<Expression>),
    Signed(&'static str, Box<Expression>),
    /// Operations applied from left to right. A list keeps a long sum from being a deep tree.
    Chain(Box<Expression>, Vec<(&'static str, Expression)>),
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST_TEXT {
            return Err(Error::new(format!("the text is longer than {LONGEST_TEXT} bytes")));
        }
        let mut parser = Parser { text, rest: text.trim_start() };
        let expression = parser.expression(0, 0)?;
        if parser.rest.is_empty() { Ok(expression) } else { Err(parser.expected("an operator such as `+`")) }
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
            // Only powers group from the right.
            rest.push((operator, self.expression(precedence + u8::from(operator != "^"), depth + 1)?));
        }
        Ok(if rest.is_empty() { first } else { Expression::Chain(Box::new(first), rest) })
    }

    fn operand(&mut self, depth: usize) -> Result<Expression> {
        if let Some(sign) = ["-", "+"].into_iter().find(|sign| self.accept(sign)) {
            return Ok(Expression::Signed(sign, Box::new(self.expression(SIGN_PRECEDENCE, depth)?)));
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
        if !self.accept("(") {
            return Ok(Expression::Name(name));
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
