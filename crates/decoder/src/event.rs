//! An event's frame: the common header, the checksum, and the choice of a body by type code.

use crate::header::{HEADER_SIZE, Header};
use crate::reader::{Reader, identifier};
use crate::{
    DecodeError, DomainGtid, Flavor, GtidEvent, Payload, Query, RowsEvent, RowsKind, TableMapEvent,
    mariadb,
};

const STOP: u8 = 3;
const ROTATE: u8 = 4;
const FORMAT_DESCRIPTION: u8 = 15;
const HEARTBEAT: u8 = 27;
const ROWS_QUERY: u8 = 29;
const HEARTBEAT_V2: u8 = 41;
/// Set in a file's format description while the file is open, after its checksum was computed.
const FLAG_IN_USE: u16 = 0x01;
const FLAG_IGNORABLE: u16 = 0x80;

/// One checked event.
#[non_exhaustive]
pub struct Event<'a> {
    /// The common header.
    pub header: Header,
    /// What the event says.
    pub body: Body<'a>,
    /// The header and the body, without the checksum. [`Event::parse_as`] reads them again.
    pub bytes: &'a [u8],
    /// The kind of server that wrote it.
    pub flavor: Flavor,
}

/// What an event says. It has no `Debug`, since most bodies hold users' data.
#[non_exhaustive]
pub enum Body<'a> {
    /// Starts a file. Table ids from before it mean nothing after it.
    FormatDescription,
    /// The events that follow come from `file`, starting at `position`.
    Rotate {
        /// The next file's name.
        file: &'a str,
        /// The offset in it.
        position: u64,
    },
    /// The server has sent, or skipped, everything up to the header's `end_position`.
    Heartbeat,
    /// Starts a transaction.
    Gtid(GtidEvent),
    /// Starts a transaction that has none of MySQL's GTIDs, as is so of all of MariaDB's.
    /// [`Event::transaction_start`] reads it.
    AnonymousGtid,
    /// A statement, as text: DDL, transaction control, or DML in statement format.
    Query(Query<'a>),
    /// Binds a table id to a definition.
    TableMap(TableMapEvent<'a>),
    /// Row images of one table.
    Rows(RowsEvent<'a>),
    /// Commits the transaction.
    Xid,
    /// Ends the first phase of an XA transaction.
    XaPrepare {
        /// Whether this is also its commit (`XA COMMIT ... ONE PHASE`).
        one_phase: bool,
    },
    /// Compressed events: a whole transaction's from MySQL, or a single one from MariaDB.
    Payload(Payload<'a>),
    /// The server changed data that it could not log.
    Incident,
    /// An event that changes no row by itself.
    Other,
}

impl<'a> Event<'a> {
    /// Reads an event of MySQL 8.0 or later that has no checksum, or whose checksum was verified and
    /// cut off.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        Self::parse_as(bytes, Flavor::Mysql)
    }

    /// Like [`parse`](Self::parse), for an event of any kind of server.
    #[inline]
    pub fn parse_as(bytes: &'a [u8], flavor: Flavor) -> Result<Self, DecodeError> {
        let header = Header::parse(bytes)?;
        let mut reader = Reader::new(bytes);
        reader.take(HEADER_SIZE)?;
        let rows = |kind, has_extra| RowsEvent::parse(reader, kind, has_extra).map(Body::Rows);
        let body = match header.event_type {
            2 => Body::Query(Query::parse(reader, 0, flavor)?),
            ROTATE => Body::Rotate { position: reader.u64()?, file: identifier(reader.rest())? },
            FORMAT_DESCRIPTION => Body::FormatDescription,
            16 => Body::Xid,
            // EXECUTE_LOAD_QUERY, a LOAD DATA in statement format, has a longer fixed part.
            18 => Body::Query(Query::parse(reader, 13, flavor)?),
            19 => Body::TableMap(TableMapEvent::parse(reader, flavor)?),
            23 => rows(RowsKind::Insert, false)?,
            24 => rows(RowsKind::Update, false)?,
            25 => rows(RowsKind::Delete, false)?,
            26 => Body::Incident,
            HEARTBEAT | HEARTBEAT_V2 => Body::Heartbeat,
            30 => rows(RowsKind::Insert, true)?,
            31 => rows(RowsKind::Update, true)?,
            32 => rows(RowsKind::Delete, true)?,
            33 => Body::Gtid(GtidEvent::parse(reader)?),
            34 => Body::AnonymousGtid,
            38 => Body::XaPrepare { one_phase: reader.u8()? != 0 },
            39 => rows(RowsKind::PartialUpdate, true)?,
            40 => Body::Payload(Payload::parse(reader)?),
            42 => Body::Gtid(GtidEvent::parse_tagged(reader)?),
            // The numbers are a statement's context (INTVAR, file blocks, RAND, USER_VAR), IGNORABLE,
            // PREVIOUS_GTIDS, and Group Replication's TRANSACTION_CONTEXT and VIEW_CHANGE.
            STOP | ROWS_QUERY | 5 | 9 | 11 | 13 | 14 | 17 | 28 | 35..=37 => Body::Other,
            code if flavor == Flavor::MariaDb
                && let Some(kind) = mariadb::Kind::of(code)? =>
            {
                match kind {
                    mariadb::Kind::Gtid => Body::AnonymousGtid,
                    mariadb::Kind::Note => Body::Other,
                    mariadb::Kind::Compressed { plain_type } => {
                        Body::Payload(Payload::of_one_event(bytes, plain_type)?)
                    }
                }
            }
            _ if header.flags & FLAG_IGNORABLE != 0 => Body::Other,
            unknown => return Err(DecodeError::UnknownEvent(unknown)),
        };
        Ok(Self { header, body, bytes, flavor })
    }

    /// What the event says of the transaction that it starts, with a GTID or without. `None` for
    /// any other event.
    #[inline]
    pub fn transaction_start(&self) -> Result<Option<GtidEvent>, DecodeError> {
        match self.body {
            Body::Gtid(named) => Ok(Some(named)),
            Body::AnonymousGtid if self.header.event_type == mariadb::GTID => {
                mariadb::transaction_start(&self.header, self.after_header()).map(Some)
            }
            Body::AnonymousGtid => GtidEvent::parse_anonymous(self.after_header()).map(Some),
            _ => Ok(None),
        }
    }

    /// Internal to rowcast: MariaDB's GTID of the transaction that the event starts, even if a filter
    /// has emptied its body.
    #[doc(hidden)]
    #[inline]
    pub fn domain_gtid(&self) -> Option<DomainGtid> {
        (self.header.event_type == mariadb::GTID).then(|| {
            mariadb::transaction_start(&self.header, self.after_header()).ok()?.domain_gtid
        })?
    }

    /// The SQL that changed the rows which follow, if the event is there to show it.
    #[inline]
    pub fn rows_query(&self) -> Option<&'a [u8]> {
        match self.header.event_type {
            // A length comes first, which is of no use since it has only one byte.
            ROWS_QUERY => self.after_header().rest().get(1..),
            mariadb::ANNOTATE_ROWS => Some(self.after_header().rest()),
            _ => None,
        }
    }

    /// Internal to rowcast: whether no transaction is open right before an event of this type.
    #[doc(hidden)]
    pub fn follows_whole_transactions(event_type: u8) -> bool {
        use mariadb::{BINLOG_CHECKPOINT, GTID, GTID_LIST};
        matches!(event_type, STOP | ROTATE | 33 | 34 | 42 | GTID | GTID_LIST | BINLOG_CHECKPOINT)
    }

    /// From 11.4, MariaDB gives no end position to the events inside a transaction.
    #[inline]
    pub(crate) fn omits_its_position(&self) -> bool {
        self.header.end_position == 0
            && self.flavor == Flavor::MariaDb
            && self.header.flags & mariadb::FLAG_ARTIFICIAL == 0
            && !self.is_repeated_from_file_start()
    }

    /// A dump sends this event after the format description, wherever in the file it starts.
    #[inline]
    pub(crate) fn is_repeated_from_file_start(&self) -> bool {
        self.header.event_type == mariadb::START_ENCRYPTION
    }

    #[inline]
    fn after_header(&self) -> Reader<'a> {
        Reader::new(self.bytes.get(HEADER_SIZE..).unwrap_or_default())
    }

    /// Whether the event comes next in its file. A dump also sends heartbeats, and it sends the
    /// format description wherever in the file it starts.
    #[inline]
    pub(crate) fn has_place(&self) -> bool {
        !matches!(self.body, Body::Heartbeat | Body::FormatDescription)
    }
}

