//! The benchmark's command line.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use rowcast_tests::servers::Version;

use crate::cases::CASES;

pub const USAGE: &str = "\
usage: bench [--workload NAME]... [--rows N] [--skip-debezium] [--baseline PATH] [--variant SETTINGS]...
             [--stock] [--mariadb]
       bench scale|cascades [--rows N]...
NAME: bulk, single, debezium-class, snapshot, updates, wide, blobs, json, tables, far-kafka, far-snapshot,
      far-mysql, latency, first-start, compression, window, footprint, starts, many-tables
PATH: another rowcast binary, which is given the same rows
SETTINGS: KEY=VALUE,... for one more rowcast, which is given the same rows
--stock also gives them to rowcast on a MySQL with no GTIDs and minimal row metadata
--mariadb also gives them to rowcast on MariaDB 10.11, as it is installed";

const NEAR_PARTS: [&str; 3] = ["latency", "starts", "many-tables"];
const FAR_PARTS: [&str; 4] = ["first-start", "compression", "window", "footprint"];

#[derive(Default)]
pub struct Options {
    /// The benchmark of large tables that runs in place of the comparison.
    pub large: Option<String>,
    parts: Vec<String>,
    pub rows: Vec<u64>,
    pub skip_debezium: bool,
    pub baseline: Option<PathBuf>,
    pub variants: Vec<String>,
    pub stock_servers: Vec<Version>,
}

impl Options {
    pub fn parse() -> Result<Self> {
        let mut arguments = env::args().skip(1).peekable();
        let large = arguments.next_if(|it| it == "scale" || it == "cascades");
        let (is_large, mut options) = (large.is_some(), Self { large, ..Self::default() });
        while let Some(flag) = arguments.next() {
            match flag.as_str() {
                "--workload" if !is_large => {
                    let cases = CASES.iter().map(|case| case.workload.name);
                    let mut names = cases.chain(NEAR_PARTS).chain(FAR_PARTS);
                    let part = arguments.next().filter(|it| names.any(|name| name == it));
                    options.parts.push(part.context(USAGE)?);
                }
                "--rows" if is_large || options.rows.is_empty() => {
                    let rows =
                        arguments.next().and_then(|rows| rows.parse().ok()).context(USAGE)?;
                    ensure!(rows > 0 && rows % 1000 == 0, "--rows must be a multiple of 1000");
                    options.rows.push(rows);
                }
                "--skip-debezium" if !is_large => options.skip_debezium = true,
                "--stock" if !is_large => options.stock_servers.push(Version::chosen()?),
                "--mariadb" if !is_large => options.stock_servers.push(Version::MARIADB_10_11),
                "--variant" if !is_large => options.variants.push(arguments.next().context(USAGE)?),
                "--baseline" if !is_large => {
                    let binary = path::absolute(arguments.next().context(USAGE)?)?;
                    ensure!(binary.is_file(), "there is no {}", binary.display());
                    options.baseline = Some(binary);
                }
                _ => bail!(USAGE),
            }
        }
        Ok(options)
    }

    pub fn has(&self, part: &str) -> bool {
        self.large.is_none() && (self.parts.is_empty() || self.parts.iter().any(|it| it == part))
    }

    pub fn has_far_server(&self) -> bool {
        let cases = CASES.iter().filter(|case| case.setup.far.is_some());
        cases.map(|case| case.workload.name).chain(FAR_PARTS).any(|part| self.has(part))
    }

    /// Whether this is the run that the manual reports.
    pub fn is_full_run(&self) -> bool {
        self.parts.is_empty() && self.rows.is_empty() && !self.skip_debezium
    }
}
