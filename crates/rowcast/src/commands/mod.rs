//! One module for each command, and two that the commands share: [`output`] and [`rows`].

pub mod actions;
pub mod check;
mod confirm;
mod describer;
pub mod init;
pub mod inspect;
pub mod offsets;
pub mod output;
mod rows;
pub mod run;
pub mod schema;
pub mod status;
pub mod tail;
pub mod verify;
