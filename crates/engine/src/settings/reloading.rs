//! A setting whose files may be replaced while the process runs.

use std::fmt::Display;
use std::sync::{Arc, Mutex, PoisonError};

/// A value that is asked for at each use. It is the same `Arc` until it is replaced. Clones share it.
pub struct Reloading<T>(Arc<dyn Fn() -> Arc<T> + Send + Sync>);

impl<T: Send + Sync + 'static> Reloading<T> {
    pub fn new(current: impl Fn() -> Arc<T> + Send + Sync + 'static) -> Self {
        Self(Arc::new(current))
    }

    /// A value that is never replaced.
    pub fn fixed(value: T) -> Self {
        let value = Arc::new(value);
        Self::new(move || value.clone())
    }

    pub fn get(&self) -> Arc<T> {
        self.0()
    }

    /// Whether `earlier`, which [`get`](Self::get) gave, is no longer the value.
    pub fn has_replaced(&self, earlier: &Arc<T>) -> bool {
        !Arc::ptr_eq(&self.get(), earlier)
    }

    /// Something that is made from the value now, and again after each replacement. If it cannot
    /// be made again, the last one stays in use until the next replacement.
    pub fn map<U: Send + Sync + 'static, E: Display>(
        &self,
        make: impl Fn(&T) -> Result<Arc<U>, E> + Send + Sync + 'static,
    ) -> Result<Reloading<U>, E> {
        let (source, first) = (self.clone(), self.get());
        let last = Mutex::new((make(&first)?, first));
        Ok(Reloading::new(move || {
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            let value = source.get();
            if !Arc::ptr_eq(&value, &last.1) {
                match make(&value) {
                    Ok(made) => last.0 = made,
                    Err(error) => tracing::warn!("{error}. The earlier certificates stay in use"),
                }
                last.1 = value;
            }
            last.0.clone()
        }))
    }
}

impl<T> Clone for Reloading<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Default + Send + Sync + 'static> Default for Reloading<T> {
    fn default() -> Self {
        Self::fixed(T::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_made_from_a_value_follows_it_and_outlasts_a_value_that_it_cannot_be_made_from() {
        let cell = Arc::new(Mutex::new(Arc::new("1")));
        let shared = cell.clone();
        let text = Reloading::new(move || shared.lock().unwrap().clone());
        let number = text.map(|text| text.parse::<u8>().map(Arc::new)).unwrap();
        let first = number.get();
        assert!(!number.has_replaced(&first));
        for (replacement, expected) in [("x", 1), ("2", 2)] {
            *cell.lock().unwrap() = Arc::new(replacement);
            assert_eq!(*number.get(), expected);
        }
        assert!(number.has_replaced(&first));
    }
}
