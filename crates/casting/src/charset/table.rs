//! The table that converts one charset to Unicode.

use rowcast_decoder::Reader;

/// One charset's codes, each read as a big-endian number, and their characters.
///
/// No code is the start of another, and a longer one never starts with a zero byte, so the first
/// length that gives a character is the right one.
pub(super) struct CodeTable {
    /// Indexed by the codes of one and two bytes.
    short: Vec<Option<char>>,
    /// Consecutive codes of three or four bytes with consecutive characters, in order.
    long: Vec<Run>,
    keeps_ascii: bool,
}

struct Run {
    code: u32,
    length: u32,
    character: u32,
}

impl CodeTable {
    /// An unknown charset has no packed table. It gets an empty one, for which all text is an
    /// error.
    pub fn unpack(packed: &[u8]) -> Self {
        let numbers = zstd::decode_all(packed).unwrap_or_default();
        let mut reader = Reader::new(&numbers);
        let (mut short, mut long, mut next_code) = (Vec::new(), Vec::new(), 0);
        while let (Ok(gap), Ok(length), Ok(character)) = (reader.u32(), reader.u32(), reader.u32())
        {
            let code = next_code + gap;
            next_code = code + length;
            if code > 0xffff {
                long.push(Run { code, length, character });
            } else {
                short.resize(code as usize, None);
                short.extend((character..character + length).map(char::from_u32));
            }
        }
        let keeps_ascii =
            (0..128u8).all(|byte| short.get(byte as usize) == Some(&Some(byte.into())));
        Self { short, long, keeps_ascii }
    }

    pub fn keeps_ascii(&self) -> bool {
        self.keeps_ascii
    }

    /// The characters of `bytes`, with `None` for each byte that starts none.
    pub fn characters<'a>(&'a self, mut bytes: &'a [u8]) -> impl Iterator<Item = Option<char>> {
        std::iter::from_fn(move || {
            let mut code = 0;
            let found = (1..=4).zip(bytes).find_map(|(length, &byte)| {
                code = code << 8 | u32::from(byte);
                Some((length, self.character(code)?))
            });
            bytes = bytes.get(found.map_or(1, |(length, _)| length)..)?;
            Some(found.map(|(_, character)| character))
        })
    }

    /// The character's code, if it has exactly one. This searches the whole table.
    pub fn only_code_of(&self, character: char) -> Option<u32> {
        if self.keeps_ascii && character.is_ascii_alphanumeric() {
            return Some(character.into());
        }
        let short = (0..).zip(&self.short).filter(|(_, it)| **it == Some(character)).map(|it| it.0);
        let long = self.long.iter().filter_map(|run| {
            let offset = u32::from(character).checked_sub(run.character)?;
            (offset < run.length).then(|| run.code + offset)
        });
        let mut codes = short.chain(long);
        codes.next().filter(|_| codes.next().is_none())
    }

    fn character(&self, code: u32) -> Option<char> {
        if code <= 0xffff {
            return *self.short.get(code as usize)?;
        }
        let run =
            self.long.get(self.long.partition_point(|run| run.code <= code).checked_sub(1)?)?;
        let offset = Some(code - run.code).filter(|&offset| offset < run.length)?;
        char::from_u32(run.character + offset)
    }
}
