//! Reads a logged statement to find its effects.

use rowcast_decoder::{DecodeError, Flavor, Query};

use super::lexer::{Cursor, Token, tokens};
use super::mariadb::{Additions, add_hashing, without_settings};
use super::{Control, Ddl, Effect, Literals, Mentions, Mode, SchemaChange, alter, schema_change};
use crate::{Charset, TableName};

/// How much of a DML statement is read to find its target. The rest may be a gigabyte of values.
const DML_HEAD_TOKENS: usize = 32;

/// The server runs each of these as an `ALTER TABLE`.
const INDEX_STATEMENTS: [&str; 5] = [
    "CREATE INDEX",
    "CREATE UNIQUE INDEX",
    "CREATE FULLTEXT INDEX",
    "CREATE SPATIAL INDEX",
    "DROP INDEX",
];

/// A statement that was logged as text, other than transaction control.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    #[doc(hidden)]
    pub effects: Vec<Effect>,
    #[doc(hidden)]
    pub mode: Mode,
    /// The databases that it used, or `None` if the log does not list them.
    #[doc(hidden)]
    pub databases: Option<Vec<String>>,
    /// Set only if it defines tables, indexes or databases.
    #[doc(hidden)]
    pub ddl: Option<Ddl>,
    /// Set only for DML with one target, and only if it has few names.
    #[doc(hidden)]
    pub mentions: Option<Mentions>,
    /// What it does to the definitions of tables.
    #[doc(hidden)]
    pub changes: Vec<SchemaChange>,
    truncated: Option<TableName>,
}

impl Statement {
    /// Whether it changed rows that the log does not hold, as under `binlog_format=STATEMENT`.
    pub fn is_dml(&self) -> bool {
        self.effects.iter().any(Effect::is_dml)
    }

    /// The table that the statement empties, if it is a `TRUNCATE`.
    #[doc(hidden)]
    pub fn truncated_table(&self) -> Option<&TableName> {
        self.truncated.as_ref()
    }

    /// Internal to rowcast: the statement of a query event that is read with no assembler. `None`
    /// for transaction control.
    #[doc(hidden)]
    pub fn of(query: &Query<'_>) -> Result<Option<Self>, DecodeError> {
        Control::of(query.text).is_none().then(|| Self::read(query, false)).transpose()
    }

    pub(crate) fn read(query: &Query<'_>, in_transaction: bool) -> Result<Self, DecodeError> {
        let session = query.session()?;
        let charset = |collation: Option<u16>| collation.map(u64::from).map(Charset::of_collation);
        let client = charset(session.client_collation);
        let text = if session.is_without_effect { &[] } else { query.text };
        let text = client.unwrap_or_else(Charset::binary).decode_lossy(text);
        let has = |bits: u64| session.sql_mode & bits != 0;
        // The bits are `MODE_*` in MySQL's system_variables.h.
        let mode = Mode {
            flavor: query.flavor,
            strict: has(0x60_0000),
            ansi_quotes: has(0x4),
            no_backslash_escapes: has(0x10_0000),
            real_as_float: has(0x1),
            implicit_timestamp_defaults: session.implicit_timestamp_defaults,
            zone_may_repeat_hours: session.time_zone.is_some_and(|zone| !has_fixed_offset(zone)),
            literals: Literals::of(&text, client, charset(session.connection_collation)),
            server_charset: charset(session.server_collation)
                .filter(|it| *it != Charset::unknown()),
        };
        let mut statement = Self::parse(&text, session.database, mode, in_transaction);
        // MySQL 5.7 logs a `DROP TABLE` that has failed for some of its tables, and does not say for which.
        for effect in statement.effects.iter_mut().filter(|_| query.error_code != 0) {
            if let Effect::Dropped(table) = effect {
                *effect =
                    Effect::MayHaveChangedRows(table.clone(), "a DROP TABLE that failed in part");
            }
        }
        let databases = session.updated_databases.filter(|names| !names.is_empty());
        statement.databases = databases.map(|names| names.into_iter().map(str::to_owned).collect());
        // The server prints UTF-8 whatever the client's charset is, so the names may have been misread.
        if mode.literals.are_printed && !text.is_ascii() && *text.as_bytes() != *query.text {
            for change in &mut statement.changes {
                if let SchemaChange::CreateTable { source, .. } = change {
                    *source = schema_change::TableSource::Unknown;
                }
            }
        }
        Ok(statement)
    }

