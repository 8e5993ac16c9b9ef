//! Gives each product the same rows, and compares them.
//!
//! All read MySQL in the clear, and write exactly once to one-partition topics with the same
//! settings on the same broker. They take turns, so the cores are shared only with the servers.
//! Each first has a round that is not timed, which warms the JVMs, the broker and MySQL's pages.
//! `drain` says what is timed.
//!
//! Whoever goes first after a load shares the cores with MySQL's flushing. That is too little to
//! matter against Debezium, but more than two builds of rowcast differ by. So when
//! rowcast is compared with itself there are several shorter rounds, and the order of the turns is
//! reversed in every other round.

use anyhow::{Context, Result};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::{Mysql, Servers};
use rowcast_tests::sql::Session;
use rowcast_tests::workload::{BULK, Kind, Workload};

use crate::cases::Case;
use crate::drain::{Figures, OutputTopics, Stalled};
use crate::goals::Goals;
use crate::product::{BASELINE, DEBEZIUM, Job, MARIADB, Product, STOCK, result_of};
use crate::{bare_mysql, bare_producer, link};

pub const HEAD: &str = "| Workload | | Rows a second | CPU µs a row | Peak MB | Bytes a row in Kafka |\n\
    |---|---|--:|--:|--:|--:|";
pub const GOAL_MEGABYTES: f64 = 75.0;
/// How much of its speed on MySQL rowcast must keep on MariaDB.
const MARIADB_SHARE: f64 = 0.8;
/// How much of the baseline's speed rowcast must keep, and of its own on a stock server.
const BASELINE_SHARE: f64 = 0.9;
/// The timed rounds when rowcast is compared with itself. It is even, so that each goes first as often.
const CLOSE_ROUNDS: usize = 4;
const BARE_PRODUCER: &str = "bare producer";

struct Comparison<'a> {
    servers: &'a Servers,
    products: &'a mut [Box<dyn Product>],
    case: &'a Case,
    database: String,
    /// One for each server that a product reads, with the shared server first.
    sessions: Vec<Session>,
    timed_rounds: usize,
    /// The rows a second that the servers themselves allow, each with its name.
    limits: Vec<(&'static str, f64)>,
}

/// Prints and returns each product's figures. rowcast with its defaults is the first product.
pub fn run(
    servers: &Servers,
    products: &mut [Box<dyn Product>],
    case: &Case,
    rows: Option<u64>,
) -> Result<Vec<Figures>> {
    let outcome = run_once(servers, products, case, rows);
    // Now and then a task of Connect's fails with "OffsetStorageWriter is already flushing".
    let Err(error) = &outcome else { return outcome };
    if !error.is::<Stalled>() {
        return outcome;
    }
    println!("{} is repeated, since a drain stalled: {error:#}", case.workload.description);
    products.iter_mut().for_each(|product| drop(product.stop()));
    run_once(servers, products, case, rows)
}

fn run_once(
    servers: &Servers,
    products: &mut [Box<dyn Product>],
    case: &Case,
    rows: Option<u64>,
) -> Result<Vec<Figures>> {
    let workload = &case.workload;
    let (database, rows) = (unique_name("bench"), workload.whole(rows.unwrap_or(workload.rows)));
    link::set_round_trip(case.setup.round_trip());
    let own = products.iter().filter_map(|product| product.own_mysql());
    let mut sessions = Vec::from_iter([&*servers.mysql].into_iter().chain(own).map(Mysql::session));
    sessions.iter_mut().for_each(|session| workload.create(session, &database));
    let is_close = products.iter().filter(|product| product.name() != DEBEZIUM).count() > 1;
    let timed_rounds = if is_close { CLOSE_ROUNDS } else { 1 };
    let limits = Vec::new();
    let mut comparison =
        Comparison { servers, products, case, database, sessions, timed_rounds, limits };
    let figures = if workload.kind == Kind::Snapshot {
        comparison.snapshot(rows)?
    } else {
        comparison.stream(rows)?
    };
    let drop_database = format!("DROP DATABASE {}", comparison.database);
    comparison.sessions.iter_mut().for_each(|session| session.run(&drop_database));
    comparison.print(rows, &figures);
    Ok(figures)
}

