//! One script of REST calls, against Kafka Connect and against a worker. It leaves out the loggers,
//! which this Connect lacks for want of log4j.

use std::collections::BTreeSet;

use rowcast_tests::connector::Settings;
use rowcast_tests::names::unique_name;
use rowcast_tests::run::Running;
use rowcast_tests::servers::connect::CLASS;
use rowcast_tests::worker::Worker;
use rowcast_tests::{http, wait};
use serde_json::{Value, json};

use super::{CONNECT, KAFKA, scenario};
use crate::scenario::Scenario;

struct Client<'a> {
    url: &'a str,
    name: &'a str,
    /// Each call, with its reply's status and shape.
    transcript: Vec<String>,
}

/// Each path to a value with its type. The keys of settings and offsets are each product's own.
fn shape(path: &str, value: &Value, into: &mut BTreeSet<String>) {
    let is_own = [
        "config",
        "offset",
        "value.value",
        "default_value",
        "group",
        "dependents",
        "recommended_values",
        "errors",
    ];
    match value {
        // Earlier releases of Connect had `order`. Debezium gives a few of its settings no value.
        // Only rowcast has a version of its own beside the API's.
        _ if path == ".rowcast_version" => {}
        _ if path.ends_with(".order") || path == ".configs[].value" && value.is_null() => {}
        _ if is_own.iter().any(|name| path.ends_with(&format!(".{name}"))) => {
            _ = into.insert(path.into())
        }
        Value::Object(members) => {
            members.iter().for_each(|(name, it)| shape(&format!("{path}.{name}"), it, into))
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|it| shape(&format!("{path}[]"), it, into))
        }
        Value::String(text) if path.ends_with("state") || path == ".type" => {
            _ = into.insert(format!("{path}={text}"))
        }
        Value::String(_) => _ = into.insert(format!("{path}: text")),
        Value::Number(_) if !path.ends_with("error_code") => {
            _ = into.insert(format!("{path}: number"))
        }
        Value::Bool(_) => _ = into.insert(format!("{path}: boolean")),
        other => _ = into.insert(format!("{path}={other}")),
    }
}

impl Client<'_> {
    fn send(&self, call: &str, body: Option<String>) -> (u16, Value) {
        let (method, path) = call.split_once(' ').unwrap();
        let url =
            format!("{}{}", self.url, path.replace("/C", &format!("/connectors/{}", self.name)));
        let mut reply = Default::default();
        // The other tests' connectors make Connect rebalance.
        wait::until(call, || {
            reply = http::send_with(method, &url, &[], body.clone()).unwrap();
            !reply.1.to_lowercase().contains("rebalanc") && !reply.1.contains("stale configuration")
        });
        (reply.0, serde_json::from_str(&reply.1).unwrap_or_default())
    }

    /// Notes the shape of the part of the reply that `pointer` leads to.
    fn call_for(&mut self, call: &str, body: Option<String>, pointer: &str) -> Value {
        let ((mut status, mut reply), mut paths) = (self.send(call, body), BTreeSet::new());
        // The one difference: for some bad bodies, Connect lets an exception of Java's out as a 500.
        let exceptions = ["Cannot invoke", "Cannot construct", "Unexpected end-of-input"];
        if status == 500
            && exceptions.iter().any(|it| reply["message"].as_str().unwrap().starts_with(it))
        {
            (status, reply["error_code"]) = (400, 400.into());
        }
        shape("", reply.pointer(pointer).unwrap_or(&reply), &mut paths);
        self.transcript.push(format!("{call}: {status} {paths:?}"));
        reply
    }

    fn call(&mut self, call: &str, body: Value) -> Value {
        self.call_for(
            call,
            Some(body).filter(|body| !body.is_null()).map(|body| body.to_string()),
            "",
        )
    }

    fn calls(&mut self, calls: &[&str]) {
        calls.iter().for_each(|call| drop(self.call(call, Value::Null)));
    }

    fn await_state(&mut self, state: &str) {
        wait::until(state, || {
            let status = self.send("GET /C/status", None).1;
            let task = &status["tasks"][0]["state"];
            status["connector"]["state"] == state
                && (*task == state || state == "STOPPED" && task.is_null())
        });
    }

    fn await_text(&self, call: &str, text: &str, mut prompt: impl FnMut()) {
        wait::until(call, || {
            prompt();
            self.send(call, None).1.to_string().contains(text)
        });
    }
}