    #[doc(hidden)]
    pub fn parse(text: &str, database: &str, mode: Mode, in_transaction: bool) -> Self {
        let mut stream = without_settings(tokens(text, mode));
        let mut all: Vec<Token<'_>> = stream.by_ref().take(DML_HEAD_TOKENS).collect();
        let starts = |words: &[&str]| Cursor(&all).eat_any(words);
        let is_truncate = starts(&["TRUNCATE"]);
        let (mut effects, mut changes) = (Vec::new(), Vec::new());
        let (mut described, mut mentions) = (None, None);
        if starts(&["CREATE", "ALTER", "DROP", "RENAME", "TRUNCATE", "REPAIR", "OPTIMIZE"]) {
            all.extend(stream);
            let additions = Additions::take_from(&mut all);
            ddl(Cursor(&all), database, mode, &mut effects);
            // Only the query of `CREATE TABLE ... SELECT` can call anything.
            let query = all.iter().position(|token| token.is("SELECT") || token.is("WITH"));
            if let Some(query) = query.filter(|_| effects.iter().any(Effect::is_dml)) {
                mentions = Mentions::read(all.iter().skip(query).cloned());
            }
            described = Ddl::read(Cursor(&all), text, mode, database, &effects);
            changes = schema_change::read(Cursor(&all), database, mode).unwrap_or_default();
            additions.apply(Cursor(&all), database, &mut effects, &mut changes);
            if mode.flavor == Flavor::MariaDb {
                add_hashing(&mut changes);
            }
        } else if starts(&["GRANT", "SET DEFAULT ROLE"]) {
            effects.push(Effect::Granted);
        } else if in_transaction
            || starts(&[
                "INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH", "SELECT", "DO", "CALL",
            ])
        {
            let target = dml_target(Cursor(&all), database);
            if target.is_some() {
                mentions = Mentions::read(all.into_iter().chain(stream));
            }
            effects.push(Effect::Dml { target });
        }
        let truncated = match effects.as_slice() {
            [Effect::LostRows(table, _)] if is_truncate => Some(table.clone()),
            _ => None,
        };
        Self { effects, mode, databases: None, ddl: described, mentions, changes, truncated }
    }
}

/// `SYSTEM` may stand for any zone.
fn has_fixed_offset(zone: &[u8]) -> bool {
    matches!(zone, [b'+' | b'-', ..] | b"UTC" | b"Etc/UTC")
}

