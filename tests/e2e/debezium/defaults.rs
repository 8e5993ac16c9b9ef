//! The defaults in Avro schemas, against those that a real Debezium registers.

use rowcast_tests::wait;

use super::records::{differences, published};
use super::{AVRO, CONNECT, KAFKA, scenario, start_debezium};

const TABLE: &str = "
    SET time_zone = '+00:00';
    CREATE TABLE t (id INT NOT NULL DEFAULT 1 PRIMARY KEY, a_tiny TINYINT NOT NULL DEFAULT -7,
        a_big BIGINT UNSIGNED NOT NULL DEFAULT 5000000000, a_float FLOAT NOT NULL DEFAULT 0.1,
        a_double DOUBLE NOT NULL DEFAULT 2, a_decimal DECIMAL(6,2) NOT NULL DEFAULT -1.5,
        a_bit BIT(1) NOT NULL DEFAULT b'1', a_bits BIT(12) NOT NULL DEFAULT b'101000000001',
        a_varchar VARCHAR(9) NOT NULL DEFAULT 'open', an_empty VARCHAR(9) NOT NULL DEFAULT '',
        a_enum ENUM('x','y') NOT NULL DEFAULT 'y', a_set SET('a','b') NOT NULL DEFAULT 'a,b',
        a_year YEAR NOT NULL DEFAULT 2024, a_date DATE NOT NULL DEFAULT '2024-02-29',
        a_time TIME(3) NOT NULL DEFAULT '03:04:05.678', a_datetime DATETIME NOT NULL DEFAULT '2024-01-02 03:04:05',
        a_datetime6 DATETIME(6) NOT NULL DEFAULT '2024-01-02 03:04:05.000006',
        a_timestamp TIMESTAMP NOT NULL DEFAULT '2024-01-02 03:04:05', a_sum INT NOT NULL DEFAULT (1 + 1));
    INSERT INTO t () VALUES ()";

#[test]
fn constant_defaults_are_registered_as_debezium_registers_them() {
    let mut s = scenario(&[]).with(&[("key.converter", AVRO), ("value.converter", AVRO)]);
    s.sql(TABLE);
    // rowcast goes first, so that it has no schema of Debezium's to go by.
    s.connector.catch_up();
    start_debezium(&s.connector);
    wait::until("Debezium's record", || {
        published(&s.connector, &KAFKA).values().flatten().count() > 0
    });
    CONNECT.stop(&s.connector.name).unwrap();
    assert_eq!(s.field(&s.connector, "t", "a_varchar")["default"], "open");
    let ours = published(&s.connector, &s.connector.servers.kafka);
    assert_eq!(differences(&ours, &published(&s.connector, &KAFKA)), [""; 0]);
}
