//! `rowcast status`.

mod table;

use std::env;
use std::path::Path;
use std::time::Duration;

use rowcast_sink::Tls;
use serde::Deserialize;
use serde_json::json;

use super::print;
use crate::config::{Config, WorkerConfig};
use crate::failure::Failure;
use crate::http::STATUS_PATH;
use crate::vitals::{Probe, Report};

pub fn run(target: Option<&str>, worker: Option<&Path>, is_json: bool) -> Result<(), Failure> {
    let reports = match target {
        Some(file) if !file.contains("://") => {
            let config = Config::load(file.as_ref(), worker)?;
            vec![Probe::take(&config)?.report(&config.name)]
        }
        url => ask(url, worker.map(WorkerConfig::load).transpose()?)?,
    };
    match is_json {
        true => print(format_args!("{:#}", json!({"connectors": reports}))),
        false => print(table::render(&reports)),
    }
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
