//! The layout of records and topics, as Debezium's consumers expect it.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use rowcast_tests::datum::Datum;
use rowcast_tests::records::column_fields;
use serde_json::{Value, json};

use crate::scenario::Scenario;

fn field_names(record: &Value) -> Vec<&str> {
    record["fields"]
        .as_array()
        .unwrap()
        .iter()
        .map(|field| field["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_envelope_is_debeziums() {
    let mut s = Scenario::new().started("CREATE TABLE t (v INT DEFAULT 7, id INT PRIMARY KEY)");
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64;
    let before_commit = now();
    let gtid = s.transaction("INSERT INTO t (id) VALUES (1), (2)");
    let after_commit = now();
    s.assert_exact();

    let records = s.records("t");
    let registry = &s.connector.servers.registry;
    let key = registry.schema(records[0].key_schema_id()).unwrap();
    let envelope = registry.schema(records[0].change().schema_id).unwrap();
    assert_eq!(key["connect.name"], format!("{}.Key", s.topic("t")));
    assert_eq!(key["fields"], json!([{"name": "id", "type": "long"}]));
    assert_eq!(envelope["connect.name"], format!("{}.Envelope", s.topic("t")));
    assert_eq!(
        field_names(&envelope),
        ["before", "after", "source", "transaction", "op", "ts_ms", "ts_us", "ts_ns"]
    );
    assert_eq!(
        column_fields(&envelope),
        [
            json!({"name": "v", "type": ["null", "int"], "default": null}),
            json!({"name": "id", "type": "int"})
        ]
    );
    for part in ["key", "value"] {
        assert_eq!(registry.version_count(&format!("{}-{part}", s.topic("t"))).unwrap(), 1);
    }

    let source = &records[1].change().source;
    let names = "version connector name ts_ms snapshot db sequence ts_us ts_ns table server_id gtid file pos row thread query";
    assert_eq!(source.names().join(" "), names);
    let texts =
        ["connector", "name", "snapshot", "db", "table", "gtid"].map(|name| source[name].text());
    assert_eq!(texts, ["mysql", &s.connector.name, "false", &s.db, "t", &gtid]);
    let committed = source["ts_us"].int();
    assert!((before_commit..=after_commit).contains(&committed));
    assert_eq!(
        (source["ts_ms"].int(), source["ts_ns"].int()),
        (committed / 1000, committed * 1000)
    );
    assert_eq!((source["row"].int(), &source["query"]), (1, &Datum::Null));
    let server = s.session.rows("SELECT @@server_id, CONNECTION_ID()").remove(0);
    assert_eq!(server, ["server_id", "thread"].map(|name| source[name].int().to_string()));
    let position = format!("IN '{}' FROM {}", source["file"].text(), source["pos"].int());
    assert_eq!(
        s.session.rows(&format!("SHOW BINLOG EVENTS {position} LIMIT 1"))[0][2],
        "Write_rows"
    );
}

#[test]
fn the_key_follows_the_index() {
    let mut s = Scenario::new().started(
        "CREATE TABLE reversed (a INT, b TEXT, c INT, PRIMARY KEY (c, b(2), a));
         CREATE TABLE promoted (a INT, b INT NOT NULL, UNIQUE (a), UNIQUE (b))",
    );
    s.sql("INSERT INTO reversed VALUES (1, 'longer than the prefix', 2); INSERT INTO promoted VALUES (1, 2)");
    s.assert_exact();
    assert_eq!(s.records("reversed")[0].key.as_ref().unwrap().names(), ["c", "b", "a"]);
    assert_eq!(s.records("promoted")[0].key.as_ref().unwrap().names(), ["b"]);
}

#[test]
fn new_topics_get_their_settings_and_existing_ones_keep_theirs() {
    let mut s = Scenario::new()
        .with(&[
            ("topic.creation.default.partitions", "3"),
            ("topic.creation.default.replication.factor", "1"),
            ("topic.creation.default.segment.ms", "3600000"),
        ])
        .started("CREATE TABLE keyed (id INT PRIMARY KEY); CREATE TABLE keyless (id INT); CREATE TABLE old LIKE keyed");
    let topics = s.connector.topics();
    topics.create(&s.topic("old"), 2, &[]);
    s.sql("INSERT INTO keyed VALUES (1); INSERT INTO keyless VALUES (1); INSERT INTO old VALUES (1), (2), (3), (4)");
    s.assert_exact();

    for (topic, partitions, policy) in [
        (s.topic("keyed"), 3, "compact"),
        (s.topic("keyless"), 1, "delete"),
        (s.topic("old"), 2, "delete"),
        (format!("_rowcast.{}.offsets", s.connector.name), 1, "compact"),
    ] {
        assert_eq!(topics.partitions(&topic), partitions, "{topic}");
        assert_eq!(topics.settings(&topic)["cleanup.policy"], policy, "{topic}");
    }
    let keyed = topics.settings(&s.topic("keyed"));
    assert_eq!(keyed["min.compaction.lag.ms"], (7 * 24 * 3_600_000).to_string());
    assert_eq!(keyed["segment.ms"], "3600000");
}

/// MurmurHash2 with the seed of Kafka's Java client.
fn murmur2(bytes: &[u8]) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, rest) = bytes.as_chunks();
    let mut hash = 0x9747_b28c ^ bytes.len() as u32;
    for word in words {
        let k = u32::from_le_bytes(*word).wrapping_mul(M);
        hash = hash.wrapping_mul(M) ^ (k ^ (k >> 24)).wrapping_mul(M);
    }
    if !rest.is_empty() {
        let tail = rest.iter().rev().fold(0, |tail, byte| tail << 8 | u32::from(*byte));
        hash = (hash ^ tail).wrapping_mul(M);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(M);
    hash ^ (hash >> 15)
}

#[test]
fn keys_go_where_a_java_producer_would_put_them() {
    // A value from the Java client's own tests.
    assert_eq!(murmur2(b"foobar") as i32, -790_332_482);
    let mut s = Scenario::new()
        .with(&[("topic.creation.default.partitions", "7")])
        .started("CREATE TABLE t (id INT, body VARCHAR(20), PRIMARY KEY (id, body))");
    s.fill("t", 200, 20);
    s.sql("UPDATE t SET body = LEFT(body, id % 9); DELETE FROM t WHERE id % 5 = 0");
    s.assert_exact();
    let records = s.records("t");
    for record in &records {
        let hash = murmur2(record.key_bytes.as_ref().unwrap());
        assert_eq!(record.partition as u32, (hash & 0x7fff_ffff) % 7, "{:?}", record.key);
    }
    assert_eq!(records.iter().map(|record| record.partition).collect::<HashSet<_>>().len(), 7);
}

#[test]
fn producer_overrides_keep_the_records() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, body TEXT)");
    let duplicates = ["none", "gzip", "zstd"].map(|codec| {
        s.started_duplicate(&[
            ("producer.override.compression.type", codec),
            ("producer.override.linger.ms", "20"),
            ("producer.override.batch.size", "16384"),
        ])
    });
    s.fill("t", 500, 200);
    for duplicate in duplicates {
        s.assert_exact_with(&duplicate);
    }
}

#[test]
fn names_that_avro_forbids_are_adjusted() {
    let mut s = Scenario::new()
        .started("CREATE TABLE `2024-log` (`9 lives` INT PRIMARY KEY, `naïve` INT, a_b INT)");
    let unicode = s.started_duplicate(&[
        ("field.name.adjustment.mode", "avro_unicode"),
        ("schema.name.adjustment.mode", "avro_unicode"),
    ]);
    s.sql("INSERT INTO `2024-log` VALUES (1, 2, 3)");
    s.assert_exact();
    assert_eq!(s.records("2024-log")[0].after().names(), ["_9_lives", "na_ve", "a_b"]);
    s.assert_exact_with(&unicode);
    let records = unicode.records(&unicode.topic_names()[0]);
    assert_eq!(records[0].after().names(), ["_u0039_u0020lives", "na_u00efve", "a_u005fb"]);
}
