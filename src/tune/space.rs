//! The settings of one kind of sampler as points, so that what is learnt of one tells of its neighbours.

use indexmap::IndexMap;
use serde_json::Value;

use crate::study::{Study, number};

/// A longer list is one choice, and not a number for each of its places.
const LONGEST_LIST: usize = 4;
/// Values closer than this on their scale differ too little to be told apart.
const FINEST: f64 = 0.2;
/// The step to a side on which there is no value yet, and how far past the given values such steps may lead.
const STRIDE: f64 = std::f64::consts::LN_2;
const REACH: f64 = 4.1 * STRIDE;

/// What a number is put on, so that a step of 1 changes a sampler about as much anywhere.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Scale {
    Log,
    Logit,
    /// With this unit.
    Linear(f64),
}

impl Scale {
    fn of(pointer: &str, values: &[f64]) -> Self {
        let (low, high) = range(values.iter().copied());
        match () {
            () if low > 0.0 && high < 1.0 && pointer.contains("accept") => Self::Logit,
            () if low > 0.0 => Self::Log,
            () => Self::Linear(if high > low { (high - low) / 3.0 } else { 1.0 }),
        }
    }

    fn position(self, value: f64) -> f64 {
        match self {
            Self::Log => value.ln(),
            Self::Logit => (value / (1.0 - value)).ln(),
            Self::Linear(unit) => value / unit,
        }
    }

    /// The value at `position`, with as few digits as a person would type.
    fn value(self, position: f64) -> f64 {
        let rounded = |value: f64, digits: usize| format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
        match self {
            Self::Log => rounded(position.exp(), 2),
            Self::Logit => rounded(1.0 / (1.0 + (-position).exp()), 2 + (position / 2.5) as usize),
            Self::Linear(unit) => rounded(position * unit, 3),
        }
    }
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| (low.min(value), high.max(value)))
}

/// One way in which the settings differ.
#[derive(Debug)]
enum Dimension {
    Number { scale: Scale, given: (f64, f64), is_whole: bool },
    Choice(IndexMap<String, f64>),
}

/// The ways in which some settings differ, each under the JSON pointer to its value.
#[derive(Debug)]
pub struct Space(IndexMap<String, Dimension>);

/// A new value for one option.
pub struct Step {
    pub pointer: String,
    /// The value, and then the whole number to try if the option takes no other.
    pub values: Vec<Value>,
}

impl Space {
    /// For settings with these `values`, defaults included. If no number differs among them, those in `typed` are
    /// refined all the same.
    pub fn new(values: &[&Value], typed: &Value) -> Self {
        let mut pointers = indexmap::IndexSet::new();
        values.iter().for_each(|value| leaves(value, "", &mut |pointer| pointers.extend([pointer])));
        let dimension = |pointer: String| {
            let cells = Vec::from_iter(values.iter().map(|value| value.pointer(&pointer).unwrap_or(&Value::Null)));
            let varies = cells.iter().any(|cell| cell != &cells[0]);
            // Seeds, lengths and starts are raced as they are given.
            let key = pointer.split('/').nth(1).unwrap_or_default();
            let is_option = key != "init" && !Study::is_run_key(key);
            let numbers = cells.iter().map(|cell| cell.as_f64()).collect::<Option<Vec<_>>>().filter(|_| is_option);
            let dimension = match numbers {
                Some(numbers) => {
                    let scale = Scale::of(&pointer, &numbers);
                    let given = range(numbers.iter().map(|&value| scale.position(value)));
                    Dimension::Number { scale, given, is_whole: numbers.iter().all(|value| value.fract() == 0.0) }
                }
                None => Dimension::Choice(cells.iter().map(ToString::to_string).zip((0..).map(f64::from)).collect()),
            };
            (pointer, dimension, varies)
        };
        let all = Vec::from_iter(pointers.into_iter().map(dimension));
        let is_number = |dimension: &Dimension| matches!(dimension, Dimension::Number { .. });
        let has_numbers = all.iter().any(|(_, dimension, varies)| *varies && is_number(dimension));
        let kept = all.into_iter().filter(|(pointer, dimension, varies)| {
            *varies || (!has_numbers && is_number(dimension) && typed.pointer(pointer).is_some())
        });
        Self(kept.map(|(pointer, dimension, _)| (pointer, dimension)).collect())
    }

