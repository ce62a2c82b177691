//! The inverse temperatures, and their tuning to equal rates of rejection between neighbours.

/// Rising from 0, the reference, to 1, the posterior.
#[derive(Debug, Clone, PartialEq)]
pub struct Ladder {
    pub betas: Vec<f64>,
    /// For each pair of neighbours, the sum of the chances that their swap is rejected.
    rejections: Vec<f64>,
    sweeps: f64,
}

impl Ladder {
    /// So many `rungs`, at least 2, in a geometric series but for the first.
    pub fn geometric(rungs: usize) -> Self {
        let beta =
            |rung: usize| if rung == 0 { 0.0 } else { 1e-3f64.powf((rungs - 1 - rung) as f64 / (rungs - 1) as f64) };
        Self::new((0..rungs).map(beta).collect())
    }

    fn new(betas: Vec<f64>) -> Self {
        Self { rejections: vec![0.0; betas.len() - 1], betas, sweeps: 0.0 }
    }

    /// Takes the chance of rejection of the swap above the rung `lower`. Each sweep gives every pair's, from the first.
    pub fn record(&mut self, lower: usize, rejection: f64) {
        self.sweeps += f64::from(lower == 0);
        self.rejections[lower] += rejection;
    }

    /// The global communication barrier, Λ: the sum of the rates of rejection.
    pub fn barrier(&self) -> f64 {
        self.rejections.iter().sum::<f64>() / self.sweeps
    }

    /// The ladder of so many `rungs` that shares the barrier out equally.
    pub fn respaced(&self, rungs: usize) -> Self {
        // A rate near 1 hides how wide its gap is, and a rate of 0 would let two rungs fall together.
        let width = |sum: &f64| -(1.0 - (sum / self.sweeps).clamp(1e-3, 0.99)).ln();
        let widths = Vec::from_iter(self.rejections.iter().map(width));
        let total: f64 = widths.iter().sum();
        let beta = |rung: usize| {
            let (mut left, mut gap) = (total * rung as f64 / (rungs - 1) as f64, 0);
            while gap + 1 < widths.len() && left > widths[gap] {
                left -= widths[gap];
                gap += 1;
            }
            let (low, high, share) = (self.betas[gap], self.betas[gap + 1], left / widths[gap]);
            // Once the posterior outweighs the reference, the barrier grows as log β.
            if gap == 0 { high * share.powf(widths[0].max(1.0)) } else { low * (high / low).powf(share) }
        };
        Self::new((0..rungs - 1).map(beta).chain([1.0]).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rungs_move_to_where_swaps_fail() {
        let mut ladder = Ladder::new(vec![0.0, 0.01, 0.1, 1.0]);
        [0.5, 0.5, 0.75].into_iter().enumerate().for_each(|(lower, rejection)| ladder.record(lower, rejection));
        assert_eq!(ladder.barrier(), 1.75);
        for (found, expected) in ladder.respaced(5).betas.into_iter().zip([0.0, 0.01, 0.1, 0.1f64.sqrt(), 1.0]) {
            assert!((found - expected).abs() < 1e-12, "{found} for {expected}");
        }
    }
}
