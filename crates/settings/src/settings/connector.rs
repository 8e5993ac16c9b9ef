//! The settings of a connector, but for its security.

use super::*;

const CONVERTER: Kind = Kind::Class(&[
    "io.confluent.connect.avro.AvroConverter",
    "org.apache.kafka.connect.json.JsonConverter",
    "org.apache.kafka.connect.storage.StringConverter",
    "org.apache.kafka.connect.converters.ByteArrayConverter",
]);

settings! {
    GENERAL:
    /// Names the connector's own topics and its Kafka transactions. A new name is a new connector.
    /// Under Debezium's class it defaults to `topic.prefix`.
    NAME = "name", Kind::Text, None;
    /// Which set of defaults applies.
    CLASS = "connector.class", Kind::Class(&["rowcast", "io.debezium.connector.mysql.MySqlConnector"]), Some("rowcast");
    /// The release of Debezium whose envelope and defaults apply, from 1.0 to 3.6. Unless a setting
    /// says that it must be given, it is 3.6.
    RELEASE = "debezium.version", Kind::Text, Some("");
    /// Has no effect: one binlog is one stream.
    TASKS = "tasks.max", Kind::Number { min: 1, max: i32::MAX as i64 }, Some("1");
    /// Topics are named `<prefix>.<database>.<table>`.
    TOPIC_PREFIX = "topic.prefix", Kind::Text, None;
    /// What stands between those parts.
    TOPIC_DELIMITER = "topic.delimiter", Kind::Text, Some(".");
    /// Kafka's brokers, as `host:port` between commas.
    BOOTSTRAP_SERVERS = "bootstrap.servers", Kind::Text, None;
    /// A registry with Confluent's API: a URL, or those of its nodes between commas. Avro requires it.
    REGISTRY_URL = "schema.registry.url", Kind::Text, Some("");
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
    /// Whether to use TLS, and how much of the certificate to check. With an authority it is at least
    /// `verify_ca`, and with a client certificate the default is `required`.
    SSL_MODE = "database.ssl.mode",
        Kind::Choice(&["disabled", "preferred", "required", "verify_ca", "verify_identity"]), Some("preferred");
    /// A PEM file of certificates to trust in place of the system's.
    SSL_CA = "database.ssl.ca", Kind::Text, Some("");
    /// The same as a PKCS#12 or PEM store.
    DB_TRUSTSTORE = "database.ssl.truststore", Kind::Text, Some("");
    /// Its password.
    DB_TRUSTSTORE_PASSWORD = "database.ssl.truststore.password", Kind::Text, Some("");
    /// A PKCS#12 or PEM store with the client's certificate and key.
    DB_KEYSTORE = "database.ssl.keystore", Kind::Text, Some("");
    /// The password of that store, or of an encrypted key.
    DB_KEYSTORE_PASSWORD = "database.ssl.keystore.password", Kind::Text, Some("");
    /// A PEM file with the client's certificate, in place of a key store.
    DB_CERTIFICATE = "database.ssl.cert", Kind::Text, Some("");
    /// A PEM file with its key.
    DB_KEY = "database.ssl.key", Kind::Text, Some("");
    /// How often an idle server says that it is alive.
    HEARTBEAT = "database.heartbeat.interval.ms", MILLIS, Some("1000");
    /// How long a connection may be silent before rowcast reconnects. A query that the server is
    /// still working on does not count as silent.
    READ_TIMEOUT = "database.read.timeout.ms", MILLIS, Some("30000");
    /// How long a query, such as a snapshot's chunk, may take. 0 is the longest.
    QUERY_TIMEOUT = "database.query.timeout.ms", MILLIS, Some("600000");

    /// The databases to capture. By default, all but MySQL's own.
    DATABASE_INCLUDE = "database.include.list", Kind::List, Some("");
    /// The databases to leave out.
    DATABASE_EXCLUDE = "database.exclude.list", Kind::List, Some("");
    /// The tables to capture, as `db.table`.
    TABLE_INCLUDE = "table.include.list", Kind::List, Some("");
    /// The tables to leave out.
    TABLE_EXCLUDE = "table.exclude.list", Kind::List, Some("");
    /// Leaves out `mysql`, `sys` and MySQL's other databases.
    IGNORE_BUILT_IN = "table.ignore.builtin", BOOLEAN, Some("true");
    /// Leaves out the working tables of gh-ost and pt-online-schema-change, such as `_t_gho` and
    /// `_t_new`, unless `table.include.list` spells their names out.
    IGNORE_SHADOW_TABLES = "table.ignore.shadow", BOOLEAN, Some("true");
    /// The columns to publish, as `db.table.column`. A key's columns are always in the record's key.
    COLUMN_INCLUDE = "column.include.list", Kind::List, Some("");
    /// The columns to leave out. A column of the key is refused, unless `message.key.columns` names it.
    COLUMN_EXCLUDE = "column.exclude.list", Kind::List, Some("");
    /// Tables, as `db.table`, and columns, as `db.table.column`, that are published although they
    /// were [hidden under another name](hiding.md#hiding-follows-the-data).
    RELEASED = "hiding.release.list", Kind::List, Some("");
    /// Starts even if a mask or an exclusion [looks mistyped](hiding.md#guards).
    ALLOWS_UNMATCHED = "hiding.allow.unmatched", BOOLEAN, Some("false");
    /// Tables whose statement-format changes are passed over, such as a checksum tool's. What such
    /// a statement or its triggers change is not published.
    IGNORE_STATEMENTS = "statement.dml.ignore.tables", Kind::List, Some("");
    /// Runs although the server has `binlog-do-db` or `binlog-ignore-db`, or a replication filter on
    /// a captured table. The topics then lack what those filters leave out.
    ACCEPT_SERVER_FILTERS = "server.filters.accept", BOOLEAN, Some("false");

    /// The servers, by UUID, whose transactions are published.
    SOURCE_INCLUDE = "gtid.source.includes", Kind::List, Some("");
    /// Those whose transactions are not.
    SOURCE_EXCLUDE = "gtid.source.excludes", Kind::List, Some("");
    /// Whether those two lists apply.
    FILTERS_SOURCES = "gtid.source.filter.dml.events", BOOLEAN, Some("true");
    /// The changes that are not published: some of `c,u,d,t`, or `none`. `t` is TRUNCATE.
    SKIPPED = "skipped.operations", Kind::Text, Some("t");
    /// Leaves out an update that changes no published column.
    SKIPS_UNCHANGED = "skip.messages.without.change", BOOLEAN, Some("false");

    /// How keys are written. See [Transforms and converters](transforms.md).
    KEY_CONVERTER = "key.converter", CONVERTER, Some("io.confluent.connect.avro.AvroConverter");
    /// How values are written.
    VALUE_CONVERTER = "value.converter", CONVERTER, Some("io.confluent.connect.avro.AvroConverter");
    /// How headers are written.
    HEADER_CONVERTER = "header.converter",
        Kind::Class(&["org.apache.kafka.connect.storage.SimpleHeaderConverter"]), Some("");
    /// The names of transforms, between commas and in their order.
    TRANSFORMS = "transforms", Kind::Text, Some("");
    /// The names of their predicates.
    PREDICATES = "predicates", Kind::Text, Some("");
    /// The names of column converters.
    COLUMN_CONVERTERS = "converters", Kind::Text, Some("");
    /// Other keys than the tables' own, as `db.table:column,column;...`. Both parts are regular expressions.
    KEY_COLUMNS = "message.key.columns", Kind::Text, Some("");
    /// Columns whose schemas get their type and length as parameters.
    TYPED_COLUMNS = "column.propagate.source.type", Kind::List, Some("");
    /// The same by type, as `db.table.TYPE`.
    TYPED_TYPES = "datatype.propagate.source.type", Kind::List, Some("");
    /// Puts each change's SQL in `source.query`. It needs `binlog_rows_query_log_events=ON`.
    INCLUDES_QUERY = "include.query", BOOLEAN, Some("false");
    /// Adds Debezium's `__debezium.context.*` headers.
    EXTENDED_HEADERS = "extended.headers.enabled", BOOLEAN, Some("false");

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
    /// Columns whose scale, time unit or meaning may change, and without Avro their type.
    ACCEPT_COLUMNS = "schema.change.accept.columns", Kind::List, Some("");
    /// Tables whose [key may change](schema-changes.md#a-new-key), on a topic of one partition.
    ACCEPT_KEYS = "schema.change.accept.keys", Kind::List, Some("");

    /// When existing rows are copied. See [Snapshots](snapshots.md).
    SNAPSHOT_MODE = "snapshot.mode",
        Kind::Choice(&[
            "initial", "initial_only", "no_data", "always", "when_needed", "never", "recovery",
            "schema_only", "schema_only_recovery", "configuration_based",
        ]),
        Some("initial");
    /// Under `configuration_based`, whether every start copies.
    BASED_COPIES = "snapshot.mode.configuration.based.snapshot.data", BOOLEAN, Some("false");
    /// Under that mode, whether it streams.
    BASED_STREAMS = "snapshot.mode.configuration.based.start.stream", BOOLEAN, Some("false");
    /// Under that mode, whether it goes on after a purge as `when_needed` does.
    BASED_HEALS = "snapshot.mode.configuration.based.snapshot.on.data.error", BOOLEAN, Some("false");
    /// The tables that are copied without being asked. By default, all.
    COPIED_TABLES = "snapshot.include.collection.list", Kind::List, Some("");
    /// Tables whose first copy takes only some rows. Each has its `SELECT * FROM t WHERE ...` under
    /// this name and `.db.table`.
    OVERRIDES = "snapshot.select.statement.overrides", Kind::Text, Some("");
    /// How many tables are copied at once.
    SNAPSHOT_THREADS = "snapshot.max.threads", Kind::Number { min: 1, max: 64 }, Some("2");
    /// The most rows a second that all copies together read. 0 is no limit.
    SNAPSHOT_RATE = "snapshot.max.rows.per.second", Kind::Number { min: 0, max: i32::MAX as i64 }, Some("0");
    /// The most rows in a chunk.
    CHUNK_ROWS = "incremental.snapshot.chunk.size", Kind::Number { min: 1, max: i32::MAX as i64 }, Some("8192");
    /// The size at which a chunk ends, however few its rows.
    CHUNK_BYTES = "snapshot.chunk.max.bytes", Kind::Number { min: 1024, max: 1 << 30 }, Some("2097152");
    /// Whether a table with no key may be locked for a moment, if it is too busy to be read without.
    /// All but `none` mean `minimal`.
    LOCKING_MODE = "snapshot.locking.mode",
        Kind::Choice(&["minimal", "none", "extended", "minimal_percona", "minimal_percona_no_table_locks"]),
        Some("minimal");
    /// The longest that a read of a table may hold up the application. A read gives way within this
    /// to a statement that waits behind it, such as an ALTER.
    LOCK_TIMEOUT = "snapshot.lock.timeout.ms", MILLIS, Some("2000");
    /// Whether a table is resynced whenever it is flagged as `needs_resync`.
    AUTOMATIC_RESYNC = "resync.automatic", BOOLEAN, Some("false");

    /// Debezium's signal table, as `db.table`. It is captured, whatever the lists say.
    SIGNAL_TABLE = "signal.data.collection", Kind::Text, Some("");
    /// Where Debezium's signals come from: `source` for that table, and `kafka`.
    SIGNAL_CHANNELS = "signal.enabled.channels", Kind::Text, Some("source");
    /// Their topic. By default it is `<prefix>-signal`.
    SIGNAL_TOPIC = "signal.kafka.topic", Kind::Text, Some("");
    /// Its brokers, if they are not `bootstrap.servers`. They are reached with the same security.
    SIGNAL_SERVERS = "signal.kafka.bootstrap.servers", Kind::Text, Some("");
    /// How often a heartbeat record is published. 0 is never: the checkpoint moves without them.
    HEARTBEAT_INTERVAL = "heartbeat.interval.ms", Kind::Number { min: 0, max: i32::MAX as i64 }, Some("0");
    /// SQL to run on the source with each.
    HEARTBEAT_QUERY = "heartbeat.action.query", Kind::Text, Some("");
    /// Their topic is this and `.<prefix>`.
    HEARTBEAT_PREFIX = "topic.heartbeat.prefix", Kind::Text, Some("__debezium-heartbeat");
    /// Or this is all of its name.
    HEARTBEAT_TOPIC = "topic.heartbeat.name", Kind::Text, Some("");
    /// Publishes each transaction's BEGIN and END, and fills the envelope's `transaction`.
    TRANSACTIONS = "provide.transaction.metadata", BOOLEAN, Some("false");
    /// Their topic is `<prefix>.` and this.
    TRANSACTION_TOPIC = "topic.transaction", Kind::Text, Some("transaction");
    /// Publishes the DDL of tables and databases to the topic `<prefix>`.
    SCHEMA_CHANGES = "include.schema.changes", BOOLEAN, Some("false");
    /// Only that of captured tables.
    DDL_OF_TABLES = "schema.history.internal.store.only.captured.tables.ddl", BOOLEAN, Some("false");
    /// Only that within captured databases.
    DDL_OF_DATABASES = "schema.history.internal.store.only.captured.databases.ddl", BOOLEAN, Some("true");

    /// The names of groups of topics that are created otherwise than by default.
    TOPIC_GROUPS = "topic.creation.groups", Kind::Text, Some("");
    /// For a new keyed topic. -1 is the broker's default. Any other name after
    /// `topic.creation.default.` is a setting of Kafka's for new topics.
    PARTITIONS = "topic.creation.default.partitions", PARTITION_COUNT, Some("-1");
    /// For every new topic. -1 is the broker's default.
    REPLICAS = "topic.creation.default.replication.factor", REPLICA_COUNT, Some("-1");
    /// A MySQL transaction that takes more than half of this to publish is committed in parts.
    TRANSACTION_TIMEOUT = "producer.override.transaction.timeout.ms",
        Kind::Number { min: 1000, max: i32::MAX as i64 }, Some("60000");
    /// How long the producer waits to fill a batch. A commit does not wait for it, so a short one
    /// costs CPU and gains no latency.
    LINGER = "producer.override.linger.ms", Kind::Number { min: 0, max: 900_000 }, Some("500");
    /// The most bytes in a batch. It is lowered to the smallest limit of any topic.
    BATCH_SIZE = "producer.override.batch.size", Kind::Number { min: 1, max: 1 << 29 }, Some("1000000");
    /// How batches are compressed.
    COMPRESSION = "producer.override.compression.type",
        Kind::Choice(&["none", "gzip", "snappy", "lz4", "zstd"]), Some("none");
}