    /// For each dimension, whether it is a number. Along the others, points are either the same or 1 apart.
    pub fn are_numbers(&self) -> Vec<bool> {
        self.0.values().map(|dimension| matches!(dimension, Dimension::Number { .. })).collect()
    }

    pub fn point(&self, values: &Value) -> Vec<f64> {
        let coordinate = |(pointer, dimension): (&String, &Dimension)| {
            let value = values.pointer(pointer).unwrap_or(&Value::Null);
            match dimension {
                Dimension::Number { scale, .. } => scale.position(value.as_f64().unwrap_or(f64::NAN)),
                Dimension::Choice(choices) => choices.get(&value.to_string()).copied().unwrap_or(-1.0),
            }
        };
        self.0.iter().map(coordinate).collect()
    }

    /// How far `point` is from the middle of the given numbers.
    pub fn off_centre(&self, point: &[f64]) -> f64 {
        let distance = |(dimension, position): (&Dimension, &f64)| match dimension {
            Dimension::Number { given: (low, high), .. } => (position - (low + high) / 2.0).abs(),
            Dimension::Choice(_) => 0.0,
        };
        self.0.values().zip(point).map(distance).sum()
    }

    /// The steps from `point` halfway to its nearest neighbour among `others`, on each side along each number. Only an
    /// option that `is_checked` by its sampler may leave the range, or the whole numbers, that it was given in.
    pub fn steps(&self, point: &[f64], others: &[&[f64]], is_checked: bool) -> Vec<Step> {
        let mut steps = Vec::new();
        for (index, (pointer, dimension)) in self.0.iter().enumerate() {
            let &Dimension::Number { scale, given: (low, high), is_whole } = dimension else { continue };
            let is_in_line = |other: &&&[f64]| (0..point.len()).all(|at| at == index || other[at] == point[at]);
            for side in [-1.0, 1.0] {
                let gaps = others.iter().filter(is_in_line).map(|other| side * (other[index] - point[index]));
                let gap = gaps.filter(|&gap| gap > 0.0).min_by(f64::total_cmp).map_or(STRIDE, |gap| gap / 2.0);
                let (position, reach) = (point[index] + side * gap, if is_checked { REACH } else { 0.0 });
                if gap >= FINEST / 2.0 && (low - reach..=high + reach).contains(&position) {
                    let value = scale.value(position);
                    let forms = [(is_checked || !is_whole).then_some(value), is_whole.then(|| value.round())];
                    let values = forms.into_iter().flatten().filter(|&value| scale.position(value).is_finite());
                    steps.push(Step { pointer: pointer.clone(), values: values.map(number).collect() });
                }
            }
        }
        steps
    }
}

fn leaves(value: &Value, pointer: &str, visit: &mut dyn FnMut(String)) {
    match value {
        Value::Object(object) if pointer != "/init" => object.iter().for_each(|(key, value)| {
            leaves(value, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), visit)
        }),
        Value::Array(items) if items.len() <= LONGEST_LIST && items.iter().all(Value::is_number) => {
            (0..items.len()).for_each(|index| visit(format!("{pointer}/{index}")))
        }
        _ => visit(pointer.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn steps(settings: &[Value], from: usize, is_checked: bool) -> Value {
        let space = Space::new(&Vec::from_iter(settings), &Value::Null);
        let points = Vec::from_iter(settings.iter().map(|values| space.point(values)));
        let steps = space.steps(&points[from], &Vec::from_iter(points.iter().map(Vec::as_slice)), is_checked);
        steps.into_iter().map(|step| json!([step.pointer, step.values])).collect()
    }

    #[test]
    fn steps_halve_gaps_on_each_numbers_own_scale() {
        let scales = [1, 9].map(|scale| json!({ "scale": scale, "seed": scale / 10, "metric": "diag" }));
        assert_eq!(steps(&scales, 1, true), json!([["/scale", [3, 3]], ["/scale", [18, 18]]]));
        assert_eq!(steps(&scales, 1, false), json!([["/scale", [3]]]));
        let targets = [0.9, 0.99].map(|target| json!({ "target_accept": target }));
        assert_eq!(steps(&targets, 1, true), json!([["/target_accept", [0.968]], ["/target_accept", [0.995]]]));
    }

    #[test]
    fn a_swept_seed_or_length_is_not_refined() {
        assert_eq!(steps(&[10, 90].map(|count| json!({ "seed": count, "warmup": count })), 0, true), json!([]));
    }
}
