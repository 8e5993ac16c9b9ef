//! Reads the clauses of `CREATE TABLE` and `ALTER TABLE` that decide the columns and the key.
//!
//! Every such clause of an `ALTER TABLE` starts with `ADD`, `DROP`, `CHANGE`, `MODIFY`, `RENAME` or
//! `CONVERT`, or is a charset option. One of those that is not understood makes the whole statement
//! unknown. See `the_definition_follows_the_server_through_any_ddl`.

use rowcast_decoder::Flavor;

use super::column_clause::{ColumnClause, charset_option};
use super::lexer::{Cursor, Token};
use super::mode::Mode;
use crate::{Charset, TableName};

/// The name of every primary key, which no other index can have.
pub const PRIMARY: &str = "PRIMARY";

#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    AddColumn(ColumnClause),
    /// `CHANGE` or `MODIFY`, with the column's old name.
    ChangeColumn(String, ColumnClause),
    RenameColumn {
        from: String,
        to: String,
    },
    DropColumn(String),
    /// The server names an index that has no `name`.
    AddIndex {
        name: Option<String>,
        is_unique: bool,
        parts: Vec<IndexPart>,
    },
    DropIndex(String),
    /// It drops the unique index of this name, if there is one.
    DropConstraint(String),
    RenameIndex {
        from: String,
        to: String,
    },
    /// The table's default. It is `None` if it is not known, here and in `ConvertTo`.
    DefaultCharset(Option<Charset>),
    ConvertTo(Option<Charset>),
    AddSystemVersioning,
    /// MariaDB does this in each statement that defines a table: a unique index that is too long gets a
    /// hash, and an earlier one that is not loses it.
    HashLongKeys,
    /// A clause with `IF EXISTS` or `IF NOT EXISTS`.
    Conditional(Box<Clause>),
}

impl Clause {
    pub fn unconditional(&self) -> &Self {
        if let Self::Conditional(clause) = self { clause } else { self }
    }

