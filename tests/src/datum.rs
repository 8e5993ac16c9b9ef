//! The common form of a value from SELECT and a value from Avro.

use std::collections::BTreeMap;
use std::ops::Index;

use num_bigint::BigInt;

/// One value. Units are resolved and floats are bits, so equal data compare equal under any schema
/// version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Datum {
    Null,
    Bool(bool),
    Int(i64),
    Float(u32),
    Double(u64),
    /// `unscaled / 10^scale`, with the least scale that is exact.
    Decimal {
        unscaled: BigInt,
        scale: usize,
    },
    Bytes(Vec<u8>),
    Text(String),
    /// Days since 1970.
    Days(i64),
    /// Signed nanoseconds.
    Time(i128),
    /// Nanoseconds since 1970.
    Instant(i128),
    Array(Vec<Datum>),
    /// `coordinates` holds x and y for a POINT column, and is otherwise empty.
    Geometry {
        srid: u32,
        wkb: Vec<u8>,
        coordinates: Vec<Datum>,
    },
}

impl Datum {
    pub fn decimal(mut unscaled: BigInt, mut scale: usize) -> Self {
        while scale > 0 && &unscaled % 10 == BigInt::ZERO {
            unscaled /= 10;
            scale -= 1;
        }
        Self::Decimal { unscaled, scale }
    }

    #[track_caller]
    pub fn int(&self) -> i64 {
        let Self::Int(value) = self else { panic!("{self:?} is not an integer") };
        *value
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        let Self::Text(text) = self else { panic!("{self:?} is not text") };
        text
    }

    #[track_caller]
    pub fn bytes(&self) -> &[u8] {
        let Self::Bytes(bytes) = self else { panic!("{self:?} is not bytes") };
        bytes
    }
}

/// The fields of an Avro record, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row(pub Vec<(String, Datum)>);

impl Row {
    pub fn get(&self, name: &str) -> Option<&Datum> {
        self.0.iter().find(|(field, _)| field == name).map(|(_, datum)| datum)
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }
}

impl Index<&str> for Row {
    type Output = Datum;

    #[track_caller]
    fn index(&self, name: &str) -> &Datum {
        self.get(name).unwrap_or_else(|| panic!("no field {name} among {:?}", self.names()))
    }
}

/// How many times each row occurs, with its cells in the table's column order.
pub type Multiset = BTreeMap<Vec<Datum>, usize>;
