//! Makes text safe for a log or a terminal.
//!
//! A table or a column may be named with characters that move the cursor, start a forged line, or
//! reverse the text around them. They are written as JSON escapes them, so that JSON stays valid
//! and keeps its meaning.

use std::fmt::{Display, Write};

/// The text as one line.
pub fn line(text: impl Display) -> String {
    escape(text.to_string(), is_unsafe)
}

/// For text whose line breaks are its own. Each name in it must have gone through [`line`].
pub fn lines(text: impl Display) -> String {
    escape(text.to_string(), |letter| letter != '\n' && is_unsafe(letter))
}

/// The text as one word of a shell's command line, in quotes if it needs them.
pub fn shell_word(text: &str) -> String {
    let is_plain =
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-:,/".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Control characters, line and paragraph separators, and the marks that set text's direction.
fn is_unsafe(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: String, is_escaped: impl Fn(char) -> bool) -> String {
    if !text.contains(&is_escaped) {
        return text;
    }
    let mut escaped = String::new();
    for letter in text.chars() {
        match letter {
            _ if !is_escaped(letter) => escaped.push(letter),
            '\n' => escaped.push_str("\\n"),
            _ => {
                let _ = write!(escaped, "\\u{:04x}", u32::from(letter));
            }
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    #[test]
    fn escaped_json_keeps_its_meaning() {
        let name = "é\x1b[2J\r\n\u{7f}\u{9b}\u{202e}\u{2028}";
        assert_eq!(line(name), r"é\u001b[2J\u000d\n\u007f\u009b\u202e\u2028");
        let printed = lines(format_args!("{:#}", json!({"name": name})));
        assert!(!printed.replace('\n', "").contains(is_unsafe), "{printed}");
        assert_eq!(serde_json::from_str::<Json>(&printed).unwrap()["name"], name);
    }
}
