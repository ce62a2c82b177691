//! One chain's evaluator of a log density.

/// Evaluates a log density, up to a constant, at values of the parameters themselves. The harness
/// keeps them inside their supports and adds any Jacobian. NaN or −∞ rejects a point.
///
/// Each chain has its own, so it may hold scratch space. A closure
/// `|parameters: &[f64], gradient: &mut [f64]| -> f64` is one.
pub trait Density {
    /// The log density. `scratch`, as long as `parameters`, may be overwritten.
    ///
    /// Override this where leaving out the gradient saves time. One chain never compares this with
    /// the value from [`Self::gradient`], so the two may differ by a constant.
    fn log_density(&mut self, parameters: &[f64], scratch: &mut [f64]) -> f64 {
        self.gradient(parameters, scratch)
    }

    /// Overwrites `gradient` and returns the log density.
    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64;

    /// Why the last rejected point was rejected, for the message when no start can be found.
    fn rejection(&self) -> Option<&str> {
        None
    }
}

impl<F: FnMut(&[f64], &mut [f64]) -> f64> Density for F {
    fn gradient(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        self(parameters, gradient)
    }
}
