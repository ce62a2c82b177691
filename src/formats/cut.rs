//! Tells a last number that was cut short from one that only lacks its line break.

/// Fewer draws than this do not show what is usual.
const LEAST_ROWS: usize = 10;

/// Whether the `last` value of a file, written with fewer characters than any before it if `is_shortest`, has lost
/// digits or its exponent. A whole number that is wrongly suspected costs one draw.
pub fn looks_cut(last: f64, is_shortest: bool, earlier: impl Iterator<Item = f64>) -> bool {
    let start = (0, f64::INFINITY, f64::NEG_INFINITY);
    let (rows, least, most) = earlier.fold(start, |(rows, least, most), x| (rows + 1, least.min(x), most.max(x)));
    let range = most - least;
    // Without its last digit a positive number is a tenth of itself, and without its exponent it is far larger.
    let is_apart = last < least - range || last > most + range || (least > 0.0 && last < least / 5.0);
    rows >= LEAST_ROWS && least <= most && (is_shortest || is_apart || last.is_nan())
}
