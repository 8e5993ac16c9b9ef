//! Tests of the crate through its public API, with a registry that is a list in memory.

#![cfg(test)]

mod evolution;
mod fixture;
mod needs;
mod provenance;
mod schema_choice;
