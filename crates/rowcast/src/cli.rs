//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use rowcast_decoder::GtidSet;
use tracing::Level;

/// Streams typed MySQL row changes to Kafka as Avro, exactly once.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done or stopped, 1 verify found a difference, \
    2 bad configuration or an unmet prerequisite, 3 halted, 4 fenced by a newer process."
)]
pub struct Cli {
    /// error, warn, info, debug or trace
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    pub log_level: Level,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
pub struct Connector {
    /// The connector's file: Kafka Connect's JSON, or .properties
    #[arg(value_name = "CONNECTOR")]
    pub file: PathBuf,
    /// A Kafka Connect worker's file, whose settings the connector's override
    #[arg(long, value_name = "FILE")]
    pub worker: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a connector in the foreground
    Run {
        #[command(flatten)]
        connector: Connector,
        /// End once snapshots are done and all that the server had executed is published
        #[arg(long)]
        until_caught_up: bool,
    },
    /// Check the prerequisites, and change nothing
    Check {
        #[command(flatten)]
        connector: Connector,
        /// Also compare what would be published with what Debezium has put on the topics
        #[arg(long)]
        take_over: bool,
        /// Connect's reply to GET /connectors/NAME/offsets. By default, the checkpoint is used
        #[arg(requires = "take_over")]
        offsets: Option<PathBuf>,
    },
    /// Print the published records, decoded, as a line of JSON each
    Tail {
        #[command(flatten)]
        connector: Connector,
        /// Only this table, as db.table
        table: Option<String>,
        /// Keep printing new records
        #[arg(long, short)]
        follow: bool,
    },
    /// Print the schemas that a table would get, and register nothing
    Schema {
        #[command(flatten)]
        connector: Connector,
        /// As db.table
        table: String,
    },
    /// Compare topics with their tables, and write to neither
    Verify {
        #[command(flatten)]
        connector: Connector,
        /// Only this table, as db.table
        table: Option<String>,
        /// Print the report as JSON
        #[arg(long)]
        json: bool,
        /// Print the keys of the rows that differ, up to 1,000 for a table
        #[arg(long)]
        show_keys: bool,
    },
    /// Ask the connector to copy a table's rows again
    Snapshot {
        #[command(flatten)]
        request: Request,
        /// Only the rows that meet this SQL expression
        #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
        filter: Option<String>,
    },
    /// Ask the connector to make a topic equal its table, deletes included
    Resync(Request),
    /// Show or move the connector's position
    #[command(subcommand)]
    Offsets(Offsets),
}

#[derive(Args)]
pub struct Request {
    #[command(flatten)]
    pub connector: Connector,
    /// As db.table
    pub table: String,
    /// Return only once the connector has done it
    #[arg(long)]
    pub wait: bool,
}

#[derive(Subcommand)]
pub enum Offsets {
    /// Print the checkpoint and each table's state as JSON
    Show(Connector),
    /// Move the checkpoint, back to publish changes again or forward to lose them
    Set {
        #[command(flatten)]
        asked: Confirmed,
        /// The transactions to count as done, spelt as gtid_executed spells them
        gtid_set: GtidSet,
    },
    /// Pass over the transaction that halted the connector, and lose its changes
    Skip(Confirmed),
    /// Forget the checkpoint, so that the next start is at the server's present
    Reset(Confirmed),
    /// Go on from where Debezium stopped, with no snapshot. It asks only if there is a checkpoint
    Import {
        #[command(flatten)]
        asked: Confirmed,
        /// Connect's reply to GET /connectors/NAME/offsets
        offsets: PathBuf,
    },
    /// Print the checkpoint as the body for Connect's PATCH /connectors/NAME/offsets
    Export(Connector),
}

#[derive(Args)]
pub struct Confirmed {
    #[command(flatten)]
    pub connector: Connector,
    /// Do not ask first
    #[arg(long)]
    pub yes: bool,
}
