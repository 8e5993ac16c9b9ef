//! The keys that no declared setting claims: Kafka Connect's, Debezium's, and mistakes.
//!
//! Invariant: a key that would change the records or a connection's security is refused under
//! either class. Only one that Debezium would ignore too is let pass with a warning.

use std::collections::BTreeSet;

use super::layers::{Entry, shown};
use super::values::{Values, unknown};

/// Names between spaces. A `*` stands for any text.
type Names = &'static str;

/// Each with the values that ask for nothing, and the nearest thing that rowcast has.
const LACKING: &[(Names, Names, &str)] = &[
    (
        "topic.naming.strategy transaction.topic",
        "io.debezium.schema.DefaultTopicNamingStrategy",
        "topic.delimiter, topic.transaction, or a RegexRouter",
    ),
    (
        "post.processors sourceinfo.struct.maker transaction.metadata.factory source.struct.version",
        "v2 *.MySqlSourceInfoStructMaker *.DefaultTransactionMetadataFactory",
        "the transforms, and column.exclude.list",
    ),
    ("snapshot.query.mode", "select_all", "snapshot.select.statement.overrides"),
    ("notification.sink.topic.name", "", "`rowcast snapshot --wait`, and `rowcast offsets show`"),
    (
        "*producer*.partitioner.class *producer*.partitioner.ignore.keys",
        "false",
        "message.key.columns",
    ),
    (
        "*producer*.interceptor.classes",
        "io.confluent.monitoring.clients.interceptor.MonitoringProducerInterceptor",
        "the transforms",
    ),
    ("*.converter.use.schema.id *.converter.use.schema.guid", "-1", "use.latest.version"),
    (
        "*.converter.*schema.id.serializer *.converter.context.name.strategy *.converter.schema.content \
         *.converter.rule.* *.converter.proxy.* schema.registry.proxy.*",
        "",
        "the schema id in front of each record, and a context in schema.registry.url",
    ),
    ("transforms.*.drop.fields.header.name", "", "ReplaceField"),
    (
        "transforms.*.table.field.event.schema.version",
        "",
        "a header, by table.fields.additional.placement",
    ),
    (
        "transforms.*.add.source.fields transforms.*.operation.header",
        "false",
        "add.fields and add.headers",
    ),
    // For these, it is `false` that asks for more checks.
    (
        "database.trustservercertificate driver.trustservercertificate \
         database.fallbacktosystem*store driver.fallbacktosystem*store",
        "true",
        "database.ssl.mode and its stores",
    ),
    (
        "database.*publickey* driver.*publickey*",
        "",
        "TLS with database.ssl.ca, and database.allowPublicKeyRetrieval=false",
    ),
    (
        "database.*truststore* driver.*truststore* database.*keystore* driver.*keystore* \
         database.*managerfactory* driver.*managerfactory* database.*socketfactory driver.*socketfactory \
         database.fips* driver.fips* database.restrictedauth driver.restrictedauth \
         database.*ssl* driver.*ssl* database.*tls* driver.*tls* database.*certificate* driver.*certificate* \
         database.*authenticationplugin* driver.*authenticationplugin* database.socks* driver.socks*",
        "false no disabled",
        "database.ssl.mode and its stores",
    ),
    (
        "ssl.* sasl.* security.* schema.registry.ssl.* basic.auth.* bearer.auth.* \
         key.converter.ssl.* value.converter.ssl.*",
        "",
        "the settings in the manual's page on security",
    ),
];

/// Each with the values that rowcast keeps to anyway.
const OVERRULED: &[(Names, Names, &str)] = &[
    ("errors.tolerance", "none", HALTS),
    ("event.*.failure.handling.mode inconsistent.schema.handling.mode", "fail", HALTS),
    (
        "include.schema.comments",
        "false",
        "the binlog's table maps hold no comments, so schemas get none",
    ),
    ("enable.time.adjuster", "false", "rowcast publishes every year as it is stored"),
    ("database.initial.statements", "", "rowcast sets up its own sessions"),
    ("gtid.ignore.on.recovery", "false", "rowcast always resumes by GTID"),
];
const HALTS: &str =
    "rowcast halts all the same, since it never drops or nulls what it cannot publish";

