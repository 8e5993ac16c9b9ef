//! Parses `sasl.jaas.config`: a login module's class, a flag, and options, up to a semicolon.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::str::Chars;

const SHAPE: &str = "it must read `CLASS required name=\"value\" ...;`";

/// One login module of a JAAS configuration.
#[derive(Default)]
pub struct Jaas {
    /// The class's name without its package.
    pub module: String,
    pub options: BTreeMap<String, String>,
}

enum Token {
    Text(String),
    Equals,
    End,
}

impl Jaas {
    pub fn parse(text: &str) -> Result<Self, String> {
        use Token::{End, Equals, Text};
        let tokens = tokens(&mut text.chars().peekable())?;
        let tokens = if let [before @ .., End] = &tokens[..] { before } else { &tokens };
        let [Text(class), Text(flag), options @ ..] = tokens else { return Err(SHAPE.into()) };
        let flags = ["required", "requisite", "sufficient", "optional"];
        if !flags.iter().any(|known| flag.eq_ignore_ascii_case(known)) {
            return Err(SHAPE.into());
        }
        let option = |tokens: &[Token]| match tokens {
            [Text(name), Equals, Text(value)] => Ok((name.clone(), value.clone())),
            _ => Err(SHAPE.to_owned()),
        };
        Ok(Self {
            module: class.rsplit_once('.').map_or(class.as_str(), |(_, name)| name).into(),
            options: options.chunks(3).map(option).collect::<Result<_, _>>()?,
        })
    }

    /// Takes an option out, so that what is left is what was not understood.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let key = self.options.keys().find(|key| key.eq_ignore_ascii_case(name))?.clone();
        self.options.remove(&key)
    }
}

fn tokens(chars: &mut Peekable<Chars<'_>>) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    while let Some(first) = chars.next() {
        tokens.push(match first {
            '=' => Token::Equals,
            ';' => Token::End,
            '"' | '\'' => Token::Text(quoted(first, chars).ok_or("a quote in it is not closed")?),
            _ if first.is_whitespace() => continue,
            _ => {
                let in_word = |next: &char| !next.is_whitespace() && !"=;".contains(*next);
                let rest = std::iter::from_fn(|| chars.next_if(in_word));
                Token::Text([first].into_iter().chain(rest).collect())
            }
        });
    }
    Ok(tokens)
}

/// Reads up to the closing quote, with the escapes of Java's `StreamTokenizer`, which Kafka uses.
fn quoted(quote: char, chars: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match chars.next()? {
            '\\' => match chars.next()? {
                'a' => '\x07',
                'b' => '\x08',
                'f' => '\x0c',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'v' => '\x0b',
                first @ '0'..='7' => {
                    let more = std::iter::from_fn(|| chars.next_if(|next| next.is_digit(8)));
                    let digits =
                        [first].into_iter().chain(more.take(if first <= '3' { 2 } else { 1 }));
                    char::from_u32(
                        digits.fold(0, |code, digit| code * 8 + (digit as u32 - '0' as u32)),
                    )?
                }
                other => other,
            },
            end if end == quote => return Some(text),
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::Jaas;

    #[test]
    fn options_are_read_as_kafka_reads_them() {
        for (options, password) in [
            (r#"password="a b;=c";"#, "a b;=c"),
            (r#"password = 'it"s' ;"#, "it\"s"),
            (r#"password="q\"\\\101\t""#, "q\"\\A\t"),
            ("\n  Password=bare-word;", "bare-word"),
        ] {
            let mut jaas =
                Jaas::parse(&format!("a.b.PlainLoginModule Required {options}")).unwrap();
            assert_eq!(jaas.module, "PlainLoginModule");
            assert_eq!(jaas.take("password").unwrap(), password);
        }
    }

    #[test]
    fn a_mistake_is_refused_without_being_quoted() {
        for text in [
            "secret",
            "M password=secret;",
            "M required p=\"secret;",
            "M required secret;",
            "M required; N required p=secret;",
        ] {
            assert!(!Jaas::parse(text).err().unwrap().contains("secret"), "{text}");
        }
    }
}
