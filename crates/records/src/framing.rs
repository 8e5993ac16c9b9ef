//! Where a record in Kafka names the schema of an Avro key or value.
//!
//! Within rowcast, every such key or value starts with Confluent's five bytes. Records take another
//! converter's framing as they are sent, and lose it as they are read.

use crate::value::avro::{header, split_header};
use crate::value::side::Side;

/// The way in which one side of the records carries its schema's id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Framing {
    /// A zero and four bytes, before the value. It also stands for the converters that write no id.
    #[default]
    FourBytes,
    /// A zero and eight bytes.
    EightBytes,
    Headers(IdKind),
}

/// Apicurio has an id for each version of an artifact, and another for each distinct schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdKind {
    Global,
    Content,
}

/// The framing of keys, and that of values.
pub type Framings = [Framing; 2];

/// The names of the headers with the global id, the content id and the encoding, of keys and of values.
const HEADERS: [[&str; 3]; 2] = [
    ["apicurio.key.globalId", "apicurio.key.contentId", "apicurio.key.encoding"],
    ["apicurio.value.globalId", "apicurio.value.contentId", "apicurio.value.encoding"],
];

/// Whether a header of this name is a part of a framing.
pub fn is_framing_header(name: &str) -> bool {
    HEADERS.as_flattened().contains(&name)
}

/// A key or a value as it is in Kafka: this many zeros, and then `rest`.
pub(crate) struct Framed<'a> {
    pub zeros: usize,
    pub rest: &'a [u8],
    /// The id that goes into a header.
    pub id: Option<(IdKind, u32)>,
}

impl Framing {
    /// The most bytes that it adds to a record.
    pub(crate) fn overhead(self) -> usize {
        match self {
            Self::FourBytes => 0,
            Self::EightBytes => 4,
            Self::Headers(_) => 80,
        }
    }

    /// What is not Avro, such as a checkpoint, stays as it is.
    #[inline]
    pub(crate) fn frame(self, part: &[u8]) -> Framed<'_> {
        match (self, split_header(part)) {
            (Self::EightBytes, Some(_)) => Framed { zeros: 4, rest: part, id: None },
            (Self::Headers(kind), Some((id, rest))) => {
                Framed { zeros: 0, rest, id: Some((kind, id)) }
            }
            _ => Framed { zeros: 0, rest: part, id: None },
        }
    }

    /// What tells one key from another in Kafka. An id in a header is no part of that, so two keys with the
    /// same bytes are one key whatever their schemas are.
    #[inline]
    pub fn identity(self, key: &[u8]) -> &[u8] {
        self.frame(key).rest
    }

    /// The framing that a key or a value in Kafka has, if it is Avro. No schema has the id 0.
    pub fn of(part: &[u8], side: Side, has_header: impl Fn(&str) -> bool) -> Option<Self> {
        let in_header = |kind: &IdKind| has_header(header_names(side, *kind)[0]);
        match ([IdKind::Global, IdKind::Content].into_iter().find(in_header), part) {
            (Some(kind), _) => Some(Self::Headers(kind)),
            (None, [0, 0, 0, 0, 0, ..]) => Some(Self::EightBytes),
            (None, _) => split_header(part).map(|_| Self::FourBytes),
        }
    }

    /// The reverse of [`frame`](Self::frame). `header_named` finds a record's header.
    pub fn unframe<'a, 'h>(
        self,
        part: &'a [u8],
        side: Side,
        header_named: impl Fn(&str) -> Option<&'h [u8]>,
        scratch: &'a mut Vec<u8>,
    ) -> &'a [u8] {
        match (self, part) {
            (Self::EightBytes, [0, 0, 0, 0, rest @ ..]) if split_header(rest).is_some() => rest,
            (Self::Headers(kind), _) => {
                let id = header_named(header_names(side, kind)[0]).and_then(<[u8]>::as_array);
                let Some(Ok(id)) = id.map(|id| u64::from_be_bytes(*id).try_into()) else {
                    return part;
                };
                scratch.clear();
                scratch.extend(header(id).iter().chain(part));
                scratch
            }
            _ => part,
        }
    }
}

/// The names of the headers with the id and with the encoding.
pub(crate) fn header_names(side: Side, kind: IdKind) -> [&'static str; 2] {
    let [global, content, encoding] = if side == Side::Key { HEADERS[0] } else { HEADERS[1] };
    [if kind == IdKind::Global { global } else { content }, encoding]
}
