//! What a server sends a replica: the binlog's events, less the transactions that it knows.

use std::borrow::Cow;

use rowcast_decoder::GtidSet;
use rowcast_engine::mysql::FIRST_OFFSET;
use rowcast_engine::request::DumpStart;

use super::binlog::Binlog;
use super::events::Event;

pub struct Dump {
    /// `None` for a dump that was started at a place.
    known: Option<GtidSet>,
    file: usize,
    /// The index in that file of the next event.
    next: usize,
    /// Whether the file was announced by the rotation that a dump makes up.
    is_announced: bool,
    /// Whether the dump starts after the file's format description, and has yet to send that.
    owes_format: bool,
    /// Whether the last format description that was sent says that checksums follow.
    has_checksums: bool,
    /// Whether events were skipped since the last that was sent.
    has_skipped: bool,
}

impl Dump {
    /// A dump by GTIDs starts in the last file before which the replica lacks nothing.
    pub fn open(binlog: &Binlog, start: DumpStart) -> Self {
        let (file, next, known) = match start {
            DumpStart::After(known) => {
                let file = binlog.files.iter().rposition(|file| known.contains_all(&file.previous));
                (file.expect("nothing is purged"), 0, Some(known))
            }
            DumpStart::At { file, offset } => {
                let file =
                    binlog.files.iter().position(|it| it.name == file).expect("the file exists");
                let ends = binlog.files[file].events.iter().map(|event| event.range.end as u64);
                let next =
                    [FIRST_OFFSET].into_iter().chain(ends).position(|it| it == u64::from(offset));
                (file, next.expect("an event starts there"), None)
            }
        };
        Self {
            known,
            file,
            next,
            is_announced: false,
            owes_format: next > 0,
            has_checksums: false,
            has_skipped: false,
        }
    }

    pub fn is_by_gtids(&self) -> bool {
        self.known.is_some()
    }

    /// `None` at the binlog's end.
    pub fn next_event<'a>(&mut self, binlog: &'a Binlog) -> Option<Cow<'a, [u8]>> {
        loop {
            let file = &binlog.files[self.file];
            if !std::mem::replace(&mut self.is_announced, true) {
                let offset = self
                    .next
                    .checked_sub(1)
                    .map_or(FIRST_OFFSET, |it| file.events[it].range.end as u64);
                return Some(
                    Event::rotate(&file.name, offset).artificial(0, self.has_checksums).into(),
                );
            }
            if std::mem::take(&mut self.owes_format) {
                self.has_checksums = true;
                return Some(Event::format_description().out_of_place(file.created).into());
            }
            let Some(event) = file.events.get(self.next) else {
                if self.file + 1 == binlog.files.len() {
                    return None;
                }
                (self.file, self.next) = (self.file + 1, 0);
                (self.is_announced, self.has_skipped) = (false, false);
                continue;
            };
            if event
                .gtid
                .zip(self.known.as_ref())
                .is_some_and(|(gtid, known)| known.contains(&gtid))
            {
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
