//! The effects of a connector's own settings.

use rowcast_casting::TableName;
use rowcast_casting::sql::Subject;
use rowcast_engine::settings::{SnapshotMode, SnapshotSettings};
use rowcast_records::format::{Converter, Release, Side};
use rowcast_records::schema::{
    Adjustment, BinaryMode, ColumnRule, DecimalMode, InvalidDates, Mask, MetadataKind, TimeMode,
};

use super::example::{format, has_topic, name, plan, rules, table};
use super::table::{Table, ms};
use crate::Config;

#[rustfmt::skip]
pub const TABLES: &[Table<Config>] = &[
    Table { context: &[], rows: &[
        ("name=other", |c| c.name == "other" && c.store.offsets_topic == "_rowcast.other.offsets"),
        ("debezium.version=2.7.1.Final", |c| format(c).release == Release(2, 7)),
        ("topic.prefix=shop", |c| has_topic(c, "shop.d.t")),
        ("topic.delimiter=-", |c| has_topic(c, "p-d-t")),
        ("bootstrap.servers=k:1,l:2", |c| c.kafka.bootstrap_servers == "k:1,l:2"),
        ("connect.timeout.ms=7", |c| [c.mysql.connect_timeout, c.kafka.connect_timeout] == [ms(7); 2]),

        ("database.hostname=db", |c| c.mysql.host == "db" && c.engine.mysql_address == "db:3306"),
        ("database.port=3307", |c| c.mysql.port == 3307),
        ("database.user=cdc", |c| c.mysql.user == "cdc"),
        ("database.password=pw", |c| c.mysql.password.0 == "pw"),
        ("database.server.id=4294967295", |c| c.server_id == u32::MAX),
        ("database.heartbeat.interval.ms=7", |c| [c.mysql.heartbeat_interval, c.engine.dump_heartbeat_interval] == [ms(7); 2]),
        ("database.read.timeout.ms=7000", |c| c.mysql.read_timeout == ms(7000)),
        ("database.query.timeout.ms=7", |c| c.mysql.query_timeout == ms(7)),
        ("database.query.timeout.ms=0", |c| c.mysql.query_timeout == ms(i32::MAX as u64)),

        ("database.include.list=d", |c| captures(c, "d", "t") && !captures(c, "e", "t")),
        ("database.exclude.list=e", |c| captures(c, "d", "t") && !captures(c, "e", "t")),
        ("table.include.list=d.t", |c| captures(c, "d", "t") && !captures(c, "d", "u")),
        ("table.include.list=d._t_gho", |c| captures(c, "d", "_t_gho")),
        ("table.exclude.list=d.u", |c| captures(c, "d", "t") && !captures(c, "d", "u")),
        ("table.ignore.builtin=false", |c| captures(c, "mysql", "user")),
        ("table.ignore.shadow=false", |c| captures(c, "d", "_t_gho")),
        ("column.include.list=d.t.a", |c| column(c, "a").included && !column(c, "b").included),
        ("column.exclude.list=d.t.b", |c| column(c, "a").included && !column(c, "b").included),
        ("column.mask.with.8.chars=d.t.a", |c| matches!(column(c, "a").mask, Some(Mask::Stars(8)))),
        ("column.mask.hash.v2.SHA-256.with.salt.Salt=d.t.a", |c| matches!(column(c, "a").mask, Some(Mask::Hash { salt, .. }) if salt == "Salt")),
        ("column.truncate.to.3.chars=d.t.a", |c| column(c, "a").truncation == Some(3)),
        ("hiding.release.list=d.t.a", |c| rules(c).released.matches("d.t.a")),
        ("hiding.allow.unmatched=true", |c| rules(c).allows_unmatched),
        ("statement.dml.ignore.tables=d.t", |c| rules(c).ignores_statements_on(&name())),
        ("server.filters.accept=true", |c| rules(c).accepts_server_filters),
        ("gtid.source.includes=aa-.*", |c| rules(c).sources.admits("aa-1") && !rules(c).sources.admits("bb-1")),
        ("gtid.source.excludes=bb-.*", |c| rules(c).sources.admits("aa-1") && !rules(c).sources.admits("bb-1")),
        ("skipped.operations=C,d", |c| format(c).skips('c') && format(c).skips('d') && !format(c).skips('t')),
        ("skip.messages.without.change=true", |c| format(c).skips_unchanged),

        ("key.converter=StringConverter", |c| matches!(format(c).key, Converter::String)),
        ("value.converter=ByteArrayConverter", |c| matches!(format(c).value, Converter::ByteArray)),
        ("message.key.columns=d.t:b,a", |c| rules(c).columns.key(&table()) == [2, 1]),
        ("column.propagate.source.type=d.t.a", |c| propagated_types(c) == ["VARCHAR"]),
        ("datatype.propagate.source.type=d.t.BIGINT", |c| propagated_types(c) == ["BIGINT"]),
        ("include.query=true", |c| rules(c).includes_query),
        ("extended.headers.enabled=true", |c| format(c).context_headers.len() == 4),

        ("decimal.handling.mode=string", |c| format(c).modes.decimal == DecimalMode::String),
        ("time.precision.mode=nanoseconds", |c| format(c).modes.time == TimeMode::Nanoseconds),
        ("bigint.unsigned.handling.mode=long", |c| format(c).modes.unsigned_bigint_as_long),
        ("binary.handling.mode=base64-url-safe", |c| format(c).modes.binary == BinaryMode::Base64UrlSafe),
        ("invalid.date.handling.mode=string", |c| column(c, "a").invalid_dates == InvalidDates::String),
        ("column.as.bytes=d.t.a", |c| column(c, "a").as_bytes && !column(c, "b").as_bytes),
        ("column.as.string=d.t.a", |c| column(c, "a").as_string && !column(c, "b").as_string),
        ("tombstones.on.delete=false", |c| !format(c).tombstones),
        ("field.name.adjustment.mode=avro_unicode", |c| format(c).field_names == Adjustment::AvroUnicode),
        ("schema.name.adjustment.mode=none", |c| format(c).schema_names == Adjustment::None),
        ("topic.name.adjustment.mode=avro_unicode", |c| format(c).topic_names == Adjustment::AvroUnicode),
        ("schema.change.accept.columns=d.t.a", |c| column(c, "a").accepts_new_meaning),
        ("invalid.date.string.columns=d.t.a", |c| column(c, "a").invalid_dates == InvalidDates::String),
        ("schema.change.breaking=new_topic", |c| c.engine.moves_tables),
        ("halt.scope=table", |c| c.engine.holds_tables),
        ("errors.tolerance=all", |c| c.engine.holds_tables),
        ("schema.change.accept.keys=d.t", |c| rules(c).accepts_new_key(&name())),

        ("snapshot.mode=initial_only", |c| snapshots(c).mode == SnapshotMode::Initial && !snapshots(c).streams),
        ("snapshot.mode=no_data", |c| snapshots(c).mode == SnapshotMode::NoData),
        ("snapshot.mode=always", |c| snapshots(c).mode == SnapshotMode::Always),
        ("snapshot.mode=when_needed", |c| snapshots(c).mode == SnapshotMode::Initial && snapshots(c).heals_purges),
        ("snapshot.mode=never", |c| snapshots(c).mode == SnapshotMode::Never),
        ("snapshot.mode=recovery", |c| snapshots(c).mode == SnapshotMode::Recovery),
        ("snapshot.mode=schema_only", |c| snapshots(c).mode == SnapshotMode::NoData),
        ("snapshot.mode=schema_only_recovery", |c| snapshots(c).mode == SnapshotMode::Recovery),
        ("snapshot.include.collection.list=d.t", |c| snapshots(c).snapshots_unasked(&name()) && !snapshots(c).snapshots_unasked(&TableName::new("d", "u"))),
        ("snapshot.max.threads=7", |c| snapshots(c).threads == 7),
        ("snapshot.max.rows.per.second=10", |c| snapshots(c).time_for(5) == ms(500) && snapshots(c).rows_in_chunk(99) == 10),
        ("incremental.snapshot.chunk.size=7", |c| snapshots(c).rows_in_chunk(99) == 7),
        ("snapshot.chunk.max.bytes=7000", |c| snapshots(c).chunk_bytes == 7000),
        ("snapshot.locking.mode=none", |c| snapshots(c).lock_timeout.is_none()),
        ("snapshot.lock.timeout.ms=7", |c| snapshots(c).lock_timeout == Some(ms(7)) && snapshots(c).longest_hold == ms(7)),
        ("cascades.enabled=false", |c| !c.engine.follows_cascades),
        ("cascades.index.dir=/var/lib/rowcast", |c| c.engine.keeps_indexes && c.index_dir == Some("/var/lib/rowcast".into())),
        ("resync.automatic=false", |c| !snapshots(c).resyncs_automatically),
        ("resync.interval.ms=2678400000", |c| snapshots(c).audit_interval == Some(ms(2_678_400_000))),
        ("resync.keep.removed.rows=d.t", |c| snapshots(c).is_archive(&name()) && !snapshots(c).is_archive(&TableName::new("d", "u"))),

        ("signal.data.collection=mysql.signals", |c| captures(c, "mysql", "signals")),
        ("signal.enabled.channels=Kafka,jmx", |c| !c.engine.reads_signal_table && c.signal_source().is_some_and(|(topic, _)| topic == "p-signal")),

        ("heartbeat.interval.ms=7", |c| c.engine.heartbeat_interval == ms(7) && sends(c, MetadataKind::Heartbeat, "__debezium-heartbeat.p")),
        ("heartbeat.action.query=DO\t1", |c| c.engine.heartbeat_query.as_deref() == Some("DO\t1")),
        ("provide.transaction.metadata=true", |c| sends(c, MetadataKind::Begin, "p.transaction") && sends(c, MetadataKind::End, "p.transaction")),
        ("include.schema.changes=true", |c| sends(c, MetadataKind::SchemaChange, "p")),

        ("topic.creation.default.partitions=7", |c| c.engine.new_topics.default.partitions == 7),
        ("topic.creation.default.replication.factor=7", |c| c.engine.new_topics.default.replicas == 7),
        ("topic.creation.default.retention.ms=7", |c| c.engine.new_topics.default.settings == [("retention.ms".into(), "7".into())]),
        ("producer.override.transaction.timeout.ms=7000", |c| c.engine.transaction_timeout == ms(7000)),
        ("producer.override.linger.ms=7", |c| c.producer.linger == ms(7)),
        ("producer.override.batch.size=7", |c| c.engine.batch_bytes == Some(7)),
        ("producer.override.compression.type=ZSTD", |c| c.producer.codec == "zstd"),
    ] },
    Table { context: &["key.converter=JsonConverter value.converter=JsonConverter"], rows: &[
        ("connector.class=MySqlConnector", |c| format(c).modes.is_debezium && c.engine.new_topics.are_plain),
        ("connector.class=MySqlConnector", |c| snapshots(c).is_archive(&name()) && snapshots(c).resyncs_automatically),
        ("key.converter=AvroConverter", |c| c.registry.is_some()),
    ] },
    Table { context: &["connector.class=MySqlConnector key.converter=JsonConverter value.converter=JsonConverter"], rows: &[
        ("resync.keep.removed.rows=", |c| !snapshots(c).is_archive(&name())),
        ("resync.keep.removed.rows=d.u", |c| !snapshots(c).is_archive(&name()) && snapshots(c).is_archive(&TableName::new("d", "u"))),
        ("skipped.operations=none", |c| !snapshots(c).is_archive(&name())),
    ] },
    Table { context: &["gtid.source.excludes=bb-.*"], rows: &[
        ("gtid.source.filter.dml.events=false", |c| rules(c).sources.admits("bb-1")),
    ] },
    Table { context: &["invalid.date.handling.mode=null"], rows: &[
        ("invalid.date.columns=d.t.a", |c| [column(c, "a"), column(c, "b")].map(|it| it.invalid_dates) == [InvalidDates::Null, InvalidDates::Fail]),
    ] },
    Table { context: &["snapshot.mode=configuration_based"], rows: &[
        ("snapshot.mode.configuration.based.snapshot.data=true", |c| snapshots(c).mode == SnapshotMode::Always),
        ("snapshot.mode.configuration.based.start.stream=true", |c| snapshots(c).streams),
        ("snapshot.mode.configuration.based.snapshot.on.data.error=true", |c| snapshots(c).heals_purges),
    ] },
    Table { context: &["snapshot.select.statement.overrides.d.t=SELECT\t*\tFROM\td.t\tWHERE\tid>7"], rows: &[
        ("snapshot.select.statement.overrides=D.t", |c| snapshots(c).first_filter(&name()) == Some("id>7")),
    ] },
    Table { context: &["signal.enabled.channels=kafka"], rows: &[
        ("signal.kafka.topic=s", |c| c.engine.debezium_signal_topic.as_deref() == Some("s")),
        ("signal.kafka.bootstrap.servers=s:1", |c| c.signal_kafka.as_ref().unwrap().bootstrap_servers == "s:1" && c.kafka.bootstrap_servers == "b"),
    ] },
    Table { context: &["heartbeat.interval.ms=1 provide.transaction.metadata=true"], rows: &[
        ("topic.heartbeat.prefix=beat", |c| sends(c, MetadataKind::Heartbeat, "beat.p")),
        ("topic.heartbeat.name=beat", |c| sends(c, MetadataKind::Heartbeat, "beat")),
        ("topic.transaction=tx", |c| sends(c, MetadataKind::Begin, "p.tx")),
        ("topic.delimiter=-", |c| sends(c, MetadataKind::Heartbeat, "__debezium-heartbeat-p") && sends(c, MetadataKind::End, "p-transaction")),
    ] },
    Table { context: &["database.include.list=d table.include.list=d.t"], rows: &[
        ("schema.history.internal.store.only.captured.tables.ddl=true", |c| publishes_ddl(c, "d", "t") && !publishes_ddl(c, "d", "u")),
        ("schema.history.internal.store.only.captured.databases.ddl=false", |c| publishes_ddl(c, "e", "t")),
    ] },
];

fn snapshots(config: &Config) -> &SnapshotSettings {
    &config.engine.snapshots
}

fn captures(config: &Config, database: &str, table: &str) -> bool {
    rules(config).captures(&TableName::new(database, table))
}

fn column(config: &Config, column: &str) -> ColumnRule {
    rules(config).columns.rule(&name(), column, false)
}

fn sends(config: &Config, kind: MetadataKind, topic: &str) -> bool {
    format(config).metadata_topics.contains(&(kind, topic.into()))
}

fn publishes_ddl(config: &Config, database: &str, table: &str) -> bool {
    let subject = Subject::Altered(TableName::new(database, table));
    rules(config).publishes_schema_change(&subject, |_| false)
}

/// The MySQL types that the value's Avro schema names.
fn propagated_types(config: &Config) -> Vec<String> {
    let schema = plan(config).first_avro_schema(Side::Value).unwrap().to_string();
    let types = schema.split(r#""__debezium.source.column.type":""#).skip(1);
    types.map(|rest| rest.split_once('"').unwrap().0.into()).collect()
}
