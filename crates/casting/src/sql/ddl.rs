//! What a schema change event says about a statement. Statements on accounts and routines get no
//! event, because they can hold passwords.

use super::lexer::{Cursor, Token, spanned};
use super::{Effect, Mode};
use crate::TableName;

/// A statement that defines tables, indexes or databases.
#[derive(Clone, Debug, PartialEq)]
pub struct Ddl {
    /// The statement, less any `CONNECTION` string.
    pub text: String,
    pub subjects: Vec<Subject>,
}

/// An object that a [`Ddl`] statement creates, changes or drops.
#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Database(String),
    /// Of an index, Debezium tells only the session's database.
    Index {
        session_database: String,
        table: TableName,
    },
    Created(TableName),
    Altered(TableName),
    Renamed {
        from: TableName,
        to: TableName,
    },
    Dropped(TableName),
}

impl Ddl {
    pub(super) fn read(
        mut sql: Cursor<'_>,
        text: &str,
        mode: Mode,
        database: &str,
        effects: &[Effect],
    ) -> Option<Self> {
        let subject = |effect: &Effect| match effect.clone() {
            Effect::Created { table, .. } => Some(Subject::Created(table)),
            Effect::Dropped(table) => Some(Subject::Dropped(table)),
            Effect::Renamed { from, to } => Some(Subject::Renamed { from, to }),
            _ => None,
        };
        let mut subjects: Vec<_> = effects.iter().filter_map(subject).collect();
        sql.eat_any(&["CREATE", "ALTER", "DROP", "RENAME"]).then_some(())?;
        sql.eat_any(&["UNIQUE", "FULLTEXT", "SPATIAL"]);
        if sql.eat_any(&["DATABASE", "SCHEMA"]) {
            sql.eat_any(&["IF NOT EXISTS", "IF EXISTS"]);
            let options = ["DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "ENCRYPTION", "READ"];
            let name = if sql.eat_any(&options) { database.into() } else { sql.name()? };
            subjects.push(Subject::Database(name));
        } else if sql.eat("INDEX") {
            let table = sql.find("ON")?.table(database)?;
            subjects.push(Subject::Index { session_database: database.into(), table });
        } else if subjects.is_empty() && sql.eat("TABLE") {
            subjects.push(Subject::Altered(sql.table(database)?));
        }
        (!subjects.is_empty())
            .then(|| Self { text: without_connections(text.trim(), mode), subjects })
    }
}

/// A FEDERATED table's `CONNECTION` option holds the password of another server.
fn without_connections(text: &str, mode: Mode) -> String {
    let (mut shown, mut copied, mut depth, mut is_connection) = (String::new(), 0, 0usize, false);
    for (token, span) in spanned(text, mode) {
        match token {
            Token::Symbol('=') => continue,
            Token::Symbol('(') => depth += 1,
            Token::Symbol(')') => depth = depth.saturating_sub(1),
            Token::Text(_) if is_connection => {
                shown.extend([text.get(copied..span.start).unwrap_or_default(), "'********'"]);
                copied = span.end;
            }
            _ => {}
        }
        is_connection = depth == 0 && token.is("CONNECTION");
    }
    shown + text.get(copied..).unwrap_or_default()
}
