//! What a schema change notice says of a statement. Accounts and routines get none: their
//! statements can hold passwords.

use super::Effect;
use super::lexer::Cursor;
use crate::TableName;

#[derive(Clone, Debug, PartialEq)]
pub struct Ddl {
    pub text: String,
    pub subjects: Vec<Subject>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Database(String),
    /// With the session's database. Debezium tells no more of it.
    Index(String),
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
            subjects.push(Subject::Index(database.into()));
        } else if subjects.is_empty() && sql.eat("TABLE") {
            subjects.push(Subject::Altered(sql.table(database)?));
        }
        (!subjects.is_empty()).then(|| Self { text: text.trim().into(), subjects })
    }
}
