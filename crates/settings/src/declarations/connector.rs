//! The settings of a connector, except those that secure Kafka and the registry.

use rowcast_engine::settings::names;

use super::setting::*;

pub const GROUPS: &[&[&Setting]] = &[
    GENERAL,
    MYSQL,
    CAPTURE,
    RECORDS,
    COLUMN_TYPES,
    SNAPSHOTS,
    SIGNALS,
    METADATA_RECORDS,
    TOPICS_AND_PRODUCER,
];

const CONVERTER: Kind = Kind::Class(&[
    "io.confluent.connect.avro.AvroConverter",
    super::apicurio::CLASS,
    "org.apache.kafka.connect.json.JsonConverter",
    "org.apache.kafka.connect.storage.StringConverter",
    "org.apache.kafka.connect.converters.ByteArrayConverter",
]);

settings! {
    GENERAL:
    /// The connector's name. It names the topics that hold the connector's state and its Kafka
    /// transactional id, so a new name starts a new connector. Under Debezium's class it defaults to
    /// `topic.prefix`.
    NAME = "name", Kind::Text, None;
    /// Selects rowcast's own defaults, or [the defaults and records](debezium.md) of one of Debezium's
    /// connectors. Each class reads both MySQL and MariaDB.
    CLASS = "connector.class", Kind::Class(&["rowcast", "io.debezium.connector.mysql.MySqlConnector", "io.debezium.connector.mariadb.MariaDbConnector"]), Some("rowcast");
    /// The Debezium release whose envelope and defaults apply, as `MAJOR.MINOR` from 1.0 on. A release after
    /// 3.7 counts as 3.7. If unset, 3.6 applies, but a file whose meaning depends on the release is refused.
    /// `rowcast check --take-over` reads the release from Debezium's records.
    DEBEZIUM_VERSION = "debezium.version", Kind::Text, Some("");
    /// Accepted and ignored. A connector reads one binlog, so it always has one task.
    TASKS = "tasks.max", Kind::Number { min: 1, max: i32::MAX as i64 }, Some("1");
    /// The first part of each table's topic name, which is `<topic.prefix>.<database>.<table>`. Records
    /// also carry it in `source.name`.
    TOPIC_PREFIX = "topic.prefix", Kind::Text, None;
    /// The text between the prefix, the database and the table in a topic's name. It also joins the
    /// parts of the heartbeat topic's and the transaction topic's names.
    TOPIC_DELIMITER = "topic.delimiter", Kind::Text, Some(".");
    /// The Kafka brokers to connect to, as comma-separated `host:port`.
    BOOTSTRAP_SERVERS = "bootstrap.servers", Kind::Text, None;
    /// The URL of the schema registry, or the comma-separated URLs of its nodes. Required if keys or values are
    /// Avro. It leads to Confluent's API, or with Apicurio's converter to Apicurio's own.
    REGISTRY_URL = "schema.registry.url", Kind::Text, Some("");
    /// How long connecting to MySQL, Kafka or the schema registry may take.
    CONNECT_TIMEOUT = "connect.timeout.ms", MILLIS, Some("5000");
}

