//! Finds variables whose draws were saved with too few digits.

use crate::diagnostics::Summary;
use crate::draws::Draws;

/// Rounding to steps of a third of the sd adds 1% to the variance.
const STEPS_PER_SD: f64 = 3.0;
/// Such a variable has far fewer values than this.
const MOST_VALUES: usize = 200;
/// The draws that show how many digits a variable is written with.
const SHOWN: usize = 1000;
/// C, Stan and R write at least this many. A whole number with fewer is a count.
const USUAL_DIGITS: i32 = 6;

/// How finely some numbers are written.
#[derive(Clone, Copy)]
struct Precision {
    digits: i32,
    decimals: i32,
}

impl Precision {
    fn of(values: &[f64]) -> Self {
        let mut most = Self { digits: 0, decimals: 0 };
        for value in values.iter().filter(|value| value.is_finite() && **value != 0.0) {
            let text = format!("{:e}", value.abs());
            let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
            let digits = mantissa.bytes().filter(u8::is_ascii_digit).count() as i32;
            let decimals = digits - 1 - exponent.parse::<i32>().expect("the exponent is a number");
            most = Self { digits: most.digits.max(digits), decimals: most.decimals.max(decimals) };
        }
        most
    }
}

/// The variables whose values lie on a grid that is coarse beside their sd, and is the file's and not the model's.
pub fn rounded(draws: &Draws, summaries: &[Summary]) -> Vec<usize> {
    let first = |variable: usize, count: usize| &draws.chains()[0].column(variable)[..count.min(draws.length())];
    let finest = std::cell::LazyCell::new(|| {
        let all = (0..summaries.len()).map(|variable| Precision::of(first(variable, 10)));
        all.fold((0, 0), |most, one| (most.0.max(one.digits), most.1.max(one.decimals)))
    });
    let is_rounded = |&variable: &usize| {
        let Summary { sd, min, max, distinct, .. } = summaries[variable];
        if !(2..=MOST_VALUES).contains(&distinct) || 4 * distinct > draws.length() * draws.chains().len() {
            return false;
        }
        let (size, is_coarse) = (min.abs().max(max.abs()), |step: f64| STEPS_PER_SD * step > sd);
        let mut values = [first(variable, SHOWN), &[min, max]].concat();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let is_single = values.iter().all(|&value| f64::from(value as f32) == value);
        if is_single && is_coarse(size * f64::from(f32::EPSILON) / 2.0) {
            return true;
        }
        // A variable is discrete by nature if others in the file have more digits.
        let Precision { digits, decimals } = Precision::of(&values);
        let last_digit = 10f64.powi(size.log10().floor() as i32 + 1 - digits);
        let by_digits = (decimals > 0 || digits >= USUAL_DIGITS) && is_coarse(last_digit) && digits >= finest.0.max(3);
        by_digits || (decimals > 0 && is_coarse(10f64.powi(-decimals)) && decimals >= finest.1)
    };
    (0..summaries.len()).filter(is_rounded).collect()
}
