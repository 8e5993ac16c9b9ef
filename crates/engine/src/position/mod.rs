//! The stream's place in the binlog, and every check of that place against a server.
//!
//! The rest of the engine treats a position as opaque. Only this module and the dump in
//! [`binlog`](crate::binlog) tell a transaction with a GTID from one that is known by its place.

mod change_place;
mod domain_search;
mod domains;
mod failover;
mod gtid_mode;
mod history;
mod holds;
mod owed_cascades;
mod place;
mod resume;
mod server_check;
mod stream_position;

pub(crate) use change_place::ChangePlace;
pub use domains::Domains;
pub use history::History;
pub(crate) use holds::Holds;
pub(crate) use owed_cascades::{OwedCascade, OwedCascades, Resume};
pub use place::Preceding;
pub use resume::check_position;
pub(crate) use resume::{check_logged, oldest_position, present_position, resume};
pub(crate) use server_check::{Divergence, ServerCheck};
pub use stream_position::Position;
pub(crate) use stream_position::{GtidsOnly, OlderXa};
