//! Our own client of MySQL's protocol.
//!
//! The drivers that exist allocate for each row and each value, copy each binlog event twice, and
//! give their password to any server that sends a key for it.

pub(crate) mod binary_row;
pub(crate) mod connection;
pub(crate) mod field_list;
pub(crate) mod handshake;
pub(crate) mod packets;
pub(crate) mod socket;
