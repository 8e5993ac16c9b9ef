//! Writing records, in each converter's format.

pub(crate) mod avro;
mod compile;
mod form;
mod java;
mod json;
mod mask;
mod notices;
mod plan;
mod program;
mod scribe;
mod stage;
mod stamp;
mod writer;

pub(crate) use form::{Form, Unit};
pub(crate) use mask::Cut;
pub use mask::Mask;
pub use notices::Notices;
pub use plan::{Desk, Plan, Schema};
pub use scribe::Outlets;
pub(crate) use stage::{Record, Scratch};
pub use stage::{Stage, Staged};
pub(crate) use stamp::Fact;
pub use stamp::{Item, Notice, Order, Stamp};
