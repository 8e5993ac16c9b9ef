//! The stable code of each halt, with its meaning and all its fixes.

use rowcast_casting::{Fault, FaultKind};
use rowcast_records::error::UnfitKind;

macro_rules! codes {
    ($($variant:ident = $name:literal, $meaning:literal, $fix:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $(#[doc = $meaning] $variant),+ }

        impl Code {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),+ }
            }

            /// `None` for a stored code that only another release has.
            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)+ _ => None }
            }

            #[cfg(test)]
            fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),+ }
            }

            pub fn fix(self) -> &'static str {
                match self { $(Self::$variant => $fix),+ }
            }
        }
    };
}

macro_rules! skip {
    ($first:literal) => {
        concat!(
            $first,
            " `rowcast offsets skip` skips the transaction, and flags its tables for a resync."
        )
    };
}

codes! {
    InvalidDate = "invalid_date", "A date has a zero month or day, or does not exist.",
        "Set `invalid.date.handling.mode` to `null`. For a key, list the column in `invalid.date.string.columns` and run `rowcast migrate`. If the row has been corrected in MySQL and its table is held, run `rowcast resync`.";
    UnmappableText = "unmappable_text", "Text holds bytes that its charset does not map to Unicode.",
        "List the column in `column.as.bytes`, or take it out of `column.as.string`, and run `rowcast migrate`, since its type changes. Or exclude it.";
    ValueOutOfRange = "value_out_of_range", "A value does not fit the form that a mode gives it or that its field has kept, or an SRID is 2^31 or more.",
        "For a BIGINT UNSIGNED, set `bigint.unsigned.handling.mode` to `precise`, and for a time set `time.precision.mode` to `avro`. Then run `rowcast migrate`, since the field's type changes. That alone is the fix for an integer that the topic has as a boolean. Or exclude the column.";
    UnsupportedColumnType = "unsupported_column_type", "A column has a type that rowcast does not know, or its stored bytes are not a valid value of its type.",
        skip!("Exclude the column or the table. Or");
    UnsupportedTable = "unsupported_table", "The table is system-versioned, or has a generated column that [the server](servers.md) logs wrongly or not at all.",
        "Exclude the column that the halt names, or else the table.";
    RecordTooLarge = "record_too_large", "A record, before compression, is over its topic's size limit.",
        "Raise the topic's `max.message.bytes`, or `topic.creation.default.max.message.bytes`, which raises the topics that rowcast made. Or exclude or truncate the large column.";
    RecordRejected = "record_rejected", "A broker refuses a record for a reason that another try would not change, such as its timestamp.",
        skip!("Change the topic's setting or the transform that the cause names. For one bad row,");
    NameCollision = "name_collision", "Two columns get one field name, or two tables get one topic.",
        "For columns, set `field.name.adjustment.mode` to `avro_unicode`. For tables, `rowcast migrate` gives one of them another topic. Or exclude the table or column that the halt names.";
    SchemaIncompatible = "schema_incompatible", "The registry refuses a table's new schema.",
        "`rowcast migrate` moves the table to a new topic. Or, once your consumers are ready for the new schema, turn off the subject's compatibility check: `PUT /config/SUBJECT` with `{\"compatibility\": \"NONE\"}` on the registry (on Apicurio, add that rule to the artifact).";
    SchemaMeaningChanged = "schema_meaning_changed", "A field's scale, time unit or meaning changes so that old readers would misread it. Without Avro, so does any change of its type.",
        "`rowcast migrate` moves the table to a new topic. Or, once your consumers are ready for the new type, list the column in `schema.change.accept.columns`.";
    KeySchemaChanged = "key_schema_changed", "A table's key gets a new schema. Its id is part of each key's bytes, so every row would get a new key and partition.",
        "`rowcast migrate` moves the table to a new topic. If the topic is shared, give the connector a new `topic.prefix`. Or, only if the topic has one partition and no other table's rows, list the table in `schema.change.accept.keys` and let the registry take the new key as for `schema_incompatible`: the old keys are then deleted, and the rows published again.";
    TopicMissing = "topic_missing", "A topic that the connector wrote was deleted, or deleted and created again.",
        "Run `rowcast resync` for each table that is named (`rowcast snapshot` if it cannot be resynced), and start the connector again. For a topic that rows choose, such as an outbox's, run `rowcast snapshot` with `--where FALSE`, which lets the connector continue and repeats no event.";
    ForeignWriter = "foreign_writer", "A table's own topic has records that the connector did not write.",
        "If another connector has this `topic.prefix` and must keep running, give this connector a prefix of its own. Otherwise stop the other writer, and run `rowcast resync` for each table that is named, or `rowcast offsets reset` for all. If Debezium ran in rowcast's place, `rowcast offsets import` takes over from it again.";
    KeylessTopicCompacted = "keyless_topic_compacted", "A record has no key and its topic is compacted, so Kafka would refuse it.",
        "Set the topic's `cleanup.policy` to `delete`. Or `rowcast migrate` moves the table to a new topic.";
    SharedTopicCompacted = "shared_topic_compacted", "Transforms put two tables whose keys can be equal on a compacted topic, which would keep only one table's row.",
        "Set the topic's `cleanup.policy` to `delete` and its `retention.ms` to `-1`. Or, if no two of the tables ever have one key, name the topic in a group of `topic.creation.groups` that has `cleanup.policy=compact`.";
    MaskIneffective = "mask_ineffective", "A masked or excluded column is in its table's key, a masked one is not text, or an exclusion is mistyped, so a value would show.",
        "Correct the expression, or exclude the column that is not text, or give the table another key with `message.key.columns`. An excluded column stays in the key if that setting names it.";
    TransformFailed = "transform_failed", "A transform or a converter cannot handle a record, or a row names an invalid topic or partition.",
        skip!("Correct the transform, or give it a predicate. For one bad row,");
    SchemaNotRegistered = "schema_not_registered", "`auto.register.schemas` is off, and no version of the subject fits.",
        "Register what `rowcast schema` prints. With `--register`, it does so itself.";
    StatementFormat = "statement_format", "A change that may concern a captured table was logged as SQL text.",
        skip!("Keep `binlog_format=ROW` in every session. If its table does not matter, list it in `statement.dml.ignore.tables`. If it is not captured and has no trigger, the `TRIGGER` privilege lets rowcast see that. Otherwise");
    PartialRowImage = "partial_row_image", "A row was logged without all of its columns.",
        skip!("Keep `binlog_row_image=FULL` in every session.");
    MissingRowMetadata = "missing_row_metadata", "A table map lacks the signs or the charsets of its columns, which every MySQL 8 logs.",
        skip!("Read from the server that wrote the binlog, and not through a relay that rewrites it. Otherwise");
    DefinitionUnknown = "definition_unknown", "The binlog has rows without their columns' names or types, and the table's definition at that time is not certain.",
        "Run `rowcast resync` for the table, and start the connector again. It then passes over the rows that it cannot name, and repairs the topic from the table. `binlog_row_metadata=FULL` rules this halt out, but for [some of MariaDB's types](servers.md#mariadb).";
    RollbackInLog = "rollback_in_log", "The binlog of MySQL 8 or later rolls back rows of a captured table after it has logged them, or a binlog rolls back to a savepoint that it has not logged.",
        skip!("Do not change non-transactional tables, such as MyISAM tables, inside transactions.");
    Incident = "incident", "The server logged that changes are missing from its binlog.",
        skip!("The server's error log says why.");
    UnknownXaCommit = "unknown_xa_commit", "An XA transaction commits whose rows the stream never saw.",
        skip!("Its rows cannot be read.");
    MissingGtid = "missing_gtid", "`gtid_mode` has changed, and the server now refuses to send transactions from before that change.",
        "Set `gtid_mode` one step back, to `ON_PERMISSIVE` or `OFF_PERMISSIVE`, until the connector has caught up. If this is another server than the one that was read, set it to `ON`. Or run `rowcast offsets reset`.";
    BadChecksum = "bad_checksum", "An event does not match its CRC32.",
        skip!("Start again, in case the network damaged it, or read from a replica whose binlog is undamaged. Otherwise");
    MalformedEvent = "malformed_event", "An event does not follow the binlog's format, or is past a [limit](limits.md).",
        skip!("Read from a replica whose binlog is undamaged. Otherwise");
    UnknownEvent = "unknown_event", "An event has a type that rowcast does not know and is not marked as ignorable, or is a part of a row event that MariaDB 12 has split.",
        skip!("Upgrade rowcast. Otherwise");
    UnmappedTableId = "unmapped_table_id", "Rows name a table id that no table map has bound in this binlog file.",
        skip!("Read from a replica whose binlog is undamaged. Otherwise");
    BinlogUnreadable = "binlog_unreadable", "The server cannot read its own binlog.",
        "The server's error log says why. Read from a replica whose binlog is undamaged, or run `rowcast offsets reset`.";
    PositionPurged = "position_purged", "The server has purged transactions that were not yet published.",
        "Set `snapshot.mode` to `when_needed`, or run `rowcast offsets reset`. Either continues from the end of the binlog and resyncs every table.";
    PositionDiverged = "position_diverged", "The server never executed the checkpoint's transactions, or has reused their GTIDs or places, as after a restore from a backup or a reset of its binlog. With no GTIDs, any other server counts as that.",
        "Point the connector at the server that it read before, or run `rowcast offsets reset`.";
    CheckpointLost = "checkpoint_lost", "The connector's offsets topic was deleted while it ran.",
        "Run `rowcast offsets reset`, which continues from the end of the binlog and resyncs every table.";
    DuplicateServerId = "duplicate_server_id", "Another replica keeps connecting to MySQL with the same server id.",
        "Give this connector a `database.server.id` of its own.";
    SpoolFailed = "spool_failed", "A temporary file could not be written.",
        "Make room in the directory that `TMPDIR` names, or point it elsewhere, and start again.";
    InternalError = "internal_error", "One of rowcast's own checks of its state has failed, which is a bug in rowcast. Nothing after the checkpoint was published.",
        "Start the connector again. If the halt comes back, report it with its cause.";
}

