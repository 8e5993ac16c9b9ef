//! Every way in which a command can fail, sorted by what happens next.

use std::fmt;
use std::io;

use rowcast_casting::StreamError;
use rowcast_records::error::RecordError;

use crate::halt::{Code, Halt, HaltRecord};
use crate::mysql::SourceError;
use crate::printable;
use crate::state::json::Unwritable;

/// The log target of a message whose line breaks are its own, and must not be escaped.
pub const MULTILINE_TARGET: &str = "rowcast::multiline";

#[derive(Debug)]
pub enum Failure {
    /// The configuration is wrong, or prerequisites are unmet.
    Refused(Vec<String>),
    Halted(Box<Halt>),
    /// A run that was to end has published all that it can, and these tables are held.
    Held(Vec<HaltRecord>),
    /// The session has stored a change that only a new session can follow.
    NewSession,
    /// A newer process owns the connector.
    Fenced,
    /// The failure may pass. A running connector starts again from its checkpoint.
    Transient(String),
    /// The failure may pass, but if it comes again and again it becomes this halt.
    Suspect(Box<Halt>),
    /// The producer must be made again with batches of this size.
    SmallerBatches(usize),
    /// A signal asked the process to stop, or the reader of its output has gone.
    Stopped,
}

impl Failure {
    pub fn refused(problem: impl Into<String>) -> Self {
        Self::Refused(vec![problem.into()])
    }

    pub fn halted(code: Code, cause: impl fmt::Display) -> Self {
        Halt::new(code, cause).into()
    }

    /// For an invariant of rowcast's own that does not hold.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::halted(Code::InternalError, cause)
    }

    /// For the errors of temporary files.
    pub fn spool(error: io::Error) -> Self {
        Self::halted(Code::SpoolFailed, format!("a temporary file failed: {error}"))
    }

    pub fn log(&self) {
        match self {
            Self::Stopped => {}
            Self::Refused(problems) => {
                problems.iter().for_each(|problem| tracing::error!("{problem}"))
            }
            Self::Halted(_) | Self::Held(_) => tracing::error!(target: MULTILINE_TARGET, "{self}"),
            failure => tracing::error!("{failure}"),
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Stopped => 0,
            Self::Refused(_) | Self::Transient(_) | Self::SmallerBatches(_) | Self::NewSession => 2,
            Self::Halted(_) | Self::Held(_) | Self::Suspect(_) => 3,
            Self::Fenced => 4,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(problems) => {
                out.write_str(&Vec::from_iter(problems.iter().map(printable::line)).join("\n"))
            }
            Self::Halted(halt) => halt.fmt(out),
            Self::Held(halts) => {
                out.write_str(&Vec::from_iter(halts.iter().map(|it| it.report("held"))).join("\n"))
            }
            Self::NewSession => out.write_str("the connector must start again from its checkpoint"),
            Self::Fenced => out.write_str("fenced: a newer process has taken this connector over"),
            Self::Transient(cause) => out.write_str(&printable::line(cause)),
            Self::Suspect(halt) => out.write_str(&printable::line(&halt.cause)),
            Self::SmallerBatches(bytes) => write!(
                out,
                "a topic needs batches of at most {bytes} bytes. Fix: lower producer.override.batch.size"
            ),
            Self::Stopped => out.write_str("stopped"),
        }
    }
}

impl From<Halt> for Failure {
    fn from(halt: Halt) -> Self {
        Self::Halted(Box::new(halt))
    }
}

impl From<StreamError> for Failure {
    fn from(error: StreamError) -> Self {
        Halt::from(error).into()
    }
}

impl From<RecordError> for Failure {
    fn from(error: RecordError) -> Self {
        match error {
            RecordError::Unavailable(cause) => Self::Transient(cause),
            RecordError::Refused(problem) => Self::refused(problem),
            RecordError::Cast(error) => error.into(),
            RecordError::Unfit(unfit) => Halt::from(*unfit).into(),
            RecordError::Internal(cause) => Self::internal(cause),
            RecordError::Needs(_) => {
                Self::internal("a record needs a topic or a schema that nobody fetched")
            }
        }
    }
}

impl From<Unwritable> for Failure {
    fn from(error: Unwritable) -> Self {
        Self::internal(error)
    }
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        let suspect = |code| Self::Suspect(Box::new(Halt::new(code, &error)));
        match error {
            SourceError::Unavailable(_) | SourceError::Moved => Self::Transient(error.to_string()),
            SourceError::Denied(_) | SourceError::NoSuchTable(_) | SourceError::Rejected(_) => {
                Self::refused(error.to_string())
            }
            // The next start compares the positions itself, and may resync or wait.
            SourceError::Purged => suspect(Code::PositionPurged),
            SourceError::Ahead => suspect(Code::PositionDiverged),
            SourceError::Evicted => suspect(Code::DuplicateServerId),
            SourceError::Unreadable => suspect(Code::BinlogUnreadable),
            SourceError::GtidMode { is_anonymous } => {
                let mode = if is_anonymous { "ON_PERMISSIVE" } else { "OFF_PERMISSIVE" };
                let fix = vec![format!("SET GLOBAL gtid_mode = {mode};")];
                Self::Suspect(Box::new(Halt { fix, ..Halt::new(Code::MissingGtid, &error) }))
            }
            SourceError::Event(error) => StreamError::from(error).into(),
        }
    }
}
