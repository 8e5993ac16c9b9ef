//! What a worker refuses, and what it never shows.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rowcast_tests::certificates::Certificate;
use rowcast_tests::names::unique_name;
use rowcast_tests::process::TempDir;
use rowcast_tests::relay::{Listener, Relay};
use rowcast_tests::run::Running;
use rowcast_tests::secret::PASSWORD;
use rowcast_tests::servers::free_port;
use rowcast_tests::worker::Worker;
use rowcast_tests::{http, secret, wait};
use serde_json::json;

use super::worker;
use crate::scenario::Scenario;

#[test]
fn a_request_with_no_credentials_is_refused() {
    let s = Scenario::new();
    let mut worker = worker(
        &s,
        &format!("rest.auth.token={PASSWORD}\nrest.auth.user=ops\nrest.auth.password=pw"),
    );
    let body = json!({"name": s.connector.name, "config": s.connector.settings});
    for wrong in [
        None,
        Some("Bearer wrong"),
        Some("Bearer"),
        Some("Basic b3BzOng="),
        Some("Bearer b3BzOnB3"),
    ] {
        worker.authorization = wrong.map(String::from);
        worker.expect(401, "POST", "/connectors", Some(&body));
        for path in
            ["/", "/connectors", "/metrics", "/rowcast/status", "/health/../connectors", "/absent"]
        {
            worker.expect(401, "GET", path, None);
        }
        worker.get("/health");
    }
    for right in [format!("bearer {PASSWORD}"), "Basic b3BzOnB3".into()] {
        worker.authorization = Some(right);
        assert_eq!(worker.get("/connectors"), json!([]));
    }
    let status = |arguments: &[&str]| {
        Running::spawn(Command::new(&s.connector.binary).arg("status").args(arguments)).finish()
    };
    status(&[&worker.url]).is_refused(&["credentials"]);
    status(&[&worker.url.replace("//", "//ops:pw@")]).succeeds();
    status(&["--worker", worker.file.to_str().unwrap()]).succeeds();
    worker.running.stop_with("TERM").succeeds();

    let (file, _) = Worker::file(&s.connector, "g", &format!("listeners=http://:{}", free_port()));
    Running::spawn(&mut s.connector.command("worker", &file, &[]))
        .finish()
        .is_refused(&["rest.auth.token"]);
}

#[test]
fn https_shows_its_certificate_and_takes_no_plain_text() {
    let (s, authority, port) = (Scenario::new(), Certificate::authority("ours"), free_port());
    let store = authority.issue("worker");
    let settings = format!(
        "listeners=https://127.0.0.1:{port}\nlisteners.https.ssl.keystore.location={}\nlisteners.https.ssl.keystore.password={PASSWORD}",
        store.pkcs12_store()
    );
    let worker = worker(&s, &settings);
    let status = |trusted: &Certificate| {
        let mut command = Command::new(&s.connector.binary);
        command
            .args(["status", "--worker"])
            .arg(&worker.file)
            .env("SSL_CERT_FILE", trusted.pem_file());
        Running::spawn(&mut command).finish()
    };
    status(&authority).succeeds();
    status(&Certificate::authority("another")).is_refused(&["certificate"]);
    assert!(http::call("GET", &format!("http://127.0.0.1:{port}/health"), None).is_err());
}

