//! rowcast's memory on 1,000-row transactions: with a larger backlog, with a broker that cannot keep
//! up, and with more partitions. Also its CPU when it is idle.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use rowcast_tests::names::unique_name;
use rowcast_tests::servers::Servers;
use rowcast_tests::workload::BULK;

use crate::cases::FAR_KAFKA;
use crate::comparison::GOAL_MEGABYTES;
use crate::drain::{Figures, OutputTopics};
use crate::goals::Goals;
use crate::link;
use crate::product::{Job, Product, Rowcast};
use crate::setup::Setup;

pub const ROWS: u64 = 400_000;
const PARTITIONS: i32 = 6;
const IDLE: Duration = Duration::from_secs(10);

struct Measurement {
    rowcast: Rowcast,
    output: OutputTopics,
}

impl Measurement {
    fn prepare(servers: &Servers, database: &str, partitions: i32, setup: Setup) -> Result<Self> {
        let (mut rowcast, output) =
            (Rowcast::default(), OutputTopics::partitioned(servers, database, &BULK, partitions));
        rowcast.prepare(Job { servers, prefix: &output.prefix, database, setup })?;
        Ok(Self { rowcast, output })
    }

    fn drain(mut self, rows: u64) -> Result<Figures> {
        let figures = self.output.time_backlog(&mut self.rowcast, rows)?;
        self.rowcast.stop()?;
        self.output.check_and_delete(rows).map(|()| figures)
    }
}

pub fn run(servers: &Servers, rows: u64, goals: &mut Goals) -> Result<()> {
    let (database, mut session) = (unique_name("bench"), servers.mysql.session());
    BULK.create(&mut session, &database);
    let (near, far) = (Setup::USUAL, FAR_KAFKA.setup);
    link::set_round_trip(far.round_trip());
    let measurement =
        |partitions, setup| Measurement::prepare(servers, &database, partitions, setup);
    let show = |name: &str, figures: Figures| {
        println!("| {name} | {:.0} | {:.0} |", figures.rows_per_second, figures.peak_megabytes);
        figures
    };
    println!("\n| rowcast alone | Rows a second | Peak MB |\n|---|--:|--:|");

    let small = measurement(1, near)?;
    let others = [
        ("the same, to a far broker".into(), measurement(1, far)?),
        (format!("the same, to {PARTITIONS} partitions"), measurement(PARTITIONS, near)?),
        (
            format!("the same, to {PARTITIONS} partitions of a far broker"),
            measurement(PARTITIONS, far)?,
        ),
    ];
    BULK.load(&mut session, 0, rows)?;
    let small = show(&format!("{rows} rows"), small.drain(rows)?);
    let mut peak = small.peak_megabytes;
    for (name, other) in others {
        peak = peak.max(show(&name, other.drain(rows)?).peak_megabytes);
    }
    goals.at_most("peak MB with a far broker or more partitions", peak, GOAL_MEGABYTES);

    let large = measurement(1, near)?;
    BULK.load(&mut session, rows, rows * 10)?;
    let large = show(&format!("{} rows", rows * 10), large.drain(rows * 10)?);
    let growth = large.peak_megabytes / small.peak_megabytes;
    goals.at_most("growth of peak memory at ten times the backlog", growth, 1.1);

    let mut idle = measurement(1, near)?;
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