    fn with_condition(self, has_condition: bool) -> Self {
        if has_condition { Self::Conditional(self.into()) } else { self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexPart {
    /// `None` for an expression.
    pub column: Option<String>,
    /// How many characters are indexed, if not all of them.
    pub prefix: Option<u64>,
}

impl IndexPart {
    pub const EXPRESSION: Self = Self { column: None, prefix: None };
}

pub(super) fn of_create_table(
    elements: Cursor<'_>,
    options: Cursor<'_>,
    mode: Mode,
) -> Option<Vec<Clause>> {
    let mut clauses = Vec::new();
    elements.items().try_for_each(|item| element(item, mode, &mut clauses))?;
    // The MEMORY engine has hash indexes of its own, which can be keys.
    if options.0.iter().any(|token| token.is("MEMORY") || token.is("HEAP")) {
        for clause in &mut clauses {
            if let Clause::AddIndex { parts, .. } = clause
                && mode.flavor == Flavor::MariaDb
            {
                parts.retain(|part| *part != IndexPart::EXPRESSION);
            }
        }
    }
    let versioning = "WITH SYSTEM VERSIONING";
    let is_versioned = elements.has(versioning) || options.has(versioning);
    clauses.extend(is_versioned.then_some(Clause::AddSystemVersioning));
    clauses.extend(charset_option(options.until("PARTITION BY")).map(Clause::DefaultCharset));
    Some(clauses)
}

pub(super) fn of_alter_table(sql: Cursor<'_>, mode: Mode) -> Option<Vec<Clause>> {
    let mut clauses = Vec::new();
    items_of_alter_table(sql).try_for_each(|item| alteration(item, mode, &mut clauses))?;
    Some(clauses)
}

/// The name that an `ALTER TABLE` gives its table. The server takes the last.
pub(super) fn new_table_name(sql: Cursor<'_>, database: &str) -> Option<TableName> {
    let renamed = |mut item: Cursor<'_>| {
        (item.eat("RENAME") && !item.eat_any(&["COLUMN", "INDEX", "KEY"])).then_some(())?;
        let _ = item.eat_any(&["TO", "AS"]) || item.eat_symbol('=');
        item.table(database)
    };
    items_of_alter_table(sql).filter_map(renamed).last()
}

/// A new partitioning follows the last clause with no comma. `ORDER BY` and the operations on
/// partitions come last, and have commas of their own.
fn items_of_alter_table(sql: Cursor<'_>) -> impl Iterator<Item = Cursor<'_>> {
    let items = sql.until("PARTITION BY").until("REMOVE PARTITIONING").until("ORDER BY").items();
    items.take_while(|item| {
        !item.0.get(1).is_some_and(|second| second.is("PARTITION") || second.is("TABLE"))
    })
}

fn alteration(mut item: Cursor<'_>, mode: Mode, clauses: &mut Vec<Clause>) -> Option<()> {
    let renaming = |mut item: Cursor<'_>| {
        let from = item.name()?;
        Some((from, item.eat("TO").then(|| item.name())??))
    };
    if item.eat_any(&["ADD SYSTEM VERSIONING", "WITH SYSTEM VERSIONING"]) {
        clauses.push(Clause::AddSystemVersioning);
    } else if let Some(rest) = without_condition(item) {
        let first = clauses.len();
        alteration(Cursor(&rest), mode, clauses)?;
        let added = clauses.split_off(first);
        clauses.extend(added.into_iter().map(|clause| clause.with_condition(true)));
    } else if item.eat("ADD") {
        item.eat("COLUMN");
        return item.group().unwrap_or(item).items().try_for_each(|it| element(it, mode, clauses));
    } else if item.eat("DROP") {
        clauses.extend(dropped(item)?);
    } else if item.eat_any(&["MODIFY COLUMN", "MODIFY"]) {
        let from = { item }.name()?;
        column(item, mode, |it| Clause::ChangeColumn(from, it), clauses)?;
    } else if item.eat_any(&["CHANGE COLUMN", "CHANGE"]) {
        let from = item.name()?;
        column(item, mode, |it| Clause::ChangeColumn(from, it), clauses)?;
    } else if item.eat("RENAME COLUMN") {
        clauses.push(renaming(item).map(|(from, to)| Clause::RenameColumn { from, to })?);
    } else if item.eat_any(&["RENAME INDEX", "RENAME KEY"]) {
        clauses.push(renaming(item).map(|(from, to)| Clause::RenameIndex { from, to })?);
    } else if item.eat("CONVERT TO") {
        clauses.push(Clause::ConvertTo(charset_option(item)?));
    } else if !item.eat_any(&["ALTER", "RENAME"]) {
        clauses.extend(charset_option(item).map(Clause::DefaultCharset));
    }
    Some(())
}

/// The words of a clause less its `IF EXISTS` or `IF NOT EXISTS`, if it has one. `IF` is reserved, so
/// it is no name.
pub(super) fn without_condition<'t>(sql: Cursor<'t>) -> Option<Vec<Token<'t>>> {
    let phrases = ["IF EXISTS", "IF NOT EXISTS"];
    let cut = |phrase: &str| {
        let (before, after) = (sql.until(phrase).0, sql.find(phrase)?.0);
        (!phrases.iter().any(|it| Cursor(after).has(it))).then(|| [before, after].concat())
    };
    phrases.into_iter().find_map(cut)
}

/// `CREATE INDEX` or `DROP INDEX`, as a change of its table.
pub(super) fn of_index_statement(
    sql: Cursor<'_>,
    database: &str,
    mode: Mode,
) -> Option<(TableName, Option<Clause>)> {
    let plain = without_condition(sql);
    let mut sql = plain.as_deref().map_or(sql, Cursor);
    let is_drop = sql.eat("DROP");
    (is_drop || sql.eat("CREATE")).then_some(())?;
    let is_unique = sql.eat("UNIQUE");
    sql.eat_any(&["FULLTEXT", "SPATIAL", "VECTOR"]);
    let name = sql.eat("INDEX").then(|| sql.name())?;
    let mut rest = sql.find("ON")?;
    let table = rest.table(database)?;
    let clause = match is_drop {
        true => name.map(Clause::DropIndex),
        false => name.and_then(|name| index(Some(name), is_unique, sql, rest, mode)),
    };
    Some((table, clause.map(|it| it.with_condition(plain.is_some()))))
}

