//! MariaDB's own forms. The first part is read as a list of GTIDs, as compressed bytes and as a
//! table's definition. Each later part is one event without its checksum.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_casting::{Assembler, TableDefinition};
use rowcast_decoder::{DomainPosition, Event, Flavor, inflate_zlib};
use rowcast_fuzz::{CastAll, parts};

fuzz_target!(|input: &[u8]| {
    let mut parts = parts(input);
    let first = parts.next().unwrap();
    let _ = inflate_zlib(first, &mut Vec::new());
    let text = String::from_utf8_lossy(first);
    if let Ok(position) = text.parse::<DomainPosition>() {
        assert_eq!(position.to_string().parse(), Ok(position));
    }
    let _ = TableDefinition::parse_as(&text, Flavor::MariaDb);

    let (mut assembler, mut handler) = (Assembler::new(), CastAll::default());
    for part in parts.filter(|part| part.len() >= 19) {
        let mut bytes = part.to_vec();
        bytes[9..13].copy_from_slice(&(part.len() as u32).to_le_bytes());
        let Ok(event) = Event::parse_as(&bytes, Flavor::MariaDb) else { continue };
        if assembler.push(&event, &mut handler).is_err() {
            assembler = Assembler::new();
        }
    }
});
