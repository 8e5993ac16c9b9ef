//! What a logged statement does to tables. Internal to rowcast, apart from [`Statement::is_dml`].
//!
//! This is no full grammar. It reads the words that name a statement's kind, tables, columns and
//! keys, and steps over the rest, so SQL that it does not know cannot make it fail.
#![allow(missing_docs)]

mod alter;
mod clause;
mod column_clause;
mod control;
mod ddl;
mod definition;
mod effect;
mod identifiers;
mod lexer;
mod mariadb;
mod mentions;
mod mode;
mod printed;
mod schema_change;
mod shape;
mod statement;
#[cfg(test)]
mod tests;

pub use clause::{Clause, IndexPart, PRIMARY};
pub use column_clause::{ColumnClause, Generation, Label, Place};
pub(crate) use control::Control;
pub use ddl::{Ddl, Subject};
pub use definition::Definition;
pub use effect::{Alteration, Effect};
pub use identifiers::{is_alike, quoted};
pub use lexer::stays_in_parentheses;
pub use mentions::Mentions;
pub use mode::{Literals, Mode};
pub use printed::{ForeignKeyRules, foreign_key_rules, unquoted_text};
pub use schema_change::{SchemaChange, TableSource};
pub use shape::Shape;
pub use statement::Statement;
