//! Splits a binlog file into its events.

use crate::{DecodeError, Header, Reader};

/// Cuts the contents of a binlog file into events for a [`Decoder`](crate::Decoder).
pub fn split_file(
    file: &[u8],
) -> Result<impl Iterator<Item = Result<&[u8], DecodeError>>, DecodeError> {
    let events = file.strip_prefix(b"\xfebin").ok_or(DecodeError::Invalid("file signature"))?;
    let mut reader = Reader::new(events);
    Ok(std::iter::from_fn(move || {
        if reader.is_empty() {
            return None;
        }
        let event = Header::parse(reader.rest()).and_then(|head| reader.take(head.size as usize));
        if event.is_err() {
            reader = Reader::new(&[]);
        }
        Some(event)
    }))
}
