//! Judges the keys that no declared setting claims: Kafka Connect's, Debezium's, and mistakes.
//!
//! Invariant: a key that would change the records or a connection's security is refused under
//! either class. Any other unknown key is a warning only where Debezium would ignore it too.

use std::collections::BTreeSet;

use crate::declarations::setting::Setting;
use crate::layers::Entry;
use crate::values::Values;
use crate::{declarations, salt};

/// What to do about a key that is in none of this file's tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unknown {
    Refuse,
    Warn,
}

/// Patterns between spaces, in which `*` stands for any text.
type Globs = &'static str;

/// Settings that rowcast does not have, or does not obey.
struct Rule {
    keys: Globs,
    /// The values that ask for what rowcast does anyway.
    harmless_values: Globs,
    /// What the user is told about any other value.
    advice: &'static str,
}

/// Settings that are refused. The advice names the nearest thing that rowcast has.
const UNSUPPORTED: &[Rule] = &[
    Rule {
        keys: "topic.naming.strategy transaction.topic",
        harmless_values: "io.debezium.schema.DefaultTopicNamingStrategy",
        advice: "topic.delimiter, topic.transaction, or a RegexRouter",
    },
    Rule {
        keys: "post.processors sourceinfo.struct.maker transaction.metadata.factory source.struct.version",
        harmless_values: "v2 *.MySqlSourceInfoStructMaker *.MariaDbSourceInfoStructMaker *.DefaultTransactionMetadataFactory",
        advice: "the transforms, and column.exclude.list",
    },
    Rule {
        keys: "snapshot.query.mode",
        harmless_values: "select_all",
        advice: "snapshot.select.statement.overrides",
    },
    Rule {
        keys: "notification.sink.topic.name",
        harmless_values: "",
        advice: "`rowcast snapshot --wait`, and `rowcast offsets show`",
    },
    Rule {
        keys: "*producer*.partitioner.class *producer*.partitioner.ignore.keys",
        harmless_values: "false",
        advice: "message.key.columns",
    },
    Rule {
        keys: "*producer*.interceptor.classes",
        harmless_values: "io.confluent.monitoring.clients.interceptor.MonitoringProducerInterceptor",
        advice: "the transforms",
    },
    Rule {
        keys: "*.converter.use.schema.id *.converter.use.schema.guid",
        harmless_values: "-1",
        advice: "use.latest.version",
    },
    Rule {
        keys: "*.converter.*schema.id.serializer *.converter.context.name.strategy *.converter.schema.content \
         *.converter.rule.* *.converter.proxy.* schema.registry.proxy.*",
        harmless_values: "",
        advice: "the schema id in front of each record, and a context in schema.registry.url",
    },
    Rule {
        keys: "*.converter.apicurio.*auth.* *.converter.apicurio.*ssl.* *.converter.apicurio.*tls.* \
         *.converter.apicurio.registry.request.headers.* *.converter.apicurio.registry.proxy.*",
        harmless_values: "",
        advice: "apicurio.auth.username, apicurio.auth.service.token.endpoint and apicurio.registry.request.ssl.*",
    },
    Rule {
        keys: "*.converter.apicurio.registry.artifact.* *.converter.apicurio.registry.headers.* \
         *.converter.apicurio.registry.avro.encoding *.converter.apicurio.registry.schema-resolver \
         *.converter.apicurio.registry.converter.* *.converter.apicurio.registry.use-schema-from-headers",
        harmless_values: "binary false *.DefaultHeadersHandler *.DefaultSchemaResolver *.AvroKafka*erializer",
        advice: "binary Avro, in artifacts that are named after topics or records, with Apicurio's usual headers",
    },
    Rule {
        keys: "transforms.*.offset.field",
        harmless_values: "",
        advice: "topic.field. No source connector knows a record's offset",
    },
    Rule {
        keys: "transforms.*.drop.fields.header.name",
        harmless_values: "",
        advice: "ReplaceField",
    },
    Rule {
        keys: "transforms.*.table.field.event.schema.version",
        harmless_values: "",
        advice: "a header, by table.fields.additional.placement",
    },
    Rule {
        keys: "transforms.*.add.source.fields transforms.*.operation.header",
        harmless_values: "false",
        advice: "add.fields and add.headers",
    },
    // For these keys, it is `false` that asks for more checks.
    Rule {
        keys: "database.trustservercertificate driver.trustservercertificate \
         database.fallbacktosystem*store driver.fallbacktosystem*store",
        harmless_values: "true",
        advice: "database.ssl.mode and its stores",
    },
    Rule {
        keys: "database.*publickey* driver.*publickey*",
        harmless_values: "",
        advice: "TLS with database.ssl.ca, and database.allowPublicKeyRetrieval=false",
    },
    Rule {
        keys: "database.*truststore* driver.*truststore* database.*keystore* driver.*keystore* \
         database.*managerfactory* driver.*managerfactory* database.*socketfactory driver.*socketfactory \
         database.fips* driver.fips* database.restrictedauth driver.restrictedauth \
         database.*ssl* driver.*ssl* database.*tls* driver.*tls* database.*certificate* driver.*certificate* \
         database.*authenticationplugin* driver.*authenticationplugin* database.socks* driver.socks*",
        harmless_values: "false no disabled",
        advice: "database.ssl.mode and its stores",
    },
    Rule {
        keys: "ssl.* sasl.* security.* schema.registry.ssl.* basic.auth.* bearer.auth.* \
         key.converter.ssl.* value.converter.ssl.*",
        harmless_values: "",
        advice: "the settings in the manual's page on security",
    },
];

