//! The command line. The doc comments in this file are the texts of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};
use clap_complete::Shell;
use tracing::Level;

use crate::address::Address;
use crate::logging::LogFormat;
use crate::moment::Moment;
use crate::target::TransactionName;

/// Change data capture: streams MySQL's row changes to Kafka, exactly once.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  rowcast init mysql://cdc@db/shop --kafka kafka:9092 --registry http://registry:8081 > shop.json
  rowcast check shop.json             find what is wrong, and how to fix it
  rowcast run shop.json               snapshot the tables, and follow the binlog
  rowcast status shop.json            show whether the connector keeps up
  rowcast worker worker.properties    run many connectors behind Kafka Connect's REST API

Exit codes:
  0  done, or stopped by a signal
  1  verify found a difference, or could not compare some rows
  2  the configuration is wrong, or a prerequisite is not met
  3  the connector halted, or a table is held
  4  a newer process has taken the connector over"
)]
pub struct Cli {
    /// The least severe level that is logged: error, warn, info, debug or trace
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    pub log_level: Level,
    /// The format of the log lines on standard error
    #[arg(
        long,
        global = true,
        default_value = "text",
        value_name = "FORMAT",
        env = "ROWCAST_LOG_FORMAT"
    )]
    pub log_format: LogFormat,
    #[command(subcommand)]
    pub command: Command,
}

