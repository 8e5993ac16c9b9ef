//! Lists from `information_schema`. It shows the present, which the stream may not have reached.

use rowcast_casting::TableName;

use crate::{Mysql, SourceError};

/// A foreign key whose action changes the child's rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cascade {
    pub child: TableName,
    pub parent: TableName,
}

impl Mysql {
    /// The tables that the account can see, in order.
    pub fn tables(&mut self) -> Result<Vec<TableName>, SourceError> {
        let rows: Vec<(String, String)> = self.query(
            "SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'BASE TABLE' ORDER BY 1, 2",
        )?;
        Ok(rows.into_iter().map(|(database, table)| TableName::new(database, table)).collect())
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
