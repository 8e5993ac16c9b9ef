//! Reads records back, whichever converter wrote them.

mod avro;
mod compare;
mod digest;
mod dry_run;
mod entry;
mod json;
mod place;
mod provenance;
mod readable;

pub use self::compare::Verdict;
pub use self::digest::{Digester, Digests};
pub use self::dry_run::DryRun;
pub use self::entry::Entry;
pub use self::provenance::Provenance;
pub use self::readable::Readable;
pub use crate::encode::stale_key::StaleKey;
pub use crate::value::members::Members;
