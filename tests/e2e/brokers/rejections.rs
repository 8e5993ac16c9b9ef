//! Records that the brokers will never take.

use rdkafka::Message;
use rdkafka::message::Headers;
use rowcast_tests::relay::{Api, KafkaProxy, Request};
use rowcast_tests::wait;

use super::{TABLE, behind, offsets_topic, run_fixes};
use crate::scenario::Scenario;

/// Kafka 4 refuses a timestamp that is more than an hour ahead.
#[test]
fn a_record_that_the_broker_rejects_halts_at_its_transaction() {
    let mut s = Scenario::new();
    let topic = format!("{}.events", s.connector.name);
    s = s.with(&[
        ("key.converter", "org.apache.kafka.connect.storage.StringConverter"),
        ("transforms", "o"),
        ("transforms.o.type", "EventRouter"),
        ("transforms.o.route.topic.replacement", &topic),
        ("transforms.o.table.field.event.timestamp", "at"),
    ]);
    s = s.started(
        "CREATE TABLE outbox (id INT PRIMARY KEY, aggregatetype TEXT, aggregateid TEXT, payload TEXT, at DATETIME)",
    );
    let mut insert = |rows: &[(i32, &str)]| {
        let row = |(id, at): &(i32, &str)| format!("({id}, 'a', '{id}', '$secret', '{at}')");
        s.transaction(&format!(
            "INSERT INTO outbox VALUES {}",
            Vec::from_iter(rows.iter().map(row)).join(",")
        ))
    };
    let (past, future) = ("2020-01-01", "2200-01-01");
    insert(&[(1, past)]);
    insert(&[(2, past)]);
    let one_bad = insert(&[(3, past), (4, future)]);
    insert(&[(5, past)]);
    let two_bad = insert(&[(6, future), (7, future)]);
    insert(&[(8, past)]);
    let keys = || {
        let mut keys = String::new();
        s.connector.topics().scan(&topic, |record| {
            assert_eq!(record.timestamp().to_millis().map(|it| it % 86_400_000), Some(0));
            let id = record.headers().unwrap().iter().find(|header| header.key == "id");
            assert_eq!(id.unwrap().value, record.key());
            keys += str::from_utf8(record.key().unwrap()).unwrap();
        });
        keys
    };

    let setting = "message.timestamp.after.max.ms";
    s.connector.halts("record_rejected", &[&topic, setting, &one_bad]);
    assert_eq!(keys(), "12");
    s.connector.cli("offsets skip", &["--yes"]).succeeds();
    s.connector.run().halts("record_rejected", &[&topic, setting, &two_bad]);
    assert_eq!(keys(), "125");
    s.connector.topics().alter(&topic, setting, &i64::MAX.to_string());
    s.connector.catch_up();
    assert_eq!(keys(), "125678");
}

/// The reply to a Produce request of version 3, for a topic's first partition.
fn refusal(request: &Request<'_>, topic: &str, error: i16) -> Option<Vec<u8>> {
    let (one, length) = (1i32.to_be_bytes(), (topic.len() as i16).to_be_bytes());
    let error = error.to_be_bytes();
    request.answer(&[&one, &length, topic.as_bytes(), &one, &[0; 4], &error, &[0xff; 16], &[0; 4]])
}

/// Event Hubs, for one, does not take the default codec.
#[test]
fn brokers_that_refuse_the_codec_get_batches_with_none() {
    const UNSUPPORTED_FOR_MESSAGE_FORMAT: i16 = 43;
    let mut s = Scenario::new().started(TABLE);
    let proxy = KafkaProxy::start(&s.connector.servers.kafka, &[(Api::Produce, 3)], |request| {
        let mut fields = request.body();
        // Only the transactional producer has an id, and only it compresses.
        if !request.is(Api::Produce) || fields.0.starts_with(&[0xff, 0xff]) {
            return request.pass();
        }
        let (_id, _acks_timeout_and_count, topic) = (fields.text(), fields.take(10), fields.text());
        let (_up_to_attributes, attributes) = (fields.take(12 + 21), fields.number(2));
        match attributes & 7 {
            0 => request.pass(),
            _ => refusal(request, topic, UNSUPPORTED_FOR_MESSAGE_FORMAT),
        }
    });
    let connector = behind(&s, &proxy);
    s.fill("t", 30, 1_000);
    let run = connector.run().succeeds();
    assert!(run.stderr.contains("batches are no longer compressed"), "{run}");
    s.assert_exact_with(&connector);
}

/// Some managed services have a size limit that no topic's settings show.
#[test]
fn a_hidden_size_limit_gets_smaller_batches_or_a_halt() {
    const MESSAGE_TOO_LARGE: i16 = 10;
    let mut s =
        Scenario::new().with(&[("producer.override.compression.type", "none")]).started(TABLE);
    let topic = s.topic("t");
    let proxy =
        KafkaProxy::start(&s.connector.servers.kafka, &[(Api::Produce, 3)], move |request| {
            if !request.is(Api::Produce) || !request.holds(&topic) || request.bytes.len() < 100_000
            {
                return request.pass();
            }
            refusal(request, &topic, MESSAGE_TOO_LARGE)
        });
    let connector = behind(&s, &proxy);
    s.fill("t", 30, 10_000);
    s.assert_exact_with(&connector);
    let large = s.transaction("INSERT INTO t VALUES (31, REPEAT('$secret', 20000))");
    connector.run().halts("record_too_large", &[&s.topic("t"), &large]);
}

#[test]
fn state_too_large_for_its_topic_is_refused_with_a_fix_that_works() {
    let mut s = Scenario::new().with(&[("producer.override.compression.type", "none")]);
    let (topic, topics) = (offsets_topic(&s), s.connector.topics());
    s.sql(&format!("{TABLE}; INSERT INTO t (id) VALUES (1)"));
    s = s.with_snapshot();
    // The first limit refuses even the claim, and the second the checkpoint.
    for limit in ["80", "150"] {
        topics.create(&topic, 1, &[("cleanup.policy", "compact"), ("max.message.bytes", limit)]);
        let refusal = s.connector.run().is_refused(&[&topic, "too large", "max.message.bytes"]);
        if limit == "80" {
            topics.delete(&topic);
            continue;
        }
        run_fixes(&refusal);
        wait::until("the new limit", || topics.settings(&topic)["max.message.bytes"] != limit);
    }
    s.assert_exact();
}
