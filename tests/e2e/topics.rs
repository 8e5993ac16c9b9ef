//! Topics that change, expire or get another writer.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::Message;
use rowcast_tests::connector::Connector;
use rowcast_tests::wait;
use serde_json::{Value, json};

use crate::scenario::{KEYED, KEYLESS, Scenario};

const ID: &str = "PRIMARY KEY (id)";
const PLAIN_JSON: [(&str, &str); 4] = [
    ("key.converter", "JsonConverter"),
    ("key.converter.schemas.enable", "false"),
    ("value.converter", "JsonConverter"),
    ("value.converter.schemas.enable", "false"),
];

fn routed(connector: &Connector, regex: &str, replacement: &str) -> Connector {
    connector.with(&PLAIN_JSON).with(&[
        ("transforms", "r"),
        ("transforms.r.type", "RegexRouter"),
        ("transforms.r.regex", regex),
        ("transforms.r.replacement", replacement),
    ])
}

/// An outbox whose events of the kind `a` go to the topic that is returned.
fn outbox() -> (Scenario, String) {
    let mut s = Scenario::new().with_snapshot().with(&PLAIN_JSON);
    let topics = format!("{}-events.", s.connector.name);
    s.sql("CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype TEXT, aggregateid VARCHAR(9), payload TEXT)");
    let s = s.with(&[
        ("transforms", "o"),
        ("transforms.o.type", "EventRouter"),
        ("transforms.o.route.topic.replacement", &format!("{topics}${{routedByValue}}")),
    ]);
    (s, format!("{topics}a"))
}

fn add_events(s: &mut Scenario, ids: impl IntoIterator<Item = i32>) {
    for id in ids {
        s.sql(&format!("INSERT INTO outbox VALUES ({id}, 'a', 'key{}', 'event {id}')", id % 10));
    }
}

fn count(connector: &Connector, topic: &str) -> usize {
    let mut count = 0;
    connector.topics().scan(topic, |_| count += 1);
    count
}

#[track_caller]
fn assert_each_key_has_one_partition(connector: &Connector, topic: &str) {
    let mut places = BTreeMap::<_, BTreeSet<_>>::new();
    connector.topics().scan(topic, |record| {
        places.entry(record.key().unwrap().to_vec()).or_default().insert(record.partition());
    });
    assert!(places.len() > 5 && places.values().all(|it| it.len() == 1), "{:?}", places.values());
}

/// Makes the stored state what the first release leaves, which has nothing about topics.
fn forget_topic_states(connector: &Connector) {
    let (topics, offsets) = (connector.topics(), format!("_rowcast.{}.offsets", connector.name));
    let mut keys = BTreeSet::new();
    topics.scan(&offsets, |record| keys.extend(record.key().map(Vec::from)));
    keys.iter()
        .filter(|key| key.starts_with(b"topic"))
        .for_each(|key| topics.send(&offsets, key, None));
}

#[test]
fn keys_stay_on_their_partitions_when_a_topic_grows() {
    for (before, is_upgrade) in [(1, false), (2, true)] {
        let mut s = Scenario::new()
            .with_snapshot()
            .with(&[("topic.creation.default.partitions", &before.to_string())])
            .with_table("t", KEYED, 30)
            .started("");
        if is_upgrade {
            forget_topic_states(&s.connector);
        }
        s.connector.topics().grow(&s.topic("t"), 3);
        s.sql("DELETE FROM t WHERE id < 20; UPDATE t SET version = 1");
        s.assert_exact();
        assert_each_key_has_one_partition(&s.connector, &s.topic("t"));
        assert_eq!(s.connector.verify(&[])["equal"], true);
    }

    let (mut s, topic) = outbox();
    add_events(&mut s, 0..10);
    s.connector.catch_up();
    s.connector.topics().grow(&topic, 3);
    add_events(&mut s, 10..20);
    s.connector.catch_up();
    assert_each_key_has_one_partition(&s.connector, &topic);
}

#[test]
fn deleted_topics_of_quiet_tables_are_seen_while_running_and_at_a_start() {
    let mut s = Scenario::new().with_snapshot();
    for table in ["t", "u", "dropped"] {
        s = s.with_table(table, KEYED, 3);
    }
    let mut s = s.started("");
    let (topics, running) = (s.connector.topics(), s.connector.stream());
    s.sql("DROP TABLE dropped");
    topics.delete_all(&[s.topic("t"), s.topic("u"), s.topic("dropped")]);
    running.finish().halts("topic_missing", &[]);

    topics.create(&s.topic("u"), 1, &[]);
    let halted = s.connector.run().halts("topic_missing", &[&s.topic("t"), &s.topic("u")]);
    assert!(!halted.logs(&[&s.topic("dropped")]), "{halted}");
    assert!(s.connector.cli("check", &[]).exits(2).stdout.contains("topic_missing"));
    s.request_resync("t");
    s.request_resync("u");
    s.assert_repaired();
}

