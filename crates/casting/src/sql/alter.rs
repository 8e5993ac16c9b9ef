//! Reads the clauses of `ALTER TABLE`.
//!
//! Invariant: a clause has an effect unless [`is_harmless`] lists it, so SQL that this module does
//! not know counts as a change of rows. The end-to-end test of generated ALTERs judges that list
//! against the server's own `SELECT`.

use super::clause::without_condition;
use super::lexer::Cursor;
use super::{Alteration, Definition, Effect, Mode};
use crate::TableName;

/// How the clauses begin that keep every value, whatever follows in them.
const HARMLESS: [&str; 19] = [
    "ADD INDEX",
    "ADD KEY",
    "ADD UNIQUE",
    "ADD FULLTEXT",
    "ADD SPATIAL",
    "DROP INDEX",
    "DROP KEY",
    "DROP FOREIGN KEY",
    "DROP CHECK",
    "DROP CONSTRAINT",
    "RENAME INDEX",
    "RENAME KEY",
    "ALTER INDEX",
    "DISABLE KEYS",
    "ENABLE KEYS",
    "ADD PARTITION",
    "ANALYZE PARTITION",
    "ALGORITHM",
    "LOCK",
];

/// None of these can start a column's bare name and its type.
const NOT_A_COLUMN: [&str; 14] = [
    "PERIOD FOR",
    "SYSTEM VERSIONING",
    "VECTOR INDEX",
    "VECTOR KEY",
    "INDEX",
    "KEY",
    "FULLTEXT",
    "SPATIAL",
    "UNIQUE",
    "PRIMARY",
    "FOREIGN",
    "CONSTRAINT",
    "CHECK",
    "PARTITION",
];

pub(super) fn read(
    sql: Cursor<'_>,
    table: &TableName,
    database: &str,
    mode: Mode,
    effects: &mut Vec<Effect>,
) {
    // A new partitioning follows the last clause with no comma between them.
    let mut has_unknown_clause = sql.has("PARTITION BY") || sql.has("REMOVE PARTITIONING");
    let mut new_name = None;
    for clause in clauses(sql) {
        // A clause with a condition counts as if that were met.
        let plain = without_condition(clause);
        let mut clause = plain.as_deref().map_or(clause, Cursor);
        if is_harmless(clause) {
            continue;
        } else if let Some(alterations) = columns(clause, mode) {
            has_unknown_clause |= alterations.contains(&None);
            let altered = |alteration| Effect::Altered(table.clone(), alteration);
            effects.extend(alterations.into_iter().flatten().map(altered));
        } else if let Some(effect) = rows(clause, table, database) {
            effects.push(effect);
        } else if clause.eat("RENAME") {
            let _ = clause.eat_any(&["TO", "AS"]) || clause.eat_symbol('=');
            new_name = clause.table(database);
        } else {
            has_unknown_clause = true;
        }
    }
    effects.extend(match has_unknown_clause {
        true => Some(Effect::MayHaveChangedRows(table.clone(), "ALTER TABLE")),
        false if effects.iter().all(|it| matches!(it, Effect::Altered(..))) => copying(sql, table),
        false => None,
    });
    if sql.has_at_any_depth("REFERENCES") {
        effects.push(Effect::ForeignKeyAdded(table.clone()));
    }
    if sql.has("DROP FOREIGN KEY") || sql.has("DROP CONSTRAINT") {
        effects.push(Effect::ForeignKeyDropped(table.clone()));
    }
    let renamed = new_name.filter(|to| to != table);
    effects.extend(renamed.map(|to| Effect::Renamed { from: table.clone(), to }));
}

/// What the statement's `ALGORITHM` means for the rows. The server refuses `INSTANT` and `INPLACE`
/// where it would have to copy the table, and with any other it may copy.
pub(super) fn copying(sql: Cursor<'_>, table: &TableName) -> Option<Effect> {
    // Within the other clauses, `ALGORITHM` is the name of a column or an index.
    let options = clauses(sql).filter_map(|clause| {
        let starts = |words: &[&str]| { clause }.eat_any(words);
        let is_other = starts(&["ADD", "DROP", "RENAME", "ALTER", "MODIFY", "CHANGE"]);
        let mut value = clause.find_last("ALGORITHM").filter(|_| !is_other)?;
        value.eat_symbol('=');
        value.name()
    });
    match options.last().map(|name| name.to_ascii_uppercase()).as_deref() {
        Some("INSTANT" | "NOCOPY" | "INPLACE") => None,
        None | Some("DEFAULT") => Some(Effect::MayHaveCopiedRows(table.clone())),
        Some(_) => Some(Effect::MayHaveChangedRows(table.clone(), "a copy of the table")),
    }
}

