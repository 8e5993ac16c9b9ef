//! Writing row changes as Avro records, and reading them back.

mod avro;
mod digest;
mod form;
mod plan;
mod readable;
mod stage;
mod stamp;

pub use digest::{Digester, Digests, Entry};
pub(crate) use form::{Form, Unit};
pub use plan::Plan;
pub use readable::Readable;
pub use stage::Stage;
pub(crate) use stage::{Record, Scratch};
pub use stamp::Stamp;
