//! Log lines on standard error, as text or as JSON.
//!
//! Invariant: no control character of a message reaches the log raw, whoever logs it.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use clap::ValueEnum;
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

use crate::{printable, progress, vitals};

pub const ROOT: &str = "root";
/// The target of a message whose line breaks are its own. Any other message is kept to one line.
pub const MULTILINE: &str = "rowcast::multiline";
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
    let lines = fmt::layer().with_target(false).with_writer(Output(format));
    let registry = tracing_subscriber::registry().with(filter);
    match format {
        Format::Text => {
            let lines = lines.fmt_fields(debug_fn(write_field).delimited(" "));
            registry.with(lines.with_ansi(io::stderr().is_terminal())).init();
        }
        Format::Json => {
            progress::hide_bars();
            registry.with(lines.json().flatten_event(true).with_span_list(false)).init();
        }
    }
}

/// Text is escaped field by field, since the line around the fields has colour codes.
fn write_field(out: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    let text = printable::lines(format_args!("{value:?}"));
    match field.name() {
        "message" => out.write_str(&text),
        name => write!(out, "{name}={text}"),
    }
}

struct Output(Format);

/// It is given each event in one write.
struct EventWriter {
    format: Format,
    is_multiline: bool,
}

impl MakeWriter<'_> for Output {
    type Writer = EventWriter;

    fn make_writer(&self) -> EventWriter {
        EventWriter { format: self.0, is_multiline: false }
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> EventWriter {
        EventWriter { format: self.0, is_multiline: event.target() == MULTILINE }
    }
}

impl Write for EventWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let text = text.strip_suffix('\n').unwrap_or(&text);
        let text = match self.format {
            Format::Json => printable::line(text),
            Format::Text if self.is_multiline => text.to_owned(),
            Format::Text => text.replace('\n', "\\n"),
        };
        progress::write_between_bars(&(text + "\n")).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