/// Settings that are accepted with a warning. The advice says why they have no effect.
const NOT_OBEYED: &[Rule] = &[
    Rule {
        keys: "event.*.failure.handling.mode inconsistent.schema.handling.mode",
        harmless_values: "fail",
        advice: HALTS,
    },
    Rule {
        keys: "include.schema.comments",
        harmless_values: "false",
        advice: "the binlog's table maps hold no comments, so schemas get none",
    },
    Rule {
        keys: "enable.time.adjuster",
        harmless_values: "false",
        advice: "rowcast publishes every year as it is stored",
    },
    Rule {
        keys: "database.initial.statements",
        harmless_values: "",
        advice: "rowcast sets up its own sessions",
    },
    Rule {
        keys: "gtid.ignore.on.recovery",
        harmless_values: "false",
        advice: "rowcast always resumes by GTID",
    },
];
const HALTS: &str =
    "rowcast halts all the same, since it never drops or nulls what it cannot publish";

/// Settings of the JVM, Kafka Connect's runtime, the schema history or the JDBC driver. They are
/// accepted, and one log line lists them.
const IRRELEVANT: Globs = "schema.history.* database.history database.history.* ddl.parser.* \
    resolve.create.table.like.schema schema.name.adjustment.* sanitize.field.names \
    max.batch.size max.queue.* poll.* queue.* query.fetch.size min.row.count.* topic.cache.size binlog.* \
    connect.keep.alive* connection.validation.* executor.* guardrail.* internal.* use.nongraceful.disconnect \
    custom.metric.tags custom.sanitize.pattern statistics.* openlineage.* unavailable.value.placeholder \
    errors.* retriable.* exactly.once.* transaction.boundary* offsets.storage.* tasks.max.enforce \
    heartbeat.topics.prefix read.only incremental.snapshot.* notification.enabled.channels \
    signal.poll.* signal.emit.* signal.processor.* signal.synchronous.* resolve.create.table.like.schema \
    signal.consumer.* signal.kafka.groupid signal.kafka.poll.* \
    snapshot.fetch.size snapshot.delay.ms streaming.delay.ms snapshot.tables.order.* snapshot.new.tables \
    snapshot.max.threads.* legacy.snapshot.* snapshot.mode.configuration.based.* gtid.new.channel.position \
    database.jdbc.* connector.adapter database.protocol database.server.id.offset database.*timezone* \
    database.characterencoding database.useunicode database.autoreconnect \
    database.zerodatetimebehavior database.*timeout database.dbname driver.* \
    producer.* consumer.* admin.* client.* group.id config.* offset.* status.* plugin.* rest.* listeners.* \
    access.control.* connector.client.* topic.creation.enable topic.tracking.* task.shutdown.* connect.protocol \
    session.timeout.ms request.timeout.ms retry.backoff.* reconnect.* rebalance.* scheduled.* worker.* metric* \
    *.converter.apicurio.* *.converter.schemas.* *.converter.enhanced.avro.schema.support *.converter.latest.* *.converter.*cache* \
    transforms.*.replace.null.with.default transforms.*.cache.size transforms.*.tracing.* \
    transforms.*.drop.fields.* transforms.*.table.field.event.type transforms.*.table.json.payload.empty.*";

