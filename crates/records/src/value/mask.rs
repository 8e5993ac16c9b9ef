//! Masks, hashes and truncation of a column's values.

use openssl::hash::{Hasher, MessageDigest};
use openssl::pkcs5::scrypt;

use super::datum::{Datum, FormError};

/// What replaces the values of a masked column.
#[derive(Clone, PartialEq)]
pub enum Mask {
    /// This many asterisks.
    Stars(usize),
    /// The salted hash of the value, in hexadecimal.
    Hash {
        digest: MessageDigest,
        salt: String,
        /// Whether the hash is of the text as Java serialises it, and not of its UTF-8.
        is_serialised: bool,
    },
}

/// How a field hides all or part of its column's values.
#[derive(Clone, Debug)]
pub(crate) enum Redaction {
    /// Keeps this many UTF-16 units of text, or this many bytes.
    Truncated(usize),
    /// The number is the column's declared length, to which a hash is truncated.
    Masked(Mask, Option<usize>),
}

/// This does not show the salt, which is a secret.
impl std::fmt::Debug for Mask {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Mask")
    }
}

impl Mask {
    /// `algorithm` is Java's name, such as `SHA-256`. Returns `None` if OpenSSL does not have it.
    pub fn hash(algorithm: &str, salt: &str, is_serialised: bool) -> Option<Self> {
        let name = algorithm.to_ascii_uppercase().replace("SHA-", "SHA").replace('/', "-");
        let digest = MessageDigest::from_name(if name == "SHA" { "SHA1" } else { &name })?;
        Hasher::new(digest).ok().map(|_| Self::Hash { digest, salt: salt.into(), is_serialised })
    }

    /// Text that changes when the mask does. It is stored, so it must not change between releases.
    ///
    /// Whatever shows that a salt has changed can also test a guess at it. So the salt goes through
    /// scrypt, as a stored password would, and only 32 bits of the result are kept. `context` keeps
    /// one connector's guesses from serving for another. This takes about 0.2 s, and gives `None`
    /// if OpenSSL cannot do it.
    pub fn fingerprint(&self, context: &str) -> Option<String> {
        match self {
            Self::Stars(count) => Some(format!("stars({count})")),
            Self::Hash { digest, salt, is_serialised } => {
                let secret = format!("{} {is_serialised} {salt}", digest.type_().as_raw());
                let mut check = [0; 4];
                // These costs need 16 MiB of memory.
                scrypt(secret.as_bytes(), context.as_bytes(), 1 << 14, 8, 5, 32 << 20, &mut check)
                    .ok()?;
                Some(format!("hash({})", hex::encode(check)))
            }
        }
    }
}

impl Redaction {
    pub fn masked(mask: &Mask, length: Option<usize>) -> Self {
        Self::Masked(mask.clone(), length.filter(|&length| length > 0))
    }

    /// Describes the redaction. The text is part of a table's stored state, so it must not change.
    pub fn stored_form(&self) -> String {
        match self {
            Self::Truncated(limit) => format!("cut({limit})"),
            Self::Masked(Mask::Stars(count), _) => format!("stars({count})"),
            Self::Masked(Mask::Hash { .. }, _) => "hash".into(),
        }
    }

    pub(crate) fn apply<'a>(
        &self,
        datum: Datum<'a>,
        out: &'a mut Vec<u8>,
    ) -> Result<Datum<'a>, FormError> {
        out.clear();
        match (self, datum) {
            (Self::Masked(Mask::Stars(count), _), _) => out.resize(*count, b'*'),
            (_, Datum::Null) => return Ok(datum),
            (Self::Truncated(limit), Datum::Bytes(bytes)) => {
                return Ok(Datum::Bytes(bytes.get(..*limit).unwrap_or(bytes)));
            }
            (Self::Truncated(limit), Datum::Text(text) | Datum::Json(text)) => {
                let kept =
                    text.get(..end_of_units(text, *limit)).filter(|kept| kept.len() < text.len());
                return Ok(kept.map_or(datum, Datum::Text));
            }
            (
                Self::Masked(Mask::Hash { digest, salt, is_serialised }, length),
                Datum::Text(text) | Datum::Json(text),
            ) => {
                out.extend_from_slice(salt.as_bytes());
                if *is_serialised {
                    serialise(text, out)
                } else {
                    out.extend_from_slice(text)
                }
                let hash = openssl::hash::hash(*digest, out).map_err(|_| FormError::WrongKind)?;
                out.clear();
                out.extend(hex::encode(hash).bytes().take(length.unwrap_or(usize::MAX)));
            }
            _ => return Err(FormError::WrongKind),
        }
        Ok(Datum::Text(out))
    }
}

/// The end of the last whole character that is within the first `limit` UTF-16 units.
fn end_of_units(text: &[u8], limit: usize) -> usize {
    let mut units = 0;
    let is_past = |byte: &u8| {
        units += match byte {
            0x80..0xc0 => 0,
            0xf0.. => 2,
            _ => 1,
        };
        units > limit
    };
    text.iter().position(is_past).unwrap_or(text.len())
}

/// Writes a string as Java's object stream does: a header, a length, and then modified UTF-8. That
/// encodes each UTF-16 unit as if it were a character, and NUL as two bytes.
fn serialise(text: &[u8], out: &mut Vec<u8>) {
    let mut units = Vec::new();
    for unit in String::from_utf8_lossy(text).encode_utf16() {
        let [high, middle, low] = [unit >> 12, unit >> 6 & 63, unit & 63].map(|bits| bits as u8);
        match unit {
            1..0x80 => units.push(unit as u8),
            0..0x800 => units.extend([0xc0 | middle, 0x80 | low]),
            _ => units.extend([0xe0 | high, 0x80 | middle, 0x80 | low]),
        }
    }
    out.extend([0xac, 0xed, 0, 5]);
    match u16::try_from(units.len()) {
        Ok(length) => out.extend([0x74].into_iter().chain(length.to_be_bytes())),
        Err(_) => out.extend([0x7c].into_iter().chain((units.len() as u64).to_be_bytes())),
    }
    out.extend(units);
}

#[cfg(test)]
mod tests {
    use super::end_of_units;

    #[test]
    fn text_is_cut_by_utf16_units_and_never_within_a_character() {
        let ends = [0, 1, 2, 3, 4, 5].map(|limit| end_of_units("é🌲x".as_bytes(), limit));
        assert_eq!(ends, [0, 2, 2, 6, 7, 7]);
    }
}
