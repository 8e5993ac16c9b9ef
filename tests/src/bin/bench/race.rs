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

use crate::contender::Contender;
use crate::drain::{Figures, Outlet};
use crate::workload::{self, Workload};

const GOAL_MEGABYTES: f64 = 75.0;

struct Race<'a> {
    servers: &'a Servers,
    contenders: &'a mut [Box<dyn Contender>],
    workload: &'a Workload,
    database: String,
    session: Session,
}

pub fn run(
    servers: &Servers,
    contenders: &mut [Box<dyn Contender>],
    workload: &Workload,
    rows: u64,
) -> Result<()> {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    workload::create(&mut session, &database);
    let mut race = Race { servers, contenders, workload, database, session };
    let figures = if workload.is_copied { race.copy(rows)? } else { race.stream(rows)? };
    race.session.run(&format!("DROP DATABASE {}", race.database));
    println!("\n{rows} rows of 12 columns, in {}", workload.description);
    race.report(&figures);
    Ok(())
}

impl Race<'_> {
    fn stream(&mut self, rows: u64) -> Result<Vec<Figures>> {
        let mut outlets = Vec::new();
        for contender in self.contenders.iter_mut() {
            let outlet = Outlet::create(self.servers, &self.database);
            contender.prepare(self.servers, &outlet.prefix, &self.database)?;
            outlets.push(outlet);
        }

        let (name, mut loaded, mut figures) = (self.workload.name, 0, Vec::new());
        for (round, rows) in [("warming", (rows / 2).next_multiple_of(1000)), ("timed", rows)] {
            eprintln!("{name}: loading {rows} rows for the {round} round");
            self.workload.load(&mut self.session, loaded, rows)?;
            loaded += rows;
            figures.clear();
            for (contender, outlet) in self.contenders.iter_mut().zip(&outlets) {
                eprintln!("{name}: draining with {}", contender.name());
                figures.push(outlet.time_backlog(contender.as_mut(), rows)?);
                contender.stop()?;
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
                let outlet = Outlet::create(self.servers, &self.database);
                let process = contender.copy(self.servers, &outlet.prefix, &self.database)?;
                figures.push(outlet.time_copy(process, rows)?);
                contender.stop()?;
                outlet.check_and_delete(rows).with_context(|| contender.name())?;
            }
        }
        Ok(figures)
    }

    fn report(&self, figures: &[Figures]) {
        println!(
            "{:<24}{:>10}{:>14}{:>14}{:>10}",
            "", "rows/s", "CPU µs/row", "peak MB", "seconds"
        );
        for (contender, f) in self.contenders.iter().zip(figures) {
            println!(
                "{:<24}{:>10.0}{:>14.2}{:>14.1}{:>10.2}",
                contender.name(),
                f.rows_per_second,
                f.cpu_micros_per_row,
                f.peak_megabytes,
                f.seconds
            );
        }
        let [ours, theirs] = figures else { return };
        let (lead, goal) = (ours.rows_per_second / theirs.rows_per_second, self.workload.goal);
        println!(
            "{:<24}{lead:>9.1}x{:>13.1}x{:>13.1}x",
            "rowcast's advantage",
            theirs.cpu_micros_per_row / ours.cpu_micros_per_row,
            theirs.peak_megabytes / ours.peak_megabytes
        );
        let is_met = lead >= goal && ours.peak_megabytes < GOAL_MEGABYTES;
        let verdict = if is_met { "met" } else { "MISSED" };
        println!("goal of {goal} times the rate in under {GOAL_MEGABYTES} MB: {verdict}");
    }
}
