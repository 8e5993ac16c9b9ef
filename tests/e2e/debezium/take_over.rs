//! The migration guide, command by command, under a write load.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use rand::Rng;
use rand::rngs::StdRng;
use rdkafka::Message;
use rowcast_tests::connector::Connector;
use rowcast_tests::process::TempDir;
use rowcast_tests::run::{Run, Running};
use rowcast_tests::sql::Session;
use rowcast_tests::wait;
use serde_json::{Value, json};

use super::records::{Published, differences, published};
use super::{AVRO, CONNECT, KAFKA, for_debezium, on_debeziums_broker, start_debezium, with_lines};
use crate::load::{self, ROWS};
use crate::scenario::Scenario;
use crate::seed;

const GUIDE: &str = include_str!("../../../docs/guides/migrating.md");

fn blocks(language: &str) -> Vec<&'static str> {
    GUIDE
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

struct Operator {
    connector: Connector,
    files: TempDir,
}

impl Operator {
    fn begin(&self, step: usize) -> Running {
        let bin = self.connector.binary.parent().unwrap().display().to_string();
        let mut script = blocks("sh")[step].to_owned();
        if self.connector.settings["value.converter"] == AVRO {
            let registry = format!(
                "value.converter.schema.registry.url={}",
                self.connector.servers.registry.url()
            );
            let swap = format!(
                "sed -i 's/io.apicurio.registry.utils.converter.AvroConverter/{AVRO}/g' connector.json"
            );
            let edits = format!("> connector.json\n{swap}\necho {registry} >> worker.properties\n");
            script = script.replace("> connector.json\n", &edits);
        }
        Running::spawn(
            Command::new("bash")
                .args(["-euc", &script])
                .env("PATH", format!("{bin}:{}", env::var("PATH").unwrap()))
                .envs([("CONNECT", CONNECT.url.as_str()), ("NAME", &self.connector.name)])
                .env("no_proxy", "127.0.0.1")
                .current_dir(self.files.path()),
        )
    }

    fn step(&self, step: usize) -> Run {
        let run = self.begin(step).finish();
        assert_eq!(run.code, Some(0), "{}{run}", run.stdout);
        run
    }
}

/// A transaction that is so long that Debezium most likely stops within it.
fn long_transaction(session: &mut Session, rng: &mut StdRng) {
    let id = rng.random_range(1..ROWS);
    session.run(&format!(
        "BEGIN; UPDATE u SET version = version + 1 WHERE id BETWEEN {id} AND {id} + 8;
         DELETE FROM u WHERE id = {id}; INSERT INTO u (id) VALUES ({id}); COMMIT; DO SLEEP(0.02)"
    ));
}

fn short_transaction(session: &mut Session, rng: &mut StdRng) {
    load::change_rows(session, rng);
    session.run("DO SLEEP(0.01)");
}

/// Each partition's changes, with no schema and no prefix.
fn changes(connector: &Connector) -> Published {
    let plain = |record: Value| {
        let (key, value) = (&record["key read"]["payload"], &record["value"]["payload"]);
        let source = ["gtid", "pos", "row", "snapshot"].map(|name| &value["source"][name]);
        let rest =
            ["before", "after", "op", "transaction", "status", "event_count", "data_collections"];
        json!([key, source, rest.map(|name| &value[name])])
    };
    let mut by_key = Published::new();
    for ((topic, _), records) in published(connector, &KAFKA) {
        for record in records.into_iter().map(plain) {
            by_key
                .entry((format!("{} {}", topic.replace(&connector.name, ""), record[0]), 0))
                .or_default()
                .push(record);
        }
    }
    by_key
}

#[test]
fn rowcast_takes_over_under_load_and_debezium_takes_back() {
    take_over_and_back(Scenario::on_own_server(&[]));
}

#[test]
#[ignore = "takes a minute, and `import` has offsets with no GTIDs"]
fn the_same_needs_no_change_to_a_stock_server() {
    take_over_and_back(Scenario::on_own_stock_server(&[]));
}

