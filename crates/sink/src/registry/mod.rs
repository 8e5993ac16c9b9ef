//! A client of Confluent's schema registry API, which answers the requests of `rowcast_records`.

mod cache;
mod client;
mod node;
mod pace;
mod references;
mod transport;

pub use client::{Registry, resolve};
pub use transport::RegistryLogin;
