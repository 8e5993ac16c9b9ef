//! `rowcast worker`. The comparison with Kafka Connect's API is among Debezium's tests.

mod clients;
mod cluster;
mod guards;

use std::path::Path;
use std::process::Command;
use std::thread;

use rowcast_tests::names::unique_name;
use rowcast_tests::process::run;
use rowcast_tests::run::Running;
use rowcast_tests::worker::Worker;
use rowcast_tests::{install, secret, wait};
use serde_json::json;

use crate::scenario::Scenario;

fn worker(s: &Scenario, settings: &str) -> Worker {
    Worker::start(&s.connector, &unique_name("g"), settings)
}

#[test]
fn a_halt_leaves_the_others_running_and_its_fix_works() {
    let mut s = Scenario::new()
        .started("CREATE TABLE t (id INT PRIMARY KEY, day DATE); CREATE TABLE u LIKE t");
    let other = s.started_duplicate(&[("table.exclude.list", ".*t")]);
    let (worker, name) = (worker(&s, ""), s.connector.name.clone());
    [&s.connector, &other].into_iter().for_each(|connector| worker.create(connector));
    s.sql(&format!(
        "SET sql_mode = ''; INSERT INTO t VALUES (1, '{}'); INSERT INTO t VALUES (2, NULL)",
        secret::INVALID_DATE
    ));
    let trace = worker.await_state(&name, "FAILED")["trace"].to_string();
    assert!(trace.contains("invalid_date") && trace.contains("fix:"), "{trace}");
    s.sql("INSERT INTO u VALUES (1, NULL)");
    wait::until("the other's row", || {
        other.records(&format!("{}.{}.u", other.name, s.db)).len() == 1
    });
    let metrics = worker.get("/metrics").as_str().unwrap().to_owned();
    assert!(
        metrics.contains(&format!(
            "rowcast_halts_total{{code=\"invalid_date\",connector=\"{name}\"}} 1"
        )),
        "{metrics}"
    );

    s.connector.cli("offsets skip", &["--yes"]).succeeds();
    let restart = |name| {
        worker.expect(
            202,
            "POST",
            &format!("/connectors/{name}/restart?includeTasks=true&onlyFailed=true"),
            None,
        )
    };
    assert_eq!(restart(&other.name)["tasks"][0]["state"], "RUNNING");
    assert_eq!(restart(&name)["tasks"][0]["state"], "RESTARTING");
    wait::until("the row after the halt", || s.ids("t") == [2]);
    worker.running.stop_with("TERM").succeeds();
}

#[test]
fn a_connector_moves_between_run_and_a_worker_with_its_position() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let (group, name) = (unique_name("g"), s.connector.name.clone());
    let (running, first) = (s.connector.stream(), Worker::start(&s.connector, &group, ""));
    s.sql("INSERT INTO t VALUES (1)");
    first.create(&s.connector);
    running.finish().exits(4);
    // The worker takes the connector back, since it is still assigned to the worker.
    s.connector.stream().finish().exits(4);
    s.sql("INSERT INTO t VALUES (2)");
    wait::until("its topic", || {
        first.get(&format!("/connectors/{name}/topics"))[&name]["topics"] == json!([s.topic("t")])
    });
    wait::until("both rows", || s.ids("t") == [1, 2]);
    first.expect(204, "PUT", &format!("/connectors/{name}/stop"), None);
    first.running.stop_with("TERM").succeeds();

    let second = Worker::start(&s.connector, &group, "");
    second.await_state(&name, "STOPPED");
    wait::until("its margin", || {
        second.get("/metrics").to_string().contains("rowcast_purge_margin_seconds{")
    });
    let route = format!("/connectors/{name}/offsets");
    let mut offsets = second.get(&route);
    let passed = s.transaction("INSERT INTO t VALUES (3)");
    let gtids = &mut offsets["offsets"][0]["offset"]["gtids"];
    *gtids = format!("{},{passed}", gtids.as_str().unwrap()).into();
    let told = second.expect(200, "PATCH", &route, Some(&offsets));
    assert!(told["message"].as_str().unwrap().contains(&passed), "{told}");
    assert_eq!(s.connector.flagged_tables(), [s.qualified("t")]);
    second.expect(204, "DELETE", &format!("/connectors/{name}"), None);
    s.sql("INSERT INTO t VALUES (4)");
    s.connector.catch_up();
    assert_eq!(s.ids("t"), [1, 2, 4]);
    second.running.stop_with("TERM").succeeds();
}

