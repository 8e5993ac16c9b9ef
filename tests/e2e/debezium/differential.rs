//! Runs the same connector files on Debezium and on rowcast, over one binlog, and compares the
//! records.

use rowcast_tests::connector::Connector;
use rowcast_tests::servers::connect;
use rowcast_tests::topics::Topics;
use rowcast_tests::wait;

use super::records::{differences, published};
use super::{CONNECT, KAFKA, scenario, start_debezium, with_lines};

/// No column has a default or a value that Debezium gets wrong.
const TABLES: &str = r#"
    SET time_zone = '+00:00';
    CREATE TABLE customers (id INT PRIMARY KEY, name VARCHAR(40), email VARCHAR(30) NOT NULL, born DATE);
    CREATE TABLE `lines` (id BIGINT, tag VARCHAR(9), price DECIMAL(10,2), note TEXT, PRIMARY KEY (tag, id));
    CREATE TABLE log (n INT NOT NULL, what VARCHAR(20));
    CREATE TABLE outbox (id CHAR(4) PRIMARY KEY, aggregatetype VARCHAR(20) NOT NULL, aggregateid VARCHAR(20) NOT NULL,
        type VARCHAR(20), payload TEXT, bytes BLOB, part INT NOT NULL, at DATETIME(3) NOT NULL);
    CREATE TABLE types (id SMALLINT PRIMARY KEY, a_flag TINYINT(1), a_tiny TINYINT, a_small SMALLINT UNSIGNED,
        a_medium MEDIUMINT, a_int INT UNSIGNED, a_big BIGINT UNSIGNED, a_float FLOAT, a_double DOUBLE,
        a_decimal DECIMAL(20,8), a_bit BIT(1), a_bits BIT(12), a_char CHAR(5), a_varchar VARCHAR(20), a_text TEXT,
        a_binary BINARY(3), a_varbinary VARBINARY(9), a_blob BLOB, a_enum ENUM('x','y z','p,q'), a_set SET('a','b'),
        a_json JSON, a_year YEAR, a_date DATE, a_time TIME(3), a_datetime DATETIME, a_datetime3 DATETIME(3),
        a_datetime6 DATETIME(6), a_timestamp TIMESTAMP(3) NULL, a_point POINT, a_shape GEOMETRY
        /*M! , a_uuid UUID */);
    INSERT INTO customers VALUES (1, 'Zoë "Z" \\ 🌲', 'zoe@example.com', '1990-01-02'), (2, NULL, 'b@example.com', NULL),
        (3, 'tab\there', 'c@example.com', '1969-12-31');
    INSERT INTO `lines` VALUES (1, 'é"🌲', 1.50, 'first');
    CREATE TABLE signals (id CHAR(9) PRIMARY KEY, type TEXT, data TEXT); INSERT INTO signals VALUES ('old', 'log', '{}');
    INSERT INTO log VALUES (1, 'copied');
    INSERT INTO outbox VALUES ('e0', 'orders', 'o0', 'made', '{"n": 0}', x'ff00', 0, NOW(3));
    INSERT INTO types VALUES (1, 1, -7, 65535, -8388608, 4294967295, 9007199254740993, 1.5, 1e-7, -0.00000012,
        b'1', b'101000000001', 'héllo', 'naïve 🌲', 'long text', x'010203', x'fbff', x'00ff00ff', 'y z', 'a,b',
        '"text"', 2024, '2024-02-29', '03:04:05.678', '2024-01-02 03:04:05', '2024-01-02 03:04:05.120',
        '1969-12-31 23:59:59.999000', '2024-01-02 03:04:05.123', POINT(1.5, -2), ST_GeomFromText('LINESTRING(0 0,1 1)', 3857)
        /*M! , '123e4567-e89b-42d3-a456-426614174001' */);
    INSERT INTO types (id) VALUES (2)"#;

