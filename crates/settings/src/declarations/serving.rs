//! The settings of HTTP listeners, of a worker, and of the topics that hold state.

use rowcast_engine::settings::DEFAULT_STATE_PREFIX;

use super::setting::*;

settings! {
    STATE:
    /// The start of the names of rowcast's [own topics](storage.md), transactional ids and consumer groups, for
    /// a connector and for a worker. Change it if ACLs allow only certain prefixes. It must end in `.`, `_` or `-`.
    STATE_PREFIX = "state.prefix", Kind::Text, Some(DEFAULT_STATE_PREFIX);
}

settings! {
    HTTP:
    /// Where to serve HTTP, as comma-separated `http://HOST:PORT` or `https://HOST:PORT`. An empty host means
    /// every address. If unset, a worker listens on `http://127.0.0.1:8083`, and `rowcast run` serves nothing.
    LISTENERS = "listeners", Kind::Text, Some("");
    /// The user that HTTP requests must give, with `rest.auth.password`, by basic authentication.
    REST_USER = "rest.auth.user", Kind::Text, Some("");
    /// The password of `rest.auth.user`.
    REST_PASSWORD = "rest.auth.password", Kind::Text, Some("");
    /// The bearer token that HTTP requests must give. If `rest.auth.user` is set too, either login is accepted.
    REST_TOKEN = "rest.auth.token", Kind::Text, Some("");
    /// Whether a listener that is not on a loopback address may run with neither `rest.auth.user` nor
    /// `rest.auth.token`.
    REST_ALLOW_UNAUTHENTICATED = "rest.allow.unauthenticated", BOOLEAN, Some("false");
    /// The tables, as `db.table`, that have [metrics](metrics.md) with a `table` label. Each adds up to 15 series.
    /// If unset, no table has them.
    METRICS_TABLES = "metrics.tables.list", Kind::List, Some("");
    /// A PEM, PKCS#12 or JKS file with the server certificate and private key of the `https` listeners. Required if
    /// any listener is `https`.
    REST_KEYSTORE = "listeners.https.ssl.keystore.location", Kind::Text, Some("");
    /// The password of `listeners.https.ssl.keystore.location`.
    REST_KEYSTORE_PASSWORD = "listeners.https.ssl.keystore.password", Kind::Text, Some("");
    /// Accepted and ignored. The format of `listeners.https.ssl.keystore.location` is detected from the file.
    REST_KEYSTORE_TYPE = "listeners.https.ssl.keystore.type", STORE_TYPE, Some("");
    /// The password of the `https` listeners' private key, if that key is encrypted PEM. If unset,
    /// `listeners.https.ssl.keystore.password` is used.
    REST_KEY_PASSWORD = "listeners.https.ssl.key.password", Kind::Text, Some("");
}

settings! {
    WORKER:
    /// The name of the cluster. Workers with the same `group.id` share their connectors.
    GROUP_ID = "group.id", Kind::Text, None;
    /// The topic that stores the settings of the cluster's connectors. If unset, it is
    /// `<state.prefix><group.id>.configs`.
    CONFIG_TOPIC = "config.storage.topic", Kind::Text, Some("");
    /// The topic that stores the statuses of the cluster's connectors. If unset, it is
    /// `<state.prefix><group.id>.statuses`.
    STATUS_TOPIC = "status.storage.topic", Kind::Text, Some("");
    /// The replication factor of all three of the cluster's [own topics](storage.md). -1 means the broker's default.
    CLUSTER_REPLICAS = "config.storage.replication.factor", REPLICA_COUNT, Some("-1");
    /// How long a worker may be silent before its connectors move to other workers.
    SESSION_TIMEOUT = "session.timeout.ms", Kind::Number { min: 1000, max: 300_000 }, Some("6000");
    /// Whether the REST API shows connectors' secrets as they were given, as Kafka Connect's does. A client that
    /// [compares settings](rest-api.md#clients) needs this, unless every secret is a placeholder.
    SHOWS_SECRETS = "rest.show.secrets", BOOLEAN, Some("false");
    /// The host in the worker's id, `HOST:PORT`, which statuses show. If unset, it is the first listener's host,
    /// or the machine's name if that listener is on loopback or on every address.
    ADVERTISED_HOST = "rest.advertised.host.name", Kind::Text, Some("");
    /// The port in the worker's id, `HOST:PORT`, which statuses show. If unset, it is the first listener's port.
    ADVERTISED_PORT = "rest.advertised.port", Kind::Number { min: 1, max: 65_535 }, Some("");
}
