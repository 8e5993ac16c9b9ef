//! The events that hold other events, compressed.

use crate::header::HEADER_SIZE;
use crate::{DecodeError, Flavor, Query, Reader, RowsEvent, RowsKind};

pub(crate) const DAMAGED: DecodeError = DecodeError::Invalid("compressed payload");

/// The events of one transaction, as MySQL's `binlog_transaction_compression` writes them. Or one
/// event, as MariaDB's `log_bin_compress` does.
#[derive(Clone, Copy)]
pub struct Payload<'a> {
    pub(crate) form: Form,
    pub(crate) inflated_size: Option<u64>,
    pub(crate) bytes: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) enum Form {
    Plain,
    Zstd,
    /// The bytes are a whole event, which is compressed after its first `head` bytes.
    OneEvent {
        plain_type: u8,
        head: u32,
    },
}

impl<'a> Payload<'a> {
    /// Whether it is one compressed statement. MySQL never compresses DDL, but MariaDB does.
    pub fn is_statement(&self) -> bool {
        matches!(self.form, Form::OneEvent { plain_type: 2, .. })
    }

    /// Only a statement's text or the rows' images are compressed.
    pub(crate) fn of_one_event(bytes: &'a [u8], plain_type: u8) -> Result<Self, DecodeError> {
        let body = Reader::new(bytes.get(HEADER_SIZE..).ok_or(DecodeError::Truncated)?);
        let kind = if matches!(plain_type, 24 | 31) { RowsKind::Update } else { RowsKind::Insert };
        let compressed = match plain_type {
            2 => Query::parse(body, 0, Flavor::MariaDb)?.text,
            _ => RowsEvent::parse(body, kind, plain_type >= 30)?.images,
        };
        let head = (bytes.len() - compressed.len()) as u32;
        Ok(Self { form: Form::OneEvent { plain_type, head }, inflated_size: None, bytes })
    }

    pub(crate) fn parse(mut reader: Reader<'a>) -> Result<Self, DecodeError> {
        let (mut size, mut form, mut inflated_size) = (None, None, None);
        loop {
            let code = reader.packed()?;
            if code == 0 {
                break;
            }
            let mut field = Reader::new(reader.packed_bytes()?);
            match code {
                1 => size = Some(field.packed_len()?),
                2 => {
                    form = match field.packed()? {
                        0 => Some(Form::Zstd),
                        255 => Some(Form::Plain),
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
        Ok(Self { form: form.ok_or(DAMAGED)?, inflated_size, bytes: reader.rest() })
    }
}
