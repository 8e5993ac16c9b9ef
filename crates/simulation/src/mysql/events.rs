//! The bytes of binlog events, as MySQL 8.4 writes them.

use super::table::{Change, ColumnKind, DATABASE, KeyKind, Row, TEXT_BYTES, Table, Value};

pub const ANONYMOUS_GTID: u8 = 34;
const SERVER_ID: u32 = 1;
const HEADER_BYTES: usize = 19;
const CHECKSUM_BYTES: usize = 4;
const UTF8MB4_GENERAL_CI: u8 = 45;

/// An event's type code and body. It gets a header and a checksum when it is given a place.
pub struct Event {
    code: u8,
    body: Vec<u8>,
}

impl Event {
    pub fn format_description() -> Self {
        const CRC32: u8 = 1;
        let mut body = vec![4, 0];
        body.extend(b"8.4.2");
        // The rest of the server's version, and the time of its start.
        body.resize(2 + 50 + 4, 0);
        body.push(HEADER_BYTES as u8);
        // Each type's fixed length, which the decoder does not need.
        body.extend([0; 41]);
        body.push(CRC32);
        Self { code: 15, body }
    }

    pub fn rotate(next_file: &str, offset: u64) -> Self {
        Self { code: 4, body: [&offset.to_le_bytes(), next_file.as_bytes()].concat() }
    }

    pub fn heartbeat(file: &str) -> Self {
        Self { code: 27, body: file.into() }
    }

    pub fn gtid(uuid: [u8; 16], number: u64, commit_micros: u64) -> Self {
        let mut body = vec![0];
        body.extend(uuid);
        body.extend(number.to_le_bytes());
        // The logical clock, which only a replica's applier reads.
        body.push(2);
        body.extend((number - 1).to_le_bytes());
        body.extend(number.to_le_bytes());
        body.extend(&commit_micros.to_le_bytes()[..7]);
        Self { code: 33, body }
    }

    pub fn anonymous_gtid(number: u64, commit_micros: u64) -> Self {
        let mut body = Self::gtid([0; 16], number, commit_micros).body;
        body[17..25].fill(0);
        Self { code: ANONYMOUS_GTID, body }
    }

    pub fn query(text: &str) -> Self {
        const THREAD_ID: u32 = 9;
        const STRICT_TRANS_TABLES: u64 = 1 << 21;
        let mut status = vec![1];
        status.extend(STRICT_TRANS_TABLES.to_le_bytes());
        status.push(4);
        status.extend([UTF8MB4_GENERAL_CI, 0].repeat(3));
        status.extend([12, 1]);
        status.extend(DATABASE.bytes().chain([0]));

        let mut body = THREAD_ID.to_le_bytes().to_vec();
        // The seconds that it took, the length of the database's name, and its error code.
        body.extend([0, 0, 0, 0, DATABASE.len() as u8, 0, 0]);
        body.extend((status.len() as u16).to_le_bytes());
        body.extend(status);
        body.extend(DATABASE.bytes().chain([0]));
        body.extend(text.bytes());
        Self { code: 2, body }
    }

    pub fn xid(number: u64) -> Self {
        Self { code: 16, body: number.to_le_bytes().into() }
    }

    pub fn xa_prepare(is_one_phase: bool) -> Self {
        // The format id, and the lengths of an empty xid. Readers take the xid from `XA START`.
        Self { code: 38, body: vec![is_one_phase.into(), 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] }
    }

    pub fn table_map(name: &str, table: &Table, has_names: bool) -> Self {
        let mut body = table.map_id.to_le_bytes()[..6].to_vec();
        body.extend([1, 0]);
        for name in [DATABASE, name] {
            push_counted(&mut body, name.as_bytes());
            body.push(0);
        }
        let (mut types, mut metadata, mut names, mut numbers) = (vec![], vec![], vec![], 0usize);
        for column in table.columns.iter() {
            types.push(match column.kind {
                ColumnKind::BigInt | ColumnKind::Reference => 8,
                ColumnKind::Int { .. } => 3,
                ColumnKind::Text | ColumnKind::Secret => 15,
                ColumnKind::Date => 10,
            });
            match column.kind {
                ColumnKind::BigInt | ColumnKind::Reference | ColumnKind::Int { .. } => numbers += 1,
                ColumnKind::Text | ColumnKind::Secret => metadata.extend(TEXT_BYTES.to_le_bytes()),
                ColumnKind::Date => {}
            }
            push_counted(&mut names, column.name.as_bytes());
        }
        push_counted(&mut body, &types);
        push_counted(&mut body, &metadata);
        push_bits(&mut body, table.columns.iter().map(|column| column.kind.is_nullable()));

        // The codes are `Optional_metadata_field_type` in MySQL's rows_event.h.
        let mut optional = |code: u8, field: &[u8]| {
            body.push(code);
            push_counted(&mut body, field);
        };
        optional(1, &vec![0; numbers.div_ceil(8)]);
        optional(2, &[UTF8MB4_GENERAL_CI]);
        if has_names {
            optional(4, &names);
        }
        if has_names && table.key != KeyKind::None {
            optional(8, &[0]);
        }
        Self { code: 19, body }
    }

