//! Times one drain, of a backlog or of a table, from outside and in the same way for every product.
//!
//! The clock starts when every table's first records have reached the broker, so start-up counts
//! for nobody, and those records are left out of the rate. It stops at the last commit. Meanwhile
//! only the ends of topics are asked for: records are read afterwards.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rowcast_tests::names::unique_name;
use rowcast_tests::process::Process;
use rowcast_tests::servers::{Kafka, Servers};
use rowcast_tests::topics::Topics;
use rowcast_tests::wait::TIMEOUT;
use rowcast_tests::workload::{END_TABLE, Workload};

use crate::product::Product;

/// The limit that rowcast gives its own topics when the brokers are far.
pub const LARGE_BATCHES: (&str, &str) = ("max.message.bytes", "8388608");
const SAMPLE_EVERY: Duration = Duration::from_millis(20);
/// How long a topic that may hold a whole snapshot must stand still to be taken as finished.
const STILL_TIME: Duration = Duration::from_secs(3);

/// A drain that writes nothing for so long has failed.
const STALL_TIME: Duration = Duration::from_secs(30);

/// The error of a drain that has stopped short of its end.
#[derive(Debug)]
pub struct Stalled;

impl fmt::Display for Stalled {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "nothing was written for {STALL_TIME:?}")
    }
}

/// What was measured of one drain.
#[derive(Clone, Copy)]
pub struct Figures {
    pub rows_per_second: f64,
    /// The CPU time of the connector's process alone.
    pub cpu_micros_per_row: f64,
    pub peak_megabytes: f64,
    /// What a row takes on the wire, and on the broker's disk.
    pub stored_bytes_per_row: f64,
}

impl Figures {
    /// The figures of several drains of one size, as if they had been a single drain.
    pub fn overall(drains: &[Self]) -> Self {
        let mean = |of: fn(&Self) -> f64| drains.iter().map(of).sum::<f64>() / drains.len() as f64;
        Self {
            rows_per_second: mean(|drain| drain.rows_per_second.recip()).recip(),
            cpu_micros_per_row: mean(|drain| drain.cpu_micros_per_row),
            peak_megabytes: drains.iter().map(|drain| drain.peak_megabytes).fold(0.0, f64::max),
            stored_bytes_per_row: mean(|drain| drain.stored_bytes_per_row),
        }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows_per_second, cpu_micros_per_row, .. } = self;
        write!(out, "{rows_per_second:.0} rows a second, with {cpu_micros_per_row:.2} CPU µs a row")
    }
}

#[derive(Clone, Copy)]
struct Moment {
    at: Instant,
    /// What the connector's process has used so far.
    cpu: Duration,
}

/// The topics that one product writes to.
pub struct OutputTopics {
    pub prefix: String,
    kafka: Arc<Kafka>,
    topics: Topics,
    /// The topic of each table.
    pub rows: Vec<String>,
    partitions: i32,
    end: String,
}

impl OutputTopics {
    pub fn create(servers: &Servers, database: &str, workload: &Workload) -> Self {
        Self::partitioned(servers, database, workload, 1)
    }

    pub fn partitioned(
        servers: &Servers,
        database: &str,
        workload: &Workload,
        partitions: i32,
    ) -> Self {
        let (prefix, topics) = (unique_name("p"), Topics::new(&servers.kafka));
        let topic = |table: &str| format!("{prefix}.{database}.{table}");
        let (rows, end) =
            (Vec::from_iter(workload.table_names().iter().map(|it| topic(it))), topic(END_TABLE));
        topics.create_all(&rows, partitions, &[LARGE_BATCHES]);
        topics.create(&end, 1, &[LARGE_BATCHES]);
        Self { prefix, kafka: servers.kafka.clone(), topics, rows, partitions, end }
    }

    /// The topic that is the last to get its first rows.
    fn last(&self) -> &str {
        &self.rows[self.rows.len() - 1]
    }

    fn written(&self) -> i64 {
        (0..self.partitions).map(|it| self.topics.high_watermark(self.last(), it)).sum()
    }