// The files that configure a connector.
#[derive(Args)]
pub struct ConnectorArgs {
    /// The connector's configuration file: Kafka Connect's JSON, or .properties. Most commands also
    /// take the URL of a listener and then the connector's name, as in http://127.0.0.1:8083 shop
    #[arg(value_name = "CONNECTOR")]
    pub file: PathBuf,
    /// A Kafka Connect worker's file, which gives defaults for the connector's settings, or the
    /// credentials for a URL
    #[arg(long, value_name = "FILE")]
    pub worker: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Look at the servers, and print a connector file with the settings that their tables need
    #[command(after_help = "Example:
  export MYSQL_PASSWORD=...
  rowcast init mysql://cdc@db:3306/shop --kafka kafka:9092 --registry http://registry:8081 > shop.json")]
    Init(InitArgs),
    /// Run one connector in the foreground
    #[command(after_help = "Examples:
  rowcast run shop.json
  rowcast run debezium.json --worker connect.properties")]
    Run {
        #[command(flatten)]
        connector: ConnectorArgs,
        /// Exit once all snapshots and resyncs are done, and every change from before the start is published
        #[arg(long)]
        until_caught_up: bool,
    },
    /// Report everything that would go wrong, with a fix for each, and change nothing
    #[command(after_help = "Examples:
  rowcast check shop.json --data
  rowcast check shop.json --json --strict
  rowcast check shop.json --schemas-from staging:3306
  rowcast check shop.json offsets.json --take-over --worker connect.properties")]
    Check(CheckArgs),
    /// Run connectors in a cluster, behind Kafka Connect's REST API
    #[command(after_help = "Example:
  rowcast worker worker.properties
  curl localhost:8083/connectors --json @shop.json")]
    Worker {
        /// The worker's settings, and the defaults for its connectors
        #[arg(value_name = "WORKER_FILE")]
        file: PathBuf,
    },
    /// Show whether connectors are running and keeping up
    #[command(after_help = "Examples:
  rowcast status                               ask the process that listens on 127.0.0.1:8083
  rowcast status --worker worker.properties    ask that file's listener, with its credentials
  ROWCAST_TOKEN=... rowcast status https://rowcast.internal:8083
  rowcast status shop.json                     ask Kafka and MySQL about one connector
  rowcast status --tables                      list every table, with those in trouble first

The exit code is 3 if a connector has halted or has a held table, and 2 if a connector has failed.")]
    Status(StatusArgs),
    /// Print the published records, decoded, as one line of JSON each
    #[command(after_help = "Examples:
  rowcast tail shop.json shop.orders -n 0 --follow    only what comes from now on
  rowcast tail shop.json shop.orders --since 15m --key id=7")]
    Tail(TailArgs),
    /// Print the key and value schemas that a table would get
    #[command(after_help = "Example:
  rowcast schema shop.json shop.orders")]
    Schema {
        #[command(flatten)]
        connector: ConnectorArgs,
        /// The table, named as db.table
        table: String,
        /// Also register them, for a connector that has auto.register.schemas=false
        #[arg(long)]
        register: bool,
    },
    /// Show a transaction's tables, and which row, image and column cannot be published
    #[command(after_help = "Examples:
  rowcast inspect shop.json --show-keys          the transaction that halted, or that holds a table
  rowcast inspect shop.json binlog.000042:1570")]
    Inspect(InspectArgs),
    /// Move a table to a new topic, after a change that would break its topic's readers
    #[command(after_help = "Example:
  rowcast migrate shop.json shop.orders

The new topic has .v2 after the old one's name, and then .v3. The old topic is left as it is.")]
    Migrate {
        #[command(flatten)]
        args: MoveArgs,
        /// The table, named as db.table
        table: String,
    },
    /// Compare each topic with its table, and write to neither
    #[command(after_help = "Example:
  rowcast verify shop.json shop.orders --show-keys")]
    Verify(VerifyArgs),
    /// Ask the connector to publish tables' rows again
    #[command(after_help = r"Examples:
  rowcast snapshot shop.json shop.orders --where 'id > 1000' --wait
  rowcast snapshot http://127.0.0.1:8083 shop 'shop\.order.*'")]
    Snapshot {
        #[command(flatten)]
        signal: SignalArgs,
        /// Publish only the rows for which this SQL expression is true
        #[arg(long = "where", value_name = "SQL", allow_hyphen_values = true)]
        filter: Option<String>,
    },
    /// Ask the connector to compare a topic with its table, and to publish only what differs
    #[command(after_help = "Examples:
  rowcast resync shop.json shop.orders --wait    repair the topic, and print how many rows differed
  rowcast resync shop.json --flagged             repair every table that is flagged
  rowcast resync shop.json shop.dropped --yes    delete every row of a table that no longer exists

The connector resyncs a flagged table by itself. Unlike that resync, this one also publishes the rows
that the snapshot settings left out or that have expired, and deletes the rows that the topic keeps.")]
    Resync {
        #[command(flatten)]
        signal: SignalArgs,
        /// Do not ask before emptying the topic of a table that no longer exists
        #[arg(long)]
        yes: bool,
    },
    /// Stop the snapshot or the resync of tables
    #[command(after_help = "Example:
  rowcast cancel shop.json shop.orders

Through a listener's URL, it also stops a verification that was started there.")]
    Cancel {
        #[command(flatten)]
        connector: ConnectorArgs,
        /// Each is a table, named as db.table, or a regular expression for such names
        #[arg(value_name = "TABLE", required = true)]
        tables: Vec<String>,
    },
    /// Show or move the connector's checkpoint, which is its position in the binlog
    #[command(after_help = "Examples:
  rowcast offsets show shop.json
  rowcast offsets skip shop.json --yes")]
    #[command(subcommand)]
    Offsets(OffsetsCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:
  rowcast completions bash > ~/.local/share/bash-completion/completions/rowcast")]
    Completions { shell: Shell },
    /// Write a man page for rowcast, and one for each of its commands, into a folder
    #[command(after_help = "Example:
  rowcast man ~/.local/share/man/man1")]
    Man { folder: PathBuf },
}

#[derive(Args)]
pub struct InitArgs {
    /// The database to capture. The password comes from the environment variable MYSQL_PASSWORD
    #[arg(value_name = "mysql://USER@HOST:PORT/DB")]
    pub url: String,
    /// The Kafka brokers, separated by commas
    #[arg(long, value_name = "HOST:PORT")]
    pub kafka: String,
    /// The schema registry
    #[arg(long, value_name = "URL")]
    pub registry: String,
    /// The connector's name, which also starts its topics' names. By default it is the database's
    #[arg(long)]
    pub name: Option<String>,
    /// Also read every row, and choose the settings that the values need
    #[arg(long)]
    pub data: bool,
    /// A further setting, such as one that Kafka needs for a login. It may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<String>,
}

#[derive(Args)]
pub struct StatusArgs {
    /// The URL of a running rowcast process, which a connector's name may follow, or a connector's
    /// configuration file
    #[arg(value_name = "URL|CONNECTOR")]
    pub target: Option<String>,
    /// A worker's file, which gives the listener and credentials, or the connector's defaults
    #[arg(long, value_name = "FILE")]
    pub worker: Option<PathBuf>,
    /// Also list each table, with those in trouble first
    #[arg(long)]
    pub tables: bool,
    /// Print the status as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct TailArgs {
    #[command(flatten)]
    pub connector: ConnectorArgs,
    /// Print only the topic of this table, named as db.table
    pub table: Option<String>,
    /// Keep printing new records
    #[arg(long, short)]
    pub follow: bool,
    /// Print only the last N of the records that are already there
    #[arg(short = 'n', long = "lines", value_name = "N", value_parser = value_parser!(u32).range(..=1_000_000))]
    pub last: Option<u32>,
    /// Print only what was published since a time, such as 2026-03-01T12:00:00Z, or 15m for 15 minutes ago
    #[arg(long, value_name = "TIME")]
    pub since: Option<Moment>,
    /// Print only the records with this key: a value, FIELD=VALUE pairs between commas, or JSON
    #[arg(long, allow_hyphen_values = true)]
    pub key: Option<String>,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub connector: ConnectorArgs,
    /// Also read every row, and report the values that would halt the connector
    #[arg(long)]
    pub data: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Fail on a warning, as well as on a problem
    #[arg(long)]
    pub strict: bool,
    /// Also compare what rowcast would publish with what Debezium has put on the topics
    #[arg(long)]
    pub take_over: bool,
    /// Instead, say what the tables of this server would do to the connector's topics. It is logged
    /// in to with the connector's account
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["data", "take_over"])]
    pub schemas_from: Option<Address>,
    /// A file with Kafka Connect's reply to GET /connectors/NAME/offsets. The binlog is checked
    /// from that offset, or by default from the checkpoint
    #[arg(requires = "take_over")]
    pub offsets: Option<PathBuf>,
}

