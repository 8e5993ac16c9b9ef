//! How a command reaches its connector: with the connector's file, or through a process that runs it.

use std::ffi::OsString;

use rowcast_engine::failure::Failure;
use rowcast_settings::Config;

use crate::cli::ConnectorArgs;
use crate::client::{CONNECTORS, Client, Remote};

/// The flags whose value may look like a listener's URL.
const FLAGS_WITH_TEXT: [&str; 4] = ["--registry", "--where", "--key", "--set"];

pub enum Access {
    File(Box<Config>),
    Remote(Remote),
}

impl Access {
    pub fn of(args: &ConnectorArgs) -> Result<Self, Failure> {
        let Some(url) = url_of(args) else { return Ok(Self::File(load(args, "")?.into())) };
        match Client::new(Some(url), args.worker.as_deref())? {
            (client, Some(connector)) => Ok(Self::Remote(Remote { client, connector })),
            _ => Err(Failure::refused("the connector's name must come right after the URL")),
        }
    }
}

pub fn url_of(args: &ConnectorArgs) -> Option<&str> {
    args.file.to_str().filter(|text| is_url(text))
}

/// Reads the connector's file, for the `work` that no listener does.
pub fn load(args: &ConnectorArgs, work: &str) -> Result<Config, Failure> {
    match url_of(args) {
        Some(_) => Err(needs_file(work)),
        None => Config::load(&args.file, args.worker.as_deref()),
    }
}

pub fn needs_file(work: &str) -> Failure {
    Failure::refused(format!(
        "{work} needs the connector's file, and cannot go through a listener. Fix: give the file in place of the URL and the name"
    ))
}

pub fn is_url(text: &str) -> bool {
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

/// Joins a listener's URL and the connector's name after it into one argument, `URL/connectors/NAME`.
/// That then takes the place of a file, and the other arguments keep theirs.
pub fn join_url_and_name(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let joined = arguments.windows(3).enumerate().find_map(|(index, words)| {
        let [before, url, name] = words else { return None };
        let (url, name) = (url.to_str()?, name.to_str()?);
        let is_listener = is_url(url) && !FLAGS_WITH_TEXT.iter().any(|flag| before == flag);
        (is_listener && !url.contains(CONNECTORS) && !name.starts_with('-'))
            .then(|| (index + 1, format!("{}{CONNECTORS}{name}", url.trim_end_matches('/'))))
    });
    if let Some((index, url)) = joined {
        arguments.splice(index..index + 2, [url.into()]);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listeners_url_takes_the_next_word() {
        for (given, expected) in [
            ("r resync --wait http://w/ shop d.t", "r resync --wait http://w/connectors/shop d.t"),
            ("r status http://w shop", "r status http://w/connectors/shop"),
            ("r resync http://w/connectors/shop d.t", ""),
            ("r status http://w --json", ""),
            ("r init --registry http://r mysql://u@h/d", ""),
            ("r resync shop.json d.t", ""),
        ] {
            let joined = join_url_and_name(given.split(' ').map(OsString::from).collect());
            let expected = if expected.is_empty() { given } else { expected };
            assert_eq!(joined.join(" ".as_ref()), expected);
        }
    }
}
