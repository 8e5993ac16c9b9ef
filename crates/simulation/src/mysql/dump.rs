//! What a server sends a replica: the binlog's events, less the transactions that it knows.

use std::borrow::Cow;

use rowcast_decoder::GtidSet;

use super::binlog::Binlog;
use super::events::Event;

pub struct Dump {
    known: GtidSet,
    file: usize,
    /// The index in that file of the next event.
    next: usize,
    /// Whether the file was announced by the rotation that a dump makes up.
    is_announced: bool,
    /// Whether the last format description that was sent says that checksums follow.
    has_checksums: bool,
    /// Whether events were skipped since the last that was sent.
    has_skipped: bool,
}

impl Dump {
    /// It starts in the last file before which the replica lacks nothing.
    pub fn open(binlog: &Binlog, known: GtidSet) -> Self {
        let file = binlog.files.iter().rposition(|file| known.contains_all(&file.previous));
        let file = file.expect("nothing is purged");
        Self { known, file, next: 0, is_announced: false, has_checksums: false, has_skipped: false }
    }

    /// `None` at the binlog's end.
    pub fn next_event<'a>(&mut self, binlog: &'a Binlog) -> Option<Cow<'a, [u8]>> {
        loop {
            let file = &binlog.files[self.file];
            if !std::mem::replace(&mut self.is_announced, true) {
                return Some(Event::rotate(&file.name).artificial(0, self.has_checksums).into());
            }
            let Some(event) = file.events.get(self.next) else {
                if self.file + 1 == binlog.files.len() {
                    return None;
                }
                (self.file, self.next) = (self.file + 1, 0);
                (self.is_announced, self.has_skipped) = (false, false);
                continue;
            };
            if event.gtid.is_some_and(|gtid| self.known.contains(&gtid)) {
                (self.next, self.has_skipped) = (self.next + 1, true);
            } else if self.has_skipped {
                return Some(self.heartbeat(binlog).into());
            } else {
                (self.next, self.has_checksums) = (self.next + 1, file.has_checksums);
                return Some(file.bytes[event.range.clone()].into());
            }
        }
    }

    /// Says how far the dump has come. Call it only once `next_event` has returned `None`.
    pub fn heartbeat(&mut self, binlog: &Binlog) -> Vec<u8> {
        let file = &binlog.files[self.file];
        self.has_skipped = false;
        let position = file.events[self.next - 1].range.end as u32;
        Event::heartbeat(&file.name).artificial(position, self.has_checksums)
    }
}