impl Code {
    /// Whether the stream can get past such a fault by leaving out the rows of one table.
    pub fn can_lie_in_table(self) -> bool {
        use Code::*;
        matches!(
            self,
            InvalidDate
                | UnmappableText
                | ValueOutOfRange
                | UnsupportedColumnType
                | UnsupportedTable
                | RecordTooLarge
                | NameCollision
                | SchemaIncompatible
                | SchemaMeaningChanged
                | KeySchemaChanged
                | TopicMissing
                | KeylessTopicCompacted
                | SharedTopicCompacted
                | MaskIneffective
                | TransformFailed
                | SchemaNotRegistered
                | PartialRowImage
                | DefinitionUnknown
        )
    }
}

impl From<UnfitKind> for Code {
    fn from(kind: UnfitKind) -> Self {
        match kind {
            UnfitKind::InvalidDate => Self::InvalidDate,
            UnfitKind::ValueOutOfRange => Self::ValueOutOfRange,
            UnfitKind::RecordTooLarge => Self::RecordTooLarge,
            UnfitKind::RecordRejected => Self::RecordRejected,
            UnfitKind::NameCollision => Self::NameCollision,
            UnfitKind::SchemaIncompatible => Self::SchemaIncompatible,
            UnfitKind::SchemaMeaningChanged => Self::SchemaMeaningChanged,
            UnfitKind::KeySchemaChanged => Self::KeySchemaChanged,
            UnfitKind::TopicMissing => Self::TopicMissing,
            UnfitKind::KeylessTopicCompacted => Self::KeylessTopicCompacted,
            UnfitKind::SharedTopicCompacted => Self::SharedTopicCompacted,
            UnfitKind::MaskIneffective => Self::MaskIneffective,
            UnfitKind::TransformFailed => Self::TransformFailed,
            UnfitKind::SchemaNotRegistered => Self::SchemaNotRegistered,
        }
    }
}

