//! Text to UTF-8, as the server converts it.
//!
//! The web's encodings differ from MySQL's in a dozen charsets and lack nine, so every charset
//! that is not a form of Unicode is decoded by a table read from a real server. `make charsets`
//! writes them to `data/charsets.bin`, and its program describes that file.

mod table;

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use rowcast_decoder::{DecodeError, Reader};

use self::table::CodeTable;
use crate::Fault;

/// One of MySQL's character sets.
#[derive(Clone, Copy)]
pub struct Charset(&'static Entry);

struct Entry {
    name: &'static str,
    encoding: Encoding,
    max_bytes: u8,
    collations: &'static [[u8; 2]],
    packed_table: &'static [u8],
    table: OnceLock<CodeTable>,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Binary,
    Utf8,
    Ucs2,
    Utf16,
    Utf16Le,
    Utf32,
    Table,
}

impl Entry {
    const fn without_data(name: &'static str, encoding: Encoding) -> Self {
        Self {
            name,
            encoding,
            max_bytes: 1,
            collations: &[],
            packed_table: &[],
            table: OnceLock::new(),
        }
    }

    fn read(reader: &mut Reader<'static>) -> Result<Self, DecodeError> {
        let name =
            str::from_utf8(reader.prefixed(1)?).map_err(|_| DecodeError::Invalid("charset"))?;
        let encoding = match name {
            "binary" => Encoding::Binary,
            "utf8mb3" | "utf8mb4" => Encoding::Utf8,
            "ucs2" => Encoding::Ucs2,
            "utf16" => Encoding::Utf16,
            "utf16le" => Encoding::Utf16Le,
            "utf32" => Encoding::Utf32,
            _ => Encoding::Table,
        };
        Ok(Self {
            max_bytes: reader.u8()?,
            collations: reader.prefixed(2)?.as_chunks().0,
            packed_table: reader.prefixed(4)?,
            ..Self::without_data(name, encoding)
        })
    }
}

static BINARY: Entry = Entry::without_data("binary", Encoding::Binary);
/// Its table is empty, so only the empty string converts.
static UNKNOWN: Entry = Entry::without_data("an unknown charset", Encoding::Table);
static ALL: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut reader = Reader::new(include_bytes!("../../data/charsets.bin"));
    std::iter::from_fn(|| Entry::read(&mut reader).ok()).collect()
});

impl Charset {
    /// The charset of bytes that are not text. Asked for text, it reads them as UTF-8.
    pub fn binary() -> Self {
        Self(&BINARY)
    }

    /// A charset that converts no character.
    pub(crate) fn unknown() -> Self {
        Self(&UNKNOWN)
    }

    /// The charset of a collation id. That of an unknown id converts no character.
    pub fn of_collation(id: u64) -> Self {
        // MariaDB has blocks of ids for its own collations of Unicode. Each of its `NO PAD` collations
        // has the id of its counterpart plus 1024.
        let named = |name| Self::named(name).unwrap_or_else(Self::unknown);
        let id = match id {
            576..608 | 2048..2304 => return named("utf8mb3"),
            608..640 | 2304..2560 => return named("utf8mb4"),
            640..672 | 2560..2816 => return named("ucs2"),
            672..704 | 2816..3072 => return named("utf16"),
            736..768 | 3072..3328 => return named("utf32"),
            1024..2048 => id - 1024,
            _ => id,
        };
        let has = |entry: &&Entry| {
            entry.collations.iter().any(|&own| id == u64::from(u16::from_le_bytes(own)))
        };
        Self(ALL.iter().find(has).unwrap_or(&UNKNOWN))
    }