settings! {
    MYSQL:
    /// The host name or IP address of the MySQL server.
    HOST = "database.hostname", Kind::Text, None;
    /// The TCP port of the MySQL server.
    PORT = "database.port", Kind::Number { min: 1, max: 65_535 }, Some("3306");
    /// The MySQL account that reads the binlog and the tables.
    USER = "database.user", Kind::Text, None;
    /// The password of `database.user`.
    PASSWORD = "database.password", Kind::Text, Some("");
    /// The server id under which rowcast connects to MySQL as a replica. No other replica of that
    /// server may have the same id. If unset, it is derived from `name`.
    SERVER_ID = "database.server.id", Kind::Number { min: 1, max: u32::MAX as i64 }, Some("");
    /// Whether connections to MySQL use TLS, and how much of the server's certificate is checked.
    /// Setting `database.ssl.ca` or `database.ssl.truststore` raises the mode to at least `verify_ca`.
    /// With a client certificate the default is `required`. MariaDB's names `disable`, `trust`,
    /// `verify-ca` and `verify-full` work too.
    SSL_MODE = "database.ssl.mode",
        Kind::Choice(&["disabled", "preferred", "required", "verify_ca", "verify_identity"]), Some("preferred");
    /// A PEM file of the CA certificates to trust for MySQL, instead of the system's.
    SSL_CA = "database.ssl.ca", Kind::Text, Some("");
    /// A PKCS#12 or PEM file of the CA certificates to trust for MySQL. It is an alternative to
    /// `database.ssl.ca`.
    DB_TRUSTSTORE = "database.ssl.truststore", Kind::Text, Some("");
    /// The password of `database.ssl.truststore`.
    DB_TRUSTSTORE_PASSWORD = "database.ssl.truststore.password", Kind::Text, Some("");
    /// A PKCS#12 or PEM file with the client certificate and private key that rowcast presents to MySQL.
    DB_KEYSTORE = "database.ssl.keystore", Kind::Text, Some("");
    /// The password of `database.ssl.keystore`, or of an encrypted key in `database.ssl.key`.
    DB_KEYSTORE_PASSWORD = "database.ssl.keystore.password", Kind::Text, Some("");
    /// A PEM file with the client certificate that rowcast presents to MySQL. With `database.ssl.key`,
    /// it is an alternative to `database.ssl.keystore`.
    DB_CERTIFICATE = "database.ssl.cert", Kind::Text, Some("");
    /// A PEM file with the private key of `database.ssl.cert`.
    DB_KEY = "database.ssl.key", Kind::Text, Some("");
    /// How often MySQL sends a heartbeat event on an idle binlog connection. It publishes nothing to
    /// Kafka: for that, see `heartbeat.interval.ms`.
    DUMP_HEARTBEAT_INTERVAL = "database.heartbeat.interval.ms", MILLIS, Some("1000");
    /// How long a MySQL connection may be silent before rowcast reconnects. A query that the server is
    /// still running does not count as silence. It must be at least twice
    /// `database.heartbeat.interval.ms`.
    READ_TIMEOUT = "database.read.timeout.ms", MILLIS, Some("30000");
    /// How long one MySQL query, such as the read of a snapshot's chunk, may take. 0 is also accepted,
    /// and means about 25 days.
    QUERY_TIMEOUT = "database.query.timeout.ms", MILLIS, Some("600000");
}

