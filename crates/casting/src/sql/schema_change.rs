//! What a statement does to the definitions of tables, and to the defaults of databases.

use super::clause::{self, Clause};
use super::column_clause::charset_option;
use super::lexer::{Cursor, Token};
use super::mode::Mode;
use crate::{Charset, TableName};

/// One step of a statement. The steps take effect in order.
#[derive(Clone, Debug, PartialEq)]
pub enum SchemaChange {
    CreateTable {
        table: TableName,
        if_not_exists: bool,
        source: TableSource,
    },
    /// The clauses are `None` if one of them is not understood.
    AlterTable {
        table: TableName,
        clauses: Option<Vec<Clause>>,
    },
    RenameTable {
        from: TableName,
        to: TableName,
    },
    DropTable(TableName),
    /// The charset is `None` if it is not known, here and in `AlterDatabase`.
    CreateDatabase {
        name: String,
        if_not_exists: bool,
        charset: Option<Charset>,
    },
    AlterDatabase {
        name: String,
        charset: Option<Charset>,
    },
    DropDatabase(String),
}

/// Where a new table gets its definition from.
#[derive(Clone, Debug, PartialEq)]
pub enum TableSource {
    /// These clauses, applied to a table with no columns.
    Clauses(Vec<Clause>),
    Like(TableName),
    Unknown,
}

impl SchemaChange {
    /// The same change for a server that ignores the letter case of tables and databases.
    pub fn in_lower_case(&self) -> Self {
        let mut change = self.clone();
        let (tables, database) = match &mut change {
            Self::CreateTable { table, source: TableSource::Like(other), .. }
            | Self::RenameTable { from: table, to: other } => (vec![table, other], None),
            Self::CreateTable { table, .. }
            | Self::AlterTable { table, .. }
            | Self::DropTable(table) => (vec![table], None),
            Self::CreateDatabase { name, .. }
            | Self::AlterDatabase { name, .. }
            | Self::DropDatabase(name) => (Vec::new(), Some(name)),
        };
        let names = tables.into_iter().flat_map(|it| [&mut it.database, &mut it.table]);
        names.chain(database).for_each(|name| *name = name.to_lowercase());
        change
    }
}

/// `database` is the session's default. Any statement that defines no table or database gives nothing.
pub(super) fn read(mut sql: Cursor<'_>, database: &str, mode: Mode) -> Option<Vec<SchemaChange>> {
    use SchemaChange::*;
    let change = if sql.eat("CREATE TABLE") {
        let if_not_exists = sql.eat("IF NOT EXISTS");
        let table = sql.table(database)?;
        let source = table_source(sql, database, mode).unwrap_or(TableSource::Unknown);
        CreateTable { table, if_not_exists, source }
    } else if sql.eat("ALTER TABLE") {
        let table = sql.table(database)?;
        let new_name = clause::new_table_name(sql, database).filter(|to| *to != table);
        let renamed = new_name.map(|to| RenameTable { from: table.clone(), to });
        let altered = AlterTable { table, clauses: clause::of_alter_table(sql, mode) };
        return Some([altered].into_iter().chain(renamed).collect());
    } else if sql.eat_any(&["DROP TABLE", "DROP TABLES"]) {
        sql.eat("IF EXISTS");
        return sql.items().map(|mut item| item.table(database).map(DropTable)).collect();
    } else if sql.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
        let rename = |mut pair: Cursor<'_>| {
            let from = pair.table(database)?;
            pair.eat("TO");
            Some(RenameTable { from, to: pair.table(database)? })
        };
        return sql.items().map(rename).collect();
    } else if sql.eat_any(&["CREATE DATABASE", "CREATE SCHEMA"]) {
        let if_not_exists = sql.eat("IF NOT EXISTS");
        let name = sql.name()?;
        let charset = charset_option(sql).unwrap_or(mode.server_charset);
        CreateDatabase { name, if_not_exists, charset }
    } else if sql.eat_any(&["ALTER DATABASE", "ALTER SCHEMA"]) {
        let options = ["DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "ENCRYPTION", "READ"];
        let name = if { sql }.eat_any(&options) { database.into() } else { sql.name()? };
        AlterDatabase { name, charset: charset_option(sql)? }
    } else if sql.eat_any(&["DROP DATABASE", "DROP SCHEMA"]) {
        sql.eat("IF EXISTS");
        DropDatabase(sql.name()?)
    } else {
        let (table, clause) = clause::of_index_statement(sql, database, mode)?;
        AlterTable { table, clauses: clause.map(|it| vec![it]) }
    };
    Some(vec![change])
}

fn table_source(mut sql: Cursor<'_>, database: &str, mode: Mode) -> Option<TableSource> {
    let mut like = { sql }.group().unwrap_or(sql);
    if like.eat("LIKE") {
        return like.table(database).map(TableSource::Like);
    }
    // Only in statement format does the log show a query, whose columns join those that are listed.
    let has_values = sql.0.windows(2).any(|pair| Cursor(pair).eat("VALUES ROW"));
    let is_query = |token: &Token<'_>| token.is("SELECT") || token.is("TABLE");
    if has_values || sql.0.iter().any(is_query) {
        return None;
    }
    let elements = sql.group()?;
    clause::of_create_table(elements, sql, mode).map(TableSource::Clauses)
}
