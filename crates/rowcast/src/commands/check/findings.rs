//! What `check` has found, and how that is printed.

use std::sync::Arc;

use rowcast_casting::TableName;
use rowcast_engine::failure::Failure;
use rowcast_engine::fixes::Fixer;
use rowcast_engine::halt::Halt;
use rowcast_engine::printable;
use rowcast_engine::settings::EngineSettings;
use rowcast_settings::Config;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::commands::output::print;

// The subjects of findings that are not about one table, topic or setting.
pub const MYSQL: &str = "MySQL";
pub const KAFKA: &str = "Kafka";
pub const REGISTRY: &str = "the registry";
pub const SETTINGS: &str = "settings";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Problem,
    Warning,
    Note,
}

/// One entry of the report. The fields are those of `check --json`.
#[derive(PartialEq, Serialize, Deserialize)]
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
#[derive(Default, Deserialize)]
pub struct Findings {
    #[serde(rename = "findings")]
    all: Vec<Finding>,
    /// What the fix of a halt is worked out from, once the settings have been read.
    #[serde(skip)]
    settings: Option<Arc<EngineSettings>>,
    #[serde(skip)]
    pub captured: Vec<TableName>,
    /// The halts behind the findings, each with its fix, from which `init` chooses settings.
    #[serde(skip)]
    pub halts: Vec<Halt>,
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
                vec![self.halts.push_mut(*halt).record().sentence("it would halt")]
            }
            failure => vec![failure.to_string()],
        };
        texts.into_iter().for_each(|text| self.problem(subject.to_string(), text));
    }

    pub fn add_all(&mut self, later: Self) {
        self.all.extend(later.all);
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

    fn count(&self, severity: Severity) -> usize {
        self.all.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn has_problems(&self) -> bool {
        self.count(Severity::Problem) > 0
    }

    /// With `is_strict`, a warning fails the check too.
    fn is_ok(&self, is_strict: bool) -> bool {
        !self.has_problems() && (!is_strict || self.count(Severity::Warning) == 0)
    }

    fn by_severity(&self) -> Vec<&Finding> {
        let mut sorted = Vec::from_iter(&self.all);
        sorted.sort_by_key(|finding| finding.severity);
        sorted
    }

    pub fn to_json(&self, is_strict: bool) -> Json {
        json!({"ok": self.is_ok(is_strict), "findings": self.by_severity()})
    }

    /// A line for each finding, and another for its fix.
    pub fn lines(&self) -> Vec<String> {
        let lines = |Finding { severity, subject, message, fix }: &Finding| {
            let first = format!("{:<8} {subject}: {message}", severity.name());
            [first].into_iter().chain(fix.as_ref().map(|fix| format!("    fix: {fix}")))
        };
        self.by_severity().into_iter().flat_map(lines).map(printable::line).collect()
    }

    /// Prints the report, and fails unless the check is passed.
    pub fn print(&self, is_json: bool, is_strict: bool) -> Result<(), Failure> {
        let (problems, warnings) = (self.count(Severity::Problem), self.count(Severity::Warning));
        if is_json {
            print(format_args!("{:#}", self.to_json(is_strict)))?;
        } else {
            self.lines().iter().try_for_each(print)?;
            if problems == 0 {
                print("No problems found.")?;
            }
        }
        match self.is_ok(is_strict) {
            true => Ok(()),
            false => Err(Failure::refused(format!(
                "the check failed. Problems: {problems}. Warnings: {warnings}"
            ))),
        }
    }
}