#[test]
fn a_snapshot_refills_a_deleted_topic_that_cannot_be_resynced() {
    let s = Scenario::new().with_snapshot().with_table("t", ID, 3);
    let s = s.with(&[("message.key.columns", r".*\.t:version")]).started("");
    s.connector.topics().delete(&s.topic("t"));
    s.connector.run().halts("topic_missing", &["rowcast snapshot"]);
    s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [1, 2, 3]);
}

#[test]
fn a_deleted_outbox_topic_halts_and_the_fix_repeats_no_event() {
    let (mut s, topic) = outbox();
    add_events(&mut s, 0..3);
    s.connector.catch_up();
    s.connector.topics().delete(&topic);
    add_events(&mut s, 3..5);
    s.connector.halts("topic_missing", &[&topic, &s.qualified("outbox"), "--where FALSE"]);
    s.connector.cli("snapshot", &[&s.qualified("outbox"), "--where", "FALSE"]).succeeds();
    s.connector.catch_up();
    s.connector.catch_up();
    assert_eq!(count(&s.connector, &topic), 2);
}

#[test]
fn an_outbox_with_no_checkpoint_neither_repeats_nor_skips_events_unasked() {
    let (mut s, topic) = outbox();
    // This connector starts before the topic has records, so it is simply another writer.
    let other = s.started_duplicate(&[]);
    add_events(&mut s, 0..3);
    s.connector.catch_up();
    other.catch_up();
    assert_eq!(count(&s.connector, &topic), 6);

    let renamed = s.connector.duplicate(&[]);
    renamed.run().is_refused(&[&topic, "--where FALSE"]);
    s.sql("DELETE FROM outbox");
    add_events(&mut s, [3]);
    s.sql("DELETE FROM outbox");
    renamed.cli("snapshot", &[&s.qualified("outbox"), "--where", "FALSE"]).succeeds();
    renamed.catch_up();
    assert_eq!(count(&s.connector, &topic), 7);

    // The table is empty, so only the topic can tell that the checkpoint was lost.
    s.connector.topics().delete(&format!("_rowcast.{}.offsets", s.connector.name));
    for _ in 0..2 {
        s.connector.run().is_refused(&[&topic, "no checkpoint"]);
    }
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.connector.catch_up();
    add_events(&mut s, [4]);
    s.connector.catch_up();
    assert_eq!(count(&s.connector, &topic), 8);
}

#[test]
fn the_second_connector_on_a_prefix_publishes_nothing() {
    // The table exists when the connectors start, or it is created later.
    for (before, after) in [
        ("CREATE TABLE t (id INT PRIMARY KEY)", "DO 0"),
        ("", "CREATE TABLE t (id INT PRIMARY KEY)"),
    ] {
        let mut s = Scenario::new().with_snapshot().started(before);
        let second = s.started_duplicate(&[("topic.prefix", &s.connector.name)]);
        s.sql(&format!("{after}; INSERT INTO t VALUES (1)"));
        second.catch_up();
        s.connector.halts("foreign_writer", &[&s.topic("t"), "topic.prefix"]);
        assert_eq!(s.ids("t"), [1]);

        let prefix = format!("{}_own", s.connector.name);
        let moved = s.connector.with(&[("topic.prefix", &prefix)]);
        moved.catch_up();
        assert!(!moved.records(&format!("{prefix}.{}.t", s.db)).is_empty());
        second.catch_up();
    }
}

#[test]
fn of_two_running_connectors_on_a_prefix_one_halts_and_no_row_is_repeated() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let duplicate = s.connector.duplicate(&[("topic.prefix", &s.connector.name)]);
    let mut both = [s.connector.stream(), duplicate.stream()];
    s.sql("INSERT INTO t VALUES (1)");
    wait::until("one to halt", || both.iter_mut().any(|running| running.has_ended()));
    let [mut halted, mut survivor] = both;
    if !halted.has_ended() {
        std::mem::swap(&mut halted, &mut survivor);
    }
    halted.finish().halts("foreign_writer", &[&s.topic("t")]);
    s.sql("INSERT INTO t VALUES (2)");
    survivor.until("the second row", |_| s.ids("t").contains(&2));
    survivor.stop_with("TERM").succeeds();
    assert_eq!(s.ids("t"), [1, 2]);
}

