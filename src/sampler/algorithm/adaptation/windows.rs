//! The stretches of warm-up that each give one estimate of the metric.

/// Consecutive windows of iterations. What follows the last is left to the step size.
#[derive(Debug, Clone, PartialEq)]
pub struct Windows {
    start: usize,
    /// The iteration after each window.
    ends: Vec<usize>,
}

impl Windows {
    /// A shorter warm-up tunes only the step size.
    const SHORTEST_WARMUP: usize = 20;

    pub fn none() -> Self {
        Self { start: 0, ends: Vec::new() }
    }

    /// Stan's: 75 iterations, windows that double from 25, and 50 iterations at the end.
    pub fn stan(warmup: usize) -> Self {
        match warmup {
            // Stan announces one shorter window here, but never reaches its end, and so keeps the unit metric.
            ..150 => Self::none(),
            150 => Self { start: 75, ends: vec![100] },
            // Its first window never takes the rest.
            151..200 => Self { start: 75, ends: vec![100, warmup - 50] },
            _ => Self::between(75, warmup - 50, 25, |length| 2 * length),
        }
    }

    /// Windows from the first iteration on, of `first` iterations at first and then ever more.
    pub fn growing(warmup: usize, first: usize) -> Self {
        if warmup < Self::SHORTEST_WARMUP {
            return Self::none();
        }
        Self::between(0, warmup - (warmup / 5).max(10), first, |length| {
            length + length.div_ceil(if length < 8 * first { 4 } else { 2 })
        })
    }

    /// Windows from `start` on that double from `first` iterations, and leave the last fifth of warm-up.
    pub fn doubling(start: usize, warmup: usize, first: usize) -> Self {
        Self::between(start, warmup - warmup / 5, first, |length| 2 * length)
    }

    /// The same, so many `iterations` later.
    pub fn delayed(self, iterations: usize) -> Self {
        Self { start: self.start + iterations, ends: self.ends.iter().map(|end| end + iterations).collect() }
    }

    fn between(start: usize, last_end: usize, first: usize, grow: impl Fn(usize) -> usize) -> Self {
        let (mut ends, mut end, mut length) = (Vec::new(), start + first, first);
        // A window with no room for the next after it takes the rest.
        while end + grow(length) <= last_end {
            ends.push(end);
            length = grow(length);
            end += length;
        }
        ends.push(last_end);
        Self { start, ends }
    }

    pub fn contains(&self, iteration: usize) -> bool {
        (self.start..self.ends.last().copied().unwrap_or(0)).contains(&iteration)
    }

    /// Whether `iteration` is the last of a window.
    pub fn ends_with(&self, iteration: usize) -> bool {
        self.ends.binary_search(&(iteration + 1)).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stans_windows_end_where_stans_do() {
        assert_eq!(Windows::stan(1000), Windows { start: 75, ends: vec![100, 150, 250, 450, 950] });
        assert_eq!(Windows::stan(149), Windows::none());
        assert_eq!(Windows::stan(150), Windows { start: 75, ends: vec![100] });
        assert_eq!(Windows::stan(180), Windows { start: 75, ends: vec![100, 130] });
        assert_eq!(Windows::stan(299), Windows { start: 75, ends: vec![100, 249] });
    }
}