#[derive(Args)]
pub struct InspectArgs {
    #[command(flatten)]
    pub connector: ConnectorArgs,
    /// The transaction, as its GTID or as a place in it, FILE:OFFSET
    pub position: Option<TransactionName>,
    /// Print the key of each row that is listed
    #[arg(long)]
    pub show_keys: bool,
    /// Print the values of each row that is listed, but for those of hidden columns
    #[arg(long)]
    pub show_values: bool,
}

#[derive(Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    pub connector: ConnectorArgs,
    /// Compare only these tables. Each is named as db.table, or is a regular expression for such names
    #[arg(value_name = "TABLE")]
    pub tables: Vec<String>,
    /// Compare the tables that are flagged as needs_resync
    #[arg(long)]
    pub flagged: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Print the keys of the rows that differ, up to 1,000 for each table
    #[arg(long)]
    pub show_keys: bool,
}

// The arguments that `snapshot` and `resync` share.
#[derive(Args)]
pub struct SignalArgs {
    #[command(flatten)]
    pub connector: ConnectorArgs,
    /// Each is a table, named as db.table, or a regular expression for such names
    #[arg(value_name = "TABLE", required_unless_present = "flagged")]
    pub tables: Vec<String>,
    /// Take the tables that are flagged as needs_resync
    #[arg(long)]
    pub flagged: bool,
    /// Wait until the connector has finished the tables
    #[arg(long)]
    pub wait: bool,
}

#[derive(Subcommand)]
pub enum OffsetsCommand {
    /// Print the checkpoint, the last halt and each table's state as JSON
    Show(ConnectorArgs),
    /// Move the checkpoint: back to publish changes again, or forward to lose changes
    Set {
        #[command(flatten)]
        args: MoveArgs,
        /// The transactions to count as published, in the form of MySQL's gtid_executed or MariaDB's
        /// gtid_binlog_pos. Or the place to go on from, as FILE:OFFSET
        #[arg(required_unless_present = "time")]
        position: Option<String>,
        /// Instead, go on from the first transaction that was committed at this time or later, such
        /// as 2026-03-01T12:00:00Z
        #[arg(long, conflicts_with = "position")]
        time: Option<String>,
    },
    /// Skip the transaction that halted the connector, and lose its changes
    Skip {
        #[command(flatten)]
        args: MoveArgs,
        /// Skip instead the transaction that holds this table, for this table alone
        table: Option<String>,
    },
    /// Forget the checkpoint, so that the next start is at the end of the binlog
    Reset(MoveArgs),
    /// Continue from where Debezium stopped. It asks first only if it would replace a checkpoint
    Import {
        #[command(flatten)]
        args: MoveArgs,
        /// A file with Kafka Connect's reply to GET /connectors/NAME/offsets
        offsets: PathBuf,
    },
    /// Print the checkpoint as the body for Kafka Connect's PATCH /connectors/NAME/offsets
    Export(ConnectorArgs),
}

// The arguments of each command that moves the checkpoint or a table.
#[derive(Args)]
pub struct MoveArgs {
    #[command(flatten)]
    pub connector: ConnectorArgs,
    /// Do not ask for confirmation
    #[arg(long)]
    pub yes: bool,
}
