//! Decodes the bytes of a binlog into events. It reads MySQL 5.7 and later, and MariaDB 10.5 and later.
//!
//! The crate does no I/O and borrows from its input. Give a [`Decoder`] one whole event at a time,
//! in the order of the log. It checks the CRC32 before it reads anything else, and damaged bytes
//! give a [`DecodeError`], never a panic. Row images stay bytes: `rowcast-casting` types them.
//!
//! ```
//! use rowcast_decoder::{Body, Decoder, DecodeError, split_file};
//!
//! let file = include_bytes!("../fixtures/orders.binlog");
//! let mut decoder = Decoder::new();
//! let mut tables = Vec::new();
//! for bytes in split_file(file)? {
//!     if let Body::TableMap(map) = decoder.decode(bytes?)?.body {
//!         tables.push(map.names()?.1);
//!     }
//! }
//! assert_eq!(tables, ["orders"; 3]);
//! # Ok::<(), DecodeError>(())
//! ```
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod domain_gtid;
mod error;
mod event;
mod file;
mod flavor;
mod gtid;
mod gtid_event;
mod gtid_set;
mod header;
mod inflater;
mod log_cursor;
mod log_position;
mod mariadb;
mod payload;
mod query;
mod ranges;
mod reader;
mod rows;
mod table_map;
mod zlib;

pub use domain_gtid::{DomainGtid, DomainPosition, InvalidDomainGtid};
pub use error::DecodeError;
pub use event::{Body, Decoder, Event};
pub use file::split_file;
pub use flavor::Flavor;
pub use gtid::{Gtid, GtidSource, InvalidGtid};
pub use gtid_event::GtidEvent;
pub use gtid_set::GtidSet;
pub use header::{Header, MAX_EVENT_SIZE};
pub use inflater::{Inflater, PayloadEvents};
#[doc(hidden)]
pub use log_cursor::LogCursor;
pub use log_position::{InvalidPosition, LogPosition, TransactionId};
pub use payload::Payload;
pub use query::{Query, Session};
#[doc(hidden)]
pub use ranges::Ranges;
#[doc(hidden)]
pub use reader::Reader;
pub use rows::{RowsEvent, RowsKind};
pub use table_map::{Collations, OptionalMetadata, TableMap, TableMapEvent};
#[doc(hidden)]
pub use zlib::inflate_zlib;
