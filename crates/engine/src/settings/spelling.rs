//! Finds the names that a regular expression spells out, without running the expression.

/// Whether the expression spells the name out.
pub fn spells_out(expression: &str, name: &str) -> bool {
    has_name(&literal_text(expression), name, false)
}

/// The expression in lower case and without escapes. Syntax that must match further characters of
/// a name, as in `t\d+`, becomes `_`, so that `t` does not count as spelt out.
pub fn literal_text(expression: &str) -> String {
    let (mut text, mut characters) = (String::new(), expression.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('w' | 'd' | 'S' | 'D' | 'p') => text.push('_'),
                Some(letter) if letter.is_ascii_alphabetic() => text.push(' '),
                other => text.extend(other),
            },
            '.' if characters.next_if_eq(&'*').is_some() => {
                let is_within = text.ends_with(is_in_name)
                    && characters.peek().is_some_and(|&it| is_in_name(it));
                text.push(if is_within { '_' } else { ' ' });
            }
            '.' if characters.next_if_eq(&'+').is_some() => text.push('_'),
            '[' if characters.next_if_eq(&'.').is_some() => {
                text.extend(characters.next().map(|_| '.'));
            }
            '[' => text.push('_'),
            '(' if text.ends_with(is_in_name) => text.push('_'),
            '(' if text.ends_with('.') => {}
            other => text.extend(other.to_lowercase()),
        }
    }
    text
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

/// Whether `text` has `name` as a whole word. With `is_last`, the word does not count if a dot and
/// another name follow it.
pub fn has_name(text: &str, name: &str, is_last: bool) -> bool {
    let name = name.to_lowercase();
    text.match_indices(&name).any(|(at, _)| {
        let (before, rest) = text.split_at(at);
        let (_, after) = rest.split_at(name.len());
        let is_parent = after.strip_prefix('.').is_some_and(|rest| !rest.is_empty());
        !(before.ends_with(is_in_name) || after.starts_with(is_in_name) || is_last && is_parent)
    })
}