settings! {
    CAPTURE:
    /// The databases to capture. If unset, every database is captured except MySQL's own.
    DATABASE_INCLUDE = names::DATABASE_INCLUDE, Kind::List, Some("");
    /// The databases not to capture.
    DATABASE_EXCLUDE = names::DATABASE_EXCLUDE, Kind::List, Some("");
    /// The tables to capture, as `db.table`. If unset, every table of the captured databases is captured.
    TABLE_INCLUDE = names::TABLE_INCLUDE, Kind::List, Some("");
    /// The tables not to capture, as `db.table`.
    TABLE_EXCLUDE = names::TABLE_EXCLUDE, Kind::List, Some("");
    /// Whether the databases `mysql`, `sys`, `information_schema` and `performance_schema` are left out,
    /// whatever the include lists say.
    IGNORE_BUILT_IN = "table.ignore.builtin", BOOLEAN, Some("true");
    /// Whether the working tables of gh-ost and pt-online-schema-change, such as `_t_gho` and `_t_new`,
    /// are left out. A table whose name `table.include.list` spells out is captured all the same.
    IGNORE_SHADOW_TABLES = "table.ignore.shadow", BOOLEAN, Some("true");
    /// The only columns to publish in records' values, as `db.table.column`. A table's key columns are
    /// in the record's key even if they are not listed.
    COLUMN_INCLUDE = names::COLUMN_INCLUDE, Kind::List, Some("");
    /// The columns not to publish, as `db.table.column`. Excluding a key column is refused, unless
    /// `message.key.columns` names that column, which then stays in the record's key.
    COLUMN_EXCLUDE = names::COLUMN_EXCLUDE, Kind::List, Some("");
    /// The tables (`db.table`) and columns (`db.table.column`) to publish although they were excluded,
    /// masked or truncated under an earlier name. Otherwise [hiding follows a rename](../guides/hiding.md).
    HIDING_RELEASE = names::HIDING_RELEASE, Kind::List, Some("");
    /// Whether the connector starts even if a mask or an exclusion matches nothing and so
    /// [looks mistyped](../guides/hiding.md).
    HIDING_ALLOW_UNMATCHED = names::HIDING_ALLOW_UNMATCHED, BOOLEAN, Some("false");
    /// The tables, as `db.table`, on which a write that is logged in statement format is skipped instead
    /// of halting the connector, such as a checksum tool's table. The rows that such a statement or its
    /// triggers change are not published.
    IGNORE_STATEMENTS = "statement.dml.ignore.tables", Kind::List, Some("");
    /// Whether the connector runs although MySQL has `binlog-do-db` or `binlog-ignore-db`, or a
    /// replication filter on a captured table. The topics then lack the changes that those filters drop.
    ACCEPT_SERVER_FILTERS = "server.filters.accept", BOOLEAN, Some("false");
    /// The server UUIDs whose transactions are published, matched against each transaction's GTID.
    /// On MariaDB, a source is written `DOMAIN-SERVER`. If unset, the transactions of every server are published.
    GTID_SOURCE_INCLUDE = "gtid.source.includes", Kind::List, Some("");
    /// The server UUIDs whose transactions are not published, matched against each transaction's GTID.
    GTID_SOURCE_EXCLUDE = "gtid.source.excludes", Kind::List, Some("");
    /// Whether `gtid.source.includes` and `gtid.source.excludes` apply. If `false`, both are ignored.
    GTID_SOURCE_FILTER = "gtid.source.filter.dml.events", BOOLEAN, Some("true");
    /// The operations that are not published, comma-separated: `c` (insert), `u` (update), `d` (delete)
    /// and `t` (TRUNCATE). `none` skips no operation.
    SKIPPED_OPERATIONS = "skipped.operations", Kind::Text, Some("t");
    /// Whether an update that changes no published column is left out.
    SKIP_UNCHANGED = "skip.messages.without.change", BOOLEAN, Some("false");
}

settings! {
    RECORDS:
    /// The [converter](transforms.md) that serialises records' keys.
    KEY_CONVERTER = "key.converter", CONVERTER, Some("io.confluent.connect.avro.AvroConverter");
    /// The [converter](transforms.md) that serialises records' values.
    VALUE_CONVERTER = "value.converter", CONVERTER, Some("io.confluent.connect.avro.AvroConverter");
    /// The converter that serialises records' headers. rowcast has only Kafka Connect's default, and
    /// refuses any other class.
    HEADER_CONVERTER = "header.converter",
        Kind::Class(&["org.apache.kafka.connect.storage.SimpleHeaderConverter"]), Some("");
    /// Comma-separated names of [transforms](transforms.md), in the order in which they apply. Each is
    /// defined under `transforms.NAME.`.
    TRANSFORMS = "transforms", Kind::Text, Some("");
    /// Comma-separated names of the predicates that transforms can refer to. Each is defined under
    /// `predicates.NAME.`.
    PREDICATES = "predicates", Kind::Text, Some("");
    /// Comma-separated names of Debezium column converters, which publish TINYINT columns as booleans.
    /// Each is defined under `NAME.`.
    COLUMN_CONVERTERS = "converters", Kind::Text, Some("");
    /// The columns that make a table's record key instead of the table's own key, as
    /// `db.table:column,column;db.table:column`. Tables and columns are regular expressions.
    KEY_COLUMNS = "message.key.columns", Kind::Text, Some("");
    /// The columns, as `db.table.column`, whose field schemas get the MySQL type and length as parameters.
    PROPAGATED_COLUMNS = "column.propagate.source.type", Kind::List, Some("");
    /// The MySQL types, as `db.table.TYPE`, whose columns' field schemas get the type and length as
    /// parameters.
    PROPAGATED_TYPES = "datatype.propagate.source.type", Kind::List, Some("");
    /// Whether each change record holds its SQL statement in `source.query`. MySQL must have
    /// `binlog_rows_query_log_events=ON`. It is refused together with any setting that hides a column.
    INCLUDE_QUERY = "include.query", BOOLEAN, Some("false");
    /// Whether row changes and schema change records get Debezium's `__debezium.context.*` headers. Under
    /// Debezium's class the default is `false` if `debezium.version` is before 3.2.
    EXTENDED_HEADERS = "extended.headers.enabled", BOOLEAN, Some("false");
}