/// Checks and reads a log's events. Each format description tells it what kind of server wrote them,
/// and whether checksums follow.
#[derive(Debug, Default)]
pub struct Decoder {
    /// Cloned for each event: making one detects the CPU's features.
    crc: Option<crc32fast::Hasher>,
    /// Until a format description is read, a checksum could be taken for the end of an event.
    described: bool,
    flavor: Flavor,
}

impl Decoder {
    /// A decoder for the start of a file, or of a dump whose first `ROTATE` has no checksum.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads `bytes`, which must be exactly one event.
    #[inline]
    pub fn decode<'a>(&mut self, bytes: &'a [u8]) -> Result<Event<'a>, DecodeError> {
        let covered = match (bytes.get(4), &self.crc) {
            (Some(&FORMAT_DESCRIPTION), _) => self.adopt_format(bytes)?,
            (Some(&(ROTATE | HEARTBEAT | HEARTBEAT_V2)) | None, None) => bytes,
            (_, None) if self.described => bytes,
            (_, None) => return Err(DecodeError::Invalid("place before the format description")),
            _ if bytes.len() < HEADER_SIZE => return Err(DecodeError::Truncated),
            (_, Some(fresh)) => {
                let (covered, stored) = bytes.split_last_chunk().ok_or(DecodeError::Truncated)?;
                let mut crc = fresh.clone();
                crc.update(covered);
                if crc.finalize() != u32::from_le_bytes(*stored) {
                    return Err(DecodeError::BadChecksum);
                }
                covered
            }
        };
        let event = Event::parse_as(covered, self.flavor)?;
        if event.header.size as usize != bytes.len() {
            return Err(DecodeError::Invalid("length"));
        }
        Ok(event)
    }

    /// A format description always ends in the algorithm's code and room for a checksum.
    #[cold]
    fn adopt_format<'a>(&mut self, bytes: &'a [u8]) -> Result<&'a [u8], DecodeError> {
        const NONE: u8 = 0;
        const CRC32: u8 = 1;
        let (covered, stored) = bytes.split_last_chunk().ok_or(DecodeError::Truncated)?;
        let mut reader = Reader::new(covered);
        let before_flags = reader.take(HEADER_SIZE - 2)?;
        let flags = reader.u16()? & !FLAG_IN_USE;
        let (&algorithm, body) = reader.rest().split_last().ok_or(DecodeError::Truncated)?;
        let mut crc = crc32fast::Hasher::new();
        for part in [before_flags, &flags.to_le_bytes(), body, &[CRC32]] {
            crc.update(part);
        }
        // With checksums off, a dump alters this event and leaves its checksum stale. But one that
        // fits the code of CRC32 shows that the code itself was damaged.
        let checksummed = crc.finalize() == u32::from_le_bytes(*stored);
        if algorithm != if checksummed { CRC32 } else { NONE } {
            return Err(DecodeError::BadChecksum);
        }
        let version = reader.u16()?;
        let (server_version, _created) = (reader.take(50)?, reader.u32()?);
        if version != 4 || usize::from(reader.u8()?) != HEADER_SIZE {
            return Err(DecodeError::Invalid("format description"));
        }
        // What is left is a length for each type of event, and the algorithm's code.
        self.flavor = Flavor::of_format(server_version, reader.rest().len().saturating_sub(1));
        self.crc = checksummed.then(crc32fast::Hasher::new);
        self.described = true;
        Ok(covered)
    }
}
