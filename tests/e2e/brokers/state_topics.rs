//! Topics of state that were made by hand.

use rowcast_tests::names::unique_name;
use rowcast_tests::relay::{Api, KafkaProxy};
use rowcast_tests::run::Running;
use rowcast_tests::wait;
use rowcast_tests::worker::Worker;

use super::{TABLE, behind, offsets_topic, run_fixes};
use crate::check::findings;
use crate::scenario::Scenario;

fn with_a_row() -> Scenario {
    let mut s = Scenario::new().with_snapshot();
    s.sql(&format!("{TABLE}; INSERT INTO t (id) VALUES (1)"));
    s
}

#[test]
fn a_topic_that_would_lose_state_is_refused_with_a_fix_that_works() {
    let s = with_a_row();
    let (offsets, topics) = (offsets_topic(&s), s.connector.topics());
    let signals = offsets.replace("offsets", "signals");
    topics.create(&offsets, 1, &[("cleanup.policy", "compact,delete")]);
    topics.create(&signals, 1, &[("retention.ms", "-1"), ("retention.bytes", "1000000")]);
    let found = findings(&s.connector, &[]);
    for topic in [&offsets, &signals] {
        assert!(found.iter().any(|it| it["fix"].to_string().contains(topic)), "{found:#?}");
    }
    let refusal =
        s.connector.run().is_refused(&[&offsets, "retention.ms", &signals, "retention.bytes"]);
    assert_eq!(topics.high_watermark(&offsets, 0), 0);
    run_fixes(&refusal);
    wait::until("the new settings", || findings(&s.connector, &[]).is_empty());
    s.assert_exact();
}

#[test]
fn a_topic_that_loses_nothing_is_accepted() {
    let s = with_a_row();
    let (offsets, topics) = (offsets_topic(&s), s.connector.topics());
    let signals = offsets.replace("offsets", "signals");
    topics.create(&offsets, 3, &[("cleanup.policy", "compact,delete"), ("retention.ms", "-1")]);
    topics.create(&signals, 3, &[("cleanup.policy", "compact")]);
    s.assert_exact();
    for _ in 0..2 {
        s.connector.cli("snapshot", &[&s.qualified("t")]).succeeds();
    }
    let mut keys = Vec::new();
    topics.scan(&signals, |record| keys.push(rdkafka::Message::key(record).unwrap().to_vec()));
    assert_ne!(keys[0], keys[1], "compaction would drop the first signal");
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [1, 1]);
}

/// The least ACLs do not allow DescribeConfigs on a connector's own topics.
#[test]
fn an_offsets_topic_whose_settings_are_hidden_is_judged_by_what_it_does() {
    const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
    for (policy, loses_start, is_refused) in
        [("compact", false, false), ("delete", false, true), ("compact,delete", true, true)]
    {
        let s = with_a_row();
        let proxy = KafkaProxy::start(&s.connector.servers.kafka, &[], |request| {
            let mut reply = request.pass()?;
            if request.is(Api::DescribeConfigs)
                && (request.holds(".offsets") || request.holds(".signals"))
            {
                reply[12..14].copy_from_slice(&TOPIC_AUTHORIZATION_FAILED.to_be_bytes());
            }
            Some(reply)
        });
        let (connector, topic, topics) =
            (behind(&s, &proxy), offsets_topic(&s), s.connector.topics());
        topics.create(&topic, 1, &[("cleanup.policy", policy)]);
        if loses_start {
            connector.catch_up();
            topics.delete_before(&topic, 1);
        }
        match is_refused {
            true => {
                connector.run().is_refused(&[&topic, "cleanup.policy=compact", "DescribeConfigs"])
            }
            false => s.assert_exact_with(&connector),
        };
    }
}

#[test]
fn a_worker_refuses_a_topic_that_would_lose_its_connectors() {
    let (s, group) = (Scenario::new(), unique_name("g"));
    let topics = s.connector.topics();
    let (configs, statuses) =
        (format!("_rowcast.{group}.configs"), format!("_rowcast.{group}.statuses"));
    let start = || {
        let (file, _) = Worker::file(&s.connector, &group, "");
        Running::spawn(&mut s.connector.command("worker", &file, &[])).finish()
    };
    topics.create(&configs, 1, &[]);
    topics.create(&statuses, 5, &[("cleanup.policy", "compact")]);
    run_fixes(&start().is_refused(&[&configs, "cleanup.policy=delete"]));
    wait::until("the new policy", || topics.settings(&configs)["cleanup.policy"] == "compact");
    start().is_refused(&[&statuses, "5 partitions", "--delete --topic"]);
    topics.delete(&statuses);
    Worker::start(&s.connector, &group, "");
}
