//! The layout of MySQL's `json_binary.h`. Values are found by their offsets only, so the holes
//! that an update in place leaves are never read.

use rowcast_decoder::Reader;

use super::limits::DAMAGED;
use crate::Fault;

#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Container(Container<'a>),
    Literal(&'static str),
    Int(i64),
    UInt(u64),
    Double(f64),
    String(&'a [u8]),
    /// A value of another MySQL type: its wire type and its bytes.
    Opaque(u8, &'a [u8]),
}

#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    pub is_object: bool,
    pub count: usize,
    /// Of an offset: 2 in the small format and 4 in the large one.
    width: usize,
    bytes: &'a [u8],
}

impl<'a> Node<'a> {
    pub fn root(document: &'a [u8]) -> Result<Self, Fault> {
        match document.split_first() {
            Some((&kind, bytes)) => Self::read(kind, bytes),
            // A NOT NULL column that was never given a value.
            None => Ok(Self::Literal("null")),
        }
    }

    #[inline(always)]
    fn read(kind: u8, bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut reader = Reader::new(bytes);
        Ok(match kind {
            0..=3 => {
                let width = if kind & 1 == 1 { 4 } else { 2 };
                let (count, size) = (reader.uint_le(width)?, reader.uint_le(width)?);
                let bytes = bytes.get(..size as usize).filter(|_| count <= size).ok_or(DAMAGED)?;
                Self::Container(Container {
                    is_object: kind < 2,
                    count: count as usize,
                    width,
                    bytes,
                })
            }
            4 => Self::Literal(
                ["null", "true", "false"].get(usize::from(reader.u8()?)).ok_or(DAMAGED)?,
            ),
            5 => Self::Int((reader.u16()? as i16).into()),
            6 => Self::UInt(reader.u16()?.into()),
            7 => Self::Int((reader.u32()? as i32).into()),
            8 => Self::UInt(reader.u32()?.into()),
            9 => Self::Int(reader.u64()? as i64),
            10 => Self::UInt(reader.u64()?),
            11 => Self::Double(f64::from_bits(reader.u64()?)),
            12 => Self::String(counted(&mut reader)?),
            15 => Self::Opaque(reader.u8()?, counted(&mut reader)?),
            _ => return Err(DAMAGED),
        })
    }
}

impl<'a> Container<'a> {
    #[inline]
    pub fn key(&self, index: usize) -> Result<&'a [u8], Fault> {
        let mut entry = self.at(2 * self.width + index * (self.width + 2))?;
        let (offset, length) = (entry.uint_le(self.width)?, entry.u16()?);
        Ok(self.at(offset as usize)?.take(length.into())?)
    }

    #[inline(always)]
    pub fn value(&self, index: usize) -> Result<Node<'a>, Fault> {
        let keys = if self.is_object { self.count * (self.width + 2) } else { 0 };
        let mut entry = self.at(2 * self.width + keys + index * (self.width + 1))?;
        let kind = entry.u8()?;
        let inlined = matches!((kind, self.width), (4..=6, _) | (7 | 8, 4));
        if inlined {
            return Node::read(kind, entry.take(self.width)?);
        }
        Node::read(kind, self.at(entry.uint_le(self.width)? as usize)?.rest())
    }

    #[inline]
    fn at(&self, offset: usize) -> Result<Reader<'a>, Fault> {
        self.bytes.get(offset..).map(Reader::new).ok_or(DAMAGED)
    }
}

/// Bytes that follow their count, which has seven bits in each of up to five bytes.
#[inline]
fn counted<'a>(reader: &mut Reader<'a>) -> Result<&'a [u8], Fault> {
    let mut count = 0u64;
    for shift in [0, 7, 14, 21, 28] {
        let byte = reader.u8()?;
        count |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(reader.take(count.try_into().map_err(|_| DAMAGED)?)?);
        }
    }
    Err(DAMAGED)
}
