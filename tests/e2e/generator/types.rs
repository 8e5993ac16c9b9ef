//! Random column types, of every width, sign and charset.

use std::fmt;

use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rowcast_tests::servers::Version;
use rowcast_tests::sql::literal;

use crate::scenario::Scenario;

/// What the server under test offers.
pub struct Server {
    /// Each charset, with a few characters outside ASCII that it has.
    charsets: Vec<(String, String)>,
    pub version: Version,
}

impl Server {
    pub fn describe(s: &mut Scenario) -> Self {
        let (version, session) = (s.version(), &mut s.session);
        let names = session.column(
            "SELECT character_set_name FROM information_schema.character_sets
             WHERE character_set_name <> 'binary' ORDER BY 1",
        );
        let with_sample = |name: String| {
            let sample = session.value(&format!("SELECT CONVERT('éЖ山α' USING {name})"));
            (name, sample.replace('?', ""))
        };
        Self { charsets: names.into_iter().map(with_sample).collect(), version }
    }

    pub fn with_only_charsets(mut self, names: &[&str]) -> Self {
        self.charsets.retain(|(name, _)| names.contains(&name.as_str()));
        self
    }

    pub fn random_charset(&self, rng: &mut StdRng) -> String {
        self.charsets.choose(rng).unwrap().0.clone()
    }
}

