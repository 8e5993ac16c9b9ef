//! Log lines on standard error, as text or as JSON.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use clap::ValueEnum;
use tracing::Level;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, fmt, reload};

use crate::progress::{self, BetweenBars};
use crate::vitals;

pub const ROOT: &str = "root";
const MAX_LOGGERS: usize = 100;

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();
static LOGGERS: Mutex<BTreeMap<String, Logger>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The root's level, or that of one crate or module.
#[derive(Clone, Copy)]
pub struct Logger {
    pub level: LevelFilter,
    /// In milliseconds since 1970.
    pub changed: Option<u64>,
}

pub fn start(level: Level, format: Format) {
    loggers().insert(ROOT.into(), Logger { level: level.into(), changed: None });
    let (filter, handle) = reload::Layer::new(Targets::new().with_default(level));
    let _ = FILTER.set(handle);
    let lines = fmt::layer().with_target(false).with_writer(|| BetweenBars);
    let registry = tracing_subscriber::registry().with(filter);
    match format {
        Format::Text => registry.with(lines.with_ansi(io::stderr().is_terminal())).init(),
        Format::Json => {
            progress::hide_bars();
            registry.with(lines.json().flatten_event(true).with_span_list(false)).init();
        }
    }
}

pub fn loggers() -> MutexGuard<'static, BTreeMap<String, Logger>> {
    LOGGERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn set_level(name: &str, level: LevelFilter) {
    let mut loggers = loggers();
    if loggers.len() < MAX_LOGGERS || loggers.contains_key(name) {
        loggers.insert(name.into(), Logger { level, changed: Some(vitals::now_micros() / 1000) });
    }
    let targets = loggers.iter().fold(Targets::new(), |all, (name, logger)| match name.as_str() {
        ROOT => all.with_default(logger.level),
        _ => all.with_target(name, logger.level),
    });
    FILTER.get().map(|filter| filter.reload(targets));
}
