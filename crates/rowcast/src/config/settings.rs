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
const STORE_TYPE: Kind = Kind::Choice(&["PEM", "PKCS12", "JKS"]);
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
    /// A registry with Confluent's API: a URL, or those of its nodes between commas.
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

    /// How Kafka is reached. See [Security](security.md).
    SECURITY_PROTOCOL = "security.protocol",
        Kind::Choice(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]), Some("PLAINTEXT");
    /// A PEM or PKCS#12 file of certificates to trust for Kafka, in place of the system's.
    KAFKA_TRUSTSTORE = "ssl.truststore.location", Kind::Text, Some("");
    /// Its password.
    KAFKA_TRUSTSTORE_PASSWORD = "ssl.truststore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    KAFKA_TRUSTSTORE_TYPE = "ssl.truststore.type", STORE_TYPE, Some("");
    /// Those certificates as PEM text, in place of a file.
    KAFKA_CERTIFICATES = "ssl.truststore.certificates", Kind::Text, Some("");
    /// A PEM or PKCS#12 file with the client's certificate and key.
    KAFKA_KEYSTORE = "ssl.keystore.location", Kind::Text, Some("");
    /// Its password.
    KAFKA_KEYSTORE_PASSWORD = "ssl.keystore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    KAFKA_KEYSTORE_TYPE = "ssl.keystore.type", STORE_TYPE, Some("");
    /// The client's certificates as PEM text, in place of a file.
    KAFKA_CHAIN = "ssl.keystore.certificate.chain", Kind::Text, Some("");
    /// Its key as PEM text.
    KAFKA_KEY = "ssl.keystore.key", Kind::Text, Some("");
    /// The password of an encrypted PEM key.
    KAFKA_KEY_PASSWORD = "ssl.key.password", Kind::Text, Some("");
    /// Whether a broker's certificate must name its host. As in Java, an empty value is `none`.
    HOST_NAME_CHECK = "ssl.endpoint.identification.algorithm", Kind::Choice(&["https", "none"]), Some("https");
    /// Required with SASL.
    SASL_MECHANISM = "sasl.mechanism",
        Kind::Choice(&["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]), Some("");
    /// The login, as `CLASS required name="value" ...;`.
    JAAS = "sasl.jaas.config", Kind::Text, Some("");
    /// Where OAUTHBEARER's tokens come from: `https:`, `http:` or `file:`.
    TOKEN_URL = "sasl.oauthbearer.token.endpoint.url", Kind::Text, Some("");
    /// In place of the login's `clientId`.
    CLIENT_ID = "sasl.oauthbearer.client.credentials.client.id", Kind::Text, Some("");
    /// In place of its `clientSecret`.
    CLIENT_SECRET = "sasl.oauthbearer.client.credentials.client.secret", Kind::Text, Some("");
    /// In place of its `scope`.
    TOKEN_SCOPE = "sasl.oauthbearer.scope", Kind::Text, Some("");
    /// Amazon's class selects MSK IAM. Kafka's own have no effect.
    LOGIN_HANDLER = "sasl.login.callback.handler.class", Kind::Choice(&[
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
        "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]), Some("");
    /// Either selects MSK IAM.
    CLIENT_HANDLER = "sasl.client.callback.handler.class", Kind::Choice(&[
        "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
        "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler",
    ]), Some("");

    /// A PEM or PKCS#12 file of certificates to trust for the registry, in place of the system's.
    REGISTRY_TRUSTSTORE = "schema.registry.ssl.truststore.location", Kind::Text, Some("");
    /// Its password.
    REGISTRY_TRUSTSTORE_PASSWORD = "schema.registry.ssl.truststore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    REGISTRY_TRUSTSTORE_TYPE = "schema.registry.ssl.truststore.type", STORE_TYPE, Some("");
    /// Those certificates as PEM text, in place of a file.
    REGISTRY_CERTIFICATES = "schema.registry.ssl.truststore.certificates", Kind::Text, Some("");
    /// A PEM or PKCS#12 file with the client's certificate and key.
    REGISTRY_KEYSTORE = "schema.registry.ssl.keystore.location", Kind::Text, Some("");
    /// Its password.
    REGISTRY_KEYSTORE_PASSWORD = "schema.registry.ssl.keystore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    REGISTRY_KEYSTORE_TYPE = "schema.registry.ssl.keystore.type", STORE_TYPE, Some("");
    /// The client's certificates as PEM text, in place of a file.
    REGISTRY_CHAIN = "schema.registry.ssl.keystore.certificate.chain", Kind::Text, Some("");
    /// Its key as PEM text.
    REGISTRY_KEY = "schema.registry.ssl.keystore.key", Kind::Text, Some("");
    /// The password of an encrypted PEM key.
    REGISTRY_KEY_PASSWORD = "schema.registry.ssl.key.password", Kind::Text, Some("");
    /// The registry's certificate must always name its host.
    REGISTRY_HOST_NAME_CHECK = "schema.registry.ssl.endpoint.identification.algorithm",
        Kind::Choice(&["https"]), Some("https");
    /// Where the registry's user and password come from: its URL, the next setting, or Kafka's login.
    BASIC_SOURCE = "basic.auth.credentials.source", Kind::Choice(&["URL", "USER_INFO", "SASL_INHERIT"]), Some("");
    /// As `user:password`.
    USER_INFO = "basic.auth.user.info", Kind::Text, Some("");
    /// Where the registry's token comes from: the next setting, an issuer, or Kafka's login.
    BEARER_SOURCE = "bearer.auth.credentials.source",
        Kind::Choice(&["STATIC_TOKEN", "OAUTHBEARER", "SASL_OAUTHBEARER_INHERIT"]), Some("");
    /// A fixed token.
    BEARER_TOKEN = "bearer.auth.token", Kind::Text, Some("");
    /// An OAuth token endpoint. It is reached with the registry's stores.
    ISSUER_URL = "bearer.auth.issuer.endpoint.url", Kind::Text, Some("");
    /// The client's id there.
    BEARER_CLIENT_ID = "bearer.auth.client.id", Kind::Text, Some("");
    /// Its secret.
    BEARER_CLIENT_SECRET = "bearer.auth.client.secret", Kind::Text, Some("");
    /// The scope to ask for.
    BEARER_SCOPE = "bearer.auth.scope", Kind::Text, Some("");
    /// For Confluent Cloud.
    LOGICAL_CLUSTER = "bearer.auth.logical.cluster", Kind::Text, Some("");
    /// For Confluent Cloud.
    IDENTITY_POOL = "bearer.auth.identity.pool.id", Kind::Text, Some("");
}

/// The settings that give one connection its certificates.
pub struct StoreSettings {
    pub truststore: &'static Setting,
    pub truststore_password: &'static Setting,
    pub certificates: &'static Setting,
    pub keystore: &'static Setting,
    pub keystore_password: &'static Setting,
    pub chain: &'static Setting,
    pub key: &'static Setting,
    pub key_password: &'static Setting,
}

impl StoreSettings {
    /// Those that hold certificates or keys.
    pub fn contents(&self) -> [&'static Setting; 5] {
        [self.truststore, self.certificates, self.keystore, self.chain, self.key]
    }
}

pub const KAFKA_STORES: StoreSettings = StoreSettings {
    truststore: KAFKA_TRUSTSTORE,
    truststore_password: KAFKA_TRUSTSTORE_PASSWORD,
    certificates: KAFKA_CERTIFICATES,
    keystore: KAFKA_KEYSTORE,
    keystore_password: KAFKA_KEYSTORE_PASSWORD,
    chain: KAFKA_CHAIN,
    key: KAFKA_KEY,
    key_password: KAFKA_KEY_PASSWORD,
};

pub const REGISTRY_STORES: StoreSettings = StoreSettings {
    truststore: REGISTRY_TRUSTSTORE,
    truststore_password: REGISTRY_TRUSTSTORE_PASSWORD,
    certificates: REGISTRY_CERTIFICATES,
    keystore: REGISTRY_KEYSTORE,
    keystore_password: REGISTRY_KEYSTORE_PASSWORD,
    chain: REGISTRY_CHAIN,
    key: REGISTRY_KEY,
    key_password: REGISTRY_KEY_PASSWORD,
};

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
