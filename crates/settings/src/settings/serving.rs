//! The settings of HTTP listeners, of a worker, and of the topics that hold state.

use super::*;

settings! {
    STATE:
    /// Starts the names of the topics, the transactional id and the consumer group that hold a
    /// connector's state, and of a worker's topics. See [Running](running.md#the-names-of-rowcasts-own-topics).
    STATE_PREFIX = "state.prefix", Kind::Text, Some(crate::config::DEFAULT_STATE_PREFIX);
}

settings! {
    LISTENING:
    /// Where to serve HTTP, as `http://HOST:PORT` or `https://HOST:PORT` between commas. With no
    /// host, on every address. A worker's default is `http://127.0.0.1:8083`, and `run` has none.
    LISTENERS = "listeners", Kind::Text, Some("");
    /// The user for basic authentication.
    REST_USER = "rest.auth.user", Kind::Text, Some("");
    /// Its password.
    REST_PASSWORD = "rest.auth.password", Kind::Text, Some("");
    /// A bearer token. If both kinds are set, either is accepted.
    REST_TOKEN = "rest.auth.token", Kind::Text, Some("");
    /// Lets a listener that is not on loopback do without either.
    REST_IS_OPEN = "rest.allow.unauthenticated", BOOLEAN, Some("false");
    /// A PEM or PKCS#12 file with the certificate and key of the `https` listeners.
    REST_KEYSTORE = "listeners.https.ssl.keystore.location", Kind::Text, Some("");
    /// Its password.
    REST_KEYSTORE_PASSWORD = "listeners.https.ssl.keystore.password", Kind::Text, Some("");
    /// Has no effect: the file's bytes tell.
    REST_KEYSTORE_TYPE = "listeners.https.ssl.keystore.type", STORE_TYPE, Some("");
    /// The password of an encrypted PEM key.
    REST_KEY_PASSWORD = "listeners.https.ssl.key.password", Kind::Text, Some("");
}

settings! {
    WORKER:
    /// Workers with the same one are a cluster.
    GROUP_ID = "group.id", Kind::Text, None;
    /// The topic of connectors' settings. By default it is `<state.prefix><group.id>.configs`.
    CONFIG_TOPIC = "config.storage.topic", Kind::Text, Some("");
    /// The topic of their statuses. By default it is `<state.prefix><group.id>.statuses`.
    STATUS_TOPIC = "status.storage.topic", Kind::Text, Some("");
    /// For the cluster's three topics. -1 is the broker's default.
    CLUSTER_REPLICAS = "config.storage.replication.factor", REPLICA_COUNT, Some("-1");
    /// How long a worker may be silent before its connectors move.
    SESSION_TIMEOUT = "session.timeout.ms", Kind::Number { min: 1000, max: 300_000 }, Some("6000");
    /// Names the worker in statuses. By default it is the listener's host, or for loopback or every
    /// address the machine's name.
    ADVERTISED_HOST = "rest.advertised.host.name", Kind::Text, Some("");
    /// The port in that name. By default it is the first listener's.
    ADVERTISED_PORT = "rest.advertised.port", Kind::Number { min: 1, max: 65_535 }, Some("");
}
