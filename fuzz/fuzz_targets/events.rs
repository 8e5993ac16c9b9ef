//! A log, from its bytes to cast values. Each part is one event without its checksum.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rowcast_casting::Assembler;
use rowcast_decoder::{Body, Decoder, split_file};
use rowcast_fuzz::{CastAll, parts};

const FORMAT_DESCRIPTION: u8 = 15;

fuzz_target!(|input: &[u8]| {
    read([b"\xfebin", input].concat());
    read(sealed(input));
});

/// A file in which every length and checksum is right, so that mutations reach the bodies.
fn sealed(input: &[u8]) -> Vec<u8> {
    let mut file = b"\xfebin".to_vec();
    let mut checksums = false;
    for part in parts(input).filter(|part| part.len() >= 19) {
        let mut event = part.to_vec();
        let describes_format = event[4] == FORMAT_DESCRIPTION;
        if describes_format {
            checksums = event.last() != Some(&0);
        }
        let trailer = if checksums || describes_format { 4 } else { 0 };
        event[9..13].copy_from_slice(&((part.len() + trailer) as u32).to_le_bytes());
        file.extend(&event);
        file.extend(&crc32fast::hash(&event).to_le_bytes()[..trailer]);
    }
    file
}

fn read(file: Vec<u8>) {
    let (mut decoder, mut assembler) = (Decoder::new(), Assembler::new());
    let mut handler = CastAll::default();
    for bytes in split_file(&file).unwrap().flatten() {
        let Ok(event) = decoder.decode(bytes) else { continue };
        // The assembler reads these only in their proper place.
        match event.body {
            Body::Query(query) => drop(query.session()),
            Body::TableMap(map) => drop(map.table_map()),
            _ => {}
        }
        if assembler.push(&event, &mut handler).is_err() {
            assembler = Assembler::new();
        }
    }
}