#[test]
fn of_two_workers_that_create_one_connector_at_once_one_wins() {
    let (s, group) = (Scenario::new(), unique_name("g"));
    let workers = [(); 2].map(|()| Worker::start(&s.connector, &group, ""));
    for round in 0..8 {
        // Even rounds race for a name, and odd ones for a slot.
        let post = |index: usize| {
            let name = format!("{}-{round}-{}", s.connector.name, index * (round % 2));
            let config = s.connector.with(&[("tasks.max", &(index + 1).to_string())]).settings;
            let body = json!({"name": name, "config": config, "initial_state": "STOPPED"});
            (workers[index].send("POST", "/connectors", Some(&body)).0, index, name)
        };
        let mut replies = thread::scope(|scope| {
            [0, 1].map(|it| scope.spawn(move || post(it))).map(|it| it.join().unwrap())
        });
        replies.sort();
        let [(201, winner, name), (second, ..)] = replies else { panic!("{replies:?}") };
        assert_eq!(second, [409, 201][round % 2]);
        for worker in &workers {
            assert_eq!(
                worker.get(&format!("/connectors/{name}/config"))["tasks.max"],
                (winner + 1).to_string()
            );
        }
    }
    let (topics, slots) = (s.connector.topics(), format!("_rowcast.{group}.slots"));
    assert_eq!(topics.partitions(&slots), 12);
    // Only the old topic has this record, which tells it from the one that the workers create.
    topics.send(&slots, b"old", Some("old"));
    assert_eq!(topics.high_watermark(&slots, 0), 1);
    topics.request_deletion(std::slice::from_ref(&slots));
    wait::until("the slots to return", || {
        topics.partitions(&slots) == 12 && topics.high_watermark(&slots, 0) == 0
    });
}

#[test]
fn a_public_client_of_connects_api_drives_a_connector() {
    let python =
        install::python(&Path::new(env!("CARGO_MANIFEST_DIR")).join("python/requirements.txt"))
            .unwrap();
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY)");
    let (mut worker, name) =
        (worker(&s, "rest.auth.user=ops\nrest.auth.password=pw"), s.connector.name.clone());
    worker.authorization = Some("Basic b3BzOnB3".into());
    let client = |arguments: &[&str]| {
        run(Command::new(python.with_file_name("kc"))
            .args(["--url", &worker.url, "--auth", "ops:pw"])
            .args(arguments))
        .unwrap()
    };
    client(&["create", "--config-file", s.connector.file().to_str().unwrap()]);
    worker.await_state(&name, "RUNNING");
    client(&["pause", &name]);
    worker.await_state(&name, "PAUSED");
    s.sql("INSERT INTO t VALUES (1)");
    assert!(client(&["status", &name]).contains("PAUSED") && s.ids("t").is_empty());
    client(&["resume", &name]);
    wait::until("the row", || s.ids("t") == [1]);
    client(&["restart", &name, "--include-tasks"]);
    wait::until("a third start", || {
        worker.running.process.stderr().matches("streaming from").count() == 3
    });
    assert!(client(&["list"]).contains(&name));
    client(&["delete", &name]);
    assert_eq!(worker.get("/connectors"), json!([]));
}

#[test]
fn a_log_level_is_set_for_one_worker_or_for_all() {
    let (mut s, group) = (Scenario::new(), unique_name("g"));
    s.connector.log_level = "info";
    let [one, other] = [(); 2].map(|()| Worker::start(&s.connector, &group, ""));
    let set = |status, scope: &str, level: &str| {
        one.expect(
            status,
            "PUT",
            &format!("/admin/loggers/root{scope}"),
            Some(&json!({"level": level})),
        )
    };
    set(404, "", "LOUD");
    assert_eq!(set(200, "", "WARN"), json!(["root"]));
    assert_eq!(
        [&one, &other].map(|it| it.get("/admin/loggers")["root"]["level"].clone()),
        ["WARN", "INFO"]
    );
    set(204, "?scope=cluster", "DEBUG");
    wait::until("the level", || other.get("/admin/loggers/root")["level"] == "DEBUG");
    other.create(&s.connector);
    let has_debug_line = |worker: &Worker| worker.running.process.stderr().contains("DEBUG");
    wait::until("a line at that level", || has_debug_line(&one) || has_debug_line(&other));
}

#[test]
fn a_topic_of_another_programs_is_refused() {
    let (s, topic) = (Scenario::new(), unique_name("configs"));
    s.connector.topics().create(&topic, 1, &[("cleanup.policy", "compact,delete")]);
    let (file, _) =
        Worker::file(&s.connector, &unique_name("g"), &format!("config.storage.topic={topic}"));
    Running::spawn(&mut s.connector.command("worker", &file, &[]))
        .finish()
        .is_refused(&[&topic, "cleanup.policy"]);
}
