//! Lists from `information_schema`. It shows the present, which the stream may not have reached.

mod access;
mod programs;

use std::collections::BTreeMap;

use rowcast_casting::TableName;

pub use self::programs::Triggers;
use crate::client::quoted_table;
use crate::{Mysql, SourceError};

/// A foreign key whose action changes the child's rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cascade {
    pub child: TableName,
    pub parent: TableName,
}

/// What the catalogue knows of a column, and a table map does not.
pub struct Listed {
    pub table: TableName,
    pub name: String,
    /// Such as `tinyint(1)`.
    pub declared: String,
    /// Whether it takes NULL, and has another default.
    pub hides_nulls: bool,
}

impl Listed {
    /// Whether it is declared as BOOLEAN is.
    pub fn is_narrow(&self) -> bool {
        self.declared.starts_with("tinyint(1)")
    }
}

impl Mysql {
    /// Those of one table, or of all that the account can see.
    pub fn columns(&mut self, of: Option<&TableName>) -> Result<Vec<Listed>, SourceError> {
        let (filter, values) = match of {
            Some(name) => {
                ("WHERE table_schema = ? AND table_name = ?", vec![&name.database, &name.table])
            }
            None => ("", Vec::new()),
        };
        let rows: Vec<(String, String, String, String, bool)> = self.query_with(
            &format!(
                "SELECT table_schema, table_name, column_name, column_type, \
                 is_nullable = 'YES' AND column_default IS NOT NULL \
                 FROM information_schema.columns {filter} ORDER BY 1, 2, ordinal_position"
            ),
            values,
        )?;
        let listed = |(database, table, name, declared, hides_nulls): (String, String, _, _, _)| {
            Listed { table: TableName::new(database, table), name, declared, hides_nulls }
        };
        Ok(rows.into_iter().map(listed).collect())
    }

    pub fn has_rows(&mut self, name: &TableName) -> Result<bool, SourceError> {
        Ok(!self.query::<u8>(&format!("SELECT 1 FROM {} LIMIT 1", quoted_table(name)))?.is_empty())
    }

    /// The tables that the account can see, in order.
    pub fn tables(&mut self) -> Result<Vec<TableName>, SourceError> {
        let rows: Vec<(String, String)> = self.query(
            "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' ORDER BY 1, 2",
        )?;
        Ok(rows.into_iter().map(|(database, table)| TableName::new(database, table)).collect())
    }

    /// The names of the columns of each table that the account can see.
    pub fn columns_by_table(&mut self) -> Result<BTreeMap<TableName, Vec<String>>, SourceError> {
        let mut tables = BTreeMap::from_iter(self.tables()?.into_iter().map(|it| (it, Vec::new())));
        for Listed { table, name, .. } in self.columns(None)? {
            tables.entry(table).and_modify(|columns| columns.push(name));
        }
        Ok(tables)
    }

    /// `None` if the account sees nothing of that name. It takes no lock on the table.
    pub fn is_view(&mut self, name: &TableName) -> Result<Option<bool>, SourceError> {
        let found = self.query_with(
            "SELECT table_type <> 'BASE TABLE' FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
            (&name.database, &name.table),
        );
        Ok(found?.pop())
    }

    /// The foreign keys whose actions this server leaves out of its binlog.
    pub fn unlogged_cascades(&mut self) -> Result<Vec<Cascade>, SourceError> {
        // From 9.6 the server applies and logs them itself, unless this hands them back to InnoDB.
        let native: Vec<(String, String)> =
            self.query("SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'")?;
        if native.iter().any(|(_, value)| value == "OFF") {
            return Ok(Vec::new());
        }
        let rows: Vec<(String, String, String, String)> = self.query(
            "SELECT DISTINCT constraint_schema, table_name, unique_constraint_schema, referenced_table_name \
             FROM information_schema.referential_constraints \
             WHERE update_rule IN ('CASCADE', 'SET NULL') OR delete_rule IN ('CASCADE', 'SET NULL')",
        )?;
        let cascade =
            |(database, table, parent_database, parent): (String, String, String, String)| {
                Cascade {
                    child: TableName::new(database, table),
                    parent: TableName::new(parent_database, parent),
                }
            };
        Ok(rows.into_iter().map(cascade).collect())
    }
}
