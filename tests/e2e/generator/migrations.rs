//! Random migrations between random writes, with the connector running or catching up later. After
//! any sequence a topic equals its table, or the connector has halted with a code that the table's
//! migrations justify.
//!
//! One connector takes many tables. A halt stops them all, so the halted table is then excluded.

use std::time::Duration;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_tests::oracle::{History, Oracle};
use rowcast_tests::run::{Run, Running, lines_with};

use super::ddl::MigratedTable;
use super::transcript::Transcript;
use super::types::Server;
use crate::scenario::Scenario;
use crate::seed;

/// With more, one name would be the start of another.
const TABLES: usize = 10;
/// Only this many tables get migrations that break readers, so the others must end in equality.
const BREAKING_TABLES: usize = 2;
/// The connector runs during every second stretch.
const STRETCHES: usize = 4;
/// In a step half of the tables get a migration, and most get a write.
const STEPS_PER_STRETCH: usize = 3;

const CHARSETS: &[&str] = &["utf8mb4", "utf8mb3", "utf8", "latin1", "cp1251", "gbk"];
/// Outside strict mode the server clips what does not fit, instead of refusing it.
const LENIENT: &str = "SET sql_mode = '', time_zone = '+00:00'";

#[test]
fn a_sample_of_sequences_ends_in_equality_or_a_halt_by_name() {
    Round::play(&mut seed::rng());
}

#[test]
#[ignore = "takes minutes"]
fn two_hundred_sequences_end_in_equality_or_a_halt_by_name() {
    let mut rng = seed::rng();
    (0..200 / TABLES).for_each(|_| Round::play(&mut rng));
}

struct Round {
    s: Scenario,
    server: Server,
    /// The tables that have not halted the connector.
    tables: Vec<MigratedTable>,
    /// A pattern for each of the other tables, with its twin.
    excluded: Vec<String>,
    transcript: Transcript,
}

impl Round {
    fn play(rng: &mut StdRng) {
        let mut round = Self::begin(rng);
        let starts_running: bool = rng.random();
        for stretch in 0..STRETCHES {
            match (stretch % 2 == 0) == starts_running {
                true => round.while_running(rng),
                false => (0..STEPS_PER_STRETCH).for_each(|_| round.step(rng)),
            }
            if stretch == STRETCHES - 1 || rng.random_bool(0.3) {
                round.catch_up();
                round.assert_equal();
            }
        }
        let verified = round.s.connector.verify(&[]);
        assert_eq!(verified["equal"], true, "{verified:#}");
        println!("{} tables equal their topics", round.tables.len());
    }

    /// Half of the tables get their first rows by a snapshot, and half by the stream.
    fn begin(rng: &mut StdRng) -> Self {
        let settings = [
            ("topic.creation.default.partitions", *["1", "2"].choose(rng).unwrap()),
            ("incremental.snapshot.chunk.size", *["7", "1024"].choose(rng).unwrap()),
        ];
        let mut s = Scenario::on_own_server(&[]).with_snapshot().with(&settings);
        s.sql(&format!("{LENIENT}; CREATE TABLE steps (id INT AUTO_INCREMENT PRIMARY KEY)"));
        let server = Server::describe(&mut s).with_only_charsets(CHARSETS);
        let mut transcript = Transcript::new(format!("-- with {settings:?}\n{LENIENT};\n"));
        let mut tables = Vec::new();
        for n in 0..TABLES {
            if n == TABLES / 2 {
                s.connector.catch_up();
                transcript.note("the first start");
            }
            let breaks_readers = n.is_multiple_of(TABLES / BREAKING_TABLES);
            let migrated = MigratedTable::random(format!("t{n}"), breaks_readers, &server, rng);
            let name = &migrated.table.name;
            let insert = format!("INSERT IGNORE INTO {name} {}", migrated.table.rows(rng));
            transcript.run(&mut s.session, name, &migrated.create());
            transcript.run(&mut s.session, name, &insert);
            tables.push(migrated);
        }
        Self { s, server, tables, excluded: Vec::new(), transcript }
    }

