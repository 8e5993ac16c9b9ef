//! Lists of tables and columns, and simple facts about one table.

use std::collections::BTreeMap;

use rowcast_casting::TableName;
use rowcast_engine::definitions::Unsupported;
use rowcast_engine::mysql::{CatalogueColumn, SourceError, quoted_table};

use crate::client::Mysql;

/// The kinds of table that have rows of their own. Views and MariaDB's sequences are of other kinds.
const TABLES: &str = "('BASE TABLE', 'SYSTEM VERSIONED')";

impl Mysql {
    /// The columns of one table, or of all the tables that the account can see.
    pub fn columns(&mut self, of: Option<&TableName>) -> Result<Vec<CatalogueColumn>, SourceError> {
        let (filter, values) = match of {
            Some(name) => {
                ("WHERE table_schema = ? AND table_name = ?", vec![&name.database, &name.table])
            }
            None => ("", Vec::new()),
        };
        let dialect = self.dialect();
        let rows: Vec<(_, _, _, String, bool, bool, Option<Vec<u8>>)> = self.query_with(
            &format!(
                "SELECT table_schema, table_name, column_name, column_type, is_nullable = 'YES', \
                 extra LIKE '%DEFAULT_GENERATED%', column_default \
                 FROM information_schema.columns {filter} ORDER BY 1, 2, ordinal_position"
            ),
            values,
        )?;
        let columns = rows.into_iter().map(|row| {
            let (database, table, name, declared, is_nullable, is_expression, default) = row;
            let table = TableName { database, table };
            let is_binary = ["binary", "varbinary"].iter().any(|it| declared.starts_with(it));
            let default = default.and_then(|listed| dialect.column_default(listed, is_binary));
            let is_nullable_with_default = is_nullable && default.is_some();
            let default = default.and_then(|it| it.constant).filter(|_| !is_expression);
            CatalogueColumn { table, name, declared, is_nullable_with_default, default }
        });
        Ok(columns.collect())
    }

    /// The server's estimate of the number of rows in the table, which can be far off.
    pub fn estimate_rows(&mut self, name: &TableName) -> Result<u64, SourceError> {
        let rows: Vec<Option<u64>> = self.query_with(
            "SELECT table_rows FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
            (&name.database, &name.table),
        )?;
        Ok(rows.into_iter().flatten().sum())
    }

    /// The columns whose default is a date with a zero month or day, each with its table.
    pub fn zero_date_defaults(
        &mut self,
        database: &str,
    ) -> Result<Vec<(TableName, String)>, SourceError> {
        let columns: Vec<(String, String, String)> = self.query_with(
            "SELECT table_schema, table_name, column_name FROM information_schema.columns \
             WHERE table_schema = ? AND data_type IN ('date', 'datetime', 'timestamp') \
             AND (TRIM(BOTH '''' FROM column_default) LIKE '____-00-%' \
             OR TRIM(BOTH '''' FROM column_default) LIKE '____-__-00%') \
             ORDER BY table_name, ordinal_position",
            (database,),
        )?;
        Ok(columns.into_iter().map(|(db, table, it)| (TableName::new(db, table), it)).collect())
    }

    /// Whether the table has at least one row.
    pub fn has_rows(&mut self, name: &TableName) -> Result<bool, SourceError> {
        Ok(!self.query::<u8>(&format!("SELECT 1 FROM {} LIMIT 1", quoted_table(name)))?.is_empty())
    }

    /// The tables that the account can see, in order.
    pub fn tables(&mut self) -> Result<Vec<TableName>, SourceError> {
        self.list_tables(&format!("information_schema.tables WHERE table_type IN {TABLES}"))
    }

    pub fn system_versioned_tables(&mut self) -> Result<Vec<TableName>, SourceError> {
        match self.dialect().is_mariadb() {
            true => {
                self.list_tables("information_schema.tables WHERE table_type = 'SYSTEM VERSIONED'")
            }
            false => Ok(Vec::new()),
        }
    }

    pub fn tables_with_generated_columns(&mut self) -> Result<Vec<TableName>, SourceError> {
        let mut tables =
            self.list_tables("information_schema.columns WHERE generation_expression <> ''")?;
        tables.dedup();
        Ok(tables)
    }

    fn list_tables(&mut self, from: &str) -> Result<Vec<TableName>, SourceError> {
        let rows: Vec<(String, String)> =
            self.query(&format!("SELECT table_schema, table_name FROM {from} ORDER BY 1, 2"))?;
        Ok(rows.into_iter().map(|(database, table)| TableName::new(database, table)).collect())
    }

    /// The names of the columns of each table that the account can see.
    pub fn columns_by_table(&mut self) -> Result<BTreeMap<TableName, Vec<String>>, SourceError> {
        let mut tables =
            BTreeMap::from_iter(self.tables()?.into_iter().map(|name| (name, Vec::new())));
        for CatalogueColumn { table, name, .. } in self.columns(None)? {
            tables.entry(table).and_modify(|columns| columns.push(name));
        }
        Ok(tables)
    }

    /// Whether the name is that of a view or a sequence, or `None` if the account sees nothing of that name. This
    /// takes no lock on the table.
    pub fn is_view(&mut self, name: &TableName) -> Result<Option<bool>, SourceError> {
        let found = self.query_with(
            &format!("SELECT table_type NOT IN {TABLES} FROM information_schema.tables WHERE table_schema = ? AND table_name = ?"),
            (&name.database, &name.table),
        );
        Ok(found?.pop())
    }

    /// The table's storage engine, or `None` if the account sees nothing of that name. Any other kind
    /// of table is an error.
    pub(crate) fn engine_of_base_table(
        &mut self,
        name: &TableName,
    ) -> Result<Option<String>, SourceError> {
        let mut found: Vec<(String, Option<String>)> = self.query_with(
            "SELECT table_type, engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?",
            (&name.database, &name.table),
        )?;
        match found.pop() {
            Some((kind, _)) if kind == "SYSTEM VERSIONED" => {
                let cause = Unsupported::SystemVersioned.halt(name).cause;
                Err(SourceError::Rejected(format!("{cause}. Fix: exclude it")))
            }
            Some((kind, _)) if kind != "BASE TABLE" => {
                let kind = if kind == "SEQUENCE" { "sequence" } else { "view" };
                Err(SourceError::NoSuchTable(format!("{name} is a {kind}, and not a table")))
            }
            found => Ok(found.and_then(|(_, engine)| engine)),
        }
    }
}
