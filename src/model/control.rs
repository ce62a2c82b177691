//! The line between a running chain and whoever watches it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// Carries a chain's progress out, and the order to stop in.
#[derive(Debug, Default)]
// A cache line of its own, so that one chain's progress does not slow another's checks.
#[repr(align(128))]
pub struct Control {
    stopped: AtomicBool,
    iterations: AtomicUsize,
}

impl Control {
    /// Tells the chain to give up.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Makes it ready for another chain.
    #[cfg(feature = "python")]
    pub(crate) fn reset(&self) {
        self.stopped.store(false, Relaxed);
        self.report(0);
    }

    /// Whether the chain should give up.
    #[inline]
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Says how many iterations are done.
    #[inline]
    pub fn report(&self, iterations: usize) {
        self.iterations.store(iterations, Relaxed);
    }

    /// The iterations done so far.
    pub fn iterations(&self) -> usize {
        self.iterations.load(Relaxed)
    }
}
