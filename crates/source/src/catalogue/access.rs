//! What the account may read.
//!
//! The catalogue hides a table that the account has no grant on, just as if the table did not
//! exist. But the server checks a `SELECT`'s grants before it looks for the table, so the error of
//! a `SELECT` tells the two cases apart.

use rowcast_casting::TableName;
use rowcast_engine::mysql::{SourceError, quoted, quoted_table};

use crate::client::Mysql;

/// A name that no table or database is expected to have.
const ABSENT: &str = "rowcast: no such name";

impl Mysql {
    /// Whether the account lacks `SELECT` on a table of this name, which need not exist.
    pub fn is_denied(&mut self, name: &TableName) -> Result<bool, SourceError> {
        self.refuses(&format!("SELECT 1 FROM {} LIMIT 0", quoted_table(name)))
    }

    /// Whether the account has no grant on the database or on any table in it.
    pub fn is_database_denied(&mut self, database: &str) -> Result<bool, SourceError> {
        self.refuses(&format!("SHOW TABLES FROM {} LIKE '{ABSENT}'", quoted(database)))
    }

    /// Whether the account may read every table that the database has or will have.
    pub fn reads_all_of(&mut self, database: &str) -> Result<bool, SourceError> {
        Ok(!self.is_denied(&TableName::new(database, ABSENT))?)
    }

    /// Whether the account may read every table of every database, present or future.
    pub fn reads_everything(&mut self) -> Result<bool, SourceError> {
        let grants: Vec<String> = self.query("SHOW GRANTS")?;
        Ok(!grants.iter().any(|grant| grant.starts_with("REVOKE")) && self.reads_all_of(ABSENT)?)
    }

    /// Whether the table may have foreign keys that the account cannot see. MariaDB shows none to an
    /// account that has grants only on single columns.
    pub fn hides_foreign_keys_of(&mut self, name: &TableName) -> Result<bool, SourceError> {
        Ok(!self.dialect().lists_foreign_key_actions()
            && self.refuses(&format!("SHOW CREATE TABLE {}", quoted_table(name)))?)
    }

    /// Whether the server refuses `sql` for lack of a grant.
    fn refuses(&mut self, sql: &str) -> Result<bool, SourceError> {
        match self.execute(sql) {
            Err(SourceError::Denied(_)) => Ok(true),
            Err(error @ SourceError::Unavailable(_)) => Err(error),
            _ => Ok(false),
        }
    }
}
