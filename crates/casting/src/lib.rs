//! Casts the binlog events of MySQL and MariaDB to typed row changes: exact, or an error.
//!
//! The crate does no I/O. Each column's type comes from the table map that precedes the rows, and
//! under `binlog_row_metadata=FULL` so do the names, the labels and the key. MySQL 5.7 logs less, and
//! MariaDB logs some of its types as others. For those servers, and for any that logs no names or
//! none of MySQL's GTIDs, see [`Definitions`] and [`Handler::accepts_anonymous`].
//!
//! An [`Assembler`] takes the events of `rowcast-decoder` in order and tells a [`Handler`] of each
//! row change and each commit. It follows compressed payloads, and holds back the rows that the log
//! may yet undo. Beneath it, [`TableRegistry`], [`parse_col_meta`] and [`cast`] can be used alone.
//!
//! ```
//! use rowcast_casting::{Assembler, Change, Handler, Origin, Row, StreamError, Table, Transaction, Value};
//! use rowcast_decoder::{Decoder, split_file};
//!
//! #[derive(Default)]
//! struct Inserts { pending: Vec<String>, committed: Vec<String> }
//!
//! impl Handler for Inserts {
//!     type Plan = Table;
//!     type Error = StreamError;
//!
//!     fn plan(&mut self, table: &Table) -> Result<Table, StreamError> {
//!         Ok(table.clone())
//!     }
//!
//!     fn change(&mut self, table: &Table, _: &Origin, change: Change) -> Result<(), StreamError> {
//!         let (None, Some(row)) = (change.before, change.after) else { return Ok(()) };
//!         let mut scratch = Vec::new();
//!         for (index, column) in table.columns.iter().enumerate() {
//!             self.pending.push(match row.value(index, column, &mut scratch)? {
//!                 Value::UInt(number) => format!("{}={number}", column.name),
//!                 Value::Decimal(number) => format!("{}={number}", column.name),
//!                 Value::Text(text) => format!("{}={text}", column.name),
//!                 other => format!("{}={other:?}", column.name),
//!             });
//!         }
//!         Ok(())
//!     }
//!
//!     fn commit(&mut self, _: &Transaction) -> Result<(), StreamError> {
//!         self.committed.append(&mut self.pending);
//!         Ok(())
//!     }
//! }
//!
//! // Written by MySQL 8.4. `item` is a latin1 column, and `state` an ENUM.
//! let file = include_bytes!("../fixtures/orders.binlog");
//! let (mut decoder, mut assembler, mut inserts) = (Decoder::new(), Assembler::new(), Inserts::default());
//! for bytes in split_file(file)? {
//!     assembler.push(&decoder.decode(bytes?)?, &mut inserts)?;
//! }
//! assert_eq!(inserts.committed, ["id=18446744073709551615", "item=café", "price=3.50", "state=open"]);
//! # Ok::<(), StreamError>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod assembler;
mod async_handler;
mod bindings;
mod cast;
mod charset;
mod decimal;
mod definitions;
mod error;
mod handler;
mod held_events;
mod json;
mod mariadb_values;
mod meta;
mod old_temporal;
mod registry;
mod row;
#[doc(hidden)]
pub mod sql;
mod table;
mod table_name;
mod temporal;
mod value;

pub use assembler::Assembler;
#[doc(hidden)]
pub use async_handler::{AsyncHandler, Blocking, Undescribed};
pub use cast::{cast, cast_string};
pub use charset::Charset;
pub use decimal::Decimal;
#[doc(hidden)]
pub use definitions::{Changed, Described, LabelIndex, Lineage};
pub use definitions::{Definitions, InvalidDefinition, TableDefinition};
#[doc(hidden)]
pub use error::FaultKind;
pub use error::{Fault, StreamError};
pub use handler::{Change, Handler, Origin, Spool, Transaction};
#[doc(hidden)]
pub use json::split_at_escape;
pub use meta::{ColumnMeta, parse_col_meta};
pub use registry::TableRegistry;
pub use row::{Row, RowImage};
pub use sql::Statement;
pub use table::{Column, Table};
pub use table_name::TableName;
pub use temporal::{Date, DateTime, Timestamp};
pub use value::{Value, Vector};
