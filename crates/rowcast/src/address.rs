//! A server's address, as a person gives it on the command line.

use std::str::FromStr;

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

#[derive(Debug, thiserror::Error)]
#[error("not in the form HOST:PORT")]
pub struct InvalidAddress;

impl FromStr for Address {
    type Err = InvalidAddress;

    fn from_str(text: &str) -> Result<Self, InvalidAddress> {
        let (host, port) = text
            .trim()
            .rsplit_once(':')
            .filter(|(host, _)| !host.is_empty())
            .ok_or(InvalidAddress)?;
        let host = host.trim_start_matches('[').trim_end_matches(']').into();
        Ok(Self { host, port: port.parse().map_err(|_| InvalidAddress)? })
    }
}
