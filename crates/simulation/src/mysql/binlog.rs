//! A server's binlog files, either written by the model or recorded from a real server.

use std::ops::Range;

use rowcast_decoder::{Body, DecodeError, Decoder, Gtid, GtidSet, split_file};
use rowcast_engine::mysql::{FIRST_OFFSET, LogPosition};

use super::events::Event;

const SIGNATURE: &[u8] = b"\xfebin";

#[derive(Default)]
pub struct Binlog {
    pub files: Vec<BinlogFile>,
    /// Every transaction of every file.
    pub logged: GtidSet,
}

pub struct BinlogFile {
    pub name: String,
    /// In seconds since 1970.
    pub created: u32,
    /// The transactions of the earlier files.
    pub previous: GtidSet,
    pub has_checksums: bool,
    pub bytes: Vec<u8>,
    pub events: Vec<LoggedEvent>,
}

#[derive(Clone)]
pub struct LoggedEvent {
    /// The GTID of the transaction that the event is a part of.
    pub gtid: Option<Gtid>,
    /// Where the file has the event.
    pub range: Range<usize>,
}

impl Binlog {
    /// Ends the open file, if there is one, and begins the next.
    pub fn rotate(&mut self, seconds: u32) {
        let name = self.next_name();
        if !self.files.is_empty() {
            self.append(None, &[Event::rotate(&name, FIRST_OFFSET)], seconds);
        }
        self.files.push(BinlogFile {
            name,
            created: seconds,
            previous: self.logged.clone(),
            has_checksums: true,
            bytes: SIGNATURE.into(),
            events: Vec::new(),
        });
        self.append(None, &[Event::format_description()], seconds);
    }

    /// Appends a whole transaction, or events that belong to none.
    pub fn append(&mut self, gtid: Option<Gtid>, events: &[Event], seconds: u32) {
        let file = self.files.last_mut().expect("a file is open");
        for event in events {
            let start = file.bytes.len();
            event.append_to(&mut file.bytes, seconds);
            file.events.push(LoggedEvent { gtid, range: start..file.bytes.len() });
        }
        gtid.iter().for_each(|gtid| self.logged.insert(gtid));
    }

    /// Adds a file that a real server wrote.
    pub fn add_recorded(&mut self, name: &str, bytes: &[u8]) -> Result<(), DecodeError> {
        let mut file = BinlogFile {
            name: name.into(),
            created: 0,
            previous: self.logged.clone(),
            has_checksums: false,
            bytes: bytes.into(),
            events: Vec::new(),
        };
        let (mut decoder, mut gtid, mut start) = (Decoder::new(), None, SIGNATURE.len());
        for event_bytes in split_file(bytes)? {
            let event_bytes = event_bytes?;
            let event = decoder.decode(event_bytes)?;
            match event.body {
                Body::FormatDescription => {
                    file.created = event.header.timestamp;
                    file.has_checksums = event.bytes.last() == Some(&1);
                }
                Body::Gtid(named) => {
                    gtid = Some(named.gtid);
                    self.logged.insert(&named.gtid);
                }
                Body::Rotate { .. } | Body::AnonymousGtid => gtid = None,
                _ => {}
            }
            file.events.push(LoggedEvent { gtid, range: start..start + event_bytes.len() });
            start += event_bytes.len();
        }
        self.files.push(file);
        Ok(())
    }

    /// The binlog as it was before its first transaction.
    pub fn beginning(&self) -> Self {
        let first = &self.files[0];
        let events =
            Vec::from_iter(first.events.iter().take_while(|it| it.gtid.is_none()).cloned());
        let end = events.last().map_or(SIGNATURE.len(), |event| event.range.end);
        let file = BinlogFile {
            name: first.name.clone(),
            previous: GtidSet::new(),
            bytes: first.bytes[..end].into(),
            events,
            ..*first
        };
        Self { files: vec![file], logged: GtidSet::new() }
    }

    pub fn end(&self) -> LogPosition {
        let file = self.files.last().expect("a file is open");
        LogPosition::new(&file.name, file.bytes.len() as u64)
    }

    fn next_name(&self) -> String {
        format!("binlog.{:06}", self.files.len() + 1)
    }
}