settings! {
    COLUMN_TYPES:
    /// How DECIMAL columns are published: as an exact decimal (`precise`), as a `double`, which can lose
    /// digits, or as a `string`.
    DECIMAL_MODE = "decimal.handling.mode", Kind::Choice(&["precise", "double", "string"]), Some("precise");
    /// How DATE, TIME, DATETIME and TIMESTAMP columns are published: `avro` uses Avro's logical types, and the
    /// other modes are Debezium's. `connect` loses microseconds. [Records](records.md) has each mode's types.
    TIME_MODE = "time.precision.mode",
        Kind::Choice(&["avro", "adaptive_time_microseconds", "connect", "microseconds", "nanoseconds", "isostring"]),
        Some("avro");
    /// How BIGINT UNSIGNED columns are published: as an exact decimal (`precise`), or as a `long`, which
    /// halts the connector on a value of 2^63 or more.
    BIGINT_MODE = "bigint.unsigned.handling.mode", Kind::Choice(&["precise", "long"]), Some("precise");
    /// How BINARY, VARBINARY and BLOB columns are published: as bytes, or as a string in the named encoding.
    BINARY_MODE = "binary.handling.mode", Kind::Choice(&["bytes", "base64", "base64-url-safe", "hex"]), Some("bytes");
    /// What happens to a zero or impossible date, such as `0000-00-00`. `fail` halts the connector. `null`
    /// publishes null, and makes date fields nullable. `string` publishes every date, valid or not, as
    /// MySQL's text, and so changes the fields' type.
    INVALID_DATE_MODE = names::INVALID_DATE_MODE, Kind::Choice(&["fail", "null", "string"]), Some("fail");
    /// The columns, as `db.table.column`, that `invalid.date.handling.mode` applies to. An invalid date in
    /// any other column halts the connector. If unset, the mode applies to every column.
    INVALID_DATE_COLUMNS = names::INVALID_DATE_COLUMNS, Kind::List, Some("");
    /// The date columns, as `db.table.column`, to publish as MySQL's text whatever `invalid.date.handling.mode`
    /// says. It is for a key with an invalid date, which cannot be null.
    INVALID_DATE_STRING_COLUMNS = names::INVALID_DATE_STRING_COLUMNS, Kind::List, Some("");
    /// The text columns, as `db.table.column`, to publish as their stored bytes, with no charset conversion.
    AS_BYTES = names::AS_BYTES, Kind::List, Some("");
    /// The binary columns, as `db.table.column`, to publish as strings. A value that is not valid UTF-8
    /// halts the connector.
    AS_STRING = "column.as.string", Kind::List, Some("");
    /// Whether each delete record is followed by a tombstone (the same key with a null value), so that log
    /// compaction removes the key.
    TOMBSTONES = "tombstones.on.delete", BOOLEAN, Some("true");
    /// How a character that Avro forbids in a name is replaced in field names. `avro` writes `_`.
    /// `avro_unicode` writes `_u` and the character's code, also for `_` itself, so that no two names collide.
    /// `none` replaces nothing.
    FIELD_NAMES = "field.name.adjustment.mode", ADJUSTMENT, Some("avro");
    /// How a character that Avro forbids in a name is replaced in schemas' namespaces. `avro` writes `_`,
    /// `avro_unicode` writes `_u` and the character's code, and `none` keeps it in the name that Connect sees. Under Debezium's
    /// class the default is `avro` if `debezium.version` is 1.x.
    SCHEMA_NAMES = "schema.name.adjustment.mode", ADJUSTMENT, Some("avro");
    /// How a character that Kafka forbids in a topic's name is replaced in the database and table parts of
    /// the name. `avro` writes `_`, and `avro_unicode` writes `_u` and the character's code.
    TOPIC_NAMES = "topic.name.adjustment.mode", Kind::Choice(&["avro", "avro_unicode"]), Some("avro");
    /// The columns, as `db.table.column`, whose scale, time unit or meaning
    /// [may change](../guides/schema-changes.md) without halting the connector. With a converter other than
    /// Avro, their type may change too.
    ACCEPT_COLUMN_CHANGES = names::ACCEPT_COLUMN_CHANGES, Kind::List, Some("");
    /// The tables, as `db.table`, whose record key [may change](../guides/schema-changes.md) without
    /// halting the connector. The table's topic must have one partition.
    ACCEPT_KEY_CHANGES = "schema.change.accept.keys", Kind::List, Some("");
    /// What follows a [change that would break a topic's readers](../guides/schema-changes.md#changes-that-halt).
    /// `halt` waits for `rowcast migrate`. `new_topic` moves the table to `<topic>.v2` unasked.
    BREAKING_CHANGES = "schema.change.breaking", Kind::Choice(&["halt", "new_topic"]), Some("halt");
    /// What stops at a fault that lies in one table, such as an invalid date. `connector` stops every table.
    /// `table` [holds that table](../guides/held-tables.md), and gives up the atomicity of transactions that span it and others.
    HALT_SCOPE = "halt.scope", Kind::Choice(&["connector", "table"]), Some("connector");
    /// Kafka Connect's setting. `all` means `halt.scope=table`, unless that is set. No record is ever dropped.
    ERRORS_TOLERANCE = "errors.tolerance", Kind::Choice(&["none", "all"]), Some("none");
}

