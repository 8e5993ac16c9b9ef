//! Tests of the harness: the oracle sees differences, the registry copes with parallel tests, and
//! no server is left running.

use std::net::TcpStream;
use std::process::Command;
use std::thread;

use rowcast_tests::names::unique_name;
use rowcast_tests::oracle::Oracle;
use rowcast_tests::process::Process;
use rowcast_tests::servers::Servers;
use rowcast_tests::{http, wait};
use serde_json::json;

use crate::scenario::Scenario;

#[test]
fn the_oracle_notices_each_unlogged_change() {
    let changes = [
        ("last_bit", "UPDATE last_bit SET f = 16777214"),
        ("extra_row", "INSERT INTO extra_row (id) VALUES (2)"),
        ("lost_twin", "DELETE FROM lost_twin LIMIT 1"),
        ("null_or_empty", "UPDATE null_or_empty SET s = ''"),
    ];
    let mut s = Scenario::new().started("");
    for (table, _) in changes {
        s.sql(&format!(
            "CREATE TABLE {table} (id INT, f FLOAT, s TEXT);
             INSERT INTO {table} VALUES (1, 16777215, NULL), (1, 16777215, NULL)"
        ));
    }
    s.assert_exact();
    s.sql("SET sql_log_bin = 0");
    let mut oracle = Oracle::read(&s.connector, &s.db);
    for (table, change) in changes {
        s.session.run(change);
        assert!(oracle.compare(table).is_err(), "{change}");
    }
}

/// Debezium's converter does not try again, so one refusal would fail its task.
#[test]
fn the_registry_takes_schemas_from_many_clients_at_once() {
    let (url, name) = (Servers::shared().registry.url(), unique_name("crowd"));
    let register_versions = |client: u32| {
        let ids = (0..4).map(|version| {
            let field = json!({"name": format!("of{version}"), "type": "int", "default": 0});
            let schema = json!({"type": "record", "name": name, "fields": [field]});
            let route = format!("{url}/subjects/{name}-{client}/versions");
            let body = json!({"schema": schema.to_string()});
            http::call("POST", &route, Some(&body)).unwrap()["id"].as_u64().unwrap()
        });
        Vec::from_iter(ids)
    };
    let ids = thread::scope(|scope| {
        let clients = (0..12).map(|client| scope.spawn(move || register_versions(client)));
        Vec::from_iter(Vec::from_iter(clients).into_iter().map(|client| client.join().unwrap()))
    });
    assert!(ids.iter().all(|of_client| *of_client == ids[0]), "{ids:?}");
}

#[test]
#[ignore = "starts a second set of servers"]
fn servers_die_with_a_process_that_is_killed() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_servers"));
    let mut owner = Process::spawn(command.env_remove("ROWCAST_SERVERS")).unwrap();
    owner.wait_until("the servers", |owner| owner.stdout().contains("export ")).unwrap();
    let printed = owner.stdout();
    let ports = printed.rsplit('=').next().unwrap().trim().split(',');
    let addresses: Vec<_> = ports.map(|port| format!("127.0.0.1:{port}")).collect();
    let listening =
        || addresses.iter().filter(|address| TcpStream::connect(address).is_ok()).count();
    assert_eq!(listening(), 3);
    owner.signal("KILL").unwrap();
    wait::until("the servers to end", || listening() == 0);
}