/// Refuses, warns of or logs each entry that nothing has claimed.
pub fn report(values: &mut Values, unknown: Unknown) {
    let mut irrelevant = BTreeSet::new();
    for entry in std::mem::take(&mut values.unclaimed) {
        let Entry { key, written_key, value, .. } = &entry;
        let rule_in = |rules: &'static [Rule]| rules.iter().find(|it| find(it.keys, key).is_some());
        let objects =
            |rule: &Rule| !value.is_empty() && find(rule.harmless_values, value).is_none();
        // The schema history's clients do not exist here, so their security settings are irrelevant.
        let is_history = key.contains(".history");
        let unsupported = rule_in(UNSUPPORTED).filter(|_| !is_history);
        match (unsupported, rule_in(NOT_OBEYED), find(IRRELEVANT, key)) {
            (Some(rule), ..) if objects(rule) => values.problems.push(format!(
                "rowcast lacks {}. The nearest that it has: {}",
                salt::redacted(written_key),
                rule.advice
            )),
            (None, Some(rule), _) if objects(rule) => {
                tracing::warn!("{written_key} has no effect: {}", rule.advice)
            }
            (None, None, None) => match unknown {
                Unknown::Warn => tracing::warn!("{}", message(&entry)),
                Unknown::Refuse => values.problems.push(message(&entry)),
            },
            (.., Some(glob)) if is_history => drop(irrelevant.insert(glob.to_owned())),
            _ if key.starts_with("config.providers") => {}
            _ => drop(irrelevant.insert(salt::redacted(written_key).to_owned())),
        }
    }
    if !irrelevant.is_empty() {
        let names = Vec::from_iter(irrelevant).join(", ");
        tracing::info!("these settings mean nothing here: {names}");
    }
}

/// Says that the entry is not a setting, and suggests the declared name that is nearest to it.
pub fn message(Entry { key, value, .. }: &Entry) -> String {
    // In a properties file, a value on a line of its own reads as a key.
    if value.is_empty() && !key.contains('.') || key.len() > 200 {
        return "a line holds a value with no setting's name before it".into();
    }
    let (key, distance) =
        (salt::redacted(key), |setting: &&Setting| strsim::damerau_levenshtein(key, setting.name));
    match declarations::all()
        .into_iter()
        .min_by_key(distance)
        .filter(|nearest| distance(nearest) <= key.len() / 3)
    {
        Some(nearest) => format!("{key} is not a setting. Did you mean {}?", nearest.name),
        None => format!("{key} is not a setting that rowcast has"),
    }
}

/// The first of the globs that matches `text`.
fn find(globs: Globs, text: &str) -> Option<&'static str> {
    globs.split_whitespace().find(|glob| matches(glob, text))
}

fn matches(glob: &str, text: &str) -> bool {
    let Some((first, rest)) = glob.split_once('*') else { return glob.eq_ignore_ascii_case(text) };
    let (inner, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|it| inner.split('*').try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
