//! The commands other than `worker`.

pub mod check;
pub mod offsets;
pub mod request;
mod rows;
pub mod run;
pub mod schema;
pub mod status;
pub mod tail;
pub mod verify;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use rowcast_sink::{Cluster, Isolation, Reader};

use crate::config::Config;
use crate::failure::Failure;
use crate::printable;

fn connect_kafka(config: &Config) -> Result<(Cluster, Reader), Failure> {
    let reader = Reader::new(&config.kafka, Isolation::Committed)?;
    Ok((Cluster::connect(&config.kafka)?, reader))
}

/// Ends the text with a line break. Control characters are escaped, but line breaks are kept, so a
/// name that is not within JSON must have gone through `printable::line`.
pub fn print(text: impl Display) -> Result<(), Failure> {
    write_out((printable::lines(text) + "\n").as_bytes())
}

pub fn write_out(bytes: &[u8]) -> Result<(), Failure> {
    io::stdout().write_all(bytes).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::Stopped,
        _ => Failure::refused(format!("cannot write the output: {error}")),
    })
}
