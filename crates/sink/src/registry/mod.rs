//! A client of a schema registry, under Confluent's API or Apicurio's, which answers the requests of `rowcast_records`.

mod api;
mod apicurio;
mod cache;
mod client;
mod confluent;
mod node;
mod pace;
mod references;
mod transport;

pub use client::{Registry, resolve};
pub use transport::RegistryLogin;