impl Comparison<'_> {
    /// The indexes of the products, in the order in which they take their turns in a round.
    fn turns(&self, round: usize) -> Vec<usize> {
        let mut turns = Vec::from_iter(0..self.products.len());
        if round.is_multiple_of(2) {
            turns.reverse();
        }
        turns
    }

    /// Gives each server the same rows. They take turns at being the last, which is still flushing
    /// when the products start.
    fn load(&mut self, workload: &Workload, first: u64, rows: u64, round: usize) -> Result<()> {
        let mut sessions = Vec::from_iter(&mut self.sessions);
        if round % 4 >= 2 {
            sessions.reverse();
        }
        sessions.into_iter().try_for_each(|session| workload.load(session, first, rows))
    }

    fn stream(&mut self, rows: u64) -> Result<Vec<Figures>> {
        let (servers, Case { workload, setup, .. }) = (self.servers, self.case);
        // The bare dump cannot start far into a file.
        self.sessions[0].run("FLUSH BINARY LOGS");
        let half = workload.whole(rows / 2);
        let mut rounds = vec![half];
        rounds.resize(1 + self.timed_rounds, if self.timed_rounds > 1 { half } else { rows });
        if workload.kind == Kind::Updates {
            self.load(&BULK, 0, rounds.iter().sum(), 0)?;
        }
        let mut outputs = Vec::new();
        for product in self.products.iter_mut() {
            let output = OutputTopics::create(self.servers, &self.database, workload);
            let (prefix, database) = (&output.prefix, &self.database);
            product.prepare(Job { servers, prefix, database, setup: *setup })?;
            outputs.push(output);
        }

        let (name, mut loaded) = (workload.name, 0);
        let mut drains = vec![Vec::new(); self.products.len()];
        for (round, rows) in rounds.into_iter().enumerate() {
            eprintln!("{name}: loading {rows} rows for round {round}");
            let (file, position) = self.sessions[0].binlog_end();
            self.load(workload, loaded, rows, round)?;
            loaded += rows;
            for turn in self.turns(round) {
                let product = self.products[turn].as_mut();
                let figures = outputs[turn].time_backlog(product, rows)?;
                eprintln!("{name}: {} drained {figures}", product.name());
                drains[turn].push(figures);
                product.stop()?;
            }
            if round == self.timed_rounds {
                let dump = bare_mysql::dump(&servers.mysql, &file, position)?;
                self.limits = vec![
                    (BARE_PRODUCER, bare_producer::rate(servers, *setup, &outputs[0].rows, rows)?),
                    ("bare dump", rows as f64 / dump.as_secs_f64()),
                ];
            }
        }
        for (product, output) in self.products.iter().zip(&outputs) {
            output.check_and_delete(loaded).with_context(|| product.name().to_owned())?;
        }
        Ok(after_warming(&drains))
    }

    fn snapshot(&mut self, rows: u64) -> Result<Vec<Figures>> {
        let (servers, Case { workload, setup, .. }) = (self.servers, self.case);
        let name = workload.name;
        eprintln!("{name}: loading {rows} rows");
        self.load(workload, 0, rows, 0)?;
        let mut drains = vec![Vec::new(); self.products.len()];
        for round in 0..=self.timed_rounds {
            for turn in self.turns(round) {
                let product = self.products[turn].as_mut();
                let output = OutputTopics::create(servers, &self.database, workload);
                let (prefix, database) = (&output.prefix, &self.database);
                let process = product.snapshot(Job { servers, prefix, database, setup: *setup })?;
                let figures = output.time_snapshot(process, rows)?;
                eprintln!("{name}: in round {round}, {} read {figures}", product.name());
                drains[turn].push(figures);
                product.stop()?;
                if (round, turn) == (self.timed_rounds, 0) {
                    let table = format!("{database}.{}", workload.table_names()[0]);
                    let select = bare_mysql::select(&servers.mysql, &table)?;
                    self.limits = vec![
                        (BARE_PRODUCER, bare_producer::rate(servers, *setup, &output.rows, rows)?),
                        ("bare SELECT", rows as f64 / select.as_secs_f64()),
                    ];
                }
                output.check_and_delete(rows).with_context(|| product.name().to_owned())?;
            }
        }
        Ok(after_warming(&drains))
    }

    fn print(&self, rows: u64, figures: &[Figures]) {
        let description = self.case.workload.description;
        let mut title = match self.timed_rounds {
            1 => format!("{description}, {rows} rows"),
            rounds => format!("{description}, {rounds} rounds"),
        };
        for (product, it) in self.products.iter().zip(figures) {
            let (title, name) = (std::mem::take(&mut title), product.name());
            println!(
                "| {title} | {name} | {:.0} | {:.2} | {:.0} | {:.0} |",
                it.rows_per_second,
                it.cpu_micros_per_row,
                it.peak_megabytes,
                it.stored_bytes_per_row
            );
        }
        self.limits.iter().for_each(|(name, rate)| println!("| | {name} | {rate:.0} | | | |"));
    }
}

/// Holds the figures that [`run`] returned against the case's goals.
pub fn judge(case: &Case, products: &[Box<dyn Product>], figures: &[Figures], goals: &mut Goals) {
    let (description, ours) = (case.workload.description, &figures[0]);
    let others =
        [(BASELINE, "the baseline", [BASELINE_SHARE; 2]), (DEBEZIUM, DEBEZIUM, case.goals)];
    for (name, title, [rate_goal, cpu_goal]) in others {
        let Some(theirs) = result_of(name, products, figures) else { continue };
        let rate = ours.rows_per_second / theirs.rows_per_second;
        goals.at_least(&format!("{description}: times {title}'s rate"), rate, rate_goal);
        let work = theirs.cpu_micros_per_row / ours.cpu_micros_per_row;
        goals.at_least(
            &format!("{description}: times {title}'s rows a CPU second"),
            work,
            cpu_goal,
        );
    }
    for (name, share) in [(STOCK, BASELINE_SHARE), (MARIADB, MARIADB_SHARE)] {
        if let Some(other) = result_of(name, products, figures) {
            let what = format!("{description}: {name}, times the rate on a prepared MySQL");
            goals.at_least(&what, other.rows_per_second / ours.rows_per_second, share);
        }
    }
    if case.workload.tables == 1 {
        goals.at_most(&format!("{description}: peak MB"), ours.peak_megabytes, GOAL_MEGABYTES);
    }
}

/// Each product's figures over its timed rounds, which are all but the first.
fn after_warming(drains: &[Vec<Figures>]) -> Vec<Figures> {
    drains.iter().map(|rounds| Figures::overall(&rounds[1..])).collect()
}
