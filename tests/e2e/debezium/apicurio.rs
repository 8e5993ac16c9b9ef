//! Apicurio's own deserializer reads what rowcast writes under Apicurio's converter.

use rdkafka::Message;
use rdkafka::message::{Headers, OwnedHeaders};
use rowcast_tests::servers::kafka_tools::read_with_apicurio;
use rowcast_tests::servers::{Registry, Servers};
use serde_json::{Value, json};

use super::with_lines;
use crate::scenario::{KEYED, Scenario};

/// Publishes two versions of a table with `lines`, and reads them back with the converter's own options.
fn is_read_back(servers: &Servers, release: &str, lines: &str) {
    let mut s = Scenario::on(servers).with_snapshot();
    s.connector = with_lines(
        &s.connector,
        &format!("$apicurio\ntopic.creation.default.partitions=1\n{lines}"),
    );
    let mut s = s.started(
        "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO t VALUES (1, 'Zoë'), (2, NULL)",
    );
    s.sql("ALTER TABLE t ADD n BIGINT; UPDATE t SET n = -7 WHERE id = 2");
    s.connector.catch_up();
    assert_eq!(s.connector.verify(&[])["equal"], true);

    let options = s.connector.settings.iter();
    let options =
        options.filter_map(|(key, it)| Some((key.strip_prefix("value.converter.")?, &it[..])));
    let (brokers, options) = (servers.kafka.address(), Vec::from_iter(options));
    let printed = read_with_apicurio(&brokers, &s.topic("t"), 3, release, &options).unwrap();
    let rows = printed.lines().filter_map(|line| {
        let (key, value) = line.split_once('\t')?;
        let [key, value] = [key, value].map(|it| serde_json::from_str::<Value>(it).unwrap());
        Some(json!([key, value["after"]]))
    });
    let expected = json!([
        [{"id": 1}, {"id": 1, "name": "Zoë"}],
        [{"id": 2}, {"id": 2, "name": null}],
        [{"id": 2}, {"id": 2, "name": null, "n": -7}],
    ]);
    assert_eq!(rows.collect::<Value>(), expected, "under {lines}: {printed}");
}

const IN_PAYLOAD: &str = "$both.apicurio.registry.headers.enabled=false";

#[test]
fn release_2_reads_an_id_in_a_header() {
    is_read_back(Servers::shared(), "2.6.13.Final", "");
}

#[test]
#[ignore = "starts Apicurio 3 and seven Java consumers"]
fn each_release_reads_each_framing() {
    let content_ids =
        "$both.apicurio.registry.use-id=contentId\n$both.apicurio.registry.artifact.group-id=shop";
    for lines in [
        IN_PAYLOAD,
        content_ids,
        &format!("{IN_PAYLOAD}\n$both.apicurio.registry.as-confluent=true"),
    ] {
        is_read_back(Servers::shared(), "2.6.13.Final", lines);
    }
    let third =
        Servers { registry: Registry::start_third().unwrap().into(), ..Servers::shared().clone() };
    for lines in [
        "",
        "$both.apicurio.registry.headers.enabled=true",
        "$both.apicurio.registry.use-id=globalId
         $both.apicurio.registry.id-handler=io.apicurio.registry.serde.Legacy8ByteIdHandler",
        "$both.apicurio.registry.artifact-resolver-strategy=io.apicurio.registry.serde.avro.strategy.RecordIdStrategy",
    ] {
        let lines = format!("$both.apicurio.registry.url=$registry/apis/registry/v3\n{lines}");
        is_read_back(&third, "3.1.7", &lines);
    }
}

/// A resync deletes what `verify` finds to be extra, and that delete would reach the live row.
#[test]
fn keys_with_the_same_bytes_are_one_key_whatever_id_their_headers_have() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 1);
    s.connector = with_lines(&s.connector, "$apicurio");
    let (s, mut records) = (s.started(""), Vec::new());
    let (other, topics) = (s.started_duplicate(&[]), s.connector.topics());
    for connector in [&s.connector, &other] {
        topics.scan(&format!("{}.{}.t", connector.name, s.db), |it| records.push(it.detach()));
    }
    let [own, others] = &records[..] else { panic!("{records:?}") };
    assert!(own.key() == others.key());
    let with_other_key_id = own.headers().unwrap().iter().zip(others.headers().unwrap().iter());
    let headers = with_other_key_id.fold(OwnedHeaders::new(), |all, (own, other)| {
        all.insert(if own.key == "apicurio.key.globalId" { other } else { own })
    });
    topics.send_copy(&own.clone().replace_headers(Some(headers)));
    let report = s.connector.verify(&[]);
    assert_eq!(report["equal"], true, "{report}");
}
