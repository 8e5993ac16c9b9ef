//! The decoder against files that a real server wrote.
#![cfg(test)]

use rowcast_decoder::{Body, DecodeError, Decoder, Inflater, split_file};

const SHAPES: &[u8] = include_bytes!("../fixtures/shapes.binlog");

fn events() -> Vec<&'static [u8]> {
    split_file(SHAPES).unwrap().map(Result::unwrap).collect()
}

fn after_format_description() -> Decoder {
    let mut decoder = Decoder::new();
    decoder.decode(events()[0]).unwrap();
    decoder
}

fn with_checksum(mut event: Vec<u8>) -> Vec<u8> {
    let end = event.len() - 4;
    let crc = crc32fast::hash(&event[..end]);
    event[end..].copy_from_slice(&crc.to_le_bytes());
    event
}

#[test]
fn a_tagged_gtid_keeps_its_tag_number_and_time() {
    let mut decoder = Decoder::new();
    let tagged: Vec<_> = events()
        .into_iter()
        .filter_map(|bytes| {
            let event = decoder.decode(bytes).unwrap();
            let Body::Gtid(gtid) = event.body else { return None };
            let seconds = gtid.original_commit_micros.unwrap() / 1_000_000;
            assert!(seconds.abs_diff(event.header.timestamp.into()) <= 1);
            (!gtid.gtid.source().tag().is_empty()).then(|| gtid.gtid.to_string())
        })
        .collect();
    assert_eq!(tagged, ["aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee:nightly:5000000000"]);
}

#[test]
fn every_flipped_bit_is_caught_by_the_checksum() {
    for event in &events()[1..] {
        let mut decoder = after_format_description();
        for bit in 0..event.len() * 8 {
            let mut damaged = event.to_vec();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(decoder.decode(&damaged).is_err(), "bit {bit} of type {}", event[4]);
        }
    }
}

#[test]
fn every_shortened_event_is_refused() {
    for event in events() {
        for length in 0..event.len() {
            assert!(Decoder::new().decode(&event[..length]).is_err());
            assert!(after_format_description().decode(&event[..length]).is_err());
        }
    }
}

#[test]
fn an_unknown_event_passes_only_when_marked_ignorable() {
    let mut event = events()[1].to_vec();
    event[4] = 200;
    event[17] = 0;
    let refused = after_format_description().decode(&with_checksum(event.clone())).err();
    assert_eq!(refused, Some(DecodeError::UnknownEvent(200)));
    event[17] = 0x80;
    let event = with_checksum(event);
    assert!(matches!(after_format_description().decode(&event).unwrap().body, Body::Other));
}

#[test]
fn a_payload_yields_its_events_and_a_damaged_frame_is_an_error() {
    let inner_types = |bytes: &[u8]| {
        let Body::Payload(payload) = after_format_description().decode(bytes)?.body else {
            panic!("not a payload")
        };
        let mut inflater = Inflater::new();
        let mut inner = inflater.open(payload)?;
        let mut types = Vec::new();
        while let Some(event) = inner.next_event()? {
            types.push(event.header.event_type);
        }
        Ok::<_, DecodeError>(types)
    };
    let mut payload = events().into_iter().find(|event| event[4] == 40).unwrap().to_vec();
    assert_eq!(inner_types(&payload), Ok(vec![2, 19, 30, 16]));

    let frame = payload.windows(4).position(|magic| magic == b"\x28\xb5\x2f\xfd").unwrap();
    payload[frame] ^= 1;
    let damaged = Err(DecodeError::Invalid("compressed payload"));
    assert_eq!(inner_types(&with_checksum(payload)), damaged);
}

/// Checksums read as part of each event would add bytes to its rows and statements.
#[test]
fn no_flipped_bit_in_a_format_description_turns_checksums_off() {
    let (description, next) = (events()[0], events()[1]);
    for bit in 0..description.len() * 8 {
        let mut damaged = description.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let mut decoder = Decoder::new();
        if decoder.decode(&damaged).is_ok() {
            assert_eq!(decoder.decode(next).unwrap().bytes.len(), next.len() - 4, "bit {bit}");
        }
    }
}

/// A dump alters the description, and corrects its checksum only if the file has checksums.
#[test]
fn a_format_description_without_checksums_need_not_match_its_own() {
    let mut description = events()[0].to_vec();
    let algorithm = description.len() - 5;
    description[algorithm] = 0;
    let mut description = with_checksum(description);
    description[13..17].fill(0);
    let mut decoder = Decoder::new();
    decoder.decode(&description).unwrap();
    assert_eq!(decoder.decode(events()[1]).unwrap().bytes, events()[1]);
}
