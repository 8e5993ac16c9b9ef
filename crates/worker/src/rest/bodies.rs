//! Reads requests' bodies.

use rowcast_sink::Members;

use super::bad;
use crate::config::json_setting;
use crate::config::secrets::{self, Settings};
use crate::http::Reply;
use crate::worker::roster::Target;

/// Settings as they were sent. A null takes one out.
pub type Given = Vec<(String, Option<String>)>;

pub struct Creation {
    pub name: String,
    pub config: Given,
    pub target: Target,
}

fn members(text: &str) -> Result<Members<'_>, Reply> {
    serde_json::from_str(text).map_err(|error| match error.is_data() {
        true => bad("a JSON object is expected"),
        // A syntax error's message has a place and no text.
        false => bad(format!("the body is not valid JSON: {error}")),
    })
}

pub fn settings(text: &str) -> Result<Given, Reply> {
    let mut given = Given::new();
    for (key, value) in members(text)?.0 {
        let (key, text) = json_setting(key.trim().into(), value.get()).map_err(bad)?;
        given.push((key, Some(text).filter(|_| value.get() != "null")));
    }
    Ok(given)
}

pub fn creation(text: &str) -> Result<Creation, Reply> {
    let (mut name, mut config, mut target) = (None, None, Target::Running);
    for (key, value) in members(text)?.0 {
        let text = || {
            json_setting(key.to_string(), value.get())
                .map(|(_, text)| text.trim().to_owned())
                .map_err(bad)
        };
        match key.trim().to_lowercase().as_str() {
            "name" => name = Some(text()?).filter(|name| !name.is_empty()),
            "config" => config = Some(settings(value.get())?),
            "initial_state" => {
                target = match text()?.to_uppercase().as_str() {
                    "" | "RUNNING" => Target::Running,
                    "PAUSED" => Target::Paused,
                    "STOPPED" => Target::Stopped,
                    _ => return Err(bad("initial_state must be RUNNING, PAUSED or STOPPED")),
                }
            }
            _ => {}
        }
    }
    let (name, config) =
        name.zip(config).ok_or_else(|| bad("the body needs a name and a config"))?;
    Ok(Creation { name, config, target })
}

/// Lays `given` over `base`. What is masked in it is taken from `stored`.
pub fn applied(given: &Given, mut base: Settings, stored: &Settings) -> Result<Settings, Reply> {
    for (key, value) in secrets::unmasked(given.clone(), stored).map_err(bad)? {
        // Another spelling would be a repeated key, and might win.
        base.retain(|known, _| !known.eq_ignore_ascii_case(&key));
        base.extend(value.map(|value| (key, value)));
    }
    Ok(base)
}
