//! Follows a reader's place in the binlog, from event to event.

use crate::{Body, Event, LogPosition};

/// Internal to rowcast: where the last event that has a place in a file starts and ends.
///
/// Headers hold 32 bits of an offset, and one large transaction can take a file past that. So
/// the offset is counted on from event to event, for as long as that agrees with the headers.
/// MariaDB leaves some offsets out, so its dump must be asked for every event of the file.
#[derive(Default)]
pub struct LogCursor {
    file: String,
    start: u64,
    end: LogPosition,
}

#[allow(missing_docs)]
impl LogCursor {
    #[inline]
    pub fn advance(&mut self, event: &Event<'_>) {
        let (header, end) = (&event.header, self.end.offset());
        if let Body::Rotate { file, position } = event.body {
            file.clone_into(&mut self.file);
            (self.start, self.end) = (position, LogPosition::new(file, position));
        } else if (header.end_position == end.wrapping_add(header.size.into()) as u32
            || event.omits_its_position())
            && event.has_place()
        {
            self.skip(header.size as usize);
        } else if header.end_position != 0
            && header.end_position != end as u32
            && !event.is_repeated_from_file_start()
        {
            self.end = self.end.with_offset(header.end_position.into());
            self.start = header.end_position.saturating_sub(header.size).into();
        }
    }

    /// Moves past an event of this size that is not read.
    #[inline]
    pub fn skip(&mut self, size: usize) {
        self.start = self.end.offset();
        self.end = self.end.with_offset(self.start.wrapping_add(size as u64));
    }

    /// The name is empty until a rotation has given one.
    #[inline]
    pub fn file(&self) -> &str {
        &self.file
    }

    #[inline]
    pub fn start(&self) -> LogPosition {
        self.end.with_offset(self.start)
    }

    #[inline]
    pub fn end(&self) -> LogPosition {
        self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(event_type: u8, size: u32, end_position: u32) -> Vec<u8> {
        let mut bytes = vec![0; 19];
        bytes[4] = event_type;
        bytes[9..13].copy_from_slice(&size.to_le_bytes());
        bytes[13..17].copy_from_slice(&end_position.to_le_bytes());
        bytes
    }

    #[test]
    fn offsets_are_counted_past_4_gib() {
        const GIB: u32 = 1 << 30;
        let (xid, heartbeat, format) = (16, 27, 15);
        let mut cursor = LogCursor::default();
        for (event_type, size, end_position, expected) in [
            (xid, GIB, GIB, u64::from(GIB)),
            (xid, 2 * GIB, 3 * GIB, 3 << 30),
            (xid, GIB, 0, 4 << 30),
            (xid, 30, 30, (4 << 30) + 30),
            (heartbeat, 40, 30, (4 << 30) + 30),
            (format, 122, 0, (4 << 30) + 30),
            (format, 122, 126, 126),
            (heartbeat, 40, 900, 900),
        ] {
            cursor.advance(&Event::parse(&event(event_type, size, end_position)).unwrap());
            assert_eq!(cursor.end().offset(), expected);
        }
    }
}
