//! From a table's definition to the templates and the schemas of its records.

mod avro_options;
pub(crate) mod choice;
mod column_rule;
mod declared;
mod default_value;
pub(crate) mod envelope;
mod evolve;
mod history;
mod kept_type;
mod known;
mod layout;
pub(crate) mod lookup;
pub(crate) mod meaning;
pub(crate) mod metadata;
mod route;
mod types;

pub use self::choice::KeyHint;
pub use self::column_rule::{ColumnRule, TableRule};
pub use self::history::FieldHistory;
pub use self::known::{KnownSchema, KnownSchemas, SchemaVersion};
pub use self::layout::Layout;
pub use self::meaning::Meaning;
pub use crate::format::modes::{
    BinaryMode, DecimalMode, InvalidDates, MetadataKind, Modes, TimeMode,
};
pub use crate::names::Adjustment;
pub use crate::value::mask::Mask;