impl From<Fault> for Code {
    fn from(fault: Fault) -> Self {
        match fault.kind() {
            FaultKind::BadChecksum => Self::BadChecksum,
            FaultKind::UnknownEvent => Self::UnknownEvent,
            FaultKind::MalformedEvent => Self::MalformedEvent,
            FaultKind::UnmappedTableId => Self::UnmappedTableId,
            FaultKind::UnsupportedColumnType => Self::UnsupportedColumnType,
            FaultKind::UnmappableText => Self::UnmappableText,
            FaultKind::MissingRowMetadata => Self::MissingRowMetadata,
            FaultKind::DefinitionUnknown => Self::DefinitionUnknown,
            FaultKind::PartialRowImage => Self::PartialRowImage,
            FaultKind::UnsupportedTable => Self::UnsupportedTable,
            FaultKind::StatementFormat => Self::StatementFormat,
            FaultKind::RollbackInLog => Self::RollbackInLog,
            FaultKind::Incident => Self::Incident,
            FaultKind::MissingGtid => Self::MissingGtid,
            FaultKind::UnknownXaCommit => Self::UnknownXaCommit,
            FaultKind::SpoolFailed => Self::SpoolFailed,
        }
    }
}

#[cfg(test)]
mod tests {
    use rowcast_decoder::DecodeError;

    use super::*;

    /// `UPDATE_DOCS=1` rewrites the table, which ends the page.
    #[test]
    fn the_manual_lists_every_code() {
        const HEADING: &str = "| Code | Cause | Fix |\n|---|---|---|\n";
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/halts.md");
        let page = std::fs::read_to_string(path).unwrap();
        let row =
            |code: &Code| format!("| `{}` | {} | {} |\n", code.name(), code.meaning(), code.fix());
        let rows: String = Code::ALL.iter().map(row).collect();
        let expected = [page.split_once(HEADING).unwrap().0, HEADING, &rows].concat();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &expected).unwrap();
        }
        let is_current = std::fs::read_to_string(path).unwrap() == expected;
        assert!(is_current, "{path} is out of date. Run this test with UPDATE_DOCS=1");
    }

    #[test]
    fn a_fault_halts_under_the_name_that_the_casting_crate_gives_it() {
        for fault in [
            Fault::Decode(DecodeError::BadChecksum),
            Fault::Decode(DecodeError::UnknownEvent(0)),
            Fault::Decode(DecodeError::Invalid("")),
            Fault::UnmappedTableId(0),
            Fault::UnknownWireType(0),
            Fault::ImpossibleValue(""),
            Fault::UnmappableText(""),
            Fault::MissingRowMetadata,
            Fault::DefinitionUnknown,
            Fault::PartialRowImage,
            Fault::OmittedGeneratedColumn,
            Fault::StatementFormat,
            Fault::RollbackInLog,
            Fault::Incident,
            Fault::MissingGtid,
            Fault::UnknownXaCommit,
            Fault::Spool(std::io::ErrorKind::Other),
        ] {
            assert_eq!(Code::from(fault).name(), fault.code());
        }
    }
}
