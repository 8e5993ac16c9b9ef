//! From a table's definition to the schemas of its records.

pub(crate) mod avro;
mod choice;
mod connect;
mod declared;
pub(crate) mod envelope;
mod evolve;
mod layout;
mod meaning;
mod names;
pub(crate) mod node;
pub(crate) mod notices;
mod registry;
mod transport;
mod types;

pub use choice::KeyHint;
pub(crate) use choice::{Choice, Chooser};
pub(crate) use layout::Field;
pub use layout::{ColumnRule, Layout, TableRule};
pub use meaning::Meaning;
pub use names::Adjustment;
pub(crate) use names::MAX_TOPIC_LENGTH;
pub use notices::NoticeKind;
pub use registry::Registry;
pub use transport::RegistryLogin;
pub use types::{BinaryMode, DecimalMode, InvalidDates, Modes, TimeMode};

/// A file of `schemas/`. Tests show that each parses.
macro_rules! fixed {
    ($file:literal) => {
        serde_json::from_str::<serde_json::Value>(include_str!(concat!(
            "../../../../schemas/",
            $file
        )))
        .unwrap_or_default()
    };
}
use fixed;
