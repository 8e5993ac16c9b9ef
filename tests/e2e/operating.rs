//! What an operator or a script sees when something is wrong.

use rowcast_tests::names::unique_name;
use rowcast_tests::relay::Relay;
use rowcast_tests::servers::{Kafka, Servers, Tuning, free_port};
use rowcast_tests::worker::Worker;
use rowcast_tests::{http, wait};

use crate::scenario::Scenario;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY)";

#[cfg(target_os = "linux")]
#[test]
fn a_list_is_cheap_or_refused() {
    let mut s = Scenario::new().started(TABLE);
    s.sql("INSERT INTO t VALUES (1)");
    let list = |form: &str, count: usize| {
        let items = (0..count).map(|number| form.replace('N', &number.to_string()));
        Vec::from_iter(items.chain([s.qualified("t")])).join(",")
    };
    let with = |list: String| s.connector.with(&[("table.include.list", &list)]).run();
    for run in [
        with(list(r"\w{1\,64}\.tN", 200)).is_refused(&["table.include.list", "64 MiB"]),
        with(list(r"shop.orders_N,shop\.items_N", 10_000)).succeeds(),
        with(list(r"\w+\.orders_N.*", 1000)).succeeds(),
    ] {
        assert!(run.peak_memory < Some(150 << 20), "it held {:?} bytes", run.peak_memory);
    }
    assert_eq!(s.ids("t"), [1]);
}

#[test]
fn control_characters_in_names_are_escaped_everywhere() {
    let odd = "\x1b[2J\r\nFORGED\x07\u{9b}\u{202e}\u{2028}";
    let mut s = Scenario::new().with_snapshot();
    let (table, name) = (format!("`t{odd}x`"), s.qualified(&format!("t{odd}x")));
    s.sql(&format!(
        "CREATE TABLE {table} (id INT PRIMARY KEY, `c{odd}x` DATE); INSERT INTO {table} VALUES (1, NULL)"
    ));
    let mut runs = vec![s.connector.catch_up()];
    s.sql(&format!("TRUNCATE {table}; SET sql_mode = ''; INSERT INTO {table} VALUES (2, 0)"));
    runs.push(s.connector.run().halts("invalid_date", &["\n  table:", "FORGED"]));
    for (command, arguments) in [
        ("run", &["--until-caught-up", "--log-format", "json"][..]),
        ("check", &["--data"]),
        ("check", &["--data", "--json"]),
        ("status", &[]),
        ("verify", &[]),
        ("schema", &[&format!("{name}y")]),
        ("offsets show", &[]),
        ("offsets skip", &[]),
        ("resync", &[&name]),
    ] {
        runs.push(s.connector.cli(command, arguments));
    }
    for run in runs {
        let text = run.stdout + &run.stderr;
        let is_raw =
            |letter| letter != '\n' && !char::is_ascii_graphic(&letter) && odd.contains(letter);
        assert!(text.contains("FORGED"), "it names neither the table nor the column: {text}");
        assert!(!text.contains(is_raw) && !text.contains("\nFORGED"), "{text:?}");
    }
}

