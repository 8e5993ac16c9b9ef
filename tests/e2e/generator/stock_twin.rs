//! The same random migrations on a prepared server and on a stock one give the same records.
//!
//! Each table's migrations between two runs of the connector are one *backlog*.

use rand::Rng;
use rand::rngs::StdRng;
use rowcast_tests::run::{Run, lines_with};
use rowcast_tests::servers::{Mysql, Servers};

use super::ddl::MigratedTable;
use super::transcript::Transcript;
use super::types::Server;
use crate::scenario::Scenario;
use crate::seed;
use crate::stock::assert_same_changes;

const TABLES: usize = 10;
/// The connectors run during every second stretch.
const STRETCHES: usize = 4;
const STEPS_PER_STRETCH: usize = 4;
const LENIENT: &str = "SET sql_mode = '', time_zone = '+00:00'";

#[derive(Default)]
struct Tally {
    backlogs: usize,
    unknown: usize,
    changes: usize,
}

#[test]
fn a_sample_of_migrations_gives_the_same_records_on_a_stock_server() {
    play(1);
}

#[test]
#[ignore = "takes minutes"]
fn three_hundred_backlogs_give_the_same_records_on_a_stock_server() {
    let Tally { backlogs, unknown, .. } = play(300 / (TABLES * STRETCHES / 2));
    assert!(unknown * 100 < backlogs);
}

fn play(rounds: usize) -> Tally {
    let (mut rng, mut tally) = (seed::rng(), Tally::default());
    let servers = [Mysql::start, Mysql::start_stock]
        .map(|start| Servers::shared().with_mysql(start(&[]).unwrap()));
    (0..rounds).for_each(|_| Round::begin(&servers, &mut rng).play(&mut tally, &mut rng));
    let Tally { backlogs, unknown, changes } = tally;
    println!(
        "{changes} changes are the same, and {unknown} of {backlogs} backlogs halted with definition_unknown"
    );
    assert!(changes > 0);
    tally
}

struct Round {
    /// On the prepared server, and on the stock one.
    twins: [Scenario; 2],
    server: Server,
    tables: Vec<MigratedTable>,
    excluded: Vec<String>,
    transcript: Transcript,
}

impl Round {
    /// With no resync and no snapshot, what is published does not depend on timing. Half of the
    /// tables are there before the first start.
    fn begin([prepared, stock]: &[Servers; 2], rng: &mut StdRng) -> Self {
        let prepared = Scenario::on(prepared);
        let stock = Scenario::in_database(stock, prepared.db.clone());
        let mut twins = [prepared, stock].map(|s| s.with(&[("resync.automatic", "false")]));
        twins.iter_mut().for_each(|s| s.sql(LENIENT));
        let server = Server::describe(&mut twins[0]);
        let transcript = Transcript::new(format!("{LENIENT};\n"));
        let mut round =
            Self { twins, server, tables: Vec::new(), excluded: Vec::new(), transcript };
        for n in 0..TABLES {
            if n == TABLES / 2 {
                round.twins.iter().for_each(|s| drop(s.connector.catch_up()));
            }
            let migrated = MigratedTable::random(format!("t{n}"), false, &round.server, rng);
            assert!(round.run(&migrated.table.name, &migrated.create()));
            round.tables.push(migrated);
        }
        round
    }

    fn run(&mut self, table: &str, statement: &str) -> bool {
        let [prepared, stock] = &mut self.twins;
        let is_taken = self.transcript.try_run(&mut prepared.session, table, statement);
        assert_eq!(stock.session.try_run(statement).is_ok(), is_taken, "{statement}");
        is_taken
    }

    fn play(mut self, tally: &mut Tally, rng: &mut StdRng) {
        for stretch in 0..STRETCHES {
            let is_backlog = stretch % 2 == 0;
            let running = (!is_backlog).then(|| self.twins[1].connector.stream());
            for index in (0..STEPS_PER_STRETCH).flat_map(|_| 0..TABLES) {
                let Some(mut migrated) = self.tables.get(index).cloned() else { continue };
                let name = migrated.table.name.clone();
                if rng.random_bool(0.7)
                    && migrated.migrate(&self.server, rng).iter().all(|it| self.run(&name, it))
                {
                    self.tables[index] = migrated;
                }
                let write = self.tables[index].table.write(rng);
                self.run(&name, &write);
            }
            drop(running);
            tally.backlogs += if is_backlog { self.tables.len() } else { 0 };
            self.catch_up(tally);
        }
        let [prepared, stock] = &self.twins;
        let is_captured = |topic: &str| {
            self.tables.iter().any(|it| topic.contains(&prepared.qualified(&it.table.name)))
        };
        tally.changes += assert_same_changes(&prepared.connector, &stock.connector, is_captured);
    }

    /// A table that halts a connector is left out of both from then on.
    fn catch_up(&mut self, tally: &mut Tally) {
        let report = |run: &Run| {
            lines_with(run.stderr.rsplit_once("halted: ").map_or("", |it| it.1), &[]).join("\n")
        };
        loop {
            let runs = self.twins.each_ref().map(|s| s.connector.run());
            let [expected, actual] = runs.each_ref().map(report);
            if runs.iter().all(|run| run.code == Some(0)) {
                return;
            }
            let is_named =
                |it: &MigratedTable| actual.contains(&self.twins[0].qualified(&it.table.name));
            let index = self
                .tables
                .iter()
                .position(is_named)
                .unwrap_or_else(|| panic!("{}\n{}", runs[0], runs[1]));
            let name = self.tables.remove(index).table.name;
            if actual.starts_with("definition_unknown") {
                println!("{}\n{actual}", self.transcript.of(&name));
                tally.unknown += 1;
            } else {
                assert_eq!(
                    actual.lines().next(),
                    expected.lines().next(),
                    "{}",
                    self.transcript.of(&name)
                );
            }
            self.excluded.push(format!(r".*\.{name}(_.*)?"));
            self.twins
                .iter_mut()
                .for_each(|s| s.connector.set("table.exclude.list", &self.excluded.join(",")));
        }
    }
}