/// A column's type.
#[derive(Clone)]
pub enum Type {
    Integer {
        bits: u32,
        unsigned: bool,
    },
    Decimal {
        precision: usize,
        scale: usize,
        unsigned: bool,
    },
    Float {
        unsigned: bool,
    },
    Double {
        unsigned: bool,
    },
    Bit(u32),
    Year,
    Date,
    Time(usize),
    DateTime(usize),
    Timestamp(usize),
    /// `length` is declared for CHAR and VARCHAR, and is only the longest value for the others.
    Text {
        name: &'static str,
        length: usize,
        charset: String,
    },
    Binary {
        name: &'static str,
        length: usize,
    },
    Labels {
        name: &'static str,
        count: usize,
        stem: String,
        charset: String,
    },
    Json,
    /// MariaDB's JSON, which is text, and so has no room for bytes.
    JsonText,
    Spatial(&'static str),
    /// MariaDB fills every dimension, and MySQL need not.
    Vector {
        dimensions: usize,
        is_full: bool,
    },
    /// MariaDB's UUID, INET4 or INET6.
    Address(&'static str),
    /// MariaDB's compressed form of a text or a binary string of varying length.
    Compressed(Box<Type>),
}

pub const SHAPES: &[&str] = &[
    "POINT",
    "LINESTRING",
    "POLYGON",
    "MULTIPOINT",
    "MULTILINESTRING",
    "MULTIPOLYGON",
    "GEOMETRYCOLLECTION",
];

impl Type {
    pub fn random(server: &Server, rng: &mut StdRng) -> Self {
        let common = Self::random_in_common(server, rng);
        if !server.version.is_mariadb {
            return common;
        }
        match common {
            _ if rng.random_bool(0.08) => {
                Self::Address(["UUID", "INET4", "INET6"].choose(rng).unwrap())
            }
            Self::Json => Self::JsonText,
            Self::Text { name, .. } | Self::Binary { name, .. }
                if !["CHAR", "BINARY"].contains(&name) && rng.random_bool(0.3) =>
            {
                Self::Compressed(common.into())
            }
            _ => common,
        }
    }

    fn random_in_common(server: &Server, rng: &mut StdRng) -> Self {
        let has_vectors = [Version::MYSQL_9, Version::MARIADB_11_8].contains(&server.version);
        let unsigned = rng.random();
        let digits = rng.random_range(0..=6);
        let (charset, sample) = server.charsets.choose(rng).unwrap().clone();
        let charset = if rng.random_bool(0.25) { "utf8mb4".into() } else { charset };
        // Length prefixes grow at 256 bytes, which is 64, 86 or 128 wide characters.
        let length = *[0, 1, 5, 20, 63, 64, 85, 86, 127, 128, 255].choose(rng).unwrap();
        match rng.random_range(0..26) {
            0..=3 => Self::Integer { bits: *[8, 16, 24, 32, 64].choose(rng).unwrap(), unsigned },
            4..=6 => {
                let precision = rng.random_range(1..=65);
                Self::Decimal {
                    precision,
                    scale: rng.random_range(0..=precision.min(30)),
                    unsigned,
                }
            }
            7 => Self::Float { unsigned },
            8 => Self::Double { unsigned },
            9 => Self::Bit(if rng.random_bool(0.2) { 1 } else { rng.random_range(1..=64) }),
            10 => Self::Year,
            11 => Self::Date,
            12 => Self::Time(digits),
            13 => Self::DateTime(digits),
            14 => Self::Timestamp(digits),
            15 => Self::Text { name: "CHAR", length, charset },
            16 => Self::Text { name: "VARCHAR", length: length + rng.random_range(0..2), charset },
            17 => {
                let name = ["TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT"].choose(rng).unwrap();
                Self::Text { name, length: if *name == "TINYTEXT" { 63 } else { 400 }, charset }
            }
            18 => Self::Binary { name: "BINARY", length },
            19 => Self::Binary { name: "VARBINARY", length: length + rng.random_range(0..2) },
            20 => Self::Binary {
                name: ["TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"].choose(rng).unwrap(),
                length: 300,
            },
            // The labels have an apostrophe, for which this charset has two codes. So with minimal row
            // metadata, the stream halts on a label that no row has any longer.
            21 | 22 if charset == "armscii8" => Self::Json,
            21 => Self::Labels {
                name: "ENUM",
                count: *[1, 3, 250, 255, 256].choose(rng).unwrap(),
                stem: sample,
                charset,
            },
            22 => {
                Self::Labels { name: "SET", count: rng.random_range(1..=64), stem: sample, charset }
            }
            23 => Self::Spatial(if rng.random_bool(0.3) {
                "GEOMETRY"
            } else {
                SHAPES.choose(rng).unwrap()
            }),
            24 if has_vectors => Self::Vector {
                dimensions: rng.random_range(1..=80),
                is_full: server.version.is_mariadb,
            },
            _ => Self::Json,
        }
    }

    pub fn can_be_key(&self) -> bool {
        match self {
            Self::Text { name, length, .. } => name.ends_with("CHAR") && (1..=255).contains(length),
            Self::Binary { name, length } => name.ends_with("BINARY") && *length > 0,
            Self::Json | Self::JsonText | Self::Compressed(_) => false,
            Self::Spatial(_) | Self::Vector { .. } => false,
            _ => true,
        }
    }

    /// Makes room for more values. The old values stay as they are, and old readers still work.
    pub fn widen(&mut self, in_key: bool) {
        match self {
            Self::Integer { bits: bits @ ..32, .. } => *bits += 8,
            Self::Integer { bits, unsigned: false } => *bits = 64,
            // In a key, another precision or list of labels may be another key schema.
            _ if in_key => {}
            Self::Decimal { precision, .. } => *precision = (*precision + 9).min(65),
            Self::Text { name: "VARCHAR", length, .. }
            | Self::Binary { name: "VARBINARY", length } => *length += 70,
            Self::Labels { name, count, .. } if *name == "ENUM" || *count < 64 => *count += 1,
            _ => {}
        }
    }

    /// Leaves room for fewer values. The server may cut or round the old values, and old readers
    /// still work.
    pub fn narrow(&mut self, server: &Server, rng: &mut StdRng) {
        match self {
            Self::Integer { bits, .. } => *bits = (*bits - 8).clamp(8, 32),
            Self::Decimal { precision, scale, .. } => {
                let lost = rng.random_range(0..=(*scale).min(*precision - 1));
                (*precision, *scale) = (*precision - lost, *scale - lost);
            }
            Self::Double { unsigned } => *self = Self::Float { unsigned: *unsigned },
            Self::Time(digits) | Self::Timestamp(digits) | Self::DateTime(digits) => {
                *digits = rng.random_range(0..=*digits);
            }
            Self::Text { charset, .. } if rng.random() => *charset = server.random_charset(rng),
            Self::Text { length, .. } | Self::Binary { length, .. } => *length = length.div_ceil(9),
            Self::Labels { count, .. } => *count = count.div_ceil(2),
            _ => {}
        }
    }

    /// Whether the value that MySQL makes up for a NOT NULL column of this type can be published. It
    /// makes up a zero date, and a shape or a vector of no bytes.
    pub fn has_valid_zero(&self) -> bool {
        !matches!(
            self,
            Self::Date
                | Self::DateTime(_)
                | Self::Timestamp(_)
                | Self::Spatial(_)
                | Self::Vector { .. }
        )
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = |unsigned: &bool| if *unsigned { " UNSIGNED" } else { "" };
        match self {
            Self::Integer { bits, unsigned } => write!(f, "INT{}{}", bits / 8, sign(unsigned)),
            Self::Decimal { precision, scale, unsigned } => {
                write!(f, "DECIMAL({precision},{scale}){}", sign(unsigned))
            }
            Self::Float { unsigned } => write!(f, "FLOAT{}", sign(unsigned)),
            Self::Double { unsigned } => write!(f, "DOUBLE{}", sign(unsigned)),
            Self::Bit(bits) => write!(f, "BIT({bits})"),
            Self::Year => write!(f, "YEAR"),
            Self::Date => write!(f, "DATE"),
            Self::Time(digits) => write!(f, "TIME({digits})"),
            Self::DateTime(digits) => write!(f, "DATETIME({digits})"),
            Self::Timestamp(digits) => write!(f, "TIMESTAMP({digits})"),
            Self::Text { name, length, charset } if name.ends_with("CHAR") => {
                write!(f, "{name}({length}) CHARSET {charset}")
            }
            Self::Text { name, charset, .. } => write!(f, "{name} CHARSET {charset}"),
            Self::Binary { name, length } if name.ends_with("BINARY") => {
                write!(f, "{name}({length})")
            }
            Self::Binary { name, .. } | Self::Spatial(name) | Self::Address(name) => {
                write!(f, "{name}")
            }
            Self::Labels { name, count, stem, charset } => {
                let labels: Vec<_> = (0..*count).map(|n| literal(&format!("{stem}'{n}"))).collect();
                write!(f, "{name}({}) CHARSET {charset}", labels.join(","))
            }
            Self::Json | Self::JsonText => write!(f, "JSON"),
            Self::Vector { dimensions, .. } => write!(f, "VECTOR({dimensions})"),
            Self::Compressed(plain) => {
                let plain = plain.to_string();
                let (name, charset) = plain.split_at(plain.find(' ').unwrap_or(plain.len()));
                write!(f, "{name} COMPRESSED{charset}")
            }
        }
    }
}
