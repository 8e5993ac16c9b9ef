//! Queries of the catalogue, which is `information_schema` and the `SHOW` statements. The catalogue
//! describes the present, which the stream may not have reached yet.

mod access;
mod columns;
mod definitions;
mod describe;
mod foreign_keys;
pub(crate) mod kept_description;
mod stored_programs;
mod tables;
