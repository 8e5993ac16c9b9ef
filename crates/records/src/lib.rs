//! Turns row changes into Kafka records, and reads those records back.
//!
//! The crate does no I/O and reads no clock. A call that needs a topic or the schema registry fails
//! with a [`need::Need`], which the caller answers before it repeats the call.
//!
//! The work is done once for each table, and not once for each row. A table's
//! [`schema::Layout`] gives a template for each kind of record. The transforms reshape the
//! template, a schema version is chosen for it, and it is compiled into flat steps. An
//! [`encode::Plan`] then runs those steps for each row, straight into a [`buffer::RecordBuffer`].
//!
//! Each module imports only those before it in this list: `value`, `framing`, `topic`, `names`, `template`,
//! `need`, `error`, `buffer`, `transform`, `format`, `schema`, `encode`, `decode`.
//!
//! Internal to rowcast. Its API may change in any release.

pub mod buffer;
pub mod decode;
pub mod encode;
pub mod error;
pub mod format;
pub mod framing;
mod names;
pub mod need;
pub mod schema;
mod template;
pub mod topic;
pub mod transform;
mod value;
