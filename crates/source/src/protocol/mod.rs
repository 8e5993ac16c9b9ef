//! Our own client of MySQL's protocol, for what the driver does badly or not at all: the binlog
//! dump, and `COM_FIELD_LIST`.

pub(crate) mod field_list;
pub(crate) mod handshake;
pub(crate) mod packets;
pub(crate) mod socket;
