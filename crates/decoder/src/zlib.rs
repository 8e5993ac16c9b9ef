//! MariaDB's compression, which has one form for events and for the values of compressed columns.

use std::io::Read;

use flate2::bufread::{DeflateDecoder, ZlibDecoder};

use crate::{DecodeError, MAX_EVENT_SIZE, Reader};

const DAMAGED: DecodeError = DecodeError::Invalid("compressed part");

/// Internal to rowcast: inflates a header byte, a length and a deflated stream onto the end of `out`.
/// Memory grows with the bytes that really come out, and not with the length that is claimed.
pub fn inflate_zlib(bytes: &[u8], out: &mut Vec<u8>) -> Result<(), DecodeError> {
    const ZLIB: u8 = 0x80;
    const HAS_NO_WRAPPER: u8 = 0x08;
    let mut reader = Reader::new(bytes);
    let header = reader.u8()?;
    let width @ 1..=4 = header & 0x07 else { return Err(DAMAGED) };
    if header & 0xf0 != ZLIB {
        return Err(DecodeError::Invalid("compression type"));
    }
    let length = reader.uint_be(width.into())?;
    if length > MAX_EVENT_SIZE as u64 {
        return Err(DecodeError::TooLarge(length as usize));
    }
    let inflated = match header & HAS_NO_WRAPPER {
        0 => ZlibDecoder::new(reader.rest()).take(length + 1).read_to_end(out),
        _ => DeflateDecoder::new(reader.rest()).take(length + 1).read_to_end(out),
    };
    inflated.ok().filter(|&count| count as u64 == length).map(drop).ok_or(DAMAGED)
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::ZlibEncoder;

    use super::*;

    #[test]
    fn the_stream_must_have_exactly_the_length_that_is_claimed() {
        let mut stream = Vec::new();
        ZlibEncoder::new(&[7; 100][..], Compression::fast()).read_to_end(&mut stream).unwrap();
        let inflate = |length: u8, stream: &[u8]| {
            let mut out = Vec::new();
            inflate_zlib(&[&[0x81, length], stream].concat(), &mut out).map(|()| out)
        };
        assert_eq!(inflate(100, &stream), Ok(vec![7; 100]));
        assert_eq!(inflate(99, &stream), Err(DAMAGED));
        assert_eq!(inflate(101, &stream), Err(DAMAGED));
        assert_eq!(inflate(100, &stream[..4]), Err(DAMAGED));
    }
}
