//! What the account may read. The catalogue hides a table that it has no grant on, just as if the
//! table did not exist. But a `SELECT` is refused for the grant first, and so tells the two apart.

use rowcast_casting::TableName;

use crate::client::{quoted, quoted_table};
use crate::{Mysql, SourceError};

/// A name that no table or database is expected to have.
const ABSENT: &str = "rowcast: no such name";

impl Mysql {
    /// For a table that the catalogue does not show: whether that is for want of a grant.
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

    /// The same for all databases.
    pub fn reads_everything(&mut self) -> Result<bool, SourceError> {
        let grants: Vec<String> = self.query("SHOW GRANTS")?;
        Ok(!grants.iter().any(|grant| grant.starts_with("REVOKE")) && self.reads_all_of(ABSENT)?)
    }

    fn refuses(&mut self, sql: &str) -> Result<bool, SourceError> {
        match self.execute(sql) {
            Err(SourceError::Denied(_)) => Ok(true),
            Err(error @ SourceError::Unavailable(_)) => Err(error),
            _ => Ok(false),
        }
    }
}
