//! Variables' names across programs: one spelling, matching by shape, and filters.

use std::collections::{HashMap, HashSet};

use super::note::Remark;
use crate::support::error::{Error, Result};
pub use crate::support::text::listed;

/// Splits `b.1.2`, `b[1, 2]` or `b[1,2]` into `b` and its indices. Any other name has none.
pub(super) fn parse(name: &str) -> (&str, Vec<u32>) {
    let index = |text: &str| text.trim().parse().ok().filter(|_| !text.contains('+'));
    if let Some((base, inside)) = name.strip_suffix(']').and_then(|name| name.rsplit_once('[')) {
        return inside.split(',').map(index).collect::<Option<_>>().map_or((name, Vec::new()), |all| (base, all));
    }
    let (mut base, mut indices) = (name, Vec::new());
    while let Some((head, Some(last))) = base.rsplit_once('.').map(|(head, tail)| (head, index(tail))) {
        indices.push(last);
        base = head;
    }
    indices.reverse();
    // `I(x^2)0.5` is a level of a factor, not an element of an array.
    let is_identifier = !base.is_empty() && base.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    if is_identifier { (base, indices) } else { (name, Vec::new()) }
}

/// The one spelling of a name: `b.1.2` and `b[1, 2]` are `b[1,2]`.
pub fn canonical(name: &str) -> String {
    let (base, indices) = parse(name);
    if indices.is_empty() {
        return name.into();
    }
    format!("{base}[{}]", indices.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
}

/// Where wanted variables are among another program's.
#[derive(Debug, Clone, PartialEq)]
pub struct Matching {
    /// For each wanted name, its place among the found ones.
    pub columns: Vec<Option<usize>>,
    /// The arrays that one side counts from 0 and the other from 1.
    pub shifted: Vec<String>,
}

impl Matching {
    /// Says which indices were shifted, if any were.
    pub fn note(&self) -> Option<Remark> {
        (!self.shifted.is_empty()).then(|| Remark::Shifted(self.shifted.clone()))
    }
}

/// Finds each of `wanted` in `found`. Arrays are matched by position, so Python's `b[0]` is Stan's `b[1]`.
pub fn match_names(wanted: &[String], found: &[String]) -> Matching {
    let [wanted, found] = [wanted, found].map(|names| names.iter().map(|name| parse(name)).collect::<Vec<_>>());
    let [wanted_from_zero, found_from_zero] = [&wanted, &found].map(|names| {
        names.iter().filter(|(_, indices)| indices.contains(&0)).map(|(base, _)| *base).collect::<HashSet<_>>()
    });
    let position = |base: &str, indices: &[u32], from_zero: &HashSet<&str>| -> Vec<u64> {
        let shift = u64::from(from_zero.contains(base));
        indices.iter().map(|&index| u64::from(index) + shift).collect()
    };
    let places: HashMap<_, _> = (found.iter().enumerate().rev())
        .map(|(place, (base, indices))| ((*base, position(base, indices, &found_from_zero)), place))
        .collect();
    let mut shifted = indexmap::IndexSet::new();
    let find = |(base, indices): &(&str, Vec<u32>)| {
        let place = *places.get(&(*base, position(base, indices, &wanted_from_zero)))?;
        if found[place].1 != *indices {
            shifted.insert(base.to_string());
        }
        Some(place)
    };
    let columns = wanted.iter().map(find).collect();
    Matching { columns, shifted: shifted.into_iter().collect() }
}

/// The places, rising, of the `names` that match any of `patterns`; all of them if there is no pattern.
///
/// A pattern is a name, the name or a part of an array, a tuple or a complex number, or a glob with `*` and `?`.
/// Brackets stand for themselves. A pattern that matches nothing is an error.
pub fn select(names: &[String], patterns: &[String]) -> Result<Vec<usize>> {
    let spelled: Vec<_> = names.iter().map(|name| canonical(name)).collect();
    let mut by_name = HashMap::<&str, Vec<usize>>::new();
    for (place, name) in spelled.iter().enumerate() {
        by_name.entry(name).or_default().push(place);
        name.split_once('[').into_iter().for_each(|(array, _)| by_name.entry(array).or_default().push(place));
    }
    let paths: Vec<_> = names.iter().map(|name| path(name)).collect();
    let mut by_path = HashMap::<&[&str], Vec<usize>>::new();
    for (place, path) in paths.iter().enumerate() {
        (1..=path.len()).for_each(|length| by_path.entry(&path[..length]).or_default().push(place));
    }
    let mut chosen = vec![patterns.is_empty(); names.len()];
    for pattern in patterns {
        // A name such as `log(a * b)` is itself before it is a glob.
        let steps = path(pattern);
        let named = by_name.get(canonical(pattern).as_str()).or_else(|| by_path.get(&steps[..]));
        let places = named.cloned().unwrap_or_else(|| {
            let glob: Vec<_> = pattern.chars().filter(|&c| c != ' ').collect();
            let fits = |name: &str| matches_glob(&glob, &name.chars().filter(|&c| c != ' ').collect::<Vec<_>>());
            (0..names.len()).filter(|&place| fits(&spelled[place]) || fits(&names[place])).collect()
        });
        if places.is_empty() {
            let arrays: indexmap::IndexSet<_> = paths.iter().filter_map(|path| path[0].split('[').next()).collect();
            return Err(match pattern.contains('[') {
                true => Error::unknown("variable", pattern, names),
                false => Error::unknown("variable", pattern, arrays),
            });
        }
        places.into_iter().for_each(|place| chosen[place] = true);
    }
    Ok((0..names.len()).filter(|&place| chosen[place]).collect())
}

/// A name's base and the steps into it: `t:2.1.real` and `t.2[1].real` are `t`, `2`, `1`, `real`.
fn path(name: &str) -> Vec<&str> {
    let (mut base, mut steps) = (name, Vec::new());
    while let Some((head, step)) = base.trim_end_matches(']').rsplit_once(['[', ',', '.', ':']) {
        let step = step.trim();
        if head.is_empty() || !(matches!(step, "real" | "imag") || step.parse::<u32>().is_ok()) {
            break;
        }
        steps.push(step);
        base = head;
    }
    steps.push(base);
    steps.reverse();
    steps
}

/// Whether `name` fits a `glob` with `*` and `?`.
pub fn fits_glob(glob: &str, name: &str) -> bool {
    matches_glob(&Vec::from_iter(glob.chars()), &Vec::from_iter(name.chars()))
}

fn matches_glob(glob: &[char], name: &[char]) -> bool {
    let (mut in_glob, mut in_name, mut last_star) = (0, 0, None);
    while in_name < name.len() {
        match (glob.get(in_glob), last_star) {
            (Some('*'), _) => (in_glob, last_star) = (in_glob + 1, Some((in_glob + 1, in_name))),
            (Some(&c), _) if c == '?' || c == name[in_name] => (in_glob, in_name) = (in_glob + 1, in_name + 1),
            // Let the last star take one more character.
            (_, Some((after, taken))) => (in_glob, in_name, last_star) = (after, taken + 1, Some((after, taken + 1))),
            (_, None) => return false,
        }
    }
    glob[in_glob..].iter().all(|&c| c == '*')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(names: &str) -> Vec<String> {
        names.split('|').map(String::from).collect()
    }

    #[test]
    fn spellings_agree() {
        for name in ["b.1.2", "b[1, 2]", "b[1,2]"] {
            assert_eq!(canonical(name), "b[1,2]");
        }
        for name in ["sd.y", "factor(dose)0.5", "u[north]", "(Intercept)", ".5"] {
            assert_eq!(canonical(name), name);
        }
    }

    #[test]
    fn arrays_match_by_position() {
        let matching = match_names(&strings("b[2]|M[2,1]|mu|c[1]|b[3]"), &strings("mu|b[0]|b[1]|M[0, 0]|M[1, 0]|c.1"));
        assert_eq!(matching.columns, [Some(2), Some(4), Some(0), Some(5), None]);
        assert_eq!(matching.shifted, ["b", "M"]);
    }

    #[test]
    fn filters_take_names_arrays_and_globs() {
        let names = strings("beta[1]|beta[2]|beta1|b|M[1,2]|log(a * b)|log(a + b)");
        let pick = |patterns| select(&names, &strings(patterns));
        assert_eq!(pick("beta[1]").unwrap(), [0]);
        assert_eq!(pick("beta").unwrap(), [0, 1]);
        assert_eq!(pick("beta[*]").unwrap(), [0, 1]);
        assert_eq!(pick("b*").unwrap(), [0, 1, 2, 3]);
        assert_eq!(pick("M[?, 2]|b|M.1.2").unwrap(), [3, 4]);
        assert_eq!(pick("log(a * b)").unwrap(), [5]);
        assert!(pick("betta").unwrap_err().to_string().contains("did you mean `beta`"));
    }

    #[test]
    fn filters_take_tuples_and_complex_numbers() {
        let names = strings("t:1|t:2.1|t:2.2|z.real|z.imag|w.1.real|w.1.imag|w.2.real|a.1:1|a.2:1|sd.y|t:x|t2");
        let pick = |patterns| select(&names, &strings(patterns));
        assert_eq!(pick("t").unwrap(), [0, 1, 2]);
        assert_eq!(pick("t:2").unwrap(), [1, 2]);
        assert_eq!(pick("t.2[2]|z").unwrap(), [2, 3, 4]);
        assert_eq!(pick("w[1]").unwrap(), [5, 6]);
        assert_eq!(pick("w[2].real|a").unwrap(), [7, 8, 9]);
        assert!(pick("sd").is_err());
    }
}
