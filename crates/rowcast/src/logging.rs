//! Writes log lines to standard error, as text or as JSON, and keeps the log levels.
//!
//! Invariant: every control character in a message is escaped, whoever logs the message.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use clap::ValueEnum;
use rowcast_engine::failure::MULTILINE_TARGET;
use rowcast_engine::printable;
use rowcast_worker::program::Logger;
use rowcast_worker::status::now_micros;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, fmt, reload};

use crate::progress;

/// The name of the logger whose level is the default for all the others.
const ROOT_LOGGER: &str = "root";
/// Bounds the memory that requests to the REST API can take up.
const MAX_LOGGERS: usize = 100;

static FILTER: OnceLock<reload::Handle<Targets, Registry>> = OnceLock::new();
static LOGGERS: Mutex<BTreeMap<String, Logger>> = Mutex::new(BTreeMap::new());

// The values of `--log-format`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Sets up logging for the process. Call it once.
pub fn start(level: Level, format: LogFormat) {
    lock_loggers().insert(ROOT_LOGGER.into(), Logger { level: level.into(), last_modified: None });
    let (filter, handle) = reload::Layer::new(Targets::new().with_default(level));
    let _ = FILTER.set(handle);
    let lines = fmt::layer().with_target(false).with_writer(StandardError(format));
    let registry = tracing_subscriber::registry().with(filter);
    match format {
        LogFormat::Text => {
            let lines = lines.fmt_fields(debug_fn(write_field).delimited(" "));
            registry.with(lines.with_ansi(io::stderr().is_terminal())).init();
        }
        LogFormat::Json => {
            progress::hide_bars();
            registry.with(lines.json().flatten_event(true).with_span_list(false)).init();
        }
    }
}

/// The root logger, and each logger whose level has been set, by name.
pub fn loggers() -> BTreeMap<String, Logger> {
    lock_loggers().clone()
}

/// Sets the level of the root logger, a crate or a module.
pub fn set_level(name: &str, level: LevelFilter) {
    let mut loggers = lock_loggers();
    if loggers.len() < MAX_LOGGERS || loggers.contains_key(name) {
        loggers.insert(name.into(), Logger { level, last_modified: Some(now_micros() / 1000) });
    }
    let targets = loggers.iter().fold(Targets::new(), |all, (name, logger)| match name.as_str() {
        ROOT_LOGGER => all.with_default(logger.level),
        _ => all.with_target(name, logger.level),
    });
    FILTER.get().map(|filter| filter.reload(targets));
}

fn lock_loggers() -> MutexGuard<'static, BTreeMap<String, Logger>> {
    LOGGERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A text line is escaped field by field, because the line around the fields has colour codes.
fn write_field(out: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    let text = printable::lines(format_args!("{value:?}"));
    match field.name() {
        "message" => out.write_str(&text),
        name => write!(out, "{name}={text}"),
    }
}

/// Makes an [`EventWriter`] for each log event.
struct StandardError(LogFormat);

/// Escapes one formatted event, which it gets in a single write, and prints the event.
struct EventWriter {
    format: LogFormat,
    /// Whether the event may keep its line breaks. Every other event is kept to one line.
    is_multiline: bool,
}

impl MakeWriter<'_> for StandardError {
    type Writer = EventWriter;

    fn make_writer(&self) -> EventWriter {
        EventWriter { format: self.0, is_multiline: false }
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> EventWriter {
        EventWriter { format: self.0, is_multiline: event.target() == MULTILINE_TARGET }
    }
}

impl Write for EventWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        let text = match self.format {
            LogFormat::Json => printable::line(text),
            LogFormat::Text if self.is_multiline => text.to_owned(),
            LogFormat::Text => text.replace('\n', "\\n"),
        };
        progress::write_between_bars(&(text + "\n")).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
