//! Writes a command's result to standard output.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use rowcast_engine::failure::Failure;
use rowcast_engine::printable;

/// Prints the text and a line break. Control characters are escaped, except for line breaks. So a
/// name that is not inside JSON must first go through `printable::line`.
pub fn print(text: impl Display) -> Result<(), Failure> {
    write_bytes((printable::lines(text) + "\n").as_bytes())
}

/// Fails with [`Failure::Stopped`] if the reader, such as `head`, has closed the pipe.
pub fn write_bytes(bytes: &[u8]) -> Result<(), Failure> {
    io::stdout().write_all(bytes).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::Stopped,
        _ => Failure::refused(format!("cannot write the output: {error}")),
    })
}
