//! Turns MySQL's names into names that Avro and Kafka allow.

use std::fmt::Write;

use rowcast_casting::TableName;

use crate::topic::MAX_TOPIC_LENGTH;

/// What is done with the characters that a name may not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjustment {
    /// The name is left as it is.
    None,
    /// Each character that is not allowed becomes `_`.
    Avro,
    /// Each character that is not allowed, and `_` itself, becomes `_u` and its code. So no two
    /// names collide.
    AvroUnicode,
}

impl Adjustment {
    /// Adjusts the name of a field, or one part of a namespace.
    pub(crate) fn name(self, name: &str) -> String {
        let is_digit_first = name.starts_with(|first: char| first.is_ascii_digit());
        let adjusted = self.replace(name, |at, character| {
            character.is_ascii_alphabetic() || character.is_ascii_digit() && at > 0
        });
        match self {
            Self::Avro if is_digit_first || name.is_empty() => {
                format!("_{}", self.replace(name, |_, character| character.is_ascii_alphanumeric()))
            }
            _ => adjusted,
        }
    }

    /// Turns a topic's name into an Avro namespace.
    ///
    /// Avro applies its rule for names to each part of a namespace. Debezium lets a digit start any
    /// part but the first, and its readers know the records by those names.
    pub(crate) fn namespace(self, topic: &str, is_debezium: bool) -> String {
        if let Some((first, rest)) = topic.split_once('.').filter(|_| is_debezium) {
            let rest = self.replace(rest, |_, kept| kept.is_ascii_alphanumeric() || kept == '.');
            return format!("{}.{rest}", self.name(first));
        }
        let part = |part: &str| match self {
            Self::AvroUnicode if part.is_empty() => "_".to_owned(),
            _ => self.name(part),
        };
        topic.split('.').map(part).collect::<Vec<_>>().join(".")
    }

    /// The name of a table's topic.
    pub(crate) fn topic(self, prefix: &str, delimiter: &str, table: &TableName) -> String {
        let part = |name| match self {
            Self::AvroUnicode => {
                self.replace(name, |_, kept| kept.is_ascii_alphanumeric() || kept == '-')
            }
            _ => Self::Avro
                .replace(name, |_, kept| kept.is_ascii_alphanumeric() || "-.".contains(kept)),
        };
        let mut topic = [prefix, &part(&table.database), &part(&table.table)].join(delimiter);
        topic.truncate(MAX_TOPIC_LENGTH);
        topic
    }

    /// Replaces each UTF-16 unit of a character, as Java does, so that the names are Debezium's.
    fn replace(self, name: &str, is_kept: impl Fn(usize, char) -> bool) -> String {
        let mut adjusted = String::with_capacity(name.len());
        for (at, character) in name.char_indices() {
            if self == Self::None || is_kept(at, character) {
                adjusted.push(character);
                continue;
            }
            for unit in character.encode_utf16(&mut [0; 2]) {
                adjusted.push('_');
                if self == Self::AvroUnicode {
                    let _ = write!(adjusted, "u{unit:04x}");
                }
            }
        }
        adjusted
    }
}

/// A record's full name, with each part as Avro allows it.
pub(crate) fn legal(full_name: &str) -> String {
    Adjustment::Avro.namespace(full_name, false)
}

/// A name as Confluent's `scrub.invalid.names` leaves it.
pub(crate) fn scrubbed(name: &str) -> String {
    let mut scrubbed = String::new();
    for byte in name.bytes() {
        match byte {
            _ if byte.is_ascii_alphanumeric() => scrubbed.push(byte.into()),
            b'_' | b'.' | b'-' | b'*' | b' ' => scrubbed.push('_'),
            _ => scrubbed += &format!("_{byte:02X}"),
        }
    }
    let has_legal_start =
        name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
    if has_legal_start { scrubbed } else { format!("x{scrubbed}") }
}

#[cfg(test)]
mod tests {
    use super::Adjustment::{Avro, AvroUnicode};
    use super::*;

    #[test]
    fn names_become_legal() {
        for (name, avro, unicode) in [
            ("plain", "plain", "plain"),
            ("9 lives", "_9_lives", "_u0039_u0020lives"),
            ("a_b.c", "a_b_c", "a_u005fb_u002ec"),
            ("x🌲", "x__", "x_ud83c_udf32"),
        ] {
            assert_eq!([Avro.name(name), AvroUnicode.name(name)], [avro, unicode]);
        }
        assert_eq!(Avro.namespace("p-1.2024db..t", false), "p_1._2024db._.t");
        assert_eq!(Avro.namespace("1-p.2024db.t", true), "_1_p.2024db.t");
        assert_eq!(["a-b", "1é", "a$"].map(scrubbed), ["a_b", "x1_C3_A9", "a_24"]);
    }

    #[test]
    fn topics_keep_what_kafka_allows() {
        let table = TableName::new("d b", "2024-log_é.x");
        assert_eq!(Avro.topic("p", ".", &table), "p.d_b.2024-log__.x");
        assert_eq!(AvroUnicode.topic("p", ".", &table), "p.d_u0020b.2024-log_u005f_u00e9_u002ex");
    }
}