settings! {
    SNAPSHOTS:
    /// When the rows that tables already hold are published. `initial` takes one snapshot of each table, and
    /// `no_data` takes none. [Snapshots](../guides/snapshots.md) describes every mode.
    SNAPSHOT_MODE = "snapshot.mode",
        Kind::Choice(&[
            "initial", "initial_only", "no_data", "always", "when_needed", "never", "recovery",
            "schema_only", "schema_only_recovery", "configuration_based",
        ]),
        Some("initial");
    /// With `snapshot.mode=configuration_based`: whether every start takes a snapshot of every table.
    CONFIGURED_SNAPSHOT_DATA = "snapshot.mode.configuration.based.snapshot.data", BOOLEAN, Some("false");
    /// With `snapshot.mode=configuration_based`: whether the connector keeps streaming. If `false`, it ends
    /// when its snapshots are done.
    CONFIGURED_START_STREAM = "snapshot.mode.configuration.based.start.stream", BOOLEAN, Some("false");
    /// With `snapshot.mode=configuration_based`: whether a connector whose binlog position was purged
    /// continues from MySQL's present position, as under `when_needed`, instead of halting.
    CONFIGURED_SNAPSHOT_ON_ERROR = "snapshot.mode.configuration.based.snapshot.on.data.error", BOOLEAN, Some("false");
    /// The captured tables, as `db.table`, that get the snapshots of `snapshot.mode`. If unset, every
    /// captured table does. A requested snapshot is not limited by this list.
    SNAPSHOT_TABLES = "snapshot.include.collection.list", Kind::List, Some("");
    /// Comma-separated tables, as `db.table`, whose initial snapshot takes only some rows. Give each
    /// table's `SELECT * FROM db.table WHERE ...` in `snapshot.select.statement.overrides.db.table`.
    SELECT_OVERRIDES = "snapshot.select.statement.overrides", Kind::Text, Some("");
    /// How many readers the snapshots, repairs and `rowcast verify` use at once. They take a table each, or
    /// share a large table by ranges of its key. Each takes two MySQL connections.
    SNAPSHOT_THREADS = "snapshot.max.threads", Kind::Number { min: 1, max: 64 }, Some("2");
    /// The most rows per second that all snapshots together read. 0 means no limit.
    SNAPSHOT_RATE = "snapshot.max.rows.per.second", Kind::Number { min: 0, max: i32::MAX as i64 }, Some("0");
    /// The most rows that a snapshot reads with one query. It applies to initial and requested snapshots alike.
    CHUNK_ROWS = "incremental.snapshot.chunk.size", Kind::Number { min: 1, max: i32::MAX as i64 }, Some("65536");
    /// The size in bytes at which a snapshot's query ends, even if it has read fewer rows than
    /// `incremental.snapshot.chunk.size`.
    CHUNK_BYTES = "snapshot.chunk.max.bytes", Kind::Number { min: 1024, max: 1 << 30 }, Some("4194304");
    /// Whether the snapshot of a table with no key may take a brief `LOCK TABLES ... READ`, when the table
    /// is written too often to do without or is not InnoDB. `none` forbids the lock, and every other value
    /// allows it.
    LOCKING_MODE = "snapshot.locking.mode",
        Kind::Choice(&["minimal", "none", "extended", "minimal_percona", "minimal_percona_no_table_locks"]),
        Some("minimal");
    /// The longest that a snapshot's read may block the application. If a statement such as an ALTER waits
    /// behind the read, rowcast ends the read within this time, and repeats it later. It also limits the
    /// wait for the lock of `snapshot.locking.mode`.
    LOCK_TIMEOUT = "snapshot.lock.timeout.ms", MILLIS, Some("2000");
    /// Whether a [resync](../guides/repairs.md) starts by itself when a table is flagged `needs_resync`,
    /// as it is after a TRUNCATE or another change that logs no rows. If `false`, the flag stays until
    /// `rowcast resync` is run.
    AUTOMATIC_RESYNC = "resync.automatic", BOOLEAN, Some("true");
    /// How long after a table was last read whole it is resynced again, as an audit that repairs changes
    /// which the binlog does not show, such as those under `sql_log_bin=0`. 0 turns audits off.
    AUDIT_INTERVAL = "resync.interval.ms", Kind::Number { min: 0, max: 1 << 40 }, Some("0");
    /// The tables, as `db.table`, whose topics keep the rows that TRUNCATE or partition DDL removes, as an
    /// [archive](../guides/repairs.md#keep-an-archives-rows) does. For any other table, a resync publishes a
    /// delete for each such row. Under Debezium's class the default is every table, unless
    /// `skipped.operations` lacks `t`. An empty value means no table.
    KEEP_REMOVED_ROWS = "resync.keep.removed.rows", Kind::List, Some("");
    /// Whether the changes that a foreign key's `CASCADE` or `SET NULL` makes are
    /// [published](../guides/cascades.md), on a server that does not log them. If `false`, the status only
    /// lists the tables whose topics may be stale.
    CASCADES = "cascades.enabled", BOOLEAN, Some("true");
    /// A folder in which the [index of cascades](../guides/cascades.md#keep-the-index) outlives the process.
    /// If unset, the index is a temporary file, and each process builds it again.
    CASCADE_INDEX_DIR = "cascades.index.dir", Kind::Text, Some("");
}