    fn step(&mut self, rng: &mut StdRng) {
        let Self { s, server, tables, transcript, .. } = self;
        for migrated in tables {
            let before = migrated.clone();
            let name = &before.table.name;
            let mut run = |statement: &str| transcript.try_run(&mut s.session, name, statement);
            if rng.random() {
                let is_strict = rng.random_bool(0.3) && run("SET sql_mode = DEFAULT");
                if !migrated.migrate(server, rng).iter().all(|statement| run(statement)) {
                    *migrated = before.clone();
                }
                assert!(!is_strict || run(LENIENT));
            }
            // With no write after it, only a resync can show what a migration has done.
            if rng.random_bool(0.7) {
                transcript.run(&mut s.session, name, &migrated.table.write(rng));
            }
        }
    }

    /// Each step waits for the stream but not for the resyncs, so it comes in the midst of those.
    fn while_running(&mut self, rng: &mut StdRng) {
        let mut running = self.s.connector.spawn("run", &[]);
        for _ in 0..STEPS_PER_STRETCH {
            self.step(rng);
            running = self.await_stream(running);
            self.transcript.note("the stream is here");
        }
        let signal = *["TERM", "KILL"].choose(rng).unwrap();
        self.transcript.note(&format!("the connector gets SIG{signal}"));
        // It can halt at any moment, so it may have ended.
        let _may_have_ended = running.process.signal(signal);
        let run = running.finish();
        if run.code.is_some_and(|code| code != 0) {
            self.exclude_halted_table(&run);
        }
    }

    fn await_stream(&mut self, mut running: Running) -> Running {
        self.s.sql("INSERT INTO steps VALUES ()");
        let step = self.s.session.value("SELECT LAST_INSERT_ID()").parse().unwrap();
        loop {
            let has_step = |_: &_| self.s.ids("steps").contains(&step);
            match running.process.wait_until("the stream", has_step) {
                Ok(()) => return running,
                Err(_) if running.has_ended() => self.exclude_halted_table(&running.finish()),
                Err(error) => panic!("{error:#}"),
            }
            running = self.s.connector.spawn("run", &[]);
        }
    }

    fn catch_up(&mut self) {
        loop {
            let running = self.s.connector.spawn("run", &["--until-caught-up"]);
            match running.finish_within(Duration::from_secs(600)) {
                run if run.code == Some(0) => break,
                run => self.exclude_halted_table(&run),
            }
        }
        self.transcript.note("the connector has caught up");
    }

    /// Fails unless the run has halted on a table, with a code that its migrations justify.
    fn exclude_halted_table(&mut self, run: &Run) {
        let report = run.stderr.rsplit_once("halted: ").map_or("", |(_, report)| report);
        let report = lines_with(report, &[]).join("\n");
        let is_named = |it: &MigratedTable| report.contains(&self.s.qualified(&it.table.name));
        let Some(index) = self.tables.iter().position(is_named).filter(|_| run.code == Some(3))
        else {
            panic!("the connector has ended with no halt that names a table: {run}");
        };
        let MigratedTable { table, justified_halts, .. } = self.tables.remove(index);
        let code = justified_halts.iter().find(|code| report.starts_with(**code));
        let Some(code) = code else {
            panic!(
                "{}\nThat justifies only {justified_halts:?}: {run}",
                self.transcript.of(&table.name)
            );
        };
        println!("{} has halted with {code}", table.name);
        self.excluded.push(format!(r".*\.{}(_.*)?", table.name));
        self.s.connector.set("table.exclude.list", &self.excluded.join(","));
    }

    fn assert_equal(&self) {
        let mut oracle =
            Oracle::read(&self.s.connector, &self.s.db).with_history(History::Repaired);
        let (present, states) = (oracle.tables(), self.s.connector.offsets()["tables"].take());
        for MigratedTable { table, .. } in &self.tables {
            for name in present.iter().filter(|name| name.starts_with(&table.name)) {
                if let Err(difference) = oracle.compare(name) {
                    panic!("{}\n{difference:#}", self.transcript.of(&table.name));
                }
                let flag = &states[self.s.qualified(name)]["needs_resync"];
                assert!(
                    flag.is_null(),
                    "{}\n{name} is flagged: {flag}",
                    self.transcript.of(&table.name)
                );
            }
        }
    }
}
