//! An argument with `{placeholders}`.

/// Replaces each `{name}` in `text` by its `value`, or gives the first name that has none.
///
/// `{{name}}` is the text `{name}`. A shell's `${name}` without a value, and all other braces, stand for themselves.
pub fn fill(text: &str, mut value: impl FnMut(&str) -> Option<String>) -> Result<String, &str> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('{') {
        filled += &rest[..start];
        rest = &rest[start..];
        let (piece, length) = match (enclosed(rest, "{{", "}}"), enclosed(rest, "{", "}")) {
            (Some(name), _) => (format!("{{{name}}}"), name.len() + 4),
            (None, Some(name)) => {
                let literal = || filled.ends_with('$').then(|| format!("{{{name}}}"));
                (value(name).or_else(literal).ok_or(name)?, name.len() + 2)
            }
            (None, None) => ("{".into(), 1),
        };
        filled += &piece;
        rest = &rest[length..];
    }
    Ok(filled + rest)
}

/// Whether `text` can be a placeholder's name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(is_in_name)
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_.-".contains(c)
}

/// The name between `open` and `close` at the start of `text`.
fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    let inside = text.strip_prefix(open)?;
    let (name, after) = inside.split_at(inside.find(|c| !is_in_name(c))?);
    (is_name(name) && after.starts_with(close)).then_some(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_names_in_braces_are_filled() {
        let fill = |text| super::fill(text, |name| (name == "seed").then(|| "{7}".into()));
        assert_eq!(fill("--seed={seed},{seed}").unwrap(), "--seed={7},{7}");
        assert_eq!(fill(r#"{"a":{"b":{seed}}}"#).unwrap(), r#"{"a":{"b":{7}}}"#);
        assert_eq!(fill("f <- function() { 1 }; {} {2} ${HOME} {").unwrap(), "f <- function() { 1 }; {} {2} ${HOME} {");
        assert_eq!(fill("{{seed}} {{print}}").unwrap(), "{seed} {print}");
        assert_eq!(fill("{seed} {sede}"), Err("sede"));
    }
}
