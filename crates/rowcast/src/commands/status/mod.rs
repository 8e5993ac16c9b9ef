//! `rowcast status`.

mod table;

use std::env;
use std::path::Path;
use std::time::Duration;

use rowcast_sink::Tls;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::print;
use crate::config::{Config, WorkerConfig};
use crate::failure::Failure;
use crate::http::STATUS_PATH;
use crate::printable;
use crate::vitals::{Probe, Report, State};

/// Returns the exit status that `run` would have for the worst of the connectors.
pub fn run(target: Option<&str>, worker: Option<&Path>, is_json: bool) -> Result<u8, Failure> {
    let reports = match target {
        Some(file) if !file.contains("://") => {
            let config = Config::load(file.as_ref(), worker)?;
            vec![Probe::take(&config)?.report(&config.name)]
        }
        url => ask(url, worker.map(WorkerConfig::load).transpose()?)?,
    };
    let status = |report: &Report| match report.state {
        State::Halted => 3,
        State::Failed => 2,
        _ => 0,
    };
    let printed = match is_json {
        true => print(format_args!("{:#}", json!({"connectors": reports}))),
        false => print(table::render(&Vec::from_iter(reports.iter().map(for_terminal)))),
    };
    match printed {
        // A reader that has gone, such as `head`, does not make a halted connector well.
        Ok(()) | Err(Failure::Stopped) => Ok(reports.iter().map(status).max().unwrap_or(0)),
        Err(failure) => Err(failure),
    }
}

/// The report with each of its texts as one line, but for the cause, whose line breaks are its own.
fn for_terminal(report: &Report) -> Report {
    fn escape(json: &mut Json) {
        match json {
            Json::String(text) => *text = printable::line(&text),
            Json::Array(items) => items.iter_mut().for_each(escape),
            Json::Object(members) => {
                members.values_mut().for_each(escape);
                let escaped = std::mem::take(members).into_iter();
                members.extend(escaped.map(|(name, value)| (printable::line(name), value)));
            }
            _ => {}
        }
    }
    let mut json = json!(report);
    escape(&mut json);
    let escaped = serde_json::from_value(json).unwrap_or_else(|_| report.clone());
    Report { cause: report.cause.clone(), ..escaped }
}

/// From a process's listener.
fn ask(url: Option<&str>, worker: Option<WorkerConfig>) -> Result<Vec<Report>, Failure> {
    #[derive(Deserialize)]
    struct Body {
        connectors: Vec<Report>,
    }
    let listeners = worker.map(|worker| worker.listeners).unwrap_or_default();
    let url = url.map(String::from).or(listeners.all.first().map(|listener| listener.url()));
    let url = url.as_deref().unwrap_or("http://127.0.0.1:8083").trim_end_matches('/');
    let shown = url.rsplit_once('@').map_or(url, |(_, place)| place);
    let refused =
        |cause: String| Failure::refused(format!("cannot get the status from {shown}: {cause}"));

    let mut request =
        Tls::default().agent(Duration::from_secs(5), false).get(format!("{url}{STATUS_PATH}"));
    let token = env::var("ROWCAST_TOKEN").ok().map(|token| ("Bearer", token));
    if let Some((scheme, secret)) = token.as_ref().or(listeners.credentials.first()) {
        request = request.header("authorization", format!("{scheme} {secret}"));
    }
    let mut reply = request.call().map_err(|error| match error {
        // Its own message has the URL, with any password.
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
            refused("the URL or the token is malformed".into())
        }
        error => {
            refused(format!("{error}. Fix: give the URL of its listener, or the connector's file"))
        }
    })?;
    match reply.status().as_u16() {
        200 => {}
        401 => return Err(refused("it needs credentials. Fix: give --worker FILE, ROWCAST_TOKEN, or USER:PASSWORD@ in the URL".into())),
        status => return Err(refused(format!("it answers {status}"))),
    }
    let body: Body =
        reply.body_mut().read_json().map_err(|_| refused("it is not rowcast's".into()))?;
    Ok(body.connectors)
}
