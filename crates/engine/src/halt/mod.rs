//! Halts: faults that a replay would repeat. A halt stops the connector, or holds one table.

mod codes;
mod record;

use std::fmt;

use rowcast_casting::{StreamError, TableName};
use rowcast_decoder::TransactionId;
use rowcast_records::error::{Detail, Unfit};

pub use self::codes::Code;
pub use self::record::HaltRecord;

/// A halt holds only names and facts of the schema, and never a value, a cursor or a statement.
#[derive(Debug)]
pub struct Halt {
    pub code: Code,
    pub cause: String,
    pub table: Option<TableName>,
    pub column: Option<String>,
    pub detail: Detail,
    /// The transaction, and then its XA prepare if it has one.
    pub transactions: Vec<TransactionId>,
    /// The steps of the first fix, once [`fixes`](crate::fixes) has worked them out.
    pub fix: Vec<String>,
}

impl Halt {
    pub fn new(code: Code, cause: impl fmt::Display) -> Self {
        let (table, column, detail, transactions, fix) = Default::default();
        Self { code, cause: cause.to_string(), table, column, detail, transactions, fix }
    }

    /// The table, if the others can go on without it.
    pub fn sole_table(&self) -> Option<&TableName> {
        self.table.as_ref().filter(|_| self.code.can_lie_in_table())
    }

    pub fn record(&self) -> HaltRecord {
        HaltRecord {
            code: self.code.name().into(),
            gtids: self.transactions.iter().map(ToString::to_string).collect(),
            cause: self.cause.clone(),
            table: self.table.as_ref().map(ToString::to_string),
            column: self.column.clone(),
            fix: self.fix.clone(),
        }
    }
}

impl From<StreamError> for Halt {
    fn from(error: StreamError) -> Self {
        Self {
            table: error.table.map(|table| *table),
            column: error.column.map(String::from),
            ..Self::new(error.fault.into(), error.fault)
        }
    }
}

impl From<Unfit> for Halt {
    fn from(Unfit { kind, table, column, cause, detail }: Unfit) -> Self {
        Self { table, column, detail, ..Self::new(kind.into(), cause) }
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.record().report("halted"))
    }
}