settings! {
    SIGNALS:
    /// The table, as `db.table`, into which [Debezium signals](debezium.md) are inserted. It is captured
    /// whatever the include and exclude lists say.
    SIGNAL_TABLE = "signal.data.collection", Kind::Text, Some("");
    /// Where Debezium signals are read from, comma-separated: `source` is the table in
    /// `signal.data.collection`, and `kafka` is the topic in `signal.kafka.topic`. `jmx` is ignored.
    SIGNAL_CHANNELS = "signal.enabled.channels", Kind::Text, Some("source");
    /// The topic that Debezium signals are read from, if `signal.enabled.channels` has `kafka`. If unset, it
    /// is `<topic.prefix>-signal`.
    SIGNAL_TOPIC = "signal.kafka.topic", Kind::Text, Some("");
    /// The brokers that hold `signal.kafka.topic`, if they are not `bootstrap.servers`. They are reached
    /// with the same security settings as `bootstrap.servers`.
    SIGNAL_SERVERS = "signal.kafka.bootstrap.servers", Kind::Text, Some("");
}

settings! {
    METADATA_RECORDS:
    /// How often a heartbeat record is published to the heartbeat topic. 0 publishes none. The stored
    /// position advances without heartbeats.
    HEARTBEAT_INTERVAL = "heartbeat.interval.ms", Kind::Number { min: 0, max: i32::MAX as i64 }, Some("0");
    /// An SQL statement to run on MySQL every `heartbeat.interval.ms`. If it fails, rowcast logs a warning.
    HEARTBEAT_QUERY = "heartbeat.action.query", Kind::Text, Some("");
    /// The first part of the heartbeat topic's name, which is `<topic.heartbeat.prefix>.<topic.prefix>`.
    HEARTBEAT_PREFIX = "topic.heartbeat.prefix", Kind::Text, Some("__debezium-heartbeat");
    /// The whole name of the heartbeat topic. It overrides `topic.heartbeat.prefix`.
    HEARTBEAT_TOPIC = "topic.heartbeat.name", Kind::Text, Some("");
    /// Whether a BEGIN and an END record are published for each MySQL transaction, and each change record's
    /// `transaction` field is filled in.
    TRANSACTION_METADATA = "provide.transaction.metadata", BOOLEAN, Some("false");
    /// The last part of the name of the topic for BEGIN and END records, which is
    /// `<topic.prefix>.<topic.transaction>`.
    TRANSACTION_TOPIC = "topic.transaction", Kind::Text, Some("transaction");
    /// Whether DDL on tables, indexes and databases is published, as schema change records on the topic
    /// `<topic.prefix>`.
    SCHEMA_CHANGES = "include.schema.changes", BOOLEAN, Some("false");
    /// Whether `include.schema.changes` publishes only the DDL of captured tables. Despite the name, rowcast
    /// keeps no schema history.
    DDL_OF_CAPTURED_TABLES = "schema.history.internal.store.only.captured.tables.ddl", BOOLEAN, Some("false");
    /// Whether `include.schema.changes` publishes only the DDL within captured databases. Despite the name,
    /// rowcast keeps no schema history.
    DDL_OF_CAPTURED_DATABASES = "schema.history.internal.store.only.captured.databases.ddl", BOOLEAN, Some("true");
}

