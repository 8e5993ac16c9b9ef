//! From a table's definition to registered Avro schemas.

pub(crate) mod envelope;
mod evolve;
mod layout;
mod names;
mod registry;
mod transport;
mod types;

pub use evolve::{Chosen, SchemaIds};
pub(crate) use layout::Field;
pub use layout::{ColumnRule, Format, Layout};
pub use names::Adjustment;
pub use registry::Registry;
pub use transport::RegistryLogin;
pub use types::{BinaryMode, DecimalMode, InvalidDates, Modes, TimeMode};
