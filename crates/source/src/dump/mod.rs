//! The binlog dump, on a connection of our own. The driver's stream copies each event twice,
//! checks no checksum and inflates payloads whole; this lends out the bytes as they arrived.

pub(crate) mod field_list;
mod handshake;
mod packets;
mod socket;

use std::time::{Duration, Instant};

use rowcast_decoder::{Body, Decoder, GtidSet, Reader};

use self::packets::{Packets, check};
use crate::{Endpoint, SourceError};

pub struct Dump {
    packets: Packets,
    server_uuid: String,
    read_timeout: Duration,
    /// When the reads began that have brought nothing. Time spent not reading does not count.
    silent_since: Option<Instant>,
}

impl Dump {
    /// Asks for every transaction that is not in `known`. A refusal arrives in place of an event.
    pub fn open(endpoint: &Endpoint, server_id: u32, known: &GtidSet) -> Result<Self, SourceError> {
        const COM_BINLOG_DUMP_GTID: u8 = 0x1e;
        const THROUGH_GTID: u16 = 4;
        let (mut packets, server_uuid) = connect(endpoint)?;
        let set = known.encode();
        let mut command = vec![COM_BINLOG_DUMP_GTID];
        command.extend(THROUGH_GTID.to_le_bytes());
        command.extend(server_id.to_le_bytes());
        // No file name, and the offset of a file's first event.
        command.extend(0u32.to_le_bytes());
        command.extend(4u64.to_le_bytes());
        command.extend((set.len() as u32).to_le_bytes());
        command.extend(set);
        packets.command(&command)?;
        Ok(Self { packets, server_uuid, read_timeout: endpoint.read_timeout, silent_since: None })
    }

    /// When the server with this UUID began a binlog file, in seconds since 1970. Only the file's
    /// format description says so, and no query shows it.
    pub fn file_created(
        endpoint: &Endpoint,
        file: &str,
        server_uuid: &str,
    ) -> Result<u32, SourceError> {
        const COM_BINLOG_DUMP: u8 = 0x12;
        const NON_BLOCKING: u16 = 1;
        let (mut packets, answering) = connect(endpoint)?;
        if answering != server_uuid {
            return Err(SourceError::Moved);
        }
        let mut command = vec![COM_BINLOG_DUMP];
        command.extend(4u32.to_le_bytes());
        command.extend(NON_BLOCKING.to_le_bytes());
        // The server id 0 evicts no replica.
        command.extend(0u32.to_le_bytes());
        command.extend(file.as_bytes());
        packets.command(&command)?;
        let (_rotate, format) = (packets.reply()?, packets.reply()?);
        let event = Decoder::new().decode(format.get(1..).unwrap_or_default())?;
        let is_format = matches!(event.body, Body::FormatDescription);
        is_format.then_some(event.header.timestamp).ok_or_else(SourceError::unexpected_reply)
    }

    pub fn server_uuid(&self) -> &str {
        &self.server_uuid
    }

    /// The next event, if all of it has been received. It never touches the network.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<&[u8]>, SourceError> {
        match self.packets.next_buffered()? {
            None => Ok(None),
            Some([0, event @ ..]) => Ok(Some(event)),
            Some(other) => {
                check(other)?;
                Err(SourceError::Unavailable("the server ended the binlog dump".into()))
            }
        }
    }

    /// Receives what has arrived, waiting up to `wait` if nothing has, and says if anything came.
    /// Call it only once `next_event` has run dry.
    pub fn receive(&mut self, wait: Duration) -> Result<bool, SourceError> {
        if self.packets.receive(wait)? {
            self.silent_since = None;
            return Ok(true);
        }
        if self.silent_since.get_or_insert_with(Instant::now).elapsed() > self.read_timeout {
            let silence = self.read_timeout;
            return Err(SourceError::Unavailable(format!(
                "the binlog dump was silent for {silence:?}"
            )));
        }
        Ok(false)
    }
}

/// A connection that is ready for a dump, and the UUID of its server.
fn connect(endpoint: &Endpoint) -> Result<(Packets, String), SourceError> {
    let mut packets = handshake::connect(endpoint).map_err(|it| it.during_login(endpoint))?;
    let period = endpoint.heartbeat_interval.as_nanos();
    // Naming any checksum tells the server that we read them; NONE keeps the first ROTATE,
    // which precedes the format description, free of one. The long write time-out lets us
    // stop reading while Kafka is slow.
    query(
        &mut packets,
        &format!(
            "SET @source_binlog_checksum = 'NONE', @master_binlog_checksum = 'NONE', \
             @source_heartbeat_period = {period}, @master_heartbeat_period = {period}, \
             SESSION net_write_timeout = 3600"
        ),
    )?;
    let server_uuid = query_text(&mut packets, "SELECT @@server_uuid LIMIT 1")?;
    Ok((packets, server_uuid))
}

fn query(packets: &mut Packets, sql: &str) -> Result<(), SourceError> {
    const COM_QUERY: u8 = 3;
    packets.command(&[&[COM_QUERY], sql.as_bytes()].concat())?;
    packets.reply().map(drop)
}

/// For a result of one column and one row.
fn query_text(packets: &mut Packets, sql: &str) -> Result<String, SourceError> {
    query(packets, sql)?;
    let (_column, _end_of_columns) = (packets.reply()?, packets.reply()?);
    let (row, _end_of_rows) = (packets.reply()?, packets.reply()?);
    Ok(String::from_utf8_lossy(Reader::new(&row).packed_bytes()?).into_owned())
}
