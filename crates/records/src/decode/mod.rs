//! Reads records back, whichever converter wrote them.

mod avro;
mod compare;
mod digest;
mod dry_run;
mod entry;
mod extract;
mod json;
mod place;
mod provenance;
mod readable;
mod row_format;

pub use self::compare::Verdict;
pub use self::digest::{Digester, Digests};
pub use self::dry_run::DryRun;
pub use self::entry::Entry;
pub use self::extract::{Extracted, RowExtractor};
pub use self::provenance::{Provenance, Writers};
pub use self::readable::Readable;
pub use self::row_format::RowFormat;
pub use crate::encode::stale_key::StaleKey;
pub use crate::value::key_value::KeyValue;
pub use crate::value::members::Members;