/// An operation on partitions comes last, and has commas of its own between their names.
fn clauses(mut sql: Cursor<'_>) -> impl Iterator<Item = Cursor<'_>> {
    std::iter::from_fn(move || match sql.0 {
        [] => None,
        [_, second, ..] if second.is("PARTITION") => Some(Cursor(std::mem::take(&mut sql.0))),
        _ => Some(sql.take_until(',')),
    })
}

/// Whether the clause keeps every value, as long as the server does not copy the table for it.
fn is_harmless(mut clause: Cursor<'_>) -> bool {
    if clause.eat_any(&HARMLESS) {
        true
    } else if clause.eat("ADD CONSTRAINT") {
        clause.has("UNIQUE")
    } else if clause.eat("ALTER") {
        clause.has("SET DEFAULT") || clause.has("DROP DEFAULT")
    } else if clause.eat("REORGANIZE PARTITION") {
        // New ranges must cover the old ones, but rows that fit none of the new lists are dropped.
        !clause.has_at_any_depth("IN")
    } else {
        // Table options need no commas between them.
        while clause.eat_any(&["COMMENT", "AUTO_INCREMENT"]) {
            clause.eat_symbol('=');
            clause.next();
        }
        clause.0.is_empty()
    }
}

/// What the clause does to columns, if it is of that kind. An inner `None` is anything else in the
/// list of `ADD (...)`, such as a key.
fn columns(mut clause: Cursor<'_>, mode: Mode) -> Option<Vec<Option<Alteration>>> {
    let alteration = if clause.eat("ADD") {
        clause.eat("COLUMN");
        let added = clause.group().unwrap_or(clause).items();
        return Some(added.map(|item| addition(item, mode)).collect());
    } else if clause.eat("DROP") && !clause.eat_any(&NOT_A_COLUMN) {
        clause.eat("COLUMN");
        let column = clause.name()?;
        // Any other word shows that this was no column's name, as in `DROP SYSTEM VERSIONING`.
        let is_column =
            clause.0.is_empty() || clause.eat_any(&["RESTRICT", "CASCADE", "PARTITION", "REMOVE"]);
        is_column.then_some(Alteration::Drop { column })?
    } else if clause.eat_any(&["MODIFY COLUMN", "MODIFY"]) {
        let name = clause.name()?;
        let definition = Some(Definition::read(clause, mode));
        Alteration::Change { from: name.clone(), to: name, definition }
    } else if clause.eat_any(&["CHANGE COLUMN", "CHANGE"]) {
        let (from, to) = (clause.name()?, clause.name()?);
        Alteration::Change { from, to, definition: Some(Definition::read(clause, mode)) }
    } else if clause.eat("RENAME COLUMN") {
        let from = clause.name()?;
        clause.eat("TO");
        Alteration::Change { from, to: clause.name()?, definition: None }
    } else {
        return None;
    };
    Some(vec![Some(alteration)])
}

fn addition(mut item: Cursor<'_>, mode: Mode) -> Option<Alteration> {
    if item.eat_any(&NOT_A_COLUMN) {
        return None;
    }
    Some(Alteration::Add { column: item.name()?, definition: Definition::read(item, mode) })
}

/// Partition and tablespace operations, and an engine that keeps no rows.
fn rows(mut clause: Cursor<'_>, table: &TableName, database: &str) -> Option<Effect> {
    let mut starts = |phrases: &[&'static str]| phrases.iter().copied().find(|it| clause.eat(it));
    if let Some(cause) = starts(&["DROP PARTITION", "TRUNCATE PARTITION", "DISCARD"]) {
        Some(Effect::LostRows(table.clone(), cause))
    } else if let Some(cause) = starts(&["REPAIR PARTITION", "REORGANIZE PARTITION"]) {
        Some(Effect::MayHaveLostRows(table.clone(), cause))
    } else if clause.eat("IMPORT") {
        Some(Effect::GainedRows(table.clone(), "IMPORT TABLESPACE"))
    } else if clause.eat("EXCHANGE PARTITION") {
        Some(Effect::Exchanged(table.clone(), clause.find("WITH TABLE")?.table(database)?))
    } else if clause.eat("CONVERT PARTITION") {
        Some(Effect::Exchanged(table.clone(), clause.find("TO TABLE")?.table(database)?))
    } else if clause.eat("CONVERT TABLE") {
        Some(Effect::Exchanged(table.clone(), clause.table(database)?))
    } else {
        let mut engine = clause.find("ENGINE")?;
        engine.eat_symbol('=');
        let keeps_no_rows = engine.name()?.eq_ignore_ascii_case("BLACKHOLE");
        keeps_no_rows.then(|| Effect::LostRows(table.clone(), "ENGINE=BLACKHOLE"))
    }
}
