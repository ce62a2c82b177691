//! Numbers and users' names as short, harmless text.

use std::borrow::Cow;

/// What stands for an undefined value.
pub const UNDEFINED: &str = "–";

/// Shows control characters as escapes, so that a name cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// At `most` characters of `text`. The middle goes, since names tend to differ at their ends.
pub fn clipped(text: &str, most: usize) -> Cow<'_, str> {
    let start_of = |character: usize| text.char_indices().nth(character).map_or(text.len(), |(start, _)| start);
    match text.chars().count().saturating_sub(most) {
        0 => text.into(),
        excess => format!("{}…{}", &text[..start_of(most / 3)], &text[start_of(most / 3 + excess + 1)..]).into(),
    }
}

/// `value` to `digits` significant digits.
pub fn significant(value: f64, digits: usize) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !size.is_finite() => fixed(value, 0),
        size if !(1e-4..1e7).contains(&size) => format!("{value:.*e}", digits - 1),
        size => fixed(value, (digits as f64 - 1.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// `value` with `decimals` decimals.
pub fn fixed(value: f64, decimals: usize) -> String {
    match value {
        f64::INFINITY => "Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ if value.is_nan() => UNDEFINED.into(),
        _ if value.abs() >= 1e7 => format!("{value:.1e}"),
        _ => format!("{value:.decimals$}"),
    }
}

/// `value` with all its digits, as it could have been typed.
pub fn exact(value: f64) -> String {
    if value == 0.0 || (1e-5..1e16).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

/// A count or rate: `412`, `21.1k`, `51.0M`.
pub fn amount(value: f64) -> String {
    match value {
        _ if !value.is_finite() => fixed(value, 0),
        999_500_000.0.. => significant(value / 1e9, 3) + "G",
        999_500.0.. => significant(value / 1e6, 3) + "M",
        9_999.5.. => significant(value / 1e3, 3) + "k",
        10.0.. => fixed(value, 0),
        _ => significant(value, 2),
    }
}

/// A time in a fitting unit.
pub fn duration(seconds: f64) -> String {
    let (value, unit) = match seconds {
        _ if !seconds.is_finite() => return UNDEFINED.into(),
        7200.0.. => (seconds / 3600.0, "h"),
        120.0.. => (seconds / 60.0, "min"),
        1.0.. => (seconds, "s"),
        1e-3.. => (seconds * 1e3, "ms"),
        _ => (seconds * 1e6, "µs"),
    };
    format!("{} {unit}", significant(value, 3))
}

/// A size in a fitting unit.
pub fn bytes(bytes: f64) -> String {
    let power = (bytes.max(1.0).log10() / 3.0).floor().min(5.0);
    format!("{} {}", significant(bytes / 1e3f64.powf(power), 3), ["B", "kB", "MB", "GB", "TB", "PB"][power as usize])
}

/// A count with its noun: `1 run`, `2 runs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `names` in backticks, and a count of the rest.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect();
    let rest = if names.len() > SHOWN { format!(" and {} more", names.len() - SHOWN) } else { String::new() };
    shown.join(", ") + &rest
}

/// A ratio with its interval.
pub fn with_interval(ratio: f64, interval: Option<[f64; 2]>) -> String {
    let short = |value: f64| if (1.0..10.0).contains(&value) { fixed(value, 2) } else { amount(value) };
    match interval {
        Some([low, high]) if low < high => format!("{} ({}–{})", short(ratio), short(low), short(high)),
        _ => short(ratio),
    }
}