    /// The charset that MySQL calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        let name = if name == "utf8" { "utf8mb3" } else { name };
        ALL.iter().find(|entry| entry.name == name).map(Self)
    }

    /// MySQL's name for it.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Whether this is `binary`.
    #[inline]
    pub fn is_binary(self) -> bool {
        self.0.encoding == Encoding::Binary
    }

    /// Whether this is `utf8mb3` or `utf8mb4`, whose bytes are read alike.
    pub(crate) fn is_utf8(self) -> bool {
        self.0.encoding == Encoding::Utf8
    }

    /// The most bytes that one character takes.
    pub fn max_bytes(self) -> u8 {
        self.0.max_bytes.max(1)
    }

    /// `bytes` as text. It is built in `scratch` unless the bytes are that text already.
    #[inline]
    pub fn decode<'a>(self, bytes: &'a [u8], scratch: &'a mut Vec<u8>) -> Result<&'a str, Fault> {
        let utf8 = match self.0.encoding {
            Encoding::Utf8 | Encoding::Binary => bytes,
            Encoding::Table if bytes.is_ascii() && self.table().keeps_ascii() => bytes,
            _ => {
                scratch.clear();
                self.append_utf8(bytes, scratch)?;
                scratch
            }
        };
        str::from_utf8(utf8).map_err(|_| self.unmappable())
    }

    /// Bytes that claim to be UTF-8 already are appended unchecked.
    pub(crate) fn append_utf8(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut push = |character: Option<char>| {
            out.extend_from_slice(character?.encode_utf8(&mut [0; 4]).as_bytes());
            Some(())
        };
        let mut utf16 = |unit: fn([u8; 2]) -> u16| {
            char::decode_utf16(units(bytes)?.map(unit)).try_for_each(|decoded| push(decoded.ok()))
        };
        let converted = match self.0.encoding {
            Encoding::Utf16 => utf16(u16::from_be_bytes),
            Encoding::Utf16Le => utf16(u16::from_le_bytes),
            Encoding::Ucs2 => units(bytes).and_then(|mut units| {
                units.try_for_each(|unit| push(char::from_u32(u16::from_be_bytes(unit).into())))
            }),
            Encoding::Utf32 => units(bytes).and_then(|mut units| {
                units.try_for_each(|unit| push(char::from_u32(u32::from_be_bytes(unit))))
            }),
            Encoding::Table => self.table().characters(bytes).try_for_each(push),
            Encoding::Utf8 | Encoding::Binary => {
                out.extend_from_slice(bytes);
                Some(())
            }
        };
        converted.ok_or_else(|| self.unmappable())
    }

    /// The bytes that the server stores for `text`. `None` if a character has no code, or several.
    pub(crate) fn encode(self, text: &str) -> Option<Vec<u8>> {
        let utf16 = |unit: fn(u16) -> [u8; 2]| Some(text.encode_utf16().flat_map(unit).collect());
        match self.0.encoding {
            _ if matches!(self.name(), "utf8mb3" | "ucs2")
                && text.chars().any(|it| it > '\u{ffff}') =>
            {
                None
            }
            Encoding::Utf8 | Encoding::Binary => Some(text.into()),
            Encoding::Ucs2 | Encoding::Utf16 => utf16(u16::to_be_bytes),
            Encoding::Utf16Le => utf16(u16::to_le_bytes),
            Encoding::Utf32 => {
                Some(text.chars().flat_map(|it| u32::from(it).to_be_bytes()).collect())
            }
            Encoding::Table => {
                let codes = text.chars().map(|it| self.table().only_code_of(it));
                let bytes = |code: u32| {
                    code.to_be_bytes().into_iter().skip(code.leading_zeros().min(24) as usize / 8)
                };
                Some(codes.collect::<Option<Vec<_>>>()?.into_iter().flat_map(bytes).collect())
            }
        }
    }

    /// For SQL text, where a literal may hold any bytes and only the words around it matter.
    pub(crate) fn decode_lossy(self, bytes: &[u8]) -> std::borrow::Cow<'_, str> {
        if self.0.encoding != Encoding::Table || bytes.is_ascii() || self.0.packed_table.is_empty()
        {
            return String::from_utf8_lossy(bytes);
        }
        self.table().characters(bytes).map(|known| known.unwrap_or('\u{fffd}')).collect()
    }

    pub(crate) fn comma(self) -> &'static [u8] {
        match self.0.encoding {
            Encoding::Ucs2 | Encoding::Utf16 => b"\0,",
            Encoding::Utf16Le => b",\0",
            Encoding::Utf32 => b"\0\0\0,",
            Encoding::Binary | Encoding::Utf8 | Encoding::Table => b",",
        }
    }

    fn table(self) -> &'static CodeTable {
        self.0.table.get_or_init(|| CodeTable::unpack(self.0.packed_table))
    }

    fn unmappable(self) -> Fault {
        Fault::UnmappableText(if self.is_binary() { "utf8mb4" } else { self.name() })
    }
}

fn units<const N: usize>(bytes: &[u8]) -> Option<impl Iterator<Item = [u8; N]>> {
    let (units, rest) = bytes.as_chunks();
    rest.is_empty().then(|| units.iter().copied())
}

impl PartialEq for Charset {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Charset {}

impl fmt::Debug for Charset {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