    /// A backlog ends when the row that follows it is committed. The row that precedes it takes two
    /// offsets at most, with its commit marker.
    pub fn time_backlog(&self, product: &mut dyn Product, rows: u64) -> Result<Figures> {
        let rows_before = self.written();
        let end_before = self.topics.high_watermark(&self.end, 0);
        self.time(product.resume()?, rows_before, rows, |now| {
            (self.topics.stable_offset(&self.end, 0) > end_before + 2).then_some(now)
        })
    }

    /// Tables are read in any order, so no row marks the end. Commit markers take offsets, so no
    /// count does either. A snapshot ended when its topic, once long enough, last grew.
    pub fn time_snapshot(&self, process: &mut Process, rows: u64) -> Result<Figures> {
        let mut growth: Option<(i64, Moment)> = None;
        self.time(process, 0, rows, |now| {
            let stable = self.topics.stable_offset(self.last(), 0);
            growth.take_if(|(offset, _)| *offset != stable);
            let (_, grew) = *growth.get_or_insert((stable, now));
            (stable >= rows as i64 && now.at - grew.at > STILL_TIME).then_some(grew)
        })
    }

    /// `ended` is given each sample, and returns the moment of the end once it knows that.
    fn time(
        &self,
        process: &mut Process,
        offset_before: i64,
        rows: u64,
        mut ended: impl FnMut(Moment) -> Option<Moment>,
    ) -> Result<Figures> {
        let (start, untimed) = sample(process, TIMEOUT, |now| {
            let written = self.written() - offset_before;
            (written > 0).then_some((now, written))
        })?;
        let mut checked = (start.at, untimed + offset_before);
        let end = sample(process, Duration::MAX, |now| {
            if now.at > checked.0 + STALL_TIME {
                let before = std::mem::replace(&mut checked, (now.at, self.written()));
                if checked.1 == before.1 {
                    return Some(None);
                }
            }
            ended(now).map(Some)
        })?;
        let end = end.with_context(|| process.output_tail()).context(Stalled)?;
        let peak = process.peak_memory().context("cannot read the peak memory")?;

        let timed = rows as f64 - untimed as f64 * self.rows.len() as f64;
        ensure!(timed > 0.0, "the rows were gone before the clock started: raise --rows");
        let seconds = (end.at - start.at).as_secs_f64();
        Ok(Figures {
            rows_per_second: timed / seconds,
            cpu_micros_per_row: (end.cpu - start.cpu).as_secs_f64() * 1e6 / timed,
            peak_megabytes: peak as f64 / 1e6,
            stored_bytes_per_row: self.kafka.stored_bytes(self.last()).map_or(f64::NAN, |bytes| {
                bytes as f64 / self.topics.high_watermark(self.last(), 0) as f64
            }),
        })
    }

    /// Every row must be there once, for a `read_committed` consumer.
    pub fn check_and_delete(&self, rows: u64) -> Result<()> {
        let (mut records, mut keys) = (0, HashSet::new());
        self.topics.scan_all(&self.rows, |message| {
            records += 1;
            keys.extend(message.payload().and(message.key()).map(Vec::from));
        });
        ensure!(
            records == rows && keys.len() as u64 == rows,
            "{rows} rows became {records} records with {} keys",
            keys.len()
        );
        self.topics.delete_all(&self.rows);
        Ok(())
    }
}

/// Samples at a fixed pace, which bounds the error of each instant.
fn sample<T>(
    process: &mut Process,
    limit: Duration,
    mut probe: impl FnMut(Moment) -> Option<T>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        let alive = process.exit_status()?.is_none();
        ensure!(
            alive && start.elapsed() < limit,
            "the drain did not finish\n{}",
            process.output_tail()
        );
        if let Some(found) = probe(Moment { at: Instant::now(), cpu: process.cpu_time()? }) {
            return Ok(found);
        }
        thread::sleep(SAMPLE_EVERY);
    }
}
