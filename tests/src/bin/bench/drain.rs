//! Times one drain from outside, in the same way for every contender.
//!
//! The clock starts when the first records reach the broker, so start-up counts for nobody, and
//! those records are left out of the rate. It stops when the row that follows the backlog is
//! committed. Meanwhile only the ends of topics are asked for: records are read afterwards.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use rowcast_tests::process::Process;
use rowcast_tests::servers::Kafka;
use rowcast_tests::topics::Topics;
use rowcast_tests::wait::PATIENCE;

use crate::contender::Contender;
use crate::workload::{END_TABLE, ROWS_TABLE};

const SAMPLE_EVERY: Duration = Duration::from_millis(10);

pub struct Figures {
    pub seconds: f64,
    pub rows_per_second: f64,
    /// Of the connector's process alone.
    pub cpu_micros_per_row: f64,
    pub peak_megabytes: f64,
}

/// The topics that one contender writes to.
pub struct Outlet {
    topics: Topics,
    rows: String,
    end: String,
}

impl Outlet {
    pub fn create(kafka: &Kafka, prefix: &str) -> Self {
        let topics = Topics::new(kafka);
        let [rows, end] = [ROWS_TABLE, END_TABLE].map(|table| format!("{prefix}.{table}"));
        topics.create(&rows, 1, &[]);
        topics.create(&end, 1, &[]);
        Self { topics, rows, end }
    }

    pub fn drain(&self, contender: &mut dyn Contender, rows: u64) -> Result<Figures> {
        let rows_before = self.topics.high_watermark(&self.rows, 0);
        let end_before = self.topics.high_watermark(&self.end, 0);
        let process = contender.resume()?;

        let mut untimed = 0;
        sample_until(process, PATIENCE, || {
            untimed = self.topics.high_watermark(&self.rows, 0) - rows_before;
            untimed > 0
        })?;
        let (start, cpu_at_start) = (Instant::now(), process.cpu_time()?);
        let limit = PATIENCE + Duration::from_millis(rows);
        sample_until(process, limit, || self.topics.stable_offset(&self.end, 0) > end_before)?;
        let (seconds, cpu) = (start.elapsed().as_secs_f64(), process.cpu_time()? - cpu_at_start);
        let peak = process.peak_memory().context("cannot read the peak memory")?;
        contender.stop()?;

        let timed = rows as f64 - untimed as f64;
        ensure!(timed > 0.0, "the backlog was gone before the clock started: raise --rows");
        Ok(Figures {
            seconds,
            rows_per_second: timed / seconds,
            cpu_micros_per_row: cpu.as_secs_f64() * 1e6 / timed,
            peak_megabytes: peak as f64 / 1e6,
        })
    }

    /// Every row must be there once, for a `read_committed` consumer.
    pub fn check_and_delete(&self, rows: u64) -> Result<()> {
        let (mut records, mut keys) = (0, HashSet::new());
        self.topics.scan(&self.rows, |message| {
            records += 1;
            keys.extend(message.payload().and(message.key()).map(Vec::from));
        });
        ensure!(
            records == rows && keys.len() as u64 == rows,
            "{rows} rows became {records} records with {} keys",
            keys.len()
        );
        self.topics.delete(&self.rows);
        Ok(())
    }
}

/// Samples at a fixed pace, which bounds the error of each instant.
fn sample_until(
    process: &mut Process,
    limit: Duration,
    mut holds: impl FnMut() -> bool,
) -> Result<()> {
    let start = Instant::now();
    while !holds() {
        let alive = process.exit_status()?.is_none();
        ensure!(
            alive && start.elapsed() < limit,
            "the drain did not finish\n{}",
            process.last_words()
        );
        thread::sleep(SAMPLE_EVERY);
    }
    Ok(())
}
