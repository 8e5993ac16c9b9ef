//! rowcast alone, on 1,000-row transactions: with a larger backlog, far from its servers, behind a
//! slow broker, and idle.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::{Servers, free_port};
use rowcast_tests::workload::BULK;

use crate::comparison::GOAL_MEGABYTES;
use crate::drain::{Figures, OutputTopics};
use crate::goals::Goals;
use crate::link::Link;
use crate::product::{Product, Rowcast, TunedFor};

pub const ROWS: u64 = 400_000;
const PARTITIONS: i32 = 6;
const IDLE: Duration = Duration::from_secs(10);

struct Measurement {
    rowcast: Rowcast,
    output: OutputTopics,
}

impl Measurement {
    fn prepare(servers: &Servers, database: &str, partitions: i32) -> Result<Self> {
        let (mut rowcast, output) =
            (Rowcast::default(), OutputTopics::partitioned(servers, database, &BULK, partitions));
        rowcast.prepare(servers, &output.prefix, database, TunedFor::Rate)?;
        Ok(Self { rowcast, output })
    }

    fn drain(mut self, rows: u64) -> Result<Figures> {
        let figures = self.output.time_backlog(&mut self.rowcast, rows)?;
        self.rowcast.stop()?;
        self.output.check_and_delete(rows).map(|()| figures)
    }

    fn drain_over(mut self, servers: &Servers, link: Link, rows: u64) -> Result<Figures> {
        let (advertised, behind) =
            servers.kafka.relayed.context("this needs a broker of the benchmark's own")?;
        let (mysql, _kafka) =
            (link.open(free_port(), servers.mysql.port), link.open(advertised, behind));
        self.rowcast.set("database.port", &mysql.port().to_string());
        self.rowcast.set("bootstrap.servers", &format!("127.0.0.1:{advertised}"));
        self.drain(rows)
    }
}

pub fn run(servers: &Servers, rows: u64, goals: &mut Goals) -> Result<()> {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    BULK.create(&mut session, &database);
    let measurement = |partitions| Measurement::prepare(servers, &database, partitions);
    let show = |name: &str, figures: Figures| {
        println!("| {name} | {:.0} | {:.0} |", figures.rows_per_second, figures.peak_megabytes);
        figures
    };
    println!("\n| rowcast alone | Rows a second | Peak MB |\n|---|--:|--:|");

    let (small, slowed) = (measurement(1)?, measurement(1)?);
    BULK.load(&mut session, 0, rows)?;
    let small = show(&format!("{rows} rows"), small.drain(rows)?);
    let slow = Link { bytes_per_second: 15e6, ..Link::DIRECT };
    let slowed = show("the same, over 15 MB a second", slowed.drain_over(servers, slow, rows)?);
    goals.at_most("peak MB when Kafka is slow", slowed.peak_megabytes, GOAL_MEGABYTES);

    let relayed = [
        (1, measurement(1)?, measurement(1)?),
        (PARTITIONS, measurement(PARTITIONS)?, measurement(PARTITIONS)?),
    ];
    BULK.load(&mut session, rows, rows * 3)?;
    for (partitions, near, far) in relayed {
        let topic = if partitions == 1 {
            "one partition".into()
        } else {
            format!("{partitions} partitions")
        };
        let near = near.drain_over(servers, Link::DIRECT, rows * 3)?;
        let near = show(&format!("{} rows to {topic}, through a relay", rows * 3), near);
        let link = Link { round_trip: Duration::from_millis(20), ..Link::DIRECT };
        let far =
            show("the same, with 20 ms of round trip", far.drain_over(servers, link, rows * 3)?);
        let name = format!("share of the rate kept with 20 ms of round trip, on {topic}");
        goals.at_least(&name, far.rows_per_second / near.rows_per_second, 0.7);
    }

    let large = measurement(1)?;
    BULK.load(&mut session, rows * 4, rows * 10)?;
    let large = show(&format!("{} rows", rows * 10), large.drain(rows * 10)?);
    let growth = large.peak_megabytes / small.peak_megabytes;
    goals.at_most("growth of peak memory at ten times the backlog", growth, 1.1);

    let mut idle = measurement(1)?;
    let process = idle.rowcast.resume()?;
    thread::sleep(IDLE / 2);
    let before = process.cpu_time()?;
    thread::sleep(IDLE);
    goals.at_most(
        "percent of a core when idle",
        100.0 * (process.cpu_time()? - before).div_duration_f64(IDLE),
        1.0,
    );
    session.run(&format!("DROP DATABASE {database}"));
    idle.rowcast.stop()
}