#[test]
fn health_tells_of_a_frozen_broker_or_registry() {
    let kafka = Kafka::start(Tuning::QuickStart).unwrap();
    let (advertised, behind) = kafka.relayed.unwrap();
    let mut s = Scenario::on(&Servers { kafka: kafka.into(), ..Servers::shared().clone() });
    let broker = Relay::at(("127.0.0.1", advertised), behind);
    let registry = Relay::to(s.connector.servers.registry.port);
    let direct = s.connector.servers.registry.url();
    let relayed = direct
        .replace(&s.connector.servers.registry.port.to_string(), &registry.port().to_string());
    let brokers = format!("127.0.0.1:{advertised}");
    let url = format!("http://127.0.0.1:{}", free_port());
    s.sql(TABLE);
    s = s.with(&[("bootstrap.servers", &brokers), ("schema.registry.url", &relayed)]);
    let _running = s.connector.with(&[("listeners", &url)]).stream();
    let duplicate = s.connector.duplicate(&[]);
    let worker =
        Worker::start(&s.connector, &unique_name("g"), &format!("bootstrap.servers={brokers}"));
    worker.create(&duplicate);

    let health = |url: &str| http::send_with("GET", &format!("{url}/health"), &[], None).unwrap();
    let is_well = || {
        wait::until("health", || health(&url).0 == 200 && health(&worker.url).0 == 200);
        worker.await_state(&duplicate.name, "RUNNING");
    };
    for (id, relay, named) in [(1, &registry, "the schema registry"), (2, &broker, "Kafka")] {
        is_well();
        relay.silence();
        s.sql(&format!("INSERT INTO t VALUES ({id})"));
        // A time-out would also end in a 500, but with another message.
        wait::until("ill health", || health(&url).0 != 200);
        let (status, body) = health(&url);
        assert!(status == 500 && body.contains(&format!("waiting for {named}")), "{body}");
        let task = worker.await_state(&duplicate.name, "RESTARTING");
        assert!(task["trace"].to_string().contains(&format!("waiting for {named}")), "{task}");
        wait::until("the worker's health", || (health(&worker.url).0 == 500) == (named == "Kafka"));
        relay.end_silence();
        relay.cut();
        wait::until("the row", || s.ids("t").contains(&id));
    }
    wait::until("health", || health(&url).0 == 200);
}

#[test]
fn a_wait_tells_of_a_connector_that_is_stopped_or_halted() {
    let mut s = Scenario::new().started("CREATE TABLE t (id INT PRIMARY KEY, day DATE)");
    let table = s.qualified("t");
    let mut waiting = s.connector.spawn("snapshot", &[&table, "--wait"]);
    waiting.until_it_logs(&["is not running"]);
    s.connector.catch_up();
    waiting.finish().succeeds();
    s.connector.cli("status", &[]).succeeds();

    s.sql("SET sql_mode = ''; INSERT INTO t VALUES (1, 0)");
    s.connector.run().halts("invalid_date", &[]);
    s.connector.cli("status", &[]).exits(3);
    s.connector.cli("resync", &[&table, "--wait"]).halts("invalid_date", &["request is stored"]);
    let fixed = s.connector.with(&[("invalid.date.handling.mode", "null")]).catch_up();
    assert!(fixed.logs(&[&format!("resynced {table}: 1 rows read")]), "{fixed}");
    assert_eq!(s.ids("t"), [1]);
    s.connector.cli("status", &[]).succeeds();
}

#[test]
fn the_state_prefix_names_all_state_and_a_change_loses_nothing() {
    let mut s = Scenario::new().started(TABLE);
    let prefix = unique_name("team") + ".";
    let moved = s.connector.with(&[("state.prefix", &prefix)]);
    s.sql("INSERT INTO t VALUES (1)");
    moved.run().is_refused(&["state.prefix=_rowcast."]);
    s.connector.catch_up();
    s.sql("INSERT INTO t VALUES (2)");
    let exported = s.connector.cli("offsets export", &[]).succeeds().stdout;
    let offsets = moved.write("offsets.json", &exported);
    moved.cli("offsets import", &[offsets.to_str().unwrap(), "--yes"]).succeeds();

    let group = unique_name("g");
    let worker = Worker::start(&s.connector, &group, &format!("state.prefix={prefix}"));
    worker.create(&s.connector);
    wait::until("the row", || s.ids("t") == [1, 2]);
    let mut topics = s.connector.topics().starting_with(&prefix);
    topics.sort();
    let own = ["offsets", "signals"].map(|kind| format!("{prefix}{}.{kind}", s.connector.name));
    let workers = ["configs", "slots", "statuses"].map(|kind| format!("{prefix}{group}.{kind}"));
    assert_eq!(topics, [&own[..], &workers].concat());
}
