//! What `inspect` has found in a transaction, and how that is printed.

use std::collections::BTreeMap;
use std::fmt;

use rowcast_casting::{TableName, Transaction};
use rowcast_engine::halt::Halt;
use rowcast_engine::printable::line;

/// How many rows are listed. Those that fail come first.
const MAX_ROWS: usize = 20;

#[derive(Default)]
pub struct Report {
    pub transaction: Option<Transaction>,
    /// Each table's inserts, updates and deletes, or `None` if it is not captured.
    pub tables: BTreeMap<TableName, Option<[u64; 3]>>,
    pub notes: Vec<&'static str>,
    /// The halts that are of no single row.
    pub faults: Vec<Halt>,
    rows: Vec<ListedRow>,
    failed_rows: usize,
}

pub struct ListedRow {
    pub table: TableName,
    /// Which of the transaction's changes to the table it is, from 1.
    pub number: u64,
    pub operation: &'static str,
    /// With the image that fails.
    pub fault: Option<(Halt, &'static str)>,
    /// Its key and its values, each after a label.
    pub details: Vec<(&'static str, String)>,
}

impl Report {
    /// Counts a change that has these images. Returns its operation, and its number in its table.
    pub fn count(&mut self, table: &TableName, images: [bool; 2]) -> (&'static str, u64) {
        let [inserts, updates, deletes] =
            self.tables.entry(table.clone()).or_default().get_or_insert_default();
        let number = *inserts + *updates + *deletes + 1;
        let (count, operation) = match images {
            [false, _] => (inserts, "insert"),
            [true, true] => (updates, "update"),
            [true, false] => (deletes, "delete"),
        };
        *count += 1;
        (operation, number)
    }

    /// Call it once for each row.
    pub fn has_room_for(&mut self, fails: bool) -> bool {
        self.failed_rows += usize::from(fails);
        if fails {
            self.failed_rows <= MAX_ROWS
        } else {
            self.failed_rows == 0 && self.rows.len() < MAX_ROWS
        }
    }

    pub fn add(&mut self, row: ListedRow) {
        self.rows.retain(|it| it.fault.is_some() || row.fault.is_none());
        self.rows.push(row);
    }
}

fn describe(halt: &Halt) -> String {
    let column = halt.column.as_ref().map(|it| format!(", in the column {it}")).unwrap_or_default();
    line(format_args!("{}{column}: {}", halt.code.name(), halt.cause))
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(transaction) = &self.transaction {
            let gtid = Some(transaction.gtid).filter(|it| !it.is_anonymous());
            let gtid = gtid.map(|it| format!(" {it}"));
            let gtid =
                gtid.or(transaction.domain_gtid.map(|it| format!(" {it}"))).unwrap_or_default();
            writeln!(out, "The transaction{gtid} at {}:", transaction.start)?;
        }
        for (name, counts) in &self.tables {
            match counts {
                Some([inserts, updates, deletes]) => writeln!(
                    out,
                    "  {}: {inserts} inserts, {updates} updates, {deletes} deletes",
                    line(name)
                )?,
                None => writeln!(out, "  {}: not captured", line(name))?,
            }
        }
        self.notes.iter().take(MAX_ROWS).try_for_each(|note| writeln!(out, "  {note}"))?;
        for halt in &self.faults {
            let subject = halt.table.as_ref().map_or("It".into(), line);
            writeln!(out, "{subject} fails with {}", describe(halt))?;
        }
        for ListedRow { table, number, operation, fault, details } in &self.rows {
            let fault = fault
                .as_ref()
                .map(|(halt, image)| format!(" fails in {image} with {}", describe(halt)));
            writeln!(
                out,
                "{}, row {number} ({operation}){}",
                line(table),
                fault.unwrap_or_default()
            )?;
            details
                .iter()
                .try_for_each(|(label, text)| writeln!(out, "  {label:<7} {}", line(text)))?;
        }
        match (self.failed_rows, self.faults.is_empty()) {
            (0, true) => out.write_str("Nothing in it fails under these settings."),
            (0, false) => out.write_str("No single row is at fault."),
            (rows, _) => write!(out, "Rows that fail: {rows}."),
        }
    }
}
