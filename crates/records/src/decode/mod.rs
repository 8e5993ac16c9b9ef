//! Reading records back, whichever converter wrote them.

mod avro;
mod compare;
mod digest;
mod json;
mod place;
mod readable;
mod rehearsal;

pub use compare::Verdict;
pub use digest::{Digester, Digests, Entry, Stale};
pub use json::Members;
pub(crate) use place::replace_row;
pub use readable::Readable;
pub use rehearsal::Rehearsal;

use crate::SinkError;

fn foreign() -> SinkError {
    SinkError::Refused(
        "the topic holds a record that the connector's converter did not write".into(),
    )
}
