//! MariaDB's additions to the outline of a statement. They are taken out, so that the other modules
//! read the statement that MySQL would have had.

use super::lexer::{Cursor, Token};
use super::{Clause, Effect, SchemaChange, TableSource};

/// What the words that were taken out add to a statement.
#[derive(Default)]
pub(super) struct Additions {
    /// `CREATE OR REPLACE` first drops whatever has the name, and no drop is logged.
    replaces: bool,
    /// `ALTER IGNORE` deletes the rows that break a new unique index, and logs no row.
    ignores_errors: bool,
}

/// Steps over each `SET STATEMENT ... FOR`. The event has the settings that the statement ran with.
pub(super) fn without_settings<'a>(
    mut tokens: impl Iterator<Item = Token<'a>>,
) -> impl Iterator<Item = Token<'a>> {
    loop {
        let head = Vec::from_iter(tokens.by_ref().take(2));
        if !Cursor(&head).eat("SET STATEMENT") {
            return head.into_iter().chain(tokens);
        }
        let mut depth = 0usize;
        tokens.find(|token| {
            match token {
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0 && token.is("FOR")
        });
    }
}

impl Additions {
    pub fn take_from(tokens: &mut Vec<Token<'_>>) -> Self {
        let mut found = Self::default();
        if Cursor(tokens).eat("CREATE") {
            found.replaces = remove(tokens, 1, "OR REPLACE");
        } else if Cursor(tokens).eat("ALTER") {
            remove(tokens, 1, "ONLINE");
            found.ignores_errors = remove(tokens, 1, "IGNORE");
            remove(tokens, 1, "ONLINE");
        }
        let is_rename = Cursor(tokens).eat_any(&["RENAME TABLE", "RENAME TABLES"]);
        if is_rename || Cursor(tokens).eat("ALTER TABLE") {
            remove(tokens, 2, "IF EXISTS");
            remove_wait(tokens, 2);
        }
        let commas = tokens.iter().enumerate().filter(|(_, it)| **it == Token::Symbol(','));
        let later_pairs = Vec::from_iter(commas.filter(|_| is_rename).map(|(at, _)| at + 1));
        later_pairs.into_iter().rev().for_each(|start| remove_wait(tokens, start));
        found
    }

    /// Adds to the effects and the changes that were read from the remaining words.
    pub fn apply(
        &self,
        mut sql: Cursor<'_>,
        database: &str,
        effects: &mut Vec<Effect>,
        changes: &mut Vec<SchemaChange>,
    ) -> Option<()> {
        if self.ignores_errors && sql.eat("ALTER TABLE") {
            effects.insert(0, Effect::MayHaveLostRows(sql.table(database)?, "ALTER IGNORE TABLE"));
        } else if !self.replaces {
            return None;
        } else if sql.eat_any(&["CREATE TABLE", "CREATE SEQUENCE"]) {
            let table = sql.table(database)?;
            effects.insert(0, Effect::Dropped(table.clone()));
            changes.insert(0, SchemaChange::DropTable(table));
        } else if sql.eat_any(&["CREATE DATABASE", "CREATE SCHEMA"]) {
            let name = sql.name()?;
            effects.insert(0, Effect::DatabaseDropped(name.clone()));
            changes.insert(0, SchemaChange::DropDatabase(name));
        } else if let [Effect::TriggerCreated { table, .. }] = effects.as_slice() {
            effects.insert(0, Effect::TriggerDropped(table.database.clone()));
        } else if let [SchemaChange::AlterTable { clauses: Some(clauses), .. }] = &mut changes[..]
            && let [Clause::AddIndex { name: Some(name), .. }] = clauses.as_slice()
        {
            clauses.insert(0, Clause::DropIndex(name.clone()));
        }
        Some(())
    }
}

/// Adds [`Clause::HashLongKeys`] to each change that defines a table. A mere rename does not.
pub(super) fn add_hashing(changes: &mut Vec<SchemaChange>) {
    use SchemaChange::{AlterTable, CreateTable, RenameTable};
    match changes.as_mut_slice() {
        [AlterTable { clauses: Some(clauses), .. }, RenameTable { .. }] if clauses.is_empty() => {}
        [AlterTable { clauses: Some(clauses), .. }, ..]
        | [.., CreateTable { source: TableSource::Clauses(clauses), .. }] => {
            clauses.push(Clause::HashLongKeys)
        }
        [.., CreateTable { table, source: TableSource::Like(_), if_not_exists: false }] => {
            let clauses = Some(vec![Clause::HashLongKeys]);
            let copy = AlterTable { table: table.clone(), clauses };
            changes.push(copy);
        }
        _ => {}
    }
}

/// Removes `phrase` if it starts at `start`, and says whether it did.
fn remove(tokens: &mut Vec<Token<'_>>, start: usize, phrase: &str) -> bool {
    let is_there = tokens.get(start..).is_some_and(|rest| Cursor(rest).eat(phrase));
    if is_there {
        tokens.drain(start..start + phrase.split(' ').count());
    }
    is_there
}

/// Removes `NOWAIT` or `WAIT seconds` after the name of a table, which starts at `name`.
fn remove_wait(tokens: &mut Vec<Token<'_>>, name: usize) {
    let is_qualified = tokens.get(name + 1) == Some(&Token::Symbol('.'));
    let after = name + if is_qualified { 3 } else { 1 };
    if !remove(tokens, after, "NOWAIT") && tokens.len() > after + 1 && remove(tokens, after, "WAIT")
    {
        tokens.remove(after);
    }
}
