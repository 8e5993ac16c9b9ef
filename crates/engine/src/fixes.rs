//! Works out the first fix of a halt, as commands and settings to paste.
//!
//! Invariant: after these steps, the same rows do not halt again with any code. So a setting that
//! changes a field's type comes with the command that moves the table to a new topic.
//! `tests/e2e/fixes` applies each fix as it is printed.

use rowcast_casting::TableName;
use rowcast_records::error::Detail;
use rowcast_records::schema::InvalidDates;

use crate::halt::{Code, Halt};
use crate::planning;
use crate::printable::shell_word;
use crate::settings::{EngineSettings, names};

/// The highest `max.message.bytes` that a fix proposes.
const MAX_PROPOSED_BYTES: usize = 1_000_000_000;

/// What a fix depends on beside the halt itself.
pub struct Fixer<'a> {
    pub settings: &'a EngineSettings,
    /// The captured tables, as far as they are known.
    pub captured: &'a [TableName],
    /// Whether the halt holds its table, and the connector goes on.
    pub is_held: bool,
}

/// The limit that a topic needs for a row with a record of this size. An update holds the row twice.
pub fn limit_for(record_bytes: usize) -> usize {
    record_bytes
        .saturating_mul(2)
        .min(MAX_PROPOSED_BYTES)
        .next_power_of_two()
        .min(MAX_PROPOSED_BYTES)
}

/// Whether a new topic, with the same settings, would take what has halted.
pub fn is_fixed_by_new_topic(halt: &Halt, settings: &EngineSettings) -> bool {
    use Code::*;
    match (halt.code, &halt.detail) {
        (
            SchemaIncompatible | SchemaMeaningChanged | KeySchemaChanged | KeylessTopicCompacted,
            _,
        )
        | (ValueOutOfRange, Detail::Boolean)
        | (NameCollision, Detail::SameTopic) => true,
        (ValueOutOfRange, Detail::Long) => !settings.rules.format.modes.unsigned_bigint_as_long,
        _ => false,
    }
}

