//! Finds the bytes of a string that JSON text may have to escape.

/// Internal to rowcast: splits UTF-8 before its first control character, quote, backslash or
/// character beyond the Basic Multilingual Plane.
#[inline]
pub fn split_at_escape(text: &[u8]) -> (&[u8], &[u8]) {
    let (words, rest) = text.as_chunks::<8>();
    let found = words.iter().enumerate().find_map(|(index, word)| {
        let marks = marks(u64::from_le_bytes(*word));
        (marks != 0).then(|| index * 8 + marks.trailing_zeros() as usize / 8)
    });
    let is_plain = |byte: &&u8| matches!(byte, 0x20..0xf0) && !b"\"\\".contains(byte);
    let at = found.unwrap_or_else(|| words.len() * 8 + rest.iter().take_while(is_plain).count());
    text.split_at_checked(at).unwrap_or((text, &[]))
}

/// Tests eight bytes at once, and sets the top bit of the first that is not plain. The bits of the
/// later bytes mean nothing, since a subtraction borrows from them.
#[inline]
fn marks(word: u64) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word;
    let starts_four_bytes = word & word << 1 & word << 2 & word << 3;
    let special = below(word, 0x20) | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1);
    (special | starts_four_bytes) & each(0x80)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_is_judged_alike_at_every_place_and_among_any_plain_bytes() {
        for (byte, plain) in (0..=255).flat_map(|it| [0x20, 0x23, 0x7f, 0xef].map(|by| (it, by))) {
            let is_escaped = matches!(byte, ..0x20 | 0xf0.. | b'"' | b'\\');
            for at in 0..19 {
                let mut text = [plain; 19];
                text[at] = byte;
                assert_eq!(split_at_escape(&text).0.len(), if is_escaped { at } else { 19 });
            }
        }
    }
}