settings! {
    TOPICS_AND_PRODUCER:
    /// Comma-separated names of groups of topics that are created with settings of their own. Each is defined
    /// under `topic.creation.GROUP.`, and a topic belongs to the first group that matches it.
    TOPIC_GROUPS = "topic.creation.groups", Kind::Text, Some("");
    /// The number of partitions of a topic that rowcast creates for keyed records. -1 means the broker's default.
    PARTITIONS = "topic.creation.default.partitions", PARTITION_COUNT, Some("-1");
    /// The replication factor of the topics that the connector creates, including those that hold its state.
    /// -1 means the broker's default.
    REPLICAS = "topic.creation.default.replication.factor", REPLICA_COUNT, Some("-1");
    /// The timeout of rowcast's Kafka transactions. A MySQL transaction that takes more than half of this time
    /// to publish is committed to Kafka in parts. It must be at least twice `producer.override.linger.ms`.
    TRANSACTION_TIMEOUT = "producer.override.transaction.timeout.ms",
        Kind::Number { min: 1000, max: i32::MAX as i64 }, Some("60000");
    /// How long the Kafka producer waits to fill a batch. A commit sends its batches at once, so a lower value
    /// costs CPU and does not lower latency.
    LINGER = "producer.override.linger.ms", Kind::Number { min: 0, max: 900_000 }, Some("500");
    /// The most bytes in one of the Kafka producer's batches, before compression. If unset, it is 1,000,000, or
    /// 6,000,000 if the brokers are 5 ms or more away. rowcast lowers it to the smallest `max.message.bytes`
    /// among the topics that it writes to.
    BATCH_SIZE = "producer.override.batch.size", Kind::Number { min: 1, max: 1 << 29 }, Some("");
    /// The codec that compresses the Kafka producer's batches. If the brokers refuse it, rowcast says so and
    /// goes on without compression.
    COMPRESSION = "producer.override.compression.type",
        Kind::Choice(&["none", "gzip", "snappy", "lz4", "zstd"]), Some("lz4");
}
