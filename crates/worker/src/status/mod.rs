//! How a connector is doing, for `/health`, `/metrics`, the REST API and `rowcast status`.
//!
//! A running connector updates its [`ConnectorStatus`], and readers take a [`Report`] from that. A
//! [`Probe`] makes a report from Kafka and MySQL instead, with no running connector.
//!
//! Invariant: the lag is the age of the last moment up to which every change is known to be
//! published. It is worked out when a report is taken, so it keeps growing while the connector is
//! stuck, halted or paused.

mod clock;
mod commit_durations;
mod connector;
mod metric;
pub(crate) mod metrics;
mod probe;
mod report;
mod resync_counts;
mod table_list;
mod table_metrics;
mod verifications;

pub use self::clock::now_micros;
pub use self::connector::ConnectorStatus;
pub use self::probe::{Probe, committed_tables};
pub use self::report::{Report, State};
pub use self::table_list::{TableEntry, TableList, TableQuery};
pub use self::verifications::{Verdict, Verification};
