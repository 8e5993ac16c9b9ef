//! The event that holds a compressed transaction.

use crate::{DecodeError, Reader};

pub(crate) const DAMAGED: DecodeError = DecodeError::Invalid("compressed payload");

/// The events of one transaction, as `binlog_transaction_compression` writes them.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub(crate) compressed: bool,
    pub(crate) inflated_size: Option<u64>,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Payload<'a> {
    pub(crate) fn parse(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let (mut size, mut compressed, mut inflated_size) = (None, None, None);
        loop {
            let code = reader.packed()?;
            if code == 0 {
                break;
            }
            let mut field = Reader::new(reader.packed_bytes()?);
            match code {
                1 => size = Some(field.packed_len()?),
                2 => {
                    compressed = match field.packed()? {
                        0 => Some(true),
                        255 => Some(false),
                        _ => return Err(DecodeError::Invalid("compression type")),
                    }
                }
                3 => inflated_size = Some(field.packed()?),
                _ => {}
            }
        }
        if size != Some(reader.rest().len()) {
            return Err(DAMAGED);
        }
        Ok(Self { compressed: compressed.ok_or(DAMAGED)?, inflated_size, bytes: reader.rest() })
    }
}
