//! Tests what a file may and may not say, alone and together with its worker's file.

use rowcast_casting::TableName;
use rowcast_records::format::Converter;
use rowcast_records::schema::{MetadataKind, TimeMode};
use rowcast_records::transform::Route;

use super::load::{REQUIRED, load, pairs, submit, worker};
use crate::Config;
use crate::secrets::{self, Settings};

const DEBEZIUM: &str =
    "connector.class=MySqlConnector key.converter=JsonConverter value.converter=JsonConverter";
const UNWRAP: &str = "transforms=u transforms.u.type=io.debezium.transforms.ExtractNewRecordState";

#[test]
fn what_would_change_the_output_or_the_security_is_refused_by_name() {
    for (settings, named) in [
        (
            "value.converter=io.apicurio.registry.utils.converter.ExtJsonConverter",
            "ExtJsonConverter",
        ),
        (
            "value.converter=io.apicurio.registry.utils.converter.AvroConverter",
            "depends on the converter's release",
        ),
        (
            "transforms=x transforms.x.type=TimestampRouter transforms.x.timestamp.format=YYYY-MM",
            "`YYYY`",
        ),
        ("header.converter=org.apache.kafka.connect.json.JsonConverter", "header.converter"),
        (
            "transforms=x transforms.x.type=org.apache.kafka.connect.transforms.SetSchemaMetadata$Value",
            "SetSchemaMetadata$Value",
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
        ("driver.serverRSAPublicKeyFile=k", "driver.serverrsapublickeyfile"),
        ("driver.socketFactory=com.example.F", "driver.socketfactory"),
        ("driver.trustStore=t", "driver.truststore"),
        ("driver.trustServerCertificate=false", "driver.trustservercertificate"),
        ("database.fallbackToSystemTrustStore=false", "fallbacktosystemtruststore"),
        ("database.allowPublicKeyRetrieval=true driver.allowPublicKeyRetrieval=no", "differs"),
        ("database.ssl.ca=${env:CARGO_PKG_VERSION_PRE}", "names no authority"),
        ("value.converter.ssl.truststore.location=t", "value.converter.ssl.truststore"),
        ("sasl.mechanism=AWS_MSK_IAM", "security.protocol is PLAINTEXT"),
        (
            "security.protocol=SASL_SSL sasl.mechanism=OAUTHBEARER sasl.oauthbearer.token.endpoint.url=http://i \
             sasl.jaas.config=M\trequired\tclientId=a\tclientSecret=b\tssl.truststore.location=t;",
            "is not https://",
        ),
        ("state.prefix=a/b.", "state.prefix"),
        ("producer.override.ssl.cipher.suites=x", "ssl.cipher.suites"),
        ("database.password=${vault:db:password}", "provider vault"),
        ("signal.enabled.channels=source,file", "signal.enabled.channels"),
        ("column.mask.hash.v2.SHA-257.with.salt.Secret=d.t.c", "sha-257"),
        ("column.mask.with.8.chars=,", "lists no column"),
        ("column.mask.with.8.char=d.t.c", "column.mask.with.8.char"),
        ("column.mask.with.8.chars=d.t.c include.query=true", "include.query"),
        ("snapshot.select.statement.overrides=d.t", "overrides.d.t"),
        ("debezium.version=0.9", "debezium.version"),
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
        max.queue.size=1 event.processing.failure.handling.mode=skip database.useSSL=false \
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
        let converter = load(connector, worker).unwrap().engine.rules.format.value.clone();
        assert!(
            matches!(converter, Converter::Json { has_schemas, .. } if has_schemas == expected),
            "{connector}"
        );
    }
}

#[test]
fn the_class_and_the_release_choose_the_defaults() {
    let format = |settings: &str| load(settings, "").unwrap().engine.rules.format.clone();
    let (ours, latest) = (format(""), format(DEBEZIUM));
    assert_eq!((ours.modes.time, latest.modes.time), (TimeMode::Avro, TimeMode::Adaptive));
    assert!(latest.sends(MetadataKind::SchemaChange) && !ours.sends(MetadataKind::SchemaChange));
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
    assert!(load("producer.override.security.protocol=", tls).unwrap().kafka.security.uses_tls);
    assert!(load("", "heartbeat.interval.ms=3000").unwrap().engine.heartbeat_interval.is_zero());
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
        [("env:CARGO_PKG_NAME", false), ("dir:src:../Cargo.toml", false), ("dir:src:lib.rs", true)]
    {
        assert_eq!(
            load(&format!("database.password=${{{placeholder}}}"), limits).is_ok(),
            is_allowed,
            "{placeholder}"
        );
    }
}

#[test]
fn a_listener_beyond_loopback_needs_credentials_or_an_opt_out() {
    assert_eq!(worker("").unwrap().listeners.all[0].address.to_string(), "127.0.0.1:8083");
    for (settings, refusal) in [
        ("listeners=HTTP://localhost:1,http://[::1]:2", None),
        ("listeners=http://:1", Some("no credentials")),
        ("listeners=http://127.0.0.1:1,http://0.0.0.0:2", Some("0.0.0.0:2")),
        ("listeners=http://:1 rest.auth.token=t", None),
        ("listeners=http://:1 rest.auth.user=u rest.auth.password=p", None),
        ("listeners=http://:1 rest.allow.unauthenticated=TRUE", None),
        ("rest.auth.user=u", Some("rest.auth.password is required")),
        ("rest.auth.tokn=t", Some("rest.auth.tokn")),
        ("rest.auth.token=${env:CARGO_PKG_VERSION_PRE}", Some("stands for nothing")),
        ("rest.extension.classes=BasicAuthSecurityRestExtension", Some("rest.extension.classes")),
        ("listeners.https.ssl.client.auth=required", Some("client.auth")),
        ("listeners=https://127.0.0.1:1", Some("keystore.location is required")),
        ("listeners=127.0.0.1:1", Some("http://HOST:PORT")),
        ("listeners=http://127.0.0.1", Some("http://HOST:PORT")),
        ("listeners=http://u:p@127.0.0.1:1", Some("http://HOST:PORT")),
        ("listeners=http://127.0.0.1:1/a:1", Some("http://HOST:PORT")),
        ("listeners=ftp://127.0.0.1:1", Some("http://HOST:PORT")),
        ("listeners=,", Some("lists none")),
    ] {
        match (worker(settings).err(), refusal) {
            (Some(problem), Some(named)) => {
                assert!(problem.contains(named), "{settings}: {problem}")
            }
            (problem, refusal) => assert_eq!(problem.as_deref(), refusal, "{settings}"),
        }
    }
    // Connect's own file, given to `run`.
    assert!(load("", "group.id=g listeners=http://:8083").unwrap().listeners.all.is_empty());
    assert!(load("listeners=http://:8083", "").is_err());
}

#[test]
fn a_submitted_connector_reads_only_what_its_worker_allows() {
    let limits = "config.providers.env.param.allowlist.pattern=CARGO_PKG_VERSION_.* config.providers.dir.param.allowed.paths=src";
    let oauth = "security.protocol=SASL_PLAINTEXT sasl.mechanism=OAUTHBEARER sasl.oauthbearer.token.endpoint.url";
    let jaas =
        format!("{oauth}=https://i sasl.jaas.config=M\trequired\tclientId=a\tclientSecret=b\t");
    for settings in [
        "database.password=${env:CARGO_PKG_NAME}",
        "debezium.version=${env:CARGO_PKG_VERSION}",
        "topic.creation.default.x=${env:CARGO_PKG_NAME}",
        "transforms=r transforms.r.type=RegexRouter transforms.r.regex=a transforms.r.replacement=${env:CARGO_PKG_NAME}",
        "database.password=${file:Cargo.toml:name}",
        "database.password=${dir:src:../Cargo.toml}",
        "database.password=${dir:.:Cargo.toml} config.providers.dir.param.allowed.paths=/",
        "database.password=${v:CARGO_PKG_NAME} config.providers.v.class=provider.EnvVarConfigProvider connector.class=MySqlConnector",
        "database.ssl.ca=Cargo.toml",
        &format!("{oauth}=file:Cargo.toml"),
        &format!("{jaas}ssl.truststore.location=\"Cargo.toml\";"),
        &format!(
            "{jaas}ssl.key.password=\"$${{env:CARGO_PKG_VERSION_PRE}}{{env:CARGO_PKG_NAME}}\";"
        ),
    ] {
        for limits in ["", limits] {
            let refusal = submit(settings, limits).err().expect(settings);
            assert!(
                refusal.contains("param.allow") || refusal.contains("lacks the config provider"),
                "{settings}: {refusal}"
            );
        }
    }
    submit(
        "database.password=${dir:src:lib.rs} database.user=${env:CARGO_PKG_VERSION_MAJOR}",
        limits,
    )
    .unwrap();
    let inherited = submit(
        "",
        &format!("{limits} database.hostname=h database.password=${{env:CARGO_PKG_NAME}}"),
    );
    assert_eq!(inherited.unwrap().mysql.password.0, env!("CARGO_PKG_NAME"));
}

#[test]
fn a_submitted_connector_cannot_send_its_workers_login_elsewhere() {
    let login = "sasl.jaas.config=M\trequired\tusername=a\tpassword=b;";
    let kafka = format!("security.protocol=SASL_SSL sasl.mechanism=PLAIN {login}");
    for settings in [
        "bootstrap.servers=other",
        "signal.kafka.bootstrap.servers=other",
        "producer.override.security.protocol=SASL_PLAINTEXT",
        "basic.auth.credentials.source=SASL_INHERIT",
    ] {
        assert!(submit(settings, &kafka).err().expect(settings).contains("its own"), "{settings}");
        submit(&format!("{settings} {login}"), &kafka).unwrap();
    }
    let token = "security.protocol=SASL_SSL sasl.mechanism=OAUTHBEARER sasl.oauthbearer.token.endpoint.url=file:t";
    assert!(submit("bootstrap.servers=other", token).err().unwrap().contains("its own"));
    // This login would be refused, if it were taken along to the connector's registry.
    submit("", "basic.auth.credentials.source=USER_INFO").unwrap();
    submit("signal.kafka.bootstrap.servers=b", &kafka).unwrap();
    assert!(submit("", "database.hostname=other database.password=p").is_err());
}

#[test]
fn a_submitted_connector_cannot_weaken_its_workers_login() {
    let mysql = "database.hostname=h database.user=u database.password=p";
    let checked = format!("{mysql} database.ssl.mode=verify_ca");
    let plain = format!("{mysql} database.allowPublicKeyRetrieval=false");
    let kafka = "security.protocol=SASL_SSL sasl.mechanism=SCRAM-SHA-512 sasl.jaas.config=M\trequired\tusername=a\tpassword=b;";
    let oauth = "security.protocol=SASL_SSL sasl.mechanism=OAUTHBEARER sasl.oauthbearer.token.endpoint.url=https://i \
        sasl.oauthbearer.client.credentials.client.id=a sasl.oauthbearer.client.credentials.client.secret=b";
    let registry = "schema.registry.url=http://r basic.auth.user.info=u:p";
    let empty = "${env:CARGO_PKG_VERSION_PRE}";
    for (worker, settings, is_refused) in [
        (mysql, "database.user=other", true),
        (mysql, "database.ssl.mode=disabled", true),
        (mysql, "database.ssl.mode=REQUIRED database.port=3306", false),
        (&checked, "database.ssl.mode=required", true),
        (&checked, "database.ssl.truststore=t", true),
        (&checked, "database.ssl.mode=verify_identity", false),
        (&plain, "driver.allowPublicKeyRetrieval=true", true),
        (kafka, "sasl.mechanism=PLAIN", true),
        (kafka, "producer.override.ssl.endpoint.identification.algorithm=", true),
        (kafka, "ssl.truststore.certificates=c", true),
        (kafka, &format!("bootstrap.servers=other admin.sasl.jaas.config={empty}"), true),
        (oauth, "sasl.jaas.config=M\trequired\tssl.truststore.certificates=c;", true),
        (
            oauth,
            "sasl.mechanism=PLAIN sasl.jaas.config=M\trequired\tusername=a\tpassword=b;",
            false,
        ),
        (registry, "schema.registry.ssl.truststore.certificates=c", true),
        (registry, "", false),
    ] {
        match submit(settings, worker).err() {
            Some(refusal) => {
                assert!(is_refused && refusal.contains("its own"), "{settings}: {refusal}")
            }
            None => assert!(!is_refused, "{settings}"),
        }
    }
}

#[test]
fn a_stored_secret_is_given_again_when_its_place_or_its_protection_changes() {
    let (jaas, user_info) =
        ("producer.override.sasl.jaas.config", "value.converter.basic.auth.user.info");
    let (salt, secret) = ("column.mask.hash.SHA-256.with.salt.Hush", "bearer.auth.client.secret");
    let debezium = "connector.class=MySqlConnector value.converter=AvroConverter";
    for (key, change, is_refused) in [
        ("database.password", "database.hostname=${env:H}", true),
        ("database.password", "Database.Port=1", true),
        ("database.password", "database.port=3306 database.ssl.mode=PREFERRED", false),
        ("database.password", "database.user=other", true),
        ("database.password", "database.ssl.mode=disabled", true),
        ("database.password", "database.ssl.truststore=t", true),
        ("database.password", "driver.allowPublicKeyRetrieval=false", true),
        ("database.password", "bootstrap.servers=other table.include.list=d.t", false),
        (jaas, "admin.override.bootstrap.servers=other", true),
        (jaas, "signal.kafka.bootstrap.servers=other", true),
        (jaas, "consumer.sasl.mechanism=PLAIN", true),
        (jaas, "ssl.endpoint.identification.algorithm=", true),
        (jaas, "sasl.oauthbearer.token.endpoint.url=http://other", true),
        (jaas, "value.converter.basic.auth.credentials.source=SASL_INHERIT", true),
        (jaas, "database.port=1 schema.registry.url=http://other", false),
        (user_info, "value.converter.schema.registry.url=http://other", true),
        (user_info, "schema.registry.ssl.truststore.certificates=c", true),
        (secret, "schema.registry.bearer.auth.issuer.endpoint.url=http://other", true),
        ("bearer.auth.token", "schema.registry.url=http://other", true),
        (salt, "database.hostname=other", true),
        (salt, "table.include.list=d.t", false),
        ("schema.history.internal.producer.sasl.jaas.config", "bootstrap.servers=other", false),
    ] {
        let stored = Settings::from_iter(pairs(&format!("{REQUIRED} {debezium} {key}=Hush")));
        let changed: Settings = stored.clone().into_iter().chain(pairs(change)).collect();
        let problems = |request: Settings| {
            let given = Vec::from_iter(request.into_iter().map(|(key, it)| (key, Some(it))));
            worker("").unwrap().moved_secrets(&given, &stored, &changed)
        };
        for request in [secrets::masked(&changed), Settings::from_iter(pairs(change))] {
            let problems = problems(request).concat();
            assert!(
                problems.is_empty() != is_refused && !problems.contains("Hush"),
                "{key} {change}"
            );
        }
        assert!(problems(changed.clone()).is_empty(), "{key} {change}");
    }
}

#[test]
fn all_of_a_files_expressions_share_one_budget() {
    let costly = r"\w{900}";
    let route =
        "transforms=r transforms.r.type=RegexRouter transforms.r.replacement=t transforms.r.regex";
    let lists = format!("table.exclude.list={costly} column.exclude.list={costly}");
    load(&lists, "").unwrap();
    for setting in [
        "column.as.bytes=",
        "column.mask.with.8.chars=",
        "column.truncate.to.8.chars=",
        "message.key.columns=d.t:",
        "topic.creation.groups=g topic.creation.g.include=",
        &format!("{route}="),
    ] {
        load(&format!("{lists} {setting}t"), "").unwrap();
        let refusal = load(&format!("{lists} {setting}{costly}"), "").err().expect(setting);
        assert!(refusal.contains("64 MiB"), "{setting}: {refusal}");
    }
}

#[test]
fn a_table_may_be_named_like_a_state_topic() {
    let config = load("state.prefix=p.", "").unwrap();
    for (topic, is_state) in
        [("p.n.offsets", true), ("_rowcast.m.signals", true), ("p.shop.statuses", false)]
    {
        assert_eq!(config.engine.is_state_topic(topic), is_state, "{topic}");
    }
    assert!(load("state.prefix=p.state.", "").unwrap().engine.is_state_topic("p.state.m.offsets"));
}

#[test]
fn a_store_that_cannot_be_opened_is_refused_with_the_reason() {
    let store = "database.ssl.truststore=src/tests/rc2-truststore.p12";
    for (password, reason) in [("pw", "ciphers are too old"), ("wrong", "does not open it")] {
        let settings = format!("{store} database.ssl.truststore.password={password}");
        let refusal = load(&settings, "").err().expect(password);
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn the_text_of_a_properties_file_is_checked_like_the_file() {
    let text = REQUIRED.replace(' ', "\n") + "\n# A comment\ntable.include.list = d\\\\.t";
    let rules = Config::from_properties(&text).unwrap().engine.rules.clone();
    assert!(
        rules.captures(&TableName::new("d", "t")) && !rules.captures(&TableName::new("d", "u"))
    );
    let refusal = Config::from_properties("name=n\ndatabase.prot=1").err().unwrap().to_string();
    assert!(refusal.contains("topic.prefix is required"), "{refusal}");
    assert!(refusal.contains("Did you mean database.port?"), "{refusal}");
}
