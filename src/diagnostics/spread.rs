//! R-hat, and ESS by Geyer's initial monotone sequence, from a series' sums, as in R's `posterior`.

/// How a series varies within and between its half-chains.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spread {
    /// The number of draws in a half.
    pub length: usize,
    /// The number of halves.
    pub count: usize,
    /// The sum of squared deviations from each half's own mean.
    pub squares: f64,
    /// The variance of those means.
    pub between: f64,
}

impl Spread {
    fn within(&self) -> f64 {
        self.squares / (self.count * (self.length - 1)) as f64
    }

    /// Split R-hat: NaN if all draws are equal, and infinite if only the halves differ.
    pub fn rhat(&self) -> f64 {
        ((self.length - 1) as f64 / self.length as f64 + self.between / self.within()).sqrt()
    }

    /// The ESS, which is NaN for constant series and halves shorter than 3; none if `sums` gives up.
    pub fn ess(&self, mut sums: impl FnMut(Lags) -> Option<f64>) -> Option<f64> {
        let (total, within) = ((self.length * self.count) as f64, self.within());
        let variance = self.squares / total + self.between;
        if self.length < 3 || variance == 0.0 {
            return Some(f64::NAN);
        }
        let (slope, level) = ((total * variance).recip(), 1.0 - within / variance);
        let (mut time, mut least_pair, mut lag) = (-1.0, f64::INFINITY, 0);
        if self.length <= 5 {
            return Some(total / 2.0);
        }
        loop {
            let sum = sums(Lags::Pair { first: lag, correlation: least_pair / 2.0 })?;
            let pair = if lag == 0 { 1.0 + level + slope * (sum - self.squares) } else { 2.0 * level + slope * sum };
            if pair <= 0.0 || lag + 5 >= self.length {
                let even = level + slope * sums(Lags::One(lag))?;
                time += if even > 0.0 || pair >= 0.0 { even } else { 0.0 };
                break;
            }
            least_pair = least_pair.min(pair);
            time += 2.0 * least_pair;
            lag += 2;
        }
        Some(if lag == 0 { total / 2.0 } else { total / time.max(total.log10().recip()) })
    }
}

/// Lags t whose Σ xᵢ xᵢ₊ₜ is wanted.
pub enum Lags {
    /// An even lag and the next, added up. The `correlation` reached so far tells how many more will be wanted.
    Pair {
        first: usize,
        correlation: f64,
    },
    One(usize),
}
