//! Many tables share their requests to the servers, and a restart needs few.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rowcast_tests::http;
use rowcast_tests::relay::{Api, Interceptor};
use rowcast_tests::servers::{Kafka, Registry, Servers, Tuning};
use serde_json::json;

use crate::registry_proxy::intercepted;
use crate::scenario::Scenario;

const TABLES: usize = 120;

/// Each table has a column of its own, so no two share a schema's text or could read each other's.
fn with_tables(mut s: Scenario, tables: usize) -> Scenario {
    for n in 0..tables {
        s.sql(&format!("CREATE TABLE t{n} (id INT PRIMARY KEY, c{n} INT DEFAULT {n})"));
    }
    insert_into_each(&mut s, tables, 1);
    s.with_snapshot()
}

fn insert_into_each(s: &mut Scenario, tables: usize, id: usize) {
    (0..tables).for_each(|n| s.sql(&format!("INSERT INTO t{n} (id) VALUES ({id})")));
}

#[test]
fn tables_share_their_requests_and_a_restart_needs_few() {
    const COUNTED: [Api; 4] = [Api::CreateTopics, Api::DescribeConfigs, Api::Metadata, Api::EndTxn];
    let kafka = Kafka::start(Tuning::QuickStart).unwrap();
    let (advertised, behind) = kafka.relayed.unwrap();
    let s = Scenario::on(&Servers { kafka: kafka.into(), ..Servers::shared().clone() });
    let mut s = with_tables(s, TABLES);
    let counts = Arc::<[AtomicUsize; 5]>::default();
    let (by_broker, by_registry) = (counts.clone(), counts.clone());
    let _broker = Interceptor::default().relay(advertised, behind, move |request| {
        if let Some(kind) = COUNTED.iter().position(|api| api.is_of(&request)) {
            by_broker[kind].fetch_add(1, SeqCst);
        }
        request
    });
    let (mut connector, _registry) = intercepted(&s, move |_| {
        by_registry[4].fetch_add(1, SeqCst);
        None
    });
    connector.set("bootstrap.servers", &format!("127.0.0.1:{advertised}"));
    let take_counts = || counts.each_ref().map(|count| count.swap(0, SeqCst));

    s.assert_exact_with(&connector);
    let [creations, descriptions, _, _, registry] = take_counts();
    assert!(creations < TABLES / 2 && descriptions < TABLES / 2, "{creations}, {descriptions}");
    // A key and a value are each looked for and registered, and the start checks the registry.
    assert!(registry <= TABLES * 4 + 1, "{registry} requests to the registry");

    insert_into_each(&mut s, TABLES, 2);
    s.assert_exact_with(&connector);
    let counts @ [creations, descriptions, metadata, commits, registry] = take_counts();
    let are_few = [descriptions, commits, registry].iter().all(|&count| count < TABLES / 2);
    // librdkafka itself asks for the leader of each topic that is opened, but nothing waits for that.
    assert!(creations == 0 && are_few && metadata < TABLES * 3, "a restart took {counts:?}");
}

#[test]
#[ignore = "takes a minute"]
fn stored_schema_ids_are_not_used_with_another_registry() {
    const TABLES: usize = 60;
    // A key's id is a part of the key, so with another one the table would halt.
    let keys = [("key.converter", "org.apache.kafka.connect.json.JsonConverter")];
    let mut s = with_tables(Scenario::new().with(&keys), TABLES);
    s.connector.catch_up();

    // A new registry gives the same subjects other ids, as one does that has lost its data. In the
    // second, the tables that change first keep their ids, so only the newest id shows the loss.
    let backwards = Vec::from_iter((0..TABLES).rev());
    let half_as_before = Vec::from_iter((TABLES / 2..TABLES).rev().chain(0..TABLES / 2));
    let old = s.connector.servers.registry.url();
    for (id, order) in [(2, backwards), (3, half_as_before)] {
        let registry = Registry::start().unwrap();
        let url = registry.url();
        for n in order {
            let subject = format!("subjects/{}-value/versions", s.topic(&format!("t{n}")));
            let schema = &http::call("GET", &format!("{old}/{subject}/1"), None).unwrap()["schema"];
            http::call("POST", &format!("{url}/{subject}"), Some(&json!({"schema": schema})))
                .unwrap();
        }
        s.connector.set("schema.registry.url", &url);
        (0..TABLES).rev().for_each(|n| s.sql(&format!("INSERT INTO t{n} (id) VALUES ({id})")));
        s.connector.catch_up();

        for n in 0..TABLES {
            let (topic, mut id) = (s.topic(&format!("t{n}")), 0);
            s.connector.topics().scan(&topic, |message| {
                let value = rdkafka::Message::payload(message).unwrap();
                id = u32::from_be_bytes(value[1..5].try_into().unwrap());
            });
            let latest = format!("{url}/subjects/{topic}-value/versions/latest");
            assert_eq!(http::call("GET", &latest, None).unwrap()["id"], id, "in {topic}");
        }
    }
}

#[test]
fn a_registry_with_a_rate_limit_is_not_flooded() {
    const TABLES: usize = 40;
    const PER_SECOND: usize = 25;
    let s = with_tables(Scenario::new(), TABLES);
    let (served, refused) = (Mutex::new(VecDeque::new()), Arc::new(AtomicUsize::new(0)));
    let counted = refused.clone();
    let (connector, _registry) = intercepted(&s, move |_| {
        let mut served = served.lock().unwrap();
        served.retain(|time: &Instant| time.elapsed() < Duration::from_secs(1));
        if served.len() < PER_SECOND {
            served.push_back(Instant::now());
            return None;
        }
        counted.fetch_add(1, SeqCst);
        Some((429, r#"{"error_code":42901,"message":"Too many requests"}"#.into()))
    });
    let run = s.assert_exact_with(&connector);
    assert!(!run.logs(&["starting again"]), "the connector had to start again: {run}");
    let refused = refused.load(SeqCst);
    assert!(refused < TABLES * 4, "{refused} requests were refused");
}