/// What follows `DROP`. The inner `None` is a constraint that is no index.
fn dropped(mut item: Cursor<'_>) -> Option<Option<Clause>> {
    let clause = if item.eat_any(&["FOREIGN KEY", "CHECK", "PERIOD FOR"]) {
        return Some(None);
    } else if item.eat("PRIMARY KEY") {
        Clause::DropIndex(PRIMARY.into())
    } else if item.eat_any(&["INDEX", "KEY"]) {
        Clause::DropIndex(item.name()?)
    } else if item.eat("CONSTRAINT") {
        Clause::DropConstraint(item.name()?)
    } else {
        item.eat("COLUMN");
        Clause::DropColumn(item.name()?)
    };
    item.eat_any(&["RESTRICT", "CASCADE"]);
    item.0.is_empty().then_some(Some(clause))
}

/// A column, an index or a constraint.
fn element(mut item: Cursor<'_>, mode: Mode, clauses: &mut Vec<Clause>) -> Option<()> {
    let mut constraint = None;
    if item.eat("CONSTRAINT") && !{ item }.eat_any(&["PRIMARY", "UNIQUE", "FOREIGN", "CHECK"]) {
        constraint = Some(item.name()?);
    }
    let (is_primary, is_unique) = (item.eat("PRIMARY"), item.eat("UNIQUE"));
    let is_special = item.eat_any(&["FULLTEXT", "SPATIAL", "VECTOR KEY", "VECTOR INDEX"]);
    if item.eat_any(&["KEY", "INDEX"]) || is_unique || is_special {
        let is_named = !(item.0.first() == Some(&Token::Symbol('(')) || { item }.eat("USING"));
        let own = if is_named { Some(item.name()?) } else { None };
        let name = is_primary.then(|| PRIMARY.into()).or(own).or(constraint);
        clauses.push(index(name, is_primary || is_unique, item, item, mode)?);
    } else if !item.eat_any(&["FOREIGN", "CHECK", "PERIOD FOR"]) {
        column(item, mode, Clause::AddColumn, clauses)?;
    }
    Some(())
}

/// `options` is all that follows the index's name, and `sql` is the part of it with the columns.
fn index(
    name: Option<String>,
    is_unique: bool,
    options: Cursor<'_>,
    mut sql: Cursor<'_>,
    mode: Mode,
) -> Option<Clause> {
    let part = |mut part: Cursor<'_>| {
        if part.group().is_some() {
            return Some(IndexPart::EXPRESSION);
        }
        let column = Some(part.name()?);
        let prefix = part.group().map(|mut length| length.name()?.parse().ok());
        Some(IndexPart { column, prefix: prefix.map_or(Some(None), |it| it.map(Some))? })
    };
    if sql.eat_any(&["USING", "TYPE"]) {
        sql.next();
    }
    let mut parts = sql.group()?.items().map(part).collect::<Option<Vec<_>>>()?;
    let may_hash = mode.flavor == Flavor::MariaDb && is_unique && name.as_deref() != Some(PRIMARY);
    parts.extend((may_hash && options.has("USING HASH")).then_some(IndexPart::EXPRESSION));
    Some(Clause::AddIndex { name, is_unique, parts })
}

/// Adds the clause that `kind` makes of a column's name and definition, and the keys that it declares.
fn column(
    mut item: Cursor<'_>,
    mode: Mode,
    kind: impl FnOnce(ColumnClause) -> Clause,
    clauses: &mut Vec<Clause>,
) -> Option<()> {
    let column = ColumnClause::read(item.name()?, item, mode)?;
    let attributes = item.before("REFERENCES");
    let is_serial = { attributes }.eat("SERIAL") || attributes.has("SERIAL DEFAULT");
    let is_primary = attributes.has("PRIMARY") || attributes.has("KEY") && !item.has("UNIQUE KEY");
    let key = |name: Option<&str>| Clause::AddIndex {
        name: name.map(String::from),
        is_unique: true,
        parts: vec![IndexPart { column: Some(column.name.clone()), prefix: None }],
    };
    let primary = is_primary.then(|| key(Some(PRIMARY)));
    let unique = (is_serial || attributes.has("UNIQUE")).then(|| key(None));
    clauses.extend([kind(column)].into_iter().chain(primary).chain(unique));
    Some(())
}
