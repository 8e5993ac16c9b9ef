//! Reads certificates again when they are replaced on disk.
//!
//! A store and its password are rarely replaced in the same instant. So a replacement that cannot be
//! read leaves the last good certificates in use, and is read again when anything else changes.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use openssl::sha::Sha256;
use rowcast_engine::settings::Reloading;

use crate::file;
use crate::values::{KeptValues, Values};

/// The files are compared at most this often.
const INTERVAL: Duration = Duration::from_secs(1);

/// Reads something from the settings now, and again when a store or a placeholder's text has changed.
pub fn reloading<T: PartialEq + Send + Sync + 'static>(
    values: &mut Values,
    read: impl Fn(&mut Values) -> T + Send + Sync + 'static,
) -> Reloading<T> {
    let value = Arc::new(read(values));
    let stores = std::mem::take(&mut values.opened_stores);
    // With no digest yet, the first comparison also finds what was replaced during this read.
    let state =
        State { kept: values.keep(), stores, digest: None, compared: Instant::now(), value };
    let state = Mutex::new(state);
    Reloading::new(move || {
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.compared.elapsed() >= INTERVAL {
            state.compare(&read);
            state.compared = Instant::now();
        }
        state.value.clone()
    })
}

struct State<T> {
    kept: KeptValues,
    stores: Vec<PathBuf>,
    /// Of the stores and the settings, as they were last read.
    digest: Option<[u8; 32]>,
    compared: Instant,
    value: Arc<T>,
}

impl<T: PartialEq> State<T> {
    fn compare(&mut self, read: impl Fn(&mut Values) -> T) {
        let (mut values, mut hasher) = (self.kept.resolve_again(), Sha256::new());
        values.all_given().for_each(|text| hasher.update(text.as_bytes()));
        for store in &self.stores {
            hasher.update(&file::read_bytes(store).unwrap_or_default());
        }
        let digest = hasher.finish();
        if self.digest.replace(digest) == Some(digest) {
            return;
        }
        let value = read(&mut values);
        if let Some(problem) = values.problems.first() {
            tracing::warn!("{problem}. The certificates that were read before stay in use");
        } else if value != *self.value {
            tracing::info!("certificates were replaced on disk, and new connections use them");
            (self.value, self.stores) = (Arc::new(value), values.opened_stores);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::declarations::security::KAFKA_CERTIFICATES;
    use crate::layers::{entries, layer};
    use crate::origin::Origin;
    use crate::placeholders::Providers;

    #[test]
    fn a_placeholder_that_stands_for_nothing_keeps_its_last_text() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("ca");
        fs::write(&path, "first").unwrap();
        let placeholder = format!("${{dir:{}:ca}}", folder.path().display());
        let layer = layer(vec![(KAFKA_CERTIFICATES.name.into(), placeholder)]);
        let providers = Providers::new([&layer], false);
        let values = Values::new(
            entries(&layer, Origin::File),
            &[KAFKA_CERTIFICATES],
            providers,
            Vec::new(),
        );
        let mut kept = values.keep();
        for (written, expected) in [("second", "second"), ("", "second"), ("third", "third")] {
            fs::write(&path, written).unwrap();
            assert_eq!(kept.resolve_again().text(KAFKA_CERTIFICATES), expected);
        }
    }
}
