//! Gives each product the same rows, and compares them.
//!
//! All read MySQL in the clear, and write exactly once to one-partition topics with the same
//! settings on the same broker. They take turns, so the cores are shared only with the servers.
//! Each first has a round that is not timed, which warms the JVMs, the broker and MySQL's pages.
//! `drain` says what is timed.
//!
//! Whoever goes first after a load shares the cores with MySQL's flushing. That is too little to
//! matter against Debezium, but more than two builds of rowcast differ by. So a baseline or a stock server gets
//! several shorter rounds, and the order of the turns is reversed in every other round.

use anyhow::{Context, Result};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::{Mysql, Servers};
use rowcast_tests::sql::Session;
use rowcast_tests::workload::{BULK, Kind, Shape, Workload};

use crate::drain::{Figures, OutputTopics};
use crate::goals::Goals;
use crate::limits;
use crate::product::{BASELINE, DEBEZIUM, Product, STOCK, TunedFor, result_of};

pub const HEAD: &str =
    "| Workload | | Rows a second | CPU µs a row | Peak MB |\n|---|---|--:|--:|--:|";
pub const GOAL_MEGABYTES: f64 = 75.0;
/// How much of the baseline's speed rowcast must keep, and of its own on a stock server.
const BASELINE_SHARE: f64 = 0.9;
/// The timed rounds of a comparison with a baseline. It is even, so that each goes first as often.
const BASELINE_ROUNDS: usize = 6;

struct Comparison<'a> {
    servers: &'a Servers,
    products: &'a mut [Box<dyn Product>],
    workload: &'a Workload,
    database: String,
    /// One for each server that a product reads, with the shared server first.
    sessions: Vec<Session>,
    timed_rounds: usize,
    /// The rows a second that the servers themselves allow, each with its name.
    limits: Vec<(&'static str, f64)>,
}

