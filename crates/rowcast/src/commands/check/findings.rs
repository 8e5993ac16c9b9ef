//! What `check` has found, and how that is printed.

use serde::Serialize;
use serde_json::json;

use crate::commands::print;
use crate::failure::Failure;
use crate::printable;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It would stop rowcast, or move rows to other keys or partitions.
    Problem,
    Warning,
    Note,
}

#[derive(PartialEq, Serialize)]
struct Finding {
    severity: Severity,
    /// A server, a table, a topic or `settings`.
    subject: String,
    message: String,
    fix: Option<String>,
}

#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// `text` may end in `. Fix: ` and the fix, as every refusal does.
    pub fn add(&mut self, severity: Severity, subject: impl ToString, text: impl AsRef<str>) {
        let (subject, text) = (subject.to_string(), text.as_ref());
        let text = text.strip_prefix(&format!("{subject}: ")).unwrap_or(text);
        let (message, fix) =
            text.split_once(". Fix: ").map_or((text, None), |(message, fix)| (message, Some(fix)));
        let finding =
            Finding { severity, subject, message: message.into(), fix: fix.map(String::from) };
        if !self.0.contains(&finding) {
            self.0.push(finding);
        }
    }

    /// Any failure is a problem, and the check goes on.
    pub fn attempt<T>(
        &mut self,
        subject: impl ToString,
        outcome: Result<T, impl Into<Failure>>,
    ) -> Option<T> {
        let texts = match outcome.map_err(Into::into) {
            Ok(value) => return Some(value),
            Err(Failure::Refused(problems)) => problems,
            Err(Failure::Halted(halt)) => {
                let column = halt
                    .column
                    .as_ref()
                    .map(|it| format!(" at the column {it}"))
                    .unwrap_or_default();
                vec![format!(
                    "it would halt with {}{column}: {}. Fix: {}",
                    halt.code.name(),
                    halt.cause,
                    halt.code.way_on()
                )]
            }
            Err(failure) => vec![failure.to_string()],
        };
        texts.into_iter().for_each(|text| self.add(Severity::Problem, subject.to_string(), text));
        None
    }

    /// Fails if there is a problem, or a warning when it `is_strict`.
    pub fn report(mut self, is_json: bool, is_strict: bool) -> Result<(), Failure> {
        self.0.sort_by_key(|finding| finding.severity);
        let count = |severity| self.0.iter().filter(|finding| finding.severity == severity).count();
        let (problems, warnings) = (count(Severity::Problem), count(Severity::Warning));
        let is_ok = problems == 0 && (warnings == 0 || !is_strict);
        if is_json {
            print(format_args!("{:#}", json!({"ok": is_ok, "findings": self.0})))?;
        } else {
            for Finding { severity, subject, message, fix } in &self.0 {
                let word = json!(severity);
                let word = word.as_str().unwrap_or_default();
                print(printable::line(format_args!("{word:<8} {subject}: {message}")))?;
                fix.iter()
                    .try_for_each(|fix| print(format_args!("    fix: {}", printable::line(fix))))?;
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