fn ddl(mut sql: Cursor<'_>, database: &str, mode: Mode, effects: &mut Vec<Effect>) -> Option<()> {
    let each_table = |list: Cursor<'_>| {
        list.items().filter_map(|mut item| item.table(database)).collect::<Vec<_>>()
    };
    if sql.eat("CREATE TABLE") {
        let certain = !sql.eat("IF NOT EXISTS");
        let table = sql.table(database)?;
        effects.push(Effect::Created { table: table.clone(), certain });
        let mut body = { sql }.group().unwrap_or(sql);
        if body.eat("LIKE") {
            effects.push(Effect::CreatedLike { from: body.table(database)?, to: table.clone() });
        }
        // In row format the server rewrites CREATE ... SELECT, and logs its rows.
        let has_values = sql.0.windows(2).any(|pair| Cursor(pair).eat("VALUES ROW"));
        if sql.has_at_any_depth("SELECT") || sql.has_at_any_depth("TABLE") || has_values {
            effects.push(Effect::Dml { target: Some(table.clone()) });
        }
        effects
            .extend(sql.has_at_any_depth("REFERENCES").then_some(Effect::ForeignKeyAdded(table)));
    } else if sql.eat("ALTER TABLE") {
        let table = sql.table(database)?;
        alter::read(sql, &table, database, mode, effects);
    } else if sql.eat_any(&["DROP TABLE", "DROP TABLES"]) {
        sql.eat("IF EXISTS");
        effects.extend(each_table(sql).into_iter().map(Effect::Dropped));
    } else if sql.eat_any(&["DROP DATABASE", "DROP SCHEMA"]) {
        sql.eat("IF EXISTS");
        effects.push(Effect::DatabaseDropped(sql.name()?));
    } else if sql.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
        for mut pair in sql.items() {
            let from = pair.table(database)?;
            pair.eat("TO");
            effects.push(Effect::Renamed { from, to: pair.table(database)? });
        }
    } else if sql.eat_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
        effects.push(Effect::LostRows(sql.table(database)?, "TRUNCATE"));
    } else if sql.eat_any(&["REPAIR TABLE", "REPAIR TABLES"]) {
        let repaired = |table| Effect::MayHaveLostRows(table, "REPAIR TABLE");
        effects.extend(each_table(sql).into_iter().map(repaired));
    } else if sql.eat_any(&["OPTIMIZE TABLE", "OPTIMIZE TABLES"]) {
        let rebuilt = |table| Effect::MayHaveChangedRows(table, "OPTIMIZE TABLE");
        effects.extend(each_table(sql).into_iter().map(rebuilt));
    } else if sql.eat_any(&INDEX_STATEMENTS) {
        let mut rest = sql.find("ON")?;
        let table = rest.table(database)?;
        effects.extend(alter::copying(rest, &table));
    } else if sql.eat("CREATE TEMPORARY TABLE") {
        sql.eat("IF NOT EXISTS");
        effects.push(Effect::Temporary { table: sql.table(database)?, exists: true });
    } else if sql.eat("DROP TEMPORARY TABLE") {
        sql.eat("IF EXISTS");
        effects.extend(
            each_table(sql).into_iter().map(|table| Effect::Temporary { table, exists: false }),
        );
    } else if sql.eat("DROP TRIGGER") {
        sql.eat("IF EXISTS");
        effects.push(Effect::TriggerDropped(sql.table(database)?.database));
    } else if sql.eat_any(&["CREATE TRIGGER", "CREATE DEFINER"]) {
        // The definer is `= user @ host`, and the server always logs one.
        let mut head = Cursor(sql.0.get(..5).unwrap_or_default());
        if head.eat_symbol('=') {
            head.find("TRIGGER")?;
            sql = sql.find("TRIGGER")?;
        }
        sql.eat("IF NOT EXISTS");
        let TableName { database, table: name } = sql.table(database)?;
        effects.push(Effect::TriggerCreated { name, table: sql.find("ON")?.table(&database)? });
    }
    Some(())
}

fn dml_target(mut sql: Cursor<'_>, database: &str) -> Option<TableName> {
    let options = ["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO"];
    let verb = sql.next()?;
    while sql.eat_any(&options) {}
    let has_from = sql.eat("FROM");
    let table = sql.table(database)?;
    let is_alone = |mut sql: Cursor<'_>| match verb.is("UPDATE") {
        true => sql.eat("SET"),
        false => {
            verb.is("DELETE")
                && has_from
                && (sql.0.is_empty() || sql.eat_any(&["WHERE", "ORDER", "LIMIT"]))
        }
    };
    let mut after_alias = sql;
    after_alias.eat("AS");
    let is_only_target = verb.is("INSERT")
        || verb.is("REPLACE")
        || is_alone(sql)
        || after_alias.name().is_some() && is_alone(after_alias);
    is_only_target.then_some(table)
}