impl Fixer<'_> {
    /// Gives the halt its first fix. It gets none if no step is right for every user.
    pub fn add_fix(&self, halt: &mut Halt) {
        let steps = match &halt.table {
            Some(table) => self.for_table(halt, table),
            None => None,
        };
        if let Some(steps) = steps.or_else(|| self.for_connector(halt)) {
            halt.fix = steps;
        }
    }

    fn for_connector(&self, halt: &Halt) -> Option<Vec<String>> {
        use Code::*;
        let is_in_transaction = !halt.transactions.is_empty();
        Some(vec![match (halt.code, &halt.detail) {
            (RecordTooLarge, Detail::Size { topic, bytes }) => self
                .settings
                .fixes
                .alter_topic(topic, &format!("max.message.bytes={}", limit_for(*bytes))),
            (RecordRejected, Detail::Topic(topic)) => {
                let limits = ["after", "before"]
                    .map(|it| format!("message.timestamp.{it}.max.ms={}", i64::MAX));
                self.settings.fixes.alter_topic(topic, &limits.join(","))
            }
            (
                TransformFailed
                | StatementFormat
                | PartialRowImage
                | RollbackInLog
                | Incident
                | UnknownXaCommit
                | UnsupportedColumnType,
                _,
            ) if is_in_transaction => {
                let held = halt.table.as_ref().filter(|_| self.is_held);
                self.command("offsets skip", held, " --yes")
            }
            (PositionPurged | CheckpointLost, _) => self.command("offsets reset", None, " --yes"),
            // It must ask, since the address may lead to the wrong server.
            (PositionDiverged, _) => self.command("offsets reset", None, ""),
            (DuplicateServerId, _) => {
                format!("database.server.id={}", self.settings.fixes.spare_server_id)
            }
            _ => return None,
        }])
    }

    fn for_table(&self, halt: &Halt, table: &TableName) -> Option<Vec<String>> {
        use Code::*;
        let rules = &self.settings.rules;
        let column = halt.column.as_ref().map(|column| column_pattern(table, column));
        let listed = |setting| Some(self.with_item(setting, column.as_ref()?));
        let can_move = planning::obstacle_to_move(rules, table, self.captured).is_none();
        let migrate = can_move.then(|| self.command("migrate", Some(table), " --yes"));
        let and_migrate = |setting: String| Some(vec![setting, migrate.clone()?]);
        let excluded =
            || listed(names::COLUMN_EXCLUDE).filter(|_| rules.columns.filter.include.is_empty());
        let step = match (halt.code, &halt.detail) {
            (KeylessTopicCompacted, Detail::Topic(topic)) => {
                self.settings.fixes.alter_topic(topic, "cleanup.policy=delete")
            }
            _ if can_move && is_fixed_by_new_topic(halt, self.settings) => migrate?,
            (InvalidDate, Detail::InKey) => {
                return and_migrate(listed(names::INVALID_DATE_STRING_COLUMNS)?);
            }
            (InvalidDate, _) => {
                let (mode, limited_to) =
                    (rules.columns.invalid_dates, &rules.columns.invalid_date_columns);
                let steps = [
                    (mode == InvalidDates::Fail)
                        .then(|| format!("{}=null", names::INVALID_DATE_MODE)),
                    listed(names::INVALID_DATE_COLUMNS).filter(|_| !limited_to.is_empty()),
                    migrate.filter(|_| mode == InvalidDates::String),
                ];
                return Some(steps.into_iter().flatten().collect());
            }
            (UnmappableText, _)
                if !rules.columns.rule(table, halt.column.as_ref()?, false).as_string =>
            {
                return and_migrate(listed(names::AS_BYTES)?);
            }
            (ValueOutOfRange, Detail::Long) => {
                return and_migrate("bigint.unsigned.handling.mode=precise".into());
            }
            (ValueOutOfRange, Detail::Time) => {
                return and_migrate("time.precision.mode=avro".into());
            }
            (UnsupportedTable, _) if column.is_none() && !rules.lists_tables() => {
                self.with_item(names::TABLE_EXCLUDE, &literal_pattern(&table.to_string()))
            }
            (ValueOutOfRange | UnsupportedColumnType | UnsupportedTable, Detail::None)
            | (MaskIneffective, Detail::NotText) => excluded()?,
            (NameCollision, _) if column.is_some() => {
                return and_migrate("field.name.adjustment.mode=avro_unicode".into());
            }
            (SharedTopicCompacted, Detail::Topic(topic)) => {
                self.settings.fixes.alter_topic(topic, "cleanup.policy=delete,retention.ms=-1")
            }
            (SchemaIncompatible, Detail::Subject(subject)) => self.allow_any_schema(subject)?,
            (SchemaMeaningChanged, detail) => {
                let relax =
                    if let Detail::Subject(it) = detail { self.allow_any_schema(it) } else { None };
                return Some(
                    [listed(names::ACCEPT_COLUMN_CHANGES)?].into_iter().chain(relax).collect(),
                );
            }
            (SchemaNotRegistered, _) => self.command("schema", Some(table), " --register"),
            (TopicMissing | ForeignWriter | DefinitionUnknown, detail) => {
                let others = if let Detail::Tables(others) = detail { &others[..] } else { &[] };
                return Some([table].into_iter().chain(others).map(|it| self.repair(it)).collect());
            }
            (PartialRowImage, _) if self.is_held && rules.format.publishes_rows(table) => {
                self.repair(table)
            }
            _ => return None,
        };
        Some(vec![step])
    }

    fn repair(&self, table: &TableName) -> String {
        match self.settings.rules.format.route(table).topic() {
            Some(_) => self.command("resync", Some(table), ""),
            None => self.command("snapshot", Some(table), " --where FALSE"),
        }
    }

    fn command(&self, command: &str, table: Option<&TableName>, flags: &str) -> String {
        let table = table.map(|it| format!(" {}", shell_word(&it.to_string()))).unwrap_or_default();
        format!("rowcast {command} {}{table}{flags}", self.settings.fixes.connector_arguments)
    }

    /// The setting with one more item in its list.
    fn with_item(&self, setting: &str, item: &str) -> String {
        match self.settings.fixes.lists.get(setting).filter(|list| !list.is_empty()) {
            Some(list) => format!("{setting}={list},{item}"),
            None => format!("{setting}={item}"),
        }
    }

    /// Apicurio's own API sets a rule in every release, and its copy of Confluent's API does not.
    fn allow_any_schema(&self, subject: &str) -> Option<String> {
        let url = self.settings.fixes.registry_url.as_deref()?;
        let (method, url, body) = match url.split_once("/apis/ccompat/") {
            Some((base, _)) => (
                "POST",
                format!("{base}/apis/registry/v2/groups/default/artifacts/{subject}/rules"),
                r#"{"type":"COMPATIBILITY","config":"NONE"}"#,
            ),
            None => ("PUT", format!("{url}/config/{subject}"), r#"{"compatibility":"NONE"}"#),
        };
        Some(format!(
            "curl -X {method} {} -H 'Content-Type: application/json' -d '{body}'",
            shell_word(&url)
        ))
    }
}

fn column_pattern(table: &TableName, column: &str) -> String {
    literal_pattern(&format!("{table}.{column}"))
}

/// A regular expression for the name. It has no backslash, which each kind of file would want escaped.
pub fn literal_pattern(name: &str) -> String {
    let escaped = |character: char| match character {
        '_' | '.' | '-' => character.to_string(),
        '$' | '(' | ')' | '*' | '+' | '?' | '|' | '{' | '}' | ' ' => format!("[{character}]"),
        _ if character.is_alphanumeric() => character.to_string(),
        _ => ".".into(),
    };
    name.chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Patterns;

    #[test]
    fn a_pattern_matches_its_column_whatever_the_names_hold() {
        for column in ["day", "a,b", "a b", r"x\d", "(a|b)*", "[^x]$", "é", "${env:HOME}"] {
            let table = TableName::new("my-db", "t+");
            let patterns = Patterns::parse(&column_pattern(&table, column)).unwrap();
            assert!(patterns.matches(&format!("{table}.{column}")), "{column}");
            assert!(!patterns.matches(&format!("{table}.other")), "{column}");
        }
    }

    #[test]
    fn the_registry_is_told_in_its_own_words() {
        for (url, expected) in [
            ("http://r:8081", "PUT http://r:8081/config/s-value "),
            (
                "http://r/apis/ccompat/v7",
                "POST http://r/apis/registry/v2/groups/default/artifacts/s-value/rules ",
            ),
        ] {
            let mut settings = EngineSettings::for_tests();
            settings.fixes.registry_url = Some(url.into());
            let fixer = Fixer { settings: &settings, captured: &[], is_held: false };
            assert!(fixer.allow_any_schema("s-value").unwrap().contains(expected), "{url}");
        }
    }
}