fn script(url: &str, name: &str, s: &mut Scenario, settings: &Settings) -> Vec<String> {
    let mut client = Client { url, name, transcript: Vec::new() };
    let with = |key: &str, value: &str| {
        let mut changed = json!(settings);
        changed[key] = value.into();
        changed
    };
    let (config, named) = (json!(settings), format!("/{name}"));
    client.calls(&[
        "GET /",
        "GET /health",
        "GET /absent",
        "DELETE /connectors",
        "GET /connector-plugins",
    ]);
    let about_one =
        ["GET /C", "GET /C/status", "GET /C/tasks", "GET /C/tasks/0/status", "GET /C/offsets"];
    client.calls(&about_one);
    client.calls(&[
        "GET /C/config",
        "PUT /C/pause",
        "PUT /C/stop",
        "POST /C/restart",
        "DELETE /C",
        "GET /C/topics",
    ]);
    client.call("PATCH /C/config", json!({"a": "b"}));

    let validate = format!("PUT /connector-plugins/{CLASS}/config/validate");
    client.calls(&[
        &format!("GET /connector-plugins/{CLASS}/config"),
        "GET /connector-plugins/absent/config",
    ]);
    assert_eq!(client.call(&validate, with("name", name))["error_count"], 0);
    let mut bad = with("database.port", "none");
    bad["name"] = name.into();
    let verdict = client.call(&validate, bad);
    let port = verdict["configs"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["value"]["name"] == "database.port");
    assert_ne!(port.unwrap()["value"]["errors"], json!([]));
    client.call(&validate, with("connector.class", "another"));

    client.call_for("POST /connectors", Some("{".into()), "");
    for config in [
        with("name", "another"),
        with("database.port", "none"),
        with("tasks.max", "0"),
        with("connector.class", "absent"),
        with("database.hostname", ""),
        with("database.password", "wrong"),
    ] {
        client.call("POST /connectors", json!({"name": name, "config": config}));
    }
    client.call(
        "POST /connectors",
        json!({"name": name, "config": config, "initial_state": "ASLEEP"}),
    );
    client.call(
        "POST /connectors",
        json!({"name": name, "config": config, "initial_state": "STOPPED"}),
    );
    client.call("POST /connectors", json!({"name": name, "config": config}));
    client.await_state("STOPPED");
    client.calls(&about_one);
    client.calls(&["PUT /C/resume"]);
    client.await_state("RUNNING");
    client.await_text("GET /C/topics", ".t\"", || s.sql("INSERT INTO t VALUES ()"));
    client.await_text("GET /C/offsets", "gtids", || s.sql("INSERT INTO t VALUES ()"));
    client.calls(&about_one);
    client.calls(&[
        "GET /connectors",
        "GET /C/topics",
        "PUT /C/topics/reset",
        "GET /C/tasks/1/status",
    ]);
    client.call_for("GET /connectors?expand=status&expand=info", None, &named);
    client.call_for("GET /C/config", None, "/name");

    client.calls(&[
        "DELETE /C/offsets",
        "POST /C/tasks/1/restart",
        "POST /C/restart?onlyFailed=true",
    ]);
    for call in ["POST /C/restart", "POST /C/restart?includeTasks=true", "POST /C/tasks/0/restart"]
    {
        client.calls(&[call]);
        client.await_state("RUNNING");
    }
    client.call("PUT /C/config", with("name", "another"));
    client.call("PUT /C/config", with("tombstones.on.delete", "false"));
    let patched = client
        .call("PATCH /C/config", json!({"tombstones.on.delete": null, "include.query": "false"}));
    assert!(
        patched["config"]["tombstones.on.delete"].is_null()
            && patched["config"]["include.query"] == "false"
    );
    client.calls(&["PUT /C/pause"]);
    client.await_state("PAUSED");
    client.calls(&["GET /C/status", "PUT /C/stop"]);
    client.await_state("STOPPED");
    let offsets = client.call("GET /C/offsets", Value::Null);
    client.call("PATCH /C/offsets", json!({"offsets": []}));
    client.call("PATCH /C/offsets", offsets);
    client.calls(&["DELETE /C/offsets", "GET /C/offsets", "DELETE /C", "GET /C"]);
    client.call_for("PUT /C/config", Some(config.to_string()), "/name");
    client.calls(&["DELETE /C"]);

    client.transcript
}

#[test]
fn connect_and_a_worker_answer_one_script_alike() {
    let mut s = scenario(&[]);
    s.sql("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)");
    let (name, mut settings) = (s.connector.name.clone(), s.connector.settings.clone());
    settings.insert("schema.history.internal.kafka.bootstrap.servers".into(), KAFKA.address());
    settings.insert("schema.history.internal.kafka.topic".into(), format!("{name}-history"));
    settings.insert("database.server.id".into(), "7".into());
    let theirs = script(&CONNECT.url, &name, &mut s, &settings);
    let worker = Worker::start(&s.connector, &unique_name("g"), "");
    let ours = script(&worker.url, &name, &mut s, &settings);
    let differences = theirs.iter().zip(&ours).filter(|(theirs, ours)| theirs != ours);
    let differences: String =
        differences.map(|(theirs, ours)| format!("Connect: {theirs}\nrowcast: {ours}\n")).collect();
    assert!(differences.is_empty() && ours.len() > 60, "{differences}");

    let theirs = std::fs::read_to_string(CONNECT.file()).unwrap();
    for (key, refusal) in
        [("group.id", "another group.id"), ("config.storage.topic", "shared with Kafka Connect")]
    {
        let line = theirs.lines().find(|line| line.starts_with(key)).unwrap();
        let (file, _) = Worker::file(
            &s.connector,
            &unique_name("g"),
            &format!("bootstrap.servers={}\n{line}", KAFKA.address()),
        );
        Running::spawn(&mut s.connector.command("worker", &file, &[]))
            .finish()
            .is_refused(&[refusal]);
    }
}
