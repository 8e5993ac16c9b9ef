//! Brings connectors and a worker into each state that they store, and writes their topics to a file.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::Message;
use rowcast_tests::connector::Connector;
use rowcast_tests::proxy::{Event, Proxy};
use rowcast_tests::servers::Servers;
use rowcast_tests::sql::Session;
use rowcast_tests::stored_state::{self, MYSQL_PORT, StateTopic};
use rowcast_tests::topics::Topics;
use rowcast_tests::worker::Worker;
use serde_json::json;

const STATE_PREFIX: &str = "_rowcast.";

pub fn record(release: &str, start_servers: impl FnOnce() -> Result<Servers>) -> Result<()> {
    ensure!(!stored_state::path(release).exists(), "{release} is recorded already");
    let servers = start_servers()?;
    let mut session = servers.mysql.session();
    session.run(
        "CREATE DATABASE shop; USE shop; SET sql_mode = '', cte_max_recursion_depth = 10000;
         CREATE TABLE orders (id INT PRIMARY KEY, code VARBINARY(4), note TEXT, due DATE);
         CREATE TABLE log (line TEXT); CREATE TABLE large (id INT PRIMARY KEY, body TEXT);
         INSERT INTO orders (id) VALUES (1), (2); INSERT INTO log VALUES ('first')",
    );
    let connector = |name: &str| Connector::new(&servers, name, "shop");
    leave_reset(&connector("reset"));
    leave_split(&connector("split"), &mut session);
    leave_halted(&connector("halted"), &mut session);
    run_worker(&connector("host"));

    let kafka = Topics::new(&servers.kafka);
    let topics = kafka.starting_with(STATE_PREFIX).into_iter();
    let topics = topics.map(|topic| read(&kafka, &topic, servers.mysql.port));
    stored_state::write(release, &Vec::from_iter(topics.filter(|it| !it.records.is_empty())))
}

/// A connector that has served one signal, and whose checkpoint was then reset.
fn leave_reset(connector: &Connector) {
    connector.catch_up();
    connector.cli("snapshot", &["shop.orders"]).succeeds();
    connector.catch_up();
    connector.cli("offsets reset", &["--yes"]).succeeds();
}

/// A connector that was killed within a transaction of which it had committed a part.
fn leave_split(connector: &Connector, session: &mut Session) {
    connector.catch_up();
    session.run(
        "INSERT INTO large WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)
         SELECT i, REPEAT('x', 10000) FROM n",
    );
    let slow_server = Proxy::start(connector.servers.mysql.port, |event: Event| {
        thread::sleep(Duration::from_millis(5));
        vec![event]
    });
    let slowed = connector.with(&[
        ("database.port", &slow_server.port.to_string()),
        ("database.ssl.mode", "disabled"),
        ("producer.override.transaction.timeout.ms", "10000"),
    ]);
    let mut running = slowed.stream();
    running.until("a part of the rows", |_| !connector.records("split.shop.large").is_empty());
    running.stop_with("KILL");
    // Stops at once, but first ends the Kafka transaction that the killed process left open.
    slowed.stream().stop_with("TERM").succeeds();
}

/// A connector with a flagged table, a resync under way, a halt, and a signal that waits.
fn leave_halted(connector: &Connector, session: &mut Session) {
    let connector = connector.with(&[
        ("column.exclude.list", r"shop\.orders\.note"),
        ("binary.handling.mode", "hex"),
        ("snapshot.max.rows.per.second", "20"),
        ("incremental.snapshot.chunk.size", "10"),
    ]);
    connector.catch_up();
    session.run("UPDATE orders SET code = 'a'; INSERT INTO log VALUES ('second'); TRUNCATE log");
    connector.cli("resync", &["shop.large"]).succeeds();
    let mut running = connector.stream();
    running.until("a part of the rows", |_| !connector.records("halted.shop.large").is_empty());
    session.run("INSERT INTO orders (id, due) VALUES (3, '0000-00-00')");
    running.finish().exits(3);
    connector.cli("snapshot", &["shop.orders", "--where", "id = 2"]).succeeds();
}

/// A worker of the group `workers`, with a connector in each state and one that was deleted.
fn run_worker(host: &Connector) {
    let worker = Worker::start(host, "workers", "");
    for name in ["running", "paused", "stopped", "failed", "deleted"] {
        let mut connector = host.with(&[("topic.prefix", name)]);
        connector.name = name.into();
        connector.settings.retain(|key, _| key.starts_with("database.") || key == "topic.prefix");
        connector
            .set("table.include.list", if name == "failed" { "shop.orders" } else { "shop.log" });
        worker.create(&connector);
        worker.await_state(name, if name == "failed" { "FAILED" } else { "RUNNING" });
    }
    worker.expect(202, "PUT", "/connectors/paused/pause", None);
    worker.await_state("paused", "PAUSED");
    worker.expect(204, "PUT", "/connectors/stopped/stop", None);
    worker.await_state("stopped", "STOPPED");
    worker.expect(204, "POST", "/connectors/running/restart", None);
    worker.await_state("running", "RUNNING");
    worker.expect(204, "DELETE", "/connectors/deleted", None);
    let level = json!({"level": "DEBUG"});
    worker.expect(204, "PUT", "/admin/loggers/root?scope=cluster", Some(&level));
    worker.running.stop_with("TERM").succeeds();
}

/// Of the many checkpoints and owners it keeps only the last, as compaction would.
fn read(kafka: &Topics, topic: &str, mysql_port: u16) -> StateTopic {
    let text = |bytes: &[u8]| String::from_utf8(bytes.into()).expect("state is JSON");
    let ports = [mysql_port.to_string(), MYSQL_PORT.into()].map(|port| format!("\"{port}\""));
    let mut records: Vec<(String, Option<String>)> = Vec::new();
    kafka.scan(topic, |message| {
        let key = text(message.key().expect("state has a key"));
        if topic.ends_with(".offsets") {
            records.retain(|(earlier, _)| *earlier != key);
        }
        records.push((key, message.payload().map(|it| text(it).replace(&ports[0], &ports[1]))));
    });
    StateTopic { name: topic[STATE_PREFIX.len()..].into(), records }
}
