//! Debezium's files, records and position, against a real Debezium where one can judge.

mod apicurio;
mod defaults;
mod differential;
mod files;
mod import;
mod masks;
mod names;
mod other_servers;
mod records;
mod release;
mod rest;
mod signals;
mod take_over;
mod transforms;

use std::sync::{Arc, LazyLock};

use rowcast_tests::connector::Connector;
use rowcast_tests::servers::connect::{self, Connect};
use rowcast_tests::servers::{Kafka, Servers, Tuning, mysql};
use serde_json::json;

use crate::scenario::Scenario;

const AVRO: &str = "io.confluent.connect.avro.AvroConverter";
const JSON: &str = "org.apache.kafka.connect.json.JsonConverter";

/// A broker for Debezium, so that Debezium and rowcast can write topics of the same name.
static KAFKA: LazyLock<Arc<Kafka>> =
    LazyLock::new(|| Kafka::start(Tuning::QuickStart).unwrap().into());

static CONNECT: LazyLock<Connect> = LazyLock::new(|| {
    Connect::start(
        &KAFKA,
        Tuning::QuickStart,
        "plugin.discovery=hybrid_warn\noffset.flush.interval.ms=300",
    )
    .unwrap()
});

/// A scenario on a server of its own, since Debezium reads every database's DDL.
fn scenario(flags: &[&str]) -> Scenario {
    for_debezium(Scenario::on_own_server(flags))
}

fn for_debezium(s: Scenario) -> Scenario {
    let mut s = s.with_snapshot();
    s.sql(&format!(
        "GRANT RELOAD, LOCK TABLES, SHOW DATABASES, INSERT, UPDATE ON *.* TO {}",
        mysql::USER
    ));
    let (class, no_tls) = match s.version().is_mariadb {
        true => (connect::MARIADB_CLASS, "disable"),
        false => (connect::CLASS, "disabled"),
    };
    s.with(&[
        ("connector.class", class),
        ("debezium.version", &connect::release()),
        ("key.converter", JSON),
        ("value.converter", JSON),
        ("database.ssl.mode", no_tls),
        ("database.allowPublicKeyRetrieval", "true"),
        ("database.connectionTimeZone", "UTC"),
        ("include.schema.changes", "false"),
        ("poll.interval.ms", "50"),
        ("topic.creation.default.partitions", "3"),
        ("topic.creation.default.replication.factor", "1"),
    ])
}

/// Apicurio's converter for keys and values, with the defaults of its release 2.
pub const APICURIO: &str = "debezium.version=3.4
    schema.registry.url=
    key.converter=io.apicurio.registry.utils.converter.AvroConverter
    key.converter.apicurio.registry.url=$registry/apis/registry/v2
    key.converter.apicurio.registry.auto-register=true
    value.converter=io.apicurio.registry.utils.converter.AvroConverter
    value.converter.apicurio.registry.url=$registry/apis/registry/v2
    value.converter.apicurio.registry.auto-register=true";

/// `lines` are `key=value`, in which `$p` is the prefix, `$db` the database, `$release` Debezium's and
/// `$registry` the registry's address. A line `$apicurio` stands for [`APICURIO`], and `$both.` starts a setting of both converters.
pub fn with_lines(connector: &Connector, lines: &str) -> Connector {
    let (prefix, database) =
        (&connector.settings["topic.prefix"], &connector.settings["database.include.list"]);
    let registry = format!("http://127.0.0.1:{}", connector.servers.registry.port);
    let of_both = |line: &str| match line.contains("$both.") {
        true => {
            ["key", "value"].map(|it| line.replace("$both", &format!("{it}.converter"))).join("\n")
        }
        false => line.to_owned(),
    };
    let lines =
        Vec::from_iter(lines.lines().map(of_both)).join("\n").replace("$apicurio", APICURIO);
    let lines = lines
        .replace("$registry", &registry)
        .replace("$release", &connect::release())
        .replace("$avro", AVRO);
    let lines = lines.replace("$p", prefix).replace("$db", database);
    let pairs = lines.lines().filter_map(|line| line.trim().split_once('='));
    connector.with(&Vec::from_iter(pairs))
}

/// The same connector, with Debezium's broker as its own.
fn on_debeziums_broker(connector: &Connector) -> Connector {
    let servers = Servers { kafka: KAFKA.clone(), ..connector.servers.clone() };
    let mut moved = connector.with(&[("bootstrap.servers", &KAFKA.address())]);
    moved.servers = servers;
    moved
}

/// Gives Connect the connector's file, with Debezium's addresses. Confluent's converter is not on
/// Maven Central, so Apicurio's port of it stands in, with the same wire format.
fn start_debezium(connector: &Connector) {
    let (name, mut settings) = (&connector.name, connector.settings.clone());
    let registry = format!("127.0.0.1:{}", connector.servers.registry.port);
    for side in ["key", "value"] {
        let converter = format!("{side}.converter");
        if settings[&converter] != AVRO {
            continue;
        }
        let strategy = settings.get(&format!("{converter}.{side}.subject.name.strategy")).cloned();
        let strategy = match strategy.unwrap_or_default().rsplit('.').next().unwrap() {
            "TopicRecordNameStrategy" => "avro.strategy.TopicRecordIdStrategy",
            "RecordNameStrategy" => "avro.strategy.RecordIdStrategy",
            _ => "strategy.TopicIdStrategy",
        };
        settings.extend(connect::avro_converter(side, &registry, strategy));
    }
    for key in ["bootstrap.servers", "debezium.version", "schema.registry.url"] {
        settings.remove(key);
    }
    let own = [
        ("database.server.id", rand::random_range(1_000..1_000_000).to_string()),
        ("schema.history.internal.kafka.bootstrap.servers", KAFKA.address()),
        ("schema.history.internal.kafka.topic", format!("_history.{name}")),
        ("signal.kafka.bootstrap.servers", KAFKA.address()),
    ];
    settings.extend(own.map(|(key, value)| (key.into(), value)));
    CONNECT.call("PUT", name, "config", Some(&json!(settings))).unwrap();
}
