//! Reads what a minimal table map leaves out: the names, labels and keys of tables.

use std::collections::BTreeMap;

use mysql_common::row::Row;
use rowcast_casting::{Charset, TableDefinition, TableName};
use rowcast_engine::mysql::{LabelRequest, Listed, SourceError, quoted, quoted_table};

use crate::client::{Mysql, field};

impl Mysql {
    /// The table's present definition. The server answers only once any DDL on the table that it is
    /// committing has been logged.
    pub fn definition(&mut self, name: &TableName) -> Result<Listed, SourceError> {
        let flavor = self.dialect().flavor();
        let parse = |text: &str| TableDefinition::parse_as(text, flavor).ok();
        let printed =
            self.create_statement(name).map(|text| parse(&String::from_utf8_lossy(&text?)));
        let definition = match printed {
            Ok(None) => self.statement_from_columns(name).map(|text| parse(&text)),
            printed => printed,
        };
        match definition {
            Ok(definition) => Ok(definition.map_or(Listed::Unreadable, Listed::Table)),
            Err(SourceError::NoSuchTable(_)) => Ok(Listed::Absent),
            Err(SourceError::Denied(_) | SourceError::Rejected(_)) => Ok(Listed::Unreadable),
            Err(error) => Err(error),
        }
    }

    /// For a statement that is not understood, or that the account may not see because it has grants
    /// only on single columns.
    fn statement_from_columns(&mut self, name: &TableName) -> Result<String, SourceError> {
        let table = self.describe(name)?.table;
        let mut elements =
            Vec::from_iter(self.column_entries(name, None)?.iter().map(|entry| entry.as_sql()));
        let key =
            table.key.iter().filter_map(|&index| Some(quoted(&table.columns.get(index)?.name)));
        let key = Vec::from_iter(key).join(", ");
        elements.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({key})")));
        // Each of these may have a hidden column on MariaDB.
        let parts: Vec<Row> = self.query(&format!("SHOW INDEX FROM {}", quoted_table(name)))?;
        let is_hash = |part: &&Row| {
            ["Non_unique", "Seq_in_index", "Index_type"].map(|it| field(part, it))
                == ["0", "1", "HASH"]
        };
        elements.extend(parts.iter().filter(is_hash).map(|_| "UNIQUE KEY ((0))".into()));
        Ok(format!("CREATE TABLE t ({})", elements.join(", ")))
    }

    /// The default charset of each database that the account can see.
    pub fn database_charsets(&mut self) -> Result<BTreeMap<String, Charset>, SourceError> {
        let rows: Vec<(String, String)> = self.query(
            "SELECT schema_name, default_character_set_name FROM information_schema.schemata",
        )?;
        Ok(rows
            .into_iter()
            .filter_map(|(name, charset)| Some((name, Charset::named(&charset)?)))
            .collect())
    }

    /// The stored bytes of a label, if a row has it. With no index on the column, this can read the
    /// whole table.
    pub fn label(&mut self, request: &LabelRequest) -> Result<Option<Vec<u8>>, SourceError> {
        let (table, column, nth) =
            (quoted_table(&request.table), quoted(&request.column), request.label);
        // A SET's labels are counted from its end, since an empty first label has no comma after it.
        let (value, condition) = match request.is_set {
            true => (
                format!(
                    "SUBSTRING_INDEX(SUBSTRING_INDEX({column}, ',', -BIT_COUNT(({column} + 0) >> {nth})), ',', 1)"
                ),
                format!("({column} + 0) >> {nth} & 1"),
            ),
            false => (column.clone(), format!("{column} = {}", nth + 1)),
        };
        match self
            .query::<String>(&format!("SELECT HEX({value}) FROM {table} WHERE {condition} LIMIT 1"))
        {
            Ok(mut found) => Ok(found.pop().and_then(|digits| hex::decode(digits).ok())),
            Err(error @ SourceError::Unavailable(_)) => Err(error),
            Err(_) => Ok(None),
        }
    }
}
