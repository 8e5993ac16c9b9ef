//! A `rowcast worker`, and calls to its API. Every reply is searched for the secret.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::connector::Connector;
use crate::run::Running;
use crate::servers::free_port;
use crate::{http, secret, wait};

/// A running worker, and a client of its REST API.
pub struct Worker {
    pub running: Running,
    pub url: String,
    pub file: PathBuf,
    /// The `Authorization` header of each call.
    pub authorization: Option<String>,
}

impl Worker {
    /// Writes a worker's file for the servers of `host`, and returns it with the worker's URL.
    /// `settings` are further lines.
    pub fn file(host: &Connector, group: &str, settings: &str) -> (PathBuf, String) {
        let (servers, url) = (&host.servers, format!("http://127.0.0.1:{}", free_port()));
        let text = format!(
            "bootstrap.servers={}\nschema.registry.url={}\ngroup.id={group}\nlisteners={url}\nrest.advertised.host.name=127.0.0.1\n{settings}\n",
            servers.kafka.address(),
            servers.registry.url()
        );
        (host.write("worker.properties", &text), url)
    }

    #[track_caller]
    pub fn start(host: &Connector, group: &str, settings: &str) -> Self {
        let (file, url) = Self::file(host, group, settings);
        let mut running = Running::spawn(&mut host.command("worker", &file, &[]));
        running.until_it_logs(&["is ready"]);
        Self { running, url, file, authorization: None }
    }

    /// The worker's id, as statuses show it.
    pub fn id(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    /// Returns the status code, and the body as JSON or else as text.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: Option<&Value>) -> (u16, Value) {
        let headers = Vec::from_iter(self.authorization.as_deref().map(|it| ("authorization", it)));
        let url = format!("{}{path}", self.url);
        let (status, text) =
            http::send_with(method, &url, &headers, body.map(Value::to_string)).unwrap();
        assert_eq!(secret::find_leak(&text), None, "a secret is in the reply to {method} {path}");
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }

    #[track_caller]
    pub fn expect(&self, expected: u16, method: &str, path: &str, body: Option<&Value>) -> Value {
        let (status, reply) = self.send(method, path, body);
        assert_eq!(status, expected, "{method} {path}: {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect(200, "GET", path, None)
    }

    #[track_caller]
    pub fn create(&self, connector: &Connector) {
        let body = json!({"name": connector.name, "config": connector.settings});
        self.expect(201, "POST", "/connectors", Some(&body));
    }

    /// Waits until the task has this state, or the connector if it has no task. Returns its status.
    #[track_caller]
    pub fn await_state(&self, name: &str, state: &str) -> Value {
        let mut last = Value::Null;
        let reached = wait::poll(state, wait::TIMEOUT, || {
            let status = self.get(&format!("/connectors/{name}/status"));
            last = status["tasks"].get(0).unwrap_or(&status["connector"]).clone();
            Ok((last["state"] == state).then_some(()))
        });
        assert!(
            reached.is_ok(),
            "{name} is not {state}: {last}\n{}",
            self.running.process.output_tail()
        );
        last
    }
}
