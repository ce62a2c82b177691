//! The costly part of a model, which is in memory only while something holds it.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::support::error::Result;
use crate::support::sync::lock;

/// What `load` makes, shared by all who hold it at the same time.
pub struct OnDemand<T> {
    load: Box<dyn Fn() -> Result<T> + Send + Sync>,
    held: Mutex<Weak<Held<T>>>,
}

/// A claim on an [`OnDemand`]. It costs nothing until the value is asked for.
pub struct Held<T> {
    source: Arc<OnDemand<T>>,
    value: OnceLock<Result<T>>,
}

/// A [`Held`] of any type.
pub trait Hold: Send + Sync {
    /// Loads the value unless that is done, or says why it cannot be loaded.
    fn load(&self) -> Result<()>;
}

impl<T> OnDemand<T> {
    pub fn new(load: impl Fn() -> Result<T> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { load: Box::new(load), held: Mutex::default() })
    }

    pub fn hold(self: &Arc<Self>) -> Arc<Held<T>> {
        let mut current = lock(&self.held);
        let held = current.upgrade().unwrap_or_else(|| Arc::new(Held { source: self.clone(), value: OnceLock::new() }));
        *current = Arc::downgrade(&held);
        held
    }
}

impl<T> Held<T> {
    pub fn get(&self) -> Result<&T> {
        self.value.get_or_init(&self.source.load).as_ref().map_err(Clone::clone)
    }
}

impl<T: Send + Sync> Hold for Held<T> {
    fn load(&self) -> Result<()> {
        self.get().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_loaded_once_when_asked_for_and_freed_with_its_last_hold() {
        let value = Arc::new(());
        let source = value.clone();
        let on_demand = OnDemand::new(move || Ok(source.clone()));
        let copies = || Arc::strong_count(&value) - 2;
        let [first, second] = [on_demand.hold(), on_demand.hold()];
        assert_eq!(copies(), 0);
        assert!(first.load().is_ok() && second.load().is_ok());
        drop(first);
        assert_eq!(copies(), 1);
        drop(second);
        assert_eq!(copies(), 0);
    }
}
