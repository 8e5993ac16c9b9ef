//! Finds the names, types, labels and key that a table had when a table map without them was logged.
//!
//! Invariant: no row is described by a guess. A table map that fits a definition proves nothing,
//! since many an `ALTER TABLE` leaves the map as it was. So a definition is used only if the
//! statements between the map and the present lead from it to what the catalogue shows now.
//! See `a_migration_that_ran_while_the_connector_was_down_is_published_as_it_happened`.

mod choice;
mod look_ahead;
mod resolver;
mod store;
mod survey;
mod unsupported;

pub use choice::Unknown;
pub use resolver::Resolver;
pub use store::DefinitionStore;
pub(crate) use survey::Survey;
pub use unsupported::Unsupported;
