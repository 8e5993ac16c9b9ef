//! Parses the JSON bodies of requests.

use rowcast_records::decode::Members;
use rowcast_settings::file::json_setting;
use rowcast_settings::secrets::{self, Settings};
use serde_json::value::RawValue;

use crate::cluster::config_store::TargetState;
use crate::http::HttpError;

/// Settings as a request gives them, in its order. A JSON null is `None`, and removes the setting.
/// They hold secrets, so there is no `Debug`.
pub struct SettingsUpdate(Vec<(String, Option<String>)>);

/// The body of `POST /connectors`.
pub struct CreateRequest {
    pub name: String,
    pub config: SettingsUpdate,
    pub initial_state: TargetState,
}

impl SettingsUpdate {
    pub fn parse(json: &str) -> Result<Self, HttpError> {
        let mut entries = Vec::new();
        for (key, value) in parse_object(json)?.0 {
            let text = scalar_text(key.trim(), value)?;
            entries.push((key.trim().into(), (value.get() != "null").then_some(text)));
        }
        Ok(Self(entries))
    }

    pub fn entries(&self) -> &[(String, Option<String>)] {
        &self.0
    }

    /// The last value that is given for the setting, whose name may be in upper or lower case.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
        value.as_deref()
    }

    /// Applies the update to `base`. A masked secret in the update takes its value from `stored`.
    pub fn apply(&self, mut base: Settings, stored: &Settings) -> Result<Settings, HttpError> {
        let entries = secrets::unmasked(self.0.clone(), stored)
            .map_err(|error| HttpError::bad_request(error.to_string()))?;
        for (key, value) in entries {
            // The same key in another case would be a duplicate, and might override this one.
            base.retain(|known, _| !known.eq_ignore_ascii_case(&key));
            base.extend(value.map(|value| (key, value)));
        }
        Ok(base)
    }
}

impl CreateRequest {
    pub fn parse(json: &str) -> Result<Self, HttpError> {
        let (mut name, mut config, mut initial_state) = (None, None, TargetState::Running);
        for (key, value) in parse_object(json)?.0 {
            match key.trim().to_lowercase().as_str() {
                "name" => name = Some(scalar_text(&key, value)?.trim().to_owned()),
                "config" => config = Some(SettingsUpdate::parse(value.get())?),
                "initial_state" => initial_state = parse_state(&scalar_text(&key, value)?)?,
                _ => {}
            }
        }
        match (name, config) {
            (Some(name), Some(config)) if !name.is_empty() => {
                Ok(Self { name, config, initial_state })
            }
            _ => Err(HttpError::bad_request("the body needs a name and a config")),
        }
    }
}

/// The error for a body that is not JSON. A syntax error's message gives a line and a column, and
/// quotes nothing.
pub fn invalid_json(error: serde_json::Error) -> HttpError {
    HttpError::bad_request(format!("the body is not valid JSON: {error}"))
}

fn parse_object(json: &str) -> Result<Members<'_>, HttpError> {
    serde_json::from_str(json).map_err(|error| {
        // The parser's message about a wrong type would quote the value, which may be a secret.
        if error.is_data() {
            HttpError::bad_request("a JSON object is expected")
        } else {
            invalid_json(error)
        }
    })
}

/// A member's value as the text of a setting, by the same rules as in a connector's file.
fn scalar_text(key: &str, value: &RawValue) -> Result<String, HttpError> {
    let (_, text) = json_setting(key.into(), value.get())
        .map_err(|error| HttpError::bad_request(error.to_string()))?;
    Ok(text)
}

fn parse_state(text: &str) -> Result<TargetState, HttpError> {
    match text.trim().to_uppercase().as_str() {
        "" | "RUNNING" => Ok(TargetState::Running),
        "PAUSED" => Ok(TargetState::Paused),
        "STOPPED" => Ok(TargetState::Stopped),
        _ => Err(HttpError::bad_request("initial_state must be RUNNING, PAUSED or STOPPED")),
    }
}