/// For the JVM, Connect's runtime, the schema history or the JDBC driver.
const INERT: Names = "schema.history.* database.history database.history.* ddl.parser.* \
    resolve.create.table.like.schema schema.name.adjustment.* sanitize.field.names \
    max.batch.size max.queue.* poll.* queue.* query.fetch.size min.row.count.* topic.cache.size binlog.* \
    connect.keep.alive* connection.validation.* executor.* guardrail.* internal.* use.nongraceful.disconnect \
    custom.metric.tags custom.sanitize.pattern statistics.* openlineage.* unavailable.value.placeholder \
    errors.* retriable.* exactly.once.* transaction.boundary* offsets.storage.* tasks.max.enforce \
    heartbeat.topics.prefix read.only incremental.snapshot.* notification.enabled.channels \
    signal.poll.* signal.emit.* signal.consumer.* signal.kafka.groupid signal.kafka.poll.* \
    snapshot.fetch.size snapshot.delay.ms streaming.delay.ms snapshot.tables.order.* snapshot.new.tables \
    snapshot.max.threads.* legacy.snapshot.* snapshot.mode.configuration.based.* gtid.new.channel.position \
    database.jdbc.* database.protocol database.server.id.offset database.*timezone* \
    database.characterencoding database.useunicode database.autoreconnect \
    database.zerodatetimebehavior database.*timeout database.dbname driver.* \
    producer.* consumer.* admin.* client.* group.id config.* offset.* status.* plugin.* rest.* listeners.* \
    access.control.* connector.client.* topic.creation.enable topic.tracking.* task.shutdown.* connect.protocol \
    session.timeout.ms request.timeout.ms retry.backoff.* reconnect.* rebalance.* scheduled.* worker.* metric* \
    *.converter.schemas.* *.converter.enhanced.avro.schema.support *.converter.latest.* *.converter.*cache* \
    transforms.*.replace.null.with.default transforms.*.cache.size transforms.*.tracing.* \
    transforms.*.drop.fields.* transforms.*.table.field.event.type";

fn matches(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
    let Some(last) = last else { return pattern.eq_ignore_ascii_case(name) };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|it| pieces.try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

fn among(names: Names, name: &str) -> Option<&'static str> {
    names.split_whitespace().find(|pattern| matches(pattern, name))
}

pub fn sort_out(values: &mut Values, forgives_unknown: bool) {
    let mut inert = BTreeSet::new();
    for entry in std::mem::take(&mut values.rest) {
        let Entry { key, spelt, value, .. } = &entry;
        let find = |table: &[(Names, Names, &'static str)]| {
            let (_, harmless, text) =
                table.iter().find(|(names, ..)| among(names, key).is_some())?;
            Some((!value.is_empty() && among(harmless, value).is_none()).then_some(*text))
        };
        let is_history = key.contains(".history");
        match (find(LACKING).filter(|_| !is_history), find(OVERRULED), among(INERT, key)) {
            (Some(Some(nearest)), ..) => {
                values.problems.push(format!(
                    "rowcast lacks {}. The nearest that it has: {nearest}",
                    shown(spelt)
                ));
            }
            (None, Some(Some(because)), _) => tracing::warn!("{spelt} has no effect: {because}"),
            (None, None, None) if forgives_unknown => tracing::warn!("{}", unknown(&entry)),
            (None, None, None) => values.problems.push(unknown(&entry)),
            (.., Some(family)) if is_history => drop(inert.insert(family.to_owned())),
            _ if key.starts_with("config.providers") => {}
            _ => drop(inert.insert(shown(spelt).to_owned())),
        }
    }
    if !inert.is_empty() {
        tracing::info!("these settings mean nothing here: {}", Vec::from_iter(inert).join(", "));
    }
}
