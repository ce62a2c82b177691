//! Lagged sums of a series that seldom changes, from the places where it does.
//!
//! The second differences of a series' lagged sums are minus the lagged sums of its steps, and those are few.

/// The steps of some half-chains, each of which begins and ends at 0.
#[derive(Default)]
pub struct Steps {
    /// Where each step is, and its height. The halves are so far apart that no lag reaches from one to the next.
    steps: Vec<(usize, f64)>,
}

impl Steps {
    pub fn clear(&mut self) {
        self.steps.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Adds a step after all the others.
    pub fn push(&mut self, place: usize, height: f64) {
        self.steps.push((place, height));
    }

    /// The pairs of steps that are fewer than `lags` apart, which is the work of [`Self::lagged_sums`].
    pub fn pairs_within(&self, lags: usize) -> usize {
        let mut first = 0;
        let near = |(index, &(place, _)): (usize, &(usize, f64))| {
            while place - self.steps[first].0 >= lags {
                first += 1;
            }
            index - first
        };
        self.steps.iter().enumerate().map(near).sum()
    }

    /// Replaces `sums` by Σ xᵢ xᵢ₊ₜ for so many `lags` t, given the sum of `squares`, which is that for lag 0.
    pub fn lagged_sums(&self, squares: f64, sums: &mut Vec<f64>, lags: usize) {
        sums.clear();
        sums.resize(lags, 0.0);
        for (index, &(place, height)) in self.steps.iter().enumerate() {
            // The sums are even in the lag, so the bend at 0 is shared between both sides.
            sums[0] += height * height / 2.0;
            for &(later, other) in &self.steps[index + 1..] {
                let Some(bend) = sums.get_mut(later - place) else { break };
                *bend += height * other;
            }
        }
        let (mut sum, mut slope) = (squares, 0.0);
        for bend in sums {
            slope -= std::mem::replace(bend, sum);
            sum += slope;
        }
    }
}
