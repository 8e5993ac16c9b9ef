//! The commands other than `worker`.

pub mod check;
pub mod offsets;
pub mod request;
mod rows;
pub mod run;
mod samples;
pub mod schema;
pub mod status;
pub mod tail;
pub mod verify;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use rowcast_sink::{Cluster, Isolation, Reader};

use crate::config::Config;
use crate::failure::Failure;

fn connect_kafka(config: &Config) -> Result<(Cluster, Reader), Failure> {
    let reader = Reader::new(&config.kafka, Isolation::Committed)?;
    Ok((Cluster::connect(&config.kafka)?, reader))
}

/// One line to standard output.
pub fn print(line: impl Display) -> Result<(), Failure> {
    io::stdout().write_all(format!("{line}\n").as_bytes()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::Stopped,
        _ => Failure::refused(format!("cannot write the output: {error}")),
    })
}