#[test]
fn another_producers_record_halts_and_each_fix_works() {
    let mut s = Scenario::new().with_snapshot().with_table("t", KEYED, 3).started("");
    let (topics, topic) = (s.connector.topics(), s.topic("t"));
    let running = s.connector.stream();
    topics.send(&topic, b"stray", Some("no Avro"));
    running.finish().halts("foreign_writer", &[&topic, "resync"]);
    assert_eq!(s.connector.verify(&[])["tables"][0]["extra"], 1);
    s.request_resync("t");
    s.connector.catch_up();
    assert_eq!(s.connector.verify(&[])["equal"], true);

    topics.send(&topic, b"stray", None);
    s.connector.halts("foreign_writer", &[&topic, "offsets reset"]);
    s.connector.cli("offsets reset", &["--yes"]).succeeds();
    s.connector.catch_up();

    s.sql("UPDATE t SET version = 1");
    s.connector.catch_up();
    let exported = s.connector.cli("offsets export", &[]).succeeds().stdout;
    let file = s.connector.write("offsets.json", &exported);
    let import =
        || s.connector.cli("offsets import", &[file.to_str().unwrap(), "--yes"]).succeeds();
    // Debezium runs in rowcast's place, and is then resumed by mistake after the import.
    topics.send(&topic, b"stray", None);
    import();
    topics.send(&topic, b"stray", None);
    s.connector.halts("foreign_writer", &[&topic, "offsets import"]);
    import();
    s.connector.catch_up();
    assert_eq!(s.connector.verify(&[])["equal"], true);
}

#[test]
fn aborted_records_and_retention_are_not_taken_for_another_writer() {
    let mut s = Scenario::new()
        .with_snapshot()
        .with(&[("topic.creation.default.cleanup.policy", "delete")])
        .with_table("t", KEYED, 3)
        .started("");
    let (topics, topic) = (s.connector.topics(), s.topic("t"));
    let mut running = s.connector.stream();
    s.sql("UPDATE t SET version = 1");
    running.until("the changes", |_| s.count("t", "u") == 3);
    topics.send_aborted(&topic, 2000);
    running.until("a second session", |process| {
        process.stderr().matches("streaming from").count() == 2
    });
    running.stop_with("KILL");
    s.assert_exact();

    topics.send_aborted(&topic, 2000);
    topics.delete_before(&topic, topics.high_watermark(&topic, 0) - 10);
    s.connector.catch_up();
    // Aborted records do not hide another writer either.
    topics.send_aborted(&topic, 2000);
    (0..4).for_each(|_| topics.send(&topic, b"stray", None));
    s.connector.halts("foreign_writer", &[&topic]);
}

#[test]
fn a_topic_is_created_compacted_only_where_a_key_is_one_rows_alone() {
    let s =
        Scenario::new().with_snapshot().with_table("orders_1", ID, 1).with_table("k", KEYLESS, 1);
    let s = s.with_table("a", ID, 1).with_table("a_old", ID, 1).with_table("alone", ID, 1);
    let (name, topics) = (&s.connector.name, s.connector.topics());
    let regex = r"(.*\.orders)_\d+|(.*\.a)_old|(.*)\.\w+(\.alone)";
    routed(&s.connector, regex, "$1$2$3$4").catch_up();
    for (topic, policy) in [
        (s.topic("orders"), "delete"),
        (s.topic("a"), "delete"),
        (s.topic("k"), "delete"),
        (format!("{name}.alone"), "compact"),
    ] {
        let settings = topics.settings(&topic);
        assert_eq!(settings["cleanup.policy"], policy, "{topic}");
        assert!(policy == "compact" || settings["retention.ms"] == "-1", "{topic} expires");
    }
}

#[test]
fn a_second_table_halts_before_compaction_can_lose_a_row() {
    let mut s = Scenario::new().with_snapshot().with_table("t", ID, 2);
    let topic = s.topic("t");
    s.connector = routed(&s.connector, "(.*)_old", "$1");
    s.connector.catch_up();
    let topics = s.connector.topics();
    assert_eq!(topics.settings(&topic)["cleanup.policy"], "compact");
    s = s.with_table("t_old", ID, 2);
    s.connector.halts("shared_topic_compacted", &[&topic, &s.qualified("t_old")]);
    assert!(s.connector.cli("check", &[]).exits(2).stdout.contains("shared_topic_compacted"));
    assert_eq!(count(&s.connector, &topic), 2);

    let unique = s.connector.with(&[
        ("topic.creation.groups", "unique"),
        ("topic.creation.unique.include", &topic),
        ("topic.creation.unique.cleanup.policy", "compact"),
    ]);
    unique.catch_up();
    s.sql("INSERT INTO t_old (id) VALUES (3)");
    topics.alter(&topic, "cleanup.policy", "delete");
    s.connector.catch_up();
    let mut keys = Vec::new();
    topics.scan(&topic, |record| {
        keys.push(serde_json::from_slice::<Value>(record.key().unwrap()).unwrap())
    });
    assert_eq!(keys, [1, 2, 1, 2, 3].map(|id| json!({"id": id})));
}
