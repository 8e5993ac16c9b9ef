//! `rowcast status`.

mod table;

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use rowcast_decoder::GtidSet;
use rowcast_sink::Tls;
use rowcast_source::Mysql;
use serde::Deserialize;
use serde_json::json;

use super::{connect_kafka, print};
use crate::config::{Config, WorkerConfig};
use crate::failure::Failure;
use crate::http::STATUS_PATH;
use crate::vitals::{self, Reached, Report, State, Tables};

/// A running connector moves its checkpoint within this, even past changes that it does not capture.
const COMMIT_WAIT: Duration = Duration::from_millis(1500);

pub fn run(target: Option<&str>, worker: Option<&Path>, is_json: bool) -> Result<(), Failure> {
    let reports = match target {
        Some(file) if !file.contains("://") => {
            vec![look_up(&Config::load(file.as_ref(), worker)?)?]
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

/// From Kafka and MySQL, which works wherever the connector runs, and when it does not.
fn look_up(config: &Config) -> Result<Report, Failure> {
    let (cluster, reader) = connect_kafka(config)?;
    let (asked, start) = (vitals::now_micros(), Instant::now());
    let server = Mysql::connect(&config.mysql)
        .and_then(|mut it| Ok((it.state()?.executed, it.retention()?.length)));
    let (executed, retention) = server.inspect_err(|error| tracing::warn!("{error}")).ok().unzip();
    let is_running = config.store.seems_to_run(&cluster)?;
    let (stored, reached) = loop {
        let (stored, _) = config.store.load(&cluster, &reader)?;
        let done = stored.checkpoint.as_ref().and_then(|it| it.gtid_set.parse::<GtidSet>().ok());
        if done.zip(executed.as_ref()).is_some_and(|(done, executed)| done.contains_all(executed)) {
            break (stored, Some(Reached { micros: asked, quiet_for: Duration::MAX }));
        }
        if !is_running || start.elapsed() > COMMIT_WAIT {
            let last = stored
                .checkpoint
                .as_ref()
                .and_then(|it| it.last.as_ref())
                .map(|it| it.commit_micros);
            break (stored, last.map(Reached::commit));
        }
        thread::sleep(COMMIT_WAIT / 5);
    };
    let state = match stored.halt {
        Some(_) => State::Halted,
        None if is_running => State::Running,
        None => State::Stopped,
    };
    let (name, halt) = (config.name.clone(), stored.halt.map(|halt| halt.code));
    let report = Report {
        name,
        state,
        halt,
        tables: Tables::of(stored.tables.iter(), 0),
        ..Report::default()
    };
    Ok(report.with_lag(reached, retention.flatten()))
}