    /// `changes` are all inserts, all updates or all deletes.
    pub fn rows(table: &Table, changes: &[Change]) -> Self {
        const ENDS_STATEMENT: u8 = 1;
        let (code, images) = match (&changes[0].before, &changes[0].after) {
            (None, _) => (30, 1),
            (Some(_), Some(_)) => (31, 2),
            (Some(_), None) => (32, 1),
        };
        let mut body = table.map_id.to_le_bytes()[..6].to_vec();
        body.extend([ENDS_STATEMENT, 0, 2, 0, table.columns.len() as u8]);
        body.extend(vec![0xff; table.columns.len().div_ceil(8) * images]);
        changes.iter().flat_map(Change::rows).for_each(|row| push_image(&mut body, table, row));
        Self { code, body }
    }

    /// Appends the event to a binlog file.
    pub fn append_to(&self, file: &mut Vec<u8>, seconds: u32) {
        let end = file.len() + HEADER_BYTES + self.body.len() + CHECKSUM_BYTES;
        self.write(file, seconds, end as u32, true);
    }

    /// The event as a dump makes it up. A heartbeat has a position, and a rotation has 0.
    pub fn artificial(&self, end_position: u32, has_checksum: bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, 0, end_position, has_checksum);
        bytes
    }

    /// The format description as a dump sends it that starts later in the file.
    pub fn out_of_place(&self, seconds: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, seconds, 0, true);
        bytes
    }

    fn write(&self, out: &mut Vec<u8>, seconds: u32, end_position: u32, has_checksum: bool) {
        let start = out.len();
        let size = HEADER_BYTES + self.body.len() + if has_checksum { CHECKSUM_BYTES } else { 0 };
        out.extend(seconds.to_le_bytes());
        out.push(self.code);
        out.extend(SERVER_ID.to_le_bytes());
        out.extend((size as u32).to_le_bytes());
        out.extend(end_position.to_le_bytes());
        out.extend([0, 0]);
        out.extend(&self.body);
        if has_checksum {
            out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
        }
    }
}

fn push_image(out: &mut Vec<u8>, table: &Table, row: &Row) {
    push_bits(out, row.0.iter().map(|value| *value == Value::Null));
    for (column, value) in table.columns.iter().zip(&row.0) {
        match (value, column.kind) {
            (Value::Null, _) => {}
            (Value::Number(number), ColumnKind::BigInt | ColumnKind::Reference) => {
                out.extend(number.to_le_bytes())
            }
            (Value::Number(number), _) => out.extend((*number as i32).to_le_bytes()),
            (Value::Text(text), _) => {
                out.extend((text.len() as u16).to_le_bytes());
                out.extend(text.as_bytes());
            }
            (Value::Day(day), _) => {
                out.extend(&(2024 << 9 | 1 << 5 | u32::from(*day)).to_le_bytes()[..3]);
            }
        }
    }
}

/// The model's names and lists are short enough for a length of one byte.
fn push_counted(out: &mut Vec<u8>, bytes: &[u8]) {
    assert!(bytes.len() < 251);
    out.push(bytes.len() as u8);
    out.extend(bytes);
}

/// The first bit is the lowest of the first byte.
fn push_bits(out: &mut Vec<u8>, bits: impl Iterator<Item = bool>) {
    for (index, bit) in bits.enumerate() {
        if index % 8 == 0 {
            out.push(0);
        }
        *out.last_mut().unwrap() |= u8::from(bit) << (index % 8);
    }
}
