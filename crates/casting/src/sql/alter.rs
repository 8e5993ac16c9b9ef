//! The clauses of `ALTER TABLE` that can change what a table's rows hold.

use super::lexer::Cursor;
use super::{Alteration, Definition, Effect, Mode};
use crate::TableName;

/// Reserved words, so none of them can be a column's bare name.
const NOT_A_COLUMN: [&str; 10] = [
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
    let mut new_name = None;
    for mut clause in sql.items() {
        let altered = |alteration| Effect::Altered(table.clone(), alteration);
        effects.extend(columns(clause, mode).unwrap_or_default().into_iter().map(altered));
        effects.extend(rows(clause, table, database).unwrap_or_default());
        if clause.eat("RENAME") && !clause.eat_any(&["COLUMN", "INDEX", "KEY"]) {
            let _ = clause.eat_any(&["TO", "AS"]) || clause.eat_symbol('=');
            new_name = clause.table(database);
        }
    }
    if sql.has_at_any_depth("REFERENCES") {
        effects.push(Effect::ForeignKeyAdded(table.clone()));
    }
    let renamed = new_name.filter(|to| to != table);
    effects.extend(renamed.map(|to| Effect::Renamed { from: table.clone(), to }));
}

fn columns(mut clause: Cursor<'_>, mode: Mode) -> Option<Vec<Alteration>> {
    let alteration = if clause.eat("ADD") {
        clause.eat("COLUMN");
        let added = clause.group().unwrap_or(clause).items();
        return Some(added.flat_map(|item| addition(item, mode)).collect());
    } else if clause.eat("DROP") && !clause.eat_any(&NOT_A_COLUMN) {
        clause.eat("COLUMN");
        Alteration::Drop { column: clause.name()? }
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
    } else if clause.eat("CONVERT TO") {
        clause.eat_any(&["CHARACTER SET", "CHAR SET", "CHARSET"]);
        Alteration::Convert { to_binary: clause.name()?.eq_ignore_ascii_case("binary") }
    } else {
        return None;
    };
    Some(vec![alteration])
}

fn addition(mut item: Cursor<'_>, mode: Mode) -> Option<Alteration> {
    let adds_primary_key = item.has("PRIMARY KEY");
    if item.eat_any(&NOT_A_COLUMN) {
        return adds_primary_key.then_some(Alteration::AddPrimaryKey);
    }
    Some(Alteration::Add { column: item.name()?, definition: Definition::read(item, mode) })
}

/// Partition and tablespace operations, and an engine that keeps no rows.
fn rows(mut clause: Cursor<'_>, table: &TableName, database: &str) -> Option<Vec<Effect>> {
    let lost = |cause| Some(vec![Effect::LostRows(table.clone(), cause)]);
    let losing = ["DROP PARTITION", "TRUNCATE PARTITION", "REPAIR PARTITION", "DISCARD"];
    if let Some(cause) = losing.into_iter().find(|phrase| clause.eat(phrase)) {
        return lost(cause);
    }
    if clause.eat("IMPORT") {
        return Some(vec![Effect::GainedRows(table.clone(), "IMPORT TABLESPACE")]);
    }
    if clause.eat("EXCHANGE PARTITION") {
        let other = clause.find("WITH TABLE")?.table(database)?;
        return Some(vec![Effect::Exchanged(table.clone(), other)]);
    }
    // New ranges must cover the old ones, but rows that fit none of the new lists are dropped.
    // The commas of the partitions' names may have cut this clause off from its `REORGANIZE`.
    if clause.find("INTO").is_some_and(|partitions| partitions.has_at_any_depth("IN")) {
        return lost("REORGANIZE PARTITION");
    }
    let mut engine = clause.find("ENGINE")?;
    engine.eat_symbol('=');
    engine.name()?.eq_ignore_ascii_case("BLACKHOLE").then(|| lost("ENGINE=BLACKHOLE"))?
}
