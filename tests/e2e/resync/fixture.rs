//! Small tables, a connector that captures them, and a consumer of its topics.

use std::collections::BTreeMap;

use rowcast_tests::run::{Run, Running, lines_with};
use serde_json::Value;

use super::consumer::Consumer;
use crate::debezium::with_lines;
use crate::scenario::Scenario;

// What follows the columns in a table's definition.
pub const KEYED: &str = ", PRIMARY KEY (id))";
pub const KEYLESS: &str = ")";
pub const PARTITIONED: &str = ", PRIMARY KEY (id)) PARTITION BY RANGE (id)
    (PARTITION low VALUES LESS THAN (3), PARTITION high VALUES LESS THAN MAXVALUE)";

// Scripts, in which `$t` is the table.
/// Deletes row 2, changes row 3 and inserts row 5, and none of it is logged.
pub const HIDDEN_CHANGES: &str = "SET sql_log_bin = 0; BEGIN; DELETE FROM $t WHERE id = 2;
    UPDATE $t SET body = 'unseen' WHERE id = 3; INSERT INTO $t (id) VALUES (5);
    COMMIT; SET sql_log_bin = 1";
/// Changes row 3, and it is not logged.
pub const HIDDEN_UPDATE: &str =
    "SET sql_log_bin = 0; UPDATE $t SET body = 'unseen' WHERE id = 3; SET sql_log_bin = 1";
/// Changes no row, but flags the table, since another table could have taken its name.
pub const DOUBT: &str = "RENAME TABLE $t TO _$t_old, _$t_old TO $t";
pub const TRUNCATE: &str = "TRUNCATE $t";
pub const ADD_NOT_NULL: &str = "ALTER TABLE $t ADD added INT NOT NULL";
/// Replaces rows 1 and 2 of a partitioned table with row 0.
pub const EXCHANGE: &str = "CREATE TABLE _$t_new LIKE $t; ALTER TABLE _$t_new REMOVE PARTITIONING;
    INSERT INTO _$t_new (id) VALUES (0); ALTER TABLE $t EXCHANGE PARTITION low WITH TABLE _$t_new;
    DROP TABLE _$t_new";

// Settings.
pub const DEBEZIUM: &str = "connector.class=io.debezium.connector.mysql.MySqlConnector
    debezium.version=3.6\ninclude.schema.changes=false\ndatabase.connectionTimeZone=UTC";
pub const PLAIN_JSON: &str = "key.converter=JsonConverter\nkey.converter.schemas.enable=false
    value.converter=JsonConverter\nvalue.converter.schemas.enable=false";

/// The delete and the tombstone of each row that a new table has.
pub const ALL_DELETED: &str = "d1 -1 d2 -2 d3 -3 d4 -4";

/// A table, the scripts to run on it, and the records that its topic then gets.
pub type Case<'a> = (&'a str, &'a [&'a str], &'a str);

pub struct Fixture {
    pub s: Scenario,
    pub consumer: Consumer,
}

impl Fixture {
    /// Each of `settings` has lines of `key=value`, in which `$p` is the prefix and `$db` the
    /// database.
    pub fn new(settings: &[&str]) -> Self {
        let mut fixture =
            Self { s: Scenario::new().with_snapshot(), consumer: Consumer::default() };
        settings.iter().for_each(|lines| fixture.set(lines));
        fixture
    }

    pub fn set(&mut self, lines: &str) {
        self.s.connector = with_lines(&self.s.connector, lines);
    }

    /// Adds a transform for the topics whose names end in the pattern `tables`. Its `options` are
    /// `key=value`, apart by spaces.
    pub fn with_transform(mut self, tables: &str, class: &str, options: &str) -> Self {
        let earlier = self.s.connector.settings.get("transforms");
        let mut names = Vec::from_iter(earlier.into_iter().flat_map(|names| names.split(',')));
        let name = format!("t{}", names.len());
        names.push(&name);
        let names = names.join(",");
        self.set(&format!(
            "transforms={names}\ntransforms.{name}.type={class}\ntransforms.{name}.predicate={name}
             predicates={names}\npredicates.{name}.type=TopicNameMatches
             predicates.{name}.pattern=.*\\.({tables})"
        ));
        options.split_whitespace().for_each(|it| self.set(&format!("transforms.{name}.{it}")));
        self
    }

    /// Adds `ExtractNewRecordState` with this `delete.tombstone.handling.mode`.
    pub fn with_unwrapping(self, tables: &str, mode: &str) -> Self {
        let option = format!("delete.tombstone.handling.mode={mode}");
        self.with_transform(tables, "ExtractNewRecordState", &option)
    }

    /// Adds a `RegexRouter` that sends the tables to one topic.
    pub fn with_route(self, tables: &str, topic: &str) -> Self {
        self.with_transform(tables, "RegexRouter", &format!("regex=.* replacement=$p.{topic}"))
    }

