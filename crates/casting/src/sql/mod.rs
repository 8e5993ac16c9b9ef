//! What a logged statement does to tables. Internal to rowcast, apart from [`Statement::is_dml`].
//!
//! This is no grammar. It reads the few words that name a statement's kind and tables, and steps
//! over the rest, so SQL that it does not know cannot make it fail.
#![allow(missing_docs)]

mod alter;
mod control;
mod ddl;
mod definition;
mod effect;
mod lexer;
mod mentions;
mod mode;
mod shape;
mod statement;
#[cfg(test)]
mod tests;

pub(crate) use control::Control;
pub use ddl::{Ddl, Subject};
pub use definition::Definition;
pub use effect::{Alteration, Effect};
pub use lexer::stays_in_parentheses;
pub use mentions::Mentions;
pub use mode::Mode;
pub use shape::Shape;
pub use statement::Statement;
