//! Registries that answer as Confluent's does, or from behind a proxy.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rowcast_tests::connector::Connector;
use rowcast_tests::http;
use serde_json::{Value, json};

use super::TABLE;
use crate::check::findings;
use crate::registry_proxy::intercepted;
use crate::scenario::Scenario;

/// Adds a column and a row for each of `ids`.
fn change_schema(s: &mut Scenario, ids: impl Iterator<Item = usize>) {
    for id in ids {
        s.sql(&format!("ALTER TABLE t ADD c{id} INT; INSERT INTO t (id) VALUES ({id})"));
    }
}

#[test]
fn requests_grow_linearly_with_schema_changes() {
    const CHANGES: usize = 25;
    let mut s = Scenario::new().started(TABLE);
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    let (connector, _proxy) = intercepted(&s, move |_| {
        counted.fetch_add(1, SeqCst);
        None
    });
    change_schema(&mut s, 1..=CHANGES);
    s.assert_exact_with(&connector);
    let requests = requests.load(SeqCst);
    assert!(requests <= CHANGES * 8, "{requests} requests");
}

/// Deleting for good, or restoring a backup, gives the same numbers to other schemas and ids.
#[test]
fn a_version_that_the_registry_no_longer_has_is_not_used() {
    // The version that the last change would go back to is deleted, or replaced under its number.
    for is_replaced in [false, true] {
        let mut s = Scenario::new().started(TABLE);
        let subject = format!("{}-value", s.topic("t"));
        let replacement = Arc::<Mutex<Option<String>>>::default();
        let (served, first) = (replacement.clone(), format!("{subject}/versions/1"));
        let registrations = Arc::new(AtomicUsize::new(0));
        let counted = registrations.clone();
        let (connector, _proxy) = intercepted(&s, move |request| {
            if request.method == "POST" && request.path.ends_with("-value/versions") {
                counted.fetch_add(1, SeqCst);
            }
            served
                .lock()
                .unwrap()
                .clone()
                .filter(|_| request.path.ends_with(&first))
                .map(|body| (200, body))
        });
        let mut running = connector.stream();
        s.sql("INSERT INTO t (id) VALUES (0)");
        change_schema(&mut s, 1..=3);
        running.until("the rows", |_| s.ids("t").len() == 4);
        let versions =
            format!("{}/subjects/{subject}/versions", s.connector.servers.registry.url());
        if is_replaced {
            let second = http::call("GET", &format!("{versions}/2"), None).unwrap();
            *replacement.lock().unwrap() = Some(second.to_string());
        } else {
            http::call("DELETE", &format!("{versions}/1"), None).unwrap();
        }
        s.sql("ALTER TABLE t DROP c1, DROP c2, DROP c3; INSERT INTO t (id) VALUES (4)");
        // A deleted version's records cannot be decoded any more.
        running.until("the row", |_| {
            let mut count = 0;
            s.connector.topics().scan(&s.topic("t"), |_| count += 1);
            count == 5
        });
        let run = running.stop_with("TERM").succeeds();
        assert!(!run.logs(&["starting again"]), "{run}");
        assert_eq!(registrations.load(SeqCst), 5, "the schema was not registered anew");
    }
}

#[test]
fn a_422_is_not_taken_for_an_incompatible_schema() {
    let mut s = Scenario::new().started(TABLE);
    s.sql("INSERT INTO t (id) VALUES (1)");
    for (code, fix) in
        [(42201, "field.name.adjustment.mode"), (42205, "READWRITE"), (42209, "too large")]
    {
        let (connector, _proxy) = intercepted(&s, move |request| {
            let body = json!({"error_code": code, "message": rowcast_tests::secret::TEXT});
            (request.method == "POST").then(|| (422, body.to_string()))
        });
        connector.run().is_refused(&[&s.topic("t"), &code.to_string(), fix]);
        let found = Value::from(findings(&connector, &[])).to_string();
        assert!(found.contains(fix) && !found.contains("schema_incompatible"), "{found}");
    }
    s.assert_exact();
}

