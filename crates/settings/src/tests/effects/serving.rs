//! The effects of the settings of listeners, of state topics and of a worker. Nothing here listens.

use super::table::{Table, ms};
use crate::{Config, WorkerConfig};

const HTTP: &str = "listeners=http://127.0.0.1:1";
const HTTPS: &str = "listeners=https://127.0.0.1:1";

#[rustfmt::skip]
pub const TABLES: &[Table<Config>] = &[
    Table { context: &[], rows: &[
        ("state.prefix=team.", |c| c.engine.signals_topic == "team.n.signals" && c.store.transactional_id == "team.n"),
        ("metrics.tables.list=d.t.*", |c| c.labelled_tables.matches("d.t1")),
        ("listeners=http://127.0.0.1:80/,http://[::1]:2", |c| urls(c) == ["http://127.0.0.1:80", "http://[::1]:2"]),
    ] },
    Table { context: &[HTTP], rows: &[
        ("rest.auth.token=t", |c| c.listeners.credentials == [("Bearer", "t".into())]),
    ] },
    Table { context: &[HTTP, "rest.auth.user=a rest.auth.password=b"], rows: &[
        ("rest.auth.user=x", |c| c.listeners.credentials == [("Basic", "eDpi".into())]),
        ("rest.auth.password=x", |c| c.listeners.credentials == [("Basic", "YTp4".into())]),
    ] },
    Table { context: &["listeners=http://:1"], rows: &[
        ("rest.allow.unauthenticated=true", |c| c.listeners.are_open && urls(c) == ["http://localhost:1"]),
    ] },
    Table { context: &[HTTPS], rows: &[("listeners.https.ssl.keystore.location=$CERTS/pair.pem", has_identity)] },
    Table { context: &[HTTPS, "listeners.https.ssl.keystore.location=$CERTS/pair.p12"], rows: &[("listeners.https.ssl.keystore.password=pw", has_identity)] },
    Table { context: &[HTTPS, "listeners.https.ssl.keystore.location=$CERTS/encrypted.pem"], rows: &[("listeners.https.ssl.key.password=pw", has_identity)] },
];

#[rustfmt::skip]
pub const OF_WORKERS: Table<WorkerConfig> = Table { context: &[], rows: &[
    ("group.id=other", |w| w.group == "other" && w.config_topic == "_rowcast.other.configs"),
    ("state.prefix=team.", |w| w.slot_topic == "team.g.slots"),
    ("config.storage.topic=c", |w| w.config_topic == "c"),
    ("status.storage.topic=s", |w| w.status_topic == "s"),
    ("config.storage.replication.factor=3", |w| w.replicas == 3),
    ("session.timeout.ms=7000", |w| w.session_timeout == ms(7000)),
    ("rest.show.secrets=true", |w| w.shown(&[("database.password".into(), "pw".into())].into())["database.password"] == "pw"),
    ("rest.advertised.host.name=advertised", |w| w.id == "advertised:8083"),
    ("rest.advertised.port=7", |w| w.id.ends_with(":7")),
] };

fn urls(config: &Config) -> Vec<String> {
    config.listeners.all.iter().map(|listener| listener.url()).collect()
}

fn has_identity(config: &Config) -> bool {
    config.listeners.identity.get().is_some()
}
