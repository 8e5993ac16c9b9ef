//! Slow work never outlasts the Kafka transaction that holds the progress before it.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use rowcast_tests::relay::Listener;

use crate::scenario::{KEYED, Scenario};

/// Holds each request back for `delay`.
fn distant(port: u16, delay: Duration) -> Listener {
    Listener::start(("127.0.0.1", 0), move |mut client| {
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            thread::sleep(delay);
            if server.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
    })
}

#[test]
fn binding_many_tables_outlasts_no_transaction() {
    let mut s = Scenario::new().with_table("large", KEYED, 1);
    let registry = &s.connector.servers.registry;
    let relay = distant(registry.port, Duration::from_millis(50));
    let url = registry.url().replace(&registry.port.to_string(), &relay.port().to_string());
    s = s.with(&[
        ("schema.registry.url", &url),
        ("producer.override.transaction.timeout.ms", "3000"),
    ]);
    let tables = Vec::from_iter((0..30).map(|nth| format!("t{nth}")));
    s = s.started(&String::from_iter(
        tables.iter().map(|it| format!("CREATE TABLE {it} (id INT PRIMARY KEY);")),
    ));
    // This transaction's records open a Kafka transaction. Its events arrive together with those of
    // the next ones.
    s.sql(
        "SET cte_max_recursion_depth = 5000; INSERT INTO large (id)
         WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 4000) SELECT i FROM n",
    );
    s.sql(&String::from_iter(tables.iter().map(|it| format!("INSERT INTO {it} VALUES (1);"))));
    s.connector.catch_up();
    assert_eq!((s.ids("large").len(), s.ids("t29")), (3999, vec![1]));
}