    /// Creates tables of `id`, `tag` and `body`, each with the rows 1 to 4.
    pub fn with_tables(mut self, definition: &str, tables: &[&str]) -> Self {
        let script = format!(
            "CREATE TABLE $t (id INT NOT NULL, tag VARCHAR(12) NOT NULL DEFAULT '$secret',
               body VARCHAR(80) DEFAULT 'first' {definition};
             INSERT INTO $t (id) VALUES (1), (2), (3), (4)"
        );
        self.run_on(tables, &[&script]);
        self
    }

    /// Runs the connector, and has the consumer read what it publishes.
    #[track_caller]
    pub fn started(mut self) -> Self {
        self.s.connector.catch_up();
        self.consumer.poll(&self.s.connector);
        self
    }

    #[track_caller]
    pub fn run_on(&mut self, tables: &[&str], scripts: &[&str]) {
        for table in tables {
            self.s.sql(&scripts.join(";").replace("$t", table));
        }
    }

    /// Runs the cases' scripts and then the connector, and expects the cases' records and no others.
    #[track_caller]
    pub fn check(&mut self, cases: &[Case<'_>]) -> Run {
        for (table, scripts, _) in cases {
            self.run_on(&[table], scripts);
        }
        self.publishes(&Vec::from_iter(cases.iter().map(|&(table, _, words)| (table, words))))
    }

    /// Runs the connector, and expects these records on each topic and no others.
    #[track_caller]
    pub fn publishes(&mut self, expected: &[(&str, &str)]) -> Run {
        let run = self.s.connector.catch_up();
        self.assert_published(expected, &run);
        run
    }

    /// Like [`publishes`](Self::publishes), but the connector audits its tables. It runs until it
    /// has twice resynced each table that is named.
    #[track_caller]
    pub fn audit_publishes(&mut self, expected: &[(&str, &str)]) -> Run {
        let mut running = self.s.connector.with(&[("resync.interval.ms", "1000")]).stream();
        for (table, _) in expected {
            self.await_resyncs(&mut running, table, 2);
        }
        let run = running.stop_with("TERM").succeeds();
        self.assert_published(expected, &run);
        run
    }

    #[track_caller]
    pub fn await_resyncs(&self, running: &mut Running, table: &str, count: usize) {
        let line = format!("resynced {}:", self.s.qualified(table));
        running.until(&line, |process| lines_with(&process.stderr(), &[&line]).len() >= count);
    }

    #[track_caller]
    pub fn assert_published(&mut self, expected: &[(&str, &str)], run: &Run) {
        let expected = expected.iter().filter(|(_, words)| !words.is_empty());
        let expected = BTreeMap::from_iter(expected.map(|&(topic, it)| (topic.into(), it.into())));
        assert_eq!(self.consumer.poll(&self.s.connector), expected, "{run}");
    }

    /// Expects that these tables are flagged, and no others.
    #[track_caller]
    pub fn assert_flagged(&self, tables: &[&str]) {
        let mut expected = Vec::from_iter(tables.iter().map(|table| self.s.qualified(table)));
        expected.sort();
        assert_eq!(self.s.connector.flagged_tables(), expected);
    }

    /// Expects that the consumer holds the rows which SELECT gives.
    #[track_caller]
    pub fn assert_equal(&mut self, tables: &[&str]) {
        for table in tables {
            let query = format!("SELECT CONCAT(id, ':', IFNULL(body, '')) FROM {table}");
            let mut selected = self.s.session.column(&query);
            selected.sort();
            assert_eq!(self.consumer.rows(table), selected, "in {table}");
        }
    }

    /// Expects the run to say why the table's flag stays, and to name `fix`.
    #[track_caller]
    pub fn assert_flag_stays(&self, run: &Run, table: &str, fix: &str) {
        let flag = format!("{} needs_resync", self.s.qualified(table));
        assert!(run.logs(&["WARN", &flag, "The flag stays", "Fix:", fix]), "{table}: {run}");
    }

    /// Runs `rowcast COMMAND` on each table.
    #[track_caller]
    pub fn request(&self, command: &str, tables: &[&str]) {
        for table in tables {
            self.s.connector.cli(command, &[&self.s.qualified(table)]).succeeds();
        }
    }

    /// The tables whose `field` in `offsets show` has this value, in order.
    #[track_caller]
    pub fn tables_where(&self, field: &str, value: impl Into<Value>) -> Vec<String> {
        let (offsets, value) = (self.s.connector.offsets(), value.into());
        let tables = offsets["tables"].as_object().unwrap().iter();
        let names = tables.filter(|(_, state)| state[field] == value).map(|(name, _)| name);
        let mut names = Vec::from_iter(names.map(|name| name.replace(&self.s.qualified(""), "")));
        names.sort();
        names
    }
}
