//! Gives each contender the same rows, and compares them.
//!
//! All read MySQL in the clear, and write exactly once to one-partition topics with the same
//! settings on the same broker. They take turns, so the cores are shared only with the servers.
//! Each first has a round that is not timed, which warms the JVMs, the broker and MySQL's pages.
//! `drain` says what is timed.

use anyhow::{Context, Result};
use rowcast_tests::connector::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::sql::Session;
use rowcast_tests::workload::{BULK, Kind, Shape, Workload};

use crate::contender::{Aim, Contender};
use crate::drain::{Figures, Outlet};
use crate::goals::Goals;
use crate::limits;

pub const HEAD: &str =
    "| Workload | | Rows a second | CPU µs a row | Peak MB |\n|---|---|--:|--:|--:|";
pub const GOAL_MEGABYTES: f64 = 75.0;

struct Race<'a> {
    servers: &'a Servers,
    contenders: &'a mut [Box<dyn Contender>],
    workload: &'a Workload,
    database: String,
    session: Session,
    /// The rows a second of what no connector can pass, each with its name.
    limits: Vec<(&'static str, f64)>,
}

pub fn run(
    servers: &Servers,
    contenders: &mut [Box<dyn Contender>],
    workload: &Workload,
    rows: u64,
    goals: &mut Goals,
) -> Result<Vec<Figures>> {
    let (database, mut session, rows) =
        (unique_name("bench"), servers.mysql.session(), workload.whole(rows));
    workload.create(&mut session, &database);
    let mut race = Race { servers, contenders, workload, database, session, limits: Vec::new() };
    let figures =
        if workload.kind == Kind::Snapshot { race.copy(rows)? } else { race.stream(rows)? };
    race.session.run(&format!("DROP DATABASE {}", race.database));
    race.report(rows, &figures, goals);
    Ok(figures)
}

impl Race<'_> {
    fn stream(&mut self, rows: u64) -> Result<Vec<Figures>> {
        let workload = self.workload;
        let rounds = [("warming", workload.whole(rows / 2)), ("timed", rows)];
        if workload.kind == Kind::Updates {
            BULK.load(&mut self.session, 0, rounds[0].1 + rows)?;
        }
        let aim = if matches!(workload.shape, Shape::Blob | Shape::Document) {
            Aim::LargeRows
        } else {
            Aim::Rate
        };
        let mut outlets = Vec::new();
        for contender in self.contenders.iter_mut() {
            let outlet = Outlet::create(self.servers, &self.database, workload);
            contender.prepare(self.servers, (&outlet.prefix, &self.database), aim)?;
            outlets.push(outlet);
        }

        let (name, mut loaded, mut figures) = (workload.name, 0, Vec::new());
        for (round, rows) in rounds {
            eprintln!("{name}: loading {rows} rows for the {round} round");
            let start = limits::binlog_end(&mut self.session);
            workload.load(&mut self.session, loaded, rows)?;
            loaded += rows;
            (figures, self.limits) = Default::default();
            for (contender, outlet) in self.contenders.iter_mut().zip(&outlets) {
                eprintln!("{name}: draining with {}", contender.name());
                figures.push(outlet.time_backlog(contender.as_mut(), rows)?);
                contender.stop()?;
            }
            if workload.goals == BULK.goals {
                self.limits.push((
                    limits::PRODUCER,
                    limits::produce(self.servers, &outlets[0].rows[0], rows)?,
                ));
                self.limits.push((
                    limits::DUMP,
                    rows as f64 / limits::dump(self.servers, &start)?.as_secs_f64(),
                ));
            }
        }
        for (contender, outlet) in self.contenders.iter().zip(&outlets) {
            outlet.check_and_delete(loaded).with_context(|| contender.name())?;
        }
        Ok(figures)
    }

    fn copy(&mut self, rows: u64) -> Result<Vec<Figures>> {
        let (name, mut figures) = (self.workload.name, Vec::new());
        eprintln!("{name}: loading {rows} rows");
        self.workload.load(&mut self.session, 0, rows)?;
        for round in ["warming", "timed"] {
            figures.clear();
            for contender in self.contenders.iter_mut() {
                eprintln!("{name}: copying with {} for the {round} round", contender.name());
                let outlet = Outlet::create(self.servers, &self.database, self.workload);
                let process = contender.copy(self.servers, (&outlet.prefix, &self.database))?;
                figures.push(outlet.time_copy(process, rows)?);
                contender.stop()?;
                outlet.check_and_delete(rows).with_context(|| contender.name())?;
            }
        }
        Ok(figures)
    }

    fn report(&self, rows: u64, figures: &[Figures], goals: &mut Goals) {
        let Workload { description, goals: [rate_goal, cpu_goal], .. } = *self.workload;
        let mut title = format!("{description}, {rows} rows");
        for (contender, it) in self.contenders.iter().zip(figures) {
            let (title, name) = (std::mem::take(&mut title), contender.name());
            println!(
                "| {title} | {name} | {:.0} | {:.2} | {:.0} |",
                it.rows_per_second, it.cpu_micros_per_row, it.peak_megabytes
            );
        }
        self.limits.iter().for_each(|(name, rate)| println!("| | {name} | {rate:.0} | | |"));
        let ours = &figures[0];
        if let Some(theirs) = figures.get(1) {
            goals.at_least(
                &format!("{description}: times Debezium's rate"),
                ours.rows_per_second / theirs.rows_per_second,
                rate_goal,
            );
            let lead = theirs.cpu_micros_per_row / ours.cpu_micros_per_row;
            goals.at_least(&format!("{description}: times its rows a CPU second"), lead, cpu_goal);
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