/// A proxy's 404 must not be read as "no such subject", which would hide the versions that the next
/// schema derives from.
#[test]
fn a_proxys_404_is_waited_out() {
    let mut s = Scenario::new().started(TABLE);
    s.sql("INSERT INTO t (id) VALUES (1)");
    s.connector.catch_up();
    s.sql("ALTER TABLE t ADD n INT NOT NULL; INSERT INTO t (id, n) VALUES (2, 2)");
    let failures = AtomicUsize::new(0);
    let (connector, _proxy) = intercepted(&s, move |request| {
        let fails = request.path.ends_with("-value/versions") && request.method == "GET";
        (fails && failures.fetch_add(1, SeqCst) < 2).then(|| (404, "default backend - 404".into()))
    });
    assert!(connector.catch_up().logs(&["WARN", "404"]));
    // A resync brings the value that row 1 has gained.
    assert_eq!(s.ids("t"), [1, 2, 1]);
}

/// Apicurio has no references under Confluent's API, so the value's schema is served in two parts.
#[test]
fn a_schema_with_references_is_used_and_read() {
    let mut s = Scenario::new().started(TABLE);
    s.sql("INSERT INTO t (id) VALUES (1)");
    s.connector.catch_up();
    let id = s.records("t")[0].change().schema_id;
    let mut schema = s.connector.servers.registry.schema(id).unwrap();
    let fields = schema["fields"].as_array_mut().unwrap();
    let field = fields.iter_mut().find(|field| field["name"] == "source").unwrap();
    let source = field["type"].take();
    let name =
        format!("{}.{}", source["namespace"].as_str().unwrap(), source["name"].as_str().unwrap());
    field["type"] = name.as_str().into();
    let references = json!([{"name": name, "subject": "shared-source", "version": 3}]);
    let referring =
        json!({"id": id, "schema": schema.to_string(), "references": references}).to_string();
    let (connector, _proxy) =
        intercepted(&s, move |request| match request.path.split('?').next()? {
            path if path.ends_with("/shared-source/versions/3") => {
                Some((200, json!({"id": 0, "schema": source.to_string()}).to_string()))
            }
            path if path.ends_with("-value/versions/1")
                || path.ends_with(&format!("/ids/{id}")) =>
            {
                Some((200, referring.clone()))
            }
            _ => None,
        });
    s.sql("INSERT INTO t (id) VALUES (2)");
    s.assert_exact_with(&connector.with(&[("value.converter.auto.register.schemas", "false")]));
    assert_eq!(connector.verify(&[])["equal"], true);
    assert_eq!(connector.cli("tail", &[]).succeeds().stdout.lines().count(), 2);
}

#[test]
fn check_obeys_a_transitive_compatibility_level() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, n INT)");
    s.sql("INSERT INTO t VALUES (1, 1); ALTER TABLE t DROP n; INSERT INTO t VALUES (2)");
    s.connector.catch_up();
    // This column is incompatible with the first version, and with no other.
    s.sql("ALTER TABLE t ADD n TEXT");
    let is_refused = |connector: &Connector| {
        findings(connector, &[]).iter().any(|it| it.to_string().contains("schema_incompatible"))
    };
    assert!(!is_refused(&s.connector));

    let (like_confluents, _proxy) = intercepted(&s, |request| {
        let is_for_all =
            request.path.contains("/compatibility/") && request.path.ends_with("-value/versions");
        is_for_all.then(|| (200, json!({"is_compatible": false}).to_string()))
    });
    assert!(is_refused(&like_confluents));

    let config = format!("{}/config/{}-value", s.connector.servers.registry.url(), s.topic("t"));
    http::call("PUT", &config, Some(&json!({"compatibility": "BACKWARD_TRANSITIVE"}))).unwrap();
    assert!(is_refused(&s.connector));
}
