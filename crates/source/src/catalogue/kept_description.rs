//! Spares each further chunk of a table the catalogue queries that describe it.
//!
//! Those queries take about a seventh of a chunk's time. `SHOW CREATE TABLE` is much quicker, and
//! shows all that a description holds but the grants. A revoked grant fails the read itself.

use std::sync::Arc;

use mysql_common::row::Row;
use rowcast_casting::TableName;
use rowcast_engine::mysql::{SourceError, TableDescription, quoted_table};

use crate::client::{KeptDescription, Mysql};

impl Mysql {
    /// Whether the last chunk that this connection read was of this table.
    pub(crate) fn has_described(&self, name: &TableName) -> bool {
        self.kept_description.as_ref().is_some_and(|kept| kept.description.table.name == *name)
    }

    /// Like [`describe`](Self::describe). The caller must hold the table's metadata lock, and must
    /// have read the table's `statement` under it.
    pub(crate) fn describe_locked(
        &mut self,
        name: &TableName,
        statement: Option<Vec<u8>>,
    ) -> Result<Arc<TableDescription>, SourceError> {
        let kept = self.kept_description.take().filter(|it| it.description.table.name == *name);
        let Some(statement) = statement else {
            return self.describe(name).map(Arc::new);
        };
        let description = match kept.filter(|kept| kept.create_statement == statement) {
            Some(kept) => kept.description,
            None if statement.starts_with(b"CREATE TABLE") => {
                Arc::new(self.describe_base_table(name, Some(&statement))?)
            }
            None => Arc::new(self.describe(name)?),
        };
        self.kept_description =
            Some(KeptDescription { create_statement: statement, description: description.clone() });
        Ok(description)
    }

    /// `None` if the account has grants only on single columns, and so may not see it.
    pub(crate) fn create_statement(
        &mut self,
        name: &TableName,
    ) -> Result<Option<Vec<u8>>, SourceError> {
        match self.query(&show_create(name)) {
            Err(SourceError::Denied(_)) => Ok(None),
            rows => Ok(rows?.first().and_then(statement_in)),
        }
    }
}

pub(crate) fn show_create(name: &TableName) -> String {
    format!("SHOW CREATE TABLE {}", quoted_table(name))
}

/// Reads the answer to [`show_create`].
pub(crate) fn statement_in(row: &Row) -> Option<Vec<u8>> {
    Some(without_counter(&row.get_opt::<Vec<u8>, _>(1)?.ok()?))
}

/// The table's options, which start with `)`, include a counter that every insert moves.
fn without_counter(statement: &[u8]) -> Vec<u8> {
    let line = |line: &[u8]| {
        let is_counter =
            |word: &[u8]| line.starts_with(b")") && word.starts_with(b"AUTO_INCREMENT=");
        Vec::from_iter(line.split(|&byte| byte == b' ').filter(|word| !is_counter(word)))
            .join(&b' ')
    };
    Vec::from_iter(statement.split(|&byte| byte == b'\n').map(line)).join(&b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_counter_is_left_out() {
        let statement = |counter| {
            format!(
                "CREATE TABLE `t` (\n  `a AUTO_INCREMENT=1` int\n) ENGINE=InnoDB{counter} CHARSET=ascii"
            )
        };
        let with_counter = statement(" AUTO_INCREMENT=7");
        assert_eq!(without_counter(with_counter.as_bytes()), statement("").as_bytes());
    }
}