fn take_over_and_back(s: Scenario) {
    let mut s = for_debezium(s)
        .with(&[("provide.transaction.metadata", "true"), ("snapshot.mode", "no_data")])
        .with_table("t", "PRIMARY KEY (id)", ROWS)
        .with_table("u", "PRIMARY KEY (id, tag)", ROWS);
    s.sql("ALTER TABLE u ALTER tag SET DEFAULT 'new'; ALTER TABLE t ALTER tag SET DEFAULT 'new'");
    let [reference, json] = [(); 2].map(|()| on_debeziums_broker(&s.connector.duplicate(&[])));
    let avro = reference.duplicate(&[("key.converter", AVRO), ("value.converter", AVRO)]);
    let options = "$apicurio\n$both.apicurio.registry.headers.enabled=true\n$both.apicurio.registry.use-id=globalId";
    let apicurio = with_lines(&reference.duplicate(&[]), options);
    let all = [&reference, &json, &avro, &apicurio];
    all.into_iter().for_each(start_debezium);
    let dumps =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
    CONNECT
        .wait_for("the streams", &avro.name, "status", |_| s.session.value(dumps) == "4")
        .unwrap();
    let operators = [&json, &avro, &apicurio].map(|connector| {
        let files = TempDir::new().unwrap();
        fs::copy(CONNECT.file(), files.join("worker.properties")).unwrap();
        Operator { connector: connector.clone(), files }
    });
    s.sql("UPDATE t SET version = 1 WHERE id < 9; UPDATE u SET version = 1 WHERE id < 9");
    let has_both = |connector: &Connector| {
        published(connector, &KAFKA).keys().any(|(it, _)| it.ends_with(".u"))
    };
    wait::until("Debezium's first records", || all.into_iter().all(has_both));

    load::during(&s, &[long_transaction, short_transaction], &mut seed::rng(), |_| {
        let mut running = Vec::new();
        for operator in &operators {
            let report = operator.step(0).stdout;
            assert!(
                report.contains("schema is the same") && report.contains("No problems"),
                "{report}"
            );
            let moved = operator.step(1);
            assert!(
                moved.stdout.contains("it can be read") && moved.logs(&["no snapshot"]),
                "{moved}"
            );
            running.push(operator.begin(2));
        }
        running.iter_mut().for_each(|process| process.until_it_logs(&["streaming from"]));
        s.new_session().run("ALTER TABLE t ADD later INT");
        thread::sleep(Duration::from_secs(3));
        for (operator, process) in operators.iter().zip(running) {
            assert!(!process.stop_with("TERM").succeeds().logs(&["copying"]));
            operator.step(3);
        }
        thread::sleep(Duration::from_secs(2));
    });
    s.sql("INSERT INTO t (id, body) VALUES (-1, 'the end')");

    let has_ended =
        |changes: &Published| changes.keys().any(|(place, _)| place.contains(r#"{"id":-1}"#));
    let ended = |connector: &Connector| {
        CONNECT
            .wait_for("the end", &connector.name, "offsets", |_| has_ended(&changes(connector)))
            .unwrap();
        CONNECT.stop(&connector.name).unwrap();
        changes(connector)
    };
    let expected = ended(&reference);
    for connector in [&json, &avro, &apicurio] {
        let lines = differences(&ended(connector), &expected);
        assert!(lines.is_empty(), "{} keys differ, such as {}", lines.len(), lines[0]);
        // Each key kept its bytes and its partition.
        let mut places = BTreeMap::new();
        for ((topic, partition), records) in published(connector, &KAFKA) {
            for record in records {
                let place = (partition, record["key"].clone());
                let first = places
                    .entry((topic.clone(), record["key read"]["payload"].to_string()))
                    .or_insert(place.clone());
                assert_eq!(*first, place);
            }
        }
        let mut writers = Vec::new();
        connector.topics().scan(&format!("{}.{}.u", connector.name, s.db), |record| {
            let is_debeziums =
                record.payload().map(|value| value.windows(6).any(|it| it == b".Final"));
            writers.extend(is_debeziums.filter(|_| record.partition() == 0));
        });
        writers.dedup();
        assert_eq!(writers, [true, false, true]);
    }
}
