//! The foreign keys that change rows, and how the server compares their values.

use std::collections::{BTreeMap, BTreeSet};

use mysql_common::row::Row;
use rowcast_casting::TableName;
use rowcast_casting::sql::foreign_key_rules;
use rowcast_engine::mysql::{ForeignKey, ForeignKeyAction, SourceError, quoted, quoted_text};

use crate::client::{Mysql, field};

/// How many texts one statement weighs.
const TEXTS_PER_QUERY: usize = 500;

/// For each child and name of a foreign key, its actions on a delete and on an update. At least one of
/// them changes rows.
type Actions = BTreeMap<(TableName, String), [Option<ForeignKeyAction>; 2]>;

impl Mysql {
    /// From MySQL 9.6 the server applies and logs the actions itself, unless this variable is ON.
    pub fn logs_cascades(&mut self) -> Result<bool, SourceError> {
        let native: Vec<(String, String)> =
            self.query("SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'")?;
        Ok(native.iter().any(|(_, value)| value == "OFF"))
    }

    /// The foreign keys with a `CASCADE` or `SET NULL` action, of the children that the account can see.
    ///
    /// The three lists are joined here, since the server joins these views row by row. A key that
    /// changes between them is left out, and the stream then brings the statement that changed it.
    pub fn foreign_keys(&mut self) -> Result<Vec<ForeignKey>, SourceError> {
        let actions = match self.dialect().lists_foreign_key_actions() {
            true => self.listed_actions()?,
            false => self.printed_actions()?,
        };
        if actions.is_empty() {
            return Ok(Vec::new());
        }
        let parts: Vec<Row> = self.query(
            "SELECT table_schema AS db, table_name AS child, constraint_name AS name, column_name AS own, \
             referenced_table_schema AS parent_db, referenced_table_name AS parent, referenced_column_name AS other \
             FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL \
             ORDER BY ordinal_position",
        )?;
        let mut keys = BTreeMap::new();
        for part in &parts {
            let id = (TableName::new(field(part, "db"), field(part, "child")), field(part, "name"));
            let Some(&[on_delete, on_update]) = actions.get(&id) else { continue };
            let key = keys.entry(id.clone()).or_insert_with(|| ForeignKey {
                name: id.1,
                child: id.0,
                columns: Vec::new(),
                collations: Vec::new(),
                parent: TableName::new(field(part, "parent_db"), field(part, "parent")),
                parent_columns: Vec::new(),
                on_delete,
                on_update,
            });
            key.columns.push(field(part, "own"));
            key.parent_columns.push(field(part, "other"));
        }

        let text_columns: Vec<(String, String, String, String)> = self.query(&format!(
            "SELECT table_schema, table_name, column_name, collation_name FROM information_schema.columns \
             WHERE collation_name IS NOT NULL AND CONVERT(column_name USING utf8mb4) COLLATE utf8mb4_general_ci IN ({})",
            text_list(keys.values().flat_map(|key: &ForeignKey| &key.columns)),
        ))?;
        let collations = BTreeMap::from_iter(text_columns.into_iter().map(
            |(database, table, column, collation)| {
                ((TableName::new(database, table), column.to_lowercase()), collation)
            },
        ));
        let with_collations = |key: ForeignKey| {
            let of = |column: &String| {
                collations.get(&(key.child.clone(), column.to_lowercase())).cloned()
            };
            ForeignKey { collations: key.columns.iter().map(of).collect(), ..key.clone() }
        };
        Ok(keys.into_values().map(with_collations).collect())
    }

    fn listed_actions(&mut self) -> Result<Actions, SourceError> {
        let rules: Vec<(String, String, String, String, String)> = self.query(
            "SELECT constraint_schema, table_name, constraint_name, delete_rule, update_rule \
             FROM information_schema.referential_constraints \
             WHERE update_rule IN ('CASCADE', 'SET NULL') OR delete_rule IN ('CASCADE', 'SET NULL')",
        )?;
        let entry = |(database, table, name, on_delete, on_update): (_, _, _, String, String)| {
            ((TableName { database, table }, name), [action(&on_delete), action(&on_update)])
        };
        Ok(rules.into_iter().map(entry).collect())
    }

    /// Reads the definition of each table that has a foreign key.
    fn printed_actions(&mut self) -> Result<Actions, SourceError> {
        let children: Vec<(String, String)> = self.query(
            "SELECT table_schema, table_name FROM information_schema.key_column_usage \
             WHERE referenced_table_name IS NOT NULL",
        )?;
        let mut actions = Actions::new();
        for (database, table) in BTreeSet::from_iter(children) {
            let child = TableName { database, table };
            let statement = match self.create_statement(&child) {
                Err(SourceError::NoSuchTable(_)) => continue,
                statement => statement?.unwrap_or_default(),
            };
            for key in foreign_key_rules(&String::from_utf8_lossy(&statement)) {
                actions
                    .insert((child.clone(), key.name), [key.on_delete, key.on_update].map(action));
            }
        }
        actions.retain(|_, both| both.iter().any(Option::is_some));
        Ok(actions)
    }

    /// For each text, bytes that are equal for any two texts that the collation takes as equal.
    pub fn collation_keys(
        &mut self,
        collation: &str,
        texts: &[String],
    ) -> Result<Vec<Vec<u8>>, SourceError> {
        let charset = collation.split('_').next().unwrap_or_default();
        let level = self.dialect().first_level_only();
        let weigh = |text: &str| {
            let (text, charset, collation) =
                (quoted_text(text), quoted(charset), quoted(collation));
            format!("WEIGHT_STRING(CONVERT({text} USING {charset}) COLLATE {collation}{level}) w")
        };
        let mut keys = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_PER_QUERY) {
            let trimmed = texts.iter().map(|text| text.trim_end_matches(' '));
            let list = Vec::from_iter([" "].into_iter().chain(trimmed).map(weigh)).join(", ");
            let row: Row = self.query_one(&format!("SELECT {list}"))?;
            let weight =
                |index| row.get_opt::<Vec<u8>, _>(index)?.ok().map(|it| first_level(it, collation));
            let space = weight(0).ok_or_else(SourceError::unexpected_reply)?;
            for index in 1..=texts.len() {
                let mut key = weight(index).ok_or_else(SourceError::unexpected_reply)?;
                // Other characters can weigh what a space does, and then count as padding too.
                while !space.is_empty() && key.ends_with(&space) {
                    key.truncate(key.len() - space.len());
                }
                keys.push(key);
            }
        }
        Ok(keys)
    }
}

fn action(rule: &str) -> Option<ForeignKeyAction> {
    match rule {
        "CASCADE" => Some(ForeignKeyAction::Cascade),
        "SET NULL" => Some(ForeignKeyAction::SetNull),
        _ => None,
    }
}

fn text_list<'t>(texts: impl Iterator<Item = &'t String>) -> String {
    let distinct = BTreeSet::from_iter(texts.map(String::as_str).chain([""]));
    Vec::from_iter(distinct.into_iter().map(quoted_text)).join(", ")
}

/// The weights of the letters alone. A Unicode 9 collation may add those of accents and of case,
/// each after a weight of zero.
fn first_level(mut weights: Vec<u8>, collation: &str) -> Vec<u8> {
    if collation.contains("_0900_") {
        let letters = weights.as_chunks().0.iter().take_while(|&&weight| weight != [0, 0]).count();
        weights.truncate(letters * 2);
    }
    weights
}
