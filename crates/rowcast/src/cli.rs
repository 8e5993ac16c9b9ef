//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use clap_complete::Shell;
use rowcast_decoder::GtidSet;
use tracing::Level;

use crate::logging::Format;

/// Streams typed MySQL row changes to Kafka as Avro, exactly once.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  rowcast check shop.json             what is wrong, and how to fix it
  rowcast run shop.json               copy the tables, and follow the binlog
  rowcast status shop.json            whether it keeps up
  rowcast worker worker.properties    many connectors, behind Kafka Connect's REST API

Exit status: 0 done or stopped, 1 verify found a difference or could not judge some rows,
2 bad configuration or an unmet prerequisite, 3 halted, 4 fenced by a newer process."
)]
pub struct Cli {
    /// error, warn, info, debug or trace
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    pub log_level: Level,
    /// How log lines are written to standard error
    #[arg(
        long,
        global = true,
        default_value = "text",
        value_name = "FORMAT",
        env = "ROWCAST_LOG_FORMAT"
    )]
    pub log_format: Format,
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
    #[command(after_help = "Examples:
  rowcast run shop.json
  rowcast run debezium.json --worker connect.properties")]
    Run {
        #[command(flatten)]
        connector: Connector,
        /// End once snapshots are done and all that the server had executed is published
        #[arg(long)]
        until_caught_up: bool,
    },
    /// Report all that would go wrong, each with its fix, and change nothing
    #[command(after_help = "Examples:
  rowcast check shop.json --data
  rowcast check shop.json --json --strict
  rowcast check shop.json offsets.json --take-over --worker connect.properties")]
    Check(Check),
    /// Run connectors in a cluster, behind Kafka Connect's REST API
    #[command(after_help = "Example:
  rowcast worker worker.properties
  curl localhost:8083/connectors --json @shop.json")]
    Worker {
        /// Its settings, and its connectors' defaults
        #[arg(value_name = "WORKER_FILE")]
        file: PathBuf,
    },
    /// Show whether connectors run and keep up
    #[command(after_help = "Examples:
  rowcast status                               the cluster of the worker on 127.0.0.1:8083
  rowcast status --worker worker.properties    the same, with that file's listener and credentials
  ROWCAST_TOKEN=... rowcast status https://rowcast.internal:8083
  rowcast status shop.json                     one connector, from Kafka and MySQL

It exits with 3 if a connector has halted, and with 2 if one has failed.")]
    Status {
        /// A listener's URL, or a connector's file
        #[arg(value_name = "URL|CONNECTOR")]
        target: Option<String>,
        /// A worker's file
        #[arg(long, value_name = "FILE")]
        worker: Option<PathBuf>,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the published records, decoded, as a line of JSON each
    #[command(after_help = "Example:
  rowcast tail shop.json shop.orders --follow")]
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
    #[command(after_help = "Example:
  rowcast schema shop.json shop.orders")]
    Schema {
        #[command(flatten)]
        connector: Connector,
        /// As db.table
        table: String,
    },
    /// Compare topics with their tables, and write to neither
    #[command(after_help = "Example:
  rowcast verify shop.json shop.orders --show-keys")]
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
    #[command(after_help = "Example:
  rowcast snapshot shop.json shop.orders --where 'id > 1000' --wait")]
    Snapshot {
        #[command(flatten)]
        request: Request,
        /// Only the rows that meet this SQL expression
        #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
        filter: Option<String>,
    },
    /// Ask the connector to make a topic equal its table, deletes included
    #[command(after_help = "Example:
  rowcast resync shop.json shop.orders --wait")]
    Resync(Request),
    /// Show or move the connector's position
    #[command(after_help = "Examples:
  rowcast offsets show shop.json
  rowcast offsets skip shop.json --yes")]
    #[command(subcommand)]
    Offsets(Offsets),
    /// Print a shell's completions
    #[command(after_help = "Example:
  rowcast completions bash > ~/.local/share/bash-completion/completions/rowcast")]
    Completions { shell: Shell },
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub connector: Connector,
    /// Also read every row, and look for values that would halt
    #[arg(long)]
    pub data: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Fail on a warning too
    #[arg(long)]
    pub strict: bool,
    /// Also compare what would be published with what Debezium has put on the topics
    #[arg(long)]
    pub take_over: bool,
    /// Connect's reply to GET /connectors/NAME/offsets. By default, the checkpoint is used
    #[arg(requires = "take_over")]
    pub offsets: Option<PathBuf>,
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
