//! Every setting, declared once. Validation and `docs/settings.md` both come from here.

pub struct Setting {
    pub name: &'static str,
    pub kind: Kind,
    /// `None` if it is required. An empty value means the same as none at all.
    pub default: Option<&'static str>,
    #[cfg_attr(not(test), expect(dead_code, reason = "the manual is written by a test"))]
    pub meaning: &'static str,
}

pub enum Kind {
    Text,
    Number {
        min: i64,
        max: i64,
    },
    Choice(&'static [&'static str]),
    /// Regular expressions between commas.
    List,
}

/// What follows this in a key is a setting of Kafka's for new topics.
pub const TOPIC_SETTINGS: &str = "topic.creation.default.";

const BOOLEAN: Kind = Kind::Choice(&["true", "false"]);
const MILLIS: Kind = Kind::Number { min: 1, max: i32::MAX as i64 };
const ADJUSTMENT: Kind = Kind::Choice(&["none", "avro", "avro_unicode"]);

macro_rules! settings {
    ($($(#[doc = $line:literal])+ $constant:ident = $name:literal, $kind:expr, $default:expr;)+) => {
        $(pub const $constant: &Setting =
            &Setting { name: $name, kind: $kind, default: $default, meaning: concat!($($line),+) };)+
        pub const ALL: &[&Setting] = &[$($constant),+];
    };
}

settings! {
    /// Names the connector's own topics and its Kafka transactions. A new name is a new connector.
    NAME = "name", Kind::Text, None;
    /// Which set of defaults applies.
    CLASS = "connector.class", Kind::Choice(&["rowcast"]), Some("rowcast");
    /// Has no effect: one binlog is one stream.
    TASKS = "tasks.max", Kind::Number { min: 1, max: i32::MAX as i64 }, Some("1");
    /// Topics are named `<prefix>.<database>.<table>`.
    TOPIC_PREFIX = "topic.prefix", Kind::Text, None;
    /// Kafka's brokers, as `host:port` between commas.
    BOOTSTRAP_SERVERS = "bootstrap.servers", Kind::Text, None;
    /// A registry with Confluent's API.
    REGISTRY_URL = "schema.registry.url", Kind::Text, None;
    /// How long connecting to MySQL, Kafka or the registry may take.
    CONNECT_TIMEOUT = "connect.timeout.ms", MILLIS, Some("5000");

    /// The MySQL server.
    HOST = "database.hostname", Kind::Text, None;
    /// Its port.
    PORT = "database.port", Kind::Number { min: 1, max: 65_535 }, Some("3306");
    /// The account.
    USER = "database.user", Kind::Text, None;
    /// Its password.
    PASSWORD = "database.password", Kind::Text, Some("");
    /// The replica id that rowcast shows MySQL. No other replica of the server may have it. By
    /// default it is derived from `name`.
    SERVER_ID = "database.server.id", Kind::Number { min: 1, max: u32::MAX as i64 }, Some("");
    /// Whether to use TLS, and how much of the certificate to check.
    SSL_MODE = "database.ssl.mode",
        Kind::Choice(&["disabled", "preferred", "required", "verify_ca", "verify_identity"]), Some("preferred");
    /// A PEM file of certificates to trust in place of the system's.
    SSL_CA = "database.ssl.ca", Kind::Text, Some("");
    /// How often an idle server says that it is alive.
    HEARTBEAT = "database.heartbeat.interval.ms", MILLIS, Some("1000");
    /// How long the binlog may be silent before rowcast reconnects.
    READ_TIMEOUT = "database.read.timeout.ms", MILLIS, Some("30000");
    /// How long a query, such as a snapshot's chunk, may take.
    QUERY_TIMEOUT = "database.query.timeout.ms", MILLIS, Some("600000");

    /// The databases to capture. By default, all but MySQL's own.
    DATABASE_INCLUDE = "database.include.list", Kind::List, Some("");
    /// The databases to leave out.
    DATABASE_EXCLUDE = "database.exclude.list", Kind::List, Some("");
    /// The tables to capture, as `db.table`.
    TABLE_INCLUDE = "table.include.list", Kind::List, Some("");
    /// The tables to leave out.
    TABLE_EXCLUDE = "table.exclude.list", Kind::List, Some("");
    /// Leaves out the working tables of gh-ost and pt-online-schema-change, such as `_t_gho` and
    /// `_t_new`, even if another list matches them.
    IGNORE_SHADOW_TABLES = "table.ignore.shadow", BOOLEAN, Some("true");
    /// The columns to publish, as `db.table.column`. A key's columns are always in the record's key.
    COLUMN_INCLUDE = "column.include.list", Kind::List, Some("");
    /// The columns to leave out.
    COLUMN_EXCLUDE = "column.exclude.list", Kind::List, Some("");
    /// Tables whose statement-format changes are passed over, such as a checksum tool's. What such
    /// a statement or its triggers change is not published.
    IGNORE_STATEMENTS = "statement.dml.ignore.tables", Kind::List, Some("");

    /// The form of DECIMAL. `double` loses precision.
    DECIMAL_MODE = "decimal.handling.mode", Kind::Choice(&["precise", "double", "string"]), Some("precise");
    /// The form of dates and times. `connect` loses microseconds.
    TIME_MODE = "time.precision.mode",
        Kind::Choice(&["avro", "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"]),
        Some("avro");
    /// The form of BIGINT UNSIGNED. `long` halts from 2^63.
    BIGINT_MODE = "bigint.unsigned.handling.mode", Kind::Choice(&["precise", "long"]), Some("precise");
    /// The form of binary strings.
    BINARY_MODE = "binary.handling.mode", Kind::Choice(&["bytes", "base64", "base64-url-safe", "hex"]), Some("bytes");
    /// What a zero or impossible date does. `null` makes date fields nullable. `string` publishes
    /// all their dates as MySQL's text, which changes the schema.
    INVALID_DATE_MODE = "invalid.date.handling.mode", Kind::Choice(&["fail", "null", "string"]), Some("fail");
    /// Narrows that mode to these columns. The others halt.
    INVALID_DATE_COLUMNS = "invalid.date.columns", Kind::List, Some("");
    /// Text columns to publish as their stored bytes.
    AS_BYTES = "column.as.bytes", Kind::List, Some("");
    /// Binary columns that hold UTF-8, to publish as text.
    AS_STRING = "column.as.string", Kind::List, Some("");
    /// Whether a delete is followed by a null value, so that compaction drops the key.
    TOMBSTONES = "tombstones.on.delete", BOOLEAN, Some("true");
    /// How column names become legal in Avro. `avro` writes `_`; `avro_unicode` writes `_u` and the
    /// character's code, so that no two names collide.
    FIELD_NAMES = "field.name.adjustment.mode", ADJUSTMENT, Some("avro");
    /// The same for a schema's namespace.
    SCHEMA_NAMES = "schema.name.adjustment.mode", ADJUSTMENT, Some("avro");
    /// The same for the database and table in a topic's name.
    TOPIC_NAMES = "topic.name.adjustment.mode", Kind::Choice(&["avro", "avro_unicode"]), Some("avro");
    /// Columns whose scale, time unit or meaning may change.
    ACCEPT_COLUMNS = "schema.change.accept.columns", Kind::List, Some("");
    /// Tables whose key schema may change. Each change flags the table as `needs_resync`.
    ACCEPT_KEYS = "schema.change.accept.keys", Kind::List, Some("");

    /// When existing rows are copied. See [Snapshots](snapshots.md).
    SNAPSHOT_MODE = "snapshot.mode",
        Kind::Choice(&["initial", "initial_only", "no_data", "always", "when_needed"]), Some("initial");
    /// How many tables are copied at once.
    SNAPSHOT_THREADS = "snapshot.max.threads", Kind::Number { min: 1, max: 64 }, Some("2");
    /// The most rows a second that all copies together read. 0 is no limit.
    SNAPSHOT_RATE = "snapshot.max.rows.per.second", Kind::Number { min: 0, max: i32::MAX as i64 }, Some("0");
    /// The most rows in a chunk.
    CHUNK_ROWS = "incremental.snapshot.chunk.size", Kind::Number { min: 1, max: i32::MAX as i64 }, Some("8192");
    /// The size at which a chunk ends, however few its rows.
    CHUNK_BYTES = "snapshot.chunk.max.bytes", Kind::Number { min: 1024, max: 1 << 30 }, Some("2097152");
    /// Whether a table with no key may be locked for a moment, if it is too busy to be read without.
    LOCKING_MODE = "snapshot.locking.mode", Kind::Choice(&["minimal", "none"]), Some("minimal");
    /// How long to wait for that lock, rounded up to seconds. The table's writers wait meanwhile.
    LOCK_TIMEOUT = "snapshot.lock.timeout.ms", MILLIS, Some("2000");
    /// Whether a table is resynced whenever it is flagged as `needs_resync`.
    AUTOMATIC_RESYNC = "resync.automatic", BOOLEAN, Some("false");

    /// For a new keyed topic. -1 is the broker's default. Any other name after
    /// `topic.creation.default.` is a setting of Kafka's for new topics.
    PARTITIONS = "topic.creation.default.partitions", Kind::Number { min: -1, max: 100_000 }, Some("-1");
    /// For every new topic. -1 is the broker's default.
    REPLICAS = "topic.creation.default.replication.factor", Kind::Number { min: -1, max: 32_767 }, Some("-1");
    /// A MySQL transaction that takes more than half of this to publish is committed in parts.
    TRANSACTION_TIMEOUT = "producer.override.transaction.timeout.ms",
        Kind::Number { min: 1000, max: i32::MAX as i64 }, Some("60000");
    /// How long the producer waits to fill a batch. A commit does not wait for it.
    LINGER = "producer.override.linger.ms", Kind::Number { min: 0, max: 900_000 }, Some("5");
    /// The most bytes in a batch. It is lowered to the smallest limit of any topic.
    BATCH_SIZE = "producer.override.batch.size", Kind::Number { min: 1, max: 1 << 29 }, Some("1000000");
    /// How batches are compressed.
    COMPRESSION = "producer.override.compression.type",
        Kind::Choice(&["none", "gzip", "snappy", "lz4", "zstd"]), Some("none");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manual;

    #[test]
    fn the_manual_lists_every_setting() {
        let row = |setting: &&Setting| {
            let values = match setting.kind {
                Kind::Text => "text".to_owned(),
                Kind::Number { min, max } if max >= i32::MAX.into() => format!("from {min}"),
                Kind::Number { min, max } => format!("{min} to {max}"),
                Kind::Choice(choices) => format!("`{}`", choices.join("`, `")),
                Kind::List => "list".to_owned(),
            };
            let default = match setting.default {
                None => "required".to_owned(),
                Some("") => String::new(),
                Some(default) => format!("`{default}`"),
            };
            format!("| `{}` | {values} | {default} |{} |\n", setting.name, setting.meaning)
        };
        let head = "| Setting | Values | Default | Meaning |\n|---|---|---|---|\n";
        manual::assert_ends_with("settings.md", head, &ALL.iter().map(row).collect::<String>());
    }
}
