//! Values that tests plant in rows, keys, SQL text and passwords, and that no log may show.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

pub const TEXT: &str = "Zq7Secret";
/// The password of every account, key store and client. It holds [`TEXT`].
pub const PASSWORD: &str = "pw-Zq7Secret";
/// A number that fits only a BIGINT UNSIGNED.
pub const NUMBER: &str = "18446744073709500123";
pub const INVALID_DATE: &str = "1987-06-00";

/// Returns the first line that holds one of these values, in any spelling that a careless log would
/// use.
pub fn find_leak(output: &str) -> Option<&str> {
    let debug_bytes = format!("{:?}", TEXT.as_bytes());
    let spellings = [
        TEXT,
        &TEXT.to_lowercase(),
        &TEXT.to_uppercase(),
        &hex::encode(TEXT),
        &hex::encode_upper(TEXT),
        &STANDARD.encode(TEXT),
        debug_bytes.trim_matches(['[', ']']),
        NUMBER,
        INVALID_DATE,
    ];
    output.lines().find(|line| spellings.iter().any(|spelling| line.contains(spelling)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaks_are_found_in_text_and_in_bytes() {
        assert!(find_leak(PASSWORD).is_some());
        assert!(find_leak(&format!("row {:?}", format!("a{TEXT}b").as_bytes())).is_some());
        assert!(find_leak("halted: invalid_date").is_none());
    }
}
