use rowcast_casting::TableName;
use rowcast_sink::{Converter, NoticeKind, Route, TimeMode};

use super::Config;

const REQUIRED: &str = "name=n topic.prefix=p bootstrap.servers=b schema.registry.url=http://r database.hostname=h database.user=u";
const DEBEZIUM: &str =
    "connector.class=MySqlConnector key.converter=JsonConverter value.converter=JsonConverter";
const UNWRAP: &str = "transforms=u transforms.u.type=io.debezium.transforms.ExtractNewRecordState";

/// Settings are `key=value` between spaces.
pub fn load(connector: &str, worker: &str) -> Result<Config, String> {
    let pairs = |text: &str| {
        text.split(' ')
            .filter_map(|pair| pair.split_once('='))
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    };
    Config::from_pairs(pairs(&format!("{REQUIRED} {connector}")), pairs(worker))
        .map_err(|it| it.to_string())
}

#[test]
fn what_would_change_the_output_or_the_security_is_refused_by_name() {
    for (settings, named) in [
        (
            "value.converter=io.apicurio.registry.utils.converter.AvroConverter",
            "io.apicurio.registry",
        ),
        ("header.converter=org.apache.kafka.connect.json.JsonConverter", "header.converter"),
        (
            "transforms=x transforms.x.type=org.apache.kafka.connect.transforms.Cast$Value",
            "Cast$Value",
        ),
        ("transforms=x", "transforms.x.type is required"),
        ("transforms=x transforms.x.type=Filter transforms.x.predicate=q", "does not list q"),
        (
            "transforms=x transforms.x.type=ExtractField$Key transforms.x.field=id",
            "has no field id",
        ),
        (
            "transforms=x transforms.x.type=EventRouter transforms.x.table.expand.json.payload=true",
            "expand",
        ),
        ("converters=c c.type=io.debezium.converters.Other", "io.debezium.converters.Other"),
        ("post.processors=reselect", "post.processors"),
        ("topic.naming.strategy=com.example.Names", "topic.naming.strategy"),
        ("producer.override.partitioner.class=com.example.P", "partitioner.class"),
        ("database.requireSSL=true", "database.requiressl"),
        ("driver.sslMode=VERIFY_CA", "driver.sslmode"),
        ("producer.override.ssl.cipher.suites=x", "ssl.cipher.suites"),
        ("database.password=${vault:db:password}", "provider vault"),
        ("signal.enabled.channels=source,file", "signal.enabled.channels"),
        ("column.mask.hash.v2.SHA-257.with.salt.Secret=d.t.c", "sha-257"),
        ("column.mask.with.8.chars=,", "lists no column"),
        ("column.mask.with.8.char=d.t.c", "column.mask.with.8.char"),
        ("column.mask.with.8.chars=d.t.c include.query=true", "include.query"),
        ("snapshot.select.statement.overrides=d.t", "overrides.d.t"),
        ("debezium.version=3.7", "debezium.version"),
        (UNWRAP, "debezium.version"),
        ("key.converter=", "key.converter is required"),
    ] {
        let refusal = load(&format!("{DEBEZIUM} {settings}"), "").err().expect(settings);
        assert!(refusal.contains(named) && !refusal.contains("Secret"), "{settings}: {refusal}");
    }
}

#[test]
fn what_means_nothing_here_is_accepted() {
    let inert = "schema.history.internal.producer.sasl.jaas.config=${vault:a:b} database.history.consumer.ssl.x=y \
        max.queue.size=1 errors.tolerance=all event.processing.failure.handling.mode=skip database.useSSL=false \
        include.schema.comments=true database.query.timeout.ms=0 transaction.topic=${database.server.name}.tx \
        sourceinfo.struct.maker=io.debezium.connector.mysql.MySqlSourceInfoStructMaker producer.override.acks=all";
    load(inert, "group.id=g plugin.path=/x offset.storage.topic=o").unwrap();
    load(&format!("{DEBEZIUM} stray.key=1"), "").unwrap();
    assert!(load("stray.key=1", "").is_err());
}

#[test]
fn a_converter_takes_its_settings_from_the_file_that_names_it() {
    let worker = "key.converter=JsonConverter value.converter=JsonConverter value.converter.schemas.enable=false";
    for (connector, expected) in [
        ("connector.class=MySqlConnector", false),
        ("connector.class=MySqlConnector value.converter.schemas.enable=true", false),
        ("connector.class=MySqlConnector value.converter=JsonConverter", true),
        ("value.converter.schemas.enable=true", true),
    ] {
        let converter = load(connector, worker).unwrap().rules.format.value.clone();
        assert!(
            matches!(converter, Converter::Json { has_schemas, .. } if has_schemas == expected),
            "{connector}"
        );
    }
}

#[test]
fn the_class_and_the_release_choose_the_defaults() {
    let format = |settings: &str| load(settings, "").unwrap().rules.format.clone();
    let (ours, latest) = (format(""), format(DEBEZIUM));
    assert_eq!((ours.modes.time, latest.modes.time), (TimeMode::Avro, TimeMode::Adaptive));
    assert!(latest.sends(NoticeKind::SchemaChange) && !ours.sends(NoticeKind::SchemaChange));
    for (release, headers, topic) in
        [("1.9", 0, "old.d.t"), ("3.2.1.Final", 3, "p.d.t"), ("3.6", 4, "p.d.t")]
    {
        let format = format(&format!(
            "{DEBEZIUM} {UNWRAP} debezium.version={release} database.server.name=old"
        ));
        assert_eq!(format.context_headers.len(), headers);
        assert_eq!(format.route(&TableName::new("d", "t")), Route::Own(topic.into()));
    }
}

#[test]
fn nothing_in_a_connector_weakens_its_worker_unseen() {
    let tls = "security.protocol=SSL";
    assert!(
        load("signal.consumer.security.protocol=PLAINTEXT", tls).err().unwrap().contains("differs")
    );
    assert!(
        load("producer.override.security.protocol=", tls).unwrap().kafka.security.tls.is_some()
    );
    assert!(load("", "heartbeat.interval.ms=3000").unwrap().heartbeat_interval.is_zero());
    // This login would be refused, if it were taken along to the connector's registry.
    let login = "basic.auth.credentials.source=USER_INFO";
    assert!(load("", &format!("{login} schema.registry.url=http://r")).is_err());
    assert!(load("", &format!("{login} schema.registry.url=http://other")).is_ok());
    assert!(
        load("", "key.converter=AvroConverter key.converter.schema.registry.url=http://other")
            .is_err()
    );
    let limits = "config.providers.env.param.allowlist.pattern=DB_.* config.providers.dir.param.allowed.paths=src";
    for (placeholder, is_allowed) in
        [("env:CARGO_PKG_NAME", false), ("dir:src:../Cargo.toml", false), ("dir:src:main.rs", true)]
    {
        assert_eq!(
            load(&format!("database.password=${{{placeholder}}}"), limits).is_ok(),
            is_allowed,
            "{placeholder}"
        );
    }
}
