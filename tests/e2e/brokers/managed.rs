//! Brokers that limit a topic's settings, or give topics no ids.

use rowcast_tests::names::unique_name;
use rowcast_tests::relay::{Api, KafkaProxy};
use rowcast_tests::worker::Worker;

use super::{TABLE, behind, offsets_topic};
use crate::check::findings;
use crate::scenario::Scenario;

const POLICY_VIOLATION: i16 = 44;

/// A broker that refuses a new topic unless it `allows` each of the topic's settings.
fn with_policy(s: &Scenario, allows: fn(&str, &str) -> bool) -> KafkaProxy {
    KafkaProxy::start(&s.connector.servers.kafka, &[], move |request| {
        if !request.is(Api::CreateTopics) {
            return request.pass();
        }
        let mut fields = request.body();
        assert_eq!(fields.number(4), 1, "topics are created one at a time");
        let (topic, _counts_and_no_assignment) = (fields.text(), fields.take(10));
        let mut settings = (0..fields.number(4)).map(|_| (fields.text(), fields.text()));
        let Some((name, _)) = settings.find(|(name, value)| !allows(name, value)) else {
            return request.pass();
        };
        let text = |text: &str| [&(text.len() as i16).to_be_bytes(), text.as_bytes()].concat();
        let reason = text(&format!("our plan does not offer this {name}"));
        request.answer(&[
            &[0; 4],
            &1i32.to_be_bytes(),
            &text(topic),
            &POLICY_VIOLATION.to_be_bytes(),
            &reason,
        ])
    })
}

fn confluent_cloud(name: &str, value: &str) -> bool {
    match name {
        "segment.bytes" => value.parse::<u64>().unwrap() >= 52_428_800,
        _ => name != "min.cleanable.dirty.ratio",
    }
}

fn msk_serverless(name: &str, _: &str) -> bool {
    ["cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms"].contains(&name)
}

#[test]
fn a_first_start_does_without_the_tuning_that_brokers_refuse() {
    for (allows, segment_bytes, lag) in [
        (confluent_cloud as fn(&str, &str) -> bool, "52428800", "604800000"),
        (msk_serverless, "1073741824", "0"),
    ] {
        let mut s = Scenario::new()
            .with_snapshot()
            .with(&[("topic.creation.default.max.message.bytes", "2000000")]);
        s.sql(&format!("{TABLE}; INSERT INTO t (id) VALUES (1)"));
        let proxy = with_policy(&s, allows);
        let connector = behind(&s, &proxy);
        let found = findings(&connector, &[]);
        assert!(found.is_empty(), "{found:#?}");
        assert!(s.assert_exact_with(&connector).logs(&["WARN", "our plan does not offer this"]));

        let signals = offsets_topic(&s).replace("offsets", "signals");
        for (topic, name, value) in [
            (&offsets_topic(&s), "cleanup.policy", "compact"),
            (&offsets_topic(&s), "segment.bytes", segment_bytes),
            (&signals, "retention.ms", "-1"),
            (&s.topic("t"), "cleanup.policy", "compact"),
            (&s.topic("t"), "max.message.bytes", "2000000"),
            (&s.topic("t"), "min.compaction.lag.ms", lag),
        ] {
            assert_eq!(connector.topics().settings(topic)[name], value, "{name} of {topic}");
        }
        Worker::start(
            &connector,
            &unique_name("g"),
            &format!("bootstrap.servers={}", proxy.address),
        );
    }
}

#[test]
fn a_setting_that_is_essential_or_the_users_is_never_dropped() {
    let lag = [("topic.creation.default.min.compaction.lag.ms", "604800000")];
    for (allows, settings, name) in [
        (msk_serverless as fn(&str, &str) -> bool, &lag[..], "min.compaction.lag.ms"),
        (|name, _| name != "cleanup.policy", &[], "cleanup.policy"),
    ] {
        let mut s = Scenario::new().with_snapshot().with(settings);
        s.sql(&format!("{TABLE}; INSERT INTO t (id) VALUES (1)"));
        let (proxy, reason) =
            (with_policy(&s, allows), format!("our plan does not offer this {name}"));
        let connector = behind(&s, &proxy);
        assert!(findings(&connector, &[]).iter().any(|it| it.to_string().contains(&reason)));
        connector.run().is_refused(&[&reason]);
        assert_eq!(connector.topics().partitions(&s.topic("t")), 0);
    }
}

/// Topic ids came with version 10 of the metadata, and version 13 of a fetch.
fn without_topic_ids(s: &Scenario) -> KafkaProxy {
    KafkaProxy::start(
        &s.connector.servers.kafka,
        &[(Api::Metadata, 9), (Api::Fetch, 12)],
        |request| request.pass(),
    )
}

#[test]
fn a_topic_with_no_id_is_missed_when_it_is_created_again() {
    let mut s = Scenario::new();
    let proxy = without_topic_ids(&s);
    let (connector, topics) = (behind(&s, &proxy), s.connector.topics());
    s.sql(TABLE);
    connector.catch_up();
    s.sql("INSERT INTO t (id) VALUES (1)");
    connector.catch_up();
    topics.delete(&s.topic("t"));
    topics.create(&s.topic("t"), 1, &[("cleanup.policy", "compact")]);
    s.sql("INSERT INTO t (id) VALUES (2)");
    connector.run().halts("topic_missing", &[&s.topic("t")]);
    s.request_resync("t");
    connector.catch_up();
    s.assert_repaired();
}

#[test]
fn topic_ids_that_come_with_an_upgrade_halt_nothing() {
    let mut s = Scenario::new();
    let proxy = without_topic_ids(&s);
    let connector = behind(&s, &proxy);
    s.sql(TABLE);
    connector.catch_up();
    for id in 1..=3 {
        if id == 3 {
            proxy.upgrade();
        }
        s.sql(&format!("INSERT INTO t (id) VALUES ({id})"));
        connector.catch_up();
    }
    assert_eq!(s.ids("t"), [1, 2, 3]);
}
