//! The settings that choose among several ways to publish a type or an event.

/// The settings that choose how each column type is represented.
#[derive(Clone, Copy, Debug)]
pub struct Modes {
    pub decimal: DecimalMode,
    pub time: TimeMode,
    pub unsigned_bigint_as_long: bool,
    pub binary: BinaryMode,
    /// Whether the choices that have no setting are made as Debezium makes them.
    pub is_debezium: bool,
}

/// How a DECIMAL is represented (`decimal.handling.mode`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMode {
    Precise,
    Double,
    String,
}

/// How dates and times are represented (`time.precision.mode`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeMode {
    Avro,
    Adaptive,
    Connect,
    Microseconds,
    Nanoseconds,
    IsoString,
}

/// How binary strings are represented (`binary.handling.mode`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryMode {
    Bytes,
    Base64,
    Base64UrlSafe,
    Hex,
}

/// What is done with a date that does not exist, such as `0000-00-00`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InvalidDates {
    Fail,
    Null,
    String,
}

/// A kind of record that is not a row change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetadataKind {
    Heartbeat,
    /// The start of a transaction.
    Begin,
    /// The end of a transaction.
    End,
    SchemaChange,
}
