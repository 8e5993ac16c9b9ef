//! Checks a connector's settings before they are stored.

use rowcast_engine::failure::Failure;
use rowcast_engine::printable;
use rowcast_settings::secrets::Settings;

use super::bodies::SettingsUpdate;
use crate::cluster::worker::Worker;
use crate::http::HttpError;

/// Every problem with `settings`, which are what `update` makes of `stored`. Like Debezium, this
/// also tries MySQL's login. The other prerequisites are left to the connector's start.
pub fn problems(
    worker: &Worker,
    update: &SettingsUpdate,
    stored: &Settings,
    settings: &Settings,
) -> Vec<String> {
    // This check comes first, because trying the login would send a stored password to a new place.
    let moved_secrets = worker.config.moved_secrets(update.entries(), stored, settings);
    if !moved_secrets.is_empty() {
        return moved_secrets;
    }
    let config = worker.config.connector(settings);
    let problems = match config.and_then(|config| worker.program.check_settings(&config)) {
        Ok(()) => return Vec::new(),
        Err(Failure::Refused(problems)) => problems,
        Err(failure) => vec![failure.to_string()],
    };
    // A problem may quote a setting, and must not show the value of a placeholder in it.
    let placeholders = worker.config.resolved(settings);
    problems.iter().map(|problem| placeholders.undo(problem)).collect()
}

/// Fails with all of the [`problems`], in Connect's words.
pub fn require_valid(
    worker: &Worker,
    update: &SettingsUpdate,
    stored: &Settings,
    settings: &Settings,
) -> Result<(), HttpError> {
    let problems = problems(worker, update, stored, settings);
    if problems.is_empty() {
        return Ok(());
    }
    Err(HttpError::bad_request(format!(
        "Connector configuration is invalid and contains the following {} error(s):\n{}",
        problems.len(),
        Vec::from_iter(problems.iter().map(printable::line)).join("\n")
    )))
}
