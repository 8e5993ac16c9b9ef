//! Brokers that are far away.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use rowcast_tests::relay::KafkaProxy;

use super::behind;
use crate::scenario::Scenario;

#[test]
fn far_brokers_get_large_batches_as_far_as_the_topics_take_them() {
    let mut s = Scenario::new().with(&[("producer.override.compression.type", "none")]).started(
        "CREATE TABLE t (id INT PRIMARY KEY, body VARCHAR(1000)); CREATE TABLE premade LIKE t",
    );
    s.connector.topics().create(&s.topic("premade"), 1, &[]);
    let largest = Arc::new(AtomicUsize::new(0));
    let noted = largest.clone();
    let proxy = KafkaProxy::start(&s.connector.servers.kafka, &[], move |request| {
        noted.fetch_max(request.bytes.len(), Relaxed);
        thread::sleep(Duration::from_millis(10));
        request.pass()
    });
    let connector = behind(&s, &proxy);
    s.fill("t", 8_000, 1_000);
    connector.catch_up();
    assert!(largest.swap(0, Relaxed) > 2_000_000);

    s.fill("premade", 8_000, 1_000);
    s.assert_exact_with(&connector);
    assert!(largest.load(Relaxed) < 1_100_000);
}
