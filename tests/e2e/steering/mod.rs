//! Seeing and steering a connector's tables: the routes, the commands that call them, and the status page.

mod commands;
mod openapi;
mod page;
mod routes;

use std::process::Command;

use rowcast_tests::run::{Run, Running};
use rowcast_tests::{http, secret, wait};
use serde_json::Value;

use crate::monitoring::listening;
use crate::scenario::Scenario;

/// The listener of a process, as a client of one connector's routes sees it.
struct Api<'a> {
    s: &'a Scenario,
    url: &'a str,
}

/// Starts `rowcast run` with a listener, and returns the listener's URL too.
fn served(s: Scenario) -> (Scenario, String, Running) {
    let (s, url) = listening(s);
    let running = s.connector.stream();
    (s, url, running)
}

impl<'a> Api<'a> {
    fn new(s: &'a Scenario, url: &'a str) -> Self {
        Self { s, url }
    }

    /// `path` follows the connector's own, and `$db` in it is the database.
    #[track_caller]
    fn send(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let path = path.replace("$db", &self.s.db);
        let url = format!("{}/connectors/{}/{path}", self.url, self.s.connector.name);
        let body = (!body.is_null()).then(|| body.to_string().replace("$db", &self.s.db));
        let (status, text) = http::send_with(method, &url, &[], body).unwrap();
        assert_eq!(secret::find_leak(&text), None, "a value is in the reply to {path}");
        (status, serde_json::from_str(&text).unwrap_or_default())
    }

    #[track_caller]
    fn expect(&self, status: u16, method: &str, path: &str, body: Value) -> Value {
        let reply = self.send(method, path, body);
        assert_eq!(reply.0, status, "{method} {path}: {}", reply.1);
        reply.1
    }

    #[track_caller]
    fn act(&self, table: &str, action: &str) {
        self.expect(202, "POST", &format!("tables/$db.{table}/{action}"), Value::Null);
    }

    /// Waits until the table's entry is as wanted, and returns it.
    #[track_caller]
    fn until(&self, table: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut last = Value::Null;
        let outcome = wait::poll(table, wait::TIMEOUT, || {
            let list = self.expect(200, "GET", "tables", Value::Null);
            let mut entries = list["tables"].as_array().unwrap().iter();
            last = entries
                .find(|it| it["table"] == self.s.qualified(table))
                .cloned()
                .unwrap_or_default();
            Ok((!last.is_null() && is_wanted(&last)).then_some(()))
        });
        assert!(outcome.is_ok(), "{table} has stayed {last:#}");
        last
    }

    /// `rowcast SUBCOMMAND URL NAME ARGUMENTS`.
    #[track_caller]
    fn cli(&self, subcommand: &str, arguments: &[&str]) -> Run {
        let mut command = Command::new(&self.s.connector.binary);
        command.args(subcommand.split(' ')).args([self.url, &self.s.connector.name]);
        let arguments = arguments.iter().map(|it| it.replace("$db", &self.s.db));
        Running::spawn(command.args(arguments)).finish()
    }
}
