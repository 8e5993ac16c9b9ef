//! The engine's side of its requests, and the other things that the driver provides: the time, the
//! wish to stop, and temporary files.

mod connection;
mod handle;
mod task;

pub use connection::Connection;
pub use handle::{Io, TempFiles, Time};
pub use task::Task;
