//! What `check` has found, and how that is printed.

use std::sync::Arc;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::fixes::Fixer;
use rowcast_engine::printable;
use rowcast_engine::settings::EngineSettings;
use rowcast_settings::Config;
use serde::Serialize;
use serde_json::json;

use crate::commands::output::print;

// The subjects of findings that are not about one table, topic or setting.
pub const MYSQL: &str = "MySQL";
pub const KAFKA: &str = "Kafka";
pub const REGISTRY: &str = "the registry";
pub const SETTINGS: &str = "settings";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Problem,
    Warning,
    Note,
}

/// One entry of the report. The fields are those of `check --json`.
#[derive(PartialEq, Serialize)]
struct Finding {
    severity: Severity,
    /// A server, a table, a topic or a setting.
    subject: String,
    message: String,
    fix: Option<String>,
}

/// The findings so far, without duplicates.
///
/// A finding's text may end in `. Fix: ` and a fix, as the text of every refusal does. The report
/// prints that fix on a line of its own.
#[derive(Default)]
pub struct Findings {
    all: Vec<Finding>,
    /// What the fix of a halt is worked out from, once the settings have been read.
    settings: Option<Arc<EngineSettings>>,
    pub captured: Vec<TableName>,
}

impl Severity {
    fn name(self) -> &'static str {
        match self {
            Self::Problem => "problem",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl Findings {
    pub fn use_settings(&mut self, config: &Config) {
        self.settings = Some(config.engine.clone());
    }

    /// Adds something that would stop rowcast, or move rows to other keys or partitions.
    pub fn problem(&mut self, subject: impl ToString, text: impl AsRef<str>) {
        self.add(Severity::Problem, subject.to_string(), text.as_ref());
    }

    /// Adds something that fails the check only with `--strict`.
    pub fn warning(&mut self, subject: impl ToString, text: impl AsRef<str>) {
        self.add(Severity::Warning, subject.to_string(), text.as_ref());
    }

    /// Adds something that never fails the check.
    pub fn note(&mut self, subject: impl ToString, text: impl AsRef<str>) {
        self.add(Severity::Note, subject.to_string(), text.as_ref());
    }

    /// Adds a failure as one or more problems.
    pub fn failure(&mut self, subject: impl ToString, failure: impl Into<Failure>) {
        let texts = match failure.into() {
            Failure::Refused(problems) => problems,
            Failure::Halted(mut halt) => {
                if let Some(settings) = &self.settings {
                    Fixer { settings, captured: &self.captured, is_held: false }.add_fix(&mut halt);
                }
                vec![halt.record().sentence("it would halt")]
            }
            failure => vec![failure.to_string()],
        };
        texts.into_iter().for_each(|text| self.problem(subject.to_string(), text));
    }

    /// Returns the value of a step that succeeded. A failure is added instead, and the check goes on.
    pub fn ok_or_report<T>(
        &mut self,
        subject: impl ToString,
        outcome: Result<T, impl Into<Failure>>,
    ) -> Option<T> {
        outcome.map_err(|failure| self.failure(subject, failure)).ok()
    }

    fn add(&mut self, severity: Severity, subject: String, text: &str) {
        let text = text.strip_prefix(&format!("{subject}: ")).unwrap_or(text);
        let (message, fix) =
            text.split_once(". Fix: ").map_or((text, None), |(message, fix)| (message, Some(fix)));
        let finding =
            Finding { severity, subject, message: message.into(), fix: fix.map(String::from) };
        if !self.all.contains(&finding) {
            self.all.push(finding);
        }
    }

    /// Prints the report. Fails if it has a problem, or with `is_strict` a warning.
    pub fn print(mut self, is_json: bool, is_strict: bool) -> Result<(), Failure> {
        self.all.sort_by_key(|finding| finding.severity);
        let count =
            |severity| self.all.iter().filter(|finding| finding.severity == severity).count();
        let (problems, warnings) = (count(Severity::Problem), count(Severity::Warning));
        let is_ok = problems == 0 && (warnings == 0 || !is_strict);
        if is_json {
            print(format_args!("{:#}", json!({"ok": is_ok, "findings": self.all})))?;
        } else {
            for Finding { severity, subject, message, fix } in &self.all {
                print(printable::line(format_args!(
                    "{:<8} {subject}: {message}",
                    severity.name()
                )))?;
                if let Some(fix) = fix {
                    print(format_args!("    fix: {}", printable::line(fix)))?;
                }
            }
            if problems == 0 {
                print("No problems found.")?;
            }
        }
        match is_ok {
            true => Ok(()),
            false => Err(Failure::refused(format!(
                "the check failed. Problems: {problems}. Warnings: {warnings}"
            ))),
        }
    }
}
