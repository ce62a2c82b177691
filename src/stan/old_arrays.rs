//! Stan's array syntax from before 2.33, which its compiler no longer takes and older releases of brms write.

use super::blocks::hidden;

const TYPES: [&str; 14] = [
    "int",
    "real",
    "complex",
    "vector",
    "row_vector",
    "matrix",
    "simplex",
    "unit_vector",
    "ordered",
    "positive_ordered",
    "corr_matrix",
    "cov_matrix",
    "cholesky_factor_corr",
    "cholesky_factor_cov",
];

/// `text` with `real x[N]` as `array[N] real x`, and `real[] x` as `array[] real x`. Neither is valid in today's
/// Stan, so a program of today stays as it is.
pub fn rewrite(text: &str) -> String {
    let (mut rewritten, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(next) = rest.chars().next() {
        let (first, after) = word(rest);
        if let Some((declaration, after)) = TYPES.contains(&first).then(|| old_declaration(rest, after)).flatten() {
            rewritten += &declaration;
            rest = after;
        } else {
            let length = hidden(rest).unwrap_or(first.len().max(next.len_utf8()));
            rewritten += &rest[..length];
            rest = &rest[length..];
        }
    }
    rewritten
}

/// If `text`, whose type's name comes before `rest`, starts an old declaration: its new form, and what follows it.
fn old_declaration<'a>(text: &str, rest: &'a str) -> Option<(String, &'a str)> {
    let up_to = |rest: &str| &text[..text.len() - rest.len()];
    let mut rest = group(rest, '<', '>').map_or(rest, |(_, after)| after);
    if let Some((sizes, after)) = group(rest, '[', ']') {
        if sizes.chars().all(|letter| letter == ',' || letter.is_whitespace()) {
            return Some((format!("array[{sizes}] {} ", up_to(rest)), after));
        }
        rest = after;
    }
    let (name, rest) = word(rest.trim_start());
    let (sizes, after) = group(rest, '[', ']')?;
    // In `real x[N], y;` only `x` is an array, which has no form on one line.
    let is_alone = after.trim_start().starts_with([';', '=']);
    (!name.is_empty() && is_alone).then(|| (format!("array[{sizes}] {}", up_to(rest)), after))
}

fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(text.len()))
}

/// What stands between the `open` that starts `text` and its `close`, and what follows.
fn group(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let (inside, mut depth) = (text.trim_start().strip_prefix(open)?, 0);
    let closes = |&(_, letter): &(usize, char)| {
        let is_end = depth == 0 && letter == close;
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        is_end
    };
    inside.char_indices().find(closes).map(|(at, _)| (&inside[..at], &inside[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::rewrite;

    #[test]
    fn old_declarations_are_rewritten_and_nothing_else() {
        for (old, new) in [
            ("int<lower=1> J[N];", "array[N] int<lower=1> J;"),
            ("vector<upper=(a > b)>[n[1]] z [M, 2] = w;", "array[M, 2] vector<upper=(a > b)>[n[1]] z = w;"),
            ("real[,] f(data int[] k)", "array[,] real  f(data array[] int  k)"),
        ] {
            assert_eq!(rewrite(old), new);
        }
        let current = "array[2] vector[3] v; real a = v[1][2]; // real x[N];\n print(\"int k[2];\"); my_real b[1]; é";
        assert_eq!(rewrite(current), current);
    }
}
