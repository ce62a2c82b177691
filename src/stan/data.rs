//! A Stan program's data, as text for Stan to parse: its JSON has `NaN` and `Inf`.

use std::path::Path;

use crate::formats::posteriordb::read_json_text;
use crate::support::error::{Error, Result};

/// The JSON object in the file at `path`, which may be zipped.
pub fn read(path: &Path) -> Result<String> {
    match read_json_text(path)?.trim_start_matches('\u{feff}').trim() {
        text if text.starts_with('{') => Ok(text.into()),
        _ => Err(Error::new("this is not a JSON object").fix("save it in Stan's JSON format").in_file(path)),
    }
}

/// `data` as strict JSON, which stanli needs: `NaN` and the infinities are in quotes, as Stan also allows.
pub fn strict(data: &str) -> String {
    const WORDS: [(&str, &str); 5] =
        [("NaN", "NaN"), ("Infinity", "Inf"), ("Inf", "Inf"), ("-Infinity", "-Inf"), ("-Inf", "-Inf")];
    let (mut strict, mut rest) = (String::with_capacity(data.len()), data);
    while let Some(at) = rest.find(['"', 'N', 'I', '-']) {
        strict += &rest[..at];
        rest = &rest[at..];
        if let Some((word, spelling)) = WORDS.iter().find(|(word, _)| rest.starts_with(word)) {
            strict += &format!("\"{spelling}\"");
            rest = &rest[word.len()..];
        } else {
            let length = rest.strip_prefix('"').map_or(1, |inside| string_length(inside) + 1);
            strict += &rest[..length];
            rest = &rest[length..];
        }
    }
    strict + rest
}

/// The bytes of `text` up to and with the quote that closes a string.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let closes = |byte: u8| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'"' && !was_escaped
    };
    text.bytes().position(closes).map_or(text.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_bare_words_are_quoted() {
        let data = r#"{"NaN": NaN, "a\"Inf": [-1e-3, -Infinity, Inf, "Inf"]}"#;
        assert_eq!(super::strict(data), r#"{"NaN": "NaN", "a\"Inf": [-1e-3, "-Inf", "Inf", "Inf"]}"#);
    }
}
