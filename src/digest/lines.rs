//! Lists of numbers as text, at the resolution of a plot.

use serde::{Deserialize, Serialize};

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const TOP_LEVEL: f64 = 4095.0;

/// Lists on one scale. Each number is two Base64 digits, for a level from 0 at `low` to 4095 at
/// `high`, or `..` if it is not finite.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Levels {
    low: f64,
    high: f64,
    levels: Vec<String>,
}

impl Levels {
    pub fn new(lists: &[Vec<f64>]) -> Self {
        let finite = || lists.iter().flatten().copied().filter(|value| value.is_finite());
        let [low, high] = [finite().reduce(f64::min), finite().reduce(f64::max)].map(|end| end.unwrap_or(0.0));
        let digits = |&value: &f64| {
            // Halves keep the differences finite. With no spread the level is NaN, which is cast to 0.
            let level = ((value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0) * TOP_LEVEL + 0.5) as usize;
            if value.is_finite() { [DIGITS[level / 64], DIGITS[level % 64]] } else { *b".." }
        };
        let text = |list: &Vec<f64>| String::from_utf8(list.iter().flat_map(digits).collect()).expect("it is ASCII");
        Self { low, high, levels: lists.iter().map(text).collect() }
    }

    /// The lists again.
    #[cfg(test)]
    pub fn values(&self) -> Vec<Vec<f64>> {
        let digit = |digit: u8| DIGITS.iter().position(|&known| known == digit).map_or(f64::NAN, |at| at as f64);
        let value = |pair: &[u8]| {
            let share = (64.0 * digit(pair[0]) + digit(pair[1])) / TOP_LEVEL;
            self.low * (1.0 - share) + self.high * share
        };
        self.levels.iter().map(|text| text.as_bytes().chunks(2).map(value).collect()).collect()
    }
}