pub fn run(
    servers: &Servers,
    products: &mut [Box<dyn Product>],
    workload: &Workload,
    rows: u64,
    goals: &mut Goals,
) -> Result<Vec<Figures>> {
    let (database, rows) = (unique_name("bench"), workload.whole(rows));
    let own = products.iter().filter_map(|product| product.own_mysql());
    let mut sessions = Vec::from_iter([&*servers.mysql].into_iter().chain(own).map(Mysql::session));
    sessions.iter_mut().for_each(|session| workload.create(session, &database));
    let has_baseline = products.iter().any(|product| [BASELINE, STOCK].contains(&product.name()));
    let timed_rounds = if has_baseline { BASELINE_ROUNDS } else { 1 };
    let limits = Vec::new();
    let mut comparison =
        Comparison { servers, products, workload, database, sessions, timed_rounds, limits };
    let figures = if workload.kind == Kind::Snapshot {
        comparison.snapshot(rows)?
    } else {
        comparison.stream(rows)?
    };
    let drop_database = format!("DROP DATABASE {}", comparison.database);
    comparison.sessions.iter_mut().for_each(|session| session.run(&drop_database));
    comparison.report(rows, &figures, goals);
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
        let workload = self.workload;
        let half = workload.whole(rows / 2);
        let mut rounds = vec![half];
        rounds.resize(1 + self.timed_rounds, if self.timed_rounds > 1 { half } else { rows });
        if workload.kind == Kind::Updates {
            self.load(&BULK, 0, rounds.iter().sum(), 0)?;
        }
        let tuned_for = if matches!(workload.shape, Shape::Blob | Shape::Document) {
            TunedFor::LargeRows
        } else {
            TunedFor::Rate
        };
        let mut outputs = Vec::new();
        for product in self.products.iter_mut() {
            let output = OutputTopics::create(self.servers, &self.database, workload);
            product.prepare(self.servers, &output.prefix, &self.database, tuned_for)?;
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
            // The limits are warmed in the first round, and those of the last round are reported.
            if workload.goals == BULK.goals && (round == 0 || round == self.timed_rounds) {
                self.limits.clear();
                self.limits.push((
                    limits::PRODUCER,
                    limits::produce(self.servers, &outputs[0].rows[0], rows)?,
                ));
                self.limits.push((
                    limits::DUMP,
                    rows as f64 / limits::dump(self.servers, &file, position)?.as_secs_f64(),
                ));
            }
        }
        for (product, output) in self.products.iter().zip(&outputs) {
            output.check_and_delete(loaded).with_context(|| product.name())?;
        }
        Ok(after_warming(&drains))
    }

    fn snapshot(&mut self, rows: u64) -> Result<Vec<Figures>> {
        let name = self.workload.name;
        eprintln!("{name}: loading {rows} rows");
        self.load(self.workload, 0, rows, 0)?;
        let mut drains = vec![Vec::new(); self.products.len()];
        for round in 0..=self.timed_rounds {
            for turn in self.turns(round) {
                let product = self.products[turn].as_mut();
                let output = OutputTopics::create(self.servers, &self.database, self.workload);
                let process = product.snapshot(self.servers, &output.prefix, &self.database)?;
                let figures = output.time_snapshot(process, rows)?;
                eprintln!("{name}: in round {round}, {} read {figures}", product.name());
                drains[turn].push(figures);
                product.stop()?;
                output.check_and_delete(rows).with_context(|| product.name())?;
            }
        }
        Ok(after_warming(&drains))
    }

    fn report(&self, rows: u64, figures: &[Figures], goals: &mut Goals) {
        let Workload { description, goals: [rate_goal, cpu_goal], .. } = *self.workload;
        let mut title = match self.timed_rounds {
            1 => format!("{description}, {rows} rows"),
            rounds => format!("{description}, {rounds} rounds"),
        };
        for (product, it) in self.products.iter().zip(figures) {
            let (title, name) = (std::mem::take(&mut title), product.name());
            println!(
                "| {title} | {name} | {:.0} | {:.2} | {:.0} |",
                it.rows_per_second, it.cpu_micros_per_row, it.peak_megabytes
            );
        }
        self.limits.iter().for_each(|(name, rate)| println!("| | {name} | {rate:.0} | | |"));
        let ours = &figures[0];
        if let Some(theirs) = result_of(BASELINE, self.products, figures) {
            let rate = ours.rows_per_second / theirs.rows_per_second;
            goals.at_least(
                &format!("{description}: times the baseline's rate"),
                rate,
                BASELINE_SHARE,
            );
            let work = theirs.cpu_micros_per_row / ours.cpu_micros_per_row;
            let what = format!("{description}: times the baseline's rows a CPU second");
            goals.at_least(&what, work, BASELINE_SHARE);
        }
        if let Some(stock) = result_of(STOCK, self.products, figures) {
            let what =
                format!("{description}: on a stock server, times the rate on a prepared one");
            goals.at_least(&what, stock.rows_per_second / ours.rows_per_second, BASELINE_SHARE);
        }
        if let Some(theirs) = result_of(DEBEZIUM, self.products, figures) {
            goals.at_least(
                &format!("{description}: times Debezium's rate"),
                ours.rows_per_second / theirs.rows_per_second,
                rate_goal,
            );
            let lead = theirs.cpu_micros_per_row / ours.cpu_micros_per_row;
            goals.at_least(
                &format!("{description}: times Debezium's rows a CPU second"),
                lead,
                cpu_goal,
            );
        }
        if let Some((_, bare)) = self.limits.first().filter(|_| self.workload.name == BULK.name) {
            goals.at_least(
                &format!("{description}: share of the bare producer's rate"),
                ours.rows_per_second / bare,
                0.8,
            );
        }
        if rate_goal > 1.0 {
            goals.at_most(&format!("{description}: peak MB"), ours.peak_megabytes, GOAL_MEGABYTES);
        }
    }
}

/// Each product's figures over its timed rounds, which are all but the first.
fn after_warming(drains: &[Vec<Figures>]) -> Vec<Figures> {
    drains.iter().map(|rounds| Figures::overall(&rounds[1..])).collect()
}
