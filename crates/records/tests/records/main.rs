//! Tests of the crate through its public API, with a registry that is a list in memory.

#![cfg(test)]

mod fixture;
mod needs;
mod schema_choice;