const CHANGES: &str = r#"
    INSERT INTO customers VALUES (4, 'Dee', 'd@example.com', '2000-02-29'), (5, '', 'e@example.com', NULL);
    BEGIN;
    UPDATE customers SET name = 'Bea' WHERE id = 2;
    INSERT INTO `lines` VALUES (2, 'b', -0.05, NULL), (3, 'b', 0, 'third');
    UPDATE customers SET id = 40 WHERE id = 4;
    DELETE FROM customers WHERE id = 3;
    COMMIT;
    UPDATE `lines` SET note = 'only this' WHERE id = 2;
    UPDATE `lines` SET tag = 'a\\b' WHERE id = 1;
    UPDATE customers SET email = 'new@example.com' WHERE id = 5;
    INSERT INTO log VALUES (2, 'streamed'); UPDATE log SET what = NULL WHERE n = 1; DELETE FROM log WHERE n = 2;
    UPDATE types SET id = 3 WHERE id = 1; UPDATE types SET a_double = 12345678.9, a_flag = 0 WHERE id = 2;
    INSERT INTO outbox VALUES ('e1', 'orders', 'o1', 'paid', '{"n": 1, "a": [1, 2], "z": null, "o": {"s": "x"}}', x'01', 2, NOW(3) - INTERVAL 3 HOUR),
        ('e2', 'users', 'u1', NULL, 'not json', NULL, 1, NOW(3) - INTERVAL 4 HOUR), ('e3', 'orders', 'o1', 'gone', NULL, x'02', 2, NOW(3) - INTERVAL 5 HOUR);
    UPDATE outbox SET type = 'late' WHERE id = 'e1'; DELETE FROM outbox WHERE id = 'e2';
    ALTER TABLE customers ADD points INT; CREATE INDEX by_name ON customers (name);
    DROP INDEX by_name ON customers; CREATE UNIQUE INDEX by_email ON customers (email);
    UPDATE customers SET points = 7 WHERE id = 1;
    CREATE TABLE passing (id INT PRIMARY KEY); INSERT INTO passing VALUES (1);
    RENAME TABLE passing TO passing2; DROP TABLE passing2;
    CREATE DATABASE elsewhere; CREATE TABLE elsewhere.t (id INT); INSERT INTO elsewhere.t VALUES (1); DROP DATABASE elsewhere;
    TRUNCATE log;
    /*!80020 SET binlog_transaction_compression = ON */; INSERT INTO `lines` VALUES (4, 'packed', 4, NULL); DELETE FROM `lines` WHERE id = 3"#;

#[test]
fn each_converter_transform_and_mode_gives_debeziums_records() {
    // MariaDB logs each statement's text by default, and does not know this flag.
    let mut s = scenario(&["--loose-binlog-rows-query-log-events=ON"]);
    s.sql(TABLES);
    let blocks = include_str!("variants.properties").split("\n[").skip(1);
    let blocks =
        blocks.filter(|it| connect::release() != "3.6" || !it.contains("ToLogicalTopicRouter"));
    let variants: Vec<(&str, Connector)> = blocks
        .map(|block| {
            (block.split(']').next().unwrap(), with_lines(&s.connector.duplicate(&[]), block))
        })
        .collect();
    // rowcast goes first, so that it has no schema of Debezium's to go by.
    let mut running: Vec<_> = variants.iter().map(|(_, connector)| connector.stream()).collect();
    for (process, (_, connector)) in running.iter_mut().zip(&variants) {
        process.until("the snapshot", |_| {
            let offsets = connector.offsets();
            offsets["tables"].as_object().unwrap().values().all(|table| table["copy"].is_null())
        });
        start_debezium(connector);
    }
    let dumps =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'";
    for (_, connector) in &variants {
        CONNECT
            .wait_for("every stream", &connector.name, "status", |_| {
                s.session.value(dumps) == (variants.len() * 2).to_string()
            })
            .unwrap();
    }
    s.sql(CHANGES);

    let mut found = Vec::new();
    for ((name, connector), process) in variants.iter().zip(running) {
        let end = s.connector.servers.mysql.end();
        wait::until("rowcast to catch up", || {
            let offsets = connector.offsets();
            end.is_reached_by(&offsets["checkpoint"], &mut s.session) || !offsets["halt"].is_null()
        });
        process.stop_with("TERM").succeeds();
        let ours = published(connector, &connector.servers.kafka);
        assert!(ours.values().flatten().count() >= 3, "{name} published next to nothing");
        let (mut lines, mut last) = (Vec::new(), None);
        // Debezium is done once the two are equal, or once it has nothing more.
        CONNECT
            .wait_for("its records", &connector.name, "status", |_| {
                let theirs = published(connector, &KAFKA);
                lines = differences(&ours, &theirs);
                std::thread::sleep(std::time::Duration::from_secs(if lines.is_empty() {
                    0
                } else {
                    3
                }));
                lines.is_empty() || last.replace(theirs.clone()) == Some(theirs)
            })
            .unwrap();
        CONNECT.stop(&connector.name).unwrap();
        lines.extend(settings_that_differ(connector, ours.keys().map(|(topic, _)| topic)));
        found.extend(lines.iter().map(|line| format!("{name}: {line}")));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

fn settings_that_differ<'a>(
    connector: &Connector,
    names: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    const SIZE_LIMIT: &str = "max.message.bytes";
    if !connector.settings.contains_key("topic.creation.groups") {
        return Vec::new();
    }
    let brokers = [connector.topics(), Topics::new(&KAFKA)];
    let line = |name: &String| {
        let [mut ours, theirs] =
            brokers.each_ref().map(|it| (it.partitions(name), it.settings(name)));
        // Only rowcast makes room for a table's large values.
        if ours.1[SIZE_LIMIT] == "8388608" && theirs.1[SIZE_LIMIT] == "1048588" {
            ours.1.insert(SIZE_LIMIT.into(), "1048588".into());
        }
        (ours != theirs)
            .then(|| format!("{name} was created as {ours:?}, and by Debezium as {theirs:?}"))
    };
    names.filter_map(line).collect()
}