#[test]
fn a_bad_request_is_refused_and_harms_nothing() {
    let s = Scenario::new();
    let worker = worker(&s, "");
    let deep = format!(r#"{{"name": "n", "config": {{"a": {}}}}}"#, "[".repeat(100_000));
    let plain = json!({"name": "n", "config": {}}).to_string();
    for (status, headers, body) in [
        (413, &[][..], json!({"name": "n", "config": {"a": "x".repeat(300_000)}}).to_string()),
        (413, &[], "x".repeat(8 << 20)),
        (400, &[], deep),
        (400, &[], format!(r#"{{"name": "n", "config": "{PASSWORD}"}}"#)),
        (400, &[], format!(r#"{{"name": "n", "config": {{"database.password": {PASSWORD}}}}}"#)),
        (400, &[], json!({"name": "a\"b\n/c", "config": s.connector.settings}).to_string()),
        (415, &[("content-type", "text/plain")], plain.clone()),
        (403, &[("origin", "http://example.com")], plain.clone()),
        (403, &[("host", "example.com:8083")], plain),
    ] {
        let reply =
            http::send_with("POST", &format!("{}/connectors", worker.url), headers, Some(body))
                .unwrap();
        assert!(reply.0 == status && secret::find_leak(&reply.1).is_none(), "{status}: {reply:?}");
    }
    assert_eq!(worker.get("/connectors"), json!([]));
    worker.running.stop_with("TERM").succeeds();
}

#[test]
fn a_submitted_connector_reads_only_the_allowed_files() {
    let (s, files) = (Scenario::new(), TempDir::new().unwrap());
    fs::create_dir(files.join("open")).unwrap();
    for name in ["open/db", "open-not"] {
        fs::write(files.join(name), format!("password={PASSWORD}")).unwrap();
    }
    symlink(files.join("open-not"), files.join("open/link")).unwrap();
    let worker = worker(
        &s,
        &format!("config.providers.file.param.allowed.paths={}", files.join("open").display()),
    );
    for (name, status) in
        [("open-not", 400), ("open/../open-not", 400), ("open/link", 400), ("open/db", 201)]
    {
        let placeholder = format!("${{file:{}:password}}", files.join(name).display());
        let config = s.connector.with(&[
            ("database.password", &placeholder),
            ("config.providers.file.param.allowed.paths", "/"),
        ]);
        let reply = worker.expect(
            status,
            "PUT",
            &format!("/connectors/{}/config", config.name),
            Some(&json!(config.settings)),
        );
        assert!(
            reply["config"]["database.password"] == placeholder
                || reply.to_string().contains("allowed.paths"),
            "{reply}"
        );
    }
    worker.await_state(&s.connector.name, "RUNNING");
    let misplaced =
        json!({"database.user": format!("${{file:{}:password}}", files.join("open/db").display())});
    worker.expect(
        400,
        "PATCH",
        &format!("/connectors/{}/config", s.connector.name),
        Some(&misplaced),
    );
}

/// Each call searches its reply for `secret::TEXT`, which is in the salt and in every password
/// here.
#[test]
fn no_reply_holds_a_secret_and_a_masked_one_is_kept() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, mail TEXT)");
    let (hash, columns) =
        (format!("column.mask.hash.v2.SHA-256.with.salt.{}", secret::TEXT), s.qualified("t.mail"));
    let login = s.connector.servers.registry.url().replace("//", &format!("//u:{PASSWORD}@"));
    let connector = s.connector.with(&[
        (&hash, &columns),
        ("schema.registry.url", &login),
        ("schema.history.internal.producer.sasl.jaas.config", PASSWORD),
    ]);
    let worker = Worker::start(&s.connector, &unique_name("g"), "");
    worker.create(&connector);
    s.sql("INSERT INTO t VALUES (1, 'a')");
    wait::until("a row", || s.ids("t") == [1]);

    let route = format!("/connectors/{}", connector.name);
    for path in ["", "/config", "/status", "/tasks", "/tasks/0/status", "/offsets", "/topics"] {
        worker.get(&format!("{route}{path}"));
    }
    for path in ["/connectors?expand=info&expand=status", "/metrics", "/rowcast/status"] {
        worker.get(path);
    }
    let (masked, validate) =
        (worker.get(&format!("{route}/config")), "/connector-plugins/rowcast/config/validate");
    assert_eq!(worker.expect(200, "PUT", validate, Some(&masked))["error_count"], 0);
    let wrong = connector.with(&[("database.password", secret::TEXT), ("name", "n")]).settings;
    assert_eq!(worker.expect(200, "PUT", validate, Some(&json!(wrong)))["error_count"], 1);
    worker.expect(400, "PUT", "/connectors/n/config", Some(&json!(wrong)));
    worker.expect(
        400,
        "PATCH",
        &format!("{route}/config"),
        Some(&json!({"database.port": PASSWORD})),
    );

    worker.expect(200, "PUT", &format!("{route}/config"), Some(&masked));
    worker.await_state(&connector.name, "RUNNING");
    s.sql("INSERT INTO t VALUES (2, 'a')");
    wait::until("a row", || s.ids("t") == [1, 2]);
    let hashes: Vec<_> =
        s.records("t").iter().map(|record| format!("{:?}", record.after()["mail"])).collect();
    assert!(hashes[0] == hashes[1] && hashes[0].len() > 60, "{hashes:?}");
    worker.running.stop_with("TERM").succeeds();
}

#[test]
fn a_stored_password_goes_to_no_new_address() {
    let s = Scenario::new();
    let connections = Arc::new(AtomicUsize::new(0));
    let counted = connections.clone();
    let other = Listener::start(("127.0.0.1", 0), move |_| _ = counted.fetch_add(1, SeqCst));
    let worker = worker(&s, "");
    worker.create(&s.connector);
    let (route, validate) = (
        format!("/connectors/{}/config", s.connector.name),
        "/connector-plugins/rowcast/config/validate",
    );
    let shown = worker.get(&route);
    for (key, value) in
        [("database.port", other.port().to_string()), ("database.ssl.mode", "disabled".into())]
    {
        let mut changed = shown.clone();
        changed[key] = json!(value);
        for (status, method, path, body) in [
            (400, "PUT", route.as_str(), &changed),
            (400, "PATCH", &route, &json!({key: value})),
            (200, "PUT", validate, &changed),
        ] {
            let reply = worker.expect(status, method, path, Some(body)).to_string();
            assert!(
                reply.contains("database.password must be given again"),
                "{method} {path}: {reply}"
            );
        }
    }
    assert_eq!((connections.load(SeqCst), worker.get(&route)), (0, shown));

    let moved = Relay::to(s.connector.servers.mysql.port);
    let with_password = json!({"database.port": moved.port(), "database.password": PASSWORD});
    worker.expect(200, "PATCH", &route, Some(&with_password));
    worker.expect(200, "PATCH", &route, Some(&json!({"table.exclude.list": "d.t"})));
}
